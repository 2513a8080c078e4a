//! The bytes of one file: its footer first, then whatever the decoder asks for.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::Count;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use object_store::ObjectStoreExt;
use parquet::arrow::async_reader::MetadataFetch;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use skein_api::cache::{self, Cached};
use skein_api::{Error, ErrorKind, Located, ReadContext, Result, Storage, StorageIdentity, from_datafusion};
use skein_proto::files as proto;

use super::footer::{Checking, with_bare_intervals};
use super::metrics::Metrics;
use super::{FileReader, unreadable};
use crate::DataFile;
use crate::cache::FileKey;

/// The first request takes this much from the end: most footers and page indexes, and the whole of
/// a small file.
const TAIL_SIZE: u64 = 128 << 10;
/// How much one reader may fetch before it is needed.
const MOST_SPARE: usize = 48 << 20;

/// A file whose footer has been read.
#[derive(Clone, Debug)]
pub(super) struct OpenFile {
    pub(super) split: Arc<proto::Split>,
    pub(super) footer: Arc<ParquetMetaData>,
    storage: StorageIdentity,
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
        // The size of a plain file came from a listing, so another means another file.
        let footer = object.footer(storage, location, split.stamp, files.recipe.layout.is_none()).await?;
        let footer = with_bare_intervals(footer)?;
        if object.size <= TAIL_SIZE && object.tail.is_empty() && !context.schema.fields().is_empty() {
            object.fetch_tail().await?;
        }
        metrics.count_opening(&split);
        Ok(Self { split: Arc::new(split), footer, storage: storage.identity(), object: Arc::new(object) })
    }

    /// `None` for a file that may change.
    pub(super) fn cache_key(&self, batch_size: usize) -> Option<FileKey> {
        let (location, stamp) = (self.split.location.clone(), self.split.stamp?);
        Some(FileKey { storage: self.storage, location, size: self.size(), stamp, batch_size })
    }

    pub(super) async fn footer_with_page_index(&self, storage: &dyn Storage) -> Result<Arc<ParquetMetaData>> {
        let (location, file_size) = (&self.split.location, self.size());
        let stamp = self.split.stamp.map(|stamp| format!("{file_size} {stamp} indexed"));
        let load = async {
            let mut reader = ParquetMetaDataReader::new_with_metadata(ParquetMetaData::clone(&self.footer))
                .with_page_index_policy(PageIndexPolicy::Optional);
            reader.load_page_index(self.object.as_ref()).await.map_err(unreadable)?;
            Ok(Footer { metadata: Arc::new(reader.finish().map_err(unreadable)?), file_size })
        };
        Ok(Arc::clone(&cached_footer(storage, location, stamp, load).await?.metadata))
    }

    /// Counts these in place of those held before, which the decoder lets go of before it asks for more.
    pub(super) fn hold(&self, ranges: &[Range<u64>]) -> Result<()> {
        self.object.hold(ranges)
    }

    /// For `bytes` that are not needed yet, beside `held` others, if that is little enough.
    pub(super) fn spare_memory(&self, held: usize, bytes: usize) -> Option<MemoryReservation> {
        let memory = self.object.row_group_memory.new_empty();
        (held.saturating_add(bytes) <= self.object.most_spare && memory.try_grow(bytes).is_ok())
            .then_some(memory)
    }

    pub(super) async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.object.ranges(ranges).await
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
) -> Result<Arc<ParquetMetaData>> {
    let mut object = Object::new(storage.locate(&file.location)?, file.size, task, Count::new());
    object.footer(storage, &file.location, file.stamp, false).await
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

/// Each statement that loads it keeps to its own memory limit and deadline, so none waits for another.
async fn cached_footer(
    storage: &dyn Storage,
    location: &str,
    stamp: Option<String>,
    load: impl Future<Output = Result<Footer>>,
) -> Result<Arc<Footer>> {
    let Some(stamp) = stamp else { return load.await.map(Arc::new) };
    if let Some(footer) = cache::get(storage, location, &stamp).await? {
        return Ok(footer);
    }
    let footer = Arc::new(load.await?);
    cache::put(storage, location, &stamp, Arc::clone(&footer)).await?;
    Ok(footer)
}

#[derive(Debug)]
struct Object {
    located: Located,
    size: u64,
    tail_start: u64,
    tail: Bytes,
    footer_memory: MemoryReservation,
    row_group_memory: MemoryReservation,
    most_spare: usize,
    bytes_fetched: Count,
}

impl Object {
    fn new(located: Located, size: u64, task: &TaskContext, bytes_fetched: Count) -> Self {
        let memory = MemoryConsumer::new("Parquet scan").register(task.memory_pool());
        let (row_group_memory, footer_memory) = (memory.new_empty(), memory);
        let most_spare = match task.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => {
                MOST_SPARE.min(limit / 16 / task.session_config().target_partitions())
            }
            _ => MOST_SPARE,
        };
        Self {
            most_spare,
            located,
            size,
            tail_start: u64::MAX,
            tail: Bytes::new(),
            row_group_memory,
            footer_memory,
            bytes_fetched,
        }
    }

    async fn footer(
        &mut self,
        storage: &dyn Storage,
        location: &str,
        stamp: Option<i64>,
        doubts_size: bool,
    ) -> Result<Arc<ParquetMetaData>> {
        let stamp = stamp.map(|stamp| format!("{} {stamp}", self.size));
        let load = async {
            let metadata = Arc::new(self.fetch_footer(doubts_size).await?);
            Ok(Footer { metadata, file_size: self.size })
        };
        let footer = cached_footer(storage, location, stamp, load).await?;
        self.size = footer.file_size;
        Ok(Arc::clone(&footer.metadata))
    }

    /// Some writers of table formats record a size that is not the file's.
    async fn fetch_footer(&mut self, doubts_size: bool) -> Result<ParquetMetaData> {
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
        let footer = ParquetMetaDataReader::new().load_and_finish(Checking(&*self), self.size).await;
        let footer = footer.map_err(unreadable)?;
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
        let ranges = [range];
        self.hold(&ranges)?;
        Ok(self.ranges(&ranges).await?.pop().unwrap_or_default())
    }

    fn check(&self, ranges: &[Range<u64>]) -> Result<()> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(Error::bad_data("the footer points outside the file"));
        }
        Ok(())
    }

    fn hold(&self, ranges: &[Range<u64>]) -> Result<()> {
        self.check(ranges)?;
        self.row_group_memory.try_resize(length(ranges)).map_err(from_datafusion)
    }

    async fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.check(ranges)?;
        if ranges.iter().all(|range| range.start >= self.tail_start) {
            let within_tail = |offset| (offset - self.tail_start) as usize;
            let slice =
                |range: &Range<u64>| self.tail.slice(within_tail(range.start)..within_tail(range.end));
            return Ok(ranges.iter().map(slice).collect());
        }

        let length = length(ranges);
        let parts = self.located.store.get_ranges(&self.located.path, ranges).await.map_err(unreadable)?;
        if parts.iter().map(Bytes::len).sum::<usize>() != length {
            return Err(Error::bad_data(format!("the file has fewer than the {} bytes expected", self.size)));
        }
        self.bytes_fetched.add(length);
        Ok(parts)
    }
}

pub(super) fn length(ranges: &[Range<u64>]) -> usize {
    ranges.iter().fold(0, |sum, range| sum.saturating_add(range.end.saturating_sub(range.start) as usize))
}

pub(super) fn to_parquet(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl MetadataFetch for &Object {
    fn fetch(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.range(range).map_err(to_parquet).boxed()
    }
}
