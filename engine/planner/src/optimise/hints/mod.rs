//! Carries filters down to the scans, as hints of what they need not read.
//!
//! This replaces DataFusion's physical filter pushdown, which follows a column by its name. Above a
//! join two columns often share one, and the filter lands on the wrong table. Here a column is
//! followed by its position, and only through operators known to allow it.

mod restate;

use std::mem;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinType, NullEquality};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, LikeExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{Partitioning, ScalarFunctionExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, PushedDownPredicate,
};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use self::restate::restate;
use super::{Rule, Rules};
use crate::lower::ScanExec;
use crate::operators::{Expression, GatherKeysExec, KeyFilter, Plan, SieveExec, only_input};
use crate::spread::FragmentExec;

pub(super) fn place(plan: Plan, config: &ConfigOptions, rules: Rules) -> Result<Plan> {
    Placer { config, rules }.place(plan, Vec::new(), Vec::new())
}

#[derive(Clone, Copy)]
struct Placer<'a> {
    config: &'a ConfigOptions,
    rules: Rules,
}

impl Placer<'_> {
    /// A row of `node` that fails any of `hints` or `keys` cannot affect the result. The hints go to
    /// the source, and the keys are checked on each row that it gives.
    fn place(mut self, node: Plan, hints: Vec<Expression>, keys: Vec<KeyFilter>) -> Result<Plan> {
        let is_late = self.rules.has(Rule::LateMaterialisation);
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            let scan = Arc::new(scan.with_hints(hints));
            return Ok(if keys.is_empty() { scan } else { SieveExec::over(scan, None, keys, is_late) });
        }
        if let Some(fragment) = node.downcast_ref::<FragmentExec>() {
            return Ok(fragment.with_hints(hints));
        }
        if node.is::<RecursiveQueryExec>() {
            // Its joins run many times, and a key filter is filled in once.
            self.rules = self.rules.without(Rule::KeyFilters);
        }
        let filter = node.downcast_ref::<FilterExec>();
        let fuses = self.rules.has(Rule::FusedFilters) && filter.is_some_and(can_fuse);
        let runtime_filters = if self.rules.has(Rule::RuntimeFilters) {
            runtime_filters(&node, self.config)?
        } else {
            Vec::new()
        };
        let own_keys = if self.rules.has(Rule::KeyFilters) { key_filters(&node) } else { Vec::new() };

        let (mut inputs, mut fused_keys) = (Vec::new(), Vec::new());
        for (side, input) in node.children().into_iter().enumerate() {
            let mut hints = Vec::from_iter(hints.iter().filter_map(|hint| restate(hint, &node, side)));
            hints.extend(runtime_filters.get(side).into_iter().flatten().cloned());
            hints
                .extend(filter.into_iter().flat_map(|filter| split_conjunction(filter.predicate())).cloned());
            hints.retain(is_of_the_row);

            let mut keys =
                Vec::from_iter(keys.iter().filter_map(|it| Some(it.on(restate(&it.key, &node, side)?))));
            keys.extend(
                own_keys.iter().filter(|_| side == 1).map(|(held, streamed)| held.on(Arc::clone(streamed))),
            );
            keys.retain(|filter| is_of_the_row(&filter.key));
            if fuses {
                fused_keys = mem::take(&mut keys);
            }
            inputs.push(self.place(Arc::clone(input), hints, keys)?);
        }
        if fuses {
            let sieve = SieveExec::over(only_input(inputs)?, filter, fused_keys, is_late);
            let is_cheap = filter.is_some_and(|filter| !is_costly(filter.predicate()));
            return if is_late && is_cheap { before_dealing(sieve) } else { Ok(sieve) };
        }
        let gathered =
            Vec::from_iter(own_keys.into_iter().map(|(held, _)| held).filter(KeyFilter::is_in_use));
        if let Some(held) = inputs.first_mut().filter(|_| !gathered.is_empty()) {
            *held = GatherKeysExec::over(Arc::clone(held), gathered);
        }
        self.offer(runtime_filters, replace_children_if_necessary(node, inputs)?)
    }

    /// An operator fills its runtime filters in only once told that they were offered.
    fn offer(self, filters: Vec<Vec<Expression>>, node: Plan) -> Result<Plan> {
        if filters.is_empty() {
            return Ok(node);
        }
        let offered = |filters: Vec<_>| filters.into_iter().map(PushedDownPredicate::unsupported).collect();
        let self_filters = filters.into_iter().map(offered).collect();
        let outcome = ChildPushdownResult { parent_filters: Vec::new(), self_filters };
        let told = node.handle_child_pushdown_result(FilterPushdownPhase::Post, outcome, self.config)?;
        Ok(told.updated_node.unwrap_or(node))
    }
}

