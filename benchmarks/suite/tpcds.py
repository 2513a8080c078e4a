"""Run TPC-DS on Parquet files and Iceberg tables, beside DuckDB, DataFusion and chdb."""

import argparse

from suite import release, tpc
from support import workloads

add_arguments = tpc.add_arguments


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    tpc.run(arguments, workloads.tpcds(arguments.scale))
