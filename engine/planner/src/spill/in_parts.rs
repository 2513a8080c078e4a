//! A join of more than fits in memory.
//!
//! Both sides go to disk, divided by the hash of their keys, and each pair of parts is joined by itself.
//! A part that is still too large is divided again. If that cannot help, because its rows share a key
//! or the join has none, as many of them as fit are joined at a time with the whole of the other part.

use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::metrics::SpillMetrics;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};
use futures::{StreamExt, TryStreamExt, stream};

use super::Batches;
use super::disk::{Disk, Keys, Part};
use super::held::{Budget, Held, holding};
use super::join::{Run, side_by_side};
use super::supplied::SuppliedExec;
use crate::operators::Plan;

/// Each level divides by 16.
const LEVELS: u32 = 4;

/// Gives the rows of each of the join's partitions.
pub(super) async fn join(run: Run, held: Vec<Batches>, streamed: Vec<Batches>) -> Result<Vec<Batches>> {
    let joiner = Arc::new(Joiner::new(run));
    let held = joiner.held.divide_each(held).await?;
    let streamed = joiner.streamed.divide_each(streamed).await?;

    let (partitions, parts) = (streamed.len(), held.first().map_or(0, Vec::len));
    let of_all = |side: &[Vec<Part>], part: usize| Part::together(side.iter().map(|parts| &parts[part]));
    let pairs = |partition: usize| -> Vec<(Part, Part)> {
        if joiner.keeps_partitions() {
            // A side that is held in one piece is shared by every partition.
            held[partition % held.len()].iter().cloned().zip(streamed[partition].iter().cloned()).collect()
        } else {
            let own = (partition..parts).step_by(partitions);
            own.map(|part| (of_all(&held, part), of_all(&streamed, part))).collect()
        }
    };
    (0..partitions)
        .map(|partition| joiner.as_promised(Arc::clone(&joiner).join_all(pairs(partition))))
        .collect()
}

struct Side {
    disk: Disk,
    keys: Keys,
}

impl Side {
    async fn divide_each(self: &Arc<Self>, inputs: Vec<Batches>) -> Result<Vec<Vec<Part>>> {
        let divide =
            |(side, input): (Arc<Self>, Batches)| async move { side.disk.divide(input, &side.keys, 0).await };
        side_by_side(std::iter::repeat(Arc::clone(self)).zip(inputs).map(divide)).await
    }
}

struct Joiner {
    run: Run,
    kind: JoinType,
    held: Arc<Side>,
    streamed: Arc<Side>,
}

struct Job {
    /// Those that have yet to be joined.
    held: Batches,
    held_rows: usize,
    streamed: Part,
    /// At which to divide it, if that may help.
    level: Option<u32>,
}

