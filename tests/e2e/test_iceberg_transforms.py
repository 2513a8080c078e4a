"""On tables that Spark wrote, a filter reads the files that hold a match, and no other."""

import pytest

from support import oracle
from support.plan import total

COLUMNS = """(id BIGINT, n INT, even BOOLEAN, price DECIMAL(9, 2), word STRING, raw BINARY,
    due DATE, wall TIMESTAMP_NTZ, seen TIMESTAMP, nest STRUCT<n: INT, egg: STRUCT<laid: DATE>>)"""
# Every column is around zero, or around the start of 1970, where rounding goes wrong.
ROWS = """INSERT INTO {t}
    SELECT id, id, id % 2 = 0, id * 0.25, word, binary(word), due, to_timestamp_ntz(seen), seen,
           struct(id, struct(due))
    FROM (SELECT id, date_add(DATE '1970-01-01', int(id) * 31) AS due,
                 timestamp_seconds(id * 3 * 3600) AS seen,
                 elt(int(pmod(id, 5)) + 1, 'gås', 'gåsling', 'goose', 'g', '') AS word
          FROM range(-14, 14))
    UNION ALL SELECT 99, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL"""
TIME_TRANSFORMS = ("year", "month", "day", "hour")
NO_BOUNDS = {"write.metadata.metrics.default": "none"}

BEFORE_1970 = [
    "wall = TIMESTAMP '1969-12-31 21:00:00'",
    "wall < TIMESTAMP '1969-12-31 00:00:00'",
    "wall <= TIMESTAMP '1969-12-31 00:00:00'",
    "wall > TIMESTAMP '1969-12-30 23:59:59.999999'",
    "wall >= TIMESTAMP '1969-12-31 00:00:00' AND wall < TIMESTAMP '1970-01-01 00:00:00'",
    "wall IS NULL",
]
CONDITIONS = {
    "even": ["even", "NOT even", "even = true", "even IS NULL"],
    "word": ["word = ''", "word <> 'g'", "word IN ('gås', 'swan')", "word > 'gz'"],
    "price": ["price = -0.25", "price > 2.99"],
    "due": ["due = DATE '1969-12-01'", "due < DATE '1969-01-01'"],
    "seen": ["seen = TIMESTAMPTZ '1970-01-01 06:00:00+09'"],
    "bucket(8, id)": ["id = -3", "id IN (1, 2, 99)", "id = 1 OR id = 13"],
    "bucket(8, n)": ["n = -3", "n = CAST(5 AS BIGINT)", "n IS NULL", "n > -20"],
    "bucket(8, price)": ["price = -1.5", "price = 2", "price = 0.250"],
    "bucket(8, word)": ["word = 'gås'", "word = ''"],
    "bucket(8, raw)": ["raw = CAST('goose' AS BYTEA)"],
    "bucket(8, due)": ["due = DATE '1969-12-01'"],
    "bucket(8, seen)": ["seen = TIMESTAMPTZ '1969-12-31 21:00:00+00'"],
    "truncate(5, n)": ["n = -1", "n = -5", "n < -5", "n <= -5", "n > 4", "n BETWEEN -6 AND 0"],
    "truncate(100, price)": ["price = -0.25", "price <= -1.25", "price >= 2"],
    "truncate(2, word)": ["word = 'gåsling'", "word = 'g'", "word >= 'gå'", "word < 'ga'"],
    "year(due)": ["due = DATE '1969-12-01'", "due < DATE '1969-01-01'", "due > DATE '1970-12-31'"],
    "month(due)": ["due = DATE '1969-12-01'", "due >= DATE '1969-11-01'"],
    "day(due)": ["due = DATE '1969-12-01'", "due < DATE '1969-12-01'"],
    "year(wall)": ["wall < TIMESTAMP '1970-01-01 00:00:00'"],
    "month(seen)": ["seen >= TIMESTAMPTZ '1970-01-01 00:00:00+00'"],
    "day(wall)": [*BEFORE_1970, "wall >= DATE '1970-01-02'"],
    "hour(wall)": BEFORE_1970,
    "nest.n": ["(nest).n = -3", "(nest).n > 11", "(nest).n IS NULL"],
    "bucket(8, nest.n)": ["(nest).n = -3"],
    "year(nest.egg.laid)": ["((nest).egg).laid < DATE '1970-01-01'"],
}


def files_read(db, table, condition):
    (scan,) = db.scans(f"SELECT id FROM {table.in_skein} WHERE {condition}")
    return int(scan.files.partition("/")[0])


