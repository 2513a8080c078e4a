//! MySQL and MariaDB, by the text protocol.

mod decode;
mod describe;
mod dialect;
mod failure;
mod link;
mod login;

use std::sync::Arc;

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use skein_api::{Options, Result, TablePath};

use self::dialect::MysqlDialect;
use self::link::Link;
use self::login::Login;
use crate::column::Description;
use crate::driver::{Connection, Driver, Interrupter, Lookout, Query};
use crate::scan::Sink;
use crate::sql::{Dialect, LONGEST_SORTED};

/// Tells one server from another.
const SERVER: &str = "CRC32(CONCAT_WS(' ', @@hostname, @@port, @@server_id))";

pub(crate) struct Mysql {
    login: Arc<Login>,
}

impl Mysql {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        Ok(Self { login: Arc::new(Login::new(options)?) })
    }
}

#[async_trait]
impl Driver for Mysql {
    fn dialect(&self) -> &'static dyn Dialect {
        &MysqlDialect
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let mut link = self.login.connect().await?;
        // The server's own settings would change what the SQL means, cut a result short, or give up
        // on a client that reads slowly. MariaDB would reuse a subquery's answer for every value that
        // its collation takes as the same.
        let settings = format!(
            "SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00', sql_auto_is_null = 0, \
             sql_select_limit = {}, max_sort_length = {}, net_write_timeout = 86400 \
             /*M! , optimizer_switch = 'subquery_cache=off' */",
            u64::MAX,
            2 * LONGEST_SORTED
        );
        link.execute(&settings).await?;
        link.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
        Ok(Box::new(Thread { link, login: Arc::clone(&self.login), who: None }))
    }
}

struct Thread {
    link: Link,
    login: Arc<Login>,
    /// Its id and its [`SERVER`]. Asked in each transaction, since a proxy may give each another thread.
    who: Option<(u64, u64)>,
}

#[async_trait]
impl Connection for Thread {
    async fn begin(&mut self, _: Option<&str>) -> Result<()> {
        self.link.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await
    }

    async fn hold_moment(&mut self) -> Result<Option<String>> {
        self.who = self.link.query(&format!("SELECT CONNECTION_ID(), {SERVER}")).await?.pop();
        Ok(None)
    }

    async fn end(&mut self) -> Result<bool> {
        self.link.execute("ROLLBACK AND NO CHAIN NO RELEASE").await.map(|()| true)
    }

    async fn namespaces(&mut self) -> Result<Vec<Vec<String>>> {
        let sql = "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA \
                   WHERE SCHEMA_NAME NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 1";
        Ok(self.link.query(sql).await?.into_iter().map(|name| vec![name]).collect())
    }

    async fn default_namespace(&mut self) -> Result<Option<String>> {
        Ok(self.link.query::<Option<String>>("SELECT DATABASE()").await?.pop().flatten())
    }

    async fn tables(&mut self, namespace: &[String]) -> Result<Vec<String>> {
        describe::tables(&mut self.link, namespace).await
    }

    async fn describe(&mut self, path: &TablePath) -> Result<Option<Description>> {
        describe::table(&mut self.link, path).await
    }

    async fn read(&mut self, query: &Query, mut sink: Sink) -> Result<()> {
        let mut rows = self.link.connection()?.query_iter(&query.sql).await.map_err(failure::of_query)?;
        while let Some(row) = rows.next().await.map_err(failure::of_query)? {
            if sink.add(|columns| decode::row(&row, columns)) {
                sink.flush().await;
            }
        }
        sink.flush().await;
        Ok(())
    }

    fn interrupter(&self) -> Interrupter {
        let (login, id) = (Arc::clone(&self.login), self.link.id);
        Box::new(move || {
            let login = Arc::clone(&login);
            Box::pin(async move {
                // If this fails, the query runs on until its connection is closed.
                if let Ok(mut other) = login.connect().await {
                    drop(other.execute(&format!("KILL QUERY {id}")).await);
                }
            })
        })
    }

    fn lookout(&self) -> Option<Lookout> {
        let (login, (id, server)) = (Arc::clone(&self.login), self.who?);
        Some(Box::new(move || {
            let login = Arc::clone(&login);
            let has_ceased = format!(
                "SELECT {SERVER} = {server} AND NOT EXISTS (SELECT 1 FROM information_schema.PROCESSLIST \
                 WHERE ID = {id} AND COMMAND <> 'Sleep' \
                 AND COALESCE(STATE, '') NOT IN ('Writing to net', 'Sending to client'))"
            );
            Box::pin(async move { Ok(login.connect().await?.query::<bool>(&has_ceased).await? == [true]) })
        }))
    }

    async fn recover(&mut self) -> Result<()> {
        // A KILL that came too late for its query ends the next.
        drop(self.link.execute("DO 0").await);
        self.link.execute("DO 0").await
    }
}
