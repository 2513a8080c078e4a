//! Joins subqueries to the rows that they are evaluated for.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, first_value};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Distinct, Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, lit, scalar_subquery,
    when,
};
use skein_api::{Error, to_datafusion};

use super::keyed::{Keyed, Keys};
use super::lateral::has_one_row;
use super::reference::{inline, is_correlated, outer_columns};
use super::single_value::single_value;
use crate::rewrite::build::{Names, columns, filter, join, project};
use crate::rewrite::opaque::opaque;
use crate::rewrite::shared::{is_repeatable, share};

/// The input of an operator that has subqueries.
pub(super) struct Outer<'a> {
    pub(super) names: &'a Names,
    /// As it was given.
    pub(super) input: LogicalPlan,
    /// With the subqueries joined so far.
    pub(super) plan: LogicalPlan,
    /// Whether a subquery reads `input` too, to learn which values to run for.
    is_read_twice: bool,
}

/// A subquery ready to join. For each outer row, it has the rows of `plan` that meet `conditions`.
pub(super) struct Rows {
    pub(super) plan: LogicalPlan,
    pub(super) conditions: Vec<Expr>,
    /// The subquery's columns. Like the conditions, they may use both sides of the join.
    pub(super) values: Vec<Expr>,
}

/// `operand op ANY (subquery)`, or its negation. IN and ALL are both of this form.
struct Any {
    operand: Expr,
    op: Operator,
    subquery: Arc<LogicalPlan>,
    negated: bool,
}

impl Any {
    fn of(expr: &Expr) -> Option<Self> {
        let (operand, op, subquery, negated) = match expr {
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                (expr, Operator::Eq, subquery, *negated)
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match quantifier {
                SetQuantifier::Any => (expr, *op, subquery, false),
                SetQuantifier::All => (expr, op.negate()?, subquery, true),
            },
            _ => return None,
        };
        Some(Self { operand: Expr::clone(operand), op, subquery: Arc::clone(&subquery.subquery), negated })
    }
}

