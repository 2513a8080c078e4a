//! One split, from its row groups to batches of the table's columns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use futures::TryStreamExt;
use skein_api::{Error, LazyBatch, LazyStream, ReadContext, Result};

use super::convert::{Source, convert_column};
use super::fetch::OpenFile;
use super::keys::KeySet;
use super::metrics::Metrics;
use super::resolve::Resolution;
use super::source::Parquet;
use super::survivors::Survivors;
use super::{FileReader, footer, hints, naming, route};
use crate::{ColumnCache, DeletedRows};

pub(super) struct Decoder {
    /// In the file's names and types.
    batches: LazyStream,
    shape: Arc<Shape>,
    /// Each with the sources of its columns.
    deleted_keys: Vec<(Arc<KeySet>, Vec<Source>)>,
    sequence: i64,
    /// The rows still to come, where nothing can prune them or cut them short.
    rows_due: Option<i64>,
}

/// What the batches of a split share.
struct Shape {
    location: String,
    stored: Vec<FieldRef>,
    schema: SchemaRef,
    /// One for each column of `schema`.
    sources: Vec<Source>,
}

impl Decoder {
    pub(super) async fn new(
        file: OpenFile,
        files: &FileReader,
        keys: Vec<Arc<KeySet>>,
        context: &ReadContext,
        limit: Option<usize>,
        metrics: &Metrics,
    ) -> Result<Self> {
        check_row_count(&file)?;
        let split = Arc::clone(&file.split);
        let resolution =
            Resolution::new(&context.schema, &files.recipe, footer::stored_fields(&file.footer)?, &split)?;
        let limit = limit.filter(|_| keys.is_empty());
        let predicate = hints::restate(context, &resolution, &file.footer);
        let (row_groups, rows) = row_groups_of_split(&file)?;
        metrics.row_groups.add(row_groups.row_group_index_iter().count());

        let rows_due = (predicate.is_none() && limit.is_none()).then_some(rows);
        let config = context.task.session_config();
        let (schema, batch_size) = (Arc::clone(&resolution.file_schema), config.batch_size());
        let parquet = Parquet { file, schema, predicate, limit, batch_size, metrics: metrics.clone() };
        let stored = resolution.columns();
        let (cache, storage) = (config.get_extension::<ColumnCache>(), files.storage.as_ref());
        let (location, schema) = (split.location.clone(), Arc::clone(&context.schema));
        Ok(Self {
            batches: route::read(parquet, stored.clone(), row_groups, cache.as_ref(), storage).await?,
            shape: Arc::new(Shape { location, stored, schema, sources: resolution.sources }),
            deleted_keys: keys.into_iter().zip(resolution.key_sources).collect(),
            sequence: split.sequence,
            rows_due,
        })
    }

    pub(super) async fn next_batch(&mut self) -> Result<Option<Box<dyn LazyBatch>>> {
        let Some(mut stored) = self.batches.try_next().await? else {
            return match self.rows_due {
                None | Some(0) => Ok(None),
                Some(_) => Err(Error::bad_data("its pages and its footer disagree on the number of rows")),
            };
        };
        // Neither the cache nor a file in memory ever waits, and a task must yield to be stopped.
        tokio::task::consume_budget().await;
        self.rows_due = self.rows_due.map(|due| due.saturating_sub(stored.rows() as i64));
        if !self.deleted_keys.is_empty() {
            let kept = self.not_deleted_by_key(stored.as_ref())?;
            stored = Survivors::of(stored, &kept);
        }
        Ok(Some(Box::new(Converted { stored, shape: Arc::clone(&self.shape) })))
    }

    fn not_deleted_by_key(&self, stored: &dyn LazyBatch) -> Result<BooleanBuffer> {
        let mut kept = BooleanBuffer::new_set(stored.rows());
        for (keys, sources) in &self.deleted_keys {
            let columns = sources.iter().zip(keys.of.columns.fields());
            let columns = columns.map(|(source, field)| self.shape.decode(stored, source, field, None));
            kept &= &keys.survivors(&columns.collect::<Result<Vec<_>>>()?, self.sequence)?;
        }
        Ok(kept)
    }
}

impl Shape {
    fn decode(
        &self,
        batch: &dyn LazyBatch,
        source: &Source,
        field: &FieldRef,
        picked: Option<&UInt32Array>,
    ) -> Result<ArrayRef> {
        let stored = |name: &str| {
            self.stored.iter().position(|stored| stored.name() == name).map(|at| batch.decode(at, picked))
        };
        let array = convert_column(source, field, picked.map_or(batch.rows(), UInt32Array::len), stored)?;
        if !field.is_nullable() && array.null_count() > 0 {
            return Err(Error::bad_data(format!("it has NULL in required field {:?}", field.name())));
        }
        Ok(array)
    }
}

struct Converted {
    stored: Box<dyn LazyBatch>,
    shape: Arc<Shape>,
}

impl LazyBatch for Converted {
    fn rows(&self) -> usize {
        self.stored.rows()
    }

    fn decode(&self, column: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        let Shape { location, schema, sources, .. } = self.shape.as_ref();
        let (source, field) = (&sources[column], &schema.fields()[column]);
        let decode = || self.shape.decode(self.stored.as_ref(), source, field, picked);
        naming(location, catch_unwind(AssertUnwindSafe(decode)))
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
