//! Dates and times: `0044-03-15 (BC) 01:02:03.456+09`.
//!
//! An infinity is the greatest number of its type, or that negated, as it is in DuckDB's files.

use chrono::NaiveDate;

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Since the epoch.
pub(super) fn days(text: &str) -> Option<i32> {
    infinity(text, i32::MAX).or_else(|| date(text).filter(|(_, rest)| rest.is_empty()).map(|(days, _)| days))
}

/// Since the epoch. A time with no offset is taken to be in UTC.
pub(crate) fn micros(text: &str) -> Option<i64> {
    infinity(text, i64::MAX)
        .or_else(|| (moment(text).filter(|nanos| nanos % 1000 == 0)? / 1000).try_into().ok())
}

/// Likewise.
pub(super) fn nanos(text: &str) -> Option<i64> {
    infinity(text, i64::MAX).or_else(|| moment(text)?.try_into().ok())
}

/// In nanoseconds. The minutes and seconds may be left out, as they are from an offset.
pub(super) fn time_of_day(text: &str) -> Option<i64> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let mut parts = clock.split(':').map(number);
    let mut seconds = 0;
    for limit in [25, 60, 60] {
        seconds = seconds * 60 + parts.next().unwrap_or(Some(0)).filter(|part| *part < limit)?;
    }
    let scale = 10_i64.pow(9_usize.checked_sub(fraction.len())?.try_into().ok()?);
    Some(seconds * SECOND + number(fraction)? * scale).filter(|time| *time <= DAY && parts.next().is_none())
}

fn infinity<T: std::ops::Neg<Output = T>>(text: &str, greatest: T) -> Option<T> {
    match text {
        "infinity" => Some(greatest),
        "-infinity" => Some(-greatest),
        _ => None,
    }
}

/// The days since the epoch, and what follows the date.
fn date(text: &str) -> Option<(i32, &str)> {
    let (date, rest) = text.split_at(text.find([' ', 'T']).unwrap_or(text.len()));
    let mut parts = date.splitn(3, '-').map(number);
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let (year, rest) = rest.strip_prefix(" (BC)").map_or((year, rest), |rest| (1 - year, rest));
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)?;
    Some(((date - NaiveDate::default()).num_days().try_into().ok()?, rest))
}

fn moment(text: &str) -> Option<i128> {
    let (days, rest) = date(text)?;
    let time = rest.trim_start_matches([' ', 'T']).trim_end_matches('Z');
    let time = match (time.split_once('+'), time.split_once('-')) {
        (Some((time, offset)), _) => time_of_day(time)? - time_of_day(offset)?,
        (_, Some((time, offset))) => time_of_day(time)? + time_of_day(offset)?,
        _ if time.is_empty() => 0,
        _ => time_of_day(time)?,
    };
    Some(i128::from(days) * i128::from(DAY) + i128::from(time))
}

fn number(digits: &str) -> Option<i64> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_taken_off() {
        for text in
            ["1970-01-02", "1970-01-02 09:00:00+09", "1970-01-01T20:30:00-03:30", "1970-01-01 24:00:00Z"]
        {
            assert_eq!(micros(text), Some(86_400_000_000), "{text}");
        }
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        for text in [
            "",
            "2020-02-30",
            "2020-01-01 25:00:00",
            "2020-01-01 00:00:00.1234567",
            "2020-01-01 00:00:00:00",
            "2020-01-01 00:00:00 CET",
            "99999999999-01-01",
        ] {
            assert_eq!(micros(text), None, "{text}");
        }
    }
}
