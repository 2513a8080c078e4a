//! A kind of source, and what it is given to open one of its catalogs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use crate::{Catalog, Error, Gauge, OptionSpec, Options, Result, SplitReader, Storage, TablePath};

/// A kind of source: Kafka, Iceberg, ...
pub trait Connector: Send + Sync {
    fn spec(&self) -> &'static ConnectorSpec;

    /// Checks the options against each other and returns a handle, without any I/O.
    ///
    /// `CREATE CATALOG` calls this to validate, so a source that is down can still be defined. The
    /// engine keeps the handle until the definition changes: it is the place for connections and
    /// caches.
    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>>;

    /// Checks the options of `CREATE EXTERNAL TABLE ... ENGINE = <keyword>` against
    /// [`ConnectorSpec::external_options`], and returns those to keep. No I/O.
    fn define_external(&self, _table: &TablePath, _options: &[(&str, &str)]) -> Result<Options> {
        Err(no_external_tables(self.spec()))
    }

    /// A catalog, for one statement, in which every name means one such table. No I/O.
    fn open_external(&self, _config: ExternalConfig) -> Result<Arc<dyn Catalog>> {
        Err(no_external_tables(self.spec()))
    }

    /// A catalog, for one statement, in which every name means the table at a location. It serves
    /// `STORED AS <keyword>` and the function that goes with it. No I/O.
    fn open_location(&self, _storage: Arc<dyn Storage>, _location: &str) -> Result<Arc<dyn Catalog>> {
        Err(Error::unsupported("this kind of table cannot be opened by its location"))
    }

    /// The reader for a passport from [`Issuer::of_storage`](crate::Issuer::of_storage). No I/O.
    fn storage_reader(&self, _storage: Arc<dyn Storage>, _recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Err(Error::internal("this kind of table cannot be read without its catalog"))
    }

    /// How often the server is to archive a table that is registered with these options.
    fn archive_interval(&self, _table: &Options) -> Option<Duration> {
        None
    }

    /// What it adds to `system.counters`.
    fn gauges(&self) -> Vec<&'static Gauge> {
        Vec::new()
    }
}

fn no_external_tables(spec: &ConnectorSpec) -> Error {
    Error::unsupported(format!("ENGINE = {} is not supported", spec.keywords.first().unwrap_or(&"")))
}

/// All that the engine knows of a connector.
#[derive(Debug)]
pub struct ConnectorSpec {
    /// The words of `CREATE <keyword> CATALOG`, in upper case. The first is the one stored.
    pub keywords: &'static [&'static str],
    /// Whether the statement takes a `STORAGE` clause, which is then required.
    pub needs_storage: bool,
    /// The kind of catalog that its `USING CATALOG` clause names, if it takes one.
    pub links_to: Option<&'static str>,
    pub catalog_options: &'static [OptionSpec],
    pub tables: TableHome,
    pub external_options: &'static [OptionSpec],
}

/// Who keeps the definition of a table made by `CREATE TABLE catalog=>name`.
#[derive(Debug)]
pub enum TableHome {
    /// The engine: it checks these options and stores them with the result of [`Catalog::shape`].
    Engine(&'static [OptionSpec]),
    /// The source, through [`Catalog::create_table`] and [`Catalog::drop_table`].
    Source,
}

pub struct CatalogConfig {
    pub name: String,
    /// Checked against [`ConnectorSpec::catalog_options`].
    pub options: Options,
    /// Present exactly when [`ConnectorSpec::needs_storage`].
    pub storage: Option<Arc<dyn Storage>>,
    pub state: Arc<dyn CatalogState>,
    pub server_files: Arc<dyn ServerFiles>,
    /// Whether the server's own cloud credentials may be sent to the addresses in `options`.
    pub allows_ambient_credentials: bool,
}

pub struct ExternalConfig {
    pub options: Options,
    pub columns: SchemaRef,
    /// As for a catalog.
    pub allows_ambient_credentials: bool,
}

/// The files on the server's disk that an option may name.
pub trait ServerFiles: Send + Sync {
    /// Where a path leads, now. Outside every `--allow-path`, or in the data directory, it is
    /// `PermissionDenied`. The file need not exist.
    fn resolve(&self, path: &str) -> Result<PathBuf>;
}

/// For a catalog that has no place in a data directory.
pub struct NoState;

#[async_trait]
impl CatalogState for NoState {
    async fn get(&self, _key: &str) -> Result<Option<String>> {
        Ok(None)
    }

    async fn list(&self, _prefix: &str) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    async fn compare_and_set(&self, _key: &str, _: Option<&str>, _: Option<&str>) -> Result<bool> {
        Err(Error::internal("this catalog has nowhere to keep state"))
    }
}

/// A small durable map in the data directory, private to one catalog and dropped with it.
#[async_trait]
pub trait CatalogState: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<String>>;

    /// The entries whose key starts with `prefix`, in key order.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Atomically replaces `expected` by `new`, where `None` is absence. Returns false, having
    /// changed nothing, if the key held anything else.
    async fn compare_and_set(&self, key: &str, expected: Option<&str>, new: Option<&str>) -> Result<bool>;
}
