//! Skein's own tables: immutable Parquet files, listed in the metastore.
//!
//! A write makes its files durable and then publishes them in one transaction. Until then no reader
//! knows of them, and after a crash they are swept away.

mod folder;
mod table;
mod types;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use futures::StreamExt;
use skein_api::{BatchStream, Catalog, Error, Result, SplitReader, Table, TablePath, TableRequest};
use skein_files::{Mapping, encode_schema};
use skein_metastore::{NativeTable, NativeTableDefinition};
use skein_planner::conform;

use self::folder::Folder;
use self::table::OpenNativeTable;
use crate::store::Store;

pub(crate) struct NativeCatalog {
    folder: Arc<Folder>,
    store: Store,
}

impl NativeCatalog {
    /// Deletes every file that is not among `live_files`.
    pub(crate) fn open(store: Store, data_dir: &Path, live_files: &HashSet<String>) -> Result<Self> {
        Ok(Self { folder: Arc::new(Folder::open(store.clone(), data_dir, live_files)?), store })
    }

    /// Creates a table that holds `rows` from its first moment, and returns their number.
    pub(crate) async fn create(
        &self,
        schema: String,
        name: String,
        owner: String,
        columns: &Schema,
        rows: BatchStream,
    ) -> Result<u64> {
        let columns = Arc::new(types::storable(columns)?);
        let mapping = Mapping::fresh(&columns);
        let definition =
            NativeTableDefinition { schema, name, owner, columns: encode_schema(&columns, &mapping)? };
        let rows = rows.map({
            let columns = Arc::clone(&columns);
            move |batch| conform(&batch?, &columns)
        });
        let publish = move |store: &skein_metastore::Metastore, files: &[_]| {
            store.create_native_table(&definition, files).map(drop)
        };
        self.folder.write(&columns, &mapping, rows.boxed(), publish).await
    }

    pub(crate) async fn find(&self, path: &TablePath) -> Result<Option<NativeTable>> {
        let [schema] = path.namespace.as_slice() else { return Ok(None) };
        let (schema, name) = (schema.clone(), path.name.clone());
        self.store.call(move |store| store.native_table(&schema, &name)).await
    }

    async fn get(&self, path: &TablePath) -> Result<NativeTable> {
        self.find(path)
            .await?
            .ok_or_else(|| Error::not_found(format!("table {:?} does not exist", path.to_string())))
    }
}

#[async_trait]
impl Catalog for NativeCatalog {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        Ok(self
            .store
            .call(|store| store.schema_names())
            .await?
            .into_iter()
            .map(|schema| vec![schema])
            .collect())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let [schema] = namespace else { return Ok(Vec::new()) };
        let schema = schema.clone();
        self.store.call(move |store| store.native_table_names(&schema)).await
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let table = self.get(&request.path).await?;
        if request.version.is_some() {
            return Err(Error::unsupported(format!(
                "table {:?} keeps no past versions",
                request.path.to_string()
            )));
        }
        Ok(Arc::new(OpenNativeTable::new(table, self.store.clone(), Arc::clone(&self.folder))?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, self.folder.storage())
    }

    /// The files always go, once the statements that are reading them have ended.
    async fn drop_table(&self, path: &TablePath, _purge: bool) -> Result<()> {
        let id = self.get(path).await?.id;
        let lease = self.folder.lease(id);
        self.store
            .call(move |store| store.drop_native_table(id).map(|files| lease.delete_when_released(files)))
            .await
    }
}
