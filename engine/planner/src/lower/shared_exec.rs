//! Runs an input once, and keeps its rows for every operator that shares them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, execute_stream,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::operators::only_input;
use crate::spill::{Disk, Part};

type Outcome = Result<Arc<Rows>, Arc<DataFusionError>>;

/// The one run, once any of its readers has started it.
#[derive(Clone, Default)]
pub(super) struct Run(Arc<OnceLock<Shared<BoxFuture<'static, Outcome>>>>);

struct Rows {
    batches: Vec<RecordBatch>,
    _memory: MemoryReservation,
    /// Those that there was no memory for.
    rest: Option<(Disk, Part)>,
}

impl Rows {
    fn read(&self) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        let rest = stream::iter(self.rest.clone()).flat_map(|(disk, part)| disk.read(part));
        stream::iter(self.batches.clone()).map(Ok).chain(rest)
    }
}

pub(super) struct SharedExec {
    name: String,
    input: Arc<dyn ExecutionPlan>,
    run: Run,
    properties: Arc<PlanProperties>,
}

impl SharedExec {
    pub(super) fn over(
        inputs: Vec<Arc<dyn ExecutionPlan>>,
        name: &str,
        run: Run,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = only_input(inputs)?;
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(Self { name: name.to_owned(), input, run, properties }))
    }
}

async fn gather(input: Arc<dyn ExecutionPlan>, task: Arc<TaskContext>) -> Result<Arc<Rows>> {
    let memory = MemoryConsumer::new("a WITH query").with_can_spill(true).register(task.memory_pool());
    let (mut batches, mut rest, mut counter) = (Vec::new(), None, RecordBatchMemoryCounter::new());
    let mut rows = execute_stream(input, Arc::clone(&task))?;
    while let Some(batch) = rows.try_next().await? {
        if memory.try_grow(counter.count_batch(&batch)).is_err() {
            let disk = Disk::new(rows.schema(), &task, SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0));
            let part = disk.write(stream::iter([Ok(batch)]).chain(rows).boxed()).await?;
            rest = Some((disk, part));
            break;
        }
        batches.push(batch);
    }
    Ok(Arc::new(Rows { batches, _memory: memory, rest }))
}

impl ExecutionPlan for SharedExec {
    fn name(&self) -> &'static str {
        "SharedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Self::over(inputs, &self.name, self.run.clone())
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start = || gather(Arc::clone(&self.input), task).map_err(Arc::new).boxed().shared();
        let rows = self.run.0.get_or_init(start).clone().map_err(DataFusionError::Shared);
        let batches = rows.map_ok(|rows| rows.read());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten_stream())))
    }
}

impl DisplayAs for SharedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedExec: {}", self.name)
    }
}

impl fmt::Debug for SharedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
