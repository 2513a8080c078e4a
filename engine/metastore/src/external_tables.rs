//! External tables. Each is a native table with options in place of files, and is found and dropped as one.

use skein_error::Result;

use crate::database::Select;
use crate::failure::dropped_meanwhile;
use crate::{
    Metastore, NativeTableDefinition, NativeTableId, STAGING_SCHEMA, StoredOption, native_tables, options,
};

impl Metastore {
    pub fn create_external_table(
        &self,
        definition: &NativeTableDefinition,
        options: &[StoredOption],
    ) -> Result<()> {
        self.write(|db| {
            let id = native_tables::insert(db, definition, &[])?;
            let options = options::encode(options, &self.cipher)?;
            db.execute("INSERT INTO external_tables (id, options) VALUES (?, ?)", (id.0, options))?;
            Ok(())
        })
    }

    pub fn external_options(&self, id: NativeTableId) -> Result<Vec<StoredOption>> {
        self.read(|db| {
            let stored: Option<String> =
                db.value("SELECT options FROM external_tables WHERE id = ?", [id.0])?;
            options::decode(&stored.ok_or_else(|| dropped_meanwhile("table"))?, &self.cipher)
        })
    }

    pub fn external_table_names(&self, schema: &str) -> Result<Vec<String>> {
        self.read(|db| {
            db.column(
                "SELECT name FROM native_tables JOIN external_tables USING (id) WHERE schema = ?",
                [schema],
            )
        })
    }

    /// The options of them all, run together.
    pub fn all_external_options(&self) -> Result<Vec<StoredOption>> {
        self.read(|db| {
            let decode = |row: &rusqlite::Row<'_>| options::decode(&row.get::<_, String>(0)?, &self.cipher);
            Ok(db.all("SELECT options FROM external_tables", [], decode)?.concat())
        })
    }

    /// Drops the tables that last only until a restart.
    pub fn clear_staging(&self) -> Result<()> {
        self.write(|db| {
            Ok(db.execute("DELETE FROM native_tables WHERE schema = ?", [STAGING_SCHEMA]).map(drop)?)
        })
    }
}
