//! Hands a source the joins, aggregates and top-N of its own tables, and puts one scan in their place.
//!
//! ```text
//! Sort: total, fetch=10                 Sort: total, fetch=10
//!   Aggregate: city, sum(amount)          Scan orders, customers: SELECT ... LIMIT 10
//!     Join: customer_id = id
//!       Scan orders
//!       Scan customers
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, NullEquality, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, FetchType, Join, LogicalPlan, SkipType, TableScan};
use skein_api::delegate::{Delegated, JoinKind, Step, column};

use super::PinnedSource;
use crate::pin::Pin;

pub(super) fn delegate(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut offers = Offers { mentions: 0 };
    plan.transform_up_with_subqueries(|node| {
        Ok(offers.replace(&node).map_or(Transformed::no(node), Transformed::yes))
    })
    .data()
}

/// What a source has taken so far, and the tables in it.
#[derive(Clone)]
pub(super) struct Delegation {
    pub(super) query: Arc<dyn Delegated>,
    pub(super) pins: Vec<Arc<Pin>>,
}

impl Delegation {
    fn then(self, step: Step<'_>) -> Option<Self> {
        Some(Self { query: self.query.then(step)?, ..self })
    }

    /// A scan that gives the columns of `plan`, under the same names.
    fn in_place_of(self, plan: &LogicalPlan) -> Option<LogicalPlan> {
        let pin = Arc::clone(self.pins.first()?);
        let table_name = pin.table.id.path.name.as_str().into();
        let schema = Arc::clone(plan.schema().inner());
        let source = PinnedSource { schema, delegation: Some(self), ..PinnedSource::new(pin, true) };
        Some(LogicalPlan::TableScan(TableScan {
            table_name,
            source: Arc::new(source),
            projection: None,
            projected_schema: Arc::clone(plan.schema()),
            filters: Vec::new(),
            fetch: None,
            statistics_requests: BTreeSet::new(),
        }))
    }
}

struct Offers {
    mentions: usize,
}

impl Offers {
    /// The inputs of `node` have been offered already.
    fn replace(&mut self, node: &LogicalPlan) -> Option<LogicalPlan> {
        // A source may give its rows in any order, and more than the limit, so these two stay.
        let (input, order, rows) = match node {
            LogicalPlan::Sort(sort) => (&sort.input, sort.expr.as_slice(), sort.fetch?),
            LogicalPlan::Limit(limit) if is_delegated(&limit.input) => {
                let (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) =
                    (limit.get_skip_type().ok()?, limit.get_fetch_type().ok()?)
                else {
                    return None;
                };
                (&limit.input, [].as_slice(), skip.checked_add(fetch)?)
            }
            LogicalPlan::Aggregate(aggregate) => {
                let keys = by_position(&aggregate.group_expr, aggregate.input.schema())?;
                let aggregates = by_position(&aggregate.aggr_expr, aggregate.input.schema())?;
                let step = Step::Aggregate { keys: &keys, aggregates: &aggregates };
                return self.offer(&aggregate.input)?.then(step)?.in_place_of(node);
            }
            LogicalPlan::Join(join) => return self.offer_join(join)?.in_place_of(node),
            // Over a plain table these are left to its scan, which can be read in parallel.
            _ if node.inputs().into_iter().any(is_delegated) => return self.offer(node)?.in_place_of(node),
            _ => return None,
        };
        let keys = by_position(order.iter().map(|key| &key.expr), input.schema())?;
        let order = Vec::from_iter(order.iter().zip(keys).map(|(key, expr)| key.with_expr(expr)));
        let scan = self.offer(input)?.then(Step::Top { order: &order, rows })?.in_place_of(input)?;
        node.clone().map_children(|_| Ok(Transformed::yes(scan.clone()))).data().ok()
    }

    /// Goes down through the steps that keep rows apart, to a scan.
    fn offer(&mut self, plan: &LogicalPlan) -> Option<Delegation> {
        match plan {
            LogicalPlan::TableScan(scan) => self.offer_scan(scan),
            LogicalPlan::SubqueryAlias(alias) => self.offer(&alias.input),
            LogicalPlan::Projection(select) => self
                .offer(&select.input)?
                .then(Step::Project(&by_position(&select.expr, select.input.schema())?)),
            LogicalPlan::Filter(filter) => {
                let query = self.offer(&filter.input)?;
                query.then(Step::Filter(&by_position(
                    split_conjunction(&filter.predicate),
                    filter.input.schema(),
                )?))
            }
            _ => None,
        }
    }

