"""Where history ends and the live records begin, by the proxy or by the highest offset."""

import json
from urllib.request import Request, urlopen

import pytest

from support import protobuf
from support.common import unique
from support.redpanda import Record
from support.redpanda_proxy import DISABLED, ENABLED, JSON, PATH, PROTO, HttpProxy

pytestmark = pytest.mark.usefixtures("reader")

pytest_plugins = "support.redpanda_fixtures"

# A row's value tells which side it came from.
MARKED = Record(b"L", {"value": b"H"})


def sides(db, table):
    """A letter for each offset of each partition: H from history, L live, and a dash if absent."""
    partitions = {}
    query = f"SELECT _partition, _offset, value FROM {table} ORDER BY 1, 2"
    for partition, offset, side in db.rows(query):
        partitions[partition] = partitions.get(partition, "").ljust(offset, "-") + side
    assert db.value(f"SELECT count(*) FROM {table}") == sum(
        len(letters.replace("-", "")) for letters in partitions.values()
    )
    return [partitions.get(partition, "") for partition in range(max(partitions) + 1)]


@pytest.fixture
def topic(redpanda):
    """Has three records in each of two partitions, of which the first two are translated."""
    topic = redpanda.topic(partitions=2)
    topic.enable()
    send(topic, 2, 2)
    topic.translate()
    send(topic, 1, 1)
    return topic


@pytest.fixture
def table(redpanda, topic):
    return redpanda.table(topic, value_decode_mode="string")


def send(topic, *counts):
    for partition, count in enumerate(counts):
        topic.send([MARKED] * count, partition)


def test_the_boundary_moves_with_each_commit(db, redpanda, topic):
    tables = redpanda.tables(topic, value_decode_mode="string")
    assert [sides(db, table) for table in tables] == [["HHL", "HHL"]] * 2

    topic.translate(1)
    topic.trim()
    send(topic, 1, 0)

    assert [sides(db, table) for table in tables] == [["HHLL", "HHH"]] * 2


def test_a_commit_that_is_not_yet_reported_is_not_read(db, redpanda, topic):
    with_proxy, without = redpanda.tables(topic, value_decode_mode="string")
    topic.translate(report=False)

    assert sides(db, with_proxy) == ["HHL", "HHL"]
    assert sides(db, without) == ["HHH", "HHH"]


def test_the_reported_snapshot_is_read_though_a_later_one_has_other_rows(db, topic, table):
    reported = topic.state["last_committed_snapshot_id"]
    topic.table.delete()

    assert sides(db, table) == ["HHL", "HHL"]
    assert f"snapshot {reported}" in "".join(db.column(f"EXPLAIN SELECT * FROM {table}"))


@pytest.mark.parametrize(
    ("second", "expected"),
    [({1: {"last_catalog_committed_offset": 0}}, "HLL"), ({1: {}}, "LLL"), ({}, "LLL")],
    ids=["behind", "no offset", "left out"],
)
def test_rows_past_the_reported_offsets_are_hidden(db, topic, table, second, expected):
    topic.state["partition_states"] = {0: topic.state["partition_states"][0], **second}

    assert sides(db, table) == ["HHL", expected]


def test_a_partition_with_nothing_translated_is_read_from_its_log_start(db, redpanda):
    topic = redpanda.topic(partitions=2)
    topic.enable()
    send(topic, 2, 3)
    topic.translate(0)
    topic.trim([2, 1])

    for table in redpanda.tables(topic, value_decode_mode="string"):
        assert sides(db, table) == ["HH", "-LL"]


def test_records_from_before_iceberg_was_enabled_are_absent(db, redpanda, translated):
    send(translated, 2)
    translated.enable(backfill=False)
    send(translated, 1)
    translated.translate()
    send(translated, 1)

    for table in redpanda.tables(translated, value_decode_mode="string"):
        assert sides(db, table) == ["--HL"]


def test_a_table_of_another_name_in_another_namespace(db, redpanda):
    topic = redpanda.topic(prefix="van.pings")
    namespace, name = (unique("ns"), "inner"), topic.name.replace(".", "_")
    topic.enable(path=(*namespace, name))
    topic.on_both_sides(MARKED)
    no_proxy = redpanda.catalog(pandaproxy_url=None, iceberg_namespace=".".join(namespace))

    with_proxy = redpanda.table(topic, value_decode_mode="string")
    without = redpanda.table(topic, no_proxy, value_decode_mode="string", iceberg_table=name)

    assert sides(db, with_proxy) == sides(db, without) == ["HL"]


def test_a_topic_with_dots_has_one_table_name(db, redpanda):
    topic = redpanda.topic(prefix="Van.pings-2")
    topic.enable()
    topic.on_both_sides(MARKED)

    for table in redpanda.tables(topic, value_decode_mode="string"):
        assert sides(db, table) == ["HL"]


