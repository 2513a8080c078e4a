//! Rows of the text protocol.

use std::str::FromStr;

use mysql_async::{Row, Value};
use skein_api::Result;

use crate::values::{Decoder, Fault, OUT_OF_RANGE, Values, days, parse_time, parse_timestamp};

pub(super) fn row(row: &Row, columns: &mut [Decoder]) -> Result<usize> {
    let mut bytes = 0;
    for (position, column) in columns.iter_mut().enumerate() {
        column.push(|values| match row.as_ref(position) {
            Some(Value::Bytes(text)) => {
                bytes += text.len();
                push(values, text)
            }
            Some(Value::NULL) => {
                values.push_null();
                Ok(())
            }
            _ => Err(Fault::Damaged),
        })?;
    }
    Ok(bytes)
}

fn push(values: &mut Values, text: &[u8]) -> Result<(), Fault> {
    match values {
        Values::Date(_) | Values::Timestamp(..) if is_zero_date(text) => values.push_null(),
        Values::Boolean(values) => values.append_value(parse::<i64>(text)? != 0),
        Values::Integer(values) => values.append_value(parse(text)?),
        // Adding zero makes -0.0 the 0.0 that MySQL takes it for.
        Values::Float(values) => values.append_value(parse::<f64>(text)? + 0.0),
        Values::Decimal(values) => values.push_text(text)?,
        Values::Text(values) | Values::Bytes(values) => values.append_value(text),
        Values::Date(values) => values.append_value(days(parse_timestamp(text)?.date_naive())),
        Values::Time(values) => values.append_value(parse_time(text)?),
        Values::Timestamp(values, _) => values.append_value(parse_timestamp(text)?.timestamp_micros()),
        Values::Interval(_) | Values::List { .. } => return Err(Fault::Damaged),
    }
    Ok(())
}

fn parse<T: FromStr>(text: &[u8]) -> Result<T, Fault> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(OUT_OF_RANGE)
}

/// In `2024-00-15`, the month or the day.
fn is_zero_date(text: &[u8]) -> bool {
    [5..7, 8..10].into_iter().any(|part| text.get(part) == Some(b"00"))
}
