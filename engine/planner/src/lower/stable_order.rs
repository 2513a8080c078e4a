//! Gives the rows of a plain scan in the same order every time.
//!
//! DBeaver scrolls by running its query again and skipping the rows that it has shown. Parallel
//! scans deliver rows as they come, which would repeat some and hide others. Here the splits are
//! still read and filtered side by side, but each is given whole before the next.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, execute_stream, replace_children_if_necessary,
};
use futures::{StreamExt, stream};

use super::ScanExec;
use crate::barrier::BarrierExec;
use crate::operators::SieveExec;

/// How far each waiting split may run ahead.
const BATCHES_AHEAD: usize = 2;

/// Any plan that does more than filter and project one scan runs as usual.
pub(crate) fn execute_in_stable_order(
    plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let Some(plan) = by_split(&plan)? else { return execute_stream(plan, task) };
    let (schema, at_once) = (plan.schema(), task.session_config().target_partitions());
    let mut waiting = (0..plan.output_partitioning().partition_count()).map(move |split| {
        let mut running = RecordBatchReceiverStream::builder(plan.schema(), BATCHES_AHEAD);
        let (sender, batches) = (running.tx(), plan.execute(split, Arc::clone(&task)));
        running.spawn(async move {
            let mut batches = batches?;
            while let Some(batch) = batches.next().await
                && sender.send(Ok(batch?)).await.is_ok()
            {}
            Ok(())
        });
        running.build()
    });
    let mut running = VecDeque::new();
    let in_order = std::iter::from_fn(move || {
        running.extend(waiting.by_ref().take(at_once - running.len()));
        running.pop_front()
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, stream::iter(in_order).flatten())))
}

pub(crate) fn has_stable_order(plan: &Arc<dyn ExecutionPlan>) -> bool {
    matches!(by_split(plan), Ok(Some(_)))
}

/// The same plan with one partition for each split.
fn by_split(plan: &Arc<dyn ExecutionPlan>) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(Some(Arc::new(scan.by_split())));
    }
    match plan.children().as_slice() {
        [input] if plan.is::<RepartitionExec>() => by_split(input),
        [input]
            if (plan.is::<FilterExec>()
                || plan.is::<SieveExec>()
                || plan.is::<ProjectionExec>()
                || plan.is::<BarrierExec>())
                && plan.fetch().is_none() =>
        {
            by_split(input)?
                .map(|input| replace_children_if_necessary(Arc::clone(plan), vec![input]))
                .transpose()
        }
        _ => Ok(None),
    }
}
