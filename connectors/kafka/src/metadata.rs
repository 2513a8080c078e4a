//! The columns that every topic table has besides those of its values.

use arrow::datatypes::{DataType, Field, TimeUnit};
use skein_api::{FieldPath, Result, UTC};
use skein_records::Format;

use crate::narrow::Coordinate;

/// Where a record lies, and what it carries besides its value.
pub(crate) const METADATA: &str = "redpanda";
/// The bytes of a record that could not be decoded. NULL for every other.
const RAW: &str = "redpanda_raw";
/// A field of [`METADATA`] that only an Iceberg table may have.
pub(crate) const IS_TOMBSTONE: &str = "is_tombstone";
pub(crate) const KEY: &str = "_key";

/// What a column, or a field of one, tells of a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Partition,
    Offset,
    Timestamp,
    TimestampType,
    Headers,
    /// As the table decodes it.
    Key,
    KeyBytes,
    IsTombstone,
    /// The value's bytes, or its text.
    Value,
    /// These three are NULL unless the record is bad.
    BadKey,
    BadValue,
    Fault,
    Constant(Option<i64>),
    /// A struct of other parts, which is NULL for good records if `only_bad`.
    Struct {
        only_bad: bool,
    },
}

/// No field of a value may have such a name. The other columns give way to a field.
pub(crate) fn is_reserved(column: &str) -> bool {
    column == METADATA || column == RAW
}

pub(crate) fn time_type() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
}

pub(crate) fn columns(key: &Format, header_value: DataType) -> Result<[Field; 8]> {
    let fields = key.columns()?.fields;
    let key = match fields.first() {
        Some(only) if key.is_scalar()? => only.data_type().clone(),
        _ => DataType::Struct(fields),
    };
    let (metadata, headers) = (record_parts(key.clone(), header_value.clone()), headers(header_value));
    let raw = vec![Field::new("key", DataType::Binary, true), Field::new("value", DataType::Binary, true)];
    Ok([
        Field::new_struct(METADATA, metadata, false),
        Field::new_struct(RAW, raw, true),
        Field::new("_timestamp", time_type(), true),
        Field::new("_partition", DataType::Int32, false),
        Field::new("_offset", DataType::Int64, false),
        Field::new(KEY, key, true),
        Field::new("_headers", headers, true),
        Field::new("_tombstone", DataType::Boolean, false),
    ])
}

/// The fields of [`METADATA`].
pub(crate) fn record_parts(key: DataType, header_value: DataType) -> Vec<Field> {
    vec![
        Field::new("partition", DataType::Int32, false),
        Field::new("offset", DataType::Int64, false),
        Field::new("timestamp", time_type(), true),
        Field::new("headers", headers(header_value), true),
        Field::new("key", key, true),
        Field::new("timestamp_type", DataType::Int32, true),
    ]
}

fn headers(value: DataType) -> DataType {
    let header = vec![Field::new("key", DataType::Utf8, true), Field::new("value", value, true)];
    DataType::new_list(DataType::Struct(header.into()), true)
}

/// What lies at a path that begins with none of the value's columns.
pub(crate) fn part(path: &[&str]) -> Option<Part> {
    Some(match path {
        [METADATA] => Part::Struct { only_bad: false },
        [METADATA, "partition"] | ["_partition"] => Part::Partition,
        [METADATA, "offset"] | ["_offset"] => Part::Offset,
        [METADATA, "timestamp"] | ["_timestamp"] => Part::Timestamp,
        [METADATA, "timestamp_type"] => Part::TimestampType,
        [METADATA, "headers"] | ["_headers"] => Part::Headers,
        [METADATA, "key"] | [KEY] => Part::Key,
        ["_tombstone"] => Part::IsTombstone,
        [RAW] => Part::Struct { only_bad: true },
        [RAW, "key"] => Part::BadKey,
        [RAW, "value"] => Part::BadValue,
        _ => return None,
    })
}

/// Likewise.
pub(crate) fn coordinate(path: &FieldPath) -> Option<Coordinate> {
    match part(&path.0.iter().map(String::as_str).collect::<Vec<_>>())? {
        Part::Partition => Some(Coordinate::Partition),
        Part::Offset => Some(Coordinate::Offset),
        Part::Timestamp => Some(Coordinate::Time),
        _ => None,
    }
}
