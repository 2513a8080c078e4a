"""Records from Confluent's JSON Schema serializer read back as the values that were written."""

import json
from datetime import UTC, date, datetime, time

import pyarrow as pa
import pytest

from support.kafka import PREFIX_BYTES, json_object


@pytest.fixture
def round_trip(db, topic, table_over):
    def run(schema, records, references=()):
        topic.send(map(topic.json_schema(schema, references), records))
        return db.records(f"SELECT * FROM {table_over(topic)} ORDER BY _offset")

    return run


def test_primitive_types(db, topic, table_over):
    written = pa.table(
        {
            "string": ["", 'gås "\N{SWAN}"\n'],
            "integer": [-(2**63), 2**63 - 1],
            "number": [5e-324, 0.1],
            "boolean": [False, True],
        }
    )
    schema = json_object(**{kind: kind for kind in written.column_names})
    topic.send(map(topic.json_schema(schema), written.to_pylist()))

    read = db.arrow(f"SELECT * FROM {table_over(topic)} ORDER BY _offset")

    assert read.schema.types == written.schema.types
    assert read.to_pylist() == written.to_pylist()


def test_formats_of_dates_and_times(round_trip):
    record = {"date-time": "2024-02-29T01:00:00.5+02:00", "date": "1969-12-31", "time": "23:59:58"}
    schema = json_object(**{name: {"type": "string", "format": name} for name in record})

    assert round_trip(schema, [record]) == [
        {
            "date-time": datetime(2024, 2, 28, 23, 0, 0, 500_000, tzinfo=UTC),
            "date": date(1969, 12, 31),
            "time": time(23, 59, 58),
        }
    ]


def test_each_way_to_allow_null(round_trip):
    schema = json_object(
        listed=["null", "integer"],
        one_of={"oneOf": [{"type": "null"}, {"type": "integer"}]},
        absent="integer",
    )
    full = {"listed": 1, "one_of": 2, "absent": 3}

    rows = round_trip(schema, [full, {"listed": None, "one_of": None, "undeclared": [{}]}])

    assert rows == [full, dict.fromkeys(full)]


def test_objects_arrays_maps_and_enums_nest(round_trip):
    item = json_object(sku="string", size={"type": "string", "enum": ["S", "L"]})
    schema = json_object(
        items={"type": "array", "items": item},
        stock={"type": "object", "additionalProperties": {"type": "integer"}},
        buyer=json_object(home=json_object(city="string")),
    )
    records = [
        {
            "items": [{"sku": "a", "size": "L"}],
            "stock": {"a": 1, "b": 0},
            "buyer": {"home": {"city": "Oslo"}},
        },
        {"items": [], "stock": {}, "buyer": {"home": {"city": ""}}},
    ]

    assert round_trip(schema, records) == records


def test_references_within_a_schema_and_to_another(kafka, round_trip):
    city = kafka.reference("city.json", json.dumps(json_object(name="string")), "JSON")
    schema = {
        **json_object(old={"$ref": "#/definitions/home"}, born={"$ref": "city.json"}),
        "definitions": {"home": json_object(city={"$ref": "city.json"})},
    }
    record = {"old": {"city": {"name": "Oslo"}}, "born": {"name": "Bergen"}}

    assert round_trip(schema, [record], [city]) == [record]


def test_a_value_of_another_type_is_a_bad_record(db, topic, table_over):
    good = topic.json_schema(json_object(id="integer", legs="integer"))({"id": 1, "legs": 2})
    topic.send([good, good[:PREFIX_BYTES] + b'{"id": 2, "legs": "two"}'])

    failure = db.failure(f"SELECT id FROM {table_over(topic)}")

    assert (failure.code, failure.lacks("legs", "offset 1")) == ("DATA_LOSS", [])
