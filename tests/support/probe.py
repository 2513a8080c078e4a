"""Times `SELECT 1` from a process of its own, which no other client's Python can hold up."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.client import Client
from support.skein import ADMIN_PASSWORD

_PAUSE_SECONDS = 0.05


@contextmanager
def probing(url: str) -> Iterator[list[float]]:
    """Once the block has ended, the list holds the seconds that each took."""
    seconds: list[float] = []
    with subprocess.Popen(
        [sys.executable, "-m", "support.probe", url],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout is not None
        process.stdout.readline()
        try:
            yield seconds
        finally:
            printed, _ = process.communicate()
    if process.returncode:
        raise RuntimeError("SELECT 1 failed")
    seconds.extend(map(float, printed.split()))


def _probe_until_input_ends(url: str) -> None:
    seconds: list[float] = []
    with Client(url, {"username": "admin", "password": ADMIN_PASSWORD}) as db:
        print("connected", flush=True)
        while not (seconds and select.select([sys.stdin], [], [], _PAUSE_SECONDS)[0]):
            started = time.perf_counter()
            answer = db.value("SELECT 1")
            seconds.append(time.perf_counter() - started)
            assert answer == 1
    print(*seconds)


if __name__ == "__main__":
    _probe_until_input_ends(sys.argv[1])
