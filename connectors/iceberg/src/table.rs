//! A table as one statement sees it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use iceberg::spec::{SnapshotRef, TableMetadata};
use skein_api::{
    Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Table, TablePath, TableWriter,
    VersionSelector,
};

use crate::append::Appender;
use crate::catalog::Lake;
use crate::schema::Columns;
use crate::{metadata, prune, scan};

/// The metadata that gives the schema also fixes the snapshot, so this is its own pin.
#[derive(Clone)]
pub(crate) struct IcebergTable {
    pub lake: Arc<Lake>,
    pub path: TablePath,
    pub metadata: Arc<TableMetadata>,
    /// `None` until the first commit.
    pub snapshot: Option<SnapshotRef>,
    pub columns: Arc<Columns>,
    is_past: bool,
}

impl IcebergTable {
    pub(crate) fn new(
        lake: Arc<Lake>,
        path: TablePath,
        metadata: TableMetadata,
        version: Option<&VersionSelector>,
    ) -> Result<Self> {
        let (snapshot, schema) = match version {
            // A schema can change with no new snapshot, so the current one may name an older schema.
            None => (metadata.current_snapshot().cloned(), Arc::clone(metadata.current_schema())),
            Some(selector) => {
                let snapshot = metadata::select(&path, &metadata, selector)?;
                let schema = snapshot.schema(&metadata).map_err(|error| {
                    Error::bad_data(format!("the schema of snapshot {} is missing", snapshot.snapshot_id()))
                        .with_detail(error.message())
                })?;
                (Some(Arc::clone(snapshot)), schema)
            }
        };
        let columns = Arc::new(Columns::new(&path, &metadata, schema)?);
        Ok(Self { lake, path, metadata: Arc::new(metadata), snapshot, columns, is_past: version.is_some() })
    }
}

#[async_trait]
impl Table for IcebergTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.columns.arrow)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::new(self.clone()))
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        self.lake.check_writable()?;
        if self.is_past {
            return Err(Error::invalid("rows cannot be added to a past version of a table"));
        }
        Ok(Arc::new(Appender::new(self.clone())?))
    }
}

#[async_trait]
impl PinnedTable for IcebergTable {
    fn version(&self) -> String {
        match &self.snapshot {
            Some(snapshot) => format!("snapshot {}", snapshot.snapshot_id()),
            None => "no snapshot".to_owned(),
        }
    }

    fn row_count(&self) -> Precision<usize> {
        let Some(snapshot) = &self.snapshot else { return Precision::Exact(0) };
        // Nothing obliges a writer to keep the summary right, and it counts deleted rows.
        let total = snapshot.summary().additional_properties.get("total-records");
        total.and_then(|total| total.parse().ok()).map_or(Precision::Absent, Precision::Inexact)
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        if prune::can_use(filter, &self.columns.iceberg) {
            FilterSupport::Superset
        } else {
            FilterSupport::NotTaken
        }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        scan::plan(self, request).await
    }
}
