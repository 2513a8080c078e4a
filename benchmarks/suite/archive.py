"""Aggregate a topic whose records are mostly archived, beside reading them all from the topic."""

import argparse
import random
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import measure, orders, release, services
from support.client import Client
from support.common import unique
from support.kafka import Kafka, Topic
from support.lake import Lake
from support.skein import Skein

_ARCHIVED_SHARE = 0.95
_TARGET_RATIO = 3
# Drawn at random and not in turn, since Parquet's compression would gain from a cycle.
_DISTINCT_RECORDS = 100_000
_QUERY = """SELECT status, note IS NOT NULL, count(*), sum(amount), max(customer_id)
            FROM {catalog}=>orders GROUP BY 1, 2 ORDER BY 1, 2"""

_Answer = list[tuple[str, bool, int, int, int]]


class _Shop:
    """Produces orders, and knows what the query must say of them."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._random = random.Random(0)
        self._orders = [
            orders.order(self._random, self._random.randrange(100_000))
            for _ in range(_DISTINCT_RECORDS)
        ]
        self._values = list(map(topic.avro(orders.SCHEMA), self._orders))
        self._sent: Counter[int] = Counter()

    def produce(self, records: int) -> None:
        print(f"producing {records:,} records", file=sys.stderr)
        for partition in range(orders.PARTITIONS):
            size = len(range(partition, records, orders.PARTITIONS))
            drawn = self._random.choices(range(_DISTINCT_RECORDS), k=size)
            self._topic.send((self._values[index] for index in drawn), partition)
            self._sent.update(drawn)

    def answer(self) -> _Answer:
        groups: dict[tuple[str, bool], tuple[int, int, int]] = {}
        for index, times in self._sent.items():
            order = self._orders[index]
            key = (order["status"], order["note"] is not None)
            count, total, highest = groups.get(key, (0, 0, 0))
            highest = max(highest, order["customer_id"])
            groups[key] = (count + times, total + times * order["amount"], highest)
        return sorted((*key, *values) for key, values in groups.items())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--records", type=int, default=4_000_000, help="size of the topic")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each contender")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)

    with ExitStack() as stack:
        kafka = Kafka(*services.start(stack, "kafka", "registry"))
        lake = Lake(*services.start(stack, "iceberg", "s3"))
        topic = stack.enter_context(kafka.topics())(orders.PARTITIONS, prefix="orders")
        namespace = unique("archive")
        lake.catalog.create_namespace(namespace)
        stack.callback(lake.drop_namespace, namespace)

        shop = _Shop(topic)
        archived = round(arguments.records * _ARCHIVED_SHARE)
        shop.produce(archived)

        home = Path(stack.enter_context(TemporaryDirectory()))
        db = stack.enter_context(stack.enter_context(Skein(home, binary=release.SKEIN)).connect())
        db.run(
            lake.storage_sql("s3"),
            lake.catalog_sql("lake", "s3"),
            "ALTER ICEBERG CATALOG lake STORAGE s3 WITH (writable = 'true')",
            kafka.catalog_sql("unlinked"),
            kafka.catalog_sql("linked", iceberg_namespace=namespace),
            "ALTER KAFKA CATALOG linked USING CATALOG lake",
            f"CREATE TABLE unlinked=>orders WITH (topic = '{topic.name}')",
            f"CREATE TABLE linked=>orders WITH (topic = '{topic.name}')",
        )
        started = time.perf_counter()
        measure.check("ARCHIVE", db.count("ARCHIVE linked=>orders"), archived)
        archiving = time.perf_counter() - started
        shop.produce(arguments.records - archived)

        answer = shop.answer()
        contenders = {
            catalog: partial(_aggregate, db, catalog, answer) for catalog in ("linked", "unlinked")
        }
        _report(arguments.records, measure.alternate(contenders, arguments.rounds))
        print(f"ARCHIVE took {archiving:.1f} s: {archived / archiving:,.0f} records a second")


def _aggregate(db: Client, catalog: str, expected: _Answer) -> float:
    started = time.perf_counter()
    answer = db.rows(_QUERY.format(catalog=catalog))
    seconds = time.perf_counter() - started
    measure.check(catalog, answer, expected)
    return seconds


def _report(records: int, seconds: dict[str, list[float]]) -> None:
    print(f"{records:,} Avro records, {_ARCHIVED_SHARE:.0%} of them archived, in seconds")
    print(f"{'':<12}{'median':>10}{'fastest':>10}{'slowest':>10}")
    medians = {name: statistics.median(runs) for name, runs in seconds.items()}
    for name, runs in seconds.items():
        print(f"{name:<12}{medians[name]:>10.3f}{min(runs):>10.3f}{max(runs):>10.3f}")
    ratio = medians["unlinked"] / medians["linked"]
    print(f"{'speed-up':<12}{ratio:>10.1f}  (target: at least {_TARGET_RATIO})")
