//! What a stripe or a file says of a column's values. Readers skip data by it, so a bound is exact or absent.

use std::cmp::{max_by, min_by};

use arrow::array::StringArray;
use arrow::datatypes::{Decimal128Type, DecimalType};

use crate::NANOS_PER_MILLI;
use crate::proto::{self, TypeKind};

/// A longer string is not worth its place in the footer.
const MAX_BOUND_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Statistics {
    /// Not counting NULLs.
    pub(super) values: u64,
    pub(super) has_null: bool,
    /// The number of true booleans, or of bytes in strings and binaries.
    pub(super) sum: u64,
    bounds: Bounds,
}

/// The least value and the greatest.
#[derive(Clone, Default)]
enum Bounds {
    #[default]
    Empty,
    /// Also days, a decimal's digits, and a time's nanoseconds.
    Integers(i128, i128),
    Floats(f64, f64),
    Strings(String, String),
    Unknown,
}

impl Statistics {
    pub(super) fn see_integers<T: Copy + Ord + Into<i128>>(&mut self, values: &[T]) {
        if let Some((min, max)) = extremes(values.iter().copied()) {
            self.widen(Bounds::Integers(min.into(), max.into()));
        }
    }

    pub(super) fn see_floats<T: Copy + Into<f64>>(&mut self, values: &[T]) {
        let values = values.iter().map(|&value| value.into());
        if let (Some(min), Some(max)) = (values.clone().min_by(f64::total_cmp), values.max_by(f64::total_cmp))
        {
            // The total order puts a NaN at one end or the other. Readers disagree on where it belongs.
            self.widen(if min.is_nan() || max.is_nan() { Bounds::Unknown } else { Bounds::Floats(min, max) });
        }
    }

    pub(super) fn see_strings(&mut self, values: &StringArray) {
        if let Some((min, max)) = extremes(values.iter().flatten()) {
            let fits = min.len().max(max.len()) <= MAX_BOUND_BYTES;
            self.widen(if fits { Bounds::Strings(min.into(), max.into()) } else { Bounds::Unknown });
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.sum += other.sum;
        self.widen(other.bounds);
    }

    fn widen(&mut self, other: Bounds) {
        use Bounds::{Empty, Floats, Integers, Strings, Unknown};
        self.bounds = match (std::mem::take(&mut self.bounds), other) {
            (Empty, bounds) | (bounds, Empty) => bounds,
            (Integers(min, max), Integers(low, high)) => Integers(min.min(low), max.max(high)),
            (Strings(min, max), Strings(low, high)) => Strings(min.min(low), max.max(high)),
            (Floats(min, max), Floats(low, high)) => {
                Floats(min_by(min, low, f64::total_cmp), max_by(max, high, f64::total_cmp))
            }
            _ => Unknown,
        };
    }

    /// Without bounds a type's whole message is left out, lest a reader take them for a column of NULLs.
    pub(super) fn to_proto(&self, of: &proto::Type) -> proto::ColumnStatistics {
        let mut column = proto::ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            ..Default::default()
        };
        let sum = Some(self.sum as i64);
        let integers =
            |min, max| proto::IntegerStatistics { minimum: Some(min as i64), maximum: Some(max as i64) };
        match (of.kind(), &self.bounds) {
            (TypeKind::Boolean, _) => {
                column.booleans = Some(proto::BucketStatistics { count: vec![self.sum] })
            }
            (TypeKind::Binary, _) => column.binaries = Some(proto::BinaryStatistics { sum }),
            (TypeKind::Date, &Bounds::Integers(min, max)) => column.dates = Some(integers(min, max)),
            (TypeKind::Decimal, &Bounds::Integers(min, max)) => {
                let text =
                    |digits| Decimal128Type::format_decimal(digits, of.precision() as u8, of.scale() as i8);
                column.decimals =
                    Some(proto::DecimalStatistics { minimum: Some(text(min)), maximum: Some(text(max)) });
            }
            (TypeKind::Timestamp | TypeKind::TimestampInstant, &Bounds::Integers(min, max)) => {
                column.timestamps = Some(timestamps(min, max));
            }
            (_, &Bounds::Integers(min, max)) => column.integers = Some(integers(min, max)),
            (_, &Bounds::Floats(min, max)) => {
                column.doubles = Some(proto::DoubleStatistics { minimum: Some(min), maximum: Some(max) });
            }
            (_, Bounds::Strings(min, max)) => {
                let (minimum, maximum) = (Some(min.as_bytes().into()), Some(max.as_bytes().into()));
                column.strings = Some(proto::StringStatistics { minimum, maximum, sum });
            }
            (_, Bounds::Empty | Bounds::Unknown) => {}
        }
        column
    }
}

fn extremes<T: Copy + Ord>(mut values: impl Iterator<Item = T>) -> Option<(T, T)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(min, max), value| (min.min(value), max.max(value))))
}

fn timestamps(min: i128, max: i128) -> proto::TimestampStatistics {
    let millis = |time: i128| Some(time.div_euclid(NANOS_PER_MILLI.into()) as i64);
    let nanos = |time: i128| Some(time.rem_euclid(NANOS_PER_MILLI.into()) as i32 + 1);
    proto::TimestampStatistics {
        minimum_utc: millis(min),
        maximum_utc: millis(max),
        minimum_nanos: nanos(min),
        maximum_nanos: nanos(max),
        ..Default::default()
    }
}
