//! One type for each kind of value, whatever layout it comes in.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use skein_api::{Error, Result, UTC};

use crate::nested::with_type;

/// Gives another type for some of those that have no children.
pub(crate) type Exceptions = fn(&DataType) -> Option<DataType>;

/// The columns as a table of our own would store them.
pub fn storable(columns: &Schema) -> Result<Schema> {
    plain_fields(columns.fields(), "", |_| None).map(Schema::new)
}

/// Text is read as views into Parquet's pages, which saves a copy.
pub fn with_text_views(stored: &Schema) -> Schema {
    let read = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 => with_type(field, DataType::Utf8View),
        _ => Arc::clone(field),
    };
    Schema::new(stored.fields().iter().map(read).collect::<Fields>())
}

/// Metadata is left behind. `parent` is the path so far, for errors.
pub(crate) fn plain_fields(fields: &Fields, parent: &str, exceptions: Exceptions) -> Result<Fields> {
    let mut names = HashSet::new();
    let plain_field = |field: &FieldRef| {
        let path = format!("{parent}{}", field.name());
        if !names.insert(field.name().clone()) {
            return Err(Error::invalid(format!("column {path:?} appears more than once"))
                .with_hint("Give one an alias."));
        }
        // Only a column can be NOT NULL: SQL has no way to say it of a field.
        let is_nullable = field.is_nullable() || !parent.is_empty();
        Ok(Field::new(field.name(), plain_type(field.data_type(), &path, exceptions)?, is_nullable))
    };
    fields.iter().map(plain_field).collect()
}

pub(crate) fn plain_type(data_type: &DataType, path: &str, exceptions: Exceptions) -> Result<DataType> {
    use DataType::*;
    if let Some(exception) = exceptions(data_type) {
        return Ok(exception);
    }
    let plain = |inner: &DataType| plain_type(inner, path, exceptions);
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
        Dictionary(_, values) => plain(values)?,
        RunEndEncoded(_, values) => plain(values.data_type())?,
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            DataType::new_list(plain(item.data_type())?, true)
        }
        Struct(members) if !members.is_empty() => {
            Struct(plain_fields(members, &format!("{path}."), exceptions)?)
        }
        Map(entry, _) => match entry.data_type() {
            Struct(pair) if pair.len() == 2 => {
                let key = Field::new("key", plain(pair[0].data_type())?, false);
                let value = Field::new("value", plain(pair[1].data_type())?, true);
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
