"""What the ADBC and JDBC drivers require of the protocol, checked call by call."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from support.client import Client
from support.flight import FlightSql
from support.relay import Relay
from support.skein import ADMIN_PASSWORD


def test_preparing_has_no_side_effect(db, wire, birds):
    wire.prepare(f"INSERT INTO {birds} VALUES (4, 'duck')")
    wire.prepare(f"DROP TABLE {birds}")

    assert db.value(f"SELECT count(*) FROM {birds}") == 3


def test_a_write_sent_as_a_query_runs_once_however_often_its_ticket_is_used(db, wire, birds):
    info = wire.query(wire.prepare(f"INSERT INTO {birds} VALUES (4, 'duck')").handle)
    assert db.value(f"SELECT count(*) FROM {birds}") == 4

    assert wire.fetch(info).read_all() == wire.fetch(info).read_all()
    assert db.value(f"SELECT count(*) FROM {birds}") == 4


def test_statements_take_effect_though_python_never_fetches(db, name):
    for sql in (f"CREATE TABLE {name} (id INT)", f"INSERT INTO {name} VALUES (7)"):
        with db.connection.cursor() as cursor:
            cursor.execute(sql)

    assert db.column(f"SELECT id FROM {name}") == [7]


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT * FROM {birds}", ["id", "name"]),
        ("EXPLAIN SELECT * FROM {birds}", ["plan"]),
        ("INSERT INTO {birds} VALUES (4, 'duck')", []),
        ("CREATE TABLE {birds}_too (id INT)", []),
        ("SET pushdown = off", []),
    ],
)
def test_only_a_statement_that_returns_rows_is_prepared_with_columns(wire, birds, sql, columns):
    assert wire.prepare(sql.format(birds=birds)).dataset_schema.names == columns


def test_an_update_counts_its_rows_and_ddl_counts_zero(wire, name):
    def update(sql):
        return wire.update(wire.prepare(sql).handle)

    assert update(f"CREATE TABLE {name} (id INT)") == 0
    assert update(f"INSERT INTO {name} VALUES (1), (2)") == 2
    assert update(f"DROP TABLE {name}") == 0


def test_executemany_writes_every_row_and_counts_them(db, birds):
    rows = [(4, "duck"), (5, None), (6, "crane")]

    with db.connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {birds} VALUES (?, ?)", rows)
        assert cursor.rowcount == 3

    assert db.rows(f"SELECT * FROM {birds} WHERE id > 3 ORDER BY id") == rows


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM {birds}",
        "SELECT * FROM {birds} WHERE false",
        "SELECT min(id), count(*), 1, NULL FROM {birds}",
        "SELECT coalesce(name, 'none'), id::TEXT, now() FROM {birds}",
        "SELECT array_agg(name) FROM {birds}",
        "SELECT id FROM {birds} UNION ALL SELECT NULL",
    ],
)
def test_a_query_has_one_schema_and_one_endpoint_with_no_location(wire, birds, sql):
    prepared = wire.prepare(sql.format(birds=birds))
    info = wire.query(prepared.handle)
    result = wire.fetch(info).read_all()

    result.validate(full=True)
    assert prepared.dataset_schema == info.schema == result.schema
    assert [endpoint.locations for endpoint in info.endpoints] == [[]]


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("min(id)", (1,)),
        ("count(*), max(id) + 1, 'x', coalesce(min(name), '')", (3, 4, "x", "goose")),
    ],
    ids=["min of a column that is not null", "nullability that planning changes"],
)
def test_adbc_finds_the_stream_as_nullable_as_was_promised(db, birds, columns, row):
    assert db.rows(f"SELECT {columns} FROM {birds}") == [row]


def test_an_empty_table_still_has_one_endpoint(db, wire, name):
    db.run(f"CREATE TABLE {name} (id INT)")

    info = wire.query(wire.prepare(f"SELECT * FROM {name}").handle)

    assert len(info.endpoints) == 1
    assert wire.fetch(info).read_all() == pa.schema({"id": pa.int32()}).empty_table()


def test_a_result_of_no_rows_still_sends_its_schema(bare, birds):
    first, *_ = bare.messages(f"SELECT * FROM {birds} WHERE false")

    assert pa.ipc.read_schema(first.ipc).names == ["id", "name"]


def test_a_client_behind_a_port_mapping_gets_its_rows_through_it(skein):
    login = {"username": "admin", "password": ADMIN_PASSWORD}

    with Relay(skein.address) as mapping, Client(f"grpc://{mapping.address}", login) as db:
        assert db.value("SELECT upper('wild goose')") == "WILD GOOSE"

    assert b"WILD GOOSE" in mapping.replies


def test_a_cursor_that_repeats_a_query_sees_new_rows(db, birds):
    with db.connection.cursor() as cursor:
        for count in (3, 4):
            cursor.execute(f"SELECT count(*) FROM {birds}")
            assert cursor.fetchall() == [(count,)]
            db.run(f"INSERT INTO {birds} VALUES (4, 'duck')")


def test_executescript_runs_several_statements(db, name):
    with db.connection.cursor() as cursor:
        cursor.executescript(f"CREATE TABLE {name} (t TEXT); INSERT INTO {name} VALUES ('a;b');")

    assert db.column(f"SELECT t FROM {name}") == ["a;b"]


@pytest.mark.parametrize(
    ("condition", "parameters"),
    [("id = ? OR name = ?", (3, "goose")), ("id = $2 OR name = $1", ("goose", 3))],
)
def test_parameters_bind_by_position_in_either_style(db, birds, condition, parameters):
    sql = f"SELECT id FROM {birds} WHERE {condition} ORDER BY id"

    assert db.rows(sql, parameters) == [(1,), (3,)]


def test_create_table_as_takes_parameters(db, birds):
    db.arrow(f"CREATE TEMP TABLE chosen AS SELECT name FROM {birds} WHERE id = ?", (2,))

    assert db.column("SELECT name FROM chosen") == ["swan"]


def test_a_parameter_may_be_null_or_a_timestamp(db, birds):
    noon = datetime(2024, 5, 1, 12, 0, 0, 123456, UTC)

    assert db.rows(f"SELECT id FROM {birds} WHERE name = ?", (None,)) == []
    assert db.rows("SELECT CAST(? AS TIMESTAMPTZ)", (noon,)) == [(noon,)]


def test_every_placeholder_has_a_nullable_type_that_jdbc_can_bind(wire, birds):
    prepared = wire.prepare(f"SELECT ? FROM {birds} WHERE id = ? AND name = ? LIMIT ?")

    untyped, id_, name, limit = prepared.parameter_schema
    assert all(field.nullable for field in prepared.parameter_schema)
    assert untyped.type == name.type == pa.string()
    assert pa.types.is_integer(id_.type)
    assert pa.types.is_integer(limit.type)


def test_binding_returns_a_handle_that_can_be_bound_again(wire, birds):
    handle = wire.prepare(f"SELECT name FROM {birds} WHERE id = ?").handle

    for id_, expected in [(1, "goose"), (2, "swan")]:
        handle = wire.bind(handle, pa.table({"0": [id_]}))
        assert handle
        assert wire.fetch(wire.query(handle)).read_all().to_pylist() == [{"name": expected}]


def test_two_clients_that_bind_the_same_sql_each_get_their_own_rows(skein, wire, birds):
    sql = f"SELECT name FROM {birds} WHERE id = ?"

    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as other:
        mine = wire.bind(wire.prepare(sql).handle, pa.table({"0": [1]}))
        theirs = other.bind(other.prepare(sql).handle, pa.table({"0": [2]}))

        assert wire.fetch(wire.query(mine)).read_all().to_pylist() == [{"name": "goose"}]
        assert other.fetch(other.query(theirs)).read_all().to_pylist() == [{"name": "swan"}]


def test_a_query_runs_once_for_each_row_that_is_bound(db):
    assert db.rows("SELECT 1 + ?", pa.record_batch({"0": [1, 2, 3, 4]})) == [(2,), (3,), (4,), (5,)]


def test_a_dictionary_parameter_is_bound_as_its_value(db, birds):
    swan = pa.record_batch({"0": pa.DictionaryArray.from_arrays([1], ["goose", "swan"])})

    assert db.rows(f"SELECT id FROM {birds} WHERE name = ?", swan) == [(2,)]


SQL_INFO_THAT_JDBC_READS = {
    "string_value": [0, 1, 504, 513, 514, 529, 530, 531],
    "bool_value": [
        *(3, 515, 516, 518, 519, 520, 521, 523, 524, 527, 532),
        *(536, 537, 539, 556, 563, 565, 566, *range(572, 577)),
    ],
    "bigint_value": [*range(541, 556), *range(557, 563)],
    "int32_bitmask": [522, 525, 526, 528, 533, 534, 535, 538, 540, 564, 567],
    "string_list": [*range(508, 513)],
    "int32_to_int32_list_map": [517],
}


def test_sql_info_has_every_id_that_jdbc_reads_with_the_type_it_casts_to(wire):
    info = wire.fetch(wire.sql_info()).read_all()
    values = dict(zip(info["info_name"].to_pylist(), info["value"], strict=True))
    union = info.schema.field("value").type
    branches = dict(zip(union.type_codes, (field.name for field in union), strict=True))

    expected = {id_: branch for branch, ids in SQL_INFO_THAT_JDBC_READS.items() for id_ in ids}
    assert {id_: branches[values[id_].type_code] for id_ in expected} == expected
    assert max(values) < 10_000, "a vendor's id breaks JDBC's whole load"
    assert values[504].as_py() == '"'
    assert values[8].as_py() == 0, "ADBC would begin a transaction"
