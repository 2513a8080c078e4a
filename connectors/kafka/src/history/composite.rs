//! Dates, times and intervals that are stored as several numbers.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Date32Array, Int32Array, Int64Array, IntervalMonthDayNanoArray, StructArray,
    Time64MicrosecondArray,
};
use arrow::datatypes::{DataType, Date32Type, Fields, IntervalMonthDayNano, IntervalMonthDayNanoType};
use chrono::NaiveDate;
use skein_api::{Error, Result};

use super::convert::{integers, member, misfit, unplanned};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Composite {
    Interval,
    /// These three are Protobuf's well-known types.
    Duration,
    Date,
    TimeOfDay,
}

impl Composite {
    /// The one that a struct of these fields is, if it can give such a value.
    pub(super) fn of(fields: &Fields, to: &DataType) -> Option<Self> {
        [Self::Interval, Self::Duration, Self::Date, Self::TimeOfDay].into_iter().find(|composite| {
            let gives_it = match composite {
                Self::Interval | Self::Duration => matches!(to, DataType::Interval(_)),
                Self::Date => *to == DataType::Date32,
                Self::TimeOfDay => matches!(to, DataType::Time64(_)),
            };
            let has = |name: &&str| fields.find(name).is_some_and(|(_, part)| part.data_type().is_integer());
            gives_it && fields.len() == composite.parts().len() && composite.parts().iter().all(has)
        })
    }

    pub(crate) fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Interval => &["months", "days", "nanoseconds"],
            Self::Duration => &["seconds", "nanos"],
            Self::Date => &["year", "month", "day"],
            Self::TimeOfDay => &["hours", "minutes", "seconds", "nanos"],
        }
    }

    pub(super) fn compose(self, values: &ArrayRef) -> Result<ArrayRef> {
        let parts =
            self.parts().iter().map(|name| integers(&member(values, name)?)).collect::<Result<Vec<_>>>()?;
        let rows = (0..values.len()).map(|row| {
            let part =
                |at: usize| parts.get(at).filter(|its| its.is_valid(row)).map_or(0, |its| its.value(row));
            values.is_valid(row).then(|| [0, 1, 2, 3].map(part))
        });
        fn each<T, A: FromIterator<Option<T>> + Array + 'static>(
            rows: impl Iterator<Item = Option<[i64; 4]>>,
            value: impl Fn([i64; 4]) -> Option<T>,
        ) -> Result<ArrayRef> {
            let checked =
                |parts| value(parts).ok_or_else(|| Error::bad_data("a date or a time is out of range"));
            Ok(Arc::new(rows.map(|row| row.map(checked).transpose()).collect::<Result<A>>()?))
        }
        match self {
            Self::Interval => each::<_, IntervalMonthDayNanoArray>(rows, |[months, days, nanoseconds, _]| {
                Some(IntervalMonthDayNano::new(months.try_into().ok()?, days.try_into().ok()?, nanoseconds))
            }),
            Self::Duration => each::<_, IntervalMonthDayNanoArray>(rows, |[seconds, nanos, ..]| {
                Some(IntervalMonthDayNano::new(0, 0, seconds.checked_mul(1_000_000_000)?.checked_add(nanos)?))
            }),
            Self::Date => each::<_, Date32Array>(
                rows.map(|row| row.filter(|parts| *parts != [0; 4])),
                |[year, month, day, _]| {
                    let date = NaiveDate::from_ymd_opt(
                        year.try_into().ok()?,
                        month.try_into().ok()?,
                        day.try_into().ok()?,
                    );
                    date.filter(|_| year > 0).map(Date32Type::from_naive_date)
                },
            ),
            Self::TimeOfDay => {
                each::<_, Time64MicrosecondArray>(rows, |parts @ [hours, minutes, seconds, nanos]| {
                    let is_valid = parts
                        .iter()
                        .zip([24, 60, 60, 1_000_000_000])
                        .all(|(part, end)| (0..end).contains(part));
                    is_valid.then(|| ((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + nanos / 1_000)
                })
            }
        }
    }
}

pub(super) fn split_intervals(values: &ArrayRef, fields: &Fields) -> Result<ArrayRef> {
    let intervals = values.as_primitive_opt::<IntervalMonthDayNanoType>().ok_or_else(unplanned)?;
    let (months, days): (Int32Array, Int32Array) =
        (intervals.unary(|its| its.months), intervals.unary(|its| its.days));
    let nanoseconds: Int64Array = intervals.unary(|its| its.nanoseconds);
    let parts: Vec<ArrayRef> = vec![Arc::new(months), Arc::new(days), Arc::new(nanoseconds)];
    Ok(Arc::new(StructArray::try_new(fields.clone(), parts, values.nulls().cloned()).map_err(misfit)?))
}

pub(super) fn avro_duration(bytes: &[u8]) -> Result<IntervalMonthDayNano> {
    let ([months, days, milliseconds], []) = bytes.as_chunks() else {
        return Err(Error::bad_data("a duration does not have twelve bytes"));
    };
    let [months, days] = [months, days].map(|part| i32::try_from(u32::from_le_bytes(*part)).map_err(misfit));
    Ok(IntervalMonthDayNano::new(months?, days?, i64::from(u32::from_le_bytes(*milliseconds)) * 1_000_000))
}
