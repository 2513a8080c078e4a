//! Narrowing by time.
//!
//! A broker can name the first offset that is as late as a time, so a lower bound is always safe.
//! An upper bound is safe only where times ascend, or nearly so.

use std::collections::BTreeMap;

use skein_api::{Comparison, Result};
use skein_proto::kafka::OffsetRange;

use super::condition::{Condition, Coordinate, interval};
use super::{last, span, within};
use crate::broker::Cluster;
use crate::sample::{self, Sampled};

/// With fewer offsets to save than this, reading them costs no more than making sure.
const SMALLEST_SAVING: u64 = 1_000;
const PROBED_OFFSETS: u64 = 32;

/// The milliseconds from `from` up to, but not including, `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeSpan {
    from: i64,
    until: i64,
}

impl TimeSpan {
    const ALL: Self = Self { from: i64::MIN, until: i64::MAX };
    const NONE: Self = Self { from: i64::MAX, until: i64::MIN };

    /// Holds the time of every record that meets all the conditions.
    pub(crate) fn of(conditions: &[Condition]) -> Self {
        let overlap = |a: Self, b: Self| Self { from: a.from.max(b.from), until: a.until.min(b.until) };
        conditions.iter().map(Self::of_one).fold(Self::ALL, overlap)
    }

    fn of_one(condition: &Condition) -> Self {
        let cover = |a: Self, b: Self| Self { from: a.from.min(b.from), until: a.until.max(b.until) };
        let round_up = |microseconds: i64| match microseconds {
            i64::MIN | i64::MAX => microseconds,
            _ => (microseconds - 1).div_euclid(1000) + 1,
        };
        match condition {
            Condition::Compare(Coordinate::Time, comparison, value) if *comparison != Comparison::NotEq => {
                let (from, until) = interval(*comparison, *value);
                Self { from: round_up(from), until: round_up(until) }
            }
            Condition::All(parts) => Self::of(parts),
            Condition::Any(parts) => parts.iter().map(Self::of_one).fold(Self::NONE, cover),
            Condition::Compare(..) | Condition::Unknown => Self::ALL,
        }
    }
}

/// Leaves out the offsets at which no record's time can lie in `times`. `disorder` is the table's
/// `max_time_disorder`.
pub(crate) async fn narrow_by_time(
    cluster: &Cluster,
    topic: &str,
    mut ranges: Vec<OffsetRange>,
    times: TimeSpan,
    disorder: Option<i64>,
) -> Result<Vec<OffsetRange>> {
    if times.from > 0 {
        let starts = offsets_at(cluster, topic, &ranges, times.from).await?;
        let clip = |range: OffsetRange| within(range, *starts.get(&range.partition).unwrap_or(&0), i64::MAX);
        ranges = ranges.into_iter().filter_map(clip).collect();
    }
    if times.until < i64::MAX {
        let ends = proven_ends(cluster, topic, &ranges, times.until, disorder).await?;
        let clip = |range: OffsetRange| within(range, 0, *ends.get(&range.partition).unwrap_or(&i64::MAX));
        ranges = ranges.into_iter().filter_map(clip).collect();
    }
    Ok(ranges)
}

async fn offsets_at(
    cluster: &Cluster,
    topic: &str,
    ranges: &[OffsetRange],
    time: i64,
) -> Result<BTreeMap<i32, i64>> {
    let times: BTreeMap<_, _> = ranges.iter().map(|range| (range.partition, time)).collect();
    let offsets = cluster.offsets_at(topic, times.clone().into_iter().collect()).await?;
    Ok(times.into_keys().zip(offsets).collect())
}

/// For some partitions, an offset from which no record is earlier than `until`.
///
/// The broker's answer may be a transaction's marker, which bears the broker's time and says nothing
/// of the producers'. So records are read there. They also show whose times the topic keeps.
async fn proven_ends(
    cluster: &Cluster,
    topic: &str,
    ranges: &[OffsetRange],
    until: i64,
    disorder: Option<i64>,
) -> Result<BTreeMap<i32, i64>> {
    let late = until.saturating_add(disorder.unwrap_or(0));
    let guesses = offsets_at(cluster, topic, ranges, late).await?;
    let ends: BTreeMap<_, _> = ranges.iter().map(|range| (range.partition, range.end)).collect();
    let starts: BTreeMap<_, _> = ranges.iter().rev().map(|range| (range.partition, range.start)).collect();
    let beyond = |((&partition, guess), (start, end)): ((&i32, &i64), (i64, i64))| OffsetRange {
        partition,
        start: start.max(*guess),
        end,
    };
    let savings = guesses.iter().zip(starts.into_values().zip(ends.into_values())).map(beyond);
    let probes = savings.filter(|saving| span(saving) >= SMALLEST_SAVING).flat_map(|saving| {
        let first = OffsetRange { end: saving.start.saturating_add_unsigned(PROBED_OFFSETS), ..saving };
        [first, last(&saving, PROBED_OFFSETS)]
    });
    let records = sample::read(cluster, topic, probes.collect()).await?;

    let is_late = |record: &&Sampled| record.timestamp.is_some_and(|time| time.milliseconds >= late);
    let partitions = records.chunk_by(|a, b| a.partition == b.partition);
    let ordered = partitions.filter(|records| disorder.is_some() || records.iter().all(has_brokers_time));
    Ok(ordered
        .filter_map(|records| records.iter().find(is_late))
        .map(|end| (end.partition, end.offset))
        .collect())
}

/// Whether the ranges are long enough to ask, and end in records that the broker has timed.
pub(crate) async fn are_timed_by_broker(
    cluster: &Cluster,
    topic: &str,
    ranges: &[OffsetRange],
) -> Result<bool> {
    if ranges.iter().all(|range| span(range) < SMALLEST_SAVING) {
        return Ok(false);
    }
    let records =
        sample::read(cluster, topic, ranges.iter().map(|range| last(range, PROBED_OFFSETS)).collect())
            .await?;
    Ok(!records.is_empty() && records.iter().all(has_brokers_time))
}

fn has_brokers_time(record: &Sampled) -> bool {
    record.timestamp.is_some_and(|time| time.is_log_append_time)
}

#[cfg(test)]
mod tests {
    use datafusion::common::ScalarValue;
    use datafusion::prelude::{Expr, col, lit};

    use super::*;
    use crate::narrow::condition::tests::condition;

    #[test]
    fn microseconds_become_the_milliseconds_that_match_them() {
        let (time, at) =
            (|| col("_timestamp"), |value| lit(ScalarValue::TimestampMicrosecond(Some(value), None)));
        let times = |filter: Expr| {
            let TimeSpan { from, until } = TimeSpan::of(&[condition(&filter)]);
            (from, until)
        };
        assert_eq!(times(time().gt_eq(at(5000)).and(time().lt(at(9000)))), (5, 9));
        assert_eq!(times(time().gt(at(5000)).and(time().lt_eq(at(9000)))), (6, 10));
        assert_eq!(times(time().gt_eq(at(-1500)).and(time().lt(at(8001)))), (-1, 9));
        assert_eq!(times(time().eq(at(7000)).or(time().eq(at(3000)))), (3, 8));
        assert_eq!(times(time().gt(at(5000)).or(col("id").eq(lit(1)))), (i64::MIN, i64::MAX));
        assert_eq!(times(time().not_eq(at(5000))), (i64::MIN, i64::MAX));
    }
}
