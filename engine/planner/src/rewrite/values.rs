//! Lets a row of VALUES hold a subquery or an outer column.
//!
//! DataFusion evaluates VALUES as it plans. A row that needs data becomes a SELECT of its own.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, Values};

use super::build::{Names, named_as, project};
use super::subquery::{has_subquery, join_subqueries};

pub(super) fn compute_rows(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let needs_data = |row: &Vec<Expr>| row.iter().any(|value| has_subquery(value) || value.contains_outer());
    let Values { schema, values } = match plan {
        LogicalPlan::Values(values) if values.values.iter().any(needs_data) => values,
        other => return Ok(other),
    };
    let mut parts = Vec::new();
    for rows in values.chunk_by(|row, next| !needs_data(row) && !needs_data(next)) {
        parts.push(match rows {
            [row] => {
                let row = project(LogicalPlanBuilder::empty(true).build()?, named_as(&schema, row.clone()))?;
                join_subqueries(row, names)?
            }
            _ => LogicalPlan::Values(Values { schema: Arc::clone(&schema), values: rows.to_vec() }),
        });
    }
    Ok(match <[_; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => {
            LogicalPlan::Union(Union::try_new_with_loose_types(parts.into_iter().map(Arc::new).collect())?)
        }
    })
}
