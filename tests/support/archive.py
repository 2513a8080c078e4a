"""Kafka catalogs that are linked to the reference Iceberg catalog, and their tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

import pyarrow as pa
from adbc_driver_flightsql import dbapi
from pyiceberg.table import Table

from support.client import Client, Failure
from support.common import unique
from support.kafka import Kafka, Topic, as_json, options_sql
from support.rest_catalog import Space

T = TypeVar("T")


def send_ids(topic: Topic, ids: Iterable[int], partition: int = 0) -> None:
    topic.send(with_ids(*ids), partition)


def with_ids(*ids: int) -> list[bytes]:
    return as_json(*({"id": id_} for id_ in ids))


def unless_overtaken(topic: Topic, statement: Callable[[], T]) -> T | None:
    """None if records were deleted under the statement's own scan, which is no gap in history."""
    try:
        return statement()
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        failure = Failure.of(error)
        if failure.lacks(topic.name, "partition", "after the statement began"):
            raise
        return None


class Link:
    """The Kafka catalog `bus` and the Iceberg catalog `lake`, which takes the options."""

    def __init__(self, db: Client, kafka: Kafka, space: Space, **options: str) -> None:
        """`db` may be replaced after a restart."""
        self.db = db
        self.space = space
        self.lake = space.catalog.attach(db, **options)
        self.bus = unique("bus")
        create = kafka.catalog_sql(self.bus, iceberg_namespace=space.name)
        db.run(create.replace(" WITH ", f" USING CATALOG {self.lake} WITH ", 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        tables = f"SELECT name FROM system.kafka_sources WHERE connection_name = '{self.bus}'"
        self.db.run(
            *(f"DROP TABLE {self.bus}=>{table}" for table in self.db.column(tables)),
            f"DROP KAFKA CATALOG IF EXISTS {self.bus}",
            f"DROP ICEBERG CATALOG IF EXISTS {self.lake}",
            f"DROP STORAGE {self.lake}",
        )

    def alter(self, clauses: str) -> None:
        self.db.run(f"ALTER KAFKA CATALOG {self.bus} {clauses}")

    def table(self, topic: Topic, columns: str = "", **options: object) -> "LinkedTable":
        table = LinkedTable(self, topic, unique("t"))
        self.db.run(
            f"CREATE TABLE {table} {columns} {options_sql({'topic': topic.name, **options})}"
        )
        return table

    def id_table(self, topic: Topic, **options: object) -> "LinkedTable":
        """For the records of `send_ids`."""
        return self.table(topic, "(id BIGINT)", value_decode_mode="json", **options)

    def discovered(self, topic: Topic) -> "LinkedTable":
        self.alter("WITH (discover_topics = 'true')")
        return LinkedTable(self, topic, topic.name)


@dataclass(frozen=True)
class LinkedTable:
    """Prints as its name, to go into SQL."""

    link: Link
    topic: Topic
    name: str

    def __str__(self) -> str:
        return f"{self.link.bus}=>{self.name}"

    def archive(self, clause: str = "") -> int:
        return self.link.db.count(f"ARCHIVE {self} {clause}")

    def move(self) -> int:
        """Archives the records and deletes them from the topic, so that only Iceberg has them."""
        rows = self.archive()
        self.topic.empty()
        return rows

    def ids(self) -> list[int]:
        return self.link.db.column(f"SELECT id FROM {self} ORDER BY id")

    def records(self, columns: str = "*") -> list[dict[str, object]]:
        return self.link.db.records(f"SELECT {columns} FROM {self} ORDER BY _partition, _offset")

    def history(self) -> Table:
        """As pyiceberg finds it."""
        return self.link.space.load(self.topic.name)

    def archived_ids(self) -> list[int]:
        """As pyiceberg reads them."""
        space = self.link.space
        return space.ids(self.topic.name) if self.topic.name in space.tables() else []
