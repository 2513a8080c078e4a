//! The Arrow types that each client can read, and the conversion of results into them.
//!
//! Every client gets plain layouts: no views, dictionaries, run ends or unions. Some need more.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, RecordBatchOptions, StringArray, StructArray,
};
use arrow::compute::{CastOptions, cast_with_options, union_extract};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};
use skein_api::{Error, Result, UTC};
use tonic::metadata::MetadataMap;

use super::columns::describe_column;
use super::driver::Driver;
use super::text::end_to_end;

/// Lists the conversions that a client wants, in place of those chosen by its user agent.
const HEADER: &str = "skein-types";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct WireTypes {
    /// JDBC wraps large unsigned values to negative ones.
    signed: bool,
    /// JDBC shows them as opaque objects, and polars refuses intervals.
    text_intervals: bool,
    /// polars panics on more than 38 digits.
    text_wide_decimals: bool,
    /// JDBC shows structs and maps as opaque objects.
    json_nested: bool,
    /// JDBC 18.3 throws on a zoned timestamp.
    zoneless_timestamps: bool,
}

impl WireTypes {
    pub(super) fn for_client(headers: &MetadataMap) -> Result<Self> {
        let jdbc = Self { signed: true, text_intervals: true, ..Self::default() };
        match (headers.get(HEADER).and_then(|value| value.to_str().ok()), Driver::of(headers)) {
            (Some(wanted), _) => wanted.split(',').try_fold(Self::default(), Self::with),
            (None, Driver::Jdbc) => Ok(jdbc),
            (None, Driver::OldJdbc) => Ok(Self { zoneless_timestamps: true, ..jdbc }),
            (None, Driver::Other) => Ok(Self::default()),
        }
    }

    fn with(mut self, conversion: &str) -> Result<Self> {
        match conversion.trim().to_ascii_lowercase().as_str() {
            "plain" => {}
            "signed" => self.signed = true,
            "text-intervals" => self.text_intervals = true,
            "text-wide-decimals" => self.text_wide_decimals = true,
            "json-nested" => self.json_nested = true,
            "zoneless-timestamps" => self.zoneless_timestamps = true,
            other => {
                return Err(Error::invalid(format!("header {HEADER} has an unknown value {other:?}")).with_hint(
                    "Use plain, or list any of signed, text-intervals, text-wide-decimals, json-nested and zoneless-timestamps.",
                ));
            }
        }
        Ok(self)
    }

    /// The one schema that a result has in the reply to prepare, in its FlightInfo and in its stream.
    pub(super) fn schema(self, schema: &Schema) -> Schema {
        let columns =
            schema.fields().iter().map(|field| describe_column(self.field(field), field.data_type()));
        Schema::new(columns.collect::<Vec<_>>())
    }

    fn field(self, field: &Field) -> Field {
        Field::new(field.name(), self.data_type(field.data_type()), field.is_nullable())
    }

    fn data_type(self, data_type: &DataType) -> DataType {
        use DataType::*;
        let member = |field: &FieldRef| self.field(field).with_nullable(true);
        match data_type {
            Dictionary(_, values) => self.data_type(values),
            RunEndEncoded(_, values) => self.data_type(values.data_type()),
            Utf8View | LargeUtf8 => Utf8,
            BinaryView | LargeBinary => Binary,
            Float16 => Float32,
            UInt8 if self.signed => Int16,
            UInt16 if self.signed => Int32,
            UInt32 if self.signed => Int64,
            UInt64 if self.signed => Decimal128(20, 0),
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal256(precision @ ..=DECIMAL128_MAX_PRECISION, scale) => Decimal128(*precision, *scale),
            Decimal256(..) if self.text_wide_decimals => Utf8,
            Interval(_) | Duration(_) if self.text_intervals => Utf8,
            Timestamp(unit, Some(_)) if self.zoneless_timestamps => Timestamp(*unit, None),
            // JDBC takes an offset for GMT, and polars refuses one.
            Timestamp(unit, Some(zone)) if zone.starts_with(['+', '-']) => Timestamp(*unit, Some(UTC.into())),
            nested if nested.is_nested() && self.json_nested => Utf8,
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                DataType::new_list(self.data_type(item.data_type()), true)
            }
            Struct(fields) => Struct(fields.iter().map(member).collect()),
            Union(branches, _) => Struct(branches.iter().map(|(_, branch)| member(branch)).collect()),
            Map(entry, _) => match entry.data_type() {
                Struct(pair) if pair.len() == 2 => {
                    let (key, value) =
                        (self.field(&pair[0]).with_name("key"), member(&pair[1]).with_name("value"));
                    Field::new_map("", "entries", key, value, false, true).data_type().clone()
                }
                _ => data_type.clone(),
            },
            other => other.clone(),
        }
    }
}

