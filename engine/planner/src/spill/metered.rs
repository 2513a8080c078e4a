//! Counts against the memory limit the rows that the operator above keeps, where DataFusion does not.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType::{BinaryView, List, Utf8View};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures::StreamExt;

use crate::operators::{Expression, Plan, only_input};

#[derive(Debug)]
pub(super) struct MeteredExec {
    input: Plan,
    keeper: Keeper,
    /// One for all the partitions.
    memory: OnceLock<Arc<MemoryReservation>>,
}

#[derive(Clone, Copy, Debug)]
struct Keeper {
    name: &'static str,
    copies: usize,
}

impl MeteredExec {
    /// `node` with one under it, if it needs one.
    pub(super) fn under(node: &Plan) -> Result<Option<Plan>> {
        // It counts views, but not the text that they point to.
        let keeps_text = |aggregate: &Arc<AggregateFunctionExpr>| {
            let is_of_views = matches!(aggregate.field().data_type(), List(of) if matches!(of.data_type(), Utf8View | BinaryView));
            aggregate.fun().name() == "array_agg" && is_of_views && !aggregate.is_distinct()
        };
        let keeper = match node.downcast_ref::<AggregateExec>() {
            Some(grouping) if grouping.aggr_expr().iter().any(keeps_text) => {
                Keeper { name: "array_agg", copies: 1 }
            }
            // The batches, the one that they are copied into, and the results.
            _ if node.is::<WindowAggExec>() => Keeper { name: "a window function", copies: 3 },
            _ => return Ok(None),
        };
        let inputs = node.children().into_iter().map(|input| Self::over(Arc::clone(input), keeper)).collect();
        replace_children_if_necessary(Arc::clone(node), inputs).map(Some)
    }

    fn over(input: Plan, keeper: Keeper) -> Plan {
        Arc::new(Self { input, keeper, memory: OnceLock::new() })
    }
}

impl ExecutionPlan for MeteredExec {
    fn name(&self) -> &'static str {
        "MeteredExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(only_input(inputs)?, self.keeper))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let Keeper { name, copies } = self.keeper;
        let register = || Arc::new(MemoryConsumer::new(name).register(task.memory_pool()));
        let (memory, mut counter) =
            (Arc::clone(self.memory.get_or_init(register)), RecordBatchMemoryCounter::new());
        let batches = self.input.execute(partition, task)?.map(move |batch| {
            batch.and_then(|batch| memory.try_grow(copies * counter.count_batch(&batch)).map(|()| batch))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for MeteredExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
