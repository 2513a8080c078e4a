//! Numbers, dates and times from text.

use std::str::FromStr;

use arrow::array::ArrowNativeTypeOp;
use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::{Date32Type, TimeUnit};
use chrono::NaiveDate;
use uuid::Uuid;

use super::{Value, ticks_per_second};
use crate::fault::Fault;
use crate::shape::Scalar;

/// Exactly what `text` says, or nothing. Text, JSON and bytes are for the caller to read.
#[inline]
pub(crate) fn parse(text: &str, to: Scalar) -> Option<Value<'static>> {
    match to {
        Scalar::Null | Scalar::Text | Scalar::Json | Scalar::Binary => None,
        Scalar::Boolean => {
            let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let is_true = is_any(["true", "t", "1"]);
            (is_true || is_any(["false", "f", "0"])).then_some(Value::Boolean(is_true))
        }
        Scalar::Float32 => float(text).map(Value::Float32),
        Scalar::Float64 => float(text).map(Value::Float64),
        Scalar::Decimal(numeric) => numeric.parse(text),
        Scalar::Uuid => Uuid::try_parse(text).ok().map(Value::Uuid),
        Scalar::Date => Clock::exact(TimeUnit::Second).date(text).map(Value::Date),
        Scalar::Time(unit) => Clock::exact(unit).time(text).map(|ticks| Value::Time(ticks, unit)),
        Scalar::Timestamp { unit, zoned } => {
            Clock::exact(unit).timestamp(text).map(|ticks| Value::Timestamp { ticks, unit, zoned })
        }
        Scalar::Interval => parse_interval_month_day_nano(text).ok().map(Value::Interval),
        // `1.0` and `1e3` are integers too.
        _ => Value::integer(text.parse::<i64>().map(i128::from).ok().or_else(|| scaled(text, 0))?, to),
    }
}

/// Says what a value of this type should have been.
#[cold]
pub(crate) fn misfit(to: Scalar) -> Fault {
    let finest = |unit| if unit == TimeUnit::Nanosecond { "nanosecond" } else { "microsecond" };
    Fault::new(match to {
        Scalar::Null => "expected null".to_owned(),
        Scalar::Boolean => "expected true or false".to_owned(),
        Scalar::Float32 | Scalar::Float64 | Scalar::Decimal(_) => format!("expected a number that fits {to}"),
        Scalar::Text | Scalar::Json => format!("expected {to}"),
        Scalar::Uuid => "expected a UUID".to_owned(),
        Scalar::Binary => "expected a base64 string".to_owned(),
        Scalar::Date => "expected an ISO 8601 date".to_owned(),
        Scalar::Time(unit) => format!("expected an ISO 8601 time no finer than a {}", finest(unit)),
        Scalar::Timestamp { unit, .. } => {
            format!("expected an ISO 8601 timestamp no finer than a {}", finest(unit))
        }
        Scalar::Interval => "expected an interval such as \"1 day 2 hours\"".to_owned(),
        _ => format!("expected an integer that fits {to}"),
    })
}

/// Digits that overflow are no way to spell infinity.
#[inline]
fn float<T: FromStr + Copy + Into<f64>>(text: &str) -> Option<T> {
    let has_digit = || text.bytes().any(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|&value: &T| value.into().is_finite() || !has_digit())
}

/// The number times ten to the power of `scale`, if that is an integer.
pub(super) fn scaled<T: ArrowNativeTypeOp>(text: &str, scale: i8) -> Option<T> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // Zeros are held back until a digit follows them, since those at the end may be dropped.
    let (mut value, mut zeros) = (T::ZERO, 0);
    for character in whole.chars().chain(fraction.chars()) {
        match character.to_digit(10)? as usize {
            0 => zeros += 1,
            digit => (value, zeros) = (shift(value, zeros + 1)?.add_checked(T::usize_as(digit)).ok()?, 0),
        }
    }
    let places = i64::from(exponent) + i64::from(scale) + zeros - i64::try_from(fraction.len()).ok()?;
    shift(value, places).map(|value| if text.starts_with('-') { value.neg_wrapping() } else { value })
}

fn shift<T: ArrowNativeTypeOp>(value: T, places: i64) -> Option<T> {
    if value.is_zero() {
        return Some(value);
    }
    (0..u64::try_from(places).ok()?).try_fold(value, |value, _| value.mul_checked(T::usize_as(10)).ok())
}

