//! Schemas as a registry holds them. Tables store these, so their serialised form must stay readable.

use std::fmt;

use serde::{Deserialize, Serialize};
use skein_error::Result;

use crate::protobuf;

/// A schema with all that it refers to, so that it can be compiled without the registry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegisteredSchema {
    pub id: u32,
    pub kind: SchemaKind,
    pub text: String,
    /// Direct and indirect references, each once, and each after those that it refers to.
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// What the referring schema calls it: a type's full name, an import path or a URL.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaKind {
    #[default]
    Avro,
    Protobuf,
    Json,
}

impl RegisteredSchema {
    /// The full names of the top-level Protobuf messages, in order. None, for the other kinds.
    pub fn messages(&self) -> Result<Vec<String>> {
        if self.kind == SchemaKind::Protobuf { protobuf::message_names(self) } else { Ok(Vec::new()) }
    }

    /// The full name of the Protobuf message that the indexes at the start of `payload` name.
    pub fn message_of(&self, payload: &[u8]) -> Option<String> {
        (self.kind == SchemaKind::Protobuf).then(|| protobuf::message_name(self, payload))?
    }

    /// Of its text and that of its references.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + self.references.iter().map(|reference| reference.text.len()).sum::<usize>()
    }
}

impl fmt::Display for SchemaKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON Schema",
        })
    }
}
