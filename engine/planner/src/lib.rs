//! From a parsed query to a stream of batches.
//!
//! ```text
//!  Planner::bind_query        BoundQuery::plan                PlannedQuery::run
//! +-------------------+   +---------------------------+   +-------------------+
//! | resolve, authorise |-->| pin -> push down -> lower |-->| read the splits   |
//! | and bind           |   |                           |   |                   |
//! +-------------------+   +---------------------------+   +-------------------+
//!  reads only schemas       fixes versions, lists splits    reads data
//! ```
//!
//! Every name is settled here. DataFusion types the expressions, applies its textbook rewrites and
//! runs the operators, but never looks a table up and never expands a `*`.

mod barrier;
mod bind;
mod composite;
mod cursor;
mod declared;
mod environment;
mod explain;
mod lower;
mod names;
mod nodes;
mod operators;
mod optimise;
mod parameters;
mod pin;
mod planner;
mod push_down;
mod query;
mod resolve;
mod rewrite;
mod run_context;
mod scalar;
mod spill;
mod spread;
mod supervise;
mod types;
mod write;

pub use composite::{CompositeTypes, NamedType};
pub use cursor::{LAST_POSITION, Progress};
pub use environment::{Environment, FileRequest, NATIVE_CATALOG, NamedCatalog, TableId, View};
pub use lower::{ScanExec, ScanShare};
pub use names::pick;
pub use optimise::{PaddedExec, Rules};
pub use parameters::Parameters;
pub use planner::{BoundView, Planner, TableColumns};
pub use query::{BoundQuery, PlannedQuery, conform, until_cancelled};
pub use resolve::{Among, find_namespace, find_table, schema_name, split_name};
pub use run_context::RunContext;
pub use scalar::{decode_function, encode_function};
pub use skein_dialect::Privilege;
pub use spread::{Assignment, Workers};
pub use supervise::{Supervisor, WatchedScan, Work};
pub use types::{TableKind, column_type};
pub use write::{BoundEdit, BoundInsert};
