//! What the server holds for clients between calls, under ids that only their user can redeem.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skein_api::{Error, Result};

use super::caller::Caller;
use crate::logins::LoginId;

/// Of each kind.
const MAX_HANDLES: usize = 10_000;

pub(super) struct Handles<T> {
    /// Names them in errors: "prepared statement".
    kind: &'static str,
    /// `None` keeps each for as long as the session that made it.
    lifetime: Option<Duration>,
    entries: Mutex<HashMap<u64, Entry<T>>>,
}

struct Entry<T> {
    value: T,
    user: String,
    login: LoginId,
    made_at: Instant,
}

impl<T> Handles<T> {
    pub(super) fn new(kind: &'static str, lifetime: Option<Duration>) -> Self {
        Self { kind, lifetime, entries: Mutex::default() }
    }

    pub(super) fn insert(&self, caller: &Caller, value: T) -> Result<u64> {
        let entries = self.entries.lock();
        if entries.len() >= MAX_HANDLES
            && entries.values().filter(|it| it.login == caller.login()).count() >= MAX_HANDLES
        {
            return Err(Error::limit_exceeded(format!(
                "a session can have at most {MAX_HANDLES} open {}s",
                self.kind
            ))
            .with_hint("Close those that are finished with."));
        }
        drop(entries);
        // Random, so that an id from before a restart does not come to mean something else.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        self.insert_as(caller, high ^ low, value);
        Ok(high ^ low)
    }

    pub(super) fn insert_as(&self, caller: &Caller, id: u64, value: T) {
        let user = caller.session().user().to_owned();
        self.entries.lock().insert(id, Entry { value, user, login: caller.login(), made_at: Instant::now() });
    }

    pub(super) fn remove(&self, id: u64) {
        self.entries.lock().remove(&id);
    }

    pub(super) fn get(&self, caller: &Caller, id: u64) -> Result<T>
    where
        T: Clone,
    {
        let entries = self.entries.lock();
        entries
            .get(&id)
            .filter(|entry| self.admits(entry, caller))
            .map(|entry| entry.value.clone())
            .ok_or_else(|| self.missing())
    }

    pub(super) fn take(&self, caller: &Caller, id: u64) -> Result<T> {
        let mut entries = self.entries.lock();
        let is_theirs = entries.get(&id).is_some_and(|entry| self.admits(entry, caller));
        is_theirs
            .then(|| entries.remove(&id))
            .flatten()
            .map(|entry| entry.value)
            .ok_or_else(|| self.missing())
    }

    /// Drops those that are too old, and those of sessions that have ended.
    pub(super) fn expire(&self, has_ended: impl Fn(LoginId) -> bool) {
        let is_old =
            |entry: &Entry<T>| self.lifetime.is_some_and(|lifetime| entry.made_at.elapsed() > lifetime);
        let expired: Vec<_> =
            self.entries.lock().extract_if(|_, entry| has_ended(entry.login) || is_old(entry)).collect();
        // Outside the lock: a result may have files to delete.
        drop(expired);
    }

    /// The same whether the id is unknown or someone else's.
    fn missing(&self) -> Error {
        Error::not_found(format!("the {} does not exist", self.kind))
            .with_detail("It was used up or closed, it expired, or it is another user's.")
            .with_hint("Run the statement again.")
    }

    fn admits(&self, entry: &Entry<T>, caller: &Caller) -> bool {
        let is_theirs = entry.user == caller.session().user();
        if !is_theirs {
            caller.session().audit_denial(&format!("The {} is another user's.", self.kind));
        }
        is_theirs
    }
}
