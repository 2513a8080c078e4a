//! What the planner asks of the session that it plans for.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Fields;
use async_trait::async_trait;
use skein_api::{Catalog, Result, TablePath};
use skein_dialect::{Name, QualifiedName, TableName, ast};
use tokio_util::sync::CancellationToken;

use crate::{CompositeTypes, Privilege, Progress, Rules, Supervisor, Workers};

/// The catalog of Skein's own tables. Its namespaces are the schemas.
pub const NATIVE_CATALOG: &str = "default";

#[async_trait]
pub trait Environment: Send + Sync {
    fn user(&self) -> &str;

    /// The catalog that the session is in, and its first schema.
    fn current_schema(&self) -> (&str, &str);

    /// Where to look for a table whose name has no catalog: in one catalog, and these of its
    /// namespaces in order.
    fn search_path(&self, namespace: &[Name], table: &Name) -> (QualifiedName, Vec<Vec<Name>>);

    /// `UTC`, a name such as `Asia/Tokyo`, or an offset such as `+09:00`.
    fn time_zone(&self) -> &str;

    /// Whether sources may be handed filters, limits and partial structs.
    fn pushdown(&self) -> bool;

    fn rules(&self) -> Rules;

    /// Whether a query that only filters and projects one table gives its rows in the table's order.
    fn stable_order(&self) -> bool;

    /// Cancelled once nobody wants the statement's result.
    fn cancellation(&self) -> &CancellationToken;

    /// `None` for what only describes or lists.
    fn supervisor(&self) -> Option<Arc<dyn Supervisor>>;

    /// `None` if the statement is to run here alone.
    fn workers(&self) -> Option<Arc<dyn Workers>>;

    /// How far the session has read its cursor tables.
    fn progress(&self) -> Arc<dyn Progress>;

    /// Finds a catalog, without touching its source. It lists only what the user may see.
    async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog>;

    /// Refuses a user who lacks a privilege on a table, which need not exist. Asks no source.
    async fn authorise(&self, privilege: Privilege, table: &TableId) -> Result<()>;

    /// The view of this name, if it is one.
    async fn view(&self, table: &TableId) -> Result<Option<View>>;

    /// If this is an external table, a catalog that opens and reads it.
    async fn external(&self, table: &TableId) -> Result<Option<Arc<dyn Catalog>>>;

    /// Authorises a path, and gives a catalog that opens and reads its files.
    async fn files(&self, request: &FileRequest) -> Result<Arc<dyn Catalog>>;

    /// Those in the schemas that the user may use.
    async fn composite_types(&self) -> Result<CompositeTypes>;
}

/// `FROM 'path'`, or a call such as `read_csv('path', ...)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileRequest {
    pub location: String,
    /// Keys are in lower case. The function's format is among them.
    pub options: Vec<(String, String)>,
    /// All the columns, or none if they are to be inferred.
    pub columns: Fields,
    /// Some columns that are not to have their inferred types.
    pub types: Fields,
}

pub struct View {
    pub query: Box<ast::Query>,
    /// For each column of the view, its name in the query and its own.
    pub columns: Vec<(String, String)>,
    /// In which the query's tables are found and authorised.
    pub owner: Arc<dyn Environment>,
    /// Whether the reader must be kept from the rows that the query leaves out.
    pub is_guarded: bool,
}

#[derive(Clone)]
pub struct NamedCatalog {
    pub name: String,
    pub catalog: Arc<dyn Catalog>,
}

/// The one exact name of a table, however a statement spelt it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableId {
    pub catalog: String,
    pub path: TablePath,
}

impl TableId {
    /// Files are in no catalog.
    pub(crate) fn of_files(location: &str) -> Self {
        Self { catalog: String::new(), path: TablePath { namespace: Vec::new(), name: location.to_owned() } }
    }

    fn is_files(&self) -> bool {
        self.catalog.is_empty()
    }

    /// Its catalog, as metrics label it.
    pub fn source(&self) -> &str {
        if self.is_files() { "(files)" } else { &self.catalog }
    }

    pub fn is_native(&self) -> bool {
        self.catalog == NATIVE_CATALOG
    }

    /// A name that means this table in any session that is in the native catalog.
    pub fn full_name(&self) -> TableName {
        let path = self.path.namespace.iter().chain([&self.path.name]).map(Name::exact);
        if self.is_native() {
            TableName::Dotted(path.collect())
        } else {
            TableName::Arrow { schema: None, catalog: Name::exact(&self.catalog), path: path.collect() }
        }
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_native() || self.is_files() {
            self.path.fmt(f)
        } else {
            write!(f, "{}=>{}", self.catalog, self.path)
        }
    }
}
