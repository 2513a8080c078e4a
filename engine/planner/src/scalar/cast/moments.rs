//! Casts of dates and timestamps. Whatever has no zone is a time on the session's clocks.
//!
//! All are reckoned in nanoseconds of 128 bits, which hold any date.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveTime};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::interval_arithmetic::Interval;

use super::Caster;
use crate::scalar::decimal::Exact;
use crate::scalar::zone::{
    NANOS_PER_DAY, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, from_ticks, per_second, ticks,
};

const SECOND: i128 = NANOS_PER_SECOND as i128;

pub(super) fn nanos_per_tick(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Timestamp(unit, _) | DataType::Time64(unit) | DataType::Duration(unit) => {
            (NANOS_PER_SECOND / per_second(*unit)).into()
        }
        _ => NANOS_PER_DAY.into(),
    }
}

fn has_zone(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

fn seconds(nanos: i128) -> Option<i64> {
    nanos.div_euclid(SECOND).try_into().ok()
}

/// What a cast adds to a moment, in nanoseconds.
fn shift(nanos: i128, from: &DataType, to: &DataType, zone: Zone) -> Option<i128> {
    let offset = match (has_zone(from), has_zone(to)) {
        _ if zone.is_utc() => 0,
        (true, false) => zone.offset_at(seconds(nanos)?)?,
        (false, true) => -zone.offset_of_local(seconds(nanos)?)?,
        _ => 0,
    };
    Some(i128::from(offset) * SECOND)
}

pub(super) fn convert(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    let (from_tick, to_tick) = (nanos_per_tick(from), nanos_per_tick(to));
    let converted = caster.each(&ticks(array)?, "TIMESTAMP", |moment| {
        let mut nanos = i128::from(moment) * from_tick;
        nanos += shift(nanos, from, to, caster.zone)?;
        if matches!(to, DataType::Time64(_)) {
            nanos = nanos.rem_euclid(NANOS_PER_DAY.into());
        }
        nanos.div_euclid(to_tick).try_into().ok()
    })?;
    from_ticks(converted, to)
}

/// The values of type `from` that [`convert`] to `result`: from the lower bound, to just before the
/// upper. Both are the same if there are none.
pub(super) fn preimage(from: &DataType, result: &ScalarValue, zone: Zone) -> Option<Interval> {
    let to = result.data_type();
    let is_moment = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    if !is_moment(from) || !is_moment(&to) {
        return None;
    }
    let (from_tick, to_tick) = (nanos_per_tick(from), nanos_per_tick(&to));
    let start = i128::from(ticks(&result.to_array().ok()?).ok()?.iter().next()??) * to_tick;

    // Near a change of the clocks, those values need not be one range.
    let shift_after = |days: i64| shift(start + i128::from(days * NANOS_PER_DAY), from, &to, zone);
    let steady = shift_after(0).filter(|steady| (-2..=3).all(|days| shift_after(days) == Some(*steady)))?;
    let first_at = |nanos: i128| {
        let tick = (nanos - steady + from_tick - 1).div_euclid(from_tick).try_into().ok()?;
        ScalarValue::try_from_array(&from_ticks([Some(tick)], from).ok()?, 0).ok()
    };
    Interval::try_new(first_at(start)?, first_at(start + to_tick)?).ok()
}

/// A zone in the text of a plain `TIMESTAMP` is ignored, as in PostgreSQL.
pub(super) fn parse(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (text, tick) = (caster.by_arrow(array, &DataType::Utf8View)?, nanos_per_tick(to));
    let parsed = caster.each(text.as_string_view(), "TIMESTAMP", |text| {
        let (mut nanos, zone) = read(text)?;
        if has_zone(to) {
            nanos -= i128::from(zone.unwrap_or(caster.zone).offset_of_local(seconds(nanos)?)?) * SECOND;
        }
        (nanos + tick / 2).div_euclid(tick).try_into().ok()
    })?;
    from_ticks(parsed, to)
}

/// A date or a time of day is taken as it is written, as in PostgreSQL. Arrow would move it to UTC.
pub(super) fn parse_part(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let part = if *to == DataType::Date32 { written_date } else { written_time };
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let parts = text.as_string_view().iter().map(|text| text.map(|text| part(text.trim()).unwrap_or(text)));
    caster.by_arrow(&(Arc::new(StringArray::from_iter(parts)) as ArrayRef), to)
}

fn written_date(text: &str) -> Option<&str> {
    let (date, _) = text.split_once([' ', 'T', 't'])?;
    read(text).and(Some(date))
}

fn written_time(text: &str) -> Option<&str> {
    let (time, zone) = text.split_at(text.find(['+', '-'])?);
    zone_named(zone).and(Some(time.trim_end()))
}

/// Reads `2024-01-31[ 10:00[:00[.5]]][zone]`, with `T` allowed for the space.
fn read(text: &str) -> Option<(i128, Option<Zone>)> {
    let (date, rest) = NaiveDate::parse_and_remainder(text.trim(), "%Y-%m-%d").ok()?;
    // A short year could as well be a day or a month.
    text.trim().split('-').next().filter(|year| year.len() >= 4)?;
    let rest = rest.strip_prefix(['T', 't']).unwrap_or(rest).trim_start();
    let (time, zone) =
        rest.split_at(rest.find(|c| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));

    let midnight = i128::from(date.and_time(NaiveTime::MIN).and_utc().timestamp()) * SECOND;
    let zone = match zone.trim_start() {
        "" => None,
        name => Some(zone_named(name)?),
    };
    Some((midnight + if time.is_empty() { 0 } else { time_of_day(time)? }, zone))
}

fn zone_named(name: &str) -> Option<Zone> {
    match name.as_bytes() {
        [sign @ (b'+' | b'-'), _] | [sign @ (b'+' | b'-'), _, b':', ..] => {
            Zone::named(&format!("{}0{}", char::from(*sign), name.get(1..)?)).ok()
        }
        _ => Zone::named(name).ok(),
    }
}

fn time_of_day(text: &str) -> Option<i128> {
    let mut parts = text.splitn(3, ':');
    let hours = parts.next()?.parse::<u8>().ok()?;
    let minutes = parts.next()?.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
    let nanos = Exact::parse(parts.next().unwrap_or("0"))?
        .at_scale(9)?
        .to_i128()
        .filter(|nanos| *nanos < 61 * SECOND)?;
    let time = (i128::from(hours) * 60 + i128::from(minutes)) * 60 * SECOND + nanos;
    (time <= i128::from(SECONDS_PER_DAY) * SECOND).then_some(time)
}

/// Writes `2024-01-31 10:00:00.5+09`.
pub(super) fn show(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (tick, has_zone) = (nanos_per_tick(array.data_type()), has_zone(array.data_type()));
    let text = caster.each(&ticks(array)?, "TIMESTAMP", |moment| {
        let nanos = i128::from(moment) * tick;
        let offset = if has_zone { caster.zone.offset_at(seconds(nanos)?)? } else { 0 };
        let local = DateTime::from_timestamp(seconds(nanos)?.checked_add(offset)?, 0)?;
        let fraction = format!(".{:09}", nanos.rem_euclid(SECOND));
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        let zone = if has_zone { show_offset(offset) } else { String::new() };
        Some(format!("{}{fraction}{zone}", local.naive_utc()))
    })?;
    caster.by_arrow(&(Arc::new(StringArray::from(text)) as ArrayRef), to)
}

fn show_offset(offset: i64) -> String {
    let (sign, length) = (if offset < 0 { '-' } else { '+' }, offset.abs());
    let whole = format!("{sign}{:02}:{:02}:{:02}", length / 3600, length / 60 % 60, length % 60);
    whole.trim_end_matches(":00").to_owned()
}
