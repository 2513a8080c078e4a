"""Protobuf messages from Confluent's serializer read back as the values that were written."""

import json
from datetime import datetime

import pyarrow as pa
import pytest

from support.kafka import PREFIX_BYTES
from support.proto_file import ProtoFile

INT32, INT64 = [-(2**31), 2**31 - 1], [-(2**63), 2**63 - 1]
SCALARS = {
    "bool": (pa.bool_(), [False, True]),
    "float": (pa.float32(), [-1.5, float("inf")]),
    "double": (pa.float64(), [5e-324, 0.1]),
    "string": (pa.string(), ["", "gås \N{SWAN}"]),
    "bytes": (pa.binary(), [b"", b"\x00\xff"]),
    **dict.fromkeys(["int32", "sint32", "sfixed32"], (pa.int32(), INT32)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], (pa.int64(), INT64)),
    **dict.fromkeys(["uint32", "fixed32"], (pa.int64(), [0, 2**32 - 1])),
    **dict.fromkeys(["uint64", "fixed64"], (pa.uint64(), [0, 2**64 - 1])),
}
SEVERAL = ProtoFile("""
    package zoo;
    message Goose { string honk = 1; }
    message Swan { int32 hisses = 1; message Cygnet { double weight = 1; } }""")


@pytest.fixture
def round_trip(db, topic, table_over):
    """Writes messages named `M`, and returns the rows."""

    def run(file, *messages, **options):
        topic.send(map(topic.protobuf(file, "M"), messages))
        return db.records(f"SELECT * FROM {table_over(topic, **options)} ORDER BY _offset")

    return run


@pytest.mark.parametrize("as_text", [True, False], ids=["as text", "as a descriptor"])
def test_scalar_types(db, topic, table_over, as_text):
    fields = (f"{kind} a_{kind} = {number};" for number, kind in enumerate(SCALARS, 1))
    encode = topic.protobuf(ProtoFile(f"message M {{ {' '.join(fields)} }}"), "M", as_text=as_text)
    written = pa.table({f"a_{kind}": pa.array(rows, to) for kind, (to, rows) in SCALARS.items()})
    topic.send(map(encode, written.to_pylist()))

    read = db.arrow(f"SELECT * FROM {table_over(topic)} ORDER BY _offset")

    assert read.schema.types == written.schema.types
    assert read.to_pylist() == written.to_pylist()


def test_an_absent_field_is_null_only_if_it_has_presence(round_trip):
    file = ProtoFile("""
        enum Suit { CLUBS = 0; HEARTS = 1; }
        message M {
          message Inner { int32 n = 1; }
          int32 plain = 1; string word = 2; Suit suit = 3; repeated int32 list = 4;
          optional int32 chosen = 5; Inner inner = 6;
        }""")
    defaults = {"plain": 0, "word": "", "suit": "CLUBS", "list": []}

    assert round_trip(file, {}, {"chosen": 0, "inner": {}}) == [
        {**defaults, "chosen": None, "inner": None},
        {**defaults, "chosen": 0, "inner": {"n": 0}},
    ]


def test_proto2(round_trip):
    file = ProtoFile(
        "message M { required int32 id = 1; optional string note = 2; repeated sint32 steps = 3; }",
        syntax="proto2",
    )

    assert round_trip(file, {"id": 1, "steps": [-1, 2]}, {"id": 2, "note": ""}) == [
        {"id": 1, "note": None, "steps": [-1, 2]},
        {"id": 2, "note": "", "steps": []},
    ]


def test_each_member_of_a_oneof_is_a_column(round_trip):
    file = ProtoFile("message M { oneof paid { string card = 1; int64 cash = 2; } }")

    assert round_trip(file, {"card": "visa"}, {"cash": 0}, {}) == [
        {"card": "visa", "cash": None},
        {"card": None, "cash": 0},
        {"card": None, "cash": None},
    ]


def test_messages_lists_maps_and_enums_nest(db, topic, table_over):
    file = ProtoFile("""
        message M {
          enum Size { SMALL = 0; LARGE = 1; }
          message Item { string sku = 1; repeated Size sizes = 2; }
          repeated Item items = 1; map<string, Item> spares = 2; map<int32, string> notes = 3;
          int32 id = 4;
        }""")
    item = {"sku": "a", "sizes": ["LARGE", "SMALL"]}
    records = [
        {"items": [item, item], "spares": {"x": item}, "notes": {0: "", -7: "late"}, "id": 1},
        {"items": [], "spares": {}, "notes": {}, "id": 2},
    ]
    topic.send(map(topic.protobuf(file, "M"), records))
    table = table_over(topic)

    assert db.records(f"SELECT * FROM {table} ORDER BY id") == records
    assert db.column(f"SELECT id FROM {table} ORDER BY id") == [1, 2]