/// The type to advertise for a placeholder. JDBC can bind nothing else, and writes milliseconds
/// into a time of any unit. ADBC ignores it.
pub(super) fn parameter_type(inferred: Option<&DataType>) -> DataType {
    use DataType::*;
    match inferred.map(|inferred| WireTypes { signed: true, ..WireTypes::default() }.data_type(inferred)) {
        Some(Timestamp(_, zone)) => Timestamp(TimeUnit::Millisecond, zone),
        Some(Time32(_) | Time64(_)) => Time32(TimeUnit::Millisecond),
        Some(Date32 | Date64) => Date32,
        Some(Null | Interval(_) | Duration(_) | Decimal256(..)) | None => Utf8,
        Some(other) => other,
    }
}

pub(super) fn convert_batch(batch: &RecordBatch, wire: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns =
        batch.columns().iter().zip(wire.fields()).map(|(column, field)| convert(column, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(wire), columns.collect::<Result<_, _>>()?, &options)
}

/// Arrow's cast does the leaves, but knows nothing of unions or JSON.
fn convert(array: &ArrayRef, wire: &DataType) -> Result<ArrayRef, ArrowError> {
    use DataType::*;
    let cast = |data_type: &DataType| {
        cast_with_options(array, data_type, &CastOptions { safe: false, ..CastOptions::default() })
    };
    Ok(match (array.data_type(), wire) {
        (own, _) if own == wire => Arc::clone(array),
        (Utf8View, Utf8) => Arc::new(end_to_end(array.as_string_view())?),
        (Dictionary(_, values), _) => convert(&cast(values)?, wire)?,
        (RunEndEncoded(_, values), _) => convert(&cast(values.data_type())?, wire)?,
        (own, Utf8) if own.is_nested() => to_json(&convert(
            array,
            &WireTypes { text_intervals: true, ..WireTypes::default() }.data_type(own),
        )?)?,
        (LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item), _) => {
            convert(&cast(&List(Arc::clone(item)))?, wire)?
        }
        (List(_), List(item)) => {
            let list = array.as_list::<i32>();
            let values = convert(list.values(), item.data_type())?;
            Arc::new(ListArray::try_new(
                Arc::clone(item),
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        (Map(..), Map(entry, sorted)) => {
            let map = array.as_map();
            let entries = convert(&(Arc::new(map.entries().clone()) as ArrayRef), entry.data_type())?;
            Arc::new(MapArray::try_new(
                Arc::clone(entry),
                map.offsets().clone(),
                entries.as_struct().clone(),
                map.nulls().cloned(),
                *sorted,
            )?)
        }
        (Struct(_), Struct(fields)) => {
            let members = array
                .as_struct()
                .columns()
                .iter()
                .zip(fields)
                .map(|(member, field)| convert(member, field.data_type()));
            let members = members.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                members,
                array.nulls().cloned(),
                array.len(),
            )?)
        }
        (Union(..), Struct(fields)) => {
            let branches = fields
                .iter()
                .map(|field| convert(&union_extract(array.as_union(), field.name())?, field.data_type()));
            let branches = branches.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                branches,
                array.logical_nulls(),
                array.len(),
            )?)
        }
        _ => cast(wire)?,
    })
}

/// Each value as its JSON text.
fn to_json(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, array, &options)?;
    let mut text = Vec::new();
    let values = (0..array.len()).map(|row| {
        (!encoder.is_null(row)).then(|| {
            text.clear();
            encoder.encode(row, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        })
    });
    Ok(Arc::new(values.collect::<StringArray>()))
}
