//! Which offsets a scan must read, and how to share them out. Only `times` asks a broker.

mod condition;
mod times;

use skein_proto::kafka::OffsetRange;

pub(crate) use self::condition::{Condition, Coordinate, narrow};
pub(crate) use self::times::{TimeSpan, are_timed_by_broker, narrow_by_time};

/// Below this, a second connection and its fetching ahead cost more than sharing the work saves.
const SMALLEST_CUT: u64 = 50_000;

/// How many offsets a range spans: an upper bound on its records.
pub(crate) fn span(range: &OffsetRange) -> u64 {
    u64::try_from(range.end.saturating_sub(range.start)).unwrap_or(0)
}

pub(crate) fn total_span(ranges: &[OffsetRange]) -> u64 {
    ranges.iter().map(span).fold(0, u64::saturating_add)
}

/// The last so many offsets of a range.
pub(crate) fn last(range: &OffsetRange, offsets: u64) -> OffsetRange {
    OffsetRange { start: range.start.max(range.end.saturating_sub_unsigned(offsets)), ..*range }
}

fn within(range: OffsetRange, start: i64, end: i64) -> Option<OffsetRange> {
    let clipped = OffsetRange { start: range.start.max(start), end: range.end.min(end), ..range };
    (clipped.start < clipped.end).then_some(clipped)
}

/// Cuts the ranges that hold more than one reader's share of the offsets into equal pieces.
pub(crate) fn cut(ranges: &[OffsetRange], readers: usize) -> Vec<OffsetRange> {
    let share = total_span(ranges).div_ceil(readers.max(1) as u64).max(1);
    // With a range for every reader, a slight excess is not worth a cut.
    let slack = if ranges.len() >= readers { share / 4 } else { 0 };
    let mut pieces = Vec::new();
    for range in ranges {
        let span = span(range);
        let count = span.saturating_sub(slack).div_ceil(share).min(span / SMALLEST_CUT).max(1);
        let mut start = range.start;
        for left in (1..=count).rev() {
            let end = start.saturating_add_unsigned(range.end.abs_diff(start) / left);
            pieces.push(OffsetRange { start, end, ..*range });
            start = end;
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn bounds(ranges: Vec<OffsetRange>) -> Vec<(i64, i64)> {
        ranges.iter().map(|range| (range.start, range.end)).collect()
    }

    #[test]
    fn only_ranges_worth_sharing_are_cut() {
        let check = |spans: &[i64], readers| {
            let ranges: Vec<_> =
                spans.iter().map(|&end| OffsetRange { partition: 0, start: 0, end }).collect();
            bounds(cut(&ranges, readers))
        };
        assert_eq!(check(&[300_001], 3), [(0, 100_000), (100_000, 200_000), (200_000, 300_001)]);
        assert_eq!(check(&[99_999], 8), [(0, 99_999)]);
        assert_eq!(check(&[251_000, 249_000], 2), [(0, 251_000), (0, 249_000)]);
        assert_eq!(check(&[400_000, 10], 2), [(0, 200_000), (200_000, 400_000), (0, 10)]);
        assert_eq!(check(&[], 2), []);
    }
}
