"""pandas and polars read and write through the ADBC driver."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from support.client import HEADER_OPTION

QUERY = "SELECT * FROM (VALUES (1, 'goose'), (2, 'swan')) AS birds (id, name) ORDER BY id"
EXPECTED = {"id": [1, 2], "name": ["goose", "swan"]}
NOON = datetime(2024, 5, 1, 12, 0, 0, 123456, UTC)

WRITE_MODES = pytest.mark.parametrize(
    ("if_exists", "ids"), [("append", [1, 2, 3, 4]), ("replace", [4])]
)


def test_pandas_read_sql(db):
    assert pd.read_sql(QUERY, db.connection).to_dict("list") == EXPECTED


def test_pandas_reads_a_table_by_its_name(db, birds):
    assert sorted(pd.read_sql(birds, db.connection)["id"]) == [1, 2, 3]


def test_pandas_reads_a_query_that_is_a_hard_pattern(db):
    """`read_sql` first looks for a table, with the whole query as the pattern of its name."""
    text = "%_" * 2000 + "\\"

    assert pd.read_sql(f"SELECT '{text}' AS text", db.connection)["text"][0] == text


def test_a_pandas_frame_comes_back_as_it_went(db, name):
    frame = pd.DataFrame(
        {
            "id": [1, 2],
            "name": ["goose", None],
            "weight": [3.5, None],
            "flies": [True, False],
            "seen": [NOON, None],
        }
    )

    assert frame.to_sql(name, db.connection, index=False) == 2

    read = pd.read_sql(f"SELECT * FROM {name} ORDER BY id", db.connection)
    pd.testing.assert_frame_equal(read, frame)


def test_pandas_writes_its_index_and_categories_into_a_schema(db, name):
    db.run(f"CREATE SCHEMA {name}")
    frame = pd.DataFrame({"Kind": pd.Categorical(["goose"])}, index=[7])

    frame.to_sql("Birds", db.connection, schema=name)

    assert db.rows(f'SELECT * FROM {name}."Birds"') == [("goose", 7)]


@WRITE_MODES
def test_pandas_writes_to_an_existing_table(db, birds, if_exists, ids):
    frame = pd.DataFrame({"id": [4], "name": ["duck"]})

    frame.to_sql(birds, db.connection, if_exists=if_exists, index=False)

    assert db.column(f"SELECT id FROM {birds} ORDER BY id") == ids


def test_pandas_sees_that_a_table_exists(db, birds):
    with pytest.raises(ValueError, match="already exists"):
        pd.DataFrame({"id": [4]}).to_sql(birds, db.connection, if_exists="fail")


def test_polars_read_database(db):
    assert pl.read_database(QUERY, db.connection).to_dict(as_series=False) == EXPECTED


def test_a_polars_frame_comes_back_as_it_went(db, name):
    frame = pl.DataFrame(
        {
            "id": [1, 2],
            "name": ["more than twelve bytes", None],
            "kind": pl.Series(["goose", None], dtype=pl.Categorical),
            "price": [Decimal("2.50"), None],
            "born": [date(2024, 2, 29), None],
            "seen": [NOON, None],
            "tags": [["a", None], None],
            "place": [{"x": 1, "label": "pond"}, None],
        }
    )

    assert frame.write_database(name, db.connection, engine="adbc") == 2

    read = pl.read_database(f"SELECT * FROM {name} ORDER BY id", db.connection)
    assert_frame_equal(read, frame.cast({"kind": pl.String}))


@WRITE_MODES
def test_polars_writes_to_an_existing_table(db, birds, if_exists, ids):
    frame = pl.DataFrame({"id": [4], "name": ["duck"]})

    frame.write_database(birds, db.connection, engine="adbc", if_table_exists=if_exists)

    assert db.column(f"SELECT id FROM {birds} ORDER BY id") == ids


def test_polars_reads_intervals_and_wide_decimals_as_text(skein):
    wide = "1" * 45
    types = {HEADER_OPTION + "skein-types": "text-intervals,text-wide-decimals"}

    with skein.connect(options=types) as db:
        sql = f"SELECT INTERVAL '3 days' AS gap, arrow_cast('{wide}', 'Decimal256(50, 0)') AS wide"
        assert pl.read_database(sql, db.connection).rows() == [("3 days", wide)]


def test_polars_reads_a_timestamp_in_a_session_with_an_offset_for_a_zone(db):
    db.run("SET timezone = '+05:30'")

    frame = pl.read_database(f"SELECT TIMESTAMPTZ '{NOON}' AS seen", db.connection)

    assert frame["seen"][0] == NOON
