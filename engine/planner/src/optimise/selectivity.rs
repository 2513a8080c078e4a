//! About what share of rows a condition keeps, taking values as evenly spread and columns as unrelated.

use std::collections::BTreeMap;

use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::collect_columns;

use super::estimate::{Values, number};
use crate::operators::Expression;

// Where statistics do not help.
const EQUAL: f64 = 0.1;
const NULL: f64 = 0.02;
const ORDERED_COLUMNS: f64 = 0.5;
const OTHER: f64 = 0.2;
/// Keeps a filter beyond the known bounds, which may be a sample's, from hiding a table.
const LEAST_RANGE: f64 = 1e-4;

pub(super) fn selectivity(condition: &Expression, columns: &[Values]) -> f64 {
    // By column: the part of its bounds that is left, as two shares of the way from one to the other.
    let mut ranges = BTreeMap::<usize, (f64, f64)>::new();
    let mut share = 1.0;
    for conjunct in split_conjunction(condition) {
        match range(conjunct, columns) {
            Some((column, from, to)) => {
                let left = ranges.entry(column).or_insert((0.0, 1.0));
                *left = (left.0.max(from), left.1.min(to));
            }
            None => share *= of_conjunct(conjunct, columns),
        }
    }
    let of_range = |(column, (from, to)): (usize, (f64, f64))| {
        (to - from).max(columns[column].distinct.map_or(0.0, f64::recip)).max(LEAST_RANGE)
    };
    share * ranges.into_iter().map(of_range).product::<f64>()
}

fn range(condition: &Expression, columns: &[Values]) -> Option<(usize, f64, f64)> {
    let comparison = condition.downcast_ref::<BinaryExpr>()?;
    let operand = match comparison.left().downcast_ref::<CastExpr>() {
        Some(cast) if cast.cast_type().is_numeric() => cast.expr(),
        _ => comparison.left(),
    };
    let column = operand.downcast_ref::<Column>()?.index();
    let (least, greatest) = columns.get(column)?.bounds.filter(|(least, greatest)| least < greatest)?;
    let constant = number(comparison.right().downcast_ref::<Literal>()?.value())?;
    let place = ((constant - least) / (greatest - least)).clamp(0.0, 1.0);
    match comparison.op() {
        Operator::Lt | Operator::LtEq => Some((column, 0.0, place)),
        Operator::Gt | Operator::GtEq => Some((column, place, 1.0)),
        _ => None,
    }
}

fn of_conjunct(condition: &Expression, columns: &[Values]) -> f64 {
    let unless = |is_negated: bool, share: f64| if is_negated { (1.0 - share).max(EQUAL) } else { share };
    let equal = |operand: &Expression| {
        let values = operand.downcast_ref::<Column>().and_then(|column| columns.get(column.index()));
        values.and_then(|values| values.distinct).map_or(EQUAL, f64::recip)
    };
    if let Some(binary) = condition.downcast_ref::<BinaryExpr>() {
        let (left, right) = (binary.left(), binary.right());
        match binary.op() {
            Operator::Or => 1.0 - (1.0 - selectivity(left, columns)) * (1.0 - selectivity(right, columns)),
            Operator::Eq | Operator::IsNotDistinctFrom => equal(left),
            Operator::NotEq | Operator::IsDistinctFrom => unless(true, equal(left)),
            _ if [left, right].iter().all(|side| !collect_columns(side).is_empty()) => ORDERED_COLUMNS,
            _ => OTHER,
        }
    } else if let Some(list) = condition.downcast_ref::<InListExpr>() {
        unless(list.negated(), (equal(list.expr()) * list.list().len() as f64).min(1.0))
    } else if let Some(like) = condition.downcast_ref::<LikeExpr>() {
        unless(like.negated(), EQUAL)
    } else if let Some(not) = condition.downcast_ref::<NotExpr>() {
        unless(true, selectivity(not.arg(), columns))
    } else if condition.is::<IsNullExpr>() || condition.is::<IsNotNullExpr>() {
        unless(condition.is::<IsNotNullExpr>(), NULL)
    } else {
        OTHER
    }
}
