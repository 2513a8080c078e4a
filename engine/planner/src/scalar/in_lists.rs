//! Keeps DataFusion's simplifier from merging two `IN` lists.
//!
//! It treats them as sets of distinct constants. So `x IN (1, 2) AND x IN (3, 4)` becomes false
//! even where `x` is NULL, and so does `x IN (a, b) AND x IN (c, d)`. Wherever an expression has two
//! lists, each is hidden in a function while the simplifier runs.

use std::collections::HashSet;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;

use super::guard::guard;
use super::kernel::{Arguments, Kernel};
use super::walk::{has_expression, rewrite_expressions};
use super::zeros::equate_zeros;

pub(super) fn guard_simplifier(optimizer: &mut Optimizer) {
    guard(optimizer, SimplifyExpressions::new(), |node, stock| {
        // A list in an aggregate's FILTER is part of its column's name.
        let names = NamePreserver::new(&node);
        let hidden = node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(hide_lists(expr)?.update_data(|hidden| name.restore(hidden)))
        })?;
        let simplified = stock(hidden.data)?;
        simplified.map_data(|node| match hidden.transformed {
            true => equate_zeros_in_lists(node.map_expressions(reveal_lists)?.data),
            false => equate_zeros_in_lists(node),
        })
    });
}

/// The simplifier makes lists of its own, from `x = 0 OR x = 1`.
fn equate_zeros_in_lists(node: LogicalPlan) -> Result<LogicalPlan> {
    let is_float = |item: &Expr| item.as_literal().is_some_and(|value| value.data_type().is_floating());
    let is_in_list = |part: &Expr| matches!(part, Expr::InList(list) if list.list.iter().any(is_float));
    if !has_expression(&node, is_in_list)? {
        return Ok(node);
    }
    rewrite_expressions(node, |expr, schema| {
        let equated = expr.transform_up(|mut part| {
            if is_in_list(&part) {
                equate_zeros(&mut part, schema)?;
            }
            Ok(Transformed::yes(part))
        });
        equated.data()
    })
}

fn hide_lists(expr: Expr) -> Result<Transformed<Expr>> {
    let mut lists = 0;
    expr.apply(|part| {
        lists += usize::from(is_list(part));
        Ok(if is_list(part) { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
    })?;
    if lists < 2 {
        return Ok(Transformed::no(expr));
    }
    let hidden = expr.transform_down(|part| {
        Ok(match is_list(&part) {
            true => Transformed::new(Hidden.call(vec![part]), true, TreeNodeRecursion::Jump),
            false => Transformed::no(part),
        })
    });
    hidden.data().map(Transformed::yes)
}

fn reveal_lists(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|part| match part {
        Expr::ScalarFunction(mut call) if call.name() == Hidden.name() && call.args.len() == 1 => {
            Ok(Transformed::yes(call.args.remove(0)))
        }
        other => Ok(Transformed::no(other)),
    })
}

/// An `IN` list, or what the simplifier would make into one: `x = 1 OR x = 2`, and the same negated.
fn is_list(expr: &Expr) -> bool {
    matches!(expr, Expr::InList(_))
        || is_chain(expr, Operator::Or, Operator::Eq)
        || is_chain(expr, Operator::And, Operator::NotEq)
}

/// Whether it is two or more comparisons of one column, joined by `link`.
fn is_chain(expr: &Expr, link: Operator, comparison: Operator) -> bool {
    let (mut pending, mut terms, mut columns) = (vec![expr], 0, HashSet::new());
    while let Some(term) = pending.pop() {
        match term {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op == link => {
                pending.extend([&**left, right])
            }
            Expr::BinaryExpr(BinaryExpr { op, .. }) if *op == comparison && columns.len() <= 1 => {
                term.add_column_refs(&mut columns);
                terms += 1;
            }
            _ => return false,
        }
    }
    terms > 1 && columns.len() == 1
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Hidden;

impl Kernel for Hidden {
    fn name(&self) -> &str {
        "hidden list"
    }

    fn column_name(&self, arguments: &[Expr]) -> String {
        arguments.iter().map(|list| list.schema_name().to_string()).collect()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        arguments.array(0)
    }
}
