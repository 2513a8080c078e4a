//! What a filter says of partitions, offsets and times.

use datafusion::common::ScalarValue;
use skein_api::{Comparison, FieldPath, Predicate};
use skein_proto::kafka::OffsetRange;

use super::within;

/// Ranges closer than this are read as one: a fetch would bring in the gap anyway.
const SMALLEST_GAP: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coordinate {
    Partition,
    Offset,
    /// In microseconds.
    Time,
}

pub(crate) enum Condition {
    Compare(Coordinate, Comparison, i64),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// On what a record holds.
    Unknown,
}

impl Condition {
    pub(crate) fn of(predicate: &Predicate, coordinate: &impl Fn(&FieldPath) -> Option<Coordinate>) -> Self {
        let compare = |path, comparison, value: &ScalarValue| match (coordinate(path), value) {
            (Some(its), ScalarValue::Int32(Some(value))) => Self::Compare(its, comparison, (*value).into()),
            (
                Some(its),
                ScalarValue::Int64(Some(value)) | ScalarValue::TimestampMicrosecond(Some(value), _),
            ) => Self::Compare(its, comparison, *value),
            _ => Self::Unknown,
        };
        let both = |left, right| vec![Self::of(left, coordinate), Self::of(right, coordinate)];
        match predicate {
            Predicate::Compare(path, comparison, value) => compare(path, *comparison, value),
            Predicate::In(path, values) => {
                Self::Any(values.iter().map(|value| compare(path, Comparison::Eq, value)).collect())
            }
            Predicate::And(left, right) => Self::All(both(left, right)),
            Predicate::Or(left, right) => Self::Any(both(left, right)),
            Predicate::IsNull(_) | Predicate::IsNotNull(_) => Self::Unknown,
        }
    }

    /// Whether it can ever rule an offset out.
    pub(crate) fn can_narrow(&self) -> bool {
        match self {
            Self::Compare(..) => true,
            Self::All(parts) => parts.iter().any(Self::can_narrow),
            Self::Any(parts) => parts.iter().all(Self::can_narrow),
            Self::Unknown => false,
        }
    }

    /// Whether [`narrow`] keeps the matching records and no others, in one range a partition.
    pub(crate) fn is_exact(&self) -> bool {
        match self {
            Self::Compare(Coordinate::Offset, comparison, _) => *comparison != Comparison::NotEq,
            Self::All(parts) => parts.iter().all(Self::is_exact),
            other => other.is_on_partitions(),
        }
    }

    fn is_on_partitions(&self) -> bool {
        match self {
            Self::Compare(coordinate, ..) => *coordinate == Coordinate::Partition,
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_on_partitions),
            Self::Unknown => false,
        }
    }

    fn matching(&self, range: OffsetRange) -> Vec<OffsetRange> {
        match self {
            Self::Compare(Coordinate::Partition, comparison, value) => {
                let (start, end) = interval(*comparison, *value);
                let is_inside = (start..end).contains(&range.partition.into());
                Vec::from_iter((is_inside != (*comparison == Comparison::NotEq)).then_some(range))
            }
            Self::Compare(Coordinate::Offset, comparison, value) if *comparison != Comparison::NotEq => {
                let (start, end) = interval(*comparison, *value);
                Vec::from_iter(within(range, start, end))
            }
            Self::All(parts) => narrow(range, parts),
            Self::Any(parts) => union(parts.iter().flat_map(|part| part.matching(range)).collect()),
            Self::Compare(..) | Self::Unknown => vec![range],
        }
    }
}

/// The parts of `retained` that may hold a record meeting all the conditions: in order, apart and
/// not empty. Never too narrow, but perhaps too wide.
pub(crate) fn narrow(retained: OffsetRange, conditions: &[Condition]) -> Vec<OffsetRange> {
    let whole = Vec::from_iter(within(retained, i64::MIN, i64::MAX));
    conditions.iter().fold(whole, |ranges, condition| {
        union(ranges.into_iter().flat_map(|range| condition.matching(range)).collect())
    })
}

/// From the first number that compares so, up to the one after the last. For `NotEq`, those that do not.
pub(super) fn interval(comparison: Comparison, value: i64) -> (i64, i64) {
    // Saturating loses only `i64::MAX` itself, which no range holds.
    let next = value.saturating_add(1);
    match comparison {
        Comparison::Eq | Comparison::NotEq => (value, next),
        Comparison::Lt => (i64::MIN, value),
        Comparison::LtEq => (i64::MIN, next),
        Comparison::Gt => (next, i64::MAX),
        Comparison::GtEq => (value, i64::MAX),
    }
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

#[cfg(test)]
pub(super) mod tests {
    use datafusion::prelude::{Expr, col, lit};

    use super::*;
    use crate::narrow::tests::bounds;

    const RETAINED: OffsetRange = OffsetRange { partition: 2, start: 100, end: 1_000_000 };
    const WHOLE: [(i64, i64); 1] = [(100, 1_000_000)];

    fn offset() -> Expr {
        col("_offset")
    }

    fn partition() -> Expr {
        col("_partition")
    }

    pub(in crate::narrow) fn condition(filter: &Expr) -> Condition {
        Condition::of(&Predicate::of(filter).unwrap(), &crate::metadata::coordinate)
    }

    #[track_caller]
    fn check(filter: Expr, expected: &[(i64, i64)]) {
        assert_eq!(bounds(narrow(RETAINED, &[condition(&filter)])), expected, "{filter}");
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
        assert!(!condition(&small.clone().or(other.clone())).can_narrow());
        assert!(condition(&small.and(other)).can_narrow());
    }

    #[test]
    fn what_can_leave_a_gap_in_a_partition_is_not_exact() {
        let (low, high) = (offset().lt(lit(200_i64)), offset().gt(lit(300_i64)));
        assert!(condition(&low.clone().and(partition().in_list(vec![lit(1), lit(2)], false))).is_exact());
        assert!(!condition(&low.or(high)).is_exact());
        assert!(!condition(&offset().not_eq(lit(200_i64))).is_exact());
        assert!(!condition(&partition().eq(lit(1)).or(col("id").eq(lit(1)))).is_exact());
    }
}
