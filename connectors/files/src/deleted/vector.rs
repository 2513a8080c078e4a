//! The `deletion-vector-v1` blobs of Puffin files.
//!
//! ```text
//! length (4, big-endian) | magic (4) | Roaring bitmap | CRC-32 of those two (4, big-endian)
//! ```

use std::ops::Range;
use std::sync::Arc;

use object_store::ObjectStoreExt;
use roaring::RoaringTreemap;
use skein_api::{Error, Located, Result, Storage, cache};

use super::DeletedRows;
use crate::read::{in_file, unreadable};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// Cached by the location, the range of bytes and a [stamp](crate::DataFile::stamp).
pub async fn read_deletion_vector(
    storage: &dyn Storage,
    location: &str,
    blob: Range<u64>,
    stamp: i64,
) -> Result<Arc<DeletedRows>> {
    let stamp = format!("{blob:?} {stamp}");
    let load = in_file(location, async {
        let Located { store, path } = storage.locate(location)?;
        let bytes = store.get_range(&path, blob).await.map_err(unreadable)?;
        decode(&bytes).ok_or_else(|| Error::bad_data("its deletion vector is damaged"))
    });
    cache::get_or_load(storage, location, &stamp, load).await
}

fn decode(blob: &[u8]) -> Option<DeletedRows> {
    let (length, rest) = blob.split_first_chunk()?;
    let (body, checksum) = rest.split_last_chunk()?;
    let is_whole = u32::from_be_bytes(*length) as usize == body.len()
        && u32::from_be_bytes(*checksum) == crc32fast::hash(body);
    let bitmap = body.strip_prefix(&MAGIC).filter(|_| is_whole)?;
    RoaringTreemap::deserialize_from(bitmap).ok().map(DeletedRows)
}
