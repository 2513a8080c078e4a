//! Live PostgreSQL, MySQL and SQLite tables. Read-only.
//!
//! ```text
//! catalog --> table --steps--> sql::Select --> scan --query--> session --> pool --> driver
//!               ^                                                                     |
//!               +----------------------- each column's SQL ---------------------------+
//! ```
//!
//! A driver describes each column by the SQL that gives its value as Skein sees it. `sql` builds on
//! that alone, and sends nothing that a database could answer differently.

mod catalog;
mod column;
mod connector;
mod driver;
mod external;
mod mysql;
mod pool;
mod postgres;
mod scan;
mod session;
mod sql;
mod sqlite;
mod table;
mod url;
mod values;

pub use connector::RemoteConnector;
