use skein_dialect::parse;
use skein_error::ErrorKind;

use crate::{check, check_same};

#[test]
fn a_script_is_cut_at_semicolons_outside_strings_and_comments() {
    check("\u{feff};SELECT ';' -- a;b\n;; /* c; /* d; */ */ SELECT\u{a0}$$;$$;", "SELECT ';'; SELECT $$;$$");
    check(" ; -- nothing", "");
}

#[test]
fn storages() {
    check_same("CREATE STORAGE s3 TYPE = S3 WITH (region = 'eu-west-1', secret_access_key = 'k')");
    check(
        "create storage if not exists Ops.\"Disk\" type=local",
        "CREATE STORAGE IF NOT EXISTS ops.\"Disk\" TYPE = LOCAL",
    );
    check_same("CREATE STORAGE g TYPE = GCS; CREATE STORAGE a TYPE = ABS; DROP STORAGE IF EXISTS public.g");
}

#[test]
fn catalogs_are_of_any_kind() {
    check_same("CREATE ICEBERG CATALOG IF NOT EXISTS ops.lake STORAGE public.s3 WITH (uri = 'local:')");
    check("create Redpanda catalog Bus", "CREATE REDPANDA CATALOG bus");
    check_same("DROP ANYTHING CATALOG IF EXISTS ops.c");
    check_same("CREATE TABLE catalog (a INT); DROP SCHEMA catalog");
}

#[test]
fn schemas_and_namespaces() {
    check_same("CREATE SCHEMA IF NOT EXISTS s; DROP SCHEMA IF EXISTS \"a\"\"b\"");
    check_same("CREATE NAMESPACE IF NOT EXISTS ops.lake=>a.b WITH (owner = 'me')");
    check("DROP NAMESPACE IF EXISTS lake=>a RESTRICT", "DROP NAMESPACE IF EXISTS lake=>a");
}

#[test]
fn tables() {
    check_same(
        "CREATE TABLE IF NOT EXISTS s.t (key INT NOT NULL, tags TEXT[], s STRUCT<a INT, b ARRAY<DATE>>)",
    );
    check("CREATE TABLE t (`A b` numeric(9, 2) NULL)", "CREATE TABLE t (\"A b\" NUMERIC(9,2))");
    check_same("CREATE TABLE bus=>orders (a INT) WITH (topic = 'orders'); REFRESH public.bus=>\"van.pings\"");
    check_same("CREATE TABLE t AS WITH a AS (SELECT 1) SELECT * FROM a");
    check_same("DROP TABLE t; DROP TABLE IF EXISTS lake=>a.b.order PURGE");
}

#[test]
fn partition_terms() {
    check(
        "CREATE TABLE c=>n.t PARTITION BY (day, BUCKET(8, id), truncate(2, s.code), year(a), month(b), day(c), hour(r.timestamp)) WITH (a = 1) AS SELECT 1",
        "CREATE TABLE c=>n.t PARTITION BY (Identity day, Bucket(8) id, Truncate(2) s.code, Year a, Month b, Day c, Hour r.timestamp) WITH (a = '1') AS SELECT 1",
    );
    for count in ["0", "-1", "1.5", "2147483648"] {
        check(
            &format!("CREATE TABLE c=>n.t (a INT) PARTITION BY (bucket({count}, a))"),
            "Invalid: the number of buckets must be a whole number from 1 to 2147483647",
        );
    }
}

#[test]
fn option_keys_and_values_may_be_quoted_or_bare() {
    check(
        r#"CREATE TABLE c=>t WITH (A = True, 'B' = -7, "c" = "x y", write.format.default = Orc, e = E'a\n', f = $$'$$, g = '')"#,
        "CREATE TABLE c=>t WITH (a = 'True', B = '-7', c = 'x y', write.format.default = 'Orc', e = 'a\n', f = ''', g = '')",
    );
}

#[test]
fn nothing_may_be_given_twice() {
    check("CREATE TABLE c=>t WITH (a = 1, 'A' = 1)", "Invalid: option \"A\" is given more than once");
    check("CREATE TABLE t (a INT, \"a\" INT)", "Invalid: column \"a\" is given more than once");
    check("INSERT INTO t (a, A) VALUES (1, 2)", "Invalid: column \"a\" is given more than once");
}

#[test]
fn links_and_archives() {
    check_same("CREATE KAFKA CATALOG c USING CATALOG s.lake WITH (a = '1')");
    check_same("CREATE KAFKA CATALOG c USING CATALOG NULL; CREATE KAFKA CATALOG c USING CATALOG \"NULL\"");
    check_same("ARCHIVE bus=>orders; ARCHIVE s.bus=>\"van.pings\" SKIP MISSING");
    assert!(parse("ALTER KAFKA CATALOG c USING CATALOG a WITH (b = 1) USING CATALOG b").is_err());
}

#[test]
fn debug_shows_no_option_value() {
    let statements = parse("CREATE KAFKA CATALOG c WITH (a = 'hunter2', b = hunter2)").unwrap();
    assert!(!format!("{statements:?}").contains("hunter2"));
}

