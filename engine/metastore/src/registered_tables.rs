//! Tables of a catalog whose definition is kept here, not in the source.

use rusqlite::Connection;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, dropped_meanwhile};
use crate::{CatalogId, Metastore, StoredOption, catalogs, options};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegisteredTableId(i64);

#[derive(Clone, Debug)]
pub struct RegisteredTable {
    pub id: RegisteredTableId,
    pub definition: RegisteredTableDefinition,
}

#[derive(Clone, Debug)]
pub struct RegisteredTableDefinition {
    pub catalog: CatalogId,
    pub namespace: Vec<String>,
    pub name: String,
    pub options: Vec<StoredOption>,
    /// The statement's column list, in the engine's encoding.
    pub declared_columns: Option<Vec<u8>>,
    /// What the connector learnt of the table, in the connector's encoding.
    pub shape: Vec<u8>,
}

impl Metastore {
    pub fn register_table(&self, definition: &RegisteredTableDefinition) -> Result<RegisteredTableId> {
        let RegisteredTableDefinition { catalog, namespace, name, options, declared_columns, shape } =
            definition;
        self.write(|db| {
            let catalog_name = catalogs::require(db, *catalog)?;
            let levels = serde_json::to_string(namespace)?;
            let sql = "SELECT 1 FROM registered_tables WHERE catalog = ? AND namespace = ? AND name = ?";
            if db.exists(sql, (catalog.0, &levels, name))? {
                let path = dotted(namespace, name);
                let message = format!("table {path:?} already exists in catalog {catalog_name:?}");
                return Err(Error::already_exists(message).into());
            }
            db.execute(
                "INSERT INTO registered_tables (catalog, namespace, name, options, declared_columns, shape)
                 VALUES (?, ?, ?, ?, ?, ?)",
                (catalog.0, levels, name, options::encode(options, &self.cipher)?, declared_columns, shape),
            )?;
            Ok(RegisteredTableId(db.last_insert_rowid()))
        })
    }

    pub fn registered_table(
        &self,
        catalog: CatalogId,
        namespace: &[String],
        name: &str,
    ) -> Result<Option<RegisteredTable>> {
        self.read(|db| {
            let sql = "SELECT * FROM registered_tables WHERE catalog = ? AND namespace = ? AND name = ?";
            db.one(sql, (catalog.0, serde_json::to_string(namespace)?, name), |row| {
                Ok(RegisteredTable {
                    id: RegisteredTableId(row.get("id")?),
                    definition: RegisteredTableDefinition {
                        catalog,
                        namespace: namespace.to_vec(),
                        name: name.to_owned(),
                        options: options::decode(&row.get::<_, String>("options")?, &self.cipher)?,
                        declared_columns: row.get("declared_columns")?,
                        shape: row.get("shape")?,
                    },
                })
            })
        })
    }

    /// The namespace and name of each table registered in a catalog, in order.
    pub fn registered_table_names(&self, catalog: CatalogId) -> Result<Vec<(Vec<String>, String)>> {
        self.read(|db| paths(db, catalog))
    }

    /// Keeps the table's catalog and name.
    pub fn alter_registered_table(
        &self,
        id: RegisteredTableId,
        new: &RegisteredTableDefinition,
    ) -> Result<()> {
        self.write(|db| {
            require_one(db.execute(
                "UPDATE registered_tables SET options = ?, declared_columns = ?, shape = ? WHERE id = ?",
                (options::encode(&new.options, &self.cipher)?, &new.declared_columns, &new.shape, id.0),
            )?)
        })
    }

    pub fn set_shape(&self, id: RegisteredTableId, shape: &[u8]) -> Result<()> {
        self.write(|db| {
            require_one(db.execute("UPDATE registered_tables SET shape = ? WHERE id = ?", (shape, id.0))?)
        })
    }

    /// Returns false, having changed nothing, unless the shape is `old` or `new` already.
    pub fn swap_shape(&self, id: RegisteredTableId, old: &[u8], new: &[u8]) -> Result<bool> {
        let sql = "UPDATE registered_tables SET shape = ?3 WHERE id = ?1 AND shape IN (?2, ?3)";
        self.write(|db| Ok(db.execute(sql, (id.0, old, new))? == 1))
    }

    pub fn drop_registered_table(&self, id: RegisteredTableId) -> Result<()> {
        self.write(|db| require_one(db.execute("DELETE FROM registered_tables WHERE id = ?", [id.0])?))
    }
}

pub(crate) fn paths(db: &Connection, catalog: CatalogId) -> Outcome<Vec<(Vec<String>, String)>> {
    let mut paths =
        db.all("SELECT namespace, name FROM registered_tables WHERE catalog = ?", [catalog.0], |row| {
            let (levels, name): (String, String) = row.try_into()?;
            Ok((serde_json::from_str(&levels)?, name))
        })?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn dotted(namespace: &[String], name: &str) -> String {
    namespace.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join(".")
}

fn require_one(rows_changed: usize) -> Outcome<()> {
    if rows_changed == 0 { Err(dropped_meanwhile("table").into()) } else { Ok(()) }
}
