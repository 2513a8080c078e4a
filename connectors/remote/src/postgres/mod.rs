//! PostgreSQL: binary `COPY`, under one exported snapshot.

mod decode;
mod describe;
mod dialect;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use skein_api::{Error, Options, Result, TablePath};
use skein_postgres::{Link, Login, query_failure};
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Row, SimpleQueryMessage};

use self::dialect::PostgresDialect;
use crate::column::Description;
use crate::driver::{Connection, Driver, Interrupter, Lookout, Query};
use crate::scan::Sink;
use crate::sql::{Dialect, quoted};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// A database's or a user's own settings would change what the SQL means, how a value is spelt as
/// text, or where a scan starts.
const SETTINGS: &str = "SET LOCAL standard_conforming_strings = on; SET LOCAL TimeZone = 'UTC'; \
    SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL extra_float_digits = 3; \
    SET LOCAL bytea_output = 'hex'; SET LOCAL transform_null_equals = off; SET LOCAL synchronize_seqscans = off";

/// Keeps the snapshot, and lets go of the locks that a query took.
const UNLOCK: &str = "ROLLBACK TO reads";

/// A table that was truncated or rewritten after a snapshot was taken is empty under that snapshot,
/// or has its rows on other pages. Then the snapshot's `pg_class` names another file than the current one.
const REWRITTEN: &str = "WITH RECURSIVE part(id) AS (SELECT unnest('{}'::oid[]) \
    UNION SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = id) \
    SELECT relname::text FROM part JOIN pg_class ON oid = id \
    WHERE relfilenode <> 0 AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)";

/// A backend's process, and the start of its server, which tells one server from another.
const WHO: &str = "SELECT pg_backend_pid() || ' ' || extract(epoch FROM pg_postmaster_start_time())";
/// Takes what [`WHO`] gave.
const HAS_CEASED: &str = "SELECT split_part($1, ' ', 2) = extract(epoch FROM pg_postmaster_start_time())::text \
    AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid::text = split_part($1, ' ', 1) \
    AND wait_event_type IS DISTINCT FROM 'Client')";

/// PostgreSQL does not say when a cancel has reached the backend. One that came too late for its
/// query must not meet the next.
const CANCEL_IN_FLIGHT: Duration = Duration::from_millis(200);

pub(crate) struct Postgres {
    login: Arc<Login>,
    numeric_scale: i8,
}

impl Postgres {
    pub(crate) fn new(options: &Options, numeric_scale: i8) -> Result<Self> {
        Ok(Self { login: Arc::new(Login::new(options, None)?), numeric_scale })
    }
}

#[async_trait]
impl Driver for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &PostgresDialect
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let client = self.login.connect().await?;
        let (login, numeric_scale) = (Arc::clone(&self.login), self.numeric_scale);
        Ok(Box::new(Backend { client, login, numeric_scale, has_savepoint: false, who: None }))
    }
}

struct Backend {
    client: Link,
    login: Arc<Login>,
    numeric_scale: i8,
    has_savepoint: bool,
    /// Asked in each transaction, since a pooler may give each another backend.
    who: Option<String>,
}

impl Drop for Backend {
    /// Left to itself, the driver would first read every row of a query that is still running.
    fn drop(&mut self) {
        if self.has_savepoint {
            self.client.cut();
        }
    }
}

impl Backend {
    async fn execute(&self, statements: &str) -> Result<()> {
        self.client.batch_execute(statements).await.map_err(query_failure)
    }

    /// `texts` are the values of `$1`, `$2` and so on.
    async fn query(&self, sql: &str, texts: &[&str]) -> Result<Vec<Row>> {
        let parameters = Vec::from_iter(texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)));
        self.client.query_typed(sql, &parameters).await.map_err(query_failure)
    }

    async fn names(&self, sql: &str, texts: &[&str]) -> Result<Vec<String>> {
        self.query(sql, texts).await?.iter().map(|row| field(row, 0)).collect()
    }

    /// The first value that some statements give, as text.
    async fn first(&self, statements: &str) -> Result<Option<String>> {
        let messages = self.client.simple_query(statements).await.map_err(query_failure)?;
        Ok(messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()??.to_owned()),
            _ => None,
        }))
    }

    async fn refuse_rewritten(&self, tables: &[u32]) -> Result<()> {
        let ids = Vec::from_iter(tables.iter().map(u32::to_string)).join(",");
        let check = REWRITTEN.replace("{}", &format!("{{{ids}}}"));
        let Some(table) = self.first(&format!("{check}; {UNLOCK}")).await? else { return Ok(()) };
        Err(Error::conflict(format!("table {table:?} was truncated or rewritten during the statement"))
            .with_hint("Run it again."))
    }
}

