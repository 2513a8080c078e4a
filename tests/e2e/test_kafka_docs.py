"""The recipes of docs/kafka.md, run as they are printed."""

import re
import time

import pytest

from harness import paths
from support.kafka import as_json, avro_record

HOUR_MS = 3_600_000


@pytest.fixture(scope="module")
def recipes():
    page = (paths.CHECKOUT / "docs" / "kafka.md").read_text()
    section = page.partition("\n## Recipes\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```sql\n(.*?)```", section, re.DOTALL)
    names = ("last hour", "bad records", "latest row per key")
    return dict(zip(names, (block.strip().removesuffix(";") for block in blocks), strict=True))


@pytest.fixture
def db(own_skein, private_kafka, reader):
    """The recipes name their topics, so these are on a broker that no other run uses."""
    with own_skein.connect() as client:
        client.run(private_kafka.catalog_sql("bus", discover_topics=None))
        yield client
    for name in ("clicks", "pings", "shop.public.customers"):
        private_kafka.delete_topic(name)


def test_the_last_hour_of_a_big_topic(db, private_kafka, recipes):
    topic = private_kafka.create_topic("clicks", partitions=2)
    now = int(time.time() * 1000)
    for partition, pages in enumerate((["/", "/buy", "/"], ["/", "/buy", "/help"])):
        topic.send(as_json({"page": "/old"}) * 10_000, partition, timestamp=now - 2 * HOUR_MS)
        topic.send(as_json(*({"page": page} for page in pages)), partition)

    assert db.rows(recipes["last hour"]) == [("/", 3), ("/buy", 2), ("/help", 1)]
    assert db.records_read(recipes["last hour"]) == 6


def test_finding_bad_records(db, private_kafka, recipes):
    topic = private_kafka.create_topic("pings", partitions=2)
    good = topic.flat("avro", van="string")({"van": "blue"})
    topic.send([good, b"junk", None])
    topic.send([good[:-1], good], partition=1)

    rows = db.rows(recipes["bad records"])

    assert sorted(row[:3] for row in rows) == [(0, 1, b"junk"), (1, 0, good[:-1])]


def test_the_latest_row_per_key_of_a_debezium_topic(db, private_kafka, recipes):
    topic = private_kafka.create_topic("shop.public.customers", partitions=2)
    row = avro_record("Value", id="int", name="string")
    envelope = topic.avro(
        avro_record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    )
    key = topic.avro(avro_record("Key", id="int"), key=True)

    def change(op, id_, name=None, *, tombstone=False):
        after = name and {"id": id_, "name": name}
        values = [envelope({"before": None, "after": after, "op": op})] + [None] * tombstone
        topic.send(values, partition=id_ % 2, key=key({"id": id_}))

    for id_ in range(1, 6):
        change("r", id_, "first")
    change("u", 1, "second")
    change("d", 2, tombstone=True)
    change("d", 3)
    change("d", 4, tombstone=True)
    change("c", 4, "back")

    rows = db.rows(recipes["latest row per key"])

    assert sorted(rows) == [(1, "second"), (4, "back"), (5, "first")]
