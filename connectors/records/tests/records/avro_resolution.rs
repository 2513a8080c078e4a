//! Reading records that were written with another schema than the table's.

use serde_json::{Value, json};

use crate::support::{avro, avro_format, decode, long, record, sized, whole_decoder};

fn resolve(writer: &Value, reader: &Value, message: &[u8]) -> Result<Value, String> {
    decode(&avro_format(reader), Some(&avro(2, writer)), message)
}

#[track_caller]
fn check(writer: Value, reader: Value, message: &[u8], expected: Result<Value, &str>) {
    let expected = expected.map(|value| json!({"value": value}));
    let expected = expected.map_err(|problem| format!(r#"{problem} in field "value""#));
    assert_eq!(resolve(&writer, &reader, message), expected);
}

#[test]
fn fields_are_matched_by_name_and_then_by_alias() {
    let int = |name: &str| json!({"name": name, "type": "int"});
    let writer = record("r", json!([int("a"), int("dropped"), int("old"), int("b")]));
    let reader = record(
        "r",
        json!([
            {"name": "rival", "type": "int", "aliases": ["b"], "default": 0},
            int("b"),
            {"name": "new", "type": "int", "aliases": ["older", "old"]},
            int("a"),
        ]),
    );
    let row = resolve(&writer, &reader, &[1, 2, 3, 4].map(long).concat());
    assert_eq!(row, Ok(json!({"rival": 0, "b": 4, "new": 3, "a": 1})));
}

#[test]
fn added_fields_take_their_defaults() {
    let point =
        record("point", json!([{"name": "x", "type": "int"}, {"name": "y", "type": "int", "default": 2}]));
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    for (schema, default, value) in [
        (json!("boolean"), json!(true), json!(true)),
        (json!("float"), json!(2), json!(2.0)),
        (json!("double"), json!(0.1), json!(0.1)),
        (json!("bytes"), json!("\u{ff}a"), json!("ff61")),
        (json!({"type": "fixed", "name": "f", "size": 1}), json!("\u{80}"), json!("80")),
        (json!({"type": "enum", "name": "e", "symbols": ["A", "B"]}), json!("B"), json!("B")),
        (json!({"type": "int", "logicalType": "date"}), json!(1), json!("1970-01-02")),
        (decimal, json!("\u{4}\u{d2}"), json!("12.34")),
        (json!(["null", "int"]), Value::Null, Value::Null),
        (json!(["null", "int", "string"]), json!("s"), json!({"int": null, "string": "s"})),
        (json!({"type": "array", "items": point}), json!([{"x": 1}]), json!([{"x": 1, "y": 2}])),
        (json!({"type": "map", "values": "long"}), json!({"k": -300}), json!({"k": -300})),
        (json!({"type": "map", "values": "long"}), json!({}), json!({})),
    ] {
        let reader = record("r", json!([{"name": "added", "type": schema, "default": default}]));
        assert_eq!(resolve(&record("r", json!([])), &reader, b""), Ok(json!({"added": value})));
    }
}

#[test]
fn a_missing_or_wrong_default_matters_only_to_records_that_need_it() {
    for field in [json!({"name": "a", "type": "int"}), json!({"name": "a", "type": "int", "default": null})] {
        let reader = record("r", json!([field]));
        assert_eq!(resolve(&reader, &reader, &long(1)), Ok(json!({"a": 1})));
        let error = resolve(&record("r", json!([])), &reader, b"");
        assert_eq!(error, Err(r#"no value and no valid default in field "a""#.into()));
    }
}

#[test]
fn a_default_cannot_grow_without_bound() {
    let nested = (0..8).fold(record("leaf", json!([])), |inner, level| {
        let many = json!({"name": "many", "type": {"type": "array", "items": inner}, "default": vec![json!({}); 50]});
        record(&format!("r{level}"), json!([many]))
    });
    let format = avro_format(&nested);
    let mut decoder = whole_decoder(&format);
    let writer = decoder.add_writer(&avro(2, &record("r7", json!([]))));
    assert_eq!(
        decoder.decode(writer, b"").unwrap_err().detail(),
        Some("Avro schemas are too large to resolve.")
    );
}

#[test]
fn types_are_promoted_but_never_narrowed() {
    check(json!("int"), json!("long"), &long(-3), Ok(json!(-3)));
    check(json!("int"), json!("float"), &long(-3), Ok(json!(-3.0)));
    check(json!("long"), json!("double"), &long(-3), Ok(json!(-3.0)));
    check(json!("float"), json!("double"), &0.5_f32.to_le_bytes(), Ok(json!(0.5)));
    check(json!("string"), json!("bytes"), &sized("a"), Ok(json!("61")));
    check(json!("bytes"), json!("string"), &sized("a"), Ok(json!("a")));
    check(json!("bytes"), json!("string"), &sized([0xff]), Err("invalid UTF-8"));
    check(json!("long"), json!("int"), &long(1), Err("long cannot be read as int"));
}

#[test]
fn named_types_match_by_unqualified_name_or_alias() {
    let fixed = |name, size| json!({"type": "fixed", "name": name, "size": size, "aliases": ["was"]});
    check(fixed("a.f", 1), fixed("b.f", 1), &[1], Ok(json!("01")));
    check(fixed("was", 1), fixed("f", 1), &[1], Ok(json!("01")));
    check(fixed("f", 1), fixed("f", 2), &[1], Err(r#"fixed(1) "f" cannot be read as fixed(2) "f""#));
    let error = resolve(&record("refund", json!([])), &record("order", json!([])), b"");
    assert_eq!(error, Err(r#"record "refund" cannot be read as record "order""#.into()));
}

#[test]
fn enums_match_by_symbol_and_fall_back_on_their_default() {
    let writer = || json!({"type": "enum", "name": "e", "symbols": ["A", "B"]});
    let mut reader = json!({"type": "enum", "name": "e", "symbols": ["OTHER", "A"]});
    check(writer(), reader.clone(), &long(0), Ok(json!("A")));
    check(writer(), reader.clone(), &long(1), Err(r#"symbol "B" is not one of the table's"#));
    reader["default"] = json!("OTHER");
    check(writer(), reader, &long(1), Ok(json!("OTHER")));
}

#[test]
fn unions_are_resolved_branch_by_branch() {
    let second = [1, 5].map(long).concat();
    check(json!("int"), json!(["null", "long"]), &long(5), Ok(json!(5)));
    check(json!(["null", "int"]), json!("int"), &second, Ok(json!(5)));
    check(json!(["null", "int"]), json!("int"), &long(0), Err("null cannot be read as int"));
    check(json!(["null", "int"]), json!(["double", "int"]), &second, Ok(json!({"double": null, "int": 5})));
    check(json!("int"), json!(["double", "long"]), &long(5), Ok(json!({"double": 5.0, "long": null})));
    check(
        json!("int"),
        json!(["null", "string"]),
        &long(5),
        Err("int matches no branch of the table's union"),
    );

    let row = record("r", json!([{"name": "a", "type": "int"}]));
    assert_eq!(resolve(&json!(["null", row]), &row, &second), Ok(json!({"a": 5})));
}

#[test]
fn a_number_keeps_the_meaning_that_its_writer_gave_it() {
    let timestamp = |unit| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    check(timestamp("millis"), timestamp("micros"), &long(1), Ok(json!("1970-01-01T00:00:00.001")));
    check(timestamp("micros"), timestamp("millis"), &long(1), Ok(json!("1970-01-01T00:00:00.000001")));
    check(json!("long"), timestamp("millis"), &long(1), Ok(json!("1970-01-01T00:00:00.001")));
    check(timestamp("millis"), json!("long"), &long(1), Ok(json!(1)));
    let lossy = "timestamp(ns) on long cannot be read as timestamp(µs) on long";
    check(timestamp("nanos"), timestamp("micros"), &long(1), Err(lossy));

    let decimal = |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    check(decimal(4, 2), decimal(40, 2), &sized([1]), Ok(json!("0.01")));
    let rescaled = "decimal(4, 2) on bytes cannot be read as decimal(4, 3) on bytes";
    check(decimal(4, 2), decimal(4, 3), &sized([1]), Err(rescaled));
}
