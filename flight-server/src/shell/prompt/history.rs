//! What was typed before. All of it can be recalled until the shell ends, but only some is saved.

use std::fs::{OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustyline::Config;
use rustyline::history::{FileHistory, History as _, MemHistory};

use crate::shell::credentials::may_be_saved;
use crate::shell::say;

const ENTRIES: usize = 2000;
const OWNER_ONLY: u32 = 0o600;

pub(super) struct History {
    pub(super) recalled: MemHistory,
    saved: FileHistory,
    file: Option<PathBuf>,
}

impl History {
    pub(super) fn open() -> Self {
        let config = Config::builder().max_history_size(ENTRIES).unwrap_or_default().build();
        let (recalled, saved) = (MemHistory::with_config(&config), FileHistory::with_config(&config));
        let mut history = Self { recalled, saved, file: location() };
        history.with_file(|saved, file| {
            make_private(file)?;
            saved.load(file)
        });
        for entry in history.saved.iter() {
            // Adding to a history in memory cannot fail.
            let _ = history.recalled.add(entry);
        }
        history
    }

    pub(super) fn add(&mut self, entry: &str) {
        let _ = self.recalled.add(entry);
        if may_be_saved(entry) {
            self.with_file(|saved, file| saved.add(entry).and_then(|_| saved.append(file)));
        }
    }

    /// After one failure the shell goes on without the file.
    fn with_file(&mut self, work: impl FnOnce(&mut FileHistory, &Path) -> rustyline::Result<()>) {
        if let Some(file) = &self.file
            && let Err(error) = work(&mut self.saved, file)
        {
            say(format_args!("History is not being saved to {file:?}: {error}"));
            self.file = None;
        }
    }
}

fn location() -> Option<PathBuf> {
    let file = match std::env::var_os("SKEIN_HISTORY") {
        Some(chosen) if chosen.is_empty() => return None,
        Some(chosen) => PathBuf::from(chosen),
        None => std::env::home_dir()?.join(".skein_history"),
    };
    // Such as /dev/null, whose permissions are not ours to change.
    let is_special = file.metadata().is_ok_and(|found| !found.is_file());
    (!is_special).then_some(file)
}

fn make_private(file: &Path) -> io::Result<()> {
    let file = OpenOptions::new().append(true).create(true).mode(OWNER_ONLY).open(file)?;
    file.set_permissions(Permissions::from_mode(OWNER_ONLY))
}
