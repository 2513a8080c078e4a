"""Trouble with the broker or the registry is an error, and never a short or padded answer."""

import re

import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import unique
from support.kafka import FORMATS, POLICIES, READERS, as_json

RECORDS = 40_000
SLOW_SECONDS = 300
# A request's key, version, id and client. ApiVersions is the first on each connection.
FETCH, API_VERSIONS = (re.compile(b"(?s)\0%c.{6}\0\5skein" % key) for key in (1, 18))


def fill(topic):
    """With 100 MB, so that most is still on the broker when a client has its first rows."""
    topic.send(as_json(*({"id": id_, "padding": "x" * 2500} for id_ in range(RECORDS))))


class PausedScan:
    def __init__(self, wire, sql):
        self._stream = wire.stream(sql, SLOW_SECONDS)
        self.ids = self._stream.read_chunk().data["id"].to_pylist()

    def finish(self):
        """Returns the error, if the scan ends in one."""
        try:
            for chunk in self._stream:
                self.ids += chunk.data["id"].to_pylist()
        except (flight.FlightError, pa.ArrowException, OSError) as error:
            return error
        return None


def test_retention_overtaking_a_scan_is_an_error_under_every_policy(
    wire, topic, table_over, external_table
):
    fill(topic)
    columns = "(id INT, padding TEXT)"
    tables = [
        table_over(topic, columns, value_decode_mode="json", error_handling_policy=policy)
        for policy in POLICIES
    ]
    tables.append(external_table(topic, columns, format="jsonl", autocommit="true"))
    scans = [PausedScan(wire, f"SELECT * FROM {table}") for table in tables]

    topic.delete_records_before(RECORDS - 10)

    for scan in scans:
        error = scan.finish()
        assert topic.name in str(error)
        assert "offset" in str(error)
        assert scan.ids == list(range(len(scan.ids))), "it skipped ahead"


@pytest.mark.parametrize("reader", READERS[:1], indirect=True, ids=["both readers at once"])
def test_a_broker_restart_gives_exact_rows_or_an_error(
    db, wire, private_kafka, create_catalog, table_over
):
    def tables(timeout):
        return [
            table_over(
                topic,
                "(id INT, padding TEXT)",
                create_catalog(private_kafka, connection_timeout=timeout, record_reader=reader),
                value_decode_mode="json",
                error_handling_policy="DROP_RECORD",
            )
            for reader in READERS
        ]

    with private_kafka.topics() as create_topic:
        topic = create_topic()
        fill(topic)
        hasty, patient = tables(timeout=3000), tables(timeout=SLOW_SECONDS * 1000)
        give_up, wait = (
            [PausedScan(wire, f"SELECT * FROM {table}") for table in each]
            for each in (hasty, patient)
        )

        private_kafka.stop()
        try:
            errors_while_down = [scan.finish() for scan in give_up]
        finally:
            private_kafka.start()

        for error, scan, table in zip(errors_while_down, wait, patient, strict=True):
            assert isinstance(error, flight.FlightUnavailableError)
            assert scan.finish() or scan.ids == list(range(RECORDS))
            assert scan.ids == list(range(len(scan.ids)))
            assert db.value(f"SELECT count(*) FROM {table}") == RECORDS


@pytest.fixture
def relayed(private_kafka, create_catalog, table_over):
    """A topic, and a table that reads it through the private broker's relay."""
    catalog = create_catalog(initial_brokers=private_kafka.relay.address)
    with private_kafka.topics() as create_topic:
        topic = create_topic()
        options = {"value_decode_mode": "json", "error_handling_policy": "DROP_RECORD"}
        yield topic, table_over(topic, "(id INT, padding TEXT)", catalog, **options)
    private_kafka.relay.damage.clear()


