//! Decoding values or keys, each by the schema that its prefix names.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use skein_api::{Error, ErrorKind, Result};
use skein_records::{Decoder, Format, Writer, split_prefix};
use tokio::runtime::Handle;

use super::Plan;
use crate::connector::Services;

pub(super) struct Payloads {
    pub(super) decoder: Decoder,
    prefixed: bool,
    services: Arc<Services>,
    /// Drives calls to the registry.
    runtime: Handle,
}

impl Payloads {
    pub(super) fn new(plan: &Plan, format: &Format, wanted: Fields) -> Result<Self> {
        Ok(Self {
            decoder: Decoder::new(format, Arc::new(Schema::new(wanted)))?,
            prefixed: matches!(format, Format::Registered(subject) if subject.prefixed),
            services: Arc::clone(&plan.services),
            runtime: Handle::try_current().map_err(|error| Error::internal(error.to_string()))?,
        })
    }

    /// Appends a row, or returns what is wrong with the message. An `Err` is no fault of the
    /// record's, and no policy may hide it.
    #[inline]
    pub(super) fn decode(&mut self, message: &[u8]) -> Result<Option<Error>> {
        let (writer, payload) = if self.prefixed {
            match split_prefix(message) {
                Ok((id, payload)) => {
                    (self.decoder.writer(id).map_or_else(|| self.fetch_writer(id), Ok)?, payload)
                }
                Err(fault) => return Ok(Some(fault)),
            }
        } else {
            (Writer::PINNED, message)
        };
        match self.decoder.decode(writer, payload) {
            Ok(()) => Ok(None),
            Err(fault) if fault.kind() == ErrorKind::BadData => Ok(Some(fault)),
            Err(error) => Err(error),
        }
    }

    #[cold]
    fn fetch_writer(&mut self, id: u32) -> Result<Writer> {
        match self.runtime.block_on(self.services.registry()?.by_id(id)) {
            Ok(schema) => Ok(self.decoder.add_writer(&schema)),
            Err(missing) if missing.kind() == ErrorKind::NotFound => {
                Ok(self.decoder.refuse_writer(id, &missing))
            }
            Err(error) => Err(error),
        }
    }
}
