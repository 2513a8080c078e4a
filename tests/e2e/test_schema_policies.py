"""The options that say how a subject is read, in each of the three formats."""

import json

import pytest

from support.common import unique
from support.kafka import FORMATS, PREFIX_BYTES, avro_record, json_object
from support.proto_file import ProtoFile

pytestmark = pytest.mark.parametrize("kind", FORMATS)

NESTED = {
    "avro": avro_record("M", id="long", home=["null", avro_record("H", city="string", zip="int")]),
    "protobuf": """message M {
        message H { string city = 1; int32 zip = 2; }
        int64 id = 1; H home = 2;
    }""",
    "json schema": json_object(id="integer", home=json_object(city="string", zip="integer")),
}
RECURSIVE = {
    "avro": avro_record("M", id="int", successor=["null", "M"]),
    "protobuf": "message M { int32 id = 1; M successor = 2; }",
    "json schema": json_object(id="integer", successor={"$ref": "#"}),
}


def encoder(topic, kind, schemas):
    if kind == "protobuf":
        return topic.protobuf(ProtoFile(schemas[kind]), "M")
    return (topic.avro if kind == "avro" else topic.json_schema)(schemas[kind])


def create_sql(topic, more=""):
    return f"CREATE TABLE bus=>{unique('t')} WITH (topic = '{topic.name}'{more})"


def test_latest_reads_every_record_as_the_newest_version(db, topic, table_over, kind):
    topic.send([topic.flat(kind, id="long", dropped="string")({"id": 1, "dropped": "x"})])
    topic.send([topic.flat(kind, id="long")({"id": 2})])

    assert db.records(f"SELECT * FROM {table_over(topic)} ORDER BY id") == [{"id": 1}, {"id": 2}]


def test_schema_id_merges_the_versions_that_refresh_found(db, topic, table_over, kind):
    topic.send([topic.flat(kind, id="long", old="string")({"id": 1, "old": "a"})])
    topic.send([topic.flat(kind, page="string", id="long")({"id": 2, "page": "/"})])
    table = table_over(topic, schema_lookup_policy="schema_id")
    topic.send([topic.flat(kind, id="long", later="long")({"id": 3, "later": 7})])
    query = f"SELECT * FROM {table} ORDER BY id"
    rows = [
        {"id": 1, "old": "a", "page": None},
        {"id": 2, "old": None, "page": "/"},
        {"id": 3, "old": None, "page": None},
    ]
    assert db.records(query) == rows

    db.run(f"REFRESH {table}")

    assert db.records(query) == [{**row, "later": 7 if row["id"] == 3 else None} for row in rows]


def test_versions_that_cannot_be_merged_fail_the_refresh(db, topic, table_over, kind):
    topic.send([topic.flat(kind, id="long", home="long")({"id": 1, "home": 5})])
    table = table_over(topic, schema_lookup_policy="SCHEMA_ID")
    encoder(topic, kind, NESTED)({"id": 2, "home": {"city": "Oslo", "zip": 1}})

    assert db.failure(f"REFRESH {table}").lacks("home") == []
    assert db.records(f"SELECT * FROM {table}") == [{"id": 1, "home": 5}]


def test_a_nested_record_is_a_struct_or_one_json_value(db, topic, table_over, kind):
    home = {"city": 'Tromsø "N"', "zip": 9008}
    topic.send(map(encoder(topic, kind, NESTED), [{"id": 1, "home": home}, {"id": 2}]))
    compound, as_json = table_over(topic), table_over(topic, struct_mapping_policy="JSON")

    assert db.column(f"SELECT home FROM {compound} ORDER BY id") == [home, None]
    (_, text), absent = db.rows(f"SELECT * FROM {as_json} ORDER BY id")
    assert (json.loads(text), absent) == (home, (2, None))
    assert db.column(f"SELECT id FROM {as_json} WHERE home ->> 'zip' = '9008'") == [1]


def test_a_recursive_schema_can_be_read_only_as_json(db, topic, table_over, kind):
    chain = {"id": 1, "successor": {"id": 2, "successor": {"id": 3}}}
    topic.send([encoder(topic, kind, RECURSIVE)(chain)])

    failure = db.failure(create_sql(topic))
    table = table_over(topic, struct_mapping_policy="JSON")

    assert (failure.code, failure.lacks("successor", "JSON")) == ("INVALID_ARGUMENT", [])
    assert db.rows(f"""
        SELECT id, successor ->> 'id', successor -> 'successor' ->> 'id',
               successor -> 'successor' ->> 'successor'
        FROM {table}""") == [(1, "2", "3", None)]


def test_values_with_no_prefix_by_another_topics_subject(db, create_topic, table_over, kind):
    source, bare = create_topic(), create_topic()
    value = source.flat(kind, id="long", page="string")({"id": 1, "page": "/"})
    message_indexes = kind == "protobuf"
    bare.send([value[PREFIX_BYTES + message_indexes :]])
    subject = f"{source.name}-value"

    table = table_over(bare, schema_subject=subject, confluent_wire_protocol="false")

    assert db.rows(f"SELECT * FROM {table}") == [(1, "/")]
    assert (
        db.failure(f"SELECT * FROM {table_over(bare, schema_subject=subject)}").code == "DATA_LOSS"
    )


def test_a_field_may_not_take_the_name_of_a_metadata_struct(db, topic, bus, kind):
    for reserved in ("redpanda", "redpanda_raw"):
        topic.flat(kind, **{reserved: "long"})({reserved: 1})

        failure = db.failure(create_sql(topic))

        assert (failure.code, failure.lacks(f'"{reserved}"')) == ("INVALID_ARGUMENT", [])
