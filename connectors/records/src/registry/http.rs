//! One request to a registry, and what each way of failing means.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::ACCEPT;
use reqwest::{Certificate, Client, Response, StatusCode, redirect};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use skein_error::{Error, Result};
use url::Url;

use super::{BasicLogin, RegistryConfig};

const MAX_RESPONSE_BYTES: usize = 8 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Endpoint {
    client: Client,
    /// With no login and no final slash.
    address: String,
    login: Option<BasicLogin>,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

impl Endpoint {
    pub(super) fn new(config: RegistryConfig) -> Result<Self> {
        let url = parse_address(&config.url)?;
        // A redirect would take the request to an address that nobody vouched for.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        if config.is_loopback {
            client = client.no_proxy();
            // Reading the system's roots is slow, and with no proxy and no TLS nothing needs them.
            client = client.tls_built_in_root_certs(url.scheme() == "https");
        }
        if let Some(pem) = &config.ca_pem {
            let authorities = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|all| !all.is_empty());
            for authority in
                authorities.ok_or_else(|| Error::invalid("truststore holds no PEM certificate"))?
            {
                client = client.add_root_certificate(authority);
            }
        }
        let client = client.build().map_err(|error| {
            Error::invalid("could not set up TLS for the schema registry").with_detail(root_cause(&error))
        })?;
        Ok(Self { client, address: url.as_str().trim_end_matches('/').to_owned(), login: config.login })
    }

    /// `None` if the registry says that it has no such thing.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        let mut request = self.client.get(self.url(path)?);
        request = request.header(ACCEPT, "application/vnd.schemaregistry.v1+json, application/json");
        if let Some(BasicLogin { user, password }) = &self.login {
            request = request.basic_auth(user, Some(password.expose_secret()));
        }
        let response = request.send().await.map_err(|error| self.unreachable(root_cause(&error)))?;
        let status = response.status();
        let answered = || format!("It answered {status}.");
        match status {
            StatusCode::OK => serde_json::from_slice(&self.body(response).await?)
                .map(Some)
                .map_err(|_| self.not_a_registry("The answer is not a schema.")),
            // A proxy or a wrong path gives 404 as well, and must not make records look bad. Only a
            // registry adds a code of its own.
            StatusCode::NOT_FOUND => match serde_json::from_slice(&self.body(response).await?) {
                Ok(Refusal { error_code: 40400..=40499 }) => Ok(None),
                _ => Err(self.not_a_registry(answered())),
            },
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Error::permission_denied(format!("schema registry at {} refused access", self.address))
                    .with_detail(answered())
                    .with_hint("Check the catalog's login for the registry."))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(self.unreachable(answered())),
            _ if status.is_server_error() => Err(self.unreachable(answered())),
            _ => Err(self.not_a_registry(answered())),
        }
    }

    fn url(&self, path: &[&str]) -> Result<String> {
        path.iter().try_fold(self.address.clone(), |url, &segment| match segment {
            // URLs drop these, however they are encoded.
            "" | "." | ".." => Err(Error::invalid(format!("{segment:?} is not a valid subject"))),
            _ => Ok(format!("{url}/{}", utf8_percent_encode(segment, RESERVED))),
        })
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.unreachable(root_cause(&error)))?
        {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(Error::limit_exceeded(format!(
                    "schema registry at {} sent an answer of more than {} MiB",
                    self.address,
                    MAX_RESPONSE_BYTES >> 20
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub(super) fn unreachable(&self, detail: impl Display) -> Error {
        Error::unavailable(format!("schema registry at {} is unavailable", self.address)).with_detail(detail)
    }

    pub(super) fn not_a_registry(&self, detail: impl Display) -> Error {
        Error::unavailable(format!("{} did not answer as a schema registry does", self.address))
            .with_detail(detail)
            .with_hint("Check the registry's address and path.")
    }
}

/// The errors never quote the text, which may hold a password.
fn parse_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::invalid("schema_registry_url is not an http:// or https:// URL"))?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() || url.fragment().is_some() {
        return Err(Error::invalid("schema_registry_url may not hold a login, a query or a fragment"));
    }
    Ok(url)
}

/// The outer layers only say that a request failed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    format!("The cause was: {}.", skein_error::root_cause(error))
}
