//! Everything that talks to brokers. Nothing outside this module knows which client does.

mod client;
mod cluster;
mod consumer;
mod direct;
mod either;
mod group;
#[allow(unsafe_code)]
mod identity;
mod leaders;
mod msk;
#[allow(unsafe_code)]
mod queue;
mod security;
mod source;
mod unread;

use std::time::Duration;

pub(crate) use client::{Connection, log};
pub(crate) use cluster::Cluster;
pub(crate) use either::{Reader, Source};
pub(crate) use group::commit;
pub(crate) use msk::MskSigner;
pub(crate) use security::{Login, Security, Tls};
use skein_api::metrics::{self, Callee};
use skein_api::{Error, Result};
pub(crate) use source::{CONSUMERS, NO_END, Prefetch, Record, RecordSource, Timestamp};
use tokio::sync::oneshot;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Counts a retry, and returns the pause before it, which grows with the time already spent.
fn back_off(spent: Duration) -> Duration {
    metrics::retried(Callee::Kafka);
    (spent / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Starts a detached thread. Tokio's blocking pool would not do: a runtime waits for it to drain
/// before shutting down, and a scan can block for as long as its client likes.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    match std::thread::Builder::new().name(name.to_owned()).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::limit_exceeded("could not start a thread").with_detail(error)),
    }
}

/// Awaits blocking work, which runs on a thread of its own.
pub(crate) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, outcome) = oneshot::channel();
    spawn("kafka-request", move || drop(done.send(work())))?;
    outcome.await.map_err(|_| Error::internal("a request to Kafka stopped unexpectedly"))?
}
