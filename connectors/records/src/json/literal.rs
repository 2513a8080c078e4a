//! Numbers, dates and times from text: exactly, or not at all.

use arrow::datatypes::Date32Type;
use chrono::NaiveDate;

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The number times ten to the power of `scale`, if that is an integer.
pub(super) fn scaled(text: &str, scale: i8) -> Option<i128> {
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // Zeros are held back until a digit follows them, since those at the end may be dropped.
    let (mut value, mut zeros) = (0_i128, 0);
    for character in whole.chars().chain(fraction.chars()) {
        match character.to_digit(10)? {
            0 => zeros += 1,
            digit => (value, zeros) = (shift(value, zeros + 1)?.checked_add(digit.into())?, 0),
        }
    }
    let places = i64::from(exponent) + i64::from(scale) + zeros - i64::try_from(fraction.len()).ok()?;
    Some(sign * shift(value, places)?)
}

fn shift(value: i128, places: i64) -> Option<i128> {
    if value == 0 { Some(0) } else { value.checked_mul(10_i128.checked_pow(places.try_into().ok()?)?) }
}

/// Days since 1970, from `YYYY-MM-DD`.
pub(super) fn date(text: &str) -> Option<i32> {
    Cursor::read_all(text, Cursor::date)
}

/// Microseconds since midnight, from `HH:MM[:SS[.fraction]]`.
pub(super) fn time(text: &str) -> Option<i64> {
    Cursor::read_all(text, Cursor::time).filter(|&time| time < DAY)
}

/// Microseconds since 1970 in UTC, from a date, then perhaps a time, then perhaps an offset.
pub(super) fn timestamp(text: &str) -> Option<i64> {
    Cursor::read_all(text, |cursor| {
        let midnight = i64::from(cursor.date()?) * DAY;
        Some(if cursor.eat(b"Tt ") { midnight + cursor.time()? - cursor.offset()? } else { midnight })
    })
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn read_all<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Self(text.as_bytes());
        read(&mut cursor).filter(|_| cursor.0.is_empty())
    }

    fn date(&mut self) -> Option<i32> {
        let year = self.number(4, 9999)?;
        let mut part = || self.eat(b"-").then(|| self.number(2, 31))?;
        let date = NaiveDate::from_ymd_opt(year.into(), part()?.into(), part()?.into())?;
        Some(Date32Type::from_naive_date(date))
    }

    fn time(&mut self) -> Option<i64> {
        let hours = self.amount(23, HOUR)?;
        let mut time = hours + self.eat(b":").then(|| self.amount(59, MINUTE))??;
        if self.eat(b":") {
            // A leap second runs on into the next minute.
            time += self.amount(60, SECOND)?;
            if self.eat(b".,") {
                time += self.fraction()?;
            }
        }
        Some(time)
    }

    fn fraction(&mut self) -> Option<i64> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (mut microseconds, mut place) = (0, SECOND);
        for digit in self.0.split_off(..length)? {
            place /= 10;
            if place == 0 && *digit != b'0' {
                return None;
            }
            microseconds += i64::from(digit - b'0') * place;
        }
        (length > 0).then_some(microseconds)
    }

    /// `Z`, `+HH`, `+HHMM`, `+HH:MM`, or nothing for UTC.
    fn offset(&mut self) -> Option<i64> {
        if self.0.is_empty() || self.eat(b"Zz") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let hours = self.amount(23, HOUR)?;
        let minutes = if self.eat(b":") || !self.0.is_empty() { self.amount(59, MINUTE)? } else { 0 };
        Some(sign * (hours + minutes))
    }

    /// Two digits, as that many of `unit`.
    fn amount(&mut self, most: u16, unit: i64) -> Option<i64> {
        Some(i64::from(self.number(2, most)?) * unit)
    }

    fn number(&mut self, digits: usize, most: u16) -> Option<u16> {
        let add =
            |number: u16, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u16::from(digit - b'0'));
        self.0.split_off(..digits)?.iter().try_fold(0, add).filter(|&number| number <= most)
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        self.0.first().is_some_and(|byte| any_of.contains(byte)) && self.0.split_off_first().is_some()
    }
}