    fn offer_scan(&mut self, scan: &TableScan) -> Option<Delegation> {
        let source = scan.source.downcast_ref::<PinnedSource>().filter(|source| source.pushdown)?;
        if let Some(delegation) = &source.delegation {
            return Some(delegation.clone());
        }
        let query = source.pin.pinned.delegate(self.mentions + 1)?;
        self.mentions += 1;
        let named = |named: &Column| source.schema.index_of(&named.name).ok();
        let filters: Vec<Expr> =
            scan.filters.iter().map(|filter| restate(filter, named)).collect::<Option<_>>()?;
        let columns = scan.projected_schema.columns();
        let columns: Vec<Expr> = columns.iter().map(|its| named(its).map(column)).collect::<Option<_>>()?;
        let whole = Delegation { query, pins: vec![Arc::clone(&source.pin)] };
        let narrowed = whole.then(Step::Filter(&filters))?.then(Step::Project(&columns))?;
        match scan.fetch {
            Some(rows) => narrowed.then(Step::Top { order: &[], rows }),
            None => Some(narrowed),
        }
    }

    fn offer_join(&mut self, join: &Join) -> Option<Delegation> {
        let (kind, is_swapped) = match join.join_type {
            _ if join.null_aware || join.null_equality != NullEquality::NullEqualsNothing => return None,
            JoinType::Inner => (JoinKind::Inner, false),
            JoinType::Left | JoinType::Right => (JoinKind::Left, join.join_type == JoinType::Right),
            JoinType::LeftSemi | JoinType::RightSemi => {
                (JoinKind::Semi, join.join_type == JoinType::RightSemi)
            }
            JoinType::LeftAnti | JoinType::RightAnti => {
                (JoinKind::Anti, join.join_type == JoinType::RightAnti)
            }
            _ => return None,
        };
        let (left, right) = (self.offer(&join.left)?, self.offer(&join.right)?);
        let (left_width, right_width) =
            (join.left.schema().fields().len(), join.right.schema().fields().len());
        let (left_start, right_start) = if is_swapped { (right_width, 0) } else { (0, left_width) };
        let in_left = |named: &Column| Some(left_start + join.left.schema().maybe_index_of_column(named)?);
        let in_right = |named: &Column| Some(right_start + join.right.schema().maybe_index_of_column(named)?);

        let keys =
            join.on.iter().map(|(left, right)| Some(restate(left, in_left)?.eq(restate(right, in_right)?)));
        let others = join.filter.iter().flat_map(split_conjunction);
        let others = others.map(|other| restate(other, |named| in_left(named).xor(in_right(named))));
        let on: Vec<Expr> = keys.chain(others).collect::<Option<_>>()?;

        let (mut first, second) = if is_swapped { (right, left) } else { (left, right) };
        first.pins.extend(second.pins);
        let joined = first.then(Step::Join { kind, right: second.query.as_ref(), on: &on })?;
        if join.join_type != JoinType::Right {
            return Some(joined);
        }
        let as_written = (left_start..left_start + left_width).chain(0..right_width);
        joined.then(Step::Project(&Vec::from_iter(as_written.map(column))))
    }
}

fn is_delegated(plan: &LogicalPlan) -> bool {
    let LogicalPlan::TableScan(scan) = plan else { return false };
    scan.source.downcast_ref::<PinnedSource>().is_some_and(|source| source.delegation.is_some())
}

fn by_position<'a>(exprs: impl IntoIterator<Item = &'a Expr>, input: &DFSchema) -> Option<Vec<Expr>> {
    exprs.into_iter().map(|expr| restate(expr, |named| input.maybe_index_of_column(named))).collect()
}

fn restate(expr: &Expr, position: impl Fn(&Column) -> Option<usize>) -> Option<Expr> {
    let restated = expr.clone().transform(|part| match &part {
        Expr::Column(named) => position(named)
            .map(column)
            .map(Transformed::yes)
            .ok_or_else(|| exec_datafusion_err!("no such column")),
        _ => Ok(Transformed::no(part)),
    });
    restated.data().ok()
}
