//! From a logical plan to operators, with one [`ScanExec`] at each leaf.

mod interruptible;
mod scan_exec;
mod shared_exec;
mod stable_order;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, UserDefinedLogicalNode};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use parking_lot::Mutex;
use skein_api::{FilterSupport, Result, ScanRequest, from_datafusion, to_datafusion};

pub(crate) use self::interruptible::interruptible;
pub use self::scan_exec::{ScanExec, ScanShare};
use self::shared_exec::{Run, SharedExec};
pub(crate) use self::stable_order::{execute_in_stable_order, has_stable_order};
use crate::barrier::{Barrier, BarrierExec};
use crate::optimise::{Rule, Rules};
use crate::push_down::PinnedSource;
use crate::rewrite::Shared;
use crate::scalar::quicken;

/// `readers` is how many threads, here or on workers, may share a source's scan.
pub(crate) async fn lower(
    state: &SessionState,
    plan: LogicalPlan,
    rules: Rules,
    readers: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(OwnOperators {
        readers,
        runs: Mutex::default(),
    })]);
    let plan = plan.transform_up_with_subqueries(|node| {
        let node = if rules.has(Rule::FastKernels) { quicken(node)? } else { node };
        Ok(Transformed::yes(name_join_keys(node)))
    });
    planner.create_physical_plan(&plan.map_err(from_datafusion)?.data, state).await.map_err(from_datafusion)
}

/// A computed key becomes a column beside those that it is made of, and a cast has the name of its
/// operand. DataFusion knows that only of its own casts.
fn name_join_keys(plan: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Join(mut join) = plan else { return plan };
    for (position, (left, right)) in join.on.iter_mut().enumerate() {
        for (side, key) in [("left", left), ("right", right)] {
            if !matches!(key, Expr::Column(_)) {
                *key = std::mem::take(key).unalias().alias(format!("{side} key {position}"));
            }
        }
    }
    LogicalPlan::Join(join)
}

struct OwnOperators {
    readers: usize,
    /// By the name of the rows that are shared.
    runs: Mutex<HashMap<String, Run>>,
}

type Lowered = datafusion::error::Result<Option<Arc<dyn ExecutionPlan>>>;

#[async_trait]
impl ExtensionPlanner for OwnOperators {
    async fn plan_table_scan(
        &self,
        _planner: &dyn PhysicalPlanner,
        scan: &TableScan,
        session: &dyn Session,
        _context: &PhysicalPlanningContext,
    ) -> Lowered {
        let Some(source) = scan.source.downcast_ref::<PinnedSource>() else { return Ok(None) };
        let all_exact = scan.filters.iter().all(|filter| source.support(filter) == FilterSupport::Exact);
        let threads = session.config().target_partitions();
        let request = ScanRequest {
            schema: Arc::clone(scan.projected_schema.inner()),
            filters: unnormalize_cols(scan.filters.iter().cloned()),
            limit: scan.fetch.filter(|_| source.pushdown && all_exact),
            top: source.top.clone().filter(|_| source.pushdown && all_exact),
            parallelism: if source.pin.table.id.is_native() { threads } else { self.readers.max(threads) },
        };
        Ok(Some(Arc::new(ScanExec::plan(source, request, threads).await.map_err(to_datafusion)?)))
    }

    async fn plan_extension(
        &self,
        _planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _logical_inputs: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _session: &dyn Session,
        _context: &PhysicalPlanningContext,
    ) -> Lowered {
        if let Some(Barrier { view, .. }) = node.as_any().downcast_ref() {
            return BarrierExec::over(inputs.to_vec(), view).map(Some);
        }
        let Some(Shared { name, .. }) = node.as_any().downcast_ref() else { return Ok(None) };
        let run = self.runs.lock().entry(name.clone()).or_default().clone();
        SharedExec::over(inputs.to_vec(), name, run).map(Some)
    }
}
