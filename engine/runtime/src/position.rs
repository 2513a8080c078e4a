//! How far a session has read its Kafka external tables, and how a statement moves that on.
//!
//! A write and the move that goes with it must both happen, or neither. So once it has all its rows
//! it outlives a cancel, and the session's next statement that needs the position waits for it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use skein_api::Cursor;
use skein_planner::Progress;
use tokio::sync::{Mutex as AsyncMutex, OnceCell, OwnedMutexGuard};

#[derive(Default)]
pub(crate) struct Position {
    last: Mutex<Option<i64>>,
    turn: Arc<AsyncMutex<()>>,
}

/// One statement's use of its session's [`Position`].
#[derive(Default)]
pub(crate) struct Advance {
    position: Arc<Position>,
    /// False for what only describes or lists.
    runs: bool,
    turn: OnceCell<Mutex<Option<OwnedMutexGuard<()>>>>,
    began_at: OnceLock<Option<i64>>,
    cursor: OnceLock<Arc<dyn Cursor>>,
}

impl Advance {
    pub(crate) fn of_run(position: &Arc<Position>) -> Arc<Self> {
        Arc::new(Self { position: Arc::clone(position), runs: true, ..Self::default() })
    }

    /// Waits for the session's other statements that may yet write and move.
    pub(crate) async fn take_turn(&self) {
        if self.runs {
            let wait = async || Mutex::new(Some(Arc::clone(&self.position.turn).lock_owned().await));
            self.turn.get_or_init(wait).await;
        }
    }

    /// A query does this once it is planned, since its client may never fetch the rows.
    pub(crate) fn end_turn(&self) {
        self.turn.get().map(|turn| turn.lock().take());
    }

    pub(crate) fn is_scan_over(&self) -> bool {
        self.cursor.get().is_some_and(|cursor| cursor.reached().is_some())
    }

    /// For a statement that has succeeded.
    pub(crate) async fn complete(&self) {
        if let Some(cursor) = self.cursor.get()
            && let Some(reached) = cursor.reached()
        {
            *self.position.last.lock() = Some(reached);
            cursor.acknowledge().await;
        }
    }
}

impl Progress for Advance {
    fn last_position(&self) -> Option<i64> {
        *self.began_at.get_or_init(|| *self.position.last.lock())
    }

    fn follow(&self, cursor: Arc<dyn Cursor>) {
        self.cursor.get_or_init(|| cursor);
    }
}
