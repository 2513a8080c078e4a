//! Stands for an input whose rows are flowing already.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::UnboundedMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use parking_lot::Mutex;

use super::Batches;
use crate::operators::{Expression, Plan};

pub(super) struct SuppliedExec {
    /// Never run. A join looks in it for its runtime filter.
    original: Plan,
    partitions: Mutex<Vec<Option<Batches>>>,
}

impl SuppliedExec {
    pub(super) fn in_place_of(original: &Plan, partitions: impl IntoIterator<Item = Batches>) -> Plan {
        let partitions = Mutex::new(partitions.into_iter().map(Some).collect());
        Arc::new(Self { original: Arc::clone(original), partitions })
    }

    pub(super) fn of(schema: SchemaRef, batches: Batches) -> Plan {
        Self::in_place_of(&(Arc::new(EmptyExec::new(schema)) as Plan), [batches])
    }
}

/// For a join of supplied inputs, whose memory has been reserved for it.
pub(super) fn prepaid(task: &TaskContext) -> Arc<TaskContext> {
    let memory_pool = Arc::new(UnboundedMemoryPool::default());
    let runtime = Arc::new(RuntimeEnv { memory_pool, ..RuntimeEnv::clone(&task.runtime_env()) });
    let (id, config) = (task.session_id(), task.session_config().clone());
    // Its expressions hold their functions already.
    Arc::new(TaskContext::new(
        None,
        id,
        config,
        HashMap::new(),
        HashMap::new(),
        HashMap::new(),
        HashMap::new(),
        runtime,
    ))
}

impl ExecutionPlan for SuppliedExec {
    fn name(&self) -> &'static str {
        "SuppliedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.original.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.original]
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.partitions.lock().get_mut(partition).and_then(Option::take);
        let batches =
            batches.ok_or_else(|| internal_datafusion_err!("the input of a join was read twice"))?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for SuppliedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for SuppliedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
