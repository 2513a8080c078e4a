//! Connections to PostgreSQL, for the connectors that read from it.
//!
//! ```text
//! options --> Login --> Pool --read--> Transaction --query--> rows
//! ```
//!
//! MySQL is given the same options, so the rules for a host and for TLS are public.
//!
//! Any option may have come from a secret, so no error quotes a host, a database or a user.

pub mod deadlines;
mod failure;
mod link;
mod login;
pub mod options;
mod pool;
mod tls;

pub use failure::{query_failure, tls_failure};
pub use link::Link;
pub use login::{Login, host};
pub use pool::{Pool, Transaction};
pub use tls::{Authorities, Tls, Trust};

/// A name as SQL, whatever it holds.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
