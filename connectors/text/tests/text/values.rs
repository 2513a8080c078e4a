//! The spellings of each type. `¶` separates the values of a column.

use skein_text::Matching::Position;
use skein_text::{split_array_literal, split_row_literal};

use crate::support::{File, check, columns, csv};

fn column(values: &str) -> File {
    let quoted = values.split('¶').map(|value| format!("\"{}\"\n", value.replace('"', "\"\"")));
    csv(format!("v\n{}", quoted.collect::<String>()))
}

#[track_caller]
fn check_type(data_type: &str, cases: &[(&str, &str)]) {
    for (values, expected) in cases {
        check(&column(values).load(&columns(&format!("v {data_type}")), Position), expected);
    }
}

#[test]
fn booleans_and_bytes() {
    check_type(
        "Boolean",
        &[("TRUE¶f¶Yes¶n¶ON¶0", "true / false / true / false / true / false"), ("2", "!BOOLEAN")],
    );
    check_type("Binary", &[("\\x00fF¶ab¶\\x", "00ff / 6162 / "), ("\\x0", "!BYTEA")]);
}

#[test]
fn integers() {
    check_type(
        "Int16",
        &[
            ("12.0¶1e3¶+5¶ 7 ¶−8¶1 234¶1'234¶1500e-2", "12 / 1000 / 5 / 7 / -8 / 1234 / 1234 / 15"),
            ("1¶12.5", "!column \"v\" on line 3 of file \"f\" & \"12.5\" has a fraction"),
            ("32768", "!out of range"),
            ("1e2000000000", "!out of range"),
            ("1,234", "!decimal_separator"),
            ("$5", "!not a valid"),
            ("5%", "!not a valid"),
            ("(5)", "!not a valid"),
            ("5-", "!not a valid"),
            ("(1,5)", "!not a valid"),
            ("(7.0)¶8.0-¶－１２", "-7 / -8 / -12"),
            ("12 34", "!not a valid"),
        ],
    );
    check_type("UInt64", &[("18446744073709551615¶-0", "18446744073709551615 / 0"), ("-1", "!out of range")]);
}

#[test]
fn floats_and_their_separators() {
    check_type(
        "Float64",
        &[
            ("NaN¶-Infinity¶inf¶.5¶-0¶5e-324", "NaN / -inf / inf / 0.5 / -0.0 / 5e-324"),
            ("1.234", "1.234"),
            ("1,234¶1,234.5", "1234.0 / 1234.5"),
            ("1,234¶1.234¶2,5", "1.234 / 1234.0 / 2.5"),
            ("1\u{a0}234,5", "1234.5"),
            ("1.5¶2,5", "!line 3 & decimal_separator"),
            ("1e999", "!out of range"),
            ("1e-999", "!out of range"),
        ],
    );
    // Through a double, this would round down.
    check_type("Float32", &[("1.00000005960464477539062501", "1.0000001")]);
    check(&csv("a;b\n1.234;x\n").read(), "!line 2 & decimal_separator");
    check(&csv("a\tb\n1.234\t2,5\n").read(), "!line 2 & decimal_separator");
    check(&csv("a;b\n1.234;2.5\n").read(), "a Float64, b Float64: 1.234|2.5");
    check(&column("1.234").with(|options| options.decimal_separator = Some(',')).read(), "v Int64: 1234");
}

#[test]
fn decimals_round_half_away() {
    check_type(
        "Decimal128(4, 2)",
        &[
            ("1.005¶-1.005¶0.004¶0.005¶0.0005¶1e1", "1.01 / -1.01 / 0.00 / 0.01 / 0.00 / 10.00"),
            ("99.995", "!out of range"),
            ("NaN", "!DECIMAL(4,2)"),
        ],
    );
    let digits = "9".repeat(76);
    check_type("Decimal256(76, 0)", &[(&digits, &digits)]);
}

#[test]
fn dates() {
    for spelling in [
        "2024-02-13",
        "2024/2/13",
        "13.02.2024",
        "2/13/2024",
        "13 Feb 2024",
        "13-FEB-2024",
        "Tue, February 13th, 2024",
        "20240213",
        "2024-02-13 00:00",
    ] {
        check_type("Date32", &[(spelling, "2024-02-13")]);
    }
    check_type(
        "Date32",
        &[
            ("01/02/2024¶13/02/2024", "2024-02-01 / 2024-02-13"),
            ("01/02/2024¶02/13/2024", "2024-01-02 / 2024-02-13"),
            ("01/01/2024¶01/02/2024", "!line 3 & \"01/02/2024\" & date_format & all_varchar"),
            ("13/02/2024¶02/13/2024", "!line 3 & another order"),
            ("13/02/24", "!two digits & date_format"),
            ("-0001-01-01¶0002-01-01 BC¶12345-01-01", "-0001-01-01 / -0001-01-01 / +12345-01-01"),
            ("2023-02-29", "!not a valid"),
            ("45335", "!not a valid"),
            ("2024-02-13 10:00", "!time of day"),
        ],
    );
    let read = |values, format: &str| {
        column(values).with(|options| options.date_format = Some(format.into())).read()
    };
    check(&read("01/02/24¶2024-03-04", "%d/%m/%y"), "v Date32: 2024-02-01 / 2024-03-04");
    check(&read("01/02/2024 10:00", "%m/%d/%Y"), "v Timestamp(µs): 2024-01-02T10:00:00");
    check(&read("01/02/24", "%d/%m/%Y"), "v Utf8: 01/02/24");
}

