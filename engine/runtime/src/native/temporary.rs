//! The tables that last for one session. Their files are like any others, but listed only in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use skein_api::{Error, Result, Table, TableWriter};
use skein_dialect::Name;
use skein_planner::{conform, pick};

use super::NewNativeTable;
use super::folder::Folder;
use super::table::{FileList, OpenNativeTable};

pub(crate) struct TemporaryTables {
    folder: Arc<Folder>,
    tables: Mutex<BTreeMap<String, OpenNativeTable>>,
}

impl TemporaryTables {
    pub(super) fn new(folder: Arc<Folder>) -> Self {
        Self { folder, tables: Mutex::default() }
    }

    /// Returns the number of rows.
    pub(crate) async fn create(&self, table: NewNativeTable) -> Result<u64> {
        let NewNativeTable { name, columns, mapping, rows, replaces } = table;
        let files = FileList::Temporary { files: Arc::default(), lease: self.folder.new_lease() };
        let table = OpenNativeTable::new(&columns, mapping, files, Arc::clone(&self.folder));
        let schema = table.schema();
        let written = table.append(rows.map(move |batch| conform(&batch?, &schema)).boxed()).await?;

        let mut tables = self.tables.lock();
        if !replaces && tables.contains_key(&name) {
            return Err(Error::already_exists(format!("table {name:?} already exists")));
        }
        tables.insert(name, table);
        Ok(written)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.tables.lock().keys().cloned().collect()
    }

    /// Whether the name means one of them, or is torn between several.
    pub(crate) fn answers_to(&self, name: &Name) -> bool {
        !matches!(pick("table", name, self.tables.lock().keys(), |name| name), Ok(None))
    }

    pub(crate) fn open_table(&self, name: &str) -> Option<Arc<dyn Table>> {
        self.tables.lock().get(name).map(|table| Arc::new(table.clone()) as _)
    }

    /// Returns whether there was such a table.
    pub(crate) fn drop_table(&self, name: &str) -> bool {
        self.tables.lock().remove(name).is_some()
    }
}
