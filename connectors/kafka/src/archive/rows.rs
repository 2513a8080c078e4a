//! A topic's records as the rows of its Iceberg table.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, ReadContext, Result, SplitReader};
use skein_proto::kafka::OffsetRange;

use super::stored::Stored;
use crate::history::{Highest, all_null, as_struct, coordinates, raise};
use crate::metadata::{self, IS_TOMBSTONE, METADATA, Part};
use crate::narrow::span;
use crate::scan::{Plan, TopicReader, encode_split};
use crate::table::TopicTable;

/// What the rows so far have shown.
pub(super) struct Progress {
    highest: Mutex<Highest>,
    needs_tombstone_marks: AtomicBool,
}

impl Progress {
    pub(super) fn new(highest: Highest) -> Self {
        Self { highest: Mutex::new(highest), needs_tombstone_marks: AtomicBool::new(false) }
    }

    pub(super) fn highest(&self) -> Highest {
        self.highest.lock().clone()
    }

    pub(super) fn needs_tombstone_marks(&self) -> bool {
        self.needs_tombstone_marks.load(Ordering::Relaxed)
    }

    /// Redpanda's layout has no field for it, so a row of NULLs is taken for a tombstone. Only a table
    /// in which that would be wrong is given one.
    fn note(&self, batch: &RecordBatch, marks_tombstones: bool) -> Result<()> {
        let is_tombstone =
            batch.column(0).as_struct().column_by_name(IS_TOMBSTONE).map(|its| its.as_boolean().values());
        if !marks_tombstones && is_tombstone != Some(&all_null(&batch.columns()[1..], batch.num_rows())) {
            self.needs_tombstone_marks.store(true, Ordering::Relaxed);
            return Err(Error::internal("the table cannot tell a row of NULLs from a tombstone"));
        }
        let mut highest = self.highest.lock();
        coordinates(batch)?.for_each(|(partition, offset)| raise(&mut highest, partition, offset));
        Ok(())
    }
}

/// The rows of `ranges`, in the columns of `table`.
pub(super) fn read(
    topic: &TopicTable,
    stored: &Stored,
    table: SchemaRef,
    ranges: &[OffsetRange],
    task: &Arc<TaskContext>,
    progress: &Arc<Progress>,
) -> Result<BatchStream> {
    let parts = |path: &[&str]| match path {
        [METADATA, "key"] => Some(Part::KeyBytes),
        [METADATA, IS_TOMBSTONE] => Some(Part::IsTombstone),
        _ => metadata::part(path),
    };
    let reader =
        TopicReader::of(Plan { shape: stored.shape.clone(), parts: Box::new(parts), ..topic.plan()? });
    let ranges: Vec<_> = ranges.iter().copied().filter(|range| span(range) > 0).collect();
    let each = ranges.len().div_ceil(task.session_config().target_partitions().max(1)).max(1);
    let read = |(partition, ranges)| {
        let (schema, task, metrics) =
            (Arc::clone(&stored.read), Arc::clone(task), ExecutionPlanMetricsSet::new());
        let context = ReadContext { schema, hints: Vec::new(), limit: None, task, metrics, partition };
        reader.read(vec![encode_split(ranges)], context)
    };
    let batches = stream::select_all(ranges.chunks(each).enumerate().map(read).collect::<Result<Vec<_>>>()?);

    let marks_tombstones = matches!(table.field_with_name(METADATA).map(|its| its.data_type()),
        Ok(DataType::Struct(parts)) if parts.find(IS_TOMBSTONE).is_some());
    let (conversion, row) = (stored.conversion(&table)?, DataType::Struct(table.fields().clone()));
    let (progress, name) = (Arc::clone(progress), reader.plan.topic.clone());
    let convert = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        progress.note(&batch, marks_tombstones)?;
        let rows = conversion.apply(&as_struct(batch)?, &row, &|keys, _| Ok(Arc::clone(keys)));
        let rows = rows.map_err(|error| error.context(format!("could not archive topic {name:?}")))?;
        Ok(RecordBatch::from(rows.as_struct()))
    };
    Ok(batches.map(convert).boxed())
}
