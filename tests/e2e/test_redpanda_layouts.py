"""Where each mode and release of Redpanda puts a record's value, key and metadata."""

from datetime import timedelta

import pyarrow as pa
import pytest

from support.kafka import FORMATS, PREFIX_BYTES, as_json, avro_record
from support.redpanda import BEFORE_25_3, START, ZONELESS, Record, metadata, raw

pytest_plugins = "support.redpanda_fixtures"

SHAPES = {
    "today": metadata(),
    "timestamp before offset": pa.struct([metadata().field(n) for n in (0, 2, 1, 3, 4, 5)]),
    "before 25.3": BEFORE_25_3,
    "no timestamp_type": metadata(header_key=pa.binary(), timestamp=ZONELESS, timestamp_type=None),
}
BIRD = {"id": pa.int64(), "name": pa.string()}
BIRDS = [{"id": 1, "name": "goose"}, {"id": 2, "name": "gås"}]


def in_order(db, table, columns="*"):
    return db.records(f"SELECT {columns} FROM {table} ORDER BY _partition, _offset")


def keys(db, table):
    both = in_order(db, table, "(redpanda).key AS long, _key AS short")
    assert all(row["long"] == row["short"] for row in both)
    return [row["short"] for row in both]


@pytest.mark.parametrize("shape", SHAPES)
def test_key_value_with_each_shape_of_metadata(db, redpanda, shape):
    headers = [("via", b"\xff"), ("via", b""), ("gås", None)]
    records = [
        raw(b"\x00honk\xff", key=b"\x00k", headers=headers),
        raw(b"", key=b"", timestamp=START + timedelta(hours=1, milliseconds=1)),
        raw(None, key=b"gone"),
        raw(b"no key"),
    ]
    topic = redpanda.topic(partitions=2)
    topic.enable(redpanda=SHAPES[shape])
    topic.send(records, partition=1)
    topic.on_both_sides(*records)

    def row(partition, offset, record):
        is_known = shape != "no timestamp_type" or offset >= len(records)
        return {
            "value": record.value,
            "redpanda": {
                "partition": partition,
                "offset": offset,
                "timestamp": record.timestamp,
                "headers": [{"key": key, "value": value} for key, value in record.headers],
                "key": record.key,
                "timestamp_type": 0 if is_known else None,
            },
            "redpanda_raw": None,
            "_timestamp": record.timestamp,
            "_tombstone": record.value is None,
        }

    expected = [
        row(partition, *each)
        for partition, sent in enumerate([records * 2, records])
        for each in enumerate(sent)
    ]
    # A time with no zone is in UTC all the same.
    db.run("SET timezone = 'Asia/Tokyo'")
    for table in redpanda.tables(topic, value_decode_mode="binary"):
        assert in_order(db, table, "*, redpanda, redpanda_raw, _timestamp, _tombstone") == expected


def test_stored_bytes_read_as_the_strings_that_the_table_asks_for(db, redpanda, translated):
    translated.enable()
    translated.on_both_sides(raw(b"v\xff", key=b"k\xff", headers=[("via", b"h\xff")]))
    modes = dict.fromkeys(["value_decode_mode", "key_decode_mode", "header_value_type"], "string")

    rows = db.rows(f"SELECT value, _key, _headers FROM {redpanda.table(translated, **modes)}")

    assert rows == [("v\ufffd", "k\ufffd", [{"key": "via", "value": "h\ufffd"}])] * 2


@pytest.mark.parametrize(("mode", "read"), [("string", str), ("binary", str.encode)])
def test_keys_values_and_headers_stored_as_strings(db, redpanda, translated, mode, read):
    translated.enable({"value": pa.string()}, metadata(key=pa.string(), header_value=pa.string()))
    translated.on_both_sides(
        raw("gås".encode(), key="kå".encode(), headers=[("via", "å".encode())]), raw(None)
    )
    table = redpanda.table(
        translated, value_decode_mode=mode, key_decode_mode=mode, header_value_type=mode
    )

    assert db.rows(
        f"SELECT value, _key, _headers, _tombstone FROM {table} ORDER BY _offset"
    ) == 2 * [
        (read("gås"), read("kå"), [{"key": "via", "value": read("å")}], False),
        (None, None, [], True),
    ]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("mode", ["value_schema_id_prefix", "value_schema_latest"])
def test_a_column_for_each_field(db, redpanda, translated, mode, kind):
    encode = translated.kafka.flat(kind, name="string", id="long")
    is_prefixed = mode == "value_schema_id_prefix"
    cut = 0 if is_prefixed else PREFIX_BYTES + (kind == "protobuf")
    translated.enable(BIRD)
    translated.on_both_sides(*(Record(encode(bird)[cut:], bird) for bird in BIRDS))

    for table in redpanda.tables(translated, confluent_wire_protocol=str(is_prefixed).lower()):
        rows = in_order(db, table)
        assert rows == BIRDS * 2
        assert list(rows[0]) == ["name", "id"]


@pytest.mark.parametrize("layout", ["flat", "nested"])
def test_a_row_of_nulls_is_no_tombstone(db, redpanda, translated, layout):
    value = translated.kafka.avro(avro_record("Bird", id=["null", "long"]))({"id": None})
    columns, stored = {"id": pa.int64()}, {"id": None}
    if layout == "nested":
        columns, stored = {"value": pa.struct(columns)}, {"value": stored}
    translated.enable(columns)
    translated.on_both_sides(Record(value, stored))

    assert (
        db.rows(f"SELECT id, _tombstone FROM {redpanda.table(translated)}") == [(None, False)] * 2
    )


