"""Plan selective queries on an Iceberg table of many files, beside pyiceberg's `plan_files`."""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyiceberg.conversions import to_bytes
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, clear_manifest_cache
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, LongType, NestedField, StringType, TimestampType

from suite import measure, release, services
from support.client import Client
from support.common import unique
from support.lake import Lake
from support.skein import Skein

_SCHEMA = Schema(
    NestedField(1, "id", LongType()),
    NestedField(2, "placed", TimestampType()),
    NestedField(3, "customer", LongType()),
    NestedField(4, "amount", DoubleType()),
    NestedField(5, "region", StringType()),
    NestedField(6, "note", StringType()),
)
_TYPES: dict[int, Any] = {field.field_id: field.field_type for field in _SCHEMA.fields}
_BY_DAY = PartitionSpec(PartitionField(2, 1000, DayTransform(), "placed_day"))
_FIRST_DAY = datetime(2024, 1, 1)
_FILES_A_DAY = 50
_ROWS_A_FILE = 100_000
_COMMITS = 10
_TARGET_RATIOS = {"skein, cold": 1, "skein, repeated": 0.1}


@dataclass(frozen=True)
class _Query:
    table: str
    condition: str
    """In the SQL that Skein and pyiceberg share."""
    files: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--files", type=int, default=10_000, help="size of the table")
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each contender")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)

    with ExitStack() as stack:
        lake = Lake(*services.start(stack, "iceberg", "s3"))
        namespace = unique("planning")
        lake.catalog.create_namespace(namespace)
        stack.callback(lake.catalog.drop_namespace, namespace)
        name = f"{namespace}.orders"
        table = lake.catalog.create_table(name, _SCHEMA, partition_spec=_BY_DAY)
        stack.callback(lake.catalog.drop_table, name)
        _fill(table, arguments.files)
        empty = f"{namespace}.empty"
        lake.catalog.create_table(empty, _SCHEMA, partition_spec=_BY_DAY)
        stack.callback(lake.catalog.drop_table, empty)

        cold, warm = (_start_server(stack, lake) for _ in range(2))
        db = stack.enter_context(warm.connect())
        print(f"{arguments.files:,} files in {_COMMITS} commits")
        for title, query in _queries(name, arguments.files).items():
            contenders = {
                "pyiceberg": partial(_plan_files, lake, query),
                "skein, cold": partial(_explain_after_restart, cold, query),
                "skein, repeated": partial(_explain, db, query),
                "skein, no files": partial(_explain, db, _Query(empty, query.condition, 0)),
            }
            _report(title, query, measure.alternate(contenders, arguments.rounds))


def _start_server(stack: ExitStack, lake: Lake) -> Skein:
    home = Path(stack.enter_context(TemporaryDirectory()))
    skein = stack.enter_context(Skein(home, binary=release.SKEIN))
    with skein.connect() as db:
        db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
    return skein


def _fill(table: Table, files: int) -> None:
    for commit in range(_COMMITS):
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as add:
            for number in range(files * commit // _COMMITS, files * (commit + 1) // _COMMITS):
                add.append_data_file(_data_file(table, number))


def _data_file(table: Table, number: int) -> DataFile:
    """An entry with every statistic. Planning opens no data file, so none is written."""
    day = _day_of(number)
    ranges: dict[int, tuple[Any, Any]] = {
        1: (number * _ROWS_A_FILE, (number + 1) * _ROWS_A_FILE - 1),
        2: (day, day + timedelta(hours=23)),
        3: (number % 97, 1_000_000 - number % 89),
        4: (0.5, 900.0 + number % 100),
        5: ("east", "west"),
        6: (f"a note {number}", f"the note {number}"),
    }
    lower, upper = (
        {id_: to_bytes(_TYPES[id_], ends[end]) for id_, ends in ranges.items()} for end in (0, 1)
    )
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=f"{table.location()}/data/placed_day={day.date()}/{number:08}.parquet",
        file_format=FileFormat.PARQUET,
        partition=Record((day - datetime(1970, 1, 1)).days),
        record_count=_ROWS_A_FILE,
        file_size_in_bytes=len(ranges) * 500_000,
        column_sizes=dict.fromkeys(ranges, 500_000),
        value_counts=dict.fromkeys(ranges, _ROWS_A_FILE),
        null_value_counts=dict.fromkeys(ranges, 0),
        nan_value_counts={4: 0},
        lower_bounds=lower,
        upper_bounds=upper,
        split_offsets=[4],
    )


def _day_of(file: int) -> datetime:
    return _FIRST_DAY + timedelta(days=file // _FILES_A_DAY)


def _queries(table: str, files: int) -> dict[str, _Query]:
    middle = files // 2
    day = _day_of(middle)
    one_day = f"placed >= '{day.isoformat()}' AND placed < '{(day + timedelta(1)).isoformat()}'"
    return {
        "by partition": _Query(table, one_day, sum(_day_of(n) == day for n in range(files))),
        "by bounds": _Query(table, f"id = {middle * _ROWS_A_FILE + 1}", 1),
    }


def _plan_files(lake: Lake, query: _Query) -> float:
    """Leaves out the call to the catalog, which Skein's time includes."""
    clear_manifest_cache()
    scan = lake.catalog.load_table(query.table).scan(query.condition)
    return _time("pyiceberg", query, lambda: len(list(scan.plan_files())))


def _explain(db: Client, query: _Query) -> float:
    def chosen_files() -> int:
        (scan,) = db.scans(f"SELECT * FROM lake=>{query.table} WHERE {query.condition}")
        return int(str(scan.files).partition("/")[0])

    return _time("skein", query, chosen_files)


def _explain_after_restart(skein: Skein, query: _Query) -> float:
    skein.restart()
    with skein.connect() as db:
        return _explain(db, query)


def _time(contender: str, query: _Query, plan: Callable[[], int]) -> float:
    started = time.perf_counter()
    files = plan()
    seconds = time.perf_counter() - started
    measure.check(contender, files, query.files)
    return seconds


def _report(title: str, query: _Query, seconds: dict[str, list[float]]) -> None:
    print(f"\n{title}: {query.condition} chooses {query.files:,} file(s)")
    print(f"{'in ms':<16}{'median':>10}{'fastest':>10}{'slowest':>10}{'ratio':>8}")
    for name, runs in seconds.items():
        median = statistics.median(runs)
        figures = "".join(f"{figure * 1000:>10.1f}" for figure in (median, min(runs), max(runs)))
        ratio = median / statistics.median(seconds["pyiceberg"])
        target = f"  (target: at most {_TARGET_RATIOS[name]})" if name in _TARGET_RATIOS else ""
        print(f"{name:<16}{figures}{ratio:>8.3f}{target}")
