//! The exact text that is written.

use skein_text::{Syntax, TextEncoder, TextOptions};

use crate::support::{STRICT, check, columns, json};

/// Rows are given as JSON, which is the shortest way to build them.
fn write(syntax: Syntax, options: &TextOptions, schema: &str, rows: &str) -> String {
    let schema = columns(schema);
    let encoder = match TextEncoder::new(syntax, options, &schema) {
        Ok(encoder) => encoder,
        Err(error) => return error.paragraph(),
    };
    let batch = &json(rows).decode(&schema, STRICT).unwrap()[0];
    String::from_utf8([encoder.header(), encoder.encode(batch).unwrap()].concat()).unwrap()
}

#[test]
fn each_type() {
    for (data_type, value, as_csv, as_json) in [
        ("Float64", "0.1", "0.1", "0.1"),
        ("Float32", "\"-inf\"", "-Infinity", "\"-Infinity\""),
        ("Decimal128(5, 2)", "-0.5", "-0.50", "-0.50"),
        ("Utf8", r#""a\"\n""#, "\"a\"\"\n\"", r#""a\"\n""#),
        ("Utf8", "\"\"", "\"\"", "\"\""),
        ("Null", "null", "", "null"),
        ("Binary", "\"ab\"", "\\x6162", r#""\\x6162""#),
        ("Date32", "\"-0044-03-15\"", "-0044-03-15", "\"-0044-03-15\""),
        ("Time64(ns)", "\"1:02:03.0004\"", "01:02:03.000400", "\"01:02:03.000400\""),
        (
            "Timestamp(ms, \"Asia/Kolkata\")",
            "\"2024-01-01 20:00:00.5Z\"",
            "2024-01-02T01:30:00.500+05:30",
            "\"2024-01-02T01:30:00.500+05:30\"",
        ),
        (
            "Interval(MonthDayNano)",
            "\"P1Y-2DT100H\"",
            "12 months -2 days 100:00:00",
            "\"12 months -2 days 100:00:00\"",
        ),
        ("List(Struct(\"a\": Int8))", "[{},null]", r#""[{""a"":null},null]""#, r#"[{"a":null},null]"#),
    ] {
        let write = |syntax| {
            write(syntax, &TextOptions::default(), &format!("v {data_type}"), &format!("{{\"v\":{value}}}"))
        };
        assert_eq!(write(Syntax::Csv), format!("{as_csv}\n"));
        assert_eq!(write(Syntax::Json), format!("{{\"v\":{as_json}}}\n"));
    }
}

#[test]
fn options() {
    let options = TextOptions {
        header: Some(true),
        delimiter: Some(';'),
        null: Some("0".into()),
        escape: Some('\\'),
        ..TextOptions::default()
    };
    let rows = r#"{"n":0,"s":"a\"\\"} {}"#;
    assert_eq!(write(Syntax::Csv, &options, "n Int8; s Utf8", rows), "n;s\n\"0\";\"a\\\"\\\\\"\n0;0\n");
}

#[test]
fn refusals() {
    let refusal =
        |syntax, set: fn(&mut TextOptions), schema| write(syntax, &json("").with(set).options, schema, "{}");
    check(&refusal(Syntax::Csv, |options| options.skip = Some(1), "a Int8"), "!skip applies only to reading");
    check(
        &refusal(Syntax::Json, |options| options.header = Some(true), "a Int8"),
        "!header applies only to CSV",
    );
    check(&refusal(Syntax::Csv, |options| options.delimiter = Some('"'), "a Int8"), "!must differ");
    check(&refusal(Syntax::Csv, |_| {}, "a List(Duration(s))"), "!Column \"a\" & cannot be written");
    check(&refusal(Syntax::Json, |_| {}, "a Int8; a Int8"), "!twice");
}
