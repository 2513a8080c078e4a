"""Redpanda's history with no CREATE TABLE, and with no REST catalog."""

import pyarrow as pa
import pytest

from support.common import unique
from support.redpanda import START, Record, metadata, raw

pytest_plugins = "support.redpanda_fixtures"


@pytest.fixture
def discovered_tables(redpanda, translated):
    catalogs = (
        redpanda.catalog(discover_topics="true", pandaproxy_url=url)
        for url in (redpanda.proxy.url, None)
    )
    return [f"{catalog}=>{translated.name}" for catalog in catalogs]


@pytest.mark.parametrize("keys", ["as bytes", "decoded"])
def test_a_topic_whose_schemas_are_registered(db, translated, discovered_tables, keys):
    value = translated.kafka.flat("avro", name="string")({"name": "goose"})
    key = translated.kafka.flat("avro", key=True, id="long")({"id": 7})
    shape, changes = metadata(), {}
    if keys == "decoded":
        shape, changes = metadata(key=pa.struct({"id": pa.int64()})), {"key": {"id": 7}}
    translated.enable({"name": pa.string()}, shape)
    translated.on_both_sides(Record(value, {"name": "goose"}, key, stored_metadata=changes))
    row = {"name": "goose", "_timestamp": START, "_partition": 0, "_key": {"id": 7}}

    for table in discovered_tables:
        assert db.records(f"SELECT * FROM {table} ORDER BY _offset") == [
            {**row, "_offset": offset, "_headers": [], "_tombstone": False} for offset in (0, 1)
        ]


def test_a_topic_of_text_before_and_after_it_is_emptied(db, translated, discovered_tables):
    query = "SELECT _offset, value::BYTEA, _key::BYTEA FROM {} ORDER BY 1".format
    expected = [[(0, b"honk", b"k"), (1, b"honk", b"k")]] * 2
    translated.enable()
    translated.on_both_sides(raw(b"honk", key=b"k"))
    assert [db.rows(query(table)) for table in discovered_tables] == expected

    translated.archive([])

    assert [db.rows(query(table)) for table in discovered_tables] == expected


def test_a_topic_of_json_whose_values_are_stored_whole(db, translated, discovered_tables):
    value = b'{"name": "goose"}'
    translated.enable()
    translated.on_both_sides(raw(value))

    for table in discovered_tables:
        assert db.column(f"SELECT value::BYTEA FROM {table}") == [value] * 2


def test_each_version_of_an_object_storage_catalog(db, reference, redpanda, translated):
    store, folder = reference.store, f"redpanda-iceberg-catalog/metadata/redpanda/{translated.name}"
    translated.enable()
    tables = []
    for version in range(3):
        if version:
            translated.archive([raw(b"%d" % version)])
        path = f"{folder}/v{version}.metadata.json"
        with translated.table.io.new_input(translated.table.metadata_location).open() as file:
            store.put(path, file.read())
        tables.append(unique("t"))
        db.run(
            f"""CREATE EXTERNAL TABLE {tables[-1]} STORED AS ICEBERG
            OPTIONS ('storage' '{redpanda.lake}') LOCATION '{store.url}/{path}'"""
        )

    query = 'SELECT (redpanda)."offset", from_utf8(value) FROM staging.{} ORDER BY 1'.format
    found = [db.rows(query(table)) for table in tables]
    db.run(*(f"DROP TABLE staging.{table}" for table in tables))

    assert found == [[], [(0, "1")], [(0, "1"), (1, "2")]]
