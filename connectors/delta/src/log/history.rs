//! When each version was committed.
//!
//! That is when its file was last modified, unless the table has in-commit timestamps. The plain
//! `timestamp` of a commit is its writer's own clock, which no engine travels by.

use std::sync::Arc;

use chrono::DateTime;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value as Json;
use skein_api::cache::{self, Cached};
use skein_api::{Commit, Result};

use super::{Log, LogFile, no_version};
use crate::folder::Folder;
use crate::kernel::{CONCURRENT_READS, off_the_pool};

pub(crate) struct History {
    folder: Arc<Folder>,
    /// The commits since the last gap whose versions can be rebuilt, oldest first.
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    file: LogFile,
    /// In milliseconds, and later than the one before.
    modified_at: i64,
}

/// Of a `commitInfo` action, which may be any JSON at all.
#[derive(Default)]
struct Note {
    operation: Option<String>,
    in_commit_timestamp: Option<i64>,
}

impl Cached for Note {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.operation.as_ref().map_or(0, String::len)
    }
}

impl History {
    pub(crate) async fn list(folder: &Arc<Folder>) -> Result<Self> {
        let log = Log::list(folder, 0).await?;
        let unbroken = log.commits().rev().zip((0..=log.newest_version()?).rev());
        let Some((_, oldest)) = unbroken.take_while(|(commit, due)| commit.version == *due).last() else {
            return Ok(Self { folder: Arc::clone(folder), entries: Vec::new() });
        };
        let checkpoints = log.checkpoints().filter_map(|parts| Some(parts.first()?.version));
        let starts = (oldest == 0).then_some(0).into_iter().chain(checkpoints);
        let start = starts.filter(|start| start + 1 >= oldest).min().unwrap_or(u64::MAX).max(oldest);

        let (mut entries, mut modified_at) = (Vec::new(), i64::MIN);
        for file in log.commits().filter(|commit| commit.version >= start) {
            modified_at = file.meta.last_modified.max(modified_at.saturating_add(1));
            entries.push(Entry { file: file.clone(), modified_at });
        }
        Ok(Self { folder: Arc::clone(folder), entries })
    }

    /// Newest first.
    pub(crate) async fn commits(&self) -> Result<Vec<Commit>> {
        let has_own_times = self.has_in_commit_timestamps().await?;
        let describe = |entry: Entry| async move {
            let note = self.note(&entry).await?;
            let millis = note.in_commit_timestamp.filter(|_| has_own_times).unwrap_or(entry.modified_at);
            Ok(Commit {
                id: entry.file.version as i64,
                committed_at: millis.checked_mul(1000),
                operation: note.operation.clone(),
                references: Vec::new(),
            })
        };
        let entries = Vec::from_iter(self.entries.iter().rev().cloned());
        stream::iter(entries).map(describe).buffered(CONCURRENT_READS).try_collect().await
    }

    /// The newest version at or before a time.
    pub(crate) async fn version_at(&self, micros: i64) -> Result<u64> {
        let (millis, mut candidates) = (micros.div_euclid(1000), self.entries.as_slice());
        if self.has_in_commit_timestamps().await? {
            candidates = self.without_later_stamps(millis).await?;
            if let Some(last) = candidates.last()
                && self.note(last).await?.in_commit_timestamp.is_some()
            {
                return Ok(last.file.version);
            }
        }
        let found = candidates.iter().rfind(|entry| entry.modified_at <= millis);
        found.map(|entry| entry.file.version).ok_or_else(|| {
            let time = DateTime::from_timestamp_micros(micros).map_or("that time".into(), |t| t.to_string());
            no_version(&self.folder, format_args!("as of {time}"))
                .with_detail("The table did not exist yet, or its log has been cleaned up since.")
        })
    }

    /// The commits before the first whose in-commit timestamp is later. Those that have one come last.
    async fn without_later_stamps(&self, millis: i64) -> Result<&[Entry]> {
        let (mut low, mut high) = (0, self.entries.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.note(&self.entries[middle]).await?.in_commit_timestamp {
                Some(stamp) if stamp > millis => high = middle,
                _ => low = middle + 1,
            }
        }
        Ok(&self.entries[..low])
    }

    async fn has_in_commit_timestamps(&self) -> Result<bool> {
        let Some(newest) = self.entries.last() else { return Ok(false) };
        Ok(self.note(newest).await?.in_commit_timestamp.is_some())
    }

    async fn note(&self, entry: &Entry) -> Result<Arc<Note>> {
        let LogFile { location, stamp, version, .. } = &entry.file;
        let load = async {
            let commit = self.folder.read(location).await?;
            let note = off_the_pool(&self.folder, move || Note::find_in(&commit.0)).await?;
            note.map_err(|cause| self.folder.damaged(format!("Commit {version} is not valid JSON: {cause}.")))
        };
        cache::get_or_load(&*self.folder.storage, location, stamp, load).await
    }
}

impl Note {
    fn find_in(commit: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Action {
            commit_info: Option<Json>,
        }
        for action in serde_json::Deserializer::from_slice(commit).into_iter::<Action>() {
            if let Some(info) = action?.commit_info {
                return Ok(Self {
                    operation: info.get("operation").and_then(Json::as_str).map(str::to_owned),
                    in_commit_timestamp: info.get("inCommitTimestamp").and_then(Json::as_i64),
                });
            }
        }
        Ok(Self::default())
    }
}
