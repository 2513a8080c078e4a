"""What does not fit in the memory limit spills and gives the same rows, or fails alone."""

import re

import duckdb
import psutil
import pyarrow as pa
import pytest

from support import answers, workloads
from support.client import Failure
from support.common import wait_until
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein

ROWS = 120_000
# Each is several times what one operator may hold of the limit.
TABLES = {
    "a": f"""SELECT n AS id, CASE WHEN n % 3 > 0 THEN n % 90000 END AS k, 1 AS one,
                    'a text too long to be inlined, ' || n AS t
             FROM generate_series(1, {ROWS}) s(n)""",
    "b": f"""SELECT n AS id, CASE WHEN n % 5 > 0 THEN (n * 7) % 150000 END AS k,
                    CASE WHEN n < 3 THEN 1 ELSE -n END AS one,
                    'a text too long to be inlined, ' || (n * 2) AS t
             FROM generate_series(1, {ROWS + 30_000}) s(n)""",
}
BOTH = "SELECT count(*), sum(a.id), sum(b.id), min(a.t), max(b.t) FROM a"
ONE = "SELECT count(*), sum(id), min(t) FROM {0} WHERE"

JOINS = {
    "inner": f"{BOTH} JOIN b ON a.k = b.k",
    "left": f"{BOTH} LEFT JOIN b ON a.k = b.k",
    "right": f"{BOTH} RIGHT JOIN b ON a.k = b.k",
    "full": f"{BOTH} FULL JOIN b ON a.k = b.k",
    "with a filter": f"{BOTH} JOIN b ON a.k = b.k AND (a.id + b.id) % 4 = 0",
    "text and computed keys": f"{BOTH} JOIN b ON a.t = b.t AND a.id = b.id * 2",
    "left semi": f"{ONE.format('a')} EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
    "right semi": f"{ONE.format('b')} t IN (SELECT t FROM a)",
    "left anti": f"{ONE.format('a')} NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
    "right anti": f"{ONE.format('b')} NOT EXISTS (SELECT 1 FROM a WHERE a.t = b.t)",
    "mark": f"{ONE.format('a')} id % 10 = 0 OR EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
    "not in": f"{ONE.format('a')} t NOT IN (SELECT t FROM b)",
    "not in, with a null": f"{ONE.format('a')} id NOT IN (SELECT k FROM b)",
    "nulls that match": f"{BOTH} JOIN b ON a.k IS NOT DISTINCT FROM nullif(b.id, 7)",
    "one key for all": f"{BOTH} JOIN b ON a.one = b.one",
    "grouped by the key": """SELECT count(*), sum(n), min(t) FROM (
        SELECT b.k, count(*) AS n, min(a.t) AS t FROM a JOIN b ON a.k = b.k GROUP BY b.k)""",
    "in the order of a side": """SELECT b.id, a.t FROM a JOIN (
        SELECT * FROM b ORDER BY id LIMIT 140000) b ON a.id = b.k ORDER BY b.id""",
    "with a limit": """SELECT count(*), min(t) < 'b' FROM (
        SELECT a.t FROM a JOIN b USING (k) LIMIT 20000)""",
}
OTHERS = {
    "sort": "SELECT t, id FROM b ORDER BY t",
    "sort with a large limit": "SELECT t, id FROM b ORDER BY t DESC LIMIT 140000",
    "aggregate": """SELECT count(*), sum(n), max(m) FROM (
        SELECT n % 250000, sum(n) AS n, max(n) AS m
        FROM generate_series(1, 400000) s(n) GROUP BY 1)""",
    "distinct": "SELECT count(DISTINCT n * 3 % 500000) FROM generate_series(1, 600000) s(n)",
}


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    home = tmp_path_factory.mktemp("skein")
    (home / "spill").mkdir()
    flags = ["--memory-limit", "16MiB", "--spill-dir", home / "spill"]
    with Skein(home, flags) as server:
        with server.connect() as db:
            db.run(*(f"CREATE TABLE {name} AS {rows}" for name, rows in TABLES.items()))
        yield server


@pytest.fixture
def db(cramped):
    with cramped.connect() as client:
        yield client
        client.wait_until_all_is_freed()
    spill = cramped.data_dir.parent / "spill"
    wait_until(lambda: not list(spill.glob("*/*/*")), "the spilled files are gone")


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect() as connection:
        for name, rows in TABLES.items():
            connection.execute(f"CREATE TABLE {name} AS {rows}")
        yield connection


def spills(db, sql, operator):
    lines = db.column(f"EXPLAIN ANALYZE {sql}")
    return any(re.match(rf"\s*{operator}.*spilled_bytes=", line) for line in lines)


@pytest.mark.parametrize("sql", JOINS.values(), ids=JOINS)
def test_a_join_that_does_not_fit_is_done_in_parts(db, duck, sql):
    assert db.rows(sql) == duck.execute(sql).fetchall()
    assert spills(db, sql, "HashJoin")


@pytest.mark.parametrize("sql", OTHERS.values(), ids=OTHERS)
def test_sorts_and_aggregates_spill(db, duck, sql):
    assert db.rows(sql) == duck.execute(sql).fetchall()
    assert spills(db, sql, "(Sort|Aggregate)")


