//! Finding nodes in a logical plan.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNodeCore};

/// Looks within subqueries too.
pub(crate) fn any_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| {
        Ok(if test(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// The top of `plan`, if it is that kind of node of ours.
pub(crate) fn own_node<T: UserDefinedLogicalNodeCore>(plan: &LogicalPlan) -> Option<&T> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    extension.node.as_any().downcast_ref()
}
