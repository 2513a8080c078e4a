//! Tells a scan when only the rows that are greatest in one field are wanted.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use skein_api::{FieldPath, Top};

use super::PinnedSource;
use crate::barrier::Barrier;
use crate::nodes::own_node;

pub(super) fn push_top(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Sort(sort) = &node else { return Ok(Transformed::no(node)) };
        match (sort.expr.first().filter(|key| !key.asc).map(|key| key.expr.clone()), sort.fetch) {
            (Some(key), Some(rows)) => node.map_children(|input| descend(input, &key, &[], rows)),
            _ => Ok(Transformed::no(node)),
        }
    })
    .data()
}

/// Follows `key`, and then the fields `within` it, through operators that keep every row.
fn descend(
    plan: LogicalPlan,
    key: &Expr,
    within: &[String],
    rows: usize,
) -> Result<Transformed<LogicalPlan>> {
    let position =
        key.column_refs().into_iter().next().and_then(|column| plan.schema().maybe_index_of_column(column));
    let (Some(FieldPath(mut path)), Some(position)) = (FieldPath::of(key), position) else {
        return Ok(Transformed::no(plan));
    };
    path.extend_from_slice(within);
    let below = match &plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
            let Some(source) = scan.source.downcast_ref::<PinnedSource>() else {
                return Ok(Transformed::no(plan));
            };
            let top = Some(Top { field: FieldPath(path), rows });
            let source = Arc::new(PinnedSource { top, ..source.clone() });
            return Ok(Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan.clone() })));
        }
        LogicalPlan::Projection(select) => select.expr[position].clone().unalias(),
        LogicalPlan::SubqueryAlias(alias) => Expr::from(alias.input.schema().qualified_field(position)),
        _ if own_node::<Barrier>(&plan).is_some() => Expr::from(plan.schema().qualified_field(position)),
        _ => return Ok(Transformed::no(plan)),
    };
    plan.map_children(|input| descend(input, &below, &path[1..], rows))
}
