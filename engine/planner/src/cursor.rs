//! Planning the scan of a table that has a [`Cursor`]: its read controls, and whether it may advance.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use skein_api::{Cursor, Error, to_datafusion};

use crate::pin::bound_table;
use crate::rewrite::{filter, has_subquery};
use crate::scalar::{evaluate_constant, is_written};

/// The function that gives [`Progress::last_position`].
pub const LAST_POSITION: &str = "last_kafka_message_id";

/// A session's place in its cursor tables, as one statement has it.
pub trait Progress: Send + Sync {
    /// Asked only after the statement's tables are open. The answer does not change within it.
    fn last_position(&self) -> Option<i64>;

    /// Has the session move to where `cursor` has reached, if the statement succeeds.
    fn follow(&self, cursor: Arc<dyn Cursor>);
}

/// Takes the read controls out of the plan that scans a cursor table, if one does. Returns whether.
pub(crate) fn steer(state: &SessionState, runs: &mut [LogicalPlan], progress: &dyn Progress) -> Result<bool> {
    let mut cursors = Vec::new();
    for plan in &*runs {
        plan.apply_with_subqueries(|node| {
            cursors.extend(cursor_of(node));
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    let (cursor, plan) = match (cursors.as_slice(), runs) {
        ([], _) => return Ok(false),
        ([cursor], [plan]) => (cursor, plan),
        _ => {
            return Err(to_datafusion(
                Error::unsupported("a statement can scan only one Kafka external table, and only once")
                    .with_detail("Each use of a WITH query or a view counts, as does each row of parameters.")
                    .with_hint("Insert its rows into a table first."),
            ));
        }
    };
    let mut controls = Vec::new();
    let take = |node: LogicalPlan| {
        let LogicalPlan::Filter(node) = node else { return Ok(Transformed::no(node)) };
        let mut kept = Vec::new();
        for conjunct in split_conjunction(&node.predicate) {
            match control(state, conjunct, &node.input)? {
                Some(control) => controls.push(control),
                None => kept.push(conjunct.clone()),
            }
        }
        filter(Arc::unwrap_or_clone(node.input), kept).map(Transformed::yes)
    };
    *plan = std::mem::take(plan).transform_up_with_subqueries(take).data()?;
    cursor.set_controls(&controls).map_err(to_datafusion)?;
    if !may_stop_early(state, plan, false)? {
        progress.follow(Arc::clone(cursor));
    }
    Ok(true)
}

fn cursor_of(node: &LogicalPlan) -> Option<Arc<dyn Cursor>> {
    let LogicalPlan::TableScan(scan) = node else { return None };
    bound_table(scan)?.table.cursor()
}

/// Reads `control = constant`, either way round. NULL sets nothing.
fn control(state: &SessionState, conjunct: &Expr, input: &LogicalPlan) -> Result<Option<(String, i128)>> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = conjunct else { return Ok(None) };
    let (left, right) = (as_written(left), as_written(right));
    let is_constant = |value: &Expr| !value.any_column_refs() && !value.contains_outer();
    let named = |(column, value): (&Expr, &Expr)| match column {
        Expr::Column(column) if is_constant(value) => Some((control_name(column, input)?, value.clone())),
        _ => None,
    };
    let Some((name, value)) = named((left, right)).or_else(|| named((right, left))) else { return Ok(None) };
    // As a filter it would discard every row, and the position would move past them all.
    if has_subquery(&value) {
        return Err(to_datafusion(
            Error::unsupported(format!("{name} cannot be set by a subquery"))
                .with_hint("Run that query first, and pass its result as a parameter."),
        ));
    }
    let number = match evaluate_constant(state, value)? {
        null if null.is_null() => return Ok(None),
        value if value.data_type().is_integer() => value.cast_to(&DataType::Decimal128(38, 0))?,
        value => value,
    };
    match number {
        ScalarValue::Decimal128(Some(number), _, 0) => Ok(Some((name, number))),
        _ => Err(to_datafusion(Error::invalid(format!("{name} must be set to an integer")))),
    }
}

/// Without the casts that give two operands one type.
fn as_written(operand: &Expr) -> &Expr {
    match operand {
        Expr::Cast(cast) if !is_written(cast) => as_written(&cast.expr),
        other => other,
    }
}

/// What a cursor table calls a column, if it is one of its controls.
fn control_name(column: &Column, plan: &LogicalPlan) -> Option<String> {
    let position = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(_) => cursor_of(plan)?.is_control(&column.name).then(|| column.name.clone()),
        LogicalPlan::SubqueryAlias(alias) => {
            control_name(&Column::from(alias.input.schema().qualified_field(position)), &alias.input)
        }
        LogicalPlan::Projection(select) => {
            control_name(select.expr[position].clone().unalias().try_as_col()?, &select.input)
        }
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => {
            plan.inputs().into_iter().find_map(|input| control_name(column, input))
        }
        _ => None,
    }
}

/// Whether a LIMIT is on the rows of the scan, so that some may go unread or unused.
fn may_stop_early(state: &SessionState, plan: &LogicalPlan, is_limited: bool) -> Result<bool> {
    let is_null = |count: &Expr| evaluate_constant(state, count.clone()).is_ok_and(|count| count.is_null());
    let is_limited = match plan {
        LogicalPlan::TableScan(_) => return Ok(is_limited && cursor_of(plan).is_some()),
        LogicalPlan::Limit(limit) => {
            is_limited || limit.fetch.as_deref().is_some_and(|count| !is_null(count))
        }
        // With nothing to compute, it is DISTINCT.
        LogicalPlan::Aggregate(groups) => is_limited && groups.aggr_expr.is_empty(),
        _ => is_limited,
    };
    let mut may_stop = false;
    plan.apply_subqueries(|subquery| {
        may_stop |= may_stop_early(state, subquery, false)?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    plan.inputs()
        .into_iter()
        .try_fold(may_stop, |may_stop, input| Ok(may_stop || may_stop_early(state, input, is_limited)?))
}

/// A filter would hold its rows back until it had a full batch of them.
pub(crate) fn pass_rows_at_once(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| match node.downcast_ref::<FilterExec>() {
        Some(filter) => Ok(Transformed::yes(Arc::new(filter.with_batch_size(1)?) as _)),
        None => Ok(Transformed::no(node)),
    })
    .data()
}
