//! One primitive value, in the form that partitions, bounds and constants are compared in.

use std::cmp::Ordering;

use datafusion::common::ScalarValue;
use iceberg::spec::{PrimitiveLiteral, PrimitiveType};
use skein_api::UTC;
use uuid::Uuid;

use crate::metadata::SHAPE;

/// A type shares its form with those that it can be promoted to, so old files need no conversion.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// Also booleans, dates, times, timestamps, and decimals without their scale.
    Integer(i128),
    Float(f64),
    /// Also text, as UTF-8, and a UUID's 16 bytes.
    Bytes(Vec<u8>),
}

impl Value {
    /// `None` for NULL, and for a scalar that is not of the Arrow type that `kind` reads as.
    pub(crate) fn from_scalar(scalar: &ScalarValue, kind: &PrimitiveType) -> Option<Self> {
        use {PrimitiveType as Kind, ScalarValue as Scalar};
        Some(match (kind, scalar) {
            (Kind::Boolean, Scalar::Boolean(value)) => Self::Integer((*value)?.into()),
            (Kind::Int, Scalar::Int32(value)) | (Kind::Date, Scalar::Date32(value)) => {
                Self::Integer((*value)?.into())
            }
            (Kind::Long, Scalar::Int64(value))
            | (Kind::Time, Scalar::Time64Microsecond(value))
            | (Kind::Timestamp, Scalar::TimestampMicrosecond(value, None))
            | (Kind::Timestamptz, Scalar::TimestampMicrosecond(value, Some(_)))
            | (Kind::TimestampNs, Scalar::TimestampNanosecond(value, None))
            | (Kind::TimestamptzNs, Scalar::TimestampNanosecond(value, Some(_))) => {
                Self::Integer((*value)?.into())
            }
            (Kind::Decimal { scale, .. }, Scalar::Decimal128(value, _, given))
                if u32::try_from(*given) == Ok(*scale) =>
            {
                Self::Integer((*value)?)
            }
            (Kind::Float, Scalar::Float32(value)) => Self::Float((*value)?.into()),
            (Kind::Double, Scalar::Float64(value)) => Self::Float((*value)?),
            (Kind::String, _) => Self::Bytes(scalar.try_as_str()??.into()),
            (Kind::Uuid, _) => {
                // Only canonical text sorts as its bytes do.
                let text = scalar.try_as_str()??;
                Self::Bytes(Uuid::try_parse(text).ok().filter(|uuid| uuid.to_string() == text)?.into())
            }
            (Kind::Binary | Kind::Fixed(_), Scalar::Binary(value)) => Self::Bytes(value.clone()?),
            _ => return None,
        })
    }

    /// `None` if it is no value of that type.
    pub(crate) fn to_scalar(&self, kind: &PrimitiveType) -> Option<ScalarValue> {
        use {PrimitiveType as Kind, ScalarValue as Scalar};
        let int = || i32::try_from(self.integer()?).ok();
        let long = || i64::try_from(self.integer()?).ok();
        let scalar = match (kind, self) {
            (Kind::Boolean, _) => Scalar::Boolean(int().map(|value| value != 0)),
            (Kind::Int, _) => Scalar::Int32(int()),
            (Kind::Long, _) => Scalar::Int64(long()),
            (Kind::Date, _) => Scalar::Date32(int()),
            (Kind::Time, _) => Scalar::Time64Microsecond(long()),
            (Kind::Timestamp, _) => Scalar::TimestampMicrosecond(long(), None),
            (Kind::Timestamptz, _) => Scalar::TimestampMicrosecond(long(), Some(UTC.into())),
            (Kind::TimestampNs, _) => Scalar::TimestampNanosecond(long(), None),
            (Kind::TimestamptzNs, _) => Scalar::TimestampNanosecond(long(), Some(UTC.into())),
            (Kind::Decimal { precision, scale }, _) => {
                Scalar::Decimal128(self.integer(), (*precision).try_into().ok()?, (*scale).try_into().ok()?)
            }
            (Kind::Float, Self::Float(value)) => Scalar::Float32(Some(*value as f32)),
            (Kind::Double, Self::Float(value)) => Scalar::Float64(Some(*value)),
            (Kind::String, Self::Bytes(bytes)) => Scalar::Utf8(String::from_utf8(bytes.clone()).ok()),
            (Kind::Uuid, Self::Bytes(bytes)) => Scalar::Utf8(Some(Uuid::from_slice(bytes).ok()?.to_string())),
            (Kind::Binary | Kind::Fixed(_), Self::Bytes(bytes)) => Scalar::Binary(Some(bytes.clone())),
            _ => return None,
        };
        (!scalar.is_null()).then_some(scalar)
    }

    pub(crate) fn from_literal(literal: &PrimitiveLiteral) -> Option<Self> {
        Some(match literal {
            PrimitiveLiteral::Boolean(value) => Self::Integer((*value).into()),
            PrimitiveLiteral::Int(value) => Self::Integer((*value).into()),
            PrimitiveLiteral::Long(value) => Self::Integer((*value).into()),
            PrimitiveLiteral::Int128(value) => Self::Integer(*value),
            PrimitiveLiteral::Float(value) => Self::Float(value.0.into()),
            PrimitiveLiteral::Double(value) => Self::Float(value.0),
            PrimitiveLiteral::String(value) => Self::Bytes(value.clone().into()),
            PrimitiveLiteral::Binary(value) => Self::Bytes(value.clone()),
            PrimitiveLiteral::UInt128(value) => Self::Bytes(value.to_be_bytes().into()),
            PrimitiveLiteral::AboveMax | PrimitiveLiteral::BelowMin => return None,
        })
    }

