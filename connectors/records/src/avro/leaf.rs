//! Reading a value that has no parts.

use std::collections::HashSet;

use uuid::Uuid;

use super::input::Input;
use super::logical;
use super::schema::{Kind, Schema};
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;
use crate::value::{Logical, Numeric, Put, Value, text, utf8};

// An explicit tag makes the dispatch one load and one jump.
#[repr(u8)]
pub(super) enum Leaf {
    Null,
    Boolean,
    Int,
    IntAsLong,
    Long,
    Float,
    Double,
    IntegerAsFloat,
    IntegerAsDouble,
    FloatAsDouble,
    Bytes,
    Text,
    Fixed {
        size: usize,
    },
    OnInteger(Logical),
    OnText(Logical),
    /// On a fixed if it has a size, and on bytes if not.
    Decimal {
        size: Option<usize>,
        column: Numeric,
        scale: i32,
    },
    VariableDecimal,
    BigDecimal,
    FixedUuid,
    Duration,
    /// For each of the writer's symbols, the reader's, or else why it has none.
    Enum(Box<[Result<Box<str>, Box<str>>]>),
}

impl Leaf {
    /// For two scalars whose underlying types match, unless their logical types do not. Also
    /// returns the type of the values that the leaf puts.
    pub(super) fn resolve(writer: &Schema, reader: &Schema) -> Option<(Self, Scalar)> {
        let Some(read) = reader.logical else {
            return Self::plain(&writer.kind, &reader.kind).zip(super::mapping::scalar(reader));
        };
        let size = if let Kind::Fixed { size, .. } = writer.kind { Some(size) } else { None };
        // The writer knows what its numbers mean. Only if it does not say is the reader believed.
        let written = writer.logical.unwrap_or(read);
        let leaf = match (written, read) {
            (Logical::Decimal { scale: written, .. }, Logical::Decimal { column, scale })
                if written == scale =>
            {
                return Some((Self::Decimal { size, column, scale }, read.scalar()));
            }
            (Logical::Decimal { .. }, _) => return None,
            _ if written.scalar().widen(read.scalar()) != Some(read.scalar()) => return None,
            (Logical::VariableDecimal, _) if writer.logical.is_some() => Self::VariableDecimal,
            (Logical::BigDecimal, _) => Self::BigDecimal,
            (Logical::Duration, _) => Self::Duration,
            (Logical::Uuid, _) if size.is_some() => Self::FixedUuid,
            _ if written.is_integer() => Self::OnInteger(written),
            _ if written.is_text() => Self::OnText(written),
            _ => return None,
        };
        Some((leaf, written.scalar()))
    }

    fn plain(writer: &Kind, reader: &Kind) -> Option<Self> {
        Some(match (writer, reader) {
            (_, Kind::Null) => Self::Null,
            (_, Kind::Boolean) => Self::Boolean,
            (_, Kind::Int) => Self::Int,
            (Kind::Int, Kind::Long) => Self::IntAsLong,
            (_, Kind::Long) => Self::Long,
            (Kind::Float, Kind::Float) => Self::Float,
            (_, Kind::Float) => Self::IntegerAsFloat,
            (Kind::Double, Kind::Double) => Self::Double,
            (Kind::Float, Kind::Double) => Self::FloatAsDouble,
            (_, Kind::Double) => Self::IntegerAsDouble,
            (_, Kind::Bytes) => Self::Bytes,
            (_, Kind::String) => Self::Text,
            (_, Kind::Fixed { size, .. }) => Self::Fixed { size: *size },
            (Kind::Enum { symbols: written, .. }, Kind::Enum { symbols: read, default, .. }) => {
                Self::enumeration(written, read, default.as_deref())
            }
            _ => return None,
        })
    }

    fn enumeration(written: &[String], read: &[String], default: Option<&str>) -> Self {
        let known: HashSet<&str> = read.iter().map(String::as_str).collect();
        let symbols = written.iter().map(|symbol| {
            let read = known.get(symbol.as_str()).copied().or(default);
            read.map(Box::from).ok_or_else(|| format!("symbol {symbol:?} is not one of the table's").into())
        });
        Self::Enum(symbols.collect())
    }

    /// Inlined into the loops over fields and items, so that a scalar costs no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(&self, input: &mut Input, out: &mut impl Put) -> Decoded {
        match self {
            Self::Null => out.put(Value::Null),
            Self::Boolean => out.put(Value::Boolean(input.boolean()?)),
            Self::Int => out.put(Value::Int32(input.int()?)),
            Self::IntAsLong => out.put(Value::Int64(input.int()?.into())),
            Self::Long => out.put(Value::Int64(input.long()?)),
            Self::Float => out.put(Value::Float32(f32::from_le_bytes(input.array()?))),
            Self::Double => out.put(Value::Float64(f64::from_le_bytes(input.array()?))),
            Self::IntegerAsFloat => out.put(Value::Float32(input.long()? as f32)),
            Self::IntegerAsDouble => out.put(Value::Float64(input.long()? as f64)),
            Self::FloatAsDouble => out.put(Value::Float64(f32::from_le_bytes(input.array()?).into())),
            Self::Bytes => out.put(Value::Binary(input.bytes()?)),
            Self::Text => out.put(Value::Text(utf8(input.bytes()?)?)),
            Self::Fixed { size } => out.put(Value::Binary(input.take(*size)?)),
            Self::Enum(symbols) => match input.choose(symbols, "enum symbol out of range")? {
                Ok(symbol) => out.put(Value::Text(symbol.as_bytes())),
                Err(problem) => Err(Fault::new(problem.to_string())),
            },
            Self::OnInteger(logical) => put(out, logical.read_integer(input.long()?)?),
            Self::OnText(logical) => put(out, logical.read_text(text(input.bytes()?)?)?),
            Self::Decimal { size, column, scale } => {
                let bytes = if let Some(size) = size { input.take(*size)? } else { input.bytes()? };
                put(out, column.read(bytes, *scale)?)
            }
            Self::VariableDecimal => put(out, logical::variable_decimal(input)?),
            Self::BigDecimal => put(out, Value::Text(logical::big_decimal(input.bytes()?)?.as_bytes())),
            Self::FixedUuid => put(out, Value::Uuid(Uuid::from_bytes(input.array()?))),
            Self::Duration => put(out, logical::duration(input)?),
        }
    }
}

/// For a value whose variant is not known beforehand, where inlining would only add bulk.
#[inline(never)]
fn put(out: &mut impl Put, value: Value) -> Decoded {
    out.put(value)
}
