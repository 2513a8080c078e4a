"""A scan returns each committed record once, and ends, whatever shape the log is in."""

from datetime import UTC, datetime

import pytest

from support.kafka import avro_record

TICK = avro_record("Tick", id="long")


def ticks(topic, *ids):
    encode = topic.avro(TICK)
    return [encode({"id": id_}) for id_ in ids]


def ids_and_offsets(db, table):
    rows = db.rows(f'SELECT id, (redpanda)."offset" FROM {table} ORDER BY 2')
    assert db.value(f"SELECT count(*) FROM {table}") == len(rows)
    return rows


def test_a_topic_with_a_schema_and_no_records(db, topic, table_over):
    ticks(topic, 1)

    assert ids_and_offsets(db, table_over(topic)) == []


def test_empty_partitions(db, create_topic, table_over):
    topic = create_topic(partitions=3)
    topic.send(ticks(topic, 1, 2), partition=1)

    assert ids_and_offsets(db, table_over(topic)) == [(1, 0), (2, 1)]


def test_deleted_leading_records(db, topic, table_over):
    topic.send(ticks(topic, 10, 11, 12, 13))
    table = table_over(topic)

    topic.delete_records_before(2)
    assert ids_and_offsets(db, table) == [(12, 2), (13, 3)]

    topic.delete_records_before(4)
    assert ids_and_offsets(db, table) == []


def test_a_commit_marker_is_the_last_thing_in_the_log(db, topic, table_over):
    topic.send_transaction(ticks(topic, 1, 2), commit=True)
    assert topic.end_offsets() == [3]

    assert ids_and_offsets(db, table_over(topic)) == [(1, 0), (2, 1)]


def test_aborted_records_are_never_seen(db, topic, table_over):
    topic.send_transaction(ticks(topic, -1, -2), commit=False)
    topic.send(ticks(topic, 1))
    topic.send_transaction(ticks(topic, -3), commit=False)

    assert ids_and_offsets(db, table_over(topic)) == [(1, 3)]


def test_an_open_transaction_hides_everything_from_its_first_record_on(db, topic, table_over):
    topic.send(ticks(topic, 1))
    table = table_over(topic)

    with topic.transaction(ticks(topic, 2), commit=True):
        topic.send(ticks(topic, 3))
        assert ids_and_offsets(db, table) == [(1, 0)]

    assert ids_and_offsets(db, table) == [(1, 0), (2, 1), (3, 2)]


def test_a_scan_leaves_no_consumer_group_behind(db, kafka, topic, table_over):
    def groups():
        return {group.group_id for group in kafka.admin.list_consumer_groups().result().valid}

    topic.send(ticks(topic, 1))
    before = groups()

    assert ids_and_offsets(db, table_over(topic)) == [(1, 0)]
    assert groups() <= before


def test_metadata_is_hidden_from_star_and_can_be_named(db, create_topic, table_over):
    topic = create_topic(partitions=2)
    sent_at = datetime(2024, 5, 1, 12, tzinfo=UTC)
    topic.send(
        ticks(topic, 7),
        partition=1,
        key=b"k\xff",
        headers=[("via", b"a"), ("via", b"b"), ("empty", None)],
        timestamp=int(sent_at.timestamp() * 1000),
    )
    table = table_over(topic)

    assert db.records(f"SELECT * FROM {table}") == [{"id": 7}]
    assert db.records(f"SELECT t.* FROM {table} t") == [{"id": 7}]
    assert db.value(f"SELECT redpanda FROM {table}") == {
        "partition": 1,
        "offset": 0,
        "timestamp": sent_at,
        "headers": [
            {"key": "via", "value": b"a"},
            {"key": "via", "value": b"b"},
            {"key": "empty", "value": None},
        ],
        "key": b"k\xff",
        "timestamp_type": 0,
    }


@pytest.mark.parametrize("pushdown", ["on", "off"])
def test_filters_on_partition_and_offset(db, create_topic, table_over, pushdown):
    topic = create_topic(partitions=2)
    topic.send(ticks(topic, 0, 1, 2, 3), partition=0)
    topic.send(ticks(topic, 10, 11, 12, 13), partition=1)
    db.run(f"SET pushdown = {pushdown}")

    assert db.column(f"""
        SELECT id FROM {table_over(topic)}
        WHERE (redpanda).partition = 1 AND (redpanda)."offset" BETWEEN 1 AND 2
        ORDER BY id""") == [11, 12]
