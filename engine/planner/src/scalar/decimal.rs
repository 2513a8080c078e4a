//! Decimal numbers of any scale, between being read or computed and being rounded to a type.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, i256};

const TEN: i256 = i256::from_i128(10);

/// `digits` × 10^-`scale`
#[derive(Clone, Copy)]
pub(super) struct Exact {
    pub(super) digits: i256,
    pub(super) scale: i32,
}

impl Exact {
    /// Reads `-1.5`, `.5` or `15e-1`. A fraction is cut short where no type could hold more of it.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, i32::from(exponent.parse::<i16>().ok()?)),
            None => (text, 0),
        };
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let room = usize::from(DECIMAL256_MAX_PRECISION).checked_sub(whole.trim_start_matches('0').len())?;
        if whole.len() + fraction.len() == 0
            || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let fraction = fraction.get(..room).unwrap_or(fraction);
        let digits = whole.bytes().chain(fraction.bytes()).fold(i256::ZERO, |digits, digit| {
            digits.wrapping_mul(TEN).wrapping_add(i256::from_i128((digit - b'0').into()))
        });
        let digits = if number.starts_with('-') { digits.wrapping_neg() } else { digits };
        Some(Self { digits, scale: i32::try_from(fraction.len()).ok()? - exponent })
    }

    /// Its digits at another scale, with a half rounded away from zero.
    pub(super) fn at_scale(self, scale: i32) -> Option<i256> {
        let factor = TEN.checked_pow(scale.abs_diff(self.scale));
        match factor {
            Some(factor) if scale >= self.scale => self.digits.checked_mul(factor),
            Some(factor) => rounded_quotient(self.digits, factor),
            None => (scale < self.scale || self.digits == i256::ZERO).then_some(i256::ZERO),
        }
    }

    fn whole_digits(self) -> i32 {
        i32::try_from(self.digits.wrapping_abs().to_string().len()).unwrap_or(i32::MAX) - self.scale
    }
}

/// A half is rounded away from zero.
pub(super) fn rounded_quotient(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let remainder = dividend.wrapping_sub(quotient.wrapping_mul(divisor)).wrapping_abs();
    if remainder < divisor.wrapping_abs().wrapping_sub(remainder) {
        return Some(quotient);
    }
    quotient.checked_add(if dividend.is_negative() == divisor.is_negative() {
        i256::ONE
    } else {
        i256::MINUS_ONE
    })
}

/// The smallest decimal type that holds each number in `texts` with all its digits, if any can.
pub(crate) fn narrowest_decimal<'a>(texts: impl IntoIterator<Item = &'a str>) -> DataType {
    let numbers = texts.into_iter().filter_map(Exact::parse);
    let (whole, scale) = numbers
        .fold((1, 0), |(whole, scale), number| (number.whole_digits().max(whole), number.scale.max(scale)));
    decimal_type(whole, scale.min(i32::from(DECIMAL128_MAX_PRECISION) - whole))
}

/// A type with this many digits before and after the point. Those before give way if both do not fit.
pub(super) fn decimal_type(whole: i32, scale: i32) -> DataType {
    let most = i32::from(DECIMAL128_MAX_PRECISION);
    let scale = scale.clamp(0, most);
    DataType::Decimal128((whole.max(0) + scale).clamp(1, most) as u8, scale as i8)
}
