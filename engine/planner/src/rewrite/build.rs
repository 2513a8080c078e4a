//! The pieces of plan that the rules are made of.

use std::cell::Cell;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, NullEquality, TableReference};
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Filter, Join, JoinConstraint, JoinType, LogicalPlan, Projection, SortExpr,
    SubqueryAlias, Window, WindowFrame, cast, lit,
};

/// Makes up names that nothing else in the plan has.
#[derive(Default)]
pub(super) struct Names(Cell<usize>);

impl Names {
    pub(super) fn fresh(&self, stem: &str) -> String {
        self.0.set(self.0.get() + 1);
        format!("{}~{}", stem.split('~').next().unwrap_or(stem), self.0.get())
    }

    /// Gives a value a name, and returns it with the column that it will be.
    pub(super) fn name(&self, stem: &str, value: Expr) -> (Expr, Expr) {
        let name = self.fresh(stem);
        (value.alias(&name), Expr::Column(Column::new_unqualified(name)))
    }

    /// Just `values` of a plan, under names that are safe on either side of any join.
    pub(super) fn isolate(&self, plan: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
        let named = values.into_iter().map(|value| {
            let name = self.fresh(value.try_as_col().map_or("value", |column| &column.name));
            value.alias(name)
        });
        let plan = Arc::new(project(plan, named.collect())?);
        SubqueryAlias::try_new(plan, TableReference::bare(self.fresh("subquery")))
            .map(LogicalPlan::SubqueryAlias)
    }

    /// Numbers the rows of each partition from 1, and returns the column that does.
    pub(super) fn number(
        &self,
        plan: LogicalPlan,
        partition: Vec<Expr>,
        order: Vec<SortExpr>,
    ) -> Result<(LogicalPlan, Expr)> {
        let call = row_number().partition_by(partition).order_by(order).window_frame(WindowFrame::new(None));
        let (call, column) = self.name("row", call.build()?);
        Ok((LogicalPlan::Window(Window::try_new(vec![call], Arc::new(plan))?), cast(column, DataType::Int64)))
    }
}

pub(super) fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// Names each value for the column in its position in `schema`.
pub(super) fn named_as(schema: &DFSchema, values: Vec<Expr>) -> Vec<Expr> {
    let named = |(value, column): (Expr, Column)| match value.try_as_col() {
        Some(own) if *own == column => value,
        _ => value.unalias().alias_qualified(column.relation, column.name),
    };
    values.into_iter().zip(schema.columns()).map(named).collect()
}

pub(super) fn project(plan: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(values, Arc::new(plan)).map(LogicalPlan::Projection)
}

/// Drops the columns that a rule added.
pub(super) fn restore(plan: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    if plan.schema().columns() == schema.columns() { Ok(plan) } else { project(plan, columns(schema)) }
}

pub(crate) fn filter(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Filter::try_new(condition, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

pub(super) fn join(
    left: LogicalPlan,
    kind: JoinType,
    right: LogicalPlan,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let condition = conjunction(conditions).or_else(|| (kind != JoinType::Inner).then(|| lit(true)));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Join::try_new(left, right, Vec::new(), condition, kind, JoinConstraint::On, nulls, false)
        .map(LogicalPlan::Join)
}

/// `IS NOT DISTINCT FROM`, in a form that can be one hash key among others. DataFusion lets NULLs
/// match in all the keys of a join or in none, but within a struct they always do.
pub(super) fn same(left: Expr, right: Expr) -> Expr {
    r#struct(vec![left]).eq(r#struct(vec![right]))
}

/// Maps the expressions of one operator, whose columns keep their names.
pub(super) fn map_named(plan: LogicalPlan, mut map: impl FnMut(Expr) -> Result<Expr>) -> Result<LogicalPlan> {
    let names = NamePreserver::new(&plan);
    let mut map = |expr: Expr| {
        let name = names.save(&expr);
        Ok(Transformed::yes(name.restore(map(expr)?)))
    };
    let mapped = plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut map),
        _ => map(expr),
    });
    mapped.map(|plan| plan.data)
}

/// Puts an operator that has one input over another.
pub(super) fn with_input(plan: LogicalPlan, input: &LogicalPlan) -> Result<LogicalPlan> {
    plan.map_children(|_| Ok(Transformed::yes(input.clone())))?.data.recompute_schema()
}
