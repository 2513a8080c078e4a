"""Runs the queries of a TPC workload in Skein and in its peers, in turn."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyarrow import parquet
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.memory import InMemoryCatalog

from suite import peers, release
from support import answers, tpch
from support.client import Client
from support.skein import Skein
from support.workloads import Workload

Engine = Callable[[str], tuple[pa.Table, float]]
Medians = dict[str, dict[int, float]]

ORACLE = "duckdb"
_SOURCES = ("parquet", "iceberg")
_CACHE_FLAGS = {"uncached": ["--data-cache-size", "0"], "cached": []}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=float, default=1, help="the scale factor")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each query")
    parser.add_argument("--queries", type=int, nargs="+", help="only these, by number")
    parser.add_argument("--sources", nargs="+", choices=_SOURCES, default=_SOURCES)
    parser.add_argument("--caches", nargs="+", choices=_CACHE_FLAGS, default=list(_CACHE_FLAGS))
    others = [engine for engine in peers.ENGINES if engine != ORACLE]
    parser.add_argument("--peers", nargs="*", choices=others, default=others, help="beside DuckDB")


def run(arguments: argparse.Namespace, workload: Workload) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        # A table's metadata must lie in the same storage as its files.
        warehouse = Path(stack.enter_context(TemporaryDirectory(dir=workload.folder)))
        engines: dict[str, Engine] = {
            name: stack.enter_context(peers.Peer(name, workload.files, home)).run
            for name in (ORACLE, *arguments.peers)
        }
        for source in arguments.sources:
            locations = _locations(workload, source, warehouse)
            for cache in arguments.caches:
                name = f"{source}, {cache}"
                (home / name).mkdir()
                flags: list[str | Path] = ["--allow-path", workload.folder, *_CACHE_FLAGS[cache]]
                skein = stack.enter_context(Skein(home / name, flags, release.SKEIN))
                db = stack.enter_context(skein.connect())
                create_tables(db, source, locations)
                engines[name] = partial(timed, db)

        compare(engines, workload, arguments)


def compare(
    engines: Mapping[str, Engine], workload: Workload, arguments: argparse.Namespace
) -> None:
    medians: Medians = {name: {} for name in engines}
    for number in arguments.queries or workload.queries:
        print(f"query {number}", file=sys.stderr)
        for name, seconds in _race(engines, workload.queries[number], arguments.rounds).items():
            medians[name][number] = statistics.median(seconds)
    _report(workload, medians)


def _locations(workload: Workload, source: str, warehouse: Path) -> dict[str, str]:
    files = {name: file.as_uri() for name, file in workload.files.items()}
    if source == "parquet":
        return files
    return as_iceberg(workload, InMemoryCatalog("benchmark", warehouse=warehouse.as_uri()), files)


def as_iceberg(workload: Workload, catalog: Catalog, files: Mapping[str, str]) -> dict[str, str]:
    """Has pyiceberg add each file, where it lies, to a table. Returns their metadata files."""
    catalog.create_namespace("tpc")
    tables = {}
    for name, file in workload.files.items():
        schema = parquet.ParquetFile(file).schema.to_arrow_schema()
        table = catalog.create_table(f"tpc.{name}", tpch.without_views(schema))
        table.add_files([files[name]])
        tables[name] = table.metadata_location
    return tables


def create_tables(db: Client, source: str, locations: Mapping[str, str]) -> None:
    for name, location in locations.items():
        db.run(f"CREATE EXTERNAL TABLE public.{name} STORED AS {source} LOCATION '{location}'")


def timed(db: Client, sql: str) -> tuple[pa.Table, float]:
    started = time.perf_counter()
    rows = db.arrow(sql)
    return rows, time.perf_counter() - started


def _race(engines: Mapping[str, Engine], sql: str, rounds: int) -> dict[str, list[float]]:
    """After a run of each that is checked and not timed. A peer that fails is left out."""
    expected, _ = engines[ORACLE](sql)
    seconds: dict[str, list[float]] = {}
    for name, engine in engines.items():
        try:
            fault = answers.difference(engine(sql)[0], expected)
        except peers.RefusedError as error:
            print(f"{name} cannot run it: {str(error)[:200]}", file=sys.stderr)
            continue
        if fault and name not in peers.ENGINES:
            sys.exit(f"error: Skein ({name}) gave {fault}")
        if fault:
            print(f"{name} is timed, though it gave {fault[:200]}", file=sys.stderr)
        if name.endswith(", cached"):
            # It keeps a column the second time that it reads it.
            engine(sql)
        seconds[name] = []
    for _ in range(rounds):
        for name, runs in seconds.items():
            runs.append(engines[name](sql)[1])
    return seconds


def _report(workload: Workload, medians: Medians) -> None:
    oracle = medians[ORACLE]

    def line(label: str, cells: Sequence[str]) -> None:
        print(f"{label:<8}" + "".join(f"{cell:>19}" for cell in cells))

    def cell(its: Mapping[int, float], numbers: Sequence[int]) -> str:
        run = [number for number in numbers if number in its]
        seconds = sum(its[number] for number in run)
        return f"{seconds * 1000:,.0f} {seconds / sum(oracle[n] for n in run):5.2f}" if run else "-"

    def worst(its: Mapping[int, float]) -> str:
        number = max(its, key=lambda number: its[number] / oracle[number], default=None)
        return f"Q{number} {its[number] / oracle[number]:5.2f}" if number else "-"

    print(f"{workload.name}: median milliseconds, and the ratio to DuckDB's on the same queries")
    line("", list(medians))
    for number in oracle:
        line(f"Q{number}", [cell(its, [number]) for its in medians.values()])
    line("total", [cell(its, list(oracle)) for its in medians.values()])
    line("worst", [worst(its) for its in medians.values()])
    line("not run", [str(len(oracle) - len(its)) for its in medians.values()])
