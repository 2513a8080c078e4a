//! Which JSON values fit each column type.

use std::str::FromStr;

use arrow::datatypes::{DataType, Decimal128Type, DecimalType, TimeUnit};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::object::Object;
use super::scanner::Scanner;
use super::{Scratch, literal};
use crate::columns::{Discard, Sink, Slots, wanted_item};
use crate::fault::{Decoded, Fault};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Reads one value into a column.
pub(super) enum Node {
    Scalar(Scalar),
    List { item: Box<Node>, footprint: usize },
    Struct(Box<Object>),
}

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Boolean,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Decimal { precision: u8, scale: i8 },
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
}

impl Node {
    pub(super) fn compile(declared: &DataType, wanted: Option<&DataType>) -> Option<Self> {
        Some(match declared {
            DataType::List(item) => Self::List {
                item: Self::compile(item.data_type(), wanted_item(wanted))?.into(),
                footprint: footprint(item.data_type()),
            },
            DataType::Struct(fields) => {
                Self::Struct(Object::compile(fields, &Slots::of(wanted)).ok()?.into())
            }
            _ => Self::Scalar(Scalar::of(declared)?),
        })
    }

    pub(super) fn read(
        &mut self,
        scanner: &mut Scanner,
        scratch: &mut Scratch,
        sink: &mut impl Sink,
    ) -> Decoded {
        if scanner.keyword("null") {
            sink.push_null();
            return Ok(());
        }
        match self {
            Self::Scalar(scalar) => scalar.read(scanner, scratch, sink),
            Self::Struct(object) => object.read(scanner, scratch, sink),
            Self::List { item, footprint } => {
                scanner.array(|scanner, index| {
                    scratch.budget.spend(*footprint)?;
                    match sink.field(Some(0)) {
                        Some(items) => item.read(scanner, scratch, items),
                        None => item.read(scanner, scratch, &mut Discard),
                    }
                    .map_err(|fault| fault.in_item(index))
                })?;
                sink.end_list()
            }
        }
    }
}

impl Scalar {
    pub(super) fn of(data_type: &DataType) -> Option<Self> {
        Some(match *data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Int16 => Self::Int16,
            DataType::Int32 => Self::Int32,
            DataType::Int64 => Self::Int64,
            DataType::Float32 => Self::Float32,
            DataType::Float64 => Self::Float64,
            DataType::Decimal128(precision @ 1..=38, scale) => Self::Decimal { precision, scale },
            DataType::Utf8 => Self::Text,
            DataType::Binary => Self::Binary,
            DataType::Date32 => Self::Date,
            DataType::Time64(TimeUnit::Microsecond) => Self::Time,
            DataType::Timestamp(TimeUnit::Microsecond, ref zone) => match zone.as_deref() {
                None | Some("UTC" | "+00:00") => Self::Timestamp,
                Some(_) => return None,
            },
            _ => return None,
        })
    }

    #[inline]
    fn read(self, scanner: &mut Scanner, scratch: &mut Scratch, sink: &mut impl Sink) -> Decoded {
        let (text, is_string) = match scanner.peek() {
            Some(b'"') => (scanner.string()?.text(&mut scratch.text)?, true),
            Some(b'-' | b'0'..=b'9') => (scanner.number()?, false),
            _ => (scanner.any()?, false),
        };
        let pushed = match (self, is_string) {
            (Self::Text, _) => return sink.push_bytes(text.as_bytes()),
            (Self::Boolean, false) => text.parse().ok().map(|value| sink.push_boolean(value)),
            (Self::Int16, false) => integer::<i16>(text).map(|value| sink.push(value)),
            (Self::Int32, false) => integer::<i32>(text).map(|value| sink.push(value)),
            (Self::Int64, false) => integer::<i64>(text).map(|value| sink.push(value)),
            (Self::Float32, _) => float::<f32>(text, is_string).map(|value| sink.push(value)),
            (Self::Float64, _) => float::<f64>(text, is_string).map(|value| sink.push(value)),
            (Self::Decimal { precision, scale }, _) => literal::scaled(text, scale)
                .filter(|&value| Decimal128Type::is_valid_decimal_precision(value, precision))
                .map(|value| sink.push(value)),
            (Self::Binary, true) => {
                scratch.bytes.clear();
                BASE64.decode_vec(text, &mut scratch.bytes).map_err(|_| self.misfit())?;
                return sink.push_bytes(&scratch.bytes);
            }
            (Self::Date, true) => literal::date(text).map(|value| sink.push(value)),
            (Self::Time, true) => literal::time(text).map(|value| sink.push(value)),
            (Self::Timestamp, true) => literal::timestamp(text).map(|value| sink.push(value)),
            _ => None,
        };
        pushed.ok_or_else(|| self.misfit())
    }

    #[cold]
    fn misfit(self) -> Fault {
        Fault::new(match self {
            Self::Boolean => "expected true or false",
            Self::Int16 => "expected an integer that fits SMALLINT",
            Self::Int32 => "expected an integer that fits INT",
            Self::Int64 => "expected an integer that fits BIGINT",
            Self::Float32 => "expected a number that fits FLOAT",
            Self::Float64 => "expected a number that fits DOUBLE",
            Self::Decimal { precision, scale } => {
                return Fault::new(format!("expected a number that fits NUMERIC({precision}, {scale})"));
            }
            Self::Text => "expected text",
            Self::Binary => "expected a base64 string",
            Self::Date => "expected an ISO 8601 date",
            Self::Time => "expected an ISO 8601 time no finer than a microsecond",
            Self::Timestamp => "expected an ISO 8601 timestamp no finer than a microsecond",
        })
    }
}

/// The bytes that even a NULL of this type takes.
fn footprint(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => {
            1 + fields.iter().map(|field| footprint(field.data_type())).sum::<usize>()
        }
        other => other.primitive_width().unwrap_or(size_of::<i32>()),
    }
}

/// `1.0` and `1e3` are integers too.
#[inline]
fn integer<T: FromStr + TryFrom<i128>>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| literal::scaled(text, 0)?.try_into().ok())
}

/// What JSON has no number for is written as a string.
#[inline]
fn float<T: FromStr + Copy + Into<f64>>(text: &str, is_string: bool) -> Option<T> {
    let value: T = text.parse().ok()?;
    let fits =
        if is_string { matches!(text, "NaN" | "Infinity" | "-Infinity") } else { value.into().is_finite() };
    fits.then_some(value)
}
