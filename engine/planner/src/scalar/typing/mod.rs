//! Deciding the types of operands, ahead of DataFusion.
//!
//! It would compare a double with a decimal as decimals, a date with a timestamp in nanoseconds, and
//! a decimal with `'1.499'` after rounding. Casts written here leave it no such choice. Doing this
//! twice changes nothing, and what cannot be typed is left for DataFusion to explain.

mod calls;
mod common_type;
mod operands;
mod operators;
mod rows;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{InList, InSubquery, SetComparison};
use datafusion::logical_expr::{Between, Case, Expr, ExprSchemable, LogicalPlan};

use self::common_type::Purpose;
use self::operands::{as_condition, convert, unify, unify_with_subquery};
pub(super) use self::operators::OperatorPlanner;
use super::walk::rewrite_expressions;
use super::{LIST_BESIDE, NAMED_CAST, SOUGHT};
use crate::parameters;

/// `parameter_types` are those of the values about to be bound, or else empty.
pub(crate) fn settle_types(plan: LogicalPlan, parameter_types: &[DataType]) -> Result<LogicalPlan> {
    let settle = |expr, schema: &DFSchema| settle_expr(expr, schema, parameter_types);
    plan.transform_up_with_subqueries(|node| {
        let node = match rewrite_expressions(node, settle)? {
            LogicalPlan::Values(values) => LogicalPlan::Values(rows::settle_values(values)?),
            LogicalPlan::Union(union) => LogicalPlan::Union(rows::settle_union(union)?),
            LogicalPlan::Join(join) => LogicalPlan::Join(rows::settle_join_keys(join)),
            LogicalPlan::Filter(mut filter) => {
                as_condition(&mut filter.predicate, filter.input.schema());
                LogicalPlan::Filter(filter)
            }
            other => other,
        };
        node.recompute_schema().map(Transformed::yes)
    })
    .data()
}

pub(super) fn settle_expr(expr: Expr, schema: &DFSchema, parameter_types: &[DataType]) -> Result<Expr> {
    expr.transform_up(|expr| settle(expr, schema, parameter_types).map(Transformed::yes)).data()
}

fn settle(mut expr: Expr, schema: &DFSchema, parameter_types: &[DataType]) -> Result<Expr> {
    match &mut expr {
        // DataFusion forgets the parameters within `ARRAY[...]`.
        Expr::Placeholder(placeholder) => {
            let given = parameters::position(&placeholder.id).and_then(|index| parameter_types.get(index));
            // With no type at all, it would take that of any column that is named as its alias is.
            if let Some(data_type) = given.or(placeholder.field.is_none().then_some(&DataType::Null)) {
                placeholder.field = Some(Arc::new(Field::new("", data_type.clone(), true)));
            }
        }
        Expr::BinaryExpr(binary) => return Ok(operators::settle(binary, schema).unwrap_or(expr)),
        Expr::Between(Between { expr, low, high, .. }) => {
            unify([&mut **expr, low, high], Purpose::Compare, schema)
        }
        Expr::InList(InList { expr, list, .. }) => {
            unify([&mut **expr].into_iter().chain(list), Purpose::Compare, schema);
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. })
        | Expr::SetComparison(SetComparison { expr, subquery, .. }) => {
            unify_with_subquery(expr, subquery, schema)?
        }
        Expr::Case(Case { expr, when_then_expr, else_expr }) => {
            let (conditions, results): (Vec<_>, Vec<_>) =
                when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            if let Some(subject) = expr {
                unify([&mut **subject].into_iter().chain(conditions), Purpose::Compare, schema);
            } else {
                conditions.into_iter().for_each(|condition| as_condition(condition, schema));
            }
            unify(results.into_iter().chain(else_expr.as_deref_mut()), Purpose::Merge, schema);
        }
        Expr::ScalarFunction(call) if matches!(call.name(), NAMED_CAST | SOUGHT) => {
            return Ok(call.args.pop().unwrap_or(expr));
        }
        Expr::ScalarFunction(call) if call.name() == LIST_BESIDE => {
            if let Some(mut list) = call.args.last().cloned() {
                convert(&mut list, &expr.get_type(schema)?, schema);
                return Ok(list);
            }
        }
        Expr::ScalarFunction(call) => calls::settle(call, schema),
        _ => {}
    }
    Ok(expr)
}
