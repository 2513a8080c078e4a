//! Dates and times as MySQL and SQLite write them.

use arrow::compute::kernels::cast_utils::{string_to_datetime, string_to_time_nanoseconds};
use chrono::{DateTime, NaiveDate, Utc};

use super::Fault;

pub(crate) const MICROS_IN_DAY: i64 = 86_400_000_000;

/// A date alone is its midnight, and a time with no offset is in UTC.
pub(crate) fn parse_timestamp(text: &[u8]) -> Result<DateTime<Utc>, Fault> {
    const TO_THE_MINUTE: usize = "2000-01-01 00:00".len();
    let parse = |text: &str| {
        string_to_datetime(&Utc, text).ok().or_else(|| {
            let (minute, offset) = text.split_at_checked(TO_THE_MINUTE)?;
            string_to_datetime(&Utc, &format!("{minute}:00{offset}")).ok()
        })
    };
    str::from_utf8(text).ok().and_then(parse).ok_or(Fault::Unfit("is not a date of the calendar"))
}

/// In microseconds.
pub(crate) fn parse_time(text: &[u8]) -> Result<i64, Fault> {
    let nanos = str::from_utf8(text).ok().and_then(|text| string_to_time_nanoseconds(text).ok());
    let micros = nanos.filter(|nanos| nanos % 1000 == 0).map(|nanos| nanos / 1000);
    micros.filter(|micros| *micros < MICROS_IN_DAY).ok_or(Fault::Unfit("is not a time of day"))
}

/// Since 1970.
pub(crate) fn days(date: NaiveDate) -> i32 {
    arrow::datatypes::Date32Type::from_naive_date(date)
}
