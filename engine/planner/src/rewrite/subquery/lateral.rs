//! Lateral joins, and the subqueries that can be computed right on top of the outer rows.

use std::sync::Arc;

use datafusion::common::{Column, NullHandling, UnnestOptions, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Unnest, lit};
use skein_api::{Error, FieldPath, to_datafusion};

use super::keyed::or_empty_results;
use super::outer::Outer;
use super::reference::inline;
use crate::rewrite::build::{columns, filter, named_as, project};

/// Whether a subquery has exactly one row, whatever the outer row is.
pub(super) fn has_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::Projection(select) => !is_volatile(&select.expr) && has_one_row(&select.input),
        LogicalPlan::SubqueryAlias(alias) => has_one_row(&alias.input),
        _ => false,
    }
}

/// Whether a subquery is the elements of one row's lists, or fields of them, and nothing else.
fn only_unnests(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Unnest(unnest) => {
            unnest.list_type_columns.len() == unnest.input.schema().fields().len()
                && unnest.options.recursions.is_empty()
                && has_one_row(&unnest.input)
        }
        LogicalPlan::Projection(select) => {
            select.expr.iter().all(|expr| FieldPath::of(&expr.clone().unalias()).is_some())
                && only_unnests(&select.input)
        }
        LogicalPlan::SubqueryAlias(alias) => only_unnests(&alias.input),
        _ => false,
    }
}

fn is_volatile(exprs: &[Expr]) -> bool {
    exprs.iter().any(Expr::is_volatile)
}

impl Outer<'_> {
    pub(super) fn join_lateral(
        &mut self,
        kind: JoinType,
        item: &LogicalPlan,
        on: Option<Expr>,
    ) -> Result<()> {
        let on: Vec<Expr> = on.into_iter().filter(|on| *on != lit(true)).collect();
        let is_in_place = has_one_row(item) || only_unnests(item);
        let values = match kind {
            JoinType::Inner if is_in_place => self.extend(item)?,
            JoinType::Inner => {
                let rows = self.rows(item)?;
                let values = rows.values.clone();
                self.join(kind, rows)?;
                values
            }
            JoinType::Left if is_in_place && on.is_empty() => {
                self.extend_with(item, NullHandling::PreserveAndExpandEmpty)?
            }
            JoinType::Left => {
                let mut rows = self.keyed_rows(item, |keys| keys.add_to(item))?;
                let values = rows.values.clone();
                for on in &on {
                    rows.conditions.push(inline(on, item.schema(), &values, self.input.schema())?);
                }
                self.join(kind, rows)?;
                values
            }
            _ => {
                return Err(to_datafusion(
                    Error::invalid("the right side of a RIGHT or FULL JOIN cannot use columns of the left")
                        .with_hint("Use INNER or LEFT JOIN."),
                ));
            }
        };
        let joined = [columns(self.input.schema()), named_as(item.schema(), values)].concat();
        let after = if kind == JoinType::Inner { on } else { Vec::new() };
        self.plan = filter(project(self.plan.clone(), joined)?, after)?;
        Ok(())
    }

    /// Computes a subquery that has one row, or that only unnests, and returns its columns.
    pub(super) fn extend(&mut self, subquery: &LogicalPlan) -> Result<Vec<Expr>> {
        self.extend_with(subquery, NullHandling::Drop)
    }

    /// `empty_lists` says what becomes of an outer row with nothing to unnest.
    fn extend_with(&mut self, subquery: &LogicalPlan, empty_lists: NullHandling) -> Result<Vec<Expr>> {
        match subquery {
            LogicalPlan::EmptyRelation(_) => Ok(Vec::new()),
            LogicalPlan::SubqueryAlias(alias) => self.extend_with(&alias.input, empty_lists),
            LogicalPlan::Projection(select) => {
                let values = self.extend_with(&select.input, empty_lists)?;
                let inlined = |expr| inline(expr, select.input.schema(), &values, self.input.schema());
                select.expr.iter().map(inlined).collect()
            }
            LogicalPlan::Aggregate(aggregate) => {
                let rows = self.keyed_rows(subquery, |keys| keys.group(aggregate))?;
                let results = or_empty_results(aggregate, rows.values.clone())?;
                self.join(JoinType::Left, rows)?;
                Ok(results)
            }
            LogicalPlan::Unnest(unnest) => {
                let lists =
                    self.extend(&unnest.input)?.into_iter().map(|list| self.names.name("element", list));
                let (lists, elements): (Vec<_>, Vec<_>) = lists.unzip();
                let input = project(self.plan.clone(), [columns(self.plan.schema()), lists].concat())?;
                let unnested: Vec<Column> = elements.iter().filter_map(Expr::try_as_col).cloned().collect();
                let options = UnnestOptions::new().with_null_handling(empty_lists);
                self.plan = LogicalPlan::Unnest(Unnest::try_new(Arc::new(input), unnested, options)?);
                Ok(elements)
            }
            other => internal_err!("{} cannot be computed in place", other.display()),
        }
    }
}
