//! A connection whose socket cannot outlive it for long.

use std::time::Duration;

use mysql_async::Conn;
use mysql_async::prelude::{FromRow, Queryable};
use skein_api::{Error, Result};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::failure;

/// For saying goodbye. The driver would first wait for the rest of a result, on a dead link for ever.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Link {
    /// `None` only while it is dropped.
    connection: Option<Conn>,
    pub(super) id: u32,
    runtime: Handle,
}

impl Link {
    pub(super) fn new(connection: Conn) -> Self {
        Self { id: connection.id(), connection: Some(connection), runtime: Handle::current() }
    }

    pub(super) fn connection(&mut self) -> Result<&mut Conn> {
        self.connection.as_mut().ok_or_else(|| Error::internal("the connection to MySQL is closed"))
    }

    pub(super) async fn execute(&mut self, statement: &str) -> Result<()> {
        self.connection()?.query_drop(statement).await.map_err(failure::of_query)
    }

    pub(super) async fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let rows: Vec<mysql_async::Row> = self.connection()?.query(sql).await.map_err(failure::of_query)?;
        let unexpected = |_| Error::bad_data("the server's information_schema is not MySQL's");
        rows.into_iter().map(|row| T::from_row_opt(row).map_err(unexpected)).collect()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.runtime.spawn(async move { timeout(FAREWELL, connection.disconnect()).await });
        }
    }
}
