//! The files of native tables: how they come to be, and when they go.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use datafusion::execution::TaskContext;
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, ErrorKind, Result, Storage};
use skein_files::ParquetWriter;
use skein_metastore::{Contents, DataFile};

use super::forget_dropped;
use super::shape::Shape;

/// Under the data directory. Every stored path starts with it.
const TABLES: &str = "tables";

pub(super) struct Folder {
    data_dir: PathBuf,
    pub(super) storage: Arc<dyn Storage>,
    /// For reading files in order to merge them.
    pub(super) task: Arc<TaskContext>,
    held: Mutex<HashMap<String, Weak<Hold>>>,
}

/// Some files, which stay on disk for as long as this is kept.
#[derive(Clone, Default)]
pub(super) struct Files {
    pub(super) list: Vec<DataFile>,
    holds: Vec<Arc<Hold>>,
}

struct Hold {
    path: String,
    on_disk: PathBuf,
    /// No durable table lists the file, so it goes with its last reader.
    is_doomed: AtomicBool,
}

impl Folder {
    /// Deletes every file that is not among `live_files`.
    pub(super) fn open(
        data_dir: &Path,
        live_files: &HashSet<String>,
        task: Arc<TaskContext>,
    ) -> Result<Self> {
        sweep(data_dir, live_files).map_err(|error| {
            Error::internal(format!("could not tidy {:?}", data_dir.join(TABLES))).with_detail(error)
        })?;
        let storage = skein_storage::private_folder("native tables", data_dir)?;
        Ok(Self { data_dir: data_dir.to_owned(), storage, task, held: Mutex::default() })
    }

    /// The files are durable, and doomed unless they are published.
    pub(super) async fn write(&self, shape: &Shape, rows: BatchStream) -> Result<Files> {
        let written = ParquetWriter::new(Arc::clone(&self.storage), TABLES, &shape.schema, &shape.mapping)?
            .write_all(rows)
            .await?;
        let list = written.into_iter().map(|file| DataFile {
            path: file.location,
            size: file.size,
            rows: file.rows,
            deleted: Vec::new(),
        });
        let files = self.hold(&mut self.held.lock(), list.collect());
        files.doom(true);
        Ok(files)
    }

    /// Lists a durable table's files and holds them, with no [`Folder::retire`] in between. Blocks.
    pub(super) fn hold_listed(&self, list: impl FnOnce() -> Result<Contents>) -> Result<(Vec<u8>, Files)> {
        let mut held = self.held.lock();
        list().map(|Contents { columns, files }| (columns, self.hold(&mut held, files)))
    }

    /// Runs a transaction that lists `new` files, and returns the paths of those that it unlists. Blocks.
    pub(super) fn publish(
        &self,
        new: &Files,
        transaction: impl FnOnce() -> Result<Vec<String>>,
    ) -> Result<()> {
        // Before the commit, after which another may unlist them.
        new.doom(false);
        match transaction() {
            Ok(unlisted) => self.retire(unlisted),
            // The commit may have happened, so only the next sweep can tell.
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error),
            Err(error) => {
                new.doom(true);
                return Err(error);
            }
        }
        Ok(())
    }

    fn retire(&self, paths: Vec<String>) {
        let retired = self.hold_paths(&mut self.held.lock(), paths);
        retired.iter().for_each(|hold| hold.is_doomed.store(true, Ordering::SeqCst));
    }

    fn hold(&self, held: &mut HashMap<String, Weak<Hold>>, list: Vec<DataFile>) -> Files {
        Files { holds: self.hold_paths(held, list.iter().map(|file| file.path.clone()).collect()), list }
    }

    fn hold_paths(&self, held: &mut HashMap<String, Weak<Hold>>, paths: Vec<String>) -> Vec<Arc<Hold>> {
        let hold = |path: String| {
            held.get(&path).and_then(Weak::upgrade).unwrap_or_else(|| {
                let hold = Arc::new(Hold {
                    on_disk: self.data_dir.join(&path),
                    path,
                    is_doomed: AtomicBool::new(false),
                });
                forget_dropped(held);
                held.insert(hold.path.clone(), Arc::downgrade(&hold));
                hold
            })
        };
        paths.into_iter().map(hold).collect()
    }
}

impl Files {
    pub(super) fn rows(&self) -> u64 {
        self.list.iter().map(|file| file.rows).sum()
    }

    /// Takes on another list, whose files are among these and `new`, and lets go of the rest.
    pub(super) fn relist(&mut self, list: Vec<DataFile>, new: Self) {
        let mut wanted: HashSet<&str> = list.iter().map(|file| file.path.as_str()).collect();
        self.holds.extend(new.holds);
        self.holds.retain(|hold| wanted.remove(hold.path.as_str()));
        self.list = list;
    }

    /// Those that are not among `others`.
    pub(super) fn without(&self, others: &Self) -> Self {
        let known: HashSet<&String> = others.list.iter().map(|file| &file.path).collect();
        let mut rest = self.clone();
        rest.relist(
            self.list.iter().filter(|file| !known.contains(&file.path)).cloned().collect(),
            Self::default(),
        );
        rest
    }

    fn doom(&self, is_doomed: bool) {
        self.holds.iter().for_each(|hold| hold.is_doomed.store(is_doomed, Ordering::SeqCst));
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if *self.is_doomed.get_mut() {
            delete(&self.on_disk);
        }
    }
}

fn sweep(data_dir: &Path, live_files: &HashSet<String>) -> io::Result<()> {
    let entries = match std::fs::read_dir(data_dir.join(TABLES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        if !live_files.contains(&format!("{TABLES}/{}", entry.file_name().display())) {
            delete(&entry.path());
        }
    }
    Ok(())
}

/// A file that stays is only wasted space, and the next sweep tries again.
fn delete(file: &Path) {
    if let Err(error) = std::fs::remove_file(file) {
        tracing::warn!(?file, %error, "could not delete an unused table file");
    }
}
