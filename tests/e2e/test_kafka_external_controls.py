"""Where a scan of an `ENGINE = KAFKA` table starts and ends, and what it tells its group."""

import pytest

from support.common import unique, wait_until

START, SIZE, TIMEOUT = "__mo_read_start_id", "__mo_read_size", "__mo_read_timeout"


@pytest.fixture(scope="module")
def five(create_shared_topic):
    """Each id is its offset."""
    topic = create_shared_topic()
    topic.send(map(str, range(5)))
    return topic


def next_ids(stream):
    while not (ids := stream.read_chunk().data["id"].to_pylist()):
        pass
    return ids


@pytest.mark.parametrize(
    ("autocommit", "start", "ids", "committed"),
    [
        (False, -1, [0, 1, 2, 3, 4], 0),
        (False, 0, [1, 2, 3, 4], 1),
        (False, 2, [3, 4], 3),
        (False, 4, [], 5),
        (True, None, [0, 1, 2, 3, 4], 5),
        (True, -1, [], None),
        (True, 0, [0, 1, 2, 3, 4], 5),
        (True, 2, [3, 4], 5),
        (True, 4, [], None),
    ],
)
def test_the_start_id_and_the_commit(db, five, external_table, autocommit, start, ids, committed):
    table = external_table(five, autocommit=autocommit)
    sql = f"SELECT id FROM {table}" + ("" if start is None else f" WHERE {START} = {start}")

    assert db.column(sql) == ids
    assert five.committed_offset(f"mo_kafka_public_{table}") == committed
    assert db.column(sql) == ids, "the commit is never read back"


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        (f"1 = {START} AND 2 = {SIZE}", [2, 3]),
        (f"{START} = 3 - 2 AND (t.{SIZE} = abs(-1) AND id > 0)", [2]),
        (f"{START} = 2 AND {START} = 1 + 1", [3, 4]),
        (f"{START} = 2 AND {SIZE} = 0", [3, 4]),
        (f"{START} = 2 AND {SIZE} = {2**62}", [3, 4]),
        (f"{START} = -1 AND {SIZE} = 2 AND {TIMEOUT} = {2**31}", [0, 1]),
        (f"{START} = -1 AND {SIZE} = 3 AND id >= 2", [2]),
        (f"{START} = -1 AND {SIZE} = 3 AND __mo_message_id >= 2", [2]),
        (f"{START} = -1 AND {SIZE} = CAST(NULL AS BIGINT)", []),
        (f"{START} = 2 AND {SIZE} > 1", []),
        (f"{START} = 2 AND {SIZE} < 1", [3, 4]),
        (f"{START} = 2 AND ({SIZE} = 1 OR id = 4)", [4]),
        (f"{START} = 1 AND {SIZE} = 2 AND id = {SIZE}", [2]),
    ],
)
def test_which_conditions_are_controls(db, five, external_table, condition, ids):
    assert db.column(f"SELECT id FROM {external_table(five)} t WHERE {condition}") == ids


def test_selecting_a_control_gives_the_value_in_force(db, five, external_table):
    select = f"SELECT {START}, {SIZE}, {TIMEOUT} FROM {external_table(five)} WHERE {START} = 3"

    assert db.rows(f"{select} AND {SIZE} = 1 AND {TIMEOUT} = 9") == [(3, 1, 9)]
    assert db.rows(select) == [(3, 0, None)]


def test_controls_from_parameters_and_beside_a_join(db, five, external_table, birds):
    sql = f"""
        SELECT b.name FROM {external_table(five)} t JOIN {birds} b USING (id)
        WHERE {START} = ? AND {SIZE} = ?"""

    assert db.rows(sql, [0, 1]) == [("goose",)]
    assert db.rows(sql, [1, 1]) == [("swan",)]


@pytest.mark.parametrize(
    ("condition", "blamed"),
    [
        ("true", START),
        (f"{START} > 1", START),
        (f"{START} = 1 OR id = 1", START),
        (f"{START} = -2", START),
        (f"{START} = {2**62 + 1}", START),
        (f"{START} = 1.5", START),
        (f"{START} = '1'", START),
        (f"{START} = 1 AND {START} = 2", START),
        (f"{START} = (SELECT 1)", START),
        (f"{START} = 1 AND {SIZE} = (SELECT 1)", SIZE),
        (f"{START} = 1 AND {SIZE} = -1", SIZE),
        (f"{START} = 1 AND {SIZE} = {2**62 + 1}", SIZE),
        (f"{START} = 1 AND {TIMEOUT} = -1", TIMEOUT),
        (f"{START} = 1 AND {TIMEOUT} = {2**31 + 1}", TIMEOUT),
    ],
)
def test_a_wrong_control_is_refused_before_any_broker_is_dialled(
    db, five, external_table, dead_address, condition, blamed
):
    table = external_table(five, brokers=dead_address)

    failure = db.failure(f"SELECT id FROM {table} WHERE {condition}")

    assert (failure.code, failure.lacks(blamed)) == ("INVALID_ARGUMENT", [])


