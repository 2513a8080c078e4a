//! The database at one moment, read beside the server that may be writing to it.

use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, not_ours};
use crate::format;

/// A read transaction, which ends when this is dropped.
pub(crate) struct Snapshot(Connection);

pub(crate) struct ListedFile {
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) table: String,
}

impl Snapshot {
    pub(crate) fn take(database: &Path) -> Result<Self> {
        let begin = || -> Outcome<Self> {
            let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            db.execute_batch("BEGIN")?;
            if format::version(&db)? == 0 { Err(not_ours().into()) } else { Ok(Self(db)) }
        };
        begin().map_err(|failure| Error::from(failure).context(format!("could not read {database:?}")))
    }

    /// The newest first, since those are the soonest merged.
    pub(crate) fn files(&self) -> Result<Vec<ListedFile>> {
        let sql = "SELECT path, size, schema || '.' || name
                   FROM native_files f JOIN native_tables t ON t.id = native_table ORDER BY f.id DESC";
        Ok(self.0.all(sql, [], |row| {
            let (path, size, table): (_, i64, _) = row.try_into()?;
            Ok(ListedFile { path, size: size.cast_unsigned(), table })
        })?)
    }

    pub(crate) fn catalogs_with_state(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM catalogs WHERE id IN (SELECT catalog FROM catalog_state) ORDER BY name";
        Ok(self.0.column(sql, [])?)
    }

    /// Fills an empty file, which the caller must sync. `VACUUM INTO` would take a later snapshot of its own.
    pub(crate) fn save(&self, file: &Path) -> Result<()> {
        self.save_to(file)
            .map_err(|failure| Error::from(failure).context(format!("could not write {file:?}")))
    }

    fn save_to(&self, file: &Path) -> Outcome<()> {
        let copy = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        copy.execute_batch("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; BEGIN")?;
        let definitions = "SELECT name, sql FROM sqlite_schema
                           WHERE (type = 'table') = ? AND name NOT GLOB 'sqlite_*' ORDER BY rowid";
        for (table, definition) in self.0.pairs(definitions, [true])? {
            copy.execute_batch(&definition)?;
            self.copy_rows(&table, &copy)?;
        }
        // The highest ids ever given, so that none is used again.
        copy.execute_batch("DELETE FROM sqlite_sequence")?;
        self.copy_rows("sqlite_sequence", &copy)?;
        for (_, definition) in self.0.pairs(definitions, [false])? {
            copy.execute_batch(&definition)?;
        }
        format::stamp(&copy, format::version(&self.0)?)?;
        Ok(copy.execute_batch("COMMIT")?)
    }

    fn copy_rows(&self, table: &str, copy: &Connection) -> Outcome<()> {
        let mut select = self.0.prepare(&format!("SELECT * FROM {table}"))?;
        let width = select.column_count();
        let mut insert =
            copy.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(", ")))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values = (0..width).map(|column| row.get(column)).collect::<Result<Vec<Value>, _>>()?;
            insert.execute(params_from_iter(values))?;
        }
        Ok(())
    }
}
