//! What `COPY ... TO` writes: one file, a folder of them, or a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, ErrorKind, Result, Storage, from_datafusion};
use skein_text::ByteStream;
use uuid::Uuid;

use super::encode::Encoding;
use super::partitioned::Waiting;
use super::upload::{Provisional, Upload, interrupted, try_remove_files};
use crate::plain::{as_folder, contents, refuse_linked_folders};
use crate::{FileOptions, Format};

const CONCURRENT_FILES: usize = 4;

pub struct Export {
    storage: Arc<dyn Storage>,
    location: String,
    encoding: Encoding,
    overwrites: bool,
    /// The positions of the columns that name folders, and of those that go in files.
    keys: Vec<usize>,
    stored: Vec<usize>,
}

impl Export {
    /// `keys` are the positions of the columns to partition by. No I/O.
    pub fn new(
        storage: Arc<dyn Storage>,
        location: &str,
        options: &FileOptions,
        columns: &Schema,
        keys: Vec<usize>,
    ) -> Result<Self> {
        if location.contains('*') {
            return Err(Error::invalid(format!("cannot write to {location:?}, which is a glob"))
                .with_hint("Name a file or a folder."));
        }
        let stored: Vec<_> = (0..columns.fields().len()).filter(|column| !keys.contains(column)).collect();
        if stored.is_empty() {
            return Err(Error::invalid("PARTITION_BY leaves no column for the files"));
        }
        if let Some(key) = keys.iter().map(|key| columns.field(*key)).find(|key| key.data_type().is_nested())
        {
            return Err(Error::invalid(format!(
                "cannot partition by column {:?}, which is nested",
                key.name()
            )));
        }
        let in_files = columns.project(&stored).map_err(|error| from_datafusion(error.into()))?;
        let encoding = Encoding::new(&in_files, options, location.trim_end_matches('/'))?;
        Ok(Self {
            storage,
            location: location.to_owned(),
            encoding,
            overwrites: options.given.flag("overwrite"),
            keys,
            stored,
        })
    }

    /// The rows as CSV, in pieces of whole lines.
    pub fn stream(options: &FileOptions, columns: &Schema, rows: BatchStream) -> Result<ByteStream> {
        let is_plain = !options.given.is_given("compression") && !options.given.is_given("overwrite");
        if !is_plain || options.format().is_some_and(|format| format != Format::Csv) {
            return Err(Error::unsupported(
                "COPY TO STDOUT writes only CSV, with neither COMPRESSION nor OVERWRITE",
            ));
        }
        let encoding = Encoding::new(columns, options, "")?;
        encoding.clone().encode(rows.map(move |batch| encoding.prepare(&batch?)).boxed())
    }

    /// Returns the number of rows. A failure leaves what was there before, and nothing new.
    pub async fn write(self, rows: BatchStream) -> Result<u64> {
        let count = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&count);
        let rows = rows
            .inspect_ok(move |batch| _ = counter.fetch_add(batch.num_rows() as u64, Ordering::Relaxed))
            .boxed();

        let folder = as_folder(&self.location);
        let is_folder =
            !self.keys.is_empty() || folder == self.location || self.storage.locate(&folder)?.path.is_root();
        let old = match contents(self.storage.as_ref(), &folder).await {
            // Whoever may only write can still write a file.
            Err(error)
                if !is_folder
                    && matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) =>
            {
                Vec::new()
            }
            old => old?,
        };
        if old.is_empty() && !is_folder {
            self.send(&self.location, self.prepared(rows)).await?;
        } else if old.is_empty() || self.overwrites {
            refuse_linked_folders(self.storage.as_ref(), &folder, &old)?;
            self.replace_folder(&folder, old, rows).await?;
        } else {
            return Err(Error::already_exists(format!("folder {folder:?} is not empty"))
                .with_hint("To replace all that is in it, add option OVERWRITE."));
        }
        Ok(count.load(Ordering::Relaxed))
    }

    /// The old files go only when the new ones are all there, so the rows may come from them.
    async fn replace_folder(&self, folder: &str, old: Vec<String>, rows: BatchStream) -> Result<()> {
        let mut new = Provisional { storage: Arc::clone(&self.storage), locations: Vec::new() };
        if let Err(error) = self.fill_folder(folder, rows, &mut new).await {
            _ = tokio::spawn(new.remove()).await;
            return Err(error);
        }
        new.keep();
        let storage = Arc::clone(&self.storage);
        // A task of its own goes on even if the statement is cancelled meanwhile.
        let removal = tokio::spawn(async move { try_remove_files(storage.as_ref(), &old).await });
        removal.await.map_err(interrupted)?.map_err(|error| {
            error.context(format!(
                "folder {folder:?} has the new files, but some old ones could not be removed"
            ))
        })
    }

    async fn fill_folder(&self, folder: &str, mut rows: BatchStream, new: &mut Provisional) -> Result<()> {
        let mut name_in = |partition: &str| {
            let location = format!("{folder}{partition}part-{}.{}", Uuid::now_v7(), self.encoding.extension);
            new.locations.push(location.clone());
            location
        };
        if self.keys.is_empty() {
            return self.send(&name_in(""), self.prepared(rows)).await;
        }
        let send = async |location: String, batches: Vec<RecordBatch>| {
            self.send(&location, stream::iter(batches).map(Ok).boxed()).await
        };
        let mut waiting = Waiting::default();
        while let Some(batch) = rows.try_next().await? {
            let project = |columns| batch.project(columns).map_err(|error| from_datafusion(error.into()));
            waiting.add(&project(&self.keys)?, &self.encoding.prepare(&project(&self.stored)?)?)?;
            while let Some((partition, batches)) = waiting.take_excess() {
                send(name_in(&partition), batches).await?;
            }
        }
        // Each runs to its end, or one could land after the others had been taken back.
        let mut rest = waiting.into_rest().into_iter().peekable();
        while rest.peek().is_some() {
            let some = rest
                .by_ref()
                .take(CONCURRENT_FILES)
                .map(|(partition, batches)| send(name_in(&partition), batches));
            let some: Vec<_> = some.collect();
            join_all(some).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn prepared(&self, rows: BatchStream) -> BatchStream {
        let encoding = self.encoding.clone();
        rows.map(move |batch| encoding.prepare(&batch?)).boxed()
    }

    async fn send(&self, location: &str, rows: BatchStream) -> Result<()> {
        let (mut bytes, mut upload) =
            (self.encoding.encode(rows)?, Upload::new(self.storage.as_ref(), location)?);
        let sending = async {
            while let Some(bytes) = bytes.try_next().await? {
                upload.put(&bytes).await?;
            }
            upload.finish().await.map(drop)
        };
        let outcome = sending.await;
        if outcome.is_err() {
            _ = tokio::spawn(upload.abort()).await;
        }
        outcome
    }
}
