//! Row groups whose columns are all flat, as batches that are decoded only as far as they are needed.
//!
//! Each column comes from the cache or from its pages. From a row group whose pages turn out to be
//! unusual, DataFusion's source takes over.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::FieldRef;
use datafusion::datasource::physical_plan::parquet::RowGroupAccess;
use datafusion::physical_plan::metrics::Count;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::parquet_column;
use skein_api::{LazyBatch, LazyStream, Result, already_decoded, pick_rows};
use skein_pages::{Chunk, Decoding, Slice};

use super::ahead::{Fetcher, range_of};
use super::groups::{self, Group};
use super::resolve::POSITION;
use super::source::Parquet;
use super::survivors::Survivors;
use crate::cache::{self, Filling, Lookup};

/// How to decode each of some columns of a file.
pub(super) struct FlatColumns {
    fields: Vec<FieldRef>,
    origins: Vec<Origin>,
}

enum Origin {
    /// With its position among the file's leaves.
    Leaf(usize, Decoding),
    RowPosition,
}

impl FlatColumns {
    pub(super) fn of(parquet: &Parquet, fields: &[FieldRef]) -> Option<Self> {
        let footer = &parquet.file.footer;
        let leaves = footer.file_metadata().schema_descr();
        let origin = |field: &FieldRef| {
            if field.name() == POSITION {
                return Some(Origin::RowPosition);
            }
            let (leaf, _) = parquet_column(leaves, &parquet.schema, field.name())?;
            let mut chunks = footer.row_groups().iter().map(|group| group.columns().get(leaf));
            chunks.all(|chunk| chunk.is_some_and(Chunk::may_be_decoded)).then_some(())?;
            Some(Origin::Leaf(leaf, Decoding::of(&leaves.column(leaf), field.data_type())?))
        };
        Some(Self { origins: fields.iter().map(origin).collect::<Option<_>>()?, fields: fields.to_vec() })
    }

    /// `pruned_at` is the generation of the predicate that left `groups`.
    pub(super) fn read(
        self,
        parquet: Parquet,
        groups: VecDeque<Group>,
        pruned_at: Option<u64>,
    ) -> LazyStream {
        let to_fetch = groups.iter().filter(|group| !group.is_held()).map(|group| group.index);
        let reading = Reading {
            fetcher: Fetcher::new(parquet.file.clone(), to_fetch.collect()),
            pruned_at,
            columns: self,
            parquet,
            groups,
        };
        let groups = stream::try_unfold(reading, |mut reading| async move {
            Ok::<_, skein_api::Error>(reading.next_group().await?.map(|batches| (batches, reading)))
        });
        groups.try_flatten().boxed()
    }
}

struct Reading {
    parquet: Parquet,
    columns: FlatColumns,
    groups: VecDeque<Group>,
    fetcher: Fetcher,
    pruned_at: Option<u64>,
}

impl Reading {
    async fn next_group(&mut self) -> Result<Option<LazyStream>> {
        if self.pruned_at != self.parquet.generation() {
            let left = self.parquet.prune(groups::plan(&self.parquet, &self.groups));
            self.groups.retain(|group| left.row_groups.should_scan(group.index));
            self.fetcher.keep(|group| left.row_groups.should_scan(group));
            self.pruned_at = left.generation;
        }
        let Some(mut group) = self.groups.pop_front() else { return Ok(None) };
        let Some(cursors) = self.open(&mut group).await? else {
            self.groups.push_front(group);
            self.fetcher.keep(|_| false);
            let rest = groups::plan(&self.parquet, &mem::take(&mut self.groups));
            return self.parquet.read(&self.columns.fields, rest).map(already_decoded).map(Some);
        };
        let (kept, parquet) = (kept_rows(&group.access), self.parquet.clone());
        Ok(Some(stream::iter(Batches { parquet, group, cursors, kept }).map(Ok).boxed()))
    }

