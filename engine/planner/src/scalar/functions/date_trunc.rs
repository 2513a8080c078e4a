//! `date_trunc` of a timestamp of any year, on the session's clocks.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Weekday};
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use serde::{Deserialize, Serialize};
use skein_api::UTC;

use super::arithmetic::out_of_range;
use crate::scalar::kernel::{Arguments, Kernel, invalid};
use crate::scalar::zone::{NANOS_PER_SECOND, Zone, from_ticks, per_second, ticks};

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::scalar) struct DateTrunc {
    pub(in crate::scalar) zone: String,
}

impl Kernel for DateTrunc {
    fn name(&self) -> &str {
        "date_trunc"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.last().cloned().unwrap_or(DataType::Null))
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let DataType::Timestamp(unit, label) = arguments.return_type() else {
            return internal_err!("date_trunc was not given a timestamp");
        };
        let period = match arguments.value(0)? {
            ColumnarValue::Scalar(name) => name.try_as_str().flatten(),
            ColumnarValue::Array(_) => None,
        };
        let period =
            Period::named(period.ok_or_else(|| invalid("the unit of date_trunc must be a constant"))?)?;
        let (zone, per_second) =
            (Zone::named(if label.is_some() { &self.zone } else { UTC })?, per_second(*unit));
        let start = |moment| period.start(moment, per_second, zone).ok_or_else(out_of_range);
        let starts = ticks(&arguments.array(1)?)?
            .iter()
            .map(|moment| moment.map(start).transpose())
            .collect::<Result<Vec<_>>>();
        from_ticks(starts?, arguments.return_type())
    }
}

#[derive(Clone, Copy)]
enum Period {
    Nanoseconds(i64),
    /// Finds the first day of the period that a day is in.
    Days(fn(NaiveDate) -> Option<NaiveDate>),
}

impl Period {
    fn named(name: &str) -> Result<Self> {
        /// Centuries and millennia begin in a year that ends in 1.
        fn years(day: NaiveDate, length: i32, first: i32) -> Option<NaiveDate> {
            NaiveDate::from_yo_opt(day.year() - (day.year() - first).rem_euclid(length), 1)
        }
        let lower = name.to_ascii_lowercase();
        Ok(match lower.strip_suffix('s').unwrap_or(&lower) {
            "microsecond" => Self::Nanoseconds(1_000),
            "millisecond" => Self::Nanoseconds(1_000_000),
            "second" => Self::Nanoseconds(NANOS_PER_SECOND),
            "minute" => Self::Nanoseconds(60 * NANOS_PER_SECOND),
            "hour" => Self::Nanoseconds(3600 * NANOS_PER_SECOND),
            "day" => Self::Days(Some),
            "week" => Self::Days(|day| day.week(Weekday::Mon).checked_first_day()),
            "month" => Self::Days(|day| day.with_day(1)),
            "quarter" => Self::Days(|day| day.with_day(1)?.with_month0(day.month0() / 3 * 3)),
            "year" => Self::Days(|day| years(day, 1, 0)),
            "decade" => Self::Days(|day| years(day, 10, 0)),
            "century" => Self::Days(|day| years(day, 100, 1)),
            "millennium" => Self::Days(|day| years(day, 1000, 1)),
            _ => return Err(invalid(format!("date_trunc has no unit {name:?}"))),
        })
    }

    fn start(self, moment: i64, per_second: i64, zone: Zone) -> Option<i64> {
        let local = zone.local(moment, per_second)?;
        match self {
            // The offset stays, which keeps apart the two hours that have one name in autumn.
            Self::Nanoseconds(length) => {
                moment.checked_sub(local.rem_euclid((length / (NANOS_PER_SECOND / per_second)).max(1)))
            }
            Self::Days(first_day) => {
                let day = first_day(DateTime::from_timestamp(local.div_euclid(per_second), 0)?.date_naive())?;
                zone.instant(day.and_time(NaiveTime::MIN).and_utc().timestamp(), 1)?.checked_mul(per_second)
            }
        }
    }
}
