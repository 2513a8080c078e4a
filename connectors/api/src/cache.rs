//! The one cache of what is read from tables' metadata: manifests, logs, footers and deleted rows.
//!
//! An entry is found only through a storage with the [identity](Storage::identity) of the one that
//! read it, and only after the scope check. So the cache shows nobody what they could not fetch.
//!
//! Nothing is ever invalidated. A caller passes a `stamp` that tells one content of a location from
//! another, such as a tag from a listing, and leaves the rest to eviction.

use std::any::{Any, TypeId};
use std::sync::{Arc, LazyLock, OnceLock};

use moka::future::Cache;
use moka::policy::EvictionPolicy;

use crate::counters::{CACHE_HITS, CACHE_MISSES};
use crate::{Error, Result, Storage, StorageIdentity};

const DEFAULT_CAPACITY: u64 = 256 << 20;

static CAPACITY: OnceLock<u64> = OnceLock::new();
static ENTRIES: LazyLock<Cache<Key, Arc<dyn Cached>>> = LazyLock::new(|| {
    let weigh = |key: &Key, value: &Arc<dyn Cached>| {
        let bytes = size_of::<Key>() + key.location.len() + key.stamp.len() + value.bytes();
        u32::try_from(bytes).unwrap_or(u32::MAX)
    };
    let capacity = *CAPACITY.get_or_init(|| DEFAULT_CAPACITY);
    Cache::builder().max_capacity(capacity).weigher(weigh).eviction_policy(EvictionPolicy::lru()).build()
});

pub trait Cached: Any + Send + Sync {
    /// About how much memory it holds.
    fn bytes(&self) -> usize;
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    kind: TypeId,
    storage: StorageIdentity,
    location: String,
    stamp: String,
}

impl Key {
    fn of<V: Cached>(storage: &dyn Storage, location: &str, stamp: &str) -> Result<Self> {
        storage.locate(location)?;
        let (location, stamp) = (location.to_owned(), stamp.to_owned());
        Ok(Self { kind: TypeId::of::<V>(), storage: storage.identity(), location, stamp })
    }
}

/// In bytes, for the whole process. It has no effect once the cache has been used.
pub fn set_capacity(bytes: u64) {
    CAPACITY.get_or_init(|| bytes);
}

pub fn bytes_held() -> u64 {
    ENTRIES.weighted_size()
}

/// Those who ask at the same time share one `load`. A failure is not kept.
pub async fn get_or_load<V: Cached>(
    storage: &dyn Storage,
    location: &str,
    stamp: &str,
    load: impl Future<Output = Result<V>>,
) -> Result<Arc<V>> {
    let load = Box::pin(async { Ok::<_, Error>(Arc::new(load.await?) as Arc<dyn Cached>) });
    let entry = ENTRIES.entry(Key::of::<V>(storage, location, stamp)?).or_try_insert_with(load).await;
    let entry = entry.map_err(Arc::unwrap_or_clone)?;
    if entry.is_fresh() {
        CACHE_MISSES.add(1);
        ENTRIES.run_pending_tasks().await;
    } else {
        CACHE_HITS.add(1);
    }
    downcast(entry.into_value())
}

pub async fn get<V: Cached>(storage: &dyn Storage, location: &str, stamp: &str) -> Result<Option<Arc<V>>> {
    let found = ENTRIES.get(&Key::of::<V>(storage, location, stamp)?).await;
    if found.is_some() { &CACHE_HITS } else { &CACHE_MISSES }.add(1);
    found.map(downcast).transpose()
}

pub async fn put<V: Cached>(storage: &dyn Storage, location: &str, stamp: &str, value: Arc<V>) -> Result<()> {
    ENTRIES.insert(Key::of::<V>(storage, location, stamp)?, value).await;
    ENTRIES.run_pending_tasks().await;
    Ok(())
}

fn downcast<V: Cached>(value: Arc<dyn Cached>) -> Result<Arc<V>> {
    let value: Arc<dyn Any + Send + Sync> = value;
    value.downcast().map_err(|_| Error::internal("a cached value is of the wrong type"))
}
