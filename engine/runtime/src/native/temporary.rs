//! The tables that last for one session. Their files are like any others, but listed only in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_planner::pick;

use super::folder::Folder;
use super::ledger::{Home, Ledger};
use super::{NewNativeTable, OpenNativeTable, write_first_rows};
use crate::store::Store;

pub(crate) struct TemporaryTables {
    folder: Arc<Folder>,
    store: Store,
    tables: Mutex<BTreeMap<String, Arc<Ledger>>>,
}

impl TemporaryTables {
    pub(super) fn new(folder: Arc<Folder>, store: Store) -> Self {
        Self { folder, store, tables: Mutex::default() }
    }

    /// Returns the number of rows.
    pub(crate) async fn create(&self, table: NewNativeTable) -> Result<u64> {
        let NewNativeTable { name, shape, rows, replaces } = table;
        let files = write_first_rows(&self.folder, &shape, rows).await?;
        let (count, home) = (files.rows(), Home::Memory(Mutex::new((shape.encode()?, files))));

        let mut tables = self.tables.lock();
        if !replaces && tables.contains_key(&name) {
            return Err(taken(&name));
        }
        tables.insert(name, Ledger::new(Arc::clone(&self.folder), self.store.clone(), home));
        Ok(count)
    }

    pub(crate) fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        let mut tables = self.tables.lock();
        if tables.contains_key(new_name) {
            return Err(taken(new_name));
        }
        let table =
            tables.remove(name).ok_or_else(|| Error::not_found(format!("table {name:?} does not exist")))?;
        tables.insert(new_name.to_owned(), table);
        Ok(())
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.tables.lock().keys().cloned().collect()
    }

    /// Whether the name means one of them, or is torn between several.
    pub(crate) fn answers_to(&self, name: &Name) -> bool {
        !matches!(pick("table", name, self.tables.lock().keys(), |name| name), Ok(None))
    }

    pub(crate) async fn open_table(&self, name: &str) -> Result<Option<OpenNativeTable>> {
        let Some(ledger) = self.tables.lock().get(name).cloned() else { return Ok(None) };
        let (columns, _) = ledger.snapshot().await?;
        OpenNativeTable::new(ledger, columns).map(Some)
    }

    /// Returns whether there was such a table.
    pub(crate) fn drop_table(&self, name: &str) -> bool {
        self.tables.lock().remove(name).is_some()
    }
}

fn taken(name: &str) -> Error {
    Error::already_exists(format!("table {name:?} already exists"))
}
