"""Run TPC-H on Iceberg with no worker and then with more, and see where the work goes."""

import argparse
import statistics
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from suite import peers, release, services, stores, tpc
from support import answers, workloads
from support.client import Client
from support.cluster import Cluster
from support.lake import Lake

_FLAGS = ("--data-cache-size", "0")
_TOTALS = ("worker_tasks", "worker_bytes_to_workers", "worker_bytes_to_coordinator")
_TINY_SCALE = 0.05
"""So few rows that nearly all of the time is what any query costs."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scales", type=float, nargs="+", default=[_TINY_SCALE, 1])
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2, 3])
    parser.add_argument("--rounds", type=int, default=2, help="timed runs of the 22 queries")


@dataclass(frozen=True)
class Spent:
    """So far. The lists have an entry for each worker, and for each of the totals."""

    seconds: float
    coordinator: float
    workers: list[float]
    totals: list[float]

    @classmethod
    def by(cls, cluster: Cluster) -> "Spent":
        now, totals = time.perf_counter(), list(map(cluster.total, _TOTALS))
        workers = [worker.cpu_seconds() for worker in cluster.workers]
        return cls(now, cluster.coordinator.cpu_seconds(), workers, totals)


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    with ExitStack() as stack:
        lake = Lake(*services.start(stack, "iceberg", "s3"))
        for scale in arguments.scales:
            workload = workloads.tpch(scale)
            tables = stores.upload(workload, lake)
            with (
                TemporaryDirectory() as home,
                peers.Peer(tpc.ORACLE, workload.files, Path(home)) as duck,
            ):
                expected = {sql: duck.run(sql)[0] for sql in workload.queries.values()}
            print(f"\n{workload.name}: for one run of all the queries. CPU times are in seconds.")
            _line("workers", "elapsed", "worker mean", "worker most", "coordinator", "its share",
                  "tasks", "MB shuffled", "MB gathered")  # fmt: skip
            for size in arguments.workers:
                _measure(lake, tables, expected, size, arguments.rounds)


def _measure(
    lake: Lake, tables: Mapping[str, str], expected: Mapping[str, pa.Table], size: int, rounds: int
) -> None:
    with (
        TemporaryDirectory() as home,
        Cluster(Path(home), _FLAGS, _FLAGS, size=size, binary=release.SKEIN) as cluster,
        cluster.connect() as db,
    ):
        db.run(lake.storage_sql("s3"))
        tpc.create_tables(db, "iceberg", tables)
        _check(db, expected)
        before = Spent.by(cluster)
        db.run(*[*expected] * rounds)
        after = Spent.by(cluster)

    def each(now: list[float], then: list[float]) -> list[float]:
        return [(new - old) / rounds for new, old in zip(now, then, strict=True)]

    seconds, own = each([after.seconds, after.coordinator], [before.seconds, before.coordinator])
    workers, (tasks, *sent) = (
        each(after.workers, before.workers) or [0],
        each(after.totals, before.totals),
    )
    times = (f"{it:.2f}" for it in (seconds, statistics.mean(workers), max(workers), own))
    share = f"{own / (own + sum(workers)):.0%}"
    _line(str(size), *times, share, f"{tasks:.0f}", *(f"{it / 1e6:,.1f}" for it in sent))


def _check(db: Client, expected: Mapping[str, pa.Table]) -> None:
    for sql, right in expected.items():
        if fault := answers.difference(db.arrow(sql), right):
            sys.exit(f"error: {sql} gave {fault}")


def _line(*cells: str) -> None:
    print("".join(f"{cell:>13}" for cell in cells), flush=True)
