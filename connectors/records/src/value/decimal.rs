//! Decimal types, and fitting values to them exactly.

use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type,
    DecimalType, i256,
};

use super::{Value, literal};
use crate::fault::{Decoded, Fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Numeric {
    pub(crate) precision: u8,
    pub(crate) scale: i8,
}

impl Numeric {
    /// For values that each have a scale of their own: as much room as Arrow has, on both sides.
    pub(crate) const VARIABLE: Self = Self { precision: DECIMAL256_MAX_PRECISION, scale: 30 };

    pub(crate) fn new(precision: i64, scale: i64) -> Option<Self> {
        let valid =
            (1..=DECIMAL256_MAX_PRECISION.into()).contains(&precision) && (0..=precision).contains(&scale);
        valid.then_some(Self { precision: precision.try_into().ok()?, scale: scale.try_into().ok()? })
    }

    /// The type of a Kafka Connect decimal, whose precision is optional and whose scale may be
    /// negative or exceed it.
    pub(crate) fn of_connect(precision: Option<i32>, scale: i32) -> Self {
        let precision = precision.map_or(DECIMAL128_MAX_PRECISION.into(), i64::from);
        let (whole, fraction) = ((precision - i64::from(scale)).max(0), i64::from(scale).max(0));
        Self::new((whole + fraction).min(DECIMAL256_MAX_PRECISION.into()), fraction).unwrap_or(Self::VARIABLE)
    }

    pub(crate) fn widen(self, other: Self) -> Option<Self> {
        let whole = |numeric: Self| i64::from(numeric.precision) - i64::from(numeric.scale);
        let scale = i64::from(self.scale.max(other.scale));
        Self::new((whole(self).max(whole(other)) + scale).min(DECIMAL256_MAX_PRECISION.into()), scale)
    }

    pub(crate) fn data_type(self) -> DataType {
        let of_width = if self.is_narrow() { DataType::Decimal128 } else { DataType::Decimal256 };
        of_width(self.precision, self.scale)
    }

    /// From a big-endian two's complement number that has `scale` digits after the point.
    #[inline]
    pub(crate) fn read(self, bytes: &[u8], scale: i32) -> Decoded<Value<'static>> {
        let value = if scale != i32::from(self.scale) {
            unscaled_value(bytes).and_then(|unscaled| self.rescale(unscaled, scale))
        } else if self.is_narrow() {
            sign_extend(bytes).and_then(|bytes| self.narrow(i128::from_be_bytes(bytes)))
        } else {
            unscaled_value(bytes).and_then(|unscaled| self.wide(unscaled))
        };
        value.ok_or_else(|| self.misfit(scale))
    }

    pub(crate) fn parse(self, text: &str) -> Option<Value<'static>> {
        if self.is_narrow() {
            self.narrow(literal::scaled(text, self.scale)?)
        } else {
            self.wide(literal::scaled(text, self.scale)?)
        }
    }

    /// `None` if a digit would be lost.
    pub(crate) fn rescale(self, unscaled: i256, scale: i32) -> Option<Value<'static>> {
        let places = if unscaled == i256::ZERO { 0 } else { i64::from(self.scale) - i64::from(scale) };
        let power = (0..places.unsigned_abs())
            .try_fold(i256::ONE, |power, _| power.checked_mul(i256::from_i128(10)))?;
        let rescaled = if places >= 0 {
            unscaled.checked_mul(power)?
        } else {
            unscaled.checked_div(power).filter(|_| unscaled.checked_rem(power) == Some(i256::ZERO))?
        };
        if self.is_narrow() { self.narrow(rescaled.to_i128()?) } else { self.wide(rescaled) }
    }

    fn is_narrow(self) -> bool {
        self.precision <= DECIMAL128_MAX_PRECISION
    }

    #[inline]
    fn narrow(self, unscaled: i128) -> Option<Value<'static>> {
        Decimal128Type::is_valid_decimal_precision(unscaled, self.precision)
            .then_some(Value::Decimal128(unscaled, self.scale))
    }

    fn wide(self, unscaled: i256) -> Option<Value<'static>> {
        Decimal256Type::is_valid_decimal_precision(unscaled, self.precision)
            .then_some(Value::Decimal256(unscaled, self.scale))
    }

    #[cold]
    fn misfit(self, written_scale: i32) -> Fault {
        let Self { precision, scale } = self;
        Fault::new(if written_scale == i32::from(scale) {
            format!("decimal of more than {precision} digits")
        } else {
            format!("decimal that does not fit NUMERIC({precision}, {scale})")
        })
    }
}

/// A big-endian two's complement number, if 256 bits hold it.
pub(crate) fn unscaled_value(bytes: &[u8]) -> Option<i256> {
    sign_extend(bytes).map(i256::from_be_bytes)
}

#[inline]
fn sign_extend<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let (excess, digits) = bytes.split_at(bytes.len().saturating_sub(N));
    let sign = if digits.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let mut extended = [sign; N];
    extended[N - digits.len()..].copy_from_slice(digits);
    excess.iter().all(|&byte| byte == sign).then_some(extended)
}

/// `-0.012`, or `-12e2` where the plain form would need zeros without bound.
pub(crate) fn decimal_text(unscaled: i256, scale: i32) -> String {
    let unscaled = unscaled.to_string();
    let (sign, digits) = unscaled.strip_prefix('-').map_or(("", unscaled.as_str()), |digits| ("-", digits));
    match usize::try_from(scale) {
        Ok(0) => unscaled,
        Ok(scale) if scale <= DECIMAL256_MAX_PRECISION.into() => {
            let padded = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{unscaled}e{}", -i64::from(scale)),
    }
}
