//! The listing of `_delta_log`, and which of its files make up a version.
//!
//! The kernel could choose them, but it takes a log that has lost its first commits for a whole one.

mod history;

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use delta_kernel::FileMeta;
use delta_kernel::path::{LogPathFileType, ParsedLogPath};
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::Deserialize;
use skein_api::counters::catalog_call;
use skein_api::{Error, ErrorKind, Located, Result, from_datafusion};

use crate::folder::{Folder, url_of};

pub(crate) use self::history::History;

#[derive(Clone)]
pub(crate) struct LogFile {
    pub(crate) location: String,
    pub(crate) meta: FileMeta,
    /// Tells it from any other file that has had its name.
    pub(crate) stamp: String,
    version: u64,
    kind: LogPathFileType,
}

/// One version: its checkpoint if it has one, then every commit after that.
pub(crate) struct Segment {
    pub(crate) folder: Arc<Folder>,
    pub(crate) version: u64,
    pub(crate) files: Vec<LogFile>,
}

impl Segment {
    /// As the log is now. With no version, the newest.
    pub(crate) async fn find(folder: &Arc<Folder>, version: Option<u64>) -> Result<Self> {
        let start = last_checkpoint(folder).await?.filter(|start| version.is_none_or(|its| *start <= its));
        match Log::list(folder, start.unwrap_or(0)).await?.segment(version) {
            Ok(segment) => Ok(segment),
            // The hint may be stale, and the listing of a disk may miss a commit that is made meanwhile.
            Err(_) => Log::list(folder, 0).await?.segment(version),
        }
    }

    pub(crate) fn stamp(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.files.iter().for_each(|file| (&file.location, &file.stamp).hash(&mut hasher));
        format!("{} {:x}", self.version, hasher.finish())
    }
}

/// Where a listing may start, to pass over a long history.
async fn last_checkpoint(folder: &Folder) -> Result<Option<u64>> {
    #[derive(Deserialize)]
    struct Hint {
        version: u64,
    }
    match folder.read(&format!("{}/_delta_log/_last_checkpoint", folder.location)).await {
        Ok(json) => Ok(serde_json::from_slice::<Hint>(&json.0).ok().map(|hint| hint.version)),
        // The listing would only wait as long again. Any other failure it will explain better.
        Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
        Err(_) => Ok(None),
    }
}

struct Log {
    folder: Arc<Folder>,
    /// By name, and so by version.
    files: Vec<LogFile>,
}

impl Log {
    async fn list(folder: &Arc<Folder>, first_version: u64) -> Result<Self> {
        let location = format!("{}/_delta_log", folder.location);
        let Located { store, path } = folder.storage.locate(&location)?;
        let objects = match first_version {
            0 => store.list(Some(&path)),
            _ => store.list_with_offset(Some(&path), &path.clone().join(format!("{first_version:020}"))),
        };
        let objects: Vec<_> =
            catalog_call(objects.map_err(|failure| from_datafusion(failure.into())).try_collect()).await?;
        let mut files = Vec::from_iter(objects.iter().filter_map(|its| LogFile::of(its, &path, &location)));
        files.sort_by(|left, right| left.location.cmp(&right.location));
        Ok(Self { folder: Arc::clone(folder), files })
    }

    fn newest_version(&self) -> Result<u64> {
        let last_covered = |file: &LogFile| match file.kind {
            LogPathFileType::CompactedCommit { hi } => hi,
            _ => file.version,
        };
        self.files.iter().map(last_covered).max().ok_or_else(|| {
            Error::not_found(format!("there is no Delta table at {:?}", self.folder.location))
                .with_detail("No commit was found in a folder _delta_log there.")
        })
    }

    fn commits(&self) -> impl DoubleEndedIterator<Item = &LogFile> {
        self.files.iter().filter(|file| file.kind == LogPathFileType::Commit)
    }

    /// The parts of each complete checkpoint, oldest first.
    fn checkpoints(&self) -> impl DoubleEndedIterator<Item = Vec<&LogFile>> {
        self.files.chunk_by(|left, right| left.version == right.version).filter_map(|files| {
            files.iter().rev().filter_map(LogFile::checkpoint_parts).find_map(|count| {
                let parts = files.iter().filter(|file| file.checkpoint_parts() == Some(count));
                Some(Vec::from_iter(parts.take(count))).filter(|parts| parts.len() == count)
            })
        })
    }

    /// Log compaction files are passed over: the commits that they repeat must be there too.
    fn segment(&self, wanted: Option<u64>) -> Result<Segment> {
        let newest = self.newest_version()?;
        let version = wanted.unwrap_or(newest);
        if version > newest {
            return Err(no_version(&self.folder, version).with_detail(format!("Its newest is {newest}.")));
        }
        let checkpoint = self.checkpoints().rfind(|parts| parts.iter().all(|part| part.version <= version));
        let mut files = checkpoint.unwrap_or_default();
        let first = files.first().map_or(0, |part| part.version + 1);
        let mut commits = self.commits().skip_while(|commit| commit.version < first);
        for due in first..=version {
            let Some(commit) = commits.next().filter(|commit| commit.version == due) else {
                let gap = format!("Commit {due} is missing, and no checkpoint stands in for it.");
                return Err(if version == newest {
                    self.folder.damaged(gap)
                } else {
                    no_version(&self.folder, version).with_detail(format!("It was cleaned up. {gap}"))
                });
            };
            files.push(commit);
        }
        Ok(Segment { folder: Arc::clone(&self.folder), version, files: files.into_iter().cloned().collect() })
    }
}

impl LogFile {
    /// If it is a commit, a checkpoint or a compaction, directly in the log's folder.
    fn of(object: &ObjectMeta, log_path: &Path, log_location: &str) -> Option<Self> {
        let ObjectMeta { location: path, last_modified, size, e_tag, .. } = object;
        let meta = FileMeta::new(url_of(path).ok()?, last_modified.timestamp_millis(), *size);
        let ParsedLogPath { location: meta, filename, version, file_type: kind, .. } =
            ParsedLogPath::<FileMeta>::try_from(meta).ok()??;
        let is_of_interest = !matches!(kind, LogPathFileType::Crc | LogPathFileType::Unknown)
            && path.prefix_match(log_path)?.count() == 1
            && i64::try_from(version).is_ok();
        is_of_interest.then(|| Self {
            location: format!("{log_location}/{filename}"),
            stamp: format!("{size} {last_modified} {}", e_tag.as_deref().unwrap_or_default()),
            meta,
            version,
            kind,
        })
    }

    /// How many files its checkpoint has. An empty file is one whose writer failed.
    fn checkpoint_parts(&self) -> Option<usize> {
        match self.kind {
            _ if self.meta.size == 0 => None,
            LogPathFileType::ClassicCheckpoint | LogPathFileType::UuidCheckpoint => Some(1),
            LogPathFileType::MultiPartCheckpoint { num_parts, .. } => Some(num_parts as usize),
            _ => None,
        }
    }
}

pub(crate) fn no_version(folder: &Folder, version: impl Display) -> Error {
    Error::invalid(format!("Delta table {:?} has no version {version}", folder.location))
        .with_hint("SHOW HISTORY lists the versions that can be read.")
}
