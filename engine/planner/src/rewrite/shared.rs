//! Lets a plan be used twice, even one that might give other rows the second time.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::utils::find_out_reference_exprs;
use datafusion::logical_expr::{
    Distinct, Expr, Extension, Limit, LogicalPlan, UserDefinedLogicalNodeCore, lit,
};

use crate::nodes::{any_node, own_node};
use crate::operators::only_input;

/// Whether every run of a plan gives the same rows. Tables are pinned, but a tie can fall either
/// way, and a sum of floats depends on their order.
pub(super) fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    let varies = any_node(plan, |node| match node {
        LogicalPlan::Limit(_) | LogicalPlan::Window(_) | LogicalPlan::Distinct(Distinct::On(_)) => true,
        LogicalPlan::Aggregate(aggregate) if !aggregate.aggr_expr.is_empty() => true,
        _ => node.expressions().iter().any(Expr::is_volatile),
    });
    Ok(!varies?)
}

/// A plan whose copies all give the rows of one run. A plan that is meant to give other rows for
/// each outer row, or in each round of a recursion, is left as it is.
pub(crate) fn share(plan: LogicalPlan, name: String) -> Result<LogicalPlan> {
    let is_from_outside = |reference: Expr| match reference {
        Expr::OuterReferenceColumn(_, column) => {
            !any_node(&plan, |node| node.schema().has_column(&column)).unwrap_or(false)
        }
        _ => false,
    };
    let is_dependent = |node: &LogicalPlan| {
        is_work_table(node)
            || node.expressions().iter().flat_map(find_out_reference_exprs).any(is_from_outside)
    };
    if is_repeatable(&plan)? || any_node(&plan, is_dependent)? {
        return Ok(plan);
    }
    Ok(LogicalPlan::Extension(Extension { node: Arc::new(Shared { name, input: plan }) }))
}

/// Once all copies are made: lets the rows that are used only once stream, and seals the others.
pub(super) fn settle(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut copies = HashMap::<String, usize>::new();
    plan.apply_with_subqueries(|node| {
        if let Some(shared) = own_node::<Shared>(node) {
            *copies.entry(shared.name.clone()).or_default() += 1;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let settled = plan.transform_up_with_subqueries(|node| {
        Ok(match own_node::<Shared>(&node) {
            None => Transformed::no(node),
            Some(shared) if copies.get(&shared.name) == Some(&1) => Transformed::yes(shared.input.clone()),
            // Only a limit keeps every filter, even one without columns, from being pushed into one copy.
            Some(_) => {
                let fetch = Some(Box::new(lit(i64::MAX)));
                Transformed::yes(LogicalPlan::Limit(Limit { skip: None, fetch, input: Arc::new(node) }))
            }
        })
    });
    settled.map(|plan| plan.data)
}

fn is_work_table(plan: &LogicalPlan) -> bool {
    let LogicalPlan::TableScan(scan) = plan else { return false };
    source_as_provider(&scan.source).is_ok_and(|table| table.is::<CteWorkTable>())
}

/// Of the nodes with one name, the first to be read runs its input for them all.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(crate) struct Shared {
    pub(crate) name: String,
    input: LogicalPlan,
}

impl UserDefinedLogicalNodeCore for Shared {
    fn name(&self) -> &str {
        "Shared"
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

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared: {}", self.name)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let input = only_input(inputs)?;
        Ok(Self { name: self.name.clone(), input })
    }
}
