//! Chooses the order of joins, and the side that each holds in memory.
//!
//! ```text
//! graph    takes a tree of joins apart, into its inputs and the conditions between them
//! size     estimates the rows that any set of those inputs gives
//! search   finds the cheapest tree
//! build    makes its operators
//! ```

mod build;
mod graph;
mod search;
mod size;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::replace_children_if_necessary;
use futures::future::join_all;
use skein_api::Profile;

use self::graph::Graph;
use self::size::Sizes;
use super::estimate::{Estimate, Values};
use crate::lower::ScanExec;
use crate::operators::Plan;
use crate::spill::is_join;

/// Those that will run a join.
#[derive(Clone, Copy)]
pub(super) struct Threads {
    pub(super) each: usize,
    pub(super) processes: usize,
}

pub(super) async fn order(plan: Plan, state: &SessionState, threads: Threads) -> Result<Plan> {
    if !has_join(&plan) {
        return Ok(plan);
    }
    let mut scans = Vec::new();
    find_joined_scans(&plan, false, &mut scans);
    let task = state.task_ctx();
    let profiles = join_all(scans.iter().map(|scan| scan.profile(Arc::clone(&task)))).await;
    let profiles =
        scans.into_iter().zip(profiles).filter_map(|(scan, profile)| Some((address(scan), profile?)));
    let orderer = Orderer { profiles: profiles.collect(), threads };
    Ok(orderer.order(&plan)?.plan)
}

fn has_join(plan: &Plan) -> bool {
    is_join(plan) || plan.children().into_iter().any(has_join)
}

fn find_joined_scans<'a>(node: &'a Plan, is_joined: bool, scans: &mut Vec<&'a ScanExec>) {
    scans.extend(node.downcast_ref::<ScanExec>().filter(|_| is_joined));
    for input in node.children() {
        find_joined_scans(input, is_joined || is_join(node), scans);
    }
}

fn address(scan: &ScanExec) -> usize {
    std::ptr::from_ref(scan).addr()
}

struct Estimated {
    plan: Plan,
    estimate: Estimate,
}

struct Orderer {
    /// By the address of the scan.
    profiles: HashMap<usize, Profile>,
    threads: Threads,
}

impl Orderer {
    fn order(&self, node: &Plan) -> Result<Estimated> {
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            let estimate =
                Estimate::of_scan(scan, node.schema().fields().len(), self.profiles.get(&address(scan)));
            return Ok(Estimated { plan: Arc::clone(node), estimate });
        }
        if let Some(graph) = Graph::of(node)? {
            let inputs = graph.relations.iter().map(|relation| self.order(&relation.plan));
            let (plans, estimates): (Vec<_>, Vec<_>) =
                inputs.map(|input| input.map(|input| (input.plan, input.estimate))).collect::<Result<_>>()?;
            let sizes = Sizes::new(&graph, &estimates);
            let tree = search::cheapest(&graph, &sizes, estimates.iter().map(|estimate| estimate.rows))?;
            let columns = graph.output.iter().map(|column| sizes.columns[*column]).collect();
            let plan = build::operators(&graph, &plans, &tree, &node.schema(), self.threads)?;
            return Ok(Estimated { plan, estimate: Estimate { rows: tree.rows, columns } });
        }

        let inputs =
            node.children().into_iter().map(|input| self.order(input).map(|it| (it.plan, it.estimate)));
        let (inputs, estimates): (Vec<_>, Vec<_>) = inputs.collect::<Result<_>>()?;
        let plan = replace_children_if_necessary(Arc::clone(node), inputs)?;
        match estimates.as_slice() {
            [left, right] if is_join(&plan) => self.choose_side(plan, left, right),
            _ => Ok(Estimated { estimate: Estimate::of(&plan, estimates), plan }),
        }
    }

    /// For a join that must stay where it is.
    fn choose_side(&self, plan: Plan, left: &Estimate, right: &Estimate) -> Result<Estimated> {
        let (smaller, larger) = (left.rows.min(right.rows), left.rows.max(right.rows));
        let is_backwards = |kind: &JoinType| left.rows > right.rows && kind.supports_swap();
        let width = plan.schema().fields().len();
        let (kind, plan) = if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            let mode = partition_mode(smaller, larger, self.threads);
            let sided = match join.null_aware {
                true => Arc::clone(&plan),
                false if is_backwards(join.join_type()) => join.swap_inputs(mode)?,
                false => join.builder().with_partition_mode(mode).build_exec()?,
            };
            (*join.join_type(), sided)
        } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
            (
                *join.join_type(),
                if is_backwards(join.join_type()) { join.swap_inputs()? } else { Arc::clone(&plan) },
            )
        } else {
            (JoinType::Inner, plan)
        };
        let (rows, mut columns) = match only_side(kind) {
            JoinSide::Left => (left.rows, left.columns.clone()),
            JoinSide::Right => (right.rows, right.columns.clone()),
            JoinSide::None => (larger, [left.columns.as_slice(), &right.columns].concat()),
        };
        columns.resize(width, Values::unknown(rows));
        Ok(Estimated { plan, estimate: Estimate { rows, columns } })
    }
}

/// The side whose columns a join gives, if not both.
fn only_side(kind: JoinType) -> JoinSide {
    match kind {
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => JoinSide::Left,
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => JoinSide::Right,
        JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => JoinSide::None,
    }
}

/// One thread builds a shared table. All can build one each, but then every row must first be dealt out.
fn partition_mode(held: f64, streamed: f64, threads: Threads) -> PartitionMode {
    const FEW_ROWS: f64 = 250_000.0;
    /// Each worker gets a copy of a shared table, and the rows on their way to them cannot spill.
    const MOST_COPIED: f64 = 2_000_000.0;
    let dealing = (held + streamed) / 2.0;
    let in_parts = (held + dealing) / (threads.each * threads.processes) as f64;
    let is_too_large = threads.processes > 1 && held > MOST_COPIED;
    if is_too_large || (held > FEW_ROWS && in_parts < held) {
        PartitionMode::Partitioned
    } else {
        PartitionMode::CollectLeft
    }
}
