//! The values of a column that has no children.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use skein_error::{Error, Result};

use super::budget::Budget;
use super::calendar::Conventions;
use super::column::spread_bits;
use super::corrupt;
use super::input::Input;
use super::integers::{IntegerRuns, Sign};
use super::runs::{BooleanRuns, ByteRuns};
use super::stripe::Stripe;
use super::timestamp::Timestamps;
use crate::proto::StreamKind::{self, Data, DictionaryData, Length, Secondary};

/// The rows of an array that is about to be decoded.
pub(super) struct Slots {
    pub(super) rows: usize,
    pub(super) nulls: Option<NullBuffer>,
}

impl Slots {
    /// How many values the streams must supply.
    pub(super) fn filled(&self) -> usize {
        self.rows - self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// Reads a length for each filled slot. Returns their offsets and their sum.
    pub(super) fn offsets(&self, lengths: &mut IntegerRuns) -> Result<(OffsetBuffer<i32>, usize)> {
        let lengths = self.spread(lengths.take(self.filled())?);
        let total = total_length(lengths.iter().map(|&length| length as u64))?;
        Ok((OffsetBuffer::from_lengths(lengths.into_iter().map(|length| length as usize)), total))
    }

    fn spread<T: Copy + Default>(&self, values: Vec<T>) -> Vec<T> {
        let Some(nulls) = &self.nulls else { return values };
        let mut spread = vec![T::default(); self.rows];
        nulls.valid_indices().zip(values).for_each(|(row, value)| spread[row] = value);
        spread
    }

    fn array<T: ArrowPrimitiveType>(self, values: Vec<T::Native>, data_type: &DataType) -> ArrayRef {
        Arc::new(
            PrimitiveArray::<T>::new(self.spread(values).into(), self.nulls)
                .with_data_type(data_type.clone()),
        )
    }
}

pub(super) struct Values {
    data_type: DataType,
    streams: Streams,
}

enum Streams {
    Booleans(BooleanRuns),
    Bytes(ByteRuns),
    Shorts(IntegerRuns),
    Ints(IntegerRuns),
    Longs(IntegerRuns),
    Floats(Input),
    Doubles(Input),
    Dates(IntegerRuns, Conventions),
    Timestamps(Timestamps, TimeUnit),
    Decimals { digits: Input, scales: IntegerRuns, precision: u8, scale: i8 },
    Strings(Strings),
    Dictionary { entries: ArrayRef, lengths: Vec<usize>, keys: IntegerRuns },
}

impl Values {
    pub(super) fn new(stripe: &Stripe, id: usize, data_type: &DataType) -> Result<Self> {
        let data = || stripe.input(id, Data);
        let signed = |kind| stripe.integers(id, kind, Sign::Signed);
        let streams = match *data_type {
            DataType::Boolean => Streams::Booleans(BooleanRuns::new(data())),
            DataType::Int8 => Streams::Bytes(ByteRuns::new(data())),
            DataType::Int16 => Streams::Shorts(signed(Data)?),
            DataType::Int32 => Streams::Ints(signed(Data)?),
            DataType::Int64 => Streams::Longs(signed(Data)?),
            DataType::Float32 => Streams::Floats(data()),
            DataType::Float64 => Streams::Doubles(data()),
            DataType::Date32 => Streams::Dates(signed(Data)?, stripe.conventions),
            DataType::Timestamp(unit, ref zone) => {
                Streams::Timestamps(Timestamps::new(stripe, id, zone.is_some())?, unit)
            }
            DataType::Decimal128(precision, scale) => {
                Streams::Decimals { digits: data(), scales: signed(Secondary)?, precision, scale }
            }
            DataType::Utf8 | DataType::Binary => match stripe.dictionary_size(id)? {
                None => Streams::Strings(Strings::new(stripe, id, Data)?),
                Some(rows) => {
                    stripe.budget.spend_on_values(rows)?;
                    let entries =
                        Strings::new(stripe, id, DictionaryData)?.take(Slots { rows, nulls: None })?;
                    let lengths = entries.offsets().lengths().collect();
                    let keys = stripe.integers(id, Data, Sign::Unsigned)?;
                    Streams::Dictionary { entries: typed(entries, data_type)?, lengths, keys }
                }
            },
            _ => return Err(Error::internal(format!("type {data_type} has no decoder"))),
        };
        Ok(Self { data_type: data_type.clone(), streams })
    }

