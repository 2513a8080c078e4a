"""What Redpanda stores for each type of Protobuf reads as the value that the topic gives."""

import json
from datetime import time

import pyarrow as pa
import pytest

from support.proto_file import ProtoFile
from support.redpanda import BEFORE_25_3, INSTANT, ZONELESS
from support.redpanda_cases import (
    DAY,
    INT,
    LARGEST,
    LONG,
    MICRO,
    NOON,
    SECOND,
    TEXT,
    Case,
    meant,
    utc,
)

pytest_plugins = "support.redpanda_fixtures"


def protobuf_fields(cases):
    return " ".join(f"{cases[name].source} {name} = {n};" for n, name in enumerate(cases, 1))


@pytest.fixture
def check_protobuf(translated, read_both_sides):
    def check(cases, shape=None):
        imports = ("timestamp", "duration", "wrappers", "struct")
        file = ProtoFile(
            "".join(f'import "google/protobuf/{name}.proto";' for name in imports)
            + "message Value { enum Call { HONK = 0; HISS = 5; CACKLE = -2; }"
            + f"message Ring {{ uint64 serial = 1; Call call = 2; }} {protobuf_fields(cases)} }}"
        )
        encode = translated.kafka.protobuf(file, "Value")
        rows = read_both_sides(encode, cases, shape, output_schema_message_full_name="Value")
        # JSON may be spelt in many ways.
        for row in rows:
            row.update({name: json.loads(row[name]) for name in row if name.startswith("json_")})
        assert rows == [meant(cases)] * 2

    return check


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


def test_googles_dates_and_times(translated, read_both_sides):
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

    assert read_both_sides(translated.kafka.protobuf(file, "Value"), cases) == [meant(cases)] * 2
