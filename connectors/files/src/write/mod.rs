//! Streaming rows into files.
//!
//! ```text
//! table   new Parquet files of a table format --+--> parquet, or encode --bytes--> upload
//! export  plain files, for COPY ----------------+
//! ```

mod encode;
mod export;
mod memory;
mod parquet;
mod partitioned;
mod table;
mod upload;
mod uuids;

pub use self::export::Export;
pub use self::memory::count_writers_against;
pub use self::table::{ParquetWriter, WrittenFile};
pub use self::upload::{Provisional, remove_files, try_remove_files};
pub use self::uuids::UUID_EXTENSION;
