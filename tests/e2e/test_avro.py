"""Avro records from Confluent's serializer read back as the values that were written."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from support.avro_types import logical
from support.kafka import avro_record


def array(items):
    return {"type": "array", "items": items}


def test_primitive_types(db, topic, table_over):
    columns = {
        "flag": ("boolean", pa.bool_(), [False, True]),
        "small": ("int", pa.int32(), [-(2**31), 2**31 - 1]),
        "large": ("long", pa.int64(), [-(2**63), 2**63 - 1]),
        "single": ("float", pa.float32(), [-1.5, float("inf")]),
        "wide": ("double", pa.float64(), [5e-324, 0.1]),
        "word": ("string", pa.string(), ["", "gås \N{SWAN}"]),
        "raw": ("bytes", pa.binary(), [b"", b"\x00\xff"]),
        "suit": ({"type": "enum", "name": "S", "symbols": ["A", "B"]}, pa.string(), ["B", "A"]),
    }
    encode = topic.avro(avro_record("R", **{name: avro for name, (avro, _, _) in columns.items()}))
    written = pa.table({name: pa.array(rows, arrow) for name, (_, arrow, rows) in columns.items()})
    topic.send(map(encode, written.to_pylist()))

    read = db.arrow(f"SELECT * FROM {table_over(topic)} ORDER BY small")

    assert read.schema.types == written.schema.types
    assert read.to_pylist() == written.to_pylist()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ({"type": "fixed", "name": "Three", "size": 3}, b"abc"),
        (logical("int", "date"), date(1969, 12, 31)),
        (logical("int", "time-millis"), time(23, 59, 59, 999000)),
        (logical("long", "time-micros"), time(0, 0, 0, 1)),
        (logical("bytes", "decimal", precision=20, scale=2), Decimal("-123456789012345678.90")),
        (logical("fixed", "decimal", name="D", size=4, precision=9, scale=3), Decimal("-0.001")),
    ],
    ids=str,
)
def test_fixed_and_logical_types(db, topic, table_over, kind, value):
    topic.send([topic.avro(avro_record("R", v=kind))({"v": value})])

    assert db.value(f"SELECT v FROM {table_over(topic)}") == value


def test_timestamps_read_as_utc_with_no_zone(db, topic, table_over):
    millis, micros = datetime(1969, 7, 20, 20, 17, 40, 1000), datetime(2024, 2, 29, 0, 0, 0, 1)
    schema = avro_record(
        "R", millis=logical("long", "timestamp-millis"), micros=logical("long", "timestamp-micros")
    )
    record = {"millis": millis.replace(tzinfo=UTC), "micros": micros.replace(tzinfo=UTC)}
    topic.send([topic.avro(schema)(record)])

    assert db.rows(f"SELECT * FROM {table_over(topic)}") == [(millis, micros)]


def test_uuid(db, topic, table_over):
    uuid = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    topic.send([topic.avro(avro_record("R", id=logical("string", "uuid")))({"id": uuid})])

    assert str(db.value(f"SELECT id FROM {table_over(topic)}")) == str(uuid)


def test_a_union_with_null_is_nullable_whichever_branch_is_first(db, topic, table_over):
    records = [{"id": 1, "a": None, "b": "x"}, {"id": 2, "a": 7, "b": None}]
    encode = topic.avro(avro_record("R", id="int", a=["null", "long"], b=["string", "null"]))
    topic.send(map(encode, records))

    assert db.records(f"SELECT * FROM {table_over(topic)} ORDER BY id") == records


def test_any_other_union_is_a_struct_with_a_field_for_each_branch(db, topic, table_over):
    encode = topic.avro(avro_record("R", id="int", v=["long", "string"]))
    topic.send([encode({"id": 1, "v": 7}), encode({"id": 2, "v": "seven"})])

    assert db.column(f"SELECT v FROM {table_over(topic)} ORDER BY id") == [
        {"long": 7, "string": None},
        {"long": None, "string": "seven"},
    ]


SHIPMENT = avro_record(
    "Shipment",
    buyer=["null", avro_record("Buyer", name="string", home=avro_record("Home", city="string"))],
    items=array(avro_record("Item", sku="string", sizes=array("int"))),
    labels={"type": "map", "values": ["null", "string"]},
    id="int",
)
SHIPMENTS = [
    {
        "buyer": {"name": "Ada", "home": {"city": "Oslo"}},
        "items": [{"sku": "a", "sizes": [1, 2]}, {"sku": "b", "sizes": []}],
        "labels": {"fragile": "yes", "note": None},
        "id": 1,
    },
    {"buyer": None, "items": [], "labels": {}, "id": 2},
]


@pytest.fixture
def shipments(topic, table_over):
    topic.send(map(topic.avro(SHIPMENT), SHIPMENTS))
    return table_over(topic)


def test_records_arrays_and_maps_nest(db, shipments):
    assert db.records(f"SELECT * FROM {shipments} ORDER BY id") == SHIPMENTS


def test_a_field_of_a_null_record_is_null(db, shipments):
    assert db.column(f"SELECT ((buyer).home).city FROM {shipments} ORDER BY id") == ["Oslo", None]


def test_nested_fields_that_are_not_projected_are_stepped_over(db, shipments):
    assert db.column(f"SELECT id FROM {shipments} ORDER BY id") == [1, 2]


def test_references_are_followed_through_other_references(db, kafka, topic, table_over):
    city = kafka.reference("City", json.dumps(avro_record("City", name="string")), "AVRO")
    home = kafka.reference("Home", json.dumps(avro_record("Home", city="City")), "AVRO", [city])
    record = {"old": {"city": {"name": "Oslo"}}, "new": {"city": {"name": "Bergen"}}}
    topic.send([topic.avro(avro_record("Move", old="Home", new="Home"), [home])(record)])

    assert db.records(f"SELECT * FROM {table_over(topic)}") == [record]


def test_older_records_are_resolved_to_the_newest_schema(db, topic, table_over):
    old = avro_record("Visit", dropped="string", id="int", page="string")
    new = avro_record("Visit", page="string", id="long")
    new["fields"].append({"name": "country", "type": "string", "default": "unknown"})
    topic.send([topic.avro(old)({"dropped": "x", "id": 1, "page": "/"})])
    topic.send([topic.avro(new)({"page": "/buy", "id": 2**40, "country": "NO"})])

    assert db.records(f"SELECT * FROM {table_over(topic)} ORDER BY id") == [
        {"page": "/", "id": 1, "country": "unknown"},
        {"page": "/buy", "id": 2**40, "country": "NO"},
    ]


def test_a_table_keeps_its_shape_until_it_is_refreshed(db, topic, table_over):
    topic.send([topic.avro(avro_record("Visit", id="int"))({"id": 1})])
    visits = table_over(topic)
    wider = avro_record("Visit", id="int")
    wider["fields"].insert(0, {"name": "page", "type": ["null", "string"], "default": None})
    topic.send([topic.avro(wider)({"page": "/buy", "id": 2})])

    assert db.rows(f"SELECT * FROM {visits} ORDER BY id") == [(1,), (2,)]
    db.run(f"REFRESH {visits}")
    assert db.rows(f"SELECT * FROM {visits} ORDER BY id") == [(None, 1), ("/buy", 2)]
