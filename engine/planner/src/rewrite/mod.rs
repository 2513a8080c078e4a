//! Restates a bound plan in the terms that DataFusion runs rightly.
//!
//! This comes before type coercion, so the expressions written here are coerced like the user's.

mod build;
mod check;
mod dependencies;
mod field_access;
mod interval_keys;
mod multiset;
mod nested_order;
mod opaque;
mod shared;
mod subquery;
mod values;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};

use self::build::Names;
pub(crate) use self::build::filter;
pub(crate) use self::dependencies::{uncover, without_dependencies};
pub(crate) use self::shared::{Shared, share};
pub(crate) use self::subquery::has_subquery;

/// One of the functions that these rewrites call.
pub(crate) fn function_named(name: &str) -> Option<ScalarUDF> {
    if name.starts_with(opaque::STEM) {
        return Some(opaque::function(name.to_owned()));
    }
    let fixed = [field_access::function, nested_order::function, subquery::single_value::function];
    fixed.into_iter().map(|function| function()).find(|function| function.name() == name)
}

pub(crate) fn rewrite(plan: LogicalPlan) -> Result<LogicalPlan> {
    let names = Names::default();
    let plan = bottom_up(plan, |node| {
        check::check_operator(&node)?;
        let node = values::compute_rows(multiset::count_duplicates(node, &names)?, &names)?;
        subquery::join_subqueries(node, &names)
    })?;
    let plan = bottom_up(shared::settle(plan)?, |node| {
        check::check_resolved(&node)?;
        interval_keys::by_length(node, &names)
    })?;
    bottom_up(plan, |node| dependencies::cover_grouping(rewrite_expressions(node)?))
}

fn bottom_up(plan: LogicalPlan, rule: impl Fn(LogicalPlan) -> Result<LogicalPlan>) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| rule(node).map(Transformed::yes)).map(|plan| plan.data)
}

fn rewrite_expressions(node: LogicalPlan) -> Result<LogicalPlan> {
    let mut input = DFSchema::empty();
    node.inputs().iter().for_each(|each| input.merge(each.schema()));
    build::map_named(node, |expr| {
        let expr = expr.transform_up(|expr| {
            field_access::propagate_nulls(expr)
                .transform_data(|expr| nested_order::order_nested(expr, &input))
        })?;
        Ok(expr.data)
    })
}
