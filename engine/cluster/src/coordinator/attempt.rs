//! One run of a fragment's stages, on the workers that were ready when it began.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, DistributedExt, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, MaybeEncoded, RouteTasksEvent, RouteTasksEventResponse, SetPlanRequest,
    WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{ErrorKind, Passport, to_datafusion};
use skein_planner::{RunContext, ScanExec};
use skein_proto::cluster::{Job, Task};
use tokio::sync::SetOnce;
use url::Url;

use super::Execution;
use super::members::Ready;
use super::stages::{Stages, for_worker};
use crate::Plan;
use crate::address::Peer;
use crate::codec::{self, Parcel, ParcelCodec};
use crate::failure::{Failure, cancelled};
use crate::leaf::Leaf;
use crate::link::{Link, Links, Messages};
use crate::report::{self, Operator};

/// A worker that has lost one task of a job stops the others, whose errors may arrive first.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(1);

/// Stages with fewer tasks than there are workers take turns.
static NEXT_WORKER: AtomicUsize = AtomicUsize::new(0);

/// By the numbers of the stage and of the task: the worker, and what it has said of the task.
pub(super) type Reports = BTreeMap<(usize, usize), (String, Vec<Operator>)>;

pub(super) struct Attempt {
    pub(super) stages: Stages,
    pub(super) crew: Vec<Ready>,
    pub(super) reports: Mutex<Reports>,
    links: Arc<Links>,
    job: Job,
    fragment: Plan,
    passports: Arc<HashMap<u64, Passport>>,
    started: DateTime<Utc>,
    /// The library would tell of a task that could not be delivered only after all the others.
    failure: SetOnce<Failure>,
    is_running: AtomicBool,
}

impl Attempt {
    pub(super) fn new(
        fragment: Plan,
        stages: Stages,
        crew: Vec<Ready>,
        links: Arc<Links>,
        job: Job,
        passports: Arc<HashMap<u64, Passport>>,
    ) -> Arc<Self> {
        let (reports, failure, is_running) = (Mutex::default(), SetOnce::new(), AtomicBool::new(true));
        Arc::new(Self {
            stages,
            crew,
            reports,
            links,
            job,
            fragment,
            passports,
            started: Utc::now(),
            failure,
            is_running,
        })
    }

    /// Dropping the rows stops every task.
    pub(super) fn run(
        self: &Arc<Self>,
        context: &RunContext,
    ) -> Result<BoxStream<'static, Result<RecordBatch, Failure>>> {
        let urls = self
            .crew
            .iter()
            .map(|worker| worker.peer.to_url().map_err(to_datafusion))
            .collect::<Result<Vec<_>>>()?;
        let route = move |event: RouteTasksEvent<'_>| {
            let first = if event.task_count < urls.len() {
                NEXT_WORKER.fetch_add(event.task_count, Ordering::Relaxed)
            } else {
                0
            };
            let urls = urls.iter().cycle().skip(first % urls.len()).take(event.task_count);
            Some(Ok(RouteTasksEventResponse::new(urls.cloned().collect())))
        };
        let config = self
            .stages
            .config
            .clone()
            .with_distributed_route_tasks_handler(route)
            .with_distributed_user_codec(ParcelCodec(None))
            .with_distributed_channel_resolver(Caller(Arc::downgrade(self)));
        let batches = self
            .stages
            .root
            .execute(0, Arc::new(TaskContext::from(&context.state).with_session_config(config)))?;
        let rows =
            stream::try_unfold((batches, Running(Arc::clone(self))), async |(mut batches, attempt)| {
                let batch = tokio::select! {
                    biased;
                    failure = attempt.0.failure.wait() => return Err(failure.clone()),
                    batch = batches.try_next() => batch,
                };
                match batch {
                    Ok(batch) => Ok(batch.map(|batch| (batch, (batches, attempt)))),
                    Err(error) => Err(attempt.0.cause_of(Failure::of(error, "")).await),
                }
            });
        Ok(rows.boxed())
    }

    async fn cause_of(&self, failure: Failure) -> Failure {
        if failure.error.kind() != ErrorKind::Cancelled || failure.worker.is_empty() {
            return failure;
        }
        let cause = tokio::time::timeout(WAIT_FOR_CAUSE, self.failure.wait()).await;
        cause.cloned().unwrap_or_else(|_| Failure::lost(&failure.worker, "it gave its tasks up"))
    }

    pub(super) fn executions(&self) -> Vec<Execution> {
        let mut workers = Vec::from_iter(self.reports.lock().values().map(|(worker, _)| worker.clone()));
        workers.sort();
        workers.dedup();
        workers.retain(|_| self.is_running.load(Ordering::Relaxed));
        workers
            .into_iter()
            .map(|worker| Execution { statement: self.job.statement, worker, started: self.started })
            .collect()
    }

    fn parcel(&self, task: &Plan) -> Result<Plan> {
        let plan = for_worker(task)?;
        let ids = ScanExec::all_in(&plan).into_iter().map(ScanExec::id);
        let passports = ids.filter_map(|id| Some((id, self.passports.get(&id)?.clone()))).collect();
        let parcel = Task { plan: codec::encode(plan)?, passports };
        Ok(Leaf::like(task, Parcel(parcel)))
    }

    fn receive(&self, task: (usize, usize), operators: Vec<Operator>) {
        for scan in ScanExec::all_in(&self.fragment) {
            let shares = operators.iter().filter(|operator| operator.scan == Some(scan.id()));
            shares.flat_map(|share| share.metrics.iter()).for_each(|metric| scan.credit(Arc::clone(metric)));
        }
        self.reports.lock().entry(task).or_default().1 = operators;
    }

    fn fail(&self, error: DataFusionError) -> DataFusionError {
        let failure = Failure::of(error, "");
        _ = self.failure.set(failure.clone());
        failure.pack()
    }
}

