//! One scalar on its way from a message to a column, or into JSON text.

mod convert;
mod decimal;
mod json_text;
pub(crate) mod literal;
mod logical;

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit, i256};
use uuid::Uuid;

pub(crate) use self::convert::Converted;
pub(crate) use self::decimal::{Numeric, decimal_text, unscaled_value};
pub(crate) use self::json_text::JsonText;
pub(crate) use self::logical::{Logical, ticks_per_second};
use crate::fault::{Decoded, Fault};

/// It borrows from the message, and an optimised build never stores one: see [`Put`].
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Boolean(bool),
    Int8(i8),
    Int16(i16),
    Int32(i32),
    Int64(i64),
    UInt8(u8),
    UInt16(u16),
    UInt32(u32),
    UInt64(u64),
    Float32(f32),
    Float64(f64),
    /// Unscaled, and the scale.
    Decimal128(i128, i8),
    Decimal256(i256, i8),
    /// Known to be UTF-8.
    Text(&'a [u8]),
    Uuid(Uuid),
    Binary(&'a [u8]),
    Date(i32),
    Time(i64, TimeUnit),
    Timestamp {
        ticks: i64,
        unit: TimeUnit,
        zoned: bool,
    },
    Interval(IntervalMonthDayNano),
}

/// Takes values. A column's `put` is inlined where the variant is known, which leaves only the store.
pub(crate) trait Put {
    fn put(&mut self, value: Value) -> Decoded;
}

/// Bytes that are UTF-8.
#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Decoded<&[u8]> {
    // On short text the test for ASCII is much the quicker.
    if bytes.is_ascii() { Ok(bytes) } else { text(bytes).map(str::as_bytes) }
}

#[inline]
pub(crate) fn text(bytes: &[u8]) -> Decoded<&str> {
    str::from_utf8(bytes).map_err(|_| Fault::new("invalid UTF-8"))
}
