//! `TIMESTAMPTZ + INTERVAL`, where months and days pass on the session's clocks and hours on any.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use chrono::{DateTime, Months};
use datafusion::common::internal_err;
use datafusion::error::Result;
use serde::{Deserialize, Serialize};

use super::arithmetic::out_of_range;
use crate::scalar::kernel::{Arguments, Kernel};
use crate::scalar::zone::{NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, from_ticks, per_second, ticks};

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct AddInterval {
    pub(in crate::scalar) subtracts: bool,
    pub(in crate::scalar) zone: String,
}

impl Kernel for AddInterval {
    fn name(&self) -> &str {
        if self.subtracts { "subtract" } else { "add" }
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let DataType::Timestamp(unit, _) = arguments.return_type() else {
            return internal_err!("an interval was added to something other than a timestamp");
        };
        let (zone, instants) = (Zone::named(&self.zone)?, ticks(&arguments.array(0)?)?);
        let intervals =
            arrow::compute::cast(&arguments.array(1)?, &DataType::Interval(IntervalUnit::MonthDayNano))?;
        let sum = |(instant, interval): (i64, IntervalMonthDayNano)| {
            let interval = if self.subtracts { interval.checked_neg() } else { Some(interval) };
            interval
                .and_then(|interval| add(instant, interval, per_second(*unit), zone))
                .ok_or_else(out_of_range)
        };
        let rows = instants.iter().zip(intervals.as_primitive::<IntervalMonthDayNanoType>());
        let sums = rows.map(|(instant, interval)| instant.zip(interval).map(sum).transpose());
        from_ticks(sums.collect::<Result<Vec<_>>>()?, arguments.return_type())
    }
}

fn add(instant: i64, interval: IntervalMonthDayNano, per_second: i64, zone: Zone) -> Option<i64> {
    let mut seconds = instant.div_euclid(per_second);
    if interval.months != 0 {
        let (local, months) = (
            DateTime::from_timestamp(zone.local(seconds, 1)?, 0)?,
            Months::new(interval.months.unsigned_abs()),
        );
        let local = if interval.months < 0 {
            local.checked_sub_months(months)
        } else {
            local.checked_add_months(months)
        };
        seconds = zone.instant(local?.timestamp(), 1)?;
    }
    if interval.days != 0 {
        seconds = zone.instant(zone.local(seconds, 1)? + i64::from(interval.days) * SECONDS_PER_DAY, 1)?;
    }
    let moved = seconds.checked_mul(per_second)?.checked_add(instant.rem_euclid(per_second))?;
    moved.checked_add(interval.nanoseconds / (NANOS_PER_SECOND / per_second))
}
