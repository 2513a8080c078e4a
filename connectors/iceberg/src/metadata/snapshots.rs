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
                let time = DateTime::from_timestamp_micros(*micros)
                    .map_or("that time".to_owned(), |t| t.to_string());
                (self.current_at(micros.div_euclid(1000)), format!("snapshot as of {time}"))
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

    /// The log says what was current when. A snapshot's own time would also find other branches.
    fn current_at(&self, millis: i64) -> Option<&SnapshotRef> {
        let log = self.history();
        let position = log.iter().rposition(|entry| entry.timestamp_ms <= millis)?;
        let (entry, next) = (log.get(position)?, log.get(position + 1));
        let found = self.snapshot_by_id(entry.snapshot_id)?;
        // Some writers drop just the entry of a snapshot that expires, as if the one before had lasted.
        let follows_a_gap = |next: &SnapshotRef| {
            next.timestamp_ms() > found.timestamp_ms()
                && next.sequence_number().checked_sub(1) != Some(found.sequence_number())
                && next.parent_snapshot_id().and_then(|parent| self.snapshot_by_id(parent)).is_none()
        };
        let has_gap = next.and_then(|next| self.snapshot_by_id(next.snapshot_id)).is_some_and(follows_a_gap);
        (!has_gap || entry.timestamp_ms == millis).then_some(found)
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