impl<'a> Outer<'a> {
    /// Returns the input with all that `work` joined to it, and what `work` returned.
    pub(super) fn over<T>(
        input: LogicalPlan,
        names: &'a Names,
        work: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(LogicalPlan, T)> {
        let start = |input: LogicalPlan| Self { names, plan: input.clone(), input, is_read_twice: false };
        let mut outer = start(input);
        let mut outcome = work(&mut outer)?;
        if outer.is_read_twice && !is_repeatable(&outer.input)? {
            outer = start(share(outer.input, names.fresh("rows"))?);
            outcome = work(&mut outer)?;
        }
        Ok((outer.plan, outcome))
    }

    /// Keeps the rows for which a condition is true.
    pub(super) fn keep(&mut self, condition: Expr) -> Result<()> {
        let (test, inverted) = match &condition {
            Expr::Not(test) => (test.as_ref(), true),
            test => (test, false),
        };
        if let Expr::Exists(Exists { subquery, negated }) = test
            && !outer_columns(&subquery.subquery)?.is_empty()
        {
            let rows = self.rows(&subquery.subquery)?;
            return self
                .join(if *negated == inverted { JoinType::LeftSemi } else { JoinType::LeftAnti }, rows);
        }
        if let Some(mut any) = Any::of(test) {
            any.operand = self.evaluate(any.operand)?;
            if any.negated == inverted {
                let matches = self.matches(&any)?;
                return self.join(JoinType::LeftSemi, matches);
            }
            let (matches, unknowns) = self.matches_and_unknowns(any)?;
            self.join(JoinType::LeftAnti, matches)?;
            return self.join(JoinType::LeftAnti, unknowns);
        }
        let condition = self.evaluate(condition)?;
        self.plan = filter(self.plan.clone(), vec![condition])?;
        Ok(())
    }

    /// Joins the subqueries of an expression, and returns it with their results in their places.
    pub(super) fn evaluate(&mut self, expr: Expr) -> Result<Expr> {
        let evaluated = expr.transform_up(|expr| {
            let (value, negated) = match (Any::of(&expr), &expr) {
                (Some(any @ Any { negated, .. }), _) => (self.any(any)?, negated),
                (_, Expr::Exists(exists)) => (self.exists(&exists.subquery.subquery)?, exists.negated),
                (_, Expr::ScalarSubquery(scalar)) => (self.scalar(&scalar.subquery)?, false),
                (_, Expr::SetComparison(test)) => {
                    let message = format!("{} ALL (subquery) is not supported", test.op);
                    return Err(to_datafusion(Error::unsupported(message).with_hint("Use NOT EXISTS.")));
                }
                _ => return Ok(Transformed::no(expr)),
            };
            Ok(Transformed::yes(if negated { !value } else { value }))
        });
        evaluated.map(|expr| expr.data)
    }

    fn exists(&mut self, subquery: &LogicalPlan) -> Result<Expr> {
        if outer_columns(subquery)?.is_empty() {
            let first = LogicalPlanBuilder::from(subquery.clone()).limit(0, Some(1))?;
            let counted = first.aggregate(Vec::<Expr>::new(), [count(lit(1))])?.build()?;
            return Ok(scalar_subquery(Arc::new(counted)).gt(lit(0_i64)));
        }
        let rows = self.rows(subquery)?;
        self.mark(rows)
    }

    fn scalar(&mut self, subquery: &LogicalPlan) -> Result<Expr> {
        if outer_columns(subquery)?.is_empty() {
            // DataFusion would take a subquery with no rows to be as little NULL as its column is.
            let value = last(columns(subquery.schema()))?;
            let value = if has_one_row(subquery) { value } else { opaque(value, self.names) };
            return Ok(scalar_subquery(Arc::new(project(subquery.clone(), vec![value])?)));
        }
        if has_one_row(subquery) {
            return last(self.extend(subquery)?);
        }
        let calls = [count(lit(1)), first_value(last(columns(subquery.schema()))?, Vec::new())];
        let calls = calls.map(|call| call.alias(self.names.fresh("value")));
        let summary =
            LogicalPlanBuilder::from(subquery.clone()).aggregate(Vec::<Expr>::new(), calls)?.build()?;
        let mut results = self.extend(&summary)?;
        let value = last(results.split_off(1))?;
        Ok(single_value(value, last(results)?))
    }

    /// True if a row matches, else NULL if a comparison is NULL, else false.
    fn any(&mut self, any: Any) -> Result<Expr> {
        let (matches, unknowns) = self.matches_and_unknowns(any)?;
        let (is_matched, is_unknown) = (self.mark(matches)?, self.mark(unknowns)?);
        when(is_matched, lit(true)).when(is_unknown, lit(ScalarValue::Boolean(None))).otherwise(lit(false))
    }

    fn matches(&mut self, any: &Any) -> Result<Rows> {
        let mut rows = self.rows(&any.subquery)?;
        rows.conditions.push(binary_expr(any.operand.clone(), any.op, last(rows.values.clone())?));
        Ok(rows)
    }

    /// The rows whose comparison is true, and those whose comparison is NULL. They are joined
    /// apart, since an equality can be hashed only while it stands alone.
    fn matches_and_unknowns(&mut self, mut any: Any) -> Result<(Rows, Rows)> {
        let subquery = share(Arc::unwrap_or_clone(any.subquery), self.names.fresh("rows"))?;
        let (is_null, _) = self.names.name("is_null", last(columns(subquery.schema()))?.is_null());
        let mut nulls = project(subquery.clone(), vec![is_null])?;
        if !is_correlated(&nulls, self.input.schema())? {
            nulls = LogicalPlan::Distinct(Distinct::All(Arc::new(nulls)));
        }
        let mut unknowns = self.rows(&nulls)?;
        unknowns.conditions.push(any.operand.clone().is_null().or(last(unknowns.values.clone())?));
        any.subquery = Arc::new(subquery);
        Ok((self.matches(&any)?, unknowns))
    }

    /// A new column that says whether each outer row has any of `rows`.
    fn mark(&mut self, rows: Rows) -> Result<Expr> {
        self.join(JoinType::LeftMark, rows)?;
        let mut values = columns(self.plan.schema());
        let mark = last(values.split_off(values.len().saturating_sub(1)))?;
        let (mark, column) = self.names.name("exists", mark);
        values.push(mark);
        self.plan = project(self.plan.clone(), values)?;
        Ok(column)
    }

    pub(super) fn join(&mut self, kind: JoinType, rows: Rows) -> Result<()> {
        self.plan = join(self.plan.clone(), kind, rows.plan, rows.conditions)?;
        Ok(())
    }

    /// Lifts the filters and projections at the top of a subquery into the join. Most subqueries use
    /// the outer row nowhere else.
    pub(super) fn rows(&mut self, subquery: &LogicalPlan) -> Result<Rows> {
        let outer = Arc::clone(self.input.schema());
        let can_lift =
            is_correlated(subquery, &outer)? && !subquery.expressions().iter().any(Expr::is_volatile);
        match subquery {
            LogicalPlan::SubqueryAlias(alias) if can_lift => self.rows(&alias.input),
            LogicalPlan::Sort(sort) if can_lift && sort.fetch.is_none() => self.rows(&sort.input),
            LogicalPlan::Projection(select) if can_lift => {
                let rows = self.rows(&select.input)?;
                let values =
                    select.expr.iter().map(|expr| inline(expr, select.input.schema(), &rows.values, &outer));
                Ok(Rows { values: values.collect::<Result<_>>()?, ..rows })
            }
            LogicalPlan::Filter(filter) if can_lift => {
                let mut rows = self.rows(&filter.input)?;
                for condition in split_conjunction(&filter.predicate) {
                    rows.conditions.push(inline(condition, filter.input.schema(), &rows.values, &outer)?);
                }
                Ok(rows)
            }
            _ => self.keyed_rows(subquery, |keys| keys.add_to(subquery)),
        }
    }

    /// The rows of a subquery as `compute` keys them. Its values are plain columns.
    pub(super) fn keyed_rows(
        &mut self,
        subquery: &LogicalPlan,
        compute: impl FnOnce(&mut Keys) -> Result<Keyed>,
    ) -> Result<Rows> {
        let mut keys = Keys::of(subquery, &self.input, self.names)?;
        let keyed = compute(&mut keys)?;
        let plan = self.names.isolate(keyed.plan, [columns(subquery.schema()), keyed.keys].concat())?;
        let mut values = columns(plan.schema());
        let conditions = keys.equate(&keys.values, &values.split_off(subquery.schema().fields().len()));
        self.is_read_twice |= keys.reads_outer;
        Ok(Rows { plan, conditions, values })
    }
}

fn last(mut values: Vec<Expr>) -> Result<Expr> {
    values.pop().ok_or_else(|| internal_datafusion_err!("a subquery has no column"))
}
