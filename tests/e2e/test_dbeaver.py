"""DBeaver's calls, made through the real JDBC driver."""

from datetime import datetime

import pyarrow as pa
import pytest

from support import jdbc
from support.dbeaver import PAGE_ROWS, DBeaver
from support.jvm import JavaError
from support.kafka import avro_record

AWKWARD_NAMES = ["ORDERS", "Mixed Case", "orders.v1-eu", 'say "hi"', "select", "gås"]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture
def db(own_skein):
    with own_skein.connect() as client:
        yield client


@pytest.fixture
def dbeaver(jvm, own_skein):
    with jdbc.connect(jvm, own_skein.address) as connection:
        yield DBeaver(connection)


def test_with_no_credentials_the_first_call_says_that_they_are_missing(jvm, skein):
    connection = jdbc.connect(jvm, skein.address, user=None, password=None)

    with connection, pytest.raises(JavaError, match="no user name and password"):
        DBeaver(connection)


def test_expanding_the_connection_shows_every_catalog(db, dbeaver, kafka, lake):
    db.run(kafka.catalog_sql("bus"), lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))

    assert dbeaver.catalogs() == ["bus", "default", "lake"]


def test_every_native_name_can_be_opened_and_read(db, dbeaver):
    db.run('CREATE SCHEMA "SALES"')
    for table in AWKWARD_NAMES:
        db.run(f'CREATE TABLE "SALES".{quoted(table)} AS SELECT \'{table}\' AS "NAME"')

    assert dbeaver.schemas("default") == [
        "SALES",
        "information_schema",
        "public",
        "staging",
        "system",
    ]
    assert dbeaver.tables("default", "SALES") == sorted(AWKWARD_NAMES)
    for table in AWKWARD_NAMES:
        assert dbeaver.columns("default", "SALES", table) == ["NAME"]
        assert dbeaver.keys("default", "SALES", table) == []
        assert dbeaver.view("default", "SALES", table, order_by="NAME") == [(table,)]
        assert dbeaver.count("default", "SALES", table) == 1


@pytest.mark.parametrize("schema", ["information_schema", "system"])
def test_every_system_table_can_be_opened_and_read(dbeaver, schema):
    tables = dbeaver.tables("default", schema)

    assert tables
    for table in tables:
        width = len(dbeaver.columns("default", schema, table))
        assert all(len(row) == width for row in dbeaver.view("default", schema, table))


@pytest.mark.usefixtures("reader")
def test_a_topic_with_timestamps_can_be_opened_and_read(db, dbeaver, kafka, topic):
    instant = {"type": "long", "logicalType": "timestamp-millis"}
    encode = topic.avro(avro_record("Order", id="int", placed=instant))
    topic.send([encode({"id": 7, "placed": 1_714_564_800_123})])
    db.run(
        kafka.catalog_sql("bus"),
        f"CREATE TABLE bus=>\"orders.v1-eu\" WITH (topic = '{topic.name}')",
    )

    assert dbeaver.schemas("bus") == ["public"]
    assert "orders.v1-eu" in dbeaver.tables("bus", "public")
    assert dbeaver.columns("bus", "public", "orders.v1-eu") == ["id", "placed"]
    assert dbeaver.view("bus", "public", "orders.v1-eu") == [
        (7, datetime(2024, 5, 1, 12, 0, 0, 123000))
    ]


def test_an_iceberg_table_can_be_opened_and_read(db, dbeaver, lake, ns):
    lake.write_table(f"{ns}.customers", pa.table({"ID": [2, 1], "name": ["Bo", "Ann"]}))
    db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))

    assert ns in dbeaver.schemas("lake")
    assert dbeaver.tables("lake", ns) == ["customers"]
    assert dbeaver.columns("lake", ns, "customers") == ["ID", "name"]
    assert dbeaver.keys("lake", ns, "customers") == []
    assert dbeaver.view("lake", ns, "customers", order_by="ID") == [(1, "Ann"), (2, "Bo")]


def test_nested_namespaces_fold_into_one_schema_name(db, dbeaver, disk_catalog):
    db.run(
        "CREATE NAMESPACE disk=>emea.north",
        "CREATE TABLE disk=>emea.north.shops (id INT)",
        "INSERT INTO disk=>emea.north.shops VALUES (1)",
    )

    assert dbeaver.schemas("disk") == ["emea", "emea.north"]
    assert dbeaver.tables("disk", "emea.north") == ["shops"]
    assert dbeaver.view("disk", "emea.north", "shops") == [(1,)]


@pytest.mark.usefixtures("reader")
def test_one_page_of_a_large_topic_is_read_and_the_scan_stops(db, dbeaver, kafka, large_topic):
    db.run(
        kafka.catalog_sql("bus"),
        f"CREATE TABLE bus=>log WITH (topic = '{large_topic.name}', value_decode_mode = 'string')",
    )

    page = dbeaver.view("bus", "public", "log")

    assert page == [("goose" * 200,)] * PAGE_ROWS
    db.wait_until_all_is_freed()


@pytest.mark.usefixtures("reader")
def test_scrolling_meets_the_rows_of_a_topic_in_the_same_order(db, dbeaver, kafka, create_topic):
    """To scroll, it runs the query again and skips the rows that it has shown."""
    topic = create_topic(partitions=4)
    for partition in range(4):
        topic.send([f"{partition}:{offset:02}".encode() for offset in range(60)], partition)
    db.run(
        kafka.catalog_sql("bus"),
        f"CREATE TABLE bus=>log WITH (topic = '{topic.name}', value_decode_mode = 'string')",
    )
    rows = [(f"{partition}:{offset:02}",) for partition in range(4) for offset in range(60)]

    for _ in range(3):
        assert dbeaver.view("bus", "public", "log") == rows[:PAGE_ROWS]
