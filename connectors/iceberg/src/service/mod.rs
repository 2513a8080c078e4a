//! What keeps a catalog's names, and the current metadata of each table.

mod embedded;
mod rest;

use std::collections::BTreeMap;

use async_trait::async_trait;
use iceberg::spec::TableMetadata;
use iceberg::{TableRequirement, TableUpdate};
use skein_api::metrics::{self, Callee};
use skein_api::{Error, Result, TablePath, VendedKey};

pub(crate) use self::embedded::Embedded;
pub(crate) use self::rest::Rest;
use crate::definition::Definition;
use crate::metadata::Metadata;

/// In an update, the schema, spec or order that the same commit added.
pub(crate) const LAST_ADDED: i32 = -1;

/// Every namespace given has at least one level.
#[async_trait]
pub(crate) trait Service: Send + Sync {
    /// Whether it answers at all.
    async fn greet(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the least call that carries the login.
    async fn log_in(&self) -> Result<()> {
        Ok(())
    }

    /// At every depth, in any order.
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>>;

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()>;

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()>;

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>>;

    /// The metadata that is current now: never a cached copy.
    async fn load_table(&self, path: &TablePath) -> Result<Loaded>;

    async fn create_table(&self, path: &TablePath, definition: &Definition) -> Result<()>;

    /// The table as it would be created, for a [`Change::Create`]. The name must be free, and stays so.
    async fn stage_table(&self, path: &TablePath, definition: &Definition) -> Result<Loaded>;

    /// Leaves its files.
    async fn drop_table(&self, path: &TablePath) -> Result<()>;

    /// Drops a table and has the service delete its files. False, with nothing changed, if it will not.
    async fn purge_table(&self, _path: &TablePath) -> Result<bool> {
        Ok(false)
    }

    /// Makes one attempt. An `Err` means that the table was certainly not changed.
    async fn commit(&self, path: &TablePath, change: Change) -> Result<Outcome>;
}

pub(crate) struct Loaded {
    pub(crate) metadata: Metadata,
    /// Where the metadata lies, if it has been written.
    pub(crate) file: Option<String>,
    pub(crate) keys: Vec<VendedKey>,
}

/// Updates to apply together.
pub(crate) enum Change {
    /// Provided that the requirements still hold.
    Update { requirements: Vec<TableRequirement>, updates: Vec<TableUpdate> },
    /// To a staged table, provided that its name is still free.
    Create { staged: Box<TableMetadata>, updates: Vec<TableUpdate> },
}

pub(crate) enum Outcome {
    Applied,
    /// Another writer came first, and nothing was applied.
    Overtaken,
    /// The change may have been applied, or may be yet.
    Unknown(Error),
}

pub(crate) fn no_table(path: &TablePath) -> Error {
    Error::not_found(format!("table {:?} does not exist", path.to_string()))
}

/// Whether a load failed for want of the table, and not of a file or a route that it needs.
pub(crate) fn is_absence(error: &Error, path: &TablePath) -> bool {
    [no_table(path), no_namespace(&path.namespace)].iter().any(|absence| absence.message() == error.message())
}

pub(crate) fn table_exists(path: &TablePath) -> Error {
    Error::already_exists(format!("table {:?} already exists", path.to_string()))
}

fn no_namespace(namespace: &[String]) -> Error {
    Error::not_found(format!("namespace {:?} does not exist", namespace.join(".")))
}

fn namespace_exists(namespace: &[String]) -> Error {
    Error::already_exists(format!("namespace {:?} already exists", namespace.join(".")))
}

fn namespace_not_empty(namespace: &[String]) -> Error {
    Error::conflict(format!("namespace {:?} is not empty", namespace.join(".")))
        .with_hint("Drop its tables and namespaces first.")
}

pub(crate) fn count_retry() {
    metrics::retried(Callee::Iceberg);
}
