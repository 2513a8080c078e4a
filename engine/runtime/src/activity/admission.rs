//! How many statements may work at once, how many may wait to, and for how long.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use skein_api::{Error, Gauge, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::settings::in_words;

/// A statement that has waited this long for its client lets another work meanwhile.
const STALL: Duration = Duration::from_secs(1);

pub(crate) static QUEUED: Gauge = Gauge::new("queued_statements");

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_running: usize,
    pub max_queued: usize,
    /// A session can set itself a shorter one.
    pub statement_timeout: Option<Duration>,
    /// How long a client may leave a result unread, or an upload unfinished.
    pub stream_idle_timeout: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_running: (2 * crate::pool::cores()).max(16),
            max_queued: 256,
            statement_timeout: None,
            stream_idle_timeout: None,
        }
    }
}

pub(super) struct Admission {
    pub(super) limits: Limits,
    /// First come, first served.
    seats: Arc<Semaphore>,
    queue: Semaphore,
}

impl Admission {
    pub(super) fn new(limits: Limits) -> Self {
        let places = |count: usize| Semaphore::new(count.min(Semaphore::MAX_PERMITS));
        Self { limits, seats: Arc::new(places(limits.max_running)), queue: places(limits.max_queued) }
    }

    fn full(&self) -> Error {
        let Limits { max_running, max_queued, .. } = self.limits;
        Error::limit_exceeded("the server is busy")
            .with_detail(format_args!("Statements running: {max_running}. Waiting: {max_queued}."))
            .with_hint("Try again later, or raise --max-running-statements or --max-queued-statements.")
    }
}

/// One statement's place among those that work.
pub(super) struct Seat {
    pub(super) admission: Arc<Admission>,
    state: Mutex<State>,
}

#[derive(Default)]
enum State {
    #[default]
    Unasked,
    Queued,
    Taken {
        _permit: OwnedSemaphorePermit,
    },
    Left,
}

impl Seat {
    pub(super) fn new(admission: Arc<Admission>) -> Self {
        Self { admission, state: Mutex::default() }
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(*self.state.lock(), State::Queued)
    }

    /// Waits for one, unless it has one. A statement that has had one is never refused.
    pub(super) async fn take(&self) -> Result<()> {
        let is_back = match *self.state.lock() {
            State::Taken { .. } => return Ok(()),
            State::Left => true,
            State::Unasked | State::Queued => false,
        };
        let Admission { seats, queue, .. } = &*self.admission;
        let permit = match Arc::clone(seats).try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => {
                let place = queue.try_acquire().ok();
                if place.is_none() && !is_back {
                    return Err(self.admission.full());
                }
                let _counted = QUEUED.count();
                *self.state.lock() = State::Queued;
                Arc::clone(seats).acquire_owned().await.map_err(|_| self.admission.full())?
            }
        };
        *self.state.lock() = State::Taken { _permit: permit };
        Ok(())
    }

    /// Returns whether it had one.
    pub(super) fn leave(&self) -> bool {
        let mut state = self.state.lock();
        let had_one = matches!(*state, State::Taken { .. });
        if had_one {
            *state = State::Left;
        }
        had_one
    }

    /// Waits for something that only the client can bring about. If that takes long, the seat is given
    /// up meanwhile, and what `on_stall` returns is kept.
    pub(super) async fn wait_for_client<T, Stall>(
        &self,
        step: impl Future<Output = T>,
        on_stall: impl FnOnce() -> Stall,
    ) -> Result<T> {
        let (mut step, patience) = (std::pin::pin!(step), self.admission.limits.stream_idle_timeout);
        let (patience, at_first) =
            (patience.unwrap_or(Duration::MAX), patience.map_or(STALL, |it| it.min(STALL)));
        if let Ok(done) = timeout(at_first, &mut step).await {
            return Ok(done);
        }
        let (had_one, stall) = (self.leave(), on_stall());
        let done = timeout(patience - at_first, step).await.map_err(|_| {
            Error::cancelled(format!(
                "the client was idle for {} in the middle of a stream",
                in_words(patience)
            ))
            .with_hint("Read or send rows without such pauses, or raise --stream-idle-timeout.")
        })?;
        drop(stall);
        if had_one {
            self.take().await?;
        }
        Ok(done)
    }
}
