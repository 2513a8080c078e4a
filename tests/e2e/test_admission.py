"""Statements wait their turn, and are stopped by an operator, a timeout or a drain."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import flight

from support.client import Failure
from support.common import PATIENCE_SECONDS, wait_until
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein

ENDLESS = "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) s(n)"
TORRENT = "SELECT n FROM generate_series(1, 1000000000000) s(n)"
SMALL = "SELECT sum(n) FROM generate_series(1, 100) s(n)"
CANCELLED = (flight.FlightCancelledError, pa.ArrowCancelled)


@pytest.fixture
def start(tmp_path):
    """Starts a server with some flags, and gives it with a client."""
    started = []

    def start(*flags):
        started.append(server := Skein(tmp_path, flags))
        return server, server.connect()

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(8)
    yield pool
    pool.shutdown(wait=False)


def wire_to(server):
    return FlightSql(server.url, "admin", ADMIN_PASSWORD)


def id_of(db, text, state):
    """Waits for the last statement with this text to be in this state."""
    last = "SELECT state, qid FROM system.queries WHERE query = ? ORDER BY qid DESC LIMIT 1"
    wait_until(lambda: state in dict(db.rows(last, [text])), f"{text} is {state}")
    return db.rows(last, [text])[0][1]


def kill(db, text, state="running"):
    db.run(f"KILL QUERY {id_of(db, text, state)}")


def paused_upload(go_on):
    schema = pa.schema([("n", pa.int64())])

    def batches():
        yield pa.record_batch([[1, 2]], schema)
        go_on.wait(PATIENCE_SECONDS)
        yield pa.record_batch([[3]], schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def test_statements_wait_in_a_bounded_queue_that_an_operator_can_see_past(start, threads):
    server, db = start("--max-running-statements", "1", "--max-queued-statements", "1")
    running = threads.submit(server.connect().failure, ENDLESS)
    id_of(db, ENDLESS, "running")
    queued = threads.submit(server.connect().value, SMALL)
    id_of(db, SMALL, "queued")

    for refused in ["SELECT * FROM generate_series(1, 3)", f"CREATE TABLE t AS {SMALL}"]:
        failure = db.failure(refused)
        assert failure.code == "RESOURCE_EXHAUSTED"
        assert not failure.lacks("busy", "--max-queued-statements")
    assert db.value("SELECT 1") == 1
    assert db.counters()["queued_statements"] == 1

    kill(db, ENDLESS)

    assert running.result(PATIENCE_SECONDS) == Failure(
        "CANCELED", 'the statement was killed by user "admin"'
    )
    assert queued.result(PATIENCE_SECONDS) == 5050
    assert db.failure("SELECT * FROM t").code == "NOT_FOUND"


def test_a_queued_statement_can_be_killed_and_gives_its_place_up(start, threads):
    server, db = start("--max-running-statements", "1", "--max-queued-statements", "1")
    threads.submit(server.connect().failure, ENDLESS)
    id_of(db, ENDLESS, "running")

    for _ in range(2):
        queued = threads.submit(server.connect().failure, SMALL)
        kill(db, SMALL, "queued")
        assert queued.result(PATIENCE_SECONDS).code == "CANCELED"
        id_of(db, SMALL, "cancelled")
    kill(db, ENDLESS)


def test_clients_that_pause_let_others_work_and_then_go_on(start, threads):
    server, db = start("--max-running-statements", "1")
    sql, go_on = "SELECT n FROM generate_series(1, 8000000) s(n)", threading.Event()
    stream = wire_to(server).stream(sql, timeout=None)
    first = stream.read_chunk().data.num_rows
    upload = threads.submit(server.connect().ingest, "t", paused_upload(go_on))
    id_of(db, 'ingest into "t"', "waiting")

    assert db.value(SMALL) == 5050

    go_on.set()
    assert upload.result(PATIENCE_SECONDS) == 3
    assert first + sum(chunk.data.num_rows for chunk in stream) == 8_000_000


def test_a_stream_that_is_left_unread_or_unfinished_is_ended(start, threads):
    server, db = start("--stream-idle-timeout", "2s")
    go_on = threading.Event()
    stream = wire_to(server).stream(TORRENT, timeout=None)
    upload = threads.submit(
        Failure.of_call, lambda: server.connect().ingest("t", paused_upload(go_on))
    )

    id_of(db, TORRENT, "cancelled")
    id_of(db, 'ingest into "t"', "cancelled")

    go_on.set()
    with pytest.raises(CANCELLED, match="idle for 2s"):
        list(stream)
    upload.result(PATIENCE_SECONDS)
    assert db.failure("SELECT * FROM t").code == "NOT_FOUND"


def test_a_session_can_shorten_the_servers_timeout_but_not_lengthen_it(start):
    _, db = start("--statement-timeout", "2s")

    db.run("SET statement_timeout = '1h'")
    failure = db.failure(ENDLESS)
    assert failure.code == "CANCELED"
    assert not failure.lacks("longer than 2s", "--statement-timeout")

    assert not db.failure("SET statement_timeout = 300", ENDLESS).lacks("longer than 300ms")


def test_a_write_that_times_out_leaves_nothing(skein, db, birds):
    insert = f"INSERT INTO {birds} (id) SELECT n % 5 FROM generate_series(1, 1000000000000) s(n)"

    assert not db.failure(f"SET statement_timeout = '500ms'; {insert}").lacks("500ms")

    with skein.connect() as other:
        assert other.value(f"SELECT count(*) FROM {birds}") == 3


@pytest.mark.parametrize("fetches", [False, True], ids=["never fetched", "left unread"])
def test_a_kill_frees_a_query_whose_client_is_not_reading(db, wire, name, fetches):
    sql = f"{TORRENT} -- {name}"
    info = wire.query(wire.prepare(sql).handle)
    stream = wire.fetch(info, timeout=None) if fetches else None

    kill(db, sql, "waiting")

    db.wait_until_all_is_freed()
    with pytest.raises(CANCELLED, match="killed by"):
        list(stream or wire.fetch(info))


def test_a_killed_ingest_leaves_nothing(skein, db, name, threads):
    go_on = threading.Event()
    with skein.connect() as other:
        upload = threads.submit(Failure.of_call, lambda: other.ingest(name, paused_upload(go_on)))
        kill(db, f'ingest into "{name}"', "waiting")
        id_of(db, f'ingest into "{name}"', "cancelled")
        go_on.set()
        upload.result(PATIENCE_SECONDS)

    assert db.failure(f"SELECT * FROM {name}").code == "NOT_FOUND"


def test_a_truncate_that_is_killed_while_it_waits_leaves_the_rows(start, threads):
    server, db = start()
    db.run("CREATE TABLE t AS SELECT 1 AS n")
    update = f"UPDATE t SET n = ({ENDLESS})"
    threads.submit(server.connect().failure, update)
    id_of(db, update, "running")
    wait_until(lambda: server.cpu_percent(0.5) > 20, "the update is at work")
    truncate = threads.submit(server.connect().failure, "TRUNCATE t")

    kill(db, "TRUNCATE")

    assert truncate.result(PATIENCE_SECONDS).code == "CANCELED"
    kill(db, update)
    assert db.column("SELECT n FROM t") == [1]


def test_a_user_sees_and_kills_only_their_own(start, threads):
    server, admin = start()
    admin.run(*(f"CREATE USER {it} PASSWORD 'p'" for it in ["ada", "bo"]))
    ada, bo = (server.connect("p", user=user) for user in ["ada", "bo"])
    running = threads.submit(server.connect("p", user="ada").failure, ENDLESS)
    qid = id_of(ada, ENDLESS, "running")

    assert bo.column("SELECT DISTINCT user_name FROM system.queries") == ["bo"]
    assert bo.failure(f"KILL QUERY {qid}").code == "NOT_FOUND"

    ada.run(f"KILL QUERY {qid}")
    assert not running.result(PATIENCE_SECONDS).lacks('killed by user "ada"')


def test_a_drain_finishes_what_has_begun_and_takes_nothing_new(start, threads):
    server, db = start("--drain-timeout", "1h")
    go_on = threading.Event()
    upload = threads.submit(server.connect().ingest, "t", paused_upload(go_on))
    id_of(db, 'ingest into "t"', "waiting")

    server.terminate()
    wait_until(lambda: "stopping" in server.log.read_text(), "the drain has begun")

    failure = db.failure("SELECT 1")
    assert (failure.code, failure.lacks("shutting down")) == ("UNAVAILABLE", [])
    go_on.set()
    assert upload.result(PATIENCE_SECONDS) == 3
    assert server.exit_code() == 0
    server.restart()
    assert server.connect().value("SELECT sum(n) FROM t") == 6


def test_a_drain_stops_what_outlasts_it(start, threads):
    server, db = start("--drain-timeout", "1s")
    running = threads.submit(lambda: list(wire_to(server).stream(ENDLESS)))
    id_of(db, ENDLESS, "running")

    server.terminate()

    with pytest.raises(flight.FlightUnavailableError, match="shutting down"):
        running.result(PATIENCE_SECONDS)
    assert server.exit_code() == 0


def test_one_user_cannot_take_all_the_sessions(start):
    server, admin = start("--max-sessions", "2")
    admin.run("CREATE USER ada PASSWORD 'p'")
    first, _second = (FlightSql(server.url, "ada", "p") for _ in range(2))

    with pytest.raises(pa.ArrowException, match="at most 2 sessions"):
        FlightSql(server.url, "ada", "p")
    assert server.connect().value("SELECT 1") == 1

    first.close_session()
    assert FlightSql(server.url, "ada", "p").stream("SELECT 1").read_all().num_rows == 1
