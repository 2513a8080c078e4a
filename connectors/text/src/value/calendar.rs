//! Dates and timestamps, under the formats and the zone that the options give.

use arrow::array::timezone::Tz;
use arrow::datatypes::TimeUnit;
use chrono::format::{Fixed, Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone, Timelike};
use skein_error::{Error, Result};

use super::Unfit;
use super::cursor::Cursor;
use super::date::{Order, Written};
use super::time::{self, DAY, SECOND};
use crate::TextOptions;

const DAY_SECONDS: i64 = DAY / SECOND;

pub(crate) struct Calendar {
    date_format: Option<Format>,
    timestamp_format: Option<Format>,
    zone: Option<Tz>,
}

/// A date, then perhaps a time, then perhaps an offset.
pub(super) struct Moment {
    days: i64,
    /// In nanoseconds.
    pub(super) time: Option<i64>,
    /// In seconds.
    pub(super) offset: Option<i64>,
}

impl Calendar {
    pub(crate) fn new(options: &TextOptions) -> Result<Self> {
        let format = |name, pattern: &Option<String>| {
            pattern.as_deref().map(|pattern| Format::new(name, pattern)).transpose()
        };
        let zone = |name: &String| {
            name.parse().map_err(|_| Error::invalid(format!("time zone {name:?} is not known")))
        };
        Ok(Self {
            date_format: format("date_format", &options.date_format)?,
            timestamp_format: format("timestamp_format", &options.timestamp_format)?,
            zone: options.time_zone.as_ref().map(zone).transpose()?,
        })
    }

    pub(crate) fn date(&self, text: &str, order: Option<Order>) -> Result<i32, Unfit> {
        match self.moment(text, order)? {
            Moment { time: Some(1..), .. } => Err(Unfit::TimeOfDay),
            Moment { days, .. } => days.try_into().map_err(|_| Unfit::OutOfRange),
        }
    }

    /// As in PostgreSQL, a timestamp that is not an instant ignores an offset.
    pub(crate) fn timestamp(
        &self,
        text: &str,
        order: Option<Order>,
        unit: TimeUnit,
        is_instant: bool,
    ) -> Result<i64, Unfit> {
        let Moment { days, time, offset } = self.moment(text, order)?;
        let (midnight, time) = (days * DAY_SECONDS, time.unwrap_or(0));
        let offset = match (offset, &self.zone) {
            (Some(offset), _) if is_instant => offset,
            (None, Some(zone)) if is_instant => offset_of_local(zone, midnight + time / SECOND),
            _ => 0,
        };
        let whole = i128::from(midnight - offset) * i128::from(time::in_unit(SECOND, unit));
        (whole + i128::from(time::in_unit(time, unit))).try_into().map_err(|_| Unfit::OutOfRange)
    }

    pub(super) fn moment(&self, text: &str, order: Option<Order>) -> Result<Moment, Unfit> {
        if let Some(moment) = self.formatted(text) {
            return Ok(moment);
        }
        // A format rules out every other spelling but ISO's, which another column may well have.
        let format =
            self.timestamp_format.as_ref().filter(|_| text.contains(':')).or(self.date_format.as_ref());
        if format.is_some_and(|format| format.clashes_with_iso || !starts_as_iso(text)) {
            return Err(Unfit::OtherFormat);
        }
        let mut cursor = Cursor(text);
        let date = Written::read(&mut cursor)?;
        let (time, offset) = time_and_offset(&mut cursor);
        let is_before_christ = cursor.one_of(&["bc"]).is_some();
        if !cursor.is_done() {
            return Err(Unfit::Malformed);
        }
        Ok(Moment { days: date.days(order, is_before_christ)?, time, offset })
    }

    pub(super) fn formatted(&self, text: &str) -> Option<Moment> {
        self.timestamp_format.iter().chain(&self.date_format).find_map(|format| format.read(text))
    }
}

struct Format {
    items: Vec<Item<'static>>,
    clashes_with_iso: bool,
}

impl Format {
    fn new(option: &str, pattern: &str) -> Result<Self> {
        let items = StrftimeItems::new(pattern).parse_to_owned().ok().filter(|items| !items.is_empty());
        // `chrono` would pass over a zone's name and ignore it.
        let items =
            items.filter(|items| !items.contains(&Item::Fixed(Fixed::TimezoneName))).ok_or_else(|| {
                Error::invalid(format!("option {option} cannot be {pattern:?}"))
                    .with_hint("Use the codes of strftime, other than %Z, as in '%d/%m/%Y %H:%M:%S'.")
            })?;
        Ok(Self { items, clashes_with_iso: pattern.starts_with("%Y-%d") })
    }

    /// A time may follow a format that has none.
    fn read(&self, text: &str) -> Option<Moment> {
        let mut parsed = Parsed::new();
        let mut rest = Cursor(parse_and_remainder(&mut parsed, text, self.items.iter()).ok()?);
        // `%Y` would take 24 for the year 24.
        if parsed.year().is_some_and(|year| (0..100).contains(&year) && !text.contains(&format!("{year:04}")))
        {
            return None;
        }
        let (date, (time, offset)) = if parsed.hour_mod_12().is_some() || parsed.timestamp().is_some() {
            let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
            let local = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
            let time = i64::from(local.num_seconds_from_midnight()) * SECOND + i64::from(local.nanosecond());
            (local.date(), (Some(time), offset.map(i64::from)))
        } else {
            (parsed.to_naive_date().ok()?, time_and_offset(&mut rest))
        };
        rest.is_done().then_some(Moment { days: date.to_epoch_days().into(), time, offset })
    }
}

/// Passes them if they come next.
fn time_and_offset(cursor: &mut Cursor) -> (Option<i64>, Option<i64>) {
    let mut ahead = *cursor;
    ahead.eat(b"Tt,");
    ahead.spaces();
    let Some(time) = time::clock(&mut ahead) else {
        return (None, None);
    };
    *cursor = ahead;
    (Some(time), time::offset(cursor))
}

pub(super) fn starts_as_iso(text: &str) -> bool {
    let mut cursor = Cursor(text);
    let mut part =
        |length| cursor.number(length..=length).is_some() && (cursor.eat(b"-").is_some() || length == 2);
    part(4) && part(2) && part(2)
}

/// Seconds east of UTC, at a count of seconds since 1970.
pub(crate) fn offset_at(zone: &Tz, instant: i64) -> i64 {
    zone.offset_from_utc_datetime(&nearest(instant)).fix().local_minus_utc().into()
}

/// As in PostgreSQL, a time that comes twice is the later, and one that is skipped has the old offset.
fn offset_of_local(zone: &Tz, local: i64) -> i64 {
    match zone.offset_from_local_datetime(&nearest(local)).latest() {
        Some(offset) => offset.fix().local_minus_utc().into(),
        None => offset_at(zone, local - DAY_SECONDS),
    }
}

/// No zone changes its offset so far from now that `chrono` cannot say when.
fn nearest(seconds: i64) -> NaiveDateTime {
    const FAR: i64 = 1 << 40;
    DateTime::from_timestamp(seconds.clamp(-FAR, FAR), 0).unwrap_or_default().naive_utc()
}
