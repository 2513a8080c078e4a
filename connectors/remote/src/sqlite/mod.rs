//! SQLite files. SQLite blocks, so each call runs on a thread for blocking work.

mod convert;
mod describe;
mod dialect;
mod functions;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{ErrorCode, InterruptHandle, OpenFlags};
use skein_api::{Error, Result, ServerFiles, TablePath};
use skein_postgres::deadlines::prompt;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use self::dialect::SqliteDialect;
use self::functions::Refusal;
use crate::column::Description;
use crate::driver::{Connection, Driver, Interrupter, Query};
use crate::scan::Sink;
use crate::sql::Dialect;

const MAIN: &str = "main";
/// Opening a file parses its whole schema. With fewer tables and indexes than this, it is not kept open.
const MANY_OBJECTS: i64 = 100;

#[derive(Clone)]
pub(crate) struct Sqlite {
    path: String,
    files: Arc<dyn ServerFiles>,
    numeric_scale: i8,
}

impl Sqlite {
    pub(crate) fn new(path: &str, files: Arc<dyn ServerFiles>, numeric_scale: i8) -> Result<Self> {
        files.resolve(path)?;
        Ok(Self { path: path.to_owned(), files, numeric_scale })
    }

    /// Each time, since a link or another file may have been put in its place.
    fn find(&self) -> Result<(PathBuf, Version)> {
        let path = self.files.resolve(&self.path)?;
        let file = path.metadata().ok().filter(Metadata::is_file);
        let file = file.ok_or_else(|| Error::unavailable(format!("file {:?} does not exist", self.path)))?;
        Ok((path, (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
    }

    fn open(&self) -> Result<File> {
        let (path, version) = self.find()?;
        let refusal = Refusal::default();
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
            let database =
                rusqlite::Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            // For a writer's lock. It is less than the pool waits for a transaction to begin.
            database.busy_timeout(prompt() * 4 / 5)?;
            database.execute_batch("PRAGMA trusted_schema = OFF")?;
            functions::register(&database, &refusal).map(|()| database)
        };
        let database = open().map_err(failure)?;
        let interrupt = Arc::new(database.get_interrupt_handle());
        Ok(File {
            database: Arc::new(Mutex::new(database)),
            interrupt,
            refusal,
            driver: self.clone(),
            version,
            kinds: Arc::default(),
            is_worth_keeping: false,
        })
    }
}

#[async_trait]
impl Driver for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &SqliteDialect
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let driver = self.clone();
        Ok(Box::new(blocking(move || driver.open()).await??))
    }
}

/// Its device, inode, size and time of change.
type Version = (u64, u64, u64, i64, i64);

struct File {
    database: Arc<Mutex<rusqlite::Connection>>,
    interrupt: Arc<InterruptHandle>,
    refusal: Refusal,
    driver: Sqlite,
    version: Version,
    kinds: Arc<Mutex<describe::Kinds>>,
    is_worth_keeping: bool,
}

impl Drop for File {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}

impl File {
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = Arc::clone(&self.database);
        let outcome = blocking(move || work(&database.lock())).await?;
        outcome.map_err(|error| self.refusal.take().unwrap_or_else(|| failure(error)))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|_| Error::internal("the thread that reads SQLite has stopped"))
}

fn is_main(namespace: &[String]) -> bool {
    namespace.is_empty() || namespace == [MAIN]
}

#[async_trait]
impl Connection for File {
    async fn begin(&mut self, _: Option<&str>) -> Result<()> {
        let (driver, version) = (self.driver.clone(), self.version);
        if self.is_worth_keeping && blocking(move || driver.find()).await??.1 != version {
            return Err(Error::unavailable("the file has changed since it was opened"));
        }
        let begin = self.call(|database| {
            database.execute_batch("BEGIN")?;
            // The first read is what fixes the moment.
            database.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get::<_, i64>(0))
        });
        self.is_worth_keeping = begin.await? >= MANY_OBJECTS;
        Ok(())
    }

    async fn end(&mut self) -> Result<bool> {
        if self.is_worth_keeping {
            self.call(|database| database.execute_batch("ROLLBACK")).await?;
        }
        Ok(self.is_worth_keeping)
    }

    async fn namespaces(&mut self) -> Result<Vec<Vec<String>>> {
        Ok(vec![vec![MAIN.to_owned()]])
    }

    async fn default_namespace(&mut self) -> Result<Option<String>> {
        Ok(Some(MAIN.to_owned()))
    }

    async fn tables(&mut self, namespace: &[String]) -> Result<Vec<String>> {
        if is_main(namespace) { self.call(describe::tables).await } else { Ok(Vec::new()) }
    }

    async fn describe(&mut self, path: &TablePath) -> Result<Option<Description>> {
        if !is_main(&path.namespace) {
            return Ok(None);
        }
        let (name, numeric_scale) = (path.name.clone(), self.driver.numeric_scale);
        let kinds = Arc::clone(&self.kinds);
        self.call(move |database| describe::table(database, &mut kinds.lock(), &name, numeric_scale)).await
    }

    async fn read(&mut self, query: &Query, mut sink: Sink) -> Result<()> {
        let (sql, runtime) = (query.sql.clone(), Handle::current());
        self.call(move |database| {
            let mut statement = database.prepare(&sql)?;
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                if sink.add(|columns| convert::row(row, columns)) {
                    runtime.block_on(sink.flush());
                }
            }
            runtime.block_on(sink.flush());
            Ok(())
        })
        .await
    }

    fn interrupter(&self) -> Interrupter {
        let handle = Arc::clone(&self.interrupt);
        Box::new(move || {
            handle.interrupt();
            Box::pin(async {})
        })
    }

    async fn recover(&mut self) -> Result<()> {
        Ok(())
    }
}

fn failure(error: rusqlite::Error) -> Error {
    match (error.sqlite_error_code(), error) {
        (Some(ErrorCode::NotADatabase), _) => Error::bad_data("the file is not a SQLite database"),
        (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => {
            Error::unavailable("a writer keeps the SQLite file locked")
        }
        (Some(ErrorCode::CannotOpen), _) => Error::unavailable("the SQLite file could not be opened")
            .with_hint("Check that the server's user may read it."),
        (_, rusqlite::Error::SqlInputError { msg, .. }) => Error::bad_data(format!("SQLite answered: {msg}")),
        (_, error) => Error::bad_data(format!("SQLite answered: {error}")),
    }
}
