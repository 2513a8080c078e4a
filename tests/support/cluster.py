"""A coordinator and its workers, each a process."""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Self

import psutil
import pyarrow as pa
from pyarrow import parquet

from support.client import Client
from support.common import wait_until
from support.skein import BINARY, Program, Skein
from support.stores import Store

TOKEN = "geese-in-a-vee"
VARIABLES = {"SKEIN_CLUSTER_TOKEN": TOKEN, "SKEIN_CLUSTER_TIMEOUT": "60s"}
"""With every core busy, a worker on the same machine can be slow to answer."""


class Worker(Program):
    """A running `skein worker`. It restarts at the same address."""

    def __init__(
        self,
        log: Path,
        flags: Sequence[str | Path] = (),
        binary: Path = BINARY,
        variables: Mapping[str, str] = VARIABLES,
    ) -> None:
        command: list[str | Path] = [binary, "worker", "--metrics-listen", "127.0.0.1:0"]
        super().__init__(command, log, flags, {"SKEIN_LISTEN": "127.0.0.1:0", **variables})
        self.variables["SKEIN_LISTEN"] = self.address

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def ports_called(self) -> set[int]:
        """The far ends of its connections."""
        return {it.raddr.port for it in psutil.Process(self.pid).net_connections() if it.raddr}

    def wait_until_idle(self) -> None:
        idle = {("worker_jobs",): 0, ("reserved_memory_bytes",): 0, ("kafka_consumers",): 0}
        wait_until(lambda: idle.items() <= self.metrics().items(), "the worker holds nothing")


class Cluster:
    def __init__(
        self,
        home: Path,
        flags: Sequence[str | Path] = (),
        worker_flags: Sequence[str | Path] = (),
        *,
        size: int = 3,
        binary: Path = BINARY,
        variables: Mapping[str, str] = VARIABLES,
    ) -> None:
        with ExitStack() as stack:
            self.workers = [
                stack.enter_context(Worker(home / f"{n}.log", worker_flags, binary, variables))
                for n in range(size)
            ]
            flags = [*flags, *(f"--workers={worker.url}" for worker in self.workers)]
            self.coordinator = stack.enter_context(Skein(home, flags, binary, variables))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        # Each would wait for its coordinator to hear that it is draining.
        for worker in self.workers:
            worker.kill()
        self._stack.close()

    def connect(self) -> Client:
        """A client whose queries use the workers however small they are."""
        db = self.coordinator.connect()
        db.run("SET distributed = always")
        return db

    def totals(self, metric: str) -> list[float]:
        """For each worker, once it has finished."""
        for worker in self.workers:
            worker.wait_until_idle()
        return [worker.metrics()[f"{metric}_total",] for worker in self.workers]

    def total(self, metric: str) -> float:
        return sum(self.totals(metric))

    @contextmanager
    def scanning(self) -> Iterator[list[float]]:
        """After the block, the list has the rows that each worker scanned in it."""
        rows: list[float] = []
        before = self.totals("worker_rows_scanned")
        yield rows
        after = self.totals("worker_rows_scanned")
        rows += (now - then for now, then in zip(after, before, strict=True))


def states(db: Client) -> dict[str, str]:
    """Of the workers, by address."""
    return dict(db.rows("SELECT name, state FROM system.nodes WHERE name <> 'local'"))


def in_parts(rows: pa.Table, parts: int) -> list[pa.Table]:
    size = max(1, -(-rows.num_rows // parts))
    return [rows.slice(start, size) for start in range(0, rows.num_rows or 1, size)]


def put_files(store: Store, folder: str, rows: pa.Table, files: int = 6) -> str:
    """Writes the rows as several Parquet files, in order. Returns an item of FROM."""
    for number, part in enumerate(in_parts(rows, files)):
        parquet.write_table(part, data := BytesIO())
        store.put(f"{folder}/{number}.parquet", data.getvalue())
    return f"'{store.url}/{folder}/*.parquet'"
