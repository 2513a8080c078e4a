"""Every DuckLake type, in a file, inlined, as a default and as a partition."""

import json
from datetime import date
from uuid import UUID

import pyarrow as pa
import pytest

TEXTS = [
    "''",
    "'a b'",
    "' a '",
    "'NULL'",
    "'null'",
    "'012'",
    "'it''s'",
    "'a,b]'",
    "'k=v: {\"x\"}'",
    r"'back\slash'",
    r"'\x41, \'",
    "e'line\\nbreak'",
    "'gås 🪿'",
]
VALUES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": ["-128", "127"],
    "SMALLINT": ["-32768", "32767"],
    "INT": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "UTINYINT": ["0", "255"],
    "USMALLINT": ["0", "65535"],
    "UINTEGER": ["0", "4294967295"],
    "UBIGINT": ["0", "18446744073709551615"],
    "FLOAT": ["0.1", "'nan'", "'-inf'", "'-0.0'", "3e38"],
    "DOUBLE": ["0.1", "'nan'", "'inf'", "'-0.0'", "1e300", "0.30000000000000004"],
    "DECIMAL(4, 4)": ["0.1235", "-0.0001", "0"],
    "DECIMAL(18, 2)": ["-9999999999999999.99", "3"],
    "DECIMAL(38, 10)": ["1234567890123456789012345678.0123456789", "-0.5"],
    "DATE": ["'1969-12-31'", "'0001-01-01'", "'9999-12-31'"],
    "TIME": ["'00:00:00'", "'23:59:59.999999'", "'01:02:03.5'"],
    "TIMESTAMP": ["'1969-12-31 23:59:59.999999'", "'2020-01-02 03:04:05'"],
    "TIMESTAMP_S": ["'1969-12-31 23:59:59'"],
    "TIMESTAMP_MS": ["'1969-12-31 23:59:59.999'"],
    "TIMESTAMP_NS": ["'2020-01-02 03:04:05.123456789'"],
    "TIMESTAMPTZ": ["'2020-01-02 03:04:05.25+09'", "'1800-01-02 03:04:05+00'"],
    "INTERVAL": ["'14 months 3 days 4.5 seconds'", "'30 hours'", "'0 seconds'"],
    "VARCHAR": TEXTS,
    "BLOB": ["''", r"'\x00\xFFa\x5C\x27,'"],
    "UUID": ["'550e8400-e29b-41d4-a716-446655440000'", "'ffffffff-0000-0000-0000-000000000001'"],
    "JSON": ['\'{"a": [1, "x"]}\''],
}
PLAIN = {kind: values for kind, values in VALUES.items() if kind != "JSON"}


def select(values, wrap="{}"):
    """One column for each type, which ends in NULLs."""
    rows = max(map(len, values.values())) + 1
    columns = (
        wrap.format(f"[{', '.join(f'({value})::{kind}' for value in some)}][id]") + f" AS c{number}"
        for number, (kind, some) in enumerate(values.items())
    )
    return f"SELECT id, {', '.join(columns)} FROM range(1, {rows + 1}) r(id)"


def assert_same(db, lake, query):
    """The table `t` must hold the rows of the query, which never passed through the lake."""
    found, expected = db.arrow(f"SELECT * FROM {lake['t']} ORDER BY id"), lake.arrow(query)
    assert found.column_names == expected.column_names
    for name in found.column_names:
        # The cast fails if it would lose anything.
        known = expected[name].cast(found[name].type)
        assert repr(found[name].to_pylist()) == repr(known.to_pylist()), name


def file_count(db, lake):
    (scan,) = db.scans(f"SELECT * FROM {lake['t']}")
    return scan.files


