//! The SQL that MySQL and MariaDB share.

use arrow::datatypes::{DataType, TimeUnit};

use crate::sql::{Abilities, Constant, Dialect, Number, Term, hex, quoted};

pub(super) struct MysqlDialect;

/// Whatever the mode of the session, it is read as this text.
pub(super) fn text_literal(text: &str) -> String {
    if text.contains(|c: char| c == '\\' || c.is_control()) {
        format!("_utf8mb4 X'{}'", hex(text.as_bytes()))
    } else {
        quoted(text, '\'')
    }
}

impl Dialect for MysqlDialect {
    fn name(&self) -> &'static str {
        "MySQL"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            decimals: Some((65, 30)),
            hashes_joins: false,
            fits_constants_to_indexes: true,
            sorts_long_values: false,
            time_unit: TimeUnit::Microsecond,
            integer_division: "DIV",
            sum: "sum",
        }
    }

    fn name_quotes(&self) -> &'static [(char, char)] {
        &[('`', '`')]
    }

    fn quote(&self, name: &str) -> String {
        quoted(name, '`')
    }

    fn literal(&self, constant: &Constant) -> Option<String> {
        Some(match constant {
            Constant::Boolean(flag) => flag.to_string(),
            Constant::Integer(number) => number.to_string(),
            Constant::Decimal(digits) if digits.split_once('.').is_some_and(|(_, rest)| rest.len() > 30) => {
                return None;
            }
            Constant::Decimal(digits) => digits.clone(),
            Constant::Float(number) if !number.is_finite() || *number == 0.0 && number.is_sign_negative() => {
                return None;
            }
            Constant::Float(number) => format!("{number:e}"),
            Constant::Text(text) => text_literal(text),
            Constant::Bytes(bytes) => format!("X'{}'", hex(bytes)),
            Constant::Date(date) => format!("DATE '{date}'"),
            Constant::Time(time) => format!("TIME '{time}'"),
            Constant::Timestamp { utc, .. } => format!("TIMESTAMP '{utc}'"),
        })
    }

    /// Even a binary collation would ignore trailing spaces.
    fn by_bytes(&self, text: &str) -> String {
        format!("CAST({text} AS BINARY)")
    }

    fn text_of(&self) -> &'static str {
        "CAST({} AS CHAR)"
    }

    fn stored_type(&self, inferred: &DataType, declared: &DataType) -> Option<DataType> {
        (*inferred == DataType::Boolean && declared.is_numeric()).then_some(DataType::Int64)
    }

    fn cast(&self, number: &str, to: Number) -> String {
        match to {
            Number::Integer => format!("CAST({number} AS SIGNED)"),
            Number::Decimal(scale) => format!("CAST({number} AS DECIMAL(65, {scale}))"),
            Number::Double => format!("({number} + 0e0)"),
        }
    }

    fn is_not_distinct(&self, left: &str, right: &str) -> String {
        format!("({left} <=> {right})")
    }

    /// On bytes, `_` would match one of those.
    fn like(&self, text: &str, pattern: &str) -> Option<String> {
        Some(format!("(CONVERT({text} USING utf8mb4) COLLATE utf8mb4_bin LIKE {pattern})"))
    }

    fn sort_key(&self, key: &Term, ascending: bool, nulls_first: bool) -> String {
        let (sql, direction) = (&key.sql, if ascending { "" } else { " DESC" });
        // To MySQL, NULL is the least value.
        if !key.is_nullable || nulls_first == ascending {
            return format!("{sql}{direction}");
        }
        format!("{sql} IS NULL{direction}, {sql}{direction}")
    }
}
