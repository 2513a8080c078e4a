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
    /// The catalog that keeps the past of its tables.
    pub link: Option<CatalogId>,
    pub options: Vec<StoredOption>,
}

impl CatalogDefinition {
    pub fn object(&self) -> Object {
        Object::new(ObjectKind::Catalog, &self.schema, &self.name)
    }
}

impl Metastore {
    pub fn create_catalog(&self, definition: &CatalogDefinition) -> Result<CatalogId> {
        let CatalogDefinition { schema, name, owner, kind, storage, link, options } = definition;
        self.write(|db| {
            schemas::require(db, schema)?;
            users::require(db, owner)?;
            if let Some(storage) = storage {
                storages::require(db, *storage)?;
            }
            link.map(|link| require(db, link)).transpose()?;
            if let Some(home) = db.value::<String>("SELECT schema FROM catalogs WHERE name = ?", [name])? {
                let mut error = Error::already_exists(format!("catalog {name:?} already exists"));
                if home != *schema {
                    error = error.with_detail("A catalog's name is unique across all schemas.");
                }
                return Err(error.into());
            }
            let (storage, link) = (storage.map(|id| id.0), link.map(|id| id.0));
            db.execute(
                "INSERT INTO catalogs (schema, name, owner, kind, storage, link, options)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                (schema, name, owner, kind, storage, link, options::encode(options, &self.cipher)?),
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

    /// Stores its storage, its link and its options, unless it has changed since it was read.
    pub fn alter_catalog(&self, catalog: &Catalog) -> Result<()> {
        let Catalog { id, revision, definition: CatalogDefinition { storage, link, options, .. } } = catalog;
        self.write(|db| {
            storage.map(|storage| storages::require(db, storage)).transpose()?;
            link.map(|link| require(db, link)).transpose()?;
            let (storage, link) = (storage.map(|id| id.0), link.map(|id| id.0));
            let changed = db.execute(
                "UPDATE catalogs SET storage = ?, link = ?, options = ?, revision = revision + 1
                 WHERE id = ? AND revision = ?",
                (storage, link, options::encode(options, &self.cipher)?, id.0, revision),
            )?;
            require_unchanged("catalog", changed)
        })
    }

    /// Drops a catalog that has no registered table and that none is linked to, and its state with it.
    pub fn drop_catalog(&self, id: CatalogId) -> Result<()> {
        self.write(|db| {
            let name = require(db, id)?;
            let tables: Vec<_> = registered_tables::paths(db, id)?
                .iter()
                .map(|(namespace, name)| ("table".to_owned(), registered_tables::dotted(namespace, name)))
                .collect();
            refuse_dependants(&format!("catalog {name:?}"), &tables)?;
            let linked =
                db.pairs("SELECT 'catalog', name FROM catalogs WHERE link = ? ORDER BY name", [id.0])?;
            refuse_dependants(&format!("catalog {name:?}"), &linked)
                .map_err(|error| error.with_hint("Unlink those first, with USING CATALOG NULL."))?;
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
                link: row.get::<_, Option<i64>>("link")?.map(CatalogId),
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
