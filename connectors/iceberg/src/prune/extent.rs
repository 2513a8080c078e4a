//! What metadata says of one field's values in a file or a manifest.

use iceberg::spec::{FieldSummary, PrimitiveType};
use skein_api::Comparison;

use super::Test;
use crate::manifest::Metrics;
use crate::value::Value;

/// Each flag is false only where that is known.
pub(super) struct Extent {
    may_have_null: bool,
    /// Anything but NULL.
    may_have_value: bool,
    /// The bounds leave NaN out.
    may_have_nan: bool,
    lower: Option<Value>,
    upper: Option<Value>,
}

impl Extent {
    pub(super) fn of_summary(summary: &FieldSummary, kind: &PrimitiveType) -> Self {
        let bounds = [&summary.lower_bound, &summary.upper_bound];
        let (lower, upper) = decode(bounds.map(|bound| bound.as_ref().map(|bytes| bytes.as_slice())), kind);
        Self {
            may_have_null: summary.contains_null,
            may_have_value: true,
            may_have_nan: is_floating(kind) && summary.contains_nan != Some(false),
            lower,
            upper,
        }
    }

    pub(super) fn of_column(metrics: &Metrics, kind: &PrimitiveType) -> Self {
        let (lower, upper) = decode([metrics.lower.as_deref(), metrics.upper.as_deref()], kind);
        Self {
            may_have_null: metrics.nulls != Some(0),
            may_have_value: metrics.values.is_none() || metrics.values != metrics.nulls,
            may_have_nan: is_floating(kind) && metrics.nans != Some(0),
            lower,
            upper,
        }
    }

    pub(super) fn of_partition(stored: Option<&Value>, kind: &PrimitiveType) -> Option<Self> {
        let value = match stored {
            Some(stored) => Some(stored.interpret(kind)?),
            None => None,
        };
        Some(Self {
            may_have_null: value.is_none(),
            may_have_value: value.is_some(),
            may_have_nan: value.as_ref().is_some_and(Value::is_nan),
            lower: value.clone(),
            upper: value,
        })
    }

    pub(super) fn admits(&self, test: &Test) -> bool {
        let starts =
            |holds: fn(&Value, &Value) -> bool, value| self.lower.as_ref().is_none_or(|l| holds(l, value));
        let ends =
            |holds: fn(&Value, &Value) -> bool, value| self.upper.as_ref().is_none_or(|u| holds(u, value));
        let covers = |value| starts(Value::le, value) && ends(Value::ge, value);
        match test {
            Test::IsNull => self.may_have_null,
            _ if !self.may_have_value => false,
            Test::IsNotNull => true,
            Test::In(values) => values.iter().any(covers),
            Test::Compare(Comparison::Eq, value) => covers(value),
            // By its sign, a NaN sorts above or below every number.
            Test::Compare(..) if self.may_have_nan => true,
            Test::Compare(Comparison::NotEq, value) => starts(Value::ne, value) || ends(Value::ne, value),
            Test::Compare(Comparison::Lt, value) => starts(Value::lt, value),
            Test::Compare(Comparison::LtEq, value) => starts(Value::le, value),
            Test::Compare(Comparison::Gt, value) => ends(Value::gt, value),
            Test::Compare(Comparison::GtEq, value) => ends(Value::ge, value),
        }
    }
}

fn decode(bounds: [Option<&[u8]>; 2], kind: &PrimitiveType) -> (Option<Value>, Option<Value>) {
    let bounds = bounds.map(|bytes| Value::from_bound(bytes?, kind));
    // A writer that let NaN into one bound cannot be trusted with the other.
    if bounds.iter().flatten().any(Value::is_nan) { (None, None) } else { bounds.into() }
}

fn is_floating(kind: &PrimitiveType) -> bool {
    matches!(kind, PrimitiveType::Float | PrimitiveType::Double)
}
