//! The binary format of `COPY`, in which a server sends one row in each message.

use arrow::datatypes::IntervalMonthDayNano;
use skein_api::{Error, Result};
use tokio_postgres::types::{Kind, Type};

use crate::values::{Decimals, Decoder, Fault, INFINITE, MICROS_IN_DAY, OUT_OF_RANGE, Values};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
const TRAILER: &[u8] = b"\xff\xff";
/// From 1970 to PostgreSQL's own epoch, 2000.
const EPOCH_DAYS: i32 = 10_957;

pub(super) fn check_types(sent: &[tokio_postgres::Column], wanted: &[Decoder]) -> Result<()> {
    match sent.iter().zip(wanted).find(|(sent, wanted)| !is_decoded_as(sent.type_(), &wanted.values)) {
        Some((_, changed)) => {
            Err(Error::conflict(format!("column {:?} changed its type during the statement", changed.name()))
                .with_hint("Run it again."))
        }
        None => Ok(()),
    }
}

fn is_decoded_as(sent: &Type, values: &Values) -> bool {
    match (values, sent.kind()) {
        (_, Kind::Domain(base)) => is_decoded_as(base, values),
        (Values::List { items, .. }, Kind::Array(item)) => is_decoded_as(item, items),
        _ => matches!(
            (values, sent),
            (Values::Boolean(_), &Type::BOOL)
                | (Values::Integer(_), &Type::INT2 | &Type::INT4 | &Type::INT8)
                | (Values::Float(_), &Type::FLOAT4 | &Type::FLOAT8)
                | (Values::Decimal(_), &Type::NUMERIC)
                | (Values::Text(_), &Type::TEXT | &Type::VARCHAR)
                | (Values::Bytes(_), &Type::BYTEA)
                | (Values::Date(_), &Type::DATE)
                | (Values::Time(_), &Type::TIME)
                | (Values::Timestamp(..), &Type::TIMESTAMP | &Type::TIMESTAMPTZ)
                | (Values::Interval(_), &Type::INTERVAL)
        ),
    }
}

/// Finds the rows between the header and the trailer.
#[derive(Default)]
pub(super) struct Copy {
    has_begun: bool,
    has_ended: bool,
}

impl Copy {
    pub(super) fn row<'a>(&mut self, message: &'a [u8]) -> Result<Option<&'a [u8]>> {
        let after_header = || {
            let mut rest = Input(message.strip_prefix(SIGNATURE)?);
            rest.int().and_then(|_flags| rest.value()).ok().map(|_extension| rest.0)
        };
        let row = if self.has_begun { message } else { after_header().ok_or_else(damaged)? };
        (self.has_begun, self.has_ended) = (true, row == TRAILER);
        Ok(Some(row).filter(|row| !self.has_ended && !row.is_empty()))
    }

    pub(super) fn finish(&self) -> Result<()> {
        if self.has_ended { Ok(()) } else { Err(damaged()) }
    }
}

fn damaged() -> Error {
    Error::bad_data("the server's rows are not in the binary format of PostgreSQL's COPY")
}

pub(super) fn row(bytes: &[u8], columns: &mut [Decoder]) -> Result<usize> {
    let mut input = Input(bytes);
    let count = input.take().map(u16::from_be_bytes).map_err(|_| damaged())?;
    // A query for no column selects a constant.
    if usize::from(count) != columns.len().max(1) {
        return Err(damaged());
    }
    for column in columns {
        column.push(|values| push(values, input.value()?))?;
    }
    Ok(bytes.len())
}

