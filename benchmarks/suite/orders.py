"""A topic of Avro orders, about 100 bytes each, whose total is known."""

import random
import sys
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from support.kafka import Kafka, Topic, avro_record

PARTITIONS = 4

# Records repeat, because encoding each afresh would take longer than the benchmark. Nothing is
# compressed, so a reader gains nothing from that.
_DISTINCT_RECORDS = 10_000

SCHEMA = avro_record(
    "Order",
    order_id="long",
    customer_id="long",
    sku="string",
    status={"type": "enum", "name": "Status", "symbols": ["NEW", "PAID", "SENT"]},
    address="string",
    amount="long",
    discount="double",
    placed_at={"type": "long", "logicalType": "timestamp-millis"},
    note=["null", "string"],
)


@dataclass(frozen=True)
class Orders:
    topic: str
    records: int
    total_amount: int


def ensure(kafka: Kafka, records: int) -> Orders:
    """Fills the topic, unless an earlier run has."""
    name = f"benchmark_orders_{records}"
    generator = random.Random(0)
    amounts = [generator.randrange(100_000) for _ in range(_DISTINCT_RECORDS)]
    sizes = [len(range(partition, records, PARTITIONS)) for partition in range(PARTITIONS)]

    if not _is_filled(kafka, name, sizes):
        print(f"producing {records:,} records", file=sys.stderr)
        kafka.delete_topic(name)
        topic = kafka.create_topic(name, PARTITIONS)
        encode = topic.avro(SCHEMA)
        values = [encode(order(generator, amount)) for amount in amounts]
        for partition, size in enumerate(sizes):
            topic.send(islice(cycle(values), size), partition)
    return Orders(name, records, sum(sum(islice(cycle(amounts), size)) for size in sizes))


def _is_filled(kafka: Kafka, name: str, sizes: list[int]) -> bool:
    return (
        name in kafka.topic_names()
        and f"{name}-value" in kafka.registry.get_subjects()
        and Topic(kafka, name, PARTITIONS).end_offsets() == sizes
    )


def order(generator: random.Random, amount: int) -> dict[str, Any]:
    return {
        "order_id": generator.randrange(2**40),
        "customer_id": generator.randrange(1_000_000),
        "sku": f"SKU-{generator.randrange(10**8):08}",
        "status": generator.choice(["NEW", "PAID", "SENT"]),
        "address": f"{generator.randrange(1000)} Long Meadow Road, Little Snoring, Norfolk",
        "amount": amount,
        "discount": generator.random(),
        "placed_at": 1_700_000_000_000 + generator.randrange(10**10),
        "note": generator.choice([None, "leave at the door"]),
    }
