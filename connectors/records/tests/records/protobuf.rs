//! Protobuf's columns and wire rules. Messages are written by `prost-reflect`, or else byte by byte.

use prost_reflect::DynamicMessage;
use prost_reflect::prost::Message;
use prost_reflect::prost::encoding::bytes;
use protox::Compiler;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use serde_json::{Value, json};

use crate::support::{Random, check_mutations, decode, latest, parsed, protobuf, types, with_json_structs};

fn proto3(body: &str) -> String {
    format!("syntax = 'proto3'; {body}")
}

#[track_caller]
fn check(text: &str, message: &[u8], expected: Result<Value, &str>) {
    assert_eq!(decode(&latest(protobuf(1, text)), None, message), expected.map_err(str::to_owned));
}

struct Source(String);

impl FileResolver for Source {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        File::from_source(name, &self.0)
    }
}

/// The message `M`, from Protobuf's text format.
fn encode(schema: &str, text: &str) -> Vec<u8> {
    let mut files = ChainFileResolver::new();
    files.add(GoogleFileResolver::new());
    files.add(Source(schema.to_owned()));
    let pool = Compiler::with_file_resolver(files).open_file("oracle").unwrap().descriptor_pool();
    DynamicMessage::parse_text_format(pool.get_message_by_name("M").unwrap(), text).unwrap().encode_to_vec()
}

/// As field 1 of a message.
fn nest(inner: Vec<u8>) -> Vec<u8> {
    let mut outer = Vec::new();
    bytes::encode(1, &inner, &mut outer);
    outer
}

#[test]
fn each_scalar_has_its_column() {
    for (names, data_type) in [
        ("int32 sint32 sfixed32", "Int32"),
        ("int64 sint64 sfixed64 uint32 fixed32", "Int64"),
        ("uint64 fixed64", "UInt64"),
        ("float", "Float32"),
        ("double", "Float64"),
        ("bool", "Boolean"),
        ("string E", "Utf8"),
        ("bytes", "Binary"),
        ("Empty", "JSON"),
    ] {
        for name in names.split(' ') {
            let text =
                proto3(&format!("message M {{ {name} v = 1; }} enum E {{ A = 0; }} message Empty {{}}"));
            assert_eq!(types(&latest(protobuf(1, &text))), [format!("v {data_type}")]);
        }
    }
}

#[test]
fn what_is_absent_is_null_only_if_the_field_has_presence() {
    let text = proto3(
        "message M { int32 n = 2; string s = 1; E e = 3; optional int32 maybe = 4; N nested = 5;
            oneof choice { int32 a = 6; } repeated int32 list = 7; map<int32, N> map = 8; }
        message N { int32 n = 1; } enum E { option allow_alias = true; FIRST = 0; ALIAS = 0; }",
    );
    let absent = json!({"n": 0, "s": "", "e": "FIRST", "maybe": null, "nested": null, "a": null, "list": [], "map": {}});
    check(&text, b"", Ok(absent));
    let empty = json!({"n": 0, "s": "", "e": "7", "maybe": 0, "nested": {"n": 0}, "a": 0, "list": [], "map": {"0": {"n": 0}}});
    check(&text, b"\x18\x07\x20\x00\x2a\x00\x30\x00\x42\x00", Ok(empty));
    assert_eq!(types(&latest(protobuf(1, &text)))[..2], ["n Int32", "s Utf8"]);
}

