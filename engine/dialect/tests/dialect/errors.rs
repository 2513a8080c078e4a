use skein_dialect::parse;

use crate::{check, outcome};

#[track_caller]
fn check_syntax(sql: &str, expected: &str) {
    check(sql, &format!("Syntax: syntax error at {expected}"));
}

#[test]
fn an_error_says_where_what_was_expected_and_what_was_found() {
    check_syntax(
        "SELECT 1;\nSELECT (1 + ) FROM t",
        r#"line 2, column 13: expected an expression, found ")""#,
    );
    check_syntax("SELECT f(1", r#"line 1, column 11: expected ")", found the end of the statement"#);
    check_syntax("SELECT * FORM t", r#"line 1, column 10: expected the end of the statement, found "FORM""#);
    check_syntax("SELECT * FROM c=>;", "line 1, column 18: expected a name, found the end of the statement");
    check_syntax(
        "CREATE STORAGE s TYPE = AZURE",
        r#"line 1, column 25: expected S3, GCS, ABS or LOCAL, found "AZURE""#,
    );
    check_syntax("CREATE TABLE t (a NOT NULL)", r#"line 1, column 19: expected a data type, found "NOT""#);
    check_syntax("DROP STORAGE a=>b", r#"line 1, column 15: expected the end of the statement, found "=>""#);
    check_syntax("CREATE NAMESPACE a.b", "line 1, column 18: expected catalog=>namespace");
    check_syntax("SELECT 0b101", "line 1, column 8: a number runs into a word");
    check_syntax("SELECT 'a", "line 1, column 8: unterminated string");
    check_syntax("SELECT \"a", "line 1, column 8: unterminated quoted name");
}

#[test]
fn an_error_in_a_subquery_points_at_the_mistake() {
    check_syntax(
        "SELECT * FROM (SELECT a, b FROM (SELECT a, 1 + * FROM t) x) y",
        r#"line 1, column 48: expected an expression, found "*""#,
    );
    check_syntax("SELECT * FROM (SELECT (SELECT 1) a b) x", r#"line 1, column 36: expected ")", found "b""#);
}

#[test]
fn common_mistakes_get_a_hint() {
    for (sql, hint) in [
        ("SELEC 1", r#"Did you mean "SELECT"?"#),
        ("create tabel t (a INT)", r#"Did you mean "TABLE"?"#),
        ("CREATE CATALOG c", "Name the kind, as in CREATE KAFKA CATALOG."),
        ("SELECT a, FROM t", "To use a reserved word as a name, put it in double quotes."),
        ("CREATE TABLE t (order INT)", "To use a reserved word as a name, put it in double quotes."),
        ("SELECT 'a' 'b'", "Put an alias in double quotes, and a comma between two values."),
        ("SELECT * FROM a.b.c=>t", "Name a table in a catalog as [schema.]catalog=>[namespace.]table."),
        ("REFRESH a=>b=>c", "Name a table in a catalog as [schema.]catalog=>[namespace.]table."),
        (
            "SELECT 1 WHERE a => b",
            "It belongs in a table's name or after an argument's. Greater or equal is written >=.",
        ),
    ] {
        assert_eq!(parse(sql).unwrap_err().hint(), Some(hint), "for {sql}");
    }
}

#[test]
fn a_string_is_never_quoted_back() {
    let strings =
        ["'hunter2'", "E'hunter2'", "U&'hunter2'", "N'hunter2'", "X'hunter2'", "B'hunter2'", "$$hunter2$$"];
    let broken = ["'hunter2", "E'hunter2", "$$hunter2", "$hunter2$", r"U&'\hunter2'"];
    for string in strings.iter().chain(&broken) {
        for place in [
            "_",
            "SELECT (1 _)",
            "SELECT 1 LIMIT 1 _",
            "SELECT a.f(_).b.* +",
            "SELECT a IS _",
            "DROP _",
            "SET a _",
        ] {
            let sql = place.replace('_', string);
            let error = parse(&sql).unwrap_err();
            assert!(!error.to_string().contains("hunter"), "{sql} gave {error}");
        }
    }
    check_syntax("DROP TABLE 'hunter2'", "line 1, column 12: expected a table name, found a string");
}

#[test]
fn no_piece_of_an_option_value_is_quoted_back() {
    let values = [
        "a hunter2",
        "'a'hunter2'b'",
        "'a' \"hunter2\"",
        "a,hunter2",
        "a) hunter2",
        "a;hunter2",
        "-hunter2",
        "a 271828",
        "2hunter2",
        "$hunter2",
    ];
    for start in
        ["CREATE STORAGE s TYPE = S3", "CREATE KAFKA CATALOG c", "CREATE TABLE c=>t", "SELECT * FROM t"]
    {
        for value in values {
            let sql = format!("{start} WITH (password = {value})");
            // In a query these are expressions, which the planner refuses.
            if start.starts_with("SELECT") && ["a,hunter2", "-hunter2"].contains(&value) {
                continue;
            }
            let outcome = outcome(&sql);
            assert!(
                parse(&sql).is_err() && !outcome.contains("hunter") && !outcome.contains("271828"),
                "{sql} gave {outcome}"
            );
        }
    }
    check_syntax("CREATE TABLE c=>t WITH (a = b c)", r#"line 1, column 31: expected "," or ")""#);
}
