//! Ruling a file out by what a table's metadata says of its values. Pure, and never too narrow.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use datafusion::common::ScalarValue;
use skein_api::{Comparison, FieldPath, Predicate};

/// What is known of one field's values in a file. Each flag is false only where that is known.
#[derive(Clone, Debug)]
pub struct Bounds<V = ScalarValue> {
    pub may_have_null: bool,
    /// Anything but NULL.
    pub may_have_value: bool,
    /// `lower` and `upper` leave NaN out.
    pub may_have_nan: bool,
    /// Neither need be a value that the file holds.
    pub lower: Option<V>,
    pub upper: Option<V>,
}

impl<V: PartialOrd> Bounds<V> {
    /// Whether some value might compare so with a constant. A bound of another type says nothing.
    pub fn may_compare(&self, comparison: Comparison, constant: &V) -> bool {
        let order = |bound: &Option<V>| bound.as_ref()?.partial_cmp(constant);
        let (lower, upper) = (order(&self.lower), order(&self.upper));
        let is =
            |found: Option<Ordering>, orders: &[Ordering]| found.is_some_and(|its| orders.contains(&its));
        let is_ruled_out = match comparison {
            _ if !self.may_have_value => true,
            Comparison::Eq => is(lower, &[Greater]) || is(upper, &[Less]),
            // By its sign, a NaN sorts above or below every number.
            _ if self.may_have_nan => false,
            Comparison::NotEq => is(lower, &[Equal]) && is(upper, &[Equal]),
            Comparison::Lt => is(lower, &[Greater, Equal]),
            Comparison::LtEq => is(lower, &[Greater]),
            Comparison::Gt => is(upper, &[Less, Equal]),
            Comparison::GtEq => is(upper, &[Less]),
        };
        !is_ruled_out
    }
}

impl Bounds {
    /// Of a field that has this value in every row.
    pub fn of_constant(value: &ScalarValue) -> Self {
        let (is_null, is_nan) = (value.is_null(), float(value).is_some_and(f64::is_nan));
        let bound = (!is_null && !is_nan).then(|| value.clone());
        Self {
            may_have_null: is_null,
            may_have_value: !is_null,
            may_have_nan: is_nan,
            lower: bound.clone(),
            upper: bound,
        }
    }

    fn admits(&self, comparison: Comparison, constant: &ScalarValue) -> bool {
        // Engines and writers disagree on how NaN and the two zeros compare.
        let is_nan = |value: &ScalarValue| float(value).is_some_and(f64::is_nan);
        let is_doubtful = is_nan(constant)
            || float(constant) == Some(0.0)
            || self.lower.iter().chain(&self.upper).any(is_nan);
        if is_doubtful { self.may_have_value } else { self.may_compare(comparison, constant) }
    }
}

/// Whether a file may hold a matching row. `bounds_of` gives values of exactly the field's type, or
/// `None` where nothing is known.
pub fn may_match(predicate: &Predicate, bounds_of: &impl Fn(&FieldPath) -> Option<Bounds>) -> bool {
    match predicate {
        Predicate::And(left, right) => may_match(left, bounds_of) && may_match(right, bounds_of),
        Predicate::Or(left, right) => may_match(left, bounds_of) || may_match(right, bounds_of),
        Predicate::IsNull(field) => bounds_of(field).is_none_or(|bounds| bounds.may_have_null),
        Predicate::IsNotNull(field) => bounds_of(field).is_none_or(|bounds| bounds.may_have_value),
        Predicate::Compare(field, comparison, constant) => {
            bounds_of(field).is_none_or(|bounds| bounds.admits(*comparison, constant))
        }
        Predicate::In(field, list) => bounds_of(field)
            .is_none_or(|bounds| list.iter().any(|constant| bounds.admits(Comparison::Eq, constant))),
    }
}

fn float(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Float32(value) => value.map(f64::from),
        ScalarValue::Float64(value) => *value,
        _ => None,
    }
}
