//! Views. Each is a native table with a query in place of files, and is found and dropped as one.

use serde::{Deserialize, Serialize};
use skein_error::Result;

use crate::database::Select;
use crate::failure::require_unchanged;
use crate::{Metastore, NativeTableId};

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
    /// Keeps the view's owner and its grants.
    pub fn replace_view(&self, id: NativeTableId, view: &View) -> Result<()> {
        self.write(|db| {
            let sql = "UPDATE native_tables SET view = ? WHERE id = ? AND view IS NOT NULL";
            require_unchanged("view", db.execute(sql, (serde_json::to_string(view)?, id.0))?)
        })
    }

    pub fn view_names(&self, schema: &str) -> Result<Vec<String>> {
        self.read(|db| {
            db.column("SELECT name FROM native_tables WHERE schema = ? AND view IS NOT NULL", [schema])
        })
    }
}
