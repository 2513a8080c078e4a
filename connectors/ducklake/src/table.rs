//! A table as one statement sees it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use skein_api::{
    Commit, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Table, TablePath, TableWriter,
};

use crate::lake::Lake;
use crate::metadata::{self, Entry, Snapshot};
use crate::schema::Columns;
use crate::{prune, scan};

/// The snapshot that gives the schema also fixes the rows, so this is its own pin.
#[derive(Clone)]
pub(crate) struct DuckLakeTable {
    pub(crate) lake: Arc<Lake>,
    /// As the statement names it.
    pub(crate) path: TablePath,
    pub(crate) entry: Entry,
    pub(crate) folder: String,
    pub(crate) snapshot: Snapshot,
    pub(crate) columns: Arc<Columns>,
}

#[async_trait]
impl Table for DuckLakeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.columns.arrow)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::new(self.clone()))
    }

    async fn history(&self) -> Result<Vec<Commit>> {
        let (transaction, _) = self.lake.begin().await?;
        metadata::history(&*transaction, self.entry.id).await.map_err(|error| self.lake.blame(error))
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Err(self.lake.read_only())
    }
}

#[async_trait]
impl PinnedTable for DuckLakeTable {
    fn version(&self) -> String {
        format!("snapshot {}", self.snapshot)
    }

    fn row_count(&self) -> Precision<usize> {
        self.entry.rows.and_then(|rows| rows.try_into().ok()).map_or(Precision::Absent, Precision::Inexact)
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        if prune::can_use(filter, &self.columns) { FilterSupport::Superset } else { FilterSupport::NotTaken }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        scan::plan(self, request).await
    }
}
