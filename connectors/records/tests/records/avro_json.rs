//! Avro records as JSON values, which is how a recursive schema is read.

use serde_json::{Value, json};

use crate::support::{avro, avro_format, decode, long, parsed, record, sized, types, with_json_structs};

fn list(more_fields: &[Value]) -> Value {
    let fields = [json!({"name": "n", "type": "int"}), json!({"name": "next", "type": ["null", "node"]})];
    record("node", [&fields[..], more_fields].concat().into())
}

/// Of nodes that hold 1, 2 and so on.
fn chain(length: i64) -> Vec<u8> {
    (1..=length).flat_map(|n| [long(n), long((n < length).into())].concat()).collect()
}

#[test]
fn each_nested_record_is_one_value_and_collections_stay() {
    let point = record("point", json!([{"name": "x", "type": "int"}]));
    let fields = json!([
        {"name": "one", "type": ["null", point]},
        {"name": "many", "type": {"type": "array", "items": "point"}},
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
    ]);
    let format = with_json_structs(avro(1, &record("r", fields)));
    assert_eq!(types(&format), ["one JSON", "many List(Utf8)", "id UUID"]);
    let id = "abababab-abab-abab-abab-abababababab";
    let message = [long(0), long(1), long(7), long(0), sized(id)].concat();
    assert_eq!(decode(&format, None, &message), Ok(json!({"one": null, "many": [r#"{"x":7}"#], "id": id})));
}

#[test]
fn logical_types_are_spelt_as_what_they_mean() {
    let fields = json!([
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "time", "type": {"type": "int", "logicalType": "time-millis"}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "sum", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}},
        {"name": "for", "type": {"type": "fixed", "name": "f", "size": 12, "logicalType": "duration"}},
        {"name": "odd", "type": "double"},
        {"name": "either", "type": ["int", "bytes"]},
    ]);
    let format =
        with_json_structs(avro(1, &record("r", json!([{"name": "v", "type": record("v", fields)}]))));
    let message = [
        [-1, 1500, 1_529_507_596_945].map(long).concat(),
        sized([0xfb, 0x32]),
        [1, 2, 30_000].map(u32::to_le_bytes).concat(),
        f64::NEG_INFINITY.to_le_bytes().into(),
        long(1),
        sized([255]),
    ];
    let expected = concat!(
        r#"{"day":"1969-12-31","time":"00:00:01.500","at":"2018-06-20T15:13:16.945","sum":-12.30,"#,
        r#""for":"P1M2DT30S","odd":"-Infinity","either":{"bytes":"/w=="}}"#,
    );
    assert_eq!(decode(&format, None, &message.concat()).unwrap()["v"], expected);
}

#[test]
fn a_recursive_record_is_read_to_a_limit() {
    let format = with_json_structs(avro(1, &list(&[])));
    let row = decode(&format, None, &chain(3)).unwrap();
    assert_eq!(
        (&row["n"], parsed(&row["next"])),
        (&json!(1), json!({"n": 2, "next": {"n": 3, "next": null}}))
    );
    assert!(decode(&format, None, &chain(129)).is_ok());
    for length in [130, 100_000] {
        let error = decode(&format, None, &chain(length)).unwrap_err();
        assert!(error.starts_with(r#"JSON nested more than 128 deep in field "next.next"#), "{error}");
    }

    let endless = with_json_structs(avro(1, &record("r", json!([{"name": "again", "type": "r"}]))));
    assert!(decode(&endless, None, b"").unwrap_err().starts_with("JSON nested more than 128 deep"));
}

#[test]
fn recursive_records_are_resolved_at_every_depth() {
    let reader =
        with_json_structs(avro(1, &list(&[json!({"name": "tag", "type": "string", "default": "t"})])));
    let row = decode(&reader, Some(&avro(2, &list(&[]))), &chain(3)).unwrap();
    assert_eq!(parsed(&row["next"]), json!({"n": 2, "next": {"n": 3, "next": null, "tag": "t"}, "tag": "t"}));

    let own_default = with_json_structs(avro(
        1,
        &list(&[json!({"name": "me", "type": "node", "default": {"n": 1, "next": null}})]),
    ));
    let error = decode(&own_default, Some(&avro(2, &list(&[]))), &chain(1));
    assert_eq!(error, Err(r#"no value and no valid default in field "me""#.into()));
}

#[test]
fn a_recursive_field_that_the_table_has_dropped_is_passed() {
    let table = avro_format(&record("node", json!([{"name": "n", "type": "int"}])));
    assert_eq!(decode(&table, Some(&avro(2, &list(&[]))), &chain(5)), Ok(json!({"n": 1})));
}
