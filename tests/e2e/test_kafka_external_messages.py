"""How an `ENGINE = KAFKA` table turns a message into a row."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

BIRD = "(id INT, bird TEXT)"
BAD = {
    "csv": {
        "a tombstone": None,
        "empty": b"",
        "only a line end": b"\r\n",
        "too few fields": b"1",
        "too many fields": b"1,goose,",
        "two records": b"1,goose\n2,swan",
        "an open quote": b'1,"goose',
        "not a number": b"one,goose",
        "out of range": b"2147483648,goose",
        "not UTF-8": b"1,\xff",
    },
    "jsonl": {
        "a tombstone": None,
        "empty": b"",
        "cut short": b'{"id": 1, "bird": "goo',
        "a missing key": b'{"id": 1}',
        "two records": b'{"id": 1, "bird": "a"}\n{"id": 2, "bird": "b"}',
        "an array": b'[1, "goose"]',
        "not a number": b'{"id": "one", "bird": "goose"}',
    },
}
GOOD = {"csv": b"1,goose", "jsonl": b'{"id": 1, "bird": "goose"}'}


def test_csv_quoting(db, topic, external_table):
    birds = {
        b"goose\r\n\n": "goose",
        b'"a,b"': "a,b",
        b'"say ""honk"""': 'say "honk"',
        b'"two\nlines"': "two\nlines",
        b"back\\nslash": "back\\nslash",
        b'"ends in\\"': "ends in\\",
        b'""': "",
        "gås".encode(): "gås",
    }
    topic.send(b"%d,%s" % pair for pair in enumerate(birds))

    rows = db.rows(f"SELECT * FROM {external_table(topic, BIRD, autocommit=1)}")

    assert rows == list(enumerate(birds.values()))


@pytest.mark.parametrize("separator", ["\t", " ", "§"])
def test_another_separator(db, topic, external_table, separator):
    topic.send([f'1{separator}"a{separator}b"', f"2{separator}c,¢"])
    table = external_table(topic, BIRD, separator=separator, autocommit=1)

    assert db.rows(f"SELECT * FROM {table}") == [(1, f"a{separator}b"), (2, "c,¢")]


@pytest.mark.parametrize(
    ("format_", "message"),
    [
        ("csv", "9007199254740993,1.5,12.34,true,2024-02-29,2024-02-29 12:00:00.5"),
        (
            "jsonl",
            """{"seen": "2024-02-29 12:00:00.5", "born": "2024-02-29", "wild": true, "price": 12.34,
                "extra": [{}], "weight": 1.5, "id": 9007199254740993}\r\n""",
        ),
    ],
    ids=["csv", "jsonl"],
)
def test_fields_take_their_declared_types(db, topic, external_table, format_, message):
    topic.send([message])
    columns = (
        "(id BIGINT, weight DOUBLE, price DECIMAL(6, 2), wild BOOL, born DATE, seen TIMESTAMP)"
    )
    table = external_table(topic, columns, format=format_, autocommit=1)
    seen = datetime(2024, 2, 29, 12, 0, 0, 500_000)

    assert db.rows(f"SELECT * FROM {table}") == [
        (2**53 + 1, 1.5, Decimal("12.34"), True, date(2024, 2, 29), seen)
    ]


def test_json_and_uuid_columns_are_held_to_their_types(db, topic, external_table):
    uuid = "123E4567-E89B-12D3-A456-426614174000"
    topic.send([f"[1],{uuid}", f"[1,{uuid}", "[1],123"])
    table = external_table(topic, "(doc JSON, id UUID)", autocommit=1)

    rows = db.rows(f"SELECT doc, id, __mo_error_message IS NOT NULL FROM {table}")

    assert rows == [("[1]", uuid.lower(), False), (None, None, True), (None, None, True)]


def test_json_null_is_null(db, topic, external_table):
    topic.send([b'{"id": null, "bird": null}'])
    table = external_table(topic, BIRD, format="jsonl", autocommit=1)

    assert db.rows(f"SELECT * FROM {table}") == [(None, None)]


@pytest.fixture(scope="module")
def bad_topics(create_shared_topic):
    """For each format: a good message, all the bad ones, and a good one."""
    topics = {format_: create_shared_topic() for format_ in BAD}
    for format_, topic in topics.items():
        topic.send([GOOD[format_], *BAD[format_].values(), GOOD[format_]])
    return topics


@pytest.mark.parametrize(("format_", "fault"), [(key, each) for key in BAD for each in BAD[key]])
def test_a_bad_message_fails_the_query_whichever_columns_it_reads(
    db, bad_topics, external_table, format_, fault
):
    offset = list(BAD[format_]).index(fault) + 1
    table = external_table(bad_topics[format_], BIRD, format=format_)
    one = f"FROM {table} WHERE __mo_read_start_id = {offset - 1} AND __mo_read_size = 1"

    for columns in ("*", "count(*)"):
        failure = db.failure(f"SELECT {columns} {one}")
        assert (failure.code, failure.lacks(f"offset {offset} ")) == ("DATA_LOSS", [])


@pytest.mark.parametrize("format_", BAD)
def test_a_bad_message_past_the_size_cap_does_no_harm(db, bad_topics, external_table, format_):
    table = external_table(bad_topics[format_], BIRD, format=format_, autocommit=1)

    assert db.rows(f"SELECT * FROM {table} WHERE __mo_read_size = 1") == [(1, "goose")]


@pytest.mark.parametrize("format_", BAD)
def test_naming_an_error_column_makes_a_row_of_a_bad_message(
    db, bad_topics, external_table, format_
):
    table = external_table(bad_topics[format_], BIRD, format=format_, autocommit=1)
    good, bad = (1, "goose", False, None), (None, None, True, None)

    rows = db.rows(f"SELECT *, __mo_error_message IS NOT NULL, __mo_file_line FROM {table}")

    assert rows == [good, *[bad] * len(BAD[format_]), good]
    texts = db.column(f"SELECT __mo_error_text FROM {table}")
    assert texts[0] is None
    assert BAD[format_]["not a number"].decode() in texts


def test_synthetic_columns_are_hidden_from_star_and_can_be_named(db, topic, external_table):
    topic.send([b"1\r\n"], key="nøkkel", timestamp=1500)
    topic.send([b"2"], timestamp=2500)
    table = external_table(topic, autocommit=1)
    db.run("SET timezone = 'Asia/Tokyo'")

    read = db.arrow(f"""
        SELECT *, __mo_message_id, __mo_message_ts, __mo_message_key, __mo_message_value
        FROM {table}""")

    assert [tuple(row.values()) for row in read.to_pylist()] == [
        (1, 0, datetime.fromtimestamp(1.5, UTC), "nøkkel", "1\r\n"),
        (2, 1, datetime.fromtimestamp(2.5, UTC), None, "2"),
    ]
    assert read["__mo_message_id"].type == pa.int64()
    shown = db.value(f"SELECT min(__mo_message_ts)::TEXT FROM {table}")
    assert shown.startswith("1970-01-01 09:00:01.5")


def test_a_table_reads_its_own_partition(db, create_topic, external_table):
    topic = create_topic(partitions=2)
    for partition in range(2):
        topic.send([str(partition)], partition)

    assert db.column(f"SELECT id FROM {external_table(topic, autocommit=1)}") == [0]
    assert db.column(f"SELECT id FROM {external_table(topic, autocommit=1, partition=1)}") == [1]
