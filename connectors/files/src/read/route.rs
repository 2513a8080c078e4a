//! Chooses how to read the row groups of a split.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::datasource::physical_plan::parquet::{
    PagePruningAccessPlanFilter, ParquetAccessPlan, ParquetFileMetrics, RowGroupAccess,
};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee, collect_columns};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use parquet::arrow::parquet_column;
use parquet::file::metadata::ColumnChunkMetaData;
use skein_api::{LazyStream, Result, Storage, already_decoded};

use super::cached;
use super::flat::FlatColumns;
use super::groups::{self, Group};
use super::resolve::POSITION;
use super::source::Parquet;
use crate::ColumnCache;

/// Batches of `columns`, less some rows that the predicate rules out.
pub(super) async fn read(
    parquet: Parquet,
    columns: Vec<FieldRef>,
    row_groups: ParquetAccessPlan,
    cache: Option<&Arc<ColumnCache>>,
    storage: &dyn Storage,
) -> Result<LazyStream> {
    // DataFusion stops in the middle of a row group, and counts rows without reading any.
    if parquet.limit.is_some() || columns.is_empty() {
        return parquet.read(&columns, row_groups).map(already_decoded);
    }
    let Some(flat) = FlatColumns::of(&parquet, &columns) else {
        let cache = cache.filter(|_| columns.iter().all(|column| column.name() != POSITION));
        let is_whole = |access: &RowGroupAccess| *access == RowGroupAccess::Scan;
        let groups = groups::look_up(&parquet, &columns, &row_groups, cache, is_whole);
        return cached::read(parquet, columns, groups).map(already_decoded);
    };
    let mut groups = groups::look_up(&parquet, &columns, &row_groups, cache, |_| true);
    if groups.iter().all(Group::is_held) {
        return Ok(flat.read(parquet, groups));
    }
    let counted = ExecutionPlanMetricsSet::new();
    let left = by_page_index(&parquet, &groups, storage, &counted).await;
    let left = left.as_ref().unwrap_or(&row_groups);
    // DataFusion fetches only the pages that are left, and reads Bloom filters.
    if rows_in(left, &groups) < rows_in(&row_groups, &groups) / 2 || has_bloom_filter(&parquet, &groups) {
        return parquet.read(&columns, row_groups).map(already_decoded);
    }
    parquet.metrics.absorb(&counted);
    groups.iter_mut().for_each(|group| group.access = left.inner()[group.index].clone());
    groups.retain(|group| group.access.should_scan());
    Ok(flat.read(parquet, groups))
}

/// For a column that the predicate holds to a few values.
fn has_bloom_filter(parquet: &Parquet, groups: &VecDeque<Group>) -> bool {
    let Some(Ok(predicate)) = parquet.predicate.clone().map(snapshot_physical_expr) else { return false };
    LiteralGuarantee::analyze(&predicate).iter().filter(|it| it.guarantee == Guarantee::In).any(|it| {
        chunks(parquet, groups, it.column.name()).any(|chunk| chunk.bloom_filter_offset().is_some())
    })
}

/// What is left once it has pruned, if there is one that can.
async fn by_page_index(
    parquet: &Parquet,
    groups: &VecDeque<Group>,
    storage: &dyn Storage,
    counted: &ExecutionPlanMetricsSet,
) -> Option<ParquetAccessPlan> {
    let is_indexed = |column: &Column| {
        chunks(parquet, groups, column.name()).any(|chunk| chunk.column_index_offset().is_some())
    };
    let predicate = parquet.predicate.as_ref().filter(|it| collect_columns(it).iter().any(is_indexed))?;
    let filter = PagePruningAccessPlanFilter::new(predicate, Arc::clone(&parquet.schema));
    if filter.filter_number() == 0 {
        return None;
    }
    let footer = parquet.file.footer_with_page_index(storage).await.ok()?;
    let (all, leaves) = (groups::plan(parquet, groups), footer.file_metadata().schema_descr());
    let counted = ParquetFileMetrics::new(0, "", counted);
    Some(filter.prune_plan_with_page_index(all, &parquet.schema, leaves, &footer, &counted))
}

fn rows_in(plan: &ParquetAccessPlan, groups: &VecDeque<Group>) -> usize {
    let of_group = |group: &Group| match &plan.inner()[group.index] {
        RowGroupAccess::Skip => 0,
        RowGroupAccess::Scan => group.rows_left(),
        RowGroupAccess::Selection(selection) => selection.row_count(),
    };
    groups.iter().map(of_group).fold(0, usize::saturating_add)
}

fn chunks<'a>(
    parquet: &'a Parquet,
    groups: &'a VecDeque<Group>,
    column: &str,
) -> impl Iterator<Item = &'a ColumnChunkMetaData> + use<'a> {
    let footer = &parquet.file.footer;
    let leaf = parquet_column(footer.file_metadata().schema_descr(), &parquet.schema, column).map(|it| it.0);
    groups.iter().filter_map(move |group| footer.row_group(group.index).columns().get(leaf?))
}
