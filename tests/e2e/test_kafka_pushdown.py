"""Filters on position and time narrow what is fetched, and never change the answer."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from support.kafka import as_json

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PARTITIONS, EACH = 3, 100
RECORDS = [(partition, offset) for partition in range(PARTITIONS) for offset in range(EACH)]


def at(seconds):
    return f"TIMESTAMPTZ '{EPOCH + timedelta(seconds=seconds)}'"


def send_at(topic, seconds, partition=0):
    records = ({"value": str(each), "timestamp": each * 1000} for each in seconds)
    topic.send_each(records, partition)


def answer(db, sql):
    """The rows of a query, which must be the same with pushdown off."""
    db.run("SET pushdown = off")
    plain = db.rows(sql)
    db.run("SET pushdown = on")
    assert db.rows(sql) == plain
    return plain


@pytest.fixture(scope="module")
def grid(create_shared_topic):
    """Each record is from 1,000 seconds after the epoch, plus its offset."""
    topic = create_shared_topic(PARTITIONS)
    for partition in range(PARTITIONS):
        send_at(topic, range(1000, 1000 + EACH), partition)
    return topic


@pytest.mark.parametrize(
    ("condition", "keeps"),
    [
        ("(redpanda).partition = 1", lambda p, o: p == 1),
        ("_partition IN (0, 2, 9)", lambda p, o: p != 1),
        ("_partition = 9", lambda p, o: False),
        ('(redpanda)."offset" >= 90', lambda p, o: o >= 90),
        ("90 < _offset", lambda p, o: o > 90),
        ("_offset BETWEEN -5 AND 4", lambda p, o: o <= 4),
        ("_offset > 9223372036854775806", lambda p, o: False),
        ("_partition = 2 AND _offset = 7", lambda p, o: (p, o) == (2, 7)),
        (
            "_partition = 0 AND _offset < 3 OR _partition = 1 AND _offset > 96",
            lambda p, o: (p == 0 and o < 3) or (p == 1 and o > 96),
        ),
        (f"(redpanda).timestamp >= {at(1090)}", lambda p, o: o >= 90),
        ("_timestamp >= TIMESTAMP '1970-01-01 00:18:10'", lambda p, o: o >= 90),
        (f"_timestamp >= {at(1090)} AND _partition = 1", lambda p, o: o >= 90 and p == 1),
        (f"_timestamp > {at(5000)}", lambda p, o: False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_the_records_that_match_are_read(db, grid, table_over, condition, keeps):
    table = table_over(grid, value_decode_mode="string")
    sql = f"SELECT _partition, _offset FROM {table} WHERE {condition} ORDER BY 1, 2"
    expected = [record for record in RECORDS if keeps(*record)]

    assert answer(db, sql) == expected
    (scan,) = db.scans(sql)
    assert scan.offsets == f"{len(expected)}/{len(RECORDS)}"
    if expected:
        assert db.records_read(sql) == len(expected)


@pytest.mark.parametrize(
    ("condition", "keeps"),
    [
        ("_offset <> 5", lambda p, o: o != 5),
        ("NOT (_offset > 5)", lambda p, o: o <= 5),
        ("_offset > 97.5", lambda p, o: o > 97),
        ("_offset < 2 OR value = '1050'", lambda p, o: o < 2 or o == 50),
        ("_offset = _partition", lambda p, o: o == p),
        ("_offset NOT IN (1, NULL)", lambda p, o: False),
        (f"_timestamp > {at(1098)}", lambda p, o: o > 98),
        (f"_timestamp > {at(1097.9995)}", lambda p, o: o >= 98),
        (f"_timestamp >= {at(1098.0005)}", lambda p, o: o > 98),
        (f"_timestamp = {at(1007)}", lambda p, o: o == 7),
        (f"_timestamp >= {at(1099)} OR _offset = 0", lambda p, o: o in (0, 99)),
        # To a broker, -1 and -2 milliseconds mean the end and the start.
        (f"_timestamp >= {at(-0.001)}", lambda p, o: True),
        (f"_timestamp >= {at(-0.003)}", lambda p, o: True),
        ("_timestamp IS NULL", lambda p, o: False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_awkward_filters_lose_nothing(db, grid, table_over, condition, keeps):
    table = table_over(grid, value_decode_mode="string")

    rows = answer(db, f"SELECT _partition, _offset FROM {table} WHERE {condition} ORDER BY 1, 2")

    assert rows == [record for record in RECORDS if keeps(*record)]


def test_a_timestamp_with_no_zone_is_in_the_sessions(db, grid, table_over):
    table = table_over(grid, value_decode_mode="string")
    db.run("SET timezone = '+09:00'")

    sql = f"SELECT count(*) FROM {table} WHERE _timestamp >= TIMESTAMP '1970-01-01 09:18:10'"

    assert answer(db, sql) == [(10 * PARTITIONS,)]


def test_a_field_named_like_a_position_is_not_taken_for_it(db, topic, table_over):
    topic.send(as_json({"_offset": 5}, {"_offset": 0}))
    table = table_over(topic, value_decode_mode="json")

    assert answer(db, f"SELECT (redpanda).offset FROM {table} WHERE _offset = 0") == [(1,)]
    assert answer(db, f"SELECT _offset FROM {table} ORDER BY _offset DESC LIMIT 1") == [(5,)]


def test_timestamps_that_do_not_ascend(db, topic, table_over):
    send_at(topic, [10, 30, 20])
    select = f"SELECT value::INT FROM {table_over(topic, value_decode_mode='string')}"

    assert answer(db, f"{select} WHERE _timestamp < {at(25)} ORDER BY 1") == [(10,), (20,)]
    assert answer(db, f"{select} WHERE _timestamp > {at(25)}") == [(30,)]
    assert answer(db, f"{select} WHERE _timestamp = {at(20)}") == [(20,)]
    assert answer(db, f"{select} ORDER BY _timestamp DESC LIMIT 1") == [(30,)]


def test_a_bound_from_now(db, topic, table_over):
    now = int(time.time())
    send_at(topic, [now - 7200] * 500 + [now - 60, now - 7200, now - 30])
    table = table_over(topic, value_decode_mode="string")
    sql = f"SELECT _offset FROM {table} WHERE _timestamp > now() - INTERVAL '1 hour' ORDER BY 1"

    assert answer(db, sql) == [(500,), (502,)]
    assert db.records_read(sql) == 3


def test_a_bound_from_a_parameter(db, grid, table_over):
    table = table_over(grid, value_decode_mode="string")
    sql = f"SELECT count(*) FROM {table} WHERE _timestamp >= ? AND _partition = ?"

    assert db.rows(sql, [EPOCH + timedelta(seconds=1095), 1]) == [(5,)]


def test_max_time_disorder_lets_a_scan_stop_early(db, topic, table_over):
    # In each run of ten the order is reversed, so no record is over nine seconds late.
    seconds = [start + 9 - step for start in range(1000, 6000, 10) for step in range(10)]
    send_at(topic, seconds)
    trusting = table_over(topic, value_decode_mode="string", max_time_disorder="10 seconds")
    wary = table_over(topic, value_decode_mode="string")

    for rest, expected in (
        (f"WHERE _timestamp < {at(1025)} ORDER BY 1", range(1000, 1025)),
        (f"WHERE _timestamp BETWEEN {at(2003)} AND {at(2012)} ORDER BY 1", range(2003, 2013)),
        ("ORDER BY _timestamp DESC LIMIT 3", (5999, 5998, 5997)),
    ):
        quick, slow = (f"SELECT value::INT FROM {table} {rest}" for table in (trusting, wary))
        assert answer(db, quick) == answer(db, slow) == [(each,) for each in expected]
        assert db.records_read(quick) < 200 < db.records_read(slow), rest


def test_times_that_the_broker_set_let_a_scan_stop_early(db, create_topic, table_over):
    topic = create_topic(config={"message.timestamp.type": "LogAppendTime"})
    for size in (10, 5000, 10):
        send_at(topic, [1] * size)
        time.sleep(0.01)
    times = [message.timestamp()[1] for message in topic.consume()]
    table = table_over(topic, value_decode_mode="string")
    early = f"SELECT _offset FROM {table} WHERE _timestamp <= {at(times[9] / 1000)} ORDER BY 1"
    newest = f"SELECT _timestamp FROM {table} ORDER BY _timestamp DESC LIMIT 3"

    assert db.column(f"SELECT DISTINCT (redpanda).timestamp_type FROM {table}") == [1]
    assert answer(db, early) == [(offset,) for offset in range(10)]
    assert answer(db, newest) == [(EPOCH + timedelta(milliseconds=ms),) for ms in times[:-4:-1]]
    assert db.records_read(early) < 200
    assert db.records_read(newest) < 200


def test_a_limit_counts_rows_and_not_bad_records(db, topic, table_over):
    bad = [b"{"] * 3000
    topic.send([*bad, *as_json({"id": 1}, {"id": 2}, {"id": 3}), *bad])
    table = table_over(
        topic, "(id INT)", value_decode_mode="json", error_handling_policy="DROP_RECORD"
    )

    assert answer(db, f"SELECT id FROM {table} LIMIT 2") == [(1,), (2,)]
    assert answer(db, f"SELECT id FROM {table} ORDER BY _offset DESC LIMIT 2") == [(3,), (2,)]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("ORDER BY _offset DESC, _partition LIMIT 4", [(0, 99), (1, 99), (2, 99), (0, 98)]),
        ("ORDER BY _offset DESC, _partition LIMIT 2 OFFSET 29", [(2, 90), (0, 89)]),
        ("WHERE value = '1003' ORDER BY _offset DESC, _partition LIMIT 1", [(0, 3)]),
        ("WHERE _partition = 1 AND _offset < 50 ORDER BY _offset DESC LIMIT 1", [(1, 49)]),
        (f"WHERE _timestamp < {at(1010)} ORDER BY _offset DESC, _partition LIMIT 1", [(0, 9)]),
        ("WHERE _partition = 2 AND value = '1098' LIMIT 1", [(2, 98)]),
        ("ORDER BY _offset, _partition DESC LIMIT 1", [(2, 0)]),
    ],
)
def test_a_limit_comes_after_filters_and_offsets(db, grid, table_over, rest, expected):
    table = table_over(grid, value_decode_mode="string")

    assert answer(db, f"SELECT _partition, _offset FROM {table} {rest}") == expected
