//! The types of Kafka Connect and Debezium, as each converter writes them.

use arrow::datatypes::{DataType, TimeUnit};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use skein_records::{Format, JsonInference, StructPolicy};

use crate::support::{
    Random, avro, avro_format, check_mutations, check_rows, decode, fields, json_schema, latest, long,
    protobuf, record, sized, types,
};

const CONNECT: &str = "org.apache.kafka.connect.data";
const DEBEZIUM: &str = "io.debezium.time";

fn wrapped(field: Value, value: Value) -> Vec<u8> {
    let mut field = field;
    field["field"] = "v".into();
    let schema = json!({"type": "struct", "fields": [field], "optional": false});
    json!({"schema": schema, "payload": {"v": value}}).to_string().into()
}

fn infer(messages: &[&[u8]], structs: StructPolicy) -> Format {
    let mut inference = JsonInference::default();
    assert!(messages.iter().all(|message| inference.observe(message)));
    // As a table would store it.
    serde_json::from_value(json!(inference.format(structs).unwrap())).unwrap()
}

fn avro_field(schema: &Value) -> Value {
    record("r", json!([{"name": "v", "type": schema}]))
}

fn json_field(schema: &Value) -> Value {
    json!({"type": "object", "properties": {"v": {"oneOf": [{"type": "null"}, schema]}}})
}

#[track_caller]
fn check(format: &Format, message: &[u8], data_type: &str, value: &str) {
    assert_eq!(types(format), [format!("v {data_type}")]);
    assert_eq!(decode(format, None, message), Ok(json!({"v": value})));
}

