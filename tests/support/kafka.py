"""Topics, written with confluent-kafka and its serializers."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import IsolationLevel, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.common import PATIENCE_SECONDS, unique, wait_until

Encoder = Callable[[Mapping[str, object]], bytes | None]


def avro_record(name: str, /, **fields: object) -> dict[str, object]:
    """The schema of an Avro record, from its fields' types."""
    declared = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": declared}


class Kafka:
    """A broker and its Schema Registry."""

    def __init__(self, brokers: str, registry_url: str) -> None:
        self.brokers = brokers
        self.registry_url = registry_url
        self.admin = AdminClient({"bootstrap.servers": brokers})
        self.registry = SchemaRegistryClient({"url": registry_url})

    def catalog_sql(self, name: str) -> str:
        return (
            f"CREATE KAFKA CATALOG {name} WITH "
            f"(initial_brokers = '{self.brokers}', schema_registry_url = '{self.registry_url}')"
        )

    def producer(self, settings: Mapping[str, Any] | None = None) -> Producer:
        # Idempotence keeps records in order, once each, when a new topic makes the client retry.
        defaults = {"bootstrap.servers": self.brokers, "enable.idempotence": True}
        return Producer({**defaults, **(settings or {})})

    def topic_names(self) -> set[str]:
        return set(self.admin.list_topics(timeout=PATIENCE_SECONDS).topics)

    def create_topic(self, name: str, partitions: int = 1) -> "Topic":
        self.admin.create_topics([NewTopic(name, partitions)])[name].result()
        topic = Topic(self, name, partitions)
        wait_until(topic.has_leaders, f'topic "{name}" has leaders')
        return topic

    def delete_topic(self, name: str) -> None:
        """Does nothing if the topic is gone already."""
        if name in self.topic_names():
            self.admin.delete_topics([name])[name].result()
            wait_until(lambda: name not in self.topic_names(), f'topic "{name}" is gone')


class Topic:
    """Every method that writes returns once its records can be read."""

    def __init__(self, kafka: Kafka, name: str, partitions: int) -> None:
        self.name = name
        self._kafka = kafka
        self._partitions = partitions
        self._producer = kafka.producer()

    def avro(self, schema: Mapping[str, object]) -> Encoder:
        """Confluent's serializer, which registers the schema when it encodes its first record."""
        serializer = AvroSerializer(self._kafka.registry, json.dumps(schema))
        context = SerializationContext(self.name, MessageField.VALUE)
        return lambda record: serializer(record, context)

    def send(self, values: Iterable[bytes | None], partition: int = 0, **metadata: Any) -> None:  # noqa: ANN401
        """`metadata` is the `key`, `headers` and `timestamp` of every record."""
        for value in values:
            while not self._enqueue(value, partition, metadata):
                self._producer.poll(0.05)
        if self._producer.flush(PATIENCE_SECONDS):
            raise TimeoutError(f'records for topic "{self.name}" were not delivered')

    @contextmanager
    def transaction(self, values: Iterable[bytes | None], *, commit: bool) -> Iterator[None]:
        """Writes to partition 0 in a transaction, which stays open until the block ends."""
        producer = self._kafka.producer({"transactional.id": unique(self.name)})
        producer.init_transactions(PATIENCE_SECONDS)
        producer.begin_transaction()
        for value in values:
            producer.produce(self.name, value, partition=0)
        producer.flush(PATIENCE_SECONDS)
        yield
        end = producer.commit_transaction if commit else producer.abort_transaction
        end(PATIENCE_SECONDS)
        # The broker answers first and writes the marker afterwards.
        wait_until(
            lambda: self.end_offsets(IsolationLevel.READ_COMMITTED) == self.end_offsets(),
            "the transaction's marker is written",
        )

    def send_transaction(self, values: Iterable[bytes | None], *, commit: bool) -> None:
        with self.transaction(values, commit=commit):
            pass

    def delete_records_before(self, offset: int) -> None:
        (deletion,) = self._kafka.admin.delete_records(
            [TopicPartition(self.name, 0, offset)]
        ).values()
        deletion.result()

    def end_offsets(self, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> list[int]:
        partitions = [TopicPartition(self.name, index) for index in range(self._partitions)]
        request = {partition: OffsetSpec.latest() for partition in partitions}
        answers = self._kafka.admin.list_offsets(request, isolation_level=isolation)
        return [answers[partition].result().offset for partition in partitions]

    def has_leaders(self) -> bool:
        # Asking too early leaves "no such topic" in the client's cache, which this replaces.
        self._kafka.admin.list_topics(self.name, PATIENCE_SECONDS)
        try:
            self.end_offsets()
        except KafkaException:
            return False
        return True

    def _enqueue(self, value: bytes | None, partition: int, metadata: Mapping[str, Any]) -> bool:
        try:
            self._producer.produce(self.name, value, partition=partition, **metadata)
        except BufferError:
            return False
        return True
