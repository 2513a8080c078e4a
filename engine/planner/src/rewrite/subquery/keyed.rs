//! Computes a correlated subquery for all outer values at once.
//!
//! Each outer value that the subquery uses becomes a column, a key, carried up from the leaves.
//! Every operator then works within each key: an aggregate also groups by the keys, and a limit
//! counts rows for each. See Neumann and Kemper, "Unnesting Arbitrary Queries".
//!
//! The keys come from the distinct outer values, the domain. Where a filter equates them all with
//! inner values, those serve instead, and the outer rows are read only once.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{DFSchema, NullEquality};
use datafusion::error::{DataFusionError, Result};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, DistinctOn, Expr, ExprSchemable, Filter, Join, JoinType, Limit,
    LogicalPlan, Operator, Projection, Sort, SortExpr, SubqueryAlias, Union, Window, cast, lit,
};
use skein_api::{Error, to_datafusion};

use super::reference::{inline, is_correlated, outer_value, outer_values, replace_outer};
use crate::rewrite::build::{Names, columns, filter, join, map_named, named_as, project, same, with_input};

/// A plan with all the columns of the one that it stands for, and the keys.
pub(super) struct Keyed {
    pub(super) plan: LogicalPlan,
    pub(super) keys: Vec<Expr>,
}

/// The outer values that one subquery uses.
pub(super) struct Keys<'a> {
    names: &'a Names,
    outer: &'a LogicalPlan,
    pub(super) values: Vec<Expr>,
    /// The values again, once for each use.
    uses: Vec<Expr>,
    /// Whether the domain was needed. Until it is, no key is NULL.
    pub(super) reads_outer: bool,
}

impl<'a> Keys<'a> {
    pub(super) fn of(subquery: &LogicalPlan, outer: &'a LogicalPlan, names: &'a Names) -> Result<Self> {
        let uses = outer_values(subquery, outer.schema())?;
        let first_uses =
            uses.iter().enumerate().filter(|(position, value)| !uses[..*position].contains(value));
        let values = first_uses.map(|(_, value)| value.clone()).collect();
        Ok(Self { names, outer, values, uses, reads_outer: false })
    }

    /// The conditions that two sets of keys are for the same outer values.
    pub(super) fn equate(&self, left: &[Expr], right: &[Expr]) -> Vec<Expr> {
        let equal = if self.reads_outer { same } else { Expr::eq };
        left.iter().zip(right).map(|(left, right)| equal(left.clone(), right.clone())).collect()
    }

