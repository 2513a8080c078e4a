//! Counts retries, which `object_store` makes without saying so.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use object_store::client::HttpRequest;
use parking_lot::Mutex;
use skein_api::counters::STORAGE_RETRIES;

/// Longer than the longest pause before a retry.
const MEMORY: Duration = Duration::from_secs(2);

/// The requests that have just failed. One that comes again is a retry.
#[derive(Debug, Default)]
pub(super) struct Repeats {
    hasher: RandomState,
    failed: Mutex<VecDeque<(u64, Instant)>>,
}

impl Repeats {
    /// Returns the request's fingerprint.
    pub(super) fn begin(&self, request: &HttpRequest) -> u64 {
        let range = request.headers().get(http::header::RANGE);
        let fingerprint = self.hasher.hash_one((request.method(), request.uri(), range));
        let mut failed = self.failed.lock();
        failed.retain(|(_, at)| at.elapsed() < MEMORY);
        if let Some(position) = failed.iter().position(|(earlier, _)| *earlier == fingerprint) {
            failed.remove(position);
            STORAGE_RETRIES.add(1);
        }
        fingerprint
    }

    pub(super) fn fail(&self, fingerprint: u64) {
        self.failed.lock().push_back((fingerprint, Instant::now()));
    }
}
