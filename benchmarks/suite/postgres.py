"""Bring a PostgreSQL table to Python as Arrow, beside two libraries that go direct."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import connectorx
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from suite import measure, release, services
from support import tpch
from support.databases import PostgresDatabase
from support.postgres import Postgres
from support.skein import Skein

_MB = 1_000_000
_ROWS_PER_SCALE = 5_900_000
"""A little under the true figure, so that enough are generated."""
_KEY = [("l_orderkey", "ascending"), ("l_linenumber", "ascending")]
_QUERY = "SELECT * FROM lineitem"

Read = Callable[[], pa.Table]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=2_000_000, help="size of the table")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each contender")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    scale = max(arguments.rows / _ROWS_PER_SCALE, 0.01)
    rows = tpch.generate("lineitem", scale).slice(0, arguments.rows).sort_by(_KEY)

    with ExitStack() as stack:
        database = stack.enter_context(
            PostgresDatabase(Postgres(*services.start(stack, "postgres")))
        )
        tpch.load(database, "lineitem", rows)
        # Or the first readers would pay for marking each row as visible.
        database.run("VACUUM lineitem", "CHECKPOINT")

        home = Path(stack.enter_context(TemporaryDirectory()))
        skein = stack.enter_context(Skein(home, binary=release.SKEIN))
        db = stack.enter_context(skein.connect())
        db.run(database.catalog_sql("shop"))
        idle = skein.resident_bytes()
        direct = stack.enter_context(dbapi.connect(f"{database.url}?gssencmode=disable"))

        cores = os.cpu_count() or 1
        reads: dict[str, Read] = {
            "Skein": partial(db.arrow, "SELECT * FROM shop=>lineitem"),
            "ADBC": partial(_read_by_adbc, direct),
            **_fastest(_connectorx_reads(database.url, None), rows),
            **_fastest(_connectorx_reads(database.url, max(cores, 2), 2 * cores), rows),
        }
        contenders = {name: partial(_timed, name, read, rows) for name, read in reads.items()}
        _report(rows, measure.alternate(contenders, arguments.rounds))
        peak = skein.peak_resident_bytes()
        print(f"Skein's server: {idle / _MB:.0f} MB when idle, {peak / _MB:.0f} MB at its peak")


def _read_by_adbc(connection: dbapi.Connection) -> pa.Table:
    with connection.cursor() as cursor:
        cursor.execute(_QUERY)
        return cursor.fetch_arrow_table()


def _connectorx_reads(url: str, *partition_counts: int | None) -> dict[str, Read]:
    """Its set-ups, by name."""

    def read(**options: Any) -> pa.Table:  # noqa: ANN401
        result = connectorx.read_sql(url, _QUERY, **options)
        return result if isinstance(result, pa.Table) else result.read_all()

    return {
        f"ConnectorX, {protocol}, {form}, {f'{count} partitions' if count else 'whole'}": partial(
            read,
            protocol=protocol,
            return_type=form,
            partition_on="l_orderkey" if count else None,
            partition_num=count,
        )
        for count in partition_counts
        for protocol in ("binary", "cursor", "csv")
        for form in ("arrow", "arrow_stream")
    }


def _fastest(reads: Mapping[str, Read], rows: pa.Table) -> dict[str, Read]:
    """The one that does better in two trials than any other does."""
    seconds = {}
    for name, read in reads.items():
        seconds[name] = min(_timed(name, read, rows) for _ in range(2))
        print(f"trial: {name}: {seconds[name]:.3f} s", file=sys.stderr)
    best = min(seconds, key=seconds.__getitem__)
    return {best: reads[best]}


def _timed(name: str, read: Read, rows: pa.Table) -> float:
    started = time.perf_counter()
    answer = read()
    seconds = time.perf_counter() - started

    measure.check(name, answer.num_rows, rows.num_rows)
    # Each reader has its own order and types. The ADBC driver leaves decimals as text.
    answer = answer.sort_by(_KEY)
    wrong = [f.name for f in rows.schema if not answer[f.name].cast(f.type).equals(rows[f.name])]
    if wrong:
        sys.exit(f"error: {name} gave wrong values of {', '.join(wrong)}")
    return seconds


def _report(rows: pa.Table, seconds: Mapping[str, list[float]]) -> None:
    print(
        f"{rows.num_rows:,} lineitem rows, {rows.nbytes / _MB:,.0f} MB as Arrow, in rows a second"
    )
    width = max(map(len, seconds))
    print(f"{'':<{width}}{'median':>12}{'slowest':>12}{'fastest':>12}{'Skein / it':>12}")
    rates = {name: [rows.num_rows / run for run in runs] for name, runs in seconds.items()}
    for name, runs in rates.items():
        median = statistics.median(runs)
        ratio = statistics.median(rates["Skein"]) / median
        print(
            f"{name:<{width}}{median:>12,.0f}{min(runs):>12,.0f}{max(runs):>12,.0f}{ratio:>12.2f}"
        )
