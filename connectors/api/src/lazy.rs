//! Batches whose columns are decoded when they are asked for, and only for the rows that are.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::{BatchStream, Error, Result};

pub type LazyStream = BoxStream<'static, Result<Box<dyn LazyBatch>>>;

pub trait LazyBatch: Send {
    fn rows(&self) -> usize;

    /// For the rows at the `picked` positions, which ascend, or else for all. It does no I/O.
    fn decode(&self, column: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef>;

    /// Every row of every column. `schema` is the one that it was read with.
    fn decode_all(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns = (0..schema.fields().len()).map(|column| self.decode(column, None));
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows()));
        RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &options)
            .map_err(|error| Error::internal("a batch is not of its scan's schema").with_detail(error))
    }
}

impl LazyBatch for RecordBatch {
    fn rows(&self) -> usize {
        self.num_rows()
    }

    fn decode(&self, column: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        pick_rows(self.column(column), picked)
    }
}

/// [`LazyBatch::decode`], for a column that is decoded already.
pub fn pick_rows(column: &ArrayRef, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
    let Some(picked) = picked else { return Ok(Arc::clone(column)) };
    take(column, picked, None)
        .map_err(|error| Error::internal("could not pick rows out of a batch").with_detail(error))
}

pub fn already_decoded(batches: BatchStream) -> LazyStream {
    batches.map_ok(|batch| Box::new(batch) as _).boxed()
}

pub fn decode_each(batches: LazyStream, schema: SchemaRef) -> BatchStream {
    batches.map(move |batch| batch?.decode_all(&schema)).boxed()
}
