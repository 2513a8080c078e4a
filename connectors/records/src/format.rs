//! How messages are encoded.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use serde::{Deserialize, Serialize};
use skein_error::{Error, Result};

use crate::{SchemaKind, Subject, avro, json};

/// The only column of a format whose messages have no fields.
pub const VALUE_COLUMN: &str = "value";

/// All that is needed to decode a topic's values, or its keys. A plain value, fit to be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// The bytes as they are, in one `Binary` column.
    Binary,
    /// One `Utf8` column. Bad UTF-8 becomes U+FFFD.
    String,
    /// One JSON object a message. These are *all* the table's columns, declared or inferred.
    Json(Fields),
    /// Avro, Protobuf or JSON Schema, as a registry has it.
    Registered(Subject),
    /// Exactly one CSV record a message, with a field for each column.
    DeclaredCsv { columns: Fields, separator: char },
    /// Exactly one JSON object a message, with a key for each column.
    DeclaredJson(Fields),
}

impl Format {
    /// The columns of the messages. They and their fields are nullable, map entries and keys aside.
    ///
    /// Fails if the format cannot be decoded (a recursive schema, a column type that JSON cannot
    /// fill), so this is the check to make when a table is defined.
    pub fn columns(&self) -> Result<Schema> {
        let value = |data_type| Fields::from(vec![Field::new(VALUE_COLUMN, data_type, true)]);
        Ok(Schema::new(match self {
            Self::Binary => value(DataType::Binary),
            Self::String => value(DataType::Utf8),
            Self::Json(declared)
            | Self::DeclaredJson(declared)
            | Self::DeclaredCsv { columns: declared, .. } => json::columns(declared)?,
            Self::Registered(subject) => match subject.newest()?.kind {
                SchemaKind::Avro => avro::columns(subject.newest()?)?,
                kind @ (SchemaKind::Protobuf | SchemaKind::Json) => {
                    return Err(Error::unsupported(format!("{kind} subjects are not supported"))
                        .with_hint("Read the messages as they are with value_decode_mode = 'binary'."));
                }
            },
        }))
    }

    /// Whether a message is no record, so that its one column is [`VALUE_COLUMN`].
    pub fn is_scalar(&self) -> Result<bool> {
        Ok(matches!(self, Self::Binary | Self::String))
    }

    /// The top-level `Utf8` columns that are "JSON" or "UUID" in SQL.
    pub fn sql_types(&self) -> Result<HashMap<String, &'static str>> {
        Ok(HashMap::new())
    }
}

/// Splits a message in Confluent's wire format into its writer schema's id and the payload.
///
/// A message without the prefix is a bad record. Whatever else a format puts before its data, as
/// Protobuf does its message indexes, stays in the payload.
#[inline]
pub fn split_prefix(message: &[u8]) -> Result<(u32, &[u8])> {
    match message.split_first_chunk() {
        Some((&[0, a, b, c, d], payload)) => Ok((u32::from_be_bytes([a, b, c, d]), payload)),
        _ => Err(missing_prefix()),
    }
}

#[cold]
fn missing_prefix() -> Error {
    Error::bad_data("message does not begin with a zero byte and a schema id")
        .with_hint("If the producer writes no such prefix, set confluent_wire_protocol = 'false'.")
}
