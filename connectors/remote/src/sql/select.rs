//! A `SELECT`, built a step at a time. A step joins its clauses where it can, and otherwise makes it
//! a subquery.

use datafusion::logical_expr::{Expr, SortExpr};

use super::expression::listed;
use super::term::Kind;
use super::{Dialect, Scope, Term};
use crate::column::Description;

/// The share of rows that a condition, or a grouping, is guessed to leave.
const SELECTIVITY: f64 = 0.2;

#[derive(Clone)]
pub(crate) struct Select {
    pub(super) dialect: &'static dyn Dialect,
    /// That of its first table, and so of no table outside it.
    pub(super) alias: String,
    pub(super) columns: Vec<Term>,
    pub(super) from: String,
    pub(super) is_join: bool,
    pub(super) conditions: Vec<String>,
    pub(super) stage: Stage,
    /// The clauses after `WHERE`.
    pub(crate) tail: String,
    /// The [`Description::id`] of each table in it.
    pub(crate) tables: Vec<Option<u32>>,
    /// A guess from the sizes of the tables.
    pub(crate) rows: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    Grouped,
    Limited,
}

impl Select {
    pub(crate) fn of_table(dialect: &'static dyn Dialect, table: &Description, alias: String) -> Self {
        Self {
            dialect,
            columns: table.columns.iter().map(|column| Term::of_column(dialect, &alias, column)).collect(),
            from: format!("{} {alias}", table.name),
            alias,
            is_join: false,
            conditions: Vec::new(),
            stage: Stage::Open,
            tail: String::new(),
            tables: vec![table.id],
            rows: table.rows,
        }
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope::new(self.dialect, &self.columns)
    }

    pub(crate) fn filter(&self, conditions: &[Expr]) -> Option<Self> {
        self.with_conditions(conditions, |scope, expr| scope.condition(expr))
    }

    /// Keeps at least the rows that meet the conditions.
    pub(crate) fn narrowed(&self, conditions: &[Expr]) -> Option<Self> {
        self.with_conditions(conditions, |scope, expr| scope.condition(expr).or_else(|| scope.implied(expr)))
    }

    fn with_conditions(&self, conditions: &[Expr], sql: fn(Scope, &Expr) -> Option<String>) -> Option<Self> {
        let mut select = self.open();
        for condition in conditions {
            select.conditions.push(sql(select.scope(), condition)?);
            select.rows = select.rows.map(|rows| rows * SELECTIVITY);
        }
        Some(select)
    }

    pub(crate) fn project(&self, values: &[Expr]) -> Option<Self> {
        // With no aggregate left in its list, a query with no GROUP BY would no longer give one row.
        let only_picks = !values.is_empty()
            && values.iter().all(|value| matches!(value.clone().unalias_nested().data, Expr::Column(_)));
        let select = if only_picks { self.clone() } else { self.open() };
        let columns = values.iter().map(|value| select.scope().term(value)).collect::<Option<_>>()?;
        Some(Self { columns, ..select })
    }

    pub(crate) fn aggregate(&self, keys: &[Expr], aggregates: &[Expr]) -> Option<Self> {
        let select = self.open();
        let key = |key| {
            // A number in GROUP BY would be taken for a position.
            let is_fit = |key: &Term| key.is_key() && key.is_sortable(self.dialect) && !key.is_constant();
            select.scope().term(key).filter(is_fit).map(|key| Term { fetch: None, ..key })
        };
        let mut columns: Vec<Term> = keys.iter().map(key).collect::<Option<_>>()?;
        let (tail, rows) = match keys {
            [] => (String::new(), Some(1.0)),
            _ => (format!(" GROUP BY {}", listed(&columns)), select.rows.map(|rows| rows * SELECTIVITY)),
        };
        for aggregate in aggregates {
            columns.push(select.scope().aggregate(aggregate)?);
        }
        (!columns.is_empty()).then_some(Self { columns, stage: Stage::Grouped, tail, rows, ..select })
    }

    pub(crate) fn top(&self, order: &[SortExpr], rows: usize) -> Option<Self> {
        let mut select = self.open();
        let mut keys = Vec::new();
        for SortExpr { expr, asc, nulls_first } in order {
            let key = select.scope().term(expr).filter(|key| key.is_sortable(self.dialect))?;
            keys.extend((!key.is_constant()).then(|| self.dialect.sort_key(&key, *asc, *nulls_first)));
        }
        if !keys.is_empty() {
            select.tail = format!(" ORDER BY {}", keys.join(", "));
        }
        select.tail += &format!(" LIMIT {}", i64::try_from(rows).ok()?);
        let rows = Some(select.rows.map_or(rows as f64, |all| all.min(rows as f64)));
        Some(Self { stage: Stage::Limited, rows, ..select })
    }

    /// The same rows, from a query that can take any further clause.
    pub(super) fn open(&self) -> Self {
        if self.stage == Stage::Open { self.clone() } else { self.subquery() }
    }

    pub(super) fn subquery(&self) -> Self {
        let named = self.columns.iter().enumerate().map(|(at, column)| format!("{} AS c{at}", column.sql));
        let inner = assemble(&self.head(named), &self.conditions, &self.tail);
        let column = |(at, inner): (usize, &Term)| {
            let sql = format!("{}.c{at}", self.alias);
            let outer =
                Term { sql, kind: Kind::Column, fetch: None, depth: 0, native: None, ..inner.clone() };
            outer.by_bytes(self.dialect)
        };
        Self {
            columns: self.columns.iter().enumerate().map(column).collect(),
            from: format!("({inner}) {}", self.alias),
            is_join: false,
            conditions: Vec::new(),
            stage: Stage::Open,
            tail: String::new(),
            ..self.clone()
        }
    }

    /// Whether it is well within every database's limits.
    pub(crate) fn is_modest(&self) -> bool {
        let values = self.columns.iter().map(|column| &column.sql).chain(&self.conditions);
        let bytes = values.map(String::len).sum::<usize>() + self.from.len() + self.tail.len();
        self.tables.len() <= 32
            && self.columns.len() <= 1600
            && self.conditions.len() <= 200
            && bytes <= 2 << 20
    }

    /// `SELECT ... FROM ...`, as it is sent.
    pub(crate) fn fetching(&self) -> String {
        self.head(self.columns.iter().map(|column| {
            column.fetch.clone().unwrap_or_else(|| self.dialect.fetched(&column.sql, &column.read_as))
        }))
    }

    pub(crate) fn conditions(&self) -> &[String] {
        &self.conditions
    }

    /// Each column, and whether a condition on it can be added to `WHERE`.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (&Term, bool)> {
        self.columns.iter().map(|column| {
            let is_known_early = matches!(column.kind, Kind::Column | Kind::Computed);
            (column, column.is_comparable && is_known_early && self.stage != Stage::Limited)
        })
    }

    fn head(&self, values: impl Iterator<Item = String>) -> String {
        let values = Vec::from_iter(values).join(", ");
        format!("SELECT {} FROM {}", if values.is_empty() { "1" } else { &values }, self.from)
    }
}

pub(crate) fn assemble(head: &str, conditions: &[String], tail: &str) -> String {
    match conditions {
        [] => format!("{head}{tail}"),
        _ => format!("{head} WHERE {}{tail}", conditions.join(" AND ")),
    }
}
