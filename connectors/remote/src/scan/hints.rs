//! The runtime filters of joins, as conditions to add to a query.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast, lit};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNullExpr, Literal,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use skein_api::delegate::column;

use crate::sql::{Dialect, Scope, Term};

type Physical = Arc<dyn PhysicalExpr>;

/// MySQL refuses a statement of more than a few megabytes.
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Narrowing {
    pub(super) conditions: Vec<String>,
    /// How many constants their lists hold.
    pub(super) keys: usize,
}

impl Narrowing {
    /// `None` if no row is wanted. Filters that were known while planning are in the query already.
    pub(super) fn of(
        hints: &[Physical],
        dialect: &dyn Dialect,
        columns: impl Iterator<Item = Option<Term>>,
    ) -> Option<Self> {
        let opaque = || Term { is_comparable: false, ..Term::computed(String::new(), DataType::Null, []) };
        let columns = Vec::from_iter(columns.map(|column| column.unwrap_or_else(opaque)));
        let (restater, mut narrowing) = (Restater { dialect, columns: &columns }, Self::default());
        let filters = hints.iter().filter_map(|hint| hint.downcast_ref::<DynamicFilterPhysicalExpr>());
        for filter in filters.filter_map(|filter| filter.current().ok()) {
            match restater.weaken(&filter) {
                Rows::None => return None,
                Rows::Some { sql, keys } if narrowing.bytes() + sql.len() <= MOST_BYTES => {
                    narrowing.conditions.push(sql);
                    narrowing.keys += keys;
                }
                _ => {}
            }
        }
        Some(narrowing)
    }

    fn bytes(&self) -> usize {
        self.conditions.iter().map(String::len).sum()
    }
}

/// At least the rows that pass a filter.
enum Rows {
    All,
    None,
    Some { sql: String, keys: usize },
}

impl Rows {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::All, rows) | (rows, Self::All) => rows,
            (Self::Some { sql, keys }, Self::Some { sql: more, keys: others }) => {
                Self::Some { sql: format!("({sql} AND {more})"), keys: keys.max(others) }
            }
            _ => Self::None,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, rows) | (rows, Self::None) => rows,
            (Self::Some { sql, keys }, Self::Some { sql: more, keys: others }) => {
                Self::Some { sql: format!("({sql} OR {more})"), keys: keys + others }
            }
            _ => Self::All,
        }
    }
}

struct Restater<'a> {
    dialect: &'a dyn Dialect,
    columns: &'a [Term],
}

impl Restater<'_> {
    fn weaken(&self, filter: &Physical) -> Rows {
        if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
            match binary.op() {
                Operator::And => return self.weaken(binary.left()).and(self.weaken(binary.right())),
                Operator::Or => return self.weaken(binary.left()).or(self.weaken(binary.right())),
                _ => {}
            }
        }
        // A partitioned join has a branch for each partition, chosen by a hash of the keys.
        if let Some(case) = filter.downcast_ref::<CaseExpr>() {
            let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            return branches.map(|branch| self.weaken(branch)).fold(Rows::None, Rows::or);
        }
        if let Some(list) = filter.downcast_ref::<InListExpr>().filter(|list| !list.negated()) {
            return self.list(list).unwrap_or(Rows::All);
        }
        match self.restate(filter) {
            Some(Expr::Literal(ScalarValue::Boolean(Some(false)), _)) => Rows::None,
            Some(Expr::Literal(..)) | None => Rows::All,
            Some(condition) => self.rows(&condition, 0),
        }
    }

    /// A key of several columns is a list of structs. Each column gets a list of its own.
    fn list(&self, list: &InListExpr) -> Option<Rows> {
        let items = list.list().iter().map(|item| item.downcast_ref::<Literal>().map(Literal::value));
        let items: Vec<&ScalarValue> = items.collect::<Option<_>>()?;
        let Some(tuple) =
            list.expr().downcast_ref::<ScalarFunctionExpr>().filter(|call| call.name() == "struct")
        else {
            return Some(self.among(list.expr(), items.into_iter().cloned()));
        };
        let mut rows = Rows::All;
        for (at, key) in tuple.args().iter().enumerate() {
            let part = |item: &&ScalarValue| match item {
                ScalarValue::Struct(row) => ScalarValue::try_from_array(row.columns().get(at)?, 0).ok(),
                _ => None,
            };
            rows = rows.and(self.among(key, items.iter().map(part).collect::<Option<Vec<_>>>()?));
        }
        Some(rows)
    }

    fn among(&self, key: &Physical, values: impl IntoIterator<Item = ScalarValue>) -> Rows {
        let mut seen = HashSet::new();
        let can_match = |value: &ScalarValue| {
            !value.is_null() && !value.try_as_str().flatten().is_some_and(|text| self.dialect.lacks(text))
        };
        let distinct = values.into_iter().filter(|value| can_match(value) && seen.insert(value.clone()));
        let values = Vec::from_iter(distinct.map(lit));
        let keys = values.len();
        self.restate(key).map_or(Rows::All, |key| self.rows(&key.in_list(values, false), keys))
    }

    fn rows(&self, condition: &Expr, keys: usize) -> Rows {
        let sql = Scope::new(self.dialect, self.columns).condition(condition);
        sql.map_or(Rows::All, |sql| Rows::Some { sql, keys })
    }

    fn restate(&self, expr: &Physical) -> Option<Expr> {
        if let Some(named) = expr.downcast_ref::<Column>() {
            self.columns.get(named.index())?.is_comparable.then(|| column(named.index()))
        } else if let Some(literal) = expr.downcast_ref::<Literal>() {
            Some(lit(literal.value().clone()))
        } else if let Some(conversion) = expr.downcast_ref::<CastExpr>() {
            Some(cast(self.restate(conversion.expr())?, conversion.cast_type().clone()))
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            Some(self.restate(test.arg())?.is_null())
        } else {
            let binary = expr.downcast_ref::<BinaryExpr>()?;
            Some(binary_expr(self.restate(binary.left())?, *binary.op(), self.restate(binary.right())?))
        }
    }
}
