//! The data directory: one process at a time, and files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use skein_error::{Error, Result};

use crate::failure::file_error;

pub(crate) const LOCK_FILE: &str = "lock";

/// A directory that is ours until this is dropped or the process ends, however it ends.
#[derive(Debug)]
pub(crate) struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    /// Creates the directory if need be. One that exists keeps the mode its operator gave it.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .map_err(|error| file_error("create data directory", path, &error))?;
        let cannot_lock = |error| file_error("lock data directory", path, &error);
        let lock = open_private(&path.join(LOCK_FILE)).map_err(cannot_lock)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(Error::conflict(format!("data directory {path:?} is in use by another Skein process"))
                    .with_hint("Stop that process, or choose another data directory."))
            }
            Err(TryLockError::Error(error)) => Err(cannot_lock(error)),
        }
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Creates an empty private file, unless there is one of that name.
    pub(crate) fn touch(&self, name: &str) -> Result<PathBuf> {
        let path = self.file(name);
        open_private(&path).and_then(|_| self.sync()).map_err(|error| file_error("open", &path, &error))?;
        Ok(path)
    }

    /// Writes a private file durably. A crash leaves all of it or none.
    pub(crate) fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let (path, draft) = (self.file(name), self.file(&format!("{name}.new")));
        let write = || {
            let mut file = open_private(&draft)?;
            file.set_len(0)?;
            file.write_all(contents)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            self.sync()
        };
        write().map_err(|error| file_error("write", &path, &error))
    }

    /// Durably, and only once the directory's other entries are durable.
    pub(crate) fn rename(&self, old: &str, new: &str) -> Result<()> {
        let path = self.file(new);
        let renamed = self.sync().and_then(|()| fs::rename(self.file(old), &path)).and_then(|()| self.sync());
        renamed.map_err(|error| file_error("write", &path, &error))
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}

pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}
