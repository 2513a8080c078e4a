//! The statements that are running, and the last few that ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use skein_api::{Counted, Gauge};
use skein_dialect::Statement;

const ENDED_KEPT: usize = 100;
const LONGEST_TEXT: usize = 2000;

/// A query counts until its rows have been read or dropped, and its work has stopped.
pub(crate) static STATEMENTS: Gauge = Gauge::new("running_statements");

#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<BTreeMap<u64, Entry>>>);

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) user: String,
    pub(crate) text: String,
    pub(crate) started: DateTime<Utc>,
    pub(crate) ended: Option<DateTime<Utc>>,
    pub(crate) has_failed: bool,
}

/// The statement has ended when this is dropped.
pub(crate) struct Running {
    activity: Activity,
    id: u64,
    has_failed: AtomicBool,
    _counted: Counted,
}

impl Activity {
    pub(crate) fn begin(&self, user: &str, text: String) -> Running {
        let mut entries = self.0.lock();
        let id = entries.last_key_value().map_or(1, |(last, _)| last + 1);
        entries.insert(
            id,
            Entry { user: user.to_owned(), text, started: Utc::now(), ended: None, has_failed: false },
        );
        Running {
            activity: self.clone(),
            id,
            has_failed: AtomicBool::new(false),
            _counted: STATEMENTS.count(),
        }
    }

    pub(crate) fn entries(&self) -> BTreeMap<u64, Entry> {
        self.0.lock().clone()
    }
}

impl Running {
    pub(crate) fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut entries = self.activity.0.lock();
        if let Some(entry) = entries.get_mut(&self.id) {
            (entry.ended, entry.has_failed) = (Some(Utc::now()), *self.has_failed.get_mut());
        }
        let surplus = entries.iter().rev().filter(|(_, entry)| entry.ended.is_some()).nth(ENDED_KEPT);
        if let Some((&oldest, _)) = surplus {
            entries.remove(&oldest);
        }
    }
}

/// Only a lone query, INSERT, UPDATE or DELETE is kept as written. Any other text may hold a credential.
pub(crate) fn safe_text(sql: &str, script: &[Statement]) -> String {
    let whole = match script {
        [
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::Insert { .. }
            | Statement::Update(_)
            | Statement::Delete(_),
        ] => sql.trim(),
        _ => &script.iter().map(Statement::kind).collect::<Vec<_>>().join("; "),
    };
    whole.chars().take(LONGEST_TEXT).collect()
}
