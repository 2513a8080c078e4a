"""A scan returns each committed record once, and ends, whatever shape the log is in."""

from datetime import UTC, datetime
from random import Random

import pytest

from support.kafka import avro_record

TICK = avro_record("Tick", id="long")


def ticks(topic, *ids):
    encode = topic.avro(TICK)
    return [encode({"id": id_}) for id_ in ids]


def ids_and_offsets(db, table):
    rows = db.rows(f'SELECT id, (redpanda)."offset" FROM {table} ORDER BY 2')
    assert db.value(f"SELECT count(*) FROM {table}") == len(rows)
    # Gaps in the offsets must not make a peek come up short.
    newest = f'SELECT id, (redpanda)."offset" FROM {table} ORDER BY (redpanda)."offset" DESC'
    for limit in (1, 2):
        assert db.rows(f"{newest} LIMIT {limit}") == rows[::-1][:limit]
        assert len(db.rows(f"SELECT id FROM {table} LIMIT {limit}")) == len(rows[:limit])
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


def test_a_long_aborted_transaction_at_each_end(db, topic, table_over):
    aborted = ticks(topic, -1) * 5000
    topic.send_transaction(aborted, commit=False)
    topic.send(ticks(topic, 1, 2, 3))
    topic.send_transaction(aborted, commit=False)

    assert ids_and_offsets(db, table_over(topic)) == [(1, 5001), (2, 5002), (3, 5003)]


def test_a_compacted_topic_with_gaps(db, private_kafka, create_catalog, table_over):
    kept = [700, 701, 1500, 2999, 3000]
    topic = private_kafka.compacted_topic(kept)
    table = table_over(topic, catalog=create_catalog(private_kafka), value_decode_mode="string")
    offsets = f"SELECT value::BIGINT FROM {table}"

    assert db.column(f"{offsets} ORDER BY 1") == kept
    assert db.value(f"SELECT count(*) FROM {table}") == len(kept)
    assert db.column(f"{offsets} LIMIT 3") == kept[:3]
    assert db.column(f"{offsets} ORDER BY _offset DESC LIMIT 4") == kept[:0:-1]
    assert db.column(f"{offsets} WHERE _offset BETWEEN 702 AND 2000") == [1500]
    assert db.column(f"{offsets} WHERE _offset BETWEEN 702 AND 1499") == []


def test_all_four_codecs_in_one_log(db, topic, table_over):
    codecs = ("gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        topic.produce_with({"compression.type": codec})
        # A producer leaves a batch as it is unless compressing it pays.
        topic.send([codec.encode() * 100] * 50)
    table = table_over(topic, value_decode_mode="string")

    counts = db.rows(f"SELECT value, count(*) FROM {table} GROUP BY value")

    assert dict(counts) == {codec * 100: 50 for codec in codecs}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_batches_that_java_compressed(db, create_topic, table_over, codec):
    """Its Snappy has blocks and a header, and its zstd does not state its size."""
    topic = create_topic(config={"compression.type": codec})
    topic.produce_with({"linger.ms": 200})
    values = [f"{codec} {number} " * 20 for number in range(2000)]
    topic.send(values)
    table = table_over(topic, value_decode_mode="string")

    assert db.column(f"SELECT value FROM {table} ORDER BY _offset") == values
    assert db.column(f"SELECT value FROM {table} WHERE _offset = 1234") == [values[1234]]


def test_a_record_of_five_megabytes(db, create_topic, table_over):
    topic = create_topic(config={"max.message.bytes": "6000000"})
    topic.produce_with({"message.max.bytes": 6_000_000})
    blobs = [b"before", Random(5).randbytes(5 * 2**20), b"after"]
    encode = topic.avro(avro_record("Blob", blob="bytes"))
    topic.send(encode({"blob": blob}) for blob in blobs)
    table = table_over(topic)

    assert db.column(f"SELECT blob FROM {table} ORDER BY _offset") == blobs
    assert db.column(f"SELECT blob FROM {table} LIMIT 2") == blobs[:2]
    assert db.column(f"SELECT blob FROM {table} ORDER BY _offset DESC LIMIT 2") == blobs[:0:-1]


def test_a_partition_added_between_statements(db, topic, table_over):
    topic.send(ticks(topic, 1))
    query = f"SELECT _partition, id FROM {table_over(topic)} ORDER BY id"
    assert db.rows(query) == [(0, 1)]

    topic.add_partition()
    topic.send(ticks(topic, 2), partition=1)

    assert db.rows(query) == [(0, 1), (1, 2)]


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
