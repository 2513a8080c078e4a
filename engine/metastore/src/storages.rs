//! Storages: named credentials for an object store.

use rusqlite::{Connection, Row};
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile, refuse_dependants, require_unchanged};
use crate::{Metastore, Object, ObjectKind, StoredOption, options, schemas, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StorageId(pub(crate) i64);

#[derive(Clone, Debug)]
pub struct Storage {
    pub id: StorageId,
    /// A handle opened from the definition is good while the id and this stay the same.
    pub revision: i64,
    pub definition: StorageDefinition,
}

#[derive(Clone, Debug)]
pub struct StorageDefinition {
    pub schema: String,
    pub name: String,
    pub owner: String,
    /// The word after `TYPE =`.
    pub kind: String,
    pub options: Vec<StoredOption>,
}

impl StorageDefinition {
    pub fn object(&self) -> Object {
        Object::new(ObjectKind::Storage, &self.schema, &self.name)
    }
}

impl Metastore {
    pub fn create_storage(&self, definition: &StorageDefinition) -> Result<StorageId> {
        let StorageDefinition { schema, name, owner, kind, options } = definition;
        self.write(|db| {
            schemas::require(db, schema)?;
            users::require(db, owner)?;
            if db.exists("SELECT 1 FROM storages WHERE schema = ? AND name = ?", [schema, name])? {
                return Err(Error::already_exists(format!("storage {name:?} already exists")).into());
            }
            db.execute(
                "INSERT INTO storages (schema, name, owner, kind, options) VALUES (?, ?, ?, ?, ?)",
                (schema, name, owner, kind, options::encode(options, &self.cipher)?),
            )?;
            Ok(StorageId(db.last_insert_rowid()))
        })
    }

    pub fn storage(&self, schema: &str, name: &str) -> Result<Option<Storage>> {
        let sql = "SELECT * FROM storages WHERE schema = ? AND name = ?";
        self.read(|db| db.one(sql, [schema, name], |row| self.read_storage(row)))
    }

    pub fn storage_by_id(&self, id: StorageId) -> Result<Option<Storage>> {
        self.read(|db| db.one("SELECT * FROM storages WHERE id = ?", [id.0], |row| self.read_storage(row)))
    }

    /// Those of every schema, in order of name.
    pub fn storages(&self) -> Result<Vec<Storage>> {
        self.read(|db| {
            db.all("SELECT * FROM storages ORDER BY name, schema", [], |row| self.read_storage(row))
        })
    }

    /// Stores its options, unless it has changed since it was read.
    pub fn alter_storage(&self, storage: &Storage) -> Result<()> {
        self.write(|db| {
            let sql =
                "UPDATE storages SET options = ?, revision = revision + 1 WHERE id = ? AND revision = ?";
            let options = options::encode(&storage.definition.options, &self.cipher)?;
            require_unchanged("storage", db.execute(sql, (options, storage.id.0, storage.revision))?)
        })
    }

    /// Drops a storage that no catalog refers to.
    pub fn drop_storage(&self, id: StorageId) -> Result<()> {
        self.write(|db| {
            let name = require(db, id)?;
            let catalogs =
                db.pairs("SELECT 'catalog', name FROM catalogs WHERE storage = ? ORDER BY name", [id.0])?;
            refuse_dependants(&format!("storage {name:?}"), &catalogs)?;
            db.execute("DELETE FROM storages WHERE id = ?", [id.0])?;
            Ok(())
        })
    }

    fn read_storage(&self, row: &Row<'_>) -> Outcome<Storage> {
        Ok(Storage {
            id: StorageId(row.get("id")?),
            revision: row.get("revision")?,
            definition: StorageDefinition {
                schema: row.get("schema")?,
                name: row.get("name")?,
                owner: row.get("owner")?,
                kind: row.get("kind")?,
                options: options::decode(&row.get::<_, String>("options")?, &self.cipher)?,
            },
        })
    }
}

/// The name of a storage that must still exist.
pub(crate) fn require(db: &Connection, id: StorageId) -> Outcome<String> {
    Ok(db
        .value("SELECT name FROM storages WHERE id = ?", [id.0])?
        .ok_or_else(|| dropped_meanwhile("storage"))?)
}
