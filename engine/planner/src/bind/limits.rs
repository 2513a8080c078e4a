//! Bounds on the size of a plan, which keep planning to seconds.
//!
//! The dialect bounds the text. But a WITH query, a view or a `*` stands for more than its name, and
//! each can double the one before. And planning takes the square or the cube of some lengths.

use std::collections::HashSet;
use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result as PlanResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use skein_api::{Error, Result, from_datafusion, to_datafusion};
use skein_dialect::ast::{self, GroupByExpr, Visit};

const MAX_COLUMNS: usize = 4096;
/// Of one SELECT: its aggregates, and its keys of each kind.
const MAX_KEYS: usize = 1600;
/// As in PostgreSQL.
const MAX_GROUPING_SETS: usize = 4096;
/// Joins and windows, each over the one before.
const MAX_JOINS: usize = 100;
/// Operators over one another, with the depth of what they compute, since projections get merged.
const MAX_LEVELS: usize = 1000;
const MAX_OPERATORS: usize = 10_000;
/// The columns, struct fields and parts of expressions of all operators.
const MAX_TERMS: usize = 1_000_000;
/// Each query is typed anew within each that reads it.
const MAX_TERMS_TYPED: usize = 20 * MAX_TERMS;
/// Columns are found by searching. So many comparisons of names cost what one term does.
const NAMES_IN_A_TERM: usize = 64;
/// Within one computed value.
const MAX_FIELDS: usize = 10_000;
/// Of the values of rows, as in `(a, b) IN (...)`.
const MAX_ROW_COPIES: usize = 40_000;

const USE_A_TABLE: &str = "Keep the rows of a part of the query in a temporary table.";

/// What binding one statement has cost so far.
#[derive(Default)]
pub(super) struct Spent {
    terms: usize,
    row_copies: usize,
}

impl Spent {
    /// Before a plan is typed or copied.
    pub(super) fn on_plan(&mut self, plan: &LogicalPlan) -> Result<()> {
        let mut size = Size::default();
        size.add_plan(plan).map_err(from_datafusion)?;
        self.terms += size.terms;
        if self.terms > MAX_TERMS_TYPED { Err(too_large()) } else { Ok(()) }
    }

    /// Before `row` is written out so many more times.
    pub(super) fn on_copies(&mut self, row: &impl Visit, copies: usize) -> Result<()> {
        each_expr(row, |_| self.row_copies += copies);
        at_most(MAX_ROW_COPIES, self.row_copies, "comparisons of the values of rows")
            .map_err(|error| error.with_hint("Join to a VALUES list instead."))
    }
}

pub(super) fn check_columns(columns: usize) -> Result<()> {
    at_most(MAX_COLUMNS, columns, "columns in one SELECT or VALUES")
        .map_err(|error| error.with_hint("Name only the columns that are needed."))
}

pub(super) fn check_joins(joins: usize) -> Result<()> {
    at_most(MAX_JOINS, joins, "joins, correlated subqueries and different windows, one over another")
        .map_err(|error| error.with_hint(USE_A_TABLE))
}

pub(super) fn check_keys(keys: usize) -> Result<()> {
    at_most(MAX_KEYS, keys, "keys to group or sort by")
}

/// What takes long to type even once.
pub(super) fn check_select(
    state: &SessionState,
    select: &ast::Select,
    order_by: Option<&ast::OrderBy>,
) -> Result<()> {
    let (mut aggregates, mut windows) = (0, HashSet::new());
    let mut note = |expr: &ast::Expr| {
        let ast::Expr::Function(call) = expr else { return };
        let name = call.name.to_string().to_ascii_lowercase();
        aggregates += usize::from(call.over.is_some() || state.aggregate_functions().contains_key(&name));
        windows.extend(call.over.as_ref().map(ToString::to_string));
    };
    each_expr(select, &mut note);
    order_by.into_iter().for_each(|order_by| each_expr(order_by, &mut note));
    at_most(MAX_KEYS, aggregates, "aggregates and window functions in one SELECT")?;
    check_joins(windows.len())?;

    if let Some(ast::Distinct::On(keys)) = &select.distinct {
        check_keys(keys.len())?;
    }
    let GroupByExpr::Expressions(keys, _) = &select.group_by else { return Ok(()) };
    check_keys(keys.len())?;
    let sets = keys.iter().map(|key| match key {
        ast::Expr::Cube(keys) => keys.iter().fold(1_usize, |sets, _| sets.saturating_mul(2)),
        ast::Expr::Rollup(keys) => keys.len() + 1,
        ast::Expr::GroupingSets(sets) => sets.len(),
        _ => 1,
    });
    at_most(MAX_GROUPING_SETS, sets.fold(1, usize::saturating_mul), "grouping sets")
}

