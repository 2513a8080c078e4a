"""Values as bytes or text, and the functions that take them apart."""

import pytest

ORDER = '{"id": 7, "buyer": {"name": "Åsa"}, "items": ["a", "b"]}'
VALUES = [ORDER.encode(), b"a\xffb", b"", None]


@pytest.fixture(scope="module")
def topic(create_shared_topic):
    topic = create_shared_topic()
    topic.send(VALUES)
    return topic


@pytest.fixture
def raw(topic, table_over):
    return table_over(topic, value_decode_mode="binary")


def test_there_is_one_column_and_empty_is_not_a_tombstone(db, topic, table_over, raw):
    text = table_over(topic, value_decode_mode="string")

    assert db.records(f"SELECT * FROM {raw} ORDER BY _offset") == [{"value": v} for v in VALUES]
    assert db.column(f"SELECT * FROM {text} ORDER BY _offset") == [ORDER, "a\ufffdb", "", None]
    assert db.column(f"SELECT _offset FROM {text} WHERE _tombstone") == [3]


def test_bytes_as_utf8(db, raw):
    strict = f"SELECT convert_from(value, 'UTF8') FROM {raw}"

    assert db.column(f"{strict} WHERE _offset <> 1 ORDER BY _offset") == [ORDER, "", None]
    assert db.failure(strict).lacks("UTF-8") == []
    assert db.value(f"SELECT from_utf8(value) FROM {raw} WHERE _offset = 1") == "a\ufffdb"
    assert db.value(f"SELECT _offset FROM {raw} WHERE value = convert_to('{ORDER}', 'UTF8')") == 0


def test_bytes_as_hex_and_base64(db, raw):
    assert db.rows(f"""
        SELECT encode(value, 'hex'), hex(value), encode(value, 'base64'), length(value)
        FROM {raw} WHERE value = decode('61ff62', 'hex') AND value = unhex('61FF62')""") == [
        ("61ff62", "61FF62", "Yf9i", 3)
    ]


def test_fields_of_json(db, topic, table_over, raw):
    text = table_over(topic, value_decode_mode="string")

    for table, json in ((text, "value"), (raw, "convert_from(value, 'UTF8')")):
        assert db.rows(f"""
            SELECT ({json} ->> 'id')::INT, {json} -> 'buyer' ->> 'name', {json} -> 'items' ->> 1,
                   {json} ->> 'absent'
            FROM {table} WHERE _offset = 0""") == [(7, "Åsa", "b", None)]
