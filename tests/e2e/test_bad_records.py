"""What each error policy does with a record that cannot be decoded."""

from itertools import product

import pytest

from support.kafka import FORMATS, POLICIES

DAMAGE = {
    "no prefix": lambda value: b"plain text",
    "unknown schema id": lambda value: b"\x00\x7f\xff\xff\xff" + value[5:],
    "cut short in its last field": lambda value: value[:-2],
}


@pytest.fixture(scope="module", params=list(product(FORMATS, DAMAGE)), ids=", ".join)
def damaged(request, create_shared_topic):
    """A topic with a good record, a bad one and a good one; and the bad one."""
    kind, damage = request.param
    topic = create_shared_topic()
    encode = topic.flat(kind, id="long", place="string")
    first, second, third = (encode({"id": id_, "place": "Oslo"}) for id_ in (1, 2, 3))
    bad_value = DAMAGE[damage](second)
    topic.send([first, bad_value, third])
    return topic, bad_value


def test_by_default_the_query_fails_and_says_where(db, table_over, damaged):
    topic, _ = damaged
    failure = db.failure(f"SELECT * FROM {table_over(topic)}")

    assert failure.code == "DATA_LOSS"
    assert f'offset 1 of topic "{topic.name}", partition 0' in failure.message


def test_drop_record_drops_it_whichever_columns_are_read(db, table_over, damaged):
    topic, _ = damaged
    readings = table_over(topic, error_handling_policy="DROP_RECORD")

    assert db.rows(f"SELECT * FROM {readings} ORDER BY id") == [(1, "Oslo"), (3, "Oslo")]
    assert db.column(f"SELECT id FROM {readings} ORDER BY id") == [1, 3]
    assert db.value(f"SELECT count(*) FROM {readings}") == 2


def test_fill_null_keeps_its_position_and_its_bytes(db, table_over, damaged):
    topic, bad_value = damaged
    readings = table_over(topic, error_handling_policy="FILL_NULL")

    assert db.rows(f'SELECT (redpanda)."offset", *, redpanda_raw FROM {readings} ORDER BY 1') == [
        (0, 1, "Oslo", None),
        (1, None, None, {"key": None, "value": bad_value}),
        (2, 3, "Oslo", None),
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_tombstone_is_a_row_of_nulls_under_every_policy(db, topic, table_over, kind):
    encode = topic.flat(kind, id="long", place="string")
    topic.send([encode({"id": 1, "place": "Oslo"}), None], key=b"k")

    for policy in POLICIES:
        readings = table_over(topic, error_handling_policy=policy)
        assert db.rows(
            f"SELECT *, (redpanda).key, redpanda_raw, _tombstone FROM {readings} ORDER BY id"
        ) == [(1, "Oslo", b"k", None, False), (None, None, b"k", None, True)], policy
