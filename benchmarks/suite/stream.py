"""Stream a large result to a slow client, and watch the server's memory."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc

from suite import measure, release
from support.client import Client
from support.skein import Skein

_MB = 1_000_000
_TEXT_BYTES = 992
_ROW_BYTES = _TEXT_BYTES + 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--megabytes", type=int, default=5_000, help="size of the result")
    parser.add_argument("--rate", type=int, default=100, help="MB a second that the client reads")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    rows = arguments.megabytes * _MB // _ROW_BYTES
    with TemporaryDirectory() as home, Skein(Path(home), binary=release.SKEIN) as skein:
        with skein.connect() as db:
            db.run(
                f"CREATE TABLE wide AS SELECT n, repeat(md5(n::TEXT), {_TEXT_BYTES // 32}) AS text "
                f"FROM generate_series(1, {rows}) n"
            )
        # So that the peak is that of reading alone.
        skein.restart()
        idle = skein.resident_bytes()
        with skein.connect() as db:
            largest = _read_slowly(db, rows, arguments.rate * _MB)
        print(f"{arguments.megabytes:,} MB in {rows:,} rows, read at {arguments.rate} MB a second")
        print(f"{'server, idle':<16}{idle / _MB:>8.1f} MB")
        print(f"{'server, peak':<16}{skein.peak_resident_bytes() / _MB:>8.1f} MB")
        print(f"{'largest batch':<16}{largest / _MB:>8.1f} MB")


def _read_slowly(db: Client, rows: int, bytes_a_second: int) -> int:
    """Checks the rows, and returns the size of the largest batch."""
    total = text_bytes = largest = 0
    with db.connection.cursor() as cursor:
        cursor.execute("SELECT * FROM wide")
        for batch in cursor.fetch_record_batch():
            total += pc.sum(batch["n"]).as_py()
            text_bytes += pc.sum(pc.binary_length(batch["text"])).as_py()
            largest = max(largest, batch.nbytes)
            time.sleep(batch.nbytes / bytes_a_second)
    measure.check("skein", (total, text_bytes), (rows * (rows + 1) // 2, rows * _TEXT_BYTES))
    return largest
