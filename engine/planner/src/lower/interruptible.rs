//! Makes joins stop when their statement is cancelled.
//!
//! A task can be stopped only when it yields, and DataFusion yields only as it takes input. A join
//! may work for hours on the input that it already has. So each join yields as it gives output, and
//! its filter, which may discard all that output, checks for cancellation itself.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder,
};
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use skein_api::{Error, to_datafusion};
use tokio_util::sync::CancellationToken;

/// Each wrapper takes one of tokio's 128 turns before it polls its input. With that many over one
/// another, a task would yield for ever and never reach the lowest.
const MAX_NESTED: usize = 64;

pub(crate) fn interruptible(
    plan: Arc<dyn ExecutionPlan>,
    cancellation: &CancellationToken,
) -> Result<Arc<dyn ExecutionPlan>> {
    let checked = |filter: Option<&JoinFilter>| {
        filter.map(|filter| {
            let condition = UnlessCancelled {
                inner: Arc::clone(filter.expression()),
                cancellation: cancellation.clone(),
            };
            JoinFilter::new(
                Arc::new(condition),
                filter.column_indices().to_vec(),
                Arc::clone(filter.schema()),
            )
        })
    };
    let rewritten = plan.transform_up(|node| {
        let node: Arc<dyn ExecutionPlan> = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            join.builder().with_filter(checked(join.filter())).build_exec()?
        } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
            Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(checked(join.filter())).build()?)
        } else if node.is::<CrossJoinExec>() || node.is::<RecursiveQueryExec>() {
            node
        } else {
            return Ok(Transformed::no(node));
        };
        let has_room = nested(&node) < MAX_NESTED;
        Ok(Transformed::yes(if has_room { Arc::new(CooperativeExec::new(node)) } else { node }))
    });
    rewritten.map(|plan| plan.data)
}

fn nested(plan: &Arc<dyn ExecutionPlan>) -> usize {
    usize::from(plan.is::<CooperativeExec>()) + plan.children().into_iter().map(nested).max().unwrap_or(0)
}

#[derive(Debug)]
struct UnlessCancelled {
    inner: Arc<dyn PhysicalExpr>,
    cancellation: CancellationToken,
}

impl PhysicalExpr for UnlessCancelled {
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        if self.cancellation.is_cancelled() {
            return Err(to_datafusion(Error::statement_cancelled()));
        }
        self.inner.evaluate(batch)
    }

    fn return_field(&self, input: &Schema) -> Result<FieldRef> {
        self.inner.return_field(input)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        vec![&self.inner]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        let inner =
            children.pop().ok_or_else(|| internal_datafusion_err!("a join filter lost its condition"))?;
        Ok(Arc::new(Self { inner, cancellation: self.cancellation.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt_sql(f)
    }
}

impl fmt::Display for UnlessCancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl PartialEq for UnlessCancelled {
    fn eq(&self, other: &Self) -> bool {
        *self.inner == *other.inner
    }
}

impl Eq for UnlessCancelled {}

impl Hash for UnlessCancelled {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.inner.hash(state);
    }
}
