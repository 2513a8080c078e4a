//! Some columns of some row groups of a file, through DataFusion's Parquet source.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::{
    ParquetAccessPlan, ParquetFileMetrics, RowGroupAccessPlanFilter,
};
use datafusion::datasource::physical_plan::{
    FileScanConfigBuilder, FileSource, FileStreamBuilder, ParquetSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::DataFusionError;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_expr_common::physical_expr::snapshot_generation;
use datafusion::physical_optimizer::pruning::build_pruning_predicate;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet};
use futures::StreamExt;
use parquet::arrow::RowNumber;
use skein_api::{BatchStream, Result};

use super::ahead::ReadAhead;
use super::fetch::OpenFile;
use super::metrics::Metrics;
use super::resolve::POSITION;
use super::unreadable;

#[derive(Clone)]
pub(super) struct Parquet {
    pub(super) file: OpenFile,
    /// All the file's columns, with the types to decode them as.
    pub(super) schema: SchemaRef,
    /// Row groups and pages in which it cannot hold are left out.
    pub(super) predicate: Option<Arc<dyn PhysicalExpr>>,
    pub(super) limit: Option<usize>,
    pub(super) batch_size: usize,
    pub(super) metrics: Metrics,
}

pub(super) struct Pruned {
    pub(super) row_groups: ParquetAccessPlan,
    /// Whether finer statistics could rule out more.
    pub(super) may_lose_pages: bool,
    /// Of the predicate that did it.
    pub(super) generation: Option<u64>,
}

pub(super) fn position_field() -> FieldRef {
    Arc::new(Field::new(POSITION, DataType::Int64, false).with_extension_type(RowNumber))
}

impl Parquet {
    /// `columns` are the file's, less the fields of structs that are not needed, and perhaps the position.
    pub(super) fn read(&self, columns: &[FieldRef], row_groups: ParquetAccessPlan) -> Result<BatchStream> {
        self.start(columns, row_groups).map_err(unreadable)
    }

    /// Changes when the predicate tightens, as that of a top-N keeps doing.
    pub(super) fn generation(&self) -> Option<u64> {
        self.predicate.as_ref().map(snapshot_generation)
    }

    /// Less those that the footer's statistics rule out.
    pub(super) fn prune(&self, row_groups: ParquetAccessPlan) -> Pruned {
        let (predicate, generation) = (self.predicate.clone(), self.generation());
        let Some(predicate) =
            predicate.and_then(|it| build_pruning_predicate(it, &self.schema, &Count::new()))
        else {
            return Pruned { row_groups, may_lose_pages: false, generation };
        };
        let (footer, counted) = (&self.file.footer, ExecutionPlanMetricsSet::new());
        let mut left = RowGroupAccessPlanFilter::new(row_groups);
        left.prune_by_statistics(
            &self.schema,
            footer.file_metadata().schema_descr(),
            footer.row_groups(),
            &predicate,
            &ParquetFileMetrics::new(0, "", &counted),
        );
        self.metrics.absorb(&counted);
        let may_lose_pages = !left.row_group_indexes().all(|group| left.is_fully_matched()[group]);
        Pruned { row_groups: left.build(), may_lose_pages, generation }
    }

    fn start(
        &self,
        columns: &[FieldRef],
        row_groups: ParquetAccessPlan,
    ) -> Result<BatchStream, DataFusionError> {
        // With a limit, what follows may never be needed.
        let to_come = row_groups.row_group_index_iter().filter(|_| self.limit.is_none()).collect();
        let (file, source) = (&self.file, self.of_columns(columns, to_come)?);
        let part = PartitionedFile::new(file.located().path.as_ref(), file.size())
            .with_arrow_schema(Arc::clone(&self.schema))
            .with_extension(row_groups);
        // The address is never looked up: every byte comes through `file`.
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::clone(&source))
            .with_file(part)
            .with_limit(self.limit)
            .build();
        let batches = FileStreamBuilder::new(&config)
            .with_partition(0)
            .with_morselizer(source.create_morselizer(Arc::clone(&file.located().store), &config, 0)?)
            .with_metrics(source.metrics())
            .build()?;
        let counted = Counted { of_file: source.metrics().clone(), of_scan: self.metrics.clone() };
        let batches = batches.map(move |batch| {
            let _absorbed_when_the_stream_is_dropped = &counted;
            batch.map_err(unreadable)
        });
        Ok(batches.boxed())
    }

    fn of_columns(
        &self,
        columns: &[FieldRef],
        row_groups: Vec<usize>,
    ) -> Result<Arc<dyn FileSource>, DataFusionError> {
        let position = columns.iter().filter(|column| column.name() == POSITION).cloned();
        let table =
            TableSchema::builder(Arc::clone(&self.schema)).with_virtual_columns(Vec::from_iter(position));
        let mut source = ParquetSource::new(table.build())
            .with_parquet_file_reader_factory(Arc::new(ReadAhead { file: self.file.clone(), row_groups }));
        if let Some(predicate) = &self.predicate {
            source = source.with_predicate(Arc::clone(predicate));
        }
        let projection = ProjectionExprs::new(columns.iter().map(|column| self.projected(column)));
        let projected = source.try_pushdown_projection(&projection)?;
        Ok(projected.unwrap_or_else(|| Arc::new(source)).with_batch_size(self.batch_size))
    }

    /// A cast to a narrower struct is how DataFusion is told to leave the other leaves unread.
    fn projected(&self, wanted: &Field) -> ProjectionExpr {
        let stored = self.schema.column_with_name(wanted.name());
        let index = stored.map_or(self.schema.fields().len(), |(index, _)| index);
        let mut column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(wanted.name(), index));
        if stored.is_some_and(|(_, stored)| stored.data_type() != wanted.data_type()) {
            column = Arc::new(CastExpr::new(column, wanted.data_type().clone(), None));
        }
        ProjectionExpr::new(column, wanted.name())
    }
}

struct Counted {
    of_file: ExecutionPlanMetricsSet,
    of_scan: Metrics,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.of_scan.absorb(&self.of_file);
    }
}
