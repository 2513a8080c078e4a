"""What a query asks of live databases, by EXPLAIN."""

import re
from typing import Any

from support.client import Client
from support.plan import total

_SQL = re.compile(r"\bsql=\[(.*?)\](?=, \w+=|$)")


def sent(db: Client, query: str) -> list[str]:
    """The SQL of each scan of a database."""
    return [sql for line in db.column(f"EXPLAIN {query}") for sql in _SQL.findall(line)]


def counted(db: Client, query: str, counter: str) -> float:
    """Runs the query, and sums a counter over its scans of databases."""
    return total(filter(_SQL.search, db.column(f"EXPLAIN ANALYZE {query}")), counter)


def fetched(db: Client, query: str) -> float:
    """How many rows the databases send for the query."""
    return counted(db, query, "output_rows")


def both_ways(db: Client, query: str) -> list[tuple[Any, ...]]:
    """The rows of a query, which must be the same with pushdown off and on. Leaves it on."""
    db.count("SET pushdown = off")
    try:
        off = db.rows(query)
    finally:
        db.count("SET pushdown = on")
    on = db.rows(query)
    assert on == off, f"{query}\nsent {sent(db, query)}\nand gave {on[:20]}\nbut off {off[:20]}"
    return on


def column_both_ways(db: Client, query: str) -> list[Any]:
    return [value for (value,) in both_ways(db, query)]
