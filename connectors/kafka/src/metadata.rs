//! The hidden struct columns of every topic table: their types, and builders for the fields of them
//! that a statement uses.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Int32Array, Int32Builder, Int64Array, ListArray, NullBufferBuilder,
    StringBuilder, StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use arrow::error::ArrowError;
use skein_api::{Error, Result, UTC};

use crate::broker::Record;

/// Where a record lies, and what it carries besides its value.
pub(crate) const METADATA: &str = "redpanda";
/// The bytes of a record that could not be decoded. NULL for every other.
const RAW: &str = "redpanda_raw";

pub(crate) fn is_metadata(column: &str) -> bool {
    column == METADATA || column == RAW
}

pub(crate) fn columns(key: DataType, header_value: DataType) -> [Field; 2] {
    let header = vec![Field::new("key", DataType::Utf8, true), Field::new("value", header_value, true)];
    let metadata = vec![
        Field::new("partition", DataType::Int32, false),
        Field::new("offset", DataType::Int64, false),
        Field::new("timestamp", DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())), true),
        Field::new_list("headers", Field::new_list_field(DataType::Struct(header.into()), true), true),
        Field::new("key", key, true),
        Field::new("timestamp_type", DataType::Int32, true),
    ];
    let raw = vec![Field::new("key", DataType::Binary, true), Field::new("value", DataType::Binary, true)];
    [Field::new_struct(METADATA, metadata, false), Field::new_struct(RAW, raw, true)]
}

/// Builds one of the two columns, with just the fields of the type that it was made for.
pub(crate) struct MetadataBuilder {
    fields: Fields,
    children: Vec<Child>,
    only_failures: bool,
    validity: NullBufferBuilder,
}

enum Child {
    Partition(Vec<i32>),
    Offset(Vec<i64>),
    Timestamp(TimestampMicrosecondBuilder),
    TimestampType(Int32Builder),
    Headers(HeadersBuilder),
    Key(BytesBuilder),
    Value(BytesBuilder),
}

impl MetadataBuilder {
    pub(crate) fn new(column: &Field) -> Result<Self> {
        let fields = struct_fields(column)?;
        let child = |field: &FieldRef| match (column.name().as_str(), field.name().as_str()) {
            (METADATA, "partition") => Ok(Child::Partition(Vec::new())),
            (METADATA, "offset") => Ok(Child::Offset(Vec::new())),
            (METADATA, "timestamp") => {
                Ok(Child::Timestamp(TimestampMicrosecondBuilder::new().with_timezone(UTC)))
            }
            (METADATA, "timestamp_type") => Ok(Child::TimestampType(Int32Builder::new())),
            (METADATA, "headers") => HeadersBuilder::new(field).map(Child::Headers),
            (_, "key") => BytesBuilder::new(field).map(Child::Key),
            (RAW, "value") => BytesBuilder::new(field).map(Child::Value),
            _ => Err(unknown(field)),
        };
        Ok(Self {
            children: fields.iter().map(child).collect::<Result<_>>()?,
            fields: fields.clone(),
            only_failures: column.name() == RAW,
            validity: NullBufferBuilder::new(0),
        })
    }

    /// Appends the row of a record, given whether its value `failed` to decode.
    #[inline]
    pub(crate) fn append(&mut self, record: &impl Record, failed: bool) -> Result<()> {
        let present = failed || !self.only_failures;
        self.validity.append(present);
        for child in &mut self.children {
            match child {
                Child::Partition(values) => values.push(record.partition()),
                Child::Offset(values) => values.push(record.offset()),
                Child::Timestamp(values) => {
                    // A producer may write any number. One too large for SQL is no time at all.
                    values.append_option(
                        record.timestamp().and_then(|time| time.milliseconds.checked_mul(1000)),
                    );
                }
                Child::TimestampType(values) => {
                    values.append_option(record.timestamp().map(|time| time.is_log_append_time.into()));
                }
                Child::Headers(headers) => headers.append(record)?,
                Child::Key(values) => values.append(record.key().filter(|_| present)),
                Child::Value(values) => values.append(record.value().filter(|_| present)),
            }
        }
        Ok(())
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        let variable = |child: &Child| match child {
            Child::Headers(headers) => headers.buffered_bytes(),
            Child::Key(values) | Child::Value(values) => values.buffered_bytes(),
            _ => 0,
        };
        self.children.iter().map(|child| self.validity.len() * size_of::<i64>() + variable(child)).sum()
    }

