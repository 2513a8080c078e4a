//! Totals since the process started, for `system.counters`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::{ErrorKind, Result};

static CATALOG_CALLS: Counter = Counter::new("catalog_calls");
static CATALOG_MICROSECONDS: Counter = Counter::new("catalog_call_microseconds");
static CATALOG_DENIALS: Counter = Counter::new("catalog_denials");
pub(crate) static CATALOG_RETRIES: Counter = Counter::new("catalog_retries");
pub static STORAGE_DENIALS: Counter = Counter::new("storage_denials");
pub(crate) static STORAGE_RETRIES: Counter = Counter::new("storage_retries");
pub(crate) static CACHE_HITS: Counter = Counter::new("metadata_cache_hits");
pub(crate) static CACHE_MISSES: Counter = Counter::new("metadata_cache_misses");
pub static DATA_CACHE_HITS: Counter = Counter::new("data_cache_hits");
pub static DATA_CACHE_MISSES: Counter = Counter::new("data_cache_misses");

pub static ALL: [&Counter; 10] = [
    &CATALOG_CALLS,
    &CATALOG_MICROSECONDS,
    &CATALOG_DENIALS,
    &CATALOG_RETRIES,
    &STORAGE_DENIALS,
    &STORAGE_RETRIES,
    &CACHE_HITS,
    &CACHE_MISSES,
    &DATA_CACHE_HITS,
    &DATA_CACHE_MISSES,
];

#[derive(Debug)]
pub struct Counter {
    pub name: &'static str,
    total: AtomicU64,
}

impl Counter {
    const fn new(name: &'static str) -> Self {
        Self { name, total: AtomicU64::new(0) }
    }

    pub fn get(&self) -> u64 {
        self.total.load(Ordering::Relaxed)
    }

    pub fn add(&self, amount: u64) {
        self.total.fetch_add(amount, Ordering::Relaxed);
    }
}

/// Counts and times one call to whatever keeps a lake's metadata.
pub async fn catalog_call<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let started = Instant::now();
    let outcome = call.await;
    CATALOG_CALLS.add(1);
    CATALOG_MICROSECONDS.add(started.elapsed().as_micros() as u64);
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        CATALOG_DENIALS.add(1);
    }
    outcome
}
