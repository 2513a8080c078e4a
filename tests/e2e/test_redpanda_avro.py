"""What Redpanda stores for each type of Avro reads as the value that the topic gives."""

import struct
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pytest

from support.avro_types import array, logical
from support.kafka import avro_record
from support.redpanda import BEFORE_25_3, INSTANT, ZONELESS, Record
from support.redpanda_cases import (
    DAY,
    INT,
    LONG,
    MICRO,
    MILLI,
    NOON,
    NOON_MILLIS,
    RING,
    SECOND,
    TEXT,
    TIME,
    Case,
    enum,
    meant,
    parts,
    stored,
    utc,
)

pytest_plugins = "support.redpanda_fixtures"


@pytest.fixture
def check_avro(translated, read_both_sides):
    def check(cases, shape=None):
        encode = translated.kafka.avro(avro_record("Value", **parts(cases, "source")))
        assert read_both_sides(encode, cases, shape) == [meant(cases)] * 2

    return check


def test_avro(check_avro):
    wide = Decimal("-1234567890123456789012345678.0123456789")
    nest = {"eggs": [1, None], "site": {"name": "reeds"}}
    check_avro(
        {
            "flag": Case("boolean", True, pa.bool_()),
            "small": Case("int", -(2**31), INT),
            "large": Case("long", 2**63 - 1, LONG),
            "single": Case("float", 0.5, pa.float32()),
            "double": Case("double", 0.1, pa.float64()),
            "text": Case("string", "gås", TEXT),
            "blob": Case("bytes", b"\x00\xff", pa.binary()),
            "code": Case({"type": "fixed", "name": "Code", "size": 2}, b"\xff\x00", pa.binary(2)),
            "call": Case(enum("Call"), "HISS", TEXT),
            "present": Case(["null", "string"], "here", TEXT),
            "absent": Case(["long", "null"], None, LONG),
            "day": Case(logical("int", "date"), DAY, pa.date32()),
            "time_ms": Case(logical("int", "time-millis"), MILLI.time(), TIME),
            "time_us": Case(logical("long", "time-micros"), MICRO.time(), TIME),
            "at_ms": Case(logical("long", "timestamp-millis"), utc(MILLI), INSTANT, meant=MILLI),
            "at_us": Case(logical("long", "timestamp-micros"), utc(MICRO), INSTANT, meant=MICRO),
            "price": Case(
                logical("bytes", "decimal", precision=9, scale=2),
                Decimal("-1.05"),
                pa.decimal128(9, 2),
            ),
            "wide": Case(
                logical("fixed", "decimal", name="Wide", size=16, precision=38, scale=10),
                wide,
                pa.decimal128(38, 10),
            ),
            "ring": Case(logical("string", "uuid"), RING, pa.uuid(), RING.bytes, str(RING)),
            "grid": Case(array(array("int")), [[1, 2], []], pa.list_(pa.list_(INT))),
            "counts": Case({"type": "map", "values": "long"}, {"a": 1}, pa.map_(TEXT, LONG)),
            "nest": Case(
                avro_record(
                    "Nest", eggs=array(["null", "int"]), site=avro_record("Site", name="string")
                ),
                nest,
                pa.struct({"eggs": pa.list_(INT), "site": pa.struct({"name": TEXT})}),
            ),
            "no_nest": Case(["null", "Site"], None, pa.struct({"name": TEXT})),
            "no_list": Case(["null", array("int")], None, pa.list_(INT)),
            "times": Case(
                {"type": "map", "values": array(logical("long", "timestamp-millis"))},
                {"a": [utc(MILLI)]},
                pa.map_(TEXT, pa.list_(INSTANT)),
                meant={"a": [MILLI]},
            ),
        }
    )


