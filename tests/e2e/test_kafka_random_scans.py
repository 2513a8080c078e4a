"""Random filters, orders and limits over an untidy topic give what Python gives."""

import operator
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from random import Random

import pytest

from support.kafka import as_json

DISORDER_SECONDS = 20
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Row:
    partition: int
    offset: int
    timestamp: datetime


@pytest.fixture(scope="module")
def untidy(create_shared_topic):
    """A topic with late, bad, aborted and deleted records, and the rows that it should give."""
    random, topic, rows = Random(6), create_shared_topic(partitions=4), []
    topic.produce_with({"batch.num.messages": 16})
    # The last partition stays empty.
    for partition, runs in enumerate((4, 12, 1)):
        clock = 1000
        for _ in range(runs):
            records = []
            offset, share_of_bad = topic.end_offsets()[partition], random.choice([0, 0.1, 1])
            for index in range(random.randint(20, 120)):
                clock += random.choice([0, 1, 1, 30])
                seconds = clock - random.randint(0, DISORDER_SECONDS)
                is_bad = random.random() < share_of_bad
                records.append({"value": "{" if is_bad else "{}", "timestamp": seconds * 1000})
                if not is_bad:
                    rows.append(
                        Row(partition, offset + index, datetime.fromtimestamp(seconds, UTC))
                    )
            topic.send_each(records, partition)
            if partition == 0:
                with topic.transaction(as_json({}) * 40, commit=False, timestamp=clock * 1000):
                    pass
    topic.delete_records_before(9)
    return topic, [row for row in rows if row.partition or row.offset >= 9]


def random_comparison(random, rows):
    field = random.choice(["partition", "offset", "offset", "timestamp", "timestamp"])
    sign, bound = random.choice(list(COMPARISONS)), getattr(random.choice(rows), field)
    literal = f"TIMESTAMPTZ '{bound}'" if field == "timestamp" else bound
    matches = {row for row in rows if COMPARISONS[sign](getattr(row, field), bound)}
    return f"_{field} {sign} {literal}", matches


def random_filter(random, rows):
    sql, matches = "true", set(rows)
    for step in range(random.randint(0, 3)):
        comparison, more = random_comparison(random, rows)
        if step and random.random() < 0.3:
            sql, matches = f"({sql} OR {comparison})", matches | more
        else:
            sql, matches = f"{sql} AND {comparison}", matches & more
    return sql, matches


@pytest.mark.parametrize("disorder", [None, f"{DISORDER_SECONDS} seconds"])
def test_random_scans(db, untidy, table_over, disorder):
    topic, rows = untidy
    table = table_over(
        topic,
        "(unused INT)",
        value_decode_mode="json",
        error_handling_policy="DROP_RECORD",
        max_time_disorder=disorder,
    )
    random = Random(disorder or "")

    for _ in range(60):
        condition, matches = random_filter(random, rows)
        field, limit = random.choice([None, "offset", "timestamp"]), random.choice([1, 7, 60, 9999])
        order = f"ORDER BY _{field} DESC, _partition DESC, _offset DESC" if field else ""
        sql = f"SELECT _partition, _offset, _timestamp FROM {table} WHERE {condition} {order}"

        read = [Row(*row) for row in db.rows(f"{sql} LIMIT {limit}")]

        if field:
            newest = sorted(matches, key=lambda row: (getattr(row, field), astuple(row)))[::-1]
            assert read == newest[:limit], (sql, limit)
        else:
            assert len(read) == len(matches.intersection(read)) == min(limit, len(matches)), (
                sql,
                limit,
            )
