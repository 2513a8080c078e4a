"""Compares Skein's answers with DuckDB's over the rows that a table is known to hold."""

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


def check(db: Client, table: str, rows: pa.Table, *queries: str, zone: str = "UTC") -> None:
    """Runs each query, where `{t}` stands for `table`, with pushdown off and then on."""
    db.run(f"SET timezone = '{zone}'")
    for query in queries:
        expected = [list(row.values()) for row in answer(rows, query, zone)]
        for pushdown in ("off", "on"):
            db.run(f"SET pushdown = {pushdown}")
            found = [list(row.values()) for row in db.records(query.replace("{t}", table))]
            # NaN differs from itself, but its spelling does not.
            assert found == expected or repr(found) == repr(expected), (
                f"{query}\nwith pushdown {pushdown} gave {len(found)} rows, {found[:20]}"
                f"\nbut should give {len(expected)}, {expected[:20]}"
            )
