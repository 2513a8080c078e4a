//! The versions of a table: choosing one, and listing them.

use std::cmp::Reverse;

use chrono::DateTime;
use iceberg::spec::{MAIN_BRANCH, SnapshotRef};
use skein_api::{Commit, Error, Result, TablePath, VersionSelector};

use super::Metadata;

impl Metadata {
    pub(crate) fn select(&self, path: &TablePath, selector: &VersionSelector) -> Result<&SnapshotRef> {
        let (snapshot, wanted) = match selector {
            VersionSelector::Snapshot(id) => (self.snapshot_by_id(*id), format!("snapshot {id}")),
            VersionSelector::Reference(name) => {
                (self.snapshot_for_ref(name), format!("branch or tag {name:?}"))
            }
            VersionSelector::Timestamp(micros) => {
                // The log says what was current when. A snapshot's own time would also find other branches.
                let entry =
                    self.history().iter().rfind(|entry| entry.timestamp_ms <= micros.div_euclid(1000));
                let time = DateTime::from_timestamp_micros(*micros)
                    .map_or("that time".to_owned(), |t| t.to_string());
                (
                    entry.and_then(|entry| self.snapshot_by_id(entry.snapshot_id)),
                    format!("snapshot as of {time}"),
                )
            }
            VersionSelector::Version(_) => {
                return Err(Error::unsupported("an Iceberg table cannot be read AT a VERSION")
                    .with_hint("Use SNAPSHOT, TIMESTAMP or REF."));
            }
        };
        snapshot.ok_or_else(|| {
            Error::invalid(format!("table {:?} has no {wanted}", path.to_string()))
                .with_detail("It never existed, or it has expired.")
                .with_hint("SHOW HISTORY lists those that it has.")
        })
    }

    /// Of every branch, newest first.
    pub(crate) fn commits(&self) -> Vec<Commit> {
        let mut references = self.extras.references.clone();
        references.extend(self.current_snapshot_id().map(|id| (MAIN_BRANCH.to_owned(), id)));
        let mut snapshots = Vec::from_iter(self.snapshots());
        snapshots.sort_by_key(|its| Reverse((its.sequence_number(), its.timestamp_ms(), its.snapshot_id())));
        let commit = |snapshot: &SnapshotRef| Commit {
            id: snapshot.snapshot_id(),
            committed_at: snapshot.timestamp_ms().checked_mul(1000),
            operation: Some(snapshot.summary().operation.as_str().to_owned()),
            references: (references.iter())
                .filter(|(_, id)| **id == snapshot.snapshot_id())
                .map(|(name, _)| name.clone())
                .collect(),
        };
        snapshots.into_iter().map(commit).collect()
    }
}
