"""`LAST_KAFKA_MESSAGE_ID()` moves exactly when a statement has used the messages."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import PATIENCE_SECONDS, wait_until

LAST = "SELECT LAST_KAFKA_MESSAGE_ID()"
ONWARD = "__mo_read_start_id = COALESCE(LAST_KAFKA_MESSAGE_ID(), -1)"
FOR_EVER = "__mo_read_timeout = 0"
STOPPED = (flight.FlightTimedOutError, flight.FlightCancelledError, pa.ArrowCancelled)


@pytest.fixture(scope="module")
def ten(create_shared_topic):
    """Each id is its offset. The message after the tenth is bad."""
    topic = create_shared_topic()
    topic.send([*map(str, range(10)), "bad"])
    return topic


@pytest.fixture
def progress(ten, external_table):
    """A table that commits after a read, and a way to ask for the group's offset."""
    table = external_table(ten, autocommit=1)
    return table, lambda: ten.committed_offset(f"mo_kafka_public_{table}")


def last_of(wire):
    return wire.stream(LAST).read_all()[0][0].as_py()


def test_it_is_null_at_first_and_belongs_to_the_session(skein, db, ten, external_table):
    first, second = external_table(ten), external_table(ten)
    assert db.arrow(LAST).schema.types == [pa.int64()]
    assert db.value(LAST) is None

    assert db.column(f"SELECT id FROM {first} WHERE {ONWARD} AND __mo_read_size = 2") == [0, 1]
    assert db.column(f"SELECT id FROM {second} WHERE {ONWARD} AND __mo_read_size = 1") == [2]

    assert db.value(LAST) == 2
    with skein.connect() as other:
        assert other.value(LAST) is None


def test_a_prepared_statement_asks_afresh_each_time(db, ten, external_table):
    sql = f"SELECT id FROM {external_table(ten)} WHERE {ONWARD} AND __mo_read_size = 1"

    with db.connection.cursor() as cursor:
        for expected in range(3):
            cursor.execute(sql)
            assert cursor.fetchall() == [(expected,)]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT id FROM {} AND id = 1", [1]),
        ("SELECT id FROM {} AND id > 99", []),
        ("SELECT count(*) FROM {} LIMIT 1", [4]),
        ("SELECT id FROM {} LIMIT NULL", [0, 1, 2, 3]),
    ],
)
def test_a_completed_scan_advances_past_what_was_discarded(db, progress, sql, rows):
    table, committed = progress

    assert db.column(sql.format(f"{table} WHERE __mo_read_size = 4")) == rows
    assert (db.value(LAST), committed()) == (3, 4)


def test_silence_completes_a_scan_and_an_empty_one_changes_nothing(db, topic, external_table):
    topic.send([b"0", b"1"])
    sql = f"SELECT id FROM {external_table(topic)} WHERE {ONWARD}"

    assert (db.column(f"{sql} AND __mo_read_timeout = 1"), db.value(LAST)) == ([0, 1], 1)
    assert (db.column(sql), db.value(LAST)) == ([], 1)


@pytest.mark.parametrize("order", ["", "ORDER BY id"])
@pytest.mark.parametrize("limit", [2, 100])
def test_a_limit_on_the_scans_rows_never_advances(db, progress, order, limit):
    table, committed = progress

    ids = db.column(f"SELECT id FROM {table} WHERE __mo_read_size = 4 {order} LIMIT {limit}")

    assert (ids, db.value(LAST), committed()) == ([0, 1, 2, 3][:limit], None, None)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT id FROM {}", "offset 10"),
        ("SELECT 1 / (sum(id) - 6) FROM {} WHERE __mo_read_size = 4", "zero"),
        ("INSERT INTO {birds} (id) SELECT nullif(id, 3) FROM {} WHERE __mo_read_size = 4", "null"),
    ],
    ids=["a bad message", "a later operator", "the write"],
)
def test_a_failure_changes_nothing(db, progress, birds, sql, cause):
    table, committed = progress
    db.run(f"SELECT id FROM {table} WHERE __mo_read_size = 2")

    assert db.failure(sql.format(table, birds=birds)).lacks(cause) == []
    assert (db.value(LAST), committed()) == (1, 2)


def test_explain_analyze_reads_the_messages_and_changes_nothing(db, progress):
    table, committed = progress

    assert db.records_read(f"SELECT id FROM {table} WHERE __mo_read_size = 4") == 4
    assert (db.value(LAST), committed()) == (None, None)


