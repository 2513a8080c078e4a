//! The names of tables, fetched in the background so that a slow source never holds up the prompt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::shell::Backend;
use crate::shell::tables::{self, Scope};
use crate::shell::text::printable;

/// How long Tab waits for a listing that is under way, before making do with the last.
const PATIENCE: Duration = Duration::from_millis(500);
/// Other sessions create tables too.
const LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct TableNames {
    backend: Arc<Backend>,
    shared: Arc<Shared>,
    last_fetch: Option<Instant>,
}

#[derive(Default)]
struct Shared {
    listing: Mutex<Listing>,
    arrived: Condvar,
}

#[derive(Default)]
struct Listing {
    names: Arc<[String]>,
    /// When the fetch began whose answer is awaited.
    awaited: Option<Instant>,
}

impl TableNames {
    pub(super) fn new(backend: Arc<Backend>) -> Self {
        Self { backend, shared: Arc::default(), last_fetch: None }
    }

    pub(super) fn are_old(&self) -> bool {
        self.last_fetch.is_none_or(|started| started.elapsed() > LIFETIME)
    }

    /// Returns at once. If the listing fails the old names stay, and the next statement will say why.
    pub(super) fn refresh(&mut self) {
        self.last_fetch = Some(Instant::now());
        self.shared.listing.lock().awaited = self.last_fetch;
        let started = self.last_fetch;
        let (backend, shared) = (Arc::clone(&self.backend), Arc::clone(&self.shared));
        // An outdated fetch runs to its end. Dropped between its calls, it would leave the server
        // holding a result that nobody fetches.
        tokio::spawn(async move {
            let listed = tokio::join!(Scope::of(&backend), tables::list(&backend));
            let mut listing = shared.listing.lock();
            if listing.awaited != started {
                return;
            }
            if let (Ok(scope), Ok(tables)) = listed {
                // The editor would send a name's control characters to the terminal as they are.
                let names = tables.iter().map(|table| scope.spell(table));
                listing.names = names.filter(|name| printable(name) == *name).collect();
            }
            listing.awaited = None;
            shared.arrived.notify_all();
        });
    }

    pub(super) fn get(&self) -> Arc<[String]> {
        let mut listing = self.shared.listing.lock();
        self.shared.arrived.wait_while_for(&mut listing, |listing| listing.awaited.is_some(), PATIENCE);
        Arc::clone(&listing.names)
    }
}
