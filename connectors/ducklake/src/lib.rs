//! DuckLake tables, whose metadata is in PostgreSQL or SQLite. Read-only.
//!
//! ```text
//! database --rows--> metadata --snapshot, columns--> table --> scan --files--> skein-files
//!                                                               |
//!                                                    prune, deletes, inlined
//! ```
//!
//! Opening a table fixes a snapshot, and each scan lists that snapshot in one transaction. A writer
//! may flush or compact between the two, moving the snapshot's rows into files that also hold later
//! ones. So every snapshot, the current one too, is read as a past one.

mod access_test;
mod added;
mod catalog;
mod connector;
mod database;
mod deletes;
mod inlined;
mod lake;
mod metadata;
mod prune;
mod reader;
mod scan;
mod schema;
mod table;
mod text;

pub use connector::DuckLakeConnector;
