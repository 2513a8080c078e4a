//! Operators that do the work of DataFusion's faster, and that only [`crate::optimise`] puts in a plan.

mod compact_text;
mod gather_keys;
mod key_set;
mod packed_groups;
mod pre_aggregate;
mod sieve;
mod sieve_exec;
mod text_codes;

use std::sync::Arc;

use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;

pub(crate) use self::compact_text::CompactTextExec;
pub(crate) use self::gather_keys::{GatherKeysExec, KeyFilter};
pub(crate) use self::pre_aggregate::PreAggregateExec;
pub(crate) use self::sieve_exec::SieveExec;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Expression = Arc<dyn PhysicalExpr>;

/// The same expression over other columns. `column` is given the position of each that it uses.
pub(crate) fn renumber(
    expression: &Expression,
    column: impl Fn(usize) -> Option<Column>,
) -> Result<Expression> {
    let renumbered = Arc::clone(expression).transform_up(|part| {
        let Some(old) = part.downcast_ref::<Column>() else { return Ok(Transformed::no(part)) };
        let new = column(old.index()).ok_or_else(|| internal_datafusion_err!("column {old} was lost"))?;
        Ok(Transformed::yes(Arc::new(new)))
    });
    renumbered.data()
}

/// Of a logical node or an operator that has just one.
pub(crate) fn only_input<T>(mut inputs: Vec<T>) -> Result<T> {
    inputs.pop().ok_or_else(|| internal_datafusion_err!("an operator has no input"))
}
