//! The values of a Bind message. All but bytes reach the engine as text, which it reads as each one's type.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, NullArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use bytes::Bytes;
use pgwire::api::Type;
use skein_api::{Error, UTC};
use skein_runtime::PgType;

use super::cells::{Format, cast, put_array_text};
use super::failure::{Answer, Failure};
use super::numbers::{float_text, numeric_text};
use super::times::{self, Interval};
use super::wire::{Fields, utf8};

/// Each with the type of its items.
const ARRAYS: &[(Type, Type)] = &[
    (Type::BOOL_ARRAY, Type::BOOL),
    (Type::BYTEA_ARRAY, Type::BYTEA),
    (Type::INT2_ARRAY, Type::INT2),
    (Type::INT4_ARRAY, Type::INT4),
    (Type::INT8_ARRAY, Type::INT8),
    (Type::FLOAT4_ARRAY, Type::FLOAT4),
    (Type::FLOAT8_ARRAY, Type::FLOAT8),
    (Type::NUMERIC_ARRAY, Type::NUMERIC),
    (Type::DATE_ARRAY, Type::DATE),
    (Type::TIME_ARRAY, Type::TIME),
    (Type::TIMESTAMP_ARRAY, Type::TIMESTAMP),
    (Type::TIMESTAMPTZ_ARRAY, Type::TIMESTAMPTZ),
    (Type::INTERVAL_ARRAY, Type::INTERVAL),
    (Type::TEXT_ARRAY, Type::TEXT),
    (Type::VARCHAR_ARRAY, Type::VARCHAR),
    (Type::UUID_ARRAY, Type::UUID),
];

pub(super) struct Parameter {
    /// What the client declared, or else what it is told.
    pub(super) oid: u32,
    is_declared: bool,
    /// A client may declare more than the statement has.
    is_used: bool,
}

impl Parameter {
    pub(super) fn all(declared: &[u32], wanted: &[Option<DataType>]) -> Vec<Self> {
        let parameter = |index: usize| {
            let declared = declared.get(index).copied().filter(|oid| ![0, Type::UNKNOWN.oid()].contains(oid));
            let inferred = wanted.get(index).and_then(Option::as_ref).map(|of| PgType::of(of).oid());
            Self {
                oid: declared.or(inferred).unwrap_or(Type::TEXT.oid()),
                is_declared: declared.is_some(),
                is_used: index < wanted.len(),
            }
        };
        (0..declared.len().max(wanted.len())).map(parameter).collect()
    }
}

/// `None` for text and its kin, which take the type of their place as a quoted literal does.
pub(super) fn declared_type(oid: u32) -> Option<DataType> {
    let declared = Type::from_oid(oid)?;
    if let Some(item) = item_of(&declared) {
        return Some(DataType::new_list(declared_type(item.oid())?, true)).filter(|_| *item != Type::NUMERIC);
    }
    Some(match declared {
        Type::BOOL => DataType::Boolean,
        Type::BYTEA => DataType::Binary,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 | Type::OID => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        // Each value keeps the digits that it has.
        Type::NUMERIC => DataType::Decimal128(38, 9),
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => return None,
    })
}

/// One row, or `None` if the statement has no parameters. `zone` is the session's.
pub(super) fn values(
    parameters: &[Parameter],
    given: &[Option<Bytes>],
    formats: &[Format],
    zone: &str,
) -> Answer<Option<RecordBatch>> {
    if given.len() != parameters.len() {
        let (needed, given) = (parameters.len(), given.len());
        let error = Error::invalid(format!(
            "the statement needs {needed} parameter value(s), but {given} were given"
        ));
        return Err(Failure::new("08P01", error));
    }
    let mut columns = Vec::new();
    for (index, format) in Format::for_each(formats, given.len())?.into_iter().enumerate() {
        if parameters[index].is_used {
            let name = format!("${}", index + 1);
            let value = value(&parameters[index], given[index].as_deref(), format, zone);
            let invalid = |error: Error| error.context(format!("invalid value for parameter {name}"));
            let value = value.map_err(|failure| failure.map(invalid))?;
            columns.push((name, value));
        }
    }
    let batch = (!columns.is_empty()).then(|| RecordBatch::try_from_iter(columns)).transpose();
    Ok(batch.map_err(|error| Error::internal("could not gather the parameters").with_detail(error))?)
}

