//! A snapshot's list of manifests.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use iceberg::io::{FileMetadata, FileWrite};
use iceberg::spec::{FormatVersion, ManifestFile, ManifestList, ManifestListWriter, Snapshot, TableMetadata};
use skein_api::cache::{self, Cached};
use skein_api::{Error, Result, Storage};
use tokio::sync::Mutex;

use super::{damaged, unreadable};
use crate::objects;

pub(crate) struct List(pub Vec<ManifestFile>);

impl Cached for List {
    fn bytes(&self) -> usize {
        const SUMMARY: usize = 128;
        let summaries = |listed: &ManifestFile| listed.partitions.as_ref().map_or(0, Vec::len) * SUMMARY;
        self.0.iter().map(|its| size_of::<ManifestFile>() + its.manifest_path.len() + summaries(its)).sum()
    }
}

pub(crate) async fn cached_list(
    storage: &dyn Storage,
    metadata: &TableMetadata,
    snapshot: &Snapshot,
) -> Result<Arc<List>> {
    let stamp = format!("{} {}", snapshot.snapshot_id(), snapshot.timestamp_ms());
    let load = async { read_list(storage, metadata, snapshot).await.map(List) };
    cache::get_or_load(storage, snapshot.manifest_list(), &stamp, load).await
}

pub(crate) async fn read_list(
    storage: &dyn Storage,
    metadata: &TableMetadata,
    snapshot: &Snapshot,
) -> Result<Vec<ManifestFile>> {
    let location = snapshot.manifest_list();
    let file = objects::read(storage, location).await?;
    let file = skein_containers::checked_copy(&file).map_err(|error| unreadable(location, error))?;
    // The newest parser reads lists of every version, but for those of version 1 that omit counts.
    // The oldest takes every manifest for one of data, so it is only for lists that have no other.
    let predates_deletes = metadata.format_version() == FormatVersion::V1 || snapshot.sequence_number() == 0;
    let list = match ManifestList::parse_with_version(&file, FormatVersion::V3) {
        Err(_) if predates_deletes => ManifestList::parse_with_version(&file, FormatVersion::V1),
        parsed => parsed,
    };
    let list = list.map_err(|error| damaged(location, error))?;
    // A list that is cut short after its header decodes as an empty one.
    let total = snapshot.summary().additional_properties.get("total-data-files");
    if list.entries().is_empty() && total.is_some_and(|total| total != "0") {
        return Err(damaged(location, "It is empty, but its snapshot has data files."));
    }
    Ok(list.consume_entries().into_iter().collect())
}

pub(crate) struct EncodedList {
    pub(crate) bytes: Bytes,
    /// From format version 3, the first row id that the list leaves unassigned.
    pub(crate) next_row_id: Option<u64>,
}

/// The list for a new snapshot that follows the current one of `base`.
pub(crate) async fn encode_list(
    base: &TableMetadata,
    snapshot_id: i64,
    manifests: Vec<ManifestFile>,
) -> Result<EncodedList> {
    let buffer = Buffer::default();
    let output = Box::new(buffer.clone());
    let (parent, sequence) = (base.current_snapshot_id(), base.next_sequence_number());
    let mut writer = match base.format_version() {
        FormatVersion::V1 => ManifestListWriter::v1(output, snapshot_id, parent),
        FormatVersion::V2 => ManifestListWriter::v2(output, snapshot_id, parent, sequence),
        FormatVersion::V3 => {
            ManifestListWriter::v3(output, snapshot_id, parent, sequence, Some(base.next_row_id()))
        }
    };
    let failed = |error| Error::bad_data("could not extend the table's manifest list").with_detail(error);
    writer.add_manifests(manifests.into_iter()).map_err(failed)?;
    let next_row_id = writer.next_row_id();
    writer.close().await.map_err(failed)?;
    let bytes = std::mem::take(&mut *buffer.0.lock().await).into();
    Ok(EncodedList { bytes, next_row_id })
}

/// Catches what the library's writer means for a file.
#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

#[async_trait]
impl FileWrite for Buffer {
    async fn write(&mut self, bytes: Bytes) -> iceberg::Result<()> {
        self.0.lock().await.extend_from_slice(&bytes);
        Ok(())
    }

    async fn close(&mut self) -> iceberg::Result<FileMetadata> {
        Ok(FileMetadata { size: self.0.lock().await.len() as u64 })
    }
}
