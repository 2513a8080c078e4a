//! The Arrow type of each Avro type.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, Fields, IntervalUnit, TimeUnit};

use super::logical::{Logical, column_unit};
use super::schema::{Kind, Schema, unqualified};
use crate::VALUE_COLUMN;

pub(super) fn columns(schema: &Schema) -> Fields {
    match (&schema.kind, data_type(schema)) {
        (Kind::Record { .. }, DataType::Struct(fields)) => fields,
        (_, value) => vec![Field::new(VALUE_COLUMN, value, true)].into(),
    }
}

/// The branches of a union other than null, each with the name of its field. A union with more
/// than one is a struct of them.
pub(super) fn union_fields(branches: &[Rc<Schema>]) -> Vec<(&str, &Schema)> {
    let branches = || branches.iter().filter(|branch| !branch.is_null());
    let mut uses = HashMap::<&str, usize>::new();
    for branch in branches() {
        *uses.entry(unqualified(branch.type_name())).or_default() += 1;
    }
    let name = |full| Some(unqualified(full)).filter(|short| uses.get(short) == Some(&1)).unwrap_or(full);
    branches().map(|branch| (name(branch.type_name()), &**branch)).collect()
}

fn data_type(schema: &Schema) -> DataType {
    if let Some(logical) = schema.logical {
        return logical_type(logical);
    }
    match &schema.kind {
        Kind::Null => DataType::Null,
        Kind::Boolean => DataType::Boolean,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::Bytes | Kind::Fixed { .. } => DataType::Binary,
        Kind::String | Kind::Enum { .. } => DataType::Utf8,
        Kind::Record { fields, .. } => {
            DataType::Struct(fields.iter().map(|member| field(&member.name, &member.schema)).collect())
        }
        Kind::Array(item) => DataType::List(Arc::new(field("item", item))),
        Kind::Map(value) => {
            let entry = vec![Field::new("key", DataType::Utf8, false), field("value", value)];
            DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
        }
        Kind::Union(branches) => match union_fields(branches).as_slice() {
            [] => DataType::Null,
            [(_, only)] => data_type(only),
            several => DataType::Struct(several.iter().map(|(name, branch)| field(name, branch)).collect()),
        },
    }
}

fn logical_type(logical: Logical) -> DataType {
    match logical {
        Logical::Date => DataType::Date32,
        Logical::Time(_) => DataType::Time64(TimeUnit::Microsecond),
        Logical::Timestamp(unit) => DataType::Timestamp(column_unit(unit), None),
        Logical::Decimal { precision, scale } if precision <= DECIMAL128_MAX_PRECISION => {
            DataType::Decimal128(precision, scale)
        }
        Logical::Decimal { precision, scale } => DataType::Decimal256(precision, scale),
        Logical::BigDecimal | Logical::Uuid => DataType::Utf8,
        Logical::Duration => DataType::Interval(IntervalUnit::MonthDayNano),
    }
}

/// Nullable whatever the schema says, since a row of NULLs is NULL at every depth.
fn field(name: &str, schema: &Schema) -> Field {
    Field::new(name, data_type(schema), true)
}
