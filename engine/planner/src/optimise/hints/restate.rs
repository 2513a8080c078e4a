//! Takes a hint through one operator, where that cannot change the operator's result.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;

use super::{is_plain_key, never_matches_null};
use crate::operators::{Expression, Plan};

/// Restating puts a column's definition in the place of each mention, so each projection can double a hint.
const MAX_MENTIONS: usize = 2000;

/// A hint on the output of `node` as a hint on one of its inputs, if it holds there.
pub(super) fn restate(hint: &Expression, node: &Plan, side: usize) -> Option<Expression> {
    let mut holds = true;
    let restated = Arc::clone(hint).transform_up(|part| {
        let Some(column) = part.downcast_ref::<Column>() else { return Ok(Transformed::no(part)) };
        let source = source(node, column.index(), side);
        holds &= source.is_some();
        Ok(source.map_or(Transformed::no(part), Transformed::yes))
    });
    restated.ok().map(|restated| restated.data).filter(|restated| holds && is_small(restated))
}

fn is_small(hint: &Expression) -> bool {
    let mut mentions = 0;
    let is_one_too_many = |part: &Expression| {
        mentions += usize::from(part.is::<Column>());
        Ok(mentions > MAX_MENTIONS)
    };
    !hint.exists(is_one_too_many).unwrap_or(true)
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
        let position = unprojected(join.projection.as_deref(), position)?;
        match position_in_side(join, position, side) {
            // With fewer rows held, an anti or an outer join would give rows that it must not.
            None if *join.join_type() == JoinType::RightSemi => return held_key(join, position),
            position => position?,
        }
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

/// What is equal, in each match, to a column of the streamed side.
fn held_key(join: &HashJoinExec, column: usize) -> Option<Expression> {
    let is_it = |key: &Expression| key.downcast_ref::<Column>().is_some_and(|key| key.index() == column);
    let key =
        join.on().iter().find(|key| is_it(&key.1) && is_plain_key(join, key) && never_matches_null(join))?;
    // A runtime filter can be restated only column for column.
    key.0.is::<Column>().then(|| Arc::clone(&key.0))
}

fn passes_rows_through(node: &Plan) -> bool {
    node.is::<RepartitionExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        || node.is::<SortExec>()
        || node.is::<UnionExec>()
}
