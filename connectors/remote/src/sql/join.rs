//! Two queries of one database as one.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use skein_api::delegate::{JoinKind, position};

use super::term::Kind;
use super::{Scope, Select, Term, assemble};

/// As many pairs of rows as a database compares in about a second.
const MOST_PAIRS: f64 = 1e7;

impl Select {
    pub(crate) fn join(&self, kind: JoinKind, right: &Self, on: &[Expr]) -> Option<Self> {
        let (mut left, mut right) = (self.open(), right.open());
        // Computed after the join, such a value would not be NULL where there is no match.
        if kind == JoinKind::Left && right.columns.iter().any(|column| column.kind != Kind::Column) {
            right = right.subquery();
        }
        let both = [left.columns.as_slice(), &right.columns].concat();
        let scope = Scope::new(self.dialect, &both);
        let keys =
            Vec::from_iter(on.iter().filter_map(|condition| key(scope, condition, left.columns.len())));
        if keys.iter().any(|(left, _)| !left.is_key()) || !left.joins_quickly(kind, &right, &keys) {
            return None;
        }

        let mut matches: Vec<String> =
            on.iter().map(|condition| scope.condition(condition)).collect::<Option<_>>()?;
        matches.append(&mut right.conditions);
        left.tables.append(&mut right.tables);
        let Some(word) = keyword(kind) else {
            let exists = assemble(&format!("SELECT 1 FROM {}", right.from), &matches, "");
            left.conditions
                .push(format!("{}EXISTS ({exists})", if kind == JoinKind::Anti { "NOT " } else { "" }));
            return Some(left);
        };
        let joined = if right.is_join { format!("({})", right.from) } else { right.from };
        left.from += &format!(" {word} {joined} ON {}", matches.join(" AND "));
        let is_padded = kind == JoinKind::Left;
        let padded = |column: Term| Term { is_nullable: column.is_nullable || is_padded, ..column };
        left.columns.extend(right.columns.into_iter().map(padded));
        let rows = left.rows.zip(right.rows).map(|(left, right)| left.max(right));
        Some(Self { is_join: true, rows, ..left })
    }

    fn joins_quickly(&self, kind: JoinKind, right: &Self, keys: &[(Term, Term)]) -> bool {
        let has_index = |(left, right): &(Term, Term)| match (&left.native, &right.native) {
            (Some((_, left)), Some((_, right))) if left.family == right.family => {
                right.is_indexed || left.is_indexed && kind == JoinKind::Inner
            }
            _ => false,
        };
        let is_small = self.rows.zip(right.rows).is_some_and(|(left, right)| left * right <= MOST_PAIRS);
        !keys.is_empty() && (self.dialect.abilities().hashes_joins || is_small || keys.iter().any(has_index))
    }
}

fn keyword(kind: JoinKind) -> Option<&'static str> {
    match kind {
        JoinKind::Inner => Some("JOIN"),
        JoinKind::Left => Some("LEFT JOIN"),
        JoinKind::Semi | JoinKind::Anti => None,
    }
}

/// The two sides of an equality between the inputs, the first of which has `width` columns.
fn key(scope: Scope, condition: &Expr, width: usize) -> Option<(Term, Term)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
    let is_all = |expr: &Expr, of_left: bool| {
        let columns = expr.column_refs();
        let is_there = |column| position(column).is_some_and(|at| (at < width) == of_left);
        !columns.is_empty() && columns.into_iter().all(is_there)
    };
    let (left, right) = if is_all(left, true) { (left, right) } else { (right, left) };
    (is_all(left, true) && is_all(right, false)).then(|| scope.term(left).zip(scope.term(right)))?
}
