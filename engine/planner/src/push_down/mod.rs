//! Narrowing each scan to the columns, fields and rows that the statement needs.
//!
//! DataFusion's rewrites move projections, filters and limits down to the scans. Each table then
//! says, through [`PinnedSource`], which filters it takes. Last, a database is offered the steps above its scans.

mod delegate;
mod narrow_structs;
mod top;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TransformedResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableSource};
use skein_api::{FilterSupport, PinnedTable, Result, Top, from_datafusion};

use self::delegate::Delegation;
use crate::barrier::pass_safe_filters;
use crate::pin::Pin;
use crate::rewrite::uncover;

pub(crate) fn push_down(state: &SessionState, plan: &LogicalPlan) -> Result<LogicalPlan> {
    optimise(state, plan)
        .and_then(top::push_top)
        .and_then(narrow_structs::narrow_structs)
        .and_then(|plan| plan.transform_up_with_subqueries(|node| Ok(uncover(node))).data())
        .and_then(delegate::delegate)
        .map_err(from_datafusion)
}

/// A join's runtime filter lists its keys only while they are few. A database can look up many more
/// than are worth checking against the bounds of a file.
pub(crate) fn list_more_join_keys(state: &mut SessionState) {
    let options = &mut state.config_mut().options_mut().optimizer;
    options.hash_join_inlist_pushdown_max_distinct_values = 10_000;
    options.hash_join_inlist_pushdown_max_size = 1 << 20;
}

/// A filter stops at each barrier that it meets, so it takes one more round for each.
fn optimise(state: &SessionState, plan: &LogicalPlan) -> datafusion::error::Result<LogicalPlan> {
    const MOST_ROUNDS: usize = 16;
    let mut plan = state.optimize(plan)?;
    for _ in 0..MOST_ROUNDS {
        let passed = pass_safe_filters(plan)?;
        if !passed.transformed {
            return Ok(passed.data);
        }
        plan = state.optimizer().optimize(passed.data, state, |_, _| {})?;
    }
    Ok(plan)
}

/// A table in a plan, from pinning on.
#[derive(Clone)]
pub(crate) struct PinnedSource {
    pub(crate) pin: Arc<Pin>,
    /// The table's columns, less the struct fields that this scan does not need.
    schema: SchemaRef,
    pub(crate) top: Option<Top>,
    /// Off, the source is asked for nothing but whole columns.
    pub(crate) pushdown: bool,
    /// The query that is scanned in place of the table.
    delegation: Option<Delegation>,
}

impl PinnedSource {
    pub(crate) fn new(pin: Arc<Pin>, pushdown: bool) -> Self {
        Self { schema: pin.table.table.schema(), pin, top: None, pushdown, delegation: None }
    }

    pub(crate) fn scanned(&self) -> &dyn PinnedTable {
        self.delegation.as_ref().map_or(self.pin.pinned.as_ref(), |delegation| delegation.query.as_ref())
    }

    /// Those of all the tables that it reads.
    pub(crate) fn pins(&self) -> &[Arc<Pin>] {
        self.delegation.as_ref().map_or(std::slice::from_ref(&self.pin), |delegation| &delegation.pins)
    }

    pub(crate) fn support(&self, filter: &Expr) -> FilterSupport {
        // Such a filter speaks of more than one row of this table.
        if !self.pushdown || filter.contains_outer() {
            return FilterSupport::NotTaken;
        }
        self.pin.pinned.filter_support(&unnormalize_col(filter.clone()))
    }
}

impl TableSource for PinnedSource {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let answer = |filter: &&Expr| match self.support(filter) {
            FilterSupport::Exact => TableProviderFilterPushDown::Exact,
            FilterSupport::Superset => TableProviderFilterPushDown::Inexact,
            FilterSupport::NotTaken => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(answer).collect())
    }
}
