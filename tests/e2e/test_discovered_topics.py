"""Topics that are read with no CREATE TABLE, and options that last for one query."""

from datetime import UTC, datetime

import pytest

from support.flight import read_schema
from support.kafka import FORMATS, as_json, avro_record
from support.proto_file import ProtoFile

METADATA = ["_timestamp", "_partition", "_offset", "_key", "_headers", "_tombstone"]


@pytest.fixture(scope="module")
def pings(create_shared_topic):
    """An Avro record, a bad one and another Avro record."""
    topic = create_shared_topic(prefix="Van.pings-v1")
    encode = topic.flat("avro", id="long")
    topic.send([encode({"id": 1}), b"junk", encode({"id": 3})], key=b"k")
    return topic


def values_of(db, table):
    rows = db.records(f"SELECT * FROM {table} ORDER BY _offset")
    return [{name: row[name] for name in row if name not in METADATA} for row in rows]


def test_star_shows_the_fields_and_the_metadata(db, discovered, create_topic):
    topic = create_topic(partitions=2)
    records = [{"value": b'{"id": 7}', "headers": [("via", b"a")]}, {"value": None}]
    topic.send_each(({**each, "key": b"k", "timestamp": 1500} for each in records), partition=1)

    first, tombstone = db.records(f"SELECT * FROM {discovered}=>{topic.name} ORDER BY _offset")

    assert sorted(first) == sorted(["id", *METADATA])
    assert first["_timestamp"] == datetime(1970, 1, 1, 0, 0, 1, 500_000, tzinfo=UTC)
    assert [header["key"] for header in first["_headers"]] == ["via"]
    assert [
        (row["id"], row["_partition"], row["_offset"], row["_key"], row["_tombstone"])
        for row in (first, tombstone)
    ] == [(7, 1, 0, "k", False), (None, 1, 1, "k", True)]


@pytest.mark.parametrize("kind", FORMATS)
def test_values_and_keys_are_read_by_their_subjects(db, discovered, topic, kind):
    key = topic.flat(kind, key=True, shop="string")({"shop": "north"})
    topic.send([topic.flat(kind, id="long")({"id": 1})], key=key)

    assert db.rows(f"SELECT id, _key FROM {discovered}=>{topic.name}") == [(1, {"shop": "north"})]


@pytest.mark.parametrize(
    ("written", "values", "key"),
    [
        (b'{"id": 1}', {"id": 1}, {"id": 1}),
        ("gås".encode(), {"value": "gås"}, "gås"),
        (b"\x00\xff", {"value": b"\x00\xff"}, b"\x00\xff"),
    ],
    ids=["JSON", "text", "bytes"],
)
def test_with_no_subject_the_records_decide(db, discovered, topic, written, values, key):
    topic.send([written], key=written)
    table = f"{discovered}=>{topic.name}"

    assert values_of(db, table) == [values]
    assert db.value(f"SELECT _key FROM {table}") == key


def test_an_old_key_unlike_the_sample_fails_only_what_uses_keys(db, discovered, topic):
    topic.send([b"old"], key=b"plain")
    topic.send([b"new"] * 1100, key=b'{"id": 1}')
    table = f"{discovered}=>{topic.name}"
    dropping = f"{table} WITH (error_handling_policy = 'DROP_RECORD')"

    assert db.value(f"SELECT count(*) FROM {dropping}") == 1101
    assert db.failure(f"SELECT _key FROM {dropping}").lacks("offset 0 ", "key_decode_mode") == []


def test_keys_are_bytes_when_the_sample_has_none(db, discovered, topic):
    topic.send([b"old"], key=b"\x80")
    topic.send([b"new"] * 1100)

    assert db.value(f"SELECT _key FROM {discovered}=>{topic.name} WHERE _offset = 0") == b"\x80"


def test_the_shape_is_found_afresh_for_each_statement(db, discovered, topic):
    table = f"{discovered}=>{topic.name}"
    assert values_of(db, table) == []

    topic.send(as_json({"id": 1}))
    assert values_of(db, table) == [{"id": 1}]

    topic.send(as_json({"id": 2, "note": "late"}))
    assert values_of(db, table) == [{"id": 1, "note": None}, {"id": 2, "note": "late"}]


