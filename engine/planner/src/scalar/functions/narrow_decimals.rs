//! Arithmetic on decimals whose digits fit in 64 bits, as nearly all do. It cannot overflow, so it needs no check.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type};
use datafusion::logical_expr::Operator;

/// `None` unless it applies. `result` is the type that Arrow would give.
pub(super) fn apply(
    left: &dyn Datum,
    op: Operator,
    right: &dyn Datum,
    result: &DataType,
) -> Option<ArrayRef> {
    let (left, right) = (Operand::of(left)?, Operand::of(right)?);
    let DataType::Decimal128(_, scale) = *result else { return None };
    let factor = |operand: &Operand| {
        let digits = scale.checked_sub(operand.array.scale())?;
        10_i64.checked_pow(digits.try_into().ok()?)
    };
    let wide = |one: i64, other: i64| i128::from(one) * i128::from(other);
    let values = match op {
        Operator::Multiply if left.array.scale().checked_add(right.array.scale()) == Some(scale) => {
            combine(&left, &right, wide)
        }
        Operator::Plus | Operator::Minus => {
            let (of_left, of_right) =
                (factor(&left)?, factor(&right)? * if op == Operator::Plus { 1 } else { -1 });
            combine(&left, &right, |left, right| wide(left, of_left) + wide(right, of_right))
        }
        _ => None,
    }?;
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    Some(Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(result.clone())))
}

struct Operand<'a> {
    array: &'a Decimal128Array,
    constant: Option<i128>,
}

impl<'a> Operand<'a> {
    fn of(datum: &'a dyn Datum) -> Option<Self> {
        let (array, is_constant) = datum.get();
        let array = array.as_primitive_opt::<Decimal128Type>()?;
        let constant = if is_constant { Some(array.iter().next()??) } else { None };
        Some(Self { array, constant })
    }

    fn nulls(&self) -> Option<&NullBuffer> {
        self.array.nulls().filter(|_| self.constant.is_none())
    }
}

fn combine(left: &Operand, right: &Operand, op: impl Fn(i64, i64) -> i128) -> Option<Vec<i128>> {
    let (lefts, rights) = (left.array.values().iter().copied(), right.array.values().iter().copied());
    match (left.constant, right.constant) {
        (Some(left), None) => each(rights.map(|right| (left, right)), op),
        (None, Some(right)) => each(lefts.map(|left| (left, right)), op),
        _ => each(lefts.zip(rights), op),
    }
}

fn each(pairs: impl Iterator<Item = (i128, i128)>, op: impl Fn(i64, i64) -> i128) -> Option<Vec<i128>> {
    let mut lost_bits = 0;
    let values = Vec::from_iter(pairs.map(|(left, right)| {
        lost_bits |= (left ^ i128::from(left as i64)) | (right ^ i128::from(right as i64));
        op(left as i64, right as i64)
    }));
    (lost_bits == 0).then_some(values)
}