impl Joiner {
    fn new(run: Run) -> Self {
        let hashing = run.stock.downcast_ref::<HashJoinExec>();
        let looping = run.stock.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type);
        let kind = *hashing.map(HashJoinExec::join_type).or(looping).unwrap_or(&JoinType::Inner);
        // In NOT IN, a NULL anywhere on the streamed side bears on every held row.
        let on = hashing.filter(|join| !join.null_aware).map_or(&[][..], HashJoinExec::on);
        let (held_keys, streamed_keys) = on.iter().cloned().unzip();
        let null_matches_null =
            hashing.is_some_and(|join| join.null_equality() == NullEquality::NullEqualsNull);
        let metrics = SpillMetrics::new(&run.metrics, 0);
        let side = |input: &Plan, expressions| {
            let disk = Disk::new(input.schema(), &run.task, metrics.clone());
            Arc::new(Side { disk, keys: Keys { expressions, null_matches_null } })
        };
        Self { kind, held: side(&run.held, held_keys), streamed: side(&run.streamed, streamed_keys), run }
    }

    /// Whether each streamed row must come out of the partition that it went into. If not, the parts
    /// are dealt out, and each hash table is built just once.
    fn keeps_partitions(&self) -> bool {
        use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
        let stock = &self.run.stock;
        let is_anyhow = matches!(
            stock.output_partitioning(),
            Partitioning::UnknownPartitioning(_) | Partitioning::RoundRobinBatch(_)
        );
        let claims_nothing = is_anyhow
            && stock.output_ordering().is_none()
            && stock.equivalence_properties().constants().is_empty();
        let is_shared = self.run.held.output_partitioning().partition_count() == 1;
        // The other kinds give a shared row once for all the partitions, and claim nothing of where.
        !is_shared
            || (!claims_nothing && matches!(self.kind, Inner | Right | RightSemi | RightAnti | RightMark))
    }

    /// Whether what it gives for a streamed row does not depend on seeing every held one.
    fn may_hold_some(&self) -> bool {
        use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi};
        matches!(self.kind, Inner | Left | LeftSemi | LeftAnti | LeftMark)
    }

    /// Restores the order and the limit that the operators above count on.
    fn as_promised(&self, rows: Batches) -> Result<Batches> {
        let stock = &self.run.stock;
        let mut plan: Plan = Arc::new(CooperativeExec::new(SuppliedExec::of(stock.schema(), rows)));
        if let Some(order) = stock.output_ordering() {
            plan = Arc::new(SortExec::new(order.clone(), plan));
        }
        if let Some(rows) = stock.fetch() {
            plan = Arc::new(LocalLimitExec::new(plan, rows));
        }
        Ok(plan.execute(0, Arc::clone(&self.run.task))?.boxed())
    }

    fn join_all(self: Arc<Self>, pairs: Vec<(Part, Part)>) -> Batches {
        let level = (!self.held.keys.expressions.is_empty()).then_some(1);
        let jobs = Vec::from_iter(pairs.into_iter().map(|(held, streamed)| self.job(held, streamed, level)));
        let next = async |(joiner, mut jobs): (Arc<Self>, Vec<Job>)| -> Result<_> {
            let Some(job) = jobs.pop() else { return Ok(None) };
            Ok(Some((joiner.work(job, &mut jobs).await?, (joiner, jobs))))
        };
        stream::try_unfold((self, jobs), next).try_flatten().boxed()
    }

    fn job(&self, held: Part, streamed: Part, level: Option<u32>) -> Job {
        Job { held_rows: held.rows, held: self.held.disk.read(held), streamed, level }
    }

    /// Gives some of a job's rows, and adds jobs for the others.
    async fn work(&self, job: Job, later: &mut Vec<Job>) -> Result<Batches> {
        let mut held = Held::read(job.held, Budget::new(&self.run.task)).await?;
        if let (Some(level), true) = (job.level, held.overflow.is_some()) {
            let held = self.held.disk.divide(held.replay(), &self.held.keys, level).await?;
            let streamed = self.streamed.disk.read(job.streamed);
            let streamed = self.streamed.disk.divide(streamed, &self.streamed.keys, level).await?;
            later.extend(held.into_iter().zip(streamed).map(|(held, streamed)| {
                let may_help = level + 1 < LEVELS && held.rows < job.held_rows;
                self.job(held, streamed, may_help.then_some(level + 1))
            }));
            return Ok(stream::empty().boxed());
        }
        match held.overflow.take() {
            Some((_, refusal)) if held.batches.is_empty() || !self.may_hold_some() => return Err(refusal),
            Some((rest, _)) => later.push(Job { held: rest, streamed: job.streamed.clone(), ..job }),
            None => {}
        }
        let sides = vec![
            SuppliedExec::of(self.run.held.schema(), stream::iter(held.batches).map(Ok).boxed()),
            SuppliedExec::of(self.run.streamed.schema(), self.streamed.disk.read(job.streamed)),
        ];
        let outputs = self.run.outputs(&self.join_of(sides)?)?;
        Ok(holding(stream::iter(outputs).flatten().boxed(), held.memory))
    }

    /// It must not fill in the runtime filter, which speaks for all the held rows.
    fn join_of(&self, sides: Vec<Plan>) -> Result<Plan> {
        let Some(join) = self.run.stock.downcast_ref::<HashJoinExec>() else {
            return replace_children_if_necessary(Arc::clone(&self.run.stock), sides);
        };
        let anew =
            join.builder().reset_state().with_partition_mode(PartitionMode::CollectLeft).with_fetch(None);
        anew.with_new_children(sides)?.recompute_properties().build_exec()
    }
}
