use std::cmp::Ordering;

use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::prelude::{col, lit};
use iceberg::spec::{MapType, NestedField, PrimitiveType as Kind, StructType};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::manifest::{Metrics, summarise};

const ID: i32 = 2;
const DAY: i128 = 86_400_000_000;

/// A table whose column `outer.x` is partitioned by one transform.
struct Table {
    kind: Kind,
    transform: Transform,
    schema: Schema,
    spec: PartitionSpec,
}

impl Table {
    fn new(kind: Kind, transform: Transform) -> Self {
        let inner = StructType::new(vec![NestedField::optional(ID, "x", kind.clone().into()).into()]);
        let tags = MapType::optional(4, Kind::String.into(), 5, Kind::Int.into());
        let columns =
            [NestedField::optional(1, "outer", inner.into()), NestedField::optional(3, "tags", tags.into())];
        let schema = Schema::builder().with_fields(columns.map(Into::into)).build().unwrap();
        let spec = PartitionSpec::builder(schema.clone()).add_partition_field("outer.x", "p", transform);
        Self { kind, transform, schema, spec: spec.unwrap().build().unwrap() }
    }

    fn pruner(&self, predicate: &Predicate) -> Pruner {
        Pruner::new(std::slice::from_ref(predicate), &self.schema, &self.spec)
    }

    fn compare(&self, comparison: Comparison, value: &Value) -> Predicate {
        Predicate::Compare(path(), comparison, value.to_scalar(&self.kind).unwrap())
    }

    /// The partitions, of those given, that a comparison keeps when there are no column bounds.
    fn kept(&self, comparison: Comparison, value: i128, partitions: impl Iterator<Item = i128>) -> Vec<i128> {
        let pruner = self.pruner(&self.compare(comparison, &Value::Integer(value)));
        partitions
            .filter(|partition| pruner.keeps_file(&in_partition(Some(Value::Integer(*partition)))))
            .collect()
    }

    fn partition(&self, row: &Option<Value>) -> Option<Value> {
        transform::apply(self.transform, &self.kind, row.as_ref()?)
    }

    /// The entry that a careful writer makes for rows of one partition.
    fn file(&self, rows: &[Option<Value>]) -> Entry {
        let ordered = || rows.iter().flatten().filter(|value| !value.is_nan());
        let metrics = Metrics {
            values: Some(rows.len() as i64),
            nulls: Some(rows.iter().filter(|row| row.is_none()).count() as i64),
            nans: Some(rows.iter().flatten().filter(|value| value.is_nan()).count() as i64),
            lower: ordered().min().and_then(|value| value.to_bound(&self.kind)),
            upper: ordered().max().and_then(|value| value.to_bound(&self.kind)),
        };
        Entry { metrics: [(ID, metrics)].into(), ..in_partition(self.partition(&rows[0])) }
    }
}

fn path() -> FieldPath {
    FieldPath(vec!["outer".into(), "x".into()])
}

fn in_partition(value: Option<Value>) -> Entry {
    Entry { partition: vec![value], ..Entry::default() }
}

#[test]
fn a_strict_bound_at_midnight_leaves_out_the_day_beyond_it() {
    let table = Table::new(Kind::Timestamptz, Transform::Day);
    assert_eq!(table.kept(Comparison::Lt, 3 * DAY, 0..6), [0, 1, 2]);
    assert_eq!(table.kept(Comparison::LtEq, 3 * DAY, 0..6), [0, 1, 2, 3]);
    assert_eq!(table.kept(Comparison::Gt, 3 * DAY - 1, 0..6), [3, 4, 5]);
    assert_eq!(table.kept(Comparison::Eq, 3 * DAY + 5, 0..6), [3]);
    assert_eq!(table.kept(Comparison::NotEq, 3 * DAY, 2..5), [2, 3, 4]);
}

#[test]
fn before_1970_the_partition_that_old_writers_chose_is_kept_too() {
    let table = Table::new(Kind::Timestamp, Transform::Day);
    assert_eq!(table.kept(Comparison::Eq, -2 * DAY - 1, -5..2), [-3, -2]);
    assert_eq!(table.kept(Comparison::GtEq, -1, -5..2), [-1, 0, 1]);
}

