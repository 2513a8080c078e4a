//! Time zones, and the integers that dates and timestamps are.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast_with_options;
use arrow::datatypes::{DataType, FieldRef, Int64Type, TimeUnit};
use chrono::{DateTime, Offset, TimeZone};
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use skein_api::UTC;

use super::kernel::invalid;

pub(super) const SECONDS_PER_DAY: i64 = 86_400;
pub(super) const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(super) const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;

pub(super) fn session_zone(options: &ConfigOptions) -> &str {
    options.execution.time_zone.as_deref().unwrap_or(UTC)
}

/// Offsets are in seconds east of Greenwich, and are `None` for a time that no calendar reaches.
#[derive(Clone, Copy)]
pub(super) struct Zone(Option<Tz>);

impl Zone {
    pub(super) fn named(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case(UTC) || name.eq_ignore_ascii_case("Z") {
            return Ok(Self(None));
        }
        let in_any_case = || {
            let mut names = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
            names.find(|known| known.eq_ignore_ascii_case(name))?.parse().ok()
        };
        let zone = name.parse().ok().or_else(in_any_case);
        zone.map(|zone| Self(Some(zone))).ok_or_else(|| invalid(format!("time zone {name:?} is not known")))
    }

    pub(super) fn is_utc(self) -> bool {
        self.0.is_none()
    }

    pub(super) fn offset_at(self, instant: i64) -> Option<i64> {
        let Some(zone) = self.0 else { return Some(0) };
        let offset = zone.offset_from_utc_datetime(&DateTime::from_timestamp(instant, 0)?.naive_utc());
        Some(offset.fix().local_minus_utc().into())
    }

    /// As in PostgreSQL, a time that the clocks show twice is the later, and one that they skip has
    /// the offset from before.
    pub(super) fn offset_of_local(self, local: i64) -> Option<i64> {
        let Some(zone) = self.0 else { return Some(0) };
        match zone.offset_from_local_datetime(&DateTime::from_timestamp(local, 0)?.naive_utc()).latest() {
            Some(offset) => Some(offset.fix().local_minus_utc().into()),
            None => self.offset_at(local - SECONDS_PER_DAY),
        }
    }

    /// The time on the clocks at an instant, both counted in `per_second` parts of a second.
    pub(super) fn local(self, instant: i64, per_second: i64) -> Option<i64> {
        instant.checked_add(self.offset_at(instant.div_euclid(per_second))? * per_second)
    }

    /// The reverse of [`Zone::local`].
    pub(super) fn instant(self, local: i64, per_second: i64) -> Option<i64> {
        local.checked_sub(self.offset_of_local(local.div_euclid(per_second))? * per_second)
    }
}

pub(super) fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// The integers behind dates, times, timestamps or durations.
pub(super) fn ticks(array: &dyn Array) -> Result<Int64Array> {
    Ok(cast_with_options(array, &DataType::Int64, &DEFAULT_CAST_OPTIONS)?.as_primitive::<Int64Type>().clone())
}

/// The reverse of [`ticks`].
pub(super) fn from_ticks(ticks: impl IntoIterator<Item = Option<i64>>, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(&Int64Array::from_iter(ticks), to, &DEFAULT_CAST_OPTIONS)?)
}

/// A type with each `TIMESTAMPTZ` in it shown in `zone`. The instants are the same.
pub(crate) fn labelled(data_type: &DataType, zone: &str) -> DataType {
    let field =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(labelled(field.data_type(), zone)));
    match data_type {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some(zone.into())),
        DataType::List(element) => DataType::List(field(element)),
        DataType::LargeList(element) => DataType::LargeList(field(element)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        DataType::Map(entries, sorted) => DataType::Map(field(entries), *sorted),
        other => other.clone(),
    }
}
