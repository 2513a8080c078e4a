//! What a file's statistics prove of one field. Writers round, so a bound is widened before it is used.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use skein_files::Bounds;

use crate::files::field;
use crate::schema::Leaf;

const MICROS_IN_MILLISECOND: i64 = 1_000;
const MICROS_IN_MINUTE: i64 = 60_000_000;
/// A decimal with no more digits survives being written as a double.
const DIGITS_OF_DOUBLE: u8 = 15;

/// Of one field, with a row for each file.
pub(crate) struct FieldStatistics {
    minima: Option<ArrayRef>,
    maxima: Option<ArrayRef>,
    null_counts: Option<Int64Array>,
    /// No statistic counts them, and most writers leave them out of the bounds.
    may_have_nan: bool,
}

impl FieldStatistics {
    pub(crate) fn new(statistics: &ArrayRef, leaf: &Leaf<'_>) -> Self {
        let find = |name: &str| field(statistics, &[&[name], leaf.stored_path.as_slice()].concat());
        // The digits that were written for a float name another number when read as a double.
        let has_bounds = !(leaf.was_widened && *leaf.data_type == DataType::Float64);
        let bounds = |name| cast(&find(name).filter(|_| has_bounds)?, leaf.data_type).ok();
        Self {
            minima: bounds("minValues"),
            maxima: bounds("maxValues"),
            null_counts: find("nullCount").and_then(|counts| counts.as_primitive_opt().cloned()),
            may_have_nan: leaf.data_type.is_floating(),
        }
    }

    /// Deleting rows makes none of this untrue, so it holds whether or not the bounds are tight.
    pub(crate) fn bounds(&self, file: usize, rows: Option<u64>) -> Bounds {
        let counts = self.null_counts.as_ref().filter(|counts| counts.is_valid(file));
        let nulls = counts.and_then(|counts| u64::try_from(counts.value(file)).ok());
        let bound = |all: &Option<ArrayRef>| {
            ScalarValue::try_from_array(all.as_ref().filter(|all| all.is_valid(file))?, file).ok()
        };
        Bounds {
            may_have_null: nulls != Some(0),
            may_have_value: nulls.is_none() || nulls != rows,
            may_have_nan: self.may_have_nan,
            lower: bound(&self.minima).and_then(lower_bound),
            upper: bound(&self.maxima).and_then(upper_bound),
        }
    }
}

fn lower_bound(minimum: ScalarValue) -> Option<ScalarValue> {
    use ScalarValue::{Decimal128, TimestampMicrosecond};
    Some(match minimum {
        TimestampMicrosecond(Some(micros), zone) => {
            TimestampMicrosecond(Some(micros.checked_sub(doubt_of_time(micros))?), zone)
        }
        Decimal128(Some(value), precision, scale) => {
            Decimal128(Some(value.checked_sub(doubt_of_decimal(value, precision))?), precision, scale)
        }
        exact => exact,
    })
}

fn upper_bound(maximum: ScalarValue) -> Option<ScalarValue> {
    use ScalarValue::{Decimal128, TimestampMicrosecond, Utf8, Utf8View};
    Some(match maximum {
        // It was cut to the millisecond.
        TimestampMicrosecond(Some(micros), zone) => TimestampMicrosecond(
            Some(micros.checked_add(MICROS_IN_MILLISECOND - 1 + doubt_of_time(micros))?),
            zone,
        ),
        Decimal128(Some(value), precision, scale) => {
            Decimal128(Some(value.checked_add(doubt_of_decimal(value, precision))?), precision, scale)
        }
        Utf8(Some(text)) => Utf8(Some(above_continuations(&text))),
        Utf8View(Some(text)) => Utf8View(Some(above_continuations(&text))),
        exact => exact,
    })
}

/// Before 1970, a writer may cut towards zero, and Spark drops the seconds of a zone's old offset.
fn doubt_of_time(micros: i64) -> i64 {
    if micros <= 0 { MICROS_IN_MINUTE } else { 0 }
}

/// delta-rs writes a decimal's bounds as doubles. This is many times what that can lose.
fn doubt_of_decimal(unscaled: i128, precision: u8) -> i128 {
    if precision > DIGITS_OF_DOUBLE { unscaled.saturating_abs() >> 48 } else { 0 }
}

/// A maximum may be a prefix of the true one, cut at a length that the log does not record. Old
/// versions of Spark add U+FFFD to it, which is not the greatest character.
fn above_continuations(maximum: &str) -> String {
    format!("{}{}", maximum.trim_end_matches(char::REPLACEMENT_CHARACTER), char::MAX)
}