def test_a_topic_with_no_history_is_read_live(db, redpanda, translated):
    send(translated, 2)
    with_proxy, without = redpanda.tables(translated, value_decode_mode="string")
    names = {"namespace_name": ["redpanda"], "table_name": translated.name}
    assert sides(db, with_proxy) == sides(db, without) == ["LL"]

    for state in ({"translation_status": DISABLED}, {"translation_status": ENABLED, **names}):
        redpanda.proxy.states[translated.name] = state
        assert sides(db, with_proxy) == ["LL"]

    translated.enable()
    assert sides(db, with_proxy) == sides(db, without) == ["LL"]

    translated.translate(report=False)
    assert sides(db, with_proxy) == ["LL"]


def test_history_outlasts_the_disabling_of_iceberg(db, topic, table):
    topic.trim()
    topic.state["translation_status"] = DISABLED

    assert sides(db, table) == ["HHL", "HHL"]


def test_offsets_with_no_snapshot_lose_no_rows(db, topic, table):
    """A broker reports so when its last commit is older than the field."""
    topic.trim()
    topic.translate(report=False)
    del topic.state["last_committed_snapshot_id"]

    assert sides(db, table) == ["HHL", "HHL"]


def test_a_topic_that_is_left_out_though_it_has_history_is_an_error(db, redpanda, topic, table):
    redpanda.proxy.states.clear()

    assert db.failure(f"SELECT * FROM {table}").lacks("proxy", topic.name) == []


def test_a_reported_snapshot_or_table_that_is_gone_is_an_error(db, topic, table):
    topic.state["last_committed_snapshot_id"] = 424242
    assert db.failure(f"SELECT * FROM {table}").lacks("snapshot", 424242) == []

    topic.report()
    topic.state["table_name"] = "flown_away"
    assert db.failure(f"SELECT * FROM {table}").lacks("flown_away") == []


def test_a_boundary_past_the_end_of_the_topic_is_an_error(db, topic, table):
    topic.state["partition_states"][1] = {"last_catalog_committed_offset": 2**63 - 1}

    assert db.failure(f"SELECT * FROM {table}").lacks("partition 1") == []


def test_a_log_start_past_the_boundary_is_an_error(db, redpanda, topic):
    with_proxy, without = redpanda.tables(topic, value_decode_mode="string")
    topic.trim([2, 3])

    failures = [db.failure(f"SELECT count(*) FROM {table}") for table in (with_proxy, without)]

    assert [each.lacks(topic.name, "partition 1") for each in failures] == [[], []]
    # ARCHIVE is no remedy where the proxy gives the boundary.
    assert failures[0].lacks("Redpanda") == []
    assert f"ARCHIVE {with_proxy}" not in failures[0].message
    assert f"ARCHIVE {without} SKIP MISSING" in failures[1].message


def test_the_proxy_is_asked_once_however_often_a_statement_reads_the_table(
    db, redpanda, topic, table
):
    overridden = f"{table} WITH (value_decode_mode = 'binary')"
    joins = (f"{table} a JOIN {each} b USING (_partition, _offset)" for each in (table, overridden))

    for source in (table, *joins):
        redpanda.proxy.asked.clear()
        assert db.value(f"SELECT count(*) FROM {source}") == 6
        assert redpanda.proxy.asked == [[topic.name]]


def move_on(topic):
    send(topic, 1, 1)
    topic.translate()
    topic.trim()
    send(topic, 1, 0)


def test_a_commit_and_a_deletion_just_before_the_state_is_read(db, redpanda, topic, table):
    redpanda.proxy.before_reading = lambda: move_on(topic)

    assert sides(db, table) == ["HHHHL", "HHHH"]


def test_a_commit_while_the_reply_is_on_its_way(db, redpanda, topic, table):
    redpanda.proxy.before_replying = topic.translate

    assert sides(db, table) == ["HHL", "HHL"]


def test_a_commit_and_a_deletion_while_the_reply_is_on_its_way(db, redpanda, topic, table):
    redpanda.proxy.before_replying = lambda: move_on(topic)

    # The first reply is stale, so the rows can only come of asking again.
    assert sides(db, table) == ["HHHHL", "HHHH"]


def test_the_double_says_the_same_in_both_encodings():
    def ask(proxy, kind, body):
        with urlopen(
            Request(proxy.url + PATH, body, {"content-type": kind, "accept": kind})
        ) as got:
            return got.read()

    with HttpProxy() as proxy:
        proxy.states["t"] = {"last_committed_snapshot_id": 7, "table_name": "u"}
        in_json = ask(proxy, JSON, b'{"topics_filter": ["t", "unknown"]}')
        in_proto = ask(proxy, PROTO, protobuf.encode({1: ["t", "unknown"]}))

    assert json.loads(in_json) == {
        "topicStates": {"t": {"lastCommittedSnapshotId": "7", "tableName": "u"}}
    }
    assert protobuf.map_field(in_proto, 1) == {"t": protobuf.encode({3: 7, 5: "u"})}
