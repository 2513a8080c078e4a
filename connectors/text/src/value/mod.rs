//! One value from its text: exactly, or not at all.

mod calendar;
mod cursor;
mod date;
mod guess;
pub(crate) mod interval;
pub(crate) mod literal;
pub(crate) mod number;
mod spelling;
pub(crate) mod time;

use arrow::datatypes::DataType;

pub(crate) use self::calendar::{Calendar, offset_at};
pub(crate) use self::date::civil_date;
pub(crate) use self::guess::{Guess, Guesser};
pub(crate) use self::spelling::{Evidence, Spelling};
use crate::fault::{Fault, excerpt};

/// Why a text is not a value of its column's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfit {
    Malformed,
    OutOfRange,
    Fraction,
    AmbiguousSeparator,
    OtherSeparator,
    AmbiguousOrder,
    OtherOrder,
    ShortYear,
    OtherFormat,
    TimeOfDay,
}

impl Unfit {
    #[cold]
    pub(crate) fn explain(self, text: &str, data_type: &DataType) -> Fault {
        const SEPARATOR: &str =
            "Set option decimal_separator to '.' or ',', or read text with option all_varchar.";
        const DATE_FORMAT: &str =
            "Set option date_format, such as '%d/%m/%Y' or '%m/%d/%Y', or read text with option all_varchar.";
        let type_name = type_name(data_type);
        let (problem, hint) = match self {
            Self::Malformed => (&*format!("is not a valid {type_name}"), None),
            Self::OutOfRange => (&*format!("is out of range for {type_name}"), None),
            Self::Fraction => (&*format!("has a fraction, which {type_name} cannot hold"), None),
            Self::TimeOfDay => ("has a time of day, which DATE cannot hold", None),
            Self::AmbiguousSeparator => {
                ("could have a decimal separator or a thousands separator", Some(SEPARATOR))
            }
            Self::OtherSeparator => ("does not use the decimal separator of its column", Some(SEPARATOR)),
            Self::AmbiguousOrder => ("could have the day or the month first", Some(DATE_FORMAT)),
            Self::OtherOrder => {
                ("has day and month in another order than an earlier value", Some(DATE_FORMAT))
            }
            Self::ShortYear => {
                ("has a year of two digits", Some("Set option date_format with %y, such as '%d/%m/%y'."))
            }
            Self::OtherFormat => {
                ("does not have the given format", Some("Check options date_format and timestamp_format."))
            }
        };
        let fault = Fault::new(format!("The value {} {problem}.", excerpt(text)));
        match hint {
            Some(hint) => fault.with_hint(hint),
            None => fault,
        }
    }
}

fn type_name(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::Boolean => "BOOLEAN",
        DataType::Int8 => "TINYINT",
        DataType::Int16 => "SMALLINT",
        DataType::Int32 => "INTEGER",
        DataType::Int64 => "BIGINT",
        DataType::UInt8 => "TINYINT UNSIGNED",
        DataType::UInt16 => "SMALLINT UNSIGNED",
        DataType::UInt32 => "INTEGER UNSIGNED",
        DataType::UInt64 => "BIGINT UNSIGNED",
        DataType::Float32 => "REAL",
        DataType::Float64 => "DOUBLE PRECISION",
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            return format!("DECIMAL({precision},{scale})");
        }
        DataType::Binary => "BYTEA",
        DataType::Date32 => "DATE",
        DataType::Time64(_) => "TIME",
        DataType::Timestamp(_, None) => "TIMESTAMP",
        DataType::Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        DataType::Interval(_) => "INTERVAL",
        DataType::List(_) => "array",
        DataType::Struct(_) => "struct",
        DataType::Map(..) => "map",
        other => return other.to_string(),
    };
    name.to_owned()
}

pub(crate) fn boolean(text: &str) -> Result<bool, Unfit> {
    if is_any_of(text, &["true", "t", "1", "yes", "y", "on"]) {
        Ok(true)
    } else if is_any_of(text, &["false", "f", "0", "no", "n", "off"]) {
        Ok(false)
    } else {
        Err(Unfit::Malformed)
    }
}

/// The bytes of pairs of hexadecimal digits.
pub(crate) fn hex(digits: &str) -> Result<Vec<u8>, Unfit> {
    let (pairs, []) = digits.as_bytes().as_chunks() else {
        return Err(Unfit::Malformed);
    };
    let digit = |byte: u8| char::from(byte).to_digit(16).ok_or(Unfit::Malformed);
    pairs.iter().map(|&[high, low]| Ok((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// Whether people write this for a missing value. It is NULL only if option `null` says so.
pub(crate) fn suggests_null(text: &str) -> bool {
    is_any_of(text.trim(), &["null", "\\n", "na", "n/a", "#n/a", "none", "nil", "-", "--", "?"])
}

pub(crate) fn is_any_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}