def test_a_new_version_of_a_subject_needs_no_refresh(db, discovered, topic):
    table = f"{discovered}=>{topic.name}"
    topic.send([topic.flat("protobuf", id="long")({"id": 1})])
    assert values_of(db, table) == [{"id": 1}]

    topic.send([topic.flat("protobuf", id="long", note="string")({"id": 2, "note": "late"})])

    assert values_of(db, table) == [{"id": 1, "note": None}, {"id": 2, "note": "late"}]


def test_schemas_that_would_need_an_option_need_none(db, discovered, create_topic):
    several, recursive = create_topic(), create_topic()
    file = ProtoFile("message Goose { string honk = 1; } message Swan { int32 hisses = 1; }")
    several.send([several.protobuf(file, "Swan")({"hisses": 2})])
    encode = recursive.avro(avro_record("Node", id="int", successor=["null", "Node"]))
    recursive.send([encode({"id": 1, "successor": {"id": 2, "successor": None}})])

    assert values_of(db, f"{discovered}=>{several.name}") == [{"hisses": 2}]
    assert db.value(f"SELECT successor ->> 'id' FROM {discovered}=>{recursive.name}") == "2"


def test_a_field_keeps_a_name_that_metadata_would_have(db, discovered, topic):
    topic.send(as_json({"_offset": "mine"}))

    (row,) = db.records(f"SELECT *, (redpanda).offset AS real FROM {discovered}=>{topic.name}")

    assert (row["_offset"], row["real"]) == ("mine", 0)


def test_each_spelling_of_a_name(db, discovered, pings):
    db.run(f"ATTACH CATALOG {discovered} AS b")

    for catalog in (
        f"{discovered}=>",
        f"public.{discovered}=>",
        f"{discovered}.public.",
        "b.public.",
    ):
        assert db.column(f'SELECT id FROM {catalog}"{pings.name}" WHERE _offset = 2') == [3]


def test_a_topic_that_is_not_there_is_not_created(db, kafka, discovered, name):
    failure = db.failure(f"SELECT * FROM {discovered}=>{name}")

    assert (failure.code, failure.lacks(name)) == ("NOT_FOUND", [])
    assert name not in kafka.topic_names()


def test_topics_are_listed_with_their_columns(db, wire, discovered, pings):
    listed = [table for _, _, table, _ in db.rows(f"SHOW TABLES FROM {discovered}")]
    (found,) = wire.read("CommandGetTables", {1: discovered, 3: pings.name, 5: True}).to_pylist()
    described = db.records(f'DESCRIBE TABLE {discovered}=>"{pings.name}"')

    assert pings.name in listed
    assert "__consumer_offsets" not in listed
    assert sorted(read_schema(found["table_schema"]).names) == sorted(["id", *METADATA])
    assert {"id", *METADATA} <= {column["name"] for column in described}


def test_a_created_table_wins_until_it_is_dropped(db, discovered, topic, pings):
    topic.send(as_json({"found": True}))
    table = f"{discovered}=>{topic.name}"

    db.run(f"CREATE TABLE {table} WITH (topic = '{pings.name}')")
    assert db.records(f"SELECT * FROM {table} WHERE _offset = 0") == [{"id": 1}]
    assert [row[2] for row in db.rows(f"SHOW TABLES FROM {discovered}")].count(topic.name) == 1

    db.run(f"DROP TABLE {table}")
    assert values_of(db, table) == [{"found": True}]
    assert db.failure(f"DROP TABLE {table}").lacks(topic.name) == []
    assert values_of(db, table) == [{"found": True}]


def test_discovery_can_be_turned_off(db, discovered, pings):
    db.run(f"ALTER KAFKA CATALOG {discovered} WITH (discover_topics = 'false')")

    assert db.rows(f"SHOW TABLES FROM {discovered}") == []
    assert db.failure(f'SELECT * FROM {discovered}=>"{pings.name}"').code == "NOT_FOUND"


