"""Random rows of the awkward columns, written both to a database and to native tables."""

import random
from collections.abc import Sequence
from datetime import datetime
from math import inf

import pyarrow as pa

from support import awkward_columns
from support.awkward_columns import Column, Stored
from support.client import Client
from support.common import unique
from support.databases import Database, literal, quoted
from support.random_expressions import Kind, Term
from support.random_selects import Selects

NATIVE_TABLE = "few"
"""Has no twin in the database. It is the smallest, so its keys are sent to the others."""

_COLUMNS = {
    "POSTGRES": awkward_columns.POSTGRES,
    "MYSQL": awkward_columns.MYSQL,
    "SQLITE": awkward_columns.SQLITE,
}

Row = Sequence[object]


class AwkwardTables:
    """The native tables are in `schema`, and are never filled through the connector."""

    def __init__(self, database: Database, db: Client, seed: int) -> None:
        self.schema = unique("copy")
        self._database, self._db, self._seed = database, db, seed
        self._columns = _COLUMNS[database.kind]
        self._rng = random.Random(seed)
        indexed, odd, small = unique("t"), unique('It\'s "a" `b` \\ %s'), unique("t")
        self.names = (indexed, odd, small)

        db.run(f"CREATE SCHEMA {self.schema}")
        self._write_native(NATIVE_TABLE, self._rows(5))
        for name, count in zip(self.names, (48, 30, 14), strict=True):
            rows = self._rows(count)
            self._write_native(name, rows)
            self._write_remote(name, rows)
        for column in self._columns:
            if column.indexable:
                on = f"{database.quote(indexed)} ({database.quote(column.name)})"
                database.run(f"CREATE INDEX {unique('i')} ON {on}")
        # The third has no statistics.
        database.analyze(indexed)
        database.analyze(odd)

    def selects(self) -> Selects:
        terms = [_term(column) for column in self._columns]
        tables = [quoted(name) for name in self.names]
        return Selects(random.Random(self._seed), terms, tables, NATIVE_TABLE)

    def _rows(self, count: int) -> list[Row]:
        def value(column: Column) -> object:
            absent = column.nullable and self._rng.random() < 0.15
            return None if absent else self._rng.choice(column.values)

        rows: list[Row] = [[value(column) for column in self._columns] for _ in range(count - 1)]
        # SQLite's columns without a type take theirs from this row.
        rows.insert(self._rng.randrange(count), [column.values[0] for column in self._columns])
        return rows

    def _write_native(self, name: str, rows: Sequence[Row]) -> None:
        table = pa.table(
            {
                column.name: pa.array(map(_read, values), column.arrow)
                for column, values in zip(self._columns, zip(*rows, strict=True), strict=True)
            }
        )
        staged = unique("staged")
        self._db.ingest(staged, table, temporary=True)
        # Arrow has no way to say that a column is a UUID.
        items = (
            f"{quoted(c.name)}{'::UUID' if c.kind is Kind.UUID else ''} AS {quoted(c.name)}"
            for c in self._columns
        )
        self._db.run(
            f"CREATE TABLE {self.schema}.{quoted(name)} AS SELECT {', '.join(items)} FROM {staged}"
        )

    def _write_remote(self, name: str, rows: Sequence[Row]) -> None:
        quote = self._database.quote
        columns = (f"{quote(column.name)} {column.declared}" for column in self._columns)
        self._database.create_table(", ".join(columns), name=name)
        tuples = (f"({', '.join(map(self._literal, row))})" for row in rows)
        self._database.run(f"INSERT INTO {quote(name)} VALUES {', '.join(tuples)}")

    def _literal(self, value: object) -> str:
        """In the database's SQL."""
        match value, self._database.kind:
            case None, _:
                return "NULL"
            case Stored(sql), _:
                return sql
            case bytes() as data, "POSTGRES":
                return f"'\\x{data.hex()}'"
            case _, "POSTGRES":
                return literal(str(value))
            case bytes() as data, _:
                return f"x'{data.hex()}'"
            case str() as text, "MYSQL":
                return f"_utf8mb4 x'{text.encode().hex()}'"
            case str() as text, _:
                return f"CAST(x'{text.encode().hex()}' AS TEXT)"
            case float() as number, _ if abs(number) == inf:
                return str(number).replace("inf", "9e999")
            case int() | float(), _:
                return repr(value)
            case datetime() as moment, _:
                return f"'{moment.replace(tzinfo=None)}'"
            case _:
                return f"'{value}'"


def _read(value: object) -> object:
    return value.reads_as if isinstance(value, Stored) else value


def _term(column: Column) -> Term:
    values = [value for value in map(_read, column.values) if value is not None]
    return Term(quoted(column.name), column.kind, values, column.large, column.local)
