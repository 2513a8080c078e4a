//! The Protobuf decoder beside `prost-reflect`, on random schemas, values and projections.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage,
    Value as Datum,
};
use protox::file::File;
use serde_json::Value;

use crate::support::{
    Random, check_mutations, check_rows, decode, hex, latest, parsed, protobuf, with_json_structs,
};

const KEYS: [&str; 12] = [
    "int32", "sint32", "sfixed32", "uint32", "fixed32", "int64", "sint64", "sfixed64", "uint64", "fixed64",
    "bool", "string",
];
const MESSAGES: usize = 4;

/// The message `M0`, which leads to those after it, and also to itself if `is_recursive`.
fn random_schema(random: &mut Random, is_recursive: bool) -> String {
    let is_proto3 = random.one_in(2);
    let mut text = format!("syntax = 'proto{}';", if is_proto3 { 3 } else { 2 });
    for message in 0..MESSAGES {
        let any_type = |random: &mut Random| match random.below(6) {
            0 | 1 if is_recursive => format!("M{}", random.below(MESSAGES)),
            0 | 1 if message + 1 < MESSAGES => {
                format!("M{}", message + 1 + random.below(MESSAGES - message - 1))
            }
            2 | 3 => random.pick(&["float", "double", "bytes", "E"]).to_owned(),
            _ => random.pick(&KEYS).to_owned(),
        };
        let mut numbers = [1, 2, 3, 4, 5, 6, 16, 2048, 536_870_911];
        random.shuffle(&mut numbers);
        text += &format!("message M{message} {{");
        for (index, number) in numbers.into_iter().take(1 + random.below(7)).enumerate() {
            let (of_type, field) = (any_type(random), format!("f{index} = {number}"));
            let is_number = !matches!(&of_type[..], "string" | "bytes") && !of_type.starts_with('M');
            text += &match random.below(8) {
                0 => format!("map<{}, {of_type}> {field};", random.pick(&KEYS)),
                1 if is_number => format!("repeated {of_type} {field} [packed = {}];", !is_proto3),
                1 | 2 => format!("repeated {of_type} {field};"),
                3 => format!(
                    "oneof o{index} {{ {of_type} {field}; {} g{index} = {}; }}",
                    any_type(random),
                    100 + index
                ),
                4 if !is_proto3 && of_type.contains("int") => {
                    format!("optional {of_type} {field} [default = 77];")
                }
                5 if !is_proto3 => {
                    format!("optional group G{index} = {number} {{ optional {of_type} inner = 1; }}")
                }
                4..7 if is_proto3 => format!("{of_type} {field};"),
                _ => format!("optional {of_type} {field};"),
            };
        }
        text += "}";
    }
    text + "enum E { ZERO = 0; ONE = 1; MINUS = -5; }"
}

fn descriptor(text: &str) -> MessageDescriptor {
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(
        File::from_source("oracle", text).unwrap().file_descriptor_proto().clone(),
    )
    .unwrap();
    pool.get_message_by_name("M0").unwrap()
}

fn random_datum(random: &mut Random, kind: &Kind, depth: usize) -> Datum {
    match kind {
        Kind::Bool => Datum::Bool(random.one_in(2)),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Datum::I32(random.integer(32) as i32),
        Kind::Uint32 | Kind::Fixed32 => Datum::U32(random.integer(32) as u32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Datum::I64(random.integer(64)),
        Kind::Uint64 | Kind::Fixed64 => Datum::U64(random.integer(64) as u64),
        Kind::Float => Datum::F32(random.double() as f32),
        Kind::Double => Datum::F64(random.double()),
        Kind::String => Datum::String(random.text()),
        Kind::Bytes => Datum::Bytes(random.several(8, Random::byte).into()),
        Kind::Enum(_) => Datum::EnumNumber(random.pick(&[0, 1, -5, 9])),
        Kind::Message(message) => Datum::Message(random_message(random, message, depth + 1)),
    }
}

fn random_message(random: &mut Random, descriptor: &MessageDescriptor, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if depth > 4 || random.one_in(3) {
            continue;
        }
        let datum = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let [key, value] = [1, 2].map(|number| entry.get_field(number).unwrap().kind());
                let entries = random.several(3, |random| {
                    (
                        random_datum(random, &key, depth).into_map_key().unwrap(),
                        random_datum(random, &value, depth),
                    )
                });
                Datum::Map(entries.into_iter().collect())
            }
            kind if field.is_list() => {
                Datum::List(random.several(3, |random| random_datum(random, &kind, depth)))
            }
            kind => random_datum(random, &kind, depth),
        };
        message.set_field(&field, datum);
    }
    message
}

