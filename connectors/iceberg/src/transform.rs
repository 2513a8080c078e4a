//! Partition transforms: one definition serves both writing and pruning.

use chrono::{Datelike, NaiveDate};
use iceberg::spec::{Datum, PrimitiveType, Transform};
use iceberg::transform::create_transform_function;

use crate::value::Value;

const MICROS_PER_HOUR: i128 = 3_600_000_000;

/// The type of a partition value. Days are dates, as every writer stores them.
pub(crate) fn result_type(transform: Transform, source: &PrimitiveType) -> PrimitiveType {
    match transform {
        Transform::Bucket(_) | Transform::Year | Transform::Month | Transform::Hour => PrimitiveType::Int,
        Transform::Day => PrimitiveType::Date,
        Transform::Identity | Transform::Truncate(_) | Transform::Void | Transform::Unknown => source.clone(),
    }
}

/// The partition of a value of type `source`, or `None` if the transform gives it none.
pub(crate) fn apply(transform: Transform, source: &PrimitiveType, value: &Value) -> Option<Value> {
    let date = || NaiveDate::from_epoch_days(days(source, value)?.try_into().ok()?);
    match transform {
        Transform::Identity => Some(value.clone()),
        Transform::Bucket(0) | Transform::Truncate(0) | Transform::Void | Transform::Unknown => None,
        Transform::Bucket(_) => {
            let function = create_transform_function(&transform).ok()?;
            Value::from_literal(function.transform_literal(&hashed_form(source, value)?).ok()??.literal())
        }
        Transform::Truncate(width) => truncate(width, source, value),
        Transform::Year => Some(Value::Integer((date()?.year() - 1970).into())),
        Transform::Month => {
            date().map(|date| Value::Integer(i128::from(date.year() - 1970) * 12 + i128::from(date.month0())))
        }
        Transform::Day => days(source, value).map(Value::Integer),
        Transform::Hour => {
            // Hours outgrow their 32 bits before timestamps do their 64.
            let hour = micros(source, value)?.div_euclid(MICROS_PER_HOUR);
            Some(Value::Integer(hour.clamp(i32::MIN.into(), i32::MAX.into())))
        }
    }
}

/// Everything is hashed as a long or as bytes, so that a promotion moves no row to another bucket.
fn hashed_form(source: &PrimitiveType, value: &Value) -> Option<Datum> {
    match (source, value) {
        (PrimitiveType::Decimal { .. }, _) | (_, Value::Bytes(_)) => {
            value.to_bound(source).map(Datum::binary)
        }
        _ => i64::try_from(micros(source, value).or(value.integer())?).ok().map(Datum::long),
    }
}

fn truncate(width: u32, source: &PrimitiveType, value: &Value) -> Option<Value> {
    match (source, value) {
        (_, Value::Integer(value)) => value.checked_sub(value.rem_euclid(width.into())).map(Value::Integer),
        (PrimitiveType::String, Value::Bytes(text)) => {
            let prefix: String = str::from_utf8(text).ok()?.chars().take(width as usize).collect();
            Some(Value::Bytes(prefix.into()))
        }
        (_, Value::Bytes(bytes)) => Some(Value::Bytes(bytes.iter().copied().take(width as usize).collect())),
        (_, Value::Float(_)) => None,
    }
}

fn micros(source: &PrimitiveType, value: &Value) -> Option<i128> {
    match source {
        PrimitiveType::Timestamp | PrimitiveType::Timestamptz => value.integer(),
        PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => Some(value.integer()?.div_euclid(1000)),
        _ => None,
    }
}

fn days(source: &PrimitiveType, value: &Value) -> Option<i128> {
    match source {
        PrimitiveType::Date => value.integer(),
        _ => Some(micros(source, value)?.div_euclid(24 * MICROS_PER_HOUR)),
    }
}

#[cfg(test)]
mod tests {
    use PrimitiveType as Kind;

    use super::*;

    fn of(transform: Transform, source: &Kind, value: i128) -> i128 {
        apply(transform, source, &Value::Integer(value)).unwrap().integer().unwrap()
    }

    #[test]
    fn buckets_match_the_hashes_in_the_specification() {
        let uuid = uuid::Uuid::parse_str("f79c3e09-677c-4bbd-a479-3f349cb785e7").unwrap();
        for (source, value, hash) in [
            (Kind::Int, Value::Integer(34), 2_017_239_379),
            (Kind::Long, Value::Integer(34), 2_017_239_379),
            (Kind::Decimal { precision: 9, scale: 2 }, Value::Integer(1420), -500_754_589),
            (Kind::Date, Value::Integer(17_486), -653_330_422),
            (Kind::Time, Value::Integer(81_068_000_000), -662_762_989),
            (Kind::Timestamp, Value::Integer(1_510_871_468_000_000), -2_047_944_441),
            (Kind::TimestampNs, Value::Integer(1_510_871_468_000_000_999), -2_047_944_441),
            (Kind::String, Value::Bytes("iceberg".into()), 1_210_000_089),
            (Kind::Uuid, Value::Bytes(uuid.into()), 1_488_055_340),
            (Kind::Binary, Value::Bytes(vec![0, 1, 2, 3]), -188_683_207),
        ] {
            let bucket = Value::Integer(((hash & i32::MAX) % 1_000_003).into());
            assert_eq!(apply(Transform::Bucket(1_000_003), &source, &value), Some(bucket), "{source}");
        }
    }

    #[test]
    fn the_last_instant_of_1969_is_one_before_the_epoch_in_every_unit() {
        for transform in [Transform::Year, Transform::Month, Transform::Day, Transform::Hour] {
            for source in [Kind::Timestamp, Kind::TimestamptzNs] {
                assert_eq!((of(transform, &source, -1), of(transform, &source, 0)), (-1, 0), "{transform}");
            }
        }
        assert_eq!(of(Transform::Month, &Kind::Date, -366), -13);
        assert_eq!(of(Transform::Year, &Kind::Date, 19_723), 54);
    }

    #[test]
    fn truncation_rounds_numbers_down_and_counts_text_in_characters() {
        assert_eq!(of(Transform::Truncate(10), &Kind::Int, -1), -10);
        let text = Value::Bytes("été".into());
        assert_eq!(apply(Transform::Truncate(2), &Kind::String, &text), Some(Value::Bytes("ét".into())));
        assert_eq!(apply(Transform::Truncate(2), &Kind::Binary, &text), Some(Value::Bytes("é".into())));
    }
}