#[test]
fn dates_and_times_in_avro_json_schema_and_the_wrapper() {
    let (micros, zoned) = ("Timestamp(µs)", r#"Timestamp(µs, "UTC")"#);
    for (package, name, written, data_type, value) in [
        (CONNECT, "Date", json!(19_000), "Date32", "2022-01-08"),
        (CONNECT, "Time", json!(1500), "Time64(µs)", "00:00:01.500"),
        (CONNECT, "Timestamp", json!(1_529_507_596_945_i64), micros, "2018-06-20T15:13:16.945"),
        (DEBEZIUM, "Date", json!(-1), "Date32", "1969-12-31"),
        (DEBEZIUM, "Time", json!(1500), "Time64(µs)", "00:00:01.500"),
        (DEBEZIUM, "MicroTime", json!(1500), "Time64(µs)", "00:00:00.001500"),
        (DEBEZIUM, "NanoTime", json!(1500), "Time64(ns)", "00:00:00.000001500"),
        (DEBEZIUM, "Timestamp", json!(-1), micros, "1969-12-31T23:59:59.999"),
        (DEBEZIUM, "MicroTimestamp", json!(1_529_507_596_945_104_i64), micros, "2018-06-20T15:13:16.945104"),
        (DEBEZIUM, "NanoTimestamp", json!(1), "Timestamp(ns)", "1970-01-01T00:00:00.000000001"),
        (DEBEZIUM, "MicroDuration", json!(60_000_000), "Interval(MonthDayNano)", "1 mins"),
        (
            DEBEZIUM,
            "ZonedTimestamp",
            json!("2018-06-20T15:13:16.9451047+02:00"),
            zoned,
            "2018-06-20T13:13:16.945104Z",
        ),
        (DEBEZIUM, "ZonedTime", json!("00:30:00+01:00"), "Time64(µs)", "23:30:00"),
        (DEBEZIUM, "IsoDate", json!("2017-09-15Z"), "Date32", "2017-09-15"),
        (DEBEZIUM, "IsoTimestamp", json!("2019-07-09T02:28:57Z"), micros, "2019-07-09T02:28:57"),
    ] {
        let name = format!("{package}.{name}");
        let ([in_avro, in_json, in_connect], datum) = match written.as_i64() {
            Some(number) => (["long", "integer", "int64"], long(number)),
            None => (["string"; 3], sized(written.as_str().unwrap())),
        };
        let schema = json!({"type": in_avro, "connect.name": name, "connect.version": 1});
        check(&avro_format(&avro_field(&schema)), &datum, data_type, value);

        let schema = json_field(&json!({"type": in_json, "title": name}));
        check(
            &latest(json_schema(1, &schema)),
            json!({"v": written}).to_string().as_bytes(),
            data_type,
            value,
        );

        let message = wrapped(json!({"type": in_connect, "name": name}), written);
        check(&infer(&[&message], StructPolicy::Compound), &message, data_type, value);
    }
}

#[test]
fn decimals_of_fixed_scale() {
    let name = format!("{CONNECT}.Decimal");
    let unscaled = [0x01, 0xe2, 0x40];
    for (parameters, data_type, value) in [
        (json!({"scale": "2", "connect.decimal.precision": "10"}), "Decimal128(10, 2)", "1234.56"),
        (json!({"scale": "2"}), "Decimal128(38, 2)", "1234.56"),
        (json!({"scale": "-2", "connect.decimal.precision": "6"}), "Decimal128(8, 0)", "12345600"),
    ] {
        let schema = json!({"type": "bytes", "connect.name": name, "connect.parameters": parameters});
        check(&avro_format(&avro_field(&schema)), &sized(unscaled), data_type, value);

        let schema = json!({"type": "number", "connect.type": "bytes", "title": name, "connect.parameters": parameters});
        for written in [json!(STANDARD.encode(unscaled)), value.parse().unwrap()] {
            let message = json!({"v": written}).to_string();
            check(&latest(json_schema(1, &json_field(&schema))), message.as_bytes(), data_type, value);

            let message = wrapped(json!({"type": "bytes", "name": name, "parameters": parameters}), written);
            check(&infer(&[&message], StructPolicy::Compound), &message, data_type, value);
        }
    }

    // With no import of the option's file.
    let text = r#"syntax = "proto3"; import "confluent/type/decimal.proto";
        message M { confluent.type.Decimal v = 1 [(confluent.field_meta) = {
            params: [{key: "precision", value: "10"}, {key: "scale", value: "2"}]}]; }"#;
    let format = latest(protobuf(1, text));
    check(&format, b"\x0a\x09\x0a\x03\x01\xe2\x40\x10\x06\x18\x02", "Decimal128(10, 2)", "1234.56");
    check(&format, b"\x0a\x05\x0a\x01\x05\x18\x01", "Decimal128(10, 2)", "0.50");
    let error = decode(&format, None, b"\x0a\x05\x0a\x01\x05\x18\x03");
    assert_eq!(error, Err(r#"decimal that does not fit NUMERIC(10, 2) in field "v""#.into()));
}

#[test]
fn decimals_of_variable_scale() {
    let name = "io.debezium.data.VariableScaleDecimal";
    let (data_type, value) = ("Decimal256(76, 30)", format!("-0.005{}", "0".repeat(27)));
    let written = json!({"scale": 3, "value": "+w=="});

    let parts = json!([{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]);
    let format = avro_format(&avro_field(&record(name, parts)));
    check(&format, &[long(3), sized([0xfb])].concat(), data_type, &value);
    for scale in [31, i32::MAX, i32::MIN] {
        let error = decode(&format, None, &[long(scale.into()), sized([1])].concat());
        assert_eq!(error, Err(r#"decimal that does not fit NUMERIC(76, 30) in field "v""#.into()));
    }

    let schema = json_field(&json!({"type": "object", "title": name}));
    check(&latest(json_schema(1, &schema)), json!({"v": written}).to_string().as_bytes(), data_type, &value);

    let message = wrapped(json!({"type": "struct", "name": name}), written);
    check(&infer(&[&message], StructPolicy::Json), &message, data_type, &value);

    let text = "syntax = 'proto3';
        message M { VariableScaleDecimal v = 1; message VariableScaleDecimal { int32 scale = 1; bytes value = 2; } }";
    check(&latest(protobuf(1, text)), b"\x0a\x05\x08\x03\x12\x01\xfb", data_type, &value);
}

#[test]
fn a_number_keeps_the_unit_that_its_writer_gave_it() {
    let [millis, micros] = ["Timestamp", "MicroTimestamp"].map(|name| format!("{DEBEZIUM}.{name}"));
    let expected = Ok(json!({"v": "1970-01-01T00:00:00.001"}));

    let in_avro = |name| avro_field(&json!({"type": "long", "connect.name": name}));
    assert_eq!(
        decode(&avro_format(&in_avro(&micros)), Some(&avro(2, &in_avro(&millis))), &long(1)),
        expected
    );

    let in_json = |id, name| json_schema(id, &json_field(&json!({"type": "integer", "title": name})));
    assert_eq!(decode(&latest(in_json(1, &micros)), Some(&in_json(2, &millis)), br#"{"v": 1}"#), expected);

    let message = |name| wrapped(json!({"type": "int64", "name": name}), json!(1));
    let format = infer(&[&message(&micros)], StructPolicy::Compound);
    let cases = [(&millis, "001"), (&micros, "000001"), (&millis, "001")]
        .map(|(name, fraction)| (message(name), json!({"v": format!("1970-01-01T00:00:00.{fraction}")})));
    check_rows(&mut Random::new(0), &format, None, &cases);
}

fn change_event() -> Vec<u8> {
    let row = |field| {
        json!({"field": field, "type": "struct", "optional": true, "fields": [
            {"field": "id", "type": "int32"},
            {"field": "born", "type": "int32", "name": "io.debezium.time.Date"},
        ]})
    };
    let labels =
        json!({"field": "payload", "type": "map", "keys": {"type": "string"}, "values": {"type": "bytes"}});
    let schema = json!({"type": "struct", "fields": [row("before"), row("after"), labels]});
    let payload = json!({"before": null, "after": {"id": 1, "born": 1}, "payload": {"k": "/w=="}});
    json!({"payload": payload, "schema": schema}).to_string().into()
}

#[test]
fn the_wrapper_gives_columns_that_no_sampled_value_shows() {
    let message = change_event();
    let format = infer(&[&message], StructPolicy::Compound);
    assert_eq!(types(&format)[0], r#"before Struct("id": Int32, "born": Date32)"#);
    let expected = json!({"before": null, "after": {"id": 1, "born": "1970-01-02"}, "payload": {"k": "ff"}});
    assert_eq!(decode(&format, None, &message), Ok(expected));
    let nothing = json!({"before": null, "after": null, "payload": null});
    assert_eq!(decode(&format, None, br#"{"schema": null, "payload": null}"#), Ok(nothing));

    let as_json = infer(&[&message], StructPolicy::Json);
    assert_eq!(types(&as_json)[..2], ["before JSON", "after JSON"]);
    assert_eq!(decode(&as_json, None, &message).unwrap()["after"], r#"{"id":1,"born":1}"#);

    let good = check_mutations(&mut Random::new(0), &format, &vec![message; 600]);
    assert!((150..500).contains(&good), "{good} of 600 is too one-sided");
}

#[test]
fn a_payload_may_be_a_scalar_or_have_no_schema() {
    let key = br#"{"schema": {"type": "string", "optional": false}, "payload": "k"}"#;
    let format = infer(&[key], StructPolicy::Compound);
    assert_eq!((format.is_scalar(), decode(&format, None, key)), (Ok(true), Ok(json!({"value": "k"}))));

    let schemaless = br#"{"schema": null, "payload": {"a": 1}}"#;
    assert_eq!(decode(&infer(&[schemaless], StructPolicy::Compound), None, schemaless), Ok(json!({"a": 1})));
}

#[test]
fn an_object_that_only_resembles_the_wrapper_is_left_alone() {
    for message in
        [r#"{"schema": "v1", "payload": 1}"#, r#"{"schema": {"type": "int32"}, "payload": 1, "id": 2}"#]
    {
        let format = infer(&[message.as_bytes()], StructPolicy::Compound);
        assert_eq!(decode(&format, None, message.as_bytes()).unwrap()["payload"], 1);
    }
}

#[test]
fn declared_columns_take_the_payload_unless_they_ask_for_the_wrapper() {
    let message = wrapped(json!({"type": "int64", "name": "io.debezium.time.Timestamp"}), json!(1000));
    for (data_type, value) in [
        (DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), json!("1970-01-01T00:00:01Z")),
        (DataType::Utf8, json!("1970-01-01T00:00:01")),
        (DataType::Int64, json!(1000)),
    ] {
        assert_eq!(
            decode(&Format::Json(fields([("V", data_type)])), None, &message),
            Ok(json!({"V": value}))
        );
    }
    let row = decode(&Format::Json(fields([("payload", DataType::Utf8)])), None, &message);
    assert_eq!(row, Ok(json!({"payload": r#"{"v":1000}"#})));
}
