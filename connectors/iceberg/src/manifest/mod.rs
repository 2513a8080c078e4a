//! Manifest lists and manifests.
//!
//! The `iceberg` crate handles lists. Manifests are handled here, because it matches partition
//! values by name, though writers must alter names that Avro forbids, and mishandles UUID
//! partitions.

mod avro;
mod list;
mod read;
mod write;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use skein_api::{Error, ErrorKind};

pub(crate) use self::list::{cached_list, encode_list, read_list};
pub(crate) use self::read::{Manifest, live_files, read};
pub(crate) use self::write::{encode, summarise};
use crate::value::Value;

pub(crate) const PARQUET: &str = "PARQUET";

/// A live file of a manifest. It does not depend on the schema that the table is read with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub(crate) content: Content,
    pub(crate) location: String,
    /// In upper case.
    pub(crate) format: String,
    pub(crate) is_encrypted: bool,
    pub(crate) size: u64,
    pub(crate) rows: u64,
    /// Its data sequence number, unless that is the manifest's own.
    pub(crate) sequence: Option<i64>,
    /// One for each field of the manifest's spec. See [`Value::interpret`].
    pub(crate) partition: Vec<Option<Value>>,
    /// By field id.
    pub(crate) metrics: BTreeMap<i32, Metrics>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Content {
    #[default]
    Data,
    PositionDeletes {
        /// The one data file that they are of, if the writer says so.
        of: Option<String>,
    },
    DeletionVector {
        of: String,
        /// Its bytes in a Puffin file.
        blob: Range<u64>,
    },
    EqualityDeletes {
        /// The ids of the key's fields, in order.
        key: Vec<i32>,
    },
}

/// What a writer chose to record of one column of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Metrics {
    /// NULLs and NaNs included.
    pub(crate) values: Option<i64>,
    pub(crate) nulls: Option<i64>,
    pub(crate) nans: Option<i64>,
    pub(crate) lower: Option<Vec<u8>>,
    pub(crate) upper: Option<Vec<u8>>,
}

pub(crate) fn damaged(location: &str, cause: impl Display) -> Error {
    Error::bad_data(format!("Iceberg metadata file {location:?} is not valid")).with_detail(cause)
}

fn unreadable(location: &str, error: Error) -> Error {
    match error.kind() {
        ErrorKind::BadData => damaged(location, error.paragraph()),
        _ => error.context(format!("could not read Iceberg metadata file {location:?}")),
    }
}