/// One to three messages end to end, which the format defines as their merger.
fn random_bytes(random: &mut Random, descriptor: &MessageDescriptor) -> Vec<u8> {
    (0..=random.below(3)).flat_map(|_| random_message(random, descriptor, 0).encode_to_vec()).collect()
}

/// What we should make of a message that the oracle decoded, in columns or `in_json`.
fn expected(message: &DynamicMessage, in_json: bool) -> Value {
    let value = |field: FieldDescriptor| {
        let has_default = field.field_descriptor_proto().default_value.is_some();
        if field.supports_presence() && !message.has_field(&field) && !has_default {
            return Value::Null;
        }
        expected_datum(&message.get_field(&field), &field.kind(), in_json)
    };
    message.descriptor().fields().map(|field| (field.name().to_owned(), value(field))).collect()
}

fn expected_datum(datum: &Datum, kind: &Kind, in_json: bool) -> Value {
    match datum {
        Datum::Bool(value) => (*value).into(),
        Datum::I32(value) => (*value).into(),
        Datum::I64(value) => (*value).into(),
        Datum::U32(value) => (*value).into(),
        Datum::U64(value) => (*value).into(),
        Datum::F32(value) if in_json => value.to_string().parse::<f64>().unwrap().into(),
        Datum::F32(value) => (*value).into(),
        Datum::F64(value) => (*value).into(),
        Datum::String(text) => text.clone().into(),
        Datum::Bytes(bytes) if in_json => STANDARD.encode(bytes).into(),
        Datum::Bytes(bytes) => hex(bytes),
        Datum::EnumNumber(number) => {
            let known = kind.as_enum().unwrap().get_value(*number);
            known.map_or(number.to_string(), |value| value.name().to_owned()).into()
        }
        Datum::Message(message) => expected(message, in_json),
        Datum::List(items) => items.iter().map(|item| expected_datum(item, kind, in_json)).collect(),
        Datum::Map(entries) => {
            let kind = kind.as_message().unwrap().map_entry_value_field().kind();
            let key = |key: &MapKey| match key {
                MapKey::String(text) => text.clone(),
                other => expected_datum(&other.clone().into(), &kind, false).to_string(),
            };
            entries.iter().map(|(name, value)| (key(name), expected_datum(value, &kind, in_json))).collect()
        }
    }
}

fn oracle(descriptor: &MessageDescriptor, bytes: &[u8], in_json: bool) -> Value {
    expected(&DynamicMessage::decode(descriptor.clone(), bytes).unwrap(), in_json)
}

#[test]
fn decoding_agrees_with_prost_reflect() {
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let text = random_schema(random, false);
        let descriptor = descriptor(&text);
        let messages = (0..10).map(|_| random_bytes(random, &descriptor));
        let cases: Vec<_> =
            messages.map(|bytes| (bytes.clone(), oracle(&descriptor, &bytes, false))).collect();
        check_rows(random, &latest(protobuf(1, &text)), None, &cases);
    }
}

#[test]
fn recursive_messages_as_json_agree_with_prost_reflect() {
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let text =
            random_schema(random, true).replacen("message", "message Row { optional M0 v = 1; } message", 1);
        let (descriptor, format) = (descriptor(&text), with_json_structs(protobuf(1, &text)));
        let messages = (0..8).map(|_| {
            let (nested, mut message) = (random_bytes(random, &descriptor), Vec::new());
            prost_reflect::prost::encoding::bytes::encode(1, &nested, &mut message);
            assert_eq!(
                parsed(&decode(&format, None, &message).unwrap()["v"]),
                oracle(&descriptor, &nested, true)
            );
            message
        });
        let messages: Vec<_> = messages.collect();
        check_mutations(random, &format, &messages);
    }
}

#[test]
fn damaged_records_are_judged_alike_under_every_projection_and_leave_no_trace() {
    let mut good = 0;
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let text = random_schema(random, false);
        let descriptor = descriptor(&text);
        let messages: Vec<_> = (0..20).map(|_| random_bytes(random, &descriptor)).collect();
        good += check_mutations(random, &latest(protobuf(1, &text)), &messages);
    }
    assert!((500..1500).contains(&good), "{good} of 2000 is too one-sided");
}