def test_a_batch_that_was_damaged_on_the_way_is_an_error(db, private_kafka, relayed):
    topic, table = relayed
    topic.send(as_json({"id": 1, "padding": "goose"}))
    assert db.rows(f"SELECT * FROM {table}") == [(1, "goose")]

    private_kafka.relay.damage[b"goose"] = b"moose"

    failure = db.failure(f"SELECT * FROM {table}")
    assert (failure.code, failure.lacks(topic.name, "CRC32C")) == ("DATA_LOSS", [])


def test_a_scan_goes_on_over_a_new_connection(wire, private_kafka, relayed):
    topic, table = relayed
    fill(topic)
    # One reader, so that the rows come in order.
    scan = PausedScan(wire, f"SELECT * FROM {table} LIMIT {RECORDS - 1}")

    private_kafka.relay.cut()

    assert scan.finish() is None
    assert scan.ids == list(range(RECORDS - 1))
    private_kafka.relay.replies.clear()


@pytest.mark.parametrize("reader", ["direct"], indirect=True)
def test_the_next_statement_needs_no_new_connection(db, private_kafka, relayed):
    topic, table = relayed
    topic.send(as_json({"id": 1}))
    assert db.column(f"SELECT id FROM {table}") == [1]
    private_kafka.relay.requests.clear()

    assert db.column(f"SELECT id FROM {table}") == [1]

    assert FETCH.search(private_kafka.relay.requests)
    assert not API_VERSIONS.search(private_kafka.relay.requests)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_registry_that_is_down_is_an_error_under_every_policy(
    db, topic, create_catalog, table_over, registry_door, kind
):
    catalog = create_catalog(schema_registry_url=registry_door.url)
    topic.send([topic.flat(kind, id="long")({"id": 1})])
    tables = [
        table_over(
            topic, catalog=catalog, schema_lookup_policy="SCHEMA_ID", error_handling_policy=policy
        )
        for policy in POLICIES
    ]
    # No cache can hold this record's schema.
    added = unique("f")
    topic.send([topic.flat(kind, id="long", **{added: "long"})({"id": 2, added: 0})])

    registry_door.is_down = True
    for table in tables:
        for query in (f"SELECT id FROM {table}", f"SELECT count(*) FROM {table}"):
            failure = db.failure(query)
            assert (failure.code, failure.lacks(registry_door.address)) == ("UNAVAILABLE", [])

    registry_door.is_down = False
    for table in tables:
        assert db.column(f"SELECT id FROM {table} ORDER BY id") == [1, 2]


def test_a_key_that_needs_a_registry_that_is_down(
    db, topic, create_catalog, table_over, registry_door
):
    topic.send([b"honk"], key=topic.flat("avro", key=True, id="long")({"id": 1}))
    table = table_over(
        topic,
        catalog=create_catalog(schema_registry_url=registry_door.url),
        value_decode_mode="string",
        key_decode_mode="schema_id_prefix",
        error_handling_policy="DROP_RECORD",
    )
    added = unique("f")
    encode = topic.flat("avro", key=True, id="long", **{added: "long"})
    topic.send([b"honk"], key=encode({"id": 2, added: 0}))

    registry_door.is_down = True

    assert db.failure(f"SELECT _key FROM {table}").code == "UNAVAILABLE"


def test_a_discovered_topic_is_not_taken_for_bytes_while_the_registry_is_down(
    db, topic, create_catalog, registry_door
):
    topic.send([topic.flat("avro", id="long")({"id": 1})])
    catalog = create_catalog(schema_registry_url=registry_door.url, discover_topics="true")

    registry_door.is_down = True

    assert db.failure(f"SELECT * FROM {catalog}=>{topic.name}").code == "UNAVAILABLE"


def test_a_failed_refresh_leaves_the_table_as_it_was(
    db, topic, create_catalog, table_over, registry_door
):
    topic.send([topic.flat("avro", id="long")({"id": 1})])
    table = table_over(topic, catalog=create_catalog(schema_registry_url=registry_door.url))

    registry_door.is_down = True
    assert db.failure(f"REFRESH {table}").code == "UNAVAILABLE"

    registry_door.is_down = False
    assert db.records(f"SELECT * FROM {table}") == [{"id": 1}]
