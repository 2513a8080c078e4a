//! Streaming rows into Parquet files.

use std::mem;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, Schema, SchemaRef};
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{MultipartUpload, ObjectStoreExt};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use skein_api::{BatchStream, Error, ErrorKind, Located, Result, Storage};
use uuid::Uuid;

use crate::{Mapping, intervals};

const DEFAULT_FILE_SIZE: usize = 256 << 20;
/// A row group is held in memory until it is complete, and is the unit of parallel reading.
const ROW_GROUP_SIZE: usize = 64 << 20;
const ROW_GROUP_ROWS: usize = 512 << 10;
/// Some stores need every part but the last to be of one size, and at least 5 MiB.
const PART_SIZE: usize = 8 << 20;
/// How often the size of a file is looked at.
const ROWS_PER_STEP: usize = 8192;
const CONCURRENT_REMOVALS: usize = 16;

/// A complete, durable file.
#[derive(Clone, Debug)]
pub struct WrittenFile {
    /// The writer's folder, a slash and a name that no other file has.
    pub location: String,
    pub size: u64,
    pub rows: u64,
    /// Its footer: field ids, and the statistics of each row group. Bounds leave out NaN, and those
    /// of long text and bytes are cut short, and then marked inexact.
    pub metadata: Arc<ParquetMetaData>,
}

/// Streams rows into new zstd Parquet files. No rows make no file.
///
/// Unless `finish` succeeds, it removes what it wrote, as far as it can, even when dropped.
pub struct ParquetWriter {
    storage: Arc<dyn Storage>,
    folder: String,
    /// As stored, with field ids.
    schema: SchemaRef,
    file_size: usize,
    current: Option<PartialFile>,
    written: Vec<WrittenFile>,
    /// A write failed or was abandoned, so some of its rows are missing.
    is_broken: bool,
}

impl ParquetWriter {
    /// `folder` is a location in `storage`. No I/O.
    pub fn new(storage: Arc<dyn Storage>, folder: &str, schema: &Schema, mapping: &Mapping) -> Result<Self> {
        storage.locate(folder)?;
        let folder = folder.trim_end_matches('/');
        let stored: Fields = mapping.label(schema)?.fields().iter().map(intervals::stored_field).collect();
        Ok(Self {
            storage,
            folder: if folder.is_empty() { String::new() } else { format!("{folder}/") },
            schema: Arc::new(Schema::new(stored)),
            file_size: DEFAULT_FILE_SIZE,
            current: None,
            written: Vec::new(),
            is_broken: false,
        })
    }

    /// Starts a new file once one has about this many bytes. The default is 256 MiB.
    #[must_use]
    pub fn with_file_size(mut self, bytes: usize) -> Self {
        self.file_size = bytes;
        self
    }

    /// Adds rows of the writer's schema. After a failure the writer is of no further use.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check_unbroken()?;
        self.is_broken = true;
        let outcome = self.append(batch).await;
        self.discard_on_failure(outcome).await?;
        self.is_broken = false;
        Ok(())
    }

    /// Completes the last file. From here on, the files are the caller's to keep or remove.
    pub async fn finish(mut self) -> Result<Vec<WrittenFile>> {
        self.check_unbroken()?;
        let outcome = self.complete_file().await;
        self.discard_on_failure(outcome).await?;
        Ok(mem::take(&mut self.written))
    }

    /// Writes a whole stream and finishes.
    pub async fn write_all(mut self, mut rows: BatchStream) -> Result<Vec<WrittenFile>> {
        loop {
            let next = rows.try_next().await;
            match self.discard_on_failure(next).await? {
                Some(batch) => self.write(&batch).await?,
                None => return self.finish().await,
            }
        }
    }

    fn check_unbroken(&self) -> Result<()> {
        if self.is_broken {
            return Err(Error::internal("a Parquet writer was used after it had failed"));
        }
        Ok(())
    }

    async fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        // The encoder would write a NULL in a required column as an arbitrary value.
        let options = RecordBatchOptions::new().with_match_field_names(false);
        let columns: Result<Vec<_>, _> = batch.columns().iter().map(intervals::encode).collect();
        let batch = columns
            .and_then(|columns| {
                RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)
            })
            .map_err(|cause| Error::invalid("the rows do not fit the table's columns").with_detail(cause))?;

        for offset in (0..batch.num_rows()).step_by(ROWS_PER_STEP) {
            let file = match &mut self.current {
                Some(file) => file,
                none => {
                    let location = format!("{}{}.parquet", self.folder, Uuid::now_v7());
                    none.insert(PartialFile::new(location, self.storage.as_ref(), &self.schema)?)
                }
            };
            file.write(&batch.slice(offset, ROWS_PER_STEP.min(batch.num_rows() - offset))).await?;
            if file.size() >= self.file_size {
                self.complete_file().await?;
            }
        }
        Ok(())
    }

    /// The file stays current until it is complete, so that it is removed if this is abandoned.
    async fn complete_file(&mut self) -> Result<()> {
        if let Some(file) = &mut self.current {
            self.written.push(file.complete().await?);
            self.current = None;
        }
        Ok(())
    }

    async fn discard_on_failure<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            // A task of its own goes on even if the statement is cancelled meanwhile.
            _ = tokio::spawn(self.discard()).await;
        }
        outcome
    }

    fn discard(&mut self) -> impl Future<Output = ()> + use<> {
        let storage = Arc::clone(&self.storage);
        let mut locations: Vec<_> = self.written.drain(..).map(|file| file.location).collect();
        let upload = self.current.take().and_then(|file| {
            locations.push(file.location);
            file.upload
        });
        async move {
            if let Some(mut upload) = upload
                && let Err(error) = upload.abort().await
            {
                tracing::warn!(%error, "could not abort an upload");
            }
            remove_files(storage.as_ref(), &locations).await;
        }
    }
}