def test_the_nested_layout(db, redpanda, translated):
    encode = translated.kafka.flat("avro", id="long", name="string")
    translated.enable({"value": pa.struct(BIRD)})
    translated.on_both_sides(*(Record(encode(bird), {"value": bird}) for bird in BIRDS))

    for table in redpanda.tables(translated):
        assert in_order(db, table) == BIRDS * 2
        assert db.column(f"SELECT _offset FROM {table} WHERE id = 2 ORDER BY 1") == [1, 3]


@pytest.mark.parametrize("layout", ["flat", "nested"])
@pytest.mark.parametrize("is_struct", [True, False], ids=["struct", "scalar"])
def test_a_field_called_value_is_not_taken_for_the_layout(
    db, redpanda, translated, layout, is_struct
):
    source, kind, value = "long", pa.int64(), 7
    if is_struct:
        source, kind, value = (
            avro_record("Inner", id=source),
            pa.struct({"id": kind}),
            {"id": value},
        )
    record = {"value": value}
    encode = translated.kafka.avro(avro_record("Reading", value=source))
    translated.enable({"value": kind if layout == "flat" else pa.struct({"value": kind})})
    translated.on_both_sides(
        Record(encode(record), record if layout == "flat" else {"value": record})
    )

    assert in_order(db, redpanda.table(translated)) == [record] * 2


@pytest.mark.parametrize(
    ("schema", "column"),
    [
        ({"type": "string"}, "root"),
        ({"type": "enum", "name": "Call", "namespace": "pond", "symbols": ["HONK"]}, "pond.Call"),
    ],
    ids=["unnamed", "named"],
)
def test_a_schema_that_is_no_record(db, redpanda, translated, schema, column):
    translated.enable({column: pa.string()})
    translated.on_both_sides(Record(translated.kafka.avro(schema)("HONK"), {column: "HONK"}))

    assert db.rows(f"SELECT * FROM {redpanda.table(translated)}") == [("HONK",)] * 2


def test_a_field_called_redpanda_is_read_only_through_the_iceberg_catalog(db, redpanda, translated):
    value = translated.kafka.flat("avro", id="long", redpanda="string")({"id": 1, "redpanda": "a"})
    translated.enable({"id": pa.int64()}, metadata(data=pa.string()))
    translated.archive([Record(value, {"id": 1}, stored_metadata={"data": "a"})])
    as_topic = f"{redpanda.catalog(discover_topics='true')}=>{translated.name}"
    as_table = f"{redpanda.lake}=>redpanda.{translated.name}"

    assert db.failure(f"SELECT id FROM {as_topic}").lacks('"redpanda"') == []
    assert db.rows(f"SELECT id, (redpanda).data FROM {as_table}") == [(1, "a")]


@pytest.mark.parametrize("stored", ["as bytes", "decoded"])
@pytest.mark.parametrize("key", [BIRDS[0], 2**40], ids=["record", "scalar"])
def test_keys_that_have_a_schema(db, redpanda, translated, key, stored):
    if isinstance(key, dict):
        schema, kind, decoded = avro_record("Key", name="string", id="long"), BIRD, key
    else:
        schema, kind, decoded = {"type": "long"}, {"root": pa.int64()}, {"root": key}
    is_decoded = stored == "decoded"
    translated.enable(redpanda=metadata(key=pa.struct(kind) if is_decoded else pa.binary()))
    sent = translated.kafka.avro(schema, key=True)(key)
    changes = {"key": decoded} if is_decoded else {}
    translated.on_both_sides(raw(b"a", key=sent, stored_metadata=changes), raw(b"b"))
    table = redpanda.table(
        translated, value_decode_mode="binary", key_decode_mode="schema_id_prefix"
    )

    assert keys(db, table) == [key, None] * 2


def test_stored_keys_that_cannot_be_decoded(db, redpanda, translated):
    key = translated.kafka.flat("avro", key=True, id="long")({"id": 1})
    translated.enable()
    translated.archive([raw(b"good", key=key), raw(b"bad", key=b"junk")])
    table = redpanda.table(
        translated, value_decode_mode="string", key_decode_mode="schema_id_prefix"
    )
    under = f"{table} WITH (error_handling_policy = '{{}}')".format

    assert db.failure(f"SELECT _key FROM {table}").lacks("key", translated.name) == []
    assert keys(db, under("FILL_NULL")) == [{"id": 1}, None]
    dropping = under("DROP_RECORD")
    assert len(keys(db, dropping)) == db.value(f"SELECT count(*) FROM {dropping}")


def test_json_keys_stored_as_strings(db, redpanda, translated):
    translated.enable(redpanda=metadata(key=pa.string()))
    translated.on_both_sides(*(raw(b"a", key=key) for key in as_json(*BIRDS)))
    table = redpanda.table(translated, value_decode_mode="binary", key_decode_mode="json")

    assert keys(db, table) == BIRDS * 2


def test_a_decoded_key_is_not_passed_off_as_its_bytes(db, redpanda, translated):
    key = translated.kafka.flat("avro", key=True, id="long", name="string")(BIRDS[0])
    translated.enable(redpanda=metadata(key=pa.struct(BIRD)))
    table = redpanda.table(translated, value_decode_mode="binary")
    translated.on_both_sides(raw(b"a", key=key, stored_metadata={"key": BIRDS[0]}))

    assert db.failure(f"SELECT _key FROM {table}").lacks("key", "key_decode_mode") == []
