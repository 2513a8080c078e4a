//! Makes INTERSECT ALL and EXCEPT ALL count duplicates.
//!
//! DataFusion plans them as a semi or anti join, in which one row matches any number of its like.
//! With the copies of each row numbered on both sides, the nth matches only the nth.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::error::Result;
use datafusion::logical_expr::{Distinct, JoinType, LogicalPlan};

use super::build::{Names, columns, restore};

pub(super) fn count_duplicates(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    match plan {
        // Nothing else in a bound plan is such a join. Without ALL, its left side is distinct.
        LogicalPlan::Join(mut join)
            if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && join.null_equality == NullEquality::NullEqualsNull
                && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_))) =>
        {
            let number = |side: &LogicalPlan| names.number(side.clone(), columns(side.schema()), Vec::new());
            let ((left, left_copy), (right, right_copy)) = (number(&join.left)?, number(&join.right)?);
            (join.left, join.right) = (Arc::new(left), Arc::new(right));
            join.on.push((left_copy, right_copy));
            let schema = Arc::clone(&join.schema);
            restore(LogicalPlan::Join(join).recompute_schema()?, &schema)
        }
        other => Ok(other),
    }
}
