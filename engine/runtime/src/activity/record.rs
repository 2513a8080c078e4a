//! One statement: what it has done so far, and how to stop it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, ErrorKind, Result, metrics};
use skein_planner::{Supervisor, WatchedScan, Work};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

use super::admission::{Admission, Seat};
use crate::settings::in_words;
use crate::system;

/// It may quote a value of any size.
const LONGEST_ERROR: usize = 2000;

/// A row of `system.queries`.
#[derive(Clone)]
pub(crate) struct Summary {
    pub(crate) id: u64,
    pub(crate) user: String,
    pub(crate) text: String,
    pub(crate) state: &'static str,
    pub(crate) started: DateTime<Utc>,
    pub(crate) ended: Option<DateTime<Utc>>,
    pub(crate) elapsed: Duration,
    /// Given to the client, or written.
    pub(crate) rows: u64,
    /// Of the rows given, in memory.
    pub(crate) bytes: u64,
    pub(crate) bytes_read: u64,
    pub(crate) error: Option<String>,
}

pub(crate) struct Record {
    pub(crate) id: u64,
    pub(crate) user: String,
    pub(crate) cancellation: CancellationToken,
    /// Puts its id on the lines that are logged for it.
    pub(crate) span: Span,
    session_closed: CancellationToken,
    text: String,
    started: DateTime<Utc>,
    began: Instant,
    seat: Seat,
    timers: Handle,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    rows: u64,
    bytes: u64,
    scans: Vec<WatchedScan>,
    is_heavy: bool,
    has_all_rows: bool,
    unfetched_since: Option<Instant>,
    is_stalled: bool,
    timer: Option<AbortOnDropHandle<()>>,
    /// Why it was stopped by anyone but its client.
    reason: Option<Error>,
    /// A statement that ends with none was abandoned.
    outcome: Option<Result<()>>,
}

impl Record {
    pub(super) fn new(
        id: u64,
        user: &str,
        text: String,
        session_closed: CancellationToken,
        admission: Arc<Admission>,
        timers: Handle,
    ) -> Self {
        // At the highest level, so that it is there whichever lines are logged.
        let span = tracing::error_span!("statement", qid = id);
        let (user, seat, progress) = (user.to_owned(), Seat::new(admission), Mutex::default());
        Self {
            id,
            user,
            cancellation: session_closed.child_token(),
            session_closed,
            span,
            text,
            started: Utc::now(),
            began: Instant::now(),
            seat,
            timers,
            progress,
        }
    }

    /// For each statement of a script. `asked` is the session's own timeout.
    pub(crate) fn start_clock(self: &Arc<Self>, asked: Option<Duration>) {
        let limit = asked.into_iter().chain(self.seat.admission.limits.statement_timeout).min();
        let timer = limit.map(|limit| {
            let (record, setting) = (
                Arc::downgrade(self),
                if asked == Some(limit) { "statement_timeout" } else { "--statement-timeout" },
            );
            let reason = Error::cancelled(format!("the statement ran for longer than {}", in_words(limit)))
                .with_hint(format!("Narrow it, or raise {setting}."));
            AbortOnDropHandle::new(self.timers.spawn(async move {
                tokio::time::sleep(limit).await;
                record.upgrade().inspect(|record| record.stop(reason));
            }))
        });
        let mut progress = self.progress.lock();
        (progress.timer, progress.has_all_rows) = (timer, false);
    }

    /// Its client is told `reason`.
    pub(crate) fn stop(&self, reason: Error) {
        self.progress.lock().reason.get_or_insert(reason);
        self.cancellation.cancel();
    }

    /// Whether a statement that was stopped may be taking effect, while its client still waits to hear.
    /// To drop it then could report a failure of something that happened.
    pub(crate) fn must_be_seen_through(&self, takes_rows: bool) -> bool {
        let progress = self.progress.lock();
        (progress.reason.is_some() || self.session_closed.is_cancelled())
            && (progress.has_all_rows || !takes_rows)
    }

    /// Notes a failure, and returns it as the client should hear it.
    pub(crate) fn fail(&self, error: Error) -> Error {
        let mut progress = self.progress.lock();
        let error = progress.reason.clone().filter(|_| error.kind() == ErrorKind::Cancelled).unwrap_or(error);
        progress.outcome.get_or_insert_with(|| Err(error.clone()));
        error
    }

    pub(crate) fn succeed(&self, rows_written: u64) {
        let mut progress = self.progress.lock();
        progress.rows += rows_written;
        progress.outcome.get_or_insert(Ok(()));
    }

    pub(super) fn count_given(&self, rows: usize, bytes: usize) {
        let mut progress = self.progress.lock();
        progress.rows += rows as u64;
        progress.bytes += bytes as u64;
    }

