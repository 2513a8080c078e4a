//! Dates, times and intervals as PostgreSQL writes them in its styles `ISO` and `postgres`.

use arrow::array::timezone::Tz;
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};

const MICROS_A_SECOND: u64 = 1_000_000;
const MICROS_A_DAY: i64 = 86_400_000_000;
/// From 1970 to 2000, which its binary values count from.
pub(super) const EPOCH_DAYS: i32 = 10_957;
pub(super) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_A_DAY;

pub(super) fn date_text(days: i32) -> Option<String> {
    Some(with_date(NaiveDate::from_epoch_days(days)?, ""))
}

pub(super) fn clock_text(micros: u64) -> String {
    let (seconds, fraction) = (micros / MICROS_A_SECOND, micros % MICROS_A_SECOND);
    let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match fraction {
        0 => clock,
        _ => format!("{clock}.{fraction:06}").trim_end_matches('0').to_owned(),
    }
}

pub(super) fn timestamp_text(micros: i64, zone: Option<Tz>) -> Option<String> {
    let instant = DateTime::from_timestamp_micros(micros)?.naive_utc();
    let east = zone.map(|zone| i64::from(zone.offset_from_utc_datetime(&instant).fix().local_minus_utc()));
    let local = micros + east.unwrap_or(0) * MICROS_A_SECOND as i64;
    let offset = east.map(|east| {
        let clock = clock_text(east.unsigned_abs() * MICROS_A_SECOND);
        format!("{}{}", if east < 0 { '-' } else { '+' }, clock.trim_end_matches(":00"))
    });
    let time = format!(
        " {}{}",
        clock_text(local.rem_euclid(MICROS_A_DAY).unsigned_abs()),
        offset.unwrap_or_default()
    );
    Some(with_date(DateTime::from_timestamp_micros(local)?.date_naive(), &time))
}

fn with_date(date: NaiveDate, time: &str) -> String {
    let (is_common_era, year) = date.year_ce();
    format!("{year:04}-{:02}-{:02}{time}{}", date.month(), date.day(), if is_common_era { "" } else { " BC" })
}

#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) months: i32,
    pub(super) days: i32,
    pub(super) micros: i64,
}

impl Interval {
    /// A positive part that follows a negative one says so.
    pub(super) fn text(self) -> String {
        let (mut parts, mut plus) = (Vec::new(), "");
        for (count, unit) in [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")] {
            if count != 0 {
                let (sign, plural) = (if count > 0 { plus } else { "" }, if count == 1 { "" } else { "s" });
                parts.push(format!("{sign}{count} {unit}{plural}"));
                plus = if count < 0 { "+" } else { "" };
            }
        }
        if self.micros != 0 || parts.is_empty() {
            parts.push(format!(
                "{}{}",
                if self.micros < 0 { "-" } else { plus },
                clock_text(self.micros.unsigned_abs())
            ));
        }
        parts.join(" ")
    }

    pub(super) fn binary(self) -> Vec<u8> {
        [&self.micros.to_be_bytes()[..], &self.days.to_be_bytes(), &self.months.to_be_bytes()].concat()
    }
}
