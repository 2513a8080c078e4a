//! This process's own folder in `--spill-dir`. Those that a crash left behind are removed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use skein_api::{Error, Result};

const PREFIX: &str = "skein-spill-";

pub(super) struct SpillFolder {
    pub(super) path: PathBuf,
    /// Tells the others that share the directory that it is in use.
    _lock: File,
}

impl SpillFolder {
    pub(super) fn within(directory: &Path) -> Result<Self> {
        Self::create(directory).map_err(|error| {
            Error::invalid(format!("could not write in {directory:?}"))
                .with_detail(error)
                .with_hint("Choose another folder with --spill-dir.")
        })
    }

    fn create(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        // So that no folder is swept between being made and being locked.
        let turn = File::open(directory)?;
        turn.lock()?;
        for entry in fs::read_dir(directory)?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        let path = directory.join(format!("{PREFIX}{}", uuid::Uuid::new_v4()));
        fs::create_dir(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for SpillFolder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_of_ours_that_nobody_holds_are_swept() -> Result<(), Box<dyn std::error::Error>> {
        let directory = tempfile::tempdir()?;
        let (abandoned, foreign) =
            (directory.path().join("skein-spill-old/part"), directory.path().join("other"));
        let in_use = SpillFolder::within(directory.path())?;
        fs::create_dir_all(&abandoned)?;
        fs::create_dir(&foreign)?;

        let _next = SpillFolder::within(directory.path())?;

        assert_eq!([&abandoned, &foreign, &in_use.path].map(|path| path.exists()), [false, true, true]);
        Ok(())
    }
}
