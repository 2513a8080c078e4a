//! Gathers a driver's rows into batches, and hands them to the scan's stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{StreamExt, stream};
use skein_api::{BatchStream, Error, ReadContext, Result, from_datafusion};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use crate::values::Decoder;

const BATCH_BYTES: usize = 4 << 20;
/// How many batches may wait for the stream.
const BATCHES_AHEAD: usize = 2;
/// How long another scan may be kept from the connection before this one reads ahead without that bound.
/// The other may be what the statement needs next.
const PATIENCE: Duration = Duration::from_secs(1);

enum Delivery {
    Batch { rows: RecordBatch, _memory: MemoryReservation, _credit: Option<OwnedSemaphorePermit> },
    End(Result<()>),
}

/// The pump's hold on a scan.
#[derive(Clone)]
pub(super) struct Outlet {
    deliveries: mpsc::UnboundedSender<Delivery>,
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Activity {
    has_new_row: AtomicBool,
    is_paused: AtomicBool,
}

impl Outlet {
    /// The stream ends at the first of these.
    pub(super) fn end(&self, outcome: Result<()>) {
        drop(self.deliveries.send(Delivery::End(outcome)));
    }

    /// Comes when the stream is dropped or has ended.
    pub(super) async fn closed(&self) {
        self.deliveries.closed().await;
    }

    /// Whether the database was waited for, and sent no row, since the last call.
    pub(super) fn was_silent(&self) -> bool {
        let Activity { has_new_row, is_paused } = &*self.activity;
        !has_new_row.swap(false, Ordering::Relaxed) && !is_paused.load(Ordering::Relaxed)
    }
}

pub(crate) struct Sink {
    columns: Vec<Decoder>,
    schema: SchemaRef,
    batch_rows: usize,
    rows: usize,
    bytes: usize,
    /// From a failure on, or once nobody is reading.
    discards: bool,
    reads_ahead: bool,
    outlet: Outlet,
    credits: Arc<Semaphore>,
    memory: MemoryReservation,
    /// How many scans wait for the statement's connection.
    queue: watch::Receiver<usize>,
}

impl Sink {
    pub(super) fn new(
        columns: Vec<Decoder>,
        context: &ReadContext,
        queue: watch::Receiver<usize>,
    ) -> (Self, Outlet, BatchStream) {
        let (deliveries, delivered) = mpsc::unbounded_channel();
        let outlet = Outlet { deliveries, activity: Arc::default() };
        let sink = Self {
            columns,
            schema: Arc::clone(&context.schema),
            batch_rows: context.task.session_config().batch_size(),
            rows: 0,
            bytes: 0,
            discards: false,
            reads_ahead: false,
            outlet: outlet.clone(),
            credits: Arc::new(Semaphore::new(BATCHES_AHEAD)),
            memory: MemoryConsumer::new("rows read ahead from a database")
                .register(context.task.memory_pool()),
            queue,
        };
        let batches = stream::try_unfold(delivered, |mut delivered| async move {
            match delivered.recv().await {
                Some(Delivery::Batch { rows, .. }) => Ok(Some((rows, delivered))),
                Some(Delivery::End(outcome)) => outcome.map(|()| None),
                None => Err(Error::internal("a read of a database stopped before its end")),
            }
        });
        (sink, outlet, batches.boxed())
    }

    pub(crate) fn columns(&self) -> &[Decoder] {
        &self.columns
    }

    /// `decode` adds one value to each column, and returns how many bytes they had. If this returns
    /// true, flush. A failure goes to the stream, so that the driver stays in step with its database.
    pub(crate) fn add(&mut self, decode: impl FnOnce(&mut [Decoder]) -> Result<usize>) -> bool {
        self.outlet.activity.has_new_row.store(true, Ordering::Relaxed);
        if self.discards {
            return false;
        }
        match decode(&mut self.columns) {
            Ok(bytes) => (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes),
            Err(error) => self.fail(error),
        }
        self.rows >= self.batch_rows || self.bytes >= BATCH_BYTES
    }

    pub(crate) async fn flush(&mut self) {
        if self.discards || self.rows == 0 {
            return;
        }
        let (rows, memory) = match self.take_batch() {
            Ok(batch) => batch,
            Err(error) => return self.fail(error),
        };
        self.outlet.activity.is_paused.store(true, Ordering::Relaxed);
        let credit = self.credit().await;
        self.outlet.activity.is_paused.store(false, Ordering::Relaxed);
        let batch = Delivery::Batch { rows, _memory: memory, _credit: credit };
        self.discards = self.outlet.deliveries.send(batch).is_err();
    }

    fn take_batch(&mut self) -> Result<(RecordBatch, MemoryReservation)> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        (self.rows, self.bytes) = (0, 0);
        let columns = self.columns.iter_mut().map(Decoder::finish).collect::<Result<_>>()?;
        let rows = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options);
        let (rows, memory) = (rows.map_err(|cause| from_datafusion(cause.into()))?, self.memory.new_empty());
        memory.try_grow(rows.get_array_memory_size()).map_err(from_datafusion)?;
        Ok((rows, memory))
    }

    async fn credit(&mut self) -> Option<OwnedSemaphorePermit> {
        let is_in_the_way = async {
            loop {
                drop(self.queue.wait_for(|waiting| *waiting > 0).await);
                if self.reads_ahead {
                    return;
                }
                tokio::time::sleep(PATIENCE).await;
                self.reads_ahead = *self.queue.borrow() > 0;
            }
        };
        tokio::select! {
            biased;
            credit = Arc::clone(&self.credits).acquire_owned() => credit.ok(),
            () = self.outlet.closed() => None,
            () = is_in_the_way => None,
        }
    }

    fn fail(&mut self, error: Error) {
        self.discards = true;
        self.outlet.end(Err(error));
    }
}
