"""A query gives the same rows on three workers as DuckDB does, or as one server does."""

import os
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.supervisor import variable
from support import answers, duck, tpch, workloads
from support.cluster import Cluster, in_parts, put_files
from support.common import unique
from support.stores import Store

ROWS = 600


@pytest.fixture(scope="module")
def oracle():
    with duck.connect() as oracle:
        oracle.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
        yield oracle


@pytest.fixture(scope="module")
def store(lake, cluster):
    with cluster.connect() as db:
        db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
    return Store.s3(os.environ[variable("s3")], "lake")


@pytest.fixture(scope="module")
def iceberg_tpch(lake, store):
    """Its namespace. pyiceberg writes each large table in six commits."""
    workload, namespace = workloads.tpch(0.02), unique("ns")
    lake.catalog.create_namespace(namespace)
    for name in workload.files:
        rows = tpch.generate(name, 0.02)
        first, *others = in_parts(rows, 6 if rows.num_rows > 1000 else 1)
        table = lake.write_table(f"{namespace}.{name}", first)
        for part in others:
            table.append(part)
    yield workload, namespace
    lake.drop_namespace(namespace)


def expected(oracle, workload, number):
    for table, file in workload.files.items():
        oracle.read_parquet(str(file)).create_view(table)
    return oracle.sql(workload.queries[number]).to_arrow_table()


@pytest.mark.parametrize("number", range(1, 23), ids="Q{}".format)
def test_tpch_on_iceberg(cluster, cluster_db, oracle, iceberg_tpch, number):
    workload, namespace = iceberg_tpch
    cluster_db.run(f"USE lake.{namespace}")

    with cluster.scanning() as scanned:
        rows = cluster_db.arrow(workload.queries[number])

    assert answers.difference(rows, expected(oracle, workload, number)) is None
    assert min(scanned) > 0


@pytest.fixture(scope="module")
def tpcds(cluster, store):
    workload = workloads.tpcds(0.05)
    with cluster.connect() as db:
        db.run("CREATE SCHEMA tpcds")
        for name, file in workload.files.items():
            rows = pa.parquet.read_table(file)
            files = put_files(store, name, rows, 3 if rows.num_rows > 1000 else 1)
            db.run(f"CREATE EXTERNAL TABLE tpcds.{name} STORED AS PARQUET LOCATION {files}")
    return workload


@pytest.mark.parametrize("number", range(1, 100), ids="Q{}".format)
def test_tpcds_on_files(cluster_db, oracle, tpcds, number):
    cluster_db.run("SET search_path = tpcds")

    rows = cluster_db.arrow(tpcds.queries[number])

    assert answers.difference(rows, expected(oracle, tpcds, number)) is None


@pytest.fixture(scope="module")
def zoo(cluster, store):
    """The table `zoo`, in six files."""
    start = datetime(2024, 3, 29, 21, tzinfo=UTC)
    rows = [
        {
            "id": n,
            "k": n % 7 if n % 11 else None,
            "x": (n - 300) / 4,
            "d": Decimal(n * 37 - 9000) / 100,
            "s": f"goose {n % 13} of a skein {n % 5}" if n % 17 else None,
            "j": f'{{"a": {{"b": {n}}}, "c": "w{n % 3}"}}',
            "at": start + timedelta(hours=n),
            "day": date(2024, 1, 1) + timedelta(days=n),
            "p": {"u": n % 3, "v": None if n % 4 else "v"} if n % 9 else None,
            "l": list(range(n % 4)),
        }
        for n in range(ROWS)
    ]
    files = put_files(store, "zoo", pa.Table.from_pylist(rows))
    with cluster.connect() as db:
        db.run(f"CREATE EXTERNAL TABLE public.zoo STORED AS PARQUET LOCATION {files}")
    return files


def on_one_server(db, sql):
    db.run("SET distributed = off")
    rows = db.arrow(sql)
    db.run("SET distributed = always")
    return rows


def on_workers(db, sql):
    """The lines of the operators that they ran."""
    return "\n".join(db.column(f"EXPLAIN ANALYZE {sql}")).partition(" Stage ")[2]


