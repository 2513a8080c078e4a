//! Which manifests and files may hold a matching row. Pure, and never too narrow.
//!
//! A predicate becomes tests on columns, by field id, and on the partition fields of one spec:
//!
//! ```text
//! at >= '2024-03-05 10:00'    column 4 >= 1709632800000000  AND  partition 0 (day) >= 19787
//! ```
//!
//! A manifest's summaries, a file's partition and its bounds each give the [`Extent`] of some of
//! those, and a test fails only if nothing within the extent could pass it.

mod extent;
#[cfg(test)]
mod tests;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use iceberg::spec::{FieldSummary, PartitionSpec, PrimitiveType, Schema, Transform};
use skein_api::{Comparison, FieldPath, Predicate};

use self::extent::Extent;
use crate::manifest::Entry;
use crate::value::Value;
use crate::{schema, transform};

/// Whether a filter could rule out any file.
pub(crate) fn can_use(filter: &Expr, schema: &Schema) -> bool {
    let binder = Binder { schema, spec: &PartitionSpec::unpartition_spec() };
    Predicate::of(filter).is_some_and(|predicate| binder.bind(&predicate).is_some())
}

/// Judges the manifests and files written under one partition spec.
pub(crate) struct Pruner(Condition);

impl Pruner {
    pub(crate) fn new(conjuncts: &[Predicate], schema: &Schema, spec: &PartitionSpec) -> Self {
        let binder = Binder { schema, spec };
        Self(Condition::All(conjuncts.iter().filter_map(|predicate| binder.bind(predicate)).collect()))
    }

    pub(crate) fn keeps_manifest(&self, summaries: &[FieldSummary]) -> bool {
        self.0.may_hold(&|subject, kind| match subject {
            Subject::Column(_) => None,
            Subject::Partition(index) => Some(Extent::of_summary(summaries.get(index)?, kind)),
        })
    }

    pub(crate) fn keeps_file(&self, file: &Entry) -> bool {
        self.0.may_hold(&|subject, kind| match subject {
            Subject::Column(id) => Some(Extent::of_column(file.metrics.get(&id)?, kind)),
            Subject::Partition(index) => Extent::of_partition(file.partition.get(index)?.as_ref(), kind),
        })
    }
}

enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Leaf(Subject, PrimitiveType, Test),
}

#[derive(Clone, Copy)]
enum Subject {
    /// By field id.
    Column(i32),
    /// By position in the spec.
    Partition(usize),
}

#[derive(Clone)]
enum Test {
    IsNull,
    IsNotNull,
    In(Vec<Value>),
    Compare(Comparison, Value),
}

impl Condition {
    /// `extent_of` gives `None` where nothing is known.
    fn may_hold(&self, extent_of: &impl Fn(Subject, &PrimitiveType) -> Option<Extent>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_hold(extent_of)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(extent_of)),
            Self::Leaf(subject, kind, test) => {
                extent_of(*subject, kind).is_none_or(|extent| extent.admits(test))
            }
        }
    }
}

struct Binder<'a> {
    schema: &'a Schema,
    spec: &'a PartitionSpec,
}

impl Binder<'_> {
    /// A condition that every matching row meets, or `None` if there is no useful one.
    fn bind(&self, predicate: &Predicate) -> Option<Condition> {
        match predicate {
            Predicate::And(left, right) => match (self.bind(left), self.bind(right)) {
                (Some(left), Some(right)) => Some(Condition::All(vec![left, right])),
                (left, right) => left.or(right),
            },
            Predicate::Or(left, right) => Some(Condition::Any(vec![self.bind(left)?, self.bind(right)?])),
            Predicate::IsNull(path) => self.leaf(path, |_| Some(Test::IsNull)),
            Predicate::IsNotNull(path) => self.leaf(path, |_| Some(Test::IsNotNull)),
            Predicate::In(path, list) => self.leaf(path, |kind| {
                list.iter().map(|scalar| constant(scalar, kind)).collect::<Option<_>>().map(Test::In)
            }),
            Predicate::Compare(path, comparison, scalar) => {
                self.leaf(path, |kind| Some(Test::Compare(*comparison, constant(scalar, kind)?)))
            }
        }
    }

    /// The test on the column, and what follows from it for each partition field made from that.
    fn leaf(&self, path: &FieldPath, test: impl Fn(&PrimitiveType) -> Option<Test>) -> Option<Condition> {
        let column = schema::find(self.schema, &path.0)?;
        let kind = column.field_type.as_primitive_type()?;
        let test = test(kind)?;
        let derived = self.spec.fields().iter().enumerate().filter(|(_, field)| field.source_id == column.id);
        let mut parts: Vec<_> = derived
            .filter_map(|(index, field)| {
                let (transform, subject) = (field.transform, Subject::Partition(index));
                Some(Condition::Leaf(
                    subject,
                    transform::result_type(transform, kind),
                    test.project(transform, kind)?,
                ))
            })
            .collect();
        parts.push(Condition::Leaf(Subject::Column(column.id), kind.clone(), test));
        Some(Condition::All(parts))
    }
}

/// Engines and writers disagree on how NaN and the two zeros compare, so those rule out nothing.
fn constant(scalar: &ScalarValue, kind: &PrimitiveType) -> Option<Value> {
    Value::from_scalar(scalar, kind)
        .filter(|value| !matches!(value, Value::Float(float) if float.is_nan() || *float == 0.0))
}

impl Test {
    /// A test that the partition of a value passes whenever the value passes this one.
    fn project(&self, transform: Transform, source: &PrimitiveType) -> Option<Self> {
        let apply = |value: &Value| transform::apply(transform, source, value);
        // Iceberg before 0.11 rounded times before 1970 up, into the next partition.
        let late = |partition: &Value| match (transform, partition) {
            (
                Transform::Year | Transform::Month | Transform::Day | Transform::Hour,
                Value::Integer(unit @ ..0),
            ) => Some(Value::Integer(unit + 1)),
            _ => None,
        };
        let among = |values: &[Value]| {
            let partitions: Vec<_> = values.iter().map(apply).collect::<Option<_>>()?;
            Some(Self::In(partitions.iter().filter_map(late).chain(partitions.iter().cloned()).collect()))
        };
        let at_most = |value: &Value| {
            let partition = apply(value)?;
            Some(Self::Compare(Comparison::LtEq, late(&partition).unwrap_or(partition)))
        };
        let at_least = |value: &Value| Some(Self::Compare(Comparison::GtEq, apply(value)?));
        match (transform, self) {
            (Transform::Void | Transform::Unknown, _) => None,
            (Transform::Identity, _) | (_, Self::IsNull | Self::IsNotNull) => Some(self.clone()),
            (_, Self::In(values)) => among(values),
            (_, Self::Compare(Comparison::Eq, value)) => among(std::slice::from_ref(value)),
            (Transform::Bucket(_), _) | (_, Self::Compare(Comparison::NotEq, _)) => Some(Self::IsNotNull),
            // Every other transform keeps the order of values.
            (_, Self::Compare(Comparison::Lt, value)) => at_most(&step(value, -1)),
            (_, Self::Compare(Comparison::LtEq, value)) => at_most(value),
            (_, Self::Compare(Comparison::Gt, value)) => at_least(&step(value, 1)),
            (_, Self::Compare(Comparison::GtEq, value)) => at_least(value),
        }
    }
}

/// The neighbour of a value that has one, so that `at < midnight` leaves out the day that starts then.
fn step(value: &Value, by: i128) -> Value {
    value.integer().map_or_else(|| value.clone(), |value| Value::Integer(value.saturating_add(by)))
}
