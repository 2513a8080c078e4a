//! A named collection of tables.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use crate::{
    ArchiveRequest, Archives, BatchStream, Check, Error, Options, Passport, Result, SplitReader, Table,
};

/// One configured source.
///
/// Names are exact here: the engine folds case, and looks through the listings for another
/// spelling when a name is not found. Every call that leaves the process has a deadline.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Every namespace, at every depth. A source with none has the one empty namespace.
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        Ok(vec![Vec::new()])
    }

    /// Where a name with no namespace leads, if that is one of the listed namespaces.
    async fn default_namespace(&self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// The tables that the source itself offers in a namespace, found without opening any.
    /// The engine adds those registered with it.
    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>>;

    /// The tables that have a definition, if the source offers others besides. Asks no source.
    async fn list_defined_tables(&self, _namespace: &[String]) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Learns a table's schema, as of now, with no side effect. A missing table is `NotFound`.
    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>>;

    /// For a source whose commits span tables: a handle that opens them all as of one moment. The
    /// engine takes one for each statement. No I/O.
    fn for_statement(&self) -> Option<Arc<dyn Catalog>> {
        None
    }

    /// For `STORED AS TABLE`: the same handle, in which every name means the table that the source
    /// calls `name`, in its own quoting. With declared columns, opening it does no I/O. No I/O.
    fn single_table(&self, _name: &str, _declared: Option<SchemaRef>) -> Result<Arc<dyn Catalog>> {
        Err(Error::unsupported("this kind of source has no external tables"))
    }

    /// Builds the reader for a [`Scan::recipe`](crate::Scan::recipe) of one of its tables. No I/O.
    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>>;

    /// What a worker needs to build the same reader. `None` if the scan must be read here. No I/O.
    fn passport(&self, _recipe: &[u8]) -> Option<Passport> {
        None
    }

    /// Tries each service behind it, and changes nothing.
    async fn test(&self) -> Vec<Check> {
        let namespaces = self.list_namespaces().await;
        vec![Check::of("list", namespaces.map(|found| format!("Listed {} namespace(s).", found.len())))]
    }

    /// Checks a registration against the source and returns the shape that it has now.
    /// Serves `CREATE TABLE` and `REFRESH` under [`TableHome::Engine`](crate::TableHome::Engine).
    async fn shape(&self, _path: &TablePath, _registration: &Registration) -> Result<Shape> {
        Err(Error::unsupported("this catalog does not register tables"))
    }

    async fn create_namespace(
        &self,
        _namespace: &[String],
        _properties: BTreeMap<String, String>,
    ) -> Result<()> {
        Err(Error::unsupported("this catalog cannot create namespaces"))
    }

    /// Drops a namespace, which must be empty.
    async fn drop_namespace(&self, _namespace: &[String]) -> Result<()> {
        Err(Error::unsupported("this catalog cannot drop namespaces"))
    }

    /// Creates an empty table in the source. A taken name is `AlreadyExists`.
    async fn create_table(&self, _table: NewTable) -> Result<()> {
        Err(Error::unsupported("this catalog cannot create tables"))
    }

    /// Creates a table with these rows, which have `table.schema`, and returns their number.
    /// Nobody sees the table without them, and a failure leaves none.
    async fn create_table_as(&self, _table: NewTable, _rows: BatchStream) -> Result<u64> {
        Err(Error::unsupported("this catalog cannot create tables that hold rows"))
    }

    /// Drops a table from the source; with `purge`, its files too.
    async fn drop_table(&self, _path: &TablePath, _purge: bool) -> Result<()> {
        Err(Error::unsupported("this catalog cannot drop tables"))
    }

    /// For a lake that other catalogs can be linked to. No I/O.
    fn archives(&self) -> Option<Arc<dyn Archives>> {
        None
    }

    /// For a source with [`ConnectorSpec::links_to`](crate::ConnectorSpec::links_to): a handle, for one
    /// statement, whose tables have their past in `archives`. No I/O.
    fn linked_to(&self, _archives: Arc<dyn Archives>) -> Option<Arc<dyn Catalog>> {
        None
    }

    /// Copies the rows of a table that its archive lacks, each once, and returns their number.
    async fn archive(&self, _request: ArchiveRequest) -> Result<u64> {
        Err(cannot_archive())
    }

    /// At most how many rows [`Catalog::archive`] would copy now.
    async fn archive_lag(&self, _table: TableRequest) -> Result<u64> {
        Err(cannot_archive())
    }
}

fn cannot_archive() -> Error {
    Error::unsupported("only a table of a Kafka catalog can be archived")
}

/// A table's name within its catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TablePath {
    pub namespace: Vec<String>,
    pub name: String,
}

impl fmt::Display for TablePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|level| write!(f, "{level}."))?;
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug)]
pub struct TableRequest {
    pub path: TablePath,
    /// What the engine has stored under this path, if anything.
    pub registered: Option<Registered>,
    /// A past version to read. A source that cannot honour it must refuse it.
    pub version: Option<VersionSelector>,
    /// `FROM t WITH (...)`. Always empty unless tables are [the engine's](crate::TableHome::Engine).
    pub options: Vec<(String, String)>,
}

impl TableRequest {
    /// The table as it is now.
    pub fn of(path: TablePath) -> Self {
        Self { path, registered: None, version: None, options: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VersionSelector {
    Snapshot(i64),
    Version(i64),
    /// The newest version at or before this many microseconds since the epoch.
    Timestamp(i64),
    Reference(String),
}

/// What the user wrote in `CREATE TABLE catalog=>name`.
#[derive(Clone, Debug)]
pub struct Registration {
    pub options: Options,
    pub declared_columns: Option<SchemaRef>,
}

#[derive(Clone, Debug)]
pub struct Registered {
    pub registration: Registration,
    pub shape: Shape,
}

/// What a connector learnt of a table at `CREATE` or `REFRESH`, in an encoding of its own.
///
/// It is kept in the data directory, unencrypted, so it holds no credential and every later
/// release must read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape(pub Vec<u8>);

#[derive(Clone, Debug)]
pub struct NewTable {
    pub path: TablePath,
    pub schema: SchemaRef,
    pub partition_by: Vec<PartitionTerm>,
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionTerm {
    /// A column, then the fields to follow within it.
    pub source: Vec<String>,
    pub transform: Transform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
}
