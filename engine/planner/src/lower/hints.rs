//! Carries filters down to the scans, as hints of what they need not read.
//!
//! This replaces DataFusion's physical filter pushdown, which follows a column by its name. Above a
//! join two columns often share one, and the filter lands on the wrong table. Here a column is
//! followed by its position, and only through operators known to allow it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, PushedDownPredicate,
};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;

use super::ScanExec;
use super::padded::ForgetPaddedConstants;

type Plan = Arc<dyn ExecutionPlan>;
type Expression = Arc<dyn PhysicalExpr>;

/// DataFusion's physical rules, with ours in the place of its filter pushdown.
pub(crate) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let replaced = [FilterPushdown::new(), FilterPushdown::new_post_optimization()];
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| replaced.iter().all(|replaced| replaced.name() != rule.name()));
    rules.insert(0, Arc::new(ForgetPaddedConstants));
    rules.push(Arc::new(PlaceHints));
    rules
}

#[derive(Debug)]
struct PlaceHints;

impl PhysicalOptimizerRule for PlaceHints {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        place(plan, Vec::new(), config)
    }

    fn name(&self) -> &str {
        "place_hints"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// A row of `node` that fails any of `hints` cannot affect the result.
fn place(node: Plan, hints: Vec<Expression>, config: &ConfigOptions) -> Result<Plan> {
    if let Some(scan) = node.downcast_ref::<ScanExec>() {
        return Ok(Arc::new(scan.with_hints(hints)));
    }
    let runtime_filters = runtime_filters(&node, config)?;
    let mut inputs = Vec::new();
    for (side, input) in node.children().into_iter().enumerate() {
        let mut passed: Vec<Expression> =
            hints.iter().filter_map(|hint| restate(hint, &node, side)).collect();
        passed.extend(runtime_filters.get(side).into_iter().flatten().cloned());
        if let Some(filter) = node.downcast_ref::<FilterExec>() {
            passed.extend(split_conjunction(filter.predicate()).into_iter().cloned());
        }
        passed.retain(|hint| !is_volatile(hint) && !collect_columns(hint).is_empty());
        inputs.push(place(Arc::clone(input), passed, config)?);
    }
    let node = replace_children_if_necessary(node, inputs)?;
    if runtime_filters.is_empty() {
        return Ok(node);
    }
    // An operator fills its runtime filter in only once told that it was offered.
    let offered = |filters: Vec<_>| filters.into_iter().map(PushedDownPredicate::unsupported).collect();
    let self_filters = runtime_filters.into_iter().map(offered).collect();
    let outcome = ChildPushdownResult { parent_filters: Vec::new(), self_filters };
    let told = node.handle_child_pushdown_result(FilterPushdownPhase::Post, outcome, config)?;
    Ok(told.updated_node.unwrap_or(node))
}

/// For each input, the filters that `node` will tighten as it runs. Empty if they are not sound.
fn runtime_filters(node: &Plan, config: &ConfigOptions) -> Result<Vec<Vec<Expression>>> {
    let is_sound = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        // The filter admits the keys of the build side, and so no NULL.
        join.null_equality() == NullEquality::NullEqualsNothing && !join.null_aware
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

/// A hint on the output of `node` as a hint on one of its inputs, if it holds there.
fn restate(hint: &Expression, node: &Plan, side: usize) -> Option<Expression> {
    let mut holds = true;
    let restated = Arc::clone(hint).transform_up(|part| {
        let Some(column) = part.downcast_ref::<Column>() else { return Ok(Transformed::no(part)) };
        let source = source(node, column.index(), side);
        holds &= source.is_some();
        Ok(source.map_or(Transformed::no(part), Transformed::yes))
    });
    restated.ok().filter(|_| holds).map(|restated| restated.data)
}

/// What gives an output column in one input, provided that dropping a row of that input affects
/// only the output rows that have its value.
fn source(node: &Plan, position: usize, side: usize) -> Option<Expression> {
    // With fewer rows coming in, others would make the cut.
    if node.fetch().is_some() {
        return None;
    }
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        return projection.expr().get(position).map(|column| Arc::clone(&column.expr));
    }
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let keys = aggregate.group_expr();
        return keys.expr().get(position).filter(|_| keys.is_single()).map(|(key, _)| Arc::clone(key));
    }
    let position = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        position_in_side(join, unprojected(join.projection.as_deref(), position)?, side)?
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        unprojected(filter.projection().as_deref(), position)?
    } else if passes_rows_through(node) {
        position
    } else {
        return None;
    };
    let input = node.children().get(side)?.schema();
    Some(Arc::new(Column::new(input.fields().get(position)?.name(), position)))
}

fn unprojected(projection: Option<&[usize]>, position: usize) -> Option<usize> {
    projection.map_or(Some(position), |projection| projection.get(position).copied())
}

/// `None` for a side that an outer join pads with NULLs, or whose columns the join does not give.
fn position_in_side(join: &HashJoinExec, position: usize, side: usize) -> Option<usize> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi};
    match (join.join_type(), side) {
        (Inner | Left | LeftSemi | LeftAnti | LeftMark, 0) | (RightSemi | RightAnti | RightMark, 1) => {
            Some(position)
        }
        (Inner | Right, 1) => position.checked_sub(join.left().schema().fields().len()),
        _ => None,
    }
}

fn passes_rows_through(node: &Plan) -> bool {
    node.is::<RepartitionExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        || node.is::<SortExec>()
        || node.is::<UnionExec>()
}
