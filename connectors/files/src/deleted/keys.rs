//! Rows that are deleted by their values: Iceberg's equality deletes.

use arrow::datatypes::SchemaRef;

use crate::Mapping;

/// Parquet files of keys. A row is deleted if one with a greater sequence than the row's own file
/// holds its key. Here NULL equals NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct DeletedKeys {
    /// One for each part of the key, under any name. A part that is a field of a struct is that
    /// struct, with no other field. They need not be in the table any longer.
    pub columns: SchemaRef,
    pub mapping: Mapping,
    pub files: Vec<KeyFile>,
}

pub use skein_proto::files::KeyFile;
