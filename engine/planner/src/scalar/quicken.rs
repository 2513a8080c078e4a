//! Puts faster functions in the place of some operators. It comes last, since neither DataFusion's
//! rewrites nor a source would know them.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Like, LogicalPlan, Operator};

use super::functions::arithmetic::Checked;
use super::functions::contains_in_order::ContainsInOrder;
use super::kernel::Kernel;
use super::walk::{has_expression, rewrite_expressions};

pub(crate) fn quicken(node: LogicalPlan) -> Result<LogicalPlan> {
    let computes =
        matches!(node, LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Aggregate(_));
    if !computes || !has_expression(&node, |part| is_arithmetic(part) || matches!(part, Expr::Like(_)))? {
        return Ok(node);
    }
    rewrite_expressions(node, |expr, schema| {
        let quickened = expr.transform_down(|part| {
            Ok(faster(&part, schema)?.map_or(Transformed::no(part), Transformed::yes))
        });
        quickened.data()
    })
}

fn is_arithmetic(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Plus | Operator::Minus | Operator::Multiply, .. })
    )
}

fn faster(expr: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_arithmetic(expr) => {
            let checked = Checked::for_decimals(&left.get_type(schema)?, *op, &right.get_type(schema)?)?;
            Ok(checked.map(|checked| checked.call(vec![Expr::clone(left), Expr::clone(right)])))
        }
        Expr::Like(Like {
            negated,
            expr,
            pattern,
            escape_char: None | Some('\\'),
            case_insensitive: false,
        }) if expr.get_type(schema)? == DataType::Utf8View => {
            let search = pattern.as_literal().and_then(|it| ContainsInOrder::for_pattern(it.try_as_str()??));
            let found = search.map(|search| search.call(vec![Expr::clone(expr), Expr::clone(pattern)]));
            Ok(found.map(|found| if *negated { Expr::Not(Box::new(found)) } else { found }))
        }
        _ => Ok(None),
    }
}
