"""Queries, updates and result metadata through the real JDBC driver."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from support import jdbc
from support.jvm import JavaError

BIRDS = [(1, "goose"), (2, "swan"), (3, None)]


def test_a_plain_statement_selects_a_constant(connection):
    assert jdbc.query(connection, "SELECT 'x'") == [("x",)]


def test_text_arrives_readable_though_it_is_held_as_views(connection, birds):
    sql = f"SELECT id::TEXT, name, name::BYTEA FROM {birds} WHERE id = 1"

    assert jdbc.query(connection, sql) == [("1", "goose", b"goose")]


def test_a_result_of_many_batches_keeps_its_order(connection):
    sql = "SELECT n FROM generate_series(1, 9000) n ORDER BY n DESC"

    assert jdbc.query(connection, sql) == [(n,) for n in range(9000, 0, -1)]


def test_an_empty_table_shows_each_column_once(db, connection, name):
    db.run(f"CREATE TABLE {name} (id INT, name TEXT)")

    with connection.prepareStatement(f"SELECT * FROM {name}") as statement:
        result = statement.executeQuery()
        assert jdbc.labels(result) == ["id", "name"]
        assert jdbc.rows(result) == []


def test_a_plain_statement_with_no_rows_has_its_columns(connection, birds):
    """Driver 18.3 lists them twice until it meets a row, whatever a server sends."""
    with connection.createStatement() as statement:
        result = statement.executeQuery(f"SELECT * FROM {birds} WHERE false")
        assert jdbc.labels(result) in (["id", "name"], ["id", "name"] * 2)
        assert jdbc.rows(result) == []


def test_execute_runs_ddl_and_inserts_as_updates(db, connection, name):
    with connection.createStatement() as statement:
        assert statement.execute(f"CREATE TABLE {name} (id INT)") is False
        assert statement.getUpdateCount() == 0
        assert statement.execute(f"INSERT INTO {name} VALUES (1), (2)") is False
        assert statement.getUpdateCount() == 2
        assert statement.executeUpdate(f"INSERT INTO {name} VALUES (3)") == 1

    assert db.column(f"SELECT id FROM {name} ORDER BY id") == [1, 2, 3]


def test_a_prepared_insert_run_by_execute_writes_once(db, connection, birds):
    with connection.prepareStatement(f"INSERT INTO {birds} VALUES (?, 'duck')") as insert:
        insert.setInt(1, 4)
        insert.execute()

    assert db.rows(f"SELECT * FROM {birds} ORDER BY id") == [*BIRDS, (4, "duck")]


def test_rollback_undoes_nothing(connection, birds):
    connection.setAutoCommit(False)
    connection.createStatement().executeUpdate(f"INSERT INTO {birds} VALUES (4, 'duck')")

    connection.rollback()

    assert jdbc.query(connection, f"SELECT count(*) FROM {birds}") == [(4,)]


def test_an_error_names_its_cause_and_leaves_the_connection_usable(connection, name):
    with pytest.raises(JavaError, match=f"(?s)SQLException.*{name}.*does not exist"):
        jdbc.query(connection, f"SELECT * FROM {name}")

    assert jdbc.query(connection, "SELECT 6 * 7") == [(42,)]


@pytest.mark.parametrize(
    ("expression", "jdbc_type", "value"),
    [
        ("true", "BOOLEAN", True),
        ("7::TINYINT", "TINYINT", 7),
        ("7::SMALLINT", "SMALLINT", 7),
        ("7::INT", "INTEGER", 7),
        ("7::BIGINT", "BIGINT", 7),
        ("1.5::REAL", "FLOAT", 1.5),
        ("1.5e0", "DOUBLE", 1.5),
        ("1.5::NUMERIC(9, 2)", "DECIMAL", Decimal("1.50")),
        ("'gås'", "VARCHAR", "gås"),
        ("'ab'::BYTEA", "VARBINARY", b"ab"),
        ("DATE '2024-02-29'", "DATE", date(2024, 2, 29)),
        ("TIME '12:34:56'", "TIME", time(12, 34, 56)),
        ("TIMESTAMP '2024-05-01 12:00:00'", "TIMESTAMP", datetime(2024, 5, 1, 12)),
        ("ARRAY[1::INT, NULL]", "ARRAY", [1, None]),
    ],
)
def test_each_type_has_its_jdbc_type_and_value(jvm, connection, expression, jdbc_type, value):
    sql = f"SELECT CASE WHEN n = 1 THEN {expression} END FROM generate_series(1, 2) n ORDER BY n"

    with connection.createStatement() as statement:
        result = statement.executeQuery(sql)
        metadata = result.getMetaData()
        assert metadata.getColumnTypeName(1) == jdbc_type
        assert jvm["java.sql.JDBCType"].valueOf(metadata.getColumnType(1)).getName() == jdbc_type
        assert jdbc.rows(result) == [(value,), (None,)]


def test_a_column_has_its_label_precision_and_scale_before_and_after_running(connection):
    with connection.prepareStatement("SELECT 1.5::NUMERIC(9, 2) AS cost") as statement:
        for metadata in (statement.getMetaData(), statement.executeQuery().getMetaData()):
            assert metadata.getColumnLabel(1) == "cost"
            assert (metadata.getPrecision(1), metadata.getScale(1)) == (9, 2)


def test_a_zoned_timestamp_shows_its_instant(connection):
    sql = "SELECT TIMESTAMPTZ '2024-05-01 17:30:00.123456+05:30'"

    assert jdbc.query(connection, sql) == [(datetime(2024, 5, 1, 12, 0, 0, 123456),)]


def test_unsigned_values_do_not_wrap(connection):
    largest = {"TINYINT": 2**8 - 1, "SMALLINT": 2**16 - 1, "INT": 2**32 - 1, "BIGINT": 2**64 - 1}
    casts = (f"CAST('{value}' AS {kind} UNSIGNED)" for kind, value in largest.items())

    assert jdbc.query(connection, f"SELECT {', '.join(casts)}") == [tuple(largest.values())]


def test_an_interval_is_text(connection):
    assert jdbc.query(connection, "SELECT INTERVAL '3 days'") == [("3 days",)]


def test_a_url_property_asks_for_structs_as_json(jvm, skein):
    with jdbc.connect(jvm, skein.address, **{"skein-types": "json-nested"}) as connection:
        ((text,),) = jdbc.query(connection, "SELECT named_struct('id', 1, 'tags', ARRAY['a'])")

    assert json.loads(text) == {"id": 1, "tags": ["a"]}
