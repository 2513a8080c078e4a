//! A column as PostgreSQL would send its values, in text or binary.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrowPrimitiveType, AsArray, LargeBinaryArray, LargeBinaryBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNanoType, TimeUnit,
};
use arrow::error::ArrowError;
use bytes::BufMut;
use skein_api::Error;
use skein_runtime::{PgScalar, PgType};

use super::failure::{Answer, Failure};
use super::numbers::{float_text, numeric_binary};
use super::results::put_value;
use super::times::{self, Interval};
use crate::values::{Members, text};

type Cells = Result<LargeBinaryArray, ArrowError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Text = 0,
    Binary = 1,
}

impl Format {
    pub(super) fn all(codes: &[i16]) -> Answer<Vec<Self>> {
        let format = |code: &i16| match code {
            0 => Ok(Self::Text),
            1 => Ok(Self::Binary),
            _ => Err(Failure::new("08P01", Error::invalid(format!("format code {code} is not known")))),
        };
        codes.iter().map(format).collect()
    }

    /// A client gives none for text, one for all, or one for each.
    pub(super) fn for_each(given: &[Self], count: usize) -> Answer<Vec<Self>> {
        match given {
            [] | [_] => Ok(vec![given.first().copied().unwrap_or(Self::Text); count]),
            _ if given.len() == count => Ok(given.to_vec()),
            _ => {
                let error = Error::invalid(format!("{} formats were given for {count} values", given.len()));
                Err(Failure::new("08P01", error))
            }
        }
    }
}

/// `zone` is the session's.
pub(super) fn cells(array: &dyn Array, format: Format, zone: &str) -> Cells {
    use Format::{Binary, Text};
    let of = PgType::of(array.data_type());
    match array.data_type() {
        DataType::Dictionary(_, values) => return cells(&cast(array, values)?, format, zone),
        DataType::RunEndEncoded(_, values) => return cells(&cast(array, values.data_type())?, format, zone),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
            if of.is_array =>
        {
            return arrays(&cast(array, &DataType::LargeList(Arc::clone(item)))?, of.scalar, format, zone);
        }
        _ => {}
    }
    match (of.scalar, format) {
        (PgScalar::Text | PgScalar::Json, _)
        | (PgScalar::Int2 | PgScalar::Int4 | PgScalar::Int8 | PgScalar::Numeric | PgScalar::Bytea, Text) => {
            text(array).map(LargeBinaryArray::from)
        }
        (PgScalar::Bytea, Binary) => Ok(cast(array, &DataType::LargeBinary)?.as_binary().clone()),
        (PgScalar::Bool, Text) => each(array.as_boolean(), |it| Some(if it { "t" } else { "f" })),
        (PgScalar::Bool, Binary) => each(array.as_boolean(), |it| Some([u8::from(it)])),
        (PgScalar::Int2, Binary) => each_as::<Int16Type, _>(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Int4, Binary) => each_as::<Int32Type, _>(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Int8, Binary) => each_as::<Int64Type, _>(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Float4, Binary) => each_as::<Float32Type, _>(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Float8, Binary) => each_as::<Float64Type, _>(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Float4, Text) => each_as::<Float32Type, _>(array, |it| Some(float_text(it, f32::DIGITS))),
        (PgScalar::Float8, Text) => each_as::<Float64Type, _>(array, |it| Some(float_text(it, f64::DIGITS))),
        (PgScalar::Numeric, Binary) => each(&text(array)?, |it| Some(numeric_binary(it))),
        (PgScalar::Date, Text) => each_as::<Date32Type, _>(array, times::date_text),
        (PgScalar::Date, Binary) => {
            each_as::<Date32Type, _>(array, |days| days.checked_sub(times::EPOCH_DAYS).map(i32::to_be_bytes))
        }
        (PgScalar::Time, Text) => each_in_micros(array, |it| Some(times::clock_text(it.unsigned_abs()))),
        (PgScalar::Time, Binary) => each_in_micros(array, |it| Some(it.to_be_bytes())),
        (PgScalar::Timestamp, Text) => each_in_micros(array, |it| times::timestamp_text(it, None)),
        (PgScalar::Timestamptz, Text) => {
            let zone: Tz = zone.parse()?;
            each_in_micros(array, |it| times::timestamp_text(it, Some(zone)))
        }
        (PgScalar::Timestamp | PgScalar::Timestamptz, Binary) => {
            each_in_micros(array, |it| it.checked_sub(times::EPOCH_MICROS).map(i64::to_be_bytes))
        }
        (PgScalar::Interval, _) => intervals(array, format),
    }
}

