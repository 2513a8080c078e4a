//! The connections to one database, each lent for one transaction at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use skein_api::metrics::{self, Callee};
use skein_api::{Error, ErrorKind, Result};
use skein_postgres::deadlines::{self, prompt};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use crate::driver::{Connection, Driver};
use crate::sql::Dialect;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_IDLE: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    /// Empty for that of an external table.
    catalog: String,
    driver: Box<dyn Driver>,
    /// How long the database may work on a query and send nothing.
    pub(crate) read_timeout: Duration,
    /// The oldest first, each with the time when it was given back.
    idle: Mutex<Vec<(Instant, Box<dyn Connection>)>>,
    turns: Arc<Semaphore>,
    /// A statement that has a turn never waits for one of these, so statements cannot deadlock.
    extras: Arc<Semaphore>,
}

impl Pool {
    /// Dials nothing.
    pub(crate) fn new(catalog: String, driver: Box<dyn Driver>, size: usize, read_timeout: Duration) -> Self {
        let permits = || Arc::new(Semaphore::new(size));
        Self { catalog, driver, read_timeout, idle: Mutex::default(), turns: permits(), extras: permits() }
    }

    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        self.driver.dialect()
    }

    pub(crate) async fn begin(self: &Arc<Self>) -> Result<Transaction> {
        self.begin_at(None).await
    }

    pub(crate) async fn begin_at(self: &Arc<Self>, moment: Option<&str>) -> Result<Transaction> {
        let turn = timeout(LONGEST_WAIT, Arc::clone(&self.turns).acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok).ok_or_else(|| {
            Error::limit_exceeded(format!("every connection to {} is in use", self.dialect().name()))
                .with_hint("Fetch or close the results that are open, or raise the option pool_size.")
        })?;
        self.lend(turn, moment).await.map_err(|error| self.blame(error))
    }

    pub(crate) fn free_extras(&self) -> usize {
        self.extras.available_permits()
    }

    /// Another transaction that sees `moment`, if there is room for one and the database admits it.
    pub(crate) async fn join(self: &Arc<Self>, moment: &str) -> Option<Transaction> {
        self.lend(Arc::clone(&self.extras).try_acquire_owned().ok()?, Some(moment)).await.ok()
    }

    async fn lend(self: &Arc<Self>, turn: OwnedSemaphorePermit, moment: Option<&str>) -> Result<Transaction> {
        let begin = async |mut connection: Box<dyn Connection>| {
            self.within(prompt(), connection.begin(moment)).await.map(|()| connection)
        };
        let kept = self.idle.lock().pop();
        let mut reused = None;
        if let Some((_, kept)) = kept {
            reused = begin(kept).await.ok();
            if reused.is_none() {
                // The database has probably restarted, and then the others are dead too.
                self.idle.lock().clear();
                metrics::retried(Callee::Database);
            }
        }
        let connection = match reused {
            Some(connection) => connection,
            None => begin(self.within(prompt(), self.driver.connect()).await?).await?,
        };
        let (pool, runtime) = (Arc::clone(self), Handle::current());
        Ok(Transaction { lent: Some((connection, turn)), is_sound: true, pool, runtime })
    }

    pub(crate) async fn within<T>(&self, deadline: Duration, call: BoxFuture<'_, Result<T>>) -> Result<T> {
        timeout(deadline, call).await.map_err(|_| self.late(deadline))?
    }

    /// A statement may read several databases of one kind.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Unavailable | ErrorKind::PermissionDenied if !self.catalog.is_empty() => {
                error.context(format!("could not read catalog {:?}", self.catalog))
            }
            _ => error,
        }
    }

    pub(crate) fn late(&self, deadline: Duration) -> Error {
        deadlines::missed(self.dialect().name(), deadline)
    }
}

/// Ends when it is dropped.
pub(crate) struct Transaction {
    lent: Option<(Box<dyn Connection>, OwnedSemaphorePermit)>,
    /// False during a call, and for good after one that failed or was dropped.
    is_sound: bool,
    pool: Arc<Pool>,
    runtime: Handle,
}

impl Transaction {
    /// For a call that reads no table's rows.
    pub(crate) async fn ask<T>(
        &mut self,
        call: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T> {
        let pool = Arc::clone(&self.pool);
        let answer = pool.within(deadlines::call().min(pool.read_timeout), call(self.engage()?)).await;
        let answer = answer.map_err(|error| pool.blame(error))?;
        self.release();
        Ok(answer)
    }

    /// The connection, which counts as broken until [`Self::release`].
    pub(crate) fn engage(&mut self) -> Result<&mut dyn Connection> {
        match &mut self.lent {
            Some((connection, _)) if std::mem::take(&mut self.is_sound) => Ok(connection.as_mut()),
            _ => {
                Err(Error::unavailable(format!("the connection to {} was lost", self.pool.dialect().name())))
            }
        }
    }

    pub(crate) fn release(&mut self) {
        self.is_sound = true;
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let Some((mut connection, turn)) = self.lent.take() else { return };
        let (pool, is_sound) = (Arc::downgrade(&self.pool), self.is_sound);
        self.runtime.spawn(async move {
            if !is_sound || !matches!(timeout(prompt(), connection.end()).await, Ok(Ok(true))) {
                return;
            }
            if let Some(pool) = pool.upgrade() {
                pool.idle.lock().push((Instant::now(), connection));
            }
            drop(turn);
            sleep(LONGEST_IDLE).await;
            if let Some(pool) = pool.upgrade() {
                pool.idle.lock().retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
            }
        });
    }
}
