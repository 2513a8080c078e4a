"""Every Iceberg type, as the reference library writes and describes it."""

import json
import struct
from datetime import time
from uuid import UUID

import pyarrow as pa
import pytest

VALUES = {
    "BOOLEAN": "true",
    "INT": "-2147483648",
    "BIGINT": "9223372036854775807",
    "FLOAT": "float('-Infinity')",
    "DOUBLE": "0.1",
    "DECIMAL(9, 2)": "-1234567.89",
    "DECIMAL(18, 0)": "-999999999999999999",
    "DECIMAL(38, 10)": "-1234567890123456789012345678.0123456789",
    "DATE": "DATE '0001-01-01'",
    "TIMESTAMP": "TIMESTAMP '1969-12-31 23:59:59.999999'",
    "TIMESTAMP_NTZ": "TIMESTAMP_NTZ '9999-12-31 23:59:59.999999'",
    "STRING": "'gås/a=b %3A+ \N{SWAN}'",
    "BINARY": "X'00FF'",
}
NESTED_VALUES = {
    "ARRAY<ARRAY<DECIMAL(20, 1)>>": "array(array(1.5, NULL), array(), NULL)",
    "MAP<INT, ARRAY<STRING>>": "map(1, array('a'), 2, NULL)",
    "STRUCT<inner: MAP<DATE, STRUCT<seen: TIMESTAMP>>>": (
        "struct(map(DATE '2024-02-29', struct(TIMESTAMP '2024-02-29 01:02:03')))"
    ),
}


def table_of(spark_table, values, version, partitioned=False):
    names = [f"c{index}" for index in range(len(values))]
    columns = ", ".join(map(" ".join, zip(names, values, strict=True)))
    layout = ", ".join(names) if partitioned else ""
    # Partition values make a folder's name too long.
    flat = {"write.object-storage.enabled": True, "write.object-storage.partitioned-paths": False}
    table = spark_table(f"(id BIGINT NOT NULL, {columns})", version, flat, layout)
    table.run(
        f"INSERT INTO {{t}} VALUES (1, {', '.join(values.values())}), (2{', NULL' * len(names)})"
    )
    return table


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_types_that_spark_has(spark_table, version):
    assert table_of(spark_table, VALUES | NESTED_VALUES, version).check() == [1, 2]


def test_each_of_them_as_a_partition_value(spark_table):
    table = table_of(spark_table, VALUES, version=2, partitioned=True)
    counts = ", ".join(f"count(c{index}) AS n{index}" for index in range(len(VALUES)))

    assert table.check(f"SELECT {counts} FROM {{t}}") == [1, 2]


def test_times_uuids_and_fixed_bytes_are_read_and_pruned(disk_db, spark_table):
    table = spark_table("(id BIGINT)")
    for name, kind in {"alarm": "time", "ring": "uuid", "code": "fixed[2]"}.items():
        table.add_column(name, kind)
    # The second ring is the smaller one to whoever compares signed numbers, as Java does.
    rings = ["079c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"]
    table.append_file(
        pa.table(
            {
                "id": [1, 2],
                "alarm": [time(0), time(23, 59, 59, 999999)],
                "ring": pa.array([UUID(ring).bytes for ring in rings], pa.uuid()),
                "code": pa.array([b"\x00\xff", b"ab"], pa.binary(2)),
            }
        )
    )

    for condition in ("alarm > TIME '23:59:59'", f"ring = '{rings[1]}'", "code = 'ab'::BYTEA"):
        assert disk_db.rows(f"SELECT * FROM {table.in_skein} WHERE {condition}") == [
            (2, time(23, 59, 59, 999999), rings[1], b"ab")
        ]


@pytest.mark.parametrize("term", ["ring", "bucket(4, ring)"])
def test_a_uuid_as_a_partition_source(disk_db, spark_table, term):
    rings = [str(UUID(int=n * 2**124 + n)) for n in (1, 7, 8, 15)]
    table = spark_table("(id BIGINT)")
    table.add_column("ring", "uuid")
    table.run(
        f"ALTER TABLE {{t}} ADD PARTITION FIELD {term}",
        f"INSERT INTO {{t}} VALUES {', '.join(map(str, enumerate(rings)))}",
    )
    queries = [
        f"SELECT id FROM {{t}} WHERE ring {op} '{ring}' ORDER BY id"
        for op in "=>"
        for ring in rings
    ]

    assert table.check(*queries) == [0, 1, 2, 3]
    (scan,) = disk_db.scans(queries[2].replace("{t}", table.in_skein))
    assert scan.files.startswith("1/")


@pytest.mark.parametrize(("kind", "zone"), [("timestamp_ns", None), ("timestamptz_ns", "UTC")])
def test_nanoseconds_are_kept(disk_db, spark_table, kind, zone):
    table = spark_table("(id BIGINT)", version=3)
    table.add_column("seen", kind)
    nanoseconds = [-1, 0, 1_700_000_000_123_456_789]
    for id_, value in enumerate(nanoseconds):
        table.append_file(
            pa.table({"id": [id_], "seen": pa.array([value], pa.timestamp("ns", zone))})
        )

    seen = disk_db.arrow(f"SELECT seen FROM {table.in_skein} ORDER BY id")["seen"]

    assert seen.type.unit == "ns"
    assert seen.cast(pa.int64()).to_pylist() == nanoseconds
    ids = f"SELECT id FROM {table.in_skein} WHERE seen"
    assert disk_db.column(f"{ids} < '1970-01-01'") == [0]
    assert disk_db.column(f"{ids} > TIMESTAMP '2023-11-14 22:13:20.123456'") == [2]


def test_shapes_are_their_wkb_and_an_unknown_is_null(disk_db, spark_table):
    table = spark_table("(id BIGINT)", version=3)
    for name, kind in {"flat": "geometry", "round": "geography", "later": "unknown"}.items():
        table.add_column(name, kind)
    point = struct.pack("<BIdd", 1, 1, 10.75, 59.91)
    table.append_file(pa.table({"id": [1, 2], "flat": [point, None], "round": [None, point]}))

    assert disk_db.rows(f"SELECT * FROM {table.in_skein} ORDER BY id") == [
        (1, point, None, None),
        (2, None, point, None),
    ]


@pytest.mark.parametrize("shredded", [False, True], ids=["whole", "shredded"])
def test_a_variant_is_json(disk_db, spark_table, shredded):
    documents = [
        {"name": "gås", "eggs": 3, "nest": {"reeds": [1, 2.5, None, True]}},
        {"name": "swan", "eggs": "many", "long": "x" * 100},
        {"name": None, "eggs": -(2**40)},
        {},
        # Spark shreds a column only if its values are all of one kind.
        *([] if shredded else [[], "text", None]),
    ]
    table = spark_table("(id BIGINT, doc VARIANT)", 3, {"write.parquet.shred-variants": shredded})
    texts = (
        f"({id_}, '{json.dumps(each, ensure_ascii=False)}')" for id_, each in enumerate(documents)
    )
    table.run(
        f"""INSERT INTO {{t}} SELECT /*+ COALESCE(1) */ id, parse_json(text)
            FROM VALUES {", ".join(texts)}, (99, NULL) AS v (id, text)"""
    )
    (data,) = table.folder.rglob("*.parquet")
    assert (b"typed_value" in data.read_bytes()) == shredded

    *found, absent = disk_db.column(f"SELECT doc FROM {table.in_skein} ORDER BY id")

    assert list(map(json.loads, found)) == documents
    assert absent is None
    assert disk_db.column(f"SELECT id FROM {table.in_skein} WHERE doc ->> 'name' = 'swan'") == [1]