def test_a_statement_may_hold_only_one_scan(db, five, external_table):
    first, second = (external_table(five, autocommit=1) for _ in range(2))

    for sql in (f"SELECT * FROM {first}, {second}", f"SELECT * FROM {first} a, {first} b"):
        assert db.failure(sql).lacks("only one") == []


def test_what_cannot_be_opened_is_an_error(db, kafka, five, external_table, dead_address):
    missing = unique("missing")
    absent = unique("t")
    db.run(f"""
        CREATE EXTERNAL TABLE {absent} (id INT) ENGINE = KAFKA
        WITH ('brokers' = '{kafka.brokers}', 'topic' = '{missing}')""")

    for table, code, cause in (
        (absent, "NOT_FOUND", missing),
        (external_table(five, partition=1), "NOT_FOUND", "partition 1"),
        (external_table(five, brokers=dead_address), "UNAVAILABLE", dead_address),
    ):
        failure = db.failure(f"SELECT id FROM {table} WHERE {START} = -1")
        assert (failure.code, failure.lacks(cause)) == (code, [])


def test_a_start_outside_the_log_is_an_error(db, topic, external_table, name):
    topic.send(map(str, range(15)))
    topic.delete_records_before(13)
    select = f"SELECT id FROM {external_table(topic, group=name)} WHERE {START} ="

    assert db.failure(f"{select} 11").lacks(START, 11, "deleted") == []
    assert db.failure(f"{select} 15").lacks(START, 15, "end") == []
    assert topic.committed_offset(name) is None
    assert db.column(f"{select} 12") == db.column(f"{select} -1") == [13, 14]


def test_only_committed_messages_count(db, topic, external_table):
    topic.send_transaction([b"-1", b"-2"], commit=False)
    topic.send_transaction([b"1", b"2"], commit=True)
    topic.send([b"3"])
    select = f"SELECT id FROM {external_table(topic)} WHERE {START} = -1"

    assert db.column(f"{select} AND {SIZE} = 3") == [1, 2, 3]
    with topic.transaction([b"-3"], commit=False):
        topic.send([b"4"])
        assert db.column(select) == db.column(f"{select} AND {TIMEOUT} = 1") == [1, 2, 3]
        assert db.value("SELECT LAST_KAFKA_MESSAGE_ID()") == 6
    assert db.column(select) == [1, 2, 3, 4]


@pytest.mark.parametrize("timeout", [0, 600])
def test_with_a_timeout_rows_are_sent_as_they_arrive(wire, topic, external_table, timeout):
    topic.send([b"0", b"1"])
    stream = wire.stream(f"""
        SELECT id FROM {external_table(topic)}
        WHERE {START} = 0 AND {SIZE} = 3 AND {TIMEOUT} = {timeout} AND id > 0""")
    assert next_ids(stream) == [1]

    topic.send([b"2"])
    assert next_ids(stream) == [2]

    topic.send([b"3", b"4"])
    assert stream.read_all()["id"].to_pylist() == [3]


@pytest.mark.parametrize(("autocommit", "start"), [(True, -1), (False, 1)])
def test_a_scan_that_starts_at_the_log_end_waits(
    db, wire, topic, external_table, autocommit, start
):
    topic.send([b"0", b"1"])
    table = external_table(topic, autocommit=autocommit)
    sql = f"SELECT id FROM {table} WHERE {START} = {start} AND {SIZE} = 1 AND {TIMEOUT} = 600"
    stream = wire.stream(sql)
    wait_until(lambda: db.counters()["kafka_consumers"], "the scan has begun")

    topic.send([b"2"])

    assert stream.read_all()["id"].to_pylist() == [2]


def test_without_a_timeout_a_scan_ends_where_the_log_did_at_planning(wire, topic, external_table):
    topic.send([b"0"])
    info = wire.query(wire.prepare(f"SELECT id FROM {external_table(topic, autocommit=1)}").handle)

    topic.send([b"1"])

    assert wire.fetch(info).read_all()["id"].to_pylist() == [0]


def test_without_autocommit_the_commit_comes_before_the_read(db, five, external_table, name):
    table = external_table(five, "(id INT, missing TEXT)", group=name)

    assert db.failure(f"SELECT id FROM {table} WHERE {START} = 1").code == "DATA_LOSS"
    assert five.committed_offset(name) == 2


def test_a_commit_that_is_refused_fails_only_a_scan_without_autocommit(
    db, five, external_table, name
):
    strict, lenient = (external_table(five, group=name, autocommit=each) for each in (False, True))

    # A broker takes no commit from outside a group that has members.
    with five.joined_by_a_member(name):
        failure = db.failure(f"SELECT id FROM {strict} WHERE {START} = 2")
        assert db.column(f"SELECT id FROM {lenient} WHERE {START} = 2") == [3, 4]

    assert failure.lacks("commit", name) == []
    assert db.value("SELECT LAST_KAFKA_MESSAGE_ID()") == 4
    assert five.committed_offset(name) is None
