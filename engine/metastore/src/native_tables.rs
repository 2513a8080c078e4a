//! Skein's own tables, each a list of immutable files.
//!
//! The engine makes a file durable and only then publishes it here. A crash between the two leaves
//! a file that no table lists, which [`Metastore::live_paths`] lets it find.

use std::collections::HashSet;

use rusqlite::Connection;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile};
use crate::{Metastore, View, schemas, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeTableId(pub(crate) i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeTable {
    pub id: NativeTableId,
    pub definition: NativeTableDefinition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeTableDefinition {
    pub schema: String,
    pub name: String,
    pub owner: String,
    /// In the engine's encoding. Empty for a view.
    pub columns: Vec<u8>,
    pub view: Option<View>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// Relative, so that the data directory can move, and unique among all tables' files.
    pub path: String,
    /// In bytes.
    pub size: u64,
    pub rows: u64,
}

impl Metastore {
    /// Creates a table that holds `files` from its first moment.
    pub fn create_native_table(
        &self,
        definition: &NativeTableDefinition,
        files: &[DataFile],
    ) -> Result<NativeTableId> {
        self.write(|db| insert(db, definition, files))
    }

    /// As [`Metastore::create_native_table`], first dropping any table of that name if `may_drop`
    /// passes it. Returns that table and the paths of its files, for the caller to delete.
    pub fn replace_native_table(
        &self,
        definition: &NativeTableDefinition,
        files: &[DataFile],
        may_drop: impl FnOnce(&NativeTableDefinition) -> Result<()>,
    ) -> Result<Option<(NativeTableId, Vec<String>)>> {
        self.write(|db| {
            let replaced = match find(db, &definition.schema, &definition.name)? {
                Some(old) => {
                    may_drop(&old.definition)?;
                    Some((old.id, delete(db, old.id)?))
                }
                None => None,
            };
            insert(db, definition, files).map(|_| replaced)
        })
    }

    /// A table without its file list, which may be long.
    pub fn native_table(&self, schema: &str, name: &str) -> Result<Option<NativeTable>> {
        self.read(|db| find(db, schema, name))
    }

    /// A table and its files, oldest first, as they were at one moment.
    pub fn native_snapshot(&self, schema: &str, name: &str) -> Result<Option<(NativeTable, Vec<DataFile>)>> {
        self.read(|db| {
            let Some(table) = find(db, schema, name)? else { return Ok(None) };
            let sql = "SELECT path, size, row_count FROM native_files WHERE native_table = ? ORDER BY id";
            let files = db.all(sql, [table.id.0], |row| {
                let (path, size, rows): (String, i64, i64) = row.try_into()?;
                Ok(DataFile { path, size: size.cast_unsigned(), rows: rows.cast_unsigned() })
            })?;
            Ok(Some((table, files)))
        })
    }

    pub fn native_table_names(&self, schema: &str) -> Result<Vec<String>> {
        self.read(|db| db.column("SELECT name FROM native_tables WHERE schema = ? ORDER BY name", [schema]))
    }

    /// Adds all of `files` to a table, or none. It is `NotFound` if the table has been dropped.
    pub fn publish_files(&self, id: NativeTableId, files: &[DataFile]) -> Result<()> {
        self.write(|db| {
            require(db, id)?;
            insert_files(db, id, files)
        })
    }

    /// Drops a table and returns the paths of its files, for the caller to delete.
    pub fn drop_native_table(&self, id: NativeTableId) -> Result<Vec<String>> {
        self.write(|db| {
            require(db, id)?;
            delete(db, id)
        })
    }

    /// The path of every file of every table.
    pub fn live_paths(&self) -> Result<HashSet<String>> {
        Ok(self.read(|db| db.column("SELECT path FROM native_files", []))?.into_iter().collect())
    }
}

pub(crate) fn insert(
    db: &Connection,
    definition: &NativeTableDefinition,
    files: &[DataFile],
) -> Outcome<NativeTableId> {
    let NativeTableDefinition { schema, name, owner, columns, view } = definition;
    schemas::require(db, schema)?;
    users::require(db, owner)?;
    if let Some(taken) = find(db, schema, name)? {
        let kind = if taken.definition.view.is_some() { "view" } else { "table" };
        return Err(Error::already_exists(format!("{kind} {name:?} already exists")).into());
    }
    db.execute(
        "INSERT INTO native_tables (schema, name, owner, columns, view) VALUES (?, ?, ?, ?, ?)",
        (schema, name, owner, columns, view.as_ref().map(serde_json::to_string).transpose()?),
    )?;
    let id = NativeTableId(db.last_insert_rowid());
    insert_files(db, id, files)?;
    Ok(id)
}

fn delete(db: &Connection, id: NativeTableId) -> Outcome<Vec<String>> {
    let paths = db.column("SELECT path FROM native_files WHERE native_table = ? ORDER BY id", [id.0])?;
    db.execute("DELETE FROM native_tables WHERE id = ?", [id.0])?;
    Ok(paths)
}

fn find(db: &Connection, schema: &str, name: &str) -> Outcome<Option<NativeTable>> {
    db.one("SELECT * FROM native_tables WHERE schema = ? AND name = ?", [schema, name], |row| {
        Ok(NativeTable {
            id: NativeTableId(row.get("id")?),
            definition: NativeTableDefinition {
                schema: row.get("schema")?,
                name: row.get("name")?,
                owner: row.get("owner")?,
                columns: row.get("columns")?,
                view: row
                    .get::<_, Option<String>>("view")?
                    .as_deref()
                    .map(serde_json::from_str)
                    .transpose()?,
            },
        })
    })
}

fn require(db: &Connection, id: NativeTableId) -> Outcome<()> {
    let exists = db.exists("SELECT 1 FROM native_tables WHERE id = ?", [id.0])?;
    if exists { Ok(()) } else { Err(dropped_meanwhile("table").into()) }
}

fn insert_files(db: &Connection, id: NativeTableId, files: &[DataFile]) -> Outcome<()> {
    let mut insert = db.prepare_cached(
        "INSERT INTO native_files (native_table, path, size, row_count) VALUES (?, ?, ?, ?)",
    )?;
    for file in files {
        insert.execute((id.0, &file.path, file.size.cast_signed(), file.rows.cast_signed()))?;
    }
    Ok(())
}
