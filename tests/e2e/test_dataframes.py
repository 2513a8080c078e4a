"""pandas and polars read results through the driver."""

import pandas as pd
import polars as pl

QUERY = "SELECT * FROM (VALUES (1, 'goose'), (2, 'swan')) AS birds (id, name) ORDER BY id"
EXPECTED = {"id": [1, 2], "name": ["goose", "swan"]}


def test_pandas_read_sql(db):
    assert pd.read_sql(QUERY, db.connection).to_dict("list") == EXPECTED


def test_polars_read_database(db):
    assert pl.read_database(QUERY, db.connection).to_dict(as_series=False) == EXPECTED
