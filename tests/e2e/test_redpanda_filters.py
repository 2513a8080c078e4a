"""Filters, limits and aggregates over both sides, against DuckDB's answers."""

import random
from datetime import timedelta

import pyarrow as pa
import pytest

from support import oracle
from support.proto_file import ProtoFile
from support.redpanda import BEFORE_25_3, INSTANT, START, Record, metadata

pytest_plugins = "support.redpanda_fixtures"

FILE = ProtoFile("""message Value {
    enum Call { HONK = 0; HISS = 5; CACKLE = -2; }
    int64 id = 1; uint64 serial = 2; Call call = 3;
    optional string name = 4; optional int32 age = 5;
}""")
CALLS = {"HONK": 0, "HISS": 5, "CACKLE": -2}
KNOWN = pa.schema(
    {
        "id": pa.int64(),
        "serial": pa.uint64(),
        "call": pa.string(),
        "name": pa.string(),
        "age": pa.int32(),
        "_partition": pa.int32(),
        "_offset": pa.int64(),
        "_timestamp": INSTANT,
        "_key": pa.string(),
    }
)
BATCH = 8
CONDITIONS = (
    "id = 3",
    "id BETWEEN 12 AND 40",
    # As digits, 9 would come after 10.
    "serial > 9",
    "serial <= 10",
    "serial = 18446744073709551615",
    "call = 'HISS'",
    "call < 'HISS'",
    "name IS NULL",
    "age IS NULL",
    "age > 1 OR id < 2",
    "_key = 'k1'",
    "_partition = 1 AND _offset < 3",
    "_offset BETWEEN 15 AND 16",
    "_offset IN (0, 15, 16, 23) OR _partition = 0",
    "_timestamp >= TIMESTAMPTZ '2024-02-29 14:30:00Z'",
    "_timestamp < TIMESTAMP '2024-02-29 22:00:00'",
)
QUERIES = (
    *(f"SELECT id FROM {{t}} WHERE {condition} ORDER BY id" for condition in CONDITIONS),
    "SELECT call, count(*), min(serial), max(serial), count(age) FROM {t} GROUP BY 1 ORDER BY 1",
    "SELECT count(*), min(_offset), max(_offset) FROM {t}",
    "SELECT count(*) FROM (SELECT id FROM {t} LIMIT 41) AS some_rows",
    "SELECT id FROM {t} WHERE _partition = 1 ORDER BY _offset DESC LIMIT 11",
    "SELECT _offset FROM {t} ORDER BY _offset DESC LIMIT 20",
    "SELECT id FROM {t} ORDER BY _timestamp DESC, id LIMIT 5",
)


def fill(topic, is_old=False, layout="flat"):
    """Of three batches a partition, the first is only in Iceberg and the last only in the topic."""
    columns = {"id": pa.int64(), "serial": pa.string(), "name": pa.string()}
    columns["call"] = pa.int32() if is_old else pa.string()
    topic.enable(
        {"value": pa.struct(columns)} if layout == "nested" else columns,
        BEFORE_25_3 if is_old else metadata(),
    )
    encode, draw, rows = topic.kafka.protobuf(FILE, "Value"), random.Random(5), []

    def record(partition, offset):
        fields = {
            "id": len(rows),
            "serial": draw.choice([2, 9, 10, 100, 2**64 - 1]),
            "call": draw.choice(list(CALLS)),
            "name": draw.choice(["goose", None]),
            "age": draw.randrange(4) if offset >= 2 * BATCH else None,
        }
        at, key = START + timedelta(minutes=draw.randrange(180)), f"k{draw.randrange(3)}"
        rows.append(
            {**fields, "_partition": partition, "_offset": offset, "_timestamp": at, "_key": key}
        )
        stored = {**fields, "serial": str(fields["serial"])}
        if is_old:
            stored["call"] = CALLS[fields["call"]]
        stored = {"value": stored} if layout == "nested" else stored
        return Record(encode(fields), stored, key.encode(), timestamp=at)

    for start in range(0, 3 * BATCH, BATCH):
        if start:
            topic.translate()
        for partition in range(2):
            topic.send([record(partition, start + n) for n in range(BATCH)], partition)
    topic.trim([BATCH, BATCH])
    return pa.Table.from_pylist(rows, KNOWN)


@pytest.mark.parametrize("variant", ["today", "before 25.3", "nested with no proxy"])
def test_answers_do_not_depend_on_pushdown(db, redpanda, variant):
    topic = redpanda.topic(partitions=2)
    is_nested = variant == "nested with no proxy"
    rows = fill(topic, variant == "before 25.3", "nested" if is_nested else "flat")
    catalog = redpanda.catalog(pandaproxy_url=None if is_nested else redpanda.proxy.url)
    table = redpanda.table(topic, catalog, key_decode_mode="string")

    pushdown = ("off", "on") if variant == "today" else ("on",)
    oracle.check(db, table, rows, *QUERIES, zone="Asia/Tokyo", pushdown=pushdown)


def test_what_cannot_match_is_not_read(db, redpanda):
    topic = redpanda.topic(partitions=2)
    fill(topic)
    table = redpanda.table(topic)
    hours = [task.file.partition[0] for task in topic.table.scan().plan_files()]

    def scan(condition):
        (found,) = db.scans(f"SELECT id FROM {table} WHERE {condition}")
        return found

    last_hour = scan("_timestamp >= TIMESTAMPTZ '2024-02-29 14:00:00Z'")
    assert last_hour.files == f"{hours.count(max(hours))}/{len(hours)}"
    assert scan(f"_offset >= {2 * BATCH}").files == "none"
    assert scan(f"_offset < {2 * BATCH}").offsets.startswith("0/")
