"""Time statements that are just within each limit, and the refusal of those far beyond it."""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import measure, release
from support.client import Client
from support.large_statements import SHAPES, Statement, create_tables
from support.skein import Skein

_TARGET_SECONDS = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="a part of the names of the shapes to run")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    slowest = 0.0
    with (
        TemporaryDirectory() as home,
        Skein(Path(home), binary=release.SKEIN) as skein,
        skein.connect() as db,
    ):
        create_tables(db)
        print(f"{'shape':<28}{'size':>12}{'answered, s':>14}{'size':>12}{'refused, s':>14}")
        for shape in (shape for shape in SHAPES if arguments.only in shape.name):
            times = [_answer(db, shape.name, shape.build(shape.largest))]
            line = f"{shape.name:<28}{shape.largest:>12,}{times[0]:>14.2f}"
            if shape.refused:
                times.append(_refusal(db, shape.name, shape.build(shape.refused)))
                line += f"{shape.refused:>12,}{times[1]:>14.2f}"
            print(line, flush=True)
            slowest = max(slowest, *times)
        print(f"slowest: {slowest:.2f} s (target: under {_TARGET_SECONDS})")
        print(f"peak resident memory: {skein.peak_resident_bytes() >> 20:,} MiB")
    if slowest >= _TARGET_SECONDS:
        sys.exit("error: the target was missed")


def _answer(db: Client, name: str, statement: Statement) -> float:
    started = time.perf_counter()
    rows = statement.answer(db)
    seconds = time.perf_counter() - started
    measure.check(name, rows, statement.rows)
    return seconds


def _refusal(db: Client, name: str, statement: Statement) -> float:
    started = time.perf_counter()
    failure = statement.failure(db)
    seconds = time.perf_counter() - started
    measure.check(name, failure.code, "RESOURCE_EXHAUSTED")
    return seconds
