"""Values that Skein has no equal of read as documented, or are an error that names the column."""

import math
from datetime import date, datetime

import pytest

from support.pushdown import both_ways, column_both_ways

# The fixture, the declaration, and the value as the database prints it.
UNREADABLE = [
    ("pg", "date", "infinity"),
    ("pg", "date", "-infinity"),
    ("pg", "timestamp", "-infinity"),
    ("pg", "timestamp", "294276-12-31 00:00:00"),
    ("pg", "timestamptz", "infinity"),
    ("pg", "interval", "infinity"),
    ("pg", "interval", "3000000:00:00"),
    ("pg", "numeric(9, 2)", "NaN"),
    ("pg", "numeric", "Infinity"),
    ("pg", "numeric", f"1{'0' * 18}"),
    ("pg", "numeric", f"0.{'0' * 20}1"),
    ("pg", "time", "24:00:00"),
    ("pg", "integer[]", "{{1,2},{3,4}}"),
    ("pg", "date[]", "{infinity}"),
    ("maria", "TIME", "-01:00:00"),
    ("maria", "TIME", "24:00:00"),
    ("maria", "DATE", "2023-02-30"),
    ("maria", "DATETIME", "2023-04-31 00:00:00"),
    ("lite", "INTEGER", "goose"),
    ("lite", "INTEGER", "1.5"),
    ("lite", "REAL", "goose"),
    ("lite", "DECIMAL(9, 2)", "0.125"),
    ("lite", "DECIMAL(3, 2)", "10"),
    ("lite", "BOOLEAN", "goose"),
    ("lite", "DATE", "soon"),
    ("lite", "DATE", "2023-02-30"),
    ("lite", "TIME", "25:00:00"),
    ("lite", "DATETIME", "9999-12-31 00:00:00"),
]


@pytest.fixture(scope="module")
def maria(maria):
    maria.run("SET sql_mode = 'ALLOW_INVALID_DATES'")
    return maria


def table_of(database, declaration, *values):
    return database.create_table(f"id INT, oddity {declaration}", enumerate(values))


@pytest.mark.parametrize(("database", "declaration", "text"), UNREADABLE, indirect=["database"])
def test_a_value_with_no_equal_is_an_error_unless_declared_as_text(
    module_db, remote_table, database, declaration, text
):
    table = table_of(database, declaration, text)

    failure = module_db.failure(f"SELECT * FROM {database[table]}")

    assert failure.code not in {"INTERNAL", "UNAVAILABLE"}
    assert not failure.lacks("oddity")
    assert module_db.column(f"SELECT id FROM {database[table]}") == [0]
    as_text = remote_table(database, table, "(oddity TEXT)")
    assert module_db.column(f"SELECT oddity FROM {as_text}") == [text]


def test_a_value_that_is_not_fetched_is_ordered_by_the_database(module_db, pg):
    dates = pg[table_of(pg, "date", "-infinity", "2024-01-01", "infinity")]
    numbers = pg[table_of(pg, "numeric", "1", "NaN")]

    assert module_db.column(f"SELECT id FROM {dates} WHERE oddity > DATE '2030-01-01'") == [2]
    assert module_db.column(f"SELECT id FROM {numbers} WHERE oddity > 5") == [1]


@pytest.mark.parametrize("declaration", ["real", "double precision"])
def test_nan_and_infinite_floats_are_themselves(module_db, pg, declaration):
    table = pg[table_of(pg, declaration, math.nan, math.inf, -math.inf, 1.0)]

    values = module_db.column(f"SELECT oddity FROM {table} ORDER BY id")

    assert repr(values) == "[nan, inf, -inf, 1.0]"
    assert column_both_ways(module_db, f"SELECT id FROM {table} WHERE oddity > 1 ORDER BY 1") == [
        0,
        1,
    ]
    top = f"SELECT id FROM {table} ORDER BY oddity LIMIT 9"
    assert column_both_ways(module_db, top) == [2, 3, 1, 0]


