//! Planning and reading the rows of a pinned table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::common::Statistics;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType};
use futures::future::{BoxFuture, ready};
use futures::stream::BoxStream;

use crate::{FieldPath, LazyStream, Profile, Result, already_decoded};

pub type BatchStream = BoxStream<'static, Result<RecordBatch>>;

#[derive(Clone, Debug)]
pub struct ScanRequest {
    /// What to return: the table's schema less the columns, and the fields of structs, that the
    /// statement does not use. Match by name. With no column left, batches still count the rows.
    pub schema: SchemaRef,
    /// The conjuncts that the table took, as exact or as a superset. They speak of the whole
    /// table, so an exact one may use a column that `schema` lacks.
    pub filters: Vec<Expr>,
    /// Any this many matching rows will do; more are harmless. Never set beside a filter that is
    /// not exact, since the engine could then discard some of them.
    pub limit: Option<usize>,
    /// Set like `limit`, for `ORDER BY field DESC LIMIT n`.
    pub top: Option<Top>,
    /// How many splits will be read at once. A source that can should offer at least this many.
    pub parallelism: usize,
}

impl ScanRequest {
    /// Every row, for one reader.
    pub fn whole(schema: SchemaRef) -> Self {
        Self { schema, filters: Vec::new(), limit: None, top: None, parallelism: 1 }
    }
}

/// A row may be left out if this many others are greater in the field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Top {
    pub field: FieldPath,
    pub rows: usize,
}

/// The work of one scan. `recipe` and `splits` are all that a reader gets, and they may travel to
/// another machine: they hold no credential.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What the splits have in common, such as how to decode them. See [`Catalog::reader`].
    ///
    /// [`Catalog::reader`]: crate::Catalog::reader
    pub recipe: Bytes,
    pub splits: Vec<Split>,
    /// Of the rows returned, with one entry for each requested column. DataFusion answers queries
    /// from exact figures without reading, so mark a figure exact only if it provably is.
    pub statistics: Statistics,
    /// What EXPLAIN should add, as `name=value`: `files=3/5`.
    pub notes: Vec<(&'static str, String)>,
    /// What EXPLAIN ANALYZE should show beside the reader's counters: `files_pruned=2`.
    pub counts: Vec<(&'static str, usize)>,
}

/// A part of a scan that can be read alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// An encoded message of the connector's choosing.
    pub body: Bytes,
    /// The cost of reading it, relative to the other splits of the scan.
    pub weight: u64,
}

pub trait SplitReader: Send + Sync {
    /// Streams the rows of some of a scan's splits, in batches of exactly `context.schema`.
    ///
    /// The stream does its work when polled, never blocks the polling thread, counts what it
    /// buffers against the task's memory pool, and stops when dropped. If pinned rows cannot be
    /// read it fails: it never ends short.
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream>;

    /// The same rows, for a caller that will drop many. A reader that can decode some rows of a column
    /// for less than all of them should put that work off.
    fn read_lazily(&self, splits: Vec<Split>, context: ReadContext) -> Result<LazyStream> {
        self.read(splits, context).map(already_decoded)
    }

    /// The recipe of a [passport](crate::Catalog::passport), as it is about to leave. It may now name
    /// something that lasts only as long as this reader. `None` if the scan must be read here after all.
    fn lend(&self, recipe: Bytes) -> BoxFuture<'_, Result<Option<Bytes>>> {
        Box::pin(ready(Ok(Some(recipe))))
    }

    /// What the rows of all a scan's splits are like, if metadata can tell. Asked only of a scan that
    /// is joined. A failure is no answer: it is for [`SplitReader::read`] to report.
    fn profile(&self, _splits: Vec<Split>, _context: ReadContext) -> BoxFuture<'_, Option<Profile>> {
        Box::pin(ready(None))
    }
}

#[derive(Clone)]
pub struct ReadContext {
    /// The [`ScanRequest::schema`].
    pub schema: SchemaRef,
    /// Conditions on `schema` that the engine applies later, so a reader may drop any row that
    /// fails one, or ignore them. Those that come from joins and top-N tighten as the query runs.
    pub hints: Vec<Arc<dyn PhysicalExpr>>,
    /// The [`ScanRequest::limit`]. The stream may end once it has given this many rows.
    pub limit: Option<usize>,
    /// The memory pool and the batch size.
    pub task: Arc<TaskContext>,
    /// Counters for EXPLAIN ANALYZE, to be registered under `partition`. Rows are counted already.
    pub metrics: ExecutionPlanMetricsSet,
    pub partition: usize,
}

impl ReadContext {
    /// A counter that EXPLAIN ANALYZE shows.
    pub fn counter(&self, name: &'static str) -> Count {
        MetricBuilder::new(&self.metrics).with_type(MetricType::Summary).counter(name, self.partition)
    }
}
