//! A few connections, each lent for one transaction at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skein_api::metrics::{self, Callee};
use skein_api::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::{Link, Login, deadlines, failure};

const MOST_CONNECTIONS: usize = 8;
const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// The oldest first, each with the time when it was given back.
type Idle = Mutex<Vec<(Instant, Link)>>;

pub struct Pool {
    login: Login,
    idle: Arc<Idle>,
    turns: Arc<Semaphore>,
}

impl Pool {
    /// Dials nothing.
    pub fn new(login: Login) -> Self {
        Self { login, idle: Arc::default(), turns: Arc::new(Semaphore::new(MOST_CONNECTIONS)) }
    }

    /// Begins a transaction that cannot write, and whose queries all see the database at one moment.
    /// `settings` are `SET LOCAL` statements.
    pub async fn read(&self, settings: &str) -> Result<Transaction> {
        let turn = timeout(deadlines::call(), Arc::clone(&self.turns).acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok).ok_or_else(|| failure::late(deadlines::call()))?;
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {}; {settings}",
            deadlines::call().as_millis()
        );
        let kept = self.idle.lock().pop();
        if let Some((_, client)) = kept {
            if execute(&client, &begin).await.is_ok() {
                return Ok(self.lend(client, turn));
            }
            // The server has probably restarted, and then the others are dead too.
            self.idle.lock().clear();
            metrics::retried(Callee::Database);
        }
        let client = self.login.connect().await?;
        execute(&client, &begin).await?;
        Ok(self.lend(client, turn))
    }

    fn lend(&self, client: Link, turn: OwnedSemaphorePermit) -> Transaction {
        Transaction { lent: Some((client, turn)), idle: Arc::clone(&self.idle), runtime: Handle::current() }
    }
}

/// Ends when it is dropped.
pub struct Transaction {
    lent: Option<(Link, OwnedSemaphorePermit)>,
    idle: Arc<Idle>,
    runtime: Handle,
}

impl Transaction {
    /// `texts` are the values of `$1`, `$2` and so on.
    pub async fn query(&self, sql: &str, texts: &[&str]) -> Result<Vec<Row>> {
        let (client, _) = self.lent.as_ref().ok_or_else(|| Error::internal("the transaction has ended"))?;
        let parameters = Vec::from_iter(texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)));
        within(deadlines::call(), client.query_typed(sql, &parameters)).await
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let Some((client, turn)) = self.lent.take() else { return };
        let idle = Arc::downgrade(&self.idle);
        self.runtime.spawn(async move {
            if execute(&client, "ROLLBACK").await.is_err() {
                return;
            }
            if let Some(idle) = idle.upgrade() {
                idle.lock().push((Instant::now(), client));
            }
            drop(turn);
            sleep(LONGEST_IDLE).await;
            if let Some(idle) = idle.upgrade() {
                idle.lock().retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
            }
        });
    }
}

/// For statements that a live server answers at once.
async fn execute(client: &Client, statements: &str) -> Result<()> {
    within(deadlines::prompt(), client.batch_execute(statements)).await
}

async fn within<T>(
    deadline: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    timeout(deadline, request).await.map_err(|_| failure::late(deadline))?.map_err(failure::query_failure)
}
