"""What Redpanda stores for each type of JSON Schema reads as the value that the topic gives."""

from datetime import time

import pyarrow as pa

from support.kafka import json_object
from support.redpanda import INSTANT
from support.redpanda_cases import (
    DAY,
    LONG,
    MILLI,
    NOON,
    NOON_MILLIS,
    RING,
    SECOND,
    TEXT,
    TIME,
    Case,
    meant,
    parts,
    utc,
)

pytest_plugins = "support.redpanda_fixtures"


def test_json_schema(translated, read_both_sides):
    """Redpanda sorts an object's properties by name."""

    def formatted(name):
        return {"type": "string", "format": name}

    cases = {
        "text": Case("string", "gås", TEXT),
        "whole": Case("integer", -(2**63), LONG),
        "number": Case("number", 0.1, pa.float64()),
        "flag": Case("boolean", False, pa.bool_()),
        "absent": Case({"oneOf": [{"type": "null"}, {"type": "integer"}]}, None, LONG),
        "at": Case(
            formatted("date-time"), "2024-02-29T13:00:00+01:00", INSTANT, utc(NOON), utc(NOON)
        ),
        "day": Case(formatted("date"), "2024-02-29", pa.date32(), DAY, DAY),
        "time": Case(formatted("time"), "12:00:00Z", TIME, time(12), time(12)),
        "ring": Case(formatted("uuid"), str(RING), TEXT),
        "nests": Case(
            {"type": "array", "items": json_object(z="integer", a="integer")},
            [{"z": 1, "a": 2}],
            pa.list_(pa.struct({"a": LONG, "z": LONG})),
        ),
        "counts": Case(
            {"type": "object", "additionalProperties": {"type": "integer"}},
            {"a": 1},
            pa.map_(TEXT, LONG),
        ),
    }
    encode = translated.kafka.json_schema(json_object(**parts(cases, "source")))

    assert read_both_sides(encode, dict(sorted(cases.items()))) == [meant(cases)] * 2


def test_debeziums_types_in_json_schema(translated, read_both_sides):
    """Here Redpanda stores every integer as a long."""

    def titled(name, kind="integer", **rest):
        return {"type": kind, "title": f"io.debezium.time.{name}", **rest}

    int32 = {"connect.type": "int32"}
    cases = {
        "day": Case(titled("Date", **int32), 19782, LONG, meant=DAY),
        "time": Case(titled("Time", **int32), NOON_MILLIS + 1, LONG, meant=MILLI.time()),
        "stamp": Case(titled("Timestamp"), SECOND * 1000 + 1, LONG, meant=MILLI),
        "small": Case({"type": "integer", **int32}, 7, LONG),
    }
    encode = translated.kafka.json_schema(json_object(**parts(cases, "source")))

    assert read_both_sides(encode, cases) == [meant(cases)] * 2
