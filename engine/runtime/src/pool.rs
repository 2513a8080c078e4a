//! The threads that plan and run statements.

use std::any::Any;
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

/// What a thread needs to plan, clone or drop the deepest statement that the dialect accepts.
/// Pages that are never touched cost nothing.
pub const STACK_SIZE: usize = 256 << 20;

/// Planning does not yield, so long statements must leave others a thread.
const FEWEST_FRONT_THREADS: usize = 16;

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Runtimes apart from the one that serves the network, and from each other.
///
/// A join can hold a thread for a long time without yielding. That delays only other queries: never
/// a login, `SELECT 1`, or the cancel that would stop it.
pub(crate) struct Pools {
    /// Parses, plans and lists, and runs the queries that read no table.
    pub(crate) front: Pool,
    /// Reads and writes rows.
    pub(crate) queries: Pool,
    /// Only ends the statements that are out of time.
    pub(crate) timers: Pool,
}

impl Pools {
    pub(crate) fn start() -> Result<Self> {
        let front = Pool::start("skein-front", cores().max(FEWEST_FRONT_THREADS))?;
        Ok(Self { front, queries: Pool::for_queries()?, timers: Pool::start("skein-timer", 1)? })
    }
}

/// A panic here ends one statement.
pub(crate) struct Pool {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Pool {
    pub(crate) fn for_queries() -> Result<Self> {
        Self::start("skein-query", cores())
    }

    fn start(name: &str, threads: usize) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name(name)
            .thread_stack_size(STACK_SIZE)
            .enable_all()
            .build()
            .map_err(|error| Error::internal("could not start the query threads").with_detail(error))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Has `batches` made in a task of their own, while the consumer works on those before. It
    /// starts when the first is asked for.
    pub(crate) fn read_ahead(&self, mut batches: BatchStream) -> BatchStream {
        let handle = self.handle.clone();
        let start = async move {
            let (sender, receiver) = mpsc::channel(1);
            let producer = AbortOnDropHandle::new(handle.spawn(async move {
                while let Some(batch) = batches.next().await {
                    let failed = batch.is_err();
                    if sender.send(batch).await.is_err() || failed {
                        break;
                    }
                }
            }));
            // A panic closes the channel too, and must not pass for the end of the rows.
            let ending = producer.map(|ended| stream::iter(ended.err().map(|fault| Err(interrupted(fault)))));
            ReceiverStream::new(receiver).chain(ending.flatten_stream())
        };
        start.flatten_stream().boxed()
    }

    /// Dropping the future stops the work.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        AbortOnDropHandle::new(self.handle.spawn(work)).await.map_err(interrupted)?
    }

    /// For work that stops by a token of its own.
    pub(crate) async fn run_to_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.handle.spawn(work).await.map_err(interrupted)?
    }
}

impl Drop for Pool {
    /// The last owner may be an async task, where waiting for a runtime would panic.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Makes an error of a panic.
pub async fn unless_it_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| Err(fault(&*panic)))
}

pub(crate) fn interrupted(failure: JoinError) -> Error {
    failure
        .try_into_panic()
        .map_or_else(|_| Error::cancelled("the server is shutting down"), |panic| fault(&*panic))
}

fn fault(panic: &(dyn Any + Send)) -> Error {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Error::internal("the statement hit a fault in Skein")
        .with_detail(message.unwrap_or("It gave no reason."))
        .with_hint("Other statements are unharmed. Please report this one.")
}
