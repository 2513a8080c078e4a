//! Casts between an `INTERVAL`, its text, and the plain length of time that two timestamps differ by.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, IntervalMonthDayNanoArray};
use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use datafusion::error::Result;
use skein_text::parse_interval;

use super::Caster;
use super::moments::nanos_per_tick;
use crate::scalar::zone::{NANOS_PER_DAY, from_ticks, ticks};

const DAYS_PER_MONTH: i128 = 30;

/// Arrow takes no time of day, as in `1 day 04:05:06`.
pub(super) fn parse(caster: &Caster, array: &ArrayRef, _: &DataType) -> Result<ArrayRef> {
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let read = |text| parse_interval_month_day_nano(text).ok().or_else(|| parse_interval(text));
    Ok(Arc::new(IntervalMonthDayNanoArray::from(caster.each(text.as_string_view(), "INTERVAL", read)?)))
}

pub(super) fn interval_to_duration(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let intervals = caster.by_arrow(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let tick = nanos_per_tick(to);
    let lengths =
        caster.each(intervals.as_primitive::<IntervalMonthDayNanoType>(), "INTERVAL", |interval| {
            let days = i128::from(interval.months) * DAYS_PER_MONTH + i128::from(interval.days);
            i64::try_from((days * i128::from(NANOS_PER_DAY) + i128::from(interval.nanoseconds)) / tick).ok()
        })?;
    from_ticks(lengths, to)
}

/// Whole days go in a field of their own, since nanoseconds reach only 292 years.
pub(super) fn duration_to_interval(caster: &Caster, array: &ArrayRef, _: &DataType) -> Result<ArrayRef> {
    let (tick, day) = (nanos_per_tick(array.data_type()), i128::from(NANOS_PER_DAY));
    let intervals = caster.each(&ticks(array)?, "INTERVAL", |length| {
        let nanos = i128::from(length) * tick;
        Some(IntervalMonthDayNano::new(0, (nanos / day).try_into().ok()?, (nanos % day).try_into().ok()?))
    })?;
    Ok(Arc::new(IntervalMonthDayNanoArray::from(intervals)))
}