def test_well_known_types_need_no_reference(round_trip):
    file = ProtoFile("""
        import "google/protobuf/duration.proto";
        import "google/protobuf/struct.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        message M {
          google.protobuf.Timestamp seen = 1; google.protobuf.Duration took = 2;
          google.protobuf.Int64Value legs = 3; google.protobuf.Struct extra = 4;
        }""")
    extra = {"tags": ["a", None, 1.5], "inner": {"ok": True}}
    message = {
        "seen": {"seconds": -1, "nanos": 250_000_000},
        "took": {"seconds": 90, "nanos": 5000},
        "legs": {"value": 0},
        "extra": extra,
    }

    full, empty = round_trip(file, message, {})

    assert full["seen"] == datetime(1969, 12, 31, 23, 59, 59, 250_000)
    assert full["took"] == pa.MonthDayNano([0, 0, 90_000_005_000])
    assert full["legs"] == 0
    assert json.loads(full["extra"]) == extra
    assert empty == dict.fromkeys(message)


@pytest.mark.parametrize("as_text", [True, False], ids=["as text", "as a descriptor"])
def test_references_are_followed_through_other_references(db, topic, table_over, name, as_text):
    city = ProtoFile("package geo; message City { string name = 1; }", name=f"{name}/city.proto")
    home = ProtoFile("message Home { geo.City city = 1; }", city, name=f"{name}/home.proto")
    file = ProtoFile("message M { Home home = 1; geo.City born = 2; }", home, city)
    record = {"home": {"city": {"name": "Oslo"}}, "born": {"name": "Bergen"}}
    topic.send([topic.protobuf(file, "M", as_text=as_text)(record)])

    assert db.records(f"SELECT * FROM {table_over(topic)}") == [record]


@pytest.fixture(scope="module")
def zoo(create_shared_topic):
    topic = create_shared_topic()
    messages = {"Goose": {"honk": "loud"}, "Swan": {"hisses": 2}, "Swan.Cygnet": {"weight": 0.5}}
    values = [topic.protobuf(SEVERAL, f"zoo.{name}")(fields) for name, fields in messages.items()]
    assert [value[PREFIX_BYTES] for value in values] == [0, 2, 4], "each form of message indexes"
    topic.send(values)
    return topic


@pytest.mark.parametrize(
    ("message", "row"),
    [("Goose", {"honk": "loud"}), ("Swan", {"hisses": 2}), ("Swan.Cygnet", {"weight": 0.5})],
)
def test_a_table_reads_one_message_and_the_others_are_bad(db, zoo, table_over, message, row):
    table = table_over(
        zoo, output_schema_message_full_name=f"zoo.{message}", error_handling_policy="DROP_RECORD"
    )

    assert db.records(f"SELECT * FROM {table}") == [row]


def test_a_schema_with_several_messages_needs_the_name_of_one(db, zoo, bus, name):
    create = f"CREATE TABLE bus=>{name} WITH (topic = '{zoo.name}'"

    unnamed = db.failure(f"{create})")
    misnamed = db.failure(f"{create}, output_schema_message_full_name = 'zoo.Duck')")

    assert unnamed.lacks("output_schema_message_full_name") == []
    assert misnamed.lacks("zoo.Duck") == []


def test_a_field_is_known_by_its_number_across_versions(db, topic, table_over):
    old = ProtoFile("message M { int32 id = 1; string dropped = 2; string page = 3; }")
    new = ProtoFile("message M { string path = 3; int64 id = 1; int32 added = 4; }")
    topic.send([topic.protobuf(old, "M")({"id": -1, "dropped": "x", "page": "/"})])
    topic.send([topic.protobuf(new, "M")({"id": 2**40, "path": "/buy", "added": 7})])

    assert db.records(f"SELECT * FROM {table_over(topic)} ORDER BY id") == [
        {"path": "/", "id": -1, "added": 0},
        {"path": "/buy", "id": 2**40, "added": 7},
    ]
