"""One statement over Iceberg, Delta and DuckLake has the answer that DuckDB gets from them."""

import pytest

from support import duck
from support.delta import DeltaCatalog, DeltaFolder
from support.ducklake import DuckLake
from support.plan import total
from support.spark_table import SparkTable

REVENUE = """
    SELECT c.region, p.kind, count(*) AS orders, sum(o.units * p.price) AS revenue
    FROM {orders} o
    JOIN {customers} c ON c.id = o.customer
    JOIN {products} p ON p.id = o.product
    WHERE o.placed >= DATE '2024-03-01' AND c.region <> 'east'
    GROUP BY c.region, p.kind
    ORDER BY c.region, p.kind"""
ORPHANS = """
    SELECT o.id, c.region, p.kind
    FROM {orders} o
    LEFT JOIN {customers} c ON c.id = o.customer
    LEFT JOIN {products} p ON p.id = o.product
    WHERE c.id IS NULL OR p.id IS NULL
    ORDER BY o.id"""
UNSOLD = """
    SELECT id FROM {products}
    WHERE id NOT IN (SELECT product FROM {orders} WHERE customer IN (
        SELECT id FROM {customers} WHERE region IS NULL))
    ORDER BY id"""


@pytest.fixture
def orders(spark, disk_db, lake, ns, name):
    """Iceberg, on S3, with position and equality deletes."""
    table = SparkTable(
        spark,
        disk_db,
        "(id BIGINT, customer BIGINT, product INT, units INT, placed DATE)",
        rest_namespace=ns,
    )
    table.run(
        "ALTER TABLE {t} ADD PARTITION FIELD month(placed)",
        """INSERT INTO {t} SELECT id, id * 7 % 101, id * 3 % 41, id % 5 + 1,
           date_add(DATE '2024-01-01', int(id % 120)) FROM range(2000)""",
        "DELETE FROM {t} WHERE id % 13 = 0",
    )
    table.delete_equal(["customer"], "VALUES (5L), (6L)")
    assert set(table.delete_files()) == {"position", "equality"}
    disk_db.run(
        lake.storage_sql(f"{name}_s3"),
        lake.catalog_sql(name, f"{name}_s3"),
        f"ATTACH CATALOG {name} AS sales",
    )
    return table


@pytest.fixture
def customers(sail, disk_db, tmp_path):
    """Delta, on disk, with a deletion vector."""
    folder = DeltaFolder(tmp_path / "customers")
    table = sail.create(folder, "id BIGINT, region STRING", enableDeletionVectors="true")
    sail.run(
        f"""INSERT INTO {table} SELECT id,
            CASE id % 4 WHEN 0 THEN 'north' WHEN 1 THEN 'south' WHEN 2 THEN 'east' END
            FROM range(101)""",
        f"DELETE FROM {table} WHERE id % 10 = 1",
    )
    assert list(folder.path.rglob("deletion_vector_*"))
    catalog = DeltaCatalog.on_disk(disk_db, folder.path)
    catalog.register(folder.path, "people.customers")
    disk_db.run(f"ATTACH CATALOG {catalog} AS crm")
    return folder


@pytest.fixture
def ducks(postgres, s3, disk_db, tmp_path):
    """DuckLake, in PostgreSQL and on S3, with a delete file and inlined changes."""
    with DuckLake(tmp_path, postgres, s3) as ducks:
        ducks.run(
            """CREATE TABLE products AS SELECT range::INT AS id, 'kind ' || range % 3 AS kind,
               (range * 1.25)::DECIMAL(9, 2) AS price FROM range(60)""",
            "DELETE FROM products WHERE id % 4 = 3",
            "UPDATE products SET price = 99.99 WHERE id = 2",
        )
        assert any("delete" in file for file in s3.files())
        disk_db.run(f"ATTACH CATALOG {ducks.register(disk_db).name} AS stock")
        yield ducks


def test_a_join_of_all_three_formats(disk_db, lake, orders, customers, ducks):
    path = orders.in_spark.removeprefix("lake.")
    aliased = {
        "orders": f"sales.{path}",
        "customers": "crm.people.customers",
        "products": "stock.main.products",
    }
    duck.load(ducks.duckdb, "iceberg", "delta")
    in_duckdb = {
        "orders": f"iceberg_scan('{lake.catalog.load_table(path).metadata_location}')",
        "customers": str(customers),
        "products": "products",
    }

    for query in (REVENUE, ORPHANS, UNSOLD):
        expected = ducks.rows(query.format(**in_duckdb))
        assert expected
        for pushdown in ("off", "on"):
            disk_db.run(f"SET pushdown = {pushdown}")
            assert disk_db.rows(query.format(**aliased)) == expected

    plan = disk_db.column(f"EXPLAIN ANALYZE {REVENUE.format(**aliased)}")
    files = {
        table: [total([line], f"files_{what}") for what in ("listed", "pruned", "read")]
        for table in aliased
        for line in plan
        if "Scan " in line and f"{aliased[table].rpartition('.')[2]}:" in line
    }
    assert files["orders"] == [4, 2, 2]
    assert files["products"] == [1, 0, 1]
    written = len(list(customers.path.glob("*.parquet")))
    assert files["customers"] == [written, 0, written]
