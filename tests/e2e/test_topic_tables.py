"""CREATE, ALTER, REFRESH and DROP of Kafka catalogs and their tables."""

import pytest

from support.kafka import options_sql
from support.proto_file import ProtoFile


@pytest.fixture(scope="module")
def ticks(create_shared_topic):
    topic = create_shared_topic()
    key = topic.flat("avro", key=True, shop="string")({"shop": "north"})
    topic.send([topic.flat("avro", id="long")({"id": 1})], key=key)
    return topic


@pytest.mark.parametrize(
    ("options", "blamed"),
    [
        ({"topic": None}, "topic"),
        ({"schema_subjekt": "s"}, "schema_subjekt"),
        ({"schema_subject": "no-such-subject"}, "no-such-subject"),
        ({"schema_lookup_policy": "OLDEST"}, "schema_lookup_policy"),
        ({"error_handling_policy": "IGNORE"}, "error_handling_policy"),
        ({"struct_mapping_policy": "FLATTEN"}, "FLATTEN"),
        ({"struct_mapping_policy": "VARIANT"}, "VARIANT"),
        ({"confluent_wire_protocol": "perhaps"}, "confluent_wire_protocol"),
        (
            {"schema_lookup_policy": "SCHEMA_ID", "confluent_wire_protocol": "false"},
            "confluent_wire_protocol",
        ),
        ({"key_decode_mode": "avro"}, "key_decode_mode"),
        ({"key_schema_subject": "s"}, "key_schema_subject"),
        ({"key_schema_message_full_name": "M"}, "key_schema_message_full_name"),
        (
            {"key_decode_mode": "schema_id_prefix", "key_confluent_wire_protocol": "true"},
            "key_confluent_wire_protocol",
        ),
        ({"key_decode_mode": "schema_latest", "key_schema_subject": "no-such-key"}, "no-such-key"),
        ({"header_value_type": "json"}, "header_value_type"),
        ({"max_time_disorder": "soon"}, "max_time_disorder"),
        ({"max_time_disorder": "-1 second"}, "max_time_disorder"),
    ],
    ids=str,
)
def test_a_table_option_that_is_wrong_is_named(db, ticks, bus, name, options, blamed):
    options = options_sql({"topic": ticks.name, "header_value_type": "binary", **options})

    failure = db.failure(f"CREATE TABLE bus=>{name} {options}")

    assert failure.lacks(blamed) == []
    assert db.failure(f"SELECT * FROM bus=>{name}").code == "NOT_FOUND"


@pytest.mark.parametrize(
    "option",
    [
        {"initial_brokers": "no port"},
        {"schema_registry_url": "not a URL"},
        {"pandaproxy_url": "not a URL"},
        {"connection_timeout": "soon"},
        {"discover_topics": "perhaps"},
    ],
    ids=str,
)
def test_a_catalog_option_that_is_wrong_is_named(db, kafka, name, option):
    failure = db.failure(kafka.catalog_sql(name, **option))

    assert (failure.code, failure.lacks(*option)) == ("INVALID_ARGUMENT", [])


def test_a_list_of_brokers_debug_contexts_and_a_proxy(
    db, kafka, ticks, create_catalog, table_over, dead_address
):
    catalog = create_catalog(
        initial_brokers=f"{dead_address}, {kafka.brokers}",
        pandaproxy_url=f"http://{dead_address}",
        rd_kafka_debug="broker,fetch",
    )

    assert db.column(f"SELECT id FROM {table_over(ticks, catalog=catalog)}") == [1]


def test_only_tables_that_use_a_registry_need_one(db, ticks, create_catalog, table_over):
    catalog = create_catalog(schema_registry_url=None)

    failure = db.failure(f"CREATE TABLE {catalog}=>t WITH (topic = '{ticks.name}')")

    assert failure.lacks("schema_registry_url") == []
    raw = table_over(ticks, catalog=catalog, value_decode_mode="binary")
    assert db.column(f"SELECT value FROM {raw}") == [ticks.consume()[0].value()]


