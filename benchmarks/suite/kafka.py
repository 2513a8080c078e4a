"""Scan and sum a topic, beside a bare librdkafka loop that only consumes it."""

import argparse
import json
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import measure, orders, release, services
from support.client import Client
from support.kafka import Kafka
from support.skein import Skein


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--records", type=int, default=5_000_000, help="size of the topic")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each contender")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)

    with ExitStack() as stack:
        kafka = Kafka(*services.start(stack, "kafka", "registry"))
        data = orders.ensure(kafka, arguments.records)

        home = Path(stack.enter_context(TemporaryDirectory()))
        skein = stack.enter_context(Skein(home, binary=release.SKEIN))
        db = stack.enter_context(skein.connect())
        db.run(kafka.catalog_sql("bus"), f"CREATE TABLE bus=>orders WITH (topic = '{data.topic}')")

        contenders = {
            "skein": lambda: _scan_and_sum(db, data),
            "librdkafka": lambda: _consume(kafka, data),
        }
        _report(data, measure.alternate(contenders, arguments.rounds))


def _scan_and_sum(db: Client, data: orders.Orders) -> float:
    started = time.perf_counter()
    answer = db.rows("SELECT count(*), sum(amount) FROM bus=>orders")
    seconds = time.perf_counter() - started
    measure.check("skein", answer, [(data.records, data.total_amount)])
    return seconds


def _consume(kafka: Kafka, data: orders.Orders) -> float:
    result = json.loads(subprocess.check_output([release.BARE_CONSUME, kafka.brokers, data.topic]))
    measure.check("librdkafka", result["records"], data.records)
    return float(result["seconds"])


def _report(data: orders.Orders, seconds: dict[str, list[float]]) -> None:
    print(f"{data.records:,} Avro records in {orders.PARTITIONS} partitions, in records a second")
    print(f"{'':<12}{'median':>12}{'slowest':>12}{'fastest':>12}")
    medians = {}
    for name, runs in seconds.items():
        rates = [data.records / run for run in runs]
        medians[name] = statistics.median(rates)
        print(f"{name:<12}{medians[name]:>12,.0f}{min(rates):>12,.0f}{max(rates):>12,.0f}")
    print(f"{'ratio':<12}{medians['skein'] / medians['librdkafka']:>12.2f}")
