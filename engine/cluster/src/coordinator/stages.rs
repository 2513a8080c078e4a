//! Having `datafusion-distributed` cut a fragment into stages.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, replace_children_if_necessary};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedExec, DistributedExt,
    DistributedLeafExec, NetworkBoundaryExt, ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse,
    SessionStateBuilderExt,
};
use skein_planner::{RunContext, ScanExec};

use super::round_trip::check_round_trip;
use crate::leaf::{Contents, Leaf};
use crate::{Plan, buffer_bytes};

pub(super) struct Stages {
    /// A `DistributedExec`. The operators above its first boundaries run here.
    pub(super) root: Plan,
    pub(super) config: SessionConfig,
    /// From the top down.
    pub(super) all: Vec<Stage>,
}

pub(super) struct Stage {
    pub(super) number: usize,
    pub(super) tasks: usize,
    pub(super) plan: Plan,
}

impl Stages {
    /// Fails if the fragment must run here after all.
    pub(super) fn cut(plan: Plan, context: &RunContext, workers: usize) -> Result<Self> {
        let config = context
            .state
            .config()
            .clone()
            .with_distributed_desired_task_count_handler(tasks_for_scan)
            .with_distributed_scale_up_leaf_node_handler(share_out_scan);
        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(Arc::clone(context.state.runtime_env()));
        let planning = builder
            .with_query_planner(Arc::new(Planned(plan.transform_up(prepare).data()?)))
            .with_distributed_planner()
            // A lone task would be run here, so a lone worker gets two.
            .with_distributed_max_tasks_per_stage(workers.max(2))?
            // Its union forgets which task runs which input, once a worker has changed those.
            .with_distributed_children_isolator_unions(false)?
            .with_distributed_worker_connection_buffer_budget_bytes(buffer_bytes(
                context.state.runtime_env(),
            ))?
            .build();
        let unused = LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema: Arc::new(DFSchema::empty()),
        });
        // It waits for nothing.
        let root =
            futures::executor::block_on(planning.query_planner().create_physical_plan(&unused, &planning))?;
        if !root.is::<DistributedExec>() {
            return not_impl_err!("no part of it can be shared out");
        }
        let (all, task) = (stages_in(&root), context.state.task_ctx());
        all.iter().try_for_each(|stage| check_round_trip(body(&stage.plan), &task))?;
        Ok(Self { root: finish_head(root, context)?, config: planning.config().clone(), all })
    }
}

fn stages_in(node: &Plan) -> Vec<Stage> {
    let own = node.as_network_boundary().map(|boundary| boundary.input_stage()).and_then(|stage| {
        Some(Stage { number: stage.num(), tasks: stage.task_count(), plan: Arc::clone(stage.local_plan()?) })
    });
    own.into_iter().chain(node.children().into_iter().flat_map(stages_in)).collect()
}

/// What a worker is to run of a task.
pub(super) fn for_worker(task: &Plan) -> Result<Plan> {
    without_broadcasts(Arc::clone(body(task)))
}

/// The library leaves one in a stage that is its only reader. It would keep every row, whatever the
/// memory limit, and take a panic below it for the end of them.
fn without_broadcasts(stage: Plan) -> Result<Plan> {
    let remove = |node: Plan| {
        let input = node.downcast_ref().map(BroadcastExec::input).cloned();
        Ok(input.map_or(Transformed::no(node), Transformed::yes))
    };
    stage.transform_up(remove).data()
}

/// Less the operator that deals its rows out, which each reader of the stage names for itself.
fn body(stage: &Plan) -> &Plan {
    let input = stage.downcast_ref().map(RepartitionExec::input);
    input.or_else(|| stage.downcast_ref().map(BroadcastExec::input)).unwrap_or(stage)
}

/// Restates or refuses what the library would get wrong.
fn prepare(node: Plan) -> Result<Transformed<Plan>> {
    if let Some(shuffle) = node.downcast_ref::<RepartitionExec>()
        && let Partitioning::Hash(keys, _) = shuffle.partitioning()
    {
        // It sends a key's function by name alone, and keeps no order.
        let has_call =
            keys.iter().any(|key| key.exists(|part| Ok(part.is::<ScalarFunctionExpr>())).unwrap_or(true));
        if has_call || node.output_ordering().is_some() {
            return not_impl_err!("a shuffle has a computed key, or must keep an order");
        }
    }
    let gathers = node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>();
    if gathers && node.children().iter().any(|input| input.is::<RepartitionExec>()) {
        return not_impl_err!("rows are dealt out only to be gathered");
    }
    Ok(match node.fetch().filter(|_| node.is::<CoalescePartitionsExec>()) {
        // Under a join, each task would take other rows for the first.
        Some(rows) => Transformed::yes(Arc::new(GlobalLimitExec::new(node, 0, Some(rows)))),
        None => Transformed::no(node),
    })
}

/// Above a lone partition, DataFusion has taken it that all the rows are in one place.
fn tasks_for_scan(event: DesiredTaskCountEvent<'_>) -> Option<Result<DesiredTaskCountEventResponse>> {
    let scan = event.plan.downcast_ref::<ScanExec>()?;
    let is_divided = event.plan.output_partitioning().partition_count() > 1;
    is_divided.then(|| Ok(DesiredTaskCountEventResponse::desired(scan.split_count())))
}

fn share_out_scan(event: ScaleUpLeafNodeEvent<'_>) -> Option<Result<ScaleUpLeafNodeEventResponse>> {
    let scan = event.plan.downcast_ref::<ScanExec>().filter(|_| event.task_count > 1)?;
    let leaf = DistributedLeafExec::try_new(Arc::clone(event.plan), scan.share_out(event.task_count));
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}

#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(Arc::clone(&self.0))
    }
}

/// Replaces the leaves of one stage, which leaves the stages below it alone.
pub(super) fn replace_leaves(
    stage: Plan,
    replacement: impl Fn(&Plan) -> Result<Option<Plan>>,
) -> Result<Plan> {
    let replace = |node: Plan| {
        Ok(match replacement(&node)? {
            Some(leaf) => Transformed::new(leaf, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    };
    stage.transform_down(replace).data()
}

struct Boundary(Plan);

impl Contents for Boundary {
    const NAME: &'static str = "Boundary";
}

fn finish_head(root: Plan, context: &RunContext) -> Result<Plan> {
    let finish = |head: &Plan| {
        let seal = |node: &Plan| {
            Ok(node.is_network_boundary().then(|| Leaf::like(node, Boundary(Arc::clone(node)))))
        };
        let unseal =
            |node: &Plan| Ok(node.downcast_ref::<Leaf<Boundary>>().map(|leaf| Arc::clone(&leaf.contents.0)));
        replace_leaves(context.finish(without_broadcasts(replace_leaves(Arc::clone(head), seal)?)?)?, unseal)
    };
    let heads = root.children().into_iter().map(finish).collect::<Result<_>>()?;
    replace_children_if_necessary(root, heads)
}