    pub(super) fn add_to(&mut self, plan: &LogicalPlan) -> Result<Keyed> {
        if self.values.is_empty() {
            return Ok(Keyed { plan: plan.clone(), keys: Vec::new() });
        }
        if !self.is_used_in(plan)? {
            let domain = self.domain()?;
            return Ok(Keyed {
                plan: join(domain.plan, JoinType::Inner, plan.clone(), Vec::new())?,
                ..domain
            });
        }
        match plan {
            LogicalPlan::Filter(filter) => match self.equated_by(filter)? {
                Some(keyed) => Ok(keyed),
                None => self.row_by_row(plan, &filter.input),
            },
            LogicalPlan::Sort(Sort { input, fetch: None, .. }) => self.row_by_row(plan, input),
            LogicalPlan::Unnest(unnest) => self.row_by_row(plan, &unnest.input),
            LogicalPlan::Projection(select) => {
                let input = self.add_to(&select.input)?;
                let values = self.bind_all(&select.expr, &input.keys)?;
                self.project(input, plan, values)
            }
            LogicalPlan::SubqueryAlias(alias) => {
                let input = self.add_to(&alias.input)?;
                self.project(input, plan, columns(alias.input.schema()))
            }
            LogicalPlan::Distinct(Distinct::All(rows)) => {
                let input = self.add_to(rows)?;
                let Keyed { plan, keys } = self.project(input, plan, columns(rows.schema()))?;
                Ok(Keyed { plan: LogicalPlan::Distinct(Distinct::All(Arc::new(plan))), keys })
            }
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                self.add_to(&self.without_distinct_on(distinct)?)
            }
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
                self.total(plan, aggregate)
            }
            LogicalPlan::Aggregate(aggregate) => self.group(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Join(join) => self.join(plan, join),
            LogicalPlan::Union(union) => self.union(plan, union),
            LogicalPlan::RecursiveQuery(_) => refuse("WITH RECURSIVE"),
            _ => refuse("this kind of subquery"),
        }
    }

    fn is_used_in(&self, plan: &LogicalPlan) -> Result<bool> {
        is_correlated(plan, self.outer.schema())
    }

    fn domain(&mut self) -> Result<Keyed> {
        self.reads_outer = true;
        let (values, keys) = self.name_keys(self.values.clone());
        let plan = LogicalPlan::Distinct(Distinct::All(Arc::new(project(self.outer.clone(), values)?)));
        Ok(Keyed { plan, keys })
    }

    fn name_keys(&self, keys: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
        keys.into_iter().map(|key| self.names.name("key", key)).unzip()
    }

    /// Puts the keys in the places of the outer values.
    fn bind(&self, expr: Expr, keys: &[Expr]) -> Result<Expr> {
        replace_outer(expr, self.outer.schema(), |value| {
            self.values.iter().zip(keys).find(|(own, _)| **own == value).map_or(value, |(_, key)| key.clone())
        })
    }

    fn bind_all(&self, exprs: &[Expr], keys: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.bind(expr.clone(), keys)).collect()
    }

    /// Just `values`, named as the columns of `original`, and then the keys.
    fn project(&self, input: Keyed, original: &LogicalPlan, values: Vec<Expr>) -> Result<Keyed> {
        let (named_keys, keys) = self.name_keys(input.keys);
        Ok(Keyed {
            plan: project(input.plan, [named_as(original.schema(), values), named_keys].concat())?,
            keys,
        })
    }

    /// For an operator that passes on the columns that it does not know.
    fn row_by_row(&mut self, plan: &LogicalPlan, input: &LogicalPlan) -> Result<Keyed> {
        let input = self.add_to(input)?;
        let plan = map_named(plan.clone(), |expr| self.bind(expr, &input.keys))?;
        Ok(Keyed { plan: with_input(plan, &input.plan)?, ..input })
    }

    /// A filter over an uncorrelated input, if it equates every key with a value of that input.
    fn equated_by(&self, selection: &Filter) -> Result<Option<Keyed>> {
        if self.is_used_in(&selection.input)? {
            return Ok(None);
        }
        let mut conditions: Vec<Expr> =
            split_conjunction(&selection.predicate).into_iter().cloned().collect();
        let mut keys = Vec::new();
        for value in &self.values {
            let equality = conditions.iter_mut().find_map(|condition| {
                Some((self.inner_equal(value, condition, &selection.input)?, condition))
            });
            let Some((inner, condition)) = equality else { return Ok(None) };
            *condition = inner.clone().is_not_null();
            keys.push(inner);
        }
        let plan = filter(LogicalPlan::clone(&selection.input), self.bind_all(&conditions, &keys)?)?;
        self.project(Keyed { plan, keys }, &selection.input, columns(selection.input.schema())).map(Some)
    }

    /// The other side of `value = inner`, if it can stand for the outer value wherever that is used.
    fn inner_equal(&self, value: &Expr, condition: &Expr, input: &LogicalPlan) -> Option<Expr> {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
        let is_value = |side: &Expr| outer_value(side, self.outer.schema()).as_ref() == Some(value);
        let (_, inner) = [(left, right), (right, left)].into_iter().find(|(side, _)| is_value(side))?;
        let types = [value.get_type(self.outer.schema()).ok()?, inner.get_type(input.schema()).ok()?];
        let is_exact_number = |data_type: &DataType| data_type.is_integer() || data_type.is_decimal();
        let is_only_use = self.uses.iter().filter(|used| *used == value).count() == 1;
        let is_alike = types[0] == types[1]
            || is_only_use && (types.iter().all(is_exact_number) || types.iter().all(DataType::is_string));
        (is_alike && !inner.contains_outer() && !inner.is_volatile()).then(|| Expr::clone(inner))
    }

    /// An aggregate that also groups by the keys, and so has no row for a key that has no input.
    pub(super) fn group(&mut self, aggregate: &Aggregate) -> Result<Keyed> {
        if aggregate.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return refuse("ROLLUP, CUBE or GROUPING SETS");
        }
        let Keyed { plan, keys } = self.add_to(&aggregate.input)?;
        let values =
            self.bind_all(&[aggregate.group_expr.as_slice(), &aggregate.aggr_expr].concat(), &keys)?;
        let mut groups = named_as(&aggregate.schema, values);
        let calls = groups.split_off(aggregate.group_expr.len());
        groups.extend(keys.iter().cloned());
        Ok(Keyed { plan: LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(plan), groups, calls)?), keys })
    }

    /// An aggregate without GROUP BY has a row for every key.
    fn total(&mut self, plan: &LogicalPlan, aggregate: &Aggregate) -> Result<Keyed> {
        let (groups, domain) = (self.group(aggregate)?, self.domain()?);
        let joined = join(domain.plan, JoinType::Left, groups.plan, self.equate(&domain.keys, &groups.keys))?;
        let results = or_empty_results(aggregate, columns(plan.schema()))?;
        self.project(Keyed { plan: joined, ..domain }, plan, results)
    }

    fn window(&mut self, window: &Window) -> Result<Keyed> {
        let Keyed { plan, keys } = self.add_to(&window.input)?;
        let outputs = window.schema.columns().into_iter().skip(window.input.schema().fields().len());
        let mut calls = Vec::new();
        for (call, output) in self.bind_all(&window.window_expr, &keys)?.into_iter().zip(outputs) {
            let mut call = call.unalias();
            if let Expr::WindowFunction(function) = &mut call {
                function.params.partition_by.splice(0..0, keys.iter().cloned());
            }
            calls.push(call.alias(output.name));
        }
        Ok(Keyed { plan: LogicalPlan::Window(Window::try_new(calls, Arc::new(plan))?), keys })
    }

    fn limit(&mut self, limit: &Limit) -> Result<Keyed> {
        let over = |input: Arc<LogicalPlan>| LogicalPlan::Limit(Limit { input, ..limit.clone() });
        let (input, order) = match limit.input.as_ref() {
            // The order may lie beneath these.
            above @ (LogicalPlan::Projection(Projection { input, .. })
            | LogicalPlan::SubqueryAlias(SubqueryAlias { input, .. })) => {
                return self.add_to(&with_input(above.clone(), &over(Arc::clone(input)))?);
            }
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                return self.add_to(&over(Arc::new(self.without_distinct_on(distinct)?)));
            }
            LogicalPlan::Sort(Sort { input, expr, fetch: None }) => (input, expr.as_slice()),
            _ => (&limit.input, [].as_slice()),
        };
        let Keyed { plan, keys } = self.add_to(input)?;
        let order = order.iter().map(|key| Ok(key.with_expr(self.bind(key.expr.clone(), &keys)?)));
        let (plan, row) = self.names.number(plan, keys.clone(), order.collect::<Result<_>>()?)?;
        let count = |count: &Option<Box<Expr>>, default: i64| match count {
            Some(count) => {
                let count = cast(self.bind(Expr::clone(count), &keys)?, DataType::Int64);
                Ok::<_, DataFusionError>(coalesce(vec![count, lit(default)]))
            }
            None => Ok(lit(default)),
        };
        let (skip, fetch) = (count(&limit.skip, 0)?, count(&limit.fetch, i64::MAX)?);
        Ok(Keyed { plan: filter(plan, vec![row.clone().gt(skip.clone()), (row - skip).lt_eq(fetch)])?, keys })
    }

    fn without_distinct_on(&self, distinct: &DistinctOn) -> Result<LogicalPlan> {
        let order: Vec<SortExpr> = distinct.sort_expr.clone().unwrap_or_default();
        let input = LogicalPlan::clone(&distinct.input);
        let (plan, row) = self.names.number(input, distinct.on_expr.clone(), order.clone())?;
        let mut firsts = filter(plan, vec![row.eq(lit(1_i64))])?;
        if !order.is_empty() {
            firsts = LogicalPlan::Sort(Sort { expr: order, input: Arc::new(firsts), fetch: None });
        }
        project(firsts, named_as(&distinct.schema, distinct.select_expr.clone()))
    }

    fn join(&mut self, plan: &LogicalPlan, original: &Join) -> Result<Keyed> {
        let kind = original.join_type;
        // A side needs keys if it uses them, or if its rows are kept without a match.
        let right_has_keys =
            self.is_used_in(&original.right)? || matches!(kind, JoinType::Right | JoinType::Full);
        let left_has_keys = self.is_used_in(&original.left)?
            || !(right_has_keys && matches!(kind, JoinType::Inner | JoinType::Right));
        let mut side = |side: &LogicalPlan, has_keys| match has_keys {
            true => self.add_to(side),
            false => Ok(Keyed { plan: side.clone(), keys: Vec::new() }),
        };
        let (left, right) = (side(&original.left, left_has_keys)?, side(&original.right, right_has_keys)?);

        let equal = if original.null_equality == NullEquality::NullEqualsNull { same } else { Expr::eq };
        let on = original.on.iter().map(|(left, right)| equal(left.clone(), right.clone()));
        let on: Vec<Expr> = on.chain(original.filter.clone()).collect();
        let mut conditions = self.bind_all(&on, if left_has_keys { &left.keys } else { &right.keys })?;
        conditions.extend(self.equate(&left.keys, &right.keys));
        let keys = match kind {
            JoinType::Full => left
                .keys
                .into_iter()
                .zip(right.keys)
                .map(|keys| coalesce(<[_; 2]>::from(keys).into()))
                .collect(),
            _ if kind == JoinType::Right || !left_has_keys => right.keys,
            _ => left.keys,
        };
        let mut values = columns(plan.schema());
        let joined = if kind == JoinType::LeftMark {
            // The mark is named for the qualifier of the right side, which must have just one.
            let inner = columns(right.plan.schema());
            let isolated = self.names.isolate(right.plan.clone(), inner)?;
            let renamed = columns(isolated.schema());
            let restated = |on| inline(on, right.plan.schema(), &renamed, &DFSchema::empty());
            let joined =
                join(left.plan, kind, isolated, conditions.iter().map(restated).collect::<Result<_>>()?)?;
            values.pop();
            values.extend(columns(joined.schema()).pop());
            joined
        } else {
            join(left.plan, kind, right.plan, conditions)?
        };
        self.project(Keyed { plan: joined, keys }, plan, values)
    }

    fn union(&mut self, plan: &LogicalPlan, union: &Union) -> Result<Keyed> {
        let names: Vec<String> = self.values.iter().map(|_| self.names.fresh("key")).collect();
        let mut inputs = Vec::new();
        for input in &union.inputs {
            let keyed = self.add_to(input)?;
            let mut values = named_as(plan.schema(), columns(input.schema()));
            values.extend(keyed.keys.into_iter().zip(&names).map(|(key, name)| key.alias(name)));
            inputs.push(Arc::new(project(keyed.plan, values)?));
        }
        let united = LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?);
        let mut values = columns(united.schema());
        let keys = values.split_off(plan.schema().fields().len());
        self.project(Keyed { plan: united, keys }, plan, values)
    }
}

/// The results of an aggregate that has been outer-joined: for no rows, a count is 0 and not NULL.
pub(super) fn or_empty_results(aggregate: &Aggregate, results: Vec<Expr>) -> Result<Vec<Expr>> {
    let calls = aggregate.aggr_expr.iter().zip(aggregate.schema.fields());
    let or_empty = |((call, field), result): ((&Expr, &FieldRef), Expr)| {
        let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else { return Ok(result) };
        let empty = call.func.default_value(field.data_type())?;
        Ok(if empty.is_null() { result } else { coalesce(vec![result, lit(empty)]) })
    };
    calls.zip(results).map(or_empty).collect()
}

fn refuse(what: &str) -> Result<Keyed> {
    Err(to_datafusion(
        Error::unsupported(format!("{what} cannot use a column of an outer query"))
            .with_hint("Compute it for all rows, and join to the result."),
    ))
}
