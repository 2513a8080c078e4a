//! Spells out the comparisons of several values at once, where DataFusion would lose a NULL.
//!
//! It takes `(a, b)` for a struct, within which NULL equals NULL, and its ANY over a list can give
//! false for NULL.

use skein_api::{Error, Result};
use skein_dialect::ast::BinaryOperator::{self, And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
use skein_dialect::ast::{Expr, UnaryOperator, Value};

use super::limits::Spent;
use super::syntax::{binary, call, take};
use crate::scalar::{LIST_BESIDE, SOUGHT};

/// Each value takes the comparison a few levels deeper.
const MAX_ORDERED_VALUES: usize = 64;

pub(super) fn spell_out(expr: &mut Expr, spent: &mut Spent) -> Result<()> {
    if let Expr::AnyOp { left, compare_op: Eq, right, .. } = expr
        && let Expr::Array(items) = &mut **right
        && !items.elem.is_empty()
    {
        let list = std::mem::take(&mut items.elem);
        *expr = Expr::InList { expr: Box::new(take(left)), list, negated: false };
    }
    if let Expr::AnyOp { left, right, .. } | Expr::AllOp { left, right, .. } = expr
        && !matches!(**right, Expr::Subquery(_))
    {
        if matches!(**right, Expr::Value(_)) {
            spent.on_copies(&**left, 1)?;
            **right = call(LIST_BESIDE, [Expr::clone(left), take(right)]);
        } else {
            mark(right, LIST_BESIDE);
        }
        mark(left, SOUGHT);
    }
    *expr = match &*expr {
        Expr::BinaryOp { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right } => {
            let (Expr::Tuple(left), Expr::Tuple(right)) = (&**left, &**right) else { return Ok(()) };
            if !matches!(op, Eq | NotEq) {
                spent.on_copies(&*expr, 1)?;
            }
            compare_rows(left, op, right)?
        }
        Expr::InList { expr: row, list, negated } if matches!(**row, Expr::Tuple(_)) => {
            spent.on_copies(row, list.len())?;
            let equalities: Vec<Expr> =
                list.iter().map(|item| binary(Expr::clone(row), Eq, item.clone())).collect();
            let Some(any) = combine(&equalities, &Or) else { return Ok(()) };
            if *negated { not(any) } else { nested(any) }
        }
        Expr::InSubquery { expr: row, .. } if matches!(**row, Expr::Tuple(_)) => {
            return Err(Error::unsupported("IN (subquery) on several columns is not supported")
                .with_hint("Use EXISTS, with an equality for each column."));
        }
        Expr::AnyOp { left, compare_op: Eq, right, .. } if !matches!(**right, Expr::Subquery(_)) => {
            spent.on_copies(&**right, 2)?;
            equals_any(left, right)
        }
        Expr::AnyOp { left, compare_op, right, .. } if !matches!(**right, Expr::Subquery(_)) => {
            let Some(compare_op) = opposite(compare_op) else { return Ok(()) };
            not(Expr::AllOp { left: left.clone(), compare_op, right: right.clone() })
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// Wraps it in a call of `marker`, only once: an expression may be bound twice, and must come out the same.
pub(super) fn mark(value: &mut Expr, marker: &str) {
    if !matches!(value, Expr::Function(function) if function.name.to_string() == marker) {
        *value = call(marker, [take(value)]);
    }
}

/// Pair by pair from the left: the first that is unequal or NULL decides an ordering.
fn compare_rows(left: &[Expr], op: &BinaryOperator, right: &[Expr]) -> Result<Expr> {
    let pairs = |op: &BinaryOperator| -> Vec<Expr> {
        let pair = |(left, right): (&Expr, &Expr)| binary(left.clone(), op.clone(), right.clone());
        left.iter().zip(right).map(|values| nested(pair(values))).collect()
    };
    let compared = match op {
        Eq => combine(&pairs(op), &And),
        NotEq => combine(&pairs(op), &Or),
        _ if left.len() > MAX_ORDERED_VALUES => {
            let message = format!("rows of more than {MAX_ORDERED_VALUES} values cannot be compared by {op}");
            return Err(Error::limit_exceeded(message));
        }
        _ => {
            let strict = if matches!(op, Lt | LtEq) { Lt } else { Gt };
            let earlier = pairs(&strict).into_iter().zip(pairs(&Eq)).rev().skip(1);
            pairs(op).pop().map(|last| {
                earlier
                    .fold(last, |rest, (decides, ties)| nested(binary(decides, Or, binary(ties, And, rest))))
            })
        }
    };
    compared
        .filter(|_| left.len() == right.len())
        .map(nested)
        .ok_or_else(|| Error::invalid("the rows that are compared have different numbers of values"))
}

/// As a balanced tree, so that a long list is not a deep one.
fn combine(terms: &[Expr], op: &BinaryOperator) -> Option<Expr> {
    if terms.len() < 2 {
        return terms.first().cloned();
    }
    let (left, right) = terms.split_at(terms.len() / 2);
    Some(binary(nested(combine(left, op)?), op.clone(), nested(combine(right, op)?)))
}

/// `array_has` alone is wrong of a list that has a NULL, and of a NULL in an empty list. The negation
/// of `<> ALL` would be right, but with a constant list only this folds to an `IN` that sources take.
fn equals_any(value: &Expr, list: &Expr) -> Expr {
    let null = || Expr::value(Value::Null);
    let is_found = call("array_has", [list.clone(), value.clone()]);
    let has_null = Expr::IsNotNull(Box::new(call("array_position", [list.clone(), null()])));
    let has_items = not(call("array_empty", [list.clone()]));
    nested(binary(nested(binary(is_found, Or, nested(binary(has_null, And, null())))), And, has_items))
}

fn opposite(op: &BinaryOperator) -> Option<BinaryOperator> {
    [(NotEq, Eq), (Lt, GtEq), (LtEq, Gt), (Gt, LtEq), (GtEq, Lt)]
        .into_iter()
        .find_map(|(own, opposite)| (own == *op).then_some(opposite))
}

fn nested(expr: Expr) -> Expr {
    Expr::Nested(Box::new(expr))
}

fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(nested(expr)) }
}
