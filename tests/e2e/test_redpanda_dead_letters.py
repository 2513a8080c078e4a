"""Records that Redpanda could not translate are in a table of their own, and only there."""

import pyarrow as pa
import pytest

from support.redpanda import Record

pytest_plugins = "support.redpanda_fixtures"

DEAD = Record(b'{"bird": {"name": "g\xc3\xa5s"}}', None, key=b"\x00\xff")
TOMBSTONE = Record(None, None, key=b"gone")


@pytest.fixture
def bird(translated):
    encode = translated.kafka.flat("avro", id="long")
    translated.enable({"id": pa.int64()})
    return lambda number: Record(encode({"id": number}), {"id": number})


def test_the_table_is_read_as_any_other(db, redpanda, translated, bird):
    translated.archive([bird(0), DEAD, TOMBSTONE])
    table = f'{redpanda.lake}=>redpanda."{translated.name}~dlq"'

    rows = db.rows(
        f"""SELECT (redpanda)."offset", hex((redpanda).key), from_utf8(value) #>> '{{bird,name}}'
        FROM {table} ORDER BY 1"""
    )

    assert rows == [(1, "00FF", "gås"), (2, b"gone".hex().upper(), None)]
    assert db.arrow(f"SELECT * FROM {table}").column_names == ["redpanda", "value"]


def test_their_offsets_are_absent_though_the_topic_still_has_them(db, redpanda, translated, bird):
    translated.send([bird(0), DEAD, TOMBSTONE, bird(3)])
    translated.translate()
    translated.send([bird(4)])

    for table in redpanda.tables(translated):
        assert db.rows(f"SELECT _offset, id FROM {table} ORDER BY 1") == [(0, 0), (3, 3), (4, 4)]
        assert db.value(f"SELECT count(*) FROM {table}") == 3
        assert db.column(f"SELECT id FROM {table} WHERE _offset IN (1, 2)") == []


def test_only_the_proxy_knows_of_those_past_the_last_row(db, redpanda, translated, bird):
    translated.archive([bird(0), DEAD])
    translated.send([bird(2)])
    with_proxy, without = redpanda.tables(translated)

    assert db.column(f"SELECT id FROM {with_proxy} ORDER BY id") == [0, 2]
    assert db.failure(f"SELECT id FROM {without}").lacks("partition 0") == []


@pytest.mark.parametrize("main_table", ["empty", "missing"])
def test_every_record_so_far_is_one(db, redpanda, translated, bird, main_table):
    translated.archive([DEAD, DEAD])
    translated.send([bird(2)])
    assert "last_committed_snapshot_id" not in translated.state
    if main_table == "missing":
        translated.state["table_name"] += "_never_made"

    assert db.rows(f"SELECT _offset, id FROM {redpanda.table(translated)}") == [(2, 2)]
