//! What a statement gives back.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{StreamExt, stream};
use skein_api::{BatchStream, Result, from_datafusion};

pub enum Outcome {
    Rows(Rows),
    /// The statement has taken effect, and wrote this many rows.
    Done(u64),
}

/// A result whose rows are fixed but not yet read.
pub struct Rows {
    pub schema: SchemaRef,
    /// Reads nothing until it is polled, and stops every scan when it is dropped.
    pub batches: BatchStream,
}

impl Rows {
    pub fn of(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: stream::iter([Ok(batch)]).boxed() }
    }

    pub(crate) fn text_column(name: &str, lines: Vec<String>) -> Result<Self> {
        let batch = RecordBatch::try_new(text_schema(name), vec![Arc::new(StringArray::from(lines))]);
        batch.map(Self::of).map_err(|error| from_datafusion(error.into()))
    }
}

/// What its rows take in memory, without the rest of any buffers that it is a slice of.
pub fn bytes_of(batch: &RecordBatch) -> usize {
    let of_column = |column: &ArrayRef| {
        let long_values = match (column.as_string_view_opt(), column.as_binary_view_opt()) {
            (Some(text), _) => text.total_buffer_bytes_used(),
            (_, Some(bytes)) => bytes.total_buffer_bytes_used(),
            _ => return column.to_data().get_slice_memory_size().unwrap_or(0),
        };
        column.len() * size_of::<u128>() + long_values
    };
    batch.columns().iter().map(of_column).sum()
}

pub(crate) fn text_schema(column: &str) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(column, DataType::Utf8, true)]))
}
