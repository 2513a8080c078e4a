"""Other engines over the same Parquet files, each in a process of its own.

They have their own environment, since the tests need an older DuckDB for its extensions.
"""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import pyarrow as pa

from harness import paths, venv

ENGINES = ("duckdb", "datafusion", "chdb")

_REQUIREMENTS = paths.CHECKOUT / "benchmarks" / "requirements.txt"


class RefusedError(Exception):
    """The peer cannot run a query."""


class Peer:
    def __init__(self, engine: str, files: Mapping[str, Path], home: Path) -> None:
        python = venv.ensure(_REQUIREMENTS, paths.CACHE / "peers") / "python"
        tables = json.dumps({table: str(file) for table, file in files.items()})
        self._answer = home / f"{engine}.arrows"
        self._process = subprocess.Popen(
            [python, "-m", "suite.peer_process", engine, tables, self._answer],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=home,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._process.communicate()

    def run(self, sql: str) -> tuple[pa.Table, float]:
        """The rows, and the seconds that they took by the peer's own clock."""
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(sql), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "error" in reply:
            raise RefusedError(reply["error"])
        return pa.ipc.open_stream(self._answer.read_bytes()).read_all(), reply["seconds"]
