//! The thread that fetches and decodes one reader's splits, and the stream that it feeds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::Count;
use futures::{StreamExt, stream};
use skein_api::{BatchStream, Error, ReadContext, Result, from_datafusion};
use skein_proto::kafka::OffsetRange;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::Plan;
use super::rows::Rows;
use crate::broker::{Prefetch, Record, RecordSource, Source, spawn};

const MIB: usize = 1 << 20;
const BATCH_BYTES: usize = 4 * MIB;
const BATCHES_IN_FLIGHT: usize = 2;

/// How long rows wait for their batch to fill.
const BATCH_DELAY: Duration = Duration::from_millis(100);

/// A batch with the memory that it holds until it is taken, or `None` after the last.
type Delivery = Result<Option<(RecordBatch, MemoryReservation)>>;

/// Streams the rows that `read` has a worker take, which should be about `expected` at most.
pub(crate) fn start(
    plan: Arc<Plan>,
    expected: u64,
    context: &ReadContext,
    read: impl FnOnce(&mut Worker, &mut Source) -> Result<()> + Send + 'static,
) -> Result<BatchStream> {
    let counter = |name| context.counter(name);
    let limit = context.limit.unwrap_or(usize::MAX);
    let records = usize::try_from(expected).unwrap_or(usize::MAX).min(limit);
    let prefetch = Prefetch { bytes: prefetch_bytes(context), records };

    let memory =
        MemoryConsumer::new(format!("scan of topic {:?}", plan.topic)).register(context.task.memory_pool());
    let fetched = memory.new_empty();
    fetched.try_grow(prefetch.bytes).map_err(from_datafusion)?;

    let (output, deliveries) = mpsc::channel(BATCHES_IN_FLIGHT);
    let worker = Worker {
        rows: Rows::new(Arc::clone(&plan), Arc::clone(&context.schema), counter("bad_records"))?,
        plan: Arc::clone(&plan),
        runtime: Handle::try_current().map_err(|error| Error::internal(error.to_string()))?,
        batch_rows: context.task.session_config().batch_size().max(1),
        rows_left: limit,
        records: 0,
        record_bytes: 0,
        fetched: 0,
        last_sent: Instant::now(),
        output: output.clone(),
        memory,
        _prefetched: fetched,
        records_fetched: counter("records_fetched"),
        records_read: counter("records_read"),
        bytes_read: counter("bytes_read"),
    };
    let open = Source::opener(&plan.services.cluster, &plan.topic, prefetch)?;
    spawn("kafka-scan", move || {
        // The source outlives the last delivery, so that closing it delays nobody.
        let mut source = open();
        let outcome = source.as_mut().map_err(|error| error.clone()).and_then(|source| {
            let mut worker = worker;
            read(&mut worker, source).and_then(|()| worker.send())
        });
        output.blocking_send(outcome.map(|()| None)).ok();
    })?;
    Ok(receive(deliveries))
}

/// Fetching ahead takes an eighth of the pool at most, over all of a scan's readers.
fn prefetch_bytes(context: &ReadContext) -> usize {
    let readers = context.task.session_config().target_partitions().max(1);
    let share = match context.task.memory_pool().memory_limit() {
        MemoryLimit::Finite(limit) => limit / 8 / readers,
        MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
    };
    share.clamp(4 * MIB, 32 * MIB)
}

/// The end must be announced. A channel that merely closes means that the thread panicked.
fn receive(deliveries: mpsc::Receiver<Delivery>) -> BatchStream {
    stream::try_unfold(deliveries, |mut deliveries| async move {
        let delivery =
            deliveries.recv().await.ok_or_else(|| Error::internal("a topic scan stopped unexpectedly"))?;
        Ok(delivery?.map(|(batch, _memory)| (batch, deliveries)))
    })
    .boxed()
}

