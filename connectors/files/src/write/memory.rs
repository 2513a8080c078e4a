//! The pool that writers count their buffers against. A table's writer is given rows, and no task.

use std::sync::Arc;

use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryPool, MemoryReservation, UnboundedMemoryPool,
};
use parking_lot::Mutex;

static POOL: Mutex<Option<Arc<dyn MemoryPool>>> = Mutex::new(None);

/// For the whole process.
pub fn count_writers_against(pool: Arc<dyn MemoryPool>) {
    *POOL.lock() = Some(pool);
}

pub(super) fn reservation(consumer: MemoryConsumer) -> MemoryReservation {
    consumer.register(POOL.lock().get_or_insert_with(|| Arc::new(UnboundedMemoryPool::default())))
}
