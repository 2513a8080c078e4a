//! Restates the engine's filters on the columns of one file, for pruning.
//!
//! A hint may always be ignored, so one is kept only if statistics can be trusted for every column
//! in it.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::{CastExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprSimplifier, conjunction_opt, split_conjunction};
use parquet::arrow::parquet_column;
use parquet::basic::{SortOrder, Type as PhysicalType};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use skein_api::ReadContext;

use super::convert::{Conversion, Source};
use super::resolve::Resolution;

type Expression = Arc<dyn PhysicalExpr>;

/// A dynamic filter stays live: only the columns that it reads are replaced.
pub(super) fn restate(
    context: &ReadContext,
    resolution: &Resolution,
    footer: &ParquetMetaData,
) -> Option<Expression> {
    let stand_in = |column: &Column| {
        let field = context.schema.fields().get(column.index())?;
        match resolution.sources.get(column.index())? {
            Source::Constant(value) => Some(Arc::new(Literal::new(value.clone())) as Expression),
            Source::Stored(name, Conversion::Cast) => {
                stored_column(name, field.data_type(), resolution, footer)
            }
            Source::Stored(..) => None,
        }
    };
    let restated = context.hints.iter().flat_map(split_conjunction).filter_map(|conjunct| {
        let mut is_usable = true;
        let restated = Arc::clone(conjunct).transform_up(|node| {
            Ok(match node.downcast_ref::<Column>().map(stand_in) {
                Some(Some(stand_in)) => Transformed::yes(stand_in),
                Some(None) => {
                    is_usable = false;
                    Transformed::no(node)
                }
                None => Transformed::no(node),
            })
        });
        restated.ok().filter(|_| is_usable).map(|restated| restated.data)
    });
    PhysicalExprSimplifier::new(&resolution.file_schema).simplify(conjunction_opt(restated)?).ok()
}

fn stored_column(
    name: &str,
    to: &DataType,
    resolution: &Resolution,
    footer: &ParquetMetaData,
) -> Option<Expression> {
    let schema = &resolution.file_schema;
    let (leaf, field) = parquet_column(footer.file_metadata().schema_descr(), schema, name)?;
    let from = field.data_type();
    // Bounds leave out NaN, which compares above every number.
    if from.is_floating() || !has_sound_statistics(footer, leaf) {
        return None;
    }
    let column = Arc::new(Column::new(name, schema.index_of(name).ok()?));
    if from == to {
        return Some(column);
    }
    is_prunable_cast(from, to).then(|| Arc::new(CastExpr::new(column, to.clone(), None)) as Expression)
}

/// DataFusion moves a cast from the column to the constant, and in doing so rounds the constant to
/// the column's unit: `millis < 1.5` would become `millis < 1`.
fn is_prunable_cast(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Decimal128(_, from), DataType::Decimal128(_, to)) => from == to,
        // A cast to a coarser unit is left in place.
        (DataType::Timestamp(from, _), DataType::Timestamp(to, _)) => from >= to,
        _ => from.is_integer() && to.is_integer(),
    }
}

fn has_sound_statistics(footer: &ParquetMetaData, leaf: usize) -> bool {
    let column = footer.file_metadata().schema_descr().column(leaf);
    let is_signed_integer = column.sort_order() == SortOrder::SIGNED
        && matches!(column.physical_type(), PhysicalType::INT32 | PhysicalType::INT64);
    let is_sound = |statistics: &Statistics| {
        // Old writers ordered every type as signed integers or signed bytes.
        let is_misordered =
            statistics.is_min_max_deprecated() && statistics.min_bytes_opt().is_some() && !is_signed_integer;
        // DataFusion takes a missing count of NULLs for zero.
        !is_misordered && statistics.null_count_opt().is_some()
    };
    column.sort_order() != SortOrder::UNDEFINED
        && column.physical_type() != PhysicalType::INT96
        && footer
            .row_groups()
            .iter()
            .filter_map(|group| group.columns().get(leaf)?.statistics())
            .all(is_sound)
}
