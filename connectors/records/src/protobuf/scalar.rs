//! The value of a field whose column has no parts.

use super::gather::{Item, Reader};
use super::known::Known;
use super::model::{Kind, Message, Model, Primitive};
use super::wire::{Raw, unzigzag};
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;
use crate::value::{Put, Value, utf8};

impl Model {
    /// `None` for a message that is a struct.
    pub(super) fn scalar_of(&self, kind: Kind) -> Option<Scalar> {
        Some(match kind {
            Kind::Primitive(Primitive::Bool) => Scalar::Boolean,
            Kind::Primitive(Primitive::Int32 | Primitive::Sint32) => Scalar::Int32,
            Kind::Primitive(Primitive::Uint32 | Primitive::Int64 | Primitive::Sint64) => Scalar::Int64,
            Kind::Primitive(Primitive::Uint64) => Scalar::UInt64,
            Kind::Primitive(Primitive::Float) => Scalar::Float32,
            Kind::Primitive(Primitive::Double) => Scalar::Float64,
            Kind::Primitive(Primitive::String) | Kind::Enum(_) => Scalar::Text,
            Kind::Primitive(Primitive::Bytes) => Scalar::Binary,
            Kind::Known(known, message) => {
                known.scalar().or_else(|| self.scalar_of(self.messages[message].fields.first()?.kind))?
            }
            Kind::Message(_) => return None,
        })
    }
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn scalar(&mut self, kind: Kind, item: Item<'a>, out: &mut impl Put) -> Decoded {
        match (kind, item) {
            (_, Item::Null) => out.put(Value::Null),
            (Kind::Primitive(primitive), _) => out.put(self.primitive(primitive, item)?),
            (Kind::Enum(enumeration), Item::Raw(Raw::Number(number))) => {
                let (values, number) = (&self.model.enums[enumeration], number as i32);
                let Ok(found) = values.binary_search_by_key(&number, |(number, _)| *number) else {
                    // A newer writer may have added it.
                    return out.put(Value::Text(number.to_string().as_bytes()));
                };
                self.budget.spend(values[found].1.len())?;
                out.put(Value::Text(values[found].1.as_bytes()))
            }
            (Kind::Known(known, message), _) => {
                out.put(self.known(known, &self.model.messages[message], item)?)
            }
            _ => Err(Fault::internal("Protobuf plan has a message in the place of a scalar")),
        }
    }

    /// A 32-bit type keeps the low bits of a longer number, as every Protobuf parser does.
    #[inline]
    fn primitive(&mut self, primitive: Primitive, item: Item<'a>) -> Decoded<Value<'a>> {
        let (number, bytes) = match item {
            Item::Raw(Raw::Number(number)) => (number, &[][..]),
            Item::Raw(Raw::Span(span)) => (0, span.of(self.record)),
            Item::Default(bytes) => self.budget.spend(bytes.len()).map(|()| (0, bytes))?,
            Item::Null | Item::Merged(_) => (0, &[][..]),
        };
        Ok(match primitive {
            Primitive::Bool => Value::Boolean(number != 0),
            Primitive::Int32 => Value::Int32(number as i32),
            Primitive::Sint32 => Value::Int32(unzigzag((number as u32).into()) as i32),
            Primitive::Uint32 => Value::Int64((number as u32).into()),
            Primitive::Int64 => Value::Int64(number.cast_signed()),
            Primitive::Sint64 => Value::Int64(unzigzag(number)),
            Primitive::Uint64 => Value::UInt64(number),
            Primitive::Float => Value::Float32(f32::from_bits(number as u32)),
            Primitive::Double => Value::Float64(f64::from_bits(number)),
            Primitive::String => Value::Text(utf8(bytes)?),
            Primitive::Bytes => Value::Binary(bytes),
        })
    }

    fn known(&mut self, known: Known, message: &'a Message, item: Item<'a>) -> Decoded<Value<'a>> {
        self.within(message, item, |this, frame| {
            let mut values = [Value::Null; Known::MAX_FIELDS];
            for (value, field) in values.iter_mut().zip(&message.fields) {
                if let Kind::Primitive(primitive) = field.kind {
                    *value = this.primitive(primitive, this.single(frame, field)?)?;
                }
            }
            known.value(values.get(..message.fields.len()).unwrap_or_default())
        })
    }
}
