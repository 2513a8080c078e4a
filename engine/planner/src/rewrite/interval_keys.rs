//! Sorts and groups intervals by their length, as `<` and `=` compare them.
//!
//! Arrow goes field by field: a month comes after 40 days, and 24 hours are not a day.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::first_value;
use datafusion::logical_expr::expr::{AggregateFunction, Sort, WindowFunction};
use datafusion::logical_expr::{Aggregate, Distinct, Expr, ExprSchemable, LogicalPlan, Projection, cast};

use super::build::{Names, map_named};

pub(super) fn by_length(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let [input] = plan.inputs()[..] else { return Ok(plan) };
    let input = &Arc::clone(input.schema());
    match plan {
        LogicalPlan::Sort(mut sort) => {
            sort.expr.iter_mut().for_each(|key| measure(&mut key.expr, input));
            Ok(LogicalPlan::Sort(sort))
        }
        LogicalPlan::Distinct(Distinct::On(mut distinct)) => {
            let sort_keys = distinct.sort_expr.iter_mut().flatten().map(|key| &mut key.expr);
            distinct.on_expr.iter_mut().chain(sort_keys).for_each(|key| measure(key, input));
            Ok(LogicalPlan::Distinct(Distinct::On(distinct)))
        }
        LogicalPlan::Distinct(Distinct::All(rows))
            if input.fields().iter().any(|field| is_interval(field.data_type())) =>
        {
            regroup(
                Aggregate::try_new(
                    rows,
                    input.columns().into_iter().map(Expr::Column).collect(),
                    Vec::new(),
                )?,
                names,
            )
        }
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => {
            match map_named(plan, |call| {
                call.transform_up(|call| within_call(call, input).map(Transformed::yes)).data()
            })? {
                LogicalPlan::Aggregate(aggregate) => regroup(aggregate, names),
                window => Ok(window),
            }
        }
        other => Ok(other),
    }
}

/// Groups by lengths, and shows for each group one of the intervals that have its length.
fn regroup(aggregate: Aggregate, names: &Names) -> Result<LogicalPlan> {
    let schema = aggregate.input.schema();
    let keys = aggregate.group_expr.iter().flat_map(|key| match key {
        Expr::GroupingSet(set) => set.distinct_expr(),
        key => vec![key],
    });
    if !keys.into_iter().any(|key| gives_interval(key, schema)) {
        return Ok(LogicalPlan::Aggregate(aggregate));
    }
    if matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) {
        return not_impl_err!("an INTERVAL cannot be a key of ROLLUP, CUBE or GROUPING SETS");
    }
    let (mut keys, mut calls, columns) =
        (aggregate.group_expr.clone(), aggregate.aggr_expr.clone(), aggregate.schema.columns());
    let mut outputs: Vec<Expr> = columns.iter().cloned().map(Expr::Column).collect();
    for ((key, output), column) in keys.iter_mut().zip(&mut outputs).zip(columns) {
        if gives_interval(key, schema) {
            let mut value = key.clone().unalias();
            let (call, shown) = names.name("interval", first_value(value.clone(), Vec::new()));
            calls.push(call);
            measure(&mut value, schema);
            (*key, *output) =
                (value.alias(names.fresh("length")), shown.alias_qualified(column.relation, column.name));
        }
    }
    let grouped = LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input, keys, calls)?);
    Projection::try_new(outputs, Arc::new(grouped)).map(LogicalPlan::Projection)
}

fn within_call(call: Expr, input: &DFSchema) -> Result<Expr> {
    Ok(match call {
        Expr::AggregateFunction(call) => Expr::AggregateFunction(within_aggregate(call, input)),
        Expr::WindowFunction(mut call) => {
            let WindowFunction { fun, params } = call.as_mut();
            if matches!(fun.name(), "min" | "max")
                && params.args.iter().any(|value| gives_interval(value, input))
            {
                return not_impl_err!("{} of an INTERVAL is not supported as a window function", fun.name());
            }
            let sort_keys = params.order_by.iter_mut().map(|key| &mut key.expr);
            params.partition_by.iter_mut().chain(sort_keys).for_each(|key| measure(key, input));
            Expr::WindowFunction(call)
        }
        other => other,
    })
}

fn within_aggregate(mut call: AggregateFunction, input: &DFSchema) -> AggregateFunction {
    let AggregateFunction { func, params } = &mut call;
    match (func.name(), params.args.as_mut_slice()) {
        (name @ ("min" | "max"), [value]) if gives_interval(value, input) => {
            params.order_by = vec![Sort::new(value.clone(), name == "min", false)];
            (*func, params.distinct) =
                (datafusion::functions_aggregate::first_last::first_value_udaf(), false);
        }
        ("min_by" | "max_by", [_, key]) => measure(key, input),
        ("count", [value]) => measure(value, input),
        _ => {}
    }
    if !params.distinct {
        params.order_by.iter_mut().for_each(|key| measure(&mut key.expr, input));
    }
    call
}

fn measure(expr: &mut Expr, input: &DFSchema) {
    if gives_interval(expr, input) {
        *expr = cast(std::mem::take(expr), DataType::Duration(TimeUnit::Microsecond));
    }
}

fn gives_interval(expr: &Expr, input: &DFSchema) -> bool {
    expr.get_type(input).is_ok_and(|data_type| is_interval(&data_type))
}

fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_))
}
