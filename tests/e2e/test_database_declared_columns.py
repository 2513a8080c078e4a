"""Declared columns of a live table are found by name and cast, before any filter sees them."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.pushdown import both_ways, column_both_ways


@pytest.fixture
def declare(remote_table, database):
    """A table whose column `v` has one type in the database, and another in Skein."""

    def create(stored, declared, *values):
        remote = database.create_table(f"id INT, v {stored}", enumerate(values))
        return remote_table(database, remote, f"(id INT, v {declared})")

    return create


def test_columns_are_found_by_name_in_any_case(module_db, database, remote_table):
    columns = f"{database.quote('Id')} INT, unused INT, name VARCHAR(9)"
    remote = database.create_table(columns, [(1, 2, "goose")])

    read = module_db.arrow(
        f"""SELECT * FROM {remote_table(database, remote, '("NAME" TEXT, id INT)')}"""
    )

    assert read.to_pylist() == [{"NAME": "goose", "id": 1}]
    assert read.schema.types == [pa.string(), pa.int32()]


def test_a_column_that_the_table_lacks_is_named(module_db, database, remote_table):
    # SQLite would take an unknown name in double quotes for a string.
    table = remote_table(database, database.create_table("id INT", [(1,)]), "(wing TEXT)")
    assert not module_db.failure(f"SELECT wing FROM {table}").lacks("wing")


def test_numbers_declared_as_text_compare_as_text(module_db, declare):
    table = declare("INT", "TEXT", 9, 10, None)

    assert column_both_ways(module_db, f"SELECT v FROM {table} ORDER BY v LIMIT 2") == ["10", "9"]
    assert column_both_ways(module_db, f"SELECT v FROM {table} WHERE v > '5'") == ["9"]
    assert column_both_ways(module_db, f"SELECT v FROM {table} WHERE v = '09'") == []


def test_text_declared_as_a_number_compares_as_one(module_db, declare):
    table = declare("VARCHAR(9)", "INT", "9", "10", "09")

    assert column_both_ways(module_db, f"SELECT v FROM {table} WHERE v > 9") == [10]
    query = f"SELECT v, count(*) FROM {table} GROUP BY v ORDER BY v"
    assert both_ways(module_db, query) == [(9, 2), (10, 1)]


@pytest.mark.parametrize(
    ("declared", "stored", "rounded"),
    [
        ("DECIMAL(9, 2)", ["17.685", "-17.685", "17.694"], ["17.69", "-17.69", "17.69"]),
        ("INT", ["2.5", "-2.5", "3.499"], ["3", "-3", "3"]),
    ],
)
def test_a_half_is_rounded_away_from_zero(module_db, declare, declared, stored, rounded):
    table = declare("DECIMAL(9, 3)", declared, *map(Decimal, stored))

    assert module_db.column(f"SELECT v FROM {table} ORDER BY id") == list(map(Decimal, rounded))
    query = f"SELECT id FROM {table} WHERE v = {rounded[0]} ORDER BY id"
    assert column_both_ways(module_db, query) == [0, 2]
    assert both_ways(module_db, f"SELECT count(DISTINCT v), sum(v) FROM {table}") == [
        (2, Decimal(rounded[0]))
    ]


@pytest.mark.parametrize("database", ["pg", "lite"], indirect=True)
def test_a_declaration_reads_a_numeric_that_the_default_cannot_hold(module_db, declare):
    table = declare("numeric", "DECIMAL(38, 2)", Decimal(2**63 - 1), Decimal("1e-30"))
    assert module_db.column(f"SELECT v FROM {table} ORDER BY id") == [2**63 - 1, 0]


@pytest.mark.parametrize(
    ("stored", "declared", "value"),
    [
        ("INT", "SMALLINT", 40_000),
        ("INT", "INT UNSIGNED", -1),
        ("DECIMAL(9, 3)", "DECIMAL(4, 2)", Decimal("99.995")),
        ("VARCHAR(9)", "DATE", "goose"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(module_db, declare, stored, declared, value):
    failure = module_db.failure(f"SELECT v FROM {declare(stored, declared, value)}")
    assert failure.code not in {"INTERNAL", "UNAVAILABLE"}
    assert not failure.lacks('"v"')


def test_a_timestamp_with_no_zone_counts_as_utc(disk_db, database, declare):
    evening, stored = datetime(2024, 7, 1, 23), database.types[pa.timestamp("us")]
    instants, days = (declare(stored, declared, evening) for declared in ("TIMESTAMPTZ", "DATE"))
    disk_db.run("SET timezone = 'Asia/Tokyo'")

    query = f"SELECT v FROM {instants} WHERE v = TIMESTAMPTZ '2024-07-02 08:00:00'"
    assert column_both_ways(disk_db, query) == [evening.replace(tzinfo=UTC)]
    query = f"SELECT v FROM {days} WHERE v = DATE '2024-07-01'"
    assert column_both_ways(disk_db, query) == [date(2024, 7, 1)]


def test_a_mysql_flag_that_is_declared_as_a_number_keeps_its_value(module_db, maria, remote_table):
    table = remote_table(maria, maria.create_table("v TINYINT(1)", [(5,)]), "(v INT)")

    assert module_db.column(f"SELECT v FROM {table} WHERE v > 1") == [5]


@pytest.mark.parametrize(
    ("own", "stored", "declared", "text"),
    [
        ("INT", 1.5, "DOUBLE", "1.5"),
        ("INT", 1.5, "DECIMAL(4, 2)", "1.50"),
        ("DATE", "2020-01-01 10:00:00", "TIMESTAMP", "2020-01-01 10:00:00"),
    ],
)
def test_a_sqlite_value_need_only_fit_the_declared_type(
    module_db, lite, remote_table, own, stored, declared, text
):
    table = remote_table(lite, lite.create_table(f"v {own}", [(stored,)]), f"(v {declared})")

    assert str(module_db.value(f"SELECT v FROM {table}")) == text


def test_a_sum_has_the_room_of_its_declared_type(module_db, database, remote_table):
    remote = database.create_table("v BIGINT", [(2**63 - 1,)] * 2)
    table = remote_table(database, remote, "(v DECIMAL(38, 0))")

    assert module_db.value(f"SELECT sum(v) FROM {table}") == 2**64 - 2
