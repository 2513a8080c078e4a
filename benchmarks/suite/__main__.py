"""The command line of `benchmarks/run`."""

import argparse
import sys

from harness.errors import SetupError
from suite import (
    archive,
    cluster,
    copy,
    faults,
    flight,
    inserts,
    kafka,
    memory,
    planning,
    postgres,
    soak,
    statements,
    stores,
    stream,
    tables,
    tpcds,
    tpch,
)

BENCHMARKS = {
    "archive": archive,
    "cluster": cluster,
    "copy": copy,
    "faults": faults,
    "flight": flight,
    "inserts": inserts,
    "kafka": kafka,
    "memory": memory,
    "planning": planning,
    "postgres": postgres,
    "soak": soak,
    "statements": statements,
    "stores": stores,
    "stream": stream,
    "tables": tables,
    "tpcds": tpcds,
    "tpch": tpch,
}


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--no-build", action="store_true", help="use the release build as it is")

    parser = argparse.ArgumentParser(prog="benchmarks/run")
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, benchmark in BENCHMARKS.items():
        benchmark.add_arguments(commands.add_parser(name, parents=[common], help=benchmark.__doc__))

    arguments = parser.parse_args()
    try:
        BENCHMARKS[arguments.benchmark].run(arguments)
    except SetupError as error:
        sys.exit(f"error: {error}")


main()
