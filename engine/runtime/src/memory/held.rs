//! What sessions keep outside any operator: text, parameter values and uploads.
//!
//! No statement owns it, so no kill frees it. Each user may therefore hold only a part of the limit.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::human_readable_size;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use parking_lot::Mutex;
use skein_api::{Error, Result, from_datafusion};

/// Never refused, so that a full pool cannot keep an operator from looking and killing.
const TRIFLE: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct Holdings {
    pool: Arc<dyn MemoryPool>,
    most_for_one: usize,
    by_user: Arc<Mutex<HashMap<String, usize>>>,
}

/// Bytes that count against the memory limit until this is dropped.
pub struct Held {
    memory: MemoryReservation,
    user: String,
    by_user: Arc<Mutex<HashMap<String, usize>>>,
}

impl Holdings {
    pub(super) fn new(pool: Arc<dyn MemoryPool>, limit: usize) -> Self {
        Self { pool, most_for_one: limit / 4, by_user: Arc::default() }
    }

    pub(crate) fn hold(&self, user: &str, purpose: &str, bytes: usize) -> Result<Held> {
        let (memory, mut by_user) = (MemoryConsumer::new(purpose).register(&self.pool), self.by_user.lock());
        let all = by_user.get(user).map_or(bytes, |so_far| so_far.saturating_add(bytes));
        if all <= TRIFLE {
            memory.grow(bytes);
        } else if all <= self.most_for_one {
            memory.try_grow(bytes).map_err(from_datafusion)?;
        } else {
            let most = human_readable_size(self.most_for_one);
            return Err(Error::limit_exceeded(format!("there is no memory left for {purpose}"))
                .with_detail(format_args!(
                    "The sessions of one user may hold {most}, a quarter of the memory limit."
                ))
                .with_hint("Send less at once, close what is finished with, or raise --memory-limit."));
        }
        by_user.insert(user.to_owned(), all);
        Ok(Held { memory, user: user.to_owned(), by_user: Arc::clone(&self.by_user) })
    }

    pub(crate) fn total(&self) -> usize {
        self.by_user.lock().values().sum()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(all) = self.by_user.lock().get_mut(&self.user) {
            *all -= self.memory.free();
        }
    }
}