    /// `None` if some column's pages are unusual.
    async fn open(&mut self, group: &mut Group) -> Result<Option<Vec<Cursor>>> {
        let footer = Arc::clone(&self.parquet.file.footer);
        let metadata = footer.row_group(group.index);
        let columns = Vec::from_iter(self.columns.origins.iter().zip(mem::take(&mut group.columns)));
        let ranges = columns.iter().filter_map(|column| match column {
            (Origin::RowPosition, _) | (_, Lookup::Held(_)) => None,
            (Origin::Leaf(leaf, _), _) => Some(range_of(metadata.column(*leaf))),
        });
        let Some(ranges) = ranges.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let fetched = if ranges.is_empty() { Vec::new() } else { self.fetcher.ranges(ranges).await? };
        let (mut fetched, rows) = (fetched.into_iter(), group.rows_left());
        let cursor = |column: (&Origin, Lookup)| match column {
            (Origin::RowPosition, _) => Some(Cursor::Position),
            (_, Lookup::Held(chunk)) => Some(Cursor::Cached(chunk)),
            (Origin::Leaf(leaf, decoding), found) => {
                let pages = Chunk::new(decoding.clone(), metadata.column(*leaf), fetched.next()?, rows)?;
                Some(Cursor::Pages(
                    pages,
                    if let Lookup::Wanted(filling) = found { Some(filling) } else { None },
                ))
            }
        };
        Ok(columns.into_iter().map(cursor).collect())
    }
}

/// `None` for all.
fn kept_rows(access: &RowGroupAccess) -> Option<BooleanBuffer> {
    let RowGroupAccess::Selection(selection) = access else { return None };
    let mut kept = BooleanBufferBuilder::new(0);
    selection.iter().for_each(|run| kept.append_n(run.row_count, !run.skip));
    Some(kept.finish())
}

enum Cursor {
    Cached(Arc<cache::Chunk>),
    Pages(Chunk, Option<Filling>),
    Position,
}

/// Of one row group.
struct Batches {
    parquet: Parquet,
    group: Group,
    cursors: Vec<Cursor>,
    kept: Option<BooleanBuffer>,
}

impl Iterator for Batches {
    type Item = Box<dyn LazyBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.group.rows_left() == 0 {
            return None;
        }
        let Parquet { batch_size, metrics, .. } = &self.parquet;
        let (number, first_row) = (self.group.batches_given, self.group.rows.start);
        let rows = self.group.rows_in_next_batch(*batch_size);
        self.group.pass(rows);
        let is_last = self.group.rows_left() == 0;
        let column = |cursor: &mut Cursor| match cursor {
            Cursor::Position => Column::PositionsFrom(first_row),
            Cursor::Cached(chunk) => {
                metrics.chunks_cached.add(usize::from(is_last));
                Column::Cached(Arc::clone(chunk), number)
            }
            Cursor::Pages(chunk, filling) => {
                let slice = chunk.next_slice(rows);
                // A damaged page is an error only if one of its rows is wanted.
                let Some((so_far, Ok(array))) = filling.take().map(|so_far| (so_far, slice.decode(None)))
                else {
                    return Column::Pages(slice);
                };
                metrics.values_decoded.add(rows);
                *filling = so_far.with(&array, is_last);
                Column::Decoded(array)
            }
        };
        let columns = self.cursors.iter_mut().map(column).collect();
        let batch = Box::new(FlatBatch { rows, columns, values_decoded: metrics.values_decoded.clone() });
        Some(match &self.kept {
            Some(kept) => {
                // A selection may leave out the rows that it skips at the end.
                let start = kept.len().min(number * batch_size);
                Survivors::of(batch, &kept.slice(start, rows.min(kept.len() - start)))
            }
            None => batch,
        })
    }
}

struct FlatBatch {
    rows: usize,
    columns: Vec<Column>,
    values_decoded: Count,
}

enum Column {
    /// With the number of the batch.
    Cached(Arc<cache::Chunk>, usize),
    Pages(Slice),
    Decoded(ArrayRef),
    PositionsFrom(i64),
}

impl LazyBatch for FlatBatch {
    fn rows(&self) -> usize {
        self.rows
    }

    fn decode(&self, column: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        match &self.columns[column] {
            Column::Cached(chunk, number) => chunk.batch(*number, picked),
            Column::Pages(slice) => {
                self.values_decoded.add(picked.map_or(self.rows, UInt32Array::len));
                slice.decode(picked.map(|picked| picked.values().as_ref()))
            }
            Column::Decoded(array) => pick_rows(array, picked),
            Column::PositionsFrom(first) => {
                let all: ArrayRef = Arc::new(Int64Array::from_iter_values(*first..first + self.rows as i64));
                pick_rows(&all, picked)
            }
        }
    }
}
