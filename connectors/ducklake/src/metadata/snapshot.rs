//! Choosing a snapshot. One numbering covers every table of a lake.

use std::fmt;

use chrono::DateTime;
use skein_api::{Error, Result, TablePath, VersionSelector};

use crate::database::Transaction;
use crate::text;

/// How many snapshots a search by time reads at once, from the newest back.
const PAGE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Snapshot(pub i64);

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Snapshot {
    pub(crate) async fn current(transaction: &dyn Transaction) -> Result<Self> {
        let newest = transaction.first("SELECT max(snapshot_id) FROM ducklake_snapshot", &[]).await?;
        newest
            .and_then(|(id,): (Option<i64>,)| id)
            .map(Self)
            .ok_or_else(|| Error::bad_data("it has no snapshot"))
    }

    pub(crate) async fn select(
        transaction: &dyn Transaction,
        path: &TablePath,
        selector: &VersionSelector,
    ) -> Result<Self> {
        let (found, wanted) = match *selector {
            VersionSelector::Snapshot(id) | VersionSelector::Version(id) => {
                (Self(id).exists(transaction).await?.then_some(Self(id)), format!("snapshot {id}"))
            }
            VersionSelector::Timestamp(micros) => {
                let time =
                    DateTime::from_timestamp_micros(micros).map_or("that time".to_owned(), |t| t.to_string());
                (Self::as_of(transaction, micros).await?, format!("snapshot as of {time}"))
            }
            VersionSelector::Reference(_) => {
                return Err(Error::unsupported("a DuckLake table cannot be read AT a REF")
                    .with_hint("Use SNAPSHOT, VERSION or TIMESTAMP."));
            }
        };
        found.ok_or_else(|| {
            Error::invalid(format!("table {:?} has no {wanted}", path.to_string()))
                .with_detail("It never existed, or it has expired.")
        })
    }

    async fn as_of(transaction: &dyn Transaction, micros: i64) -> Result<Option<Self>> {
        let time = transaction.as_text("snapshot_time");
        let mut later: Option<i64> = None;
        loop {
            let sql = format!(
                "SELECT snapshot_id, {time} FROM ducklake_snapshot WHERE snapshot_id < {} \
                 ORDER BY snapshot_id DESC LIMIT {PAGE}",
                later.unwrap_or(i64::MAX)
            );
            let page: Vec<(i64, String)> = transaction.select(&sql, &[]).await?;
            if page.is_empty() {
                return Ok(None);
            }
            for (id, time) in page {
                let time = commit_time(&time)?;
                if time <= micros {
                    // If its successor has expired, nothing says for how long it was current.
                    let was_current = time == micros || later.is_none_or(|later| later - 1 == id);
                    return Ok(was_current.then_some(Self(id)));
                }
                later = Some(id);
            }
        }
    }

    /// Once a snapshot has expired, its files may be missing from the lists.
    pub(crate) async fn exists(self, transaction: &dyn Transaction) -> Result<bool> {
        let sql = format!("SELECT snapshot_id FROM ducklake_snapshot WHERE snapshot_id = {self}");
        Ok(transaction.first::<(i64,)>(&sql, &[]).await?.is_some())
    }

    /// The condition that a row of the table called `alias` is part of this snapshot.
    pub(crate) fn sees(self, alias: &str) -> String {
        format!(
            "{alias}.begin_snapshot <= {self} AND ({alias}.end_snapshot IS NULL OR {alias}.end_snapshot > {self})"
        )
    }
}

/// In microseconds since the epoch.
pub(super) fn commit_time(time: &str) -> Result<i64> {
    text::micros(time).ok_or_else(|| Error::bad_data(format!("{time:?} is not the time of a snapshot")))
}
