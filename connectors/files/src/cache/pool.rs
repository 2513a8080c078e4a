//! Has the cache give way to statements, so that the two together stay inside the memory limit.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

use super::ColumnCache;

impl ColumnCache {
    /// The pool that statements must use in place of the one that the cache was made with.
    pub fn memory_pool(self: &Arc<Self>) -> Arc<dyn MemoryPool> {
        Arc::new(Evicting(Arc::clone(self)))
    }
}

struct Evicting(Arc<ColumnCache>);

impl Evicting {
    fn evict(&self) {
        if !self.0.has_room(0) {
            self.0.make_room(&mut self.0.entries.lock(), 0, Duration::ZERO);
        }
    }
}

impl MemoryPool for Evicting {
    fn name(&self) -> &str {
        self.0.statements.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.statements.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.statements.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.statements.grow(reservation, additional);
        self.evict();
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        self.0.statements.try_grow(reservation, additional).inspect(|()| self.evict())
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.statements.shrink(reservation, shrink);
    }

    fn reserved(&self) -> usize {
        self.0.statements.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.statements.memory_limit()
    }
}

impl fmt::Debug for Evicting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.statements, f)
    }
}

impl fmt::Display for Evicting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0.statements, f)
    }
}
