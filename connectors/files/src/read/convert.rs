//! From a file's arrays to the table's.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, ListArray, MapArray, RecordBatch,
    RecordBatchOptions, StringViewBuilder, StructArray,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano, IntervalUnit, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use skein_api::{Error, Result};
use uuid::Uuid;

use super::{unreadable, variant};
use crate::intervals;
use crate::nested::children;

/// Where the values of a column, or of a struct's field, come from.
#[derive(Debug)]
pub(super) enum Source {
    /// Already of the field's type.
    Constant(ScalarValue),
    /// The file's field of this name.
    Stored(String, Conversion),
}

#[derive(Debug)]
pub(super) enum Conversion {
    /// Arrow's cast, which costs nothing between equal types.
    Cast,
    /// Sixteen bytes to their canonical text.
    UuidText,
    /// Sixteen bytes to the interval that they encode.
    Interval,
    /// The twelve bytes of Parquet's own interval: months, days and milliseconds.
    ParquetInterval,
    IntervalText,
    VariantJson,
    /// A 64-bit integer to the double that equals it.
    ExactDouble,
    Struct(Vec<Source>),
    /// Of a list's element, or of a map's key and value.
    Entries(Vec<Conversion>),
}

impl Conversion {
    /// How to read one plain type as another, if that keeps the meaning of each value. A value that
    /// turns out not to fit is an error.
    pub(super) fn between(from: &DataType, to: &DataType) -> Option<Self> {
        use DataType::*;
        let is_bytes = |of: &DataType| of.is_string() || matches!(of, Binary | LargeBinary | BinaryView);
        let keeps_meaning = match (from, to) {
            (FixedSizeBinary(16), to) if to.is_string() => return Some(Self::UuidText),
            (_, to) if to.is_string() && variant::is_variant(from) => return Some(Self::VariantJson),
            (FixedSizeBinary(16), Interval(IntervalUnit::MonthDayNano)) => return Some(Self::Interval),
            (FixedSizeBinary(12), Interval(IntervalUnit::MonthDayNano)) => {
                return Some(Self::ParquetInterval);
            }
            (Null, _) => true,
            (FixedSizeBinary(_), Binary | LargeBinary | BinaryView) => true,
            (Float16, Float32 | Float64) | (Float32 | Int8 | Int16 | Int32, Float64) => true,
            (Decimal128(_, from) | Decimal256(_, from), _) => scale(to).is_some_and(|to| to >= *from),
            (Timestamp(..), Timestamp(..)) | (Date32, Date64 | Timestamp(_, None)) => true,
            (Time32(_) | Time64(_), Time32(_) | Time64(_)) => true,
            // Parquet has no annotation for these, so they are stored as bare integers.
            (Int64, Duration(_) | Date64 | Timestamp(TimeUnit::Second, _))
            | (Int32, Time32(TimeUnit::Second)) => true,
            _ if from.is_integer() => to.is_integer() || scale(to).is_some_and(|scale| scale >= 0),
            _ => from == to || (is_bytes(from) && is_bytes(to)),
        };
        keeps_meaning.then_some(Self::Cast)
    }

    /// As [`Conversion::between`], and the changes of type that DuckLake allows besides. Some round.
    pub(super) fn promoted(from: &DataType, to: &DataType) -> Option<Self> {
        use DataType::{Boolean, Date32, Float32, Float64, Timestamp};
        let is_allowed = ((from.is_integer() || scale(from).is_some()) && matches!(to, Float32 | Float64))
            || (*from == Boolean && to.is_integer())
            || matches!((from, to), (Date32, Timestamp(..)));
        Self::between(from, to).or(is_allowed.then_some(Self::Cast))
    }

    /// As [`Conversion::between`], and what else a user who declares the column of a plain file may mean.
    pub(super) fn declared(from: &DataType, to: &DataType) -> Option<Self> {
        use DataType::{Date32, Float64, Interval, Time64};
        if from.is_string() && *to == Interval(IntervalUnit::MonthDayNano) {
            return Some(Self::IntervalText);
        }
        if matches!((from, to), (DataType::Int64 | DataType::UInt64, Float64)) {
            return Some(Self::ExactDouble);
        }
        let is_meant = (to.is_string() && (from.is_numeric() || from.is_temporal()))
            || (from.is_numeric() && *to == Float64)
            || (from.is_string() && matches!(to, Date32 | Time64(_)))
            || (scale(from) == Some(0) && to.is_integer());
        Self::between(from, to).or(is_meant.then_some(Self::Cast))
    }