@pytest.mark.parametrize(
    ("declaration", "zeros"),
    [
        ("DATE", ["0000-00-00", "2024-00-15", "2024-01-00"]),
        ("DATE NOT NULL", ["0000-00-00", "2024-00-15", "2024-01-00"]),
        ("DATETIME NOT NULL", ["0000-00-00 00:00:00", "2024-00-15 10:00:00"]),
        ("TIMESTAMP NULL", ["0000-00-00 00:00:00"]),
    ],
)
def test_mysqls_zero_dates_are_null_wherever_they_are_used(
    module_db, maria, remote_table, declaration, zeros
):
    remote = table_of(maria, declaration, "2024-06-01", *zeros)
    nulls = list(range(1, len(zeros) + 1))

    def ask(query):
        return column_both_ways(module_db, query.format(maria[remote]))

    real, *others = ask("SELECT oddity FROM {} ORDER BY id")
    assert (str(real)[:10], others) == ("2024-06-01", [None] * len(zeros))
    assert ask("SELECT id FROM {} WHERE oddity IS NULL ORDER BY id") == nulls
    assert ask("SELECT id FROM {} WHERE oddity IS NOT NULL") == [0]
    assert ask("SELECT id FROM {} WHERE oddity < DATE '2030-01-01'") == [0]
    assert ask("SELECT id FROM {} WHERE NOT (oddity > DATE '2030-01-01')") == [0]
    assert ask("SELECT id FROM {} ORDER BY oddity LIMIT 1") == [0]
    assert ask("SELECT count(oddity) FROM {}") == [1]
    assert ask("SELECT min(oddity) FROM {}") == [real]
    assert ask("SELECT DISTINCT oddity FROM {} ORDER BY 1") == [real, None]
    assert ask("SELECT a.id FROM {0} a JOIN {0} b USING (oddity)") == [0]
    as_text = remote_table(maria, remote, "(id INT, oddity TEXT)")
    assert module_db.column(f"SELECT oddity FROM {as_text} WHERE id > 0 ORDER BY id") == zeros


def test_a_number_among_sqlites_text_is_its_digits(module_db, lite):
    table = lite[table_of(lite, "", "9", 10, 1.5, "goose")]

    def ask(query):
        return column_both_ways(module_db, query.format(table))

    assert ask("SELECT oddity FROM {} ORDER BY oddity LIMIT 9") == ["1.5", "10", "9", "goose"]
    assert ask("SELECT id FROM {} WHERE oddity = '10'") == [1]
    assert ask("SELECT id FROM {} WHERE oddity = '10.0'") == []


def test_an_integer_among_sqlites_doubles_must_equal_one(module_db, lite):
    exact, inexact = (lite[table_of(lite, "", 0.5, n)] for n in (2**53, 2**53 + 1))

    assert module_db.column(f"SELECT oddity FROM {exact} ORDER BY id") == [0.5, 2.0**53]
    assert not module_db.failure(f"SELECT oddity FROM {inexact}").lacks("oddity")


@pytest.mark.parametrize(
    ("declaration", "spellings", "constant", "value"),
    [
        ("DATE", ["1970-01-03", 172800, 2440589.5], "DATE", date(1970, 1, 3)),
        (
            "DATETIME",
            [
                *("1970-01-03 06:00:00", "1970-01-03T06:00", "1970-01-03 06:00:00.000Z"),
                *("1970-01-03 08:00:00+02:00", "1970-01-02T23:00:00-07:00", 194400, 2440589.75),
            ],
            "TIMESTAMP",
            datetime(1970, 1, 3, 6),
        ),
    ],
    ids=["date", "timestamp"],
)
def test_sqlites_spellings_of_one_moment_are_one_value(
    module_db, lite, declaration, spellings, constant, value
):
    table, count = lite[table_of(lite, declaration, *spellings)], len(spellings)

    assert module_db.column(f"SELECT oddity FROM {table}") == [value] * count
    assert both_ways(module_db, f"SELECT oddity, count(*) FROM {table} GROUP BY 1") == [
        (value, count)
    ]
    for operator, expected in [("=", count), ("<", 0), (">", 0)]:
        query = f"SELECT count(*) FROM {table} WHERE oddity {operator} {constant} '{value}'"
        assert both_ways(module_db, query) == [(expected,)]


@pytest.mark.parametrize("sql", ["x'ff'", "CAST(x'ff' AS TEXT)"], ids=["blob", "bad UTF-8"])
def test_bytes_in_a_sqlite_text_column_are_an_error(module_db, lite, sql):
    table = table_of(lite, "TEXT")
    lite.run(f"INSERT INTO {table} VALUES (0, {sql})")
    assert not module_db.failure(f"SELECT * FROM {lite[table]}").lacks("oddity")


def test_a_stray_value_beyond_sqlites_sample_is_an_error(module_db, lite):
    table = lite[table_of(lite, "", *range(1000), "goose")]
    assert not module_db.failure(f"SELECT * FROM {table}").lacks("oddity")
    # SQLite itself would add the word as 0.
    assert not module_db.failure(f"SELECT sum(oddity) FROM {table}").lacks("oddity")
