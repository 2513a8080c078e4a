//! One native table, through the connector contract.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, PinnedTable, Result, Scan, ScanRequest, Table, TableWriter};
use skein_files::{DataFile, Mapping};
use skein_metastore::{self as stored, Metastore, NativeTableId};

use super::folder::{Folder, Lease};
use super::types;
use crate::store::Store;

/// Where the list of a table's files is kept.
#[derive(Clone)]
pub(super) enum FileList {
    Durable {
        store: Store,
        id: NativeTableId,
        schema: String,
        name: String,
    },
    /// Each file is doomed from the start, and goes when the table and its last reader have gone.
    Temporary {
        files: Arc<Mutex<Vec<stored::DataFile>>>,
        lease: Arc<Lease>,
    },
}

#[derive(Clone)]
pub(super) struct OpenNativeTable {
    schema: SchemaRef,
    mapping: Arc<Mapping>,
    files: FileList,
    folder: Arc<Folder>,
}

impl OpenNativeTable {
    pub(super) fn new(columns: &Schema, mapping: Mapping, files: FileList, folder: Arc<Folder>) -> Self {
        Self { schema: Arc::new(types::for_reading(columns)), mapping: Arc::new(mapping), files, folder }
    }
}

#[async_trait]
impl Table for OpenNativeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let (lease, files) = match self.files.clone() {
            FileList::Temporary { files, lease } => (lease, files.lock().clone()),
            FileList::Durable { store, id, schema, name } => {
                let lease = self.folder.lease(id);
                let list = move |store: &Metastore| match store.native_snapshot(&schema, &name)? {
                    Some((table, files)) if table.id == id => Ok(files),
                    _ => Err(Error::not_found(format!("table {name:?} was dropped as the statement began"))),
                };
                (lease, store.call(list).await?)
            }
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
        let list = self.files.clone();
        let publish = move |store: &Metastore, written: &[stored::DataFile]| match list {
            FileList::Durable { id, .. } => store.publish_files(id, written),
            FileList::Temporary { files, lease } => {
                lease.delete_when_released(written.iter().map(|file| file.path.clone()).collect());
                files.lock().extend_from_slice(written);
                Ok(())
            }
        };
        self.folder.write(&self.schema, &self.mapping, rows, publish).await
    }
}

struct PinnedFiles {
    mapping: Arc<Mapping>,
    files: Vec<stored::DataFile>,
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
