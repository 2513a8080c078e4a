//! A small map that is private to one catalog and dropped with it. Values are not encrypted.

use rusqlite::Connection;
use skein_error::Result;

use crate::database::Select;
use crate::failure::Outcome;
use crate::{CatalogId, Metastore, catalogs};

impl Metastore {
    pub fn state(&self, catalog: CatalogId, key: &str) -> Result<Option<String>> {
        self.read(|db| get(db, catalog, key))
    }

    /// The entries whose key starts with `prefix`, in key order.
    pub fn list_state(&self, catalog: CatalogId, prefix: &str) -> Result<Vec<(String, String)>> {
        self.read(|db| {
            catalogs::require(db, catalog)?;
            // No UTF-8 text holds the byte FF, so it sorts after whatever may follow the prefix.
            db.pairs(
                "SELECT key, value FROM catalog_state
                 WHERE catalog = ?1 AND key >= ?2 AND key < ?2 || x'FF' ORDER BY key",
                (catalog.0, prefix),
            )
        })
    }

    /// Replaces `expected` by `new`, where `None` is absence. Returns false, having changed
    /// nothing, if the key held anything else.
    pub fn compare_and_set_state(
        &self,
        catalog: CatalogId,
        key: &str,
        expected: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool> {
        self.write(|db| {
            if get(db, catalog, key)?.as_deref() != expected {
                return Ok(false);
            }
            match new {
                Some(value) => db.execute(
                    "INSERT OR REPLACE INTO catalog_state (catalog, key, value) VALUES (?, ?, ?)",
                    (catalog.0, key, value),
                )?,
                None => {
                    db.execute("DELETE FROM catalog_state WHERE catalog = ? AND key = ?", (catalog.0, key))?
                }
            };
            Ok(true)
        })
    }
}

fn get(db: &Connection, catalog: CatalogId, key: &str) -> Outcome<Option<String>> {
    catalogs::require(db, catalog)?;
    db.value("SELECT value FROM catalog_state WHERE catalog = ? AND key = ?", (catalog.0, key))
}