fn field<'a, T: FromSql<'a>>(row: &'a Row, position: usize) -> Result<T> {
    row.try_get(position)
        .map_err(|cause| Error::bad_data("the server's catalog is not PostgreSQL's").with_detail(cause))
}

#[async_trait]
impl Connection for Backend {
    async fn begin(&mut self, moment: Option<&str>) -> Result<()> {
        self.has_savepoint = moment.is_some();
        let begin = match moment.map(|snapshot| quoted(snapshot, '\'')) {
            None => format!("{BEGIN}; {SETTINGS}"),
            Some(snapshot) => {
                format!("{BEGIN}; SET TRANSACTION SNAPSHOT {snapshot}; {SETTINGS}; SAVEPOINT reads")
            }
        };
        self.who = self.first(&format!("{begin}; {WHO}")).await?;
        Ok(())
    }

    async fn hold_moment(&mut self) -> Result<Option<String>> {
        self.has_savepoint = true;
        self.first("SELECT pg_export_snapshot(); SAVEPOINT reads").await
    }

    async fn end(&mut self) -> Result<bool> {
        self.execute("ROLLBACK").await?;
        self.has_savepoint = false;
        Ok(true)
    }

    async fn namespaces(&mut self) -> Result<Vec<Vec<String>>> {
        let sql = "SELECT nspname::text FROM pg_namespace WHERE nspname !~ '^pg_' \
                   AND nspname <> 'information_schema' AND has_schema_privilege(oid, 'USAGE') ORDER BY nspname";
        Ok(self.names(sql, &[]).await?.into_iter().map(|name| vec![name]).collect())
    }

    async fn default_namespace(&mut self) -> Result<Option<String>> {
        self.first("SELECT current_schema()").await
    }

    async fn tables(&mut self, namespace: &[String]) -> Result<Vec<String>> {
        let Some(schema) = describe::schema(namespace) else { return Ok(Vec::new()) };
        self.names(&format!("SELECT relname::text {} ORDER BY relname", describe::IN_SCHEMA), &[schema]).await
    }

    async fn describe(&mut self, path: &TablePath) -> Result<Option<Description>> {
        describe::table(self, path).await
    }

    async fn estimate(&mut self, sql: &str) -> Result<Option<f64>> {
        let top = self.first(&format!("EXPLAIN {sql}; {UNLOCK}")).await?;
        Ok(top.and_then(|line| line.rsplit_once(" rows=")?.1.split(' ').next()?.parse().ok()))
    }

    async fn read(&mut self, query: &Query, mut sink: Sink) -> Result<()> {
        // Binary values do not say what they are. From here on, a lock keeps the types as they are.
        let prepared = self.client.prepare(&query.sql).await.map_err(query_failure)?;
        decode::check_types(prepared.columns(), sink.columns())?;
        let copy = self.client.copy_out(&format!("COPY ({}) TO STDOUT (FORMAT binary)", query.sql)).await;
        let (mut messages, mut copy) = (pin!(copy.map_err(query_failure)?), decode::Copy::default());
        while let Some(message) = messages.try_next().await.map_err(query_failure)? {
            if copy.row(&message)?.is_some_and(|row| sink.add(|columns| decode::row(row, columns))) {
                sink.flush().await;
            }
        }
        copy.finish()?;
        self.refuse_rewritten(&query.tables).await?;
        sink.flush().await;
        Ok(())
    }

    fn interrupter(&self) -> Interrupter {
        let (login, token) = (Arc::clone(&self.login), self.client.cancel_token());
        Box::new(move || {
            let (login, token) = (Arc::clone(&login), token.clone());
            Box::pin(async move { login.cancel(&token).await })
        })
    }

    fn lookout(&self) -> Option<Lookout> {
        let (login, who) = (Arc::clone(&self.login), self.who.clone()?);
        Some(Box::new(move || {
            let (login, who) = (Arc::clone(&login), who.clone());
            Box::pin(async move {
                let rows = login.connect().await?.query_typed(HAS_CEASED, &[(&who, Type::TEXT)]).await;
                rows.map_err(query_failure)?.first().map_or(Ok(false), |row| field(row, 0))
            })
        }))
    }

    async fn recover(&mut self) -> Result<()> {
        tokio::time::sleep(CANCEL_IN_FLIGHT).await;
        self.execute(UNLOCK).await
    }
}
