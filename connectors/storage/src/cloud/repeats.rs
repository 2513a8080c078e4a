//! Counts the retries of `object_store`, and holds them to `Retry-After`. It does neither itself.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use http::header::RANGE;
use object_store::client::{HttpRequest, HttpResponse};
use parking_lot::Mutex;
use skein_api::metrics::{self, Callee};
use skein_api::retry_after;
use tokio::time::{Instant, sleep_until};

/// Longer than the longest pause before a retry.
const MEMORY: Duration = Duration::from_secs(2);

/// The requests that have just failed. One that comes again is a retry.
#[derive(Debug, Default)]
pub(super) struct Repeats {
    hasher: RandomState,
    failed: Mutex<VecDeque<Failed>>,
}

#[derive(Debug)]
struct Failed {
    fingerprint: u64,
    /// When it may be sent again.
    due: Instant,
}

impl Repeats {
    /// Returns the request's fingerprint, once it may be sent.
    pub(super) async fn begin(&self, request: &HttpRequest) -> u64 {
        let fingerprint =
            self.hasher.hash_one((request.method(), request.uri(), request.headers().get(RANGE)));
        if let Some(Failed { due, .. }) = self.take(fingerprint) {
            metrics::retried(Callee::Storage);
            sleep_until(due).await;
        }
        fingerprint
    }

    pub(super) fn fail(&self, fingerprint: u64, reply: Option<&HttpResponse>) {
        let pause = reply.map(|reply| retry_after(reply.headers())).unwrap_or_default();
        self.failed.lock().push_back(Failed { fingerprint, due: Instant::now() + pause });
    }

    fn take(&self, fingerprint: u64) -> Option<Failed> {
        let mut failed = self.failed.lock();
        failed.retain(|earlier| earlier.due.elapsed() < MEMORY);
        let position = failed.iter().position(|earlier| earlier.fingerprint == fingerprint)?;
        failed.remove(position)
    }
}
