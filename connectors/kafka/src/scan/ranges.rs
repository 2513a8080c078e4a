//! Which offsets a scan must read, and how to share them out. All of it is pure.

use datafusion::common::ScalarValue;
use skein_api::{Comparison, FieldPath, Predicate};
use skein_proto::kafka::OffsetRange;

use crate::metadata::METADATA;

/// Below this, a second connection and its fetching ahead cost more than sharing the work saves.
const SMALLEST_CUT: u64 = 50_000;

/// Ranges closer than this are read as one: a fetch would bring in the gap anyway.
const SMALLEST_GAP: i64 = 10_000;

/// How many offsets a range spans: an upper bound on its records.
pub(crate) fn span(range: &OffsetRange) -> u64 {
    u64::try_from(range.end.saturating_sub(range.start)).unwrap_or(0)
}

pub(crate) fn total_span(ranges: &[OffsetRange]) -> u64 {
    ranges.iter().map(span).fold(0, u64::saturating_add)
}

/// Whether [`narrow`] can ever rule an offset out by this predicate.
pub(crate) fn can_narrow(predicate: &Predicate) -> bool {
    match predicate {
        Predicate::Compare(path, ..) | Predicate::In(path, _) => Coordinate::of(path).is_some(),
        Predicate::And(left, right) => can_narrow(left) || can_narrow(right),
        Predicate::Or(left, right) => can_narrow(left) && can_narrow(right),
        Predicate::IsNull(_) | Predicate::IsNotNull(_) => false,
    }
}

/// The parts of `retained` that may hold a record matching all the predicates: in order, apart and
/// not empty. Never too narrow, but perhaps too wide: the engine filters again.
pub(crate) fn narrow(retained: OffsetRange, predicates: &[Predicate]) -> Vec<OffsetRange> {
    let whole = within(retained, i64::MIN, i64::MAX);
    predicates.iter().fold(whole, |ranges, predicate| narrow_each(&ranges, predicate))
}

fn narrow_each(ranges: &[OffsetRange], predicate: &Predicate) -> Vec<OffsetRange> {
    union(ranges.iter().flat_map(|&range| matching(range, predicate)).collect())
}

fn matching(range: OffsetRange, predicate: &Predicate) -> Vec<OffsetRange> {
    match predicate {
        Predicate::Compare(path, comparison, value) => compare(range, path, *comparison, value),
        Predicate::In(path, values) => {
            union(values.iter().flat_map(|value| compare(range, path, Comparison::Eq, value)).collect())
        }
        Predicate::And(left, right) => narrow_each(&matching(range, left), right),
        Predicate::Or(left, right) => union([matching(range, left), matching(range, right)].concat()),
        Predicate::IsNull(_) | Predicate::IsNotNull(_) => vec![range],
    }
}

fn compare(
    range: OffsetRange,
    path: &FieldPath,
    comparison: Comparison,
    value: &ScalarValue,
) -> Vec<OffsetRange> {
    let value = match value {
        ScalarValue::Int32(Some(value)) => i64::from(*value),
        ScalarValue::Int64(Some(value)) => *value,
        _ => return vec![range],
    };
    // Saturating loses only `i64::MAX` itself, which no range holds.
    let next = value.saturating_add(1);
    let (start, end) = match comparison {
        Comparison::Eq | Comparison::NotEq => (value, next),
        Comparison::Lt => (i64::MIN, value),
        Comparison::LtEq => (i64::MIN, next),
        Comparison::Gt => (next, i64::MAX),
        Comparison::GtEq => (value, i64::MAX),
    };
    let negated = comparison == Comparison::NotEq;
    match Coordinate::of(path) {
        Some(Coordinate::Partition) if (start..end).contains(&range.partition.into()) == negated => {
            Vec::new()
        }
        Some(Coordinate::Offset) if !negated => within(range, start, end),
        _ => vec![range],
    }
}

fn within(range: OffsetRange, start: i64, end: i64) -> Vec<OffsetRange> {
    let clipped = OffsetRange { start: range.start.max(start), end: range.end.min(end), ..range };
    if clipped.start < clipped.end { vec![clipped] } else { Vec::new() }
}

