"""Listings are cheap, agree with each other, and outlive any one source."""

import socket
import time

import pyarrow as pa
import pytest

from support.flight import FlightSql, read_schema
from support.relay import Relay
from support.skein import ADMIN_PASSWORD, Skein


@pytest.fixture
def db(own_skein):
    with own_skein.connect() as client:
        yield client


@pytest.fixture
def wire(own_skein):
    with FlightSql(own_skein.url, "admin", ADMIN_PASSWORD) as client:
        yield client


@pytest.fixture
def silent_address():
    """A loopback port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield "{}:{}".format(*listener.getsockname())


def objects(db):
    """Every column that ADBC lists, as catalog, schema, table and column."""
    return [
        (catalog["catalog_name"], schema["db_schema_name"], table["table_name"], column)
        for catalog in db.connection.adbc_get_objects().read_all().to_pylist()
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
        for column in (each["column_name"] for each in table["table_columns"])
    ]


def table_names(wire, fields):
    return wire.read("CommandGetTables", fields)["table_name"].to_pylist()


def test_get_objects_agrees_with_information_schema(db, disk_catalog):
    db.run(
        "CREATE TABLE regions (id INT, name TEXT)",
        "CREATE TEMPORARY TABLE scratch (note TEXT)",
        "CREATE NAMESPACE disk=>emea.north",
        "CREATE TABLE disk=>emea.north.shops (id INT)",
    )

    listed = objects(db)

    assert [column for column in listed if column[1] not in {"information_schema", "system"}] == [
        ("default", "public", "regions", "id"),
        ("default", "public", "regions", "name"),
        ("default", "temp", "scratch", "note"),
        ("disk", "emea.north", "shops", "id"),
    ]
    table = "table_catalog, table_schema, table_name"
    columns = db.rows(f"SELECT {table}, column_name FROM information_schema.columns")
    tables = db.rows(f"SELECT {table} FROM information_schema.tables")
    assert sorted(columns) == sorted(listed)
    assert sorted(tables) == sorted({column[:3] for column in listed})


def test_schemas_agree_with_information_schema(db, wire, kafka, disk_catalog):
    db.run(kafka.catalog_sql("bus"), "CREATE NAMESPACE disk=>empty")

    listed = [tuple(row.values()) for row in wire.read("CommandGetDbSchemas").to_pylist()]

    assert {("bus", "public"), ("default", "public"), ("disk", "empty")} <= set(listed)
    assert listed == db.rows("SELECT * FROM information_schema.schemata ORDER BY 1, 2")


def test_tables_are_filtered_by_type(db, wire):
    db.run("CREATE TABLE regions (id INT)")

    assert table_names(wire, {4: ["TABLE"]}) == ["regions"]
    assert "counters" in table_names(wire, {4: ["SYSTEM TABLE", "VIEW"]})
    assert table_names(wire, {4: ["VIEW"]}) == []


def test_a_table_is_opened_only_when_its_own_columns_are_wanted(db, wire, lake, ns):
    for table in ("wanted", "other"):
        lake.write_table(f"{ns}.{table}", pa.table({"id": [1]}))

    with Relay(lake.catalog_url.removeprefix("http://")) as catalog:
        db.run(
            lake.storage_sql("s3"),
            f"CREATE ICEBERG CATALOG lake STORAGE s3 WITH (uri = 'http://{catalog.address}')",
        )
        assert table_names(wire, {2: ns}) == ["other", "wanted"]
        db.run("SELECT * FROM information_schema.tables")
        assert b"/tables/" not in catalog.requests

        assert table_names(wire, {2: ns, 3: "wanted", 5: True}) == ["wanted"]
        assert b"/tables/wanted" in catalog.requests
        assert b"/tables/other" not in catalog.requests


def test_a_broken_table_keeps_its_name_and_spoils_no_other(db, wire, disk_catalog):
    db.run("CREATE NAMESPACE disk=>shop", "CREATE TABLE disk=>shop.broken (id INT)")
    for metadata in disk_catalog.rglob("*.metadata.json"):
        metadata.write_text("not JSON")
    db.run("CREATE TABLE disk=>shop.sound (id INT)")

    (opened,) = wire.read("CommandGetTables", {1: "disk", 5: True}).to_pylist()

    assert table_names(wire, {1: "disk"}) == ["broken", "sound"]
    assert (opened["table_name"], read_schema(opened["table_schema"]).names) == ("sound", ["id"])


def test_dead_and_silent_sources_drop_out_alone(tmp_path, lake, dead_address, silent_address):
    with Skein(tmp_path, ["--listing-timeout", "300ms"]) as skein, skein.connect() as db:
        db.run("CREATE TABLE regions (id INT)", lake.storage_sql("s3"))
        for name, address in [("dead", dead_address), ("silent", silent_address)]:
            db.run(
                f"CREATE KAFKA CATALOG {name}_bus WITH (initial_brokers = '{address}')",
                f"CREATE ICEBERG CATALOG {name}_lake STORAGE s3 WITH (uri = 'http://{address}')",
            )
        started = time.monotonic()

        listed = objects(db)
        catalogs = db.column("SELECT DISTINCT table_catalog FROM information_schema.columns")

        assert time.monotonic() - started < 20, "a request to a source has 30 seconds"
        assert ("default", "public", "regions", "id") in listed
        assert catalogs == ["default"]
