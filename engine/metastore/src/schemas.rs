//! Schemas: the homes of storages, catalogs and native tables.

use rusqlite::Connection;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, refuse_dependants};
use crate::{Metastore, native_tables, users};

/// The schema that exists from the start and cannot be dropped.
pub const PUBLIC_SCHEMA: &str = "public";

/// As [`PUBLIC_SCHEMA`], but kept for external tables.
pub const STAGING_SCHEMA: &str = "staging";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub name: String,
    /// `None` for the two that are older than any user.
    pub owner: Option<String>,
}

impl Metastore {
    pub fn create_schema(&self, name: &str, owner: &str) -> Result<()> {
        self.write(|db| {
            users::require(db, owner)?;
            if exists(db, name)? {
                return Err(Error::already_exists(format!("schema {name:?} already exists")).into());
            }
            db.execute("INSERT INTO schemas (name, owner) VALUES (?, ?)", [name, owner])?;
            Ok(())
        })
    }

    pub fn schema(&self, name: &str) -> Result<Option<Schema>> {
        let owner = self.read(|db| db.value("SELECT owner FROM schemas WHERE name = ?", [name]))?;
        Ok(owner.map(|owner| Schema { name: name.to_owned(), owner }))
    }

    pub fn schema_names(&self) -> Result<Vec<String>> {
        self.read(|db| db.column("SELECT name FROM schemas ORDER BY name", []))
    }

    /// Drops a schema, which must be empty but for the tables, views and types that `cascade` takes
    /// with it. Returns the paths of their files, for the caller to delete.
    pub fn drop_schema(&self, name: &str, cascade: bool) -> Result<Vec<String>> {
        if name == PUBLIC_SCHEMA || name == STAGING_SCHEMA {
            return Err(Error::invalid(format!("schema {name:?} cannot be dropped")));
        }
        self.write(|db| {
            require(db, name)?;
            let mut files = Vec::new();
            if cascade {
                files = native_tables::delete_all_in(db, name)?;
                db.execute("DELETE FROM types WHERE schema = ?", [name])?;
            }
            let contents = db.pairs(
                "SELECT 'catalog', name FROM catalogs WHERE schema = ?1
                 UNION ALL SELECT 'storage', name FROM storages WHERE schema = ?1
                 UNION ALL SELECT iif(view IS NULL, 'table', 'view'), name FROM native_tables WHERE schema = ?1
                 UNION ALL SELECT 'type', name FROM types WHERE schema = ?1
                 ORDER BY 1, 2",
                [name],
            )?;
            refuse_dependants(&format!("schema {name:?}"), &contents)?;
            db.execute("DELETE FROM schemas WHERE name = ?", [name])?;
            Ok(files)
        })
    }
}

pub(crate) fn require(db: &Connection, name: &str) -> Outcome<()> {
    if exists(db, name)? {
        Ok(())
    } else {
        Err(Error::not_found(format!("schema {name:?} does not exist")).into())
    }
}

fn exists(db: &Connection, name: &str) -> Outcome<bool> {
    db.exists("SELECT 1 FROM schemas WHERE name = ?", [name])
}