struct Running(Arc<Attempt>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.is_running.store(false, Ordering::Relaxed);
    }
}

/// Weak, since operators that the attempt holds may hold this.
struct Caller(Weak<Attempt>);

#[async_trait]
impl ChannelResolver for Caller {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let attempt = self.0.upgrade().ok_or_else(cancelled)?;
        let peer = Peer::of_url(url).map_err(to_datafusion)?;
        let worker = attempt.crew.iter().find(|worker| worker.peer == peer).cloned();
        let worker = worker.ok_or_else(|| internal_datafusion_err!("a task was routed to a stranger"))?;
        let link = attempt
            .links
            .for_job(&peer, &attempt.job, false)
            .map_err(|error| attempt.fail(to_datafusion(error)))?;
        Ok(Box::new(WatchedLink { link, worker, attempt }))
    }
}

/// Parcels each task up, and listens for what becomes of it.
struct WatchedLink {
    link: Link,
    worker: Ready,
    attempt: Arc<Attempt>,
}

async fn unless_lost<T>(
    worker: &Ready,
    attempt: &Attempt,
    step: impl Future<Output = Result<T>>,
) -> Result<T> {
    let lost = || Err(Failure::lost(&worker.peer.to_string(), "it stopped answering").pack());
    worker.lost.run_until_cancelled(step).await.unwrap_or_else(lost).map_err(|error| attempt.fail(error))
}

#[async_trait]
impl WorkerChannel for WatchedLink {
    async fn coordinator_channel(
        &mut self,
        headers: http::HeaderMap,
        mut request: SetPlanRequest,
        messages: Messages<CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Messages<Result<WorkerToCoordinatorMsg>>> {
        let (worker, attempt) = (self.worker.clone(), Arc::clone(&self.attempt));
        let task = (request.task_key.stage_id, request.task_key.task_number);
        attempt.reports.lock().insert(task, (worker.peer.to_string(), Vec::new()));
        let deliver = async {
            if let MaybeEncoded::Decoded(plan) = &mut request.plan {
                *plan = attempt.parcel(plan)?;
            }
            self.link.coordinator_channel(headers, request, messages, metrics, context).await
        };
        let replies = unless_lost(&worker, &attempt, deliver).await?;
        let replies = stream::try_unfold(
            (replies, worker, attempt),
            move |(mut replies, worker, attempt)| async move {
                let reply = unless_lost(&worker, &attempt, replies.try_next()).await?;
                if let Some(WorkerToCoordinatorMsg::TaskMetrics(metrics)) = &reply {
                    attempt.receive(task, report::unpack(&metrics.pre_order_plan_metrics));
                }
                Ok(reply.map(|reply| (reply, (replies, worker, attempt))))
            },
        );
        Ok(replies.boxed())
    }

    async fn execute_task(
        &mut self,
        headers: http::HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<Messages<Result<RecordBatch>>>> {
        self.link.execute_task(headers, request, metrics, context).await
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.link.get_worker_info(request).await
    }
}