def test_avro_unions(check_avro):
    branches = ["int", "null", "string", array("long")]
    wide = pa.struct({"int": INT, "string": TEXT, "array": pa.list_(LONG)})
    empty = dict.fromkeys(wide.names)
    check_avro(
        {
            "first": Case(branches, 5, wide, {"int": 5}, empty | {"int": 5}),
            "last": Case(branches, [6], wide, {"array": [6]}, empty | {"array": [6]}),
            "null_struct": Case(branches, None, wide),
            "struct_of_nulls": Case(branches, None, wide, empty),
            "named": Case(
                [avro_record("pond.Egg", mass="int"), enum("pond.Call")],
                "HISS",
                pa.struct({"Egg": pa.struct({"mass": INT}), "Call": TEXT}),
                {"Call": "HISS"},
                {"Egg": None, "Call": "HISS"},
            ),
            "logical": Case(
                ["string", logical("int", "date")],
                DAY,
                pa.struct({"string": TEXT, "int": pa.date32()}),
                {"int": DAY},
                {"string": None, "int": DAY},
            ),
        }
    )


def test_an_avro_union_of_one_branch(check_avro):
    check_avro({"only": Case(["string"], "a", pa.struct({"string": TEXT}), {"string": "a"})})


def test_avro_before_25_3(check_avro):
    """Every union is a struct, whose fields are numbered with `null` counted."""

    def union(**kinds):
        return pa.struct({f"union_opt{number}": kind for number, kind in kinds.items()})

    def branch(number, value):
        return {f"union_opt_{number}": value}

    branches = ["int", "null", "long", "string"]
    wide = union(_0=INT, _2=LONG, _3=TEXT)
    empty = dict.fromkeys(["int", "long", "string"])
    check_avro(
        {
            "call": Case(enum("Call"), "CACKLE", LONG, 2),
            "calls": Case(array("Call"), ["HISS", "HONK"], pa.list_(LONG), [1, 0]),
            "at": Case(logical("long", "timestamp-millis"), utc(MILLI), ZONELESS, MILLI, MILLI),
            "null_first": Case(["null", "string"], "a", union(_1=TEXT), branch(1, "a")),
            "null_last": Case(["string", "null"], "b", union(_0=TEXT), branch(0, "b")),
            "absent": Case(["null", "string"], None, union(_1=TEXT), branch(1, None)),
            "maybe_call": Case(["null", "Call"], "HISS", union(_1=LONG), branch(1, 1)),
            "wide": Case(branches, 2**40, wide, branch(2, 2**40), empty | {"long": 2**40}),
            "wide_null": Case(branches, None, wide, {}),
            "gaps": Case(
                array(["null", "int"]), [None, 4], pa.list_(union(_1=INT)), [{}, branch(1, 4)]
            ),
            "nest": Case(
                ["null", avro_record("Nest", eggs=["null", "int"])],
                {"eggs": 3},
                union(_1=pa.struct({"eggs": union(_1=INT)})),
                branch(1, {"eggs": branch(1, 3)}),
            ),
        },
        BEFORE_25_3,
    )


def connect(kind, name, **rest):
    return {"type": kind, "connect.name": name, **rest}


def debezium(kind, name):
    return connect(kind, f"io.debezium.time.{name}")


