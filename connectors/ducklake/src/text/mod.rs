//! Values as DuckDB spells them. Defaults, statistics, partitions and inlined rows are all kept so.

mod calendar;
mod nested;

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type, TimeUnit};
use datafusion::common::ScalarValue;
use skein_api::{Error, Result};

pub(crate) use self::calendar::micros;
pub(crate) use self::nested::{Datum, nested};
use crate::schema::Column;

/// A value of a column that has no children.
pub(crate) fn value(text: &str, column: &Column) -> Result<ScalarValue> {
    parse(text, column).ok_or_else(|| {
        let (name, declared) = (column.field.name(), &column.declared);
        let error = Error::bad_data(format!("{text:?} cannot be read as the {declared} of column {name:?}"));
        match declared.ends_with("int128") {
            true => error.with_detail("That type is read as a double, which would round it."),
            false => error,
        }
    })
}

pub(crate) fn parse(text: &str, column: &Column) -> Option<ScalarValue> {
    use ScalarValue as Value;
    use TimeUnit::{Microsecond, Nanosecond};
    let string = || if column.declared == "uuid" { text.to_ascii_lowercase() } else { text.to_owned() };
    Some(match column.data_type() {
        _ if !column.is_plain() => return None,
        DataType::Boolean => boolean(text)?.into(),
        DataType::Int8 => text.parse::<i8>().ok()?.into(),
        DataType::Int16 => text.parse::<i16>().ok()?.into(),
        DataType::Int32 => text.parse::<i32>().ok()?.into(),
        DataType::Int64 => text.parse::<i64>().ok()?.into(),
        DataType::UInt8 => text.parse::<u8>().ok()?.into(),
        DataType::UInt16 => text.parse::<u16>().ok()?.into(),
        DataType::UInt32 => text.parse::<u32>().ok()?.into(),
        DataType::UInt64 => text.parse::<u64>().ok()?.into(),
        DataType::Float32 => text.parse::<f32>().ok()?.into(),
        DataType::Float64 if column.declared.ends_with("int128") => {
            text.parse::<f64>().ok().filter(|double| format!("{double:.0}") == text)?.into()
        }
        DataType::Float64 => text.parse::<f64>().ok()?.into(),
        &DataType::Decimal128(precision, scale) => Value::Decimal128(
            Some(parse_decimal::<Decimal128Type>(text, precision, scale).ok()?),
            precision,
            scale,
        ),
        DataType::Date32 => Value::Date32(Some(calendar::days(text)?)),
        DataType::Time64(Microsecond) => Value::Time64Microsecond(Some(calendar::time_of_day(text)? / 1000)),
        DataType::Time64(Nanosecond) => Value::Time64Nanosecond(Some(calendar::time_of_day(text)?)),
        DataType::Timestamp(Microsecond, zone) => {
            Value::TimestampMicrosecond(Some(micros(text)?), zone.clone())
        }
        DataType::Timestamp(Nanosecond, zone) => {
            Value::TimestampNanosecond(Some(calendar::nanos(text)?), zone.clone())
        }
        DataType::Interval(_) => Value::IntervalMonthDayNano(Some(skein_text::parse_interval(text)?)),
        DataType::Utf8 => Value::Utf8(Some(string())),
        DataType::Utf8View => Value::Utf8View(Some(string())),
        DataType::Binary => Value::Binary(Some(blob(text)?)),
        _ => return None,
    })
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// Printable ASCII as it is, and any other byte as `\xFF`.
fn blob(text: &str) -> Option<Vec<u8>> {
    let mut stretches = text.split('\\');
    let mut bytes = stretches.next()?.as_bytes().to_vec();
    for stretch in stretches {
        let (digits, rest) = stretch.strip_prefix('x')?.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}
