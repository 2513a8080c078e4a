//! A client cancels by a second connection, which shows the key that the first was given.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use pgwire::messages::startup::{BackendKeyData, SecretKey};
use tokio_util::sync::CancellationToken;

/// By "process id" and secret. Both are random, which makes up for the secret's 32 bits.
#[derive(Default)]
pub(super) struct Keys(Mutex<HashMap<(i32, i32), CancellationToken>>);

impl Keys {
    pub(super) fn issue(self: &Arc<Self>) -> Key {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let id = ((high >> 33) as i32, low as i32);
        let mut key = Key { id, keys: Arc::clone(self), asked: CancellationToken::new() };
        key.list();
        key
    }

    pub(super) fn cancel(&self, process: i32, secret: i32) {
        if let Some(asked) = self.0.lock().get(&(process, secret)) {
            asked.cancel();
        }
    }
}

pub(super) struct Key {
    id: (i32, i32),
    keys: Arc<Keys>,
    pub(super) asked: CancellationToken,
}

impl Key {
    pub(super) fn message(&self) -> BackendKeyData {
        BackendKeyData::new(self.id.0, SecretKey::I32(self.id.1))
    }

    /// A request that came when nothing ran must not stop the next statement.
    pub(super) fn forget_requests(&mut self) {
        if self.asked.is_cancelled() {
            self.asked = CancellationToken::new();
            self.list();
        }
    }

    /// The statement is then left to end by itself, since a write may have got as far as committing.
    pub(super) async fn relay(&self, statement: &CancellationToken) -> Infallible {
        self.asked.cancelled().await;
        statement.cancel();
        std::future::pending().await
    }

    fn list(&mut self) {
        self.keys.0.lock().insert(self.id, self.asked.clone());
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.keys.0.lock().remove(&self.id);
    }
}
