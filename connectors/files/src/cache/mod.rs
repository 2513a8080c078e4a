//! Decoded columns of Parquet files that cannot change, kept for the statements that follow.
//!
//! A column of a row group is kept the second time that it is read whole, so an export or a one-off
//! scan leaves nothing behind. As in the metadata cache, an entry is found only through a storage
//! with the identity of the one that read it, and only by a reader that has passed the scope check.

mod packed;
mod pool;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::datatypes::FieldRef;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use parking_lot::Mutex;
use skein_api::counters::{DATA_CACHE_HITS, DATA_CACHE_MISSES};
use skein_api::{Error, Result, StorageIdentity};

use self::packed::Packed;

/// What was used this recently is not dropped to admit something else. Otherwise a table that is a
/// little too large would keep pushing out the part of itself that is needed next.
const IN_USE: Duration = Duration::from_secs(60);

/// A statement can take about twice what it has reserved, since a table that grows is copied.
const HEADROOM: usize = 2;

/// A scan finds it among the extensions of its session's configuration.
pub struct ColumnCache {
    capacity: usize,
    /// What the statements hold. The cache takes only what they leave of its limit.
    statements: Arc<dyn MemoryPool>,
    held: Arc<AtomicUsize>,
    entries: Mutex<Entries>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    pub(crate) storage: StorageIdentity,
    pub(crate) location: String,
    pub(crate) size: u64,
    pub(crate) stamp: i64,
    pub(crate) batch_size: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) file: Arc<FileKey>,
    pub(crate) row_group: usize,
    /// With the type that it is decoded as.
    pub(crate) column: FieldRef,
}

pub(crate) enum Lookup {
    Held(Arc<Chunk>),
    /// It has been read before, and is worth keeping.
    Wanted(Filling),
    Unwanted,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Key, Entry>,
    /// The keys by their turn, which is when they were last used.
    by_turn: BTreeMap<u64, Key>,
    turns: u64,
}

struct Entry {
    /// Absent while it has been read only once.
    chunk: Option<Arc<Chunk>>,
    turn: u64,
    used: Instant,
    _itself: Charge,
}

impl ColumnCache {
    pub fn new(capacity: usize, statements: Arc<dyn MemoryPool>) -> Arc<Self> {
        Arc::new(Self { capacity, statements, held: Arc::default(), entries: Mutex::default() })
    }

    pub fn bytes_held(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }

    /// `bytes` is about what it would take to keep.
    pub(crate) fn look_up(self: &Arc<Self>, key: Key, bytes: usize) -> Lookup {
        let found = self.find(key, bytes);
        if matches!(found, Lookup::Held(_)) { &DATA_CACHE_HITS } else { &DATA_CACHE_MISSES }.add(1);
        found
    }

    fn find(self: &Arc<Self>, key: Key, bytes: usize) -> Lookup {
        let mut entries = self.entries.lock();
        let Entries { by_key, by_turn, turns } = &mut *entries;
        *turns += 1;
        let Some(entry) = by_key.get_mut(&key) else {
            let size = 2 * size_of::<Key>() + size_of::<Entry>() + key.file.location.len();
            let turn = *turns;
            if self.make_room(&mut entries, size, IN_USE) {
                let entry = Entry { chunk: None, turn, used: Instant::now(), _itself: self.charge(size) };
                entries.by_key.insert(key.clone(), entry);
                entries.by_turn.insert(turn, key);
            }
            return Lookup::Unwanted;
        };
        by_turn.remove(&entry.turn);
        by_turn.insert(*turns, key.clone());
        (entry.turn, entry.used) = (*turns, Instant::now());
        match entry.chunk.clone() {
            Some(chunk) => Lookup::Held(chunk),
            None if self.make_room(&mut entries, bytes, IN_USE) => {
                let chunk = Chunk { batches: Vec::new(), charge: self.charge(0) };
                Lookup::Wanted(Filling { cache: Arc::clone(self), key, chunk, buffers: HashSet::new() })
            }
            None => Lookup::Unwanted,
        }
    }

    fn charge(&self, bytes: usize) -> Charge {
        let mut charge = Charge { held: Arc::clone(&self.held), bytes: 0 };
        charge.grow(bytes);
        charge
    }

    fn has_room(&self, bytes: usize) -> bool {
        let room = match self.statements.memory_limit() {
            MemoryLimit::Finite(limit) => limit.saturating_sub(HEADROOM * self.statements.reserved()),
            _ => usize::MAX,
        };
        self.bytes_held().saturating_add(bytes) <= room.min(self.capacity)
    }

    /// Drops only what has been `idle` that long.
    fn make_room(&self, entries: &mut Entries, bytes: usize, idle: Duration) -> bool {
        while !self.has_room(bytes) {
            let Some(oldest) = entries.by_turn.first_entry() else { return false };
            if entries.by_key.get(oldest.get()).is_some_and(|entry| entry.used.elapsed() < idle) {
                return false;
            }
            entries.by_key.remove(&oldest.remove());
        }
        true
    }
}

/// One column of one row group.
pub(crate) struct Chunk {
    batches: Vec<Packed>,
    charge: Charge,
}

impl Chunk {
    pub(crate) fn batch(&self, position: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        let packed = self.batches.get(position).ok_or_else(|| Error::internal("a cached column is short"))?;
        packed.unpack(picked)
    }
}

/// A chunk on its way in. It is kept only if it is finished.
pub(crate) struct Filling {
    cache: Arc<ColumnCache>,
    key: Key,
    chunk: Chunk,
    /// The addresses of those that are counted already. Batches of text share their pages.
    buffers: HashSet<usize>,
}

impl Filling {
    /// Returns itself while it wants more: not after the last batch, nor once there is no room.
    pub(crate) fn with(mut self, batch: &ArrayRef, is_last: bool) -> Option<Self> {
        let packed = Packed::new(batch);
        let bytes = packed.bytes_beyond(&mut self.buffers);
        if !self.cache.make_room(&mut self.cache.entries.lock(), bytes, IN_USE) {
            return None;
        }
        self.chunk.charge.grow(bytes);
        self.chunk.batches.push(packed);
        if !is_last {
            return Some(self);
        }
        if let Some(entry) = self.cache.entries.lock().by_key.get_mut(&self.key) {
            entry.chunk = Some(Arc::new(self.chunk));
        }
        None
    }
}

/// Bytes that count as held until it is dropped.
struct Charge {
    held: Arc<AtomicUsize>,
    bytes: usize,
}

impl Charge {
    fn grow(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.held.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