impl Drop for ParquetWriter {
    fn drop(&mut self) {
        if (self.current.is_some() || !self.written.is_empty())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.discard());
        }
    }
}

/// Deletes files that nothing refers to, as after a failed commit. Best effort: failures are logged.
pub async fn remove_files(storage: &dyn Storage, locations: &[String]) {
    let remove = async |location: &str| {
        let Located { store, path } = storage.locate(location)?;
        store.delete(&path).await.map_err(from_store)
    };
    stream::iter(locations)
        .for_each_concurrent(CONCURRENT_REMOVALS, |location| async move {
            match remove(location).await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    tracing::warn!(location, %error, "could not remove an unused file");
                }
                _ => {}
            }
        })
        .await;
}

struct PartialFile {
    location: String,
    located: Located,
    /// Its buffer holds the bytes that are yet to be sent.
    encoder: ArrowWriter<Vec<u8>>,
    /// Begun once there is a whole part. A smaller file takes one request.
    upload: Option<Box<dyn MultipartUpload>>,
}

impl PartialFile {
    fn new(location: String, storage: &dyn Storage, schema: &SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_max_row_group_bytes(Some(ROW_GROUP_SIZE))
            // Names the parts of lists and maps as the Parquet specification does.
            .set_coerce_types(true)
            .build();
        // An embedded Arrow schema would make other readers take on our choice of string layout.
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let encoder = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(schema), options);
        Ok(Self {
            located: storage.locate(&location)?,
            location,
            encoder: encoder.map_err(from_encoder)?,
            upload: None,
        })
    }

    fn size(&self) -> usize {
        self.encoder.bytes_written() + self.encoder.in_progress_size()
    }

    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.write(batch).map_err(from_encoder)?;
        self.send_whole_parts().await
    }

    async fn send_whole_parts(&mut self) -> Result<()> {
        let unsent = self.encoder.inner_mut();
        if unsent.len() < PART_SIZE {
            return Ok(());
        }
        let remainder = unsent.split_off(unsent.len() - unsent.len() % PART_SIZE);
        let whole = Bytes::from(mem::replace(unsent, remainder));
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => {
                none.insert(self.located.store.put_multipart(&self.located.path).await.map_err(from_store)?)
            }
        };
        let parts: Vec<_> =
            whole.chunks(PART_SIZE).map(|part| upload.put_part(whole.slice_ref(part).into())).collect();
        try_join_all(parts).await.map_err(from_store)?;
        Ok(())
    }

    async fn complete(&mut self) -> Result<WrittenFile> {
        let metadata = self.encoder.finish().map_err(from_encoder)?;
        self.send_whole_parts().await?;
        let rest = mem::take(self.encoder.inner_mut());
        match &mut self.upload {
            Some(upload) => {
                if !rest.is_empty() {
                    upload.put_part(rest.into()).await.map_err(from_store)?;
                }
                upload.complete().await
            }
            None => self.located.store.put(&self.located.path, rest.into()).await,
        }
        .map_err(from_store)?;
        Ok(WrittenFile {
            location: self.location.clone(),
            size: self.encoder.bytes_written() as u64,
            rows: metadata.file_metadata().num_rows().unsigned_abs(),
            metadata: Arc::new(metadata),
        })
    }
}

fn from_store(failure: object_store::Error) -> Error {
    Error::find_in(&failure).cloned().unwrap_or_else(|| Error::unavailable(failure.to_string()))
}

fn from_encoder(failure: ParquetError) -> Error {
    match failure {
        ParquetError::NYI(cause) | ParquetError::ArrowError(cause) => {
            Error::unsupported("a column's type cannot be stored in Parquet").with_detail(cause)
        }
        other => Error::internal("could not encode rows as Parquet").with_detail(other),
    }
}
