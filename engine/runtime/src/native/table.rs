//! One native table, through the connector contract.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use skein_api::{
    BatchStream, Declaration, PinnedTable, Result, Scan, ScanRequest, Table, TableEditor, TableWriter,
};
use skein_files::{DataFile, DeletedRows, Mapping};
use skein_metastore::{self as stored, Contents};

use super::editor::Editor;
use super::folder::Files;
use super::forms::enforce;
use super::ledger::{Ledger, altered_meanwhile};
use super::shape::Shape;

#[derive(Clone)]
pub(crate) struct OpenNativeTable {
    pub(super) ledger: Arc<Ledger>,
    /// As they were when it was opened, encoded and not.
    pub(super) columns: Arc<Vec<u8>>,
    pub(super) shape: Arc<Shape>,
}

impl OpenNativeTable {
    pub(super) fn new(ledger: Arc<Ledger>, columns: Vec<u8>) -> Result<Self> {
        Ok(Self { ledger, shape: Arc::new(Shape::decode(&columns)?), columns: Arc::new(columns) })
    }
}

#[async_trait]
impl Table for OpenNativeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.shape.schema)
    }

    fn declaration(&self, column: &str) -> Declaration {
        self.shape.declaration(column)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let (columns, files) = self.ledger.snapshot().await?;
        if columns != *self.columns && !self.shape.can_read(&Shape::decode(&columns)?) {
            return Err(altered_meanwhile());
        }
        Ok(Arc::new(PinnedFiles {
            mapping: self.shape.mapping.clone(),
            list: data_files(&files.list)?,
            _held: files,
        }))
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Ok(Arc::new(self.clone()))
    }

    fn editor(&self) -> Result<Arc<dyn TableEditor>> {
        Ok(Arc::new(Editor::new(self.clone())))
    }
}

#[async_trait]
impl TableWriter for OpenNativeTable {
    async fn append(&self, rows: BatchStream) -> Result<u64> {
        let new = self.ledger.folder.write(&self.shape, enforce(&self.shape, rows)?).await?;
        let (columns, list, count) = (Arc::clone(&self.columns), new.list.clone(), new.rows());
        let add = move |contents: &mut Contents| {
            if contents.columns != *columns {
                return Err(altered_meanwhile());
            }
            contents.files.extend(list);
            Ok(())
        };
        self.ledger.commit(None, new, add).await.map(|()| count)
    }
}

pub(super) fn data_files(files: &[stored::DataFile]) -> Result<Vec<DataFile>> {
    let data_file = |file: &stored::DataFile| {
        Ok(DataFile {
            location: file.path.clone(),
            size: file.size,
            rows: Some(file.rows),
            deleted: DeletedRows::decode(&file.deleted)?,
            // No name is ever used for a second file.
            stamp: Some(0),
            ..DataFile::default()
        })
    };
    files.iter().map(data_file).collect()
}

pub(super) struct PinnedFiles {
    pub(super) mapping: Mapping,
    pub(super) list: Vec<DataFile>,
    pub(super) _held: Files,
}

impl PinnedFiles {
    fn rows(&self) -> u64 {
        self.list.iter().filter_map(DataFile::live_rows).sum()
    }
}

#[async_trait]
impl PinnedTable for PinnedFiles {
    fn version(&self) -> String {
        format!("{} rows in {} files", self.rows(), self.list.len())
    }

    fn row_count(&self) -> Precision<usize> {
        usize::try_from(self.rows()).map_or(Precision::Absent, Precision::Exact)
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        skein_files::plan_scan(&self.mapping, self.list.clone(), request)
    }
}
