//! PostgreSQL's SQL.

use arrow::datatypes::{DataType, TimeUnit};

use crate::sql::{Abilities, Constant, Dialect, Number, hex, quoted};

pub(super) struct PostgresDialect;

/// The type whose binary form is decoded as `data_type`.
pub(super) fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        _ if data_type.is_signed_integer() => "int8",
        _ if data_type.is_integer() || data_type.is_decimal() => "numeric",
        DataType::Boolean => "bool",
        DataType::Float64 => "float8",
        DataType::Binary | DataType::BinaryView | DataType::LargeBinary => "bytea",
        DataType::Date32 => "date",
        DataType::Time64(_) => "time",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(_, Some(_)) => "timestamptz",
        DataType::Interval(_) => "interval",
        _ => "text",
    }
}

impl Dialect for PostgresDialect {
    fn name(&self) -> &'static str {
        "PostgreSQL"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            decimals: Some((131_072, i8::MAX)),
            hashes_joins: true,
            fits_constants_to_indexes: false,
            sorts_long_values: true,
            time_unit: TimeUnit::Microsecond,
            integer_division: "/",
            sum: "sum",
        }
    }

    fn folds_names(&self) -> bool {
        true
    }

    fn lacks(&self, text: &str) -> bool {
        text.contains('\0')
    }

    fn literal(&self, constant: &Constant) -> Option<String> {
        Some(match constant {
            Constant::Boolean(flag) => flag.to_string(),
            Constant::Integer(number) => number.to_string(),
            Constant::Decimal(digits) => digits.clone(),
            // Skein orders a NaN by its sign.
            Constant::Float(number) if number.is_nan() && number.is_sign_negative() => return None,
            Constant::Float(number) => format!("'{number:?}'::float8"),
            Constant::Text(text) if self.lacks(text) => return None,
            Constant::Text(text) => quoted(text, '\''),
            Constant::Bytes(bytes) => format!("'\\x{}'::bytea", hex(bytes)),
            Constant::Date(date) => format!("DATE '{date}'"),
            Constant::Time(time) => format!("TIME '{time}'"),
            Constant::Timestamp { utc, is_zoned: false } => format!("TIMESTAMP '{utc}'"),
            Constant::Timestamp { utc, is_zoned: true } => format!("TIMESTAMPTZ '{utc}+00'"),
        })
    }

    fn null(&self, data_type: &DataType) -> String {
        format!("NULL::{}", type_name(data_type))
    }

    fn by_bytes(&self, text: &str) -> String {
        format!("({text} COLLATE \"C\")")
    }

    fn text_of(&self) -> &'static str {
        "{}::text"
    }

    fn cast(&self, number: &str, to: Number) -> String {
        match to {
            Number::Integer => format!("{number}::int8"),
            Number::Decimal(_) => format!("{number}::numeric"),
            Number::Double => format!("{number}::float8"),
        }
    }

    fn fetched(&self, value: &str, data_type: &DataType) -> String {
        if data_type.is_numeric() { format!("{value}::{}", type_name(data_type)) } else { value.to_owned() }
    }

    fn like(&self, text: &str, pattern: &str) -> Option<String> {
        Some(format!("({text} LIKE {pattern})"))
    }

    fn sign_of(&self, float: &str) -> Option<String> {
        Some(format!("atan2({float}, -1)"))
    }
}
