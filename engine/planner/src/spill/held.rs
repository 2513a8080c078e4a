//! The rows that a join holds, and the memory that it will take to join them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{StreamExt, TryStreamExt, stream};

use super::Batches;

/// What a hash table takes for each row, on average. It varies from 24 to 43.
const TABLE_BYTES: usize = 32;

/// One for a whole join, so that it gets the same share however many partitions it has.
pub(super) struct Budget(MemoryReservation);

impl Budget {
    pub(super) fn new(task: &TaskContext) -> Arc<Self> {
        Arc::new(Self(MemoryConsumer::new("a join").with_can_spill(true).register(task.memory_pool())))
    }
}

/// Bytes of a budget, until it is dropped.
pub(super) struct Share {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.shrink(self.bytes);
    }
}

pub(super) struct Memory {
    /// The join copies its batches into one, and then drops them.
    pub(super) while_building: Share,
    pub(super) rows: Share,
    pub(super) table: Share,
}

/// As much of an input as there was memory for.
pub(super) struct Held {
    pub(super) batches: Vec<RecordBatch>,
    pub(super) memory: Memory,
    /// The rest, and why it was left.
    pub(super) overflow: Option<(Batches, DataFusionError)>,
}

impl Held {
    pub(super) async fn read(mut input: Batches, budget: Arc<Budget>) -> Result<Self> {
        let share = || Share { budget: Arc::clone(&budget), bytes: 0 };
        let mut memory = Memory { while_building: share(), rows: share(), table: share() };
        let (mut batches, mut counter) = (Vec::new(), RecordBatchMemoryCounter::new());
        while let Some(batch) = input.try_next().await? {
            let (bytes, table) = (counter.count_batch(&batch), batch.num_rows() * TABLE_BYTES);
            if let Err(refusal) = budget.0.try_grow(2 * bytes + table) {
                let rest = stream::iter([Ok(batch)]).chain(input).boxed();
                return Ok(Self { batches, memory, overflow: Some((rest, refusal)) });
            }
            memory.while_building.bytes += bytes;
            memory.rows.bytes += bytes;
            memory.table.bytes += table;
            batches.push(batch);
        }
        Ok(Self { batches, memory, overflow: None })
    }

    /// The whole input again. The memory is freed once the batches that were held have been taken.
    pub(super) fn replay(self) -> Batches {
        let held = holding(stream::iter(self.batches).map(Ok).boxed(), self.memory);
        held.chain(stream::iter(self.overflow).flat_map(|(rest, _)| rest)).boxed()
    }
}

/// Keeps `memory` until the last of the batches, or until they are dropped.
pub(super) fn holding(batches: Batches, memory: impl Send + 'static) -> Batches {
    stream::unfold((batches, memory), async |(mut batches, memory)| {
        Some((batches.next().await?, (batches, memory)))
    })
    .fuse()
    .boxed()
}

/// Keeps `memory` until the first of the batches.
pub(super) fn holding_at_first(batches: Batches, memory: impl Send + 'static) -> Batches {
    let mut memory = Some(memory);
    batches.inspect(move |_| drop(memory.take())).boxed()
}
