//! Rewriting the expressions of one plan node.

use std::mem;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// Gives `rewrite` each expression and the schema that it is over. The node's columns keep their
/// names, which is how the nodes above refer to them.
pub(crate) fn rewrite_expressions(
    mut node: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> Result<Expr>,
) -> Result<LogicalPlan> {
    // The two sides of a set operation may have a name in common, so each key is over its own side.
    let mut keys = Vec::new();
    if let LogicalPlan::Join(join) = &mut node {
        for (left, right) in mem::take(&mut join.on) {
            keys.push((rewrite(left, join.left.schema())?, rewrite(right, join.right.schema())?));
        }
    }

    let schema = merge_schema(&node.inputs());
    let names = (!matches!(node, LogicalPlan::Values(_))).then(|| NamePreserver::new(&node));
    let keeping_name = |expr: Expr| {
        let name = names.as_ref().map(|names| names.save(&expr));
        let rewritten = rewrite(expr, &schema)?;
        Ok(Transformed::yes(match name {
            Some(name) => name.restore(rewritten),
            None => rewritten,
        }))
    };
    let mut node = node
        .map_expressions(|expr| match expr {
            Expr::GroupingSet(_) => expr.map_children(keeping_name),
            _ => keeping_name(expr),
        })?
        .data;

    if let LogicalPlan::Join(join) = &mut node {
        join.on = keys;
    }
    Ok(node)
}

/// Whether any part of any expression of the node passes `test`.
pub(super) fn has_expression(node: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> Result<bool> {
    let search = node.apply_expressions(|expr| {
        Ok(if expr.exists(|part| Ok(test(part)))? {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}
