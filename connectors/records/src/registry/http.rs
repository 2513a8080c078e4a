//! One request to a registry, and what its answer means.

use std::fmt::Display;

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use skein_error::{Error, Result};

use super::Registry;
use crate::percent_encoded;

const MEDIA_TYPES: &str = "application/vnd.schemaregistry.v1+json, application/json";

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

impl Registry {
    /// `None` if the registry says that it has no such thing.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        let path = path.iter().map(|segment| escaped(segment)).collect::<Result<String>>()?;
        let (status, body) = self.endpoint.get(&path, MEDIA_TYPES).await?;
        // A proxy or a wrong path gives 404 as well, and must not make records look bad. Only a
        // registry adds a code of its own.
        let is_its_own =
            || matches!(serde_json::from_slice(&body), Ok(Refusal { error_code: 40400..=40499 }));
        match status {
            StatusCode::OK => serde_json::from_slice(&body)
                .map(Some)
                .map_err(|_| self.not_a_registry("The answer is not a schema.")),
            StatusCode::NOT_FOUND if is_its_own() => Ok(None),
            _ => Err(self.not_a_registry(format!("It answered {status}."))),
        }
    }

    pub(super) fn not_a_registry(&self, detail: impl Display) -> Error {
        Error::unavailable(format!("{} did not answer as a schema registry does", self.endpoint.address()))
            .with_detail(detail)
            .with_hint("Check the registry's address and path.")
    }
}

fn escaped(segment: &str) -> Result<String> {
    match segment {
        // URLs drop these, however they are encoded.
        "" | "." | ".." => Err(Error::invalid(format!("{segment:?} is not a valid subject"))),
        _ => Ok(format!("/{}", percent_encoded(segment))),
    }
}
