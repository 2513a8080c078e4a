"""Run TPC-H cold on Iceberg tables in an object store that is slow to answer, beside DuckDB."""

import argparse
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.io import load_file_io

from suite import release, services, tpc
from suite.slow_proxy import SlowProxy
from support import duck, workloads
from support.common import unique
from support.lake import Lake
from support.skein import Skein
from support.stores import S3Bucket


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", type=float, default=1, help="the scale factor")
    parser.add_argument("--delay", type=float, default=30, help="milliseconds for each request")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each query")
    parser.add_argument("--queries", type=int, nargs="+", help="only these, by number")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    workload = workloads.tpch(arguments.scale)
    with ExitStack() as stack:
        lake = Lake(*services.start(stack, "iceberg", "s3"))
        tables = upload(workload, lake)
        proxy = stack.enter_context(SlowProxy(lake.s3_url, arguments.delay / 1000))
        home = Path(stack.enter_context(TemporaryDirectory()))
        skein = stack.enter_context(Skein(home, binary=release.SKEIN))
        with skein.connect() as db:
            db.run(lake.storage_sql("slow", endpoint=proxy.url))
            tpc.create_tables(db, "iceberg", tables)

        engines: dict[str, tpc.Engine] = {
            tpc.ORACLE: partial(_in_new_duckdb, proxy.url, tables),
            "skein": partial(_in_restarted_skein, skein),
        }
        tpc.compare(engines, workload, arguments)


def upload(workload: workloads.Workload, lake: Lake) -> dict[str, str]:
    """Returns each table's metadata file."""
    folder = f"s3://{S3Bucket(lake.s3_url, 'lake').name}/{unique('tpch')}"
    catalog = InMemoryCatalog("benchmark", warehouse=folder, **lake.s3_properties)
    locations = {name: f"{folder}/{file.name}" for name, file in workload.files.items()}
    for name, file in workload.files.items():
        with (
            load_file_io(lake.s3_properties, folder).new_output(locations[name]).create() as output
        ):
            output.write(file.read_bytes())
    return tpc.as_iceberg(workload, catalog, locations)


def _in_new_duckdb(s3_url: str, tables: Mapping[str, str], sql: str) -> tuple[pa.Table, float]:
    with duck.connect("iceberg", s3=s3_url) as connection:
        # A view would be bound as it is made, which would fill the caches.
        scans = (
            f"{name} AS NOT MATERIALIZED (FROM iceberg_scan('{file}'))"
            for name, file in tables.items()
        )
        started = time.perf_counter()
        rows = connection.sql(
            f"WITH {', '.join(scans)} FROM ({sql.strip().rstrip(';')})"
        ).to_arrow_table()
        return rows, time.perf_counter() - started


def _in_restarted_skein(skein: Skein, sql: str) -> tuple[pa.Table, float]:
    skein.restart()
    with skein.connect() as db:
        return tpc.timed(db, sql)
