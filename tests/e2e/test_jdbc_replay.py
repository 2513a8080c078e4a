"""The calls of JDBC driver 19.0, replayed with Arrow Java's Flight client of that version."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from support.flight import read_schema
from support.jdbc_replay import ReplayedJdbc


@pytest.fixture
def driver(replay_jvm, skein):
    with ReplayedJdbc(replay_jvm, skein.url) as driver:
        yield driver


def test_updates_and_queries(driver, name):
    assert driver.execute(f"CREATE TABLE {name} (id INT, name TEXT)") == 0
    assert driver.execute(f"INSERT INTO {name} VALUES (1, 'goose'), (2, NULL)") == 2

    birds = driver.execute(f"SELECT * FROM {name} ORDER BY id")

    assert birds.to_pydict() == {"id": [1, 2], "name": ["goose", None]}
    assert driver.execute(f"SELECT * FROM {name} WHERE false").schema == birds.schema


def test_a_batch_and_a_search_with_parameters_of_the_advertised_types(driver, name):
    noon = datetime(2024, 5, 1, 12, 0, 0, 123000, UTC)
    row = (7, "gås", Decimal("2.50"), date(2024, 2, 29), time(12, 34, 56), noon)
    driver.execute(
        f"CREATE TABLE {name} (a INT, b TEXT, c NUMERIC(9, 2), d DATE, e TIME, f TIMESTAMPTZ)"
    )

    assert driver.execute(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?, ?)", row, [None] * 6) == 2

    found = driver.execute(f"SELECT * FROM {name} WHERE a = ? AND f = ?", (7, noon))
    assert [tuple(record.values()) for record in found.to_pylist()] == [row]


def test_its_user_agent_gets_signed_numbers_and_text_intervals_but_keeps_zones(driver):
    result = driver.execute("SELECT CAST(1 AS INT UNSIGNED), INTERVAL '1 day', now()::TIMESTAMPTZ")

    number, interval, instant = result.schema.types
    assert (number, interval, instant.tz) == (pa.int64(), pa.string(), "UTC")


def test_the_catalog_is_sent_again_and_again_without_undoing_the_schema(driver, name):
    driver.execute(f"CREATE SCHEMA {name}")
    driver.execute(f"CREATE TABLE {name}.only_here AS SELECT 1 AS id")
    assert driver.set_session_options(catalog="default") == {}
    driver.execute(f"SET search_path = {name}")

    assert driver.set_session_options(catalog="default") == {}

    assert driver.execute("SELECT id FROM only_here").to_pydict() == {"id": [1]}
    assert driver.close_session() == "CLOSED"


def test_dbeaver_expands_the_tree_and_reads_a_page_of_a_large_topic(
    db, driver, large_topic, table_over
):
    table = table_over(large_topic, value_decode_mode="string").removeprefix("bus=>")

    assert 508 in driver.read("CommandGetSqlInfo")["info_name"].to_pylist()
    assert "bus" in driver.read("CommandGetCatalogs")["catalog_name"].to_pylist()
    schemas = driver.read("CommandGetDbSchemas", {1: "bus", 2: "%"})
    assert schemas["db_schema_name"].to_pylist() == ["public"]
    (listed,) = driver.read("CommandGetTables", {1: "bus", 3: table, 5: True}).to_pylist()
    assert read_schema(listed["table_schema"]).names == ["value"]
    for keys in ("CommandGetPrimaryKeys", "CommandGetImportedKeys", "CommandGetExportedKeys"):
        assert driver.read(keys, {1: "bus", 2: "public", 3: table}).num_rows == 0

    info = driver.query(driver.prepare(f'SELECT * FROM "bus"."public"."{table}"').handle)
    page = driver.fetch(info, enough_rows=200).read_all()

    assert page["value"][:200].to_pylist() == ["goose" * 200] * 200
    db.wait_until_all_is_freed()
