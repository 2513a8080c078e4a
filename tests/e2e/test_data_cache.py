"""Columns that come from the cache are those of the file, and the cache keeps to its limits."""

import os
import random
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.plan import total
from support.skein import Skein

ROWS, GROUP_ROWS = 25_000, 10_000
GROUPS = -(-ROWS // GROUP_ROWS)
MIB = 1 << 20


def rows_of(seed):
    """Numbers that need each width when packed, and some that cannot be."""
    rng = random.Random(seed)

    def column(kind, value):
        return pa.array([None if rng.random() < 0.1 else value() for _ in range(ROWS)], kind)

    def between(kind, least, greatest):
        return column(kind, lambda: rng.choice((least, greatest, rng.randint(least, greatest))))

    long = Decimal(10**37)
    return pa.table(
        {
            "id": pa.array(range(ROWS), pa.int64()),
            **{f"bits{n}": between(pa.int64(), -(2**n) + 1, 0) for n in (8, 9, 16, 17, 32, 33)},
            "all32": between(pa.int32(), -(2**31), 2**31 - 1),
            "all64": between(pa.int64(), -(2**63), 2**63 - 1),
            "price": column(pa.decimal128(9, 2), lambda: Decimal(rng.randint(-999, 999)) / 100),
            "span": column(pa.decimal128(20, 0), lambda: rng.choice((2**63, -(2**63) + 1))),
            "long": column(pa.decimal128(38, 0), lambda: rng.choice((long, long.copy_negate()))),
            "day": column(pa.date32(), lambda: date(1969, 1, 1) + timedelta(rng.randrange(999))),
            "moment": column(
                pa.timestamp("us", "UTC"), lambda: datetime.fromtimestamp(rng.random(), UTC)
            ),
            "few": column(pa.string(), lambda: rng.choice(("", "é", "more than twelve bytes"))),
            "many": column(pa.string(), lambda: f"text number {rng.random()}"),
            "ratio": column(pa.float64(), rng.random),
            "list": column(pa.list_(pa.int64()), lambda: [1, None][: rng.randint(0, 2)]),
            "pair": column(
                pa.struct({"a": pa.int64(), "b": pa.string()}),
                lambda: {"a": rng.randint(0, 9), "b": "b"},
            ),
        }
    )


def write(file, rows, age=60, **options):
    """A file that has only just been written is not cached."""
    parquet.write_table(rows, file, row_group_size=GROUP_ROWS, **options)
    os.utime(file, (time.time() - age,) * 2)
    return f"'{file}'"


def chunks_cached(db, sql):
    return total(db.column(f"EXPLAIN ANALYZE {sql}"), "chunks_cached")


def warm(db, sql):
    db.run(sql, sql)


@pytest.fixture(scope="module")
def rows():
    return rows_of(1)


@pytest.fixture
def table(tmp_path, rows):
    return write(tmp_path / "t.parquet", rows)


def test_a_column_is_kept_the_second_time_that_it_is_read(disk_db, table):
    sql = f"SELECT sum(id), max(few) FROM {table}"

    assert [chunks_cached(disk_db, sql) for _ in range(3)] == [0, 0, 2 * GROUPS]
    assert total(disk_db.column(f"EXPLAIN ANALYZE {sql}"), "bytes_fetched") == 0


def test_every_type_comes_back_as_it_was(disk_db, table, rows):
    sql = f"SELECT * FROM {table} ORDER BY id"
    warm(disk_db, sql)

    assert disk_db.arrow(sql).to_pylist() == rows.to_pylist()
    assert chunks_cached(disk_db, sql) == GROUPS * rows.num_columns


def test_cached_columns_line_up_with_others(disk_db, tmp_path, rows):
    table = write(tmp_path / "t.parquet", rows, write_page_index=True, max_rows_per_page=500)
    warm(disk_db, f"SELECT id, few, pair.a FROM {table} WHERE id >= {GROUP_ROWS}")
    sql = f"SELECT id, few, many, pair FROM {table} WHERE id BETWEEN 9990 AND 19000 ORDER BY id"
    expected = rows.select(["id", "few", "many", "pair"]).slice(9990, 9011).to_pylist()

    for _ in range(3):
        assert disk_db.arrow(sql).to_pylist() == expected
    assert chunks_cached(disk_db, sql) == 4


@pytest.mark.parametrize("columns", ["id", "id, pair"])
def test_a_column_of_which_pages_were_skipped_is_kept_whole_or_not_at_all(
    disk_db, tmp_path, rows, columns
):
    table = write(tmp_path / "t.parquet", rows, write_page_index=True, max_rows_per_page=500)
    warm(disk_db, f"SELECT {columns} FROM {table} WHERE id = 700")
    assert chunks_cached(disk_db, f"SELECT sum(id) FROM {table} WHERE id > 0") == 0

    for condition in ("id < 8192", "id < 100 OR id BETWEEN 9000 AND 9999", "id > 600"):
        warm(disk_db, f"SELECT {columns} FROM {table} WHERE {condition}")

    assert disk_db.value(f"SELECT sum(id) FROM {table}") == sum(range(ROWS))


@pytest.mark.parametrize("age", [0, 60])
def test_a_file_that_is_written_over_is_read_afresh(disk_db, tmp_path, age):
    file, sizes = tmp_path / "t.parquet", set()
    for value in (1, 2, 3):
        table = write(file, pa.table({"v": [value] * 100}), age)
        sizes.add(file.stat().st_size)
        assert [disk_db.value(f"SELECT sum(v) FROM {table}") for _ in range(3)] == [100 * value] * 3
    assert len(sizes) == 1


def test_rows_deleted_after_they_were_cached_are_gone(db, name):
    db.run(f"CREATE TABLE {name} AS SELECT n FROM generate_series(1, 20000) n")
    sql = f"SELECT sum(n) FROM {name}"
    warm(db, sql)
    assert chunks_cached(db, sql) > 0

    db.run(f"DELETE FROM {name} WHERE n = 7")

    assert [db.value(sql) for _ in range(3)] == [sum(range(20_001)) - 7] * 3


def test_what_is_cached_is_not_read_through_a_storage_that_lacks_the_key(db, lake, ns, name):
    lake.write_table(f"{ns}.t", pa.table({"v": [1, 2, 3]}))
    sql = f"SELECT sum(v) FROM {{}}=>{ns}.t"
    warm(db, sql.format("lake"))
    assert chunks_cached(db, sql.format("lake")) == 1

    db.run(lake.storage_sql(name, secret_access_key="wrong"), lake.catalog_sql(name, name))
    try:
        assert db.failure(sql.format(name)).code == "PERMISSION_DENIED"
    finally:
        db.run(f"DROP ICEBERG CATALOG {name}", f"DROP STORAGE {name}")


@pytest.mark.parametrize(("size", "most"), [("0", 0), ("300KiB", 300 << 10)])
def test_it_holds_no_more_than_its_size(tmp_path_factory, tmp_path, table, rows, size, most):
    flags = ["--allow-path", tmp_path, "--data-cache-size", size]
    with Skein(tmp_path_factory.mktemp("skein"), flags) as skein, skein.connect() as db:
        for _ in range(3):
            assert db.arrow(f"SELECT * FROM {table} ORDER BY id").to_pylist() == rows.to_pylist()

        assert most // 4 <= db.counters()["data_cache_bytes"] <= most


def test_it_gives_way_to_a_statement_that_needs_the_memory(tmp_path_factory, tmp_path):
    rng = random.Random(1)
    table = write(tmp_path / "t.parquet", pa.table({"v": [rng.random() for _ in range(1_500_000)]}))
    flags = ["--allow-path", tmp_path, "--memory-limit", "32MiB"]
    with Skein(tmp_path_factory.mktemp("skein"), flags) as skein, skein.connect() as db:
        warm(db, f"SELECT max(v) FROM {table}")
        before = db.counters()["data_cache_bytes"]
        assert before > 11 * MIB

        # The array takes 24 MB.
        assert (
            db.value("SELECT cardinality(array_agg(n)) FROM generate_series(1, 3000000) n") == 3e6
        )

        assert db.counters()["data_cache_bytes"] <= 32 * MIB - 24_000_000 < before
