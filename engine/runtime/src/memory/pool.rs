//! The pool that statements reserve memory from. It always leaves some for the next to come.
//!
//! - What can spill may hold half of what others leave of the first three quarters. So the first sort
//!   leaves as much as it takes, and all sorts and joins together leave room for scans.
//! - The merge of a sort's runs reads as many at once as it is let. It may hold half of what is left.
//! - What cannot spill, or holds too little for that to help, may take all but the last sixteenth.
//! - A small reservation may take the rest, so that a statement which is about to fail for want of
//!   memory does not take the small ones with it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::{human_readable_size, resources_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};
use skein_api::cache;

/// An aggregate needs about this much to read back what it spilled, and fails if it is refused.
const WORTH_SPILLING: usize = 8 << 20;

#[derive(Debug)]
pub(super) struct SharingPool {
    limit: usize,
    worth_spilling: usize,
    reserved: AtomicUsize,
}

impl SharingPool {
    pub(super) fn new(limit: usize, cores: usize) -> Self {
        Self { limit, worth_spilling: WORTH_SPILLING.min(limit / 8 / cores), reserved: AtomicUsize::new(0) }
    }

    /// The cache of metadata cannot give way on demand, so what it holds is not on offer.
    fn capacity(&self) -> usize {
        self.limit.saturating_sub(cache::bytes_held() as usize)
    }
}

enum Appetite {
    Spills,
    Merges,
    Fixed,
}

impl Appetite {
    fn of(reservation: &MemoryReservation, worth_spilling: usize) -> Self {
        match reservation.consumer() {
            _ if reservation.size() <= worth_spilling => Self::Fixed,
            consumer if consumer.can_spill() => Self::Spills,
            consumer if consumer.name().starts_with("ExternalSorterMerge") => Self::Merges,
            _ => Self::Fixed,
        }
    }

    /// The size that one reservation may grow to, while `others` bytes are held by the rest.
    fn allowance(&self, capacity: usize, others: usize) -> usize {
        let left = (capacity - capacity / 16).saturating_sub(others);
        let if_large = match self {
            Self::Spills => (capacity / 4 * 3).saturating_sub(others) / 2,
            Self::Merges => left / 2,
            Self::Fixed => left,
        };
        if_large.max(capacity.saturating_sub(others).min(capacity / 64))
    }
}

impl MemoryPool for SharingPool {
    fn name(&self) -> &str {
        "sharing"
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.reserved.fetch_add(additional, Ordering::Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, shrink: usize) {
        self.reserved.fetch_sub(shrink, Ordering::Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let (capacity, own, consumer) = (self.capacity(), reservation.size(), reservation.consumer());
        let wanted = own.saturating_add(additional);
        let appetite = Appetite::of(reservation, self.worth_spilling);
        let grow = |all: usize| {
            let fits = additional == 0 || wanted <= appetite.allowance(capacity, all.saturating_sub(own));
            fits.then(|| all + additional)
        };
        self.reserved.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).map(drop).map_err(|all| {
            let [limit, wanted, others] =
                [self.limit, wanted, all.saturating_sub(own)].map(human_readable_size);
            // Operators spill on this kind of error alone, and it holds only text.
            resources_datafusion_err!(
                "the statement does not fit in the memory limit of {limit}\n\
                DETAIL: {wanted} was needed for {}, while {others} was in use elsewhere.\n\
                HINT: Narrow the statement, run it when the server is quieter, or raise --memory-limit.",
                consumer.name()
            )
        })
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.capacity())
    }
}

impl fmt::Display for SharingPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool of {}", human_readable_size(self.limit))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::execution::memory_pool::MemoryConsumer;

    use super::*;

    fn take_all(pool: &Arc<dyn MemoryPool>, can_spill: bool) -> MemoryReservation {
        let memory = MemoryConsumer::new("a test").with_can_spill(can_spill).register(pool);
        while memory.try_grow(1).is_ok() {}
        memory
    }

    #[test]
    fn each_leaves_room_for_the_next_and_the_limit_is_never_passed() {
        let pool: Arc<dyn MemoryPool> = Arc::new(SharingPool::new(6400, 8));
        let held = [true, true, false, true, false].map(|can_spill| take_all(&pool, can_spill));
        assert_eq!(held.each_ref().map(MemoryReservation::size), [2400, 1200, 2400, 100, 100]);

        let more = Vec::from_iter((0..10).map(|_| take_all(&pool, false)));
        assert_eq!(pool.reserved(), 6400);
        drop((held, more));
        assert_eq!(pool.reserved(), 0);
    }
}