    fn apply(&self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        match (self, to) {
            (Self::UuidText, _) => cast(&uuid_text(array)?, to),
            (Self::VariantJson, _) => cast(&variant::to_json(array)?, to),
            (Self::Interval, _) => {
                array.as_fixed_size_binary_opt().map(intervals::decode).ok_or_else(unplanned)
            }
            (Self::IntervalText, _) => intervals::parse(cast(array, &DataType::Utf8)?.as_string()),
            (Self::ExactDouble, _) => exact_doubles(array),
            (Self::ParquetInterval, _) => parquet_intervals(array),
            (Self::Struct(sources), DataType::Struct(fields)) => {
                let stored = array.as_struct_opt().ok_or_else(unplanned)?;
                let (length, nulls) = (stored.len(), stored.nulls().cloned());
                let columns = assemble(sources, fields, length, |name| stored.column_by_name(name))?;
                let array = StructArray::try_new_with_length(fields.clone(), columns, nulls, length);
                Ok(Arc::new(array.map_err(unreadable)?))
            }
            (Self::Entries(conversions), DataType::Map(entry, sorted)) => {
                let map = array.as_map_opt().ok_or_else(unplanned)?;
                let columns = convert_each(conversions, map.entries().columns(), children(to))?;
                let entries = StructArray::try_new(children(to).into(), columns, None).map_err(unreadable)?;
                let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
                let array = MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, *sorted);
                Ok(Arc::new(array.map_err(unreadable)?))
            }
            (Self::Entries(conversions), _) => {
                let list = array.as_list_opt::<i32>().ok_or_else(unplanned)?;
                let ([conversion], [element]) = (conversions.as_slice(), children(to)) else {
                    return Err(unplanned());
                };
                let values = conversion.apply(list.values(), element.data_type())?;
                let (offsets, nulls) = (list.offsets().clone(), list.nulls().cloned());
                let list =
                    ListArray::try_new(Arc::clone(element), offsets, values, nulls).map_err(unreadable)?;
                cast(&(Arc::new(list) as ArrayRef), to)
            }
            _ => cast(array, to),
        }
    }
}

/// A batch of `schema`, from one in the file's names and types.
pub(super) fn convert_batch(
    sources: &[Source],
    schema: &SchemaRef,
    stored: &RecordBatch,
) -> Result<RecordBatch> {
    let columns = assemble(sources, schema.fields(), stored.num_rows(), |name| stored.column_by_name(name))?;
    let options = RecordBatchOptions::new().with_row_count(Some(stored.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options).map_err(unreadable)
}

/// The arrays of `fields`, given a way to find those that the file stores.
fn assemble<'a>(
    sources: &[Source],
    fields: &[FieldRef],
    rows: usize,
    stored: impl Fn(&str) -> Option<&'a ArrayRef>,
) -> Result<Vec<ArrayRef>> {
    let stored = |name: &str| stored(name).cloned().map(Ok);
    sources.iter().zip(fields).map(|(source, field)| convert_column(source, field, rows, stored)).collect()
}

pub(super) fn convert_column(
    source: &Source,
    field: &FieldRef,
    rows: usize,
    stored: impl Fn(&str) -> Option<Result<ArrayRef>>,
) -> Result<ArrayRef> {
    let converted = match source {
        Source::Constant(value) => value.to_array_of_size(rows).map_err(unreadable),
        Source::Stored(name, conversion) => {
            conversion.apply(&stored(name).ok_or_else(unplanned)??, field.data_type())
        }
    };
    converted.map_err(|error| error.context(format!("could not convert field {:?}", field.name())))
}

/// A partition value or a default, as the type of its field.
pub(super) fn constant(value: &ScalarValue, to: &DataType) -> Result<ScalarValue> {
    if value.is_null() {
        return ScalarValue::try_new_null(to).map_err(unreadable);
    }
    let conversion = Conversion::between(&value.data_type(), to).unwrap_or(Conversion::Cast);
    let array = conversion.apply(&value.to_array().map_err(unreadable)?, to)?;
    ScalarValue::try_from_array(&array, 0).map_err(unreadable)
}

fn convert_each(
    conversions: &[Conversion],
    arrays: &[ArrayRef],
    fields: &[FieldRef],
) -> Result<Vec<ArrayRef>> {
    let parts = conversions.iter().zip(arrays).zip(fields);
    parts.map(|((conversion, array), field)| conversion.apply(array, field.data_type())).collect()
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(Arc::clone(array));
    }
    // Arrow's "safe" cast is the one that turns a value that does not fit into NULL.
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(unreadable)
}

fn exact_doubles(integers: &ArrayRef) -> Result<ArrayRef> {
    let doubles = cast(integers, &DataType::Float64)?;
    if cast(&doubles, integers.data_type()).is_ok_and(|back| back == Arc::clone(integers)) {
        return Ok(doubles);
    }
    Err(Error::bad_data("it has an integer that a double would round")
        .with_hint("Make the column TEXT with option types, and cast it in the query."))
}

fn uuid_text(array: &ArrayRef) -> Result<ArrayRef> {
    let mut text = StringViewBuilder::with_capacity(array.len());
    let mut buffer = Uuid::encode_buffer();
    for bytes in array.as_fixed_size_binary_opt().ok_or_else(unplanned)? {
        let uuid = bytes.map(Uuid::from_slice).transpose().map_err(unreadable)?;
        text.append_option(uuid.map(|uuid| uuid.hyphenated().encode_lower(&mut buffer)));
    }
    Ok(Arc::new(text.finish()))
}

fn parquet_intervals(array: &ArrayRef) -> Result<ArrayRef> {
    let interval = |bytes: &[u8]| {
        let ([months, days, millis], []) = bytes.as_chunks() else { return None };
        let nanos = i64::from(u32::from_le_bytes(*millis)) * 1_000_000;
        Some(IntervalMonthDayNano::new(i32::from_le_bytes(*months), i32::from_le_bytes(*days), nanos))
    };
    let stored = array.as_fixed_size_binary_opt().ok_or_else(unplanned)?;
    Ok(Arc::new(stored.iter().map(|bytes| interval(bytes?)).collect::<IntervalMonthDayNanoArray>()))
}

fn scale(of: &DataType) -> Option<i8> {
    use DataType::*;
    match of {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(*scale)
        }
        _ => None,
    }
}

fn unplanned() -> Error {
    Error::internal("the decoder did not return the planned type")
}
