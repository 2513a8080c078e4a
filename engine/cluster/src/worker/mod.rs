//! The side that runs tasks. It keeps nothing of a statement once that has ended, but its caches.

mod gate;
mod job;
mod readers;
mod stage;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use skein_api::{Connector, Result};
use skein_planner::Planner;
use skein_proto::cluster::{self as proto, Status};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use self::job::Job;
use crate::LinkConfig;
use crate::link::Links;

/// For a coordinator to hear that a worker is draining, and for the tasks that it had sent to arrive.
const NOTICE: Duration = Duration::from_secs(2);

pub struct WorkerSetup {
    pub planner: Planner,
    /// The threads that run operators.
    pub queries: Handle,
    pub threads: usize,
    pub memory_limit: usize,
    pub connectors: Vec<Arc<dyn Connector>>,
    /// Whether a source with no keys may use this machine's.
    pub ambient_credentials: bool,
    /// Its token is also the one that callers must give.
    pub links: LinkConfig,
}

pub struct Worker {
    setup: WorkerSetup,
    links: Links,
    instance: Uuid,
    started: DateTime<Utc>,
    /// By id. A job lasts for as long as a call to it does.
    jobs: Mutex<HashMap<String, Weak<Job>>>,
    is_draining: AtomicBool,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    tasks: AtomicU64,
    rows_scanned: AtomicU64,
    bytes_to_workers: AtomicU64,
    bytes_to_coordinator: AtomicU64,
}

impl Worker {
    /// To be called on the network's threads.
    pub fn new(setup: WorkerSetup) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            links: Links::new(setup.links.clone())?,
            setup,
            instance: Uuid::new_v4(),
            started: Utc::now(),
            jobs: Mutex::default(),
            is_draining: AtomicBool::new(false),
            totals: Totals::default(),
        }))
    }

    /// To be served over HTTP/2. With no token, whoever serves it must check each caller's certificate.
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().fallback(gate::serve).with_state(Arc::clone(self))
    }

    /// Has coordinators send no new work, and waits for what is running.
    pub async fn drain(&self, deadline: Instant) {
        self.is_draining.store(true, Ordering::Relaxed);
        let idle = async {
            sleep(NOTICE).await;
            while self.running_jobs() > 0 {
                sleep(NOTICE / 40).await;
            }
        };
        _ = timeout_at(deadline, idle).await;
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub fn running_jobs(&self) -> u64 {
        self.jobs.lock().values().filter(|job| job.strong_count() > 0).count() as u64
    }

    /// Since it started.
    pub fn totals(&self) -> [(&'static str, u64); 4] {
        let Totals { tasks, rows_scanned, bytes_to_workers, bytes_to_coordinator } = &self.totals;
        let totals = [
            ("worker_tasks", tasks),
            ("worker_rows_scanned", rows_scanned),
            ("worker_bytes_to_workers", bytes_to_workers),
            ("worker_bytes_to_coordinator", bytes_to_coordinator),
        ];
        totals.map(|(name, total)| (name, total.load(Ordering::Relaxed)))
    }

    fn status(&self) -> Status {
        let [_, (_, rows_scanned), (_, to_workers), (_, to_coordinator)] = self.totals();
        Status {
            instance: self.instance.to_string(),
            threads: self.setup.threads as u64,
            started_microseconds: self.started.timestamp_micros(),
            is_draining: self.is_draining(),
            memory_limit: self.setup.memory_limit as u64,
            running_jobs: self.running_jobs(),
            rows_scanned,
            bytes_sent: to_workers + to_coordinator,
        }
    }

    /// A peer may ask for a task's rows before the coordinator has sent the task.
    fn job(self: &Arc<Self>, description: proto::Job, own_name: &str) -> Arc<Job> {
        let mut jobs = self.jobs.lock();
        if let Some(job) = jobs.get(&description.id).and_then(Weak::upgrade) {
            return job;
        }
        jobs.retain(|_, job| job.strong_count() > 0);
        let (id, job) = (description.id.clone(), Job::new(Arc::clone(self), description, own_name));
        jobs.insert(id, Arc::downgrade(&job));
        job
    }
}
