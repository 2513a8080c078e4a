//! An operator that shows nothing of what is in it, for all that walks a plan to leave alone.

use std::fmt;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::Plan;

pub(crate) trait Contents: Send + Sync + 'static {
    const NAME: &'static str;

    fn execute(&self, _partition: usize, _task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("{} cannot be run", Self::NAME)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        None
    }
}

pub(crate) struct Leaf<T> {
    pub(crate) contents: T,
    properties: Arc<PlanProperties>,
}

impl<T: Contents> Leaf<T> {
    pub(crate) fn like(plan: &Plan, contents: T) -> Plan {
        Arc::new(Self { contents, properties: Arc::clone(plan.properties()) })
    }
}

impl<T: Contents> ExecutionPlan for Leaf<T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.contents.execute(partition, task)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.contents.metrics()
    }
}

impl<T: Contents> DisplayAs for Leaf<T> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::NAME)
    }
}

impl<T: Contents> fmt::Debug for Leaf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::NAME)
    }
}
