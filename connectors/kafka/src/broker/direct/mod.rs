//! Reading offset ranges by sending Fetch ourselves, with no copy or allocation for each record.
//!
//! ```text
//! on tokio    fetcher -> request -> pool -> link (tls, sasl, scram)
//!                |  whole answers, a few at a time
//! the reader  skein_batches
//! ```

mod fetcher;
mod link;
mod pool;
mod request;
mod sasl;
mod scram;
mod tls;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use skein_api::{Error, Result};
pub(super) use skein_batches::LogRecord;
use skein_batches::{Inflater, answers, or_use_librdkafka};
use skein_proto::kafka::OffsetRange;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use self::fetcher::{Delivery, Fetcher, Outlet};
pub(super) use self::pool::Pool;
use super::cluster::Cluster;
use super::source::{CONSUMERS, POLL_WAIT, Prefetch, RecordSource};
use super::unread::{Unread, could_not_read};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// How many answers may be on their way, waiting or being read.
const SLOTS: usize = 4;

/// A poll ends with the batch that takes it past so many.
const RECORDS_PER_POLL: usize = 1024;

/// How long a request that nobody waits for may still take, so that its connection can be used again.
const GRACE: Duration = Duration::from_millis(100);

pub(crate) struct DirectSource {
    fetcher: Arc<Fetcher>,
    runtime: Handle,
    /// `None` once all is read.
    run: Option<Run>,
    inflater: Inflater,
    /// The first and last of the answers in a row that found nothing new.
    quiet: Option<(Instant, Instant)>,
}

/// The reader's end of the tasks that fetch some ranges. Dropping it stops them.
struct Run {
    deliveries: mpsc::Receiver<Result<Option<Delivery>>>,
    reading: Option<Delivery>,
    slots: Arc<Semaphore>,
    _wanted: oneshot::Sender<()>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.slots.close();
    }
}

impl DirectSource {
    pub(super) fn open(cluster: Cluster, topic: String, prefetch: Prefetch, runtime: Handle) -> Result<Self> {
        cluster.pool().prepare(&cluster.connection().security)?;
        let fetcher = Fetcher { cluster, topic, prefetch, records: 0.into(), _counted: CONSUMERS.count() };
        Ok(Self {
            fetcher: Arc::new(fetcher),
            runtime,
            run: None,
            inflater: Inflater::default(),
            quiet: None,
        })
    }

    fn launch(&self, unread: Unread) -> Run {
        let ((sender, deliveries), (wanted, abandoned)) = (mpsc::channel(), oneshot::channel());
        let slots = Arc::new(Semaphore::new(SLOTS));
        let outlet = Outlet { deliveries: sender.clone(), slots: Arc::clone(&slots) };
        let fetching = Arc::clone(&self.fetcher).run(unread, outlet);
        self.runtime.spawn(async move {
            tokio::select! {
                outcome = fetching => drop(sender.send(outcome.map(|()| None))),
                () = async { abandoned.await.ok(); tokio::time::sleep(GRACE).await } => {}
            }
        });
        Run { deliveries, reading: None, slots, _wanted: wanted }
    }
}

impl RecordSource for DirectSource {
    type Record<'a> = LogRecord<'a>;

    fn start(&mut self, ranges: &[OffsetRange]) -> Result<()> {
        let unread = Unread::of(ranges);
        self.run = (!unread.is_empty()).then(|| self.launch(unread));
        Ok(())
    }

    fn poll(&mut self, mut visit: impl FnMut(&LogRecord<'_>) -> Result<()>) -> Result<()> {
        let Some(run) = &mut self.run else { return Ok(()) };
        if run.reading.is_none() {
            run.reading = match run.deliveries.recv_timeout(POLL_WAIT) {
                Ok(delivery) => delivery?,
                Err(RecvTimeoutError::Timeout) => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal("a fetch from Kafka stopped unexpectedly"));
                }
            };
        }
        let Some(delivery) = &mut run.reading else {
            self.run = None;
            return Ok(());
        };

        let explain =
            |error: Error, unread: &OffsetRange| error.context(could_not_read(&self.fetcher.topic, unread));
        let mut records = 0;
        for stretch in &mut delivery.stretches {
            let start = stretch.unread.start;
            while !stretch.is_read() && records < RECORDS_PER_POLL {
                records += stretch.read_batch(&mut self.inflater, explain, &mut visit)?;
            }
            if stretch.unread.start > start {
                self.quiet = None;
            }
            if !stretch.is_read() {
                return Ok(());
            }
        }
        if let Some(now) = delivery.caught_up {
            self.quiet.get_or_insert((now, now)).1 = now;
        }
        self.inflater.shrink_to(request::share(self.fetcher.prefetch));
        run.reading = None;
        Ok(())
    }

    fn is_finished(&self) -> bool {
        self.run.is_none()
    }

    fn has_been_idle(&self, time: Duration) -> Result<bool> {
        Ok(self.quiet.is_some_and(|(first, last)| last.duration_since(first) >= time))
    }

    fn fetched(&self) -> usize {
        self.fetcher.records.load(Ordering::Relaxed)
    }
}
