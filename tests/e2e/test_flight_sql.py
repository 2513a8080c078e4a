"""What the ADBC and JDBC drivers require of the protocol, checked call by call."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import wait_until


@pytest.fixture
def birds(db, name):
    db.run(
        f"CREATE TABLE {name} (id INT NOT NULL, name TEXT)",
        f"INSERT INTO {name} VALUES (1, 'goose'), (2, 'swan'), (3, NULL)",
    )
    return name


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


def test_results_have_plain_types_at_any_depth(db, birds):
    result = db.arrow(f"""
        SELECT name, id::TEXT, name::BYTEA, array_agg(name), named_struct('name', name)
        FROM {birds} GROUP BY id, name""")

    text, cast, binary, array, struct = result.schema.types
    assert [text, cast, array.value_type, struct.field("name").type] == [pa.string()] * 4
    assert binary == pa.binary()
    assert pa.types.is_list(array)


def test_a_result_is_cut_into_messages_that_the_default_driver_accepts(db, birds):
    six_megabytes = 6 * 2**20
    db.run(f"INSERT INTO {birds} VALUES (4, 'duck')")

    texts = db.column(f"SELECT repeat(id::TEXT, {six_megabytes}) FROM {birds} ORDER BY id")

    assert [(text[0], len(text)) for text in texts] == [(id_, six_megabytes) for id_ in "1234"]


@pytest.mark.parametrize(
    ("condition", "parameters"),
    [("id = ? OR name = ?", (3, "goose")), ("id = $2 OR name = $1", ("goose", 3))],
)
def test_parameters_bind_by_position_in_either_style(db, birds, condition, parameters):
    sql = f"SELECT id FROM {birds} WHERE {condition} ORDER BY id"

    assert db.rows(sql, parameters) == [(1,), (3,)]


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


@pytest.mark.parametrize(
    "endless",
    [
        "SELECT sum(a.n * b.n % 7 + c.n * d.n) FROM t a, t b, t c, t d",
        "SELECT count(*) FROM t a JOIN t b ON a.n * b.n < 0",
        "SELECT count(*) FROM t a JOIN t b ON a.n / 1000000 = b.n / 1000000 AND a.n * b.n < 0",
        "WITH RECURSIVE up AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM up) SELECT max(n) FROM up",
    ],
    ids=["cross join", "loop join that matches nothing", "hash join that matches nothing", "recursion"],
)
def test_dropping_the_stream_stops_the_query(skein, db, wire, name, endless):
    db.run(f"CREATE TABLE {name} AS SELECT n FROM generate_series(1, 900000) n")
    info = wire.query(wire.prepare(endless.replace(" t ", f" {name} ")).handle)

    with pytest.raises((flight.FlightTimedOutError, flight.FlightCancelledError)):
        wire.fetch(info, timeout=1).read_all()

    wait_until(lambda: skein.cpu_percent(seconds=1) < 3, "the server is idle")


def test_a_call_without_a_login_is_refused(skein):
    with (
        flight.FlightClient(skein.url) as stranger,
        pytest.raises(flight.FlightUnauthenticatedError),
    ):
        stranger.do_get(flight.Ticket(b"anything")).read_all()
