//! A registry subject, and how a table reads it.

use serde::{Deserialize, Serialize};
use skein_error::{Error, Result};

use crate::shape::{MAX_SIZE, OnConflict, Row};
use crate::{RegisteredSchema, SchemaKind, avro, json, protobuf};

/// The versions of a subject that give a table its columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// Oldest first, and never empty. Under [`Lookup::Latest`] only the last counts.
    pub versions: Vec<RegisteredSchema>,
    pub lookup: Lookup,
    pub structs: StructPolicy,
    /// The full name of the Protobuf message to read, or `None` for the first. A prefixed record of
    /// another message is a bad record.
    pub message: Option<String>,
    /// Whether messages have Confluent's prefix, so that a Protobuf payload begins with message
    /// indexes. The caller still takes off the id, with [`split_prefix`](crate::split_prefix).
    pub prefixed: bool,
}

/// Which versions of a subject shape the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    /// The last version, as which every record is read.
    Latest,
    /// All versions, merged. Each record is read by its own, and what that lacks is NULL.
    SchemaId,
}

/// What a nested record becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StructPolicy {
    Compound,
    /// One JSON text. Only this can hold a recursive type.
    Json,
}

impl Subject {
    pub(crate) fn newest(&self) -> Result<&RegisteredSchema> {
        self.versions.last().ok_or_else(|| Error::internal("subject has no version"))
    }

    /// The versions that the columns come from, oldest first.
    pub(crate) fn shaping_versions(&self) -> &[RegisteredSchema] {
        match self.lookup {
            Lookup::Latest => &self.versions[self.versions.len().saturating_sub(1)..],
            Lookup::SchemaId => &self.versions,
        }
    }

    pub(crate) fn row(&self) -> Result<Row> {
        let kind = self.newest()?.kind;
        let mut merged: Option<Row> = None;
        for version in self.shaping_versions() {
            if version.kind != kind {
                return Err(unmergeable(version, &format!("its format is {}, not {kind}", version.kind)));
            }
            let row = match kind {
                SchemaKind::Avro => Some(avro::row(version, self.structs)?),
                SchemaKind::Protobuf => protobuf::row(version, self)?,
                SchemaKind::Json => Some(json::schema::row(version, self.structs)?),
            };
            match (&mut merged, row) {
                (_, None) => {}
                (None, first) => merged = first,
                (Some(merged), Some(row)) => {
                    let outcome = merged.merge(row, OnConflict::Fail);
                    outcome.map_err(|fault| unmergeable(version, Error::from(fault).message()))?;
                    if merged.message().size() > 2 * MAX_SIZE {
                        return Err(unmergeable(version, "together they have too many fields"));
                    }
                }
            }
        }
        merged.map(Row::simplified).ok_or_else(|| Error::internal("no version has the table's message"))
    }
}

fn unmergeable(version: &RegisteredSchema, problem: &str) -> Error {
    Error::invalid(format!(
        "schema {} cannot be merged with the subject's other versions: {problem}",
        version.id
    ))
    .with_hint("Use schema_lookup_policy = 'LATEST', or delete the versions that no record uses.")
}
