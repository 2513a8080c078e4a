"""Run TPC-H under a memory limit, and watch the server's resident memory."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import peers, release, tpc
from support import answers, workloads
from support.skein import Skein

_MIB = 1 << 20
_MOST_RESIDENT = 1.5
"""As a multiple of the limit."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=float, default=10, help="the scale factor")
    parser.add_argument("--limit", type=int, default=2048, help="--memory-limit, in MiB")
    parser.add_argument("--rounds", type=int, default=2, help="the second fills the data cache")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    workload = workloads.tpch(arguments.scale)
    flags: list[str | Path] = ["--allow-path", workload.folder]
    flags += ["--memory-limit", f"{arguments.limit}MiB"]
    with TemporaryDirectory() as home:
        with peers.Peer(tpc.ORACLE, workload.files, Path(home)) as oracle:
            expected = {number: oracle.run(sql) for number, sql in workload.queries.items()}
        with Skein(Path(home), flags, release.SKEIN) as skein, skein.connect() as db:
            locations = {name: file.as_uri() for name, file in workload.files.items()}
            tpc.create_tables(db, "parquet", locations)
            print(f"{workload.name} under {arguments.limit} MiB, beside DuckDB with no limit")
            print(f"{'':<6}{'seconds':>9}{'DuckDB':>9}{'peak so far, MiB':>18}")
            for number, sql in [*workload.queries.items()] * arguments.rounds:
                (rows, seconds), (right, peers_seconds) = tpc.timed(db, sql), expected[number]
                if fault := answers.difference(rows, right):
                    sys.exit(f"error: query {number} gave {fault}")
                peak = skein.peak_resident_bytes() // _MIB
                print(f"Q{number:<5}{seconds:>9.2f}{peers_seconds:>9.2f}{peak:>18,}", flush=True)
    if peak > _MOST_RESIDENT * arguments.limit:
        sys.exit(f"error: the peak is more than {_MOST_RESIDENT} times the limit")
