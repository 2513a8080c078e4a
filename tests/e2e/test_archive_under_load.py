"""A producer, ARCHIVE, deletion behind the boundary and queries, all at once."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from random import Random
from threading import Event

import pytest
from confluent_kafka import IsolationLevel

from support.archive import Link, unless_overtaken, with_ids
from support.common import PATIENCE_SECONDS, unique, wait_until

pytestmark = pytest.mark.usefixtures("reader")

PARTITIONS = 3
GOALS = {"archives": 6, "deletions": 5, "answers": 6}


class Writer:
    """Keeps the offset and id of each committed record, as the broker reported them."""

    def __init__(self, kafka, topic, transactional):
        self.committed = [[] for _ in range(PARTITIONS)]
        self._topic, self._transactional = topic, transactional
        self._random, self._ids = Random(8), itertools.count()
        self._producer = kafka.producer(
            {"transactional.id": unique("writer")} if transactional else {}
        )
        if transactional:
            self._producer.init_transactions(PATIENCE_SECONDS)

    def write(self, pause):
        if self._transactional:
            self._producer.begin_transaction()
        delivered = []
        for id_ in itertools.islice(self._ids, self._random.randint(1, 20)):
            self._producer.produce(
                self._topic.name,
                *with_ids(id_),
                partition=self._random.randrange(PARTITIONS),
                on_delivery=lambda error, sent, id_=id_: delivered.append((error, sent, id_)),
            )
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        # Others thus meet a transaction that is open.
        pause(self._random.uniform(0, 0.04))
        if self._transactional and self._random.random() < 0.3:
            self._producer.abort_transaction(PATIENCE_SECONDS)
            return
        if self._transactional:
            self._producer.commit_transaction(PATIENCE_SECONDS)
        for error, sent, id_ in delivered:
            assert error is None
            self.committed[sent.partition()].append((sent.offset(), id_))

    def check(self, rows, ends):
        """Each partition's rows must be its committed records, at least up to its end."""
        for partition, committed in enumerate(self.committed):
            found = sorted((offset, id_) for its, offset, id_ in rows if its == partition)
            assert found == committed[: len(found)]
            assert len(found) >= sum(offset < ends[partition] for offset, _ in committed)


class Load:
    def __init__(self, topic):
        self.stop = Event()
        self.progress = Counter()
        self.answers = []
        self._topic = topic
        self._archived = [0] * PARTITIONS
        self._answered, self._moved = Event(), Event()

    def stable_ends(self):
        return self._topic.end_offsets(IsolationLevel.READ_COMMITTED)

    def archive(self, table):
        ends = self.stable_ends()
        if unless_overtaken(self._topic, table.archive):
            self._archived = ends
            self._moved.set()
            self.progress["archives"] += 1

    def delete(self):
        """Once for each answer at most, or on a slow machine it would overtake every query."""
        if self._answered.wait(0.05) and self._moved.wait(0.05):
            self._answered.clear()
            self._moved.clear()
            self._topic.delete_records_before(*self._archived)
            self.progress["deletions"] += 1

    def query(self, table):
        ends = self.stable_ends()
        select = partial(table.link.db.rows, f"SELECT _partition, _offset, id FROM {table}")
        if (rows := unless_overtaken(self._topic, select)) is not None:
            self.answers.append((rows, ends))
            self._answered.set()
            # An answer from before the first deletion shows little.
            self.progress["answers"] += self.progress["deletions"] > 0

    def run(self, *steps):
        """Repeats each step in a thread of its own, until every goal is met."""

        def repeat(step):
            try:
                while not self.stop.is_set():
                    step()
            finally:
                self.stop.set()

        def is_over():
            return self.stop.is_set() or all(self.progress[k] >= n for k, n in GOALS.items())

        with ThreadPoolExecutor(len(steps)) as pool:
            running = [pool.submit(repeat, step) for step in steps]
            try:
                wait_until(is_over, f"the counts are {GOALS}", 20 * PATIENCE_SECONDS)
            finally:
                self.stop.set()
        for each in running:
            each.result()


@pytest.mark.parametrize(
    ("transactional", "servers"),
    [(False, 1), (False, 2), (True, 2)],
    ids=["plain", "plain, two servers", "transactional, two servers"],
)
def test_every_query_has_each_committed_record_once(
    skein, module_skein, kafka, space, create_topic, transactional, servers
):
    topic = create_topic(PARTITIONS)
    writer, load = Writer(kafka, topic, transactional), Load(topic)

    with ExitStack() as stack:

        def table_on(server):
            link = Link(stack.enter_context(server.connect()), kafka, space)
            return stack.enter_context(link).id_table(topic)

        archivers = [table_on(server) for server in (skein, module_skein)[:servers]]
        reader = table_on(skein)
        load.run(
            partial(writer.write, load.stop.wait),
            *(partial(load.archive, table) for table in archivers),
            load.delete,
            partial(load.query, reader),
        )

        wait_until(lambda: load.stable_ends() == topic.end_offsets(), "the last marker is written")
        reader.move()
        ids = sorted(id_ for committed in writer.committed for _, id_ in committed)
        assert reader.ids() == reader.archived_ids() == ids

    for rows, ends in load.answers:
        writer.check(rows, ends)