@pytest.mark.parametrize("on", ["true", "a.id < few.n * 1000"], ids=["cross", "loop"])
def test_a_join_with_no_key_holds_a_part_at_a_time(db, duck, on):
    # So that the large side is the one that is held.
    db.run("SET disabled_rules = 'join_order'")
    few = "SELECT unnest([1, 2, 3]) AS n"
    sql = f"SELECT count(*), sum(a.id * few.n), max(a.t) FROM a JOIN ({few}) few ON {on}"

    assert db.rows(sql) == duck.execute(sql).fetchall()


def test_the_rows_of_a_with_query_that_is_read_twice_spill(db):
    drawn = "WITH w AS (SELECT random() AS r, t, t || '.' AS u FROM b)"
    sums = "SELECT count(*), min(r), max(t || u) FROM w"

    first, second = db.rows(f"{drawn} {sums} UNION ALL {sums}")

    assert first == second
    assert first[0] == ROWS + 30_000


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(n) FROM (SELECT t, count(*) OVER () + length(t) AS n FROM b)",
        "SELECT cardinality(array_agg(repeat(t, 5))) FROM b",
        "SELECT repeat('geese', 400000000)",
        "SELECT lpad(t, 1000000000) FROM a",
        "SELECT replace(repeat('a', 100000), 'a', repeat('b', 100000))",
        "SELECT array_repeat(1, 2000000000)",
        "SELECT array_repeat(range(100000), 20000)",
        "SELECT range(0, 2000000000)",
        "SELECT generate_series(TIMESTAMP '2000-01-01', TIMESTAMP '2020-01-01', INTERVAL '1 sec')",
    ],
)
def test_what_cannot_fit_fails_alone_and_names_the_limit(db, sql):
    failure = db.failure(sql)

    assert failure.code == "RESOURCE_EXHAUSTED"
    assert not failure.lacks("memory limit of 16.0 MB", "--memory-limit")
    assert db.value("SELECT count(*) FROM a WHERE k IS NULL") == ROWS // 3


def test_an_ingest_may_be_larger_than_the_limit_but_not_one_batch_of_it(db, name):
    rows = pa.table({"t": [f"{n:0100}" for n in range(300_000)]})

    failure = Failure.of_call(lambda: db.ingest(name, rows.slice(0, 157_000)))
    assert failure.code == "RESOURCE_EXHAUSTED"
    assert not failure.lacks("an uploaded batch", "--memory-limit")

    assert db.ingest(name, pa.Table.from_batches(rows.to_batches(8192))) == 300_000
    assert db.value(f"SELECT sum(t::BIGINT) FROM {name}") == sum(range(300_000))


def test_a_user_who_leaves_statements_prepared_harms_no_other(cramped, db):
    db.run("CREATE USER IF NOT EXISTS ada PASSWORD 'p'")
    sql = f"SELECT '{'geese' * 20_000}'"

    with FlightSql(cramped.url, "ada", "p") as ada:
        with pytest.raises(pa.ArrowException, match="a quarter of the memory limit"):
            [ada.prepare(sql) for _ in range(100)]
        assert db.value(sql) == "geese" * 20_000
        ada.close_session()


def test_what_is_spilled_has_a_limit_too(tmp_path):
    flags = ["--memory-limit", "16MiB", "--spill-limit", "1MiB"]
    with Skein(tmp_path, flags) as skein, skein.connect() as db:
        failure = db.failure("SELECT n FROM generate_series(1, 1000000000) s(n) ORDER BY -n")

    assert (failure.code, failure.lacks("--spill-limit")) == ("RESOURCE_EXHAUSTED", [])


def test_the_default_limit_is_a_share_of_the_machine(skein):
    with skein.connect() as db:
        assert 0 < db.counters()["memory_limit_bytes"] <= 0.6 * psutil.virtual_memory().total


def test_tpch_gives_the_right_answers_in_little_memory(tmp_path):
    workload = workloads.tpch(0.1)
    flags = ["--memory-limit", "48MiB", "--allow-path", workload.folder]
    with Skein(tmp_path, flags) as skein, skein.connect() as db, duckdb.connect() as oracle:
        for table, file in workload.files.items():
            db.run(f"CREATE EXTERNAL TABLE public.{table} STORED AS PARQUET LOCATION '{file}'")
            oracle.read_parquet(str(file)).create_view(table)

        for number, sql in workload.queries.items():
            right = oracle.sql(sql).to_arrow_table()
            assert answers.difference(db.arrow(sql), right) is None, f"Q{number}"


def test_the_table_of_a_join_is_counted_while_its_client_pauses(tmp_path):
    held = pa.table({"k": range(2000), "t": [f"{n:05000}" for n in range(2000)]})
    with (
        Skein(tmp_path) as server,
        server.connect() as db,
        FlightSql(server.url, "admin", ADMIN_PASSWORD) as wire,
    ):
        db.ingest("held", held)
        db.run("CREATE TABLE many AS SELECT n % 2000 AS k FROM generate_series(1, 200000) s(n)")
        rows = wire.stream("SELECT t FROM held JOIN many USING (k)")
        rows.read_chunk()

        assert db.counters()["reserved_memory_bytes"] >= held.nbytes
        rows.cancel()
