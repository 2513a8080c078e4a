//! Which logical types are valid, and the encodings that only Avro has.

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit};
use serde_json::Value as Json;

use super::input::Input;
use super::schema::Kind;
use crate::fault::{Decoded, Fault};
use crate::value::{Logical, Numeric, Value, decimal_text, unscaled_value};

/// The specification has a reader ignore a logical type that is unknown or misapplied.
pub(super) fn parse(json: &Json, kind: &Kind) -> Option<Logical> {
    standard(json, kind).or_else(|| connect(json, kind))
}

fn standard(json: &Json, kind: &Kind) -> Option<Logical> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond};
    Some(match (json.get("logicalType")?.as_str()?, kind) {
        ("date", Kind::Int) => Logical::Date,
        ("time-millis", Kind::Int) => Logical::Time(Millisecond),
        ("time-micros", Kind::Long) => Logical::Time(Microsecond),
        ("timestamp-millis" | "local-timestamp-millis", Kind::Long) => Logical::Timestamp(Millisecond),
        ("timestamp-micros" | "local-timestamp-micros", Kind::Long) => Logical::Timestamp(Microsecond),
        ("timestamp-nanos" | "local-timestamp-nanos", Kind::Long) => Logical::Timestamp(Nanosecond),
        ("decimal", Kind::Bytes | Kind::Fixed { .. }) => {
            let scale = json.get("scale").map_or(Some(0), Json::as_i64)?;
            let column = Numeric::new(json.get("precision")?.as_i64()?, scale)?;
            Logical::Decimal { column, scale: column.scale.into() }
        }
        ("big-decimal", Kind::Bytes) => Logical::BigDecimal,
        ("uuid", Kind::String | Kind::Fixed { size: 16, .. }) => Logical::Uuid,
        ("duration", Kind::Fixed { size: 12, .. }) => Logical::Duration,
        _ => return None,
    })
}

fn connect(json: &Json, kind: &Kind) -> Option<Logical> {
    let name = match kind {
        Kind::Record { name, .. } => json["connect.name"].as_str().unwrap_or(&name.full),
        _ => json["connect.name"].as_str()?,
    };
    Logical::of_connect(name, &json["connect.parameters"]).filter(|logical| match (logical, kind) {
        (_, Kind::Int | Kind::Long) => logical.is_integer(),
        (_, Kind::String) => logical.is_text(),
        (Logical::Decimal { .. }, Kind::Bytes | Kind::Fixed { .. }) => true,
        (Logical::VariableDecimal, Kind::Record { fields, .. }) => {
            matches!(&fields[..], [scale, value]
                if matches!((&scale.schema.kind, &value.schema.kind), (Kind::Int, Kind::Bytes)))
        }
        _ => false,
    })
}

/// Each value has a scale of its own, without bound, so it becomes text.
pub(super) fn big_decimal(bytes: &[u8]) -> Decoded<String> {
    let mut input = Input::new(bytes);
    let (unscaled, scale) = (input.bytes()?, input.int()?);
    input.end()?;
    let unscaled = unscaled_value(unscaled).ok_or_else(|| Fault::new("big-decimal of more than 256 bits"))?;
    Ok(decimal_text(unscaled, scale))
}

pub(super) fn variable_decimal(input: &mut Input) -> Decoded<Value<'static>> {
    let scale = input.int()?;
    Numeric::VARIABLE.read(input.bytes()?, scale)
}

pub(super) fn duration(input: &mut Input) -> Decoded<Value<'static>> {
    let mut part = || input.array().map(u32::from_le_bytes);
    let (months, days, milliseconds) = (part()?, part()?, part()?);
    match (months.try_into(), days.try_into()) {
        (Ok(months), Ok(days)) => {
            Ok(Value::Interval(IntervalMonthDayNano::new(months, days, i64::from(milliseconds) * 1_000_000)))
        }
        _ => Err(Fault::new("duration out of range")),
    }
}
