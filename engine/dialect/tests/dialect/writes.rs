use crate::{check, outcome};

#[test]
fn an_edit_is_the_query_of_its_rows() {
    check(
        "UPDATE s.t x SET a = ? + 1, (b, c) = (DEFAULT, 'v') FROM u, w WHERE u.id = ?",
        "UPDATE s.t (a, b, c): SELECT $1 + 1, DEFAULT, 'v' FROM s.t x, u, w WHERE u.id = $2",
    );
    check("DELETE FROM t AS x USING u WHERE a", "DELETE t: SELECT FROM t AS x, u WHERE a");
    check("UPDATE t SET a = 1, A = 2", r#"Invalid: column "a" is given more than once"#);
    check("DELETE FROM t LIMIT 1", "Unsupported: DELETE with LIMIT is not supported");
    check("UPDATE t SET a = 1 RETURNING a", "Unsupported: UPDATE with RETURNING is not supported");
}

#[test]
fn every_form_of_copy_comes_to_two_statements() {
    check(
        "COPY t (a, b) FROM STDIN WITH CSV HEADER",
        "COPY t (a, b) FROM None WITH (format = 'csv', header = 'true')",
    );
    check(
        "COPY t (a, b) TO STDOUT (NULL 'n', HEADER)",
        "COPY (SELECT a, b FROM t) TO None WITH (null = 'n', header = 'true')",
    );
    check(
        "SELECT a, (SELECT 1) INTO 'x' (FORMAT orc, PARTITION_BY (a)) FROM t WHERE a",
        r#"COPY (SELECT a, (SELECT 1) FROM t WHERE a) TO Some("x") WITH (format = 'orc') BY (a)"#,
    );
    check(
        "COPY t FROM 'x' (AWS_CRED(AWS_REGION 'r', AWS_KEY_ID 'k', AWS_PRIVATE_KEY 's'))",
        r#"COPY t FROM Some("x") S3 WITH (region = 'r', access_key_id = 'k', secret_access_key = 's')"#,
    );
    check("COPY t FROM 'x' (AWS_CRED(AWS_REGION 'r'))", "Invalid: AWS_CRED needs AWS_KEY_ID");
    check("COPY t FROM 'x' (HEADER, header off)", r#"Invalid: option "header" is given more than once"#);
    check("COPY t FROM PROGRAM 'x'", "Unsupported: COPY with PROGRAM is not supported");
}

#[test]
fn no_piece_of_a_credential_is_quoted_back() {
    for sql in [
        "COPY t TO 'x' (AWS_CRED(AWS_PRIVATE_KEY 'a'hunter2'b'))",
        "COPY t TO 'x' (AZURE_CRED(hunter2))",
        "SELECT 1 INTO 'x' (GCS_CRED(hunter2))",
        "SELECT 1 INTO 'x' (GCS_CRED('hunter2'))",
        "CREATE EXTERNAL TABLE t STORED AS CSV OPTIONS ('secret_access_key' a hunter2)",
    ] {
        let outcome = outcome(sql);
        assert!(outcome.starts_with(['S', 'I']) && !outcome.contains("hunter2"), "{sql} gave {outcome}");
    }
}

#[test]
fn a_database_is_a_schema_that_is_dropped_with_its_tables() {
    check(
        "CREATE DATABASE IF NOT EXISTS d; DROP DATABASE d",
        "CREATE SCHEMA IF NOT EXISTS d; DROP SCHEMA d CASCADE",
    );
}
