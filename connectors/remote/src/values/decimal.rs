//! Decimals of one precision and scale, from numbers of any.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Builder, Decimal256Builder};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type, DecimalType, i256,
};

use super::Fault;

const TEN: i256 = i256::from_i128(10);
const TOO_LARGE: Fault = Fault::Unfit("is out of range: it has too many digits before the point");

pub(crate) struct Decimals {
    digits: Digits,
    precision: u8,
    scale: i8,
    /// Otherwise a digit too many after the point is a fault.
    rounds: bool,
}

enum Digits {
    Short(Decimal128Builder),
    Long(Decimal256Builder),
}

impl Decimals {
    pub(super) fn new(precision: u8, scale: i8, rounds: bool) -> Self {
        let digits = if precision <= DECIMAL128_MAX_PRECISION {
            Digits::Short(Decimal128Builder::new().with_data_type(DataType::Decimal128(precision, scale)))
        } else {
            Digits::Long(Decimal256Builder::new().with_data_type(DataType::Decimal256(precision, scale)))
        };
        Self { digits, precision, scale, rounds }
    }

    /// Adds `size` × 10^`exponent`.
    pub(crate) fn push_small(&mut self, is_negative: bool, size: u64, exponent: i32) -> Result<(), Fault> {
        let shift = exponent + i32::from(self.scale);
        let exact = 10_u64.checked_pow(shift.unsigned_abs()).and_then(|factor| match shift {
            0.. => i128::from(size).checked_mul(factor.into()),
            _ => size.is_multiple_of(factor).then(|| (size / factor).into()),
        });
        match (exact, &mut self.digits) {
            (Some(exact), Digits::Short(values))
                if Decimal128Type::is_valid_decimal_precision(exact, self.precision) =>
            {
                values.append_value(if is_negative { -exact } else { exact });
                Ok(())
            }
            _ => self.push_digits(is_negative, size.to_string().as_bytes(), exponent),
        }
    }

    /// Reads `-1.5`, or `15e-1`.
    pub(crate) fn push_text(&mut self, text: &[u8]) -> Result<(), Fault> {
        let text = str::from_utf8(text).map_err(|_| Fault::Damaged)?;
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = number.strip_prefix('-').unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole.as_bytes(), fraction.as_bytes()].concat();
        let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        let places =
            exponent.parse::<i16>().ok().zip(i16::try_from(fraction.len()).ok()).filter(|_| is_number);
        let (exponent, places) = places.ok_or(Fault::Unfit("is not a number"))?;
        self.push_digits(number.starts_with('-'), &digits, i32::from(exponent) - i32::from(places))
    }

    /// Adds the number that these ASCII digits spell, × 10^`exponent`.
    pub(crate) fn push_digits(
        &mut self,
        is_negative: bool,
        digits: &[u8],
        exponent: i32,
    ) -> Result<(), Fault> {
        let shift = exponent + i32::from(self.scale);
        let excess = shift.min(0).unsigned_abs() as usize;
        let (kept, dropped) = digits.split_at(digits.len().saturating_sub(excess));
        if !self.rounds && dropped.iter().any(|digit| *digit != b'0') {
            return Err(Fault::TooFine(self.scale));
        }
        let rounds_up = dropped.len() == excess && dropped.first().is_some_and(|digit| *digit >= b'5');
        let append = |number: i256, digit: &u8| {
            number.checked_mul(TEN)?.checked_add(i256::from_i128((digit - b'0').into()))
        };
        let size = kept.iter().try_fold(i256::ZERO, append).and_then(|size| match shift {
            1.. if size != i256::ZERO => size.checked_mul(TEN.checked_pow(shift.unsigned_abs())?),
            _ => size.checked_add(i256::from_i128(rounds_up.into())),
        });
        let size = size.filter(|size| Decimal256Type::is_valid_decimal_precision(*size, self.precision));
        let number =
            size.map(|size| if is_negative { size.wrapping_neg() } else { size }).ok_or(TOO_LARGE)?;
        match &mut self.digits {
            Digits::Short(values) => values.append_value(number.as_i128()),
            Digits::Long(values) => values.append_value(number),
        }
        Ok(())
    }

    pub(super) fn push_null(&mut self) {
        match &mut self.digits {
            Digits::Short(values) => values.append_null(),
            Digits::Long(values) => values.append_null(),
        }
    }

    pub(super) fn finish(&mut self) -> ArrayRef {
        match &mut self.digits {
            Digits::Short(values) => Arc::new(values.finish()),
            Digits::Long(values) => Arc::new(values.finish()),
        }
    }
}
