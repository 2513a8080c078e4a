//! Skein's own tables: immutable Parquet files, listed in the metastore.
//!
//! A write makes its files durable and then publishes them in one transaction. Until then no reader
//! knows of them, and after a crash they are swept away.
//!
//! ```text
//! INSERT -----------------------------------------+
//! UPDATE, DELETE --editor--+                      +--> ledger --> the metastore, or a session's memory
//! merge -------------------+--draft--+--one turn--+
//! ALTER, TRUNCATE -------------------+  at a time
//! ```

mod alter;
mod draft;
mod editor;
mod folder;
mod forms;
mod ledger;
mod merge;
mod owners;
mod shape;
mod table;
mod temporary;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;
use std::sync::{Arc, Weak};

use datafusion::execution::TaskContext;
use futures::StreamExt;
use parking_lot::Mutex;
use skein_api::{BatchStream, Result, SplitReader, TablePath};
use skein_metastore::{Metastore, NativeTable, NativeTableDefinition, NativeTableId};
use skein_planner::conform;
use tokio::runtime::Handle;

pub(crate) use self::alter::Alteration;
use self::folder::{Files, Folder};
pub(crate) use self::forms::Form;
use self::ledger::{Home, Ledger};
use self::owners::Owners;
pub(crate) use self::shape::{NewColumn, Shape, refuse_reserved_column};
pub(crate) use self::table::OpenNativeTable;
pub(crate) use self::temporary::TemporaryTables;
use crate::access::Rights;
use crate::home::may_drop_table;
use crate::store::Store;

/// A table that is about to be created, with the rows that it holds from its first moment.
pub(crate) struct NewNativeTable {
    pub(crate) name: String,
    pub(crate) shape: Shape,
    /// In any layout of the table's types.
    pub(crate) rows: BatchStream,
    /// Whether it takes the place of any table of its name, in the same step.
    pub(crate) replaces: bool,
}

pub(crate) struct NativeTables {
    folder: Arc<Folder>,
    store: Store,
    ledgers: Mutex<HashMap<NativeTableId, Weak<Ledger>>>,
    pub(crate) owners: Owners,
}

impl NativeTables {
    /// Blocks. Deletes every file that no table lists, and has `runtime` take up any merges that were due.
    pub(crate) fn open(
        store: Store,
        data_dir: &Path,
        task: Arc<TaskContext>,
        runtime: &Handle,
    ) -> Result<Self> {
        let folder = Arc::new(Folder::open(data_dir, &store.blocking().live_paths()?, task)?);
        let tables = Self { folder, store, ledgers: Mutex::default(), owners: Owners::default() };
        tables
            .store
            .blocking()
            .tables_to_merge()?
            .into_iter()
            .for_each(|id| tables.ledger(id).merge_soon(runtime));
        Ok(tables)
    }

    /// For a new session.
    pub(crate) fn temporary_tables(&self) -> TemporaryTables {
        TemporaryTables::new(Arc::clone(&self.folder), self.store.clone())
    }

    /// Returns the number of rows.
    pub(crate) async fn create(
        &self,
        schema: String,
        creator: Arc<Rights>,
        table: NewNativeTable,
    ) -> Result<u64> {
        let NewNativeTable { name, shape, rows, replaces } = table;
        let definition = NativeTableDefinition {
            schema,
            name,
            owner: creator.user.clone(),
            columns: shape.encode()?,
            view: None,
        };
        let files = write_first_rows(&self.folder, &shape, rows).await?;
        let (count, list) = (files.rows(), files.list.clone());
        let create = move |store: &Metastore| {
            if replaces {
                store.replace_native_table(&definition, &list, |old| may_drop_table(&creator, old))
            } else {
                store.create_native_table(&definition, &list).map(|_| Vec::new())
            }
        };
        self.publish(files, create).await.map(|()| count)
    }

    pub(crate) async fn names(&self, namespace: &[String]) -> Result<Vec<String>> {
        let [schema] = namespace else { return Ok(Vec::new()) };
        let schema = schema.clone();
        self.store.call(move |store| store.native_table_names(&schema)).await
    }

    pub(crate) async fn find(&self, path: &TablePath) -> Result<Option<NativeTable>> {
        let [schema] = path.namespace.as_slice() else { return Ok(None) };
        let (schema, name) = (schema.clone(), path.name.clone());
        self.store.call(move |store| store.native_table(&schema, &name)).await
    }

    /// `None` for a view or an external table, which hold no rows.
    pub(crate) fn open_table(&self, table: NativeTable) -> Result<Option<OpenNativeTable>> {
        let NativeTable { id, definition, is_external } = table;
        (!is_external && definition.view.is_none())
            .then(|| OpenNativeTable::new(self.ledger(id), definition.columns))
            .transpose()
    }

    /// For temporary tables too.
    pub(crate) fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, Arc::clone(&self.folder.storage))
    }

    /// Drops a table or a view that `may_drop` passes. Returns whether there was one.
    pub(crate) async fn drop_table(
        &self,
        path: &TablePath,
        may_drop: impl FnOnce(&NativeTableDefinition) -> Result<()>,
    ) -> Result<bool> {
        let Some(NativeTable { id, definition, .. }) = self.find(path).await? else { return Ok(false) };
        may_drop(&definition)?;
        self.publish(Files::default(), move |store| store.drop_native_table(id)).await.map(|()| true)
    }

    pub(crate) async fn drop_schema(&self, name: String, cascade: bool) -> Result<()> {
        self.publish(Files::default(), move |store| store.drop_schema(&name, cascade)).await
    }

    /// See [`Folder::publish`].
    async fn publish(
        &self,
        new: Files,
        transaction: impl FnOnce(&Metastore) -> Result<Vec<String>> + Send + 'static,
    ) -> Result<()> {
        let folder = Arc::clone(&self.folder);
        self.store.call(move |store| folder.publish(&new, || transaction(store))).await
    }

    fn ledger(&self, id: NativeTableId) -> Arc<Ledger> {
        let mut ledgers = self.ledgers.lock();
        ledgers.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            forget_dropped(&mut ledgers);
            let ledger = Ledger::new(Arc::clone(&self.folder), self.store.clone(), Home::Metastore(id));
            ledgers.insert(id, Arc::downgrade(&ledger));
            ledger
        })
    }
}

/// Call it before each insertion. It looks only when the map is full, so the cost of each stays constant.
fn forget_dropped<K: Eq + Hash, V>(map: &mut HashMap<K, Weak<V>>) {
    if map.len() == map.capacity() {
        map.retain(|_, value| value.strong_count() > 0);
        map.shrink_to_fit();
        map.reserve(map.len());
    }
}

async fn write_first_rows(folder: &Folder, shape: &Shape, rows: BatchStream) -> Result<Files> {
    let schema = Arc::clone(&shape.schema);
    folder.write(shape, rows.map(move |batch| conform(&batch?, &schema)).boxed()).await
}
