//! Copies a data directory as it was at one moment, even while a server writes to it.
//!
//! Table files never change, but a merge soon deletes the small ones. So the files that a snapshot
//! lists are opened at once, which keeps them readable, and only then is anything copied.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use skein_error::{Error, Result};

use crate::Metastore;
use crate::database::{DATABASE_FILE, UNFINISHED_BACKUP_FILE};
use crate::directory::{Directory, LOCK_FILE, open_private};
use crate::failure::file_error;
use crate::key::KEY_FILE;
use crate::snapshot::{ListedFile, Snapshot};

/// Well within any system's limit on open files.
const MAX_OPEN_FILES: usize = 200;
const MAX_SNAPSHOTS: usize = 100;

/// What a finished backup holds.
#[derive(Debug)]
pub struct Backup {
    pub table_files: usize,
    pub table_bytes: u64,
    pub has_key: bool,
    /// The catalogs that keep their tables' names here, and their files in a storage.
    pub embedded_catalogs: Vec<String>,
}

impl Backup {
    /// Makes `target`, which must be empty if it exists, a data directory. Until all of it is durable,
    /// [`Metastore::open`] refuses it. `with_key` copies the generated key, if there is one.
    pub fn take(data_dir: &Path, target: &Path, with_key: bool) -> Result<Self> {
        Metastore::require_in(data_dir)?;
        require_empty(target)?;
        let directory = Directory::lock(target)?;
        // Another backup may have finished here before the lock was ours.
        require_empty(target)?;
        let mut copy = Copy { data_dir, target: &directory, files: HashSet::new(), folders: HashSet::new() };
        copy.finish(with_key).inspect_err(|_| copy.discard())
    }
}

fn require_empty(target: &Path) -> Result<()> {
    let mut entries = match fs::read_dir(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(|error| file_error("back up to", target, &error))?,
    };
    if entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == LOCK_FILE)) {
        return Ok(());
    }
    Err(Error::already_exists(format!("{target:?} is not empty"))
        .with_hint("Name a new directory for each backup."))
}

/// A backup in the making.
struct Copy<'a> {
    data_dir: &'a Path,
    target: &'a Directory,
    /// The table files that it has, by their stored paths.
    files: HashSet<String>,
    folders: HashSet<PathBuf>,
}

impl Copy<'_> {
    fn finish(&mut self, with_key: bool) -> Result<Backup> {
        let database = self.target.touch(UNFINISHED_BACKUP_FILE)?;
        let (listed, embedded_catalogs) = self.copy_one_moment(&database)?;

        let paths: HashSet<&String> = listed.iter().map(|file| &file.path).collect();
        for merged in self.files.iter().filter(|path| !paths.contains(path)) {
            let path = self.target.file(merged);
            fs::remove_file(&path).map_err(|error| file_error("delete", &path, &error))?;
        }
        let key = if with_key { self.open(KEY_FILE)? } else { None };
        let has_key = key.map(|key| self.write(KEY_FILE, key)).transpose()?.is_some();

        for path in self.folders.iter().chain([&database]) {
            File::open(path)
                .and_then(|it| it.sync_all())
                .map_err(|error| file_error("write", path, &error))?;
        }
        self.target.rename(UNFINISHED_BACKUP_FILE, DATABASE_FILE)?;
        let table_bytes = listed.iter().map(|file| file.size).sum();
        Ok(Backup { table_files: listed.len(), table_bytes, has_key, embedded_catalogs })
    }

    /// Returns the files and the embedded catalogs of the snapshot that it saved as `database`.
    fn copy_one_moment(&mut self, database: &Path) -> Result<(Vec<ListedFile>, Vec<String>)> {
        let mut vanished = HashSet::new();
        for _ in 0..MAX_SNAPSHOTS {
            let snapshot = Snapshot::take(&self.data_dir.join(DATABASE_FILE))?;
            let listed = snapshot.files()?;
            // A server deletes a file only once no table lists it.
            if let Some(lost) = listed.iter().find(|file| vanished.contains(&file.path)) {
                return Err(self.damaged(lost, "is missing"));
            }
            let wanted: Vec<_> = listed.iter().filter(|file| !self.files.contains(&file.path)).collect();
            let are_few = wanted.len() <= MAX_OPEN_FILES;
            if are_few && let Some(opened) = self.open_all(&wanted)? {
                snapshot.save(database)?;
                let catalogs = snapshot.catalogs_with_state()?;
                // The server's write-ahead log grows for as long as a snapshot is held.
                drop(snapshot);
                wanted.into_iter().zip(opened).try_for_each(|(file, source)| self.copy(file, source))?;
                return Ok((listed, catalogs));
            }
            drop(snapshot);
            for file in wanted {
                match self.open(&file.path)? {
                    Some(source) => self.copy(file, source)?,
                    None => _ = vanished.insert(file.path.clone()),
                }
            }
        }
        Err(Error::conflict("the tables changed faster than they could be copied")
            .with_hint("Try again while fewer statements write."))
    }

    /// `None` if any is gone.
    fn open_all(&self, files: &[&ListedFile]) -> Result<Option<Vec<File>>> {
        files.iter().map(|file| self.open(&file.path)).collect()
    }

    fn open(&self, name: &str) -> Result<Option<File>> {
        let path = self.data_dir.join(name);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(|error| file_error("read", &path, &error)),
        }
    }

    fn copy(&mut self, file: &ListedFile, source: File) -> Result<()> {
        self.files.insert(file.path.clone());
        match self.write(&file.path, source)? {
            size if size == file.size => Ok(()),
            size => Err(self.damaged(file, &format!("has {size} bytes, and should have {}", file.size))),
        }
    }

    /// Returns the size.
    fn write(&mut self, name: &str, mut source: File) -> Result<u64> {
        let path = self.target.file(name);
        let mut write = || {
            if let Some(folder) = path.parent()
                && self.folders.insert(folder.to_owned())
            {
                DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            }
            let mut file = open_private(&path)?;
            let size = io::copy(&mut source, &mut file)?;
            file.sync_all().map(|()| size)
        };
        write().map_err(|error| file_error("write", &path, &error))
    }

    fn damaged(&self, file: &ListedFile, fault: &str) -> Error {
        Error::internal(format!(
            "file {:?} of table {:?} {fault}",
            self.data_dir.join(&file.path),
            file.table
        ))
        .with_hint("Put the file back from an earlier backup, or drop the table.")
    }

    /// Whatever cannot be deleted stays marked as unfinished.
    fn discard(&self) {
        let delete = |name: &str| match fs::remove_file(self.target.file(name)) {
            Err(error) => error.kind() == io::ErrorKind::NotFound,
            Ok(()) => true,
        };
        if self.files.iter().all(|name| delete(name)) && delete(KEY_FILE) && delete(DATABASE_FILE) {
            self.folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
            _ = delete(UNFINISHED_BACKUP_FILE) && delete(LOCK_FILE);
        }
    }
}
