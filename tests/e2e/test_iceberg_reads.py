"""Tables written by pyiceberg read back as the rows that were written, or are refused by name."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
from pyiceberg.types import LongType, StringType

from support import foreign_files
from support.common import unique


def test_primitive_types(db, lake, ns):
    values = {
        "flag": (pa.bool_(), True),
        "small": (pa.int32(), -(2**31)),
        "large": (pa.int64(), 2**63 - 1),
        "single": (pa.float32(), 1.5),
        "wide": (pa.float64(), 0.1),
        "price": (pa.decimal128(9, 2), Decimal("-1234567.89")),
        "huge": (pa.decimal128(38, 10), Decimal("1234567890123456789012345678.0123456789")),
        "born": (pa.date32(), date(1969, 12, 31)),
        "alarm": (pa.time64("us"), time(23, 59, 59, 999999)),
        "wall": (pa.timestamp("us"), datetime(2024, 2, 29, 1, 2, 3, 4)),
        "instant": (pa.timestamp("us", "UTC"), datetime(1900, 1, 1, tzinfo=UTC)),
        "word": (pa.string(), "gås \N{SWAN}"),
        "raw": (pa.binary(), b"\x00\xff"),
        "three": (pa.binary(3), b"abc"),
    }
    rows = pa.table({name: pa.array([value, None], kind) for name, (kind, value) in values.items()})
    lake.write_table(f"{ns}.t", rows)

    assert db.records(f"SELECT * FROM lake=>{ns}.t ORDER BY small") == rows.to_pylist()


def test_uuid(db, lake, ns):
    uuid = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    lake.write_table(f"{ns}.t", pa.table({"id": pa.array([uuid.bytes], pa.uuid())}))

    assert str(db.value(f"SELECT id FROM lake=>{ns}.t")) == str(uuid)


def test_structs_lists_and_maps_nest(db, lake, ns):
    schema = pa.schema(
        {
            "id": pa.int32(),
            "buyer": pa.struct({"name": pa.string(), "home": pa.struct({"city": pa.string()})}),
            "grid": pa.list_(pa.list_(pa.int64())),
            "stock": pa.map_(pa.string(), pa.struct({"units": pa.int32()})),
        }
    )
    records = [
        {
            "id": 1,
            "buyer": {"name": "Ada", "home": {"city": "Oslo"}},
            "grid": [[1, None], [], None],
            "stock": {"a": {"units": 3}, "b": None},
        },
        {"id": 2, "buyer": None, "grid": None, "stock": {}},
    ]
    lake.write_table(f"{ns}.t", pa.Table.from_pylist(records, schema))

    assert db.records(f"SELECT * FROM lake=>{ns}.t ORDER BY id") == records
    assert db.column(f"SELECT ((buyer).home).city FROM lake=>{ns}.t ORDER BY id") == ["Oslo", None]


def test_a_table_with_no_snapshot_has_columns_and_no_rows(db, lake, ns):
    lake.write_table(f"{ns}.t", pa.schema({"id": pa.int64()}).empty_table())

    assert db.arrow(f"SELECT * FROM lake=>{ns}.t").to_pydict() == {"id": []}
    assert db.value(f"SELECT count(*) FROM lake=>{ns}.t") == 0


def test_rows_removed_by_rewriting_their_file_are_gone(db, lake, ns):
    lake.write_table(f"{ns}.t", pa.table({"id": [1, 2, 3]})).delete("id = 2")

    assert db.column(f"SELECT id FROM lake=>{ns}.t ORDER BY id") == [1, 3]


def test_columns_that_swap_names_keep_their_values(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"a": ["was a"], "b": ["was b"]}))
    for old, new in [("a", "spare"), ("b", "a"), ("spare", "b")]:
        table.update_schema().rename_column(old, new).commit()

    assert db.rows(f"SELECT a, b FROM lake=>{ns}.t WHERE a = 'was b'") == [("was b", "was a")]


def test_an_added_column_is_null_in_older_files(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    table.update_schema().add_column("note", StringType()).commit()
    table.append(pa.table({"id": [2], "note": ["new"]}))

    assert db.rows(f"SELECT * FROM lake=>{ns}.t ORDER BY id") == [(1, None), (2, "new")]
    assert db.column(f"SELECT id FROM lake=>{ns}.t WHERE note IS NULL") == [1]


def test_a_dropped_column_stays_gone_when_its_name_is_used_again(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [1], "note": ["old"]}))

    table.update_schema().delete_column("note").commit()
    assert db.records(f"SELECT * FROM lake=>{ns}.t") == [{"id": 1}]

    table.update_schema().add_column("note", StringType()).commit()
    assert db.records(f"SELECT * FROM lake=>{ns}.t") == [{"id": 1, "note": None}]


def test_a_widened_column_reads_older_files(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"n": pa.array([1], pa.int32())}))
    table.update_schema().update_column("n", LongType()).commit()
    table.append(pa.table({"n": [2**40]}))

    assert db.column(f"SELECT n FROM lake=>{ns}.t ORDER BY n") == [1, 2**40]


def test_an_orc_data_file_is_refused_by_name(db, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    foreign_files.append_orc(table, pa.table({"id": [2]}))

    failure = db.failure(f"SELECT id FROM lake=>{ns}.t")

    assert failure.code == "INVALID_ARGUMENT"
    assert "orc" in failure.message.lower()


def test_a_storage_reaches_only_the_locations_under_its_url(db, lake, ns, name):
    inside = lake.write_table(f"{ns}.sales", pa.table({"id": [1]}))
    outside = lake.write_table(f"{ns}.sales_old", pa.table({"id": [2]}))
    assert outside.location().startswith(inside.location())
    storage = unique("storage")
    db.run(lake.storage_sql(storage, url=inside.location()), lake.catalog_sql(name, storage))

    assert db.column(f"SELECT id FROM {name}=>{ns}.sales") == [1]
    failure = db.failure(f"SELECT id FROM {name}=>{ns}.sales_old")
    assert failure.code == "PERMISSION_DENIED"
    assert outside.location() in failure.message
