//! One split, from its row groups to batches of the table's columns.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::SchemaRef;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use futures::TryStreamExt;
use skein_api::{BatchStream, Error, ReadContext, Result};

use super::convert::{Source, convert_batch};
use super::fetch::OpenFile;
use super::keys::KeySet;
use super::metrics::Metrics;
use super::resolve::Resolution;
use super::source::Parquet;
use super::{cached, footer, hints, unreadable};
use crate::wire::Recipe;
use crate::{ColumnCache, DeletedRows};

pub(super) struct Decoder {
    /// In the file's names and types.
    batches: BatchStream,
    schema: SchemaRef,
    sources: Vec<Source>,
    /// Each with the sources of its columns.
    deleted_keys: Vec<(Arc<KeySet>, Vec<Source>)>,
    sequence: i64,
    /// The rows still to come, where nothing can prune them or cut them short.
    rows_due: Option<i64>,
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
        let (config, sequence) = (context.task.session_config(), file.split.sequence);
        let (schema, batch_size) = (Arc::clone(&resolution.file_schema), config.batch_size());
        let parquet = Parquet { file, schema, predicate, limit, batch_size, metrics: metrics.clone() };
        let row_groups = parquet.prune(row_groups);
        Ok(Self {
            batches: match config.get_extension::<ColumnCache>() {
                Some(cache) => cached::read(parquet, resolution.columns(), row_groups, &cache)?,
                None => parquet.read(&resolution.columns(), row_groups)?,
            },
            schema: Arc::clone(&context.schema),
            sources: resolution.sources,
            deleted_keys: keys.into_iter().zip(resolution.key_sources).collect(),
            sequence,
            rows_due,
        })
    }

    pub(super) async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.batches.try_next().await? else {
            return match self.rows_due {
                None | Some(0) => Ok(None),
                Some(_) => Err(Error::bad_data("its pages and its footer disagree on the number of rows")),
            };
        };
        // Neither the cache nor a file in memory ever waits, and a task must yield to be stopped.
        tokio::task::consume_budget().await;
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
