"""Kafka Connect's and Debezium's types, in each form that Connect's converters write."""

import base64
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from support.kafka import as_json, avro_record, json_object

CONNECT, DEBEZIUM = "org.apache.kafka.connect.data", "io.debezium.time"
DAY, NOON = 19782, 12 * 3600
LEAP_NOON = DAY * 86400 + NOON

# By column: the logical type, Connect's physical type, what is written and what it means.
TIMES = {
    "c_date": (f"{CONNECT}.Date", "int32", DAY, date(2024, 2, 29)),
    "c_time": (f"{CONNECT}.Time", "int32", NOON * 1000 + 1, time(12, 0, 0, 1000)),
    "c_stamp": (f"{CONNECT}.Timestamp", "int64", -1, datetime(1969, 12, 31, 23, 59, 59, 999_000)),
    "d_date": (f"{DEBEZIUM}.Date", "int32", -1, date(1969, 12, 31)),
    "d_time": (f"{DEBEZIUM}.Time", "int32", NOON * 1000, time(12)),
    "d_micro_time": (f"{DEBEZIUM}.MicroTime", "int64", NOON * 10**6 + 1, time(12, 0, 0, 1)),
    "d_nano_time": (f"{DEBEZIUM}.NanoTime", "int64", NOON * 10**9 + 1000, time(12, 0, 0, 1)),
    "d_stamp": (f"{DEBEZIUM}.Timestamp", "int64", LEAP_NOON * 1000, datetime(2024, 2, 29, 12)),
    "d_micro_stamp": (
        f"{DEBEZIUM}.MicroTimestamp",
        "int64",
        LEAP_NOON * 10**6 + 1,
        datetime(2024, 2, 29, 12, 0, 0, 1),
    ),
    "d_nano_stamp": (
        f"{DEBEZIUM}.NanoTimestamp",
        "int64",
        LEAP_NOON * 10**9 + 1000,
        datetime(2024, 2, 29, 12, 0, 0, 1),
    ),
    "d_zoned": (
        f"{DEBEZIUM}.ZonedTimestamp",
        "string",
        "2024-02-29T13:00:00.25+01:00",
        datetime(2024, 2, 29, 12, 0, 0, 250_000, tzinfo=UTC),
    ),
}
WRITTEN = {column: written for column, (_, _, written, _) in TIMES.items()}
MEANT = {column: meant for column, (_, _, _, meant) in TIMES.items()}

DECIMAL = {"scale": "2", "connect.decimal.precision": "10"}
VARIABLE_SCALE = "io.debezium.data.VariableScaleDecimal"


def unscaled(number):
    return number.to_bytes(number.bit_length() // 8 + 1, signed=True)


def in_base64(number):
    return base64.b64encode(unscaled(number)).decode()


def struct(name=None, /, **fields):
    """A schema as Connect's JSON converter writes it."""
    listed = [{"field": field, "optional": True, **kind} for field, kind in fields.items()]
    return {"type": "struct", "optional": True, "fields": listed} | ({"name": name} if name else {})


def test_times_in_avro(db, topic, table_over):
    physical = {"int32": "int", "int64": "long", "string": "string"}
    fields = {
        column: ["null", {"type": physical[kind], "connect.version": 1, "connect.name": name}]
        for column, (name, kind, _, _) in TIMES.items()
    }
    topic.send(map(topic.avro(avro_record("Value", **fields)), [WRITTEN, dict.fromkeys(TIMES)]))

    rows = db.records(f"SELECT * FROM {table_over(topic)} ORDER BY _offset")

    assert rows == [MEANT, dict.fromkeys(TIMES)]


def test_times_in_json_schema(db, topic, table_over):
    fields = {
        column: {"type": "string" if kind == "string" else "integer", "title": name}
        | ({} if kind == "string" else {"connect.type": kind})
        for column, (name, kind, _, _) in TIMES.items()
    }
    topic.send([topic.json_schema(json_object(**fields))(WRITTEN)])

    assert db.records(f"SELECT * FROM {table_over(topic)}") == [MEANT]


def test_decimals_in_avro(db, topic, table_over):
    schema = avro_record(
        "Value",
        fixed={
            "type": "bytes",
            "connect.name": f"{CONNECT}.Decimal",
            "connect.parameters": DECIMAL,
        },
        free={
            **avro_record("VariableScaleDecimal", scale="int", value="bytes"),
            "connect.name": VARIABLE_SCALE,
        },
    )
    records = [
        {"fixed": unscaled(-12345), "free": {"scale": 3, "value": unscaled(-1)}},
        {"fixed": unscaled(128), "free": {"scale": 0, "value": unscaled(10**12)}},
    ]
    topic.send(map(topic.avro(schema), records))

    rows = db.rows(f"SELECT fixed, free FROM {table_over(topic)} ORDER BY _offset")

    assert [(fixed, Decimal(free)) for fixed, free in rows] == [
        (Decimal("-123.45"), Decimal("-0.001")),
        (Decimal("1.28"), 10**12),
    ]


@pytest.mark.parametrize("found", ["created", "discovered"])
def test_the_json_wrapper_is_unwrapped_and_its_types_are_kept(
    db, topic, table_over, discovered, found
):
    row = struct(
        **{column: {"type": kind, "name": name} for column, (name, kind, _, _) in TIMES.items()},
        fixed={"type": "bytes", "name": f"{CONNECT}.Decimal", "parameters": DECIMAL},
        free=struct(VARIABLE_SCALE, scale={"type": "int32"}, value={"type": "bytes"}),
    )
    after = {**WRITTEN, "fixed": in_base64(-12345), "free": {"scale": 1, "value": in_base64(15)}}
    value, key = as_json(
        {
            "schema": struct(before=row, after=row, op={"type": "string"}),
            "payload": {"before": None, "after": after, "op": "c"},
        },
        {"schema": struct(id={"type": "int32"}), "payload": {"id": 7}},
    )
    topic.send([value, None], key=key)
    table = f"{discovered}=>{topic.name}"
    if found == "created":
        table = table_over(topic, value_decode_mode="json", key_decode_mode="json")

    change, tombstone = db.rows(f"SELECT _key, op, before, after FROM {table} ORDER BY _offset")

    assert Decimal(change[3].pop("free")) == Decimal("1.5")
    assert change == ({"id": 7}, "c", None, {**MEANT, "fixed": Decimal("-123.45")})
    assert tombstone == ({"id": 7}, None, None, None)


def test_fields_that_merely_have_the_wrappers_names_are_left_alone(db, topic, table_over):
    record = {"schema": "public", "payload": {"id": 1}}
    topic.send(as_json(record))

    assert db.records(f"SELECT * FROM {table_over(topic, value_decode_mode='json')}") == [record]