@pytest.mark.parametrize("place", ["file", "inlined", "flushed"])
@pytest.mark.parametrize(
    "query",
    [
        select(VALUES),
        select(PLAIN, "[{}, NULL]"),
        select(PLAIN, "map {{id::TEXT || '=': [{{'it''s': {}}}, NULL]}}"),
    ],
    ids=["plain", "list", "map of lists of structs"],
)
def test_every_type_keeps_its_values(disk_db, ducks, query, place):
    ducks.set_option("data_inlining_row_limit", 0 if place == "file" else 100)
    ducks.run("SET TimeZone = 'Asia/Tokyo'", f"CREATE TABLE t AS {query}", "SET TimeZone = 'UTC'")
    if place == "flushed":
        ducks.run("CALL ducklake_flush_inlined_data('lake')")
    assert file_count(disk_db, ducks) == ("0/0" if place == "inlined" else "1/1")
    assert_same(disk_db, ducks, query)


def test_an_inlined_struct_is_read_although_duckdb_writes_it_as_sql(disk_db, ducks):
    """DuckDB 1.5.5 cannot read most of these back itself."""
    values = {**VALUES, "VARCHAR": [*TEXTS, "'a' || chr(0) || 'b'"]}
    query = select(values, "{{'v': {0}, 'a''b': {{'w': {0}}}, 'l': ['x''y']}}")
    ducks.set_option("data_inlining_row_limit", 100)
    ducks.run(f"CREATE TABLE t AS {query}")
    assert file_count(disk_db, ducks) == "0/0"
    assert_same(disk_db, ducks, query)


def test_an_inlined_struct_is_also_read_as_later_releases_spell_it(disk_db, sqlite_ducks):
    sqlite_ducks.run("CREATE TABLE t AS SELECT {'s': 'x', 'd': DATE '2000-01-01'} AS v")
    ((text,),) = sqlite_ducks.rows(r"SELECT {'s': 'it''s \', 'd': DATE '2020-01-02'}::TEXT")
    quoted = text.replace("'", "''")
    sqlite_ducks.edit_metadata(f"UPDATE ducklake_inlined_data_1_1 SET v = '{quoted}'")
    assert disk_db.column(f"SELECT v FROM {sqlite_ducks['t']}") == [
        {"s": "it's \\", "d": date(2020, 1, 2)}
    ]


def test_an_inlined_struct_that_has_two_readings_is_refused(disk_db, sqlite_ducks):
    sqlite_ducks.run(r"CREATE TABLE t AS SELECT 1 AS id, {'s': 'a, \\b'} AS v")
    assert not disk_db.failure(f"SELECT v FROM {sqlite_ducks['t']}").lacks('"v"', "two ways")
    assert disk_db.column(f"SELECT id FROM {sqlite_ducks['t']}") == [1]


def test_what_only_an_inlined_row_can_hold(disk_db, ducks):
    query = """SELECT 1 AS id, INTERVAL '-14 months 2 days -3 hours -1 microsecond' AS back,
        [INTERVAL '-1 microsecond'] AS listed, 'a' || chr(0) || 'b' AS nul, []::INT[] AS none,
        map {}::MAP(INT, INT) AS nothing, NULL::STRUCT(a INT) AS missing"""
    ducks.run(f"CREATE TABLE t AS {query}")
    assert_same(disk_db, ducks, query)


def test_far_dates_are_the_same_inlined_and_in_a_file(disk_db, ducks):
    far = "'0044-03-15 (BC)', '12345-01-01', 'infinity', '-infinity'"
    query = f"SELECT d::DATE AS d, d::TIMESTAMP AS t FROM unnest([{far}]) u(d)"
    ducks.run(f"CREATE TABLE t AS {query}")
    numbers = pa.schema({"d": pa.int32(), "t": pa.int64()})
    expected = ducks.arrow(query).cast(numbers)
    assert disk_db.arrow(f"SELECT * FROM {ducks['t']}").cast(numbers) == expected
    ducks.run("CALL ducklake_flush_inlined_data('lake')")
    assert disk_db.arrow(f"SELECT * FROM {ducks['t']}").cast(numbers) == expected


