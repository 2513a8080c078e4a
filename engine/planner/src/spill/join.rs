//! A join that fits in memory is DataFusion's own. One that does not is done in parts.

use std::fmt;
use std::sync::Arc;

use datafusion::common::internal_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    replace_children_if_necessary,
};
use futures::future::{BoxFuture, Shared, try_join_all};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use parking_lot::Mutex;

use super::held::{Budget, Held, Share, holding, holding_at_first};
use super::supplied::{SuppliedExec, prepaid};
use super::{Batches, in_parts};
use crate::operators::{Expression, Plan};

/// The rows of each partition, for it to take.
type Outputs = Shared<BoxFuture<'static, Result<Arc<Mutex<Vec<Option<Batches>>>>, Arc<DataFusionError>>>>;

/// Shows in a plan as the join that it is around.
pub(super) struct SpillingJoinExec {
    stock: Plan,
    /// One for each partition that has yet to start. The work stops when all have started and been dropped.
    unclaimed: Mutex<Vec<Option<Outputs>>>,
    /// A join with a runtime filter keeps its hash table while the plan lasts, which may be longer than its rows do.
    tables: Arc<Mutex<Vec<Arc<Vec<Share>>>>>,
    metrics: ExecutionPlanMetricsSet,
}

impl SpillingJoinExec {
    pub(super) fn around(stock: Plan) -> Plan {
        let metrics = ExecutionPlanMetricsSet::new();
        Arc::new(Self { stock, unclaimed: Mutex::default(), tables: Arc::default(), metrics })
    }

    fn start(&self, task: Arc<TaskContext>) -> Result<Outputs> {
        let run = Run::new(Arc::clone(&self.stock), task, self.metrics.clone())?;
        let (held, streamed) = (run.execute(&run.held)?, run.execute(&run.streamed)?);
        let tables = Arc::clone(&self.tables);
        let outputs = async move {
            let budget = Budget::new(&run.task);
            let held =
                side_by_side(held.into_iter().map(|input| Held::read(input, Arc::clone(&budget)))).await?;
            let outputs = if held.iter().all(|held| held.overflow.is_none()) {
                run.in_memory(held, streamed, &tables)?
            } else {
                in_parts::join(run, held.into_iter().map(Held::replay).collect(), streamed).await?
            };
            Ok(Arc::new(Mutex::new(outputs.into_iter().map(Some).collect())))
        };
        Ok(outputs.map_err(Arc::<DataFusionError>::new).boxed().shared())
    }
}

/// One execution of a join.
pub(super) struct Run {
    pub(super) stock: Plan,
    pub(super) held: Plan,
    pub(super) streamed: Plan,
    pub(super) task: Arc<TaskContext>,
    pub(super) metrics: ExecutionPlanMetricsSet,
}

impl Run {
    fn new(stock: Plan, task: Arc<TaskContext>, metrics: ExecutionPlanMetricsSet) -> Result<Self> {
        let [held, streamed] = stock.children()[..] else {
            return Err(internal_datafusion_err!("a join does not have two inputs"));
        };
        Ok(Self { held: Arc::clone(held), streamed: Arc::clone(streamed), stock, task, metrics })
    }

    fn execute(&self, input: &Plan) -> Result<Vec<Batches>> {
        every_partition(input, &self.task)
    }

    /// The rows of each partition of a copy of the stock join, whose inputs are supplied.
    pub(super) fn outputs(&self, join: &Plan) -> Result<Vec<Batches>> {
        let outputs = every_partition(join, &prepaid(&self.task))?;
        for metric in join.metrics().iter().flat_map(MetricsSet::iter) {
            self.metrics.register(Arc::clone(metric));
        }
        Ok(outputs)
    }

    fn in_memory(
        &self,
        held: Vec<Held>,
        streamed: Vec<Batches>,
        tables: &Mutex<Vec<Arc<Vec<Share>>>>,
    ) -> Result<Vec<Batches>> {
        let is_filtering = !self.stock.dynamic_expressions_produced().is_empty();
        let (mut inputs, mut while_building, mut while_joining) = (Vec::new(), Vec::new(), Vec::new());
        for Held { batches, memory, .. } in held {
            inputs.push(stream::iter(batches).map(Ok).boxed());
            while_building.push(memory.while_building);
            while_joining.extend([memory.rows, memory.table]);
        }
        // Copies of a join share what it has built, unless they are reset, which loses the runtime filter.
        let mut stock = Arc::clone(&self.stock);
        let (while_building, while_joining) = (Arc::new(while_building), Arc::new(while_joining));
        match is_filtering {
            true => tables.lock().push(Arc::clone(&while_joining)),
            false => stock = stock.reset_state()?,
        }
        let sides = vec![
            SuppliedExec::in_place_of(&self.held, inputs),
            SuppliedExec::in_place_of(&self.streamed, streamed),
        ];
        let join = replace_children_if_necessary(stock, sides)?;
        let paid_for =
            |rows| holding(holding_at_first(rows, Arc::clone(&while_building)), Arc::clone(&while_joining));
        Ok(self.outputs(&join)?.into_iter().map(paid_for).collect())
    }
}

fn every_partition(plan: &Plan, task: &Arc<TaskContext>) -> Result<Vec<Batches>> {
    let partitions = 0..plan.output_partitioning().partition_count();
    partitions.map(|partition| Ok(plan.execute(partition, Arc::clone(task))?.boxed())).collect()
}

/// Each in a task of its own, so that the partitions keep their threads.
pub(super) async fn side_by_side<T: Send + 'static>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let tasks = Vec::from_iter(work.into_iter().map(SpawnedTask::spawn));
    let outcome = async |task: SpawnedTask<Result<T>>| {
        task.join_unwind().await.map_err(|failure| DataFusionError::ExecutionJoin(Box::new(failure)))?
    };
    try_join_all(tasks.into_iter().map(outcome)).await
}

impl ExecutionPlan for SpillingJoinExec {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stock.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.stock.children()
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        replace_children_if_necessary(Arc::clone(&self.stock), inputs).map(Self::around)
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Arc::clone(&self.stock).reset_state().map(Self::around)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stock.apply_expressions(visit)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let run_twice = || internal_datafusion_err!("a join was run twice");
        let mut unclaimed = self.unclaimed.lock();
        if unclaimed.is_empty() {
            *unclaimed = vec![Some(self.start(task)?); self.stock.output_partitioning().partition_count()];
        }
        let outputs = unclaimed.get_mut(partition).and_then(Option::take).ok_or_else(run_twice)?;
        let own = outputs.map(move |outputs| {
            outputs
                .map_err(DataFusionError::Shared)?
                .lock()
                .get_mut(partition)
                .and_then(Option::take)
                .ok_or_else(run_twice)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), own.try_flatten_stream())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for SpillingJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stock.fmt_as(format, f)
    }
}

impl fmt::Debug for SpillingJoinExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stock.fmt(f)
    }
}
