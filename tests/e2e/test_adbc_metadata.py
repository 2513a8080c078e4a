"""ADBC's calls for metadata, and the commands of Flight SQL that no driver sends."""

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support.flight import read_schema
from support.skein import run_skein


def schema(**columns):
    """As FlightSql.proto writes them: a type, with or without `not null`."""
    return pa.schema(
        pa.field(name, text.removesuffix(" not null"), nullable=not text.endswith("not null"))
        for name, text in columns.items()
    )


TEXT, REQUIRED = "utf8", "utf8 not null"
TABLES = {
    "catalog_name": TEXT,
    "db_schema_name": TEXT,
    "table_name": REQUIRED,
    "table_type": REQUIRED,
}
PRIMARY_KEYS = schema(
    catalog_name=TEXT,
    db_schema_name=TEXT,
    table_name=REQUIRED,
    column_name=REQUIRED,
    key_name=TEXT,
    key_sequence="int32 not null",
)
FOREIGN_KEYS = schema(
    pk_catalog_name=TEXT,
    pk_db_schema_name=TEXT,
    pk_table_name=REQUIRED,
    pk_column_name=REQUIRED,
    fk_catalog_name=TEXT,
    fk_db_schema_name=TEXT,
    fk_table_name=REQUIRED,
    fk_column_name=REQUIRED,
    key_sequence="int32 not null",
    fk_key_name=TEXT,
    pk_key_name=TEXT,
    update_rule="uint8 not null",
    delete_rule="uint8 not null",
)


@pytest.mark.parametrize(
    ("command", "fields", "expected"),
    [
        ("GetCatalogs", {}, schema(catalog_name=REQUIRED)),
        ("GetDbSchemas", {1: "default"}, schema(catalog_name=TEXT, db_schema_name=REQUIRED)),
        ("GetTables", {1: "default"}, schema(**TABLES)),
        ("GetTables", {1: "nowhere"}, schema(**TABLES)),
        ("GetTables", {1: "default", 5: True}, schema(**TABLES, table_schema="binary not null")),
        ("GetTableTypes", {}, schema(table_type=REQUIRED)),
    ],
    ids=["catalogs", "schemas", "tables", "no tables", "tables with schemas", "table types"],
)
def test_a_listing_has_the_columns_and_nullability_of_the_spec(wire, command, fields, expected):
    assert wire.read(f"Command{command}", fields).schema == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("GetPrimaryKeys", PRIMARY_KEYS),
        ("GetImportedKeys", FOREIGN_KEYS),
        ("GetExportedKeys", FOREIGN_KEYS),
        ("GetCrossReference", FOREIGN_KEYS),
    ],
    ids=["primary", "imported", "exported", "cross reference"],
)
def test_keys_are_an_empty_result_with_the_columns_of_the_spec(wire, birds, command, expected):
    assert wire.read(f"Command{command}", {3: birds, 6: birds}) == expected.empty_table()


def test_every_type_in_xdbc_type_info_can_be_cast_to(db, wire):
    types = {row["type_name"]: row for row in wire.read("CommandGetXdbcTypeInfo").to_pylist()}

    # The numbers are those of `java.sql.Types`.
    expected = {"INT": 4, "BIGINT": -5, "TEXT": 12, "DATE": 91, "TIMESTAMP": 93}
    assert {name: types[name]["data_type"] for name in expected} == expected
    for name in types:
        assert db.value(f"SELECT CAST(NULL AS {name})") is None


def test_xdbc_type_info_can_be_asked_for_one_type(wire):
    assert set(wire.read("CommandGetXdbcTypeInfo", {1: 4})["data_type"].to_pylist()) == {4}


def test_get_schema_describes_a_statement_without_running_it(db, wire, birds):
    sql = f"SELECT * FROM {birds}"
    expected = db.arrow(sql).schema
    assert expected.types == [pa.int32(), pa.string()]

    assert wire.schema("CommandStatementQuery", {1: sql}) == expected
    assert wire.schema("CommandPreparedStatementQuery", {1: wire.prepare(sql).handle}) == expected
    assert wire.schema("CommandGetTables") == schema(**TABLES)
    wire.schema("CommandStatementQuery", {1: f"DROP TABLE {birds}"})
    with db.connection.cursor() as cursor:
        assert cursor.adbc_execute_schema(sql) == expected


def test_get_objects_reaches_columns_with_their_type_names(db, name):
    db.run(f"CREATE TABLE {name} (id BIGINT NOT NULL, price NUMERIC(9, 2))")

    objects = db.connection.adbc_get_objects(
        depth="columns", catalog_filter="default", db_schema_filter="public", table_name_filter=name
    )

    (catalog,) = objects.read_all().to_pylist()
    (public,) = catalog["catalog_db_schemas"]
    (table,) = public["db_schema_tables"]
    assert (table["table_name"], table["table_type"]) == (name, "TABLE")
    columns = [(each["column_name"], each["xdbc_type_name"]) for each in table["table_columns"]]
    assert columns == [("id", "BIGINT"), ("price", "NUMERIC")]


def test_get_table_schema(db, birds):
    expected = schema(id="int32 not null", name=TEXT)

    assert db.connection.adbc_get_table_schema(birds) == expected
    with pytest.raises(dbapi.Error, match="NOT_FOUND"):
        db.connection.adbc_get_table_schema(f"{birds}_missing")


def test_a_listed_column_names_its_table_for_both_the_spec_and_java(wire, birds):
    (table,) = wire.read("CommandGetTables", {1: "default", 3: birds, 5: True}).to_pylist()

    metadata = read_schema(table["table_schema"]).field("id").metadata
    keys = ("CATALOG_NAME", "DB_SCHEMA_NAME", "SCHEMA_NAME", "TABLE_NAME")
    names = [metadata[f"ARROW:FLIGHT:SQL:{key}".encode()].decode() for key in keys]
    assert names == ["default", "public", "public", birds]


def test_get_info_names_the_server_and_its_version(db):
    info = db.connection.adbc_get_info()

    assert info["vendor_name"] == "Skein"
    assert info["vendor_version"] in run_skein("--version").stdout.split()


def test_get_table_types(db):
    assert {"TABLE", "SYSTEM TABLE"} <= set(db.connection.adbc_get_table_types())
