//! The top of a task's operators.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{EmptyRecordBatchStream, ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, to_datafusion};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::leaf::Contents;
use crate::report;

pub(super) struct Stage {
    pub(super) plan: Weak<dyn ExecutionPlan>,
    pub(super) cancellation: CancellationToken,
    pub(super) worker: String,
}

impl Contents for Stage {
    const NAME: &'static str = "Stage";

    /// The library takes a stream that has panicked for one that has ended.
    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let worker = self.worker.clone();
        let pack = move |error| Failure::of(error, &worker).pack();
        let cancelled = || to_datafusion(Error::cancelled("the statement was cancelled"));
        let plan = self.plan.upgrade().ok_or_else(cancelled).map_err(&pack)?;
        let schema = plan.schema();
        if partition >= plan.output_partitioning().partition_count() {
            return Ok(Box::pin(EmptyRecordBatchStream::new(schema)));
        }
        let batches =
            AssertUnwindSafe(stream::once(async move { plan.execute(partition, task) }).try_flatten());
        let batches = batches.catch_unwind().map(|batch| {
            batch
                .unwrap_or_else(|_| Err(to_datafusion(Error::internal("the statement hit a fault in Skein"))))
        });
        let state = (batches.boxed(), self.cancellation.clone());
        let batches = stream::try_unfold(state, move |(mut batches, cancellation)| async move {
            let batch = cancellation.run_until_cancelled(batches.try_next()).await;
            let batch = batch.filter(|_| !cancellation.is_cancelled()).ok_or_else(cancelled)??;
            Ok(batch.map(|batch| (batch, (batches, cancellation))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches.map_err(pack))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(report::pack(report::operators(&self.plan.upgrade()?)))
    }
}
