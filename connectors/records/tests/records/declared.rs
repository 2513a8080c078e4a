//! One CSV record or JSON line a message, for declared columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use serde_json::{Value, json};
use skein_records::{Format, SQL_TYPE_KEY};

use crate::support::{Random, check_mutations, check_rows, decode, fields, types};

fn pair() -> Fields {
    fields([("id", DataType::Int32), ("note", DataType::Utf8)])
}

fn csv(columns: Fields, separator: char) -> Format {
    Format::DeclaredCsv { columns, separator }
}

#[track_caller]
fn check(format: &Format, message: &str, expected: Result<Value, &str>) {
    assert_eq!(decode(format, None, message.as_bytes()), expected.map_err(str::to_owned));
}

#[test]
fn csv_has_ordinary_quoting_and_no_escapes() {
    for (message, id, note) in [
        ("1,a\r\n\n", json!(1), json!("a")),
        (" 1 , a ", json!(1), json!(" a ")),
        ("\"1\",\"a,\"\"b\"\"\nc\"", json!(1), json!("a,\"b\"\nc")),
        (r"1,\N", json!(1), json!(r"\N")),
        (",", Value::Null, Value::Null),
        ("1,\"\"", json!(1), json!("")),
    ] {
        check(&csv(pair(), ','), message, Ok(json!({"id": id, "note": note})));
    }
    for separator in ['\t', ' ', '語'] {
        check(&csv(pair(), separator), &format!("1{separator}a,b"), Ok(json!({"id": 1, "note": "a,b"})));
    }
    assert_eq!(csv(pair(), '"').columns().unwrap_err().message(), r#"'"' cannot separate CSV fields"#);
}

#[test]
fn csv_must_be_exactly_one_record_of_the_declared_fields() {
    for (message, problem) in [
        ("", "empty message"),
        ("\r\n", "empty message"),
        ("x", "expected 2 CSV fields but found 1"),
        ("1,a,", "expected 2 CSV fields but found 3"),
        ("1,a\n2,b", "more than one CSV record in a message"),
        ("1,\"a", "CSV field has no closing quote"),
        ("1,\"a\\\"b\"", "text after the closing quote of a CSV field"),
        ("1,a\"b", "quote inside a CSV field that is not quoted"),
        ("x,a", r#"expected an integer that fits INT in field "id""#),
    ] {
        check(&csv(pair(), ','), message, Err(problem));
    }
}

#[test]
fn every_type_that_can_be_declared_is_read_from_csv() {
    for (data_type, text, value, misfit) in [
        (DataType::Boolean, "T", json!(true), "yes"),
        (DataType::Int8, "-128", json!(-128), "128"),
        (DataType::UInt16, "65535", json!(65_535), "-1"),
        (DataType::UInt64, "18446744073709551615", json!(u64::MAX), "18446744073709551616"),
        (DataType::Float64, "1e-3", json!(0.001), "1e999"),
        (DataType::Decimal128(5, 2), "-1.5", json!("-1.50"), "1.005"),
        (DataType::Binary, r"\x00fF", json!("00ff"), r"\x0"),
        (DataType::Date32, "2024-02-29", json!("2024-02-29"), "2023-02-29"),
        (DataType::Time64(TimeUnit::Microsecond), "01:02:03", json!("01:02:03"), "25:00"),
        (
            DataType::Timestamp(TimeUnit::Nanosecond, None),
            "2024-01-02 03:04:05.123456789",
            json!("2024-01-02T03:04:05.123456789"),
            "9999-01-01",
        ),
        (DataType::Interval(IntervalUnit::MonthDayNano), "1 day 2 hours", json!("1 days 2 hours"), "soon"),
        (DataType::new_list(DataType::Int32, true), "\"[1,2]\"", json!([1, 2]), "[1]x"),
    ] {
        let format = csv(fields([("v", data_type)]), ',');
        check(&format, text, Ok(json!({"v": value})));
        assert!(decode(&format, None, misfit.as_bytes()).is_err(), "{misfit}");
        check_mutations(&mut Random::new(0), &format, &vec![text.into(); 150]);
    }
}

#[test]
fn csv_that_arrow_wrote_is_read_back() {
    for seed in 0..20 {
        let random = &mut Random::new(seed);
        let separator = random.pick(b",;\t ");
        let case = |_| {
            // Arrow writes empty text as it does NULL.
            let (id, note) = (random.integer(32) as i32, Some(random.text()).filter(|note| !note.is_empty()));
            let columns: [ArrayRef; 2] =
                [Arc::new(Int32Array::from(vec![id])), Arc::new(StringArray::from(vec![note.clone()]))];
            let batch = RecordBatch::try_from_iter(["id", "note"].into_iter().zip(columns)).unwrap();
            let builder = arrow::csv::WriterBuilder::new().with_header(false).with_delimiter(separator);
            let mut writer = builder.build(Vec::new());
            writer.write(&batch).unwrap();
            (writer.into_inner(), json!({"id": id, "note": note}))
        };
        let cases: Vec<_> = (0..30).map(case).collect();
        check_rows(random, &csv(pair(), separator.into()), None, &cases);
    }
}

#[test]
fn a_json_line_needs_a_key_for_every_column() {
    let format = Format::DeclaredJson(pair());
    check(&format, "{\"note\": null, \"extra\": [], \"id\": 1}\r\n", Ok(json!({"id": 1, "note": null})));
    check(&format, r#"{"id": "2", "note": 3}"#, Ok(json!({"id": 2, "note": "3"})));
    for (message, problem) in [
        ("\n", "empty message"),
        ("null", "expected a JSON object"),
        (r#"{"id": 1}"#, r#"JSON object has no key for column "note""#),
        (r#"{"id": 1, "note": "a""#, "unexpected end of JSON"),
        ("{\"id\":1,\"note\":1}\n{}", "invalid JSON at byte 19"),
        (r#"{"id": "x", "note": 1}"#, r#"expected an integer that fits INT in field "id""#),
    ] {
        check(&format, message, Err(problem));
    }
}

#[test]
fn a_column_declared_json_or_uuid_is_checked() {
    let marked = |name, sql_type: &str| {
        Field::new(name, DataType::Utf8, true).with_metadata([(SQL_TYPE_KEY.into(), sql_type.into())].into())
    };
    let columns = Fields::from(vec![marked("j", "JSON"), marked("u", "UUID")]);
    let (format, id) = (csv(columns.clone(), ';'), "abababab-abab-abab-abab-abababababab");
    assert_eq!(types(&format), ["j JSON", "u UUID"]);
    check(&format, &format!("[1];{}", id.to_uppercase()), Ok(json!({"j": "[1]", "u": id})));
    check(&format, "[1;", Err(r#"unexpected end of JSON in field "j""#));
    check(&Format::Json(columns), r#"{"j": "s"}"#, Ok(json!({"j": r#""s""#, "u": null})));
}
