"""A query that nobody waits for stops, and gives back what it held."""

import grpc
import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import wait_until

ENDLESS = "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) n"
CANCELLED = (flight.FlightCancelledError, pa.ArrowCancelled)


def drain(stream):
    """`read_all` would take a cancellation for Ctrl-C, and interrupt the test run."""
    return list(stream)


@pytest.fixture
def large_table(large_topic, table_over):
    return table_over(large_topic, value_decode_mode="string")


@pytest.mark.parametrize(
    "endless",
    [
        "SELECT sum(a.n * b.n % 7 + c.n * d.n) FROM t a, t b, t c, t d",
        "SELECT count(*) FROM t a JOIN t b ON a.n * b.n < 0",
        "SELECT count(*) FROM t a JOIN t b ON a.n / 1000000 = b.n / 1000000 AND a.n * b.n < 0",
        "WITH RECURSIVE up AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM up) SELECT max(n) FROM up",
    ],
    ids=[
        "cross join",
        "loop join that matches nothing",
        "hash join that matches nothing",
        "recursion",
    ],
)
def test_dropping_the_stream_stops_the_query(skein, db, wire, name, endless):
    db.run(f"CREATE TABLE {name} AS SELECT n FROM generate_series(1, 900000) n")
    info = wire.query(wire.prepare(endless.replace(" t ", f" {name} ")).handle)

    with pytest.raises((flight.FlightTimedOutError, flight.FlightCancelledError)):
        wire.fetch(info, timeout=1).read_all()

    wait_until(lambda: skein.cpu_percent(seconds=1) < 3, "the server is idle")


def test_dropping_a_stream_over_a_large_topic_frees_its_consumers(db, wire, large_table):
    stream = wire.fetch(wire.query(wire.prepare(f"SELECT * FROM {large_table}").handle))
    stream.read_chunk()
    assert db.counters()["kafka_consumers"] > 0
    assert db.other_statements() == 1

    stream.cancel()

    db.wait_until_all_is_freed()


def test_dropping_a_sorted_stream_frees_its_memory(db, wire, large_table):
    sql = f"SELECT value FROM {large_table} ORDER BY (redpanda).offset DESC"
    stream = wire.fetch(wire.query(wire.prepare(sql).handle))
    stream.read_chunk()
    assert db.counters()["reserved_memory_bytes"] > 0

    stream.cancel()

    db.wait_until_all_is_freed()


def test_closing_an_adbc_cursor_early_stops_the_scan(db, large_table):
    with db.connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {large_table}")
        assert cursor.fetchone() == ("goose" * 200,)

    db.wait_until_all_is_freed()


def test_a_client_that_vanishes_stops_its_scan(db, bare, large_table):
    stream = bare.messages(f"SELECT * FROM {large_table}")
    next(stream)
    wait_until(lambda: db.counters()["kafka_consumers"], "the scan has begun")

    bare.close()

    db.wait_until_all_is_freed()


def test_a_cancelled_flight_info_cannot_be_fetched(db, wire):
    info = wire.query(wire.prepare("SELECT 1").handle)

    assert wire.cancel(info) == "CANCELLED"

    with pytest.raises((*CANCELLED, pa.ArrowKeyError)):
        drain(wire.fetch(info))
    db.wait_until_all_is_freed()


def test_cancelling_a_running_query_ends_its_stream_with_an_error(db, wire):
    info = wire.query(wire.prepare(ENDLESS).handle)
    stream = wire.fetch(info)
    wait_until(db.other_statements, "the query runs")

    assert wire.cancel(info) in {"CANCELLED", "CANCELLING"}

    with pytest.raises(CANCELLED):
        drain(stream)
    db.wait_until_all_is_freed()


def test_cancelling_frees_a_scan_whose_client_has_stopped_reading(db, wire, large_table):
    info = wire.query(wire.prepare(f"SELECT * FROM {large_table}").handle)
    stream = wire.fetch(info)
    stream.read_chunk()

    wire.cancel(info)

    db.wait_until_all_is_freed()
    with pytest.raises(CANCELLED):
        drain(stream)


def test_a_write_that_has_happened_is_not_cancellable(db, wire, birds):
    info = wire.query(wire.prepare(f"INSERT INTO {birds} VALUES (4, 'duck')").handle)

    assert wire.cancel(info) == "NOT_CANCELLABLE"
    assert db.value(f"SELECT count(*) FROM {birds}") == 4


def test_a_deadline_ends_a_query(db, bare):
    with pytest.raises(grpc.RpcError) as raised:
        list(bare.messages(ENDLESS, timeout=1))

    assert raised.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    db.wait_until_all_is_freed()


def test_a_timeout_in_adbc_ends_a_write_which_leaves_nothing(skein, db, name):
    # The driver sends a write by DoPut, to which its timeout for queries does not apply.
    with skein.connect(options={"adbc.flight.sql.rpc.timeout_seconds.update": "1"}) as hurried:
        failure = hurried.failure(f"CREATE TABLE {name} AS {ENDLESS}")

    assert failure.code == "DEADLINE_EXCEEDED"
    db.wait_until_all_is_freed()
    assert db.failure(f"SELECT * FROM {name}").code == "NOT_FOUND"
