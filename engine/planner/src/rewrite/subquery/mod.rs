//! Turns subqueries and lateral items into joins.
//!
//! DataFusion's own rules know a few shapes, and give wrong rows for some that they accept. They are
//! left only uncorrelated scalar subqueries, which run once, ahead of the query.
//!
//! ```text
//! mod        finds the subqueries of one operator
//! outer      joins each to that operator's input, and says what stands for it
//! lateral    the subqueries that only add columns to each outer row, or unnest it
//! keyed      any other: computed for all outer values at once
//! reference  which outer values a subquery uses
//! ```
//!
//! Inner subqueries go first. What they use from further out is left for that level's turn.

mod keyed;
mod lateral;
mod outer;
mod reference;
pub(super) mod single_value;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Sort};
use skein_api::{Error, to_datafusion};

use self::outer::Outer;
use self::reference::{is_correlated, outer_columns, subquery_of};
use super::build::{Names, filter, map_named, project, restore, with_input};

pub(crate) fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(subquery_of(expr).is_some())).unwrap_or(true)
}

/// Rewrites one operator, whose inputs and subqueries have been rewritten already.
pub(super) fn join_subqueries(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let schema = Arc::clone(plan.schema());
    let joined = match plan {
        LogicalPlan::Join(join) => in_join(join, names)?,
        _ if !plan.expressions().iter().any(has_subquery) => return Ok(plan),
        LogicalPlan::Filter(filter) => {
            in_filter(Arc::unwrap_or_clone(filter.input), split_conjunction_owned(filter.predicate), names)?
        }
        LogicalPlan::Sort(sort) => in_values(LogicalPlan::Sort(with_hidden_columns(sort)?), names)?,
        _ => in_values(plan, names)?,
    };
    restore(joined, &schema)
}

/// The plain conditions go first, so that subqueries are computed for fewer rows.
fn in_filter(input: LogicalPlan, conditions: Vec<Expr>, names: &Names) -> Result<LogicalPlan> {
    let (pending, plain): (Vec<_>, Vec<_>) = conditions.into_iter().partition(has_subquery);
    let keep = |outer: &mut Outer| pending.iter().try_for_each(|condition| outer.keep(condition.clone()));
    Ok(Outer::over(filter(input, plain)?, names, keep)?.0)
}

fn in_values(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let [input] = plan.inputs()[..] else { return Ok(plan) };
    let evaluate = |outer: &mut Outer| map_named(plan.clone(), |expr| outer.evaluate(expr));
    let (input, plan) = Outer::over(input.clone(), names, evaluate)?;
    with_input(plan, &input)
}

/// A subquery in ORDER BY may use a column that the select list left out.
fn with_hidden_columns(mut sort: Sort) -> Result<Sort> {
    let LogicalPlan::Projection(select) = sort.input.as_ref() else { return Ok(sort) };
    let mut values = select.expr.clone();
    for key in &sort.expr {
        for column in used_columns(&key.expr)? {
            let is_hidden = select.input.schema().has_column(&column) && !select.schema.has_column(&column);
            let column = Expr::Column(column);
            if is_hidden && !values.contains(&column) {
                values.push(column);
            }
        }
    }
    sort.input = Arc::new(project(LogicalPlan::clone(&select.input), values)?);
    Ok(sort)
}

fn in_join(mut join: Join, names: &Names) -> Result<LogicalPlan> {
    let mut after = Vec::new();
    if let Some(condition) = join.filter.take_if(|condition| has_subquery(condition)) {
        if join.join_type == JoinType::Inner {
            let plain: Vec<Expr>;
            (after, plain) = split_conjunction_owned(condition).into_iter().partition(has_subquery);
            join.filter = conjunction(plain);
        } else {
            let (left, condition) = on_one_side(condition, &join.left, join.right.schema(), names)?;
            let (right, condition) = on_one_side(condition, &join.right, left.schema(), names)?;
            check_one_sided(&condition)?;
            (join.left, join.right, join.filter) = (Arc::new(left), Arc::new(right), Some(condition));
        }
    }
    let joined = if is_correlated(&join.right, join.left.schema())? {
        let lateral =
            |outer: &mut Outer| outer.join_lateral(join.join_type, &join.right, join.filter.clone());
        Outer::over(LogicalPlan::clone(&join.left), names, lateral)?.0
    } else {
        LogicalPlan::Join(join).recompute_schema()?
    };
    in_filter(joined, after, names)
}

/// Computes on `side` the subqueries of an outer join's condition that do not need the other side.
fn on_one_side(
    condition: Expr,
    side: &LogicalPlan,
    other: &DFSchema,
    names: &Names,
) -> Result<(LogicalPlan, Expr)> {
    Outer::over(side.clone(), names, |outer| {
        let evaluated = condition.clone().transform_up(|expr| {
            if subquery_of(&expr).is_none() || used_columns(&expr)?.iter().any(|used| other.has_column(used))
            {
                return Ok(Transformed::no(expr));
            }
            outer.evaluate(expr).map(Transformed::yes)
        });
        evaluated.map(|condition| condition.data)
    })
}

fn check_one_sided(condition: &Expr) -> Result<()> {
    let is_left_over = |expr: &Expr| match expr {
        Expr::ScalarSubquery(scalar) => Ok(!outer_columns(&scalar.subquery)?.is_empty()),
        _ => Ok(subquery_of(expr).is_some()),
    };
    if condition.exists(is_left_over)? {
        return Err(to_datafusion(
            Error::unsupported("a subquery that uses both sides of an outer join is not supported in its ON")
                .with_hint("Write LEFT JOIN LATERAL (SELECT ... WHERE condition) ON true."),
        ));
    }
    Ok(())
}

/// The columns that an expression uses, itself or from within its subqueries.
fn used_columns(expr: &Expr) -> Result<Vec<Column>> {
    let mut used: Vec<Column> = expr.column_refs().into_iter().cloned().collect();
    expr.apply(|expr| {
        used.extend(subquery_of(expr).map(outer_columns).transpose()?.into_iter().flatten());
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(used)
}
