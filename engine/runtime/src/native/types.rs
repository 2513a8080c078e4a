//! The types that a native table's columns can have.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, Schema, TimeUnit};
use skein_api::{Error, Result, UTC};

/// The columns as they will be stored: one type for each kind of value, whatever layout it came in.
pub(super) fn storable(columns: &Schema) -> Result<Schema> {
    storable_fields(columns.fields(), "").map(Schema::new)
}

/// Text is read as views into Parquet's pages, which saves a copy.
pub(super) fn for_reading(stored: &Schema) -> Schema {
    let read = stored.fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View)),
        _ => Arc::clone(field),
    });
    Schema::new(read.collect::<Fields>())
}

fn storable_fields(fields: &Fields, parent: &str) -> Result<Fields> {
    let mut names = HashSet::new();
    let storable_field = |field: &Arc<Field>| {
        let path = format!("{parent}{}", field.name());
        if !names.insert(field.name().clone()) {
            return Err(Error::invalid(format!("column {path:?} appears more than once"))
                .with_hint("Give one an alias."));
        }
        // Only a column can be NOT NULL: SQL has no way to say it of a field.
        Ok(Field::new(
            field.name(),
            storable_type(field.data_type(), &path)?,
            field.is_nullable() || !parent.is_empty(),
        ))
    };
    fields.iter().map(storable_field).collect()
}

fn storable_type(data_type: &DataType, path: &str) -> Result<DataType> {
    use DataType::*;
    Ok(match data_type {
        Boolean | Date32 | Decimal128(..) | Decimal256(..) | Float32 | Float64 => data_type.clone(),
        integer if integer.is_integer() => integer.clone(),
        Float16 => Float32,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date64 => Date32,
        Time32(_) => Time64(TimeUnit::Microsecond),
        Time64(unit) => Time64(*unit),
        Timestamp(unit, zone) => {
            Timestamp((*unit).max(TimeUnit::Microsecond), zone.as_ref().map(|_| UTC.into()))
        }
        Interval(_) | Duration(_) => Interval(IntervalUnit::MonthDayNano),
        Dictionary(_, values) => storable_type(values, path)?,
        RunEndEncoded(_, values) => storable_type(values.data_type(), path)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            DataType::new_list(storable_type(item.data_type(), path)?, true)
        }
        Struct(members) if !members.is_empty() => Struct(storable_fields(members, &format!("{path}."))?),
        Map(entry, _) => match entry.data_type() {
            Struct(pair) if pair.len() == 2 => {
                let key = Field::new("key", storable_type(pair[0].data_type(), path)?, false);
                let value = Field::new("value", storable_type(pair[1].data_type(), path)?, true);
                Field::new_map("", "entries", key, value, false, true).data_type().clone()
            }
            _ => return Err(unstorable(data_type, path)),
        },
        _ => return Err(unstorable(data_type, path)),
    })
}

fn unstorable(data_type: &DataType, path: &str) -> Error {
    Error::unsupported(format!("column {path:?} is of type {data_type}, which a table cannot store"))
        .with_hint("Cast it to another type, such as TEXT.")
}
