//! The manifests of new data files, and a snapshot that adds them to a table.

use std::collections::HashMap;

use chrono::Utc;
use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, ManifestContentType, ManifestFile, Operation, PrimitiveType, Snapshot,
    SnapshotReference, SnapshotRetention, Summary, TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use skein_api::Result;
use skein_files::Provisional;
use uuid::Uuid;

use crate::archive::{BOOKMARK, BOOKMARK_SEQUENCE};
use crate::manifest::{self, Entry};
use crate::table::IcebergTable;
use crate::{metadata, objects};

/// About the 8 MiB that other writers aim for. A reader skips whole manifests by their partitions.
const FILES_PER_MANIFEST: usize = 8192;

/// What one statement adds, whichever snapshot it turns out to follow.
pub(super) struct Addition {
    pub(super) snapshot_id: i64,
    pub(super) rows: u64,
    pub(super) bookmark: Option<String>,
    files: u64,
    bytes: u64,
    manifests: Vec<ManifestFile>,
}

impl Addition {
    pub(super) async fn write(
        table: &IcebergTable,
        partition_types: &[PrimitiveType],
        files: &mut [Entry],
        provisional: &mut Provisional,
    ) -> Result<Self> {
        let snapshot_id = (random() >> 1).cast_signed();
        let (version, spec) = (table.metadata.format_version(), table.metadata.default_partition_spec());
        let rows = |files: &[Entry]| files.iter().map(|file| file.rows).sum();
        // Before version 2 there are none, and a reader takes every file's for 0.
        let sequence_number = if version == FormatVersion::V1 { 0 } else { UNASSIGNED_SEQUENCE_NUMBER };
        files.sort_by(|left, right| left.partition.cmp(&right.partition));

        let mut manifests = Vec::new();
        for files in files.chunks(FILES_PER_MANIFEST) {
            let bytes =
                manifest::encode(version, &table.columns.iceberg, spec, partition_types, snapshot_id, files)?;
            let location = format!("{}/{}-m0.avro", metadata::folder(&table.metadata), Uuid::new_v4());
            manifests.push(ManifestFile {
                manifest_path: location.clone(),
                manifest_length: bytes.len() as i64,
                partition_spec_id: spec.spec_id(),
                content: ManifestContentType::Data,
                sequence_number,
                min_sequence_number: sequence_number,
                added_snapshot_id: snapshot_id,
                added_files_count: files.len().try_into().ok(),
                existing_files_count: Some(0),
                deleted_files_count: Some(0),
                added_rows_count: Some(rows(files)),
                existing_rows_count: Some(0),
                deleted_rows_count: Some(0),
                partitions: Some(manifest::summarise(partition_types, files)),
                key_metadata: None,
                first_row_id: None,
            });
            provisional.locations.push(location.clone());
            objects::write(&*provisional.storage, &location, bytes.into()).await?;
        }
        let bytes = files.iter().map(|file| file.size).sum();
        Ok(Self {
            snapshot_id,
            rows: rows(files),
            bookmark: None,
            files: files.len() as u64,
            bytes,
            manifests,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files == 0 && self.bookmark.is_none()
    }

    /// Writes the manifest list of a snapshot that follows the current one of `base`, and returns the
    /// updates that make it current. The list is then the last of the provisional files.
    pub(super) async fn on_top_of(
        &self,
        base: &TableMetadata,
        provisional: &mut Provisional,
    ) -> Result<Vec<TableUpdate>> {
        let mut manifests = self.manifests.clone();
        if let Some(parent) = base.current_snapshot() {
            manifests.extend(manifest::read_list(&*provisional.storage, base, parent).await?);
        }
        let list = manifest::encode_list(base, self.snapshot_id, manifests).await?;
        let location =
            format!("{}/snap-{}-0-{}.avro", metadata::folder(base), self.snapshot_id, Uuid::new_v4());
        provisional.locations.push(location.clone());
        objects::write(&*provisional.storage, &location, list.bytes).await?;

        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.snapshot_id)
            .with_parent_snapshot_id(base.current_snapshot_id())
            .with_sequence_number(base.next_sequence_number())
            // History must stay in order, even where the last writer's clock is ahead of ours.
            .with_timestamp_ms(Utc::now().timestamp_millis().max(base.last_updated_ms()))
            .with_manifest_list(location)
            .with_summary(self.summary(base))
            .with_schema_id(base.current_schema_id());
        let snapshot = match list.next_row_id {
            Some(next) => snapshot.with_row_range(base.next_row_id(), next - base.next_row_id()).build(),
            None => snapshot.build(),
        };
        let reference = SnapshotReference::new(self.snapshot_id, main_retention(base));
        let mut updates = vec![
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        ];
        let sequence = (BOOKMARK_SEQUENCE.to_owned(), base.next_sequence_number().to_string());
        updates.extend(
            self.bookmark().map(|entry| TableUpdate::SetProperties { updates: [entry, sequence].into() }),
        );
        Ok(updates)
    }

    fn bookmark(&self) -> Option<(String, String)> {
        self.bookmark.as_ref().map(|text| (BOOKMARK.to_owned(), text.clone()))
    }

    fn summary(&self, base: &TableMetadata) -> Summary {
        let added = [
            ("data-files", self.files),
            ("records", self.rows),
            ("files-size", self.bytes),
            ("delete-files", 0),
            ("position-deletes", 0),
            ("equality-deletes", 0),
        ];
        let mut properties = HashMap::from([("engine-name".to_owned(), "skein".to_owned())]);
        properties.extend(self.bookmark());
        for (name, amount) in added {
            if amount > 0 {
                properties.insert(format!("added-{name}"), amount.to_string());
            }
            // A total that the parent lacks stays unknown.
            let total = format!("total-{name}");
            let before = match base.current_snapshot() {
                Some(parent) => {
                    parent.summary().additional_properties.get(&total).and_then(|n| n.parse().ok())
                }
                None => Some(0),
            };
            properties.extend(before.map(|before| (total, amount.saturating_add(before).to_string())));
        }
        Summary { operation: Operation::Append, additional_properties: properties }
    }
}

/// Moving a branch replaces its retention policy, which the library shows only in its JSON.
fn main_retention(base: &TableMetadata) -> SnapshotRetention {
    let stored = serde_json::to_value(base).ok().and_then(|mut json| {
        serde_json::from_value::<SnapshotReference>(json.get_mut("refs")?.get_mut(MAIN_BRANCH)?.take()).ok()
    });
    stored.map_or(SnapshotRetention::branch(None, None, None), |reference| reference.retention)
}

pub(super) fn random() -> u64 {
    // Each half has a few fixed bits, in different places.
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}
