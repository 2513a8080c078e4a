//! Arrays to the streams of one column and its descendants.

use std::mem::{discriminant, take};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, GenericByteArray};
use arrow::compute::filter;
use arrow::datatypes::{
    ArrowPrimitiveType, ByteArrayType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use skein_error::{Error, Result};

use super::statistics::Statistics;
use super::{runs, timestamp, types};
use crate::NANOS_PER_SECOND;
use crate::proto::StreamKind;

/// What one column adds to a stripe, before compression.
pub(super) struct StripeColumn {
    pub(super) streams: Vec<(StreamKind, Vec<u8>)>,
    pub(super) statistics: Statistics,
}

pub(super) struct ColumnEncoder {
    /// The top-level column that this is or lies in, for errors.
    name: String,
    data_type: DataType,
    /// Bits are encoded only when the stripe ends, since a batch may end in the middle of a byte.
    present: BooleanBufferBuilder,
    booleans: BooleanBufferBuilder,
    data: Vec<u8>,
    lengths: Vec<u8>,
    secondary: Vec<u8>,
    statistics: Statistics,
    children: Vec<ColumnEncoder>,
}

impl ColumnEncoder {
    /// The root has no name. [`types::flatten`] must have accepted the type.
    pub(super) fn new(data_type: &DataType, name: Option<&str>) -> Self {
        let children = types::children(data_type).iter();
        Self {
            name: name.unwrap_or_default().into(),
            data_type: data_type.clone(),
            present: BooleanBufferBuilder::new(0),
            booleans: BooleanBufferBuilder::new(0),
            data: Vec::new(),
            lengths: Vec::new(),
            secondary: Vec::new(),
            statistics: Statistics::default(),
            children: children
                .map(|child| Self::new(child.data_type(), name.or(Some(child.name()))))
                .collect(),
        }
    }

    pub(super) fn write(&mut self, array: &dyn Array) -> Result<()> {
        if !self.accepts(array.data_type()) {
            return Err(self.failure(Error::internal(format!("a batch has type {}", array.data_type()))));
        }
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.present.append_n(array.len(), true);
            return self.write_values(array);
        };
        self.present.append_buffer(nulls.inner());
        self.statistics.has_null = true;
        // ORC stores nothing for a NULL, here or in any child. Filtering drops whatever Arrow has there.
        let values = filter(array, &BooleanArray::new(nulls.inner().clone(), None));
        self.write_values(&values.map_err(|error| self.failure(Error::internal(error.to_string())))?)
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        let bits = self.present.len() + self.booleans.len();
        let own = bits / 8 + self.data.len() + self.lengths.len() + self.secondary.len();
        own + self.children.iter().map(Self::buffered_bytes).sum::<usize>()
    }

    /// Moves out this column and then its descendants, which is the order of their ids.
    pub(super) fn take_stripe(&mut self, columns: &mut Vec<StripeColumn>) {
        use StreamKind::{Data, Length, Present, Secondary};

        let (data, lengths, secondary) =
            (take(&mut self.data), take(&mut self.lengths), take(&mut self.secondary));
        // Apache's readers want each of a type's streams to be listed, even when it is empty.
        let mut streams = match self.data_type {
            DataType::Struct(_) => vec![],
            DataType::List(_) | DataType::Map(..) => vec![(Length, lengths)],
            DataType::Boolean => vec![(Data, runs::booleans(self.booleans.finish().values()))],
            DataType::Utf8 | DataType::Binary => vec![(Data, data), (Length, lengths)],
            DataType::Decimal128(..) | DataType::Timestamp(..) => vec![(Data, data), (Secondary, secondary)],
            _ => vec![(Data, data)],
        };
        let present = self.present.finish();
        if self.statistics.has_null {
            streams.insert(0, (Present, runs::booleans(present.values())));
        }
        columns.push(StripeColumn { streams, statistics: take(&mut self.statistics) });
        self.children.iter_mut().for_each(|child| child.take_stripe(columns));
    }

    /// The names and nullability of nested fields do not matter. Each child checks its own type.
    fn accepts(&self, given: &DataType) -> bool {
        if given.is_nested() {
            discriminant(given) == discriminant(&self.data_type)
                && types::children(given).len() == self.children.len()
        } else {
            *given == self.data_type
        }
    }

    /// Writes an array that has no NULLs of its own.
    fn write_values(&mut self, array: &dyn Array) -> Result<()> {
        self.statistics.values += array.len() as u64;
        match self.data_type {
            DataType::Boolean => {
                self.booleans.append_buffer(array.as_boolean().values());
                self.statistics.sum += array.as_boolean().true_count() as u64;
            }
            DataType::Int8 => {
                let values = array.as_primitive::<Int8Type>().values();
                self.statistics.see_integers(values);
                runs::bytes(values.inner(), &mut self.data);
            }
            DataType::Int16 => self.write_integers(values::<Int16Type>(array)),
            DataType::Int32 => self.write_integers(values::<Int32Type>(array)),
            DataType::Int64 => self.write_integers(values::<Int64Type>(array)),
            DataType::Date32 => self.write_integers(values::<Date32Type>(array)),
            DataType::Float32 => self.write_floats(values::<Float32Type>(array), f32::to_le_bytes),
            DataType::Float64 => self.write_floats(values::<Float64Type>(array), f64::to_le_bytes),
            DataType::Binary => self.write_bytes(array.as_binary::<i32>()),
            DataType::Utf8 => {
                self.statistics.see_strings(array.as_string());
                self.write_bytes(array.as_string::<i32>());
            }
            DataType::Decimal128(precision, scale) => self.write_decimals(array, precision, scale)?,
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.write_timestamps::<1_000_000>(values::<TimestampMicrosecondType>(array))?;
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                self.write_timestamps::<NANOS_PER_SECOND>(values::<TimestampNanosecondType>(array))?;
            }
            DataType::Struct(_) => self.write_children(array.as_struct().columns(), 0, array.len())?,
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                let (start, count) = self.write_lengths(list.offsets());
                self.write_children(std::slice::from_ref(list.values()), start, count)?;
            }
            DataType::Map(..) => {
                let (start, count) = self.write_lengths(array.as_map().offsets());
                self.write_children(array.as_map().entries().columns(), start, count)?;
            }
            ref other => return Err(self.failure(Error::internal(format!("type {other} has no encoder")))),
        }
        Ok(())
    }

    fn write_integers<T: Copy + Ord + Into<i64> + Into<i128>>(&mut self, values: &[T]) {
        self.statistics.see_integers(values);
        runs::signed(values, &mut self.data);
    }

    fn write_floats<T: Copy + Into<f64>, const N: usize>(
        &mut self,
        values: &[T],
        bytes: impl Fn(T) -> [u8; N],
    ) {
        self.statistics.see_floats(values);
        self.data.extend(values.iter().flat_map(|&value| bytes(value)));
    }

    fn write_bytes<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) {
        let (start, count) = self.write_lengths(array.offsets());
        self.data.extend_from_slice(&array.value_data()[start..start + count]);
        self.statistics.sum += count as u64;
    }

    fn write_decimals(&mut self, array: &dyn Array, precision: u8, scale: i8) -> Result<()> {
        let values = values::<Decimal128Type>(array);
        let limit = 10_u128.pow(precision.into());
        if values.iter().any(|value| value.unsigned_abs() >= limit) {
            return Err(self.failure(Error::invalid(format!("a decimal has more than {precision} digits"))));
        }
        self.statistics.see_integers(values);
        values.iter().for_each(|&value| runs::decimal(value, &mut self.data));
        runs::signed(&vec![scale; values.len()], &mut self.secondary);
        Ok(())
    }

    fn write_timestamps<const PER_SECOND: i64>(&mut self, values: &[i64]) -> Result<()> {
        let nanos_per_unit = NANOS_PER_SECOND / PER_SECOND;
        let stored = values.iter().map(|value| {
            timestamp::encode(value.div_euclid(PER_SECOND), value.rem_euclid(PER_SECOND) * nanos_per_unit)
        });
        let (seconds, nanos): (Vec<_>, Vec<_>) = stored.unzip();
        let extremes = values.iter().min().into_iter().chain(values.iter().max());
        let extremes: Vec<_> =
            extremes.map(|&value| i128::from(value) * i128::from(nanos_per_unit)).collect();
        self.statistics.see_integers(&extremes);
        runs::signed(&seconds, &mut self.data);
        runs::unsigned(&nanos, &mut self.secondary);
        Ok(())
    }

    /// Returns the start and the length of the span that the offsets cover.
    fn write_lengths(&mut self, offsets: &[i32]) -> (usize, usize) {
        let lengths: Vec<i32> = offsets.windows(2).map(|pair| pair[1] - pair[0]).collect();
        runs::unsigned(&lengths, &mut self.lengths);
        (offsets[0] as usize, (offsets[lengths.len()] - offsets[0]) as usize)
    }

    fn write_children(&mut self, arrays: &[ArrayRef], start: usize, count: usize) -> Result<()> {
        self.children
            .iter_mut()
            .zip(arrays)
            .try_for_each(|(child, array)| child.write(&array.slice(start, count)))
    }

    fn failure(&self, cause: Error) -> Error {
        cause.context(format!("could not write column {:?} to ORC", self.name))
    }
}

fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
    array.as_primitive::<T>().values()
}
