//! Apache Iceberg tables, in a REST catalog or in the embedded one.
//!
//! ```text
//! service  --metadata-->  table  --snapshot-->  scan  --files-->  skein-files
//!    ^                      |                    |
//!    +------commit------  append          manifest, prune
//! ```
//!
//! The `iceberg` crate supplies the model of table metadata and the format of manifest lists. It is
//! given no way to do I/O: every object goes through `objects`, and so through the storage's scope
//! check, and none of its Arrow types is used.

mod access_test;
mod append;
mod archive;
mod catalog;
mod catalog_table;
mod connector;
mod definition;
mod evolve;
mod lake;
mod located;
mod manifest;
mod metadata;
mod namespaces;
mod objects;
mod options;
mod prune;
mod purge;
mod reader;
mod scan;
mod schema;
mod service;
mod table;
mod transform;
mod value;

pub use connector::IcebergConnector;
