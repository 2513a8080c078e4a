//! Keeps the text on the side that a join holds in few buffers.
//!
//! A join makes one batch of all that it holds, which lists the buffers of every batch that went in, and
//! each batch that it gives copies that list. Through a chain of joins the lists multiply, until copying
//! them is most of the work.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::StreamExt;

use super::{Expression, Plan, only_input};

const FEW_BUFFERS: usize = 4;

#[derive(Debug)]
pub(crate) struct CompactTextExec {
    input: Plan,
}

impl CompactTextExec {
    /// `node` with one on the side that it holds, if it is a join and there is text.
    pub(crate) fn under(node: &Plan) -> Result<Option<Plan>> {
        let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(None) };
        let held = join.left().schema();
        if !held
            .fields()
            .iter()
            .any(|field| matches!(field.data_type(), DataType::Utf8View | DataType::BinaryView))
        {
            return Ok(None);
        }
        let sides: Vec<Plan> =
            vec![Arc::new(Self { input: Arc::clone(join.left()) }), Arc::clone(join.right())];
        replace_children_if_necessary(Arc::clone(node), sides).map(Some)
    }
}

fn compact(column: &ArrayRef) -> ArrayRef {
    match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(text), _) if text.data_buffers().len() > FEW_BUFFERS => Arc::new(text.gc()),
        (_, Some(bytes)) if bytes.data_buffers().len() > FEW_BUFFERS => Arc::new(bytes.gc()),
        _ => Arc::clone(column),
    }
}

impl ExecutionPlan for CompactTextExec {
    fn name(&self) -> &'static str {
        "CompactTextExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: only_input(inputs)? }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.input.execute(partition, task)?.map(|batch| {
            let batch = batch?;
            Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for CompactTextExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
