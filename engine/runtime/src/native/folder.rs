//! The files of native tables: how they come to be, and when they go.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use arrow::datatypes::Schema;
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, ErrorKind, Result, Storage};
use skein_files::{Mapping, ParquetWriter};
use skein_metastore::{DataFile, Metastore, NativeTableId};

use crate::store::Store;

/// Under the data directory. Every stored path starts with it.
const TABLES: &str = "tables";

pub(super) struct Folder {
    data_dir: PathBuf,
    storage: Arc<dyn Storage>,
    store: Store,
    leases: Mutex<HashMap<NativeTableId, Weak<Lease>>>,
}

impl Folder {
    pub(super) fn open(store: Store, data_dir: &Path, live_files: &HashSet<String>) -> Result<Self> {
        sweep(data_dir, live_files).map_err(|error| {
            Error::internal(format!("could not tidy {:?}", data_dir.join(TABLES))).with_detail(error)
        })?;
        let storage = skein_storage::private_folder("native tables", data_dir)?;
        Ok(Self { data_dir: data_dir.to_owned(), storage, store, leases: Mutex::default() })
    }

    pub(super) fn storage(&self) -> Arc<dyn Storage> {
        Arc::clone(&self.storage)
    }

    /// Writes `rows` to new files, has `publish` list them, and returns the number of rows.
    pub(super) async fn write(
        &self,
        schema: &Schema,
        mapping: &Mapping,
        rows: BatchStream,
        publish: impl FnOnce(&Metastore, &[DataFile]) -> Result<()> + Send + 'static,
    ) -> Result<u64> {
        let written = ParquetWriter::new(self.storage(), TABLES, schema, mapping)?.write_all(rows).await?;
        let files: Vec<_> = written
            .into_iter()
            .map(|file| DataFile { path: file.location, size: file.size, rows: file.rows })
            .collect();
        let data_dir = self.data_dir.clone();
        let publish = move |store: &Metastore| {
            let outcome = publish(store, &files);
            // After any other failure the commit may have happened, so only the next sweep can tell.
            if outcome
                .as_ref()
                .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists))
            {
                files.iter().for_each(|file| delete(&data_dir.join(&file.path)));
            }
            outcome.map(|()| files.iter().map(|file| file.rows).sum())
        };
        self.store.call(publish).await
    }

    /// Keeps a table's files on disk for as long as it is held. Take it before listing them.
    pub(super) fn lease(&self, table: NativeTableId) -> Arc<Lease> {
        let mut leases = self.leases.lock();
        leases.get(&table).and_then(Weak::upgrade).unwrap_or_else(|| {
            leases.retain(|_, lease| lease.strong_count() > 0);
            let lease = self.new_lease();
            leases.insert(table, Arc::downgrade(&lease));
            lease
        })
    }

    pub(super) fn new_lease(&self) -> Arc<Lease> {
        Arc::new(Lease { data_dir: self.data_dir.clone(), dead_files: Mutex::default() })
    }
}

pub(super) struct Lease {
    data_dir: PathBuf,
    dead_files: Mutex<Vec<String>>,
}

impl Lease {
    pub(super) fn delete_when_released(&self, files: Vec<String>) {
        self.dead_files.lock().extend(files);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.dead_files.get_mut().iter().for_each(|file| delete(&self.data_dir.join(file)));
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
