//! Metadata in a SQLite file. SQLite blocks, so each transaction has a thread to itself.

use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, InterruptHandle, OpenFlags, params_from_iter};
use skein_api::{Error, Result, ServerFiles};
use skein_postgres::deadlines;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Cell, Database, Transaction};

type Job = Box<dyn FnOnce(&Connection) + Send>;

#[derive(Clone)]
pub(crate) struct Sqlite {
    path: String,
    files: Arc<dyn ServerFiles>,
}

impl Sqlite {
    pub(crate) fn new(path: &str, files: Arc<dyn ServerFiles>) -> Result<Self> {
        files.resolve(path)?;
        Ok(Self { path: path.to_owned(), files })
    }

    fn open(&self) -> Result<Connection> {
        // Each time, since a link may have been put in the file's place.
        let file = self.files.resolve(&self.path)?;
        if !file.is_file() {
            return Err(Error::unavailable(format!("file {:?} does not exist", self.path)));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let connection = Connection::open_with_flags(file, flags).map_err(failure)?;
        connection.busy_timeout(deadlines::prompt()).map_err(failure)?;
        connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN").map_err(failure)?;
        Ok(connection)
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        let (database, (reply, opened)) = (self.clone(), oneshot::channel());
        spawn_blocking(move || match database.open() {
            Ok(connection) => {
                let (jobs, queue) = mpsc::channel::<Job>();
                drop(reply.send(Ok(Reading { jobs, interrupt: connection.get_interrupt_handle() })));
                queue.into_iter().for_each(|job| job(&connection));
            }
            Err(error) => drop(reply.send(Err(error))),
        });
        Ok(Box::new(answer(opened).await?))
    }
}

struct Reading {
    jobs: mpsc::Sender<Job>,
    interrupt: InterruptHandle,
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}

#[async_trait]
impl Transaction for Reading {
    async fn query(&self, sql: &str, texts: &[&str]) -> Result<Vec<Vec<Cell>>> {
        let (sql, texts) = (sql.to_owned(), Vec::from_iter(texts.iter().map(ToString::to_string)));
        let (reply, rows) = oneshot::channel();
        // A job that cannot be sent is dropped, and `reply` with it.
        drop(self.jobs.send(Box::new(move |connection| {
            if !reply.is_closed() {
                drop(reply.send(run(connection, &sql, &texts).map_err(failure)));
            }
        })));
        answer(rows).await
    }

    async fn has_table(&self, name: &str) -> Result<bool> {
        Ok(!self.query("SELECT 1 FROM sqlite_schema WHERE name = $1", &[name]).await?.is_empty())
    }

    fn as_text(&self, column: &str) -> String {
        // Every value fits a cell as it is, and SQLite's own cast would round a fraction.
        column.to_owned()
    }
}

async fn answer<T>(reply: oneshot::Receiver<Result<T>>) -> Result<T> {
    let deadline = deadlines::call();
    let reply = timeout(deadline, reply).await.map_err(|_| deadlines::missed("SQLite", deadline))?;
    reply.map_err(|_| Error::internal("the thread that reads SQLite has stopped"))?
}

fn run(connection: &Connection, sql: &str, texts: &[String]) -> rusqlite::Result<Vec<Vec<Cell>>> {
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    let cells = |row: &rusqlite::Row| (0..width).map(|index| row.get_ref(index).map(cell)).collect();
    statement.query_map(params_from_iter(texts), cells)?.collect()
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Text(number.to_string()),
        ValueRef::Text(text) => String::from_utf8(text.to_vec())
            .map_or_else(|invalid| Cell::Bytes(invalid.into_bytes()), Cell::Text),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
    }
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Error::bad_data("its file is not a SQLite database")
            .with_hint("Metadata in a DuckDB file cannot be read. Keep it in SQLite or PostgreSQL."),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Error::unavailable("a writer keeps its SQLite file locked")
        }
        Some(ErrorCode::CannotOpen) => Error::unavailable("its SQLite file could not be opened")
            .with_hint("Check that the server's user may read it."),
        _ => Error::bad_data(format!("SQLite answered: {error}")),
    }
}
