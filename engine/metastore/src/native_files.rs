//! What a native table holds: its columns, and a list of immutable files.
//!
//! The engine makes a file durable and only then publishes it here. A crash between the two leaves
//! a file that no table lists, which [`Metastore::live_paths`] lets it find.

use std::collections::HashSet;

use rusqlite::Connection;
use skein_error::Result;

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile};
use crate::{Metastore, NativeTableId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// In the engine's encoding.
    pub columns: Vec<u8>,
    /// In the order of their rows.
    pub files: Vec<DataFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// Relative, so that the data directory can move, and unique among all tables' files.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// Deleted ones too.
    pub rows: u64,
    /// The positions of its deleted rows, in the engine's encoding. Empty if there are none.
    pub deleted: Vec<u8>,
}

impl Metastore {
    /// As they were at one moment. It is `NotFound` if the table has been dropped.
    pub fn contents(&self, id: NativeTableId) -> Result<Contents> {
        self.read(|db| contents(db, id))
    }

    /// Stores what `change` makes of a table's contents, with no other write in between.
    pub fn change_contents(
        &self,
        id: NativeTableId,
        change: impl FnOnce(&mut Contents) -> Result<()>,
    ) -> Result<()> {
        self.write_contents(|db| {
            let old = contents(db, id)?;
            let mut new = old.clone();
            change(&mut new)?;
            if new.columns != old.columns {
                db.execute("UPDATE native_tables SET columns = ? WHERE id = ?", (&new.columns, id.0))?;
            }
            // Most changes touch only the end of the list.
            let kept = old.files.iter().zip(&new.files).take_while(|(old, new)| old == new).count();
            for file in &old.files[kept..] {
                db.prepare_cached("DELETE FROM native_files WHERE path = ?")?.execute([&file.path])?;
            }
            insert(db, id, &new.files[kept..])
        })
    }

    /// The path of every file of every table.
    pub fn live_paths(&self) -> Result<HashSet<String>> {
        Ok(self.read(|db| db.column("SELECT path FROM native_files", []))?.into_iter().collect())
    }

    /// Those with several files, or with deleted rows.
    pub fn tables_to_merge(&self) -> Result<Vec<NativeTableId>> {
        let sql = "SELECT native_table FROM native_files GROUP BY 1 HAVING count(*) > 1 OR max(length(deleted)) > 0";
        let ids = self.read(|db| db.column(sql, []))?;
        Ok(ids.into_iter().map(NativeTableId).collect())
    }
}

pub(crate) fn insert(db: &Connection, id: NativeTableId, files: &[DataFile]) -> Outcome<()> {
    let mut insert = db.prepare_cached(
        "INSERT INTO native_files (native_table, path, size, row_count, deleted) VALUES (?, ?, ?, ?, ?)",
    )?;
    for DataFile { path, size, rows, deleted } in files {
        insert.execute((id.0, path, size.cast_signed(), rows.cast_signed(), deleted))?;
    }
    Ok(())
}

fn contents(db: &Connection, id: NativeTableId) -> Outcome<Contents> {
    let columns = db.value("SELECT columns FROM native_tables WHERE id = ?", [id.0])?;
    let sql = "SELECT path, size, row_count, deleted FROM native_files WHERE native_table = ? ORDER BY id";
    let files = db.all(sql, [id.0], |row| {
        let (path, size, rows, deleted): (_, i64, i64, _) = row.try_into()?;
        Ok(DataFile { path, size: size.cast_unsigned(), rows: rows.cast_unsigned(), deleted })
    })?;
    Ok(Contents { columns: columns.ok_or_else(|| dropped_meanwhile("table"))?, files })
}
