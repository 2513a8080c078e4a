//! What the writer meant by a day and by a time zone.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;
use skein_error::{Error, Result};

use crate::proto::{Calendar, Footer};

pub(super) const SECONDS_PER_DAY: i64 = 86_400;

/// 15 October 1582, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// 1 March of the Julian year 0, in days since 1970.
const JULIAN_ORIGIN: i64 = -719_470;

const START_OF_1900: i64 = -2_208_988_800;
const JANUARY_2037: i64 = 2_114_380_800;
const JULY_2037: i64 = JANUARY_2037 + 181 * SECONDS_PER_DAY;
const START_OF_2099: i64 = 4_070_908_800;

/// Dates fall on the same days of the week again after 400 years.
const GREGORIAN_CYCLE: i64 = 146_097 * SECONDS_PER_DAY;

const JAVA_WRITER: u32 = 0;

#[derive(Clone, Copy)]
pub(super) struct Conventions {
    /// Dates before the Gregorian reform are Julian.
    hybrid_calendar: bool,
    java: bool,
}

impl Conventions {
    pub(super) fn of(footer: &Footer) -> Self {
        let java = footer.writer() == JAVA_WRITER;
        let hybrid = match footer.calendar() {
            Calendar::JulianGregorian => true,
            Calendar::ProlepticGregorian => false,
            Calendar::Unknown => java,
        };
        // Iceberg hands Gregorian days to Java's writer, and leaves its calendar at the default.
        let mut attributes = footer.types.iter().flat_map(|stored| &stored.attributes);
        Self { hybrid_calendar: hybrid && !attributes.any(|attribute| attribute.key() == "iceberg.id"), java }
    }

    /// The day that has the same year, month and day in Arrow's calendar as `day` had in the writer's.
    pub(super) fn gregorian_day(self, day: i64) -> i64 {
        if !self.hybrid_calendar || day >= FIRST_GREGORIAN_DAY {
            return day;
        }
        // Years start in March here, so that a leap day is the last of its year.
        let year = (4 * (day - JULIAN_ORIGIN) + 3).div_euclid(1461);
        day - (year.div_euclid(100) - year.div_euclid(400) - 2)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Zone {
    Fixed(i64),
    Region(Tz),
}

impl Zone {
    pub(super) const UTC: Self = Self::Fixed(0);

    /// The oldest files name no zone, and are taken to be in UTC.
    pub(super) fn named(name: &str) -> Result<Self> {
        if matches!(name, "" | "GMT" | "UTC" | "Etc/UTC") {
            return Ok(Self::UTC);
        }
        if let Ok(region) = name.parse() {
            return Ok(Self::Region(region));
        }
        // Java names a zone that has no region as "GMT+08:00".
        match name.trim_start_matches("GMT").parse::<FixedOffset>() {
            Ok(offset) => Ok(Self::Fixed(offset.local_minus_utc().into())),
            Err(_) => Err(Error::unsupported(format!("the writer's time zone {name:?} is not known"))),
        }
    }

    /// How many seconds ahead of UTC the writer believed the zone to be at an instant.
    pub(super) fn offset(self, instant: i64, conventions: Conventions) -> i64 {
        let region = match self {
            Self::Fixed(offset) => return offset,
            Self::Region(region) => region,
        };
        let at =
            |instant| i64::from(region.offset_from_utc_datetime(&tabulated(instant)).fix().local_minus_utc());
        if conventions.java && instant < START_OF_1900 {
            // `java.util.TimeZone` has no history before then, and applies today's standard time.
            return at(JANUARY_2037).min(at(JULY_2037));
        }
        at(instant)
    }
}

/// A time with the same offset that `chrono-tz` can look up. Its tables end with 2099, so a later one moves
/// to a year in which its date falls on the same day of the week.
fn tabulated(instant: i64) -> NaiveDateTime {
    let time =
        |instant| DateTime::from_timestamp(instant, 0).map_or(NaiveDateTime::MIN, |time| time.naive_utc());
    if instant < START_OF_2099 {
        return time(instant);
    }
    let late = time(START_OF_2099 + (instant - START_OF_2099) % GREGORIAN_CYCLE);
    (2070..2099)
        .filter_map(|year| late.with_year(year))
        .find(|twin| twin.weekday() == late.weekday())
        .unwrap_or(late)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_JAVA: Conventions = Conventions { hybrid_calendar: true, java: true };

    fn instant(date: &str) -> i64 {
        format!("{date}T12:00:00Z").parse::<DateTime<FixedOffset>>().unwrap().timestamp()
    }

    #[test]
    fn julian_dates_keep_their_names() {
        let day = |date| instant(date).div_euclid(SECONDS_PER_DAY);
        assert_eq!(OLD_JAVA.gregorian_day(day("1582-10-15")), day("1582-10-15"));
        assert_eq!(OLD_JAVA.gregorian_day(day("1582-10-14")), day("1582-10-04"));
        assert_eq!(OLD_JAVA.gregorian_day(day("1500-03-09")), day("1500-02-28"));
        assert_eq!(OLD_JAVA.gregorian_day(day("0000-12-30")), day("0001-01-01"));
    }

    #[test]
    fn zones_have_offsets_in_every_year() {
        let hours = |zone, date| Zone::named(zone).unwrap().offset(instant(date), OLD_JAVA) as f64 / 3600.0;
        assert_eq!(hours("US/Pacific", "1800-07-01"), -8.0);
        assert_eq!(hours("US/Pacific", "2020-07-01"), -7.0);
        assert_eq!(hours("US/Pacific", "9999-07-01"), -7.0);
        assert_eq!(hours("US/Pacific", "9999-12-31"), -8.0);
        assert_eq!(hours("GMT+05:30", "2020-07-01"), 5.5);
        assert!(Zone::named("Mars/Olympus").is_err());
    }
}
