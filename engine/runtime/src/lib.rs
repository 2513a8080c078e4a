//! The engine: it keeps definitions and native tables, logs users in, and runs their statements.
//!
//! It knows no protocol's messages and no particular source. A door opens an [`Engine`] with the
//! connectors that it wants, gets a [`Session`] for each login, and hands it SQL.

mod access;
mod activity;
mod archive;
mod browse;
mod ddl;
mod engine;
mod environment;
mod external;
mod figures;
mod files;
mod home;
mod ingest;
mod launch;
mod memory;
mod native;
mod outcome;
mod parsed;
mod pattern;
mod pool;
mod position;
mod reports;
mod script;
mod session;
mod settings;
mod sources;
mod statements;
mod store;
mod system;
mod text_rows;
mod type_names;
mod worker;

pub use access::{
    ADMIN, ADMIN_PASSWORD_FILE, AUDIT_TARGET, Challenge, Origin, random_secret, reset_admin_password,
};
pub use activity::Limits;
pub use browse::{ListedSchema, ListedTable, TableFilter, TableKind};
pub use engine::{Engine, EngineConfig};
pub use files::stdio::CopyLayout;
pub use ingest::{IfExists, Ingest};
pub use memory::{Held, MemoryConfig};
pub use outcome::{Outcome, Rows, bytes_of};
pub use parsed::{Parsed, Role};
pub use pattern::Pattern;
pub use pool::{STACK_SIZE, unless_it_panics};
pub use session::{Prepared, Session};
pub use skein_cluster::{Address, Cluster, LinkConfig};
pub use skein_files::ByteStream;
pub use skein_metastore::{Backup, MasterKey};
pub use system::pg_catalog::{PgScalar, PgType};
pub use type_names::type_name;
pub use worker::{Worker, WorkerConfig};
