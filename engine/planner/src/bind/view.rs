//! Binding a view: its query stands in for its name.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::Span;

use super::Binder;
use crate::TableId;
use crate::barrier::{Barrier, conceal};
use crate::resolve::OpenView;

const MAX_DEPTH: usize = 16;
/// Each view may name the one below it many times, so depth alone does not bound the plan.
const MAX_MENTIONS: usize = 1000;
/// The dialect bounds the depth of one query. Views would multiply it, and the time to plan with it.
const MAX_OPERATORS_DEEP: usize = 128;

/// What a statement has been found to read.
#[derive(Default)]
pub(super) struct Reads {
    /// The views being bound, innermost last.
    pub(super) within: Vec<TableId>,
    /// The names in its own text.
    pub(super) named: Vec<(Span, TableId)>,
    views: Vec<TableId>,
}

impl Binder<'_> {
    /// Returns the plan, and the names of its columns.
    pub(crate) fn plan_view(&mut self, open: &OpenView) -> Result<(LogicalPlan, Vec<String>)> {
        let OpenView { id, view } = open;
        if self.reads.within.len() >= MAX_DEPTH || self.reads.views.len() >= MAX_MENTIONS {
            return Err(Error::limit_exceeded(format!(
                "a statement can read views at most {MAX_DEPTH} deep, and {MAX_MENTIONS} times in all"
            )));
        }
        self.reads.views.push(id.clone());
        let mentions = self.reads.views.len();

        // Nothing of the statement is in sight from the view.
        let outside = (std::mem::take(&mut self.scopes), std::mem::take(&mut self.ctes));
        self.reads.within.push(id.clone());
        let planned = self.plan_query(*view.query.clone());
        self.reads.within.pop();
        (self.scopes, self.ctes) = outside;

        let name = id.to_string();
        let plan =
            planned.and_then(|(plan, outputs)| select(plan, outputs, &view.columns)).map_err(|error| {
                let error = error.without_position().context(format!("could not read view {name:?}"));
                if view.is_guarded { conceal(error, &name) } else { error }
            })?;
        if self.reads.views.len() > mentions && depth(&plan) > MAX_OPERATORS_DEEP {
            return Err(Error::limit_exceeded(format!(
                "view {name:?} and the views that it reads are too deeply nested"
            ))
            .with_hint("Keep the rows of one of them in a table."));
        }
        let plan = if view.is_guarded { Barrier::over(name, plan) } else { plan };
        Ok((plan, view.columns.iter().map(|(_, name)| name.clone()).collect()))
    }

    /// The names in the statement's text, and every view that it reads.
    pub(crate) fn into_reads(self) -> (Vec<(Span, TableId)>, Vec<TableId>) {
        (self.reads.named, self.reads.views)
    }
}

/// Keeps the columns that the view was made with, though a `*` in it may now give others.
fn select(plan: LogicalPlan, outputs: Vec<String>, columns: &[(String, String)]) -> Result<LogicalPlan> {
    let mut unused: Vec<_> = outputs.into_iter().zip(plan.schema().columns()).collect();
    let mut kept = Vec::new();
    for (wanted, _) in columns {
        let position = unused.iter().position(|(output, _)| output == wanted).ok_or_else(|| {
            Error::invalid(format!("its query no longer gives column {wanted:?}"))
                .with_hint("Define it again with CREATE OR REPLACE VIEW.")
        })?;
        kept.push(Expr::Column(unused.remove(position).1));
    }
    LogicalPlanBuilder::from(plan).project(kept).and_then(LogicalPlanBuilder::build).map_err(from_datafusion)
}

fn depth(plan: &LogicalPlan) -> usize {
    let mut deepest = plan.inputs().into_iter().map(depth).max().unwrap_or(0);
    // The visit cannot fail.
    _ = plan.apply_subqueries(|subquery| {
        deepest = deepest.max(depth(subquery));
        Ok(TreeNodeRecursion::Continue)
    });
    deepest + 1
}
