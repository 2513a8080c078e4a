"""What Redpanda stores for each type reads as the same value that the topic gives."""

import json
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

import pyarrow as pa
import pytest

from support.kafka import avro_record, json_object
from support.proto_file import ProtoFile
from support.redpanda import BEFORE_25_3, INSTANT, ZONELESS, Record, metadata

pytest_plugins = "support.redpanda_fixtures"

INT, LONG, TEXT, TIME = pa.int32(), pa.int64(), pa.string(), pa.time64("us")
DAY, SECOND = date(2024, 2, 29), 1_709_208_000
NOON = datetime(2024, 2, 29, 12)
MILLI, MICRO = NOON.replace(microsecond=1000), NOON.replace(microsecond=1)
RING = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
LARGEST = 2**64 - 1
SAME = object()


class Case(NamedTuple):
    source: object
    """The type in the topic's schema."""
    sent: object
    iceberg: pa.DataType
    stored: object = SAME
    meant: object = SAME


def stored(cases):
    return {name: case.sent if case.stored is SAME else case.stored for name, case in cases.items()}


def meant(cases):
    return {name: case.sent if case.meant is SAME else case.meant for name, case in cases.items()}


def parts(cases, part):
    return {name: getattr(case, part) for name, case in cases.items()}


def protobuf_fields(cases):
    return " ".join(f"{cases[name].source} {name} = {n};" for n, name in enumerate(cases, 1))


def logical(kind, name, /, **rest):
    return {"type": kind, "logicalType": name, **rest}


def enum(name):
    return {"type": "enum", "name": name, "symbols": ["HONK", "HISS", "CACKLE"]}


def array(items):
    return {"type": "array", "items": items}


def utc(moment):
    return moment.replace(tzinfo=UTC)


@pytest.fixture
def read(db, redpanda, translated):
    """Puts a record of these cases on both sides, and returns the two rows."""

    def read(encode, cases, shape=None, **options):
        translated.enable(parts(cases, "iceberg"), shape)
        translated.on_both_sides(Record(encode(parts(cases, "sent")), stored(cases)))
        table = redpanda.table(translated, **options)
        query = f"SELECT * FROM {table} ORDER BY _offset"
        rows, linked = db.records(query), db.arrow(query).schema
        db.run(f"ALTER KAFKA CATALOG {table.partition('=>')[0]} USING CATALOG NULL")
        assert linked == db.arrow(query).schema
        return rows

    return read


@pytest.fixture
def check_avro(translated, read):
    def check(cases, shape=None):
        encode = translated.kafka.avro(avro_record("Value", **parts(cases, "source")))
        assert read(encode, cases, shape) == [meant(cases)] * 2

    return check


@pytest.fixture
def check_protobuf(translated, read):
    def check(cases, shape=None):
        imports = ("timestamp", "duration", "wrappers", "struct")
        file = ProtoFile(
            "".join(f'import "google/protobuf/{name}.proto";' for name in imports)
            + "message Value { enum Call { HONK = 0; HISS = 5; CACKLE = -2; }"
            + f"message Ring {{ uint64 serial = 1; Call call = 2; }} {protobuf_fields(cases)} }}"
        )
        encode = translated.kafka.protobuf(file, "Value")
        rows = read(encode, cases, shape, output_schema_message_full_name="Value")
        # JSON may be spelt in many ways.
        for row in rows:
            row.update({name: json.loads(row[name]) for name in row if name.startswith("json_")})
        assert rows == [meant(cases)] * 2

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


def test_protobuf(check_protobuf):
    ring = pa.struct({"serial": TEXT, "call": TEXT})
    check_protobuf(
        {
            "flag": Case("bool", True, pa.bool_()),
            "single": Case("float", 0.5, pa.float32()),
            "wide": Case("double", 0.1, pa.float64()),
            "text": Case("string", "gås", TEXT),
            "blob": Case("bytes", b"\x00\xff", pa.binary()),
            **{
                f"a_{kind}32": Case(f"{kind}32", -(2**31), INT)
                for kind in ("int", "sint", "sfixed")
            },
            **{
                f"a_{kind}64": Case(f"{kind}64", -(2**63), LONG)
                for kind in ("int", "sint", "sfixed")
            },
            **{f"a_{kind}32": Case(f"{kind}32", 2**32 - 1, LONG) for kind in ("uint", "fixed")},
            **{
                f"a_{kind}64": Case(f"{kind}64", LARGEST, TEXT, str(LARGEST))
                for kind in ("uint", "fixed")
            },
            "absent": Case("optional uint64", None, TEXT),
            "call": Case("Call", "HISS", TEXT),
            "serials": Case("repeated uint64", [0, LARGEST], pa.list_(TEXT), ["0", str(LARGEST)]),
            "none": Case("repeated string", [], pa.list_(TEXT)),
            "names": Case("map<int32, string>", {-1: "a"}, pa.map_(INT, TEXT)),
            "rings": Case(
                "map<uint64, Ring>",
                {LARGEST: {"serial": 9, "call": "CACKLE"}},
                pa.map_(TEXT, ring),
                {str(LARGEST): {"serial": "9", "call": "CACKLE"}},
            ),
            "no_ring": Case("Ring", None, ring),
            "at": Case(
                "google.protobuf.Timestamp",
                {"seconds": SECOND, "nanos": 1999},
                INSTANT,
                utc(MICRO),
                MICRO,
            ),
        }
    )


