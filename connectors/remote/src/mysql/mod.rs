//! MySQL and MariaDB, by the text protocol.

mod decode;
mod describe;
mod dialect;
mod failure;
mod login;

use std::sync::Arc;

use async_trait::async_trait;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Row};
use skein_api::{Error, Options, Result, TablePath};

use self::dialect::MysqlDialect;
use self::login::Login;
use crate::column::Description;
use crate::driver::{Connection, Driver, Interrupter, Query};
use crate::scan::Sink;
use crate::sql::{Dialect, LONGEST_SORTED};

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
        let mut thread = Thread { connection: self.login.connect().await?, login: Arc::clone(&self.login) };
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
        thread.execute(&settings).await?;
        thread.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
        Ok(Box::new(thread))
    }
}

struct Thread {
    connection: Conn,
    login: Arc<Login>,
}

impl Thread {
    async fn execute(&mut self, statement: &str) -> Result<()> {
        self.connection.query_drop(statement).await.map_err(failure::of_query)
    }

    async fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let rows: Vec<Row> = self.connection.query(sql).await.map_err(failure::of_query)?;
        let unexpected = |_| Error::bad_data("the server's information_schema is not MySQL's");
        rows.into_iter().map(|row| T::from_row_opt(row).map_err(unexpected)).collect()
    }
}

#[async_trait]
impl Connection for Thread {
    async fn begin(&mut self, _: Option<&str>) -> Result<()> {
        self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await
    }

    async fn end(&mut self) -> Result<bool> {
        self.execute("ROLLBACK AND NO CHAIN NO RELEASE").await.map(|()| true)
    }

    async fn namespaces(&mut self) -> Result<Vec<Vec<String>>> {
        let sql = "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA \
                   WHERE SCHEMA_NAME NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 1";
        Ok(self.query(sql).await?.into_iter().map(|name| vec![name]).collect())
    }

    async fn default_namespace(&mut self) -> Result<Option<String>> {
        Ok(self.query::<Option<String>>("SELECT DATABASE()").await?.pop().flatten())
    }

    async fn tables(&mut self, namespace: &[String]) -> Result<Vec<String>> {
        describe::tables(self, namespace).await
    }

    async fn describe(&mut self, path: &TablePath) -> Result<Option<Description>> {
        describe::table(self, path).await
    }

    async fn read(&mut self, query: &Query, mut sink: Sink) -> Result<()> {
        let mut rows = self.connection.query_iter(&query.sql).await.map_err(failure::of_query)?;
        while let Some(row) = rows.next().await.map_err(failure::of_query)? {
            if sink.add(|columns| decode::row(&row, columns)) {
                sink.flush().await;
            }
        }
        sink.flush().await;
        Ok(())
    }

    fn interrupter(&self) -> Interrupter {
        let (login, id) = (Arc::clone(&self.login), self.connection.id());
        Box::new(move || {
            let login = Arc::clone(&login);
            Box::pin(async move {
                // If this fails, the query runs on until its connection is closed.
                if let Ok(mut other) = login.connect().await {
                    drop(other.query_drop(format!("KILL QUERY {id}")).await);
                }
            })
        })
    }

    async fn recover(&mut self) -> Result<()> {
        // A KILL that came too late for its query ends the next.
        drop(self.execute("DO 0").await);
        self.execute("DO 0").await
    }
}
