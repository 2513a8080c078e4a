//! The tables of a source that were created or refreshed here. Only listings use them.

use skein_error::Result;

use crate::database::Select;
use crate::{CatalogId, Metastore, catalogs};

impl Metastore {
    pub fn note_table(&self, catalog: CatalogId, path: &[String]) -> Result<()> {
        self.write(|db| {
            catalogs::require(db, catalog)?;
            let sql = "INSERT OR IGNORE INTO noted_tables (catalog, path) VALUES (?, ?)";
            db.execute(sql, (catalog.0, serde_json::to_string(path)?))?;
            Ok(())
        })
    }

    /// Returns whether it had been noted.
    pub fn forget_table(&self, catalog: CatalogId, path: &[String]) -> Result<bool> {
        self.write(|db| {
            let sql = "DELETE FROM noted_tables WHERE catalog = ? AND path = ?";
            Ok(db.execute(sql, (catalog.0, serde_json::to_string(path)?))? > 0)
        })
    }

    /// Each table's number, and its namespace followed by its name.
    pub fn noted_tables(&self, catalog: CatalogId) -> Result<Vec<(i64, Vec<String>)>> {
        self.read(|db| {
            db.all("SELECT id, path FROM noted_tables WHERE catalog = ? ORDER BY path", [catalog.0], |row| {
                Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?))
            })
        })
    }
}
