//! The rights of those who own views and external tables. Reading them costs as much as each one owns,
//! so they are kept until the metastore changes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::Result;
use skein_metastore::Metastore;

use crate::access::Rights;
use crate::store::Store;

#[derive(Clone, Default)]
pub(crate) struct Owners(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// The metastore's count, from before they were read.
    writes: u64,
    rights: HashMap<String, Arc<Rights>>,
}

impl Owners {
    /// As they are now.
    pub(crate) async fn rights(&self, store: &Store, owner: String) -> Result<Arc<Rights>> {
        let current = self
            .0
            .try_lock()
            .filter(|known| known.writes == store.writes())
            .and_then(|known| known.rights.get(&owner).cloned());
        if let Some(rights) = current {
            return Ok(rights);
        }
        let known = Arc::clone(&self.0);
        // Under the lock, so that of the callers that want the same rights at once, only one reads them.
        store.call(move |store| known.lock().read(store, owner)).await
    }
}

impl Known {
    fn read(&mut self, store: &Metastore, owner: String) -> Result<Arc<Rights>> {
        let writes = store.writes();
        if self.writes != writes {
            *self = Self { writes, rights: HashMap::new() };
        }
        if let Some(rights) = self.rights.get(&owner) {
            return Ok(Arc::clone(rights));
        }
        let rights = Arc::new(Rights::of(store, &owner)?);
        self.rights.insert(owner, Arc::clone(&rights));
        Ok(rights)
    }
}
