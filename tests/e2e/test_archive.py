"""What ARCHIVE moves, and the Iceberg table that other engines then find."""

from datetime import UTC, datetime, timedelta

import pytest

from support.archive import Link, send_ids, with_ids
from support.kafka import as_json

pytestmark = pytest.mark.usefixtures("reader")

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def milliseconds(instant):
    return int(instant.timestamp() * 1000)


def test_each_run_moves_what_is_new_in_one_snapshot(link, create_topic):
    topic = create_topic(partitions=3)
    table = link.id_table(topic)
    send_ids(topic, [1, 2])
    send_ids(topic, [3], partition=2)
    assert table.ids() == [1, 2, 3]

    assert table.archive() == 3
    send_ids(topic, [4], partition=1)
    send_ids(topic, [5], partition=2)
    assert (table.ids(), table.archived_ids()) == ([1, 2, 3, 4, 5], [1, 2, 3])

    assert (table.move(), table.archive()) == (2, 0)
    assert table.ids() == table.archived_ids() == [1, 2, 3, 4, 5]
    assert len(table.history().snapshots()) == 2


def test_a_topic_with_no_record_yet(link, topic):
    table = link.id_table(topic)
    assert (table.archive(), table.ids()) == (0, [])
    send_ids(topic, [1])

    assert (table.ids(), table.move(), table.ids()) == ([1], 1, [1])


def test_pyiceberg_finds_redpandas_layout(link, topic):
    table = link.id_table(topic, key_decode_mode="string", header_value_type="string")
    later = NOON + timedelta(hours=1, milliseconds=1)
    headers = [("via", b"a\xff"), ("via", None)]
    topic.send(with_ids(1), key=b"k\xff", headers=headers, timestamp=milliseconds(NOON))
    topic.send(with_ids(2), timestamp=milliseconds(later))
    table.archive()

    history = table.history()
    rows = history.scan().to_arrow().sort_by("id")
    first = {"partition": 0, "offset": 0, "timestamp": NOON, "timestamp_type": 0}
    pairs = [{"key": key, "value": value} for key, value in headers]
    assert rows.column_names == ["redpanda", "id"]
    assert rows["redpanda"].to_pylist() == [
        {**first, "headers": pairs, "key": b"k\xff"},
        {**first, "offset": 1, "timestamp": later, "headers": [], "key": None},
    ]
    (field,) = history.spec().fields
    source = history.schema().find_column_name(field.source_id)
    assert (history.format_version, str(field.transform), source) == (
        2,
        "hour",
        "redpanda.timestamp",
    )
    hour = milliseconds(NOON) // 3_600_000
    assert {task.file.partition[0] for task in history.scan().plan_files()} == {hour, hour + 1}


@pytest.mark.parametrize(
    ("mode", "values"),
    [("binary", [b"a\xff", b"", None]), ("string", ["a\ufffd", "", None])],
)
def test_bytes_and_text_take_the_key_value_layout(link, topic, mode, values):
    written = [b"a\xff", b"", None]
    topic.send(written)
    table = link.table(topic, value_decode_mode=mode)
    table.move()

    stored = table.history().scan().to_arrow()
    assert stored.column_names == ["redpanda", "value"]
    assert set(stored["value"].to_pylist()) == set(written)
    assert table.records("value, _tombstone") == [
        {"value": value, "_tombstone": value is None} for value in values
    ]


def test_records_with_no_time_or_a_wild_one(db, link, create_topic):
    topic = create_topic(config={"message.timestamp.after.max.ms": str(2**63 - 1)})
    times = [None, NOON - timedelta(days=19_000), NOON + timedelta(days=2_000_000)]
    for id_, instant in enumerate(times):
        topic.send(with_ids(id_), timestamp=milliseconds(instant) if instant else -1)
    table = link.id_table(topic)
    table.move()

    assert table.records("_timestamp") == [{"_timestamp": instant} for instant in times]
    assert db.column(f"SELECT id FROM {table} WHERE _timestamp IS NULL") == [0]


def test_a_time_too_far_for_an_hour_partition(link, create_topic):
    topic = create_topic(config={"message.timestamp.after.max.ms": str(2**63 - 1)})
    topic.send(with_ids(1), timestamp=9 * 10**15)
    table = link.id_table(topic)

    assert (table.move(), table.ids()) == (1, [1])


def test_the_namespace_is_created_and_the_table_can_be_named(link, topic):
    link.alter(f"WITH (iceberg_namespace = '{link.space.name}_new')")
    table = link.id_table(topic, iceberg_table="kept")
    send_ids(topic, [1])
    table.move()

    kept = link.space.catalog.client.load_table(f"{link.space.name}_new.kept")
    assert kept.scan().to_arrow()["id"].to_pylist() == table.ids() == [1]


def test_a_topic_with_dots_in_its_name(link, create_topic):
    topic = create_topic(prefix="shop.public.Order-lines")
    table = link.id_table(topic)
    send_ids(topic, [1])

    assert (table.move(), table.ids(), table.archived_ids()) == (1, [1], [1])


