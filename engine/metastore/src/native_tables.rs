//! The names and owners of Skein's own tables.

use rusqlite::Connection;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile};
use crate::{DataFile, Metastore, View, native_files, schemas, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeTableId(pub(crate) i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeTable {
    pub id: NativeTableId,
    pub definition: NativeTableDefinition,
    pub is_external: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeTableDefinition {
    pub schema: String,
    pub name: String,
    pub owner: String,
    /// In the engine's encoding. Empty for a view, and for an external table that infers them.
    pub columns: Vec<u8>,
    pub view: Option<View>,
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
    /// passes it. Returns the paths of its files, for the caller to delete.
    pub fn replace_native_table(
        &self,
        definition: &NativeTableDefinition,
        files: &[DataFile],
        may_drop: impl FnOnce(&NativeTableDefinition) -> Result<()>,
    ) -> Result<Vec<String>> {
        self.write(|db| {
            let replaced = match find(db, &definition.schema, &definition.name)? {
                Some(old) => {
                    may_drop(&old.definition)?;
                    delete(db, old.id)?
                }
                None => Vec::new(),
            };
            insert(db, definition, files).map(|_| replaced)
        })
    }

    /// A table without its file list, which may be long.
    pub fn native_table(&self, schema: &str, name: &str) -> Result<Option<NativeTable>> {
        self.read(|db| find(db, schema, name))
    }

    pub fn native_table_names(&self, schema: &str) -> Result<Vec<String>> {
        self.read(|db| db.column("SELECT name FROM native_tables WHERE schema = ? ORDER BY name", [schema]))
    }

    /// It keeps its grants. Views go on reading whatever has the old name.
    pub fn rename_native_table(&self, id: NativeTableId, new_name: &str) -> Result<()> {
        self.write(|db| {
            let (schema, name) = require(db, id)?;
            refuse_taken(db, &schema, new_name)?;
            db.execute("UPDATE native_tables SET name = ? WHERE id = ?", (new_name, id.0))?;
            let sql = "UPDATE grants SET name = ? WHERE (kind, schema, name) = ('table', ?, ?)";
            Ok(db.execute(sql, [new_name, &schema, &name]).map(drop)?)
        })
    }

    /// Drops a table and returns the paths of its files, for the caller to delete.
    pub fn drop_native_table(&self, id: NativeTableId) -> Result<Vec<String>> {
        self.write(|db| {
            require(db, id)?;
            delete(db, id)
        })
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
    refuse_taken(db, schema, name)?;
    db.execute(
        "INSERT INTO native_tables (schema, name, owner, columns, view) VALUES (?, ?, ?, ?, ?)",
        (schema, name, owner, columns, view.as_ref().map(serde_json::to_string).transpose()?),
    )?;
    let id = NativeTableId(db.last_insert_rowid());
    native_files::insert(db, id, files)?;
    Ok(id)
}

fn refuse_taken(db: &Connection, schema: &str, name: &str) -> Outcome<()> {
    let Some(taken) = find(db, schema, name)? else { return Ok(()) };
    let kind = if taken.definition.view.is_some() { "view" } else { "table" };
    Err(Error::already_exists(format!("{kind} {name:?} already exists")).into())
}

/// Returns the paths of their files.
pub(crate) fn delete_all_in(db: &Connection, schema: &str) -> Outcome<Vec<String>> {
    let ids = db.column("SELECT id FROM native_tables WHERE schema = ?", [schema])?;
    Ok(ids.into_iter().map(|id| delete(db, NativeTableId(id))).collect::<Outcome<Vec<_>>>()?.concat())
}

fn delete(db: &Connection, id: NativeTableId) -> Outcome<Vec<String>> {
    let paths = db.column("SELECT path FROM native_files WHERE native_table = ? ORDER BY id", [id.0])?;
    db.execute("DELETE FROM native_tables WHERE id = ?", [id.0])?;
    Ok(paths)
}

fn find(db: &Connection, schema: &str, name: &str) -> Outcome<Option<NativeTable>> {
    let sql = "SELECT *, id IN (SELECT id FROM external_tables) AS is_external FROM native_tables WHERE schema = ? AND name = ?";
    db.one(sql, [schema, name], |row| {
        Ok(NativeTable {
            is_external: row.get("is_external")?,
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

/// The schema and the name of a table that must still exist.
fn require(db: &Connection, id: NativeTableId) -> Outcome<(String, String)> {
    let found = db.pairs("SELECT schema, name FROM native_tables WHERE id = ?", [id.0])?.pop();
    Ok(found.ok_or_else(|| dropped_meanwhile("table"))?)
}
