//! Keeps DataFusion from computing a sum in two steps beside a `DISTINCT` aggregate.
//!
//! A sum of sums has another type if they are decimals, and can overflow where the whole does not.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;

use super::guard::guard;

pub(super) fn guard_regrouping(optimizer: &mut Optimizer) {
    guard(optimizer, SingleDistinctToGroupBy::new(), |node, stock| {
        let is_plain_sum = |expr: &Expr| matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "sum" && !call.params.distinct);
        match &node {
            LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.iter().any(is_plain_sum) => {
                Ok(Transformed::no(node))
            }
            _ => stock(node),
        }
    });
}
