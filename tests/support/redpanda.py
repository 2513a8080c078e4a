"""Does for Apache Kafka what Redpanda does for its own topics: copies them to Iceberg tables.

Nothing is decoded here. A test gives each record's bytes, and beside them what Redpanda stores.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from unittest.mock import patch

import pyarrow as pa
from pyarrow import compute
from pyiceberg.io.pyarrow import ArrowProjectionVisitor
from pyiceberg.table import Table
from pyiceberg.transforms import HourTransform

from support.client import Client
from support.common import unique
from support.kafka import Kafka, Topic, options_sql
from support.redpanda_proxy import ENABLED, HttpProxy
from support.rest_catalog import ReferenceCatalog

INSTANT, ZONELESS = pa.timestamp("us", "UTC"), pa.timestamp("us")
KEY_VALUE = {"value": pa.binary()}
START = datetime(2024, 2, 29, 12, tzinfo=UTC)

Columns = Mapping[str, pa.DataType]


def metadata(
    header_key: pa.DataType | None = None,
    header_value: pa.DataType | None = None,
    **changes: object,
) -> pa.DataType:
    """The type of the column `redpanda`. A change of None leaves the field out."""
    header = pa.struct({"key": header_key or pa.string(), "value": header_value or pa.binary()})
    fields = {
        "partition": pa.int32(),
        "offset": pa.int64(),
        "timestamp": INSTANT,
        "headers": pa.list_(header),
        "key": pa.binary(),
        "timestamp_type": pa.int32(),
        **changes,
    }
    required = ("partition", "offset", "timestamp")
    return pa.struct(
        pa.field(name, kind, nullable=name not in required)
        for name, kind in fields.items()
        if kind is not None
    )


BEFORE_25_3 = metadata(header_key=pa.binary(), timestamp=ZONELESS)


@dataclass(frozen=True)
class Record:
    value: bytes | None
    stored: Mapping[str, object] | None
    """Its columns in Iceberg, or None if it cannot be translated."""
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    timestamp: datetime = START
    stored_metadata: Mapping[str, object] = field(default_factory=dict)
    """The fields of `redpanda` that are not stored as they were sent."""


def raw(value: bytes | None, **rest: Any) -> Record:  # noqa: ANN401
    """A record of the mode `key_value`."""
    return Record(value, {"value": value}, **rest)


class Redpanda:
    """A broker, an Iceberg catalog and a proxy, and the catalogs through which `db` reads them."""

    def __init__(
        self, db: Client, kafka: Kafka, reference: ReferenceCatalog, cleanup: ExitStack
    ) -> None:
        self._kafka = kafka
        self._iceberg = reference.client
        self.proxy = cleanup.enter_context(HttpProxy())
        self.lake = reference.attach(db, writable="false")
        self._db = db
        self._cleanup = cleanup
        self._create_topic: Callable[..., Topic] = cleanup.enter_context(kafka.topics())
        cleanup.callback(db.run, f"DROP ICEBERG CATALOG {self.lake}", f"DROP STORAGE {self.lake}")

    def topic(self, partitions: int = 1, prefix: str = "topic") -> "TranslatedTopic":
        # The records' times are long past.
        topic = self._create_topic(partitions, {"retention.ms": "-1"}, prefix)
        return TranslatedTopic(self, topic, partitions)

    def catalog(self, **options: object) -> str:
        """A linked Kafka catalog. It asks the proxy, unless `pandaproxy_url` is None."""
        name = unique("bus")
        defaults = {"pandaproxy_url": self.proxy.url, "connection_timeout": 60_000}
        self._db.run(self._kafka.catalog_sql(name, **{**defaults, **options}))
        self._cleanup.callback(self._db.run, f"DROP KAFKA CATALOG {name}")
        self._db.run(f"ALTER KAFKA CATALOG {name} USING CATALOG {self.lake}")
        return name

    def table(self, topic: "TranslatedTopic", catalog: str | None = None, **options: object) -> str:
        table = f"{catalog or self.catalog()}=>{unique('t')}"
        self._db.run(f"CREATE TABLE {table} {options_sql({'topic': topic.name, **options})}")
        self._cleanup.callback(self._db.run, f"DROP TABLE {table}")
        return table

    def tables(self, topic: "TranslatedTopic", **options: object) -> list[str]:
        """One whose boundary is the proxy's, and one whose boundary is the highest offset."""
        catalogs = self.catalog(), self.catalog(pandaproxy_url=None)
        return [self.table(topic, catalog, **options) for catalog in catalogs]

    def create_iceberg_table(self, path: tuple[str, ...], schema: pa.Schema) -> Table:
        for depth in range(1, len(path)):
            self._iceberg.create_namespace_if_not_exists(path[:depth])
        table: Table = self._iceberg.create_table(path, schema)
        self._cleanup.callback(self._iceberg.drop_table, path)
        with table.update_spec() as spec:
            spec.add_field("redpanda.timestamp", HourTransform(), "redpanda.timestamp_hour")
        return table


