//! The new Parquet files of a table format.

use std::mem;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, Schema, SchemaRef};
use futures::TryStreamExt;
use futures::future::{OptionFuture, join};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::ParquetMetaData;
use skein_api::{BatchStream, Error, Result, Storage};
use uuid::Uuid;

use super::parquet::{ParquetEncoder, steps};
use super::upload::{Provisional, Upload};
use crate::Mapping;
use crate::intervals::Intervals;
use crate::plain::as_folder;

const DEFAULT_FILE_SIZE: usize = 256 << 20;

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
    files: Provisional,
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
        let stored: Fields = mapping
            .label(schema)?
            .fields()
            .iter()
            .map(|field| Intervals::AsBytes.stored_field(field))
            .collect();
        Ok(Self {
            files: Provisional { storage, locations: Vec::new() },
            folder: as_folder(folder),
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
        self.files.keep();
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
        let columns: Result<Vec<_>, _> =
            batch.columns().iter().map(|column| Intervals::AsBytes.encode(column)).collect();
        let batch = columns
            .and_then(|columns| {
                RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)
            })
            .map_err(|cause| Error::invalid("the rows do not fit the table's columns").with_detail(cause))?;

        for step in steps(&batch) {
            let file = match &mut self.current {
                Some(file) => file,
                none => {
                    let location = format!("{}{}.parquet", self.folder, Uuid::now_v7());
                    let upload = Upload::new(self.files.storage.as_ref(), &location)?;
                    let encoder = ParquetEncoder::new(&self.schema, Compression::ZSTD(ZstdLevel::default()))?;
                    self.files.locations.push(location.clone());
                    none.insert(PartialFile { location, encoder, upload })
                }
            };
            file.upload.put(&file.encoder.write(&step).await?).await?;
            if file.encoder.size() >= self.file_size {
                self.complete_file().await?;
            }
        }
        Ok(())
    }

    async fn complete_file(&mut self) -> Result<()> {
        if let Some(PartialFile { location, encoder, upload }) = &mut self.current {
            let (rest, footer) = encoder.finish()?;
            upload.put(&rest).await?;
            let (size, rows) = (upload.finish().await?, footer.file_metadata().num_rows().unsigned_abs());
            self.written.push(WrittenFile {
                location: location.clone(),
                size,
                rows,
                metadata: Arc::new(footer),
            });
            self.current = None;
        }
        Ok(())
    }

    async fn discard_on_failure<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            let (abort, remove) =
                (self.current.as_mut().map(|file| file.upload.abort()), self.files.remove());
            // A task of its own goes on even if the statement is cancelled meanwhile.
            _ = tokio::spawn(join(OptionFuture::from(abort), remove)).await;
        }
        outcome
    }
}

struct PartialFile {
    location: String,
    encoder: ParquetEncoder,
    upload: Upload,
}
