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
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::{AsyncFileReader, MetadataFetch};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use skein_api::cache::{self, Cached};
use skein_api::{Error, ErrorKind, Located, ReadContext, Result, Storage, from_datafusion};
use skein_proto::files as proto;

use super::footer::with_bare_intervals;
use super::metrics::Metrics;
use super::{FileReader, unreadable};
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
        files: &FileReader,
        context: &ReadContext,
        metrics: &Metrics,
    ) -> Result<Self> {
        let (storage, location) = (files.storage.as_ref(), &split.location);
        let mut object =
            Object::new(storage.locate(location)?, split.size, &context.task, metrics.bytes_fetched.clone());
        // Each statement that reads it keeps to its own memory limit and deadline, so none waits for another.
        let stamp = split.stamp.map(|stamp| format!("{} {stamp}", split.size));
        let cached = match &stamp {
            Some(stamp) => cache::get::<Footer>(storage, location, stamp).await?,
            None => None,
        };
        let footer = match cached {
            Some(footer) => {
                object.size = footer.file_size;
                if object.size <= TAIL_SIZE && !context.schema.fields().is_empty() {
                    object.fetch_tail().await?;
                }
                Arc::clone(&footer.metadata)
            }
            None => {
                // The size of a plain file came from a listing, so another means another file.
                let footer = object.footer(files.recipe.layout.is_none()).await?;
                let footer = Arc::new(with_bare_intervals(footer)?);
                if let Some(stamp) = &stamp {
                    let entry = Footer { metadata: Arc::clone(&footer), file_size: object.size };
                    cache::put(storage, location, stamp, Arc::new(entry)).await?;
                }
                footer
            }
        };
        metrics.count_opening(&split);
        Ok(Self { split: Arc::new(split), footer, object: Arc::new(object) })
    }

    pub(super) fn located(&self) -> &Located {
        &self.object.located
    }

    /// Which the table may have recorded wrongly.
    pub(super) fn size(&self) -> u64 {
        self.object.size
    }
}

pub(super) async fn load_footer(
    file: &DataFile,
    storage: &dyn Storage,
    task: &TaskContext,
) -> Result<ParquetMetaData> {
    Object::new(storage.locate(&file.location)?, file.size, task, Count::new()).footer(false).await
}

struct Footer {
    metadata: Arc<ParquetMetaData>,
    file_size: u64,
}

impl Cached for Footer {
    fn bytes(&self) -> usize {
        self.metadata.memory_size()
    }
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
    fn new(located: Located, size: u64, task: &TaskContext, bytes_fetched: Count) -> Self {
        let memory = MemoryConsumer::new("Parquet scan").register(task.memory_pool());
        let (row_group_memory, footer_memory) = (memory.new_empty(), memory);
        Self {
            located,
            size,
            tail_start: u64::MAX,
            tail: Bytes::new(),
            row_group_memory,
            footer_memory,
            bytes_fetched,
        }
    }

    /// Some writers of table formats record a size that is not the file's.
    async fn footer(&mut self, doubts_size: bool) -> Result<ParquetMetaData> {
        let failure = match self.footer_at_size().await {
            Err(failure) if doubts_size => failure,
            outcome => return outcome,
        };
        let may_be_size = failure.kind() == ErrorKind::BadData;
        let found = if may_be_size { self.located.store.head(&self.located.path).await.ok() } else { None };
        self.size = found.map(|found| found.size).filter(|size| *size != self.size).ok_or(failure)?;
        self.footer_at_size().await
    }

    async fn footer_at_size(&mut self) -> Result<ParquetMetaData> {
        self.fetch_tail().await?;
        let footer =
            ParquetMetaDataReader::new().load_and_finish(&*self, self.size).await.map_err(unreadable)?;
        self.footer_memory.try_grow(footer.memory_size()).map_err(from_datafusion)?;
        Ok(footer)
    }

    async fn fetch_tail(&mut self) -> Result<()> {
        if self.size == 0 {
            return Err(Error::bad_data("the file is empty"));
        }
        let start = self.size.saturating_sub(TAIL_SIZE);
        self.tail_start = u64::MAX;
        (self.tail, self.tail_start) = (self.range(start..self.size).await?, start);
        self.footer_memory.try_resize(self.tail.len()).map_err(from_datafusion)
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
