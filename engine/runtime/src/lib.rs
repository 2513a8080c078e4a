//! The engine: it keeps definitions and native tables, logs users in, and runs their statements.
//!
//! It knows no client protocol and no particular source. A door opens an [`Engine`] with the
//! connectors that it wants, gets a [`Session`] for each login, and hands it SQL.

mod admin;
mod ddl;
mod engine;
mod environment;
mod native;
mod outcome;
mod pool;
mod session;
mod settings;
mod sources;
mod store;

pub use admin::{ADMIN, ADMIN_PASSWORD_FILE, random_secret};
pub use engine::{Engine, EngineConfig};
pub use outcome::{Outcome, Rows};
pub use pool::STACK_SIZE;
pub use session::{Prepared, Session};
pub use skein_metastore::MasterKey;
