//! Compiling what a registry holds, and choosing the message to read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::prost::Message;
use protox::file::File;
use serde_json::json;
use skein_error::ErrorKind;
use skein_records::{Format, Reference, RegisteredSchema, Subject};

use crate::support::{Random, avro, check_mutations, decode, latest, protobuf, subject, types};

const SHOP: &str = "syntax = 'proto3'; package shop;
    message Order { int32 id = 1; }
    message Refund { map<string, string> notes = 2; message Line { int32 n = 1; } }";

fn prefixed(schema: RegisteredSchema, message: Option<&str>) -> Format {
    Format::Registered(Subject { message: message.map(str::to_owned), prefixed: true, ..subject(schema) })
}

fn refusal(text: &str) -> skein_error::Error {
    latest(protobuf(1, text)).columns().unwrap_err()
}

#[test]
fn indexes_name_a_message_of_the_writers_file() {
    let schema = protobuf(1, SHOP);
    assert_eq!(schema.messages(), Ok(vec!["shop.Order".to_owned(), "shop.Refund".to_owned()]));
    assert_eq!(avro(1, &json!("int")).messages(), Ok(vec![]));
    for (indexes, name) in [
        (&[0][..], Some("shop.Order")),
        (&[2, 0], Some("shop.Order")),
        (&[2, 2], Some("shop.Refund")),
        // Without the map's entry type, and with it.
        (&[4, 2, 0], Some("shop.Refund.Line")),
        (&[4, 2, 2], Some("shop.Refund.Line")),
        (&[2, 4], None),
        (&[1], None),
        (&[], None),
    ] {
        assert_eq!(schema.message_of(indexes).as_deref(), name);
    }
}

