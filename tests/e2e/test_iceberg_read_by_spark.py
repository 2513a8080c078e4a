"""Spark, with Iceberg's reference library, reads and changes the tables that Skein wrote."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from support import oracle

ROWS = pa.Table.from_pylist(
    [
        *(
            {
                "id": n,
                "even": n % 2 == 0,
                "x": n / 4,
                "price": Decimal(n * 125) / 100,
                "word": f"gås number {n % 3} of a long flock",
                "raw": bytes([n % 256]),
                "due": date(1970, 1, 1) + timedelta(days=100 * n),
                "wall": datetime(1970, 1, 1) + timedelta(hours=7 * n),
                "seen": datetime(1970, 1, 1, tzinfo=UTC) + timedelta(minutes=50 * n),
                "nest": {"eggs": [n, None], "site": f"site {n % 2}"},
            }
            for n in range(-6, 6)
        ),
        {"id": 99},
    ]
)
# Spark prunes by the partition values and bounds that Skein wrote, so a wrong one loses rows.
CONDITIONS = """id = -5 OR price = -1.25 OR due = DATE '1970-04-11' OR x > 1
    OR wall = TIMESTAMP_NTZ '1969-12-31 10:00:00' OR seen = TIMESTAMP '1969-12-31 21:30:00'
    OR word IS NULL"""
MATCHING = [-5, -3, -2, -1, 1, 5, 99]


@pytest.fixture
def writer(disk_db, name, tmp_path):
    """A session with the temporary table `birds`, and the embedded catalog `name`."""
    disk_db.run(
        f"CREATE STORAGE {name}_files TYPE = LOCAL WITH (url = '{tmp_path.as_uri()}')",
        f"""CREATE ICEBERG CATALOG {name} STORAGE {name}_files
            WITH (uri = 'local:', writable = 'true')""",
        f"CREATE NAMESPACE {name}=>ns",
    )
    disk_db.ingest("birds", ROWS, temporary=True)
    return disk_db


@pytest.mark.parametrize(
    ("version", "layout"),
    [
        (2, ""),
        (3, ""),
        (2, "PARTITION BY (bucket(4, id), truncate(100, price), year(due), day(wall), hour(seen))"),
        (3, "PARTITION BY (even, word, price, due, wall, seen, nest.site)"),
    ],
    ids=["v2", "v3", "transforms", "identities"],
)
def test_spark_reads_what_was_created_and_appended(spark, writer, name, tmp_path, version, layout):
    writer.run(
        f"""CREATE TABLE {name}=>ns.t {layout} WITH ('format-version' = '{version}')
            AS SELECT * FROM birds WHERE id < 0""",
        f"INSERT INTO {name}=>ns.t SELECT * FROM birds WHERE id >= 0",
    )
    metadata = max(tmp_path.rglob("*.metadata.json"))
    view = spark.view(metadata)

    assert spark.records(f"SELECT * FROM {view} ORDER BY id") == ROWS.to_pylist()
    found = spark.arrow(f"SELECT id FROM {view} WHERE {CONDITIONS} ORDER BY id")
    assert found["id"].to_pylist() == MATCHING
    if version == 3:
        row_ids = spark.arrow(f"SELECT * FROM {spark.view(metadata, ['_row_id'])}")["_row_id"]
        assert sorted(row_ids.to_pylist()) == list(range(ROWS.num_rows))


def test_spark_and_skein_take_turns_at_one_table(spark, db, lake, ns, name):
    db.run(
        f"""CREATE ICEBERG CATALOG {name} STORAGE s3
            WITH (uri = '{lake.catalog_url}', writable = 'true')""",
        f"""CREATE TABLE {name}=>{ns}.t (id BIGINT NOT NULL, word TEXT) PARTITION BY (bucket(2, id))
            WITH ('write.delete.mode' = 'merge-on-read')""",
        f"INSERT INTO {name}=>{ns}.t SELECT n, 'first' FROM generate_series(1, 6) n",
    )
    spark.run(f"DELETE FROM lake.{ns}.t WHERE id IN (2, 3)")
    db.run(f"INSERT INTO {name}=>{ns}.t VALUES (2, 'second')")

    rows = spark.arrow(f"SELECT * FROM lake.{ns}.t ORDER BY id")

    assert rows["id"].to_pylist() == [1, 2, 4, 5, 6]
    oracle.check(db, f"lake=>{ns}.t", rows, "SELECT * FROM {t} ORDER BY id")
