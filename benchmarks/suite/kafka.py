"""Scan and sum topics, beside Trino and a bare librdkafka loop that only consumes them."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import measure, orders, release, services
from suite.trino import Trino
from support.kafka import READERS, Kafka
from support.skein import Skein

PEERS = ("librdkafka", "loop", "trino")
"""The first is Skein with its other reader."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--records", type=int, default=10_000_000, help="size of each topic")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each contender")
    parser.add_argument("--formats", nargs="+", choices=orders.FORMATS, default=orders.FORMATS)
    parser.add_argument("--codecs", nargs="+", choices=orders.CODECS, default=orders.CODECS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments, release.BARE_CONSUME)

    with ExitStack() as stack:
        kafka = Kafka(*services.start(stack, "kafka", "registry"))
        kinds = product(arguments.formats, arguments.codecs)
        topics = [orders.ensure(kafka, arguments.records, *kind) for kind in kinds]

        home = Path(stack.enter_context(TemporaryDirectory()))
        db = stack.enter_context(stack.enter_context(Skein(home, binary=release.SKEIN)).connect())
        for reader in READERS:
            db.run(kafka.catalog_sql(reader, record_reader=reader))
            db.run(*(_definition(reader, data) for data in topics))
        json_tables = {data.topic: orders.COLUMNS for data in topics if data.format == "json"}
        trino = Trino(stack, kafka, json_tables) if "trino" in arguments.peers else None

        print(f"{arguments.records:,} records in {orders.PARTITIONS} partitions, millions a second")
        print(f"{'':<28}{'median':>9}{'slowest':>9}{'fastest':>9}{'skein / it':>12}")
        for data in topics:
            peers = {
                "librdkafka": partial(_scan_and_sum, db.rows, f"librdkafka=>{data.topic}", data),
                "loop": partial(_consume, kafka, data),
            }
            # Its decoder of registered Protobuf needs a library that it is not shipped with.
            if trino and data.format != "protobuf":
                table = f"{data.format}.default.{data.topic}"
                peers["trino"] = partial(_scan_and_sum, trino.rows, table, data)
            contenders = {
                "skein": partial(_scan_and_sum, db.rows, f"direct=>{data.topic}", data),
                **{name: peer for name, peer in peers.items() if name in arguments.peers},
            }
            _report(data, measure.alternate(contenders, arguments.rounds))


def _definition(catalog: str, data: orders.Orders) -> str:
    mode = "json" if data.format == "json" else "schema"
    options = f"topic = '{data.topic}', value_decode_mode = '{mode}'"
    return f"CREATE TABLE {catalog}=>{data.topic} WITH ({options})"


def _scan_and_sum(
    rows: Callable[[str], Sequence[object]], table: str, data: orders.Orders
) -> float:
    started = time.perf_counter()
    answer = rows(f"SELECT count(*), sum(amount) FROM {table}")
    seconds = time.perf_counter() - started
    measure.check(table, answer, [(data.records, data.total_amount)])
    return seconds


def _consume(kafka: Kafka, data: orders.Orders) -> float:
    result = json.loads(subprocess.check_output([release.BARE_CONSUME, kafka.brokers, data.topic]))
    measure.check("the loop", result["records"], data.records)
    return float(result["seconds"])


def _report(data: orders.Orders, seconds: dict[str, list[float]]) -> None:
    rates = {name: [data.records / run / 1e6 for run in runs] for name, runs in seconds.items()}
    for name, runs in rates.items():
        median, title = statistics.median(runs), f"{data.format}, {data.codec}: {name}"
        ratio = statistics.median(rates["skein"]) / median
        print(
            f"{title:<28}{median:>9.2f}{min(runs):>9.2f}{max(runs):>9.2f}{ratio:>12.2f}", flush=True
        )
