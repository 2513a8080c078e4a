//! Delta Lake tables, registered in a catalog or named by their folder. Read-only.
//!
//! ```text
//! log  --segment-->  table  --pin-->  files  --prune, vectors-->  skein-files
//!  |                   |                |
//! history            schema      partitions, statistics
//! ```
//!
//! Every statement lists the log, and picks the checkpoint and commits that make up its version.
//! `delta_kernel` is shown those alone, and replays them. What it finds is cached under what the
//! listing said of them, so a table that was written again from nothing is a different entry.

mod catalog;
mod connector;
mod files;
mod folder;
mod kernel;
mod log;
mod partitions;
mod prune;
mod schema;
mod statistics;
mod table;
mod vectors;

pub use connector::DeltaConnector;