def check_pruning(spark, db, table, conditions, term="", zone="UTC"):
    rows = spark.arrow(f"SELECT *, _file FROM {table.in_spark}")
    queries = [f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in conditions]
    oracle.check(db, table.in_skein, rows, *queries, zone=zone, pushdown=["on"])

    for condition in conditions:
        matches = oracle.answer(rows, f"SELECT id, _file FROM {{t}} WHERE {condition}", zone)
        needless = files_read(db, table, condition) - len({row["_file"] for row in matches})
        # Iceberg before 0.11 put such times one partition late, so every reader looks there too.
        before_1970 = term.startswith(TIME_TRANSFORMS) and any(row["id"] < 0 for row in matches)
        assert needless in ({0, 1} if before_1970 else {0}), condition


@pytest.mark.parametrize("term", CONDITIONS)
def test_partitions(spark, disk_db, spark_table, term):
    table = spark_table(COLUMNS, properties=NO_BOUNDS, partition_by=term)
    table.run(ROWS)

    check_pruning(spark, disk_db, table, CONDITIONS[term], term)


def test_column_bounds(spark, disk_db, spark_table):
    table = spark_table(COLUMNS, partition_by="truncate(4, id)")
    table.run(ROWS)
    conditions = ["n = -5", "n IN (-14, 13)", "n > 13", "n IS NULL", "n IS NOT NULL", "price < -3"]
    conditions += ["due > DATE '1970-06-01'", "(nest).n >= 8", "n < -12 OR price > 3"]

    check_pruning(spark, disk_db, table, [*conditions, *BEFORE_1970])


@pytest.mark.parametrize("term", ["day(seen)", "hour(seen)", "day(wall)"])
def test_a_session_at_utc_plus_9(spark, disk_db, spark_table, term):
    table = spark_table(COLUMNS, properties=NO_BOUNDS, partition_by=term)
    table.run(ROWS)
    column = term.partition("(")[2].removesuffix(")")
    comparisons = [
        "= '1970-01-01 06:00:00'",
        "< TIMESTAMP '1970-01-01 09:00:00'",
        ">= TIMESTAMP '1970-01-02 00:00:00'",
        "< DATE '1970-01-01'",
        "BETWEEN '1970-01-01' AND '1970-01-01 23:59:59'",
    ]
    conditions = [f"{column} {each}" for each in comparisons]

    check_pruning(spark, disk_db, table, conditions, term, "Asia/Tokyo")

    oracle.check(
        disk_db,
        table.in_skein,
        spark.arrow(f"SELECT * FROM {table.in_spark}"),
        f"SELECT id FROM {{t}} WHERE CAST({column} AS DATE) = DATE '1970-01-01' ORDER BY id",
        f"SELECT id FROM {{t}} WHERE {column} < TIMESTAMPTZ '1970-01-01 00:00:00+00' ORDER BY id",
        f"SELECT id FROM {{t}} WHERE date_trunc('day', {column}) = '1970-01-02' ORDER BY id",
        zone="Asia/Tokyo",
    )


def test_bounds_that_are_cut_short_or_leave_out_nan_lose_no_row(spark_table):
    table = spark_table("(id BIGINT, word STRING, x DOUBLE)", partition_by="truncate(2, id)")
    long = "a flock of wild geese"
    table.run(
        f"""INSERT INTO {{t}} VALUES (0, '{long} 1', 1), (1, '{long} 2', double('NaN')),
            (2, '{long} 3', double('NaN')), (4, NULL, 2), (5, '{"å" * 17}', NULL)"""
    )
    conditions = [f"word = '{long} 2'", f"word > '{long} 2'", f"word <> '{long[:16]}'"]
    conditions += [f"word >= '{'å' * 17}'", "x > 5", "x <> 1", "x = CAST('NaN' AS DOUBLE)"]

    queries = (f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in conditions)
    assert table.check(*queries, "SELECT min(word), max(word), max(x) FROM {t}") == [0, 1, 2, 4, 5]


def test_explain_analyze_counts_the_files_of_each_branch(disk_db, spark_table):
    table = spark_table("(id BIGINT)", partition_by="truncate(10, id)")
    table.run(*["INSERT INTO {t} SELECT id FROM range(50)"] * 2)
    branches = (f"SELECT id FROM {table.in_skein} WHERE {each}" for each in ("id = 5", "id >= 30"))

    plan = disk_db.column(f"EXPLAIN ANALYZE {' UNION ALL '.join(branches)}")

    counters = ("files_listed", "files_pruned", "files_read")
    scans = (line for line in plan if "Scan " in line)
    assert [[total([scan], name) for name in counters] for scan in scans] == [
        [10, 8, 2],
        [10, 6, 4],
    ]