def test_a_catalog_with_tables_cannot_be_dropped_and_a_topic_outlives_its_table(
    db, ticks, create_catalog, table_over
):
    catalog = create_catalog()
    table = table_over(ticks, catalog=catalog)
    assert db.failure(f"DROP KAFKA CATALOG {catalog}").lacks(catalog, "table") == []

    db.run(f"DROP TABLE {table}", f"DROP TABLE IF EXISTS {table}")
    db.run(f"ALTER TABLE IF EXISTS {table} WITH (error_handling_policy = 'FAIL')")
    assert db.failure(f"REFRESH {table}").code == "NOT_FOUND"
    db.run(f"DROP REDPANDA CATALOG {catalog}")

    assert len(ticks.consume()) == 1


def test_if_not_exists_keeps_the_table_that_is_there(db, ticks, table_over):
    table = table_over(ticks)
    again = f"{table} WITH (topic = '{ticks.name}', value_decode_mode = 'binary')"

    assert db.failure(f"CREATE TABLE {again}").code == "ALREADY_EXISTS"
    db.run(f"CREATE TABLE IF NOT EXISTS {again}")
    assert db.records(f"SELECT * FROM {table}") == [{"id": 1}]


def test_a_topic_table_is_read_only_and_has_no_past(db, ticks, table_over):
    table = table_over(ticks)

    for sql in (
        f"INSERT INTO {table} VALUES (2)",
        f"UPDATE {table} SET id = 2",
        f"DELETE FROM {table}",
        f"ALTER TABLE {table} ADD COLUMN n INT",
        f"ALTER TABLE {table} WITH (header_value_type = 'string')",
        f"SELECT * FROM {table} AT (VERSION => 1)",
    ):
        assert db.failure(sql).code != "INTERNAL", sql

    assert db.records(f"SELECT * FROM {table}") == [{"id": 1}]


def test_alter_does_not_refresh(db, topic, table_over):
    topic.send([topic.flat("avro", id="long", old="long")({"id": 1, "old": 5})])
    topic.send([topic.flat("avro", id="long")({"id": 2})])
    table = table_over(topic)
    query = f"SELECT * FROM {table} ORDER BY id"

    db.run(f"ALTER TABLE {table} WITH (schema_lookup_policy = 'SCHEMA_ID')")
    assert db.rows(query) == [(1,), (2,)]

    db.run(f"REFRESH {table}")
    assert db.rows(query) == [(1, 5), (2, None)]


@pytest.mark.usefixtures("reader")
def test_every_option_survives_a_listing_and_a_restart(own_skein, kafka, topic):
    file = ProtoFile("message A { int32 a = 1; } message B { A inner = 1; }")
    key = topic.protobuf(file, "B", key=True)({"inner": {"a": 1}})
    topic.send([topic.protobuf(file, "B")({"inner": {"a": 2}}), b"junk"], key=key)
    options = {
        "topic": topic.name,
        "schema_subject": f"{topic.name}-value",
        "schema_lookup_policy": "SCHEMA_ID",
        "error_handling_policy": "DROP_RECORD",
        "struct_mapping_policy": "JSON",
        "output_schema_message_full_name": "B",
        "key_decode_mode": "schema_latest",
        "key_confluent_wire_protocol": "true",
        "key_schema_message_full_name": "B",
        "max_time_disorder": "1 minute",
    }
    query = """SELECT "inner" ->> 'a', (_key)."inner" ->> 'a' FROM bus=>t"""
    with own_skein.connect() as db:
        db.run(kafka.catalog_sql("bus"), f"CREATE TABLE bus=>t {options_sql(options)}")

    own_skein.restart()

    with own_skein.connect() as db:
        assert db.rows(query) == [("2", "1")]
        (listed,) = db.rows("SELECT * FROM system.kafka_sources")
        assert listed[5:] == (f"{topic.name}-value", "RECORD_SCHEMA_ID", "DROP_RECORD", "JSON", "B")
        ((_, definition),) = db.rows("SHOW CREATE TABLE bus=>t")
        db.run("DROP TABLE bus=>t", definition)
        assert db.rows(query) == [("2", "1")]
