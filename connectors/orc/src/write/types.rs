//! An Arrow schema as ORC's list of types.

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use skein_error::{Error, Result};

use crate::proto::{Attribute, Type, TypeKind};
use crate::{MICROSECONDS, NANOSECONDS, UNIT_ATTRIBUTE};

/// The types in pre-order, under one root struct. A type's position is its column's id.
pub(super) fn flatten(schema: &Schema) -> Result<Vec<Type>> {
    let mut types = vec![Type { kind: Some(TypeKind::Struct.into()), ..Type::default() }];
    for field in schema.fields() {
        let id = append(field.data_type(), field.name(), &mut types)?;
        types[0].subtypes.push(id);
        types[0].field_names.push(field.name().clone());
    }
    Ok(types)
}

/// The fields that are a type's child columns. ORC has no column for a map's entries.
pub(super) fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::Struct(fields) => fields,
        DataType::List(item) => std::slice::from_ref(item),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => &[],
    }
}

fn append(data_type: &DataType, column: &str, types: &mut Vec<Type>) -> Result<u32> {
    let id = types.len();
    types.push(describe(data_type).ok_or_else(|| {
        Error::unsupported(format!("column {column:?} cannot be written to ORC"))
            .with_detail(format!("Values of type {data_type} are not supported."))
            .with_hint("Cast the column to another type.")
    })?);
    for child in children(data_type) {
        let child = append(child.data_type(), column, types)?;
        types[id].subtypes.push(child);
    }
    Ok(id as u32)
}

fn describe(data_type: &DataType) -> Option<Type> {
    let mut described = Type::default();
    let kind = match data_type {
        DataType::Boolean => TypeKind::Boolean,
        DataType::Int8 => TypeKind::Byte,
        DataType::Int16 => TypeKind::Short,
        DataType::Int32 => TypeKind::Int,
        DataType::Int64 => TypeKind::Long,
        DataType::Float32 => TypeKind::Float,
        DataType::Float64 => TypeKind::Double,
        DataType::Utf8 => TypeKind::String,
        DataType::Binary => TypeKind::Binary,
        DataType::Date32 => TypeKind::Date,
        DataType::List(_) => TypeKind::List,
        DataType::Map(..) => TypeKind::Map,
        DataType::Struct(fields) => {
            described.field_names = fields.iter().map(|field| field.name().clone()).collect();
            TypeKind::Struct
        }
        &DataType::Decimal128(precision @ 1..=38, scale) if (0..=precision as i8).contains(&scale) => {
            described.precision = Some(precision.into());
            described.scale = Some(scale as u32);
            TypeKind::Decimal
        }
        DataType::Timestamp(unit, zone) => {
            let unit = match unit {
                TimeUnit::Microsecond => MICROSECONDS,
                TimeUnit::Nanosecond => NANOSECONDS,
                TimeUnit::Second | TimeUnit::Millisecond => return None,
            };
            described.attributes =
                vec![Attribute { key: Some(UNIT_ATTRIBUTE.into()), value: Some(unit.into()) }];
            if zone.is_some() { TypeKind::TimestampInstant } else { TypeKind::Timestamp }
        }
        _ => return None,
    };
    described.set_kind(kind);
    Some(described)
}
