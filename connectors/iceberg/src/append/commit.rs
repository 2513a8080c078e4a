//! Publishing written files as one snapshot, at most once.
//!
//! Every attempt uses the same snapshot id, and requires the head of the table to be the one that
//! it was built on. So whatever became of a reply, the table itself says whether the rows are in.

use std::mem;
use std::time::Duration;

use iceberg::TableRequirement;
use iceberg::spec::{MAIN_BRANCH, TableMetadata};
use skein_api::{Error, ErrorKind, Result};
use skein_files::{Provisional, remove_files};

use super::snapshot::{Addition, random};
use crate::archive::has_same_rows;
use crate::catalog_table::CatalogTable;
use crate::service::{Change, Outcome, count_retry, table_exists};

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
    pub(super) table: &'a CatalogTable,
    pub(super) addition: &'a Addition,
    /// All that was written. It is left empty if the table refers to those files, or may.
    pub(super) provisional: &'a mut Provisional,
}

enum Attempt {
    Applied,
    /// Nothing was applied, and this is the table now.
    Overtaken(Box<TableMetadata>),
}

impl Commit<'_> {
    pub(super) async fn append(mut self) -> Result<(), Failure> {
        let name = self.table.path.to_string();
        let mut base = self.load().await?;
        for attempt in 0..MAX_ATTEMPTS {
            if base.uuid() != self.table.metadata.uuid() {
                return Err(Error::conflict(format!(
                    "table {name:?} was replaced while rows were being added"
                ))
                .into());
            }
            if self.addition.bookmark.is_some() && !has_same_rows(&self.table.metadata, &base) {
                return Err(
                    Error::conflict(format!("another writer changed the rows of table {name:?}")).into()
                );
            }
            let requirements = vec![
                TableRequirement::UuidMatch { uuid: base.uuid() },
                TableRequirement::RefSnapshotIdMatch {
                    r#ref: MAIN_BRANCH.into(),
                    snapshot_id: base.current_snapshot_id(),
                },
            ];
            let updates = self.addition.on_top_of(&base, self.provisional).await?;
            base = match self.attempt(Change::Update { requirements, updates }, pause(attempt)).await {
                Ok(Attempt::Applied) => return Ok(()),
                Ok(Attempt::Overtaken(now)) => *now,
                // A commit to another branch takes the sequence number, and breaks no requirement.
                Err(Failure::NotApplied(error)) if error.kind() == ErrorKind::Invalid => {
                    let has_moved =
                        |now: &TableMetadata| now.last_sequence_number() > base.last_sequence_number();
                    self.load().await.ok().filter(has_moved).ok_or(error)?
                }
                Err(failure) => return Err(failure),
            };
            count_retry();
            let outdated_list = self.provisional.locations.pop();
            remove_files(&*self.table.storage, outdated_list.as_slice()).await;
        }
        Err(Error::conflict(format!("could not add rows to table {name:?}"))
            .with_detail(format!("Other writers came first {MAX_ATTEMPTS} times. No rows were added."))
            .with_hint("Run the statement again.")
            .into())
    }

    /// With no rows, the table has no snapshot.
    pub(super) async fn create(mut self) -> Result<(), Failure> {
        let staged = Box::new(self.table.metadata.model.clone());
        let mut updates = Vec::new();
        if !self.addition.is_empty() {
            updates = self.addition.on_top_of(&staged, self.provisional).await?;
        }
        match self.attempt(Change::Create { staged, updates }, Duration::ZERO).await? {
            Attempt::Applied => Ok(()),
            Attempt::Overtaken(_) => Err(table_exists(&self.table.path).into()),
        }
    }

    async fn attempt(&mut self, change: Change, pause: Duration) -> Result<Attempt, Failure> {
        // From here until the outcome is known, not even a cancel may remove the files.
        let files = mem::take(&mut self.provisional.locations);
        let outcome = self.settle(change, pause).await;
        if matches!(outcome, Ok(Attempt::Overtaken(_)) | Err(Failure::NotApplied(_))) {
            self.provisional.locations = files;
        }
        outcome
    }

    async fn settle(&self, change: Change, pause: Duration) -> Result<Attempt, Failure> {
        match self.table.lake.service.commit(&self.table.path, change).await? {
            Outcome::Applied => Ok(Attempt::Applied),
            Outcome::Unknown(_) if self.load().await.is_ok_and(|now| self.is_in(&now)) => {
                Ok(Attempt::Applied)
            }
            Outcome::Unknown(error) => Err(self.in_doubt(error)),
            Outcome::Overtaken => {
                tokio::time::sleep(pause).await;
                // A proxy that sends a request twice makes a commit conflict with itself.
                let now = self.load().await.map_err(|error| self.in_doubt(error))?;
                Ok(if self.is_in(&now) { Attempt::Applied } else { Attempt::Overtaken(Box::new(now)) })
            }
        }
    }

    async fn load(&self) -> Result<TableMetadata> {
        Ok(self.table.lake.service.load_table(&self.table.path).await?.metadata.model)
    }

    fn is_in(&self, table: &TableMetadata) -> bool {
        // Only a creation is committed with no rows.
        if self.addition.is_empty() {
            return table.uuid() == self.table.metadata.uuid();
        }
        table.snapshot_by_id(self.addition.snapshot_id).is_some()
    }

    fn in_doubt(&self, cause: Error) -> Failure {
        let (name, snapshot) = (self.table.path.to_string(), self.addition.snapshot_id);
        let hint = match self.addition.bookmark {
            Some(_) => "Run the statement again. It adds no row twice.".to_owned(),
            None => format!("Run the statement again only if the table has no snapshot {snapshot}."),
        };
        let message = format!("it is not known whether the rows were added to table {name:?}");
        Failure::MaybeApplied(cause.context(message).with_hint(hint))
    }
}

/// A random share of a limit that doubles, so that writers which collided part ways.
fn pause(attempt: u32) -> Duration {
    let limit = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempt)).min(LONGEST_PAUSE);
    limit.mul_f64(random() as f64 / u64::MAX as f64)
}
