//! Tables that merge all the versions of a subject, in each format.

use serde_json::{Value, json};
use skein_error::ErrorKind;
use skein_records::RegisteredSchema;

use crate::support::{avro, decode, json_schema, latest, long, merged, protobuf, record, sized, types};

fn avro_with(id: u32, fields: &[(&str, Value)]) -> RegisteredSchema {
    let fields = fields.iter().map(|(name, schema)| json!({"name": name, "type": schema, "default": 0}));
    avro(id, &record("r", fields.collect()))
}

fn proto3(id: u32, body: &str) -> RegisteredSchema {
    protobuf(id, &format!("syntax = 'proto3'; {body}"))
}

fn object(id: u32, properties: Value) -> RegisteredSchema {
    json_schema(id, &json!({"type": "object", "properties": properties}))
}

#[test]
fn avro_fields_that_a_version_lacks_are_null_whatever_their_defaults() {
    let inner = |name| record("inner", json!([{"name": name, "type": "int"}]));
    let versions = [
        avro_with(1, &[("id", json!("int")), ("old", json!("string")), ("in", inner("a"))]),
        avro_with(2, &[("new", json!("int")), ("id", json!("long")), ("in", inner("b"))]),
    ];
    let format = merged(&versions);
    assert_eq!(types(&format), ["id Int64", "old Utf8", r#"in Struct("a": Int32, "b": Int32)"#, "new Int32"]);
    assert_eq!(
        decode(&format, Some(&versions[0]), &[long(1), sized("x"), long(2)].concat()),
        Ok(json!({"id": 1, "old": "x", "in": {"a": 2, "b": null}, "new": null}))
    );
    assert_eq!(
        decode(&format, None, &[3, 1 << 40, 5].map(long).concat()),
        Ok(json!({"id": 1_i64 << 40, "old": null, "in": {"a": null, "b": 5}, "new": 3}))
    );
}

#[test]
fn avro_types_widen() {
    let decimal = |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    let timestamp = |unit| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let symbols = |symbol| json!({"type": "enum", "name": "e", "symbols": [symbol]});
    let branches = r#"Struct("long": Int64, "string": Utf8)"#;
    for (older, newer, data_type, message, value) in [
        (json!("int"), json!("float"), "Float64", long(16_777_217), json!(16_777_217.0)),
        (json!("null"), json!(["null", "int"]), "Int32", vec![], Value::Null),
        (json!("string"), json!("bytes"), "Binary", sized("a"), json!("61")),
        (symbols("GONE"), symbols("NEW"), "Utf8", long(0), json!("GONE")),
        (decimal(6, 1), decimal(4, 3), "Decimal128(8, 3)", sized([0xf4]), json!("-1.200")),
        (timestamp("millis"), timestamp("nanos"), "Timestamp(ns)", long(1), json!("1970-01-01T00:00:00.001")),
        (json!("long"), json!(["string", "long"]), branches, long(4), json!({"long": 4, "string": null})),
    ] {
        let versions = [avro_with(1, &[("v", older)]), avro_with(2, &[("v", newer)])];
        assert_eq!(types(&merged(&versions)), [format!("v {data_type}")]);
        assert_eq!(decode(&merged(&versions), Some(&versions[0]), &message), Ok(json!({"v": value})));
    }

    let versions =
        [json!("int"), json!("long"), json!(["string", "long"])].map(|v| avro_with(1, &[("v", v)]));
    let row = decode(&merged(&versions), Some(&versions[0]), &long(4));
    assert_eq!(row, Ok(json!({"v": {"long": 4, "string": null}})));
}

#[test]
fn a_version_newer_than_the_table_is_read_as_far_as_it_fits() {
    let format = merged(&[avro_with(1, &[("id", json!("int"))])]);
    let newer = avro_with(2, &[("added", json!("string")), ("id", json!("long"))]);
    assert_eq!(decode(&format, Some(&newer), &[sized("x"), long(5)].concat()), Ok(json!({"id": 5})));
    let error = decode(&format, Some(&newer), &[sized("x"), long(1 << 40)].concat());
    assert_eq!(error, Err(r#"value that does not fit INT in field "id""#.into()));

    let format = merged(&[proto3(1, "message M { int32 id = 1; }")]);
    let newer = proto3(2, "message M { repeated int32 id = 1; string added = 2; }");
    assert_eq!(decode(&format, Some(&newer), b"\x12\x01x"), Ok(json!({"id": null})));
    let error = decode(&format, Some(&newer), b"\x08\x01");
    assert_eq!(error, Err(r#"a repeated field cannot be read as INT in field "id[1]""#.into()));
}

#[test]
fn protobuf_fields_go_by_number_under_latest_and_by_name_when_merged() {
    let versions = [
        proto3(1, "message M { uint32 id = 1; string was = 2; Empty e = 4; } message Empty {}"),
        proto3(
            2,
            "message M { uint64 id = 1; string now = 2; int32 added = 3; Empty e = 4; } message Empty { bool b = 1; }",
        ),
    ];
    let message = b"\x08\x07\x12\x01x\x22\x00";
    assert_eq!(
        decode(&latest(versions[1].clone()), Some(&versions[0]), message),
        Ok(json!({"id": 7, "now": "x", "added": 0, "e": {"b": false}}))
    );
    let format = merged(&versions);
    assert_eq!(types(&format)[0], "id Decimal128(20, 0)");
    assert_eq!(
        decode(&format, Some(&versions[0]), message),
        Ok(json!({"id": "7", "was": "x", "e": {"b": null}, "now": null, "added": null}))
    );
}

#[test]
fn json_is_read_by_the_table_under_latest_and_by_its_writer_when_merged() {
    let versions = [
        object(1, json!({"n": {"type": "integer"}, "at": {"type": "string"}, "any": {"type": "string"}})),
        object(
            2,
            json!({"n": {"type": "number"}, "at": {"format": "date", "type": "string"}, "any": {}, "b": {"type": "boolean"}}),
        ),
    ];
    let message = br#"{"n": 1, "at": "2024-01-02", "any": "s", "b": true}"#;
    let expected = json!({"n": 1.0, "at": "2024-01-02", "any": r#""s""#, "b": true});
    assert_eq!(decode(&latest(versions[1].clone()), Some(&versions[0]), message), Ok(expected));

    let format = merged(&versions);
    assert_eq!(types(&format), ["n Float64", "at Utf8", "any JSON", "b Boolean"]);
    let row = decode(&format, Some(&versions[0]), br#"{"n": 1, "at": "soon", "b": "not yet a boolean"}"#);
    assert_eq!(row, Ok(json!({"n": 1.0, "at": "soon", "any": null, "b": null})));
}

#[test]
fn versions_that_cannot_be_merged_are_named() {
    let nested = |id, item| avro_with(id, &[("in", record("inner", json!([{"name": "a", "type": item}])))]);
    for (older, newer, problem) in [
        (nested(1, "int"), nested(2, "string"), r#"INT and TEXT have no common type in field "in.a""#),
        (avro(1, &json!("int")), nested(2, "int"), "a record and a single value have no common type"),
        (
            proto3(1, "message M { int32 a = 1; }"),
            proto3(2, "message M { repeated int32 a = 1; }"),
            r#"INT and an array have no common type in field "a""#,
        ),
        (
            object(1, json!({"a": {"type": "boolean"}})),
            object(2, json!({"a": {"type": "integer"}})),
            r#"BOOL and BIGINT have no common type in field "a""#,
        ),
        (proto3(2, "message M {}"), nested(3, "int"), "its format is Protobuf, not Avro"),
    ] {
        let error = merged(&[older, newer]).columns().unwrap_err();
        let expected = format!("schema 2 cannot be merged with the subject's other versions: {problem}");
        assert_eq!((error.kind(), error.message()), (ErrorKind::Invalid, expected.as_str()));
    }
}