def test_protobuf_before_25_3(check_protobuf):
    """An enum is stored as its number, which is not its place in the list."""
    check_protobuf(
        {
            "call": Case("Call", "HISS", INT, 5),
            "calls": Case("repeated Call", ["CACKLE", "HONK"], pa.list_(INT), [-2, 0]),
            "by_name": Case("map<string, Call>", {"a": "HISS"}, pa.map_(TEXT, INT), {"a": 5}),
            "unnamed": Case("Call", 7, INT, meant="7"),
            "absent": Case("optional Call", None, INT),
            "at": Case("google.protobuf.Timestamp", {"seconds": SECOND}, ZONELESS, NOON, NOON),
        },
        BEFORE_25_3,
    )


def test_protobufs_well_known_messages(check_protobuf):
    def wrapper(name, sent, kind, stored):
        sent, stored = (None if each is None else {"value": each} for each in (sent, stored))
        inner = sent and sent["value"]
        return Case(f"google.protobuf.{name}Value", sent, pa.struct({"value": kind}), stored, inner)

    document = {"a": [1.5, None, {"b": "c"}]}
    check_protobuf(
        {
            "count": wrapper("Int32", -3, INT, -3),
            "serial": wrapper("UInt64", LARGEST, TEXT, str(LARGEST)),
            "absent": wrapper("String", None, TEXT, None),
            "span": Case(
                "google.protobuf.Duration",
                {"seconds": -90, "nanos": -5},
                pa.struct({"seconds": LONG, "nanos": INT}),
                meant=pa.MonthDayNano([0, 0, -90_000_000_005]),
            ),
            "json_object": Case("google.protobuf.Struct", document, TEXT, json.dumps(document)),
            "json_text": Case("google.protobuf.Value", {"string_value": "a"}, TEXT, '"a"', "a"),
        }
    )


def test_googles_dates_and_times(translated, read):
    types = ProtoFile(
        """package google.type;
        message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
        message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3;
                            int32 nanos = 4; }""",
        name="calendar.proto",
    )

    def case(name, meant, **fields):
        return Case(
            f"google.type.{name}", fields, pa.struct(dict.fromkeys(fields, INT)), meant=meant
        )

    cases = {
        "day": case("Date", DAY, year=2024, month=2, day=29),
        "no_day": case("Date", None, year=0, month=0, day=0),
        "time": case("TimeOfDay", time(1, 2, 3, 4), hours=1, minutes=2, seconds=3, nanos=4000),
    }
    file = ProtoFile(f"message Value {{ {protobuf_fields(cases)} }}", types)

    assert read(translated.kafka.protobuf(file, "Value"), cases) == [meant(cases)] * 2


def test_json_schema(translated, read):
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
            array(json_object(z="integer", a="integer")),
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

    assert read(encode, dict(sorted(cases.items()))) == [meant(cases)] * 2


def connect(kind, name, **rest):
    return {"type": kind, "connect.name": name, **rest}


def debezium(kind, name):
    return connect(kind, f"io.debezium.time.{name}")


NOON_MILLIS = 12 * 3_600_000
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


def test_debeziums_types_in_json_schema(translated, read):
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

    assert read(encode, cases) == [meant(cases)] * 2


def test_avros_null_and_a_duration_that_has_no_column(db, redpanda, translated):
    span = UNKNOWN_TO_REDPANDA["span"]
    encode = translated.kafka.avro(avro_record("Value", id="long", void="null", span=span.source))
    translated.enable({"id": LONG})
    translated.on_both_sides(Record(encode({"id": 1, "void": None, "span": span.sent}), {"id": 1}))

    rows = db.rows(f"SELECT * FROM {redpanda.table(translated)} ORDER BY _offset")

    assert rows == [(1, None, None), (1, None, span.meant)]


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
