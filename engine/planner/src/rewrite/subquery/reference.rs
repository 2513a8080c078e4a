//! What a subquery uses of the queries around it.
//!
//! Every FROM item has a qualifier of its own, so a schema tells the references to one level from
//! those to any other.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

pub(super) fn subquery_of(expr: &Expr) -> Option<&LogicalPlan> {
    match expr {
        Expr::ScalarSubquery(scalar) => Some(&scalar.subquery),
        Expr::Exists(exists) => Some(&exists.subquery.subquery),
        Expr::InSubquery(test) => Some(&test.subquery.subquery),
        Expr::SetComparison(test) => Some(&test.subquery.subquery),
        _ => None,
    }
}

/// The columns that a plan uses from any level further out.
pub(super) fn outer_columns(plan: &LogicalPlan) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    visit(plan, |expr| {
        if let Expr::OuterReferenceColumn(_, column) = expr {
            columns.push(column.clone());
        }
        TreeNodeRecursion::Continue
    })?;
    Ok(columns)
}

pub(super) fn is_correlated(plan: &LogicalPlan, outer: &DFSchema) -> Result<bool> {
    Ok(outer_columns(plan)?.iter().any(|column| outer.has_column(column)))
}

/// Each use that a plan makes of a value of `outer`, as by [`outer_value`].
pub(super) fn outer_values(plan: &LogicalPlan, outer: &DFSchema) -> Result<Vec<Expr>> {
    let mut values = Vec::new();
    visit(plan, |expr| match outer_value(expr, outer) {
        Some(value) => {
            values.push(value);
            TreeNodeRecursion::Jump
        }
        None => TreeNodeRecursion::Continue,
    })?;
    Ok(values)
}

/// If an expression is a column of `outer`, or a field of one, the same as `outer` would write it.
pub(super) fn outer_value(expr: &Expr, outer: &DFSchema) -> Option<Expr> {
    match expr {
        Expr::OuterReferenceColumn(_, column) if outer.has_column(column) => {
            Some(Expr::Column(column.clone()))
        }
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (root, path) = call.args.split_first()?;
            let root =
                outer_value(root, outer).filter(|_| path.iter().all(|name| name.as_literal().is_some()))?;
            Some(call.func.call([root].into_iter().chain(path.iter().cloned()).collect()))
        }
        _ => None,
    }
}

/// Replaces each use of a value of `outer` with what `stand_in` gives for it.
pub(super) fn replace_outer(expr: Expr, outer: &DFSchema, stand_in: impl Fn(Expr) -> Expr) -> Result<Expr> {
    let replaced = expr.transform_down(|expr| {
        Ok(match outer_value(&expr, outer) {
            Some(value) => Transformed::new(stand_in(value), true, TreeNodeRecursion::Jump),
            None => Transformed::no(expr),
        })
    });
    replaced.map(|expr| expr.data)
}

/// Restates an expression for a place where the columns of `outer` are at hand, and where `values`
/// give those of its `input`.
pub(super) fn inline(expr: &Expr, input: &DFSchema, values: &[Expr], outer: &DFSchema) -> Result<Expr> {
    let inlined = expr.clone().unalias().transform_up(|expr| {
        let value = expr.try_as_col().and_then(|column| values.get(input.maybe_index_of_column(column)?));
        Ok(value.cloned().map_or(Transformed::no(expr), Transformed::yes))
    });
    replace_outer(inlined?.data, outer, |value| value)
}

fn visit(plan: &LogicalPlan, mut visit: impl FnMut(&Expr) -> TreeNodeRecursion) -> Result<()> {
    plan.apply(|node| node.apply_expressions(|root| root.apply(|expr| Ok(visit(expr))))).map(drop)
}
