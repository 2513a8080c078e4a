//! JSON files.

use crate::support::{LENIENT, STRICT, check, columns, json};

#[test]
fn every_layout_gives_the_same_rows() {
    for text in [
        "{\"a\":1,\"b\":\"x\"}\n{\"a\":2}\n",
        "\r\n{\"a\":1,\"b\":\"\\u0078\"}\r\n  \r\n{\"b\":null,\"A\":2}",
        "{\n \"a\": 1,\n \"b\": \"x\"\n}{\"a\":2}",
        " [\n{\"a\":1,\"b\":\"x\"},\n{\"a\":2}\n]\n",
    ] {
        assert_eq!(json(text).read(), "a Int64, b Utf8: 1|x / 2|NULL", "{text:?}");
    }
}

#[test]
fn inference() {
    for (text, expected) in [
        ("", ": "),
        ("[]", ": "),
        (r#"{"s":{"l":[1,2.5]}}"#, r#"s Struct("l": List(Float64)): {l: [1.0, 2.5]}"#),
        (r#"{"a":1} {"a":"x"} {"a":[1, {}]}"#, "a Utf8: 1 / x / [1, {}]"),
        (
            r#"{"a":"1","b":"2024-02-13","c":"13/02/2024"}"#,
            "a Utf8, b Date32, c Utf8: 1|2024-02-13|13/02/2024",
        ),
        (r#"{"a":18446744073709551615}"#, "a Decimal128(38, 0): 18446744073709551615"),
        (r#"{"a":1.5} {"a":"NaN"} {"a":-Infinity}"#, "a Float64: 1.5 / NaN / -inf"),
        (r#"{"a":1} {"A":2,"a":3}"#, "a Int64, A Int64: 1|NULL / 3|2"),
    ] {
        check(&json(text).read(), expected);
    }
}

#[test]
fn faults_name_their_line() {
    for (text, expected) in [
        ("{\"a\":1}\n{\"a\":1,\"a\":2}", "!line 2 & twice"),
        ("{\"a\":1}\n{\"a\":1\n{\"a\":1}", "!line 2 & Invalid JSON"),
        ("{\"a\":1}\n\n5", "!line 3 & a JSON object"),
        ("[{\"a\":1},\n{\"a\":1}\n", "!line 2 & before its array"),
        ("[{\"a\":1}]\n[]", "!line 2 & end of the file"),
        ("[{\"a\":1} {\"a\":1}]", "!a comma"),
        (&format!("{{\"a\":{}", "[".repeat(100_000)), "!deep"),
    ] {
        check(&json(text).read(), expected);
        check(&json(text).load(&columns("a Utf8"), STRICT), expected);
    }
}

#[test]
fn given_columns() {
    let load = |text, wanted, matching| json(text).load(&columns(wanted), matching);
    check(&load(r#"{"a":0.12345678901234567891}"#, "a Decimal128(21, 20)", STRICT), "0.12345678901234567891");
    check(&load(r#"{"a":"2,5"} {"a":1.234}"#, "a Float64", STRICT), "2.5 / 1.234");
    check(
        &load(r#"{"a":["01/02/2024","13/02/2024"]}"#, "a List(Date32)", STRICT),
        "[2024-02-01, 2024-02-13]",
    );
    check(&load(r#"{"A":1,"a":2}"#, "a Int8", LENIENT), "2");
    check(&load("{\n\"x\":1,\n\"a\":2}", "a Int8", STRICT), "!line 2 & key \"x\" & union_by_name");
    check(
        &load("{\"a\":\n{\"b\":true}}", "a Struct(\"b\": Int8)", STRICT),
        "!column \"a.b\" on line 2 & \"true\"",
    );
    check(&load(r#"{"a":{"b":1,"c":2}}"#, "a Struct(\"b\": Int8)", STRICT), "!column \"a\" & key \"c\"");
    check(&load(r#"{"a":{"b":1,"c":2}}"#, "a Struct(\"b\": Int8)", LENIENT), "{b: 1}");
}
