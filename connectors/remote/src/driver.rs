//! What each kind of database supplies.

use async_trait::async_trait;
use futures::future::BoxFuture;
use skein_api::{Result, TablePath};

use crate::column::Description;
use crate::scan::Sink;
use crate::sql::Dialect;

#[async_trait]
pub(crate) trait Driver: Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    async fn connect(&self) -> Result<Box<dyn Connection>>;
}

/// After a call that failed or was dropped, a connection is closed, unless it is [recovered](Self::recover).
#[async_trait]
pub(crate) trait Connection: Send {
    /// Begins a transaction that cannot write, and whose queries all see one moment: now, or
    /// that of another connection.
    async fn begin(&mut self, moment: Option<&str>) -> Result<()>;

    /// Readies the transaction for reads, and names its moment if other connections can share it.
    async fn hold_moment(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns whether the connection is fit for another transaction.
    async fn end(&mut self) -> Result<bool>;

    async fn namespaces(&mut self) -> Result<Vec<Vec<String>>>;

    /// The one that the empty namespace means.
    async fn default_namespace(&mut self) -> Result<Option<String>>;

    async fn tables(&mut self, namespace: &[String]) -> Result<Vec<String>>;

    /// Names are exact, even where the database would ignore their case.
    async fn describe(&mut self, path: &TablePath) -> Result<Option<Description>>;

    /// How many rows the database expects of a query, if it can say.
    async fn estimate(&mut self, _sql: &str) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Puts all the rows of a query in `sink`, even one that discards them, and then flushes it.
    async fn read(&mut self, query: &Query, sink: Sink) -> Result<()>;

    fn interrupter(&self) -> Interrupter;

    /// `None` if there is no link that could fail.
    fn lookout(&self) -> Option<Lookout> {
        None
    }

    /// Lets the transaction go on after an interruption.
    async fn recover(&mut self) -> Result<()>;
}

/// Makes a connection's running query, if it has one, fail early.
pub(crate) type Interrupter = Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

/// Asks, on a new connection, whether the server has ceased to work on a connection's query: it has
/// sent the answer, is waiting to send more, or has lost the connection. False if another server
/// answers, as one may behind a balancer.
pub(crate) type Lookout = Box<dyn Fn() -> BoxFuture<'static, Result<bool>> + Send + Sync>;

pub(crate) struct Query {
    pub(crate) sql: String,
    /// The [`Description::id`] of each table in it that has one.
    pub(crate) tables: Vec<u32>,
}