#[test]
fn times_and_timestamps() {
    check_type(
        "Time64(µs)",
        &[
            (
                "9:05¶12:30 AM¶1:02:03.5 pm¶00:00:00.0000005",
                "09:05:00 / 00:30:00 / 13:02:03.500 / 00:00:00.000001",
            ),
            ("24:00", "!out of range"),
        ],
    );
    check_type(
        "Timestamp(µs)",
        &[
            (
                "2024-02-13T10:00+09:00¶2/13/2024 1:00 PM¶2024-02-13",
                "2024-02-13T10:00:00 / 2024-02-13T13:00:00 / 2024-02-13T00:00:00",
            ),
            ("2024-02-13 10:00 EST", "!not a valid"),
        ],
    );
    check_type(
        "Timestamp(ns)",
        &[
            ("1969-12-31 23:59:59.999999999", "1969-12-31T23:59:59.999999999"),
            ("9999-01-01", "!out of range"),
        ],
    );
    let file = column("2024-01-01 09:00+0900¶2024-01-01T00:00Z¶2024-03-10 02:30¶2024-11-03 01:30");
    check(
        &file.with(|options| options.time_zone = Some("America/New_York".into())).read(),
        "v Timestamp(µs, \"UTC\"): 2024-01-01T00:00:00Z / 2024-01-01T00:00:00Z / 2024-03-10T07:30:00Z / 2024-11-03T06:30:00Z",
    );
    let file =
        column("01.02.2024 10h30").with(|options| options.timestamp_format = Some("%d.%m.%Y %Hh%M".into()));
    check(&file.read(), "v Timestamp(µs): 2024-02-01T10:30:00");
}

#[test]
fn intervals() {
    for spelling in [
        "1 year 2 mons 3 days 04:05:06.5",
        "14 mons 3 days 4 hours 5 mins 6.500000000 secs",
        "P1Y2M3DT4H5M6.5S",
    ] {
        check_type("Interval(MonthDayNano)", &[(spelling, "14 mons 3 days 4 hours 5 mins 6.500000000 secs")]);
    }
    check_type(
        "Interval(MonthDayNano)",
        &[("-00:30:00¶1.5 months¶@ 2 days ago", "-30 mins / 1 mons 15 days / -2 days"), ("5", "!INTERVAL")],
    );
}

#[test]
fn nested_values_are_json_or_literals() {
    check_type(
        "List(List(Int32))",
        &[
            ("[[1,null],[]]¶{{1,NULL},{}}", "[[1, NULL], []] / [[1, NULL], []]"),
            ("[[1,\"x\"]]", "!column \"v[1][2]\""),
            ("[] x", "!JSON"),
        ],
    );
    check_type(
        "Struct(\"a\": Int32, \"b\": Utf8)",
        &[("{\"b\":\"x\"}¶(,x)", "{a: NULL, b: x} / {a: NULL, b: x}"), ("(1)", "!struct")],
    );
    let texts = |items: &[Option<&str>]| Some(items.iter().map(|item| item.map(str::to_owned)).collect());
    assert_eq!(
        split_array_literal(r#"{1, "a \"b", null,"NULL",{2,"}"}}"#),
        texts(&[Some("1"), Some("a \"b"), None, Some("NULL"), Some(r#"{2,"}"}"#)])
    );
    assert_eq!(split_row_literal(r#"(1,"a ""b",,"")"#), texts(&[Some("1"), Some("a \"b"), None, Some("")]));
    assert_eq!(["{1,}", "{\"a}", "{1}}", "1"].map(split_array_literal), [None, None, None, None]);
}

#[test]
fn inference_loses_nothing() {
    for (values, expected) in [
        ("TRUE¶false", "Boolean"),
        ("1¶-2¶1,234,567", "Int64"),
        ("1¶9223372036854775808", "Decimal128(38, 0)"),
        ("1¶2.5¶NaN", "Float64"),
        ("1.234,5¶2", "Float64"),
        ("13 Feb 2024", "Date32"),
        ("10:30", "Time64(µs)"),
        ("2024-02-13¶2024-02-13 10:30", "Timestamp(µs)"),
    ] {
        assert_eq!(column(values).infer().unwrap(), columns(&format!("v {expected}")), "{values}");
    }
    for values in [
        "1¶007",
        "yes¶no",
        "1¶N/A",
        "$5",
        "5%",
        "Nan",
        "+4712345678",
        "192.168.100.200",
        "2024.1.5",
        "12345-01-02",
        "0.5¶9007199254740993",
        "1.5¶2,5",
        "13/02/24",
        "1:23",
        "",
    ] {
        assert_eq!(column(values).infer().unwrap(), columns("v Utf8"), "{values}");
    }
    check(&column("01/02/2024").read(), "!line 2 & date_format");
    check(&column("1,234").read(), "!line 2 & decimal_separator");
}
