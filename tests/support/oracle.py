"""Compares Skein's answers with DuckDB's over the rows that a table is known to hold."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from support import duck
from support.client import Client

_database = cache(duck.connect)


def answer(rows: pa.Table, query: str, zone: str = "UTC") -> list[dict[str, Any]]:
    """DuckDB's, for a query in which `{t}` stands for the rows."""
    with _database().cursor() as connection:
        connection.execute(f"SET TimeZone = '{zone}'")
        # DuckDB leaves a filter on an Arrow table to pyarrow, which orders NaN in its own way.
        connection.register("given", rows)
        connection.execute("CREATE TEMP TABLE known AS FROM given")
        result = connection.sql(query.replace("{t}", "known")).to_arrow_table()
    return list(result.to_pylist(maps_as_pydicts="strict"))


def check(
    db: Client,
    table: str,
    rows: pa.Table,
    *queries: str,
    zone: str = "UTC",
    pushdown: Sequence[str] = ("off", "on"),
) -> None:
    """Runs each query, where `{t}` stands for `table`, under each setting of `pushdown`."""
    answers = {query: _values(answer(rows, query, zone)) for query in queries}
    db.run(f"SET timezone = '{zone}'")
    for setting in pushdown:
        db.run(f"SET pushdown = {setting}")
        for query, expected in answers.items():
            found = _values(db.records(query.replace("{t}", table)))
            # NaN differs from itself, but its spelling does not.
            assert found == expected or repr(found) == repr(expected), (
                f"{query}\nwith pushdown {setting} gave {len(found)} rows, {found[:20]}"
                f"\nbut should give {len(expected)}, {expected[:20]}"
            )


def _values(records: list[dict[str, Any]]) -> list[list[Any]]:
    """The two name the columns of expressions differently."""
    return [list(record.values()) for record in records]
