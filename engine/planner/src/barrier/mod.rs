//! Keeps a reader's expressions from the rows that a view leaves out.
//!
//! Pushed into a view, `WHERE CAST(name AS INT) = 0` would meet hidden rows, and quote one in its
//! error. So only filters that cannot fail pass a barrier, and EXPLAIN stops at it.

mod exec;

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, Extension, Filter, LogicalPlan, UserDefinedLogicalNodeCore};
use skein_api::{Error, ErrorKind, Predicate};

pub(crate) use self::exec::BarrierExec;
use crate::nodes::{any_node, own_node};
use crate::operators::only_input;
use crate::rewrite::filter;

/// The rows of its input. Limits and the choice of columns pass through.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(crate) struct Barrier {
    pub(crate) view: String,
    input: LogicalPlan,
}

impl Barrier {
    pub(crate) fn over(view: String, input: LogicalPlan) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(Self { view, input }) })
    }
}

/// Takes out of a failure within a view what may tell of its tables or its rows.
pub(crate) fn conceal(error: Error, view: &str) -> Error {
    match error.kind() {
        ErrorKind::Cancelled | ErrorKind::LimitExceeded | ErrorKind::Internal => error,
        kind => Error::new(kind, format!("could not read view {view:?}"))
            .with_hint("Its owner is told the cause on reading it."),
    }
}

pub(crate) fn has_barrier(plan: &LogicalPlan) -> Result<bool> {
    any_node(plan, |node| own_node::<Barrier>(node).is_some())
}

/// Moves each comparison of a stored column with constants from just above a barrier to just below.
pub(crate) fn pass_safe_filters(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Filter(Filter { predicate, input, .. }) = &node else {
            return Ok(Transformed::no(node));
        };
        let Some(Barrier { view, input }) = own_node::<Barrier>(input) else {
            return Ok(Transformed::no(node));
        };
        let is_safe = |condition: &Expr| {
            Predicate::of(condition).is_some()
                && condition.column_refs().into_iter().all(|column| is_stored(column, input))
        };
        let (safe, others): (Vec<_>, Vec<_>) =
            split_conjunction_owned(predicate.clone()).into_iter().partition(is_safe);
        if safe.is_empty() {
            return Ok(Transformed::no(node));
        }
        filter(Barrier::over(view.clone(), filter(input.clone(), safe)?), others).map(Transformed::yes)
    })
}

/// Whether a column comes straight from a table. A computed one would take its expression along.
fn is_stored(column: &Column, plan: &LogicalPlan) -> bool {
    let Some(position) = plan.schema().maybe_index_of_column(column) else { return false };
    let copies = |expr: Option<&Expr>, input| {
        expr.is_some_and(
            |expr| matches!(expr.clone().unalias(), Expr::Column(column) if is_stored(&column, input)),
        )
    };
    let same_place = |input: &LogicalPlan| {
        input.schema().columns().get(position).is_some_and(|column| is_stored(column, input))
    };
    match plan {
        LogicalPlan::TableScan(_) => true,
        LogicalPlan::Projection(select) => copies(select.expr.get(position), &select.input),
        LogicalPlan::Aggregate(aggregate) => copies(aggregate.group_expr.get(position), &aggregate.input),
        LogicalPlan::Join(join) => is_stored(column, &join.left) || is_stored(column, &join.right),
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Extension(_) => plan.inputs().into_iter().all(same_place),
        _ => false,
    }
}

impl UserDefinedLogicalNodeCore for Barrier {
    fn name(&self) -> &str {
        "Barrier"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Barrier: {}", self.view)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let input = only_input(inputs)?;
        Ok(Self { view: self.view.clone(), input })
    }
}
