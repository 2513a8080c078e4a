//! Sending the bytes of a file, and taking back what is not to be kept.

use std::mem;
use std::sync::Arc;

use super::memory::reservation;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{StreamExt, stream};
use object_store::{MultipartUpload, ObjectStoreExt};
use skein_api::{Error, ErrorKind, Located, Result, Storage, from_datafusion};
use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinSet};

/// Some stores need every part but the last to be of one size, and at least 5 MiB.
const PART_SIZE: usize = 8 << 20;
/// S3's limit.
const MOST_PARTS: u64 = 10_000;
const PARTS_IN_FLIGHT: usize = 4;
const CONCURRENT_REMOVALS: usize = 16;

/// No reader sees the file, and an old one of its name stands, until `finish`. Dropping it gives up.
pub(super) struct Upload {
    located: Located,
    size: u64,
    unsent: Vec<u8>,
    /// Begun once there is a whole part. A smaller file takes one request.
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: JoinSet<object_store::Result<()>>,
    memory: MemoryReservation,
}

impl Upload {
    pub(super) fn new(storage: &dyn Storage, location: &str) -> Result<Self> {
        Ok(Self {
            located: storage.locate(location)?,
            size: 0,
            unsent: Vec::new(),
            multipart: None,
            parts: JoinSet::new(),
            memory: reservation(MemoryConsumer::new("an upload")),
        })
    }

    pub(super) async fn put(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if self.size > MOST_PARTS * PART_SIZE as u64 {
            return Err(Error::limit_exceeded("a file can have at most 78 GiB")
                .with_hint("Write several, with PARTITION_BY."));
        }
        while let Some((part, rest)) = bytes.split_at_checked(PART_SIZE - self.unsent.len()) {
            self.unsent.extend_from_slice(part);
            self.send_part().await?;
            bytes = rest;
        }
        self.unsent.extend_from_slice(bytes);
        self.count_buffers().await
    }

    /// Short of memory, it keeps no part in flight.
    async fn count_buffers(&mut self) -> Result<()> {
        if self.memory.try_resize(self.unsent.len() + self.parts.len() * PART_SIZE).is_err() {
            self.wait_until_in_flight(0).await?;
            self.memory.try_resize(self.unsent.len()).map_err(from_datafusion)?;
        }
        Ok(())
    }

    /// Returns the size of the file.
    pub(super) async fn finish(&mut self) -> Result<u64> {
        if self.multipart.is_some() && !self.unsent.is_empty() {
            self.send_part().await?;
        }
        self.wait_until_in_flight(0).await?;
        match &mut self.multipart {
            Some(multipart) => multipart.complete().await,
            None => self.located.store.put(&self.located.path, mem::take(&mut self.unsent).into()).await,
        }
        .map_err(from_store)?;
        self.multipart = None;
        Ok(self.size)
    }

    /// As dropping it, for a caller who wants to wait.
    pub(super) fn abort(&mut self) -> impl Future<Output = ()> + use<> {
        let (multipart, mut parts) = (self.multipart.take(), mem::take(&mut self.parts));
        async move {
            parts.shutdown().await;
            if let Some(mut multipart) = multipart
                && let Err(error) = multipart.abort().await
            {
                tracing::warn!(%error, "could not abort an upload");
            }
        }
    }

    async fn send_part(&mut self) -> Result<()> {
        self.wait_until_in_flight(PARTS_IN_FLIGHT - 1).await?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => {
                none.insert(self.located.store.put_multipart(&self.located.path).await.map_err(from_store)?)
            }
        };
        self.parts
            .spawn(multipart.put_part(mem::replace(&mut self.unsent, Vec::with_capacity(PART_SIZE)).into()));
        Ok(())
    }

    async fn wait_until_in_flight(&mut self, most: usize) -> Result<()> {
        while self.parts.len() > most
            && let Some(sent) = self.parts.join_next().await
        {
            sent.map_err(interrupted)?.map_err(from_store)?;
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (&self.multipart, Handle::try_current()) {
            runtime.spawn(self.abort());
        }
    }
}

/// New files that are removed, as far as they can be, unless they are kept.
pub struct Provisional {
    pub storage: Arc<dyn Storage>,
    pub locations: Vec<String>,
}

impl Provisional {
    pub(crate) fn keep(&mut self) {
        self.locations.clear();
    }

    /// As dropping it, for a caller who wants to wait.
    pub fn remove(&mut self) -> impl Future<Output = ()> + use<> {
        let (storage, locations) = (Arc::clone(&self.storage), mem::take(&mut self.locations));
        async move { remove_files(storage.as_ref(), &locations).await }
    }
}

impl Drop for Provisional {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (self.locations.first(), Handle::try_current()) {
            runtime.spawn(self.remove());
        }
    }
}

/// Deletes files that nothing refers to, as after a failed commit. Best effort: failures are logged.
pub async fn remove_files(storage: &dyn Storage, locations: &[String]) {
    if let Err(error) = try_remove_files(storage, locations).await {
        tracing::warn!(%error, "could not remove an unused file");
    }
}

/// Tries them all, and returns the first failure.
pub async fn try_remove_files(storage: &dyn Storage, locations: &[String]) -> Result<()> {
    let remove = async |location: &String| {
        let Located { store, path } = storage.locate(location)?;
        match store.delete(&path).await.map_err(from_store) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    };
    let removals: Vec<_> = locations.iter().map(remove).collect();
    stream::iter(removals)
        .buffer_unordered(CONCURRENT_REMOVALS)
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .collect()
}

pub(super) fn interrupted(failure: JoinError) -> Error {
    Error::internal("a part of a write did not finish").with_detail(failure)
}

fn from_store(failure: object_store::Error) -> Error {
    Error::find_in(&failure).cloned().unwrap_or_else(|| Error::unavailable(failure.to_string()))
}
