//! One native table, through the connector contract.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use skein_api::{BatchStream, Error, PinnedTable, Result, Scan, ScanRequest, Table, TableWriter};
use skein_files::{DataFile, Mapping, decode_schema};
use skein_metastore::{NativeTable, NativeTableId};

use super::folder::{Folder, Lease};
use super::types;
use crate::store::Store;

#[derive(Clone)]
pub(super) struct OpenNativeTable {
    id: NativeTableId,
    schema_name: String,
    name: String,
    schema: SchemaRef,
    mapping: Arc<Mapping>,
    store: Store,
    folder: Arc<Folder>,
}

impl OpenNativeTable {
    pub(super) fn new(table: NativeTable, store: Store, folder: Arc<Folder>) -> Result<Self> {
        let NativeTable { id, definition } = table;
        let (stored, mapping) = decode_schema(&definition.columns)?;
        let schema = Arc::new(types::for_reading(&stored));
        Ok(Self {
            id,
            schema_name: definition.schema,
            name: definition.name,
            schema,
            mapping: Arc::new(mapping),
            store,
            folder,
        })
    }
}

#[async_trait]
impl Table for OpenNativeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let lease = self.folder.lease(self.id);
        let (schema, name) = (self.schema_name.clone(), self.name.clone());
        let snapshot = self.store.call(move |store| store.native_snapshot(&schema, &name)).await?;
        let Some((_, files)) = snapshot.filter(|(table, _)| table.id == self.id) else {
            return Err(Error::not_found(format!(
                "table {:?} was dropped as the statement began",
                self.name
            )));
        };
        Ok(Arc::new(PinnedFiles { mapping: Arc::clone(&self.mapping), files, _lease: lease }))
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl TableWriter for OpenNativeTable {
    async fn append(&self, rows: BatchStream) -> Result<u64> {
        let id = self.id;
        self.folder
            .write(&self.schema, &self.mapping, rows, move |store, files| store.publish_files(id, files))
            .await
    }
}

struct PinnedFiles {
    mapping: Arc<Mapping>,
    files: Vec<skein_metastore::DataFile>,
    _lease: Arc<Lease>,
}

impl PinnedFiles {
    fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }
}

#[async_trait]
impl PinnedTable for PinnedFiles {
    fn version(&self) -> String {
        format!("{} rows in {} files", self.rows(), self.files.len())
    }

    fn row_count(&self) -> Precision<usize> {
        usize::try_from(self.rows()).map_or(Precision::Absent, Precision::Exact)
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let files = self.files.iter().map(|file| DataFile {
            location: file.path.clone(),
            size: file.size,
            rows: Some(file.rows),
            constants: Vec::new(),
        });
        skein_files::plan_scan(&self.mapping, files.collect(), request)
    }
}
