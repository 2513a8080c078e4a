//! Each Avro type's column, and the schemas and records that are refused.

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use serde_json::{Value, json};
use skein_error::{Error, ErrorKind};
use skein_records::{Reference, RegisteredSchema};

use crate::support::{avro, avro_format, decode, fields, latest, long, record, sized};

#[track_caller]
fn check(schema: Value, message: &[u8], data_type: DataType, value: Value) {
    let format = avro_format(&schema);
    assert_eq!(format.columns().unwrap().fields, fields([("value", data_type)]));
    assert_eq!(decode(&format, None, message), Ok(json!({"value": value})));
}

#[track_caller]
fn check_bad(schema: Value, message: &[u8], problem: &str) {
    assert_eq!(decode(&avro_format(&schema), None, message), Err(format!(r#"{problem} in field "value""#)));
}

fn refusal(schema: &Value) -> Error {
    avro_format(schema).columns().unwrap_err()
}

fn logical(name: &str, on: &str) -> Value {
    json!({"type": on, "logicalType": name})
}

fn fixed(logical: &str, size: usize) -> Value {
    json!({"type": "fixed", "name": "f", "size": size, "logicalType": logical, "precision": 4, "scale": 2})
}

fn decimal(precision: usize, scale: usize) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

#[test]
fn primitives() {
    check(json!("null"), b"", DataType::Null, Value::Null);
    check(json!("boolean"), b"\x01", DataType::Boolean, json!(true));
    check(json!("int"), &long(i32::MIN.into()), DataType::Int32, json!(i32::MIN));
    check(json!("long"), &long(i64::MIN), DataType::Int64, json!(i64::MIN));
    check(json!("float"), &1.5_f32.to_le_bytes(), DataType::Float32, json!(1.5));
    check(json!("double"), &0.1_f64.to_le_bytes(), DataType::Float64, json!(0.1));
    check(json!({"type": "string"}), &sized("é"), DataType::Utf8, json!("é"));
    check(json!("bytes"), &sized([255]), DataType::Binary, json!("ff"));
    check(json!({"type": "fixed", "name": "f", "size": 2}), &[1, 2], DataType::Binary, json!("0102"));
    check(json!({"type": "enum", "name": "e", "symbols": ["A", "B"]}), &long(1), DataType::Utf8, json!("B"));
}

#[test]
fn dates_and_times() {
    let time = || DataType::Time64(TimeUnit::Microsecond);
    check(logical("date", "int"), &long(-1), DataType::Date32, json!("1969-12-31"));
    check(logical("time-millis", "int"), &long(1500), time(), json!("00:00:01.500"));
    check(logical("time-micros", "long"), &long(1500), time(), json!("00:00:00.001500"));
    for (suffix, unit, fraction) in [
        ("millis", TimeUnit::Microsecond, "001"),
        ("micros", TimeUnit::Microsecond, "000001"),
        ("nanos", TimeUnit::Nanosecond, "000000001"),
    ] {
        for name in [format!("timestamp-{suffix}"), format!("local-timestamp-{suffix}")] {
            let value = json!(format!("1970-01-01T00:00:00.{fraction}"));
            check(logical(&name, "long"), &long(1), DataType::Timestamp(unit, None), value);
        }
    }
    let duration = [1, 2, 3000].map(u32::to_le_bytes).concat();
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    check(fixed("duration", 12), &duration, interval, json!("1 mons 2 days 3.000000000 secs"));

    check_bad(logical("time-millis", "int"), &long(86_400_000), "time of day out of range");
    check_bad(logical("timestamp-millis", "long"), &long(i64::MAX), "timestamp out of range");
    check_bad(fixed("duration", 12), &[255; 12], "duration out of range");
}

#[test]
fn decimals() {
    check(decimal(4, 2), &sized([0xfb, 0x2e]), DataType::Decimal128(4, 2), json!("-12.34"));
    check(fixed("decimal", 20), &[255; 20], DataType::Decimal128(4, 2), json!("-0.01"));
    check(decimal(50, 1), &sized([1, 0]), DataType::Decimal256(50, 1), json!("25.6"));
    check_bad(decimal(2, 0), &sized([100]), "decimal of more than 2 digits");
    // Its low sixteen bytes alone would be -1.
    check_bad(decimal(38, 0), &sized([&[0], &[255; 16][..]].concat()), "decimal of more than 38 digits");

    for (scale, text) in [(0, "-12"), (1, "-1.2"), (3, "-0.012"), (-2, "-12e2"), (900, "-12e-900")] {
        let message = sized([sized([0xf4]), long(scale)].concat());
        check(logical("big-decimal", "bytes"), &message, DataType::Utf8, json!(text));
    }
}

#[test]
fn uuids_are_canonical_text() {
    let text = "abababab-abab-abab-abab-abababababab";
    check(logical("uuid", "string"), &sized(text.to_uppercase()), DataType::Utf8, json!(text));
    check(fixed("uuid", 16), &[0xab; 16], DataType::Utf8, json!(text));
    check_bad(logical("uuid", "string"), &sized("abab"), "invalid UUID");
}

#[test]
fn unknown_and_misapplied_logical_types_are_ignored() {
    check(logical("colour", "int"), &long(3), DataType::Int32, json!(3));
    check(logical("date", "long"), &long(3), DataType::Int64, json!(3));
    check(fixed("uuid", 1), &[3], DataType::Binary, json!("03"));
    check(decimal(2, 3), &sized([3]), DataType::Binary, json!("03"));
    check(decimal(77, 0), &sized([3]), DataType::Binary, json!("03"));
}

#[test]
fn collections_may_come_in_blocks_with_or_without_a_length() {
    let message = [1, 7, -2, 2, 8, 9, 0].map(long).concat();
    check(array(json!("int")), &message, DataType::new_list(DataType::Int32, true), json!([7, 8, 9]));
    check_bad(array(json!("int")), &[-1, 2, 8, 0].map(long).concat(), "block of the wrong length");

    let (key, value) = (Field::new("key", DataType::Utf8, false), Field::new("value", DataType::Int32, true));
    let map = Field::new_map("", "entries", key, value, false, true).data_type().clone();
    let message = [long(1), sized("k"), long(5), long(0)].concat();
    check(json!({"type": "map", "values": "int"}), &message, map, json!({"k": 5}));
}

#[test]
fn unions() {
    check(json!(["int", "null"]), &long(1), DataType::Int32, Value::Null);
    check(json!(["int"]), &[0, 4].map(long).concat(), DataType::Int32, json!(4));

    let symbol = |name| json!({"type": "enum", "name": name, "symbols": ["S"]});
    let union = json!(["null", logical("date", "int"), symbol("a.x"), symbol("b.x"), symbol("b.y")]);
    let branches =
        [("int", DataType::Date32), ("a.x", DataType::Utf8), ("b.x", DataType::Utf8), ("y", DataType::Utf8)];
    let data_type = DataType::Struct(fields(branches));
    check(union.clone(), &long(0), data_type.clone(), Value::Null);
    check(
        union,
        &[3, 0].map(long).concat(),
        data_type,
        json!({"int": null, "a.x": null, "b.x": "S", "y": null}),
    );
}

#[test]
fn malformed_values_are_bad_records() {
    check_bad(json!("boolean"), b"\x02", "invalid boolean");
    check_bad(json!("int"), &long(1 << 31), "int out of range");
    check_bad(json!("long"), &[0x80; 11], "integer of more than 64 bits");
    check_bad(json!("long"), &[&[0xff; 9][..], &[2]].concat(), "integer of more than 64 bits");
    check_bad(json!("long"), &[0x80], "unexpected end of record");
    check_bad(json!("bytes"), &long(i64::MAX), "unexpected end of record");
    check_bad(json!("bytes"), &long(-1), "negative length");
    check_bad(json!("string"), &sized([0xc3]), "invalid UTF-8");
    check_bad(json!(["null", "int"]), &long(2), "union branch out of range");
    check_bad(json!({"type": "enum", "name": "e", "symbols": ["A"]}), &long(-1), "enum symbol out of range");
    assert_eq!(
        decode(&avro_format(&json!("int")), None, &[2, 2]),
        Err("bytes left over after the value".into())
    );
}

#[test]
fn an_error_gives_the_path_to_the_value() {
    let line = record("line", json!([{"name": "sku", "type": "string"}]));
    let format = avro_format(&record("order", json!([{"name": "lines", "type": array(line)}])));
    let message = [long(2), sized("a"), sized([0xff]), long(0)].concat();
    assert_eq!(decode(&format, None, &message), Err(r#"invalid UTF-8 in field "lines[2].sku""#.into()));
}

#[test]
fn a_small_record_cannot_stand_for_a_huge_row() {
    let nulls = || array(json!("null"));
    check(nulls(), &[2, 0].map(long).concat(), DataType::new_list(DataType::Null, true), json!([null, null]));
    check_bad(nulls(), &[i64::MAX, 0].map(long).concat(), "more items than the record has room for");
    check_bad(nulls(), &[i64::MIN, 0, 0].map(long).concat(), "more items than the record has room for");
    check_bad(nulls(), &[1000, 1000, 0].map(long).concat(), "more items than the record has room for");

    let wide = (0..1000).map(|index| json!({"name": format!("f{index}"), "type": "long"})).collect();
    let message = [long(100_000), vec![0; 100_001]].concat();
    check_bad(array(json!(["null", record("wide", wide)])), &message, "items that expand beyond 256 MiB");
}

#[test]
fn named_types_are_found_through_namespaces_and_references() {
    let reference = |schema: Value| Reference { name: String::new(), text: schema.to_string() };
    let references = vec![
        reference(json!({"type": "enum", "name": "unit", "namespace": "shop", "symbols": ["KG"]})),
        reference(record("shop.weight", json!([{"name": "unit", "type": "unit"}]))),
    ];
    let order =
        record("order", json!([{"name": "net", "type": "shop.weight"}, {"name": "in", "type": "shop.unit"}]));
    let format = latest(RegisteredSchema { references, ..avro(1, &order) });
    assert_eq!(decode(&format, None, &[0, 0]), Ok(json!({"net": {"unit": "KG"}, "in": "KG"})));
}

#[test]
fn a_recursive_schema_is_refused_by_the_field_that_closes_the_cycle() {
    let link = record("link", json!([{"name": "to", "type": ["null", "node"]}]));
    let error = refusal(&record("node", json!([{"name": "links", "type": array(link)}])));
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.message(), r#"field "links.to" makes the schema recursive"#);
    assert!(error.hint().unwrap().contains("struct_mapping_policy = 'JSON'"));
}

#[test]
fn depth_and_expanded_size_are_bounded() {
    let nested = |depth| (0..depth).fold(json!("int"), |items, _| array(items));
    assert!(avro_format(&nested(32)).columns().is_ok());
    assert_eq!(refusal(&nested(33)).message(), "Avro schema is more than 32 levels deep");

    let doubling = (1..30).fold(record("r0", json!([])), |inner, level| {
        let again = format!("r{}", level - 1);
        record(&format!("r{level}"), json!([{"name": "a", "type": inner}, {"name": "b", "type": again}]))
    });
    assert_eq!(refusal(&doubling).message(), "Avro schema expands to more than 100000 types and symbols");
}

#[test]
fn invalid_schemas_say_what_is_wrong() {
    let field = json!({"name": "a", "type": "int"});
    for (schema, problem) in [
        (json!(7), r#": "type" is missing"#),
        (json!({"type": "fixed", "name": "f", "size": -1}), r#": "size" is not a count of bytes"#),
        (json!(["int", ["long"]]), ": a union holds a union"),
        (json!(["int", logical("date", "int")]), r#": union branch "int" appears twice"#),
        (record("r", json!([field, field])), r#": field "a" appears twice"#),
        (record("r", json!([{"name": "a", "type": "lng"}])), r#" at field "a": type "lng" is not defined"#),
    ] {
        assert_eq!(refusal(&schema).message(), format!("invalid Avro schema{problem}"));
    }
}
