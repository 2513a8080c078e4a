//! What a statement gives back.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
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

pub(crate) fn text_schema(column: &str) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(column, DataType::Utf8, true)]))
}
