//! Rows in temporary files, which go when the last [`Part`] that has them does.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{BatchCoalescer, take_arrays};
use arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use datafusion::execution::{SpillFile, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::SpillMetrics;
use futures::{StreamExt, TryStreamExt, stream};

use super::Batches;
use crate::operators::Expression;

const BITS_PER_LEVEL: u32 = 4;
const PARTS: usize = 1 << BITS_PER_LEVEL;
/// Not that of a repartition or a join, or the rows of a part would all collide there.
const SEED: u64 = 0x736b_6569_6e21;
const PURPOSE: &str = "spilling rows";

#[derive(Clone, Default)]
pub(crate) struct Part {
    files: Vec<Arc<dyn SpillFile>>,
    pub(super) rows: usize,
}

impl Part {
    pub(super) fn together<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.files.extend(part.files.iter().cloned());
            all.rows += part.rows;
            all
        })
    }
}

/// What rows are divided by. With no expression they stay together.
#[derive(Default)]
pub(super) struct Keys {
    pub(super) expressions: Vec<Expression>,
    pub(super) null_matches_null: bool,
}

#[derive(Clone)]
pub(crate) struct Disk {
    files: SpillManager,
    batch_size: usize,
}

impl Disk {
    pub(crate) fn new(schema: SchemaRef, task: &TaskContext, metrics: SpillMetrics) -> Self {
        let files = SpillManager::new(task.runtime_env(), metrics, schema);
        Self { files, batch_size: task.session_config().batch_size() }
    }

    pub(crate) async fn write(&self, rows: Batches) -> Result<Part> {
        Ok(Part::together(&self.divide(rows, &Keys::default(), 0).await?))
    }

    /// Rows that can match go to parts of the same position. Each `level` uses other bits of the hash.
    pub(super) async fn divide(&self, mut rows: Batches, keys: &Keys, level: u32) -> Result<Vec<Part>> {
        let count = if keys.expressions.is_empty() { 1 } else { PARTS };
        let open = |_| Ok((self.files.create_in_progress_file(PURPOSE)?, 0));
        let mut files: Vec<_> = (0..count).map(open).collect::<Result<_>>()?;
        while let Some(batch) = rows.try_next().await? {
            let pieces = if count == 1 { vec![batch] } else { pieces(&batch, keys, level)? };
            for ((file, rows), piece) in files.iter_mut().zip(pieces).filter(|(_, it)| it.num_rows() > 0) {
                file.append_batch(&piece)?;
                *rows += piece.num_rows();
            }
        }
        files
            .into_iter()
            .map(|(mut file, rows)| Ok(Part { files: Vec::from_iter(file.finish()?), rows }))
            .collect()
    }

    /// Opens nothing until it is polled. Dividing made the batches small, so they are put together again.
    pub(crate) fn read(&self, part: Part) -> Batches {
        let manager = self.files.clone();
        let open = move |file| manager.read_spill_as_stream_unbuffered(file, None);
        let small = stream::iter(part.files).map(open).try_flatten().boxed().fuse();
        let gathered = BatchCoalescer::new(Arc::clone(self.files.schema()), self.batch_size);
        let next = async |(mut small, mut gathered): (stream::Fuse<Batches>, BatchCoalescer)| {
            while !gathered.has_completed_batch() && !small.is_done() {
                match small.try_next().await? {
                    Some(batch) => gathered.push_batch(batch)?,
                    None => gathered.finish_buffered_batch()?,
                }
            }
            Ok(gathered.next_completed_batch().map(|batch| (batch, (small, gathered))))
        };
        stream::try_unfold((small, gathered), next).boxed()
    }
}

fn pieces(batch: &RecordBatch, keys: &Keys, level: u32) -> Result<Vec<RecordBatch>> {
    let values = keys.expressions.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows()));
    let values: Vec<_> = values.collect::<Result<_>>()?;
    let mut hashes = vec![0; batch.num_rows()];
    create_hashes(&values, &RandomState::with_seed(SEED), &mut hashes)?;

    // A row that can match nothing may go anywhere, and there are often too many of them for one part.
    let nullable = values.iter().filter(|_| !keys.null_matches_null);
    let can_match =
        nullable.fold(None, |all, key| NullBuffer::union(all.as_ref(), key.logical_nulls().as_ref()));
    let mut positions = vec![Vec::new(); PARTS];
    for (row, hash) in hashes.into_iter().enumerate() {
        let is_free = can_match.as_ref().is_some_and(|can_match| can_match.is_null(row));
        let number = if is_free { row } else { (hash >> (32 + level * BITS_PER_LEVEL)) as usize };
        positions[number % PARTS].push(row as u32);
    }
    let piece = |positions: Vec<u32>| {
        let options = RecordBatchOptions::new().with_row_count(Some(positions.len()));
        let columns = take_arrays(batch.columns(), &UInt32Array::from(positions), None)?;
        Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
    };
    positions.into_iter().map(piece).collect()
}
