"""Filters, columns and limits reach both history and the topic, and never change the answer."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from support import oracle
from support.archive import Link
from support.kafka import as_json

START = datetime(2024, 5, 1, tzinfo=UTC)
EACH = 100
BOUNDARIES = (60, 40, 0)
"""The topic starts at 30 in the first two, so some records are on both sides."""
LIVE = sum(EACH - boundary for boundary in BOUNDARIES)


def row(partition, offset):
    """Twenty offsets take an hour, which is one file."""
    position = {
        "partition": partition,
        "offset": offset,
        "timestamp": START + timedelta(minutes=3 * offset),
        "key": f"k{offset % 7}",
    }
    return {
        "id": partition * 1000 + offset,
        "bird": {"name": ["goose", "swan", None][offset % 3]},
        "redpanda": position,
        **{f"_{name}": value for name, value in position.items()},
    }


ROWS = [row(partition, offset) for partition in range(len(BOUNDARIES)) for offset in range(EACH)]


def at(hours):
    return f"TIMESTAMPTZ '{START + timedelta(hours=hours)}'"


@pytest.fixture(scope="module")
def linked(skein, kafka, reference, create_shared_topic):
    topic = create_shared_topic(len(BOUNDARIES))

    def send(archived):
        for partition, boundary in enumerate(BOUNDARIES):
            rows = ROWS[partition * EACH :][:EACH]
            records = (
                {
                    "value": as_json({"id": row["id"], "bird": row["bird"]})[0],
                    "key": row["_key"],
                    "timestamp": int(row["_timestamp"].timestamp() * 1000),
                }
                for row in (rows[:boundary] if archived else rows[boundary:])
            )
            topic.send_each(records, partition)

    with skein.connect() as db, Link(db, kafka, reference.space()) as link:
        send(archived=True)
        table = link.table(topic, value_decode_mode="json", key_decode_mode="string")
        table.archive()
        send(archived=False)
        topic.delete_records_before(30, 30)
        yield table


@pytest.fixture
def table(linked, reader):
    linked.link.alter(f"WITH (record_reader = '{reader}')")
    return str(linked)


def check(db, table, *queries):
    oracle.check(db, table, pa.Table.from_pylist(ROWS), *queries)


def test_filters(db, table):
    conditions = [
        *("_offset = 59", "_offset = 60", "_offset >= 59", "_offset > 39.5", "_offset <> 40"),
        *('(redpanda)."offset" BETWEEN 25 AND 65', "_offset NOT IN (1, NULL)"),
        "_partition = 0 AND _offset < 3 OR _partition = 1 AND _offset > 96",
        *("(redpanda).partition IN (1, 2)", "NOT (_partition = 0 OR _offset > 5)"),
        *(f"_timestamp >= {at(2.5)}", f"(redpanda).timestamp < {at(1)}", f"_timestamp = {at(3)}"),
        *("id IN (5, 1050, 2001)", "id < 10 OR _offset > 98", "_offset = id"),
        *("(bird).name = 'swan'", "(bird).name IS NULL", "_key = 'k3'", "(redpanda).key > 'k5'"),
    ]
    check(db, table, *(f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in conditions))


def test_columns_counts_and_joins(db, table):
    check(
        db,
        table,
        "SELECT _key, (bird).name, _timestamp, id, (redpanda).partition FROM {t} ORDER BY id",
        "SELECT count(*) FROM {t}",
        "SELECT min(id), max(id), min(_offset) a, max(_offset) b, max(_timestamp) c FROM {t}",
        "SELECT _partition, count(*), count(DISTINCT _offset) AS n FROM {t} GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM {t} a JOIN {t} b ON a._offset = b._offset + 50 WHERE b.id < 1000",
    )


def test_limits_in_order(db, table):
    endings = [
        "ORDER BY _offset DESC, id LIMIT 4",
        "ORDER BY _offset DESC, id LIMIT 10 OFFSET 118",
        "WHERE _partition = 0 ORDER BY _offset DESC LIMIT 45",
        "WHERE _partition = 1 AND _offset < 42 ORDER BY _offset DESC LIMIT 3",
        "WHERE id % 1000 = 3 ORDER BY _offset DESC, id LIMIT 2",
        "ORDER BY _offset, id LIMIT 4",
        "ORDER BY _timestamp DESC, id LIMIT 4",
        "WHERE id = 1035 LIMIT 1",
    ]
    check(db, table, *(f"SELECT id FROM {{t}} {each}" for each in endings))


def test_a_limit_is_filled_from_both_sides(db, table):
    limits = (0, 1, LIVE + 1, len(ROWS) - 1, len(ROWS) + 1)
    count = "SELECT count(*), count(DISTINCT id) AS n FROM (SELECT id FROM {{t}} LIMIT {}) few"

    check(db, table, *map(count.format, limits))


@pytest.mark.parametrize(
    ("condition", "files", "offsets"),
    [
        ("true", 3, LIVE),
        ("_offset >= 60", 0, 120),
        ("_partition = 2", 0, EACH),
        ("_partition = 0 AND _offset < 20", 1, 0),
        (f"_timestamp >= {at(2)}", 1, 160),
        (f"_timestamp >= {at(4)}", 0, 60),
        ("id > 2000", 0, LIVE),
    ],
)
def test_what_cannot_match_is_not_read(db, table, condition, files, offsets):
    (scan,) = db.scans(f"SELECT id FROM {table} WHERE {condition}")

    assert scan.files in (f"{files}/3", files or "none")
    assert scan.offsets == f"{offsets}/{LIVE}"
    assert scan.columns <= {"id", "_timestamp"}


def test_with_pushdown_off_all_is_read_but_for_what_is_on_both_sides(db, table):
    db.run("SET pushdown = off")
    sql = f"SELECT id FROM {table} WHERE _offset >= 90"

    (scan,) = db.scans(sql)

    assert (scan.files, db.records_read(sql)) == ("3/3", LIVE)


def test_a_peek_at_the_newest_records_reads_few(db, table):
    assert db.records_read(f"SELECT id FROM {table} ORDER BY _offset DESC LIMIT 2") < LIVE / 2
