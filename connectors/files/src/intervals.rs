//! Intervals, which Parquet and ORC cannot hold: Parquet's own have no sign, and nothing finer than
//! milliseconds.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray, StringArray, make_array,
};
use arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use arrow::error::ArrowError;
use skein_api::{Error, Result};
use skein_text::{parse_interval, spell_interval};

use crate::nested::{children, with_children, with_type};

const WIDTH: i32 = 16;

#[derive(Clone, Copy)]
pub(crate) enum Intervals {
    /// For our own tables: months, days and nanoseconds, each signed and little-endian.
    AsBytes,
    /// For other readers.
    AsText,
}

impl Intervals {
    /// The field with each interval in it, at any depth, as it is stored.
    pub(crate) fn stored_field(self, field: &FieldRef) -> FieldRef {
        with_type(field, self.stored_type(field.data_type()))
    }

    fn stored_type(self, data_type: &DataType) -> DataType {
        match (data_type, self) {
            (DataType::Interval(IntervalUnit::MonthDayNano), Self::AsBytes) => {
                DataType::FixedSizeBinary(WIDTH)
            }
            (DataType::Interval(IntervalUnit::MonthDayNano), Self::AsText) => DataType::Utf8,
            (parent, _) => {
                with_children(parent, children(parent).iter().map(|child| self.stored_field(child)).collect())
            }
        }
    }

    /// The array with each interval in it, at any depth, as it is stored.
    pub(crate) fn encode(self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let stored = self.stored_type(array.data_type());
        if stored == *array.data_type() {
            return Ok(Arc::clone(array));
        }
        match (array.as_primitive_opt::<IntervalMonthDayNanoType>(), self) {
            (Some(intervals), Self::AsBytes) => {
                let bytes = intervals.iter().map(|interval| interval.map(to_bytes));
                Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, WIDTH)?))
            }
            (Some(intervals), Self::AsText) => Ok(Arc::new(
                intervals.iter().map(|interval| interval.map(spell_interval)).collect::<StringArray>(),
            )),
            (None, _) => {
                let parent = array.to_data();
                let encoded = parent
                    .child_data()
                    .iter()
                    .map(|child| Ok(self.encode(&make_array(child.clone()))?.to_data()));
                let encoded = encoded.collect::<Result<_, ArrowError>>()?;
                parent.into_builder().data_type(stored).child_data(encoded).build().map(make_array)
            }
        }
    }
}

pub(crate) fn decode(stored: &FixedSizeBinaryArray) -> ArrayRef {
    let intervals = stored.iter().map(|bytes| Some(from_bytes(bytes?.try_into().ok()?)));
    Arc::new(intervals.collect::<IntervalMonthDayNanoArray>())
}

pub(crate) fn parse(stored: &StringArray) -> Result<ArrayRef> {
    let parse =
        |text| parse_interval(text).ok_or_else(|| Error::bad_data(format!("{text:?} is not an interval")));
    let intervals = stored.iter().map(|text| text.map(parse).transpose());
    Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray>>()?))
}

fn to_bytes(interval: IntervalMonthDayNano) -> [u8; 16] {
    let (months, days) = (interval.months.cast_unsigned(), interval.days.cast_unsigned());
    (u128::from(months) | u128::from(days) << 32 | u128::from(interval.nanoseconds.cast_unsigned()) << 64)
        .to_le_bytes()
}

fn from_bytes(bytes: [u8; 16]) -> IntervalMonthDayNano {
    let bits = u128::from_le_bytes(bytes);
    IntervalMonthDayNano::new(bits as i32, (bits >> 32) as i32, (bits >> 64) as i64)
}