def test_a_catalog_that_is_not_writable_is_read_and_not_written(db, kafka, link, topic):
    send_ids(topic, [1])
    link.id_table(topic).move()
    send_ids(topic, [2])

    with Link(db, kafka, link.space, writable="false") as reader:
        table = reader.id_table(topic)
        assert db.failure(f"ARCHIVE {table}").lacks("writable") == []
        assert (table.ids(), table.archived_ids()) == ([1, 2], [1])


def test_an_unrelated_table_of_that_name_is_left_alone(db, link, topic):
    table = link.id_table(topic)
    link.space.write(topic.name, 9)
    send_ids(topic, [1])

    for statement in (f"SELECT * FROM {table}", f"ARCHIVE {table}"):
        assert db.failure(statement).lacks(topic.name, "redpanda") == []
    assert table.archived_ids() == [9]


def test_two_topics_cannot_share_a_history(db, link, create_topic):
    first, second = (link.id_table(create_topic(), iceberg_table="kept") for _ in range(2))
    send_ids(first.topic, [1])
    send_ids(second.topic, [2, 3])
    first.archive()

    assert db.failure(f"ARCHIVE {second}").lacks(second.topic.name) == []

    assert link.space.ids("kept") == first.ids() == [1]


def test_only_what_is_committed_is_archived(link, topic):
    table = link.id_table(topic)
    topic.send_transaction(with_ids(1), commit=True)
    topic.send_transaction(with_ids(-1), commit=False)

    with topic.transaction(with_ids(2), commit=True):
        send_ids(topic, [3])
        assert (table.archive(), table.ids()) == (1, [1])

    assert (table.ids(), table.move()) == ([1, 2, 3], 2)
    assert table.ids() == table.archived_ids() == [1, 2, 3]


def test_the_boundary_passes_offsets_that_give_no_row(link, topic):
    table = link.id_table(topic)
    send_ids(topic, [1])
    table.archive()
    topic.send_transaction(with_ids(-1, -2), commit=False)

    assert table.move() == 0
    send_ids(topic, [2])

    assert (table.ids(), table.archive()) == ([1, 2], 1)


def test_a_partition_added_later(link, topic):
    table = link.id_table(topic)
    send_ids(topic, [1, 2])
    table.move()
    topic.add_partition()
    send_ids(topic, [3], partition=1)

    assert (table.ids(), table.move(), table.ids()) == ([1, 2, 3], 1, [1, 2, 3])


@pytest.mark.parametrize("kind", ["avro", "json"])
def test_a_topic_with_no_set_up_keeps_its_columns_when_it_is_emptied(link, topic, kind):
    records = [{"id": 1, "bird": "goose"}, {"id": 2, "bird": "swan"}]
    if kind == "json":
        values, keys = as_json(*records), as_json({"n": 0}, {"n": 1})
    else:
        values = map(topic.flat(kind, id="long", bird="string"), records)
        keys = map(topic.flat(kind, key=True, n="long"), [{"n": 0}, {"n": 1}])
    topic.send_each({"key": key, "value": value} for key, value in zip(keys, values, strict=True))
    table = link.discovered(topic)
    before = table.records()

    assert table.move() == 2

    assert table.records("id, bird, _key") == [
        {**record, "_key": {"n": n}} for n, record in enumerate(records)
    ]
    assert table.records() == before


def test_tombstones_alone_do_not_settle_the_columns_of_a_topic_with_no_set_up(link, topic):
    topic.send([None], key=b"k")
    table = link.discovered(topic)

    assert (table.archive(), link.space.tables()) == (0, [])

    send_ids(topic, [1])
    assert (table.move(), table.ids()) == (2, [1, None])


class TestBadRecords:
    @pytest.fixture(autouse=True)
    def _fill(self, topic):
        topic.send([b'{"id": 1}', b"{", b'{"id": 2}', b"{"], key=b"k")

    def test_fail_commits_nothing(self, db, link, topic):
        table = link.id_table(topic)

        failure = db.failure(f"ARCHIVE {table}")

        assert (failure.code, failure.lacks("offset 1", "partition 0")) == ("DATA_LOSS", [])
        assert table.archived_ids() == []
        assert [file for file in link.space.files() if file.endswith(".parquet")] == []

    def test_drop_record_leaves_no_gap(self, link, topic):
        table = link.id_table(topic, error_handling_policy="DROP_RECORD")

        assert (table.move(), table.ids(), table.archive()) == (2, [1, 2], 0)

    def test_fill_null_keeps_a_row_that_is_no_tombstone(self, link, topic):
        table = link.id_table(topic, error_handling_policy="FILL_NULL")

        assert table.move() == 4
        assert table.records("id, _key, _tombstone, redpanda_raw") == [
            {"id": id_, "_key": b"k", "_tombstone": False, "redpanda_raw": None}
            for id_ in (1, None, 2, None)
        ]
