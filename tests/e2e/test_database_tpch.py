"""TPC-H gives DuckDB's answers, with its tables spread over three databases and Iceberg."""

import pytest

from support import answers, duck, tpch
from support.common import unique

SCALE = 0.1

# Each database has two tables that the queries join, so that it can be sent a join.
HOMES = {
    "orders": "pg",
    "lineitem": "pg",
    "part": "maria",
    "partsupp": "maria",
    "supplier": "lite",
    "nation": "lite",
    "customer": "iceberg",
    "region": "iceberg",
}


@pytest.fixture(scope="module")
def tables():
    return {table: tpch.generate(table, SCALE) for table in HOMES}


@pytest.fixture(scope="module")
def oracle(tables):
    with duck.connect("tpch") as connection:
        for table, rows in tables.items():
            connection.from_arrow(rows).create(table)
        yield connection


@pytest.fixture(scope="module")
def iceberg(module_db, lake):
    """The name of a catalog, and of an empty namespace in it."""
    name = unique("tpch")
    lake.catalog.create_namespace(name)
    module_db.run(lake.storage_sql(f"{name}_s3"), lake.catalog_sql(name, f"{name}_s3"))
    yield name
    module_db.run(f"DROP ICEBERG CATALOG {name}", f"DROP STORAGE {name}_s3")
    lake.drop_namespace(name)


@pytest.fixture(scope="module")
def spread(disk_skein, tables, pg, maria, lite, lake, iceberg):
    """A client for which each table's bare name is a view of it."""
    databases, schema = {"pg": pg, "maria": maria, "lite": lite}, unique("tpch")
    with disk_skein.connect() as db:
        db.run(f"CREATE SCHEMA {schema}", f"SET search_path = {schema}")
        for table, home in HOMES.items():
            if home == "iceberg":
                lake.write_table(f"{iceberg}.{table}", tables[table])
                source = f"{iceberg}=>{iceberg}.{table}"
            else:
                tpch.load(databases[home], table, tables[table])
                source = databases[home][table]
            db.run(f"CREATE VIEW {table} AS SELECT * FROM {source}")
        yield db
        db.run(f"DROP SCHEMA {schema} CASCADE")


@pytest.mark.parametrize("number", range(1, 23), ids="Q{}".format)
def test_the_answer_is_that_of_duckdb(spread, oracle, number):
    (sql,) = oracle.sql(f"SELECT query FROM tpch_queries() WHERE query_nr = {number}").fetchone()
    expected = oracle.sql(sql).fetchall()
    assert expected
    assert None not in expected[0]

    assert answers.exact_difference(spread.rows(sql), expected) is None
