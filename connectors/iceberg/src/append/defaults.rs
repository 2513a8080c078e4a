//! What a column takes when an `INSERT` leaves it out.

use arrow::util::display::array_value_to_string;
use iceberg::spec::{Literal, NestedField, PrimitiveType};

use crate::value::Value;

/// A primitive column's `write-default`, as a SQL literal.
pub(crate) fn write_default(column: &NestedField) -> Option<String> {
    let Some(Literal::Primitive(literal)) = &column.write_default else { return None };
    let kind = column.field_type.as_primitive_type()?;
    let value = Value::from_literal(literal)?.to_scalar(kind)?.to_array().ok()?;
    let text = array_value_to_string(&value, 0).ok()?;
    Some(match kind {
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => format!("X'{text}'"),
        _ => format!("'{}'", text.replace('\'', "''")),
    })
}
