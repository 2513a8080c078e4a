//! The calls that one job makes to one worker.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse, SetPlanRequest,
    WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use http::HeaderMap;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;

/// A worker forgets a task that nobody has asked for in ten minutes, and a join may take longer to ask.
const LONGEST_UNASKED: Duration = Duration::from_secs(60);

pub(crate) type Messages<T> = BoxStream<'static, T>;

/// Signs each call, and has each error say which worker it came from.
pub(crate) struct Link {
    pub(super) worker: String,
    pub(super) client: Box<dyn WorkerChannel>,
    pub(super) headers: HeaderMap,
}

impl Link {
    fn blame(&self) -> impl Fn(DataFusionError) -> DataFusionError + use<> {
        let worker = self.worker.clone();
        move |error| Failure::of(error, &worker).pack()
    }
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        request: SetPlanRequest,
        messages: Messages<CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<Messages<Result<WorkerToCoordinatorMsg>>> {
        headers.extend(self.headers.clone());
        let replies = self.client.coordinator_channel(headers, request, messages, metrics, task).await;
        Ok(replies.map_err(self.blame())?.map_err(self.blame()).boxed())
    }

    async fn execute_task(
        &mut self,
        mut headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<Vec<Messages<Result<RecordBatch>>>> {
        headers.extend(self.headers.clone());
        // Partitions that shared a call would share its buffer. One that nobody reads, as where a join
        // holds no row, would fill that and starve the others.
        let mut partitions = Vec::new();
        for partition in request.target_partition_start..request.target_partition_end {
            let request = ExecuteTaskRequest {
                task_key: request.task_key,
                target_partition_start: partition,
                target_partition_end: partition + 1,
                producer_head: request.producer_head.clone(),
            };
            let call = self.client.execute_task(headers.clone(), request, metrics.clone(), task);
            partitions.extend(call.await.map_err(self.blame())?);
        }
        let watched = |batches| begun_within(LONGEST_UNASKED, batches).map_err(self.blame()).boxed();
        Ok(partitions.into_iter().map(watched).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await
    }
}

/// Polls a stream for its first item once that is wanted, or after `limit` if that is sooner.
fn begun_within<T: Send + 'static>(limit: Duration, items: Messages<Result<T>>) -> Messages<Result<T>> {
    let (want, wanted) = oneshot::channel::<()>();
    let first = AbortOnDropHandle::new(tokio::spawn(async move {
        _ = tokio::time::timeout(limit, wanted).await;
        items.into_future().await
    }));
    let items = async move {
        drop(want);
        let (first, rest) = first.await.map_err(|fault| DataFusionError::ExecutionJoin(Box::new(fault)))?;
        Ok(stream::iter(first.map(|first| stream::iter([first]).chain(rest))).flatten())
    };
    items.try_flatten_stream().boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stream_is_begun_by_its_reader_or_else_by_the_clock() -> Result<(), Box<dyn std::error::Error>>
    {
        let watched = |limit| {
            let (begin, begun) = oneshot::channel();
            let first = stream::once(async { Ok(begin.send(()).map_or(0, |()| 1)) });
            (begun_within(limit, first.chain(stream::iter([Ok(2)])).boxed()), begun)
        };
        let ((read, _begun), (unread, begun)) = (watched(Duration::MAX), watched(Duration::from_millis(1)));

        begun.await?;

        for items in [read, unread] {
            assert_eq!(items.try_collect::<Vec<_>>().await?, [1, 2]);
        }
        Ok(())
    }
}
