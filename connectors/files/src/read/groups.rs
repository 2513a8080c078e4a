//! The row groups that a split has still to read, and what the column cache has of each.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::datasource::physical_plan::parquet::{ParquetAccessPlan, RowGroupAccess};

use super::resolve::POSITION;
use super::source::Parquet;
use crate::cache::{ColumnCache, Key, Lookup};

pub(super) struct Group {
    pub(super) index: usize,
    pub(super) access: RowGroupAccess,
    /// The positions in the file of the rows that are still to come.
    pub(super) rows: Range<i64>,
    pub(super) batches_given: usize,
    pub(super) columns: Vec<Lookup>,
}

impl Group {
    pub(super) fn missing(&self) -> Vec<bool> {
        self.columns.iter().map(|found| !matches!(found, Lookup::Held(_))).collect()
    }

    pub(super) fn is_held(&self) -> bool {
        !self.missing().contains(&true)
    }

    pub(super) fn rows_left(&self) -> usize {
        usize::try_from(self.rows.end - self.rows.start).unwrap_or(0)
    }

    pub(super) fn rows_in_next_batch(&self, batch_size: usize) -> usize {
        self.rows_left().min(batch_size)
    }

    /// Counts a batch as given.
    pub(super) fn pass(&mut self, rows: usize) {
        self.rows.start += rows as i64;
        self.batches_given += 1;
    }
}

pub(super) fn look_up(
    parquet: &Parquet,
    columns: &[FieldRef],
    row_groups: &ParquetAccessPlan,
    cache: Option<&Arc<ColumnCache>>,
) -> VecDeque<Group> {
    let cache = cache.zip(parquet.file.cache_key(parquet.batch_size).map(Arc::new));
    let (mut groups, mut first_row) = (VecDeque::new(), 0_i64);
    for (index, (group, access)) in
        parquet.file.footer.row_groups().iter().zip(row_groups.inner()).enumerate()
    {
        let rows = first_row..first_row.saturating_add(group.num_rows().max(0));
        first_row = rows.end;
        if !access.should_scan() || rows.is_empty() {
            continue;
        }
        let bytes = usize::try_from(group.total_byte_size()).unwrap_or(0) / group.num_columns().max(1);
        let found = |column: &FieldRef| match &cache {
            Some((cache, file)) if column.name() != POSITION => {
                let key = Key { file: Arc::clone(file), row_group: index, column: Arc::clone(column) };
                cache.look_up(key, bytes)
            }
            _ => Lookup::Unwanted,
        };
        let columns = columns.iter().map(found).collect();
        groups.push_back(Group { index, access: access.clone(), rows, batches_given: 0, columns });
    }
    groups
}

/// That reads these and no others.
pub(super) fn plan<'a>(parquet: &Parquet, groups: impl IntoIterator<Item = &'a Group>) -> ParquetAccessPlan {
    let mut plan = ParquetAccessPlan::new_none(parquet.file.footer.num_row_groups());
    groups.into_iter().for_each(|group| plan.set(group.index, group.access.clone()));
    plan
}
