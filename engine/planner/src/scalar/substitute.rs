//! Puts our functions in the place of DataFusion's that wrap, truncate or ignore the session's zone.
//!
//! It runs once every cast is written, and before any constant is folded.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, cast};
use datafusion::optimizer::AnalyzerRule;
use skein_api::UTC;

use super::cast::plan_cast;
use super::functions::add_interval::AddInterval;
use super::functions::arithmetic::{Checked, Negate};
use super::functions::date_trunc::DateTrunc;
use super::functions::similar_to;
use super::growth::{check_size, flatten_coalesce};
use super::kernel::Kernel;
use super::walk::rewrite_expressions;
use super::zeros::equate_zeros;
use super::zone::{labelled, session_zone};

/// The functions that show a timestamp in the zone that it is labelled with.
const READ_THE_LABEL: [&str; 3] = ["date_part", "to_char", "to_local_time"];

#[derive(Debug)]
pub(super) struct Substitute;

impl AnalyzerRule for Substitute {
    fn name(&self) -> &str {
        "substitute"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        let substitute = |expr, schema: &DFSchema| substitute_expr(expr, schema, session_zone(options));
        plan.transform_up_with_subqueries(|node| {
            rewrite_expressions(node, substitute)?.recompute_schema().map(Transformed::yes)
        })
        .data()
    }
}

/// Goes from the top down, since the type of an operator is far cheaper to find than a function's.
pub(super) fn substitute_expr(expr: Expr, schema: &DFSchema, zone: &str) -> Result<Expr> {
    check_size(&expr, schema)?;
    expr.transform_down(|expr| substitute(expr, schema, zone).map(Transformed::yes)).data()
}

fn substitute(mut expr: Expr, schema: &DFSchema, zone: &str) -> Result<Expr> {
    equate_zeros(&mut expr, schema)?;
    Ok(match expr {
        Expr::Cast(Cast { expr, field }) => plan_cast(*expr, &field, false, schema, zone)?,
        Expr::TryCast(TryCast { expr, field }) => plan_cast(*expr, &field, true, schema, zone)?,
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => arithmetic(binary, schema, zone)?,
        Expr::Negative(operand) if operand.get_type(schema)?.is_integer() => Negate.call(vec![*operand]),
        Expr::SimilarTo(like) => similar_to::as_regex_match(like),
        Expr::ScalarFunction(call) => function(call, schema, zone)?,
        other => other,
    })
}

fn arithmetic(binary: BinaryExpr, schema: &DFSchema, zone: &str) -> Result<Expr> {
    use DataType::{Interval, Timestamp};
    let (left_type, right_type) = (binary.left.get_type(schema)?, binary.right.get_type(schema)?);
    let BinaryExpr { left, op, right } = binary;
    let add_interval = || AddInterval { subtracts: op == Operator::Minus, zone: zone.to_owned() };
    Ok(match (&left_type, &right_type) {
        (Timestamp(_, Some(_)), Interval(_)) if zone != UTC => add_interval().call(vec![*left, *right]),
        (Interval(_), Timestamp(_, Some(_))) if zone != UTC => add_interval().call(vec![*right, *left]),
        _ => match Checked::for_operands(&left_type, op, &right_type)? {
            Some(checked) => checked.call(vec![*left, *right]),
            None => Expr::BinaryExpr(BinaryExpr { left, op, right }),
        },
    })
}

fn function(mut call: ScalarFunction, schema: &DFSchema, zone: &str) -> Result<Expr> {
    if let ("date_trunc", [_, moment]) = (call.name(), call.args.as_slice())
        && matches!(moment.get_type(schema)?, DataType::Timestamp(..))
    {
        return Ok(DateTrunc { zone: zone.to_owned() }.call(call.args));
    }
    if call.name() == "coalesce" {
        call.args = flatten_coalesce(call.args);
    }
    if zone != UTC && READ_THE_LABEL.contains(&call.name()) {
        for argument in &mut call.args {
            if let zoned @ DataType::Timestamp(_, Some(_)) = argument.get_type(schema)? {
                *argument = cast(std::mem::take(argument), labelled(&zoned, zone));
            }
        }
    }
    Ok(Expr::ScalarFunction(call))
}
