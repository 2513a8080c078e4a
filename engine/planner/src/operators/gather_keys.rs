//! Notes the keys on the side that a join holds, so that rows of the other side which cannot match
//! are dropped where they are scanned.

use std::collections::HashSet;
use std::fmt;
use std::mem;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;

use super::key_set::KeySet;
use super::{Expression, Plan, only_input};

/// A key, and the values that it has on the held side once all those are known.
#[derive(Clone, Debug)]
pub(crate) struct KeyFilter {
    pub(crate) key: Expression,
    found: Arc<OnceLock<(KeySet, MemoryReservation)>>,
}

impl KeyFilter {
    pub(crate) fn new(key: Expression) -> Self {
        Self { key, found: Arc::default() }
    }

    /// The same filter, for an expression that has the key's value elsewhere in the plan.
    pub(crate) fn on(&self, key: Expression) -> Self {
        Self { key, found: Arc::clone(&self.found) }
    }

    /// Whether any made by [`KeyFilter::on`] is still about.
    pub(crate) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.found) > 1
    }

    pub(super) fn is_ready(&self) -> bool {
        self.found.get().is_some()
    }

    pub(super) fn admits(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        self.found
            .get()
            .map_or_else(|| Ok(BooleanBuffer::new_set(values.len())), |(set, _)| set.may_hold(values))
    }
}

/// Passes its input on, and fills the filters in when the last partition ends.
#[derive(Debug)]
pub(crate) struct GatherKeysExec {
    input: Plan,
    gathering: Arc<Gathering>,
}

#[derive(Debug)]
struct Gathering {
    filters: Vec<KeyFilter>,
    so_far: Mutex<SoFar>,
}

#[derive(Debug, Default)]
struct SoFar {
    /// For each filter. There are none once they have proved too many: the join is right without them.
    keys: Vec<Vec<ArrayRef>>,
    /// A join that spills lets go of these arrays, so they count here too.
    memory: Option<MemoryReservation>,
    counter: RecordBatchMemoryCounter,
    open_partitions: HashSet<usize>,
}

impl GatherKeysExec {
    pub(crate) fn over(input: Plan, filters: Vec<KeyFilter>) -> Plan {
        let open_partitions = (0..input.output_partitioning().partition_count()).collect();
        let so_far = SoFar { keys: vec![Vec::new(); filters.len()], open_partitions, ..SoFar::default() };
        Arc::new(Self { input, gathering: Arc::new(Gathering { filters, so_far: Mutex::new(so_far) }) })
    }
}

fn reservation(task: &TaskContext) -> MemoryReservation {
    MemoryConsumer::new("the keys of a join").with_can_spill(true).register(task.memory_pool())
}

impl Gathering {
    fn add(&self, batch: &RecordBatch, task: &TaskContext) -> Result<()> {
        for (position, filter) in self.filters.iter().enumerate() {
            let values = filter.key.evaluate(batch)?.into_array(batch.num_rows())?;
            let SoFar { keys, memory, counter, .. } = &mut *self.so_far.lock();
            let Some(all) = keys.get_mut(position) else { break };
            let bytes = counter.count_batch(&RecordBatch::try_from_iter([("key", Arc::clone(&values))])?);
            match memory.get_or_insert_with(|| reservation(task)).try_grow(bytes) {
                Ok(()) => all.push(values),
                Err(_) => (*keys, *memory) = (Vec::new(), None),
            }
        }
        Ok(())
    }

    fn end_partition(&self, partition: usize, task: &TaskContext) {
        let mut so_far = self.so_far.lock();
        so_far.open_partitions.remove(&partition);
        if !so_far.open_partitions.is_empty() {
            return;
        }
        for (filter, keys) in self.filters.iter().zip(mem::take(&mut so_far.keys)) {
            let memory = reservation(task);
            if let Ok(set) = KeySet::of(&keys, &memory) {
                filter.found.get_or_init(|| (set, memory));
            }
        }
        so_far.memory = None;
    }
}

impl ExecutionPlan for GatherKeysExec {
    fn name(&self) -> &'static str {
        "GatherKeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(only_input(inputs)?, self.gathering.filters.clone()))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let state = (self.input.execute(partition, Arc::clone(&task))?, Arc::clone(&self.gathering), task);
        let batches = stream::try_unfold(state, move |(mut input, gathering, task)| async move {
            let Some(batch) = input.try_next().await? else {
                gathering.end_partition(partition, &task);
                return Ok(None);
            };
            gathering.add(&batch, &task)?;
            Ok(Some((batch, (input, gathering, task))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for GatherKeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = Vec::from_iter(self.gathering.filters.iter().map(|filter| filter.key.to_string()));
        write!(f, "GatherKeysExec: [{}]", keys.join(", "))
    }
}
