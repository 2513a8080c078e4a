//! SQLite's SQL, with the functions that Skein adds to it.

use arrow::datatypes::{DataType, TimeUnit};
use chrono::{NaiveDateTime, NaiveTime};

use crate::sql::{Abilities, Constant, Dialect, Number, hex, quoted};

pub(super) struct SqliteDialect;

/// Of one length, so that it sorts as text.
pub(super) fn time_text(time: NaiveTime) -> String {
    time.format("%H:%M:%S%.6f").to_string()
}

pub(super) fn timestamp_text(moment: NaiveDateTime) -> String {
    moment.format("%Y-%m-%d %H:%M:%S%.9f").to_string()
}

impl Dialect for SqliteDialect {
    fn name(&self) -> &'static str {
        "SQLite"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            decimals: None,
            hashes_joins: false,
            fits_constants_to_indexes: false,
            sorts_long_values: true,
            time_unit: TimeUnit::Nanosecond,
            integer_division: "/",
            sum: "exact_sum",
        }
    }

    fn name_quotes(&self) -> &'static [(char, char)] {
        &[('"', '"'), ('`', '`'), ('[', ']')]
    }

    fn literal(&self, constant: &Constant) -> Option<String> {
        Some(match constant {
            // The word TRUE would mean a column of that name.
            Constant::Boolean(flag) => u8::from(*flag).to_string(),
            Constant::Integer(number) => i64::try_from(*number).ok()?.to_string(),
            Constant::Decimal(_) | Constant::Timestamp { is_zoned: true, .. } => return None,
            Constant::Float(number) if number.is_nan() || *number == 0.0 && number.is_sign_negative() => {
                return None;
            }
            Constant::Float(number) => format!("real_of('{number:?}')"),
            Constant::Text(text) if text.matches('\0').count() > 16 => return None,
            Constant::Text(text) if text.contains('\0') => {
                format!(
                    "({})",
                    Vec::from_iter(text.split('\0').map(|piece| quoted(piece, '\''))).join(" || char(0) || ")
                )
            }
            Constant::Text(text) => quoted(text, '\''),
            Constant::Bytes(bytes) => format!("X'{}'", hex(bytes)),
            Constant::Date(date) => format!("'{date}'"),
            Constant::Time(time) => format!("'{}'", time_text(*time)),
            Constant::Timestamp { utc, .. } => format!("'{}'", timestamp_text(*utc)),
        })
    }

    /// Every text in a query is a constant or comes from `as_text`, and so has no collation.
    fn by_bytes(&self, text: &str) -> String {
        text.to_owned()
    }

    fn text_of(&self) -> &'static str {
        "as_text({}, {name})"
    }

    /// Its declared types hold a column to nothing.
    fn stored_type(&self, inferred: &DataType, declared: &DataType) -> Option<DataType> {
        match (inferred, declared) {
            (DataType::Int64 | DataType::Boolean, _) if declared.is_floating() => Some(DataType::Float64),
            (DataType::Int64 | DataType::Boolean, DataType::Decimal128(..)) => Some(declared.clone()),
            (DataType::Boolean, _) if declared.is_integer() => Some(DataType::Int64),
            (DataType::Date32 | DataType::Int64 | DataType::Float64, DataType::Timestamp(..)) => {
                Some(DataType::Timestamp(TimeUnit::Nanosecond, None))
            }
            _ => None,
        }
    }

    fn cast(&self, number: &str, to: Number) -> String {
        match to {
            Number::Double => format!("CAST({number} AS REAL)"),
            Number::Integer | Number::Decimal(_) => number.to_owned(),
        }
    }

    fn sign_of(&self, float: &str) -> Option<String> {
        Some(format!("sign_of({float})"))
    }

    /// Its `LIKE` ignores case.
    fn like(&self, _text: &str, _pattern: &str) -> Option<String> {
        None
    }
}
