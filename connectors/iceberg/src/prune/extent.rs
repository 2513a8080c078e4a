//! What metadata says of one field's values in a file or a manifest.

use iceberg::spec::{FieldSummary, PrimitiveType};
use skein_api::Comparison;
use skein_files::Bounds;

use super::Test;
use crate::manifest::Metrics;
use crate::value::Value;

pub(super) struct Extent(Bounds<Value>);

impl Extent {
    pub(super) fn of_summary(summary: &FieldSummary, kind: &PrimitiveType) -> Self {
        let bounds = [&summary.lower_bound, &summary.upper_bound];
        let (lower, upper) = decode(bounds.map(|bound| bound.as_ref().map(|bytes| bytes.as_slice())), kind);
        Self(Bounds {
            may_have_null: summary.contains_null,
            may_have_value: true,
            may_have_nan: is_floating(kind) && summary.contains_nan != Some(false),
            lower,
            upper,
        })
    }

    pub(super) fn of_column(metrics: &Metrics, kind: &PrimitiveType) -> Self {
        let (lower, upper) = decode([metrics.lower.as_deref(), metrics.upper.as_deref()], kind);
        Self(Bounds {
            may_have_null: metrics.nulls != Some(0),
            may_have_value: metrics.values.is_none() || metrics.values != metrics.nulls,
            may_have_nan: is_floating(kind) && metrics.nans != Some(0),
            lower,
            upper,
        })
    }

    pub(super) fn of_partition(stored: Option<&Value>, kind: &PrimitiveType) -> Option<Self> {
        let value = match stored {
            Some(stored) => Some(stored.interpret(kind)?),
            None => None,
        };
        Some(Self(Bounds {
            may_have_null: value.is_none(),
            may_have_value: value.is_some(),
            may_have_nan: value.as_ref().is_some_and(Value::is_nan),
            lower: value.clone(),
            upper: value,
        }))
    }

    pub(super) fn admits(&self, test: &Test) -> bool {
        match test {
            Test::IsNull => self.0.may_have_null,
            Test::IsNotNull => self.0.may_have_value,
            Test::In(values) => values.iter().any(|value| self.0.may_compare(Comparison::Eq, value)),
            Test::Compare(comparison, value) => self.0.may_compare(*comparison, value),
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
