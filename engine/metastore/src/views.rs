//! Views. Each is a native table with a query in place of files, and is found and dropped as one.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use skein_error::Result;

use crate::database::Select;
use crate::failure::{Outcome, require_unchanged};
use crate::{Metastore, NativeTableDefinition, NativeTableId, Object, native_tables};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// With every table named in full.
    pub query: String,
    /// What the query called its columns when the view was made.
    pub outputs: Vec<String>,
    /// What the view calls them.
    pub columns: Vec<String>,
}

impl Metastore {
    /// `reads` are the tables, views and catalogs that its query names.
    pub fn create_view(&self, definition: &NativeTableDefinition, reads: &[Object]) -> Result<()> {
        self.write(|db| note_reads(db, native_tables::insert(db, definition, &[])?, reads))
    }

    /// Keeps the view's owner and its grants.
    pub fn replace_view(&self, id: NativeTableId, view: &View, reads: &[Object]) -> Result<()> {
        self.write(|db| {
            let sql = "UPDATE native_tables SET view = ? WHERE id = ? AND view IS NOT NULL";
            require_unchanged("view", db.execute(sql, (serde_json::to_string(view)?, id.0))?)?;
            note_reads(db, id, reads)
        })
    }

    /// Whether something that a view reads was dropped, and its name taken by a user who is neither
    /// its old owner, the view's owner nor a superuser.
    pub fn reads_impostor(&self, view: NativeTableId) -> Result<bool> {
        self.read(|db| {
            // One at a time: to join `objects`, SQLite would read all of it.
            let impostor = "SELECT 1 FROM objects o JOIN users u ON u.name = o.owner
                            WHERE o.kind = ? AND o.schema = ? AND o.name = ? AND o.owner IS NOT ? AND NOT u.superuser
                              AND o.owner <> (SELECT owner FROM native_tables WHERE id = ?)";
            let found = db.all("SELECT * FROM view_reads WHERE view = ?", [view.0], |row| {
                let (read, owner): (_, Option<String>) = (Object::read(row)?, row.get("owner")?);
                db.exists(impostor, (read.kind.word(), &read.schema, &read.name, owner, view.0))
            })?;
            Ok(found.contains(&true))
        })
    }

    pub fn view_names(&self, schema: &str) -> Result<Vec<String>> {
        self.read(|db| {
            db.column("SELECT name FROM native_tables WHERE schema = ? AND view IS NOT NULL", [schema])
        })
    }
}

fn note_reads(db: &Connection, view: NativeTableId, reads: &[Object]) -> Outcome<()> {
    db.execute("DELETE FROM view_reads WHERE view = ?", [view.0])?;
    for [kind, schema, name] in reads.iter().map(Object::key) {
        db.execute(
            "INSERT OR IGNORE INTO view_reads SELECT ?, * FROM objects WHERE kind = ? AND schema = ? AND name = ?",
            (view.0, kind, schema, name),
        )?;
    }
    Ok(())
}
