"""Random queries over awkward data give the same rows with pushdown on, off, and on a native copy.

Each seed has its own rows and its own queries. `SKEIN_RANDOM_QUERIES` is how many queries a
database gets in all, and `SKEIN_RANDOM_SEED` is the first seed.
"""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support import awkward_columns
from support.awkward_tables import NATIVE_TABLE, AwkwardTables
from support.client import Failure
from support.databases import quoted
from support.plan import total

QUERIES = int(os.environ.get("SKEIN_RANDOM_QUERIES", "500"))
FIRST_SEED = int(os.environ.get("SKEIN_RANDOM_SEED", "0"))
QUERIES_PER_SEED = 250
SEEDS = range(FIRST_SEED, FIRST_SEED + -(-QUERIES // QUERIES_PER_SEED))

WAYS = ("native", "off", "on")
# A timestamp with no zone is compared with one that has a zone by the session's.
ZONES = ("UTC", "America/New_York")
ARITHMETIC_ERROR = re.compile(r"overflow|by zero|out of range|can't cast value", re.IGNORECASE)
FROM_THE_DATABASE = re.compile(r"answered|could not read")
SENT = re.compile(r"\bsql=\[(.*?)\](?=, \w+=|$)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    types: list[pa.DataType]
    rows: list[str]
    """As text, in which NaN equals itself."""


class Trial:
    """One seed's tables, and a client for each way to read them."""

    def __init__(self, database, clients, seed):
        self.catalog, self.clients, self.on = database.name, clients, clients["on"]
        self.tables = AwkwardTables(database, self.on, seed)
        for way, db in clients.items():
            db.run(
                f"SET search_path = {self.tables.schema}",
                f"SET timezone = '{ZONES[seed % len(ZONES)]}'",
                f"SET pushdown = {'on' if way == 'on' else 'off'}",
                f"SET disabled_rules = '{'all' if way == 'off' else ''}'",
            )
        selects = self.tables.selects()
        self.queries = [selects.query() for _ in range(QUERIES_PER_SEED)]

    def outcomes(self, queries):
        """For each query, those of each way."""

        def run(way):
            db, catalog = self.clients[way], None if way == "native" else self.catalog
            return [outcome(db, query.sql(catalog), query.ordered) for query in queries]

        with ThreadPoolExecutor() as threads:
            by_query = zip(*threads.map(run, WAYS), strict=True)
        return [dict(zip(WAYS, found, strict=True)) for found in by_query]

    def plan(self, query, explain="EXPLAIN"):
        try:
            return "\n".join(self.on.column(f"{explain} {query.sql(self.catalog)}"))
        except (dbapi.Error, pa.ArrowException, OSError):
            return ""

    def report(self, query, outcomes):
        lines = [f"query: {query.sql(self.catalog)}"]
        lines += (f"sent: {sql}" for sql in SENT.findall(self.plan(query)))
        lines += (
            f"{way}: {describe(found, outcomes['native'])}" for way, found in outcomes.items()
        )
        return "\n".join(lines)


def outcome(db, sql, ordered):
    try:
        # Unprepared, so that it is planned once.
        with db.connection.cursor() as cursor:
            cursor.adbc_statement.set_sql_query(sql)
            stream, _ = cursor.adbc_statement.execute_query()
            table = pa.RecordBatchReader.from_stream(stream).read_all()
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        return Failure.of(error)
    columns = (map(spelling, column.to_pylist()) for column in table.columns)
    rows = [", ".join(row) for row in zip(*columns, strict=True)]
    return Answer(table.schema.types, rows if ordered else sorted(rows))


def spelling(value):
    """Of 0.0 and -0.0, which are equal, either may stand for a group or win a tie."""
    return repr(value + 0.0 if isinstance(value, float) else value)


def agree(outcomes):
    """Which rows an expression meets depends on the plan, so any way may be spared an error.
    But what is sent to the database must never be the cause of one."""
    failed = {way for way, found in outcomes.items() if isinstance(found, Failure)}
    answers = [found for way, found in outcomes.items() if way not in failed]
    return (
        not (failed == {"on"} and FROM_THE_DATABASE.search(outcomes["on"].message))
        and all(ARITHMETIC_ERROR.search(outcomes[way].message) for way in failed)
        and all(answer == answers[0] for answer in answers)
    )


def describe(found, native):
    if isinstance(found, Failure):
        return f"{found.code}: {found.message}"
    summary = f"{len(found.rows)} rows of {', '.join(map(str, found.types))}"
    if found is native or isinstance(native, Failure):
        return f"{summary}: {brief(found.rows)}"
    extra, missing = (
        list((Counter(a.rows) - Counter(b.rows)).elements())
        for a, b in ((found, native), (native, found))
    )
    if extra or missing:
        return f"{summary}, with {brief(extra)} and without {brief(missing)}"
    return (
        f"{summary}, the same" if found.rows == native.rows else f"{summary}: {brief(found.rows)}"
    )


def brief(rows):
    return "[{}]".format("; ".join(re.sub(r"(.)\1{50,}", r"\1...", row) for row in rows[:8]))


@pytest.fixture(scope="module")
def typed_database(database):
    if database.kind == "POSTGRES":
        database.run(awkward_columns.POSTGRES_TYPES)
    return database


@pytest.fixture
def trial(typed_database, disk_skein, seed):
    with ExitStack() as stack:
        clients = {way: stack.enter_context(disk_skein.connect()) for way in WAYS}
        trial = Trial(typed_database, clients, seed)
        yield trial
        trial.on.run(f"DROP SCHEMA {trial.tables.schema} CASCADE")


@pytest.mark.parametrize("seed", [FIRST_SEED])
def test_each_column_reads_as_its_native_copy(trial):
    def contents(table):
        rows = trial.on.arrow(f"SELECT * FROM {table}")
        return {
            name: (column.type, sorted(map(repr, column.to_pylist())))
            for name, column in zip(rows.column_names, rows.columns, strict=True)
        }

    for table in map(quoted, trial.tables.names):
        assert contents(f"{trial.catalog}=>{table}") == contents(table)


@pytest.mark.parametrize("seed", SEEDS, ids="seed {}".format)
def test_rows_are_those_of_the_native_copy(trial, seed):
    queries = trial.queries[: QUERIES - (seed - FIRST_SEED) * QUERIES_PER_SEED]
    results = list(zip(queries, trial.outcomes(queries), strict=True))

    wrong = [(query, outcomes) for query, outcomes in results if not agree(outcomes)]
    if wrong:
        shortest = sorted(wrong, key=lambda result: len(result[0].text))[:10]
        heading = f"{len(wrong)} queries went wrong with SKEIN_RANDOM_SEED={seed}. The shortest:"
        reports = (trial.report(query, outcomes) for query, outcomes in shortest)
        pytest.fail("\n\n".join((heading, *reports)), pytrace=False)

    telling = [
        outcomes
        for _, outcomes in results
        if all(isinstance(found, Answer) and found.rows for found in outcomes.values())
    ]
    assert len(telling) >= len(queries) // 2


@pytest.mark.parametrize("seed", [FIRST_SEED])
def test_the_database_is_sent_a_good_share_of_each_step(trial):
    """Of the queries that have the step. Otherwise the comparison would prove nothing."""
    sent = [(query.text, " ".join(SENT.findall(trial.plan(query)))) for query in trial.queries]

    shares = {}
    for step in ("WHERE", "GROUP BY", "JOIN", "ORDER BY", "LIMIT"):
        found = [step in sql for text, sql in sent if step in text]
        shares[step] = sum(found) / len(found)

    assert min(shares.values()) >= 0.1, shares


@pytest.mark.parametrize("seed", [FIRST_SEED])
def test_the_database_is_sent_keys_from_the_native_table(trial):
    joins = [query for query in trial.queries if f" {NATIVE_TABLE} " in query.text]
    plans = [trial.plan(query, "EXPLAIN ANALYZE") for query in joins]

    with_keys = [plan for plan in plans if "join_keys=" in plan and total([plan], "join_keys")]

    assert len(with_keys) >= len(joins) * 0.1 > 0
