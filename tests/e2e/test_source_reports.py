"""ALTER, SHOW, DESCRIBE and TEST on real sources."""

import pyarrow as pa


def checks(db, catalog):
    return [(check, ok) for check, ok, _ in db.rows(f"TEST CATALOG {catalog}")]


def test_alter_keeps_the_options_that_it_does_not_list(db, topic, table_over):
    topic.send([b"not JSON", b'{"n": 1}'])
    table = table_over(topic, "(n INT)", value_decode_mode="json")
    name = table.removeprefix("bus=>")

    db.run(f"ALTER TABLE {table} WITH (error_handling_policy = 'drop_record')")

    assert db.column(f"SELECT n FROM {table}") == [1]
    assert [row for row in db.rows("SHOW KAFKA TABLES bus") if row[2] == name] == [
        (
            "default",
            "public",
            name,
            "bus",
            topic.name,
            "",
            "LATEST_SCHEMA",
            "DROP_RECORD",
            "COMPOUND",
            "",
        )
    ]
    assert (
        "cannot be changed"
        in db.failure(f"ALTER TABLE {table} WITH (key_decode_mode = 'string')").message
    )
    assert "invalid topic name" in db.failure(f"ALTER TABLE {table} WITH (topic = 'a b')").message

    ((_, definition),) = db.rows(f"SHOW CREATE TABLE {table}")
    db.run(f"DROP TABLE {table}", definition)
    assert db.column(f"SELECT n FROM {table}") == [1]


def test_an_iceberg_table_is_listed_from_its_refresh_until_it_is_dropped_here(db, lake, ns):
    lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    listed = f"SELECT name FROM system.iceberg_tables WHERE name LIKE '{ns}.%'"
    assert db.column(listed) == []

    db.run(f"REFRESH lake=>{ns}.t")
    lake.catalog.drop_table(f"{ns}.t")
    assert db.column(listed) == [f"{ns}.t"]

    db.run(f"DROP TABLE lake=>{ns}.t")
    assert db.column(listed) == []


def test_each_service_of_a_kafka_catalog_is_tested_by_itself(db, kafka, name, dead_address):
    db.run(kafka.catalog_sql(name))
    assert checks(db, name) == [("brokers", True), ("schema_registry", True)]

    db.run(f"ALTER KAFKA CATALOG {name} WITH (initial_brokers = '{dead_address}')")
    assert checks(db, name) == [("brokers", False), ("schema_registry", True)]

    db.run(
        f"ALTER KAFKA CATALOG {name} WITH (initial_brokers = '{kafka.brokers}', "
        f"schema_registry_url = 'http://{dead_address}')"
    )
    assert checks(db, name) == [("brokers", True), ("schema_registry", False)]


def test_an_iceberg_catalog_is_tested_apart_from_its_storage(db, lake, name, dead_address):
    db.run(lake.storage_sql(name, secret_access_key="wrong"), lake.catalog_sql(name, name))
    assert checks(db, name)[:3] == [("endpoint", True), ("login", True), ("list", True)]

    db.run(f"ALTER ICEBERG CATALOG {name} STORAGE {name} WITH (uri = 'http://{dead_address}')")
    assert checks(db, name) == [
        ("endpoint", False),
        ("login", None),
        ("list", None),
        ("scope", None),
    ]
