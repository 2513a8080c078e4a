"""COPY a large file in and out of a table in each format, and watch the server's memory."""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from suite import measure, release
from support.skein import Skein

_MB = 1_000_000
_TARGET_MB = 1_000
_FORMATS = ["csv", "parquet", "orc", "json"]
_BATCH_ROWS = 20_000
_NOTE_BYTES = 200
# Printable, and never in need of quotes. A codec can take away only about a fifth.
_ALPHABET = bytes(sorted(set(range(33, 127)) - set(b"\"\\,;|#'")))
_TO_ALPHABET = bytes(_ALPHABET[byte % len(_ALPHABET)] for byte in range(256))

_COLUMNS = "(id BIGINT, amount BIGINT, day DATE, note TEXT)"
_CHECKSUM = """SELECT count(*), sum(id), sum(amount), sum(day - DATE '1970-01-01'),
    sum(octet_length(note)), sum(ascii(note) * (id % 1000)) FROM {}"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--megabytes", type=int, default=5_000, help="size of the CSV file")
    parser.add_argument("--formats", nargs="+", choices=_FORMATS, default=_FORMATS)


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    with TemporaryDirectory() as home:
        files = Path(home) / "files"
        files.mkdir()
        checksum = _generate(files / "input.csv", arguments.megabytes * _MB)
        print(f"{checksum[0]:,} rows")
        print(f"{'':<20}{'file, MB':>10}{'seconds':>10}{'peak, MB':>10}")

        with Skein(Path(home), ["--allow-path", files], binary=release.SKEIN) as skein:
            steps = _Steps(skein, checksum)
            steps.load("original", files / "input.csv")
            for extension in arguments.formats:
                file = files / f"export.{extension}"
                steps.copy("original", "TO", file)
                steps.load("reloaded", file)
                with skein.connect() as db:
                    db.run("DROP TABLE reloaded")
    print(f"{'highest':<40}{steps.peak / _MB:>10.0f}  (target: under {_TARGET_MB:,})")


@dataclass
class _Steps:
    skein: Skein
    checksum: tuple[int, ...]
    peak: int = 0

    def load(self, table: str, file: Path) -> None:
        """Checks the rows, and deletes the file."""
        with self.skein.connect() as db:
            db.run(f"CREATE TABLE {table} {_COLUMNS}")
        self.copy(table, "FROM", file)
        file.unlink()
        with self.skein.connect() as db:
            measure.check(file.name, db.rows(_CHECKSUM.format(table)), [self.checksum])

    def copy(self, table: str, direction: str, file: Path) -> None:
        # So that the peak is that of this statement alone.
        self.skein.restart()
        with self.skein.connect() as db:
            started = time.perf_counter()
            rows = db.count(f"COPY {table} {direction} '{file}'")
            seconds = time.perf_counter() - started
        step, peak = f"{direction} {file.name}", self.skein.peak_resident_bytes()
        measure.check(step, rows, self.checksum[0])
        self.peak = max(self.peak, peak)
        size = file.stat().st_size
        print(f"{step:<20}{size / _MB:>10.0f}{seconds:>10.1f}{peak / _MB:>10.0f}", flush=True)


def _generate(file: Path, size: int) -> tuple[int, ...]:
    """Returns the answer to `_CHECKSUM`."""
    generator, checksum = np.random.default_rng(1), [0] * 6
    with pa.OSFile(str(file), "wb") as output:
        while output.tell() < size:
            ids = np.arange(checksum[0], checksum[0] + _BATCH_ROWS)
            amounts = generator.integers(10**9, size=_BATCH_ROWS)
            days = generator.integers(20_000, size=_BATCH_ROWS, dtype=np.int32)
            text = generator.bytes(_BATCH_ROWS * _NOTE_BYTES).translate(_TO_ALPHABET)
            buffers = [None, pa.py_buffer(text)]
            notes = pa.Array.from_buffers(pa.binary(_NOTE_BYTES), _BATCH_ROWS, buffers)
            columns = [ids, amounts, pa.array(days, pa.date32()), pc.cast(notes, pa.string())]
            batch = pa.table(columns, ["id", "amount", "day", "note"])
            csv.write_csv(batch, output, csv.WriteOptions(include_header=False))

            initials = np.frombuffer(text, np.uint8)[::_NOTE_BYTES]
            weighted = (initials * (ids % 1000)).sum()
            sums = (_BATCH_ROWS, ids.sum(), amounts.sum(), days.sum(), len(text), weighted)
            checksum = [total + int(more) for total, more in zip(checksum, sums, strict=True)]
    return tuple(checksum)
