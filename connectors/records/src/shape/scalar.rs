//! The types of columns that have no parts.

use std::fmt;

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};

use crate::SQL_TYPE_KEY;
use crate::value::Numeric;

/// The unit of a time or a timestamp is the microsecond or the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Null,
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    Decimal(Numeric),
    Text,
    Uuid,
    Json,
    Binary,
    Date,
    Time(TimeUnit),
    Timestamp { unit: TimeUnit, zoned: bool },
    Interval,
}

impl Scalar {
    pub(crate) fn of_declared(field: &Field) -> Option<Self> {
        Some(match *field.data_type() {
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::Int8,
            DataType::Int16 => Self::Int16,
            DataType::Int32 => Self::Int32,
            DataType::Int64 => Self::Int64,
            DataType::UInt8 => Self::UInt8,
            DataType::UInt16 => Self::UInt16,
            DataType::UInt32 => Self::UInt32,
            DataType::UInt64 => Self::UInt64,
            DataType::Float32 => Self::Float32,
            DataType::Float64 => Self::Float64,
            DataType::Decimal128(precision @ 1..=38, scale)
            | DataType::Decimal256(precision @ 39.., scale) => {
                Self::Decimal(Numeric::new(precision.into(), scale.into())?)
            }
            DataType::Utf8 => match field.metadata().get(SQL_TYPE_KEY).map(String::as_str) {
                Some("JSON") => Self::Json,
                Some("UUID") => Self::Uuid,
                _ => Self::Text,
            },
            DataType::Binary => Self::Binary,
            DataType::Date32 => Self::Date,
            DataType::Time64(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond)) => Self::Time(unit),
            DataType::Timestamp(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond), ref zone) => {
                match zone.as_deref() {
                    None => Self::Timestamp { unit, zoned: false },
                    Some("UTC" | "+00:00") => Self::Timestamp { unit, zoned: true },
                    Some(_) => return None,
                }
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => Self::Interval,
            _ => return None,
        })
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal(numeric) => numeric.data_type(),
            Self::Text | Self::Uuid | Self::Json => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time(unit) => DataType::Time64(unit),
            Self::Timestamp { unit, zoned } => DataType::Timestamp(unit, zoned.then(|| "UTC".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        }
    }

    /// Its name in SQL, where Arrow's type does not tell.
    pub(crate) fn sql_type(self) -> Option<&'static str> {
        match self {
            Self::Json => Some("JSON"),
            Self::Uuid => Some("UUID"),
            _ => None,
        }
    }

    /// The narrowest type for the values of both, among those that schemas give.
    pub(crate) fn widen(self, other: Self) -> Option<Self> {
        self.widen_to(other).or_else(|| other.widen_to(self))
    }

    fn widen_to(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self,
            (Self::Null, _)
            | (Self::Int32, Self::Int64)
            | (Self::Uuid, Self::Text)
            | (Self::Text, Self::Binary) => other,
            (Self::Int32 | Self::Int64 | Self::UInt64 | Self::Float32, Self::Float32 | Self::Float64) => {
                Self::Float64
            }
            (Self::Time(one), Self::Time(another)) => Self::Time(one.max(another)),
            (Self::Timestamp { unit, zoned }, Self::Timestamp { unit: other_unit, zoned: other_zoned }) => {
                Self::Timestamp { unit: unit.max(other_unit), zoned: zoned || other_zoned }
            }
            (_, Self::UInt64 | Self::Decimal(_)) => Self::Decimal(self.exact()?.widen(other.exact()?)?),
            _ => return None,
        })
    }

    fn exact(self) -> Option<Numeric> {
        match self {
            Self::Int32 => Numeric::new(10, 0),
            Self::Int64 => Numeric::new(19, 0),
            Self::UInt64 => Numeric::new(20, 0),
            Self::Decimal(numeric) => Some(numeric),
            _ => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "BOOL",
            Self::Int8 => "TINYINT",
            Self::Int16 => "SMALLINT",
            Self::Int32 => "INT",
            Self::Int64 => "BIGINT",
            Self::UInt8 => "TINYINT UNSIGNED",
            Self::UInt16 => "SMALLINT UNSIGNED",
            Self::UInt32 => "INT UNSIGNED",
            Self::UInt64 => "BIGINT UNSIGNED",
            Self::Float32 => "FLOAT",
            Self::Float64 => "DOUBLE",
            Self::Decimal(Numeric { precision, scale }) => return write!(f, "NUMERIC({precision}, {scale})"),
            Self::Text => "TEXT",
            Self::Uuid => "UUID",
            Self::Json => "JSON",
            Self::Binary => "BYTEA",
            Self::Date => "DATE",
            Self::Time(_) => "TIME",
            Self::Timestamp { zoned: false, .. } => "TIMESTAMP",
            Self::Timestamp { zoned: true, .. } => "TIMESTAMPTZ",
            Self::Interval => "INTERVAL",
        })
    }
}
