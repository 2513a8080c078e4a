//! The tasks that one attempt has on this worker, and all that they hold.
//!
//! The library keeps a task in a cache that lets go of it late. So each job has a cache of its own, and
//! lends that only weak handles: credentials and memory go with the job's last [`Claim`].

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, DistributedConfig, DistributedExt, DistributedTaskContext,
    ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse, SetPlanRequest, Worker as Tasks,
    WorkerChannel, WorkerQueryContext, WorkerToCoordinatorMsg,
};
use futures::StreamExt;
use http::HeaderMap;
use parking_lot::Mutex;
use skein_api::{Error, metrics, to_datafusion};
use skein_planner::{Rules, RunContext, ScanExec};
use skein_proto::cluster as proto;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Worker;
use super::readers::Readers;
use super::stage::Stage;
use crate::address::Peer;
use crate::codec::{self, ParcelCodec};
use crate::failure::{Failure, cancelled};
use crate::leaf::Leaf;
use crate::link::{Messages, VERSION};
use crate::{Plan, buffer_bytes};

pub(super) struct Job {
    pub(super) tasks: Tasks,
    cancellation: CancellationToken,
    claims: AtomicUsize,
    worker: Arc<Worker>,
    description: proto::Job,
    /// As the coordinator knows this worker.
    own_name: String,
    began: Instant,
    readers: Mutex<Readers>,
    plans: Mutex<Vec<Plan>>,
}

impl Job {
    pub(super) fn new(worker: Arc<Worker>, description: proto::Job, own_name: &str) -> Arc<Self> {
        Arc::new_cyclic(|job: &Weak<Self>| {
            let job = job.clone();
            let session =
                move |context| std::future::ready(upgrade(&job).and_then(|job| job.session(context)));
            Self {
                tasks: Tasks::from_session_builder(session),
                cancellation: CancellationToken::new(),
                claims: AtomicUsize::new(0),
                worker,
                description,
                own_name: own_name.to_owned(),
                began: Instant::now(),
                readers: Mutex::default(),
                plans: Mutex::default(),
            }
        })
    }

    fn state(&self) -> SessionState {
        self.worker.setup.planner.worker_state(&self.description.time_zone)
    }

    /// Our own, with what the library has put in its.
    fn session(self: &Arc<Self>, mut context: WorkerQueryContext) -> Result<SessionState> {
        let (given, mut state) = (context.builder.config().take().unwrap_or_default(), self.state());
        let (buffer, job) = (buffer_bytes(state.runtime_env()), Arc::downgrade(self));
        let config = state.config_mut();
        config.set_distributed_option_extension(DistributedConfig::from_session_config(&given)?.clone());
        given
            .get_extension::<DistributedTaskContext>()
            .into_iter()
            .for_each(|task| config.set_extension(task));
        config.set_distributed_worker_connection_buffer_budget_bytes(buffer)?;
        config.set_distributed_channel_resolver(Peers(job.clone()));
        let open = move |task, context: &TaskContext| {
            let job = upgrade(&job)?;
            job.open(task, context).map_err(|error| Failure::of(error, &job.own_name).pack())
        };
        config.set_distributed_user_codec(ParcelCodec(Some(Box::new(open))));
        Ok(state)
    }

    fn open(self: &Arc<Self>, task: proto::Task, context: &TaskContext) -> Result<Plan> {
        let (job, passports) = (Arc::clone(self), task.passports);
        let reader = move |scan| {
            let passport =
                passports.get(&scan).ok_or_else(|| Error::internal("a scan came without its passport"));
            passport
                .and_then(|passport| job.readers.lock().open(passport, &job.worker.setup))
                .map_err(to_datafusion)
        };
        let rules = Rules::all_but(&self.description.disabled_rules).map_err(to_datafusion)?;
        let run = RunContext { state: self.state(), rules, cancellation: self.cancellation.clone() };
        let plan = run.finish(codec::decode(&task.plan, context, Box::new(reader))?)?;
        let stage = Stage {
            plan: Arc::downgrade(&plan),
            cancellation: run.cancellation,
            worker: self.own_name.clone(),
        };
        let leaf = Leaf::like(&plan, stage);
        self.plans.lock().push(plan);
        Ok(leaf)
    }

    /// For the call that brings a task, and stays open for as long as the coordinator wants it.
    pub(super) fn claim(self: &Arc<Self>) -> Claim {
        self.claims.fetch_add(1, Ordering::Relaxed);
        Claim(Arc::clone(self))
    }

    /// Not left until it is dropped: a peer's call holds the job, and the peer's plans hold that call.
    fn let_go(&self) {
        let (plans, readers) = (mem::take(&mut *self.plans.lock()), mem::take(&mut *self.readers.lock()));
        let mut rows = 0;
        for scan in plans.iter().flat_map(ScanExec::all_in).map(ScanExec::watch) {
            rows += scan.so_far().rows;
            metrics::scanned(scan.table.source(), scan.so_far());
        }
        let (qid, tasks, ms) =
            (self.description.statement, plans.len(), self.began.elapsed().as_millis() as u64);
        self.worker.totals.tasks.fetch_add(tasks as u64, Ordering::Relaxed);
        self.worker.totals.rows_scanned.fetch_add(rows, Ordering::Relaxed);
        tracing::info!(target: "skein::job", qid, tasks, rows_scanned = rows, ms);
        // Connections may block as they close.
        self.worker.setup.queries.spawn_blocking(move || drop((plans, readers)));
    }
}

/// The coordinator gives up all its claims or none, so the first to go stops the job.
pub(super) struct Claim(Arc<Job>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.cancellation.cancel();
        if self.0.claims.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.let_go();
        }
    }
}

fn upgrade(job: &Weak<Job>) -> Result<Arc<Job>> {
    job.upgrade().ok_or_else(cancelled)
}

struct Peers(Weak<Job>);

#[async_trait]
impl ChannelResolver for Peers {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let (job, peer) = (upgrade(&self.0)?, Peer::of_url(url).map_err(to_datafusion)?);
        if peer.to_string() == job.own_name {
            return Ok(Box::new(OwnTasks(job.tasks.clone())));
        }
        Ok(Box::new(job.worker.links.for_job(&peer, &job.description, true).map_err(to_datafusion)?))
    }
}

/// Rows that stay on this worker are never encoded.
struct OwnTasks(Tasks);

#[async_trait]
impl WorkerChannel for OwnTasks {
    async fn execute_task(
        &mut self,
        _: HeaderMap,
        request: ExecuteTaskRequest,
        _: ExecutionPlanMetricsSet,
        _: &Arc<TaskContext>,
    ) -> Result<Vec<Messages<Result<RecordBatch>>>> {
        let (partitions, _) = self.0.execute_task(request).await?;
        Ok(partitions.into_iter().map(StreamExt::boxed).collect())
    }

    async fn coordinator_channel(
        &mut self,
        _: HeaderMap,
        _: SetPlanRequest,
        _: Messages<CoordinatorToWorkerMsg>,
        _: ExecutionPlanMetricsSet,
        _: &Arc<TaskContext>,
    ) -> Result<Messages<Result<WorkerToCoordinatorMsg>>> {
        not_impl_err!("a worker hands out no tasks")
    }

    async fn get_worker_info(&mut self, _: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        Ok(GetWorkerInfoResponse { version: VERSION.to_owned() })
    }
}
