//! What clients are told of SQL types: on each column, and in the list of all types.

use std::collections::HashMap;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, IntervalUnit, TimeUnit};
use arrow_flight::sql::metadata::{XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{Nullable, Searchable, XdbcDataType};
use skein_api::UTC;
use skein_runtime::{ListedTable, type_name};

/// Adds the metadata from which JDBC takes a column's type name, precision and scale.
/// `own_type` is the column's type before any conversion for the wire.
pub(super) fn describe_column(sent: Field, own_type: &DataType) -> Field {
    let flag = |set: bool| u8::from(set).to_string();
    let mut entries = vec![
        ("TYPE_NAME", type_name(own_type)),
        ("IS_AUTO_INCREMENT", flag(false)),
        ("IS_CASE_SENSITIVE", flag(own_type.is_string())),
        // No table has a key by which a tool could edit a row in place.
        ("IS_READ_ONLY", flag(true)),
        ("IS_SEARCHABLE", flag(true)),
    ];
    if let Some((precision, scale)) = precision_and_scale(sent.data_type()) {
        entries.extend([("PRECISION", precision.to_string()), ("SCALE", scale.to_string())]);
    }
    with_entries(sent, entries)
}

/// Adds where the column lives, for a listing.
pub(super) fn describe_table_column(described: &Field, table: &ListedTable) -> Field {
    let entries = [
        ("CATALOG_NAME", &table.schema.catalog),
        // The specification has the first, and Java reads the second.
        ("DB_SCHEMA_NAME", &table.schema.name),
        ("SCHEMA_NAME", &table.schema.name),
        ("TABLE_NAME", &table.name),
    ];
    with_entries(described.clone(), entries.map(|(key, value)| (key, value.clone())))
}

fn with_entries(field: Field, entries: impl IntoIterator<Item = (&'static str, String)>) -> Field {
    let mut metadata: HashMap<String, String> = field.metadata().clone();
    metadata.extend(entries.into_iter().map(|(key, value)| (format!("ARROW:FLIGHT:SQL:{key}"), value)));
    field.with_metadata(metadata)
}

/// As JDBC defines them: decimal digits for a number, and the length of its text for a time.
fn precision_and_scale(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    let with_fraction = |whole: i32, unit: &TimeUnit| match unit {
        TimeUnit::Second => (whole, 0),
        TimeUnit::Millisecond => (whole + 4, 3),
        TimeUnit::Microsecond => (whole + 7, 6),
        TimeUnit::Nanosecond => (whole + 10, 9),
    };
    Some(match data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal128(precision, scale) | Decimal256(precision, scale) => {
            (i32::from(*precision), i32::from(*scale))
        }
        Date32 => (10, 0),
        Time32(unit) | Time64(unit) => with_fraction(8, unit),
        Timestamp(unit, _) => with_fraction(19, unit),
        _ => return None,
    })
}

/// The answer to GetXdbcTypeInfo.
pub(super) fn type_info() -> arrow_flight::error::Result<XdbcTypeInfoData> {
    use XdbcDataType::*;
    const MICROS: TimeUnit = TimeUnit::Microsecond;
    let types = [
        (DataType::Boolean, XdbcBit),
        (DataType::Int8, XdbcTinyint),
        (DataType::Int16, XdbcSmallint),
        (DataType::Int32, XdbcInteger),
        (DataType::Int64, XdbcBigint),
        (DataType::Float32, XdbcReal),
        (DataType::Float64, XdbcDouble),
        (DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0), XdbcNumeric),
        (DataType::Utf8, XdbcVarchar),
        (DataType::Binary, XdbcVarbinary),
        (DataType::Date32, XdbcDate),
        (DataType::Time64(MICROS), XdbcTime),
        (DataType::Timestamp(MICROS, None), XdbcTimestamp),
        (DataType::Timestamp(MICROS, Some(UTC.into())), XdbcTimestamp),
        (DataType::Interval(IntervalUnit::MonthDayNano), XdbcInterval),
    ];
    let mut builder = XdbcTypeInfoDataBuilder::new();
    for (arrow, data_type) in types {
        let (name, is_decimal) = (type_name(&arrow), data_type == XdbcNumeric);
        let literal_prefix = match data_type {
            XdbcVarchar => Some("'".to_owned()),
            XdbcVarbinary => Some("X'".to_owned()),
            _ => arrow.is_temporal().then(|| format!("{name} '")),
        };
        builder.append(XdbcTypeInfo {
            type_name: name,
            data_type,
            sql_data_type: data_type,
            column_size: precision_and_scale(&arrow).map(|(precision, _)| precision),
            literal_suffix: literal_prefix.as_ref().map(|_| "'".to_owned()),
            literal_prefix,
            create_params: is_decimal.then(|| vec!["precision".to_owned(), "scale".to_owned()]),
            nullable: Nullable::NullabilityNullable,
            case_sensitive: arrow.is_string(),
            searchable: if arrow.is_string() { Searchable::Full } else { Searchable::Basic },
            unsigned_attribute: arrow.is_numeric().then_some(false),
            auto_increment: arrow.is_numeric().then_some(false),
            minimum_scale: is_decimal.then_some(0),
            maximum_scale: is_decimal.then_some(DECIMAL128_MAX_PRECISION.into()),
            num_prec_radix: arrow.is_numeric().then_some(10),
            ..XdbcTypeInfo::default()
        });
    }
    builder.build()
}