@pytest.mark.parametrize(
    "expression",
    [
        "-id * 2 + k - id / 7 % 3",
        "d * d - d / 7 + d % 3",
        "x / 3 = -0.0 OR x IN (0.0, 1.25)",
        "CAST(x AS INT) + CAST(d AS BIGINT) + TRY_CAST(s AS INT)",
        "CAST(at AS TEXT) || CAST(CAST(at AS DATE) AS TEXT) || CAST(j AS JSON)",
        "date_trunc('day', at) + INTERVAL '1 day'",
        "to_char(at, '%H') || date_part('hour', at) || (at AT TIME ZONE 'Asia/Tokyo')",
        "at < now() AND current_user = 'admin' AND day > DATE '2024-06-01'",
        "s LIKE '%1%of%2' OR s LIKE '%goose%1%3%' OR s ILIKE 'GOOSE 2%' OR s ~ '5 of'",
        "s SIMILAR TO 'goose (1|2)%' || substr(s, 99)",
        "(j -> 'a' ->> 'b') || (j ->> 'c')",
        "(p).u + octet_length((p).v)",
        "p < {u: 1, v: 'w'}",
        "CASE WHEN k > 3 THEN upper(s) WHEN k IS NULL THEN repeat('x', id % 3) END",
        "coalesce(k, -1) IN (1, 2, -1) AND NOT nullif(k, 2) IS NOT NULL",
        "hex(convert_to(s, 'UTF8')) || md5(s) || lpad(s, 30)",
        "array_length(l) + l[1]",
    ],
)
def test_an_expression_means_the_same_on_a_worker(cluster_db, zoo, expression):
    cluster_db.run("SET timezone = 'Europe/Oslo'")
    sql = f"SELECT id, {expression} AS it FROM zoo ORDER BY id"

    assert cluster_db.arrow(sql) == on_one_server(cluster_db, sql)
    assert " as it]" in on_workers(cluster_db, sql)


@pytest.mark.parametrize(
    "sql",
    [
        """SELECT k, sum(d), avg(x), min(s), max(p), max_by(s, id), count(DISTINCT s)
           FROM zoo GROUP BY k""",
        "SELECT k, count(*) FILTER (WHERE x > 0), median(id), bool_and(x < 70) FROM zoo GROUP BY k",
        "SELECT k, id % 2, sum(id), grouping(k) FROM zoo GROUP BY CUBE (k, id % 2)",
        "SELECT k, array_agg(id ORDER BY id), array_agg(id ORDER BY id DESC) FROM zoo GROUP BY k",
        "SELECT DISTINCT ON (k) k, id FROM zoo ORDER BY k, id DESC",
        """SELECT id, rank() OVER w, sum(d) OVER w
           FROM zoo WINDOW w AS (PARTITION BY k ORDER BY day)""",
        "SELECT id, sum(id) FILTER (WHERE x > 0) OVER (PARTITION BY k ORDER BY id) FROM zoo",
        "SELECT id, lag(s) IGNORE NULLS OVER (PARTITION BY k ORDER BY id) FROM zoo",
        "SELECT id, sum(id) OVER (ORDER BY id), sum(id) OVER (ORDER BY id DESC) FROM zoo",
        "SELECT id, row_number() OVER (PARTITION BY k ORDER BY id) FROM zoo WHERE k = 3",
        "SELECT id, count(*) OVER (PARTITION BY date_trunc('day', at)) FROM zoo",
        "SELECT id, unnest(l) FROM zoo",
        """SELECT id FROM zoo WHERE x > (SELECT avg(x) FROM zoo) AND k NOT IN (SELECT k
           FROM zoo WHERE k < 3)""",
        """SELECT a.id, b.one FROM zoo a LEFT JOIN (SELECT id, 1 AS one
           FROM zoo WHERE k = 2) b USING (id)""",
        "SELECT a.id, b.id FROM zoo a FULL JOIN zoo b ON a.id = b.id + 590 AND a.k < b.k",
        "SELECT id, w FROM zoo JOIN (VALUES (1, 'one'), (2, 'two')) v(k, w) USING (k)",
        "SELECT k FROM zoo UNION ALL SELECT count(*) FROM zoo WHERE x > 0 UNION ALL SELECT -1",
        "SELECT k FROM zoo EXCEPT ALL SELECT id FROM zoo",
        """WITH c AS (SELECT k, sum(id) AS t FROM zoo GROUP BY k) SELECT a.k, b.k
           FROM c a, c b WHERE a.t < b.t""",
        """SELECT count(DISTINCT b.id), count(*) FROM zoo a, (SELECT id
           FROM zoo WHERE x <> 1 LIMIT 5) b WHERE a.id + b.id >= 0""",
    ],
)
def test_so_does_an_operator(cluster, cluster_db, zoo, sql):
    cluster_db.run("SET timezone = 'Europe/Oslo'")

    rows, right = cluster_db.rows(sql), on_one_server(cluster_db, sql)

    columns = (column.to_pylist() for column in right.columns)
    assert sorted(rows, key=repr) == sorted(zip(*columns, strict=True), key=repr)