#[test]
fn buckets_answer_only_equality_and_truncation_ranges_too() {
    let buckets = Table::new(Kind::Long, Transform::Bucket(10));
    assert_eq!(buckets.kept(Comparison::Eq, 34, 0..10), [9]);
    assert_eq!(buckets.kept(Comparison::Lt, 34, 0..10).len(), 10);
    let tens = Table::new(Kind::Int, Transform::Truncate(10));
    assert_eq!(tens.kept(Comparison::Lt, -5, [-20, -10, 0].into_iter()), [-20, -10]);
}

#[test]
fn a_null_partition_holds_only_nulls_unless_it_is_void() {
    let null = in_partition(None);
    let months = Table::new(Kind::Date, Transform::Month);
    assert!(months.pruner(&Predicate::IsNull(path())).keeps_file(&null));
    assert!(!months.pruner(&Predicate::IsNull(path())).keeps_file(&in_partition(Some(Value::Integer(1)))));
    assert!(!months.pruner(&months.compare(Comparison::NotEq, &Value::Integer(1))).keeps_file(&null));
    assert!(Table::new(Kind::Date, Transform::Void).pruner(&Predicate::IsNotNull(path())).keeps_file(&null));
}

#[test]
fn float_bounds_rule_out_a_range_only_where_there_is_no_nan() {
    let table = Table::new(Kind::Double, Transform::Void);
    let mut file = table.file(&[Some(Value::Float(1.0)), Some(Value::Float(2.0))]);
    let keeps = |comparison, file: &Entry| {
        table.pruner(&table.compare(comparison, &Value::Float(5.0))).keeps_file(file)
    };
    assert!(!keeps(Comparison::Gt, &file));
    file.metrics.get_mut(&ID).unwrap().nans = None;
    assert!(keeps(Comparison::Gt, &file) && !keeps(Comparison::Eq, &file));
}

#[test]
fn a_manifest_is_judged_by_summaries_written_before_a_promotion() {
    let files = [10, 20].map(|value| in_partition(Some(Value::Integer(value))));
    let summaries = summarise(&[Kind::Int], &files);
    let table = Table::new(Kind::Long, Transform::Identity);
    let keeps = |value| {
        table.pruner(&table.compare(Comparison::Eq, &Value::Integer(value))).keeps_manifest(&summaries)
    };
    assert_eq!([9, 15, 21, (1 << 32) + 15].map(keeps), [false, true, false, false]);
}

#[test]
fn only_primitive_fields_of_structs_are_used() {
    let schema = Table::new(Kind::Int, Transform::Identity).schema;
    let usable = || col("outer").field("x").eq(lit(1));
    let map_lookup = || col("tags").field("value").eq(lit(1));
    assert!(can_use(&usable(), &schema) && can_use(&usable().and(map_lookup()), &schema));
    for filter in [
        map_lookup(),
        usable().or(map_lookup()),
        col("outer").is_null(),
        col("outer").field("x").eq(lit("1")),
    ] {
        assert!(!can_use(&filter, &schema), "{filter}");
    }
}

/// SQL's answer for one row, worked out on scalars as the engine would.
fn matches(predicate: &Predicate, row: Option<&ScalarValue>) -> bool {
    let order = |constant| row.and_then(|row| row.partial_cmp(constant));
    match predicate {
        Predicate::And(left, right) => matches(left, row) && matches(right, row),
        Predicate::Or(left, right) => matches(left, row) || matches(right, row),
        Predicate::IsNull(_) => row.is_none(),
        Predicate::IsNotNull(_) => row.is_some(),
        Predicate::In(_, list) => list.iter().any(|constant| order(constant) == Some(Ordering::Equal)),
        Predicate::Compare(_, comparison, constant) => order(constant).is_some_and(match comparison {
            Comparison::Eq => Ordering::is_eq,
            Comparison::NotEq => Ordering::is_ne,
            Comparison::Lt => Ordering::is_lt,
            Comparison::LtEq => Ordering::is_le,
            Comparison::Gt => Ordering::is_gt,
            Comparison::GtEq => Ordering::is_ge,
        }),
    }
}

