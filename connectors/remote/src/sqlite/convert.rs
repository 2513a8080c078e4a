//! SQLite keeps any value in any column. These are the ones that each of Skein's types takes.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Utc};
use rusqlite::Row;
use rusqlite::types::ValueRef::{self, Blob, Integer, Null, Real, Text};
use skein_api::Result;

use crate::values::{Decoder, Fault, INFINITE, OUT_OF_RANGE, Values, days, parse_time, parse_timestamp};

const EPOCH_JULIAN_DAY: f64 = 2_440_587.5;
/// Of the years 0 to 9999. As seconds they would lie between January and March 1970.
const JULIAN_DAYS: RangeInclusive<i64> = 1_721_060..=5_373_484;
const MILLIS_IN_DAY: f64 = 86_400_000.0;

pub(super) fn row(row: &Row, columns: &mut [Decoder]) -> Result<usize> {
    let mut bytes = 0;
    for (position, column) in columns.iter_mut().enumerate() {
        column.push(|values| {
            let value = row.get_ref(position).map_err(|_| Fault::Damaged)?;
            bytes += value.as_bytes().map_or(size_of::<i64>(), <[u8]>::len);
            push(values, value)
        })?;
    }
    Ok(bytes)
}

fn push(values: &mut Values, value: ValueRef) -> Result<(), Fault> {
    match (values, value) {
        (values, Null) => values.push_null(),
        (Values::Boolean(values), _) => values.append_value(boolean(value)?),
        (Values::Integer(values), _) => values.append_value(integer(value)?),
        (Values::Float(values), _) => values.append_value(real(value)?),
        (Values::Decimal(values), Integer(number)) => {
            values.push_small(number < 0, number.unsigned_abs(), 0)?
        }
        (Values::Decimal(_), Real(number)) if number.is_infinite() => return Err(INFINITE),
        // A double is good for 15 digits, which is how SQLite itself prints one.
        (Values::Decimal(values), Real(number)) => values.push_text(format!("{number:.14e}").as_bytes())?,
        (Values::Decimal(values), Text(digits)) => values.push_text(digits)?,
        (Values::Decimal(_), Blob(_)) => return Err(Fault::Unfit("is not a number")),
        (Values::Text(values), _) => values.append_value(&*text(value)?),
        (Values::Bytes(values), _) => values.append_value(blob(value)?),
        (Values::Date(values), _) => values.append_value(days(date(value)?)),
        (Values::Time(values), _) => values.append_value(time(value)?),
        (Values::Timestamp(values, _), _) => values.append_value(timestamp(value)?),
        (Values::Interval(_) | Values::List { .. }, _) => return Err(Fault::Damaged),
    }
    Ok(())
}

pub(super) fn boolean(value: ValueRef) -> Result<bool, Fault> {
    match value {
        Integer(flag @ (0 | 1)) => Ok(flag == 1),
        _ => Err(Fault::Unfit("is not 0 or 1")),
    }
}

pub(super) fn integer(value: ValueRef) -> Result<i64, Fault> {
    match value {
        Integer(number) => Ok(number),
        Real(number) if number.fract() == 0.0 => i64::try_from(number as i128).map_err(|_| OUT_OF_RANGE),
        _ => Err(Fault::Unfit("is not an integer")),
    }
}

pub(super) fn real(value: ValueRef) -> Result<f64, Fault> {
    match value {
        Real(number) => Ok(number),
        Integer(number) if number as f64 as i128 == i128::from(number) => Ok(number as f64),
        Integer(_) => Err(Fault::Unfit("is an integer that no double equals")),
        _ => Err(Fault::Unfit("is not a number")),
    }
}

pub(super) fn text(value: ValueRef<'_>) -> Result<Cow<'_, [u8]>, Fault> {
    match value {
        Text(text) => Ok(text.into()),
        Integer(number) => Ok(number.to_string().into_bytes().into()),
        Real(number) => Ok(format!("{number:?}").into_bytes().into()),
        Null | Blob(_) => Err(Fault::Unfit("is a blob")),
    }
}

pub(super) fn blob(value: ValueRef<'_>) -> Result<&[u8], Fault> {
    value.as_bytes().map_err(|_| Fault::Unfit("is a number"))
}

pub(super) fn date(value: ValueRef) -> Result<NaiveDate, Fault> {
    let moment = moment(value)?;
    if matches!(value, Text(_)) && moment.time() != NaiveTime::MIN {
        return Err(Fault::Unfit("has a time of day"));
    }
    Ok(moment.date_naive())
}

/// In microseconds.
pub(super) fn time(value: ValueRef) -> Result<i64, Fault> {
    parse_time(if let Text(text) = value { text } else { b"" })
}

/// In nanoseconds.
pub(super) fn timestamp(value: ValueRef) -> Result<i64, Fault> {
    moment(value)?.timestamp_nanos_opt().ok_or(Fault::Unfit("is outside the years 1678 to 2261"))
}

fn moment(value: ValueRef) -> Result<DateTime<Utc>, Fault> {
    let moment = match value {
        Text(text) => Some(parse_timestamp(text)?),
        // A column of these types stores a whole Julian day as an integer.
        Integer(day) if JULIAN_DAYS.contains(&day) => return moment(Real(day as f64)),
        Integer(seconds) => DateTime::from_timestamp(seconds, 0),
        // SQLite's own functions go to the millisecond.
        Real(day) => {
            DateTime::from_timestamp_millis(((day - EPOCH_JULIAN_DAY) * MILLIS_IN_DAY).round() as i64)
        }
        Null | Blob(_) => return Err(Fault::Unfit("is a blob")),
    };
    moment.filter(|moment| (0..=9999).contains(&moment.year())).ok_or(OUT_OF_RANGE)
}
