//! Holds to the memory limit the operators that DataFusion does not.
//!
//! ```text
//! join       reads the side that a join holds, and runs DataFusion's join if that fits
//!   held       those rows, and the memory that joining them will take
//!   in_parts   if it does not fit: both sides go to disk by key, and are joined a part at a time
//!   disk       rows in temporary files
//!   supplied   how DataFusion's join is handed rows that were read already
//! metered    counts what a window function or `array_agg` gathers
//! ```
//!
//! Sorts and aggregates spill by themselves, except for a sort with a limit. If that is large, it becomes a whole sort.

mod disk;
mod held;
mod in_parts;
mod join;
mod metered;
mod supplied;

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::stream::BoxStream;

pub(crate) use self::disk::{Disk, Part};
use self::join::SpillingJoinExec;
use self::metered::MeteredExec;
use crate::operators::Plan;

/// A guess, with what a sort keeps beside the value.
const VALUE_BYTES: usize = 64;

type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(crate) fn is_join(node: &Plan) -> bool {
    node.is::<HashJoinExec>() || node.is::<NestedLoopJoinExec>() || node.is::<CrossJoinExec>()
}

/// The last rewrite of a plan, since it hides what kind of operator a join is.
pub(crate) fn within_memory(plan: Plan, pool: &dyn MemoryPool) -> Result<Plan> {
    let bound = |node: Plan| {
        Ok(if is_join(&node) {
            Transformed::yes(SpillingJoinExec::around(node))
        } else if let Some(metered) = MeteredExec::under(&node)? {
            Transformed::yes(metered)
        } else if let Some(sort) = node.downcast_ref::<SortExec>()
            && let Some(rows) = sort.fetch().filter(|rows| is_too_many_to_keep(*rows, sort, pool))
        {
            let whole = SortExec::new(sort.expr().clone(), Arc::clone(sort.input()));
            let whole = Arc::new(whole.with_preserve_partitioning(sort.preserve_partitioning()));
            Transformed::yes(Arc::new(LocalLimitExec::new(whole, rows)) as Plan)
        } else {
            Transformed::no(node)
        })
    };
    plan.transform_up(bound).data()
}

/// A sort with a limit keeps its best rows in memory, and cannot spill them.
fn is_too_many_to_keep(rows: usize, sort: &SortExec, pool: &dyn MemoryPool) -> bool {
    let row_bytes = sort.schema().fields().len().saturating_mul(VALUE_BYTES);
    let bytes =
        rows.saturating_mul(row_bytes).saturating_mul(sort.properties().partitioning.partition_count());
    matches!(pool.memory_limit(), MemoryLimit::Finite(limit) if bytes > limit / 8)
}
