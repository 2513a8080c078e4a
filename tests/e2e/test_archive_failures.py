"""No crash, lost reply or rival makes ARCHIVE lose or repeat a row."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest
from adbc_driver_flightsql import dbapi
from pyarrow import flight

from support.archive import Link, send_ids, unless_overtaken
from support.flight import FlightSql
from support.kafka import as_json
from support.rest_door import is_commit, refusal
from support.skein import ADMIN_PASSWORD

pytestmark = pytest.mark.usefixtures("reader")


def is_creation(request):
    return request.method == "POST" and request.path.endswith("/tables")


def is_load(request):
    return request.method == "GET" and "/tables/" in request.path


def is_append(request):
    return is_commit(request) and b"add-snapshot" in request.body


def once(door, matches, action):
    """Has `action` answer the first request that matches. Returns a list that will hold it."""
    met = []

    def meddle(request):
        if met or not matches(request):
            return None
        met.append(request)
        return action(request)

    door.meddle = meddle
    return met


@pytest.fixture(params=[[], [1]], ids=["first run", "later run"])
def earlier(request):
    """The ids that are archived before the run that meets trouble."""
    return request.param


def table_with_news(link, topic, earlier):
    """2 and 3 are not archived yet, and bring a new column."""
    send_ids(topic, earlier)
    if earlier:
        table = link.table(topic, value_decode_mode="json")
        table.move()
    topic.send(as_json({"id": 2, "note": "new"}, {"id": 3}))
    return table if earlier else link.table(topic, value_decode_mode="json")


def assert_completes(table, ids):
    assert table.ids() == ids
    missing = len(ids) - len(table.archived_ids())
    assert table.move() == missing
    assert table.ids() == table.archived_ids() == ids


class TestKill:
    @pytest.fixture
    def link(self, own_skein, kafka, space, door):
        link = Link(own_skein.connect(), kafka, space, uri=door.url)
        yield link
        link.db.connection.close()

    @staticmethod
    def archive_until_killed(server, table):
        """Not through ADBC, which cannot close a statement whose server is gone."""
        with (
            suppress(flight.FlightUnavailableError, flight.FlightCancelledError),
            FlightSql(server.url, "admin", ADMIN_PASSWORD) as wire,
        ):
            wire.update(wire.prepare(f"ARCHIVE {table}").handle)

    @staticmethod
    def restart(server, link):
        with suppress(dbapi.Error):
            link.db.connection.close()
        server.restart()
        link.db = server.connect()

    @pytest.mark.parametrize("fate", ["applied", "late"])
    def test_at_the_commit(self, own_skein, link, door, topic, earlier, fate):
        table, ids = table_with_news(link, topic, earlier), [*earlier, 2, 3]

        def kill(request):
            if fate == "applied":
                door.pass_on(request)
            own_skein.kill()
            raise ConnectionAbortedError

        held = once(door, is_append, kill)
        self.archive_until_killed(own_skein, table)
        self.restart(own_skein, link)

        assert table.archived_ids() == (ids if fate == "applied" else earlier)
        assert_completes(table, ids)
        door.pass_on(*held)
        assert table.ids() == table.archived_ids() == ids
        assert table.records("note")[-2:] == [{"note": "new"}, {"note": None}]

    def test_as_the_table_is_created(self, own_skein, link, door, topic):
        table = table_with_news(link, topic, [])
        held = once(door, is_creation, lambda request: (door.pass_on(request), own_skein.kill())[0])

        self.archive_until_killed(own_skein, table)
        self.restart(own_skein, link)

        assert held
        assert_completes(table, [2, 3])

    def test_at_random_moments(self, own_skein, link, create_topic):
        topic, random, ids = create_topic(partitions=2), Random(8), []
        table = link.id_table(topic)

        def send_more():
            for partition in range(2):
                ids.extend(new := range(len(ids), len(ids) + 300))
                send_ids(topic, new, partition)

        send_more()
        started = time.monotonic()
        self.archive_until_killed(own_skein, table)
        one_run = time.monotonic() - started

        for _ in range(5):
            send_more()
            with ThreadPoolExecutor() as pool:
                pool.submit(self.archive_until_killed, own_skein, table)
                time.sleep(random.uniform(0, one_run))
                own_skein.kill()
            self.restart(own_skein, link)
            assert table.ids() == ids

        table.move()
        assert table.ids() == table.archived_ids() == ids


@pytest.mark.parametrize("fate", ["lost", "502", "sent twice"])
def test_a_commit_that_was_applied_is_found(guarded_link, door, topic, earlier, fate):
    table = table_with_news(guarded_link, topic, earlier)

    def garble(request):
        door.pass_on(request)
        if fate == "lost":
            raise ConnectionAbortedError
        return refusal(502) if fate == "502" else door.pass_on(request)

    garbled = once(door, is_append, garble)

    assert (table.move(), len(garbled)) == (2, 1)
    assert table.ids() == table.archived_ids() == [*earlier, 2, 3]


@pytest.mark.parametrize("arrives", ["before the next run", "after the next run"])
def test_a_commit_of_unknown_fate_arrives_late(db, guarded_link, door, topic, earlier, arrives):
    table, ids = table_with_news(guarded_link, topic, earlier), [*earlier, 2, 3]
    door.meddle = lambda request: is_append(request) and refusal(504)

    assert db.failure(f"ARCHIVE {table}").lacks("not known whether") == []
    late = list(filter(is_append, door.requests))[-1]
    door.meddle = lambda _: None
    if arrives == "after the next run":
        assert table.archive() == 2
    door.pass_on(late)

    assert table.archived_ids() == ids
    assert_completes(table, ids)


def test_a_refused_commit_leaves_no_file(db, guarded_link, door, topic):
    table = table_with_news(guarded_link, topic, [1])
    before = {file for file in guarded_link.space.files() if not file.endswith(".json")}
    once(door, is_append, lambda _: refusal(403))

    assert db.failure(f"ARCHIVE {table}").code == "PERMISSION_DENIED"
    assert {file for file in guarded_link.space.files() if not file.endswith(".json")} == before
    assert_completes(table, [1, 2, 3])


class TestARival:
    """Another catalog archives the same topic, while the door holds a request of ours."""

    @pytest.fixture
    def rival(self, skein, kafka, space, topic):
        with skein.connect() as client, Link(client, kafka, space) as link:
            yield link.id_table(topic)

    @pytest.fixture
    def table(self, guarded_link, topic, earlier):
        table = guarded_link.id_table(topic)
        send_ids(topic, earlier)
        table.move()
        send_ids(topic, [2, 3])
        return table

    @pytest.mark.parametrize("more", [[], [4]], ids=["as far", "further"])
    def test_commits_first(self, door, table, rival, earlier, more):
        counts = []

        def overtake(_request):
            send_ids(table.topic, more)
            counts.append(rival.archive())

        once(door, is_append, overtake)

        assert (table.archive(), counts) == (0, [2 + len(more)])
        assert table.ids() == table.archived_ids() == [*earlier, 2, 3, *more]

    def test_archives_and_deletes_before_a_query_has_its_snapshot(
        self, door, table, rival, earlier
    ):
        def overtake(_request):
            send_ids(table.topic, [4])
            rival.move()

        met = once(door, is_load, overtake)

        assert (table.ids(), len(met)) == ([*earlier, 2, 3, 4], 1)

    def test_archives_and_deletes_after_a_query_has_its_snapshot(self, door, table, rival, earlier):
        def overtake(request):
            reply = door.pass_on(request)
            rival.move()
            return reply

        met = once(door, is_load, overtake)

        assert unless_overtaken(table.topic, table.ids) in (None, [*earlier, 2, 3])
        assert len(met) == 1


def test_a_compaction_during_a_run_does_not_stop_it(guarded_link, door, topic):
    table = guarded_link.id_table(topic)
    send_ids(topic, [1])
    table.move()
    send_ids(topic, [2])
    history = table.history()
    met = once(door, is_append, lambda _: history.overwrite(history.scan().to_arrow()))

    assert (table.move(), len(met)) == (1, 1)
    assert table.ids() == table.archived_ids() == [1, 2]
