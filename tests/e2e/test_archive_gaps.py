"""Records that were lost before they were archived are an error, until SKIP MISSING."""

import re

import pytest

from support.archive import send_ids

pytestmark = pytest.mark.usefixtures("reader")


def assert_all_fail(db, table, partition, *offsets):
    """Each of `offsets` holds the numbers of which the error must have one."""
    for statement in ("SELECT * FROM {}", "SELECT count(*) FROM {}", "ARCHIVE {}"):
        failure = db.failure(statement.format(table))
        assert failure.lacks(table.topic.name, f"partition {partition}", "SKIP MISSING") == []
        numbers = set(map(int, re.findall(r"\b\d+\b", failure.message)))
        assert all(numbers & either for either in offsets), failure.message


def test_records_deleted_past_the_boundary(db, link, create_topic):
    topic = create_topic(partitions=2)
    table = link.id_table(topic)
    send_ids(topic, range(13), partition=1)
    table.archive()
    send_ids(topic, range(13, 30), partition=1)
    send_ids(topic, [99])

    topic.delete_records_before(0, 13)
    assert table.ids() == [*range(30), 99]

    topic.delete_records_before(0, 27)
    assert_all_fail(db, table, 1, {13}, {26, 27})
    assert table.archived_ids() == list(range(13))

    assert table.archive("SKIP MISSING") == 4
    assert table.ids() == table.archived_ids() == [*range(13), 27, 28, 29, 99]


def test_one_lost_record_with_none_after_it(db, link, topic):
    table = link.id_table(topic)
    send_ids(topic, range(5))
    table.archive()
    send_ids(topic, [5])
    topic.empty()

    assert_all_fail(db, table, 0, {5})
    assert (table.archive("SKIP MISSING"), table.ids()) == (0, list(range(5)))


@pytest.mark.parametrize("partition", ["was empty", "is new"])
def test_a_partition_that_had_nothing_archived(db, link, create_topic, partition):
    topic = create_topic(partitions=2 if partition == "was empty" else 1)
    table = link.id_table(topic)
    send_ids(topic, [99])
    table.archive()
    if partition == "is new":
        topic.add_partition()
    send_ids(topic, range(9), partition=1)
    topic.delete_records_before(0, 8)

    assert_all_fail(db, table, 1, {7, 8})
    assert (table.archive("SKIP MISSING"), table.ids()) == (1, [8, 99])


def test_the_first_run_starts_where_the_log_does(link, topic):
    table = link.id_table(topic)
    send_ids(topic, range(4))
    topic.delete_records_before(2)

    assert (table.ids(), table.move(), table.ids()) == ([2, 3], 2, [2, 3])


def test_skip_missing_skips_nothing_that_is_there(link, topic):
    table = link.id_table(topic)
    for id_ in (1, 2):
        send_ids(topic, [id_])
        assert table.archive("SKIP MISSING") == 1

    assert table.ids() == table.archived_ids() == [1, 2]


@pytest.mark.parametrize("size", [0, 3, 7, 12], ids="regrown to {} of 7".format)
def test_a_topic_that_was_made_again(db, link, topic, size):
    table = link.id_table(topic)
    first, second = list(range(7)), list(range(100, 100 + size))
    send_ids(topic, first)
    table.archive()
    topic = topic.recreated()
    send_ids(topic, second)

    assert_all_fail(db, table, 0, {6, 7})

    assert table.archive("SKIP MISSING") == size
    send_ids(topic, [200])
    assert table.ids() == [*first, *second, 200]
    # Both lives have these offsets, so the boundary no longer says where a row can be.
    by_offset = [*enumerate(first), *enumerate([*second, 200])]
    assert db.rows(f"SELECT _offset, id FROM {table} WHERE _offset >= 5 ORDER BY id") == [
        row for row in by_offset if row[0] >= 5
    ]
    newest = db.column(f"SELECT _offset FROM {table} ORDER BY _offset DESC LIMIT 1")
    assert newest == [max(by_offset)[0]]
    assert (table.archive(), table.archived_ids()) == (1, [*first, *second, 200])


def test_a_topic_that_was_made_again_with_fewer_partitions(db, link, create_topic):
    topic = create_topic(partitions=2)
    table = link.id_table(topic)
    send_ids(topic, [1, 2], partition=1)
    table.archive()
    topic = topic.recreated(partitions=1)
    send_ids(topic, [3])

    assert db.failure(f"SELECT * FROM {table}").lacks("partition", "SKIP MISSING") == []
    assert (table.archive("SKIP MISSING"), table.ids()) == (1, [1, 2, 3])

    topic.add_partition()
    send_ids(topic, [4], partition=1)
    assert (table.ids(), table.archive()) == ([1, 2, 3, 4], 1)
