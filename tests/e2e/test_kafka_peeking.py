"""A look at either end of a million records fetches few of them."""

import pytest

RECORDS = 1_000_000
PARTITIONS = 2
EACH = RECORDS // PARTITIONS
VALUE_BYTES = 100


def value(offset):
    return f'{{"n": {offset}}}'.ljust(VALUE_BYTES)


@pytest.fixture(scope="module")
def million(private_kafka):
    with private_kafka.topics() as create_topic:
        topic = create_topic(PARTITIONS)
        # A broker sends whole batches. This is their size in Kafka's own producer.
        topic.produce_with({"batch.size": 16384})
        for partition in range(PARTITIONS):
            topic.send(map(value, range(EACH)), partition)
        yield topic


@pytest.fixture(params=["created", "discovered"])
def table(request, private_kafka, million, create_catalog, table_over):
    """Read through the relay, which sees what the counters might leave out."""
    catalog = create_catalog(initial_brokers=private_kafka.relay.address, discover_topics="true")
    if request.param == "discovered":
        return f"{catalog}=>{million.name}"
    return table_over(million, "(n BIGINT)", catalog, value_decode_mode="json")


@pytest.mark.parametrize(
    "order", ["", 'ORDER BY (redpanda)."offset" DESC', "ORDER BY _offset DESC"]
)
def test_ten_rows_take_under_two_percent(db, private_kafka, table, order):
    sql = f"SELECT n, _partition, _offset FROM {table} {order} LIMIT 10"
    private_kafka.relay.replies.clear()

    rows = db.rows(sql)

    db.wait_until_all_is_freed()
    bytes_sent = len(private_kafka.relay.replies)
    assert len(set(rows)) == 10
    assert all(n == offset for n, _, offset in rows)
    if order:
        assert [n for n, _, _ in rows] == [EACH - 1 - row // PARTITIONS for row in range(10)]
    assert 10 <= db.records_fetched(sql) < RECORDS * 0.02
    assert 10 * VALUE_BYTES < bytes_sent < RECORDS * VALUE_BYTES * 0.02


def test_a_large_partition_is_cut_into_splits_that_meet(
    db, private_kafka, million, create_catalog, table_over
):
    table = table_over(
        million, "(n BIGINT)", create_catalog(private_kafka), value_decode_mode="json"
    )
    offsets = range(17, EACH)
    sql = f"SELECT count(*), sum(n) FROM {table} WHERE _partition = 1 AND _offset >= 17"

    (scan,) = db.scans(sql)

    assert scan.splits > 1
    assert scan.offsets == f"{len(offsets)}/{RECORDS}"
    assert db.rows(sql) == [(len(offsets), sum(offsets))]
