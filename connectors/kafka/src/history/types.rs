//! How a topic's types, and changes to them, are kept in Iceberg. Pure.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};

use super::composite::Composite;

/// A field whose type changes in a way that Iceberg cannot follow goes on in a new one, `price~v2`. Each
/// row has a value in one of them at most.
const GENERATION: &str = "~v";

/// A stored field's name in the topic, and its generation, counting from 1.
pub(crate) fn generation_of(stored: &str) -> (&str, u32) {
    let later = stored.rsplit_once(GENERATION).and_then(|(name, number)| Some((name, number.parse().ok()?)));
    later.filter(|(_, number)| *number > 1).unwrap_or((stored, 1))
}

pub(crate) fn generation_name(name: &str, generation: u32) -> String {
    if generation == 1 { name.to_owned() } else { format!("{name}{GENERATION}{generation}") }
}

/// The type that `ARCHIVE` stores a topic's values as. Those that Iceberg 2 lacks lose nothing.
pub(crate) fn stored_type(of: &DataType) -> DataType {
    use DataType::*;
    match of {
        Int8 | Int16 | UInt8 | UInt16 => Int32,
        UInt32 | Timestamp(TimeUnit::Nanosecond, _) | Time64(TimeUnit::Nanosecond) => Int64,
        Null | UInt64 | Decimal256(..) => Utf8,
        Interval(_) => {
            let parts = Composite::Interval.parts().iter().zip([Int32, Int32, Int64]);
            Struct(parts.map(|(name, its)| Field::new(*name, its, true)).collect())
        }
        Struct(fields) => Struct(stored_fields(fields)),
        List(item) => List(stored_field(item)),
        Map(entry, is_sorted) => match entry.data_type() {
            Struct(pair) => {
                let pair = Struct(pair.iter().map(stored_field).collect());
                Map(Arc::new(Field::clone(entry).with_data_type(pair)), *is_sorted)
            }
            _ => of.clone(),
        },
        other => other.clone(),
    }
}

/// One that is always NULL is left out, since it may yet be given a type. But a struct needs some field.
pub(crate) fn stored_fields(fields: &Fields) -> Fields {
    let has_values = |field: &FieldRef| !field.data_type().is_null();
    let keeps_all = !fields.iter().any(has_values);
    fields.iter().filter(|field| keeps_all || has_values(field)).map(stored_field).collect()
}

fn stored_field(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(stored_type(field.data_type())))
}

pub(crate) fn is_stored_as(topic: &DataType, stored: &DataType) -> bool {
    let natural = stored_type(topic);
    natural == *stored || natural.is_string() && stored.is_string()
}

/// The changes of type that a schema may make.
pub(crate) fn is_widening(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Int32, Int64)
        | (Int32 | Int64, Float32 | Float64 | Decimal128(..) | Decimal256(..))
        | (Float32, Float64) => true,
        (Decimal128(_, 0), UInt64) => true,
        (Decimal128(digits, scale), Decimal128(more, finer) | Decimal256(more, finer)) => {
            more >= digits && finer >= scale
        }
        (Timestamp(unit, _), Timestamp(finer, _)) | (Time64(unit), Time64(finer)) => finer >= unit,
        (_, Binary) => from.is_string(),
        _ => from == to,
    }
}