fn each_expr(syntax: &impl Visit, mut visit: impl FnMut(&ast::Expr)) {
    _ = ast::visit_expressions(syntax, |expr| {
        visit(expr);
        ControlFlow::<()>::Continue(())
    });
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::limit_exceeded(format!("statement has more than {limit} {what}")))
}

fn too_large() -> Error {
    Error::limit_exceeded("statement is too large to plan")
        .with_detail(format_args!(
            "The limit is {MAX_OPERATORS} operators and {MAX_TERMS} terms, with each view and WITH query counted wherever it is read."
        ))
        .with_hint(USE_A_TABLE)
}

/// A count that fails at the first limit, so it ends soon on a plan of any size.
#[derive(Default)]
struct Size {
    operators: usize,
    terms: usize,
}

/// The longest ways down.
#[derive(Clone, Copy, Default)]
struct Height {
    levels: usize,
    joins: usize,
}

impl Height {
    fn reach(&mut self, other: Self) {
        (self.levels, self.joins) = (self.levels.max(other.levels), self.joins.max(other.joins));
    }
}

impl Size {
    fn add_plan(&mut self, plan: &LogicalPlan) -> PlanResult<Height> {
        self.operators += 1;
        let mut below = Height::default();
        for input in plan.inputs() {
            below.reach(self.add_plan(input)?);
        }
        let (mut depth, mut joins) = (0, 0);
        plan.apply_expressions(|expr| {
            depth = depth.max(self.add_expr(expr, &mut below, &mut joins)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        for field in plan.schema().fields() {
            self.add_terms(count_fields(field.data_type(), MAX_TERMS))?;
        }

        let mut height = Height { levels: below.levels + 1, joins: below.joins + joins };
        match plan {
            LogicalPlan::Join(_) | LogicalPlan::Window(_) => height.joins += 1,
            LogicalPlan::Projection(select) => {
                height.levels += depth;
                self.add_terms(select.expr.len() * select.input.schema().fields().len() / NAMES_IN_A_TERM)?;
                for (expr, field) in select.expr.iter().zip(select.schema.fields()) {
                    if !is_column(expr) {
                        let fields = count_fields(field.data_type(), MAX_FIELDS);
                        at_most(MAX_FIELDS, fields, "fields in one computed value").map_err(to_datafusion)?;
                    }
                }
            }
            _ => {}
        }
        at_most(MAX_LEVELS, height.levels, "steps, one over another")
            .map_err(|error| error.with_hint(USE_A_TABLE))
            .and_then(|()| check_joins(height.joins))
            .map_err(to_datafusion)?;
        Ok(height)
    }

    /// Returns its depth, which is 0 for a column. Its subqueries add to `below` and `joins`.
    fn add_expr(&mut self, expr: &Expr, below: &mut Height, joins: &mut usize) -> PlanResult<usize> {
        self.add_terms(1)?;
        let subquery = match expr {
            Expr::ScalarSubquery(subquery) => Some((subquery, !subquery.outer_ref_columns.is_empty())),
            Expr::Exists(test) => Some((&test.subquery, true)),
            Expr::InSubquery(test) => Some((&test.subquery, true)),
            Expr::SetComparison(test) => Some((&test.subquery, true)),
            _ => None,
        };
        if let Some((subquery, becomes_a_join)) = subquery {
            below.reach(self.add_plan(&subquery.subquery)?);
            *joins += usize::from(becomes_a_join);
        }
        let (mut depth, own) = (0, usize::from(!matches!(expr, Expr::Alias(_))));
        expr.apply_children(|child| {
            depth = depth.max(own + self.add_expr(child, below, joins)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(depth)
    }

    fn add_terms(&mut self, terms: usize) -> PlanResult<()> {
        self.terms += terms;
        if self.terms > MAX_TERMS || self.operators > MAX_OPERATORS {
            return Err(to_datafusion(too_large()));
        }
        Ok(())
    }
}

fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(alias) => is_column(&alias.expr),
        other => matches!(other, Expr::Column(_)),
    }
}

/// The value itself and all within it. Counting stops soon after `enough`.
fn count_fields(data_type: &DataType, enough: usize) -> usize {
    let within = match data_type {
        DataType::Struct(fields) => &**fields,
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => std::slice::from_ref(item),
        _ => &[],
    };
    within.iter().fold(1, |count, field| match enough.checked_sub(count) {
        Some(rest) => count + count_fields(field.data_type(), rest),
        None => count,
    })
}
