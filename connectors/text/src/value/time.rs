//! Times of day, and offsets from UTC.

use arrow::datatypes::TimeUnit;

use super::Unfit;
use super::cursor::Cursor;

// In nanoseconds.
pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

pub(crate) fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Rounds nanoseconds since midnight to the nearest `unit`.
pub(super) fn in_unit(time: i64, unit: TimeUnit) -> i64 {
    (time + nanoseconds_in(unit) / 2) / nanoseconds_in(unit)
}

pub(crate) fn time_of_day(text: &str, unit: TimeUnit) -> Result<i64, Unfit> {
    let mut cursor = Cursor(text);
    let time = clock(&mut cursor).filter(|_| cursor.is_done()).ok_or(Unfit::Malformed)?;
    Some(in_unit(time, unit)).filter(|&time| time < in_unit(DAY, unit)).ok_or(Unfit::OutOfRange)
}

/// Nanoseconds since midnight, from `H:MM[:SS[.fraction]][ AM]` or `H AM`.
pub(super) fn clock(cursor: &mut Cursor) -> Option<i64> {
    let hours = cursor.number(1..=2)?;
    let within_hour = match cursor.eat(b":") {
        Some(_) => Some(minutes_and_seconds(cursor)?),
        None => None,
    };
    let time = match cursor.one_of(&["am", "pm"]) {
        Some(half) if (1..=12).contains(&hours) => {
            (hours % 12 + 12 * half as i64) * HOUR + within_hour.unwrap_or(0)
        }
        Some(_) => return None,
        None => hours * HOUR + within_hour?,
    };
    (time <= DAY).then_some(time)
}

/// Nanoseconds, from `MM[:SS[.fraction]]`.
pub(super) fn minutes_and_seconds(cursor: &mut Cursor) -> Option<i64> {
    let mut time = cursor.number(2..=2).filter(|&minutes| minutes < 60)? * MINUTE;
    if cursor.eat(b":").is_some() {
        // A leap second runs on into the next minute.
        time += cursor.number(2..=2).filter(|&seconds| seconds <= 60)? * SECOND;
        if cursor.eat(b".,").is_some() {
            let digits = Some(cursor.digits()).filter(|digits| !digits.is_empty())?;
            let mut place = SECOND;
            for digit in digits.bytes().take(9) {
                place /= 10;
                time += i64::from(digit - b'0') * place;
            }
        }
    }
    Some(time)
}

/// Seconds east of UTC, from `Z`, `UTC`, `+HH`, `+HHMM` or `+HH:MM[:SS]`.
pub(super) fn offset(cursor: &mut Cursor) -> Option<i64> {
    if cursor.one_of(&["z", "utc", "gmt"]).is_some() {
        return Some(0);
    }
    let mut ahead = *cursor;
    ahead.spaces();
    let sign = if ahead.eat(b"+-")? == b'-' { -1 } else { 1 };
    let digits = ahead.digits();
    let number: i64 = digits.parse().ok()?;
    let east = match digits.len() {
        4 if number % 100 < 60 => number / 100 * HOUR + number % 100 * MINUTE,
        1 | 2 if ahead.eat(b":").is_some() => number * HOUR + minutes_and_seconds(&mut ahead)?,
        1 | 2 => number * HOUR,
        _ => return None,
    };
    *cursor = (east < DAY).then_some(ahead)?;
    Some(sign * east / SECOND)
}
