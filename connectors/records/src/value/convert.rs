//! A value as another type than its writer's, because the table's is wider or was declared.

use arrow::datatypes::{TimeUnit, i256};

use super::{Put, Value, decimal_text, ticks_per_second};
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;

/// Puts each value as the type `to`. Only a float may be rounded.
pub(crate) struct Converted<'a, P> {
    pub(crate) to: Scalar,
    pub(crate) out: &'a mut P,
}

impl<P: Put> Put for Converted<'_, P> {
    fn put(&mut self, value: Value) -> Decoded {
        match (value, self.to) {
            (Value::Null, _) => self.out.put(value),
            (Value::Text(bytes) | Value::Binary(bytes), Scalar::Binary) => self.out.put(Value::Binary(bytes)),
            (Value::Text(bytes) | Value::Binary(bytes), Scalar::Text) => {
                self.out.put(Value::Text(super::utf8(bytes)?))
            }
            (_, Scalar::Text | Scalar::Binary) => {
                let mut text = Vec::new();
                value.spell(&mut text);
                self.out.put(Value::Text(&text))
            }
            (_, to) => match value.convert(to) {
                Some(value) => self.out.put(value),
                None => Err(Fault::new(format!("value that does not fit {to}"))),
            },
        }
    }
}

impl Value<'_> {
    fn convert(self, to: Scalar) -> Option<Self> {
        match (self, to) {
            (Self::Boolean(_), Scalar::Boolean)
            | (Self::Uuid(_), Scalar::Uuid)
            | (Self::Date(_), Scalar::Date)
            | (Self::Interval(_), Scalar::Interval) => Some(self),
            (Self::Text(text), Scalar::Uuid) => uuid::Uuid::try_parse_ascii(text).ok().map(Self::Uuid),
            (Self::Time(ticks, from), Scalar::Time(unit)) => {
                Some(Self::Time(retick(ticks, from, unit)?, unit))
            }
            (Self::Timestamp { ticks, unit: from, .. }, Scalar::Timestamp { unit, zoned }) => {
                Some(Self::Timestamp { ticks: retick(ticks, from, unit)?, unit, zoned })
            }
            (Self::Date(days), Scalar::Timestamp { unit, zoned }) => {
                let ticks = retick(i64::from(days) * 86_400, TimeUnit::Second, unit)?;
                Some(Self::Timestamp { ticks, unit, zoned })
            }
            (_, Scalar::Float32) => self.float().map(|float| Self::Float32(float as f32)),
            (_, Scalar::Float64) => self.float().map(Self::Float64),
            (_, Scalar::Decimal(numeric)) => {
                self.exact().and_then(|(unscaled, scale)| numeric.rescale(unscaled, scale.into()))
            }
            _ => {
                let (unscaled, scale) = self.exact()?;
                match super::Numeric::new(38, 0)?.rescale(unscaled, scale.into())? {
                    Value::Decimal128(integer, _) => Self::integer(integer, to),
                    _ => None,
                }
            }
        }
    }

    /// `None` if it is out of range, or `to` is no integer type.
    #[inline]
    pub(super) fn integer(integer: i128, to: Scalar) -> Option<Self> {
        match to {
            Scalar::Int8 => integer.try_into().ok().map(Self::Int8),
            Scalar::Int16 => integer.try_into().ok().map(Self::Int16),
            Scalar::Int32 => integer.try_into().ok().map(Self::Int32),
            Scalar::Int64 => integer.try_into().ok().map(Self::Int64),
            Scalar::UInt8 => integer.try_into().ok().map(Self::UInt8),
            Scalar::UInt16 => integer.try_into().ok().map(Self::UInt16),
            Scalar::UInt32 => integer.try_into().ok().map(Self::UInt32),
            Scalar::UInt64 => integer.try_into().ok().map(Self::UInt64),
            _ => None,
        }
    }

    /// Unscaled, and the scale, for the exact numbers that schemas have.
    fn exact(self) -> Option<(i256, i8)> {
        Some(match self {
            Self::Int32(integer) => (integer.into(), 0),
            Self::Int64(integer) => (integer.into(), 0),
            Self::UInt64(integer) => (i256::from_i128(integer.into()), 0),
            Self::Decimal128(unscaled, scale) => (i256::from_i128(unscaled), scale),
            Self::Decimal256(unscaled, scale) => (unscaled, scale),
            _ => return None,
        })
    }

    fn float(self) -> Option<f64> {
        match self {
            Self::Int32(integer) => Some(integer.into()),
            Self::Int64(integer) => Some(integer as f64),
            Self::Float32(float) => Some(float.into()),
            Self::Float64(float) => Some(float),
            // By way of text, which rounds only once.
            _ => self.exact().and_then(|(unscaled, scale)| decimal_text(unscaled, scale.into()).parse().ok()),
        }
    }
}

fn retick(ticks: i64, from: TimeUnit, to: TimeUnit) -> Option<i64> {
    let (from, to) = (ticks_per_second(from), ticks_per_second(to));
    if from <= to {
        ticks.checked_mul(to / from)
    } else {
        (ticks % (from / to) == 0).then(|| ticks / (from / to))
    }
}
