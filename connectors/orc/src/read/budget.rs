//! How much one batch may take. Runs and compression multiply, so a stripe's size is no bound.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skein_error::{Error, Result};

/// A batch of long values may rightly be larger, so it is refused only if it also passes
/// [`MAX_RATIO`] times the stored size of its stripe's streams.
const MAX_BATCH_BYTES: usize = 512 << 20;
const MAX_RATIO: usize = 32;

/// Shared by the columns of a stripe.
#[derive(Clone)]
pub(super) struct Budget {
    spent: Arc<AtomicUsize>,
    limit: usize,
}

impl Budget {
    pub(super) fn for_stored(bytes: usize) -> Self {
        Self { spent: Arc::default(), limit: MAX_BATCH_BYTES.max(bytes.saturating_mul(MAX_RATIO)) }
    }

    pub(super) fn start_batch(&self) {
        self.spent.store(0, Ordering::Relaxed);
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        let spent = self.spent.load(Ordering::Relaxed).saturating_add(bytes);
        self.spent.store(spent, Ordering::Relaxed);
        if spent <= self.limit {
            return Ok(());
        }
        Err(Error::limit_exceeded(format!(
            "one batch of rows inflates to more than {} MiB",
            self.limit >> 20
        ))
        .with_hint("Select fewer columns. If no value is that large, the file is corrupt."))
    }

    /// Each is decoded through a 64-bit integer, or takes as much.
    pub(super) fn spend_on_values(&self, count: usize) -> Result<()> {
        self.spend(count.saturating_mul(size_of::<i64>()))
    }
}