    pub(super) fn is_heavy(&self) -> bool {
        self.progress.lock().is_heavy
    }

    pub(super) fn set_unfetched(&self, is_unfetched: bool) {
        self.progress.lock().unfetched_since = is_unfetched.then(Instant::now);
    }

    pub(super) fn unfetched_for(&self) -> Option<Duration> {
        self.progress.lock().unfetched_since.map(|since| since.elapsed())
    }

    /// For work that is no query. The seat is kept until the statement ends.
    pub(crate) async fn admit(&self) -> Result<()> {
        self.seat.take().await
    }

    pub(crate) fn leave_seat(&self) {
        self.seat.leave();
    }

    pub(super) async fn wait_for_client<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        let stall = || {
            self.progress.lock().is_stalled = true;
            OnDrop(|| self.progress.lock().is_stalled = false)
        };
        self.seat.wait_for_client(step, stall).await
    }

    /// What a client sends, for as long as it keeps sending.
    pub(crate) fn receive<T: Send + 'static>(
        self: &Arc<Self>,
        upload: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        let next = async |(record, mut upload): (Arc<Self>, BoxStream<'static, Result<T>>)| {
            let item = record.wait_for_client(upload.try_next()).await??;
            record.progress.lock().has_all_rows = item.is_none();
            Ok(item.map(|item| (item, (record, upload))))
        };
        stream::try_unfold((Arc::clone(self), upload), next).boxed()
    }

    pub(crate) fn summary(&self) -> Summary {
        let progress = self.progress.lock();
        let state = match () {
            () if self.seat.is_queued() => "queued",
            () if progress.is_stalled || progress.unfetched_since.is_some() => "waiting",
            () => "running",
        };
        Summary {
            id: self.id,
            user: self.user.clone(),
            text: self.text.clone(),
            state,
            started: self.started,
            ended: None,
            elapsed: self.began.elapsed(),
            rows: progress.rows,
            bytes: progress.bytes,
            bytes_read: progress.scans.iter().map(|scan| scan.so_far().bytes).sum(),
            error: None,
        }
    }

    pub(super) fn end(&self) -> Summary {
        self.seat.leave();
        let so_far = self.summary();
        let mut progress = self.progress.lock();
        progress.timer = None;
        for scan in progress.scans.drain(..) {
            metrics::scanned(scan.table.source(), scan.so_far());
        }
        let error = progress.outcome.clone().map_or_else(|| progress.reason.clone(), Result::err);
        let state = match (&progress.outcome, &error) {
            (Some(Ok(())), _) => "finished",
            (_, Some(error)) if error.kind() != ErrorKind::Cancelled => "failed",
            _ => "cancelled",
        };
        drop(progress);
        metrics::statement_ended(state, self.began);
        // An error's words may quote data, and so may the text.
        let (Summary { rows, bytes, bytes_read, .. }, kind) = (&so_far, error.as_ref().map(Error::kind));
        let (user, ms, kind) =
            (self.user.as_str(), so_far.elapsed.as_millis() as u64, kind.map(tracing::field::debug));
        self.span.in_scope(|| tracing::info!(target: "skein::statement", user, state, rows, bytes, bytes_read, ms, error = kind));
        Summary {
            state,
            ended: Some(Utc::now()),
            error: error.map(|error| {
                error.message().chars().take_while(|c| *c != '\n').take(LONGEST_ERROR).collect()
            }),
            ..so_far
        }
    }
}

/// A record as the planner sees it.
pub(crate) struct Supervised(pub(crate) Arc<Record>);

impl Supervisor for Supervised {
    fn supervise(&self, work: Work, rows: BatchStream) -> BatchStream {
        // The rest must get through a full queue: that is how an operator finds what to kill.
        let is_heavy = work.multiplies_rows || work.scans.iter().any(|scan| !system::has_table(&scan.table));
        // A cursor may wait for records for ever.
        let needs_seat = is_heavy && (work.multiplies_rows || !work.has_cursor);
        let mut progress = self.0.progress.lock();
        progress.is_heavy |= is_heavy;
        progress.scans.extend(work.scans);

        let record = Arc::clone(&self.0);
        let admitted = async move {
            record.progress.lock().has_all_rows = false;
            if needs_seat {
                record.seat.take().await?;
            }
            let at_the_end = stream::poll_fn(move |_| {
                record.seat.leave();
                record.progress.lock().has_all_rows = true;
                None.into()
            });
            Ok::<_, Error>(rows.chain(at_the_end))
        };
        stream::once(admitted).try_flatten().boxed()
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
