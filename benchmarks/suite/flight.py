"""Fetch a large result beside pyarrow's Flight server, and a tiny one beside an idle server."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import flight, parquet

from suite import measure, release
from support import workloads
from support.client import Client
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein

_QUERY = "SELECT * FROM lineitem"
_BATCH_ROWS = 16_384
_CALLS = 500

Batches = Callable[[], Iterable[pa.RecordBatch]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=float, default=1, help="of lineitem: 1 is about 1 GB")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each contender")
    parser.add_argument("--batch-rows", type=int, default=_BATCH_ROWS, help="of pyarrow's server")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments, release.IDLE_SERVER)
    file = workloads.tpch(arguments.scale).files["lineitem"]
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        skein = stack.enter_context(Skein(home, ["--allow-path", file.parent], release.SKEIN))
        db = stack.enter_context(skein.connect())
        db.run(f"CREATE EXTERNAL TABLE public.lineitem STORED AS PARQUET LOCATION '{file}'")
        wire = stack.enter_context(FlightSql(skein.url, "admin", ADMIN_PASSWORD))

        # The peer sends what Skein does, in the same types.
        rows, sent = db.arrow(_QUERY), home / "sent.parquet"
        expected, size = _digest(parquet.read_table(file).to_batches()), rows.nbytes
        measure.check("Skein", _digest(rows.to_batches()), expected)
        parquet.write_table(rows, sent)
        del rows
        peer = [sys.executable, "-m", "suite.pyarrow_server", str(sent), str(arguments.batch_rows)]
        url = f"grpc://127.0.0.1:{stack.enter_context(_serving(peer))}"
        plain = stack.enter_context(flight.FlightClient(url))
        reads: dict[str, Batches] = {
            "Skein to pyarrow": lambda: wire.stream(_QUERY).to_reader(),
            "pyarrow to pyarrow": lambda: plain.do_get(flight.Ticket(b"rows")).to_reader(),
            "Skein to ADBC": partial(_by_adbc, db),
            "pyarrow to ADBC": partial(_by_adbc, stack.enter_context(Client(url, {}))),
        }
        contenders = {name: partial(_timed, name, read, expected) for name, read in reads.items()}
        seconds = measure.alternate(contenders, arguments.rounds)
        print(f"{size / 1e6:,.0f} MB, in MB a second")
        _report({name: size / 1e6 / statistics.median(runs) for name, runs in seconds.items()})

        idle = stack.enter_context(_serving([str(release.IDLE_SERVER)]))
        clients = {"Skein": db, "idle server": stack.enter_context(Client(f"grpc://{idle}", {}))}
        calls = {name: partial(_select_one, name, client) for name, client in clients.items()}
        seconds = measure.alternate(calls, arguments.rounds)
        print("SELECT 1 through ADBC, in microseconds")
        _report({name: statistics.median(runs) / _CALLS * 1e6 for name, runs in seconds.items()})


@contextmanager
def _serving(command: list[str]) -> Iterator[str]:
    """Runs a server, and gives the line that it prints when it is ready."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def _by_adbc(db: Client) -> Iterator[pa.RecordBatch]:
    """Unprepared, which pyarrow's server has no answer to."""
    with db.connection.cursor() as cursor:
        cursor.adbc_statement.set_sql_query(_QUERY)
        yield from pa.RecordBatchReader.from_stream(cursor.adbc_statement.execute_query()[0])


def _digest(batches: Iterable[pa.RecordBatch]) -> tuple[int, int]:
    rows = keys = 0
    for batch in batches:
        rows, keys = rows + batch.num_rows, keys + pc.sum(batch["l_orderkey"]).as_py()
    return rows, keys


def _timed(name: str, read: Batches, expected: tuple[int, int]) -> float:
    started = time.perf_counter()
    answer = _digest(read())
    seconds = time.perf_counter() - started
    measure.check(name, answer, expected)
    return seconds


def _select_one(name: str, db: Client) -> float:
    started = time.perf_counter()
    answers = [db.arrow("SELECT 1") for _ in range(_CALLS)]
    seconds = time.perf_counter() - started
    measure.check(name, {answer[0][0].as_py() for answer in answers}, {1})
    return seconds


def _report(figures: dict[str, float]) -> None:
    """Each of Skein's figures is followed by its peer's."""
    names = list(figures)
    for ours, theirs in zip(names[::2], names[1::2], strict=True):
        print(f"{ours:<20}{figures[ours]:>10,.0f}{figures[ours] / figures[theirs]:>8.2f}")
        print(f"{theirs:<20}{figures[theirs]:>10,.0f}")
