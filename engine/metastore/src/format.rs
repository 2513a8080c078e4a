//! The version of the stored format, and the way from any older one to the newest.

use rusqlite::Connection;
use skein_error::Error;

use crate::failure::{Outcome, not_ours};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Skei");

/// The script at index `n` takes version `n` to `n + 1`. Once released, a script never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// The version of a database that this release can use: 0 for an empty one. It writes nothing.
pub(crate) fn version(db: &Connection) -> Outcome<u32> {
    let application: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let version: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let is_empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    match (application, u32::try_from(version)) {
        (0, Ok(0)) if is_empty => Ok(0),
        (APPLICATION_ID, Ok(version)) if version as usize <= MIGRATIONS.len() => Ok(version),
        (APPLICATION_ID, Ok(version)) => Err(Error::unsupported(format!(
            "the metastore has format version {version}, and this release reads up to version {}",
            MIGRATIONS.len()
        ))
        .with_hint("Run the newer release of Skein that wrote it.")
        .into()),
        _ => Err(not_ours().into()),
    }
}

/// Brings a database up to date, within the caller's transaction.
pub(crate) fn migrate(db: &Connection, from: u32) -> Outcome<()> {
    for (version, script) in (1_u32..).zip(MIGRATIONS).skip(from as usize) {
        db.execute_batch(script)?;
        stamp(db, version)?;
    }
    Ok(())
}

pub(crate) fn stamp(db: &Connection, version: u32) -> Outcome<()> {
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", version)?)
}
