//! Gives the decoder the bytes that it asks for, and meanwhile fetches those that it will ask for next.
//!
//! It asks for one row group at a time. If it wanted whole columns of one, it is taken to want the same
//! of those that follow. The more often it has had a long wait, the more of them are fetched at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, TryFutureExt};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use skein_api::Result;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::fetch::{OpenFile, length, to_parquet};

const MOST_ROW_GROUPS: usize = 16;
/// A local disk answers sooner, and fetching far ahead from one would only hold memory.
const LONG_WAIT: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct ReadAhead {
    pub(super) file: OpenFile,
    /// Those that will be read, as far as is known, in order.
    pub(super) row_groups: Vec<usize>,
}

impl ParquetFileReaderFactory for ReadAhead {
    fn create_reader(
        &self,
        _partition: usize,
        _file: PartitionedFile,
        _footer_size_hint: Option<usize>,
        _metrics: &ExecutionPlanMetricsSet,
    ) -> datafusion::error::Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(Fetcher::new(self.file.clone(), self.row_groups.iter().copied().collect())))
    }
}

pub(super) struct Fetcher {
    file: OpenFile,
    to_come: VecDeque<usize>,
    under_way: VecDeque<Fetch>,
    depth: usize,
}

struct Fetch {
    row_group: usize,
    ranges: Vec<Range<u64>>,
    bytes: AbortOnDropHandle<Result<Vec<Bytes>>>,
    _memory: MemoryReservation,
}

impl Fetcher {
    pub(super) fn new(file: OpenFile, to_come: VecDeque<usize>) -> Self {
        Self { file, to_come, under_way: VecDeque::new(), depth: 1 }
    }

    /// Gives up the other row groups.
    pub(super) fn keep(&mut self, is_wanted: impl Fn(usize) -> bool) {
        self.to_come.retain(|row_group| is_wanted(*row_group));
        self.under_way.retain(|fetch| is_wanted(fetch.row_group));
    }

    pub(super) async fn ranges(&mut self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        self.file.hold(&ranges)?;
        // Any before it were for row groups that have been ruled out since.
        let position = self.under_way.iter().position(|fetch| fetch.ranges == ranges);
        let fetch = position.and_then(|position| self.under_way.drain(..=position).next_back());
        let columns = self.whole_columns(&ranges).map(|(row_group, columns)| {
            if fetch.is_none() {
                self.under_way.clear();
            }
            self.to_come.retain(|next| *next > row_group);
            columns
        });
        let file = self.file.clone();
        let mut bytes = pin!(async move {
            if let Some(fetch) = fetch
                && let Ok(bytes) = fetch.bytes.await
            {
                return bytes;
            }
            file.fetch(&ranges).await
        });
        let Some(columns) = columns else { return bytes.await };
        self.fetch_ahead(&columns);
        if let Ok(bytes) = timeout(LONG_WAIT, &mut bytes).await {
            return bytes;
        }
        self.depth = (self.depth * 2).min(MOST_ROW_GROUPS);
        self.fetch_ahead(&columns);
        bytes.await
    }

    fn fetch_ahead(&mut self, columns: &[usize]) {
        while self.under_way.len() < self.depth && self.start_next(columns).is_some() {}
    }

    /// The row group and the columns that these are the whole of, if they are.
    fn whole_columns(&self, ranges: &[Range<u64>]) -> Option<(usize, Vec<usize>)> {
        let chunks_of = |row_group: usize| self.file.footer.row_group(row_group).columns();
        let column = |row_group, range: &Range<u64>| {
            chunks_of(row_group).iter().position(|chunk| range_of(chunk).as_ref() == Some(range))
        };
        let first = ranges.first()?;
        let row_group = (0..self.file.footer.num_row_groups()).rev().find(|row_group| {
            let start = chunks_of(*row_group).first().and_then(range_of);
            start.is_some_and(|start| start.start <= first.start)
        })?;
        Some((row_group, ranges.iter().map(|range| column(row_group, range)).collect::<Option<_>>()?))
    }

    fn start_next(&mut self, columns: &[usize]) -> Option<()> {
        let row_group = *self.to_come.front()?;
        let chunks = self.file.footer.row_groups().get(row_group)?.columns();
        let ranges: Vec<_> =
            columns.iter().map(|column| range_of(chunks.get(*column)?)).collect::<Option<_>>()?;
        let held: usize = self.under_way.iter().map(|fetch| length(&fetch.ranges)).sum();
        let memory = self.file.spare_memory(held, length(&ranges))?;
        let (file, wanted) = (self.file.clone(), ranges.clone());
        let bytes = AbortOnDropHandle::new(tokio::spawn(async move { file.fetch(&wanted).await }));
        self.under_way.push_back(Fetch { row_group, ranges, bytes, _memory: memory });
        self.to_come.pop_front().map(drop)
    }
}

/// The library's own method panics on a negative number.
pub(super) fn range_of(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
    Some(start..start.checked_add(chunk.compressed_size().try_into().ok()?)?)
}

/// The ranges are of one row group. One that lies in no column, as a Bloom filter does, has no pages.
fn check_pages(footer: &ParquetMetaData, ranges: &[Range<u64>], parts: &[Bytes]) -> Result<()> {
    let holds = |chunk: &ColumnChunkMetaData, range: &Range<u64>| {
        range_of(chunk).is_some_and(|whole| whole.start <= range.start && range.end <= whole.end)
    };
    let groups = footer.row_groups().iter().map(|group| group.columns());
    let mut chunks: &[_] = &[];
    for (range, pages) in ranges.iter().zip(parts) {
        let find = |chunks: &[ColumnChunkMetaData]| {
            chunks.iter().find(|chunk| holds(chunk, range)).map(ColumnChunkMetaData::compression)
        };
        let compression = find(chunks).or_else(|| {
            chunks = groups.clone().find(|chunks| find(chunks).is_some())?;
            find(chunks)
        });
        compression.map(|compression| skein_pages::check_pages(pages, compression)).transpose()?;
    }
    Ok(())
}

impl AsyncFileReader for Fetcher {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.get_byte_ranges(Vec::from([range])).map_ok(|mut parts| parts.pop().unwrap_or_default()).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        let checked = async move {
            let parts = self.ranges(ranges.clone()).await?;
            check_pages(&self.file.footer, &ranges, &parts).map(|()| parts)
        };
        checked.map_err(to_parquet).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        future::ok(Arc::clone(&self.file.footer)).boxed()
    }
}
