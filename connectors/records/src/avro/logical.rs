//! Logical types: which are valid, and how their values become Arrow's.

use std::fmt;

use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Decimal128Type, Decimal256Type, DecimalType,
    IntervalMonthDayNano, TimeUnit, i256,
};
use serde_json::Value;
use uuid::Uuid;

use super::input::Input;
use super::schema::Kind;
use crate::columns::Sink;
use crate::fault::{Decoded, Fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Logical {
    Date,
    Time(TimeUnit),
    /// Local or not: both are read without a zone.
    Timestamp(TimeUnit),
    Decimal {
        precision: u8,
        scale: i8,
    },
    BigDecimal,
    Uuid,
    Duration,
}

impl Logical {
    /// The specification has a reader ignore a logical type that is unknown or misapplied.
    pub(super) fn parse(json: &Value, kind: &Kind) -> Option<Self> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond};
        Some(match (json.get("logicalType")?.as_str()?, kind) {
            ("date", Kind::Int) => Self::Date,
            ("time-millis", Kind::Int) => Self::Time(Millisecond),
            ("time-micros", Kind::Long) => Self::Time(Microsecond),
            ("timestamp-millis" | "local-timestamp-millis", Kind::Long) => Self::Timestamp(Millisecond),
            ("timestamp-micros" | "local-timestamp-micros", Kind::Long) => Self::Timestamp(Microsecond),
            ("timestamp-nanos" | "local-timestamp-nanos", Kind::Long) => Self::Timestamp(Nanosecond),
            ("decimal", Kind::Bytes | Kind::Fixed { .. }) => Self::decimal(json)?,
            ("big-decimal", Kind::Bytes) => Self::BigDecimal,
            ("uuid", Kind::String | Kind::Fixed { size: 16, .. }) => Self::Uuid,
            ("duration", Kind::Fixed { size: 12, .. }) => Self::Duration,
            _ => return None,
        })
    }

    fn decimal(json: &Value) -> Option<Self> {
        let precision = u8::try_from(json.get("precision")?.as_u64()?).ok()?;
        let scale = i8::try_from(json.get("scale").map_or(Some(0), Value::as_u64)?).ok()?;
        let valid = (1..=DECIMAL256_MAX_PRECISION).contains(&precision) && scale.unsigned_abs() <= precision;
        valid.then_some(Self::Decimal { precision, scale })
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date => f.write_str("date"),
            Self::Time(unit) => write!(f, "time({unit})"),
            Self::Timestamp(unit) => write!(f, "timestamp({unit})"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::BigDecimal => f.write_str("big-decimal"),
            Self::Uuid => f.write_str("uuid"),
            Self::Duration => f.write_str("duration"),
        }
    }
}

/// The unit of the column that holds timestamps of this unit.
pub(super) fn column_unit(unit: TimeUnit) -> TimeUnit {
    unit.max(TimeUnit::Microsecond)
}

/// What to multiply by to change units. `None` if that would lose digits.
pub(super) fn unit_factor(from: TimeUnit, to: TimeUnit) -> Option<i64> {
    let per_second = |unit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    (from <= to).then(|| per_second(to) / per_second(from))
}

#[inline]
pub(super) fn time(value: i64, factor: i64) -> Decoded<i64> {
    const MICROSECONDS_IN_DAY: i64 = 86_400_000_000;
    let time = value.checked_mul(factor).filter(|time| (0..MICROSECONDS_IN_DAY).contains(time));
    time.ok_or_else(|| Fault::new("time of day out of range"))
}

#[inline]
pub(super) fn timestamp(value: i64, factor: i64) -> Decoded<i64> {
    value.checked_mul(factor).ok_or_else(|| Fault::new("timestamp out of range"))
}

pub(super) fn push_decimal(bytes: &[u8], precision: u8, sink: &mut impl Sink) -> Decoded {
    let pushed = if precision <= DECIMAL128_MAX_PRECISION {
        let value = sign_extend(bytes).map(i128::from_be_bytes);
        let value = value.filter(|&value| Decimal128Type::is_valid_decimal_precision(value, precision));
        value.map(|value| sink.push(value))
    } else {
        let value = sign_extend(bytes).map(i256::from_be_bytes);
        let value = value.filter(|&value| Decimal256Type::is_valid_decimal_precision(value, precision));
        value.map(|value| sink.push(value))
    };
    pushed.ok_or_else(|| Fault::new(format!("decimal of more than {precision} digits")))
}

/// Fits a big-endian two's complement number to `N` bytes, if it can be.
#[inline]
fn sign_extend<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let (excess, digits) = bytes.split_at(bytes.len().saturating_sub(N));
    let sign = if digits.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let mut extended = [sign; N];
    extended[N - digits.len()..].copy_from_slice(digits);
    excess.iter().all(|&byte| byte == sign).then_some(extended)
}

/// Each value has a scale of its own, which no Arrow number can hold, so it becomes text.
pub(super) fn push_big_decimal(bytes: &[u8], sink: &mut impl Sink) -> Decoded {
    let mut input = Input::new(bytes);
    let (unscaled, scale) = (input.bytes()?, input.int()?);
    input.end()?;
    let unscaled = sign_extend(unscaled).map(i256::from_be_bytes);
    let unscaled = unscaled.ok_or_else(|| Fault::new("big-decimal of more than 256 bits"))?.to_string();
    let (sign, digits) = unscaled.strip_prefix('-').map_or(("", unscaled.as_str()), |digits| ("-", digits));
    let text = match usize::try_from(scale) {
        Ok(0) => unscaled,
        Ok(scale) if scale <= DECIMAL256_MAX_PRECISION.into() => {
            let padded = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{unscaled}e{}", -i64::from(scale)),
    };
    sink.push_bytes(text.as_bytes())
}

pub(super) fn push_uuid(uuid: Result<Uuid, uuid::Error>, sink: &mut impl Sink) -> Decoded {
    let uuid = uuid.map_err(|_| Fault::new("invalid UUID"))?;
    sink.push_bytes(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())
}

pub(super) fn duration(input: &mut Input) -> Decoded<IntervalMonthDayNano> {
    let mut part = || input.array().map(u32::from_le_bytes);
    let (months, days, milliseconds) = (part()?, part()?, part()?);
    match (months.try_into(), days.try_into()) {
        (Ok(months), Ok(days)) => {
            Ok(IntervalMonthDayNano::new(months, days, i64::from(milliseconds) * 1_000_000))
        }
        _ => Err(Fault::new("duration out of range")),
    }
}