    /// Reads a partition value, which a manifest stores in a plain Avro type, as a value of `kind`.
    pub(crate) fn interpret(&self, kind: &PrimitiveType) -> Option<Self> {
        use PrimitiveType as Kind;
        match (kind, self) {
            (Kind::Decimal { .. }, Self::Bytes(bytes)) => Self::from_bound(bytes, kind),
            // Some writers store a UUID as text.
            (Kind::Uuid, Self::Bytes(bytes)) => {
                let uuid = Uuid::from_slice(bytes).or_else(|_| Uuid::try_parse_ascii(bytes));
                Some(Self::Bytes(uuid.ok()?.into()))
            }
            (Kind::String | Kind::Binary | Kind::Fixed(_), Self::Bytes(_))
            | (Kind::Float | Kind::Double, Self::Float(_)) => Some(self.clone()),
            (Kind::String | Kind::Binary | Kind::Fixed(_) | Kind::Uuid | Kind::Float | Kind::Double, _) => {
                None
            }
            (_, _) => self.integer().map(Self::Integer),
        }
    }

    /// Decodes a lower or upper bound, which may predate a promotion. `None` if it bounds nothing.
    pub(crate) fn from_bound(bytes: &[u8], kind: &PrimitiveType) -> Option<Self> {
        use PrimitiveType as Kind;
        Some(match (kind, bytes.len()) {
            (Kind::Boolean, 1) => Self::Integer((bytes != [0]).into()),
            (Kind::Int | Kind::Long | Kind::Date, 4) => {
                Self::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into())
            }
            (
                Kind::Long
                | Kind::Time
                | Kind::Timestamp
                | Kind::Timestamptz
                | Kind::TimestampNs
                | Kind::TimestamptzNs,
                8,
            ) => Self::Integer(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            (Kind::Float | Kind::Double, 4) => Self::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            (Kind::Double, 8) => Self::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            (Kind::Decimal { .. }, 1..=16) => {
                let sign = if bytes.first()?.cast_signed() < 0 { -1 } else { 0 };
                Self::Integer(bytes.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte)))
            }
            _ if *kind == SHAPE => return None,
            (Kind::String | Kind::Binary | Kind::Fixed(_), _) => Self::Bytes(bytes.into()),
            // UUIDs are among these, because writers have disagreed on their order.
            _ => return None,
        })
    }

    /// Encodes it as a bound. `None` if it is out of the type's range.
    pub(crate) fn to_bound(&self, kind: &PrimitiveType) -> Option<Vec<u8>> {
        use PrimitiveType as Kind;
        Some(match (kind, self) {
            (Kind::Boolean, Self::Integer(value)) => vec![u8::from(*value != 0)],
            (Kind::Int | Kind::Date, Self::Integer(value)) => {
                i32::try_from(*value).ok()?.to_le_bytes().into()
            }
            (Kind::Decimal { .. }, Self::Integer(value)) => {
                let sign_bits = if *value < 0 { value.leading_ones() } else { value.leading_zeros() };
                value.to_be_bytes().into_iter().skip((sign_bits as usize - 1) / 8).collect()
            }
            (_, Self::Integer(value)) => i64::try_from(*value).ok()?.to_le_bytes().into(),
            (Kind::Float, Self::Float(value)) => (*value as f32).to_le_bytes().into(),
            (_, Self::Float(value)) => value.to_le_bytes().into(),
            (_, Self::Bytes(bytes)) => bytes.clone(),
        })
    }

    pub(crate) fn integer(&self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(*value),
            Self::Float(_) | Self::Bytes(_) => None,
        }
    }

    pub(crate) fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            // Values of one type have one form, so these only make the order total.
            (Self::Integer(_), _) | (_, Self::Bytes(_)) => Ordering::Less,
            (Self::Bytes(_), _) | (_, Self::Integer(_)) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_bound_takes_the_fewest_bytes_that_keep_its_sign() {
        let kind = PrimitiveType::Decimal { precision: 38, scale: 2 };
        let cases: [(i128, &[u8]); 6] = [
            (0, &[0]),
            (127, &[0x7f]),
            (128, &[0, 0x80]),
            (-1, &[0xff]),
            (-128, &[0x80]),
            (-129, &[0xff, 0x7f]),
        ];
        for (unscaled, bytes) in cases {
            assert_eq!(Value::Integer(unscaled).to_bound(&kind).unwrap(), bytes);
            assert_eq!(Value::from_bound(bytes, &kind), Some(Value::Integer(unscaled)));
        }
    }

    #[test]
    fn a_bound_from_before_a_promotion_is_widened_or_ignored() {
        let old = (-7_i32).to_le_bytes();
        assert_eq!(Value::from_bound(&old, &PrimitiveType::Long), Some(Value::Integer(-7)));
        assert_eq!(
            Value::from_bound(&1.5_f32.to_le_bytes(), &PrimitiveType::Double),
            Some(Value::Float(1.5))
        );
        assert_eq!(Value::from_bound(&old, &PrimitiveType::Timestamp), None);
    }
}
