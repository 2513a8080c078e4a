//! Batches to the bytes of one Parquet file, with its columns encoded side by side.

use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::future::try_join_all;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use skein_api::{Error, Result};
use tokio_util::task::AbortOnDropHandle;

use super::memory::reservation;
use super::upload::interrupted;
use super::uuids::parquet_schema;

/// A row group is held in memory until it is complete, and is the unit of parallel reading.
const ROW_GROUP_SIZE: usize = 64 << 20;
const ROW_GROUP_ROWS: usize = 512 << 10;
/// How often sizes are looked at.
const ROWS_PER_STEP: usize = 8192;
/// Fewer would not repay a task for each column.
const ROWS_WORTH_TASKS: usize = 1024;

pub(super) struct ParquetEncoder {
    schema: SchemaRef,
    /// Its buffer holds the bytes that are yet to be taken.
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    /// Of the row group so far, if it has `rows`.
    leaves: Vec<ArrowColumnWriter>,
    rows: usize,
    memory: MemoryReservation,
}

impl ParquetEncoder {
    pub(super) fn new(schema: &SchemaRef, compression: Compression) -> Result<Self> {
        let properties = WriterProperties::builder().set_compression(compression).build();
        // An embedded Arrow schema would make other readers take on our choice of string layout.
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(parquet_schema(schema).map_err(unencodable)?);
        let (file, factory) = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(schema), options)
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(unencodable)?;
        let memory = reservation(MemoryConsumer::new("a Parquet writer").with_can_spill(true));
        Ok(Self { schema: Arc::clone(schema), file, factory, leaves: Vec::new(), rows: 0, memory })
    }

    /// About what the file would have if it ended now.
    pub(super) fn size(&self) -> usize {
        self.file.bytes_written() + self.row_group_size()
    }

    /// Returns the next bytes of the file, which are none until a row group is full, or memory is short.
    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        for step in steps(batch) {
            self.encode(&step).await?;
            let fits =
                self.memory.try_resize(self.leaves.iter().map(ArrowColumnWriter::memory_size).sum()).is_ok();
            if !fits || self.rows >= ROW_GROUP_ROWS || self.row_group_size() >= ROW_GROUP_SIZE {
                self.end_row_group().map_err(unencodable)?;
            }
        }
        Ok(mem::take(self.file.inner_mut()))
    }

    /// Returns the last bytes of the file, and its footer.
    pub(super) fn finish(&mut self) -> Result<(Vec<u8>, ParquetMetaData)> {
        let footer = self.end_row_group().and_then(|()| self.file.finish()).map_err(unencodable)?;
        Ok((mem::take(self.file.inner_mut()), footer))
    }

    async fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.leaves = self
                .factory
                .create_column_writers(self.file.flushed_row_groups().len())
                .map_err(unencodable)?;
        }
        self.rows += batch.num_rows();
        let mut values = Vec::with_capacity(self.leaves.len());
        for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
            values.extend(compute_leaves(field, column).map_err(unencodable)?);
        }
        let write = |(mut leaf, values): (ArrowColumnWriter, ArrowLeafColumn)| {
            leaf.write(&values).map(|()| leaf).map_err(unencodable)
        };
        let work = mem::take(&mut self.leaves).into_iter().zip(values);
        self.leaves = if batch.num_rows() < ROWS_WORTH_TASKS {
            work.map(write).collect::<Result<_>>()?
        } else {
            let tasks: Vec<_> =
                work.map(|work| AbortOnDropHandle::new(tokio::spawn(async move { write(work) }))).collect();
            try_join_all(tasks).await.map_err(interrupted)?.into_iter().collect::<Result<_>>()?
        };
        Ok(())
    }

    fn row_group_size(&self) -> usize {
        self.leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        if mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        self.memory.free();
        let mut group = self.file.next_row_group()?;
        self.leaves.drain(..).try_for_each(|leaf| leaf.close()?.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

/// A batch of any length, as several of a modest one.
pub(super) fn steps(batch: &RecordBatch) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    (0..rows)
        .step_by(ROWS_PER_STEP)
        .map(|start| batch.slice(start, ROWS_PER_STEP.min(rows - start)))
        .collect()
}

fn unencodable(failure: ParquetError) -> Error {
    match failure {
        ParquetError::NYI(cause) | ParquetError::ArrowError(cause) => {
            Error::unsupported("a column's type cannot be stored in Parquet").with_detail(cause)
        }
        other => Error::internal("could not encode rows as Parquet").with_detail(other),
    }
}
