//! Expressions in `WHERE` and `ON`, where false and NULL are alike. There a comparison can also go
//! in the bare column's own terms, which lets the database use an index.

use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator};

use super::expression::among;
use super::{Native, Scope, Term};

impl Scope<'_> {
    /// True for just the rows for which `expr` is.
    pub(crate) fn condition(self, expr: &Expr) -> Option<String> {
        let inner = self.deeper()?;
        match expr {
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let parts = split_binary(expr, *op).into_iter().map(|part| inner.condition(part));
                linked(parts.collect::<Option<_>>()?, *op)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_range(*op) => {
                inner.comparison(&inner.comparable(left)?, *op, &inner.comparable(right)?)
            }
            Expr::Between(Between { expr, negated: false, low, high }) => {
                let value = || Expr::clone(expr);
                inner.condition(&value().gt_eq(Expr::clone(low)).and(value().lt_eq(Expr::clone(high))))
            }
            Expr::InList(list) if !list.negated => {
                let (value, items) = inner.list(list)?;
                let exact = among(&value.sql, &items);
                Some(match &value.native {
                    Some((bare, native)) if items.iter().all(|item| native.takes(item)) => {
                        both(among(bare, &items), native.is_exact, exact)
                    }
                    _ => exact,
                })
            }
            _ => inner.comparable(expr).map(|term| term.sql),
        }
    }

    /// True for all the rows for which `expr` is, and perhaps for others.
    pub(crate) fn implied(self, expr: &Expr) -> Option<String> {
        let inner = self.deeper()?;
        let parts = |op| split_binary(expr, op).into_iter().map(|part| inner.implied(part));
        match expr {
            Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => {
                linked(parts(Operator::And).flatten().collect(), Operator::And)
            }
            Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => {
                linked(parts(Operator::Or).collect::<Option<_>>()?, Operator::Or)
            }
            _ => self.condition(expr),
        }
    }

    fn comparison(self, left: &Term, op: Operator, right: &Term) -> Option<String> {
        let exact = self.compare(left, op, right)?.sql;
        let serves = |native: &Native| op == Operator::Eq || native.orders;
        let (left, right, is_exact) = match (&left.native, &right.native) {
            (Some((left, one)), Some((right, other))) if one.family == other.family && serves(one) => {
                let is_exact = one.is_exact && other.is_exact;
                // PostgreSQL needs no index, and its merge join goes wrong on one column under two collations.
                if !is_exact && self.dialect.abilities().hashes_joins {
                    return Some(exact);
                }
                (left, right, is_exact)
            }
            (Some((left, native)), None) if serves(native) && native.takes(right) => {
                (left, &right.sql, native.is_exact)
            }
            (None, Some((right, native))) if serves(native) && native.takes(left) => {
                (&left.sql, right, native.is_exact)
            }
            _ => return Some(exact),
        };
        Some(both(format!("({left} {op} {right})"), is_exact, exact))
    }
}

fn is_range(op: Operator) -> bool {
    matches!(op, Operator::Eq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

fn both(native: String, is_exact: bool, exact: String) -> String {
    if is_exact { native } else { format!("({native} AND {exact})") }
}

fn linked(mut parts: Vec<String>, op: Operator) -> Option<String> {
    // SQLite counts each link as a level of nesting, and allows 1,000.
    const MOST_LINKS: usize = 200;
    match parts.len() {
        0 | 1 => parts.pop(),
        2..=MOST_LINKS => Some(format!("({})", parts.join(&format!(" {op} ")))),
        _ => None,
    }
}
