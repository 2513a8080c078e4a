//! How messages are encoded.

use std::collections::HashMap;

use arrow::datatypes::{Fields, Schema};
use serde::{Deserialize, Serialize};
use skein_error::{Error, Result};

use crate::shape::{Row, Scalar, Shape};
use crate::{Meaning, SchemaKind, Subject, avro, csv, protobuf};

/// The only column of a format whose messages have no fields.
pub const VALUE_COLUMN: &str = "value";

/// In the metadata of a declared `Utf8` field, this may say that it is "JSON" or "UUID" in SQL.
pub const SQL_TYPE_KEY: &str = "sql_type";

/// All that is needed to decode a topic's values, or its keys. A plain value, fit to be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// The bytes as they are, in one `Binary` column.
    Binary,
    /// One `Utf8` column. Bad UTF-8 becomes U+FFFD.
    String,
    /// One JSON object a message. These are *all* the table's columns, declared or inferred.
    /// Kafka Connect's wrapper is taken off, unless a column is called `schema` or `payload`.
    Json(Fields),
    /// As `Json`, for messages that were seen to have the wrapper. If `scalar`, a payload is not an
    /// object with the columns, but the only column.
    ConnectJson { columns: Fields, scalar: bool },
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
        self.row().map(|row| Schema::new(row.columns()))
    }

    /// Whether a message is read as it is, as bytes or text.
    pub fn is_undecoded(&self) -> bool {
        matches!(self, Self::Binary | Self::String)
    }

    /// Whether a message is no record, so that its one column is [`VALUE_COLUMN`].
    pub fn is_scalar(&self) -> Result<bool> {
        self.row().map(|row| row.is_scalar)
    }

    /// The top-level `Utf8` columns that are "JSON" or "UUID" in SQL.
    pub fn sql_types(&self) -> Result<HashMap<String, &'static str>> {
        self.row().map(|row| row.sql_types())
    }

    /// Of a whole message, so that of its one column if it [is a scalar](Self::is_scalar).
    pub fn meaning(&self) -> Result<Meaning> {
        let mut meaning = Meaning::of(self.row()?.message());
        let Self::Registered(subject) = self else { return Ok(meaning) };
        let kind = subject.newest()?.kind;
        for version in subject.versions.iter().filter(|version| version.kind == kind) {
            match kind {
                SchemaKind::Avro => avro::complete(version, &mut meaning)?,
                SchemaKind::Protobuf => protobuf::complete(version, subject, &mut meaning)?,
                SchemaKind::Json => {}
            }
        }
        Ok(meaning)
    }

    pub(crate) fn row(&self) -> Result<Row> {
        match self {
            Self::Binary => Ok(Row::scalar(Shape::Scalar(Scalar::Binary))),
            Self::String => Ok(Row::scalar(Shape::Scalar(Scalar::Text))),
            Self::Json(columns) | Self::DeclaredJson(columns) => Row::declared(columns),
            Self::ConnectJson { columns, scalar } => {
                let mut row = Row::declared(columns)?;
                row.is_scalar = *scalar && columns.len() == 1;
                Ok(row)
            }
            Self::DeclaredCsv { columns, separator } => {
                csv::check_separator(*separator)?;
                Row::declared(columns)
            }
            Self::Registered(subject) => subject.row(),
        }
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
