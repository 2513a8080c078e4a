//! Publishing written files as one snapshot, at most once.
//!
//! Every attempt uses the same snapshot id, and requires the head of the table to be the one that
//! it was built on. So whatever became of a reply, the table itself says whether the rows are in.

use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;
use iceberg::spec::{
    MAIN_BRANCH, ManifestContentType, ManifestFile, Operation, PrimitiveType, Snapshot, SnapshotReference,
    SnapshotRetention, Summary, TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use iceberg::{TableRequirement, TableUpdate};
use skein_api::{Error, Result, Storage};
use skein_files::remove_files;
use uuid::Uuid;

use crate::manifest::{self, Entry};
use crate::service::{Change, Outcome};
use crate::table::IcebergTable;
use crate::{metadata, objects};

const MAX_ATTEMPTS: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) enum Failure {
    NotApplied(Error),
    /// The table may refer to the files, so they must stay.
    MaybeApplied(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::NotApplied(error)
    }
}

pub(super) struct Commit<'a> {
    table: &'a IcebergTable,
    partition_types: &'a [PrimitiveType],
    files: &'a [Entry],
    snapshot_id: i64,
}

impl<'a> Commit<'a> {
    pub(super) fn new(
        table: &'a IcebergTable,
        partition_types: &'a [PrimitiveType],
        files: &'a [Entry],
    ) -> Self {
        Self { table, partition_types, files, snapshot_id: (random() >> 1).cast_signed() }
    }

    pub(super) async fn run(self) -> Result<(), Failure> {
        let manifest = self.write_manifest().await?;
        let mut written = vec![manifest.manifest_path.clone()];
        let outcome = self.attempt_until_settled(&manifest, &mut written).await;
        if let Err(Failure::NotApplied(_)) = outcome {
            remove_files(self.storage(), &written).await;
        }
        outcome
    }

    async fn attempt_until_settled(
        &self,
        manifest: &ManifestFile,
        written: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let mut base = self.load().await?;
        for attempt in 0..MAX_ATTEMPTS {
            let snapshot = self.write_snapshot(&base, manifest, attempt).await?;
            let list = snapshot.manifest_list().to_owned();
            written.push(list.clone());
            match self.table.lake.service.commit(&self.table.path, change(&base, snapshot)).await? {
                Outcome::Applied => return Ok(()),
                Outcome::Unknown(_) if self.load().await.is_ok_and(|now| self.is_in(&now)) => return Ok(()),
                Outcome::Unknown(error) => return Err(self.in_doubt(error)),
                Outcome::Overtaken => tokio::time::sleep(pause(attempt)).await,
            }
            // A proxy that sends a request twice makes a commit conflict with itself.
            base = self.load().await.map_err(|error| self.in_doubt(error))?;
            if self.is_in(&base) {
                return Ok(());
            }
            written.pop();
            remove_files(self.storage(), &[list]).await;
        }
        Err(Error::conflict(format!("could not add rows to table {:?}", self.table.path.to_string()))
            .with_detail(format!("Other writers came first {MAX_ATTEMPTS} times. No rows were added."))
            .with_hint("Run the statement again.")
            .into())
    }

    async fn load(&self) -> Result<TableMetadata> {
        self.table.lake.service.load_table(&self.table.path).await
    }

    fn is_in(&self, metadata: &TableMetadata) -> bool {
        metadata.snapshot_by_id(self.snapshot_id).is_some()
    }

    fn in_doubt(&self, cause: Error) -> Failure {
        let name = self.table.path.to_string();
        let hint = format!("Run the statement again only if the table has no snapshot {}.", self.snapshot_id);
        Failure::MaybeApplied(
            cause
                .context(format!("it is not known whether the rows were added to table {name:?}"))
                .with_hint(hint),
        )
    }

    fn storage(&self) -> &dyn Storage {
        &*self.table.lake.storage
    }

    fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    async fn write_manifest(&self) -> Result<ManifestFile> {
        let IcebergTable { metadata, columns, .. } = self.table;
        let (version, spec) = (metadata.format_version(), metadata.default_partition_spec());
        let bytes = manifest::encode(version, &columns.iceberg, spec, self.partition_types, self.files)?;
        let manifest = ManifestFile {
            manifest_path: format!("{}/{}-m0.avro", metadata::folder(metadata), Uuid::new_v4()),
            manifest_length: bytes.len() as i64,
            partition_spec_id: spec.spec_id(),
            content: ManifestContentType::Data,
            sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            min_sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            added_snapshot_id: self.snapshot_id,
            added_files_count: self.files.len().try_into().ok(),
            existing_files_count: Some(0),
            deleted_files_count: Some(0),
            added_rows_count: Some(self.rows()),
            existing_rows_count: Some(0),
            deleted_rows_count: Some(0),
            partitions: Some(manifest::summarise(self.partition_types, self.files)),
            key_metadata: None,
            first_row_id: None,
        };
        objects::write(self.storage(), &manifest.manifest_path, bytes.into()).await?;
        Ok(manifest)
    }

    /// Writes the manifest list of a snapshot that adds `manifest` to the current one of `base`.
    async fn write_snapshot(
        &self,
        base: &TableMetadata,
        manifest: &ManifestFile,
        attempt: u32,
    ) -> Result<Snapshot> {
        if base.uuid() != self.table.metadata.uuid() {
            let name = self.table.path.to_string();
            return Err(Error::conflict(format!("table {name:?} was replaced while rows were being added")));
        }
        let mut manifests = vec![manifest.clone()];
        if let Some(parent) = base.current_snapshot() {
            manifests.extend(manifest::read_list(self.storage(), base, parent).await?);
        }
        let list = manifest::encode_list(base, self.snapshot_id, manifests).await?;
        let location =
            format!("{}/snap-{}-{attempt}-{}.avro", metadata::folder(base), self.snapshot_id, Uuid::new_v4());
        objects::write(self.storage(), &location, list.bytes).await?;

        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.snapshot_id)
            .with_parent_snapshot_id(base.current_snapshot_id())
            .with_sequence_number(base.next_sequence_number())
            // History must stay in order, even where the last writer's clock is ahead of ours.
            .with_timestamp_ms(Utc::now().timestamp_millis().max(base.last_updated_ms()))
            .with_manifest_list(location)
            .with_summary(self.summary(base))
            .with_schema_id(base.current_schema_id());
        Ok(match list.next_row_id {
            Some(next) => snapshot.with_row_range(base.next_row_id(), next - base.next_row_id()).build(),
            None => snapshot.build(),
        })
    }

    fn summary(&self, base: &TableMetadata) -> Summary {
        let added = [
            ("data-files", self.files.len() as u64),
            ("records", self.rows()),
            ("files-size", self.files.iter().map(|file| file.size).sum()),
            ("delete-files", 0),
            ("position-deletes", 0),
            ("equality-deletes", 0),
        ];
        let mut properties = HashMap::from([("engine-name".to_owned(), "skein".to_owned())]);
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

fn change(base: &TableMetadata, snapshot: Snapshot) -> Change {
    let reference = SnapshotReference::new(snapshot.snapshot_id(), main_retention(base));
    Change {
        requirements: vec![
            TableRequirement::UuidMatch { uuid: base.uuid() },
            TableRequirement::RefSnapshotIdMatch {
                r#ref: MAIN_BRANCH.into(),
                snapshot_id: base.current_snapshot_id(),
            },
        ],
        updates: vec![
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        ],
    }
}

/// Moving a branch replaces its retention policy, which the library shows only in its JSON.
fn main_retention(base: &TableMetadata) -> SnapshotRetention {
    let stored = serde_json::to_value(base).ok().and_then(|mut json| {
        serde_json::from_value::<SnapshotReference>(json.get_mut("refs")?.get_mut(MAIN_BRANCH)?.take()).ok()
    });
    stored.map_or(SnapshotRetention::branch(None, None, None), |reference| reference.retention)
}

/// A random share of a limit that doubles, so that writers which collided part ways.
fn pause(attempt: u32) -> Duration {
    let limit = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempt)).min(LONGEST_PAUSE);
    limit.mul_f64(random() as f64 / u64::MAX as f64)
}

fn random() -> u64 {
    // Each half has a few fixed bits, in different places.
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}
