"""Skipping a Delta table's files never changes an answer."""

import json
import math
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from support import oracle
from support.delta import DeltaFolder
from support.plan import total


def write_files(delta, *files, **options):
    """One file for each table or dict. Returns all the rows."""
    tables = [pa.table(rows) for rows in files]
    for rows in tables:
        delta.append(rows, **options)
    return pa.concat_tables(tables)


def check(db, delta, rows, condition, files, zone="UTC"):
    query = f"SELECT id FROM {{t}} WHERE {condition} ORDER BY id"
    count = f"SELECT count(*) FROM {{t}} WHERE {condition}"
    oracle.check(db, str(delta), rows, query, count, zone=zone)
    assert [scan.files for scan in db.scans(query.replace("{t}", str(delta)))] == [files], condition


def edit_statistics(delta, version, kind, **values):
    def change(add):
        statistics = json.loads(add["stats"])
        statistics[kind].update(values)
        add["stats"] = json.dumps(statistics)

    delta.edit(version, "add", change)


@pytest.fixture(scope="module", params=["commits", "checkpoint"])
def orders(request, tmp_path_factory):
    """Four files, of ten ids each."""
    delta = DeltaFolder(tmp_path_factory.mktemp("orders"))
    rows = pa.table(
        {
            "id": range(40),
            "region": [["east", "west", "north", None][n // 10] for n in range(40)],
            "day": [date(1969, 12, 30) + timedelta(n // 10) for n in range(40)],
            "name": [f"{'abcd'[n // 10]}{n}" for n in range(40)],
            "price": pa.array([Decimal(n) / 4 for n in range(40)], pa.decimal128(6, 2)),
            "note": [None if n < 15 else "x" for n in range(40)],
            "s": [None if n >= 30 else {"n": n} for n in range(40)],
        }
    )
    delta.append(rows, partition_by=["region", "day"])
    if request.param == "checkpoint":
        delta.open().create_checkpoint()
    return delta, rows


@pytest.mark.parametrize(
    ("condition", "files"),
    [
        ("region = 'east'", 1),
        ("region <> 'east'", 2),
        ("region IS NULL", 1),
        ("region IN ('east', 'west', 'south', 'up')", 2),
        ("region NOT IN ('east', 'west', 'south', 'up')", 1),
        ("region LIKE '%st'", 2),
        ("day < DATE '1970-01-01'", 2),
        ("extract(year FROM day) = 1970 AND region IS NOT NULL", 1),
        ("region = 'east' OR id = 39", 2),
        ("id = 10", 1),
        ("id > 9 AND id < 20", 1),
        ("id >= 40", 0),
        ("id + 1 = 10", 4),
        ("name = 'b12'", 1),
        ("name < 'b'", 1),
        ("price > 7.25", 1),
        ("note IS NULL", 2),
        ("note IS NOT NULL", 3),
        ("(s).n = 25", 1),
        ("(s).n IS NULL", 1),
    ],
)
def test_conditions(disk_db, orders, condition, files):
    check(disk_db, *orders, condition, f"{files}/4")


def test_explain_analyze_counts_the_files(disk_db, orders):
    plan = disk_db.column(f"EXPLAIN ANALYZE SELECT * FROM {orders[0]} WHERE id < 15")

    assert [total(plan, f"files_{it}") for it in ("listed", "pruned", "read")] == [4, 2, 2]


def test_a_pruned_file_is_not_opened_and_a_count_opens_none(disk_db, delta):
    delta.append({"id": [1, 2, 3], "p": ["a", "b", "b"]}, partition_by=["p"])
    (file,) = delta.path.glob("p=b/*.parquet")
    file.unlink()

    assert disk_db.column(f"SELECT id FROM {delta} WHERE id < 2") == [1]
    assert disk_db.value(f"SELECT count(*) FROM {delta} WHERE p = 'b'") == 2
    assert not disk_db.failure(f"SELECT id FROM {delta}").lacks(file.name)


@pytest.mark.parametrize("year", [2024, 1960])
@pytest.mark.parametrize("zone", [UTC, None])
def test_timestamp_statistics_are_cut_to_milliseconds(disk_db, delta, year, zone):
    times = [datetime(year, 1, day, 0, 0, 0, 123999, zone) for day in (1, 2)]
    rows = write_files(delta, *({"id": [n], "at_time": [time]} for n, time in enumerate(times)))
    cut = f"{year}-01-02T00:00:00.123{'Z' if zone else ''}"
    for kind in ("minValues", "maxValues"):
        edit_statistics(delta, 1, kind, at_time=cut)

    for condition in ("> '{}.1235'", "= '{}.123999'", ">= '{}.123999'"):
        check(disk_db, delta, rows, "at_time " + condition.format(f"{year}-01-02 00:00:00"), "1/2")
    check(disk_db, delta, rows, f"at_time <> '{year}-01-02 00:00:00.123'", "2/2")


@pytest.mark.parametrize("partition_by", [[], ["at_time"]])
def test_a_session_at_utc_plus_9(disk_db, delta, partition_by):
    times = [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (14, 15, 23)]
    files = ({"id": [n], "at_time": [time]} for n, time in enumerate(times))
    rows = write_files(delta, *files, partition_by=partition_by)

    check(disk_db, delta, rows, "at_time >= '2024-01-02 00:00:00'", "2/3", "Asia/Tokyo")
    check(disk_db, delta, rows, "at_time < TIMESTAMP '2024-01-02 00:00'", "1/3", "Asia/Tokyo")
    by_date = "SELECT id FROM {t} WHERE CAST(at_time AS DATE) = DATE '2024-01-02' ORDER BY id"
    oracle.check(disk_db, str(delta), rows, by_date, zone="Asia/Tokyo")


@pytest.mark.parametrize("tie_breaker", ["", "\ufffd"])
def test_a_maximum_that_is_only_a_prefix(disk_db, delta, tie_breaker):
    prefix = "m" * 32
    rows = write_files(delta, {"id": [1], "s": ["a"]}, {"id": [2], "s": [f"{prefix}🪿"]})
    edit_statistics(delta, 1, "minValues", s=prefix)
    edit_statistics(delta, 1, "maxValues", s=prefix + tie_breaker)

    check(disk_db, delta, rows, f"s = '{prefix}🪿'", "1/2")
    check(disk_db, delta, rows, f"s > '{prefix}z'", "1/2")
    check(disk_db, delta, rows, f"s <> '{prefix}'", "2/2")
    check(disk_db, delta, rows, "s > 'n'", "0/2")


def test_bounds_leave_out_nan(disk_db, delta):
    rows = write_files(delta, {"id": [1, 2], "x": [1.0, math.nan]}, {"id": [3], "x": [9.0]})

    check(disk_db, delta, rows, "x > 5", "2/2")
    check(disk_db, delta, rows, "x <> 1", "2/2")
    check(disk_db, delta, rows, "x = CAST('NaN' AS DOUBLE PRECISION)", "2/2")
    check(disk_db, delta, rows, "x = 9", "1/2")


def test_decimal_bounds_that_were_written_as_doubles(disk_db, delta):
    values = [Decimal("1234567890123.456789"), Decimal("-9876543210987.654321"), Decimal(1)]
    files = ({"id": [n], "d": pa.array([it], pa.decimal128(30, 6))} for n, it in enumerate(values))
    rows = write_files(delta, *files)

    for value in values:
        check(disk_db, delta, rows, f"d = {value}", "1/3")


@pytest.mark.parametrize(
    "statistics",
    [None, "", "{", "{}", '{"numRecords": 2}', '{"numRecords": 2, "maxValues": {"id": "high"}}'],
)
def test_missing_or_damaged_statistics_prove_nothing(disk_db, delta, statistics):
    rows = write_files(delta, {"id": [1, None]}, {"id": [5, 6]})
    delta.edit(0, "add", lambda add: add.update(stats=statistics))

    check(disk_db, delta, rows, "id = 1", "1/2")
    check(disk_db, delta, rows, "id IS NULL", "1/2")
    assert disk_db.value(f"SELECT count(*) FROM {delta}") == 4


def test_random_conditions(disk_db, delta):
    chance = random.Random(7)
    values = {
        "n": [None, -1, 0, 1, 2**40],
        "t": [None, "a", "ab", "b", "é", "a" * 80],
        "p": [None, -1, 0, 1],
        "b": [None, True, False],
    }
    schema = pa.schema({"id": pa.int64()} | {c: pa.array(it).type for c, it in values.items()})

    def row(number):
        return {"id": number} | {column: chance.choice(its) for column, its in values.items()}

    def condition(depth):
        if depth:
            joined = f" {chance.choice(['AND', 'OR'])} ".join(condition(depth - 1) for _ in "lr")
            return f"{chance.choice(['', 'NOT '])}({joined})"
        column = chance.choice(list(values))
        value = chance.choice(values[column])
        if value is None:
            return f"{column} IS NULL"
        return f"{column} {chance.choice(['=', '<>', '<', '<=', '>', '>='])} {value!r}"

    files = (pa.Table.from_pylist([row(5 * f + n) for n in range(5)], schema) for f in range(6))
    rows = write_files(delta, *files, partition_by=["p", "b"])
    queries = (f"SELECT id FROM {{t}} WHERE {condition(n % 3)} ORDER BY id" for n in range(24))
    oracle.check(disk_db, str(delta), rows, *queries)
