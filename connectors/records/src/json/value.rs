//! Which JSON values fit each column type.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::object::Object;
use super::scanner::Scanner;
use super::{Rules, Scratch};
use crate::columns::{Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::shape::{Place, Scalar, Shape};
use crate::value::{Converted, Logical, Numeric, Put, Value, literal};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Reads one value into a column.
pub(crate) enum Node {
    Scalar { column: Scalar, takes_strings: bool },
    Logical { written: Logical, column: Scalar },
    List { item: Box<Node>, footprint: usize },
    Map { value: Box<Node>, footprint: usize },
    Struct(Box<Object>),
}

impl Node {
    /// `written` is what the writer's schema has at this place, if that is known.
    pub(crate) fn compile(place: Place, written: Option<&Shape>, rules: Rules) -> Self {
        let written_item = written.and_then(Shape::item);
        if let Some(column) = place.shape.scalar() {
            // The writer knows what its numbers mean. Only if it does not say is the table believed.
            match (written, place.shape) {
                (Some(&Shape::Logical(written)), _) if suits(written, column) => {
                    Self::Logical { written, column }
                }
                (_, &Shape::Logical(written)) => Self::Logical { written, column },
                _ => Self::Scalar { column, takes_strings: rules == Rules::Strict },
            }
        } else if let Some((_, value)) = place.key_and_value() {
            let written = written_item.and_then(|entry| entry.members().last()).map(|(_, value)| value);
            let footprint = size_of::<i32>() + value.shape.footprint();
            Self::Map { value: Self::compile(value, written, rules).into(), footprint }
        } else if let Some(item) = place.item() {
            Self::List {
                item: Self::compile(item, written_item, rules).into(),
                footprint: item.shape.footprint(),
            }
        } else {
            Self::Struct(Object::compile(place, written, rules).into())
        }
    }

    pub(crate) fn read(
        &mut self,
        scanner: &mut Scanner,
        scratch: &mut Scratch,
        sink: &mut impl Sink,
    ) -> Decoded {
        if scanner.keyword("null") {
            return sink.put(Value::Null);
        }
        match self {
            Self::Scalar { column, takes_strings } => {
                read_scalar(*column, *takes_strings, scanner, scratch, sink)
            }
            Self::Logical { written, column } => {
                let value = read_logical(*written, scanner, scratch)?;
                if written.scalar() == *column {
                    sink.put(value)
                } else {
                    Converted { to: *column, out: sink }.put(value)
                }
            }
            Self::Struct(object) => object.read(scanner, scratch, sink),
            Self::List { item, footprint } => {
                scanner.array(|scanner, index| {
                    scratch.budget.spend(*footprint)?;
                    with_field!(sink, Some(0), |items| item.read(scanner, scratch, items))
                        .map_err(|fault| fault.in_item(index))
                })?;
                sink.end_list()
            }
            Self::Map { value, footprint } => {
                scanner.object(|scanner, index, key| {
                    scratch.budget.spend(*footprint)?;
                    with_field!(sink, Some(0), |entry| {
                        let key = Value::Text(key.text(&mut scratch.text)?.as_bytes());
                        with_field!(entry, Some(0), |keys| keys.put(key))?;
                        with_field!(entry, Some(1), |values| value.read(scanner, scratch, values))
                            .map(|()| entry.end_struct())
                    })
                    .map_err(|fault| fault.in_field("value").in_item(index))
                })?;
                sink.end_list()
            }
        }
    }
}

/// Whether the column is for what the value means. If not, it takes the value as it is written.
fn suits(written: Logical, column: Scalar) -> bool {
    match (written.scalar(), column) {
        (_, Scalar::Json | Scalar::Binary) => false,
        (_, Scalar::Text) => !written.is_text(),
        (Scalar::Decimal(_), _) | (Scalar::Date, Scalar::Timestamp { .. }) => true,
        (meant, _) => meant.widen(column).is_some(),
    }
}

/// The next value's text, and whether it is a string, in which case it is unescaped.
#[inline]
fn token<'a: 'b, 'b>(scanner: &mut Scanner<'a>, buffer: &'b mut String) -> Decoded<(&'b str, bool)> {
    Ok(match scanner.peek() {
        Some(b'"') => (scanner.string()?.text(buffer)?, true),
        Some(b'-' | b'0'..=b'9') => (scanner.number()?, false),
        _ => (scanner.any()?, false),
    })
}

#[inline]
fn read_scalar(
    column: Scalar,
    takes_strings: bool,
    scanner: &mut Scanner,
    scratch: &mut Scratch,
    out: &mut impl Put,
) -> Decoded {
    if column == Scalar::Json {
        return out.put(Value::Text(scanner.any()?.as_bytes()));
    }
    let (text, is_string) = token(scanner, &mut scratch.text)?;
    let is_of_its_kind = match column {
        Scalar::Text => return out.put(Value::Text(text.as_bytes())),
        Scalar::Binary if is_string => {
            let bytes = base64(text, &mut scratch.bytes).ok_or_else(|| literal::misfit(column))?;
            return out.put(Value::Binary(bytes));
        }
        Scalar::Uuid | Scalar::Date | Scalar::Time(_) | Scalar::Timestamp { .. } | Scalar::Interval => {
            is_string
        }
        Scalar::Decimal(_) => true,
        _ if takes_strings => true,
        Scalar::Boolean => !is_string && matches!(text, "true" | "false"),
        // What JSON has no number for is written as a string.
        Scalar::Float32 | Scalar::Float64 => !is_string || matches!(text, "NaN" | "Infinity" | "-Infinity"),
        _ => !is_string,
    };
    match literal::parse(text, column) {
        Some(value) if is_of_its_kind => out.put(value),
        _ => Err(literal::misfit(column)),
    }
}

fn read_logical(logical: Logical, scanner: &mut Scanner, scratch: &mut Scratch) -> Decoded<Value<'static>> {
    if logical == Logical::VariableDecimal {
        return read_variable_decimal(scanner, scratch);
    }
    match (logical, token(scanner, &mut scratch.text)?) {
        // Connect writes either, by its `decimal.format`.
        (Logical::Decimal { column, scale }, (text, true)) => {
            column.read(base64(text, &mut scratch.bytes).ok_or_else(|| logical.invalid())?, scale)
        }
        (Logical::Decimal { column, .. }, (text, false)) => {
            column.parse(text).ok_or_else(|| literal::misfit(logical.scalar()))
        }
        (_, (text, true)) => logical.read_text(text),
        (_, (text, false)) => logical.read_integer(text.parse().map_err(|_| logical.invalid())?),
    }
}

fn read_variable_decimal(scanner: &mut Scanner, scratch: &mut Scratch) -> Decoded<Value<'static>> {
    let (mut scale, mut has_value) = (None, false);
    scanner.object(|scanner, _, key| {
        match (key.raw, token(scanner, &mut scratch.text)?) {
            ("scale", (text, false)) => scale = text.parse().ok(),
            ("value", (text, true)) => has_value = base64(text, &mut scratch.bytes).is_some(),
            _ => {}
        }
        Ok(())
    })?;
    match scale {
        Some(scale) if has_value => Numeric::VARIABLE.read(&scratch.bytes, scale),
        _ => Err(Fault::new("expected a decimal's scale, and its value in base64")),
    }
}

fn base64<'a>(text: &str, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    buffer.clear();
    BASE64.decode_vec(text, buffer).ok()?;
    Some(buffer)
}
