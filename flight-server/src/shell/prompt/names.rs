//! The names of tables, fetched in the background so that a slow source never holds up the prompt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::task::JoinHandle;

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
    last_fetch: Option<(Instant, JoinHandle<()>)>,
}

#[derive(Default)]
struct Shared {
    listing: Mutex<Listing>,
    arrived: Condvar,
}

#[derive(Default)]
struct Listing {
    names: Arc<[String]>,
    is_awaited: bool,
}

impl TableNames {
    pub(super) fn new(backend: Arc<Backend>) -> Self {
        Self { backend, shared: Arc::default(), last_fetch: None }
    }

    pub(super) fn are_old(&self) -> bool {
        self.last_fetch.as_ref().is_none_or(|(started, _)| started.elapsed() > LIFETIME)
    }

    /// Returns at once. If the listing fails the old names stay, and the next statement will say why.
    pub(super) fn refresh(&mut self) {
        if let Some((_, outdated)) = &self.last_fetch {
            outdated.abort();
        }
        self.shared.listing.lock().is_awaited = true;
        let (backend, shared) = (Arc::clone(&self.backend), Arc::clone(&self.shared));
        let fetch = tokio::spawn(async move {
            let listed = tokio::try_join!(Scope::of(&backend), tables::list(&backend));
            let mut listing = shared.listing.lock();
            if let Ok((scope, tables)) = listed {
                // The editor would send a name's control characters to the terminal as they are.
                let names = tables.iter().map(|table| scope.spell(table));
                listing.names = names.filter(|name| printable(name) == *name).collect();
            }
            listing.is_awaited = false;
            shared.arrived.notify_all();
        });
        self.last_fetch = Some((Instant::now(), fetch));
    }

    pub(super) fn get(&self) -> Arc<[String]> {
        let mut listing = self.shared.listing.lock();
        self.shared.arrived.wait_while_for(&mut listing, |listing| listing.is_awaited, PATIENCE);
        Arc::clone(&listing.names)
    }
}
