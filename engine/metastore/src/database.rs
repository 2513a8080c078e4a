//! Opens the database and runs transactions on it.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, Params, Row, TransactionBehavior};
use skein_error::{Error, Result};

use crate::directory::Directory;
use crate::failure::{Outcome, file_error};
use crate::format;
use crate::key::{Cipher, MasterKey};

pub(crate) const DATABASE_FILE: &str = "metastore.db";
/// The first file of a backup, whose last step is to rename it to [`DATABASE_FILE`].
pub(crate) const UNFINISHED_BACKUP_FILE: &str = "unfinished-backup";

/// The open metastore of one data directory. Share it between threads.
#[derive(Debug)]
pub struct Metastore {
    /// Apart from the writer, so that a login or a lookup never waits for a commit to reach the disk.
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    writes: AtomicU64,
    pub(crate) cipher: Cipher,
    /// Last, so that the lock outlives both connections.
    _directory: Directory,
}

impl Metastore {
    /// Opens the metastore in `directory`, creating either if need be, and brings its format up to date.
    ///
    /// It refuses, leaving the database as it was, a directory that is in use, half a backup, a database
    /// that is not Skein's or is of a newer format, and any key but the one it was first opened with.
    pub fn open(directory: &Path, key: &MasterKey) -> Result<Self> {
        refuse_unfinished_backup(directory)?;
        let directory = Directory::lock(directory)?;
        // SQLite gives its other files the mode of this one.
        let path = directory.touch(DATABASE_FILE)?;
        Self::open_file(&path, directory, key)
            .map_err(|failure| Error::from(failure).context(format!("could not open metastore {path:?}")))
    }

    /// Whether [`Metastore::open`] would find a metastore, and not create one.
    pub fn exists_in(directory: &Path) -> bool {
        directory.join(DATABASE_FILE).exists()
    }

    /// As [`Metastore::exists_in`], with the reason if there is none.
    pub(crate) fn require_in(directory: &Path) -> Result<()> {
        refuse_unfinished_backup(directory)?;
        match directory.join(DATABASE_FILE).try_exists() {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::not_found(format!("{directory:?} is not a data directory"))
                .with_hint("Name it with --data-dir.")),
            Err(error) => Err(file_error("read data directory", directory, &error)),
        }
    }

    fn open_file(path: &Path, directory: Directory, key: &MasterKey) -> Outcome<Self> {
        let mut writer = connect(path)?;
        let version = format::version(&writer)?;
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
        )?;

        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        format::migrate(&transaction, version)?;
        let cipher = Cipher::unlock(key, &directory, &transaction)?;
        transaction.commit()?;

        let reader = connect(path)?;
        reader.pragma_update(None, "query_only", true)?;
        Ok(Self {
            reader: Mutex::new(reader),
            writer: Mutex::new(writer),
            writes: AtomicU64::new(0),
            cipher,
            _directory: directory,
        })
    }

    /// How many have ended since it was opened, apart from changes to a table's contents. Rights that were
    /// read after taking this count are current for as long as the count stays the same. It never blocks.
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::SeqCst)
    }

    /// Runs `work` on one snapshot, which holds every write that has returned.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Result<T> {
        Ok(transact(&mut self.reader.lock(), TransactionBehavior::Deferred, work)?)
    }

    /// Runs `work` as the only writer, and keeps all that it did or, if it fails, none.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Result<T> {
        let outcome = self.write_contents(work);
        self.writes.fetch_add(1, Ordering::SeqCst);
        outcome
    }

    /// As [`Metastore::write`], for what can change nobody's rights.
    pub(crate) fn write_contents<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Result<T> {
        Ok(transact(&mut self.writer.lock(), TransactionBehavior::Immediate, work)?)
    }
}

fn refuse_unfinished_backup(directory: &Path) -> Result<()> {
    if directory.join(UNFINISHED_BACKUP_FILE).exists() {
        return Err(Error::invalid(format!("{directory:?} is a backup that has not finished"))
            .with_hint("Use another backup. If this one was interrupted, delete it."));
    }
    Ok(())
}

fn connect(path: &Path) -> Outcome<Connection> {
    Ok(Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?)
}

fn transact<T>(
    connection: &mut Connection,
    behavior: TransactionBehavior,
    work: impl FnOnce(&Connection) -> Outcome<T>,
) -> Outcome<T> {
    let transaction = connection.transaction_with_behavior(behavior)?;
    let value = work(&transaction)?;
    transaction.commit()?;
    Ok(value)
}

/// Queries by the shape of their answer, through the connection's statement cache.
pub(crate) trait Select {
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Outcome<T>,
    ) -> Outcome<Vec<T>>;

    /// The row of a query that gives at most one.
    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Outcome<Vec<T>> {
        self.all(sql, params, |row| Ok(row.get(0)?))
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Outcome<Option<T>> {
        Ok(self.column(sql, params)?.pop())
    }

    fn pairs(&self, sql: &str, params: impl Params) -> Outcome<Vec<(String, String)>> {
        self.all(sql, params, |row| Ok(row.try_into()?))
    }

    fn exists(&self, sql: &str, params: impl Params) -> Outcome<bool> {
        Ok(self.one(sql, params, |_| Ok(()))?.is_some())
    }
}

impl Select for Connection {
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        self.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }
}
