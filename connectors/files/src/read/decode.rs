//! One split, through DataFusion's Parquet source.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use datafusion::datasource::physical_plan::{
    FileScanConfigBuilder, FileSource, FileStreamBuilder, ParquetSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::TryStreamExt;
use parquet::arrow::RowNumber;
use skein_api::{Error, ReadContext, Result};

use super::convert::{Source, convert_batch};
use super::fetch::OpenFile;
use super::keys::KeySet;
use super::metrics::Metrics;
use super::resolve::{POSITION, Resolution};
use super::{footer, hints, unreadable};
use crate::DeletedRows;
use crate::wire::Recipe;

pub(super) struct Decoder {
    /// In the file's names and types.
    batches: SendableRecordBatchStream,
    schema: SchemaRef,
    sources: Vec<Source>,
    /// Each with the sources of its columns.
    deleted_keys: Vec<(Arc<KeySet>, Vec<Source>)>,
    sequence: i64,
    /// The rows still to come, where nothing can prune them or cut them short.
    rows_due: Option<i64>,
    file_metrics: ExecutionPlanMetricsSet,
    metrics: Metrics,
}

impl Decoder {
    pub(super) fn new(
        file: OpenFile,
        recipe: &Recipe,
        keys: Vec<Arc<KeySet>>,
        context: &ReadContext,
        limit: Option<usize>,
        metrics: &Metrics,
    ) -> Result<Self> {
        check_row_count(&file)?;
        let resolution =
            Resolution::new(&context.schema, recipe, footer::stored_fields(&file.footer)?, &file.split)?;
        let limit = limit.filter(|_| keys.is_empty());
        let predicate = hints::restate(context, &resolution, &file.footer);
        let (row_groups, rows) = row_groups_of_split(&file)?;
        metrics.row_groups.add(row_groups.row_group_index_iter().count());

        let rows_due = (predicate.is_none() && limit.is_none()).then_some(rows);
        let source = source(&file, &resolution, predicate, context).map_err(unreadable)?;
        let file_metrics = source.metrics().clone();
        Ok(Self {
            batches: start(source, &file, &resolution, row_groups, limit).map_err(unreadable)?,
            schema: Arc::clone(&context.schema),
            sources: resolution.sources,
            deleted_keys: keys.into_iter().zip(resolution.key_sources).collect(),
            sequence: file.split.sequence,
            rows_due,
            file_metrics,
            metrics: metrics.clone(),
        })
    }

    pub(super) async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.batches.try_next().await.map_err(unreadable)? else {
            return match self.rows_due {
                None | Some(0) => Ok(None),
                Some(_) => Err(Error::bad_data("its pages and its footer disagree on the number of rows")),
            };
        };
        let rows = batch.num_rows();
        self.rows_due = self.rows_due.map(|due| due.saturating_sub(rows as i64));
        convert_batch(&self.sources, &self.schema, &self.without_deleted_keys(batch)?).map(Some)
    }

    fn without_deleted_keys(&self, stored: RecordBatch) -> Result<RecordBatch> {
        let mut survivors = None;
        for (keys, sources) in &self.deleted_keys {
            let columns = convert_batch(sources, &keys.of.columns, &stored)?;
            let left = keys.survivors(columns.columns(), self.sequence)?;
            survivors = Some(match survivors {
                Some(so_far) => and(&so_far, &left).map_err(unreadable)?,
                None => left,
            });
        }
        match survivors {
            Some(survivors) => filter_record_batch(&stored, &survivors).map_err(unreadable),
            None => Ok(stored),
        }
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        self.metrics.absorb(&self.file_metrics);
    }
}

/// The engine may have answered a count from the table's figure, so the two must agree.
fn check_row_count(file: &OpenFile) -> Result<()> {
    let found: i128 = file.footer.row_groups().iter().map(|group| i128::from(group.num_rows())).sum();
    match file.split.rows {
        Some(expected) if i128::from(expected) != found => {
            Err(Error::bad_data(format!("it holds {found} rows, but its table records {expected}")))
        }
        _ => Ok(()),
    }
}

/// The split's row groups and the number of rows left in them. A group is placed by the sizes of those before
/// it rather than by its offset, which some writers get wrong: each falls in exactly one split.
fn row_groups_of_split(file: &OpenFile) -> Result<(ParquetAccessPlan, i64)> {
    let deleted = DeletedRows::decode(&file.split.deleted)?;
    let mut plan = ParquetAccessPlan::new_none(file.footer.num_row_groups());
    let (mut start, mut first_row, mut rows) = (0_u64, 0_u64, 0_i64);
    for (index, group) in file.footer.row_groups().iter().enumerate() {
        let size = u64::try_from(group.compressed_size()).unwrap_or(0);
        let middle = start.saturating_add(size / 2).min(file.split.size.saturating_sub(1));
        let end_row = first_row.saturating_add(group.num_rows().try_into().unwrap_or(0));
        if (file.split.start..file.split.end.max(1)).contains(&middle) {
            let survivors = deleted.survivors(first_row..end_row);
            let left = survivors.as_ref().map_or(group.num_rows(), |left| left.row_count() as i64);
            if left != 0 {
                plan.scan(index);
                survivors.into_iter().for_each(|survivors| plan.scan_selection(index, survivors));
                rows = rows.saturating_add(left);
            }
        }
        (start, first_row) = (start.saturating_add(size), end_row);
    }
    Ok((plan, rows))
}

fn source(
    file: &OpenFile,
    resolution: &Resolution,
    predicate: Option<Arc<dyn PhysicalExpr>>,
    context: &ReadContext,
) -> Result<Arc<dyn FileSource>, DataFusionError> {
    let position = resolution
        .reads_position()
        .then(|| Field::new(POSITION, DataType::Int64, false).with_extension_type(RowNumber));
    let columns = TableSchema::builder(Arc::clone(&resolution.file_schema))
        .with_virtual_columns(Vec::from_iter(position));
    let mut source =
        ParquetSource::new(columns.build()).with_parquet_file_reader_factory(Arc::new(file.clone()));
    if let Some(predicate) = predicate {
        source = source.with_predicate(predicate);
    }
    let projected = source.try_pushdown_projection(&resolution.projection())?;
    let source = projected.unwrap_or_else(|| Arc::new(source));
    Ok(source.with_batch_size(context.task.session_config().batch_size()))
}

fn start(
    source: Arc<dyn FileSource>,
    file: &OpenFile,
    resolution: &Resolution,
    row_groups: ParquetAccessPlan,
    limit: Option<usize>,
) -> Result<SendableRecordBatchStream, DataFusionError> {
    let part = PartitionedFile::new(file.located().path.as_ref(), file.size())
        .with_arrow_schema(Arc::clone(&resolution.file_schema))
        .with_extension(row_groups);
    // The address is never looked up: every byte comes through `file`.
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::clone(&source))
        .with_file(part)
        .with_limit(limit)
        .build();
    let batches = FileStreamBuilder::new(&config)
        .with_partition(0)
        .with_morselizer(source.create_morselizer(Arc::clone(&file.located().store), &config, 0)?)
        .with_metrics(source.metrics())
        .build()?;
    Ok(Box::pin(cooperative(batches)))
}
