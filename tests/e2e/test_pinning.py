"""A statement sees one version of each table, and the next statement sees the newest."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import flight
from pyiceberg.transforms import TruncateTransform

from support.common import PATIENCE_SECONDS, wait_until
from support.kafka import avro_record

LONG_READ_IDS = range(100_000)


@pytest.fixture
def live_topic(create_topic):
    """A topic that keeps receiving records, each with a new id."""
    topic = create_topic(partitions=2)
    encode = topic.avro(avro_record("Tick", id="long"))
    topic.send([encode({"id": 0})])
    finished = threading.Event()

    def keep_writing():
        ids = itertools.count(1)
        while not finished.is_set():
            tick = next(ids)
            topic.send([encode({"id": tick})], partition=tick % 2)

    with ThreadPoolExecutor() as background:
        writer = background.submit(keep_writing)
        yield topic
        finished.set()
        writer.result()


@pytest.mark.parametrize("options", ["", "WITH (error_handling_policy = 'FILL_NULL')"])
def test_both_sides_of_a_self_join_see_the_same_records(db, live_topic, table_over, options):
    ticks = table_over(live_topic)
    sizes_seen = set()

    def join_again():
        ((pairs, left, right),) = db.rows(f"""
            SELECT count(*), count(a.id), count(b.id)
            FROM {ticks} a FULL JOIN {ticks} {options} b ON a.id = b.id""")
        assert pairs == left == right
        sizes_seen.add(pairs)
        return len(sizes_seen) == 5

    wait_until(join_again, "the join has run on five sizes of the topic")


def test_explain_shows_one_pin_for_both_sides_of_a_self_join(db, live_topic, table_over):
    ticks = table_over(live_topic)

    left, right = db.scans(f"SELECT count(*) FROM {ticks} a JOIN {ticks} b USING (id)")

    assert left.pinned.startswith("offsets 0:0..")
    assert left.pinned == right.pinned


def test_a_prepared_statement_pins_a_topic_afresh_each_time(db, topic, table_over):
    record = topic.avro(avro_record("Tick", id="long"))({"id": 1})
    count = f"SELECT count(*) FROM {table_over(topic)}"

    with db.connection.cursor() as cursor:
        for expected in (1, 2, 3):
            topic.send([record])
            cursor.execute(count)
            assert cursor.fetchall() == [(expected,)]


def start_a_long_read(wire, lake, ns):
    """Of far more than fits in the buffers, so that most of its files are opened later."""
    rows = pa.table({"id": LONG_READ_IDS, "text": ["goose"] * len(LONG_READ_IDS)})
    table = lake.write_table(f"{ns}.t", rows, {"id": TruncateTransform(5000)})
    sql = f"SELECT id, repeat(text, 200) FROM lake=>{ns}.t"
    return table, wire.stream(sql, 10 * PATIENCE_SECONDS)


def test_commits_to_an_iceberg_table_change_nothing_in_a_running_query(db, wire, lake, ns):
    table, stream = start_a_long_read(wire, lake, ns)
    first = stream.read_chunk().data

    table.overwrite(pa.table({"id": [-1], "text": ["swan"]}))
    table.update_schema().delete_column("text").commit()

    assert db.other_statements() == 1
    assert db.rows(f"SELECT * FROM lake=>{ns}.t") == [(-1,)]
    ids = [*first["id"].to_pylist(), *stream.read_all()["id"].to_pylist()]
    assert sorted(ids) == list(LONG_READ_IDS)


def test_files_that_are_removed_under_a_running_query_are_an_error(wire, lake, ns):
    table, stream = start_a_long_read(wire, lake, ns)
    stream.read_chunk()

    for task in table.scan().plan_files():
        table.io.delete(task.file.file_path)

    with pytest.raises((flight.FlightError, pa.ArrowException), match=r"\.parquet"):
        stream.read_all()


def test_both_sides_of_a_self_join_see_the_same_iceberg_snapshot(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [0]}))
    join = f"""SELECT count(*), count(a.id), count(b.id)
               FROM lake=>{ns}.t a FULL JOIN lake.{ns}.t b ON a.id = b.id"""
    seen = set()

    with ThreadPoolExecutor(1) as writer:
        appends = [writer.submit(table.append, pa.table({"id": [id_]})) for id_ in range(1, 12)]
        while not appends[-1].done():
            seen.update(db.rows(join))
    seen.update(db.rows(join))

    assert all(pairs == left == right for pairs, left, right in seen)
    assert max(seen) == (12, 12, 12)


def test_a_prepared_statement_pins_an_iceberg_table_afresh_each_time(db, lake, ns):
    row = pa.table({"id": [1]})
    table = lake.write_table(f"{ns}.t", row)

    with db.connection.cursor() as cursor:
        for expected in (2, 3):
            table.append(row)
            cursor.execute(f"SELECT count(*) FROM lake=>{ns}.t")
            assert cursor.fetchall() == [(expected,)]
