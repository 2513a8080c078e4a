"""A server with many tables, and the questions that a tool or a person asks of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from support.client import Client
from support.databases import Database
from support.flight import FlightSql, read_schema
from support.skein import Skein
from support.team import PASSWORD

OWNER, READER = "builder", "reader"
"""The first owns the native tables and views. The second has a grant on every other table."""

_MOST_GRANTS = 500
_STATEMENTS_AT_ONCE = 200
_CHOSEN = 8
"""The table that is asked about alone."""


@dataclass(frozen=True)
class Place:
    """A schema whose tables t0, t1 and so on each have the one column of their number: c0, c1."""

    catalog: str
    schema: str
    tables: int

    @property
    def granted(self) -> range:
        """The numbers of those that the reader may see."""
        return range(0, min(self.tables, 2 * _MOST_GRANTS), 2)


def _run_all(run: Callable[[str], object], statements: Iterable[str]) -> None:
    remaining = iter(statements)
    while some := list(islice(remaining, _STATEMENTS_AT_ONCE)):
        run(";".join(some))


def create_native(skein: Skein, admin: Client, tables: int) -> list[Place]:
    """Creates the users too. Each table and view has one row, which holds its number."""
    admin.run(*(f"CREATE USER {user} PASSWORD '{PASSWORD}'" for user in (OWNER, READER)))
    for schema in ("stored", "viewed"):
        admin.run(f"CREATE SCHEMA {schema}", f"ALTER SCHEMA {schema} OWNER TO {OWNER}")
        admin.run(f"GRANT USAGE ON SCHEMA {schema} TO {READER}")
    numbers = range(tables)
    with skein.connect(PASSWORD, user=OWNER) as owner:
        _run_all(owner.run, (f"CREATE TABLE stored.t{i} AS SELECT {i} AS c{i}" for i in numbers))
        _run_all(
            owner.run, (f"CREATE VIEW viewed.t{i} AS SELECT * FROM stored.t{i}" for i in numbers)
        )
    return [_grant(admin, Place("default", schema, tables)) for schema in ("stored", "viewed")]


def create_in_database(admin: Client, database: Database, catalog: str, tables: int) -> Place:
    """Only the table that `questions` reads has a row."""
    database.run("BEGIN")
    for i in range(tables):
        database.run(f"CREATE TABLE t{i} (c{i} INTEGER)")
        # PostgreSQL has room for only so many locks.
        if i % _STATEMENTS_AT_ONCE == 0:
            database.run("COMMIT", "BEGIN")
    database.run(f"INSERT INTO t{_CHOSEN} VALUES ({_CHOSEN})", "COMMIT")
    admin.run(database.catalog_sql(catalog))
    return _grant(admin, Place(catalog, database.namespace, tables))


def _grant(admin: Client, place: Place) -> Place:
    start = place.schema if place.catalog == "default" else f"{place.catalog}=>{place.schema}"
    _run_all(admin.run, (f"GRANT SELECT ON {start}.t{i} TO {READER}" for i in place.granted))
    return place


Question = tuple[Callable[[], object], object]
"""How to ask it, and the right answer."""


def questions(db: Client, wire: FlightSql, user: str, place: Place) -> dict[str, Question]:
    seen = place.granted if user == READER else range(place.tables)
    names = sorted(f"t{i}" for i in seen)
    columns = sorted((f"t{i}", f"c{i}") for i in seen)
    schema = f'"{place.catalog}".{place.schema}'
    here = f"WHERE table_catalog = '{place.catalog}' AND table_schema = '{place.schema}'"
    all_columns = f"SELECT table_name, column_name FROM information_schema.columns {here}"

    def get_tables() -> list[str]:
        listed = wire.read("CommandGetTables", {1: place.catalog, 2: place.schema})
        return sorted(listed["table_name"].to_pylist())

    def get_schemas(pattern: str) -> list[tuple[str, ...]]:
        listed = wire.read(
            "CommandGetTables", {1: place.catalog, 2: place.schema, 3: pattern, 5: 1}
        )
        pairs = zip(
            listed["table_name"].to_pylist(), listed["table_schema"].to_pylist(), strict=True
        )
        return sorted((name, *read_schema(ipc).names) for name, ipc in pairs)

    def misspell() -> str:
        return db.failure(f"SELECT * FROM {schema}.tt{_CHOSEN}").code

    # Only a grant could tell that a source lacks a table.
    is_told = user != READER or place.catalog == "default"
    chosen = [(f"t{_CHOSEN}", f"c{_CHOSEN}")]
    return {
        "SELECT from one": (lambda: db.column(f"SELECT * FROM {schema}.t{_CHOSEN}"), [_CHOSEN]),
        "a misspelt name": (misspell, "NOT_FOUND" if is_told else "PERMISSION_DENIED"),
        "SHOW TABLES": (
            lambda: sorted(row[2] for row in db.rows(f"SHOW TABLES FROM {schema}")),
            names,
        ),
        "GetTables": (get_tables, names),
        "GetTables, one schema": (lambda: get_schemas(f"t{_CHOSEN}"), chosen),
        "GetTables, all schemas": (lambda: get_schemas("%"), columns),
        "information_schema.tables": (
            lambda: sorted(db.column(f"SELECT table_name FROM information_schema.tables {here}")),
            names,
        ),
        "its columns, of one": (
            lambda: db.rows(f"{all_columns} AND table_name = 't{_CHOSEN}'"),
            chosen,
        ),
        "its columns, of all": (lambda: sorted(db.rows(all_columns)), columns),
    }
