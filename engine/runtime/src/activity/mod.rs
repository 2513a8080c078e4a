//! The statements that are running, and the last that ended.
//!
//! ```text
//! record      one statement: what it has done so far, and how to stop it
//! admission   how many may work at once
//! delivery    its rows on their way to a client who may be slow, or gone
//! ```

mod admission;
mod delivery;
mod record;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use skein_api::{Counted, Error, Gauge, Result};
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::admission::Limits;
pub(crate) use self::admission::QUEUED;
use self::admission::{Admission, Seat};
pub(crate) use self::delivery::deliver;
pub(crate) use self::record::{Record, Summary, Supervised};

const ENDED_KEPT: usize = 1000;
/// Drivers fetch at once, so a drain waits no longer than this for a result that nobody has asked for.
const FETCH_TIME: Duration = Duration::from_secs(2);
/// For a write that had all its rows when the drain stopped it.
const COMMIT_TIME: Duration = Duration::from_secs(3);

/// A query counts until its rows have been read or dropped, and its work has stopped.
pub(crate) static STATEMENTS: Gauge = Gauge::new("running_statements");

#[derive(Clone)]
pub(crate) struct Activity {
    entries: Arc<Mutex<Entries>>,
    admission: Arc<Admission>,
    /// Threads that no query can keep busy.
    timers: Handle,
}

#[derive(Default)]
struct Entries {
    last_id: u64,
    running: BTreeMap<u64, Arc<Record>>,
    ended: VecDeque<Summary>,
    is_draining: bool,
}

/// The statement has ended when this is dropped.
pub(crate) struct Running {
    record: Arc<Record>,
    entries: Arc<Mutex<Entries>>,
    _counted: Counted,
}

impl Activity {
    pub(crate) fn new(limits: Limits, timers: Handle) -> Self {
        Self { entries: Arc::default(), admission: Arc::new(Admission::new(limits)), timers }
    }

    /// `closed` is cancelled when its session ends.
    pub(crate) fn begin(&self, user: &str, text: String, closed: &CancellationToken) -> Result<Running> {
        let mut entries = self.entries.lock();
        if entries.is_draining {
            return Err(shutting_down());
        }
        entries.last_id += 1;
        let (id, admission) = (entries.last_id, Arc::clone(&self.admission));
        let record = Arc::new(Record::new(id, user, text, closed.clone(), admission, self.timers.clone()));
        entries.running.insert(id, Arc::clone(&record));
        Ok(Running { record, entries: Arc::clone(&self.entries), _counted: STATEMENTS.count() })
    }

    pub(crate) async fn wait_for_client<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        Seat::new(Arc::clone(&self.admission)).wait_for_client(step, || ()).await
    }

    pub(crate) fn running(&self) -> Vec<Arc<Record>> {
        self.entries.lock().running.values().cloned().collect()
    }

    /// In the order in which they began.
    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let entries = self.entries.lock();
        let mut all = Vec::from_iter(entries.ended.iter().cloned());
        all.extend(entries.running.values().map(|record| record.summary()));
        all.sort_unstable_by_key(|summary| summary.id);
        all
    }

    pub(crate) fn refuse_new(&self) {
        self.entries.lock().is_draining = true;
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.entries.lock().is_draining
    }

    /// Lets the running statements go on until `deadline`, and then stops them.
    pub(crate) async fn drain(&self, deadline: Instant) {
        let is_wanted = |record: &Arc<Record>| record.unfetched_for().is_none_or(|time| time < FETCH_TIME);
        self.wait_while_any(is_wanted, deadline).await;
        self.running().iter().for_each(|record| record.stop(shutting_down()));
        self.wait_while_any(|_| true, Instant::now() + COMMIT_TIME).await;
    }

    async fn wait_while_any(&self, is_awaited: impl Fn(&Arc<Record>) -> bool, deadline: Instant) {
        while Instant::now() < deadline && self.running().iter().any(&is_awaited) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

fn shutting_down() -> Error {
    Error::unavailable("the server is shutting down").with_hint("Run the statement again when it is back.")
}

impl Deref for Running {
    type Target = Arc<Record>;

    fn deref(&self) -> &Self::Target {
        &self.record
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let summary = self.record.end();
        let mut entries = self.entries.lock();
        entries.running.remove(&summary.id);
        if entries.ended.len() == ENDED_KEPT {
            entries.ended.pop_front();
        }
        entries.ended.push_back(summary);
    }
}