fn is_of_the_row(expression: &Expression) -> bool {
    !is_volatile(expression) && !collect_columns(expression).is_empty()
}

fn can_fuse(filter: &FilterExec) -> bool {
    let mut input = filter.input();
    while let Some(dealing) = input.downcast_ref::<RepartitionExec>() {
        input = dealing.input();
    }
    input.is::<ScanExec>() && filter.fetch().is_none()
}

/// Whether it may be worth more threads than its scan has.
fn is_costly(condition: &Expression) -> bool {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let is_costly = |part: &Expression| match part.downcast_ref::<BinaryExpr>() {
        Some(binary) => matches!(binary.op(), RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch),
        None => part.is::<ScalarFunctionExpr>() || part.is::<LikeExpr>(),
    };
    condition.exists(|part| Ok(is_costly(part))).unwrap_or(true)
}

/// A scan with fewer splits than there are threads has its batches dealt out, which takes them decoded.
fn before_dealing(sieve: Plan) -> Result<Plan> {
    let is_dealing = |input: &Plan| {
        input
            .downcast_ref::<RepartitionExec>()
            .is_some_and(|it| matches!(it.partitioning(), Partitioning::RoundRobinBatch(_)))
    };
    let Some(dealing) = sieve.children().pop().filter(|input| is_dealing(input)).cloned() else {
        return Ok(sieve);
    };
    let sieve = replace_children_if_necessary(sieve, dealing.children().into_iter().cloned().collect())?;
    replace_children_if_necessary(dealing, vec![sieve])
}

/// For each key of a join that gives nothing for a streamed row with no match: a filter on the held
/// side's key, and the streamed side's.
fn key_filters(node: &Plan) -> Vec<(KeyFilter, Expression)> {
    let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| never_matches_null(join)) else {
        return Vec::new();
    };
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    let drops = matches!(join.join_type(), Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi);
    let keys = join.on().iter().filter(|key| drops && is_plain_key(join, key));
    keys.map(|(held, streamed)| (KeyFilter::new(Arc::clone(held)), Arc::clone(streamed))).collect()
}

fn never_matches_null(join: &HashJoinExec) -> bool {
    join.null_equality() == NullEquality::NullEqualsNothing && !join.null_aware
}

/// Whether two values of it match only if they are alike in every way.
fn is_plain_key(join: &HashJoinExec, (held, streamed): &(Expression, Expression)) -> bool {
    match (held.data_type(&join.left().schema()), streamed.data_type(&join.right().schema())) {
        (Ok(of), Ok(other)) => of == other && !of.is_floating() && !of.is_nested() && !is_volatile(held),
        _ => false,
    }
}

/// For each input, the filters that `node` will tighten as it runs. Empty if they are not sound.
fn runtime_filters(node: &Plan, config: &ConfigOptions) -> Result<Vec<Vec<Expression>>> {
    let is_sound = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        // The filter admits the keys of the held side, and so no NULL.
        never_matches_null(join)
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        // Of several, the filter forgets those that are computed or have met only NULLs so far.
        aggregate.aggr_expr().len() == 1
    } else {
        node.is::<SortExec>()
    };
    if !is_sound {
        return Ok(Vec::new());
    }
    let filters =
        node.gather_filters_for_pushdown(FilterPushdownPhase::Post, Vec::new(), config)?.self_filters();
    let are_plain = filters.iter().flatten().all(|filter| has_plain_keys(filter, node));
    Ok(if are_plain { filters } else { Vec::new() })
}

/// A runtime filter is restated key by key, which goes wrong if one key is part of another. Nested
/// keys are of no use to a scan.
fn has_plain_keys(filter: &Expression, node: &Plan) -> bool {
    let keys = filter.children();
    let holds_a_key = |part: &Expression| part.exists(|part| Ok(keys.contains(&part))).unwrap_or(true);
    let is_flat = |key: &Expression| {
        let data_type = node.children().last().and_then(|input| key.data_type(&input.schema()).ok());
        data_type.is_some_and(|data_type| !data_type.is_nested())
    };
    keys.iter().all(|key| is_flat(key) && !key.children().into_iter().any(holds_a_key))
}
