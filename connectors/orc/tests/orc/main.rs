//! The writer and the reader, through the crate's public API.
#![allow(clippy::unwrap_used)]

mod damage;
mod foreign;
mod generate;
#[path = "../../src/proto.rs"]
#[allow(dead_code)]
mod proto;
mod round_trip;
mod scans;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use futures::executor::block_on;
use skein_error::Result;
use skein_orc::{Compression, Fetch, OrcEncoder, OrcFile};

const CODECS: [Compression; 4] =
    [Compression::None, Compression::Zlib, Compression::Snappy, Compression::Zstd];

/// A file in memory. It panics at a range outside itself, and remembers the others.
struct Memory {
    bytes: Bytes,
    requests: Mutex<Vec<Range<u64>>>,
}

#[async_trait]
impl Fetch for Memory {
    async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        self.requests.lock().unwrap().push(range.clone());
        Ok(self.bytes.slice(range.start as usize..range.end as usize))
    }
}

impl Memory {
    fn new(bytes: &[u8]) -> Arc<Self> {
        Arc::new(Self { bytes: Bytes::copy_from_slice(bytes), requests: Mutex::default() })
    }

    fn open(self: &Arc<Self>) -> Result<OrcFile> {
        block_on(OrcFile::open(self.clone(), self.bytes.len() as u64))
    }
}

fn one_column(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("a", array, true)]).unwrap()
}

fn write(batches: &[RecordBatch], compression: Compression, stripe_bytes: usize) -> Result<Vec<u8>> {
    let mut encoder = OrcEncoder::new(&batches[0].schema(), compression)?.with_stripe_bytes(stripe_bytes);
    let mut file = Vec::new();
    for batch in batches {
        file.extend(encoder.write(batch)?);
    }
    file.extend(encoder.finish()?);
    Ok(file)
}

fn scan(file: OrcFile, part: Range<u64>, columns: Vec<usize>, batch_size: usize) -> Result<Vec<RecordBatch>> {
    block_on(file.read(part, columns, batch_size).try_collect())
}

fn read(bytes: &[u8], batch_size: usize) -> Result<RecordBatch> {
    let file = Memory::new(bytes).open()?;
    let schema = file.schema();
    let batches = scan(file, 0..u64::MAX, (0..schema.fields().len()).collect(), batch_size)?;
    Ok(concat_batches(&schema, &batches).unwrap())
}
