"""The 99 queries of TPC-DS give DuckDB's answers. The benchmark checks them on more rows."""

import pytest

from support import answers, duck, workloads
from support.skein import Skein

SCALE = 0.05


@pytest.fixture(scope="module")
def workload():
    return workloads.tpcds(SCALE)


@pytest.fixture(scope="module")
def engines(tmp_path_factory, workload):
    with (
        Skein(tmp_path_factory.mktemp("skein"), ["--allow-path", workload.folder]) as skein,
        skein.connect() as db,
        duck.connect() as oracle,
    ):
        # As in PostgreSQL, and so in Skein.
        oracle.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
        for table, file in workload.files.items():
            db.run(f"CREATE EXTERNAL TABLE public.{table} STORED AS PARQUET LOCATION '{file}'")
            oracle.read_parquet(str(file)).create_view(table)
        yield db, oracle


@pytest.mark.parametrize("number", range(1, 100), ids="Q{}".format)
def test_the_answer_is_that_of_duckdb(engines, workload, number):
    (db, oracle), sql = engines, workload.queries[number]

    assert answers.difference(db.arrow(sql), oracle.sql(sql).to_arrow_table()) is None
