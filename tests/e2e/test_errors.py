"""Each error names its cause, has the right gRPC code, and leaves the server working."""

import time

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support.client import Failure
from support.common import PATIENCE_SECONDS, unique
from support.kafka import avro_record


@pytest.fixture(autouse=True)
def error_is_prompt_and_the_server_carries_on(db):
    started = time.monotonic()
    yield
    assert time.monotonic() - started < PATIENCE_SECONDS
    assert db.value("SELECT 6 * 7") == 42


def test_wrong_password(skein):
    with pytest.raises(dbapi.Error) as raised:
        skein.connect(password="not-the-password")

    failure = Failure.of(raised.value)
    assert failure.code == "UNAUTHENTICATED"
    assert "password" in failure.message
    assert "not-the-password" not in failure.message


@pytest.mark.parametrize(
    ("sql", "code", "cause"),
    [
        ("SELEC 1", "INVALID_ARGUMENT", "SELEC"),
        ("SELECT amuont FROM (SELECT 1 AS amount) t", "INVALID_ARGUMENT", "amuont"),
        ("CREATE KAFKA CATALOG c WITH (brokerz = 'x')", "INVALID_ARGUMENT", "brokerz"),
        ("SELECT * FROM no_such_table", "NOT_FOUND", "no_such_table"),
        ("SELECT * FROM no_such_catalog=>orders", "NOT_FOUND", "no_such_catalog"),
    ],
)
def test_mistake_in_the_sql(db, sql, code, cause):
    failure = db.failure(sql)

    assert failure.code == code
    assert cause in failure.message


@pytest.mark.parametrize("sql", ["SELECT 1\n  FROM no_such_table", "SELECT 1,\n       lenght('a')"])
def test_a_missing_name_is_pointed_at(db, sql):
    assert "at line 2, column 8" in db.failure(sql).message


def test_duplicate_table(db, name):
    db.run(f"CREATE TABLE {name} (id INT)")

    failure = db.failure(f"CREATE TABLE {name} (id INT)")

    assert failure.code == "ALREADY_EXISTS"
    assert name in failure.message


def test_duplicate_catalog(db, kafka, name):
    db.run(kafka.catalog_sql(name))

    failure = db.failure(kafka.catalog_sql(name))

    assert failure.code == "ALREADY_EXISTS"
    assert name in failure.message


def test_dead_broker(db, name, dead_address):
    failure = db.failure(
        f"CREATE KAFKA CATALOG {name} WITH (initial_brokers = '{dead_address}')",
        f"CREATE TABLE {name}=>t (id INT) WITH (topic = 't', value_decode_mode = 'json')",
    )

    assert failure.code == "UNAVAILABLE"
    assert dead_address in failure.message


def test_dead_registry(db, kafka, topic, name, dead_address):
    failure = db.failure(
        f"""CREATE KAFKA CATALOG {name} WITH (
            initial_brokers = '{kafka.brokers}', schema_registry_url = 'http://{dead_address}')""",
        f"CREATE TABLE {name}=>t WITH (topic = '{topic.name}')",
    )

    assert failure.code == "UNAVAILABLE"
    assert dead_address in failure.message


def test_dead_iceberg_catalog(db, lake_catalog, name, dead_address):
    failure = db.failure(
        f"CREATE ICEBERG CATALOG {name} STORAGE s3 WITH (uri = 'http://{dead_address}')",
        f"SELECT * FROM {name}=>crm.customers",
    )

    assert failure.code == "UNAVAILABLE"
    assert dead_address in failure.message


def test_missing_topic(db, kafka, bus, name):
    missing = unique("missing")

    failure = db.failure(f"CREATE TABLE bus=>{name} WITH (topic = '{missing}')")

    assert failure.code == "NOT_FOUND"
    assert f'topic "{missing}"' in failure.message


def test_topic_deleted_under_its_table(db, kafka, topic, table_over):
    topic.send([topic.avro(avro_record("Tick", id="long"))({"id": 1})])
    ticks = table_over(topic)
    assert db.column(f"SELECT id FROM {ticks}") == [1]
    kafka.delete_topic(topic.name)

    failure = db.failure(f"SELECT id FROM {ticks}")

    assert failure.code == "NOT_FOUND"
    assert topic.name in failure.message


def test_missing_iceberg_table(db, ns):
    failure = db.failure(f"SELECT * FROM lake=>{ns}.no_such_table")

    assert failure.code == "NOT_FOUND"
    assert "no_such_table" in failure.message


@pytest.mark.parametrize("option", ["access_key_id", "secret_access_key"])
def test_wrong_s3_key(db, lake, ns, name, option):
    lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    # Whatever the right key leaves in a cache must be of no use to the wrong one.
    assert db.column(f"SELECT id FROM lake=>{ns}.t") == [1]
    storage = unique("storage")
    db.run(lake.storage_sql(storage, **{option: "not-the-key"}), lake.catalog_sql(name, storage))

    failure = db.failure(f"SELECT id FROM {name}=>{ns}.t")

    assert failure.code == "PERMISSION_DENIED"
    assert storage in failure.message
    assert "not-the-key" not in failure.message