fn union(mut ranges: Vec<OffsetRange>) -> Vec<OffsetRange> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let near = next.start.saturating_sub(kept.end) < SMALLEST_GAP;
        if near {
            kept.end = kept.end.max(next.end);
        }
        near
    });
    ranges
}

enum Coordinate {
    Partition,
    Offset,
}

impl Coordinate {
    fn of(path: &FieldPath) -> Option<Self> {
        match path.0.as_slice() {
            [column, field] if column == METADATA && field == "partition" => Some(Self::Partition),
            [column, field] if column == METADATA && field == "offset" => Some(Self::Offset),
            _ => None,
        }
    }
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
    use datafusion::functions::core::expr_ext::FieldAccessor;
    use datafusion::prelude::{Expr, col, lit};

    use super::*;

    const RETAINED: OffsetRange = OffsetRange { partition: 2, start: 100, end: 1_000_000 };
    const WHOLE: [(i64, i64); 1] = [(100, 1_000_000)];

    fn offset() -> Expr {
        col(METADATA).field("offset")
    }

    fn partition() -> Expr {
        col(METADATA).field("partition")
    }

    fn bounds(ranges: Vec<OffsetRange>) -> Vec<(i64, i64)> {
        ranges.iter().map(|range| (range.start, range.end)).collect()
    }

    #[track_caller]
    fn check(filter: Expr, expected: &[(i64, i64)]) {
        assert_eq!(bounds(narrow(RETAINED, &[Predicate::of(&filter).unwrap()])), expected, "{filter}");
    }

    #[test]
    fn offset_comparisons_clip_the_range() {
        check(offset().eq(lit(500_i64)), &[(500, 501)]);
        check(offset().lt(lit(500_i64)), &[(100, 500)]);
        check(offset().lt_eq(lit(500_i64)), &[(100, 501)]);
        check(offset().gt(lit(500_i64)), &[(501, 1_000_000)]);
        check(offset().gt_eq(lit(500_i64)), &[(500, 1_000_000)]);
        check(offset().not_eq(lit(500_i64)), &WHOLE);
        check(offset().lt(lit(100_i64)), &[]);
        check(offset().gt(lit(999_999_i64)), &[]);
    }

    #[test]
    fn extreme_constants_do_not_overflow() {
        check(offset().lt_eq(lit(i64::MAX)), &WHOLE);
        check(offset().gt(lit(i64::MAX)), &[]);
        check(offset().gt_eq(lit(i64::MIN)), &WHOLE);
        check(offset().lt(lit(i64::MIN)), &[]);
    }

    #[test]
    fn partition_comparisons_keep_all_or_nothing() {
        check(partition().eq(lit(2)), &WHOLE);
        check(partition().not_eq(lit(2)), &[]);
        check(partition().not_eq(lit(3)), &WHOLE);
        check(partition().gt(lit(2)), &[]);
        check(partition().in_list(vec![lit(1), lit(2)], false), &WHOLE);
        check(partition().in_list(vec![lit(1), lit(3)], false), &[]);
    }

    #[test]
    fn each_partition_takes_its_own_branch_of_a_disjunction() {
        let from = |number: i32, start: i64| partition().eq(lit(number)).and(offset().gt_eq(lit(start)));
        check(from(1, 200).or(from(2, 700)), &[(700, 1_000_000)]);
    }

    #[test]
    fn near_offsets_share_a_range_and_far_ones_do_not() {
        let offsets = [900_000_i64, 200, 300, 200].map(lit).to_vec();
        check(offset().in_list(offsets, false), &[(200, 301), (900_000, 900_001)]);
    }

    #[test]
    fn other_columns_rule_nothing_out() {
        let (small, other) = (offset().lt(lit(500_i64)), col("offset").eq(lit(7_i64)));
        check(small.clone().or(other.clone()), &WHOLE);
        check(small.clone().and(other.clone()), &[(100, 500)]);
        assert!(!can_narrow(&Predicate::of(&small.clone().or(other.clone())).unwrap()));
        assert!(can_narrow(&Predicate::of(&small.and(other)).unwrap()));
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