def test_a_view_and_a_copy_of_a_discovered_topic(db, discovered, pings, name):
    lenient = f"{discovered}=>\"{pings.name}\" WITH (error_handling_policy = 'DROP_RECORD')"

    db.run(f"CREATE VIEW {name} AS SELECT id FROM {lenient}")
    db.run(f"CREATE TABLE {name}_copy AS SELECT * FROM {lenient}")

    assert db.column(f"SELECT id FROM {name} ORDER BY id") == [1, 3]
    assert db.rows(f"SELECT id, _offset FROM {name}_copy ORDER BY id") == [(1, 0), (3, 2)]
    db.run(f"DROP VIEW {name}")


@pytest.mark.usefixtures("reader")
def test_grants_apply_to_topics_by_name(team, kafka, pings, topic, name):
    team.admin.run(kafka.catalog_sql("bus", discover_topics="true"))
    ada = team.member("SELECT ON EXTERNAL SOURCE bus => 'Van.*'")
    granted = f"bus=>\"{pings.name}\" WITH (error_handling_policy = 'DROP_RECORD')"

    assert ada.column(f"SELECT id FROM {granted} ORDER BY id") == [1, 3]
    assert ada.is_denied(f"SELECT * FROM bus=>{topic.name}")
    assert ada.is_denied(f"SELECT * FROM bus=>{name}"), "a missing topic looks the same"
    listed = [table for _, _, table, _ in ada.rows("SHOW TABLES FROM bus")]
    assert pings.name in listed
    assert topic.name not in listed
    assert team.member().is_denied(f"SELECT * FROM {granted}")


@pytest.mark.usefixtures("reader")
def test_a_grant_does_not_reach_a_topic_that_differs_in_case(team, kafka, create_topic):
    hidden = create_topic(prefix="Payroll")
    hidden.send([b"salaries"])
    team.admin.run(kafka.catalog_sql("bus", discover_topics="true"))
    ada = team.member("SELECT ON EXTERNAL SOURCE bus => 'payroll*'")

    assert team.admin.column(f"SELECT value FROM bus=>{hidden.name}") == ["salaries"]
    assert ada.failure(f"SELECT value FROM bus=>{hidden.name}").code in {
        "PERMISSION_DENIED",
        "NOT_FOUND",
    }


class TestOptionsForOneQuery:
    @pytest.fixture(params=["created", "discovered"])
    def table(self, request, pings, discovered, table_over):
        return table_over(pings) if request.param == "created" else f'{discovered}=>"{pings.name}"'

    def test_they_hold_for_one_mention_of_the_table(self, db, table):
        assert db.rows(f"""
            SELECT filled._offset, dropped.id, (filled.redpanda_raw).value
            FROM {table} WITH (error_handling_policy = 'FILL_NULL') AS filled
            LEFT JOIN {table} WITH (error_handling_policy = 'drop_record') dropped
              ON filled._offset = dropped._offset
            ORDER BY 1""") == [(0, 1, None), (1, None, b"junk"), (2, 3, None)]
        assert db.failure(f"SELECT id FROM {table}").code == "DATA_LOSS"

    def test_they_can_change_the_columns(self, db, table, pings):
        raw = f"{table} WITH (value_decode_mode = 'binary', key_decode_mode = 'string')"

        rows = db.rows(f"SELECT value, _key FROM {raw} ORDER BY _offset")

        assert rows == [(message.value(), "k") for message in pings.consume()]

    @pytest.mark.parametrize(
        "option", ["topic", "initial_brokers", "error_handling_policy", "typo"]
    )
    def test_only_decoding_options_with_good_values_are_taken(self, db, table, option):
        failure = db.failure(f"SELECT * FROM {table} WITH ({option} = 'other')")

        assert (failure.code, failure.lacks(option)) == ("INVALID_ARGUMENT", [])


def test_a_native_table_takes_no_options(db, birds):
    failure = db.failure(f"SELECT * FROM {birds} WITH (error_handling_policy = 'FILL_NULL')")

    assert failure.lacks(birds) == []