fn push(values: &mut Values, bytes: Option<&[u8]>) -> Result<(), Fault> {
    let Some(bytes) = bytes else {
        values.push_null();
        return Ok(());
    };
    let mut input = Input(bytes);
    match values {
        Values::Boolean(values) => values.append_value(input.take()? != [0]),
        Values::Integer(values) => values.append_value(match bytes.len() {
            2 => input.short()?.into(),
            4 => input.int()?.into(),
            _ => input.long()?,
        }),
        Values::Float(values) => {
            let number = match bytes.len() {
                4 => f32::from_be_bytes(input.take()?).into(),
                _ => f64::from_be_bytes(input.take()?),
            };
            // To PostgreSQL every NaN is the same, whatever its sign.
            values.append_value(if number.is_nan() { f64::NAN } else { number });
        }
        Values::Decimal(values) => numeric(values, input)?,
        Values::Text(values) | Values::Bytes(values) => values.append_value(bytes),
        Values::Date(values) => values.append_value(match input.int()? {
            i32::MIN | i32::MAX => return Err(INFINITE),
            days => days.checked_add(EPOCH_DAYS).ok_or(OUT_OF_RANGE)?,
        }),
        Values::Time(values) => values.append_value(match input.long()? {
            micros @ 0..MICROS_IN_DAY => micros,
            _ => return Err(Fault::Unfit("is not a time of day")),
        }),
        Values::Timestamp(values, _) => values.append_value(match input.long()? {
            i64::MIN | i64::MAX => return Err(INFINITE),
            micros => micros.checked_add(i64::from(EPOCH_DAYS) * MICROS_IN_DAY).ok_or(OUT_OF_RANGE)?,
        }),
        Values::Interval(values) => values.append_value(match (input.long()?, input.int()?, input.int()?) {
            (i64::MIN, i32::MIN, i32::MIN) | (i64::MAX, i32::MAX, i32::MAX) => return Err(INFINITE),
            (micros, days, months) => {
                IntervalMonthDayNano::new(months, days, micros.checked_mul(1000).ok_or(OUT_OF_RANGE)?)
            }
        }),
        Values::List { lengths, nulls, items } => {
            lengths.push(array(items, input)?);
            nulls.append_non_null();
        }
    }
    Ok(())
}

/// A `numeric` is some digits in base 10,000, the first of which has the given weight.
fn numeric(values: &mut Decimals, mut input: Input) -> Result<(), Fault> {
    let (count, weight) = (u16::from_be_bytes(input.take()?), input.short()?);
    let is_negative = match u16::from_be_bytes(input.take()?) {
        0 => false,
        0x4000 => true,
        0xc000 => return Err(Fault::Unfit("is NaN")),
        _ => return Err(INFINITE),
    };
    let (_display_scale, (groups, _)) = (input.short()?, input.0.as_chunks());
    if groups.len() != usize::from(count) {
        return Err(Fault::Damaged);
    }
    let groups = groups.iter().copied().map(u16::from_be_bytes);
    let exponent = 4 * (i32::from(weight) + 1 - i32::from(count));
    if count <= 4 {
        let size = groups.fold(0, |size, group| size * 10_000 + u64::from(group));
        return values.push_small(is_negative, size, exponent);
    }
    let digits = groups.flat_map(|group| [1000, 100, 10, 1].map(|place| b'0' + (group / place % 10) as u8));
    values.push_digits(is_negative, &Vec::from_iter(digits), exponent)
}

/// Returns how many items it had.
fn array(items: &mut Values, mut input: Input) -> Result<usize, Fault> {
    let (dimensions, _has_nulls, _item_type) = (input.int()?, input.int()?, input.int()?);
    let (length, _lower_bound) = match dimensions {
        0 => return Ok(0),
        1 => (usize::try_from(input.int()?).map_err(|_| Fault::Damaged)?, input.int()?),
        _ => return Err(Fault::Unfit("is an array of more than one dimension")),
    };
    (0..length).try_for_each(|_| push(items, input.value()?)).map(|()| length)
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Fault::Damaged)?;
        self.0 = rest;
        Ok(*first)
    }

    fn short(&mut self) -> Result<i16, Fault> {
        self.take().map(i16::from_be_bytes)
    }

    fn int(&mut self) -> Result<i32, Fault> {
        self.take().map(i32::from_be_bytes)
    }

    fn long(&mut self) -> Result<i64, Fault> {
        self.take().map(i64::from_be_bytes)
    }

    /// Bytes after their length, which is negative for NULL.
    fn value(&mut self) -> Result<Option<&'a [u8]>, Fault> {
        let Ok(length) = usize::try_from(self.int()?) else { return Ok(None) };
        self.0.split_off(..length).map(Some).ok_or(Fault::Damaged)
    }
}