/// Few enough that they often meet, and crowded round the edges of partitions.
fn values(kind: &Kind) -> BoxedStrategy<Value> {
    let around = |units: Vec<i128>| {
        (-2..3_i128, prop::sample::select(units), -1..2_i128)
            .prop_map(|(count, unit, nudge)| Value::Integer(count * unit + nudge))
            .boxed()
    };
    match kind {
        Kind::Double => prop::sample::select(vec![f64::NAN, -f64::NAN, f64::INFINITY, -1.5, -0.0, 0.0, 2.0])
            .prop_map(Value::Float)
            .boxed(),
        Kind::String | Kind::Binary => prop::collection::vec(prop::sample::select(vec!["a", "b", "é"]), 0..4)
            .prop_map(|letters| Value::Bytes(letters.concat().into()))
            .boxed(),
        Kind::Date => around(vec![1, 31, 365]),
        Kind::Timestamptz => around(vec![DAY / 24, DAY, 31 * DAY, 365 * DAY]),
        Kind::TimestampNs => around(vec![1000 * DAY / 24, 1000 * DAY]),
        _ => around(vec![1, 2, 128]),
    }
}

fn predicates(kind: Kind) -> impl Strategy<Value = Predicate> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let constants = values(&kind).prop_map(move |value| value.to_scalar(&kind).unwrap()).boxed();
    let leaf = prop_oneof![
        1 => Just(Predicate::IsNull(path())),
        1 => Just(Predicate::IsNotNull(path())),
        2 => prop::collection::vec(constants.clone(), 1..4).prop_map(|list| Predicate::In(path(), list)),
        8 => (prop::sample::select(vec![Eq, NotEq, Lt, LtEq, Gt, GtEq]), constants)
            .prop_map(|(comparison, constant)| Predicate::Compare(path(), comparison, constant)),
    ];
    leaf.prop_recursive(2, 4, 2, |inner| {
        (inner.clone(), inner, any::<bool>()).prop_map(|(left, right, both)| {
            if both {
                Predicate::And(left.into(), right.into())
            } else {
                Predicate::Or(left.into(), right.into())
            }
        })
    })
}

fn cases() -> impl Strategy<Value = (Kind, Transform, Vec<Option<Value>>, Predicate)> {
    use Transform::{Bucket, Day, Hour, Identity, Month, Truncate, Void, Year};
    let decimal = Kind::Decimal { precision: 9, scale: 2 };
    let kinds = [
        Kind::Int,
        Kind::Long,
        decimal,
        Kind::Double,
        Kind::String,
        Kind::Binary,
        Kind::Date,
        Kind::Timestamptz,
        Kind::TimestampNs,
    ];
    let layouts: Vec<_> = (kinds.iter())
        .flat_map(|kind| {
            [Identity, Bucket(3), Truncate(2), Year, Month, Day, Hour, Void].map(|t| (kind.clone(), t))
        })
        .filter(|(kind, transform)| transform.result_type(&kind.clone().into()).is_ok())
        .collect();
    prop::sample::select(layouts).prop_flat_map(|(kind, transform)| {
        let rows = prop::collection::vec(prop::option::weighted(0.85, values(&kind)), 1..8);
        (Just(kind.clone()), Just(transform), rows, predicates(kind))
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn pruning_never_drops_a_matching_row((kind, transform, mut rows, predicate) in cases()) {
        let table = Table::new(kind, transform);
        rows.sort_by_key(|row| table.partition(row));
        let groups: Vec<_> = rows.chunk_by(|a, b| table.partition(a) == table.partition(b)).collect();
        let files: Vec<_> = groups.iter().map(|rows| table.file(rows)).collect();
        let summaries = summarise(&[transform::result_type(transform, &table.kind)], &files);
        let pruner = table.pruner(&predicate);
        for (rows, file) in groups.iter().zip(&files) {
            let mut scalars = rows.iter().map(|row| row.as_ref()?.to_scalar(&table.kind));
            if scalars.any(|row| matches(&predicate, row.as_ref())) {
                prop_assert!(pruner.keeps_file(file), "dropped the file of {rows:?}");
                prop_assert!(pruner.keeps_manifest(&summaries), "dropped the manifest of {rows:?}");
            }
        }
    }
}
