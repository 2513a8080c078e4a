//! A registry subject, and how a table reads it.

use serde::{Deserialize, Serialize};
use skein_error::{Error, Result};

use crate::RegisteredSchema;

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
}