fn intervals(array: &dyn Array, format: Format) -> Cells {
    let encode = |interval: Interval| match format {
        Format::Text => Some(interval.text().into_bytes()),
        Format::Binary => Some(interval.binary()),
    };
    match array.data_type() {
        DataType::Duration(_) => {
            each_in_micros(array, |micros| encode(Interval { months: 0, days: 0, micros }))
        }
        _ => each_as::<IntervalMonthDayNanoType, _>(array, |it| {
            encode(Interval { months: it.months, days: it.days, micros: it.nanoseconds / 1000 })
        }),
    }
}

fn arrays(array: &dyn Array, item: PgScalar, format: Format, zone: &str) -> Cells {
    let list = array.as_list::<i64>();
    let members = Members(list.value_offsets());
    let items = cells(&members.within(list.values()), format, zone)?;
    let rows = (0..list.len()).map(|row| list.is_valid(row).then(|| members.of(row)));
    each(rows, |row| {
        let mut out = Vec::new();
        if format == Format::Binary {
            let has_null = row.clone().any(|index| items.is_null(index));
            let header = [i32::from(!row.is_empty()), i32::from(has_null), item as i32, row.len() as i32, 1];
            // An empty array has no dimension, so neither a length nor a first index.
            header[..if row.is_empty() { 3 } else { 5 }].iter().for_each(|number| out.put_i32(*number));
            row.for_each(|index| put_value(&items, index, &mut out));
        } else {
            put_array_text(row.map(|index| items.is_valid(index).then(|| items.value(index))), &mut out);
        }
        Some(out)
    })
}

pub(super) fn put_array_text(items: impl Iterator<Item = Option<impl AsRef<[u8]>>>, out: &mut Vec<u8>) {
    let is_special = |byte: &u8| b"{},\"\\ \t\n\r\x0b\x0c".contains(byte);
    out.push(b'{');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        match item.as_ref().map(AsRef::as_ref) {
            None => out.extend(b"NULL"),
            Some(item)
                if item.is_empty() || item.eq_ignore_ascii_case(b"NULL") || item.iter().any(is_special) =>
            {
                out.push(b'"');
                for byte in item {
                    out.extend(b"\"\\".contains(byte).then_some(b'\\'));
                    out.push(*byte);
                }
                out.push(b'"');
            }
            Some(item) => out.extend(item),
        }
    }
    out.push(b'}');
}

/// Nanoseconds are cut off, since PostgreSQL has none.
fn each_in_micros<Cell: AsRef<[u8]>>(array: &dyn Array, encode: impl Fn(i64) -> Option<Cell>) -> Cells {
    let unit = match array.data_type() {
        DataType::Time32(_) => {
            return each_in_micros(&cast(array, &DataType::Time64(TimeUnit::Microsecond))?, encode);
        }
        DataType::Time64(unit) | DataType::Timestamp(unit, _) | DataType::Duration(unit) => *unit,
        other => return Err(ArrowError::CastError(format!("{other} is not a time"))),
    };
    each_as::<Int64Type, _>(array, |ticks| {
        encode(match unit {
            TimeUnit::Second => ticks.checked_mul(1_000_000)?,
            TimeUnit::Millisecond => ticks.checked_mul(1000)?,
            TimeUnit::Microsecond => ticks,
            TimeUnit::Nanosecond => ticks.div_euclid(1000),
        })
    })
}

fn each_as<T: ArrowPrimitiveType, Cell: AsRef<[u8]>>(
    array: &dyn Array,
    encode: impl Fn(T::Native) -> Option<Cell>,
) -> Cells {
    each(cast(array, &T::DATA_TYPE)?.as_primitive::<T>(), encode)
}

/// `encode` gives `None` for a value that PostgreSQL's type cannot hold.
fn each<T, Cell: AsRef<[u8]>>(
    values: impl IntoIterator<Item = Option<T>>,
    encode: impl Fn(T) -> Option<Cell>,
) -> Cells {
    let out_of_range = || ArrowError::CastError("a date or time is out of range".to_owned());
    let mut cells = LargeBinaryBuilder::new();
    for value in values {
        cells.append_option(value.map(|value| encode(value).ok_or_else(out_of_range)).transpose()?);
    }
    Ok(cells.finish())
}

/// Fails where Arrow's usual cast would give NULL.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<Arc<dyn Array>, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}
