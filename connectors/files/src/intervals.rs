//! Intervals as sixteen bytes: months, days and nanoseconds, each signed and little-endian.
//!
//! Parquet's own interval type has no sign, and nothing finer than milliseconds.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray, make_array};
use arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use arrow::error::ArrowError;

use crate::nested::{children, with_children, with_type};

const WIDTH: i32 = 16;

/// The field with each interval in it, at any depth, as it is stored.
pub(crate) fn stored_field(field: &FieldRef) -> FieldRef {
    with_type(field, stored_type(field.data_type()))
}

fn stored_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::FixedSizeBinary(WIDTH),
        parent => with_children(parent, children(parent).iter().map(stored_field).collect()),
    }
}

/// The array with each interval in it, at any depth, as it is stored.
pub(crate) fn encode(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let stored = stored_type(array.data_type());
    if stored == *array.data_type() {
        return Ok(Arc::clone(array));
    }
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let bytes = intervals.iter().map(|interval| interval.map(to_bytes));
        return Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, WIDTH)?));
    }
    let parent = array.to_data();
    let encoded = parent.child_data().iter().map(|child| Ok(encode(&make_array(child.clone()))?.to_data()));
    let encoded = encoded.collect::<Result<_, ArrowError>>()?;
    parent.into_builder().data_type(stored).child_data(encoded).build().map(make_array)
}

pub(crate) fn decode(stored: &FixedSizeBinaryArray) -> ArrayRef {
    let intervals = stored.iter().map(|bytes| Some(from_bytes(bytes?.try_into().ok()?)));
    Arc::new(intervals.collect::<IntervalMonthDayNanoArray>())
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
