//! Keeps DataFusion from computing a sum in two steps beside a `DISTINCT` aggregate.
//!
//! A sum of sums has another type if they are decimals, and can overflow where the whole does not.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

pub(super) fn guard_regrouping(optimizer: &mut Optimizer) {
    let guarded = Guarded(SingleDistinctToGroupBy::new());
    if let Some(rule) = optimizer.rules.iter_mut().find(|rule| rule.name() == guarded.name()) {
        *rule = Arc::new(guarded);
    }
}

#[derive(Debug)]
struct Guarded(SingleDistinctToGroupBy);

impl OptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let is_plain_sum = |expr: &Expr| matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "sum" && !call.params.distinct);
        match &node {
            LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.iter().any(is_plain_sum) => {
                Ok(Transformed::no(node))
            }
            _ => self.0.rewrite(node, config),
        }
    }
}
