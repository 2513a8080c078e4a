"""Scan a table filled one row at a time, beside the same rows loaded at once."""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from suite import measure, release
from support.client import Client
from support.skein import Skein

_TABLES = {"one by one": "one_by_one", "at once": "at_once"}
_TARGET_RATIO = 2
# No file's statistics can answer this.
_SCAN = "SELECT sum(id * amount), sum(length(note)) FROM {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=10_000, help="single-row INSERTs")
    parser.add_argument("--rounds", type=int, default=25, help="timed scans of each table")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    rows = [(n, n * 7919 % 1000, f"order {n}") for n in range(arguments.rows)]
    answer = (sum(n * amount for n, amount, _ in rows), sum(len(note) for *_, note in rows))

    with (
        TemporaryDirectory() as home,
        Skein(Path(home), binary=release.SKEIN) as skein,
        skein.connect() as db,
    ):
        for table in _TABLES.values():
            db.run(f"CREATE TABLE {table} (id BIGINT, amount BIGINT, note TEXT)")
        columns = list(zip(*rows, strict=True))
        db.ingest("at_once", pa.table(columns, ["id", "amount", "note"]), "append")

        started = time.perf_counter()
        for row in rows:
            db.count(f"INSERT INTO one_by_one VALUES {row}")
        rate = len(rows) / (time.perf_counter() - started)

        files = db.listed_files("one_by_one")
        scans = {name: partial(_scan, db, table, answer) for name, table in _TABLES.items()}
        seconds = measure.alternate(scans, arguments.rounds)

    print(f"{len(rows):,} INSERTs at {rate:,.0f} a second, which left {files:,} file(s)")
    _report(seconds)


def _scan(db: Client, table: str, expected: tuple[int, int]) -> float:
    started = time.perf_counter()
    answer = db.rows(_SCAN.format(table))
    seconds = time.perf_counter() - started
    measure.check(table, answer, [expected])
    return seconds


def _report(seconds: dict[str, list[float]]) -> None:
    print(f"{'scan, in ms':<12}{'median':>10}{'fastest':>10}{'slowest':>10}")
    medians = {name: statistics.median(runs) for name, runs in seconds.items()}
    for name, runs in seconds.items():
        figures = (medians[name], min(runs), max(runs))
        print(f"{name:<12}" + "".join(f"{figure * 1000:>10.2f}" for figure in figures))
    ratio = medians["one by one"] / medians["at once"]
    print(f"{'ratio':<12}{ratio:>10.2f}  (target: at most {_TARGET_RATIO})")