pub(crate) struct Worker {
    plan: Arc<Plan>,
    runtime: Handle,
    rows: Rows,
    batch_rows: usize,
    /// Until the limit, counting those not yet sent.
    rows_left: usize,
    /// How many records were read since the last batch, and the size of their keys and values.
    records: usize,
    record_bytes: usize,
    /// What the source had fetched when that was last counted.
    fetched: usize,
    last_sent: Instant,
    output: mpsc::Sender<Delivery>,
    /// For `rows`.
    memory: MemoryReservation,
    /// For what the source has fetched ahead.
    _prefetched: MemoryReservation,
    records_fetched: Count,
    records_read: Count,
    bytes_read: Count,
}

impl Worker {
    /// How many more rows the limit allows.
    pub(crate) fn rows_wanted(&self) -> usize {
        self.rows_left - self.rows.len()
    }

    /// Reads the ranges to their ends, or up to the limit, and shows `note` each record that gives a row.
    pub(super) fn read<S: RecordSource>(
        &mut self,
        source: &mut S,
        ranges: &[OffsetRange],
        mut note: impl FnMut(&S::Record<'_>),
    ) -> Result<()> {
        source.start(ranges)?;
        while !source.is_finished() && self.rows_wanted() > 0 {
            self.poll(source, &mut note)?;
        }
        Ok(())
    }

    /// Takes the next few records, if any come soon.
    pub(crate) fn poll<S: RecordSource>(
        &mut self,
        source: &mut S,
        mut note: impl FnMut(&S::Record<'_>),
    ) -> Result<()> {
        if self.output.is_closed() {
            return Err(abandoned());
        }
        source.poll(|record| {
            if self.rows_wanted() > 0 && self.take(record)? {
                note(record);
            }
            Ok(())
        })?;
        let fetched = source.fetched().max(self.fetched);
        self.records_fetched.add(fetched - std::mem::replace(&mut self.fetched, fetched));
        let bytes = self.rows.buffered_bytes();
        self.memory.try_resize(bytes).map_err(from_datafusion)?;
        if bytes >= BATCH_BYTES || self.last_sent.elapsed() >= BATCH_DELAY {
            self.send()?;
        }
        Ok(())
    }

    pub(super) fn offsets_at(&self, times: Vec<(i32, i64)>) -> Result<Vec<i64>> {
        self.runtime.block_on(self.plan.services.cluster.offsets_at(&self.plan.topic, times))
    }

    /// Returns whether the record gave a row.
    #[inline]
    fn take(&mut self, record: &impl Record) -> Result<bool> {
        let is_row = self.rows.append(record)?;
        // Measuring the rows is too slow to do for each, but the records' size is at hand.
        self.records += 1;
        self.record_bytes += record.size();
        if self.rows.len() == self.batch_rows || self.record_bytes >= BATCH_BYTES {
            self.send()?;
        }
        Ok(is_row)
    }

    /// Sends the rows gathered, if any, waiting for as long as the stream's reader takes.
    fn send(&mut self) -> Result<()> {
        self.records_read.add(std::mem::take(&mut self.records));
        self.bytes_read.add(std::mem::take(&mut self.record_bytes));
        if self.rows.len() == 0 {
            return Ok(());
        }
        let batch = self.rows.finish()?;
        self.rows_left -= batch.num_rows();
        let memory = self.memory.take();
        memory.try_resize(batch.get_array_memory_size()).map_err(from_datafusion)?;
        self.output.blocking_send(Ok(Some((batch, memory)))).map_err(|_| abandoned())?;
        self.last_sent = Instant::now();
        Ok(())
    }
}

fn abandoned() -> Error {
    Error::cancelled("nobody is reading the scan")
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use skein_api::ErrorKind;

    use super::*;

    #[tokio::test]
    async fn a_thread_that_panics_fails_the_stream() {
        let (output, deliveries) = mpsc::channel::<Delivery>(1);
        spawn("doomed", move || {
            let _output = output;
            panic!("on purpose");
        })
        .unwrap();
        let error = receive(deliveries).try_collect::<Vec<_>>().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
    }
}
