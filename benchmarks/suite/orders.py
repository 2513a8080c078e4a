"""Topics of orders whose total is known. One is about 100 bytes as Avro."""

import json
import random
import sys
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from support.kafka import Encoder, Kafka, Topic, avro_record
from support.proto_file import ProtoFile

PARTITIONS = 4
FORMATS = ("avro", "protobuf", "json")
CODECS = ("none", "zstd")

# Records repeat, because encoding each afresh would take longer than the benchmark. No batch has
# more than these, so compression gains nothing from that.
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

_MESSAGE = """message Order {
  enum Status { NEW = 0; PAID = 1; SENT = 2; }
  int64 order_id = 1;
  int64 customer_id = 2;
  string sku = 3;
  Status status = 4;
  string address = 5;
  int64 amount = 6;
  double discount = 7;
  int64 placed_at = 8;
  optional string note = 9;
}"""

COLUMNS = {
    **dict.fromkeys(["order_id", "customer_id", "amount", "placed_at"], "BIGINT"),
    **dict.fromkeys(["sku", "status", "address", "note"], "VARCHAR"),
    "discount": "DOUBLE",
}


@dataclass(frozen=True)
class Orders:
    topic: str
    format: str
    codec: str
    records: int
    total_amount: int


def ensure(kafka: Kafka, records: int, format_: str, codec: str) -> Orders:
    """Fills the topic, unless an earlier run has."""
    name = f"benchmark_orders_{format_}_{codec}_{records}"
    generator = random.Random(0)
    amounts = [generator.randrange(100_000) for _ in range(_DISTINCT_RECORDS)]
    sizes = [len(range(partition, records, PARTITIONS)) for partition in range(PARTITIONS)]

    if not _is_filled(kafka, name, format_, sizes):
        print(f"producing {name}", file=sys.stderr)
        kafka.delete_topic(name)
        topic = kafka.create_topic(name, PARTITIONS)
        topic.produce_with({"compression.type": codec, "batch.num.messages": _DISTINCT_RECORDS})
        encode = _encoder(topic, format_)
        values = [encode(order(generator, amount)) for amount in amounts]
        for partition, size in enumerate(sizes):
            topic.send(islice(cycle(values), size), partition)
    total = sum(sum(islice(cycle(amounts), size)) for size in sizes)
    return Orders(name, format_, codec, records, total)


def _is_filled(kafka: Kafka, name: str, format_: str, sizes: list[int]) -> bool:
    return (
        name in kafka.topic_names()
        and (format_ == "json" or f"{name}-value" in kafka.registry.get_subjects())
        and Topic(kafka, name, PARTITIONS).end_offsets() == sizes
    )


def _encoder(topic: Topic, format_: str) -> Encoder:
    if format_ == "avro":
        return topic.avro(SCHEMA)
    if format_ == "protobuf":
        return topic.protobuf(ProtoFile(_MESSAGE), "Order")
    return lambda record: json.dumps(record, separators=(",", ":")).encode()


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
