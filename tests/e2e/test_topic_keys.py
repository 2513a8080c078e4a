"""Keys and headers, in each mode."""

import pytest

from support.kafka import FORMATS, PREFIX_BYTES, as_json
from support.proto_file import ProtoFile


def send_keys(topic, *keys):
    topic.send_each({"key": key, "value": b"honk"} for key in keys)


@pytest.fixture
def keys(db, topic, table_over):
    """The topic's keys, read with these options."""

    def read(mode, **options):
        table = table_over(topic, value_decode_mode="string", key_decode_mode=mode, **options)
        both = db.rows(f"SELECT (redpanda).key, _key FROM {table} ORDER BY _offset")
        assert all(long == short for long, short in both)
        return [key for key, _ in both]

    return read


def test_bytes_and_strings(topic, keys):
    send_keys(topic, "gås".encode(), b"a\xffb", b"", None)

    assert keys("binary") == ["gås".encode(), b"a\xffb", b"", None]
    assert keys("string") == ["gås", "a\ufffdb", "", None]


def test_header_values_as_strings(db, topic, table_over):
    topic.send([b"honk"], headers=[("via", b"a\xff"), ("via", b""), ("none", None)])
    table = table_over(topic, value_decode_mode="string", header_value_type="string")
    headers = [
        {"key": "via", "value": "a\ufffd"},
        {"key": "via", "value": ""},
        {"key": "none", "value": None},
    ]

    assert db.rows(f"SELECT (redpanda).headers, _headers FROM {table}") == [(headers, headers)]


def test_plain_json(topic, keys):
    written = [{"shop": "north", "id": 1}, {"shop": "south", "id": 2}]
    send_keys(topic, *as_json(*written), None)

    assert keys("json") == [*written, None]


@pytest.mark.parametrize("kind", FORMATS)
def test_prefixed_keys_of_two_versions(topic, keys, kind):
    old = topic.flat(kind, key=True, id="long", shop="string")({"id": 1, "shop": "north"})
    new = topic.flat(kind, key=True, id="long")({"id": 2})
    send_keys(topic, old, new, None)

    assert keys("schema_latest", key_confluent_wire_protocol="true") == [{"id": 1}, {"id": 2}, None]
    assert keys("schema_id_prefix") == [{"id": 1, "shop": "north"}, {"id": 2, "shop": None}, None]


@pytest.mark.parametrize("kind", FORMATS)
def test_schema_latest_expects_no_prefix_by_default(topic, keys, kind):
    key = topic.flat(kind, key=True, id="long")({"id": 1})
    message_indexes = kind == "protobuf"
    send_keys(topic, key[PREFIX_BYTES + message_indexes :])

    assert keys("schema_latest") == [{"id": 1}]


def test_a_scalar_schema_under_a_subject_of_another_name(topic, keys):
    send_keys(topic, topic.avro({"type": "long"})(2**40))

    assert keys("schema_id_prefix", key_schema_subject=f"{topic.name}-value") == [2**40]


@pytest.mark.parametrize(("message", "named"), [("First", None), ("Second", "ids.Second")])
def test_a_protobuf_key_is_the_first_message_unless_one_is_named(topic, keys, message, named):
    file = ProtoFile(
        "package ids; message First { int32 first = 1; } message Second { int32 second = 1; }"
    )
    key = {message.lower(): 7}
    send_keys(topic, topic.protobuf(file, f"ids.{message}", key=True)(key))

    assert keys("schema_id_prefix", key_schema_message_full_name=named) == [key]


def test_fields_of_a_key_filter_and_group(db, topic, table_over):
    encode = topic.flat("avro", key=True, shop="string", id="long")
    send_keys(topic, *(encode({"shop": shop, "id": len(shop)}) for shop in ("a", "bb", "a")))
    table = table_over(topic, value_decode_mode="string", key_decode_mode="schema_id_prefix")

    assert db.column(f"SELECT _offset FROM {table} WHERE ((redpanda).key).shop = 'bb'") == [1]
    assert db.rows(f"SELECT (_key).id, count(*) FROM {table} GROUP BY 1 ORDER BY 1") == [
        (1, 2),
        (2, 1),
    ]


def test_a_bad_key_makes_a_bad_record_whether_or_not_keys_are_selected(db, topic, table_over):
    send_keys(topic, topic.flat("avro", key=True, id="long")({"id": 1}), b"junk")
    strict, dropping, filling = (
        table_over(
            topic,
            value_decode_mode="string",
            key_decode_mode="schema_id_prefix",
            error_handling_policy=policy,
        )
        for policy in ("FAIL", "DROP_RECORD", "FILL_NULL")
    )

    failure = db.failure(f"SELECT count(*) FROM {strict}")

    assert (failure.code, failure.lacks("key", "offset 1", topic.name)) == ("DATA_LOSS", [])
    assert db.value(f"SELECT count(*) FROM {dropping}") == 1
    assert db.rows(f"SELECT _key, value FROM {dropping}") == [({"id": 1}, "honk")]
    assert db.rows(f"SELECT _key, value, redpanda_raw FROM {filling} ORDER BY _offset") == [
        ({"id": 1}, "honk", None),
        (None, None, {"key": b"junk", "value": b"honk"}),
    ]


def test_a_bad_value_leaves_its_key_readable(db, topic, table_over):
    encode = topic.flat("avro", key=True, id="long")
    values = {1: b"junk", 2: topic.flat("avro", n="long")({"n": 20})}
    topic.send_each({"key": encode({"id": id_}), "value": value} for id_, value in values.items())

    for policy, rows in (("FILL_NULL", [(1, None), (2, 20)]), ("DROP_RECORD", [(2, 20)])):
        table = table_over(topic, key_decode_mode="schema_id_prefix", error_handling_policy=policy)
        assert db.rows(f"SELECT (_key).id, n FROM {table} ORDER BY _offset") == rows
