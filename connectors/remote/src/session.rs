//! One statement's view of a database: a transaction, and the others that share its moment.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use skein_api::Result;
use tokio::sync::{self, MappedMutexGuard, MutexGuard, watch};
use tokio::time::sleep;

use crate::pool::{Pool, Transaction};

/// A client need never fetch a result, and must not hold a connection by that.
const LONGEST_UNREAD: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Session {
    pub(crate) pool: Arc<Pool>,
    /// On a worker, the moment that the coordinator holds.
    pub(crate) followed: Option<String>,
    leader: sync::Mutex<Option<Transaction>>,
    state: Mutex<State>,
    /// How many scans wait for the leader.
    queue: watch::Sender<usize>,
}

#[derive(Default)]
struct State {
    /// The leader's, if others can share it.
    moment: Option<String>,
    has_read: bool,
}

impl Session {
    pub(crate) fn new(pool: Arc<Pool>, followed: Option<String>) -> Self {
        Self {
            pool,
            followed,
            leader: sync::Mutex::default(),
            state: Mutex::default(),
            queue: watch::Sender::new(0),
        }
    }

    /// The transaction that fixes the moment. The first call begins it.
    pub(crate) async fn leader(self: &Arc<Self>) -> Result<MappedMutexGuard<'_, Transaction>> {
        self.begun(self.leader.lock().await).await
    }

    /// A transaction for one scan to have to itself.
    pub(crate) async fn turn(self: &Arc<Self>) -> Result<Turn<'_>> {
        self.state.lock().has_read = true;
        if let Ok(leader) = self.leader.try_lock() {
            return self.begun(leader).await.map(Turn::Leader);
        }
        if let Some(extra) = self.extra().await {
            return Ok(Turn::Extra(extra));
        }
        // The leader may not have its moment yet, and other statements give their extras back.
        let later = async {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause).await;
                match self.extra().await {
                    Some(extra) => return extra,
                    None => pause = LONGEST_PAUSE.min(pause * 2),
                }
            }
        };
        let _place = Place::take(&self.queue);
        tokio::select! {
            leader = self.leader.lock() => self.begun(leader).await.map(Turn::Leader),
            extra = later => Ok(Turn::Extra(extra)),
        }
    }

    /// Its moment, for workers to follow while the session lasts. `None` if the database cannot share one.
    pub(crate) async fn share(self: &Arc<Self>) -> Result<Option<String>> {
        let known = {
            let mut state = self.state.lock();
            state.has_read = true;
            state.moment.clone()
        };
        // A scan that has the leader may keep it for long, and is not waited for.
        if known.is_none()
            && let Ok(leader) = self.leader.try_lock()
        {
            drop(self.begun(leader).await?);
        }
        Ok(self.state.lock().moment.clone())
    }

    async fn extra(&self) -> Option<Transaction> {
        let moment = self.state.lock().moment.clone()?;
        self.pool.join(&moment).await
    }

    pub(crate) fn queue(&self) -> watch::Receiver<usize> {
        self.queue.subscribe()
    }

    async fn begun<'a>(
        self: &Arc<Self>,
        mut leader: MutexGuard<'a, Option<Transaction>>,
    ) -> Result<MappedMutexGuard<'a, Transaction>> {
        let transaction = match leader.take() {
            Some(transaction) => transaction,
            None if self.followed.is_some() => {
                self.state.lock().moment.clone_from(&self.followed);
                self.pool.begin_at(self.followed.as_deref()).await?
            }
            None => {
                let mut transaction = self.pool.begin().await?;
                let moment = transaction.ask(|connection| connection.hold_moment()).await?;
                self.state.lock().moment = moment;
                tokio::spawn(give_up_if_unread(Arc::downgrade(self)));
                transaction
            }
        };
        Ok(MutexGuard::map(leader, |leader| leader.insert(transaction)))
    }
}

async fn give_up_if_unread(session: Weak<Session>) {
    sleep(LONGEST_UNREAD).await;
    let Some(session) = session.upgrade().filter(|session| !session.state.lock().has_read) else { return };
    let mut leader = session.leader.lock().await;
    let mut state = session.state.lock();
    if !state.has_read {
        (*leader, state.moment) = (None, None);
    }
}

pub(crate) enum Turn<'a> {
    Leader(MappedMutexGuard<'a, Transaction>),
    Extra(Transaction),
}

impl Deref for Turn<'_> {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        match self {
            Self::Leader(leader) => leader,
            Self::Extra(extra) => extra,
        }
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut Transaction {
        match self {
            Self::Leader(leader) => leader,
            Self::Extra(extra) => extra,
        }
    }
}

/// Counts a scan as waiting until it is dropped.
struct Place<'a>(&'a watch::Sender<usize>);

impl<'a> Place<'a> {
    fn take(queue: &'a watch::Sender<usize>) -> Self {
        queue.send_modify(|waiting| *waiting += 1);
        Self(queue)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|waiting| *waiting -= 1);
    }
}