    pub(super) fn take(&mut self, slots: Slots, budget: &Budget) -> Result<ArrayRef> {
        let (count, data_type) = (slots.filled(), &self.data_type);
        Ok(match &mut self.streams {
            Streams::Booleans(runs) => {
                Arc::new(BooleanArray::new(spread_bits(runs.take(count)?, &slots), slots.nulls))
            }
            Streams::Bytes(runs) => slots
                .array::<Int8Type>(runs.take(count)?.into_iter().map(u8::cast_signed).collect(), data_type),
            Streams::Shorts(runs) => slots.array::<Int16Type>(narrow(&runs.take(count)?)?, data_type),
            Streams::Ints(runs) => slots.array::<Int32Type>(narrow(&runs.take(count)?)?, data_type),
            Streams::Longs(runs) => slots.array::<Int64Type>(runs.take(count)?, data_type),
            Streams::Floats(input) => {
                slots.array::<Float32Type>(floats(input, count, f32::from_le_bytes)?, data_type)
            }
            Streams::Doubles(input) => {
                slots.array::<Float64Type>(floats(input, count, f64::from_le_bytes)?, data_type)
            }
            Streams::Dates(runs, conventions) => {
                let mut days = narrow::<i32>(&runs.take(count)?)?;
                for day in &mut days {
                    *day = i32::try_from(conventions.gregorian_day((*day).into()))
                        .map_err(|_| out_of_range())?;
                }
                slots.array::<Date32Type>(days, data_type)
            }
            Streams::Timestamps(times, TimeUnit::Microsecond) => {
                slots.array::<TimestampMicrosecondType>(times.take::<1_000>(count)?, data_type)
            }
            Streams::Timestamps(times, _) => {
                slots.array::<TimestampNanosecondType>(times.take::<1>(count)?, data_type)
            }
            Streams::Decimals { digits, scales, precision, scale } => {
                let limit = 10_u128.pow((*precision).into());
                let values = scales.take(count)?.into_iter().map(|stored_scale| {
                    let value = rescale(digits.decimal()?, stored_scale, *scale);
                    value.filter(|value| value.unsigned_abs() < limit).ok_or_else(|| {
                        Error::bad_data(format!("a value does not fit in decimal({precision},{scale})"))
                    })
                });
                slots.array::<Decimal128Type>(values.collect::<Result<_>>()?, data_type)
            }
            Streams::Strings(strings) => typed(strings.take(slots)?, data_type)?,
            Streams::Dictionary { entries, lengths, keys } => {
                let keys = narrow::<u32>(&keys.take(count)?)?;
                if keys.iter().any(|&key| key as usize >= lengths.len()) {
                    return Err(corrupt("A key is not in its dictionary."));
                }
                budget.spend(total_length(keys.iter().map(|&key| lengths[key as usize] as u64))?)?;
                let keys = UInt32Array::new(slots.spread(keys).into(), slots.nulls);
                arrow::compute::take(entries, &keys, None).map_err(corrupt)?
            }
        })
    }
}

/// Strings or binaries, stored end to end.
struct Strings {
    bytes: Input,
    lengths: IntegerRuns,
}

impl Strings {
    fn new(stripe: &Stripe, id: usize, bytes: StreamKind) -> Result<Self> {
        Ok(Self { bytes: stripe.input(id, bytes), lengths: stripe.integers(id, Length, Sign::Unsigned)? })
    }

    fn take(&mut self, slots: Slots) -> Result<BinaryArray> {
        let (offsets, total) = slots.offsets(&mut self.lengths)?;
        let mut bytes = Vec::new();
        self.bytes.copy(total, &mut bytes)?;
        BinaryArray::try_new(offsets, bytes.into(), slots.nulls).map_err(corrupt)
    }
}

fn typed(array: BinaryArray, data_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(Arc::new(array));
    }
    Ok(Arc::new(
        StringArray::try_from_binary(array).map_err(|_| Error::bad_data("a string is not valid UTF-8"))?,
    ))
}

/// The sum of some lengths, which Arrow's offsets must be able to hold.
fn total_length(lengths: impl Iterator<Item = u64>) -> Result<usize> {
    let total = i32::try_from(lengths.fold(0, u64::saturating_add));
    total.map(|total| total as usize).map_err(|_| {
        Error::limit_exceeded("one batch has more than 2 GiB of values")
            .with_detail("The file may be corrupt.")
    })
}

fn narrow<T: TryFrom<i64>>(values: &[i64]) -> Result<Vec<T>> {
    let mut narrowed = Vec::with_capacity(values.len());
    for &value in values {
        narrowed.push(T::try_from(value).map_err(|_| out_of_range())?);
    }
    Ok(narrowed)
}

fn out_of_range() -> Error {
    corrupt("An integer is out of range for its column.")
}

fn floats<T, const N: usize>(
    input: &mut Input,
    count: usize,
    parse: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    let mut bytes = Vec::new();
    input.copy(count.saturating_mul(N), &mut bytes)?;
    Ok(bytes.as_chunks().0.iter().map(|&value| parse(value)).collect())
}

/// Each value has a scale of its own, as Hive drops trailing zeros. Nothing if a digit would be lost.
fn rescale(digits: i128, from: i64, to: i8) -> Option<i128> {
    let to = i64::from(to);
    if from == to || digits == 0 {
        return Some(digits);
    }
    let factor = 10_i128.checked_pow(from.abs_diff(to).try_into().ok()?)?;
    if from < to { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
}
