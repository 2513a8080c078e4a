//! Catalogs: named sources.

use rusqlite::{Connection, Row};
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile, refuse_dependants, require_unchanged};
use crate::{
    Metastore, Object, ObjectKind, StorageId, StoredOption, options, registered_tables, schemas, storages,
    users,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CatalogId(pub(crate) i64);

#[derive(Clone, Debug)]
pub struct Catalog {
    pub id: CatalogId,
    /// A handle opened from the definition is good while the id, this and its storage's revision
    /// stay the same.
    pub revision: i64,
    pub definition: CatalogDefinition,
}

#[derive(Clone, Debug)]
pub struct CatalogDefinition {
    pub schema: String,
    /// Unique across schemas, because clients name a catalog without its schema.
    pub name: String,
    pub owner: String,
    /// The connector's keyword.
    pub kind: String,
    pub storage: Option<StorageId>,
    pub options: Vec<StoredOption>,
}

impl CatalogDefinition {
    pub fn object(&self) -> Object {
        Object::new(ObjectKind::Catalog, &self.schema, &self.name)
    }
}

impl Metastore {
    pub fn create_catalog(&self, definition: &CatalogDefinition) -> Result<CatalogId> {
        let CatalogDefinition { schema, name, owner, kind, storage, options } = definition;
        self.write(|db| {
            schemas::require(db, schema)?;
            users::require(db, owner)?;
            if let Some(storage) = storage {
                storages::require(db, *storage)?;
            }
            if let Some(home) = db.value::<String>("SELECT schema FROM catalogs WHERE name = ?", [name])? {
                let mut error = Error::already_exists(format!("catalog {name:?} already exists"));
                if home != *schema {
                    error = error.with_detail("A catalog's name is unique across all schemas.");
                }
                return Err(error.into());
            }
            db.execute(
                "INSERT INTO catalogs (schema, name, owner, kind, storage, options) VALUES (?, ?, ?, ?, ?, ?)",
                (schema, name, owner, kind, storage.map(|id| id.0), options::encode(options, &self.cipher)?),
            )?;
            Ok(CatalogId(db.last_insert_rowid()))
        })
    }

    pub fn catalog(&self, name: &str) -> Result<Option<Catalog>> {
        self.read(|db| db.one("SELECT * FROM catalogs WHERE name = ?", [name], |row| self.read_catalog(row)))
    }

    /// Those of every schema, in order of name.
    pub fn catalogs(&self) -> Result<Vec<Catalog>> {
        self.read(|db| db.all("SELECT * FROM catalogs ORDER BY name", [], |row| self.read_catalog(row)))
    }

    /// Stores its storage and its options, unless it has changed since it was read.
    pub fn alter_catalog(&self, catalog: &Catalog) -> Result<()> {
        let Catalog { id, revision, definition: CatalogDefinition { storage, options, .. } } = catalog;
        self.write(|db| {
            storage.map(|storage| storages::require(db, storage)).transpose()?;
            let changed = db.execute(
                "UPDATE catalogs SET storage = ?, options = ?, revision = revision + 1 WHERE id = ? AND revision = ?",
                (storage.map(|id| id.0), options::encode(options, &self.cipher)?, id.0, revision),
            )?;
            require_unchanged("catalog", changed)
        })
    }

    /// Drops a catalog that has no registered table, and its state with it.
    pub fn drop_catalog(&self, id: CatalogId) -> Result<()> {
        self.write(|db| {
            let name = require(db, id)?;
            let tables: Vec<_> = registered_tables::paths(db, id)?
                .iter()
                .map(|(namespace, name)| ("table".to_owned(), registered_tables::dotted(namespace, name)))
                .collect();
            refuse_dependants(&format!("catalog {name:?}"), &tables)?;
            db.execute("DELETE FROM catalogs WHERE id = ?", [id.0])?;
            Ok(())
        })
    }

    fn read_catalog(&self, row: &Row<'_>) -> Outcome<Catalog> {
        Ok(Catalog {
            id: CatalogId(row.get("id")?),
            revision: row.get("revision")?,
            definition: CatalogDefinition {
                schema: row.get("schema")?,
                name: row.get("name")?,
                owner: row.get("owner")?,
                kind: row.get("kind")?,
                storage: row.get::<_, Option<i64>>("storage")?.map(StorageId),
                options: options::decode(&row.get::<_, String>("options")?, &self.cipher)?,
            },
        })
    }
}

/// The name of a catalog that must still exist.
pub(crate) fn require(db: &Connection, id: CatalogId) -> Outcome<String> {
    Ok(db
        .value("SELECT name FROM catalogs WHERE id = ?", [id.0])?
        .ok_or_else(|| dropped_meanwhile("catalog"))?)
}
