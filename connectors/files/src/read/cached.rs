//! Takes what it can of a split from the column cache, has DataFusion decode the rest, and offers that
//! to the cache.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{FieldRef, Int64Type, Schema, SchemaRef};
use datafusion::datasource::physical_plan::parquet::RowGroupAccess;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result};

use super::groups::{self, Group};
use super::resolve::POSITION;
use super::source::{Parquet, position_field};
use super::unreadable;
use crate::cache::Lookup;

/// The same batches as [`Parquet::read`], though perhaps with pages that the predicate rules out.
pub(super) fn read(
    parquet: Parquet,
    columns: Vec<FieldRef>,
    mut groups: VecDeque<Group>,
) -> Result<BatchStream> {
    // Only whole row groups can be lined up with the cache, and that takes the position for itself.
    let reads_position = columns.iter().any(|column| column.name() == POSITION);
    for group in groups.iter_mut().filter(|group| reads_position || group.access != RowGroupAccess::Scan) {
        group.columns.fill_with(|| Lookup::Unwanted);
    }
    if groups.iter().flat_map(|group| &group.columns).all(|found| matches!(found, Lookup::Unwanted)) {
        return parquet.read(&columns, groups::plan(&parquet, &groups));
    }
    let reading = Reading { parquet, schema: Arc::new(Schema::new(columns)), groups, run: None };
    let batches = stream::try_unfold(reading, |mut reading| async move {
        Ok(reading.next_batch().await?.map(|batch| (batch, reading)))
    });
    Ok(batches.boxed())
}

struct Reading {
    parquet: Parquet,
    schema: SchemaRef,
    groups: VecDeque<Group>,
    /// The decoding of the first so many of `groups`, which all lack the same columns.
    run: Option<(BatchStream, usize)>,
}

impl Reading {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((decoded, groups_left)) = &mut self.run {
                let Some(batch) = decoded.try_next().await? else {
                    self.groups.drain(..*groups_left);
                    self.run = None;
                    continue;
                };
                let (positions, decoded) = batch.columns().split_last().ok_or_else(out_of_step)?;
                let positions = positions.as_primitive_opt::<Int64Type>().ok_or_else(out_of_step)?.values();
                let (Some(first), Some(last)) = (positions.first(), positions.last()) else { continue };
                while *groups_left > 1 && self.groups.pop_front_if(|group| group.rows.end <= *first).is_some()
                {
                    *groups_left -= 1;
                }
                let is_unbroken = last - first + 1 == positions.len() as i64;
                return self.assemble(decoded, is_unbroken.then_some(*first..last + 1)).map(Some);
            }
            let Some(group) = self.groups.front() else { return Ok(None) };
            let (missing, due) = (group.missing(), next_rows(group, self.parquet.batch_size));
            if missing.contains(&true) {
                self.run = Some(self.start_run(&missing)?);
            } else if due.is_empty() {
                self.groups.pop_front();
            } else {
                return self.assemble(&[], Some(due)).map(Some);
            }
        }
    }

    fn start_run(&self, missing: &[bool]) -> Result<(BatchStream, usize)> {
        let count = self.groups.iter().take_while(|group| group.missing() == missing).count();
        let row_groups = groups::plan(&self.parquet, self.groups.range(..count));
        let columns = self.schema.fields().iter().zip(missing).filter(|(_, is_missing)| **is_missing);
        let columns = Vec::from_iter(columns.map(|(column, _)| Arc::clone(column)).chain([position_field()]));
        // To line up with the columns that are held, the others must have every row.
        let predicate = self.parquet.predicate.clone().filter(|_| !missing.contains(&false));
        Ok((Parquet { predicate, ..self.parquet.clone() }.read(&columns, row_groups)?, count))
    }

    /// The next batch of the first group. `rows` are those of `decoded`, if they have no gap.
    fn assemble(&mut self, decoded: &[ArrayRef], rows: Option<Range<i64>>) -> Result<RecordBatch> {
        let group = self.groups.front_mut().ok_or_else(out_of_step)?;
        let due = next_rows(group, self.parquet.batch_size);
        let (is_in_step, is_last) = (rows.as_ref() == Some(&due), due.end == group.rows.end);
        let mut decoded = decoded.iter();
        let mut arrays = Vec::with_capacity(group.columns.len());
        for found in &mut group.columns {
            if let Lookup::Held(chunk) = found {
                if !is_in_step {
                    return Err(out_of_step());
                }
                self.parquet.metrics.chunks_cached.add(usize::from(is_last));
                arrays.push(chunk.batch(group.batches_given, None)?);
                continue;
            }
            let array = decoded.next().ok_or_else(out_of_step)?;
            if let Lookup::Wanted(filling) = mem::replace(found, Lookup::Unwanted)
                && is_in_step
                && let Some(filling) = filling.with(array, is_last)
            {
                *found = Lookup::Wanted(filling);
            }
            arrays.push(Arc::clone(array));
        }
        group.pass((due.end - due.start) as usize);
        RecordBatch::try_new(Arc::clone(&self.schema), arrays).map_err(unreadable)
    }
}

/// Those of the group's next batch, if none is left out.
fn next_rows(group: &Group, batch_size: usize) -> Range<i64> {
    group.rows.start..group.rows.start + group.rows_in_next_batch(batch_size) as i64
}

fn out_of_step() -> Error {
    Error::bad_data("its pages and its footer disagree on the number of rows")
}
