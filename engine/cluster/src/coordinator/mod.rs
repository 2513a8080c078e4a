//! The side that plans.

mod attempt;
mod dispatch;
mod explain;
mod members;
mod round_trip;
mod stages;

use std::sync::{Arc, Weak};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_planner::{Assignment, RunContext, Workers};

use self::attempt::Attempt;
use self::dispatch::Dispatch;
pub use self::members::Node;
use self::members::{Members, resolve_by_dns};
use crate::link::Links;
use crate::{Address, LinkConfig, Plan};

/// The setting `distributed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Distribution {
    /// Only what reads many rows, and only if there are workers.
    #[default]
    Auto,
    Always,
    Off,
}

/// A statement that a worker has a part of now.
pub struct Execution {
    pub statement: u64,
    pub worker: String,
    pub started: DateTime<Utc>,
}

pub struct Cluster {
    links: Arc<Links>,
    members: Arc<Members>,
    min_rows: usize,
    attempts: Mutex<Vec<Weak<Attempt>>>,
}

impl Cluster {
    /// Returns once each worker has been tried. None need be there. To be called on the network's threads.
    pub async fn join(addresses: Vec<Address>, links: LinkConfig, min_rows: usize) -> Result<Arc<Self>> {
        if links.token.is_none() && links.identity.is_none() {
            return Err(Error::invalid("the workers would not know this server").with_hint(
                "Set SKEIN_CLUSTER_TOKEN as they have it, or give --worker-cert and --worker-key.",
            ));
        }
        let links = Arc::new(Links::new(links)?);
        for address in &addresses {
            address.host.parse().ok().map(|ip| links.check_plaintext(&address.at(ip))).transpose()?;
        }
        let members = Members::watch(addresses, Arc::clone(&links), resolve_by_dns).await;
        Ok(Arc::new(Self { links, members, min_rows, attempts: Mutex::default() }))
    }

    /// `statement` is its id.
    pub fn workers_for(
        self: &Arc<Self>,
        statement: u64,
        distribution: Distribution,
    ) -> Option<Arc<dyn Workers>> {
        let threads = Vec::from_iter(self.members.ready().iter().map(|member| member.threads));
        let (count, threads) = (threads.len(), threads.into_iter().min().unwrap_or(1));
        let offer = Offer { cluster: Arc::clone(self), statement, distribution, count, threads };
        (distribution == Distribution::Always || (distribution == Distribution::Auto && count > 0))
            .then(|| Arc::new(offer) as _)
    }

    pub fn ready_count(&self) -> usize {
        self.members.ready().len()
    }

    /// As they were last heard from.
    pub fn nodes(&self) -> Vec<Node> {
        self.members.nodes()
    }

    pub fn executions(&self) -> Vec<Execution> {
        let attempts = Vec::from_iter(self.attempts.lock().iter().filter_map(Weak::upgrade));
        attempts.iter().flat_map(|attempt| attempt.executions()).collect()
    }

    fn record(&self, attempt: &Arc<Attempt>) {
        let mut attempts = self.attempts.lock();
        attempts.retain(|earlier| earlier.strong_count() > 0);
        attempts.push(Arc::downgrade(attempt));
    }

    fn nobody(&self) -> Error {
        let reason = |node: Node| {
            format!("{}: {}.", node.name, node.error.as_deref().unwrap_or(node.state).trim_end_matches('.'))
        };
        Error::unavailable("no worker is ready")
            .with_detail(Vec::from_iter(self.nodes().into_iter().take(5).map(reason)).join(" "))
            .with_hint("Start one, or SET distributed = auto.")
    }
}

/// The cluster, as one statement found it.
#[derive(Clone)]
struct Offer {
    cluster: Arc<Cluster>,
    statement: u64,
    distribution: Distribution,
    count: usize,
    threads: usize,
}

impl Workers for Offer {
    fn count(&self) -> usize {
        self.count
    }

    fn threads(&self) -> usize {
        self.threads
    }

    fn take(&self, rows: usize) -> Result<bool> {
        match self.distribution {
            Distribution::Always if self.count == 0 => Err(self.cluster.nobody()),
            Distribution::Always => Ok(true),
            _ => Ok(rows >= self.cluster.min_rows),
        }
    }

    fn assign(&self, plan: Plan, context: RunContext) -> Arc<dyn Assignment> {
        Arc::new(Dispatch::new(self.clone(), plan, context))
    }
}