#[test]
fn proto2_has_defaults_required_fields_and_groups() {
    let text = r#"message M { required int32 id = 1; optional sint32 n = 2 [default = -3];
        optional string s = 3 [default = "é"]; optional E e = 4 [default = B]; optional float f = 5 [default = 1.5];
        optional E plain = 6; repeated group Line = 7 { required bool on = 1; } } enum E { A = 1; B = 2; }"#;
    let row = json!({"id": 1, "n": -3, "s": "é", "e": "B", "f": 1.5, "plain": null, "line": [{"on": true}]});
    check(text, &encode(text, "id: 1 Line { on: true }"), Ok(row));
    check(text, b"", Err(r#"required value is missing in field "id""#));
    check(text, b"\x08\x01\x3b\x3c", Err(r#"required value is missing in field "line[1].on""#));
}

#[test]
fn occurrences_combine_as_the_format_says() {
    let text = proto3(
        "message M { repeated int32 list = 1; oneof choice { N n = 2; int32 i = 3; } map<string, int32> map = 4; }
        message N { int32 a = 1; int32 b = 2; }",
    );
    let row = |parts: &[&str]| {
        let message: Vec<u8> = parts.iter().flat_map(|part| encode(&text, part)).collect();
        decode(&latest(protobuf(1, &text)), None, &message).unwrap()
    };
    assert_eq!(row(&["n { a: 1 b: 1 }", "list: 1", "n { b: 2 }"])["n"], json!({"a": 1, "b": 2}));
    let displaced = row(&["n { a: 1 }", "i: 1", "n { b: 2 }"]);
    assert_eq!((&displaced["n"], &displaced["i"]), (&json!({"a": 0, "b": 2}), &Value::Null));
    let entries = ["key: 'a' value: 1", "value: 2", "key: 'b'", "key: 'a' value: 3"]
        .map(|entry| format!("map {{ {entry} }}"));
    assert_eq!(row(&entries.each_ref().map(String::as_str))["map"], json!({"": 2, "b": 0, "a": 3}));

    let packed_and_not = b"\x0a\x02\x01\x02\x18\x09\x08\x03\x0a\x00\x0a\x01\x04";
    check(&text, packed_and_not, Ok(json!({"list": [1, 2, 3, 4], "n": null, "i": 9, "map": {}})));
}

#[test]
fn unknown_fields_are_passed_and_malformed_ones_are_bad() {
    let text = proto3("message M { string s = 1; }");
    check(&text, b"\x10\x01\x1a\x01x\x25abcd\x2b\x33\x34\x2c\x39abcdefgh\x0a\x01a", Ok(json!({"s": "a"})));
    for (message, problem) in [
        (&b"\x0a\x02a"[..], "unexpected end of record"),
        (b"\x0a\x01\xff", r#"invalid UTF-8 in field "s""#),
        (b"\x08\x01", r#"value of the wrong wire type in field "s""#),
        (b"\x00\x00", "invalid field number"),
        (b"\x16", "invalid wire type"),
        (b"\x2b\x34", "end of a group that was not begun"),
        (b"\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", "integer of more than 64 bits"),
        (&[0x2b; 100_000], "groups nested more than 100 deep"),
    ] {
        check(&text, message, Err(problem));
    }
}

#[test]
fn well_known_types_are_what_they_stand_for() {
    let nested = "fields { key: 'k' value { list_value { values { number_value: 1.5 } values { null_value: 0 } \
                  values { struct_value {} } values { string_value: 's' } } } }";
    for (file, name, written, data_type, value) in [
        (
            "timestamp",
            "Timestamp",
            "seconds: -1 nanos: 999999999",
            "Timestamp(µs)",
            json!("1969-12-31T23:59:59.999999"),
        ),
        ("timestamp", "Timestamp", "", "Timestamp(µs)", json!("1970-01-01T00:00:00")),
        (
            "duration",
            "Duration",
            "seconds: -1 nanos: -5",
            "Interval(MonthDayNano)",
            json!("-1.000000005 secs"),
        ),
        ("duration", "Duration", "seconds: 315576000000", "Interval(MonthDayNano)", json!("3652500 days")),
        ("wrappers", "UInt32Value", "value: 4294967295", "Int64", json!(u32::MAX)),
        ("wrappers", "StringValue", "", "Utf8", json!("")),
        ("struct", "Struct", nested, "JSON", json!(r#"{"k":[1.5,null,{},"s"]}"#)),
        ("struct", "Value", "bool_value: false", "JSON", json!("false")),
        ("struct", "ListValue", "", "JSON", json!("[]")),
        ("empty", "Empty", "", "JSON", json!("{}")),
        ("field_mask", "FieldMask", "paths: 'a'", r#"Struct("paths": List(Utf8))"#, json!({"paths": ["a"]})),
    ] {
        let text = proto3(&format!(
            "import 'google/protobuf/{file}.proto'; message M {{ google.protobuf.{name} v = 1; }}"
        ));
        let (format, message) = (latest(protobuf(1, &text)), encode(&text, &format!("v {{ {written} }}")));
        assert_eq!(types(&format), [format!("v {data_type}")]);
        check(&text, &message, Ok(json!({"v": value})));
        check(&text, b"", Ok(json!({"v": null})));
        check_mutations(&mut Random::new(0), &format, &vec![message; 100]);
    }
}

#[test]
fn googles_dates_and_times_of_day() {
    let text = proto3(
        "import 'google/type/date.proto'; import 'google/type/timeofday.proto';
        message M { google.type.Date d = 1; google.type.TimeOfDay t = 2; }",
    );
    let message = b"\x0a\x07\x08\xe8\x0f\x10\x02\x18\x1d\x12\x09\x08\x01\x10\x02\x18\x03\x20\xa0\x1f";
    check(&text, message, Ok(json!({"d": "2024-02-29", "t": "01:02:03.000004"})));
    check(&text, b"\x0a\x00\x12\x00", Ok(json!({"d": null, "t": "00:00:00"})));
    check(&text, b"\x0a\x02\x10\x02", Err(r#"invalid DATE in field "d""#));
    check(&text, b"\x12\x02\x08\x19", Err(r#"invalid TIME in field "t""#));
}

#[test]
fn a_wrapper_as_the_whole_message_is_a_scalar_and_an_impostor_is_a_struct() {
    let text = proto3("package google.protobuf; message StringValue { string value = 1; }");
    assert_eq!(latest(protobuf(1, &text)).is_scalar(), Ok(true));
    check(&text, b"\x0a\x01k", Ok(json!({"value": "k"})));
    check(
        &proto3("package google.protobuf; message Timestamp { bool b = 1; }"),
        b"",
        Ok(json!({"b": false})),
    );
}

#[test]
fn recursion_needs_the_json_policy_and_has_a_limit() {
    let text = proto3("message M { Link link = 1; } message Link { repeated M to = 1; }");
    let error = latest(protobuf(1, &text)).columns().unwrap_err();
    assert_eq!(error.message(), r#"field "link.to" makes the schema recursive"#);
    assert!(error.hint().unwrap().contains("struct_mapping_policy = 'JSON'"));

    let nested = |depth| (0..depth).fold(Vec::new(), |inner, _| nest(inner));
    let format = with_json_structs(protobuf(1, &text));
    assert_eq!(parsed(&decode(&format, None, &nested(2)).unwrap()["link"]), json!({"to": [{"link": null}]}));

    let impostor =
        proto3("package google.protobuf; message Value { oneof kind { bool b = 2; Value again = 1; } }");
    for format in [format, with_json_structs(protobuf(1, &impostor))] {
        assert!(
            decode(&format, None, &nested(3000)).unwrap_err().starts_with("JSON nested more than 128 deep")
        );
    }
}
