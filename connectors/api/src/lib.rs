//! The contract between the engine and its sources.
//!
//! ```text
//! Connector --open--> Catalog --open_table--> Table --pin--> PinnedTable --plan_scan--> Scan
//!                        |                                                               |
//!                        +--reader(recipe)--> SplitReader --read(splits)--> batches <----+
//! ```
//!
//! The top row plans, on the server that received the statement. The bottom row reads, and is
//! handed only bytes, so it can run wherever the same catalog can be opened.
//!
//! A source must supply little. Every other ability has a default that claims nothing, so a new
//! source is right first and fast later.

mod address;
mod archive;
pub mod cache;
mod catalog;
mod check;
mod connector;
pub mod counters;
mod cursor;
pub mod delegate;
mod errors;
mod gauge;
mod lazy;
pub mod metrics;
mod options;
mod passport;
mod patience;
mod pattern;
mod predicate;
mod profile;
mod scan;
mod storage;
mod table;

pub use address::{is_loopback, refuse_metadata_address};
pub use archive::{Archive, ArchiveRequest, Archives, Bookmark, ShapeStore, Standing};
pub use catalog::{
    Catalog, NewTable, PartitionTerm, Registered, Registration, Shape, TablePath, TableRequest, Transform,
    VersionSelector,
};
pub use check::Check;
pub use connector::{
    CatalogConfig, CatalogState, Connector, ConnectorSpec, ExternalConfig, NoState, ServerFiles, TableHome,
};
pub use cursor::Cursor;
pub use errors::{from_datafusion, to_datafusion};
pub use gauge::{Counted, Gauge};
pub use lazy::{LazyBatch, LazyStream, already_decoded, decode_each, pick_rows};
pub use options::{MASK, OptionKind, OptionSpec, Options};
pub use passport::{Issuer, Passport, StoragePassport};
pub use patience::{retry_after, set_source_timeout, source_timeout};
pub use pattern::matches_pattern;
pub use predicate::{Comparison, FieldPath, Predicate};
pub use profile::{ColumnProfile, Profile};
pub use scan::{BatchStream, ReadContext, Scan, ScanRequest, Split, SplitReader, Top};
pub use skein_error::{Error, ErrorKind, Result, root_cause};
pub use storage::{CloudCredential, Located, Storage, StorageIdentity, VendedKey};
pub use table::{
    Commit, Declaration, FilterSupport, PinnedTable, SQL_TYPE_KEY, Table, TableEditor, TableWriter,
};

/// The zone that labels every `TIMESTAMPTZ` column of every source. Its unit is the microsecond.
pub const UTC: &str = "UTC";
