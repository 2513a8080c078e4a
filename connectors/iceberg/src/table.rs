//! A table as one statement reads it, however it was found.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use iceberg::spec::SnapshotRef;
use skein_api::{
    Commit, Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Storage, Table, TablePath,
    VersionSelector,
};

use crate::metadata::Metadata;
use crate::schema::Columns;
use crate::{prune, scan};

/// The metadata that gives the schema also fixes the snapshot, so this is its own pin.
#[derive(Clone)]
pub(crate) struct IcebergTable {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) path: TablePath,
    pub(crate) metadata: Arc<Metadata>,
    /// `None` until the first commit.
    pub(crate) snapshot: Option<SnapshotRef>,
    pub(crate) columns: Arc<Columns>,
    pub(crate) is_past: bool,
}

impl IcebergTable {
    pub(crate) fn new(
        storage: Arc<dyn Storage>,
        path: TablePath,
        metadata: Metadata,
        version: Option<&VersionSelector>,
    ) -> Result<Self> {
        let (snapshot, schema) = match version {
            // A schema can change with no new snapshot, so the current one may name an older schema.
            None => (metadata.current_snapshot().cloned(), Arc::clone(metadata.current_schema())),
            Some(selector) => {
                let snapshot = metadata.select(&path, selector)?;
                let schema = snapshot.schema(&metadata).map_err(|error| {
                    Error::bad_data(format!("the schema of snapshot {} is missing", snapshot.snapshot_id()))
                        .with_detail(error.message())
                })?;
                (Some(Arc::clone(snapshot)), schema)
            }
        };
        let columns = Arc::new(Columns::new(&path, &metadata, schema)?);
        Ok(Self {
            storage,
            path,
            metadata: Arc::new(metadata),
            snapshot,
            columns,
            is_past: version.is_some(),
        })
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

    async fn history(&self) -> Result<Vec<Commit>> {
        Ok(self.metadata.commits())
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
