//! Refuses by name what DataFusion would get wrong, or fail on obscurely.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs, grouping_set_to_exprlist};
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan};
use skein_api::{Error, to_datafusion};

use super::build::columns;
use super::subquery::has_subquery;

pub(super) fn check_operator(plan: &LogicalPlan) -> Result<()> {
    let error = match plan {
        LogicalPlan::Filter(filter) => misplaced_window([&filter.predicate], "WHERE or HAVING"),
        LogicalPlan::Join(join) => misplaced_window(&join.filter, "a join condition")
            .or_else(|| misplaced_aggregate(&join.filter, "a join condition")),
        LogicalPlan::Values(values) => misplaced_window(values.values.iter().flatten(), "VALUES")
            .or_else(|| misplaced_aggregate(values.values.iter().flatten(), "VALUES")),
        LogicalPlan::Aggregate(aggregate) => misplaced_window(&aggregate.group_expr, "GROUP BY")
            .or_else(|| misplaced_aggregate(&aggregate.group_expr, "GROUP BY"))
            .or_else(|| misplaced_window(&aggregate.aggr_expr, "the argument of an aggregate"))
            .or_else(|| outer_aggregate(&aggregate.aggr_expr))
            .or(empty_struct_key(grouping_set_to_exprlist(&aggregate.group_expr)?, &aggregate.input)),
        LogicalPlan::Distinct(Distinct::All(input)) => empty_struct_key(&columns(input.schema()), input),
        LogicalPlan::Distinct(Distinct::On(distinct)) => empty_struct_key(&distinct.on_expr, &distinct.input),
        LogicalPlan::Limit(_) if plan.expressions().iter().any(has_subquery) => Some(
            Error::unsupported("a subquery in LIMIT or OFFSET is not supported")
                .with_hint("Use a parameter, or filter on row_number()."),
        ),
        _ => None,
    };
    error.map_or(Ok(()), |error| Err(to_datafusion(error)))
}

/// Once subqueries are joins, an outer column is left only where its rows were grouped away.
pub(super) fn check_resolved(plan: &LogicalPlan) -> Result<()> {
    let checked = plan.apply_expressions(|expr| {
        expr.apply(|expr| match expr {
            Expr::OuterReferenceColumn(_, column) => Err(to_datafusion(
                Error::invalid(format!("subquery uses ungrouped column {:?} from outer query", column.name))
                    .with_hint("Add the column to GROUP BY, or to the select list of SELECT DISTINCT."),
            )),
            _ => Ok(TreeNodeRecursion::Continue),
        })
    });
    checked.map(drop)
}

fn misplaced_window<'a>(exprs: impl IntoIterator<Item = &'a Expr>, place: &str) -> Option<Error> {
    (!find_window_exprs(exprs).is_empty()).then(|| {
        Error::invalid(format!("window functions are not allowed in {place}"))
            .with_hint("Compute it in a subquery, or filter on it with QUALIFY.")
    })
}

fn misplaced_aggregate<'a>(exprs: impl IntoIterator<Item = &'a Expr>, place: &str) -> Option<Error> {
    (!find_aggregate_exprs(exprs).is_empty())
        .then(|| Error::invalid(format!("aggregate functions are not allowed in {place}")))
}

/// By the standard, such an aggregate is over the rows of the outer query.
fn outer_aggregate(calls: &[Expr]) -> Option<Error> {
    calls.iter().any(|call| call.contains_outer() && !call.any_column_refs()).then(|| {
        Error::unsupported("an aggregate of only an outer query's columns is not supported")
            .with_hint("Compute it in the outer query.")
    })
}

/// Arrow's row format cannot give back a struct that has no fields.
fn empty_struct_key<'a>(keys: impl IntoIterator<Item = &'a Expr>, input: &LogicalPlan) -> Option<Error> {
    let mut types = keys.into_iter().filter_map(|key| key.get_type(input.schema()).ok());
    types.any(|data_type| holds_empty_struct(&data_type)).then(|| {
        Error::unsupported("grouping by a struct with no fields is not supported")
            .with_hint("Group by whether it IS NULL.")
    })
}

fn holds_empty_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => {
            fields.is_empty() || fields.iter().any(|field| holds_empty_struct(field.data_type()))
        }
        DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => {
            holds_empty_struct(item.data_type())
        }
        _ => false,
    }
}
