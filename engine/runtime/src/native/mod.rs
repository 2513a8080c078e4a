//! Skein's own tables: immutable Parquet files, listed in the metastore.
//!
//! A write makes its files durable and then publishes them in one transaction. Until then no reader
//! knows of them, and after a crash they are swept away.

mod folder;
mod table;
mod temporary;
mod types;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use futures::StreamExt;
use skein_api::{BatchStream, Result, SplitReader, Table, TablePath};
use skein_files::{Mapping, decode_schema, encode_schema};
use skein_metastore::{DataFile, Metastore, NativeTable, NativeTableDefinition};
use skein_planner::conform;

use self::folder::Folder;
use self::table::{FileList, OpenNativeTable};
pub(crate) use self::temporary::TemporaryTables;
use crate::access::Rights;
use crate::home::may_drop_table;
use crate::store::Store;

/// A table that is about to be created, with the rows that it holds from its first moment.
pub(crate) struct NewNativeTable {
    name: String,
    columns: SchemaRef,
    mapping: Mapping,
    rows: BatchStream,
    /// Whether it takes the place of any table of its name, in the same step.
    replaces: bool,
}

impl NewNativeTable {
    pub(crate) fn new(name: String, columns: &Schema, rows: BatchStream, replaces: bool) -> Result<Self> {
        let columns = Arc::new(types::storable(columns)?);
        let stored = Arc::clone(&columns);
        let rows = rows.map(move |batch| conform(&batch?, &stored)).boxed();
        Ok(Self { name, mapping: Mapping::fresh(&columns), columns, rows, replaces })
    }
}

pub(crate) struct NativeTables {
    folder: Arc<Folder>,
    store: Store,
}

impl NativeTables {
    /// Deletes every file that is not among `live_files`.
    pub(crate) fn open(store: Store, data_dir: &Path, live_files: &HashSet<String>) -> Result<Self> {
        Ok(Self { folder: Arc::new(Folder::open(store.clone(), data_dir, live_files)?), store })
    }

    /// For a new session.
    pub(crate) fn temporary_tables(&self) -> TemporaryTables {
        TemporaryTables::new(Arc::clone(&self.folder))
    }

    /// Returns the number of rows.
    pub(crate) async fn create(
        &self,
        schema: String,
        creator: Arc<Rights>,
        table: NewNativeTable,
    ) -> Result<u64> {
        let NewNativeTable { name, columns, mapping, rows, replaces } = table;
        let definition = NativeTableDefinition {
            schema,
            name,
            owner: creator.user.clone(),
            columns: encode_schema(&columns, &mapping)?,
            view: None,
        };
        let folder = Arc::clone(&self.folder);
        let publish = move |store: &Metastore, files: &[DataFile]| {
            if !replaces {
                store.create_native_table(&definition, files)?;
            } else if let Some((replaced, its_files)) =
                store.replace_native_table(&definition, files, |old| may_drop_table(&creator, old))?
            {
                folder.lease(replaced).delete_when_released(its_files);
            }
            Ok(())
        };
        self.folder.write(&columns, &mapping, rows, publish).await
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

    pub(crate) async fn open_table(&self, path: &TablePath) -> Result<Option<Arc<dyn Table>>> {
        let found = self.find(path).await?.filter(|table| table.definition.view.is_none());
        let Some(NativeTable { id, definition }) = found else { return Ok(None) };
        let (columns, mapping) = decode_schema(&definition.columns)?;
        let files = FileList::Durable {
            store: self.store.clone(),
            id,
            schema: definition.schema,
            name: definition.name,
        };
        Ok(Some(Arc::new(OpenNativeTable::new(&columns, mapping, files, Arc::clone(&self.folder)))))
    }

    /// For temporary tables too.
    pub(crate) fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, self.folder.storage())
    }

    /// Drops a table or a view that `may_drop` passes. Returns whether there was one.
    pub(crate) async fn drop_table(
        &self,
        path: &TablePath,
        may_drop: impl FnOnce(&NativeTableDefinition) -> Result<()>,
    ) -> Result<bool> {
        let Some(NativeTable { id, definition }) = self.find(path).await? else { return Ok(false) };
        may_drop(&definition)?;
        let lease = self.folder.lease(id);
        self.store
            .call(move |store| store.drop_native_table(id).map(|files| lease.delete_when_released(files)))
            .await?;
        Ok(true)
    }
}