def test_a_default_of_every_type_fills_older_files_and_inlined_rows(disk_db, sqlite_ducks):
    ducks = sqlite_ducks
    ducks.run("CREATE TABLE t AS FROM range(20) r(id)", "INSERT INTO t VALUES (20)", "BEGIN")
    for number, (kind, values) in enumerate(VALUES.items()):
        literal = "'{}'".format(values[-1].strip("'"))
        ducks.run(f"ALTER TABLE t ADD c{number} {kind} DEFAULT {literal}")
    ducks.run("COMMIT")
    assert_same(disk_db, ducks, "FROM t ORDER BY id")
    assert disk_db.column(f"SELECT DISTINCT c24 FROM {ducks['t']}") == [
        str(UUID(VALUES["UUID"][-1].strip("'")))
    ]


@pytest.mark.parametrize("evidence", ["statistics", "identity", "bucket"])
def test_pruning_on_any_type_loses_no_row(disk_db, sqlite_ducks, evidence):
    # DuckDB cannot partition by a blob that is not text.
    ducks, kinds = sqlite_ducks, {k: v[:4] for k, v in {**PLAIN, "BLOB": ["'a'", "'b'"]}.items()}
    names = [f"c{number}" for number in range(len(kinds))]
    ducks.set_option("data_inlining_row_limit", 0)
    ducks.run(f"CREATE TABLE t AS {select(kinds)} LIMIT 0")
    if evidence != "statistics":
        terms = names if evidence == "identity" else [f"bucket(7, {name})" for name in names]
        ducks.run(f"ALTER TABLE t SET PARTITIONED BY ({', '.join(terms)})")
    ducks.run(*(f"INSERT INTO t {select(kinds)} WHERE id = {row}" for row in range(1, 6)))
    if evidence != "statistics":
        ducks.edit_metadata("DELETE FROM ducklake_file_column_stats")

    known = ducks.arrow(select(kinds))
    for row in range(5):
        given = [name for name in names if known[name][row].is_valid]
        tests = [f"{name} = ${n}" for n, name in enumerate(given, 1)]
        tests += [f"{name} IS NULL" for name in names if name not in given]
        query = f"SELECT id FROM {ducks['t']} WHERE {' AND '.join(tests)}"
        values = known.select(given).slice(row, 1) if given else None
        assert disk_db.rows(query, values) == [(row + 1,)]


def test_the_widest_integers_are_doubles_as_in_their_files(disk_db, ducks):
    ducks.run("CREATE TABLE t AS SELECT sum(range) AS v FROM range(100) GROUP BY range % 20")
    ducks.run("INSERT INTO t VALUES (-5), (NULL)")
    ducks.check(disk_db, "SELECT v FROM {t} ORDER BY v", "SELECT count(*) FROM {t} WHERE v IS NULL")
    ducks.run("INSERT INTO t VALUES (9007199254740993)")
    assert not disk_db.failure(f"SELECT v FROM {ducks['t']}").lacks("int128", "round")


def test_a_variant_is_json_and_a_geometry_is_wkb(disk_db, sqlite_ducks):
    sqlite_ducks.run(
        """CREATE TABLE t AS SELECT range AS id, ('POINT(1 ' || range || ')')::GEOMETRY AS g,
            CASE range WHEN 0 THEN 'x'::VARIANT ELSE {'a': range, 'b': [true]}::VARIANT END AS v
            FROM range(3)"""
    )
    query = "SELECT {}, {} FROM {} ORDER BY id"
    found = disk_db.rows(query.format("g", "v", sqlite_ducks["t"]))
    expected = sqlite_ducks.rows(query.format("ST_AsWKB(g)", "v::JSON", "t"))
    assert [(g, json.loads(v)) for g, v in found] == [(g, json.loads(v)) for g, v in expected]


@pytest.mark.parametrize("value", ["TIMETZ '01:02:03+02'", "{'deep': [TIMETZ '01:02:03+02']}"])
def test_a_column_of_another_type_is_refused_by_name(disk_db, sqlite_ducks, value):
    sqlite_ducks.run(f"CREATE TABLE t AS SELECT range AS id, {value} AS odd FROM range(20)")
    table = sqlite_ducks["t"]
    for query in (f"SELECT * FROM {table}", f"SELECT id FROM {table} WHERE odd IS NULL"):
        assert not disk_db.failure(query).lacks("the type timetz", '"odd"', "not supported")
    assert disk_db.value(f"SELECT sum(id) FROM {table}") == 190
