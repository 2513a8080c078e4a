//! Builders for the columns that tell of a record, with just the fields that a statement uses.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Int32Builder, Int64Builder, ListArray,
    NullBufferBuilder, StringBuilder, StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use arrow::error::ArrowError;
use skein_api::{Error, Result, UTC};
use skein_proto::kafka::ErrorPolicy;
use skein_records::VALUE_COLUMN;

use super::Plan;
use super::payloads::Payloads;
use crate::broker::Record;
use crate::metadata::Part;

pub(super) enum PartBuilder {
    Partition(Int32Builder),
    Offset(Int64Builder),
    Timestamp(TimestampMicrosecondBuilder),
    TimestampType(Int32Builder),
    Headers(HeadersBuilder),
    IsTombstone(BooleanBuilder),
    Constant(Option<i64>, Int64Builder),
    Bytes(Part, BytesBuilder),
    DecodedKey(Box<KeyBuilder>),
    Struct { fields: Fields, children: Vec<PartBuilder>, only_bad: bool, validity: NullBufferBuilder },
}

impl PartBuilder {
    /// `parents` are the names of the structs that `field` lies in.
    pub(super) fn new(plan: &Plan, parents: &[&str], field: &Field) -> Result<Self> {
        let path = [parents, &[field.name().as_str()]].concat();
        Ok(match (plan.parts)(&path).ok_or_else(|| unknown(field))? {
            Part::Partition => Self::Partition(Int32Builder::new()),
            Part::Offset => Self::Offset(Int64Builder::new()),
            Part::Timestamp => Self::Timestamp(TimestampMicrosecondBuilder::new().with_timezone(UTC)),
            Part::TimestampType => Self::TimestampType(Int32Builder::new()),
            Part::Headers => Self::Headers(HeadersBuilder::new(field)?),
            Part::IsTombstone => Self::IsTombstone(BooleanBuilder::new()),
            Part::Constant(value) => Self::Constant(value, Int64Builder::new()),
            Part::Key if !plan.shape.key.is_undecoded() => {
                Self::DecodedKey(Box::new(KeyBuilder::new(plan, field)?))
            }
            part @ (Part::Key
            | Part::KeyBytes
            | Part::Value
            | Part::BadKey
            | Part::BadValue
            | Part::Fault) => Self::Bytes(part, BytesBuilder::new(field)?),
            Part::Struct { only_bad } => {
                let fields = struct_fields(field)?.clone();
                let children =
                    fields.iter().map(|child| Self::new(plan, &path, child)).collect::<Result<_>>()?;
                Self::Struct { fields, children, only_bad, validity: NullBufferBuilder::new(0) }
            }
        })
    }

    /// Appends the row of a record, given what is wrong with it if it is bad.
    #[inline]
    pub(super) fn append(&mut self, record: &impl Record, fault: Option<&Error>) -> Result<()> {
        match self {
            Self::Partition(values) => values.append_value(record.partition()),
            Self::Offset(values) => values.append_value(record.offset()),
            // A producer may write any number. One too large for SQL is no time at all.
            Self::Timestamp(values) => {
                values.append_option(record.timestamp().and_then(|time| time.milliseconds.checked_mul(1000)))
            }
            Self::TimestampType(values) => {
                values.append_option(record.timestamp().map(|time| time.is_log_append_time.into()))
            }
            Self::Headers(headers) => headers.append(record)?,
            Self::IsTombstone(values) => values.append_value(record.value().is_none()),
            Self::Constant(value, values) => values.append_option(*value),
            Self::Bytes(Part::Key | Part::KeyBytes, values) => values.append(record.key()),
            Self::Bytes(Part::Value, values) => values.append(record.value()),
            Self::Bytes(Part::BadKey, values) => values.append(fault.and(record.key())),
            Self::Bytes(Part::BadValue, values) => values.append(fault.and(record.value())),
            Self::Bytes(_, values) => values.append(fault.map(|fault| fault.message().as_bytes())),
            Self::DecodedKey(keys) => _ = keys.append(record.key())?,
            Self::Struct { children, only_bad, validity, .. } => {
                validity.append(fault.is_some() || !*only_bad);
                children.iter_mut().try_for_each(|child| child.append(record, fault))?;
            }
        }
        Ok(())
    }