#[test]
fn inserts_tell_a_column_list_from_a_query() {
    check_same("INSERT INTO ops.lake=>a.t (value, \"B\") VALUES (1, 2), (3, 4)");
    check_same("INSERT INTO t (SELECT 1); INSERT INTO t (VALUES (1)); INSERT INTO t (a) (SELECT 1)");
}

#[test]
fn explain() {
    check_same("EXPLAIN SELECT 1; EXPLAIN ANALYZE (SELECT 1)");
}

#[test]
fn settings() {
    check("SET Pushdown TO OFF; set session a.b = -1", "SET pushdown = 'off'; SET a.b = '-1'");
    check("SET search_path = Ops, \"Mine\", 'x'", "SET search_path = 'ops, Mine, x'");
    check("SET TIME ZONE 'UTC'; SET TIME ZONE LOCAL", "SET timezone = 'UTC'; SET timezone = DEFAULT");
    check("SHOW TIME ZONE; SHOW Pushdown", "SHOW timezone; SHOW pushdown");
    check_same("SET a = DEFAULT; SET a = 'DEFAULT'");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (sql, feature) in [
        ("grant select on t to u with grant option", "GRANT ... WITH GRANT OPTION"),
        ("GRANT SELECT ON ALL TABLES IN SCHEMA s TO u", "a privilege on ALL TABLES"),
        ("GRANT USAGE ON EXTERNAL SOURCE c EXTERNAL_ACCESS 'x' TO u", "EXTERNAL_ACCESS"),
        ("CREATE USER u PASSWORD 'p' CREATEDB", "a user with CREATEDB"),
        ("CREATE OR REPLACE SCHEMA s", "CREATE OR REPLACE SCHEMA"),
        ("DROP TABLE a, b", "DROP of several objects at once"),
        ("CREATE SCHEMA s AUTHORIZATION u", "CREATE SCHEMA with AUTHORIZATION"),
        ("CREATE TABLE t (a INT NOT NULL PRIMARY KEY)", "a column with PRIMARY KEY"),
        ("CREATE TABLE t (a INT, UNIQUE (a))", "a table with UNIQUE"),
        ("CREATE TABLE t AS SELECT * FROM u WITH NO DATA", "CREATE TABLE ... WITH NO DATA"),
        ("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING", "INSERT with ON CONFLICT"),
        ("INSERT INTO t SELECT * FROM u RETURNING a", "INSERT with RETURNING"),
        ("EXPLAIN (FORMAT JSON) SELECT 1", "EXPLAIN with options in parentheses"),
        ("EXPLAIN ANALYZE INSERT INTO t VALUES (1)", "EXPLAIN INSERT"),
        ("SET LOCAL a = 1", "SET LOCAL"),
        ("SHOW COLUMNS FROM t", "SHOW COLUMNS"),
        ("SELECT 1 INTO t", "SELECT INTO a table, or within a query,"),
        ("SELECT TOP 1 a FROM t", "SELECT TOP"),
        ("SELECT (SELECT a FROM t FOR UPDATE)", "SELECT with FOR UPDATE or FOR SHARE"),
        ("WITH d AS (DELETE FROM t) SELECT 1", "DELETE within a query"),
        ("SELECT * FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT * FROM f(1) WITH (a = 'b')", "WITH options on a table function"),
    ] {
        let error = parse(sql).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}");
        assert_eq!(error.message(), format!("{feature} is not supported"));
    }
}

#[test]
fn sessions_and_transactions() {
    check("begin; START TRANSACTION READ WRITE, ISOLATION LEVEL READ COMMITTED", "Begin; Begin");
    check("COMMIT WORK; END; ROLLBACK TRANSACTION; ABORT", "Commit; Commit; Rollback; Rollback");
    check(
        "use Lake.\"Crm\"; SET SCHEMA 'a'; RESET TIME ZONE",
        "USE lake.\"Crm\"; SET schema = 'a'; SET timezone = DEFAULT",
    );
    check("CREATE LOCAL TEMPORARY TABLE t (a INT)", "CREATE TEMP TABLE t (a INT)");
    check(
        "CREATE TOKEN Bi FOR admin VALID UNTIL '2030-01-01'",
        "CREATE TOKEN bi FOR admin UNTIL Some(\"2030-01-01\")",
    );
    check("BEGIN READ ONLY", "Unsupported: a transaction with READ ONLY is not supported");
    check("ROLLBACK TO x", "Unsupported: ROLLBACK TO is not supported");
}

#[test]
fn splitting_keeps_each_statement_s_text_and_place() {
    let pieces = skein_dialect::split("-- é;\nSELECT 'é;' ; ;\n  SELECT 2 -- end").unwrap();
    let pieces: Vec<_> =
        pieces.iter().map(|piece| (piece.text, piece.line, piece.column, piece.is_terminated)).collect();
    assert_eq!(pieces, [("SELECT 'é;'", 2, 1, true), ("SELECT 2 -- end", 3, 3, false)]);
}
