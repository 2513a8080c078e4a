//! Ruling files out by their partition values and statistics. Pure.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use skein_api::{FieldPath, FilterSupport, Predicate};
use skein_files::{Bounds, may_match};

use crate::files::{LiveFile, LiveFiles};
use crate::schema::Columns;
use crate::statistics::FieldStatistics;

/// A filter is exact if it only compares partition values with constants, which cannot fail.
pub(crate) fn support(filter: &Expr, live: &LiveFiles, columns: &Columns) -> FilterSupport {
    let predicate = Predicate::of(filter);
    let tests = Vec::from_iter(predicate.iter().flat_map(tests_in));
    let is_settled = |(path, constants): &Test<'_>| {
        columns.partition(path).and(columns.leaf(path)).is_some_and(|leaf| {
            !leaf.data_type.is_floating() && constants.iter().all(|its| its.data_type() == *leaf.data_type)
        })
    };
    if predicate.is_some() && tests.iter().all(is_settled) {
        FilterSupport::Exact
    } else if live.partitions.decide(filter) || tests.iter().any(|(path, _)| columns.leaf(path).is_some()) {
        FilterSupport::Superset
    } else {
        FilterSupport::NotTaken
    }
}

/// The files that may hold a matching row, with their positions.
pub(crate) fn select<'a>(
    live: &'a LiveFiles,
    columns: &Columns,
    filters: &[Expr],
) -> Vec<(usize, &'a LiveFile)> {
    let predicates = Vec::from_iter(filters.iter().filter_map(Predicate::of));
    let paths = predicates.iter().flat_map(tests_in).map(|(path, _)| path);
    let evidence: HashMap<_, _> =
        paths.filter_map(|path| Some((path, Evidence::of(path, live, columns)?))).collect();
    let may_hold_match = |(position, file): &(usize, &LiveFile)| {
        let bounds_of = |path: &FieldPath| evidence.get(path)?.bounds(*position, file);
        predicates.iter().all(|predicate| may_match(predicate, &bounds_of))
    };
    let files = live.files.iter().enumerate().zip(live.partitions.may_match(filters));
    files
        .filter_map(|(file, partition_matches)| partition_matches.then_some(file))
        .filter(may_hold_match)
        .collect()
}

/// A field, and the constants that it is compared with.
type Test<'a> = (&'a FieldPath, &'a [ScalarValue]);

fn tests_in(predicate: &Predicate) -> Vec<Test<'_>> {
    match predicate {
        Predicate::And(left, right) | Predicate::Or(left, right) => {
            [tests_in(left), tests_in(right)].concat()
        }
        Predicate::Compare(path, _, constant) => vec![(path, std::slice::from_ref(constant))],
        Predicate::In(path, constants) => vec![(path, constants)],
        Predicate::IsNull(path) | Predicate::IsNotNull(path) => vec![(path, &[])],
    }
}

enum Evidence<'a> {
    PartitionValues(&'a ArrayRef),
    Statistics(FieldStatistics),
}

impl<'a> Evidence<'a> {
    fn of(path: &FieldPath, live: &'a LiveFiles, columns: &Columns) -> Option<Self> {
        Some(match columns.partition(path) {
            Some(position) => Self::PartitionValues(live.partitions.0.columns().get(position)?),
            None => Self::Statistics(FieldStatistics::new(live.statistics.as_ref()?, &columns.leaf(path)?)),
        })
    }

    fn bounds(&self, position: usize, file: &LiveFile) -> Option<Bounds> {
        Some(match self {
            Self::PartitionValues(values) => {
                Bounds::of_constant(&ScalarValue::try_from_array(values, position).ok()?)
            }
            Self::Statistics(statistics) => statistics.bounds(position, file.rows),
        })
    }
}
