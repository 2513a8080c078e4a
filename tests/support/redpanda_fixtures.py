"""A plugin for the tests of topics whose history Redpanda wrote."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from support.client import Client
from support.kafka import Kafka
from support.redpanda import Redpanda, TranslatedTopic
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
