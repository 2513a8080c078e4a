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
use super::source::{Parquet, Pruned};
use crate::ColumnCache;

/// A shorter one is for a column of a few thousand values, most of which are in every row group.
const SHORTEST_USEFUL_BLOOM_FILTER: i32 = 4 << 10;
/// With less than one row in this many left by the page index, it pays to fetch only their pages.
const FEW_ROWS: usize = 2;

/// Batches of `columns`, less some rows that the predicate rules out.
pub(super) async fn read(
    mut parquet: Parquet,
    columns: Vec<FieldRef>,
    row_groups: ParquetAccessPlan,
    cache: Option<&Arc<ColumnCache>>,
    storage: &dyn Storage,
) -> Result<LazyStream> {
    let Pruned { row_groups, may_lose_pages, generation } = parquet.prune(row_groups);
    // DataFusion stops in the middle of a row group, and counts rows without reading any.
    if parquet.limit.is_some() || columns.is_empty() {
        return parquet.read(&columns, row_groups).map(already_decoded);
    }
    let mut groups = groups::look_up(&parquet, &columns, &row_groups, cache);
    let is_held = groups.iter().all(Group::is_held);
    let flat =
        FlatColumns::of(&parquet, &columns).filter(|_| is_held || !has_bloom_filter(&parquet, &groups));
    let Some(flat) = flat else { return cached::read(parquet, columns, groups).map(already_decoded) };

    if may_lose_pages
        && !is_held
        && let Some(filter) = load_page_index(&mut parquet, &groups, storage).await
    {
        let counted = ExecutionPlanMetricsSet::new();
        let (footer, metrics) = (&parquet.file.footer, ParquetFileMetrics::new(0, "", &counted));
        let (all, leaves) = (rows_in(&row_groups, &groups), footer.file_metadata().schema_descr());
        let left = filter.prune_plan_with_page_index(row_groups, &parquet.schema, leaves, footer, &metrics);
        if rows_in(&left, &groups) < all / FEW_ROWS {
            return cached::read(parquet, columns, groups).map(already_decoded);
        }
        parquet.metrics.absorb(&counted);
        groups.iter_mut().for_each(|group| group.access = left.inner()[group.index].clone());
        groups.retain(|group| group.access.should_scan());
    }
    Ok(flat.read(parquet, groups, generation))
}

/// For a column that the predicate holds to a few values. Only DataFusion's source reads them.
fn has_bloom_filter(parquet: &Parquet, groups: &VecDeque<Group>) -> bool {
    let is_useful = |chunk: &ColumnChunkMetaData| {
        chunk.bloom_filter_offset().is_some()
            && chunk.bloom_filter_length().is_none_or(|length| length >= SHORTEST_USEFUL_BLOOM_FILTER)
    };
    let Some(Ok(predicate)) = parquet.predicate.clone().map(snapshot_physical_expr) else { return false };
    let lists = LiteralGuarantee::analyze(&predicate);
    lists
        .iter()
        .any(|it| it.guarantee == Guarantee::In && chunks(parquet, groups, it.column.name()).any(is_useful))
}

/// Adds it to the footer, and returns the filter for it, if it can serve the predicate.
async fn load_page_index(
    parquet: &mut Parquet,
    groups: &VecDeque<Group>,
    storage: &dyn Storage,
) -> Option<PagePruningAccessPlanFilter> {
    let is_indexed = |column: &Column| {
        chunks(parquet, groups, column.name()).any(|chunk| chunk.column_index_offset().is_some())
    };
    let predicate = parquet.predicate.as_ref().filter(|it| collect_columns(it).iter().any(is_indexed))?;
    let filter = PagePruningAccessPlanFilter::new(predicate, Arc::clone(&parquet.schema));
    if filter.filter_number() == 0 {
        return None;
    }
    parquet.file.footer = parquet.file.footer_with_page_index(storage).await.ok()?;
    Some(filter)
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
