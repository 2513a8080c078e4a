//! The top of a task's operators.

use std::sync::{Arc, Weak};

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use skein_api::{Error, to_datafusion};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{Failure, cancelled};
use crate::leaf::Contents;
use crate::report;

pub(super) struct Stage {
    pub(super) plan: Weak<dyn ExecutionPlan>,
    pub(super) cancellation: CancellationToken,
    pub(super) worker: String,
}

impl Contents for Stage {
    const NAME: &'static str = "Stage";

    /// The rows are made in a task of their own. That lets go of all it holds once the job is stopped,
    /// though nobody be reading. And the library would take a stream that panics for one that has ended.
    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let worker = self.worker.clone();
        let pack = move |error| Failure::of(error, &worker).pack();
        let plan = self.plan.upgrade().ok_or_else(cancelled).map_err(&pack)?;
        let (schema, cancellation, (sender, receiver)) =
            (plan.schema(), self.cancellation.clone(), mpsc::channel(1));
        let produce = async move {
            let mut batches = plan.execute(partition, context)?;
            while let Some(batch) = batches.try_next().await? {
                sender.send(batch).await.map_err(|_| cancelled())?;
            }
            Ok(())
        };
        let batches = async move {
            let producer =
                AbortOnDropHandle::new(tokio::spawn(cancellation.run_until_cancelled_owned(produce)));
            let ending = producer.map(|ended| match ended {
                Ok(outcome) => outcome.unwrap_or_else(|| Err(cancelled())),
                Err(_) => Err(to_datafusion(Error::internal("the statement hit a fault in Skein"))),
            });
            let ending = ending.map(|outcome| stream::iter(outcome.err().map(Err)));
            ReceiverStream::new(receiver).map(Ok).chain(ending.flatten_stream())
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches.flatten_stream().map_err(pack))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(report::pack(report::operators(&self.plan.upgrade()?)))
    }
}
