//! Arrow types as SQL spells them.

use arrow::datatypes::{DataType, TimeUnit};
use skein_dialect::Name;

/// The name without any precision: `NUMERIC`, `INT[]`. Where a column can be declared with the type,
/// this name declares it.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let name = match data_type {
        Null => "NULL",
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INT",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INT UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float16 | Float32 => "REAL",
        Float64 => "DOUBLE PRECISION",
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => "NUMERIC",
        Utf8 | LargeUtf8 | Utf8View => "TEXT",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BYTEA",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        Interval(_) | Duration(_) => "INTERVAL",
        Struct(_) | Union(..) => "STRUCT",
        Map(..) => "MAP",
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            return format!("{}[]", type_name(item.data_type()));
        }
        Dictionary(_, values) => return type_name(values),
        RunEndEncoded(_, values) => return type_name(values.data_type()),
    };
    name.to_owned()
}

/// As [`type_name`], with the precision of a decimal and the fields of a struct.
pub(crate) fn declared_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            format!("NUMERIC({precision},{scale})")
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => format!("{}(9)", type_name(data_type)),
        DataType::List(item) | DataType::LargeList(item) => format!("{}[]", declared_type(item.data_type())),
        DataType::Struct(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{} {}", Name::spelling(field.name()), declared_type(field.data_type())))
                .collect();
            format!("STRUCT<{}>", fields.join(", "))
        }
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                format!("MAP({}, {})", declared_type(pair[0].data_type()), declared_type(pair[1].data_type()))
            }
            _ => type_name(data_type),
        },
        _ => type_name(data_type),
    }
}
