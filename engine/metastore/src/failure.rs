//! Turns the failures of SQLite and of the file system into errors for a person.

use std::io;
use std::path::Path;

use rusqlite::ErrorCode;
use skein_error::Error;

const DISK_FULL: &str = "the disk that holds the data directory is full";

/// Lets `?` take both SQLite's errors and ours inside a transaction.
pub(crate) struct Failure(Error);

pub(crate) type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self(match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Error::limit_exceeded(DISK_FULL),
            Some(ErrorCode::NotADatabase) => not_ours(),
            _ => Error::internal(error.to_string()).context("could not use the metastore"),
        })
    }
}

impl From<serde_json::Error> for Failure {
    fn from(_: serde_json::Error) -> Self {
        // serde's message may quote the value, which is an option's.
        Self(damaged("a definition"))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

pub(crate) fn not_ours() -> Error {
    Error::invalid("the file is not a Skein metastore").with_hint("Choose another data directory.")
}

pub(crate) fn damaged(what: &str) -> Error {
    Error::internal(format!("{what} in the metastore is damaged"))
        .with_hint("Restore the data directory from a backup.")
}

/// An object that a statement had found is gone by the time the statement changes it.
pub(crate) fn dropped_meanwhile(kind: &str) -> Error {
    Error::not_found(format!("the {kind} was dropped by another statement"))
}

/// For an update that names the revision which the statement read.
pub(crate) fn require_unchanged(kind: &str, rows_changed: usize) -> Outcome<()> {
    if rows_changed == 0 {
        let error = Error::conflict(format!("the {kind} was changed or dropped by another statement"));
        return Err(error.with_hint("Run the statement again.").into());
    }
    Ok(())
}

/// Refuses to drop `subject` while there are `dependants`, each a kind and a name.
pub(crate) fn refuse_dependants(subject: &str, dependants: &[(String, String)]) -> Result<(), Error> {
    if dependants.is_empty() {
        return Ok(());
    }
    let named = first_few(dependants.iter().map(|(kind, name)| format!("{kind} {name:?}")).collect());
    Err(Error::conflict(format!("cannot drop {subject} because other objects depend on it"))
        .with_detail(format_args!("It is needed by {named}."))
        .with_hint("Drop those first."))
}

pub(crate) fn first_few(mut items: Vec<String>) -> String {
    const MOST_NAMED: usize = 10;
    if items.len() > MOST_NAMED {
        let others = items.split_off(MOST_NAMED).len();
        items.push(format!("and {others} more"));
    }
    items.join(", ")
}

/// `action` completes "could not ...".
pub(crate) fn file_error(action: &str, path: &Path, error: &io::Error) -> Error {
    let cause = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::limit_exceeded(DISK_FULL),
        io::ErrorKind::NotFound => Error::not_found(error.to_string()),
        io::ErrorKind::PermissionDenied => Error::permission_denied(error.to_string()),
        _ => Error::internal(error.to_string()),
    };
    cause.context(format!("could not {action} {path:?}"))
}
