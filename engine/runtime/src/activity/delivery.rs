//! A query's rows on their way to a client who may be slow, or gone.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Record, Running};
use crate::outcome::bytes_of;
use crate::pool::{Pools, interrupted, unless_it_panics};

/// Has a task of its own make the batches, from when the first is asked for, and a little ahead of the
/// client. That task lets go of all that the query holds once it is stopped, though nobody be reading.
pub(crate) fn deliver(pools: &Pools, running: Running, batches: BatchStream) -> BatchStream {
    let ((begin, begun), (sender, receiver)) = (oneshot::channel(), mpsc::channel(1));
    let (pool, span) = (if running.is_heavy() { &pools.queries } else { &pools.front }, running.span.clone());
    running.set_unfetched(true);
    let produce = async move {
        let sent = Box::pin(unless_it_panics(send_all(&running, begun, batches, sender)));
        let outcome = running.cancellation.run_until_cancelled(sent).await;
        let outcome = outcome.unwrap_or_else(|| Err(Error::statement_cancelled()));
        outcome.map(|()| running.succeed(0)).map_err(|error| running.fail(error))
    };
    let producer = AbortOnDropHandle::new(pool.handle().spawn(produce.instrument(span)));
    let ending = producer
        .map(|ended| stream::iter(ended.unwrap_or_else(|fault| Err(interrupted(fault))).err().map(Err)));
    let rows = async move {
        _ = begin.send(());
        ReceiverStream::new(receiver).map(Ok).chain(ending.flatten_stream())
    };
    rows.flatten_stream().boxed()
}

async fn send_all(
    record: &Arc<Record>,
    begun: oneshot::Receiver<()>,
    mut batches: BatchStream,
    sender: mpsc::Sender<RecordBatch>,
) -> Result<()> {
    let gone = || Error::cancelled("the client has gone");
    begun.await.map_err(|_| gone())?;
    record.set_unfetched(false);
    while let Some(batch) = batches.try_next().await? {
        record.count_given(batch.num_rows(), bytes_of(&batch));
        record.wait_for_client(sender.send(batch)).await?.map_err(|_| gone())?;
    }
    Ok(())
}
