//! ORC files, to Arrow and back.
#![allow(unused_variables, clippy::todo)]

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use skein_error::Result;

/// The bytes of one file.
#[async_trait]
pub trait Fetch: Send + Sync {
    /// All of a range that lies within the file.
    async fn range(&self, range: Range<u64>) -> Result<Bytes>;
}

/// A file whose footer has been read.
pub struct OrcFile;

impl OrcFile {
    pub async fn open(bytes: Arc<dyn Fetch>, size: u64) -> Result<Self> {
        todo!()
    }

    pub fn schema(&self) -> SchemaRef {
        todo!()
    }

    /// The rows of the stripes that start within `part`, with the `columns` of [`OrcFile::schema`],
    /// which ascend. With no column, batches still count the rows.
    pub fn read(self, part: Range<u64>, columns: Vec<usize>, batch_size: usize) -> BoxStream<'static, Result<RecordBatch>> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Zlib,
    Snappy,
    Zstd,
}

/// Turns batches into the bytes of one file. No I/O.
pub struct OrcEncoder;

impl OrcEncoder {
    pub fn new(schema: &Schema, compression: Compression) -> Result<Self> {
        todo!()
    }

    /// Returns the next bytes of the file, which are none until a stripe is full.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        todo!()
    }

    /// Returns the last bytes of the file.
    pub fn finish(self) -> Result<Vec<u8>> {
        todo!()
    }
}
