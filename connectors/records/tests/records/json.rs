//! Which JSON values fit which columns, and which columns are inferred.

use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use serde_json::{Value, json};
use skein_error::ErrorKind;
use skein_records::{Decoder, Format, JsonInference, StructPolicy, Writer};

use crate::support::{decode, fields};

fn row(columns: Fields, message: &str) -> Result<Value, String> {
    decode(&Format::Json(columns), None, message.as_bytes())
}

#[track_caller]
fn check(data_type: DataType, fits: &[(&str, Value)], misfits: &[&str]) {
    let value = |text: &str| row(fields([("v", data_type.clone())]), &format!(r#"{{"v": {text}}}"#));
    for (text, expected) in fits.iter().cloned().chain([("null", Value::Null)]) {
        assert_eq!(value(text), Ok(json!({"v": expected})), "{text}");
    }
    for text in misfits {
        assert!(value(text).is_err_and(|error| error.contains(r#" in field "v"#)), "{text}");
    }
}

fn list(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

#[test]
fn booleans_and_integers() {
    check(DataType::Boolean, &[("false", json!(false))], &["0", r#""true""#]);
    check(DataType::Int16, &[("-32768", json!(-32768))], &["32768"]);
    let whole = [("1.0", json!(1)), ("12e2", json!(1200)), ("1200e-2", json!(12)), ("-0", json!(0))];
    check(DataType::Int32, &whole, &["1.5", "1e10", "1e-1", r#""1""#, "true", "[1]"]);
    check(
        DataType::Int64,
        &[("9007199254740993.0", json!(9_007_199_254_740_993_i64))],
        &["9223372036854775808"],
    );
}

#[test]
fn floats() {
    check(DataType::Float32, &[("0.1", json!(0.1_f32))], &["1e39"]);
    check(DataType::Float64, &[("-3", json!(-3.0)), ("1E+2", json!(100.0))], &["1e309", r#""1""#, "NaN"]);
    // A non-finite number has no JSON value to compare with.
    assert!(row(fields([("v", DataType::Float64)]), r#"{"v": "-Infinity"}"#).is_ok());
}

#[test]
fn decimals_are_exact() {
    let fits = [
        ("1.5", json!("1.50")),
        (r#""-0.010""#, json!("-0.01")),
        ("9999e-2", json!("99.99")),
        ("0e99", json!("0.00")),
    ];
    check(DataType::Decimal128(4, 2), &fits, &["100", "0.001", "1e99", r#""""#, r#"".""#, r#""1x""#, "true"]);
    let digits = "1234567890123456789012345678.9012345678";
    check(DataType::Decimal128(38, 10), &[(digits, json!(digits))], &[&"9".repeat(60)]);
}

#[test]
fn text_takes_any_value_and_binary_takes_base64() {
    let fits = [
        (r#""a\n\/\u00e9\ud83e\udebf""#, json!("a\n/é🪿")),
        ("1.50", json!("1.50")),
        ("true", json!("true")),
        (r#"{"a": [1, "\n"]}"#, json!(r#"{"a": [1, "\n"]}"#)),
    ];
    check(DataType::Utf8, &fits, &[r#""\ud83e""#, r#""\udebf\ud83e""#, r#""\x""#, &"[".repeat(100_000)]);
    check(DataType::Binary, &[(r#""/w==""#, json!("ff")), (r#""/w""#, json!("ff"))], &[r#""?""#, "1"]);
}

#[test]
fn dates_and_times() {
    let dates = [r#""2023-02-29""#, r#""2024-2-9""#, r#""2024-02-29T01:00""#, "19000"];
    check(DataType::Date32, &[(r#""2024-02-29""#, json!("2024-02-29"))], &dates);

    let times = [(r#""01:02""#, json!("01:02:00")), (r#""01:02:03.000004000""#, json!("01:02:03.000004"))];
    let misfits = [r#""24:00""#, r#""23:59:60""#, r#""01:02:03.""#, r#""01:02:03.0000001""#, r#""01:02Z""#];
    check(DataType::Time64(TimeUnit::Microsecond), &times, &misfits);

    for (zone, suffix) in [(None, ""), (Some("UTC".into()), "Z")] {
        let fits = [
            (r#""2024-01-02""#, "2024-01-02T00:00:00"),
            (r#""1969-12-31 23:59:59.5""#, "1969-12-31T23:59:59.500"),
            (r#""2024-01-02T03:04:05Z""#, "2024-01-02T03:04:05"),
            (r#""2024-01-02T03:04:05+05:30""#, "2024-01-01T21:34:05"),
            (r#""2024-01-02T03:04:05-0130""#, "2024-01-02T04:34:05"),
            (r#""2024-01-02 03:04:05-01""#, "2024-01-02T04:04:05"),
        ];
        let fits = fits.map(|(text, instant)| (text, json!(format!("{instant}{suffix}"))));
        check(DataType::Timestamp(TimeUnit::Microsecond, zone), &fits, &["0", r#""2024-01-02T03:04:05+1""#]);
    }
}

#[test]
fn nested_values() {
    let lines = || list(DataType::Struct(fields([("n", DataType::Int32)])));
    let fits =
        [(r#"[{"n": 1, "x": {}}, {}, null]"#, json!([{"n": 1}, {"n": null}, null])), ("[]", json!([]))];
    check(lines(), &fits, &["{}", "[1]", "[{},]"]);
    let error = row(fields([("lines", lines())]), r#"{"lines": [{}, {"n": "x"}]}"#);
    assert_eq!(error, Err(r#"expected an integer that fits INT in field "lines[2].n""#.into()));
}

#[test]
fn a_message_is_exactly_one_object() {
    let columns = || fields([("a", DataType::Int32)]);
    assert_eq!(row(columns(), " {\t} \r\n"), Ok(json!({"a": null})));
    for (message, problem) in [
        ("", "empty message"),
        ("null", "expected a JSON object"),
        ("{} {}", "invalid JSON at byte 4"),
        (r#"{"a": 1"#, "unexpected end of JSON"),
        (r#"{"ignored": 01}"#, "invalid JSON at byte 14"),
    ] {
        assert_eq!(row(columns(), message), Err(problem.into()));
    }
}

#[test]
fn keys_match_exactly_or_else_without_regard_to_case() {
    let columns = || fields([("id", DataType::Int32), ("ab", DataType::Int32), ("AB", DataType::Int32)]);
    assert_eq!(
        row(columns(), r#"{"\u0049d": 1, "Ab": 2, "AB": 3}"#),
        Ok(json!({"id": 1, "ab": null, "AB": 3}))
    );
    for message in [r#"{"id": 1, "ID": "x"}"#, r#"{"ID": "x", "id": 1}"#] {
        assert_eq!(row(columns(), message).unwrap()["id"], 1);
    }
}

#[test]
fn the_last_of_a_repeated_key_wins() {
    let columns = || fields([("a", list(DataType::Int32))]);
    assert_eq!(row(columns(), r#"{"a": [1], "a": [2, "x"], "a": [3]}"#), Ok(json!({"a": [3]})));
    assert_eq!(row(columns(), r#"{"a": [1], "a": null}"#), Ok(json!({"a": null})));
    assert!(row(columns(), r#"{"a": [1], "a": 2}"#).is_err());
}

#[test]
fn a_small_message_cannot_stand_for_a_huge_row() {
    let wide =
        (0..1000).map(|index| Field::new(format!("f{index}"), DataType::Decimal128(9, 0), true)).collect();
    let format = Format::Json(fields([("a", list(DataType::Struct(wide)))]));
    let mut decoder = Decoder::new(&format, Schema::empty().into()).unwrap();
    let error = decoder.decode(Writer::PINNED, json!({"a": vec![(); 20_000]}).to_string().as_bytes());
    assert_eq!(error.unwrap_err().message(), r#"items that expand beyond 256 MiB in field "a""#);
}

#[test]
fn columns_that_json_cannot_fill_are_refused() {
    assert!(
        Format::Json(fields([("a", list(DataType::Struct(fields([("a", DataType::Date32)]))))]))
            .columns()
            .is_ok()
    );
    let too_deep = (0..32).fold(DataType::Int32, |item, _| list(item));
    for data_type in [list(DataType::Float16), DataType::Timestamp(TimeUnit::Second, None), too_deep] {
        assert_eq!(
            Format::Json(fields([("a", data_type)])).columns().unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
}

fn infer(messages: impl IntoIterator<Item = Value>) -> Fields {
    let mut inference = JsonInference::default();
    for message in messages {
        assert_eq!(inference.observe(message.to_string().as_bytes()), message.is_object());
    }
    inference
        .format(StructPolicy::Compound)
        .map_or_else(Fields::empty, |format| format.columns().unwrap().fields)
}

#[test]
fn inference_widens_each_column_and_keeps_the_order_first_seen() {
    let columns = infer([
        json!({"n": 1, "x": 1, "late": null, "never": null, "mixed": 1, "o": {"a": true}, "l": [], "empty": {}}),
        json!([1]),
        json!({"huge": u64::MAX, "x": 0.5, "late": "s", "mixed": [1], "o": {"b": [1]}, "l": [1, null, 2.5]}),
    ]);
    let expected = fields([
        ("n", DataType::Int64),
        ("x", DataType::Float64),
        ("late", DataType::Utf8),
        ("never", DataType::Utf8),
        ("mixed", DataType::Utf8),
        ("o", DataType::Struct(fields([("a", DataType::Boolean), ("b", list(DataType::Int64))]))),
        ("l", list(DataType::Float64)),
        ("empty", DataType::Utf8),
        ("huge", DataType::Utf8),
    ]);
    assert_eq!(columns, expected);
}

#[test]
fn inference_is_bounded() {
    assert_eq!(infer((0..1100).map(|key| json!({key.to_string(): 1}))).len(), 1000);
    let keyed_by_data = (0..300).map(|key| json!({"by_user": {key.to_string(): 1}}));
    assert_eq!(infer(keyed_by_data), fields([("by_user", DataType::Utf8)]));

    let deep = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(row(infer([deep.clone()]), &deep.to_string()).is_ok());
}