fn value(
    &Parameter { oid, is_declared, .. }: &Parameter,
    bytes: Option<&[u8]>,
    format: Format,
    zone: &str,
) -> Answer<ArrayRef> {
    let Some(bytes) = bytes else { return Ok(Arc::new(NullArray::new(1))) };
    let text = match (Type::from_oid(oid), format) {
        (Some(Type::BYTEA), Format::Binary) => return Ok(Arc::new(BinaryArray::from_vec(vec![bytes]))),
        (_, Format::Text) => utf8(bytes)?.to_owned(),
        (Some(of), Format::Binary) => binary_as_text(&of, bytes)?,
        (None, Format::Binary) => return Err(not_in_binary(oid)),
    };
    let text = StringArray::from(vec![text]);
    if !is_declared || oid != Type::TIMESTAMPTZ.oid() {
        return Ok(Arc::new(text));
    }
    // As text it would be a time only where its place calls for one.
    cast(&text, &DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into())))
        .map_err(|error| Failure::new("22007", Error::invalid(error.to_string())))
}

fn binary_as_text(of: &Type, bytes: &[u8]) -> Answer<String> {
    let mut value = Fields(bytes);
    let text = match *of {
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::JSON => {
            return Ok(utf8(bytes)?.to_owned());
        }
        // It starts with its version.
        Type::JSONB => return Ok(utf8(value.bytes(1).map(|_| value.0)?)?.to_owned()),
        Type::BYTEA => {
            return Ok(bytes.iter().fold("\\x".to_owned(), |hex, byte| hex + &format!("{byte:02x}")));
        }
        Type::BOOL => Some((value.number()? != [0]).to_string()),
        Type::INT2 => Some(i16::from_be_bytes(value.number()?).to_string()),
        Type::INT4 => Some(i32::from_be_bytes(value.number()?).to_string()),
        Type::INT8 => Some(i64::from_be_bytes(value.number()?).to_string()),
        Type::OID => Some(u32::from_be_bytes(value.number()?).to_string()),
        Type::FLOAT4 => Some(float_text(f32::from_be_bytes(value.number()?), f32::DIGITS)),
        Type::FLOAT8 => Some(float_text(f64::from_be_bytes(value.number()?), f64::DIGITS)),
        Type::NUMERIC => Some(numeric_text(&mut value)?),
        Type::UUID => Some(uuid::Uuid::from_bytes(value.number()?).to_string()),
        Type::DATE => {
            i32::from_be_bytes(value.number()?).checked_add(times::EPOCH_DAYS).and_then(times::date_text)
        }
        Type::TIME => Some(times::clock_text(u64::from_be_bytes(value.number()?))),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            let micros = i64::from_be_bytes(value.number()?).checked_add(times::EPOCH_MICROS);
            let offset = if *of == Type::TIMESTAMPTZ { "+00:00" } else { "" };
            micros.and_then(|micros| times::timestamp_text(micros, None)).map(|text| text + offset)
        }
        Type::INTERVAL => {
            let (micros, days) = (i64::from_be_bytes(value.number()?), i32::from_be_bytes(value.number()?));
            Some(Interval { micros, days, months: i32::from_be_bytes(value.number()?) }.text())
        }
        _ => Some(array_as_text(item_of(of).ok_or_else(|| not_in_binary(of.oid()))?, &mut value)?),
    };
    value.end()?;
    Ok(text.ok_or_else(|| Error::invalid("the date or time is out of range"))?)
}

fn array_as_text(item: &Type, array: &mut Fields<'_>) -> Answer<String> {
    let (dimensions, _flags_and_type) = (u32::from_be_bytes(array.number()?), array.bytes(8)?);
    let (length, _first_index) = match dimensions {
        0 => (0, &[][..]),
        1 => (u32::from_be_bytes(array.number()?), array.bytes(4)?),
        _ => return Err(Error::unsupported("an array in binary can have only one dimension").into()),
    };
    let items = (0..length).map(|_| array.value()?.map(|bytes| binary_as_text(item, bytes)).transpose());
    let mut text = Vec::new();
    put_array_text(items.collect::<Answer<Vec<_>>>()?.into_iter(), &mut text);
    Ok(utf8(&text)?.to_owned())
}

fn item_of(array: &Type) -> Option<&'static Type> {
    ARRAYS.iter().find(|(known, _)| known == array).map(|(_, item)| item)
}

fn not_in_binary(oid: u32) -> Failure {
    Error::unsupported(format!("type {oid} cannot be sent in binary")).with_hint("Send it as text.").into()
}
