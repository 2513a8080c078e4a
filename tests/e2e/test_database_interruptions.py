"""A read of a live database that is cut short, from either end."""

import time

import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import unique, wait_until
from support.relay import Relay


class Endless:
    """Two views that would take many minutes to read, over the table `numbers`."""

    def __init__(self, database):
        self.database = database
        self.numbers = database.create_table("n INT", [(n,) for n in range(2000)])
        self.flood, self.silence = unique("flood"), unique("silence")
        triples = f"SELECT a.n FROM {self.numbers} a, {self.numbers} b, {self.numbers} c"
        database.run(
            f"CREATE VIEW {self.flood} AS {triples}",
            f"CREATE VIEW {self.silence} AS {triples} WHERE a.n + b.n + c.n < 0",
        )

    def wait_until_read(self):
        wait_until(lambda: self.database.is_in_use(self.numbers), "the database is reading")

    def wait_until_free(self):
        wait_until(lambda: not self.database.is_in_use(self.numbers), "the database is idle")

    def assert_readable(self, db, catalog=None):
        table = f"{catalog or self.database.name}=>{self.numbers}"
        assert db.arrow(f"SELECT n FROM {table}").num_rows == 2000


@pytest.fixture(scope="module")
def endless(database):
    return Endless(database)


only_served = pytest.mark.parametrize("database", ["pg", "maria"], indirect=True)


def begun(wire, table):
    stream = wire.stream(f"SELECT n FROM {table}")
    stream.read_chunk()
    return stream


def drain(stream):
    """`read_all` would take a cancellation for Ctrl-C, and keep every row."""
    for _ in stream:
        pass


def test_dropping_the_stream_ends_the_query(module_db, disk_wire, database, endless):
    stream = begun(disk_wire, database[endless.flood])
    assert database.is_in_use(endless.numbers)

    stream.cancel()

    endless.wait_until_free()
    module_db.wait_until_all_is_freed()
    endless.assert_readable(module_db)


def test_cancelling_ends_a_query_that_has_sent_nothing(module_db, disk_wire, database, endless):
    info = disk_wire.query(disk_wire.prepare(f"SELECT n FROM {database[endless.silence]}").handle)
    stream = disk_wire.fetch(info)
    endless.wait_until_read()
    # Its transaction may have begun a moment before the query itself.
    time.sleep(0.2)

    disk_wire.cancel(info)

    with pytest.raises((flight.FlightCancelledError, pa.ArrowCancelled)):
        drain(stream)
    endless.wait_until_free()
    module_db.wait_until_all_is_freed()
    endless.assert_readable(module_db)


def test_a_limit_that_is_met_in_skein_ends_the_query(module_db, database, endless):
    query = f"SELECT n FROM {database[endless.flood]} WHERE abs(n) >= 0 LIMIT 5"
    assert len(module_db.column(query)) == 5
    endless.wait_until_free()


def test_a_client_that_stops_reading_stops_the_database(disk_skein, disk_wire, database, endless):
    before = disk_skein.resident_bytes()
    stream = begun(disk_wire, database[endless.flood])

    wait_until(lambda: disk_skein.cpu_percent(seconds=0.3) < 10, "the server waits for its client")

    assert disk_skein.resident_bytes() - before < 200 * 2**20
    stream.cancel()


def test_a_silent_database_is_given_up(module_db, database, endless):
    hurried = database.create_catalog(module_db, read_timeout=1)

    failure = module_db.failure(f"SELECT n FROM {hurried}=>{endless.silence}")

    assert (failure.code, failure.lacks("read_timeout")) == ("UNAVAILABLE", [])
    endless.wait_until_free()
    endless.assert_readable(module_db, hurried)


def test_an_error_after_many_rows_is_not_taken_for_their_end(module_db, database, endless):
    fault, words = {
        "POSTGRES": ("1 / (a.n - a.n)", "division by zero"),
        "MYSQL": ("9223372036854775807 + a.n", "out of range"),
        "SQLITE": ("abs(a.n - a.n - 9223372036854775807 - 1)", "overflow"),
    }[database.kind]
    view = unique("faulty")
    database.run(
        f"""CREATE VIEW {view} AS SELECT CASE WHEN a.n < 50000 THEN a.n ELSE {fault} END AS n
            FROM (SELECT n FROM {database.series(50_000)}) a"""
    )

    assert not module_db.failure(f"SELECT n FROM {database[view]}").lacks(words)

    endless.assert_readable(module_db)


@only_served
def test_a_session_that_is_ended_mid_result_is_an_error(module_db, disk_wire, database, endless):
    stream = begun(disk_wire, database[endless.flood])

    database.end_sessions()

    with pytest.raises(flight.FlightUnavailableError, match=database.name):
        drain(stream)
    endless.assert_readable(module_db)


@only_served
def test_a_connection_that_closes_mid_result_is_an_error(module_db, disk_wire, database, endless):
    with Relay(database.address) as relay:
        url = database.url.replace(database.address, relay.address)
        relayed = database.create_catalog(module_db, url=url)
        stream = begun(disk_wire, f"{relayed}=>{endless.flood}")

        relay.cut()

        with pytest.raises(flight.FlightUnavailableError, match=relayed):
            drain(stream)
        endless.assert_readable(module_db, relayed)


@only_served
def test_a_copy_from_a_lost_connection_leaves_nothing(module_db, database, endless, name):
    # The session ends itself, some way into its rows.
    if database.kind == "POSTGRES":
        end = "pg_terminate_backend(pg_backend_pid())::INT"
    else:
        end = f"{unique('leave')}()"
        database.run(f"CREATE FUNCTION {end} RETURNS INT BEGIN KILL connection_id(); RETURN 0; END")
    view = unique("doomed")
    database.run(
        f"""CREATE VIEW {view} AS SELECT CASE WHEN n = 50000 THEN {end} ELSE n END AS n
            FROM {database.series(60_000)}"""
    )

    assert module_db.failure(f"CREATE TABLE {name} AS SELECT n FROM {database[view]}").code == (
        "UNAVAILABLE"
    )

    assert module_db.failure(f"SELECT * FROM {name}").code == "NOT_FOUND"
    endless.assert_readable(module_db)


@only_served
def test_idle_connections_that_were_ended_fail_no_statement(module_db, database, endless):
    endless.assert_readable(module_db)
    assert database.sessions()

    database.end_sessions()
    wait_until(lambda: not database.sessions(), "the sessions have gone")

    endless.assert_readable(module_db)
