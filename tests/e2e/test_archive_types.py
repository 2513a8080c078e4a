"""Every type reads back from history as it was written, beside the same records live."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from support.avro_types import logical
from support.kafka import FORMATS, as_json, avro_record, json_object
from support.proto_file import ProtoFile

UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
TEXT = 'gås "\N{SWAN}"\0'
NANOS = 1_709_208_000_123_456_789


def debezium(base, name):
    return {"type": base, "connect.name": f"io.debezium.{name}"}


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


def listed(items):
    return {"type": "array", "items": items}


# By column: its type, what is written, and what that means if it differs.
AVRO = {
    "flag": ("boolean", True),
    "small": ("int", -(2**31)),
    "large": ("long", 2**63 - 1),
    "single": ("float", float("-inf")),
    "wide": ("double", 5e-324),
    "word": ("string", TEXT),
    "raw": ("bytes", b"\x00\xff"),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B"),
    "three": ({"type": "fixed", "name": "Three", "size": 3}, b"abc"),
    "born": (logical("int", "date"), date(1969, 12, 31)),
    "time_ms": (logical("int", "time-millis"), time(23, 59, 59, 999_000)),
    "time_us": (logical("long", "time-micros"), time(0, 0, 0, 1)),
    "stamp_ms": (
        logical("long", "timestamp-millis"),
        -1,
        datetime(1969, 12, 31, 23, 59, 59, 999_000),
    ),
    "stamp_us": (logical("long", "local-timestamp-micros"), 1, datetime(1970, 1, 1, 0, 0, 0, 1)),
    "stamp_ns": (logical("long", "timestamp-nanos"), NANOS),
    "price": (decimal(38, 2), Decimal("-" + "9" * 36 + ".99")),
    "debt": (decimal(60, 10), Decimal("-" + "9" * 50 + ".0000000001")),
    "uuid": (logical("string", "uuid"), UUID),
    "took": (
        logical("fixed", "duration", name="Took", size=12),
        b"".join(part.to_bytes(4, "little") for part in (14, 40, 90_000_001)),
        pa.MonthDayNano([14, 40, 90_000_001_000_000]),
    ),
    "either": (
        avro_record("Either", v=["long", "string"]),
        {"v": "seven"},
        {"v": {"long": None, "string": "seven"}},
    ),
    "grid": (listed(listed(["null", "int"])), [[1, None], []]),
    "lines": (
        listed(
            ["null", avro_record("Line", at=logical("long", "timestamp-nanos"), sum=decimal(50, 1))]
        ),
        [{"at": -NANOS, "sum": Decimal("0.1")}, None],
    ),
    "labels": ({"type": "map", "values": ["null", listed("string")]}, {"a": ["b"], "": None}),
    "hollow": (avro_record("Hollow", inner=["null", "int"]), {"inner": None}),
    "bare": (avro_record("Bare"), {}, "{}"),
}
DEBEZIUM = {
    "day": (debezium("int", "time.Date"), -1, date(1969, 12, 31)),
    "micro_time": (debezium("long", "time.MicroTime"), 1, time(0, 0, 0, 1)),
    "nano_time": (debezium("long", "time.NanoTime"), 86_399_999_999_999),
    "nano_stamp": (debezium("long", "time.NanoTimestamp"), NANOS),
    "zoned": (
        debezium("string", "time.ZonedTimestamp"),
        "2024-02-29T13:00:00.25+01:00",
        datetime(2024, 2, 29, 12, 0, 0, 250_000, tzinfo=UTC),
    ),
    "took": (debezium("long", "time.NanoDuration"), -1001, pa.MonthDayNano([0, 0, -1001])),
    "uuid": (debezium("string", "data.Uuid"), UUID),
    "free": (
        {
            **avro_record("VariableScaleDecimal", scale="int", value="bytes"),
            "connect.name": "io.debezium.data.VariableScaleDecimal",
        },
        {"scale": 30, "value": b"\xff"},
        Decimal("-1e-30"),
    ),
}
PROTOBUF = {
    "flag": ("optional bool", False),
    "small": ("optional sint32", -(2**31)),
    "large": ("optional sfixed64", -(2**63)),
    "count": ("optional uint32", 2**32 - 1),
    "huge": ("optional uint64", 2**64 - 1),
    "single": ("optional float", -1.5),
    "wide": ("optional double", 0.1),
    "word": ("optional string", TEXT),
    "raw": ("optional bytes", b""),
    "size": ("optional Size", "LARGE"),
    "inner": (
        "Inner",
        {"serials": [0, 2**64 - 1], "by_serial": {2**63: "a"}, "by_flag": {True: 2**63}},
    ),
    "seen": ("google.protobuf.Timestamp", {"seconds": -1}, datetime(1969, 12, 31, 23, 59, 59)),
    "took": (
        "google.protobuf.Duration",
        {"seconds": -90, "nanos": -1},
        pa.MonthDayNano([0, 0, -90_000_000_001]),
    ),
    "legs": ("google.protobuf.UInt64Value", {"value": 2**63}, 2**63),
    "extra": ("google.protobuf.Struct", {"ok": True}, '{"ok":true}'),
}
JSON_SCHEMA = {
    "word": ({"type": "string"}, TEXT),
    "large": ({"type": "integer"}, -(2**63)),
    "wide": ({"type": "number"}, 0.1),
    "flag": ({"type": "boolean"}, False),
    "instant": (
        {"type": "string", "format": "date-time"},
        "1970-01-01T01:00:00+02:00",
        datetime(1969, 12, 31, 23, tzinfo=UTC),
    ),
    "born": ({"type": "string", "format": "date"}, "0001-01-01", date.min),
    "alarm": ({"type": "string", "format": "time"}, "23:59:58", time(23, 59, 58)),
    "uuid": ({"type": "string", "format": "uuid"}, UUID),
    "items": (listed(json_object(sku="string")), [{"sku": "a"}]),
    "stock": ({"type": "object", "additionalProperties": {"type": "integer"}}, {"a": 1}),
    "anything": ({}, [1], "[1]"),
}
DECLARED = {
    "tiny": ("TINYINT", -128),
    "short": ("SMALLINT", 2**15 - 1),
    "natural": ("INT UNSIGNED", 2**32 - 1),
    "huge": ("BIGINT UNSIGNED", 2**64 - 1),
    "price": ("NUMERIC(9, 2)", "-1.25", Decimal("-1.25")),
    "raw": ("BYTEA", "AP8=", b"\x00\xff"),
    "fine": ("TIMESTAMP(9)", "2024-02-29 12:00:00.123456789", NANOS),
    "coarse": ("TIMESTAMP(0)", "2024-02-29 12:00:00", datetime(2024, 2, 29, 12)),
    "took": ("INTERVAL", "-1 month 2 days 3 seconds", pa.MonthDayNano([-1, 2, 3 * 10**9])),
    "sizes": ("SMALLINT[]", [1, None]),
}
INFERRED = {
    "Mixed Case": (None, 1),
    "mixed case": (None, 0.5),
    "x.y": (None, True),
    "a": (None, {"b": "nested", "c": [{"d": [1]}]}),
    "value": (None, TEXT),
}


def in_avro(topic, types):
    return topic.avro(avro_record("R", **{name: ["null", kind] for name, kind in types.items()}))


def in_protobuf(topic, types):
    imports = (
        f'import "google/protobuf/{name}.proto";'
        for name in ("duration", "struct", "timestamp", "wrappers")
    )
    fields = (f"{kind} {name} = {n};" for n, (name, kind) in enumerate(types.items(), 1))
    file = ProtoFile(f"""{" ".join(imports)}
        message M {{
          enum Size {{ SMALL = 0; LARGE = 1; }}
          message Inner {{
            repeated fixed64 serials = 1; map<uint64, string> by_serial = 2;
            map<bool, uint64> by_flag = 3;
          }}
          {" ".join(fields)}
        }}""")
    return topic.protobuf(file, "M")


def in_json_schema(topic, types):
    return topic.json_schema(json_object(**types))


def in_json(_topic, _types):
    return lambda record: as_json(record)[0]


@pytest.mark.parametrize(
    ("columns", "encoder"),
    [
        pytest.param(AVRO, in_avro, id="avro"),
        pytest.param(DEBEZIUM, in_avro, id="debezium"),
        pytest.param(PROTOBUF, in_protobuf, id="protobuf"),
        pytest.param(JSON_SCHEMA, in_json_schema, id="json schema"),
        pytest.param(DECLARED, in_json, id="declared json"),
        pytest.param(INFERRED, in_json, id="inferred json"),
    ],
)
def test_values_nulls_and_tombstones(db, link, topic, columns, encoder):
    types = {name: kind for name, (kind, *_) in columns.items()}
    encode = encoder(topic, types)
    values = [
        encode({name: written for name, (_, written, *_) in columns.items()}),
        encode({}),
        None,
    ]
    topic.send(values)
    declared = ", ".join(f'"{name}" {kind}' for name, kind in types.items())
    table = link.table(
        topic,
        f"({declared})" if columns is DECLARED else "",
        value_decode_mode="json" if encoder is in_json else None,
    )
    select = f"SELECT *, _tombstone FROM {table} ORDER BY _offset"
    before = db.arrow(select).schema
    db.run("SET timezone = 'Asia/Tokyo'")

    assert table.move() == 3
    topic.send(values)

    db.run("RESET timezone")
    read = db.arrow(select)
    assert read.schema == before
    assert read["_tombstone"].to_pylist() == [False, False, True] * 2
    for name, (*_, meant) in columns.items():
        assert read[name] == pa.chunked_array([[meant, None, None] * 2], read[name].type), name
    assert table.history().scan().to_arrow().num_rows == 3


def test_a_column_that_is_always_null(link, topic):
    topic.send([topic.avro(avro_record("R", id="int", none="null"))({"id": 1, "none": None})])
    table = link.table(topic)
    table.move()

    assert table.records() == [{"id": 1, "none": None}]


def test_numbers_that_are_stored_as_text_are_still_compared_as_numbers(db, link, topic):
    serials = [9, 10, 2**64 - 1]
    topic.send(
        map(
            topic.protobuf(ProtoFile("message M { uint64 id = 1; }"), "M"),
            ({"id": n} for n in serials),
        )
    )
    table = link.table(topic)
    table.move()

    assert db.column(f"SELECT id FROM {table} WHERE id > 9 ORDER BY id") == serials[1:]
    assert db.rows(f"SELECT min(id), max(id) FROM {table}") == [(9, 2**64 - 1)]
    assert sorted(map(int, table.archived_ids())) == serials


def test_a_tombstone_differs_from_a_record_of_nulls_in_every_filter(db, link, topic):
    topic.send([b"{}", None, b'{"id": 1}'])
    table = link.id_table(topic)
    table.move()

    assert db.column(f"SELECT _offset FROM {table} WHERE _tombstone") == [1]
    assert db.column(f"SELECT _offset FROM {table} WHERE NOT _tombstone ORDER BY 1") == [0, 2]


@pytest.mark.parametrize(
    ("mode", "meant"), [("binary", b"a\xff"), ("string", "a\ufffd")], ids=["binary", "string"]
)
def test_keys_headers_and_the_brokers_times(link, create_topic, mode, meant):
    topic = create_topic(config={"message.timestamp.type": "LogAppendTime"})
    topic.send([b"{}"], key=b"a\xff", headers=[("via", b"a\xff"), ("via", None)])
    topic.send([b"{}"])
    times = [
        datetime.fromtimestamp(message.timestamp()[1] / 1000, UTC) for message in topic.consume()
    ]
    table = link.id_table(topic, key_decode_mode=mode, header_value_type=mode)
    table.move()

    headers = [{"key": "via", "value": meant}, {"key": "via", "value": None}]
    positions = [
        {"partition": 0, "offset": 0, "timestamp": times[0], "key": meant, "headers": headers},
        {"partition": 0, "offset": 1, "timestamp": times[1], "key": None, "headers": []},
    ]
    assert table.records("redpanda, _partition, _offset, _timestamp, _key, _headers") == [
        {
            "redpanda": {**position, "timestamp_type": 1},
            **{f"_{name}": value for name, value in position.items()},
        }
        for position in positions
    ]


@pytest.mark.parametrize("kind", [*FORMATS, "json"])
def test_keys_are_stored_as_bytes_and_decoded_when_read(db, link, topic, kind):
    keys = [{"shop": "north", "n": 1}, {"shop": "south", "n": 2}]
    if kind == "json":
        mode, written = kind, as_json(*keys)
    else:
        encode = topic.flat(kind, key=True, shop="string", n="long")
        mode, written = "schema_id_prefix", list(map(encode, keys))
    topic.send_each({"key": key, "value": b"{}"} for key in [*written, None])
    table = link.id_table(topic, key_decode_mode=mode)
    table.move()

    assert table.records("_key") == [{"_key": key} for key in [*keys, None]]
    assert db.column(f"SELECT _offset FROM {table} WHERE (_key).shop = 'south'") == [1]
    stored = table.history().scan().to_arrow()["redpanda"].to_pylist()
    assert {row["key"] for row in stored} == {*written, None}


def test_a_bad_key_under_fill_null_stays_null_in_history(link, topic):
    good = topic.flat("avro", key=True, n="long")({"n": 1})
    topic.send_each({"key": key, "value": b'{"id": 7}'} for key in (good, b"junk"))
    table = link.id_table(
        topic, key_decode_mode="schema_id_prefix", error_handling_policy="FILL_NULL"
    )
    table.move()

    assert table.records("_key, id") == [{"_key": {"n": 1}, "id": 7}, {"_key": None, "id": None}]


def test_a_field_named_like_a_position_is_not_taken_for_it(db, link, topic):
    topic.send(as_json({"_offset": 5}, {"_offset": 0}))
    table = link.table(topic, value_decode_mode="json")
    table.move()

    assert db.column(f"SELECT (redpanda).offset FROM {table} WHERE _offset = 5") == [0]
