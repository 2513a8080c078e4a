"""Topics, written with confluent-kafka and its serializers."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.common import PATIENCE_SECONDS, unique, wait_until
from support.proto_file import ProtoFile

Encoder = Callable[[Any], bytes | None]

PREFIX_BYTES = 5
"""A zero and a schema id."""

READERS = ("direct", "librdkafka")
FORMATS = ("avro", "protobuf", "json schema")
POLICIES = ("FAIL", "DROP_RECORD", "FILL_NULL")

_DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Record"}


def options_sql(options: Mapping[str, object]) -> str:
    """A WITH clause. An option that is None is left out."""
    pairs = (f"{key} = '{value}'" for key, value in options.items() if value is not None)
    return f"WITH ({', '.join(pairs)})"


def as_json(*records: object) -> list[bytes]:
    return [json.dumps(record).encode() for record in records]


def json_object(**properties: object) -> dict[str, object]:
    """The JSON Schema of an object, from its properties' schemas or the names of their types."""
    declared = {
        name: {"type": kind} if isinstance(kind, str | list) else kind
        for name, kind in properties.items()
    }
    return {"type": "object", "properties": declared}


def avro_record(name: str, /, **fields: object) -> dict[str, object]:
    """The schema of an Avro record, from its fields' types."""
    declared = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": declared}


