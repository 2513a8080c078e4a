//! The rows of one chunk, gathered into batches.

use std::mem;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, SchemaRef};
use arrow::error::ArrowError;
use skein_records::JsonScanner;

use super::{Column, Members};
use crate::fault::{Fault, Parsed};

const BATCH_ROWS: usize = 8192;

pub(crate) struct Rows<'a> {
    members: Members,
    /// The schema of a batch, and which member each of its columns is. A survey makes no batches.
    output: Option<(&'a SchemaRef, &'a [usize])>,
    pending: usize,
    batches: Vec<RecordBatch>,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(
        fields: &Fields,
        columns: Vec<Option<Column>>,
        allows_extra: bool,
        output: Option<(&'a SchemaRef, &'a [usize])>,
    ) -> Self {
        Self { members: Members::new(fields, columns, allows_extra), output, pending: 0, batches: Vec::new() }
    }

    /// One for each field: `None` if it is not projected.
    pub(crate) fn columns(&mut self) -> &mut [Option<Column>] {
        self.members.slots()
    }

    pub(crate) fn push_object(&mut self, scanner: &mut JsonScanner) -> Parsed {
        self.members.push_object(scanner)?;
        self.end_row()
    }

    /// To be called when each column has been given a value.
    #[inline]
    pub(crate) fn end_row(&mut self) -> Parsed {
        self.pending += 1;
        if self.pending == BATCH_ROWS { self.flush() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> Parsed<Vec<RecordBatch>> {
        if self.pending > 0 {
            self.flush()?;
        }
        Ok(self.batches)
    }

    fn flush(&mut self) -> Parsed {
        let options = RecordBatchOptions::new().with_row_count(Some(mem::take(&mut self.pending)));
        let Some((schema, projection)) = self.output else {
            return Ok(());
        };
        let mut build = || -> Result<_, ArrowError> {
            let finished =
                self.members.slots().iter_mut().map(|slot| slot.as_mut().map(Column::finish).transpose());
            let finished = finished.collect::<Result<Vec<_>, _>>()?;
            let arrays = projection.iter().filter_map(|&index| finished[index].clone()).collect();
            RecordBatch::try_new_with_options(SchemaRef::clone(schema), arrays, &options)
        };
        let batch =
            build().map_err(|error| Fault::new(format!("The rows from there on make no batch: {error}.")))?;
        self.batches.push(batch);
        Ok(())
    }
}
