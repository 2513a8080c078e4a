//! Checking that a stage would reach a worker unchanged.

use std::sync::Arc;

use datafusion::common::not_impl_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, displayable};
use datafusion_distributed::{DistributedLeafExec, NetworkBoundaryExt};
use skein_api::{BatchStream, Error, ReadContext, Split, SplitReader};

use super::stages::replace_leaves;
use crate::{Plan, codec};

/// A worker knows nothing of the order or the constants of the rows that it is sent, and some
/// operators cannot be built without.
pub(super) fn check_round_trip(stage: &Plan, task: &TaskContext) -> Result<()> {
    let sent = replace_leaves(Arc::clone(stage), |node| {
        if !node.is_network_boundary() {
            return Ok(node.downcast_ref().map(DistributedLeafExec::original).cloned());
        }
        let partitioning = node.output_partitioning();
        let rows = Arc::new(EmptyExec::new(node.schema()).with_partitions(partitioning.partition_count()));
        Ok(Some(Arc::new(RepartitionExec::try_new(rows, partitioning.clone())?) as _))
    })?;
    let received =
        codec::decode(&codec::encode(Arc::clone(&sent))?, task, Box::new(|_| Ok(Arc::new(Unread))))?;
    // A window would find that out only as it ran.
    received.apply(|node| {
        let keys = node.downcast_ref().map(BoundedWindowAggExec::partition_by_sort_keys);
        keys.or_else(|| node.downcast_ref().map(WindowAggExec::partition_by_sort_keys)).transpose()?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    let lines = |plan: &Plan| displayable(plan.as_ref()).indent(true).to_string();
    let (before, after) = (lines(&sent), lines(&received));
    match before.lines().zip(after.lines()).find(|(before, after)| before != after) {
        None if sent.schema() == received.schema() => Ok(()),
        None => not_impl_err!("its columns would change on the way"),
        Some((line, _)) => {
            not_impl_err!("{} would change on the way", line.trim().split(':').next().unwrap_or_default())
        }
    }
}

struct Unread;

impl SplitReader for Unread {
    fn read(&self, _: Vec<Split>, _: ReadContext) -> skein_api::Result<BatchStream> {
        Err(Error::internal("a plan that was only to be checked was run"))
    }
}
