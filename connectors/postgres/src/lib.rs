//! Connections to PostgreSQL, for the connectors that read from it.
//!
//! ```text
//! options --> Login --> Pool --read--> Transaction --query--> rows
//! ```
//!
//! Any option may have come from a secret, so no error quotes a host, a database or a user.

mod failure;
mod login;
pub mod options;
mod pool;
mod tls;

pub use login::Login;
pub use pool::{Pool, Transaction};

/// A name as SQL, whatever it holds.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
