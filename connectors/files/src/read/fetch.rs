//! The bytes of one file: its footer first, then whatever the decoder asks for.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet};
use futures::future::{self, BoxFuture};
use futures::{FutureExt, TryFutureExt};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::{AsyncFileReader, MetadataFetch};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use skein_api::{Error, Located, ReadContext, Result, Storage, from_datafusion};
use skein_proto::files as proto;

use super::footer::with_bare_intervals;
use super::metrics::Metrics;
use super::unreadable;
use crate::DataFile;

/// The first request takes this much from the end: most footers and page indexes, and the whole of
/// a small file.
const TAIL_SIZE: u64 = 128 << 10;

/// A file whose footer has been read.
#[derive(Clone, Debug)]
pub(super) struct OpenFile {
    pub(super) split: Arc<proto::Split>,
    pub(super) footer: Arc<ParquetMetaData>,
    object: Arc<Object>,
}

impl OpenFile {
    pub(super) async fn open(
        split: proto::Split,
        storage: &dyn Storage,
        context: &ReadContext,
        metrics: &Metrics,
    ) -> Result<Self> {
        let located = storage.locate(&split.location)?;
        let (object, footer) =
            Object::open(located, split.size, &context.task, metrics.bytes_fetched.clone()).await?;
        let footer = with_bare_intervals(footer)?;
        metrics.splits_opened.add(1);
        Ok(Self { split: Arc::new(split), footer: Arc::new(footer), object: Arc::new(object) })
    }

    pub(super) fn located(&self) -> &Located {
        &self.object.located
    }
}

pub(super) async fn load_footer(
    file: &DataFile,
    storage: &dyn Storage,
    task: &TaskContext,
) -> Result<ParquetMetaData> {
    Ok(Object::open(storage.locate(&file.location)?, file.size, task, Count::new()).await?.1)
}

#[derive(Debug)]
struct Object {
    located: Located,
    size: u64,
    tail_start: u64,
    tail: Bytes,
    footer_memory: MemoryReservation,
    /// The decoder lets go of one row group's bytes before it asks for the next's.
    row_group_memory: MemoryReservation,
    bytes_fetched: Count,
}

impl Object {
    async fn open(
        located: Located,
        size: u64,
        task: &TaskContext,
        bytes_fetched: Count,
    ) -> Result<(Self, ParquetMetaData)> {
        if size == 0 {
            return Err(Error::bad_data("the file is empty"));
        }
        let memory = MemoryConsumer::new("Parquet scan").register(task.memory_pool());
        let mut object = Self {
            located,
            tail_start: size,
            tail: Bytes::new(),
            size,
            row_group_memory: memory.new_empty(),
            footer_memory: memory,
            bytes_fetched,
        };
        let tail_start = size.saturating_sub(TAIL_SIZE);
        object.tail = object.range(tail_start..size).await?;
        object.tail_start = tail_start;

        let footer = ParquetMetaDataReader::new().load_and_finish(&object, size).await.map_err(unreadable)?;
        object.footer_memory.try_grow(object.tail.len() + footer.memory_size()).map_err(from_datafusion)?;
        Ok((object, footer))
    }

    async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.ranges(&[range]).await?.pop().unwrap_or_default())
    }

    async fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(Error::bad_data("the footer points outside the file"));
        }
        if ranges.iter().all(|range| range.start >= self.tail_start) {
            let within_tail = |offset| (offset - self.tail_start) as usize;
            let slice =
                |range: &Range<u64>| self.tail.slice(within_tail(range.start)..within_tail(range.end));
            return Ok(ranges.iter().map(slice).collect());
        }

        let length = ranges.iter().map(|range| (range.end - range.start) as usize).sum();
        self.row_group_memory.try_resize(length).map_err(from_datafusion)?;
        let parts = self.located.store.get_ranges(&self.located.path, ranges).await.map_err(unreadable)?;
        if parts.iter().map(Bytes::len).sum::<usize>() != length {
            return Err(Error::bad_data(format!("the file has fewer than the {} bytes expected", self.size)));
        }
        self.bytes_fetched.add(length);
        Ok(parts)
    }
}

fn to_parquet(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl MetadataFetch for &Object {
    fn fetch(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.range(range).map_err(to_parquet).boxed()
    }
}

impl AsyncFileReader for OpenFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.object.range(range).map_err(to_parquet).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move { self.object.ranges(&ranges).await.map_err(to_parquet) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        future::ok(Arc::clone(&self.footer)).boxed()
    }
}

impl ParquetFileReaderFactory for OpenFile {
    fn create_reader(
        &self,
        _partition: usize,
        _file: PartitionedFile,
        _footer_size_hint: Option<usize>,
        _metrics: &ExecutionPlanMetricsSet,
    ) -> datafusion::error::Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(self.clone()))
    }
}
