//! How a topic's records are encoded, as `CREATE TABLE` and `REFRESH` store it.

use serde::{Deserialize, Serialize};
use skein_api::{Error, Result};
use skein_records::Format;

use crate::options::{Decoding, TableOptions};

const VERSION: u32 = 1;

/// Stored as JSON. A field that is added needs a default; any other change, a new version.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TopicShape {
    version: u32,
    pub(crate) value: Format,
    #[serde(default = "binary", skip_serializing_if = "is_binary")]
    pub(crate) key: Format,
}

fn binary() -> Format {
    Format::Binary
}

fn is_binary(format: &Format) -> bool {
    *format == Format::Binary
}

impl TopicShape {
    pub(crate) fn new(value: Format, key: Format) -> Self {
        Self { version: VERSION, value, key }
    }

    /// Takes up the options that `ALTER TABLE` can change with no `REFRESH`, since they shape no column.
    pub(crate) fn read_as(mut self, options: &TableOptions) -> Self {
        for side in [(&mut self.value, &options.value), (&mut self.key, &options.key)] {
            match side {
                (Format::Registered(subject), Decoding::Subject(choice)) => {
                    subject.prefixed = choice.prefixed
                }
                (format, Decoding::String) => *format = Format::String,
                _ => {}
            }
        }
        self
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self)
            .map_err(|error| Error::internal("could not store the table's shape").with_detail(error))
    }

    pub(crate) fn decode(json: &[u8]) -> Result<Self> {
        let unreadable = || {
            Error::internal("could not read the table's stored shape").with_hint("Run REFRESH on the table.")
        };
        match serde_json::from_slice::<Self>(json) {
            Ok(shape) if shape.version == VERSION => Ok(shape),
            Ok(shape) => {
                Err(unreadable().with_detail(format!("Its version, {}, is unknown.", shape.version)))
            }
            Err(error) => Err(unreadable().with_detail(error)),
        }
    }
}
