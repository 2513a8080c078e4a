//! Keeps DataFusion from reasoning about which columns determine which.
//!
//! It goes on taking the keys of an aggregate to be unique after UNNEST has repeated them or an outer
//! join has added NULLs, and then drops a DISTINCT, or a key of ORDER BY or GROUP BY. Only grouping
//! gives it such ideas, so each grouping is covered with a node that claims nothing.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DFSchemaRef, FunctionalDependencies};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::nodes::own_node;
use crate::operators::only_input;

pub(crate) fn without_dependencies(schema: &DFSchema) -> Result<DFSchemaRef> {
    schema.clone().with_functional_dependencies(FunctionalDependencies::empty()).map(Arc::new)
}

pub(super) fn cover_grouping(plan: LogicalPlan) -> Result<LogicalPlan> {
    let groups = match &plan {
        LogicalPlan::Aggregate(aggregate) => !aggregate.group_expr.is_empty(),
        other => matches!(other, LogicalPlan::Distinct(_)),
    };
    Ok(if groups { LogicalPlan::Extension(Extension { node: Arc::new(Cover::over(plan)?) }) } else { plan })
}

/// For an optimised plan, which has no more need of its covers.
pub(crate) fn uncover(plan: LogicalPlan) -> Transformed<LogicalPlan> {
    match own_node::<Cover>(&plan) {
        Some(cover) => Transformed::yes(cover.input.clone()),
        None => Transformed::no(plan),
    }
}

/// The rows of its input. Filters, projections and limits pass through.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Cover {
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Cover {
    fn over(input: LogicalPlan) -> Result<Self> {
        Ok(Self { schema: without_dependencies(input.schema())?, input })
    }
}

impl PartialOrd for Cover {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.input.partial_cmp(&other.input)
    }
}

impl UserDefinedLogicalNodeCore for Cover {
    fn name(&self) -> &str {
        "Cover"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        HashSet::new()
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cover")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::over(only_input(inputs)?)
    }
}
