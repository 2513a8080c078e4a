//! Dates, with their parts in any order.

use arrow::datatypes::Date32Type;
use chrono::{Datelike, Month, NaiveDate, Weekday};

use super::Unfit;
use super::cursor::Cursor;

/// The calendar repeats after this long, which takes us beyond the years that `chrono` knows.
const CYCLE_YEARS: i64 = 400;
const CYCLE_DAYS: i64 = 146_097;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

/// A date as it was written.
#[derive(Clone, Copy)]
pub(super) enum Written {
    Clear { year: i64, month: i64, day: i64 },
    YearLast { first: i64, second: i64, year: i64 },
}

impl Written {
    pub(super) fn read(cursor: &mut Cursor) -> Result<Self, Unfit> {
        if cursor.0.starts_with(|first: char| first.is_ascii_alphabetic()) {
            if cursor.word(|word| word.parse::<Weekday>().ok()).is_some() {
                punctuation(cursor);
            }
            if let Some(month) = month_name(cursor) {
                punctuation(cursor);
                let day = day_number(cursor).ok_or(Unfit::Malformed)?;
                punctuation(cursor);
                return Ok(Self::Clear { year: final_year(cursor)?, month, day });
            }
        }
        let mut ahead = *cursor;
        if ahead.number(1..=2).is_some() {
            Self::year_last(cursor)
        } else {
            Self::year_first(cursor).ok_or(Unfit::Malformed)
        }
    }

    fn year_first(cursor: &mut Cursor) -> Option<Self> {
        let sign = cursor.eat(b"+-");
        let digits = Some(cursor.digits()).filter(|digits| (4..=8).contains(&digits.len()))?;
        let number: i64 = digits.parse().ok()?;
        if digits.len() == 8 && sign.is_none() {
            return Some(Self::Clear { year: number / 10_000, month: number / 100 % 100, day: number % 100 });
        }
        let separator = cursor.eat(b"-/.")?;
        // 2024.1.5 is more often a version.
        let fewest = if separator == b'.' { 2 } else { 1 };
        let month = month_name(cursor).or_else(|| cursor.number(fewest..=2))?;
        cursor.eat(&[separator])?;
        let year = if sign == Some(b'-') { -number } else { number };
        Some(Self::Clear { year, month, day: cursor.number(fewest..=2)? })
    }

    fn year_last(cursor: &mut Cursor) -> Result<Self, Unfit> {
        let first = day_number(cursor).ok_or(Unfit::Malformed)?;
        let separator = cursor.eat(b"-/.");
        if let Some(month) = month_name(cursor) {
            punctuation(cursor);
            return Ok(Self::Clear { year: final_year(cursor)?, month, day: first });
        }
        cursor.spaces();
        let second = cursor.number(1..=2).ok_or(Unfit::Malformed)?;
        separator.and_then(|separator| cursor.eat(&[separator])).ok_or(Unfit::Malformed)?;
        cursor.spaces();
        Ok(Self::YearLast { first, second, year: final_year(cursor)? })
    }

    /// The order, if only one makes this a date.
    pub(super) fn shown_order(self) -> Option<Order> {
        match self {
            Self::YearLast { first: 13..=31, second: 1..=12, .. } => Some(Order::DayFirst),
            Self::YearLast { first: 1..=12, second: 13..=31, .. } => Some(Order::MonthFirst),
            _ => None,
        }
    }

    /// Days since 1970. `order` is that of the column.
    pub(super) fn days(self, order: Option<Order>, is_before_christ: bool) -> Result<i64, Unfit> {
        let (year, month, day) = match self {
            Self::Clear { year, month, day } => (year, month, day),
            Self::YearLast { first, second, year } => match (order, self.shown_order()) {
                (Some(order), Some(shown)) if order != shown => return Err(Unfit::OtherOrder),
                (Some(Order::MonthFirst), _) | (_, Some(Order::MonthFirst)) => (year, first, second),
                (None, None) if first != second && first.max(second) <= 12 => {
                    return Err(Unfit::AmbiguousOrder);
                }
                _ => (year, second, first),
            },
        };
        let year = if is_before_christ { 1 - year } else { year };
        // Month and day have two digits at most.
        let date = NaiveDate::from_ymd_opt(year.rem_euclid(CYCLE_YEARS) as i32, month as u32, day as u32);
        let days = Date32Type::from_naive_date(date.ok_or(Unfit::Malformed)?);
        Ok(i64::from(days) + year.div_euclid(CYCLE_YEARS) * CYCLE_DAYS)
    }
}

/// The year, month and day of a count of days since 1970.
pub(crate) fn civil_date(days: i64) -> (i64, u32, u32) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS) as i32).unwrap_or_default();
    (i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * CYCLE_YEARS, date.month(), date.day())
}

fn month_name(cursor: &mut Cursor) -> Option<i64> {
    let month = cursor.word(|word| {
        if word.eq_ignore_ascii_case("sept") { Some(Month::September) } else { word.parse().ok() }
    })?;
    Some(month.number_from_month().into())
}

fn day_number(cursor: &mut Cursor) -> Option<i64> {
    let day = cursor.number(1..=2)?;
    cursor.one_of(&["st", "nd", "rd", "th"]);
    Some(day)
}

fn final_year(cursor: &mut Cursor) -> Result<i64, Unfit> {
    match cursor.digits() {
        digits if digits.len() == 4 => digits.parse().map_err(|_| Unfit::Malformed),
        digits if digits.len() == 2 => Err(Unfit::ShortYear),
        _ => Err(Unfit::Malformed),
    }
}

fn punctuation(cursor: &mut Cursor) {
    cursor.eat(b"-/.,");
    cursor.spaces();
}
