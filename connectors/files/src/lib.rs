//! The one file scan, and the Parquet writer.
//!
//! A table format only plans. It says which files hold a table's rows and which field id each
//! column has, and this crate does the rest:
//!
//! ```text
//! PinnedTable::plan_scan   plan_scan(&mapping, files, request)      -> Scan
//! Catalog::reader          reader(recipe, storage)                  -> SplitReader
//! TableWriter::append      ParquetWriter::new(..)?.write_all(rows)  -> Vec<WrittenFile>
//! ```

mod intervals;
mod mapping;
mod nested;
mod plan;
mod read;
mod wire;
mod write;

pub use mapping::{FieldMapping, Mapping};
pub use plan::{DataFile, plan_scan};
pub use read::reader;
pub use wire::{decode_schema, encode_schema};
pub use write::{ParquetWriter, WrittenFile, remove_files};
