//! The text of each type that has no parts.

use std::fmt::{self, Write};

use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float32Type, Float64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::value::time::{DAY, SECOND, nanoseconds_in};
use crate::value::{civil_date, offset_at};

/// Writes the value of a row that is not NULL.
pub(super) type Spell<'a> = Box<dyn Fn(usize, &mut String) -> fmt::Result + 'a>;

/// `None` for a type that cannot be written.
pub(super) fn spell(array: &dyn Array) -> Option<Spell<'_>> {
    Some(match array.data_type() {
        DataType::Null | DataType::Boolean | DataType::Utf8 | DataType::Utf8View => as_arrow_does(array)?,
        DataType::Decimal128(..) | DataType::Decimal256(..) => as_arrow_does(array)?,
        integer if integer.is_integer() => as_arrow_does(array)?,
        DataType::Float32 => float::<Float32Type>(array)?,
        DataType::Float64 => float::<Float64Type>(array)?,
        DataType::Binary => {
            let array = array.as_binary_opt::<i32>()?;
            Box::new(move |row, out| {
                let digits = array.value(row).iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.push_str("\\x");
                out.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
                Ok(())
            })
        }
        DataType::Date32 => {
            let array = array.as_primitive_opt::<Date32Type>()?;
            Box::new(move |row, out| date(array.value(row).into(), out))
        }
        DataType::Time64(unit) => {
            let values = ticks(array)?;
            Box::new(move |row, out| clock(values[row].saturating_mul(nanoseconds_in(*unit)), out))
        }
        DataType::Timestamp(unit, zone) => {
            let (values, zone) = (ticks(array)?, zone.as_deref().map(str::parse::<Tz>).transpose().ok()?);
            Box::new(move |row, out| timestamp(values[row], *unit, zone.as_ref(), out))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let array = array.as_primitive_opt::<IntervalMonthDayNanoType>()?;
            Box::new(move |row, out| interval(array.value(row), out))
        }
        _ => return None,
    })
}

fn as_arrow_does(array: &dyn Array) -> Option<Spell<'_>> {
    static OPTIONS: FormatOptions = FormatOptions::new();
    let formatter = ArrayFormatter::try_new(array, &OPTIONS).ok()?;
    Some(Box::new(move |row, out| formatter.value(row).write(out).map_err(|_| fmt::Error)))
}

fn float<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &dyn Array) -> Option<Spell<'_>> {
    let (values, shortest) = (array.as_primitive_opt::<T>()?, as_arrow_does(array)?);
    Some(Box::new(move |row, out| match values.value(row).into() {
        f64::INFINITY => out.write_str("Infinity"),
        f64::NEG_INFINITY => out.write_str("-Infinity"),
        _ => shortest(row, out),
    }))
}

/// The values of a time or a timestamp, in whatever unit.
fn ticks(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    let data = array.to_data();
    Some(ScalarBuffer::new(data.buffers().first()?.clone(), data.offset(), data.len()))
}

fn date(days: i64, out: &mut String) -> fmt::Result {
    let (year, month, day) = civil_date(days);
    match year {
        0..=9999 => push_pairs([year / 100, year % 100], "", out),
        ..0 => write!(out, "{year:05}")?,
        _ => write!(out, "{year}")?,
    }
    out.push('-');
    push_pairs([month.into(), day.into()], "-", out);
    Ok(())
}

/// `HH:MM:SS`, with 3, 6 or 9 digits of fraction as needed. In an interval the hours have no bounds.
fn clock(nanoseconds: i64, out: &mut String) -> fmt::Result {
    let (seconds, fraction) = ((nanoseconds / SECOND).abs(), (nanoseconds % SECOND).abs());
    let hours = seconds / 3600;
    if nanoseconds < 0 {
        out.push('-');
    }
    if hours >= 100 {
        write!(out, "{}", hours / 100)?;
    }
    push_pairs([hours % 100, seconds / 60 % 60, seconds % 60], ":", out);
    match fraction {
        0 => Ok(()),
        _ if fraction % 1_000_000 == 0 => write!(out, ".{:03}", fraction / 1_000_000),
        _ if fraction % 1_000 == 0 => write!(out, ".{:06}", fraction / 1_000),
        _ => write!(out, ".{fraction:09}"),
    }
}

fn timestamp(ticks: i64, unit: TimeUnit, zone: Option<&Tz>, out: &mut String) -> fmt::Result {
    const DAY_SECONDS: i64 = DAY / SECOND;
    let per_second = SECOND / nanoseconds_in(unit);
    let (seconds, fraction) =
        (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * nanoseconds_in(unit));
    // ISO 8601 cannot give the seconds of an old local offset, so such an instant is written in UTC.
    let offset =
        zone.map(|zone| Some(offset_at(zone, seconds)).filter(|offset| offset % 60 == 0).unwrap_or(0));
    let local = seconds.rem_euclid(DAY_SECONDS) + offset.unwrap_or(0);
    date(seconds.div_euclid(DAY_SECONDS) + local.div_euclid(DAY_SECONDS), out)?;
    out.push('T');
    clock(local.rem_euclid(DAY_SECONDS) * SECOND + fraction, out)?;
    if let Some(offset) = offset {
        out.push(if offset < 0 { '-' } else { '+' });
        push_pairs([offset.abs() / 3600, offset.abs() / 60 % 60], ":", out);
    }
    Ok(())
}

/// `14 months -3 days 04:05:06`.
/// `14 months -3 days 04:05:06`
pub fn spell_interval(value: IntervalMonthDayNano) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    _ = interval(value, &mut text);
    text
}

fn interval(value: IntervalMonthDayNano, out: &mut String) -> fmt::Result {
    for (amount, unit) in [(value.months, "months"), (value.days, "days")] {
        if amount != 0 {
            write!(out, "{amount} {unit} ")?;
        }
    }
    clock(value.nanoseconds, out)
}

/// Numbers below 100, as two digits each. `write!` takes several times as long.
fn push_pairs<const N: usize>(numbers: [i64; N], separator: &str, out: &mut String) {
    for (index, number) in numbers.into_iter().enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        out.extend([number / 10, number % 10].map(|digit| char::from(b'0' + digit as u8)));
    }
}
