//! Lake tables that keep the past of another source's tables.
//!
//! ```text
//! Catalog (a lake) --archives--> Archives --linked_to--> Catalog (a log) --archive--> rows, bookmark
//!                                   +--open--> Archive <------------------------------------+
//! ```

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::execution::TaskContext;
use futures::future::BoxFuture;

use crate::{
    BatchStream, NewTable, Passport, PinnedTable, Registered, Result, Shape, SplitReader, TablePath,
    TableRequest,
};

/// All that a catalog sees of the one that it is linked to.
#[async_trait]
pub trait Archives: Send + Sync {
    /// A table as of a snapshot, or of now. `None` only if the lake itself says that it has no such
    /// table, so that no other failure can pass for an empty past.
    async fn open(&self, path: &TablePath, snapshot: Option<i64>) -> Result<Option<Arc<dyn Archive>>>;

    /// Creates an empty table, and its namespace, unless they exist.
    async fn create(&self, table: NewTable) -> Result<()>;

    /// As [`Catalog::reader`](crate::Catalog::reader), for the scans of its tables.
    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>>;

    /// As [`Catalog::passport`](crate::Catalog::passport).
    fn passport(&self, _recipe: &[u8]) -> Option<Passport> {
        None
    }
}

/// One version of such a table.
#[async_trait]
pub trait Archive: PinnedTable {
    fn schema(&self) -> SchemaRef;

    /// `None` until its first commit.
    fn snapshot(&self) -> Option<i64>;

    fn bookmark(&self) -> Option<Bookmark>;

    /// Whether rows can be added. No I/O.
    fn check_writable(&self) -> Result<()>;

    /// Adds the fields of `wanted` that it lacks, at any depth, and promotes the types that can be.
    /// Returns whether this version is now out of date.
    async fn widen(&self, wanted: &Schema) -> Result<bool>;

    /// Commits the rows, which may be none, together with a bookmark that is awaited after the last.
    /// If rows were added since this version, nothing is, and the error is a `Conflict`.
    async fn extend(&self, rows: BatchStream, bookmark: BoxFuture<'static, Result<String>>) -> Result<u64>;
}

/// How far the copy had got, in the words of the source that made it. Every later release must read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub text: String,
    pub standing: Standing,
}

/// What has happened to a table since its bookmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing.
    Current,
    /// Other writers have built on the version that has it, which may have expired.
    Inherited,
    /// The table was rolled back to before it, and no earlier one is left.
    Orphaned,
}

/// `ARCHIVE`
pub struct ArchiveRequest {
    pub table: TableRequest,
    /// Whether to go on past rows that the source has lost.
    pub skips_missing: bool,
    /// Present for a registered table.
    pub shapes: Option<Arc<dyn ShapeStore>>,
    /// The other tables that are registered in the catalog.
    pub siblings: Vec<(TablePath, Registered)>,
    pub task: Arc<TaskContext>,
}

/// Where a table's shape is kept. It must gain a column before its archive does.
#[async_trait]
pub trait ShapeStore: Send + Sync {
    /// A `Conflict` if someone else has changed it since the table was looked up.
    async fn replace(&self, shape: Shape) -> Result<()>;
}
