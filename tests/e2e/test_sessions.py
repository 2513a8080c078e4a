"""What a session holds, who can reach it, and how it ends."""

import time
from contextlib import contextmanager

import pyarrow as pa
import pytest
from pyarrow import flight

from support import jdbc
from support.common import wait_until
from support.flight import FlightSql
from support.jvm import JavaError
from support.skein import ADMIN_PASSWORD, Skein

GONE = (pa.ArrowKeyError, pa.ArrowInvalid, flight.FlightError)


def log_in(skein):
    return FlightSql(skein.url, "admin", ADMIN_PASSWORD)


def select(wire, sql):
    return wire.read("CommandStatementQuery", {1: sql}).column(0).to_pylist()


@contextmanager
def jdbc_in_catalog(jvm, skein, catalog):
    """Driver 18.3 sends CloseSession, shuts its channel, and then throws as it sends it again."""
    connection = jdbc.connect(jvm, skein.address, catalog=catalog)
    yield connection
    try:
        connection.close()
    except JavaError as error:
        if "Channel shutdown invoked" not in str(error):
            raise


@pytest.fixture
def impatient(tmp_path):
    with Skein(tmp_path, ["--session-timeout", "2s"]) as server:
        yield server


def test_adbc_reads_and_sets_the_current_schema(db, name):
    db.run(f"CREATE SCHEMA {name}", f"CREATE TABLE {name}.only_here AS SELECT 1 AS id")
    connection = db.connection
    assert connection.adbc_current_catalog == "default"
    assert connection.adbc_current_db_schema == "public"

    connection.adbc_current_db_schema = name

    assert connection.adbc_current_db_schema == name
    assert db.value("SELECT id FROM only_here") == 1


def test_adbc_sets_the_current_catalog(db, lake, ns):
    lake.write_table(f"{ns}.customers", pa.table({"id": [7]}))

    db.connection.adbc_current_catalog = "lake"
    db.connection.adbc_current_db_schema = ns

    assert db.connection.adbc_current_catalog == "lake"
    assert db.value("SELECT id FROM customers") == 7


def test_jdbc_names_its_catalog_in_the_url(jvm, skein, lake, ns):
    lake.write_table(f"{ns}.customers", pa.table({"id": [7]}))

    with jdbc_in_catalog(jvm, skein, "lake") as connection:
        assert jdbc.query(connection, f"SELECT id FROM {ns}.customers") == [(7,)]


def test_jdbc_does_not_connect_to_a_missing_catalog(jvm, skein, name):
    with pytest.raises(JavaError, match=r"(?i)catalog"):
        jdbc.connect(jvm, skein.address, catalog=name)


def test_session_options_and_settings_are_the_same_thing(wire):
    assert wire.set_session_options(timezone="Europe/Oslo") == {}
    wire.update(wire.prepare("SET application_name = 'nightly'").handle)

    assert select(wire, "SHOW timezone") == ["Europe/Oslo"]
    assert wire.session_options() == {
        "application_name": "nightly",
        "disabled_rules": "",
        "distributed": "auto",
        "catalog": "default",
        "pushdown": "on",
        "schema": "public",
        "search_path": "public",
        "stable_order": "off",
        "statement_timeout": "0",
        "timezone": "Europe/Oslo",
    }


def test_an_erased_option_goes_back_to_its_default(wire):
    wire.set_session_options(pushdown="off")

    assert wire.set_session_options(pushdown=None) == {}

    assert wire.session_options()["pushdown"] == "on"


def test_each_bad_option_is_refused_by_itself(wire):
    refused = wire.set_session_options(colour="blue", timezone="Atlantis", pushdown="off")

    assert refused == {"colour": "INVALID_NAME", "timezone": "INVALID_VALUE"}
    assert wire.session_options()["pushdown"] == "off"


def test_settings_are_not_shared_between_sessions(db, wire):
    db.run("SET timezone = 'Asia/Tokyo'")

    assert wire.session_options()["timezone"] == "UTC"


def test_closing_frees_the_session_and_logs_no_error(jvm, own_skein):
    with own_skein.connect() as watcher:
        with own_skein.connect() as adbc, jdbc_in_catalog(jvm, own_skein, "default"):
            adbc.run("CREATE TEMPORARY TABLE scratch AS SELECT 1 AS id")
            assert watcher.counters()["sessions"] == 3

        wait_until(lambda: watcher.counters()["sessions"] == 1, "both sessions are gone")

    log = own_skein.log.read_text()
    assert "ERROR" not in log
    assert "WARN" not in log


def test_a_closed_session_cannot_be_resumed(wire):
    assert wire.close_session() == "CLOSED"

    with pytest.raises(flight.FlightUnauthenticatedError):
        wire.prepare("SELECT 1")


def test_handles_and_tickets_end_with_their_session(skein, wire):
    handle = wire.prepare("SELECT 1").handle
    info = wire.query(handle)
    wire.close_session()

    with log_in(skein) as successor:
        with pytest.raises(GONE):
            successor.query(handle)
        with pytest.raises(GONE):
            successor.fetch(info).read_all()


def test_a_closed_handle_is_gone(wire):
    handle = wire.prepare("SELECT 1").handle

    wire.close_prepared(handle)

    with pytest.raises(GONE):
        wire.query(handle)


def test_clients_that_never_say_goodbye_expire_while_a_busy_one_stays(jvm, impatient):
    with impatient.connect() as busy, log_in(impatient) as idle:
        for _ in range(10):
            jdbc.connect(jvm, impatient.address).close()
            assert busy.counters()["sessions"] > 1

        wait_until(lambda: busy.counters()["sessions"] == 1, "the idle sessions have expired")

        with pytest.raises(flight.FlightUnauthenticatedError, match="expired"):
            idle.prepare("SELECT 1")
    with jdbc.connect(jvm, impatient.address) as newcomer:
        assert jdbc.query(newcomer, "SELECT 6 * 7") == [(42,)]


def test_a_session_that_is_slowly_reading_a_result_is_not_idle(impatient):
    sql = "SELECT repeat('x', 1000) || n::TEXT FROM generate_series(1, 60000) n"

    with log_in(impatient) as wire:
        stream = wire.fetch(wire.query(wire.prepare(sql).handle))
        time.sleep(3)

        assert stream.read_all().num_rows == 60_000
        assert select(wire, "SELECT 6 * 7") == [42]
