"""What each error policy does with a record that cannot be decoded."""

import pytest

from support.kafka import avro_record

READING = avro_record("Reading", id="int", place="string")

DAMAGE = {
    "no prefix": lambda value: b"plain text",
    "unknown schema id": lambda value: b"\x00\x7f\xff\xff\xff" + value[5:],
    "cut short in its last field": lambda value: value[:-2],
}


@pytest.fixture(params=DAMAGE)
def bad_value(request, topic):
    """Fills the topic with a good record, a bad one and a good one, and returns the bad one."""
    encode = topic.avro(READING)
    first, second, third = (encode({"id": id_, "place": "Oslo"}) for id_ in (1, 2, 3))
    damaged = DAMAGE[request.param](second)
    topic.send([first, damaged, third])
    return damaged


def test_by_default_the_query_fails_and_says_where(db, topic, table_over, bad_value):
    failure = db.failure(f"SELECT * FROM {table_over(topic)}")

    assert failure.code == "DATA_LOSS"
    assert f'offset 1 of topic "{topic.name}", partition 0' in failure.message


def test_drop_record_drops_it_whichever_columns_are_read(db, topic, table_over, bad_value):
    readings = table_over(topic, error_handling_policy="DROP_RECORD")

    assert db.rows(f"SELECT * FROM {readings} ORDER BY id") == [(1, "Oslo"), (3, "Oslo")]
    assert db.column(f"SELECT id FROM {readings} ORDER BY id") == [1, 3]
    assert db.value(f"SELECT count(*) FROM {readings}") == 2


def test_fill_null_keeps_its_position_and_its_bytes(db, topic, table_over, bad_value):
    readings = table_over(topic, error_handling_policy="FILL_NULL")

    assert db.rows(f'SELECT (redpanda)."offset", *, redpanda_raw FROM {readings} ORDER BY 1') == [
        (0, 1, "Oslo", None),
        (1, None, None, {"key": None, "value": bad_value}),
        (2, 3, "Oslo", None),
    ]


@pytest.mark.parametrize("policy", ["FAIL", "DROP_RECORD", "FILL_NULL"])
def test_a_tombstone_is_a_row_of_nulls_and_not_a_bad_record(db, topic, table_over, policy):
    topic.send([topic.avro(READING)({"id": 1, "place": "Oslo"}), None], key=b"k")
    readings = table_over(topic, error_handling_policy=policy)

    assert db.rows(f"SELECT *, (redpanda).key, redpanda_raw FROM {readings} ORDER BY id") == [
        (1, "Oslo", b"k", None),
        (None, None, b"k", None),
    ]
