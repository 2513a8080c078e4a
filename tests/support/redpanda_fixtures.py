"""A plugin for the tests of topics whose history Redpanda wrote."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pytest

from support.client import Client
from support.kafka import Kafka
from support.redpanda import Record, Redpanda, TranslatedTopic
from support.redpanda_cases import Cases, parts, stored
from support.rest_catalog import ReferenceCatalog


@pytest.fixture
def redpanda(
    db: Client, kafka: Kafka, reference: ReferenceCatalog, reader: str
) -> Iterator[Redpanda]:
    """SeaweedFS's catalog would refuse both the tables' names and their partitions' folders."""
    with ExitStack() as cleanup:
        yield Redpanda(db, kafka, reference, cleanup)


@pytest.fixture
def translated(redpanda: Redpanda) -> TranslatedTopic:
    """A topic of one partition, which has no Iceberg table yet."""
    return redpanda.topic()


@pytest.fixture
def read_both_sides(
    db: Client, redpanda: Redpanda, translated: TranslatedTopic
) -> Callable[..., list[dict[str, Any]]]:
    """Puts a record of these cases on both sides, and returns the two rows."""

    def read(
        encode: Callable[[object], bytes],
        cases: Cases,
        shape: pa.DataType | None = None,
        **options: str,
    ) -> list[dict[str, Any]]:
        translated.enable(parts(cases, "iceberg"), shape)
        translated.on_both_sides(Record(encode(parts(cases, "sent")), stored(cases)))
        table = redpanda.table(translated, **options)
        query = f"SELECT * FROM {table} ORDER BY _offset"
        rows, linked = db.records(query), db.arrow(query).schema
        db.run(f"ALTER KAFKA CATALOG {table.partition('=>')[0]} USING CATALOG NULL")
        assert linked == db.arrow(query).schema
        return rows

    return read