def test_preparing_explaining_and_planning_change_nothing(wire, ten, external_table, name):
    sql = f"SELECT id FROM {external_table(ten, group=name)} WHERE {ONWARD} AND __mo_read_size = 2"

    prepared = wire.prepare(sql)
    assert wire.schema("CommandStatementQuery", {1: sql}).names == ["id"]
    wire.stream(f"EXPLAIN {sql}").read_all()
    assert ten.committed_offset(name) is None

    info = wire.query(prepared.handle)
    assert last_of(wire) is None
    wire.fetch(info).read_all()
    assert last_of(wire) == 1


@pytest.mark.parametrize("ending", ["cancel", "dropped stream", "deadline", "session close"])
def test_a_scan_that_is_cut_off_changes_nothing(db, wire, topic, external_table, name, ending):
    topic.send([b"0"])
    table = external_table(topic, autocommit=1, group=name)
    info = wire.query(wire.prepare(f"SELECT id FROM {table} WHERE {FOR_EVER}").handle)
    stream = wire.fetch(info, timeout=2 if ending == "deadline" else 10 * PATIENCE_SECONDS)
    assert stream.read_chunk().data["id"].to_pylist() == [0]

    if ending == "cancel":
        wire.cancel(info)
    elif ending == "dropped stream":
        stream.cancel()
    elif ending == "session close":
        wire.close_session()

    db.wait_until_all_is_freed()
    assert topic.committed_offset(name) is None
    if ending != "session close":
        assert last_of(wire) is None


def test_a_write_can_be_cancelled_after_its_scan_has_ended(db, wire, topic, external_table, name):
    topic.send([b"1", b"2"])
    db.run(f"CREATE TABLE {name} (total BIGINT)")
    endless = f"""INSERT INTO {name} SELECT sum(id % n)
        FROM {external_table(topic, autocommit=1)}, generate_series(1, {10**15}) AS s (n)"""
    handle = wire.prepare(endless).handle

    wire.timeout = 1
    with pytest.raises(STOPPED):
        wire.update(handle)
    wire.timeout = PATIENCE_SECONDS

    assert last_of(wire) is None
    assert db.rows(f"SELECT * FROM {name}") == []


class LiveProducer:
    """Writes numbers, alone and in transactions. Those that it aborts are negative."""

    def __init__(self, topic):
        self.committed = []
        self.finished = threading.Event()
        self._topic = topic

    def run(self):
        random, ids = Random(1), itertools.count(1)
        while not self.finished.wait(0.05):
            batch = list(itertools.islice(ids, random.randint(1, 9)))
            way = random.choice(["plain"] * 4 + ["commit", "abort"])
            if way == "plain":
                self._topic.send(map(str, batch))
            else:
                values = (str(id_ if way == "commit" else -id_) for id_ in batch)
                self._topic.send_transaction(values, commit=way == "commit")
            if way != "abort":
                self.committed += batch


def test_a_loop_stores_each_committed_record_exactly_once(db, wire, topic, external_table, name):
    db.run(f"CREATE TABLE {name} (id INT NOT NULL)")
    source = f"FROM {external_table(topic)} WHERE {ONWARD}"
    batch = f"{source} AND __mo_read_size = 7"
    store = wire.prepare(f"INSERT INTO {name} SELECT id {batch}").handle
    fail = wire.prepare(f"INSERT INTO {name} SELECT nullif(id, max(id) OVER ()) {batch}").handle
    hang = wire.prepare(f"INSERT INTO {name} SELECT id {source} AND {FOR_EVER}").handle
    random, outcomes, producer = Random(2), Counter(), LiveProducer(topic)

    def attempt(handle, deadline=PATIENCE_SECONDS):
        wire.timeout = deadline
        try:
            return "stored" if wire.update(handle) else "nothing new"
        except STOPPED:
            return "cancelled"
        except pa.ArrowInvalid:
            return "failed"
        finally:
            wire.timeout = PATIENCE_SECONDS

    def one_round():
        outcomes[attempt(store)] += 1
        outcomes[attempt(fail)] += 1
        assert attempt(hang, deadline=0.2) == "cancelled"
        # These deadlines fall before, during and after the commit.
        for _ in range(4):
            outcomes[attempt(store, deadline=0.005 * 100 ** random.random())] += 1
        return all(outcomes[outcome] >= 10 for outcome in ("stored", "failed", "cancelled"))

    with ThreadPoolExecutor() as background:
        writer = background.submit(producer.run)
        try:
            wait_until(one_round, "each outcome has come ten times", 10 * PATIENCE_SECONDS)
        finally:
            producer.finished.set()
        writer.result()
    while wire.update(store):
        pass

    assert db.column(f"SELECT id FROM {name} ORDER BY id") == producer.committed
