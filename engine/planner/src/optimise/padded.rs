//! Keeps DataFusion from taking a column for constant after an outer join has padded it with NULLs.
//!
//! It would drop a sort on that column, or take each run of equal values for a whole group.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Statistics};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, StatisticsArgs,
};

use crate::operators::{Plan, only_input};

pub(super) fn forget_padded_constants(plan: Plan) -> Result<Plan> {
    let cover = |node: Plan| {
        let has_constant = |input: &Plan| !input.equivalence_properties().constants().is_empty();
        let is_misled = padded_inputs(&node).into_iter().any(has_constant);
        Ok(if is_misled { Transformed::yes(PaddedExec::over(node)) } else { Transformed::no(node) })
    };
    plan.transform_up(cover).data()
}

fn padded_inputs(node: &Plan) -> Vec<&Plan> {
    let kind = node.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
    let kind = kind.or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type));
    match (kind, node.children().as_slice()) {
        (Some(JoinType::Left), [_, right]) => vec![right],
        (Some(JoinType::Right), [left, _]) => vec![left],
        (Some(JoinType::Full), both) => both.to_vec(),
        _ => Vec::new(),
    }
}

/// The rows of its input, of which it claims nothing.
#[derive(Debug)]
pub struct PaddedExec {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl PaddedExec {
    pub fn over(input: Plan) -> Plan {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl ExecutionPlan for PaddedExec {
    fn name(&self) -> &'static str {
        "PaddedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        only_input(inputs).map(Self::over)
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let num_rows = inputs.first().map(|input| input.num_rows).unwrap_or_default();
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, task)
    }
}

impl DisplayAs for PaddedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
