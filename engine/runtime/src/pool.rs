//! The threads that plan and run statements.

use futures::{StreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

/// What a thread needs to plan, clone or drop the deepest statement that the dialect accepts.
/// Pages that are never touched cost nothing.
pub const STACK_SIZE: usize = 256 << 20;

/// A runtime apart from the one that serves the network.
///
/// A join can hold a thread for a long time without yielding. Here that delays only other queries,
/// never a login, or the cancel that would stop it. A panic here ends one statement.
pub(crate) struct QueryPool {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl QueryPool {
    pub(crate) fn start(threads: usize) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("skein-query")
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
    pub(crate) fn read_ahead(&self, batches: BatchStream) -> BatchStream {
        let handle = self.handle.clone();
        stream::once(async move { drive(&handle, batches, CancellationToken::new().drop_guard()) })
            .flatten()
            .boxed()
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

    /// Polls `batches` here, a little ahead of the consumer. Dropping the result stops the work, and
    /// lets go of `cancel_on_drop` for the sake of any that is too busy to notice.
    pub(crate) fn drive(&self, batches: BatchStream, cancel_on_drop: DropGuard) -> BatchStream {
        drive(&self.handle, batches, cancel_on_drop)
    }
}

impl Drop for QueryPool {
    /// The last owner may be an async task, where waiting for a runtime would panic.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn drive(handle: &Handle, mut batches: BatchStream, cancel_on_drop: DropGuard) -> BatchStream {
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
    let ending = stream::once(async move {
        let ended = producer.await;
        drop(cancel_on_drop);
        stream::iter(ended.err().map(|failure| Err(interrupted(failure))))
    });
    ReceiverStream::new(receiver).chain(ending.flatten()).boxed()
}

fn interrupted(failure: JoinError) -> Error {
    if failure.is_cancelled() {
        return Error::cancelled("the server is shutting down");
    }
    Error::internal("the statement hit a fault in Skein")
        .with_detail(failure)
        .with_hint("Other statements are unharmed. Please report this one.")
}