/// Reads ISO 8601 as a count of some unit.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// In that unit.
    second: i64,
    /// Whether digits finer than the unit are dropped, rather than refused.
    cuts: bool,
}

impl Clock {
    fn exact(unit: TimeUnit) -> Self {
        Self { second: ticks_per_second(unit), cuts: false }
    }

    pub(super) fn cutting(unit: TimeUnit) -> Self {
        Self { cuts: true, ..Self::exact(unit) }
    }

    /// Days since 1970, from `YYYY-MM-DD`.
    pub(super) fn date(self, text: &str) -> Option<i32> {
        self.read_all(text, Cursor::date)
    }

    /// Since midnight, from `HH:MM[:SS[.fraction]]`.
    fn time(self, text: &str) -> Option<i64> {
        self.read_all(text, Cursor::time).filter(|&time| time < self.day())
    }

    /// Since midnight in UTC, from a time and perhaps an offset.
    pub(super) fn time_in_utc(self, text: &str) -> Option<i64> {
        self.read_all(text, |cursor| Some((cursor.time()? - cursor.offset()?).rem_euclid(self.day())))
    }

    /// Since 1970 in UTC, from a date, then perhaps a time, then perhaps an offset.
    pub(super) fn timestamp(self, text: &str) -> Option<i64> {
        self.read_all(text, |cursor| {
            let midnight = i128::from(cursor.date()?) * i128::from(self.day());
            let time = if cursor.eat(b"Tt ") { cursor.time()? - cursor.offset()? } else { 0 };
            (midnight + i128::from(time)).try_into().ok()
        })
    }

    fn day(self) -> i64 {
        86_400 * self.second
    }

    fn read_all<'a, T>(self, text: &'a str, read: impl FnOnce(&mut Cursor<'a>) -> Option<T>) -> Option<T> {
        let mut cursor = Cursor { rest: text.as_bytes(), clock: self };
        read(&mut cursor).filter(|_| cursor.rest.is_empty())
    }
}

struct Cursor<'a> {
    rest: &'a [u8],
    clock: Clock,
}

impl Cursor<'_> {
    fn date(&mut self) -> Option<i32> {
        let year = self.number(4, 9999)?;
        let mut part = || self.eat(b"-").then(|| self.number(2, 31))?;
        let date = NaiveDate::from_ymd_opt(year.into(), part()?.into(), part()?.into())?;
        Some(Date32Type::from_naive_date(date))
    }

    fn time(&mut self) -> Option<i64> {
        let hours = self.amount(23, 3600)?;
        let mut time = hours + self.eat(b":").then(|| self.amount(59, 60))??;
        if self.eat(b":") {
            // A leap second runs on into the next minute.
            time += self.amount(60, 1)?;
            if self.eat(b".,") {
                time += self.fraction()?;
            }
        }
        Some(time)
    }

    fn fraction(&mut self) -> Option<i64> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (mut ticks, mut place) = (0, self.clock.second);
        for digit in self.rest.split_off(..length)? {
            place /= 10;
            if place == 0 && *digit != b'0' && !self.clock.cuts {
                return None;
            }
            ticks += i64::from(digit - b'0') * place;
        }
        (length > 0).then_some(ticks)
    }

    /// `Z`, `+HH`, `+HHMM`, `+HH:MM`, or nothing for UTC.
    fn offset(&mut self) -> Option<i64> {
        if self.rest.is_empty() || self.eat(b"Zz") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let hours = self.amount(23, 3600)?;
        let minutes = if self.eat(b":") || !self.rest.is_empty() { self.amount(59, 60)? } else { 0 };
        Some(sign * (hours + minutes))
    }

    /// Two digits, each unit of which is so many seconds.
    fn amount(&mut self, most: u16, seconds: i64) -> Option<i64> {
        Some(i64::from(self.number(2, most)?) * seconds * self.clock.second)
    }

    fn number(&mut self, digits: usize, most: u16) -> Option<u16> {
        let add =
            |number: u16, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u16::from(digit - b'0'));
        self.rest.split_off(..digits)?.iter().try_fold(0, add).filter(|&number| number <= most)
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        self.rest.first().is_some_and(|byte| any_of.contains(byte)) && self.rest.split_off_first().is_some()
    }
}