    pub(super) fn buffered_bytes(&self, rows: usize) -> usize {
        match self {
            Self::Headers(headers) => rows * size_of::<usize>() + headers.buffered_bytes(),
            Self::Bytes(_, values) => values.buffered_bytes(),
            Self::DecodedKey(keys) => keys.payloads.decoder.buffered_bytes(),
            Self::Struct { children, .. } => children.iter().map(|child| child.buffered_bytes(rows)).sum(),
            _ => rows * size_of::<i64>(),
        }
    }

    pub(super) fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Partition(values) | Self::TimestampType(values) => Arc::new(values.finish()),
            Self::Offset(values) | Self::Constant(_, values) => Arc::new(values.finish()),
            Self::Timestamp(values) => Arc::new(values.finish()),
            Self::Headers(headers) => headers.finish().map_err(malformed)?,
            Self::IsTombstone(values) => Arc::new(values.finish()),
            Self::Bytes(_, values) => values.finish(),
            Self::DecodedKey(keys) => keys.finish()?,
            Self::Struct { fields, children, validity, .. } => {
                let (arrays, rows) =
                    (children.iter_mut().map(Self::finish).collect::<Result<_>>()?, validity.len());
                struct_array(fields, arrays, validity.finish(), rows).map_err(malformed)?
            }
        })
    }
}

/// Builds keys that have a schema. One that is bad becomes NULL.
pub(super) struct KeyBuilder {
    payloads: Payloads,
    /// `None` if a key is one value, and no record.
    fields: Option<Fields>,
    is_guessed: bool,
    validity: NullBufferBuilder,
}

impl KeyBuilder {
    fn new(plan: &Plan, field: &Field) -> Result<Self> {
        let fields = if plan.shape.key.is_scalar()? { None } else { Some(struct_fields(field)?.clone()) };
        let wanted = fields.clone().unwrap_or_else(|| vec![field.clone().with_name(VALUE_COLUMN)].into());
        Ok(Self {
            payloads: Payloads::new(plan, &plan.shape.key, wanted)?,
            fields,
            is_guessed: plan.keys_are_guessed,
            validity: NullBufferBuilder::new(0),
        })
    }

    /// Returns what is wrong with the key.
    fn append(&mut self, key: Option<&[u8]>) -> Result<Option<Error>> {
        let fault = key.map(|key| self.payloads.decode(key)).transpose()?.flatten();
        if let Some(fault) = fault.as_ref().filter(|_| self.is_guessed) {
            let hint = "Read the table WITH (key_decode_mode = 'string'), or 'binary'.";
            return Err(fault.clone().context("its key is unlike the newest ones").with_hint(hint));
        }
        let is_decoded = key.is_some() && fault.is_none();
        if !is_decoded {
            self.payloads.decoder.append_null();
        }
        self.validity.append(is_decoded);
        Ok(fault)
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let ((_, mut arrays, rows), nulls) =
            (self.payloads.decoder.finish()?.into_parts(), self.validity.finish());
        match &self.fields {
            Some(fields) => struct_array(fields, arrays, nulls, rows).map_err(malformed),
            None => arrays.pop().ok_or_else(|| Error::internal("keys have no column")),
        }
    }
}

/// For keys that a history has as bytes. It may block.
pub(crate) fn decode_keys(plan: &Plan, bytes: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let mut keys = KeyBuilder::new(plan, &Field::new("key", to.clone(), true))?;
    for key in bytes.as_binary::<i32>() {
        if let Some(fault) = keys.append(key)?.filter(|_| plan.error_policy == ErrorPolicy::Fail) {
            return Err(fault.with_hint("Check key_decode_mode and key_confluent_wire_protocol."));
        }
    }
    keys.finish()
}

/// Builds lists of headers. A record with none has an empty list.
pub(super) struct HeadersBuilder {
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
        let DataType::List(item) = list.data_type() else { return Err(unknown(list)) };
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
pub(super) enum BytesBuilder {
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

pub(super) fn malformed(error: ArrowError) -> Error {
    Error::internal("records do not form a batch").with_detail(error)
}
