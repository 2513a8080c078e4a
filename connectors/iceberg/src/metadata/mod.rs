//! A table's metadata file.

mod adapt;
mod snapshots;

use std::io::Read;
use std::ops::Deref;

use flate2::read::MultiGzDecoder;
use iceberg::spec::{Literal, NestedField, Schema, TableMetadata};
use serde::Deserialize;
use serde_json::Value as Json;
use skein_api::{Error, Result, TablePath};

use self::adapt::Extras;
pub(crate) use self::adapt::SHAPE;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Parsed, the text takes ten to forty times as much memory.
const MOST_UNZIPPED_BYTES: usize = 128 << 20;

/// The `iceberg` crate's model of the file, and what that leaves out.
#[derive(Clone)]
pub(crate) struct Metadata {
    pub(crate) model: TableMetadata,
    extras: Extras,
}

impl Deref for Metadata {
    type Target = TableMetadata;

    fn deref(&self) -> &TableMetadata {
        &self.model
    }
}

impl From<TableMetadata> for Metadata {
    fn from(model: TableMetadata) -> Self {
        Self { model, extras: Extras::default() }
    }
}

impl Metadata {
    /// The value of a field in the files written before it was added.
    pub(crate) fn initial_default(&self, schema: &Schema, field: &NestedField) -> Result<Option<Literal>> {
        let Some(json) = self.extras.initial_defaults.get(&(schema.schema_id(), field.id)) else {
            return Ok(None);
        };
        Literal::try_from_json(json.clone(), &field.field_type).map_err(|error| {
            Error::bad_data(format!("the default of field {:?} is not valid", field.name))
                .with_detail(error.message())
        })
    }

    /// A type of the current schema for which the model has only a stand-in, and so must not be written.
    pub(crate) fn stand_in_type(&self) -> Option<&str> {
        self.extras.stand_ins.get(&self.current_schema_id()).map(String::as_str)
    }
}

pub(crate) fn parse(path: &TablePath, file: &[u8]) -> Result<Metadata> {
    let invalid = |cause: String| {
        Error::bad_data(format!("the metadata of table {:?} is not valid", path.to_string()))
            .with_detail(cause)
    };
    let mut unzipped = Vec::new();
    let text = if file.starts_with(&GZIP_MAGIC) {
        let mut decoder = MultiGzDecoder::new(file).take(MOST_UNZIPPED_BYTES as u64 + 1);
        if decoder.read_to_end(&mut unzipped).map_err(|error| invalid(error.to_string()))?
            > MOST_UNZIPPED_BYTES
        {
            let (path, limit) = (path.to_string(), MOST_UNZIPPED_BYTES >> 20);
            let message = format!("the metadata of table {path:?} inflates to more than {limit} MiB");
            return Err(Error::limit_exceeded(message).with_hint("Expire the table's old snapshots."));
        }
        &unzipped
    } else {
        file
    };
    let mut json: Json = serde_json::from_slice(text).map_err(|error| invalid(error.to_string()))?;
    let extras = adapt::adapt(&mut json).map_err(|feature| unsupported(path, &feature))?;
    let model = TableMetadata::deserialize(&json).map_err(|error| match error.to_string() {
        // The parser tries each format version, and then says only that none matched.
        cause if cause.contains("untagged enum") => invalid(mismatch(&json)),
        cause => invalid(cause),
    })?;
    Ok(Metadata { model, extras })
}

fn mismatch(metadata: &Json) -> String {
    const ALWAYS: [&str; 4] = ["format-version", "location", "last-updated-ms", "last-column-id"];
    const FROM_VERSION_2: [&str; 6] = [
        "table-uuid",
        "schemas",
        "current-schema-id",
        "partition-specs",
        "default-spec-id",
        "last-partition-id",
    ];
    let mut required = ALWAYS.iter().chain(FROM_VERSION_2.iter().filter(|_| metadata["format-version"] != 1));
    match required.find(|field| metadata.get(field).is_none()) {
        Some(field) => format!("It has no field {field:?}."),
        None => {
            "One of its schemas, specs or snapshots lacks a field, or has one of the wrong type.".to_owned()
        }
    }
}

/// Refuses a table for a feature that cannot be honoured.
pub(crate) fn unsupported(path: &TablePath, feature: &str) -> Error {
    Error::unsupported(format!("table {:?} uses {feature}, which Skein cannot read", path.to_string()))
}

/// Where new metadata files, manifest lists and manifests go.
pub(crate) fn folder(metadata: &TableMetadata) -> String {
    configured_folder(metadata, "write.metadata.path", "metadata")
}

pub(crate) fn data_folder(metadata: &TableMetadata) -> String {
    configured_folder(metadata, "write.data.path", "data")
}

fn configured_folder(metadata: &TableMetadata, property: &str, default: &str) -> String {
    match metadata.properties().get(property) {
        Some(folder) => folder.trim_end_matches('/').to_owned(),
        None => format!("{}/{default}", metadata.location()),
    }
}
