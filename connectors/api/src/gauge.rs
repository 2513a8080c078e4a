//! Counting the things that are alive, so that a leak shows.

use std::sync::atomic::{AtomicU64, Ordering};

/// How many of something the process holds now.
#[derive(Debug)]
pub struct Gauge {
    /// Plural and in lower case: `kafka_consumers`.
    pub name: &'static str,
    count: AtomicU64,
}

impl Gauge {
    pub const fn new(name: &'static str) -> Self {
        Self { name, count: AtomicU64::new(0) }
    }

    pub fn get(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    /// Counts one more until the result is dropped.
    pub fn count(&'static self) -> Counted {
        self.count.fetch_add(1, Ordering::Relaxed);
        Counted(self)
    }
}

#[derive(Debug)]
#[must_use]
pub struct Counted(&'static Gauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Ordering::Relaxed);
    }
}
