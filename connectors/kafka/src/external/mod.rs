//! `CREATE EXTERNAL TABLE ... ENGINE = KAFKA`: one partition, with declared columns and no registry.

mod columns;
mod controls;
mod options;
mod table;

pub(crate) use self::options::{EXTERNAL_OPTIONS, define};
pub(crate) use self::table::open;
