//! The one file scan, and the writers.
//!
//! A table format only plans. It says which files hold a table's rows and which field id each
//! column has, and this crate does the rest:
//!
//! ```text
//! PinnedTable::plan_scan   plan_scan(&mapping, files, request)      -> Scan
//! Catalog::reader          reader(recipe, storage)                  -> SplitReader
//! TableWriter::append      ParquetWriter::new(..)?.write_all(rows)  -> Vec<WrittenFile>
//! ```
//!
//! Plain files are one more such format: a [`FileSet`] lists them and plans. [`Export`] writes them.

mod bounds;
mod cache;
mod deleted;
mod intervals;
mod mapping;
mod nested;
mod options;
mod plain;
mod plan;
mod read;
mod types;
mod wire;
mod write;

pub use bounds::{Bounds, may_match};
pub use cache::ColumnCache;
pub use deleted::{
    DeletedKeys, DeletedRows, KeyFile, PositionDeletes, read_deletion_vector, read_position_deletes,
};
pub use mapping::{FieldMapping, Mapping, POSITION_ID, StoredNames};
pub use options::{FileOptions, Format};
pub use plain::{Columns, FileSet, Partitions, Rows, load_stream};
pub use plan::{DataFile, note_pruning, plan_scan};
pub use read::{read_by_name, read_in_order, reader};
pub use skein_text::ByteStream;
pub use types::{storable, with_text_views};
pub use wire::{decode_schema, encode_schema};
pub use write::{
    Export, ParquetWriter, Provisional, UUID_EXTENSION, WrittenFile, count_writers_against, remove_files,
    try_remove_files,
};
