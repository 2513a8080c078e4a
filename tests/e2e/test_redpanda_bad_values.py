"""Values in Redpanda's table that do not fit the topic's schema."""

import pyarrow as pa
import pytest

from support.kafka import avro_record
from support.proto_file import ProtoFile
from support.redpanda import Record, metadata
from support.redpanda_cases import LARGEST, LONG, TEXT, enum

pytest_plugins = "support.redpanda_fixtures"


@pytest.mark.parametrize(
    ("kind", "source", "sent", "iceberg", "value"),
    [
        ("protobuf", "uint64", 1, TEXT, str(LARGEST + 1)),
        ("protobuf", "uint64", 1, TEXT, "goose"),
        ("avro", enum("Call"), "HONK", LONG, 3),
        ("avro", "long", 1, pa.float64(), 1.5),
        ("avro", "int", 1, LONG, 2**31),
        ("avro", "long", 1, pa.list_(LONG), [1]),
    ],
    ids=["too many digits", "no digits", "no such symbol", "fraction", "too large", "list"],
)
def test_a_stored_value_that_the_topics_type_cannot_hold_is_an_error(
    db, redpanda, translated, kind, source, sent, iceberg, value
):
    if kind == "avro":
        encode = translated.kafka.avro(avro_record("Value", odd_one=source))
    else:
        file = ProtoFile(f"message Value {{ {source} odd_one = 1; }}")
        encode = translated.kafka.protobuf(file, "Value")
    record = Record(encode({"odd_one": sent}), {"odd_one": value})
    table = redpanda.table(translated)
    translated.enable({"odd_one": iceberg}, metadata())
    translated.archive([record])

    assert db.failure(f"SELECT * FROM {table}").lacks("odd_one") == []
