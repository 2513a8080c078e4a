//! The messages that one message leads to, with all that decoding needs from their descriptors.

use std::collections::HashMap;

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind as Declared, MessageDescriptor};

use super::known::{JsonForm, Known};
use super::wire::WireType;

/// Messages and enums name one another by their places here, so there may be cycles.
pub(super) struct Model {
    /// The record's own is the first.
    pub(super) messages: Vec<Message>,
    /// The numbers of each, in order, with their names.
    pub(super) enums: Vec<Vec<(i32, String)>>,
    /// The type of the whole record.
    pub(super) root: Kind,
}

pub(super) struct Message {
    pub(super) name: String,
    /// In the order in which they are declared.
    pub(super) fields: Vec<Field>,
    /// Field numbers in order, each with its place in `fields`.
    by_number: Vec<(u32, usize)>,
    pub(super) json_form: JsonForm,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) number: u32,
    pub(super) kind: Kind,
    pub(super) wire_type: WireType,
    pub(super) count: Count,
    /// Where its occurrences are gathered. The members of a oneof share one, and so displace each other.
    pub(super) chain: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Primitive(Primitive),
    Enum(usize),
    Message(usize),
    /// A message that stands for one scalar.
    Known(Known, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Primitive {
    Bool,
    Int32,
    Sint32,
    Uint32,
    Int64,
    Sint64,
    Uint64,
    Float,
    Double,
    String,
    Bytes,
}

pub(super) enum Count {
    One(Absent),
    List,
    Map,
}

/// What a field is when the record lacks it.
pub(super) enum Absent {
    Null,
    /// Zero, or empty.
    Zero,
    /// A declared default, as it would be on the wire.
    Number(u64),
    Bytes(Vec<u8>),
    Required,
}

impl Model {
    pub(super) fn of(root: &MessageDescriptor) -> Self {
        let mut builder = Builder::default();
        let root = builder.message_kind(root, None);
        let mut messages = Vec::new();
        // A loop, since a chain of messages may be longer than the stack is deep.
        while let Some(descriptor) = builder.messages.get(messages.len()).cloned() {
            messages.push(builder.message(&descriptor));
        }
        Self { messages, enums: builder.enums, root }
    }
}

impl Message {
    #[inline]
    pub(super) fn field_numbered(&self, number: u32) -> Option<&Field> {
        // Most messages number their fields from one, in order.
        if let Some(field) = self.fields.get(number as usize - 1).filter(|field| field.number == number) {
            return Some(field);
        }
        let found = self.by_number.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        self.fields.get(self.by_number[found].1)
    }
}

#[derive(Default)]
struct Builder {
    messages: Vec<MessageDescriptor>,
    enums: Vec<Vec<(i32, String)>>,
    /// Of both, by full name.
    places: HashMap<String, usize>,
}

impl Builder {
    fn message(&mut self, message: &MessageDescriptor) -> Message {
        let declared = message.descriptor_proto().field.iter();
        let declared = declared.filter_map(|field| message.get_field(field.number().try_into().ok()?));
        let mut oneofs = HashMap::new();
        let fields = declared.enumerate().map(|(place, field)| {
            let oneof = field.field_descriptor_proto().oneof_index;
            let (kind, wire_type) = self.kind(&field);
            Field {
                name: field.name().to_owned(),
                number: field.number(),
                kind,
                wire_type,
                count: count(&field),
                chain: oneof.map_or(place, |oneof| *oneofs.entry(oneof).or_insert(place)),
            }
        });
        let fields: Vec<_> = fields.collect();
        let mut by_number: Vec<_> = fields.iter().map(|field| field.number).zip(0..).collect();
        by_number.sort_unstable();
        Message { name: message.full_name().to_owned(), fields, by_number, json_form: JsonForm::of(message) }
    }

    fn kind(&mut self, field: &FieldDescriptor) -> (Kind, WireType) {
        use WireType::{Fixed32, Fixed64, Sized, Varint};
        let (primitive, wire_type) = match field.kind() {
            Declared::Message(message) => {
                let wire_type = if field.is_group() { WireType::Group } else { Sized };
                return (self.message_kind(&message, Some(field)), wire_type);
            }
            Declared::Enum(enumeration) => return (self.enum_kind(&enumeration), Varint),
            Declared::Bool => (Primitive::Bool, Varint),
            Declared::Int32 => (Primitive::Int32, Varint),
            Declared::Sint32 => (Primitive::Sint32, Varint),
            Declared::Sfixed32 => (Primitive::Int32, Fixed32),
            Declared::Uint32 => (Primitive::Uint32, Varint),
            Declared::Fixed32 => (Primitive::Uint32, Fixed32),
            Declared::Int64 => (Primitive::Int64, Varint),
            Declared::Sint64 => (Primitive::Sint64, Varint),
            Declared::Sfixed64 => (Primitive::Int64, Fixed64),
            Declared::Uint64 => (Primitive::Uint64, Varint),
            Declared::Fixed64 => (Primitive::Uint64, Fixed64),
            Declared::Float => (Primitive::Float, Fixed32),
            Declared::Double => (Primitive::Double, Fixed64),
            Declared::String => (Primitive::String, Sized),
            Declared::Bytes => (Primitive::Bytes, Sized),
        };
        (Kind::Primitive(primitive), wire_type)
    }

    fn message_kind(&mut self, message: &MessageDescriptor, field: Option<&FieldDescriptor>) -> Kind {
        let place = *self.places.entry(message.full_name().to_owned()).or_insert_with(|| {
            self.messages.push(message.clone());
            self.messages.len() - 1
        });
        Known::of(message, field).map_or(Kind::Message(place), |known| Kind::Known(known, place))
    }

    fn enum_kind(&mut self, enumeration: &EnumDescriptor) -> Kind {
        Kind::Enum(*self.places.entry(enumeration.full_name().to_owned()).or_insert_with(|| {
            let values = enumeration.enum_descriptor_proto().value.iter();
            let mut values: Vec<_> = values.map(|value| (value.number(), value.name().to_owned())).collect();
            // Of aliases, the first declared is kept.
            values.sort_by_key(|(number, _)| *number);
            values.dedup_by_key(|(number, _)| *number);
            self.enums.push(values);
            self.enums.len() - 1
        }))
    }
}

fn count(field: &FieldDescriptor) -> Count {
    let proto = field.field_descriptor_proto();
    if field.is_map() && is_entry(&field.kind()) {
        Count::Map
    } else if field.is_map() || field.is_list() {
        Count::List
    } else if field.is_required() {
        Count::One(Absent::Required)
    } else if field.parent_message().is_map_entry() || !field.supports_presence() {
        Count::One(Absent::Zero)
    } else if proto.default_value.is_some() && proto.oneof_index.is_none() {
        Count::One(default(field))
    } else {
        Count::One(Absent::Null)
    }
}

/// A schema may claim that any message is a map's entry.
fn is_entry(kind: &Declared) -> bool {
    let Some(entry) = kind.as_message() else { return false };
    let [key, value] = &entry.descriptor_proto().field[..] else { return false };
    let is_single =
        |field: &FieldDescriptor| !field.is_list() && !field.is_map() && field.containing_oneof().is_none();
    let is_key = |field: FieldDescriptor| {
        !matches!(field.kind(), Declared::Message(_) | Declared::Enum(_) | Declared::Float | Declared::Double)
    };
    (key.name(), key.number(), value.name(), value.number()) == ("key", 1, "value", 2)
        && entry.fields().all(|field| is_single(&field))
        && entry.get_field(1).is_some_and(is_key)
}

fn default(field: &FieldDescriptor) -> Absent {
    use prost_reflect::Value;
    let signed = |value: i64| match field.kind() {
        Declared::Sint32 | Declared::Sint64 => ((value << 1) ^ (value >> 63)).cast_unsigned(),
        _ => value.cast_unsigned(),
    };
    match field.default_value() {
        Value::Bool(value) => Absent::Number(value.into()),
        Value::I32(value) | Value::EnumNumber(value) => Absent::Number(signed(value.into())),
        Value::I64(value) => Absent::Number(signed(value)),
        Value::U32(value) => Absent::Number(value.into()),
        Value::U64(value) => Absent::Number(value),
        Value::F32(value) => Absent::Number(value.to_bits().into()),
        Value::F64(value) => Absent::Number(value.to_bits()),
        Value::String(text) => Absent::Bytes(text.into_bytes()),
        Value::Bytes(bytes) => Absent::Bytes(bytes.into()),
        Value::Message(_) | Value::List(_) | Value::Map(_) => Absent::Null,
    }
}
