//! The type that values of different types meet in.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, IntervalUnit, TimeUnit};
use datafusion::logical_expr::binary::{binary_numeric_coercion, type_union_coercion};
use skein_api::UTC;

use crate::scalar::decimal::narrowest_decimal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Compare,
    /// Any of them may become the result, as in `CASE` or `UNION`.
    Merge,
}

pub(super) enum Operand<'a> {
    Typed(DataType),
    /// A quoted literal or a parameter that is text, either of which takes the type of its place.
    Quoted(Option<&'a str>),
}

/// `None` leaves the choice to DataFusion, as for text.
pub(super) fn common_type(operands: &[Operand], purpose: Purpose) -> Option<DataType> {
    let (mut types, mut quoted) = (Vec::new(), Vec::new());
    for operand in operands {
        match operand {
            Operand::Typed(DataType::Null) => {}
            Operand::Typed(DataType::Dictionary(_, values)) => types.push(values.as_ref()),
            Operand::Typed(data_type) => types.push(data_type),
            Operand::Quoted(text) => quoted.push(*text),
        }
    }
    let (text, others): (Vec<_>, Vec<_>) = types.into_iter().partition(|data_type| data_type.is_string());
    let (first, rest) = others.split_first()?;
    let common = rest.iter().try_fold((*first).clone(), |common, next| meet(&common, next, purpose))?;
    match common {
        DataType::Timestamp(unit, zone) if text.len() + quoted.len() > 0 => {
            Some(DataType::Timestamp(unit.max(TimeUnit::Microsecond), zone))
        }
        _ if !text.is_empty() || (common.is_nested() && !quoted.is_empty()) => None,
        // Arrow compares intervals field by field, so that one day would exceed any number of hours.
        DataType::Interval(_) if purpose == Purpose::Compare => {
            Some(DataType::Duration(TimeUnit::Microsecond))
        }
        DataType::Duration(_) if !quoted.is_empty() && purpose == Purpose::Merge => Some(INTERVAL),
        _ if common.is_decimal() && !quoted.is_empty() => {
            binary_numeric_coercion(&common, &narrowest_decimal(quoted.into_iter().flatten()))
        }
        _ => Some(common),
    }
}

pub(super) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

fn meet(left: &DataType, right: &DataType, purpose: Purpose) -> Option<DataType> {
    use DataType::*;
    let inner = |left: &FieldRef, right: &FieldRef| {
        let (ours, theirs) = (left.data_type(), right.data_type());
        let common = meet(ours, theirs, purpose).or_else(|| type_union_coercion(ours, theirs))?;
        let nullable = left.is_nullable() || right.is_nullable();
        Some(Arc::new(left.as_ref().clone().with_data_type(common).with_nullable(nullable)))
    };
    match (left, right) {
        _ if left == right => Some(left.clone()),
        _ if left.is_numeric() && right.is_numeric() => match left.is_floating() || right.is_floating() {
            true if purpose == Purpose::Compare || *left == Float64 || *right == Float64 => Some(Float64),
            true => Some(Float32),
            false => binary_numeric_coercion(left, right),
        },
        (Timestamp(left_unit, left_zone), Timestamp(right_unit, right_zone)) => Some(Timestamp(
            *left_unit.max(right_unit),
            left_zone.as_ref().or(right_zone.as_ref()).map(|_| UTC.into()),
        )),
        (Timestamp(unit, zone), Date32 | Date64) | (Date32 | Date64, Timestamp(unit, zone)) => {
            Some(Timestamp(*unit, zone.clone()))
        }
        (Interval(_) | Duration(_), Interval(_) | Duration(_)) => Some(INTERVAL),
        (List(left), List(right)) => inner(left, right).map(List),
        (Struct(left), Struct(right))
            if left.iter().map(|field| field.name()).eq(right.iter().map(|field| field.name())) =>
        {
            left.iter().zip(right).map(|(left, right)| inner(left, right)).collect::<Option<_>>().map(Struct)
        }
        _ => None,
    }
}
