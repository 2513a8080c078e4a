//! Intervals, as PostgreSQL, Arrow and ISO 8601 write them.
//!
//! Arrow's parser is of no use here: it knows neither `04:05:06` nor ISO's form, and it takes a bare
//! number for months.

use arrow::datatypes::IntervalMonthDayNano;

use super::cursor::Cursor;
use super::number::Digits;
use super::time::{DAY, HOUR, MINUTE, SECOND, minutes_and_seconds};
use super::{Unfit, is_any_of};

/// Amounts are counted in billionths.
const ONE: i128 = 1_000_000_000;

#[derive(Clone, Copy)]
enum Unit {
    Months(i128),
    Days(i128),
    Nanoseconds(i64),
}

const UNITS: [(&[&str], Unit); 10] = [
    (&["years", "year", "yrs", "yr", "y"], Unit::Months(12)),
    (&["mons", "mon", "months", "month"], Unit::Months(1)),
    (&["weeks", "week", "w"], Unit::Days(7)),
    (&["days", "day", "d"], Unit::Days(1)),
    (&["hours", "hour", "hrs", "hr", "h"], Unit::Nanoseconds(HOUR)),
    (&["mins", "min", "minutes", "minute", "m"], Unit::Nanoseconds(MINUTE)),
    (&["secs", "sec", "seconds", "second", "s"], Unit::Nanoseconds(SECOND)),
    (&["milliseconds", "millisecond", "ms"], Unit::Nanoseconds(1_000_000)),
    (&["microseconds", "microsecond", "us"], Unit::Nanoseconds(1_000)),
    (&["nanoseconds", "nanosecond", "ns"], Unit::Nanoseconds(1)),
];

/// PostgreSQL's spellings, Arrow's, and ISO 8601's.
pub fn parse_interval(text: &str) -> Option<IntervalMonthDayNano> {
    interval(text.trim()).ok()
}

pub(crate) fn interval(text: &str) -> Result<IntervalMonthDayNano, Unfit> {
    let mut sum = Sum::default();
    let sign = match (text.strip_prefix('P'), text.strip_prefix("-P")) {
        (Some(rest), _) => sum.read_iso(Cursor(rest)).map(|()| 1),
        (_, Some(rest)) => sum.read_iso(Cursor(rest)).map(|()| -1),
        _ => sum.read_words(Cursor(text)),
    };
    let sign = sign.ok_or(Unfit::Malformed)?;
    match ((sign * sum.months).try_into(), (sign * sum.days).try_into(), (sign * sum.nanoseconds).try_into())
    {
        (Ok(months), Ok(days), Ok(nanoseconds)) => Ok(IntervalMonthDayNano::new(months, days, nanoseconds)),
        _ => Err(Unfit::OutOfRange),
    }
}

#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    nanoseconds: i128,
}

impl Sum {
    /// Reads `@ 1 year 2 mons -3 days 04:05:06 ago`, and gives the sign of the whole.
    fn read_words(&mut self, mut cursor: Cursor) -> Option<i128> {
        cursor.eat(b"@");
        loop {
            cursor.spaces();
            let is_negative = cursor.0.starts_with('-');
            let amount = amount(&mut cursor)?;
            if cursor.eat(b":").is_some() {
                let rest = i128::from(minutes_and_seconds(&mut cursor)?);
                self.add(amount, Unit::Nanoseconds(HOUR))?;
                self.nanoseconds += if is_negative { -rest } else { rest };
            } else {
                self.add(amount, cursor.word(unit)?)?;
                cursor.eat(b",");
            }
            let is_past = cursor.one_of(&["ago"]).is_some();
            if is_past || cursor.is_done() {
                return cursor.is_done().then_some(if is_past { -1 } else { 1 });
            }
        }
    }

    /// Reads what follows the `P` of `P1Y2M3DT4H5M6S`.
    fn read_iso(&mut self, mut cursor: Cursor) -> Option<()> {
        let mut is_time = false;
        loop {
            is_time |= cursor.eat(b"T").is_some();
            let amount = amount(&mut cursor)?;
            let unit = match cursor.eat(if is_time { b"HMS".as_slice() } else { b"YMWD" })? {
                b'M' if !is_time => Unit::Months(1),
                letter => unit(char::from(letter).encode_utf8(&mut [0; 4]))?,
            };
            self.add(amount, unit)?;
            if cursor.is_done() {
                return Some(());
            }
        }
    }

    /// As in PostgreSQL, a fraction spills into the next smaller field, and a month is 30 days.
    fn add(&mut self, amount: i128, unit: Unit) -> Option<()> {
        match unit {
            Unit::Months(months) => {
                self.months += amount * months / ONE;
                self.add(amount * months % ONE, Unit::Days(30))
            }
            Unit::Days(days) => {
                self.days += amount * days / ONE;
                self.add(amount * days % ONE, Unit::Nanoseconds(DAY))
            }
            Unit::Nanoseconds(length) => {
                self.nanoseconds += amount.checked_mul(length.into())? / ONE;
                Some(())
            }
        }
    }
}

fn amount(cursor: &mut Cursor) -> Option<i128> {
    let number = cursor.take_while(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.'));
    Digits::parse(number)?.scaled(28, 9).ok().map(|(amount, _)| amount)
}

fn unit(word: &str) -> Option<Unit> {
    UNITS.iter().find(|(names, _)| is_any_of(word, names)).map(|&(_, unit)| unit)
}
