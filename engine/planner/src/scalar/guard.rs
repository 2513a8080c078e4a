//! Putting a function of ours in front of one of DataFusion's optimiser rules.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

pub(super) type Rewritten = Result<Transformed<LogicalPlan>>;

/// Is given each node, and the stock rule to apply as it sees fit.
type Guard = fn(LogicalPlan, &dyn Fn(LogicalPlan) -> Rewritten) -> Rewritten;

pub(super) fn guard(optimizer: &mut Optimizer, stock: impl OptimizerRule, guard: Guard) {
    for rule in optimizer.rules.iter_mut().filter(|rule| rule.name() == stock.name()) {
        *rule = Arc::new(Guarded { stock: Arc::clone(rule), guard });
    }
}

#[derive(Debug)]
struct Guarded {
    stock: Arc<dyn OptimizerRule + Send + Sync>,
    guard: Guard,
}

impl OptimizerRule for Guarded {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.stock.apply_order()
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.guard)(node, &|node| self.stock.rewrite(node, config))
    }
}
