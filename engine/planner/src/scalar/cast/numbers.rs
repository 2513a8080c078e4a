//! Casts between numbers round to the nearest, where Arrow's truncate or lose digits.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal256Array};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Float64Type,
};
use datafusion::common::internal_err;
use datafusion::error::Result;

use super::Caster;
use crate::scalar::decimal::Exact;

/// A half goes to the even neighbour, unlike a decimal's.
pub(super) fn float_to_integer(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let doubles = caster.by_arrow(array, &DataType::Float64)?;
    let rounded = doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::round_ties_even);
    caster.by_arrow(&(Arc::new(rounded) as ArrayRef), to)
}

pub(super) fn decimal_to_integer(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    caster.by_arrow(&caster.by_arrow(array, &DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0))?, to)
}

/// Gives the very double that the same digits would be read as.
pub(super) fn decimal_to_float(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (DataType::Decimal128(_, scale @ 0..=22), DataType::Float64) = (array.data_type(), to) else {
        return caster.by_arrow(&caster.by_arrow(array, &DataType::Utf8)?, to);
    };
    let divisor = 10_i128.pow(scale.unsigned_abs().into()) as f64;
    let nearest = |digits: i128| {
        // Both operands are then exact, so the division rounds just once.
        if digits.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
            return digits as f64 / divisor;
        }
        format!("{digits}e-{scale}").parse().unwrap_or(f64::NAN)
    };
    Ok(Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Float64Type>(nearest)))
}

/// From text, or from a float by way of its shortest text.
pub(super) fn digits_to_decimal(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)) = to else {
        return internal_err!("{to} is not a decimal type");
    };
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let digits = caster
        .each(text.as_string_view(), "NUMERIC", |text| Exact::parse(text)?.at_scale((*scale).into()))?;
    let wide =
        Decimal256Array::from_iter(digits).with_precision_and_scale(DECIMAL256_MAX_PRECISION, *scale)?;
    caster.by_arrow(&(Arc::new(wide) as ArrayRef), to)
}