    pub(crate) fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let finish = |child: &mut Child| -> Result<ArrayRef, ArrowError> {
            Ok(match child {
                Child::Partition(values) => Arc::new(Int32Array::from(std::mem::take(values))),
                Child::Offset(values) => Arc::new(Int64Array::from(std::mem::take(values))),
                Child::Timestamp(values) => Arc::new(values.finish()),
                Child::TimestampType(values) => Arc::new(values.finish()),
                Child::Headers(headers) => headers.finish()?,
                Child::Key(values) | Child::Value(values) => values.finish(),
            })
        };
        let arrays = self.children.iter_mut().map(finish).collect::<Result<_, _>>()?;
        let rows = self.validity.len();
        struct_array(&self.fields, arrays, self.validity.finish(), rows)
    }
}

/// Builds lists of headers. A record with none has an empty list.
struct HeadersBuilder {
    item: FieldRef,
    fields: Fields,
    parts: Vec<(HeaderPart, BytesBuilder)>,
    /// How many headers each record has.
    lengths: Vec<usize>,
}

enum HeaderPart {
    Key,
    Value,
}

impl HeadersBuilder {
    fn new(list: &Field) -> Result<Self> {
        let DataType::List(item) = list.data_type() else {
            return Err(unknown(list));
        };
        let fields = struct_fields(item)?;
        let part = |field: &FieldRef| match field.name().as_str() {
            "key" => Ok((HeaderPart::Key, BytesBuilder::new(field)?)),
            "value" => Ok((HeaderPart::Value, BytesBuilder::new(field)?)),
            _ => Err(unknown(field)),
        };
        let parts = fields.iter().map(part).collect::<Result<_>>()?;
        Ok(Self { item: Arc::clone(item), fields: fields.clone(), parts, lengths: Vec::new() })
    }

    fn append(&mut self, record: &impl Record) -> Result<()> {
        let mut length = 0;
        record.headers(|key, value| {
            length += 1;
            for (part, values) in &mut self.parts {
                values.append(match part {
                    HeaderPart::Key => Some(key),
                    HeaderPart::Value => value,
                });
            }
        })?;
        self.lengths.push(length);
        Ok(())
    }

    fn buffered_bytes(&self) -> usize {
        self.parts.iter().map(|(_, values)| values.buffered_bytes()).sum()
    }

    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let arrays = self.parts.iter_mut().map(|(_, values)| values.finish()).collect();
        let headers = struct_array(&self.fields, arrays, None, self.lengths.iter().sum())?;
        let offsets = OffsetBuffer::from_lengths(self.lengths.drain(..));
        Ok(Arc::new(ListArray::try_new(Arc::clone(&self.item), offsets, headers, None)?))
    }
}

/// Builds bytes as they are, or as text in which bad UTF-8 becomes U+FFFD.
enum BytesBuilder {
    Binary(BinaryBuilder),
    Text(StringBuilder),
}

impl BytesBuilder {
    fn new(field: &Field) -> Result<Self> {
        match field.data_type() {
            DataType::Binary => Ok(Self::Binary(BinaryBuilder::new())),
            DataType::Utf8 => Ok(Self::Text(StringBuilder::new())),
            _ => Err(unknown(field)),
        }
    }

    fn append(&mut self, bytes: Option<&[u8]>) {
        match self {
            Self::Binary(values) => values.append_option(bytes),
            Self::Text(values) => values.append_option(bytes.map(String::from_utf8_lossy)),
        }
    }

    fn buffered_bytes(&self) -> usize {
        match self {
            Self::Binary(values) => values.values_slice().len() + size_of_val(values.offsets_slice()),
            Self::Text(values) => values.values_slice().len() + size_of_val(values.offsets_slice()),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Binary(values) => Arc::new(values.finish()),
            Self::Text(values) => Arc::new(values.finish()),
        }
    }
}

fn struct_array(
    fields: &Fields,
    arrays: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    rows: usize,
) -> Result<ArrayRef, ArrowError> {
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, nulls, rows)?))
}

fn struct_fields(field: &Field) -> Result<&Fields> {
    match field.data_type() {
        DataType::Struct(fields) => Ok(fields),
        _ => Err(unknown(field)),
    }
}

fn unknown(field: &Field) -> Error {
    Error::internal(format!("records have no metadata {:?} of type {}", field.name(), field.data_type()))
}