class Kafka:
    """A broker and its Schema Registry."""

    reader: str | None = None
    """The `record_reader` of every catalog that is defined now. None leaves the default."""

    def __init__(self, brokers: str, registry_url: str) -> None:
        self.brokers = brokers
        self.registry_url = registry_url
        self.admin = AdminClient({"bootstrap.servers": brokers})
        self.registry = SchemaRegistryClient({"url": registry_url})

    def catalog_sql(self, name: str, **options: object) -> str:
        """Discovery is off unless asked for, since the broker holds other tests' topics."""
        defaults = {
            "initial_brokers": self.brokers,
            "schema_registry_url": self.registry_url,
            "discover_topics": "false",
            "record_reader": self.reader,
        }
        return f"CREATE KAFKA CATALOG {name} {options_sql({**defaults, **options})}"

    def reference(
        self, name: str, text: str, kind: str, references: Sequence[SchemaReference] = ()
    ) -> SchemaReference:
        """Registers a schema for others to import as `name`."""
        subject = unique("shared/types")
        self.registry.register_schema(subject, Schema(text, kind, list(references)))
        return SchemaReference(name, subject, 1)

    @contextmanager
    def topics(self) -> Iterator[Callable[..., "Topic"]]:
        """Gives a way to create topics with unique names, which last until the block ends."""
        names = []

        def create(
            partitions: int = 1, config: Mapping[str, str] | None = None, prefix: str = "topic"
        ) -> Topic:
            names.append(unique(prefix))
            return self.create_topic(names[-1], partitions, config)

        try:
            yield create
        finally:
            for name in names:
                self.delete_topic(name)

    def producer(self, settings: Mapping[str, Any] | None = None) -> Producer:
        # Idempotence keeps records in order, once each, when a new topic makes the client retry.
        defaults = {"bootstrap.servers": self.brokers, "enable.idempotence": True}
        return Producer({**defaults, **(settings or {})})

    def topic_names(self) -> set[str]:
        return set(self.admin.list_topics(timeout=PATIENCE_SECONDS).topics)

    def create_topic(
        self, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> "Topic":
        request = NewTopic(name, partitions, config=dict(config or {}))
        self.admin.create_topics([request])[name].result()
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

    def avro(
        self, schema: object, references: Sequence[SchemaReference] = (), *, key: bool = False
    ) -> Encoder:
        """Confluent's serializer, which registers the schema when it encodes its first record."""
        whole = Schema(json.dumps(schema), "AVRO", list(references))
        serializer = AvroSerializer(self._kafka.registry, whole)
        return lambda record: serializer(record, self._context(key))

    def json_schema(
        self,
        schema: Mapping[str, object],
        references: Sequence[SchemaReference] = (),
        *,
        key: bool = False,
    ) -> Encoder:
        whole = Schema(json.dumps({**_DRAFT_7, **schema}), "JSON", list(references))
        serializer = JSONSerializer(whole, self._kafka.registry)
        return lambda record: serializer(record, self._context(key))

    def protobuf(
        self, file: ProtoFile, message: str, *, key: bool = False, as_text: bool = True
    ) -> Encoder:
        """Encodes a dict of the message's fields.

        The serializer registers a descriptor in base64, which a real registry turns into `.proto`
        text. The double does not, so `as_text` registers the text, and puts its id in the prefix.
        """
        message_class = file.message_class(message)
        serializer = ProtobufSerializer(message_class, self._kafka.registry)
        context = self._context(key)
        if not as_text:
            return lambda fields: serializer(message_class(**fields), context)

        schema = Schema(file.text, "PROTOBUF", self._imports_of(file))
        schema_id = self._kafka.registry.register_schema(
            f"{self.name}-{context.field.value}", schema
        )
        prefix = schema_id.to_bytes(PREFIX_BYTES)
        elsewhere = SerializationContext(unique("unused"), MessageField.VALUE)
        return lambda fields: prefix + serializer(message_class(**fields), elsewhere)[PREFIX_BYTES:]

    def flat(self, kind: str, *, key: bool = False, **fields: str) -> Encoder:
        """For a record of `long` and `string` fields, in any one of `FORMATS`."""
        if kind == "avro":
            return self.avro(avro_record("Record", **fields), key=key)
        if kind == "json schema":
            types = {name: type_.replace("long", "integer") for name, type_ in fields.items()}
            return self.json_schema(json_object(**types), key=key)
        # A field's number follows from its name, so that versions agree on it.
        numbered = (
            f"optional {type_.replace('long', 'int64')} {name} = {sum(name.encode())};"
            for name, type_ in fields.items()
        )
        file = ProtoFile(f"message Record {{ {' '.join(numbered)} }}")
        return self.protobuf(file, "Record", key=key)

    def produce_with(self, settings: Mapping[str, Any]) -> None:
        """Has later records written by a producer with these settings."""
        self._producer = self._kafka.producer(settings)

    def send(self, values: Iterable[bytes | None], partition: int = 0, **metadata: Any) -> None:  # noqa: ANN401
        """`metadata` is the `key`, `headers` and `timestamp` of every record."""
        self.send_each(({"value": value, **metadata} for value in values), partition)

    def send_each(self, records: Iterable[Mapping[str, Any]], partition: int = 0) -> None:
        """A record has any of `value`, `key`, `headers` and `timestamp`."""
        for record in records:
            while not self._enqueue(record, partition):
                self._producer.poll(0.05)
        if self._producer.flush(PATIENCE_SECONDS):
            raise TimeoutError(f'records for topic "{self.name}" were not delivered')

    @contextmanager
    def transaction(
        self, values: Iterable[bytes | None], *, commit: bool, timestamp: int = 0
    ) -> Iterator[None]:
        """Writes to partition 0 in a transaction, which stays open until the block ends.

        A `timestamp` of 0 means now.
        """
        producer = self._kafka.producer({"transactional.id": unique(self.name)})
        producer.init_transactions(PATIENCE_SECONDS)
        producer.begin_transaction()
        for value in values:
            producer.produce(self.name, value, partition=0, timestamp=timestamp)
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

    def delete_records_before(self, *offsets: int) -> None:
        """Takes an offset for each partition, from the first."""
        starts = [TopicPartition(self.name, index, offset) for index, offset in enumerate(offsets)]
        for deletion in self._kafka.admin.delete_records(starts).values():
            deletion.result()

    def empty(self) -> None:
        self.delete_records_before(*self.end_offsets())

    def recreated(self, partitions: int = 1) -> "Topic":
        """Deletes the topic, and returns a new one of the same name."""
        self._kafka.delete_topic(self.name)
        return self._kafka.create_topic(self.name, partitions)

    def add_partition(self) -> None:
        self._partitions += 1
        request = NewPartitions(self.name, self._partitions)
        self._kafka.admin.create_partitions([request])[self.name].result()
        wait_until(self.has_leaders, "the new partition has a leader")
        self._producer = self._kafka.producer()

    def consume(self) -> list[Message]:
        """What another consumer finds in partition 0."""
        settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        messages: list[Message] = []
        with Consumer({"bootstrap.servers": self._kafka.brokers, **settings}) as consumer:
            consumer.assign([TopicPartition(self.name, 0, OFFSET_BEGINNING)])
            while (message := consumer.poll(PATIENCE_SECONDS)) is not None:
                if error := message.error():
                    assert error.code() == KafkaError._PARTITION_EOF, error
                    return messages
                messages.append(message)
        raise TimeoutError(f'topic "{self.name}" was not read to its end')

    @contextmanager
    def joined_by_a_member(self, group: str) -> Iterator[None]:
        """Keeps a consumer, which commits nothing, in the group until the block ends."""
        settings = {"group.id": group, "enable.auto.commit": False}
        with Consumer({"bootstrap.servers": self._kafka.brokers, **settings}) as consumer:
            consumer.subscribe([self.name])
            wait_until(lambda: consumer.poll(0.1) or consumer.assignment(), "it has joined")
            yield

    def committed_offset(self, group: str) -> int | None:
        """Of partition 0."""
        request = ConsumerGroupTopicPartitions(group, [TopicPartition(self.name, 0)])
        answer = self._kafka.admin.list_consumer_group_offsets([request])[group].result()
        offset: int = answer.topic_partitions[0].offset
        return offset if offset >= 0 else None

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

    def _context(self, key: bool) -> SerializationContext:
        return SerializationContext(self.name, MessageField.KEY if key else MessageField.VALUE)

    def _imports_of(self, file: ProtoFile) -> list[SchemaReference]:
        return [
            self._kafka.reference(each.name, each.text, "PROTOBUF", self._imports_of(each))
            for each in file.imports
        ]

    def _enqueue(self, record: Mapping[str, Any], partition: int) -> bool:
        try:
            self._producer.produce(self.name, partition=partition, **record)
        except BufferError:
            return False
        return True