class TranslatedTopic:
    table: Table
    """Once `enable` has been called."""

    def __init__(self, redpanda: Redpanda, topic: Topic, partitions: int) -> None:
        self.kafka = topic
        self.name = topic.name
        self._redpanda = redpanda
        self._log: list[list[Record]] = [[] for _ in range(partitions)]
        self._translated = [0] * partitions

    @property
    def state(self) -> dict[str, Any]:
        """What the proxy reports, for a test to change."""
        return self._redpanda.proxy.states[self.name]

    def enable(
        self,
        columns: Columns = KEY_VALUE,
        redpanda: pa.DataType | None = None,
        path: tuple[str, ...] | None = None,
        *,
        backfill: bool = True,
    ) -> None:
        """Creates an empty table. Redpanda itself does not backfill."""
        path = path or ("redpanda", self.name)
        self._schema = pa.schema({"redpanda": redpanda or metadata(), **columns})
        self.table = self._redpanda.create_iceberg_table(path, self._schema)
        self._translated = [0 if backfill else len(records) for records in self._log]
        self._redpanda.proxy.states[self.name] = {
            "translation_status": ENABLED,
            "namespace_name": path[:-1],
            "table_name": path[-1],
            "dlq_table_name": f"{path[-1]}~dlq",
        }

    def evolve(self, columns: Columns) -> None:
        """Adds and promotes columns and nested fields, as a new version of the schema does."""
        self._schema = pa.schema([self._schema.field("redpanda"), *columns.items()])
        with self.table.update_schema() as update:
            update.union_by_name(self._schema)

    def send(self, records: Iterable[Record], partition: int = 0) -> None:
        records = list(records)
        self._log[partition] += records
        self.kafka.send_each(map(_as_sent, records), partition)

    def translate(self, *partitions: int, report: bool = True) -> None:
        """Commits the new records of these partitions, or of all, in one snapshot."""
        rows, dead_letters = [], []
        for partition in partitions or range(len(self._log)):
            start, self._translated[partition] = (
                self._translated[partition],
                len(self._log[partition]),
            )
            for offset, record in enumerate(self._log[partition][start:], start):
                place = {"partition": partition, "offset": offset, **_metadata_of(record)}
                if record.stored is None:
                    dead_letters.append({"redpanda": place, "value": record.value})
                else:
                    rows.append({"redpanda": {**place, **record.stored_metadata}, **record.stored})
        if dead_letters:
            schema = pa.schema({"redpanda": metadata(), **KEY_VALUE})
            path = (*self.state["namespace_name"], self.state["dlq_table_name"])
            _append(self._redpanda.create_iceberg_table(path, schema), dead_letters, schema)
        if rows:
            _append(self.table, rows, self._schema)
        if report:
            self.report()

    def report(self) -> None:
        """Brings the proxy up to date, which Redpanda does a moment after each commit."""
        self.state["partition_states"] = {
            partition: {"last_catalog_committed_offset": end - 1} if end else {}
            for partition, end in enumerate(self._translated)
        }
        if snapshot := self.table.current_snapshot():
            self.state["last_committed_snapshot_id"] = snapshot.snapshot_id

    def trim(self, ends: Sequence[int] | None = None) -> None:
        """Deletes from the topic the records below `ends`, or else those that were translated."""
        self.kafka.delete_records_before(*(ends or self._translated))

    def archive(self, records: Iterable[Record]) -> None:
        """Leaves these records in Iceberg alone."""
        self.send(records)
        self.translate()
        self.trim()

    def on_both_sides(self, *records: Record) -> None:
        """Leaves one copy of the records in Iceberg alone, and a later one in the topic alone."""
        self.archive(records)
        self.send(records)


def _as_sent(record: Record) -> dict[str, object]:
    since_epoch = record.timestamp - datetime.fromtimestamp(0, UTC)
    return {
        "value": record.value,
        "key": record.key,
        "headers": list(record.headers),
        "timestamp": since_epoch // timedelta(milliseconds=1),
    }


def _metadata_of(record: Record) -> dict[str, object]:
    headers = [{"key": key, "value": value} for key, value in record.headers]
    return {
        "timestamp": record.timestamp,
        "headers": headers or None,
        "key": record.key,
        "timestamp_type": 0,
    }


def _append(table: Table, rows: Sequence[Mapping[str, object]], schema: pa.Schema) -> None:
    # pyarrow builds no UUID from a Python value. A column of them is given as bytes.
    plain = [each.with_type(pa.binary(16)) if each.type == pa.uuid() else each for each in schema]
    project = ArrowProjectionVisitor.list

    # pyiceberg would write a null list of structs as an empty one, and absent headers are null.
    def keep_nulls(visitor: Any, kind: Any, lists: pa.Array, items: pa.Array) -> pa.Array:  # noqa: ANN401
        return compute.if_else(lists.is_valid(), project(visitor, kind, lists, items), None)

    with patch.object(ArrowProjectionVisitor, "list", keep_nulls):
        table.append(pa.Table.from_pylist(rows, pa.schema(plain)).cast(schema))