#[test]
fn a_record_of_another_message_is_bad() {
    let first = prefixed(protobuf(1, SHOP), None);
    assert_eq!(decode(&first, None, b"\x00\x08\x05"), Ok(json!({"id": 5})));
    for (payload, problem) in [
        (&b"\x02\x02"[..], r#"record is of message "shop.Refund", not "shop.Order""#),
        (b"\x02\x08", "writer's schema has no message at indexes [4]"),
        (b"\xfe\xff\xff\xff\x0f", "invalid Protobuf message indexes after the schema id"),
        (b"", "invalid Protobuf message indexes after the schema id"),
    ] {
        assert_eq!(decode(&first, None, payload), Err(problem.into()));
    }
    let nested = prefixed(protobuf(1, SHOP), Some(".shop.Refund.Line"));
    assert_eq!(decode(&nested, None, b"\x04\x02\x00\x08\x05"), Ok(json!({"n": 5})));

    let error = prefixed(protobuf(1, SHOP), Some("Order")).columns().unwrap_err();
    assert_eq!(error.message(), r#"message "Order" is not defined in the Protobuf schema"#);
    assert_eq!(error.detail(), Some("Its top-level messages are: shop.Order, shop.Refund."));
}

#[test]
fn another_version_may_have_the_message_elsewhere_or_by_another_name() {
    let moved = protobuf(2, "package shop; message Refund {} message Order { optional int32 id = 1; }");
    let renamed = protobuf(3, "message Purchase { optional int32 id = 1; }");
    let (unnamed, named) =
        (prefixed(protobuf(1, SHOP), None), prefixed(protobuf(1, SHOP), Some("shop.Order")));
    assert_eq!(decode(&named, Some(&moved), b"\x02\x02\x08\x05"), Ok(json!({"id": 5})));
    assert!(decode(&unnamed, Some(&moved), b"\x00\x08\x05").is_err());
    assert_eq!(decode(&unnamed, Some(&renamed), b"\x00\x08\x05"), Ok(json!({"id": 5})));
    assert!(decode(&named, Some(&renamed), b"\x00\x08\x05").is_err());
    assert!(decode(&unnamed, Some(&protobuf(4, "package shop; message Refund {}")), b"\x00").is_err());
}

#[test]
fn imports_come_from_references_as_text_or_as_descriptors() {
    let main = "syntax = 'proto3'; import 'lib/weight.proto'; message M { lib.Weight net = 1; }";
    let weight = "syntax = 'proto3'; package lib; import 'unit.proto'; message Weight { Unit unit = 1; }";
    let unit = "syntax = 'proto3'; package lib; enum Unit { KG = 0; }";
    let serialised = |text: &str| {
        STANDARD.encode(
            File::from_source("as_built.proto", text).unwrap().file_descriptor_proto().encode_to_vec(),
        )
    };
    for form in [str::to_owned as fn(&str) -> String, serialised] {
        let references = [("unit.proto", unit), ("lib/weight.proto", weight)]
            .map(|(name, text)| Reference { name: name.into(), text: form(text) });
        let format = latest(RegisteredSchema { references: references.into(), ..protobuf(1, &form(main)) });
        assert_eq!(decode(&format, None, b"\x0a\x00"), Ok(json!({"net": {"unit": "KG"}})));
    }
    let error = refusal(main);
    assert!(error.message().contains("'lib/weight.proto' not found") && error.hint().is_some(), "{error}");
}

#[test]
fn files_that_every_registry_has_need_no_reference() {
    let files = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng \
                 localized_text money month phone_number postal_address quaternion timeofday";
    let imports: String =
        files.split(' ').map(|file| format!("import 'google/type/{file}.proto';")).collect();
    let text = format!(
        "syntax = 'proto3'; {imports} import 'confluent/meta.proto'; import 'confluent/type/decimal.proto';
        import 'confluent/type/variant.proto';
        message M {{ google.type.Money price = 1; google.type.Month month = 2; confluent.type.Decimal exact = 3; }}"
    );
    let format = latest(protobuf(1, &text));
    assert_eq!(types(&format)[2], "exact Decimal256(76, 30)");
    let from_python = text.replace("confluent/type/decimal", "confluent/types/decimal");
    assert_eq!(types(&latest(protobuf(1, &from_python))), types(&format));
    let expected = json!({"price": {"currency_code": "EUR", "units": 2, "nanos": 0}, "month": "DECEMBER", "exact": null});
    assert_eq!(decode(&format, None, b"\x0a\x07\x0a\x03EUR\x10\x02\x10\x0c"), Ok(expected));
}

#[test]
fn a_damaged_schema_is_refused_or_read_and_never_panics() {
    let source =
        "syntax = 'proto2'; message M { map<string, E> m = 1; oneof o { N n = 2; } repeated group G = 3 {} }
        message N { optional sint32 d = 1 [default = -1]; } enum E { A = 0; }";
    let descriptor = File::from_source("m", source).unwrap().file_descriptor_proto().encode_to_vec();
    let random = &mut Random::new(0);
    let mut read = 0;
    for round in 0..600 {
        let text = match round % 2 {
            0 => String::from_utf8_lossy(&random.mutate(source.as_bytes())).into_owned(),
            _ => STANDARD.encode(random.mutate(&descriptor)),
        };
        let format = latest(protobuf(1, &text));
        if format.columns().is_ok() {
            read += 1;
            check_mutations(random, &format, &vec![b"\x0a\x03\x0a\x01k\x12\x02\x08\x01\x1b\x1c".to_vec(); 4]);
        }
    }
    assert!((20..500).contains(&read), "{read} of 600 is too one-sided");
}

#[test]
fn text_as_a_registry_prints_it_compiles() {
    let text = r#"syntax = "proto3";
        option (acme.owner) = "nobody";
        message M {
          option (confluent.message_meta) = { doc: "a { in a string" };
          repeated .M.TagsEntry tags = 1 [(acme.sensitive) = true, deprecated = true];
          repeated Odd odd = 2;
          message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
          message Odd { option map_entry = true; double other = 1; }
        }"#;
    let row = decode(&latest(protobuf(1, text)), None, b"\x0a\x05\x0a\x01k\x10\x01\x12\x00");
    assert_eq!(row, Ok(json!({"tags": {"k": 1}, "odd": [{"other": 0.0}]})));
}

#[test]
fn schemas_that_cannot_be_read_say_why() {
    assert!(
        refusal("message M {\n  int32 = 1; }").message().starts_with("invalid Protobuf schema: (schema):2:")
    );
    assert!(refusal("message M { optional Nope n = 1; }").message().contains("'Nope' is not defined"));
    assert!(
        refusal("edition = \"2023\"; message M {}").hint().unwrap().contains("editions are not supported")
    );
    for hiding_place in ["/* /* */ ' */", r"'\u1'", "'\\\n"] {
        let error = refusal(&format!("\n{hiding_place}{}", "message M {".repeat(50_000)));
        assert_eq!(error.message(), "invalid Protobuf schema: (schema):2: malformed string or comment");
    }
    let panics_the_compiler = format!("message M {{ optional int32 n = {}99; }}", "0".repeat(99));
    assert!(refusal(&panics_the_compiler).message().starts_with("invalid Protobuf schema"));
    assert_eq!(refusal("enum E { A = 0; }").message(), "Protobuf schema defines no message");

    let chain = |fields: &dyn Fn(usize) -> String, length: usize| {
        let messages: String =
            (0..length).map(|level| format!("message M{level} {{ {} }}", fields(level + 1))).collect();
        format!("{messages} message M{length} {{ optional int32 n = 1; }}")
    };
    for text in [
        "message M { // }\n".repeat(50_000),
        r#"message M { option a = { ] > b: "\"}" }; /* } */ "#.repeat(50_000),
        format!("message M {{ {}{} }}", "optional group G = 1 {".repeat(9999), "}".repeat(9999)),
        format!(
            "message M {{ optional bool b = 1 [(confluent.field_meta) = {{ {} }}]; }}",
            "a <".repeat(99_999)
        ),
        chain(&|next| format!("optional M{next} a = 1;"), 40),
        chain(&|next| format!("optional M{next} a = 1; optional M{next} b = 2;"), 25),
    ] {
        assert_eq!(refusal(&text).kind(), ErrorKind::LimitExceeded);
    }
    let deepest = format!("{}{}", "message M {".repeat(64), "}".repeat(64));
    assert_eq!(latest(protobuf(1, &deepest)).columns().unwrap().fields().len(), 0);
}
