//! The constants that can be sent.

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use datafusion::common::ScalarValue;

pub(crate) enum Constant<'a> {
    Boolean(bool),
    Integer(i128),
    /// Its digits, as every database writes them.
    Decimal(String),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Date(NaiveDate),
    Time(NaiveTime),
    Timestamp {
        utc: NaiveDateTime,
        is_zoned: bool,
    },
}

impl<'a> Constant<'a> {
    /// `None` for NULL too.
    pub(crate) fn of(value: &'a ScalarValue) -> Option<Self> {
        use ScalarValue as V;
        // Other years are written differently by each database, or not at all.
        let is_common = |moment: &NaiveDateTime| (1..=9999).contains(&moment.year());
        let common = |moment: Option<DateTime<_>>| moment.map(|moment| moment.naive_utc()).filter(is_common);
        Some(match value {
            V::Boolean(flag) => Self::Boolean((*flag)?),
            V::Int8(number) => Self::Integer((*number)?.into()),
            V::Int16(number) => Self::Integer((*number)?.into()),
            V::Int32(number) => Self::Integer((*number)?.into()),
            V::Int64(number) => Self::Integer((*number)?.into()),
            V::UInt8(number) => Self::Integer((*number)?.into()),
            V::UInt16(number) => Self::Integer((*number)?.into()),
            V::UInt32(number) => Self::Integer((*number)?.into()),
            V::UInt64(number) => Self::Integer((*number)?.into()),
            V::Decimal128(digits, precision, scale @ 0..) => {
                Self::Decimal(Decimal128Type::format_decimal((*digits)?, *precision, *scale))
            }
            V::Float64(number) => Self::Float((*number)?),
            V::Utf8(text) | V::Utf8View(text) | V::LargeUtf8(text) => Self::Text(text.as_deref()?),
            V::Binary(bytes) | V::BinaryView(bytes) | V::LargeBinary(bytes) => Self::Bytes(bytes.as_deref()?),
            V::Date32(days) => {
                Self::Date(common(DateTime::from_timestamp(i64::from((*days)?) * 86_400, 0))?.date())
            }
            V::Time64Microsecond(Some(micros @ 0..86_400_000_000)) => {
                Self::Time(DateTime::from_timestamp_micros(*micros)?.time())
            }
            V::TimestampMicrosecond(micros, zone) => Self::Timestamp {
                utc: common(DateTime::from_timestamp_micros((*micros)?))?,
                is_zoned: zone.is_some(),
            },
            V::TimestampNanosecond(nanos, None) => Self::Timestamp {
                utc: DateTime::from_timestamp_nanos((*nanos)?).naive_utc(),
                is_zoned: false,
            },
            _ => return None,
        })
    }

    pub(super) fn magnitude(&self) -> f64 {
        match self {
            Self::Integer(number) => number.unsigned_abs() as f64,
            Self::Decimal(digits) => digits.parse().map_or(f64::INFINITY, f64::abs),
            _ => f64::INFINITY,
        }
    }
}

/// Between two marks, with each mark inside doubled.
pub(crate) fn quoted(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
