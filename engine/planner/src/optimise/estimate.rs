//! About how many rows an operator gives, and what their columns are like.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use skein_api::{ColumnProfile, Profile};

use super::selectivity::selectivity;
use crate::lower::ScanExec;
use crate::operators::{Expression, Plan};

/// Of a source that cannot say. It had better be streamed than held.
const UNKNOWN_ROWS: f64 = 1e6;
/// Of `VALUES` and the like.
const WRITTEN_ROWS: f64 = 10.0;

#[derive(Clone)]
pub(super) struct Estimate {
    /// At least 1.
    pub(super) rows: f64,
    pub(super) columns: Vec<Values>,
}

/// Those of a column where it began, before any filter or join.
#[derive(Clone, Copy)]
pub(super) struct Values {
    pub(super) rows: f64,
    pub(super) distinct: Option<f64>,
    pub(super) bounds: Option<(f64, f64)>,
}

impl Values {
    pub(super) fn unknown(rows: f64) -> Self {
        Self { rows, distinct: None, bounds: None }
    }

    fn profiled(profile: &ColumnProfile, rows: f64) -> Self {
        let bounds = profile.bounds.as_ref();
        let is_whole = |of: DataType| of.is_integer() || of == DataType::Date32;
        let is_whole = bounds.is_some_and(|(least, _)| is_whole(least.data_type()));
        let bounds = bounds.and_then(|(least, greatest)| number(least).zip(number(greatest)));
        let span = bounds.filter(|_| is_whole).map(|(least, greatest)| greatest - least + 1.0);
        let distinct = profile.distinct.into_iter().chain(span).reduce(f64::min);
        Self { rows, distinct: distinct.map(|distinct| distinct.min(rows).max(1.0)), bounds }
    }

    /// A column that is joined or grouped by, and of which nothing is known, is taken for a key.
    pub(super) fn keys(&self) -> f64 {
        self.distinct.unwrap_or(self.rows)
    }

    pub(super) fn is_unique(&self) -> bool {
        self.keys() >= 0.9 * self.rows
    }

    /// Of an expression over `columns`.
    pub(super) fn of(expression: &Expression, columns: &[Self], rows: f64) -> Self {
        if let Some(values) = expression.downcast_ref::<Column>().and_then(|it| columns.get(it.index())) {
            return *values;
        }
        let used = collect_columns(expression);
        let used = used.iter().filter_map(|column| columns.get(column.index()));
        match Vec::from_iter(used).as_slice() {
            [] => Self { distinct: Some(1.0), ..Self::unknown(rows) },
            [only] => Self { bounds: None, ..**only },
            _ => Self::unknown(rows),
        }
    }
}

/// A value's place on a line, for those that have one.
pub(super) fn number(value: &ScalarValue) -> Option<f64> {
    let plain = match value.data_type() {
        DataType::Date32 => value.cast_to(&DataType::Int32).ok()?,
        DataType::Timestamp(..) => value.cast_to(&DataType::Int64).ok()?,
        of if of.is_numeric() => value.clone(),
        _ => return None,
    };
    match plain.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(number)) => number.filter(|number| number.is_finite()),
        _ => None,
    }
}

impl Estimate {
    fn unknown(rows: f64, width: usize) -> Self {
        let rows = rows.max(1.0);
        Self { rows, columns: vec![Values::unknown(rows); width] }
    }

    pub(super) fn of_scan(scan: &ScanExec, width: usize, profile: Option<&Profile>) -> Self {
        let rows = scan.rows().map(|rows| rows as f64).or(profile.map(|profile| profile.rows));
        let mut estimate = Self::unknown(rows.unwrap_or(UNKNOWN_ROWS), width);
        for (values, profile) in estimate.columns.iter_mut().zip(profile.iter().flat_map(|it| &it.columns)) {
            *values = Values::profiled(profile, estimate.rows);
        }
        estimate
    }

    /// Of any operator but a scan or a join.
    pub(super) fn of(node: &Plan, inputs: Vec<Self>) -> Self {
        let width = node.schema().fields().len();
        let Some(first) = inputs.first() else { return Self::unknown(WRITTEN_ROWS, width) };
        let values = |expression| Values::of(expression, &first.columns, first.rows);
        let (rows, mut columns) = if let Some(filter) = node.downcast_ref::<FilterExec>() {
            (first.rows * selectivity(filter.predicate(), &first.columns), first.columns.clone())
        } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            (first.rows, projection.expr().iter().map(|column| values(&column.expr)).collect())
        } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
            let keys = Vec::from_iter(aggregate.group_expr().expr().iter().map(|(key, _)| values(key)));
            match aggregate.mode().input_mode() {
                AggregateInputMode::Raw => grouped(keys, first.rows),
                AggregateInputMode::Partial => (first.rows, keys),
            }
        } else if node.is::<UnionExec>() {
            united(&inputs)
        } else {
            (first.rows, first.columns.clone())
        };
        let rows = node.fetch().map_or(rows, |fetch| rows.min(fetch as f64)).max(1.0);
        columns.resize(width, Values::unknown(rows));
        Self { rows, columns }
    }
}

fn grouped(keys: Vec<Values>, rows: f64) -> (f64, Vec<Values>) {
    let groups = keys.iter().map(Values::keys).product::<f64>().min(rows);
    let regrouped = |key: Values| Values { rows: groups.max(key.keys()), distinct: Some(key.keys()), ..key };
    (groups, keys.into_iter().map(regrouped).collect())
}

fn united(inputs: &[Estimate]) -> (f64, Vec<Values>) {
    let both = |(one, other): (&Values, &Values)| Values {
        rows: one.rows + other.rows,
        distinct: one.distinct.zip(other.distinct).map(|(one, other)| one.max(other)),
        bounds: one.bounds.zip(other.bounds).map(|(one, other)| (one.0.min(other.0), one.1.max(other.1))),
    };
    let columns = inputs.iter().map(|input| input.columns.clone());
    let columns = columns.reduce(|all, next| all.iter().zip(&next).map(both).collect());
    (inputs.iter().map(|input| input.rows).sum(), columns.unwrap_or_default())
}