@pytest.mark.parametrize(
    ("sql", "right", "operator"),
    [
        ("SELECT id FROM zoo ORDER BY x DESC LIMIT 3 OFFSET 1", [598, 597, 596], "TopK"),
        ("SELECT max(id) FROM zoo WHERE k = 3", [598], "mode=Partial"),
        (
            "SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY s ORDER BY id) r FROM zoo) t",
            [36],
            "Window",
        ),
    ],
)
def test_workers_send_only_what_is_needed(cluster_db, zoo, sql, right, operator):
    assert cluster_db.column(sql) == right
    assert operator in on_workers(cluster_db, sql)


def test_the_order_of_a_subquery_is_kept_under_what_stays_here(cluster_db, zoo):
    sql = "SELECT id + (SELECT min(id) FROM zoo) FROM (SELECT id FROM zoo ORDER BY x DESC) sorted"

    assert cluster_db.column(sql) == list(reversed(range(ROWS)))


def test_a_stable_order_keeps_only_plain_scans_here(cluster, cluster_db, zoo):
    cluster_db.run("SET stable_order = on")

    with cluster.scanning() as plain:
        assert cluster_db.column("SELECT id + 1 FROM zoo WHERE x > -99") == list(range(1, ROWS + 1))
    with cluster.scanning() as summed:
        assert cluster_db.value("SELECT sum(id) FROM zoo") == sum(range(ROWS))

    assert (sum(plain), sum(summed)) == (0, ROWS)


def test_an_error_on_a_worker_is_the_one_that_a_server_gives(cluster_db, zoo):
    for failing in ("1 / (id - 77)", "CAST(s AS INT)", "id * 9223372036854775807 + 0 * k"):
        sql = f"SELECT {failing} FROM zoo WHERE id = 77 OR id = 599 AND s = ''"
        there = cluster_db.failure("SET distributed = always", sql)

        assert there == cluster_db.failure("SET distributed = off", sql)


def test_explain_shows_the_stages_and_what_each_task_did(cluster, cluster_db, zoo):
    sql = "SELECT k, count(*) FROM zoo GROUP BY k ORDER BY k"

    planned, ran = (cluster_db.column(f"{it} {sql}") for it in ("EXPLAIN", "EXPLAIN ANALYZE"))

    for plan in planned, ran:
        assert plan[0].startswith("Distributed: workers=3")
        assert [it for it in plan if it.startswith("  Stage")] == [
            "  Stage 2: tasks=3",
            "  Stage 1: tasks=3",
        ]
    tasks = re.findall(r"worker=(\S+), rows_scanned=([1-9]\d*)", "\n".join(ran))
    assert dict(tasks) == {worker.url: str(ROWS // 3) for worker in cluster.workers}
    assert re.search(rf"Scan .*output_rows={ROWS}\b.*files_read=6\b", ran[-1])
    assert not [line for line in planned if "metrics=" in line]


def test_only_large_queries_leave_unless_told_to(tmp_path, lake, iceberg_tpch):
    with (
        Cluster(tmp_path, ["--distributed-min-rows", "100000"], size=1) as cluster,
        cluster.coordinator.connect() as db,
    ):
        db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
        db.run(f"USE lake.{iceberg_tpch[1]}")
        # Of 30,000 rows, and of about 120,000.
        small = "SELECT count(DISTINCT o_orderkey) FROM orders"
        large = "SELECT count(DISTINCT l_orderkey) FROM lineitem"

        def leaves(setting, sql):
            db.run(f"SET distributed = {setting}")
            with cluster.scanning() as scanned:
                assert db.value(sql) == 30_000
            return scanned != [0]

        assert db.value("SHOW distributed") == "auto"
        assert [leaves("auto", small), leaves("auto", large)] == [False, True]
        assert [leaves("always", small), leaves("off", large)] == [True, False]
        assert not db.failure("SET distributed = often").lacks("auto, always or off")