UNKNOWN_TO_REDPANDA = {
    "nanos": Case(logical("long", "timestamp-nanos"), SECOND * 10**9 + 1000, LONG, meant=MICRO),
    "local_ms": Case(logical("long", "local-timestamp-millis"), MILLI, LONG, SECOND * 1000 + 1),
    "local_us": Case(logical("long", "local-timestamp-micros"), MICRO, LONG, SECOND * 10**6 + 1),
    "fixed_ring": Case(
        logical("fixed", "uuid", name="Ring", size=16), RING.bytes, pa.binary(16), meant=str(RING)
    ),
    "span": Case(
        logical("fixed", "duration", name="Span", size=12),
        struct.pack("<3I", 1, 2, 3),
        pa.binary(12),
        meant=pa.MonthDayNano([1, 2, 3_000_000]),
    ),
    "d_date": Case(debezium("int", "Date"), 19782, INT, meant=DAY),
    "d_time": Case(debezium("int", "Time"), NOON_MILLIS + 1, INT, meant=MILLI.time()),
    "d_micro_time": Case(
        debezium("long", "MicroTime"), NOON_MILLIS * 1000 + 1, LONG, meant=MICRO.time()
    ),
    "d_nano_time": Case(
        debezium("long", "NanoTime"), NOON_MILLIS * 10**6 + 1000, LONG, meant=MICRO.time()
    ),
    "d_stamp": Case(debezium("long", "Timestamp"), SECOND * 1000 + 1, LONG, meant=MILLI),
    "d_micro_stamp": Case(
        debezium("long", "MicroTimestamp"), SECOND * 10**6 + 1, LONG, meant=MICRO
    ),
    "d_nano_stamp": Case(
        debezium("long", "NanoTimestamp"), SECOND * 10**9 + 1000, LONG, meant=MICRO
    ),
    "d_zoned": Case(
        debezium("string", "ZonedTimestamp"), "2024-02-29T13:00:00+01:00", TEXT, meant=utc(NOON)
    ),
    "d_iso_stamp": Case(
        debezium("string", "IsoTimestamp"), "2024-02-29T12:00:00Z", TEXT, meant=NOON
    ),
    "d_micro_span": Case(
        debezium("long", "MicroDuration"), 5, LONG, meant=pa.MonthDayNano([0, 0, 5000])
    ),
    "d_nano_span": Case(
        debezium("long", "NanoDuration"), 5, LONG, meant=pa.MonthDayNano([0, 0, 5])
    ),
    "d_ring": Case(
        connect("string", "io.debezium.data.Uuid"), str(RING).upper(), TEXT, meant=str(RING)
    ),
}
UNREADABLE = {
    "d_zoned_time": Case(debezium("string", "ZonedTime"), "13:00:00+01:00", TEXT, meant=time(12)),
    "c_decimal": Case(
        connect(
            "bytes",
            "org.apache.kafka.connect.data.Decimal",
            **{"connect.parameters": {"scale": "2"}},
        ),
        (-12345).to_bytes(2, signed=True),
        pa.binary(),
        meant=Decimal("-123.45"),
    ),
    "d_decimal": Case(
        {
            **avro_record("VariableScaleDecimal", scale="int", value="bytes"),
            "connect.name": "io.debezium.data.VariableScaleDecimal",
        },
        {"scale": 3, "value": b"\xff"},
        pa.struct({"scale": INT, "value": pa.binary()}),
        meant=Decimal("-0.001"),
    ),
}


def test_logical_types_that_redpanda_stores_as_they_were_written(check_avro):
    check_avro(UNKNOWN_TO_REDPANDA)


def test_those_that_cannot_be_read_fail_only_a_query_that_uses_them(db, redpanda, translated):
    cases = {"id": Case("long", 1, LONG), **UNREADABLE}
    encode = translated.kafka.avro(avro_record("Value", **parts(cases, "source")))
    translated.enable(parts(cases, "iceberg"))
    translated.on_both_sides(Record(encode(parts(cases, "sent")), stored(cases)))
    table = redpanda.table(translated)

    assert db.column(f"SELECT id FROM {table}") == [1, 1]
    assert db.records(f"SELECT * FROM {table} WHERE _offset = 1") == [meant(cases)]
    for column in UNREADABLE:
        assert db.failure(f"SELECT {column} FROM {table}").lacks(column) == []


def test_avros_null_and_a_duration_that_has_no_column(db, redpanda, translated):
    span = UNKNOWN_TO_REDPANDA["span"]
    encode = translated.kafka.avro(avro_record("Value", id="long", void="null", span=span.source))
    translated.enable({"id": LONG})
    translated.on_both_sides(Record(encode({"id": 1, "void": None, "span": span.sent}), {"id": 1}))

    rows = db.rows(f"SELECT * FROM {redpanda.table(translated)} ORDER BY _offset")

    assert rows == [(1, None, None), (1, None, span.meant)]
