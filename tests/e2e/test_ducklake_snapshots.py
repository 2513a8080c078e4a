"""Deletes, inlining, evolution and upkeep, with each snapshot read after all that followed it."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from support.client import Failure
from support.common import wait_until
from support.ducklake import DuckLake

FLUSH = "CALL ducklake_flush_inlined_data('lake')"
MERGE = "CALL ducklake_merge_adjacent_files('lake')"
REWRITE = "CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.01)"
CLEAN = "CALL ducklake_cleanup_old_files('lake', cleanup_all => true)"


def play(lake, *statements):
    """Returns what DuckDB saw in table `t` after each, by snapshot."""
    seen = {}
    for sql in statements:
        lake.run(sql)
        seen[lake.snapshot()] = lake.arrow("FROM t ORDER BY 1")
    return seen


def assert_all_snapshots(db, lake, seen):
    tables = {f"{lake['t']} AT (SNAPSHOT => {snapshot})": rows for snapshot, rows in seen.items()}
    tables[lake["t"]] = seen[max(seen)]
    for table, rows in tables.items():
        expected = rows.to_pylist(maps_as_pydicts="strict")
        assert db.records(f"SELECT * FROM {table} ORDER BY 1") == expected, table
    # These are answered from the metadata.
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
    assert db.rows(f"SELECT {counts}") == [tuple(rows.num_rows for rows in tables.values())]


def numbers(start, stop):
    return f"SELECT range::INT AS id, 'n' || range AS name FROM range({start}, {stop})"


def test_deletes_of_every_kind_before_and_after_upkeep(disk_db, ducks):
    seen = play(
        ducks,
        f"CREATE TABLE t AS {numbers(0, 100)}",
        "DELETE FROM t WHERE id = 1",
        "DELETE FROM t WHERE id BETWEEN 20 AND 40",
        "DELETE FROM t WHERE id BETWEEN 60 AND 80",
        f"INSERT INTO t {numbers(100, 105)}",
        "UPDATE t SET name = 'changed' WHERE id IN (2, 101)",
        "DELETE FROM t WHERE id IN (3, 102)",
        f"INSERT INTO t {numbers(200, 220)}",
        f"INSERT INTO t {numbers(220, 240)}",
        f"INSERT INTO t {numbers(300, 320)}",
        "DELETE FROM t WHERE id >= 300",
    )
    assert_all_snapshots(disk_db, ducks, seen)
    seen |= play(ducks, FLUSH, MERGE, "DELETE FROM t WHERE id % 7 = 0", REWRITE, CLEAN)
    assert_all_snapshots(disk_db, ducks, seen)


def test_a_random_history_of_a_partitioned_table(disk_db, ducks):
    chance, statements = random.Random(ducks.postgres is None), []
    for step in range(1, 15):
        modulus = chance.choice([2, 5, 29])
        some = f"id % {modulus} = {chance.randrange(modulus)}"
        insert = f"INSERT INTO t {numbers(100 * step, 100 * step + chance.choice([3, 8, 40]))}"
        changes = [f"DELETE FROM t WHERE {some}", f"UPDATE t SET name = 's{step}' WHERE {some}"]
        statements.append(chance.choice([insert, insert, *changes, FLUSH, MERGE]))
    ducks.run(
        f"CREATE TABLE t AS {numbers(0, 0)}", "ALTER TABLE t SET PARTITIONED BY (bucket(2, id))"
    )
    seen = play(ducks, f"INSERT INTO t {numbers(0, 50)}", *statements, FLUSH, MERGE, CLEAN)
    assert_all_snapshots(disk_db, ducks, seen)


def test_deletes_in_a_file_that_is_split_across_threads(disk_db, sqlite_ducks):
    sqlite_ducks.set_option("parquet_row_group_size", 20_000)
    sqlite_ducks.run(
        "CREATE TABLE t AS SELECT range AS id, md5(range::TEXT) AS hash FROM range(150_000)",
        "DELETE FROM t WHERE id % 3 = 0 OR id BETWEEN 39_000 AND 61_000",
        "DELETE FROM t WHERE id IN (1, 100_000, 149_999)",
    )
    (scan,) = disk_db.scans(f"SELECT * FROM {sqlite_ducks['t']}")
    assert scan.splits > 1
    sqlite_ducks.check(
        disk_db,
        "SELECT count(*), sum(id), max(hash) FROM {t}",
        "SELECT * FROM {t} WHERE id BETWEEN 99990 AND 100010 ORDER BY id",
        "SELECT count(*) FROM (SELECT id FROM {t} LIMIT 80000) some_rows",
    )


@pytest.mark.parametrize(
    "erased", [["DELETE FROM t WHERE id < 20"], ["DELETE FROM t WHERE id = 1", FLUSH]]
)
def test_deletion_vectors_and_the_snapshots_that_they_erase(disk_db, ducks, erased):
    ducks.set_option("write_deletion_vectors", "true")
    seen, lost = play(ducks, f"CREATE TABLE t AS {numbers(0, 100)}"), play(ducks, *erased)
    seen |= play(ducks, "DELETE FROM t WHERE id > 80")
    assert any(name.endswith(".puffin") for name in ducks.store.files())
    for later in ("DELETE FROM t WHERE id = 50", FLUSH):
        seen |= play(ducks, later)
        assert_all_snapshots(disk_db, ducks, seen)
        failure = disk_db.failure(f"SELECT * FROM {ducks['t']} AT (VERSION => {min(lost)})")
        assert not failure.lacks("deletion vectors", f"snapshot {min(lost)}")


def test_columns_change_at_any_depth_over_files_and_inlined_rows(disk_db, sqlite_ducks):
    ducks = sqlite_ducks
    row = """range::INT AS id, 'n' || range AS name, range::FLOAT / 10 AS ratio,
        if(range % 5 = 0, NULL, {'a': range::INT, 'b': {'c': 'x'}}) AS s,
        [{'e': range::INT}, NULL] AS l, map {range::INT: {'v': 1}} AS m"""
    seen = play(
        ducks,
        f"CREATE TABLE t AS SELECT {row} FROM range(20)",
        f"INSERT INTO t SELECT {row} FROM range(20, 26)",
        "ALTER TABLE t RENAME name TO title",
        "ALTER TABLE t ADD name TEXT DEFAULT 'NULL'",
        "ALTER TABLE t DROP title",
        "ALTER TABLE t ADD title INT",
        "INSERT INTO t (id, name, title) VALUES (30, 'new', 7)",
        "ALTER TABLE t ALTER id TYPE BIGINT",
        "ALTER TABLE t ALTER ratio TYPE DOUBLE",
        "ALTER TABLE t ADD COLUMN s.b.d INT DEFAULT 7",
        "ALTER TABLE t RENAME COLUMN s.a TO z",
        "ALTER TABLE t DROP COLUMN s.b.c",
        "ALTER TABLE t ADD COLUMN s.a TEXT",
        "ALTER TABLE t ALTER l TYPE STRUCT(e BIGINT, f TEXT)[]",
        "ALTER TABLE t ALTER m TYPE MAP(BIGINT, STRUCT(v BIGINT, w INT))",
    )
    assert_all_snapshots(disk_db, ducks, seen)
    ducks.check(
        disk_db,
        "SELECT (s).z, ((s).b).d FROM {t} WHERE (s).z > 17 ORDER BY 1",
        "SELECT id FROM {t} WHERE name = 'NULL' AND title IS NULL AND (s).a IS NULL ORDER BY id",
        "SELECT id FROM {t} WHERE ratio > CAST(1.9 AS REAL) ORDER BY id",
    )
    ducks.run(FLUSH, MERGE)
    assert_all_snapshots(disk_db, ducks, seen)


def test_every_promotion_of_a_type(disk_db, sqlite_ducks):
    promotions = [
        ("true", "INT"),
        ("127::TINYINT", "BIGINT"),
        ("4000000000::UINTEGER", "BIGINT"),
        ("16777217", "FLOAT"),
        ("5000000000", "DOUBLE"),
        ("7", "DECIMAL(20, 2)"),
        ("1.25", "DECIMAL(30, 5)"),
        ("1.25", "DOUBLE"),
        ("0.1::FLOAT", "DOUBLE"),
        ("DATE '1969-12-31'", "TIMESTAMP"),
        ("DATE '1969-12-31'", "TIMESTAMPTZ"),
        ("TIMESTAMP '2020-01-02 03:04:05'", "TIMESTAMPTZ"),
        ("TIMESTAMP_S '2020-01-02 03:04:05'", "TIMESTAMP"),
        ("TIMESTAMP '2020-01-02 03:04:05'", "TIMESTAMP_NS"),
    ]
    row = ", ".join(f"{value} AS c{n}" for n, (value, _) in enumerate(promotions))
    sqlite_ducks.run(
        f"CREATE TABLE t AS SELECT {row} FROM range(11)",
        f"INSERT INTO t SELECT {row}",
        *(f"ALTER TABLE t ALTER c{n} TYPE {kind}" for n, (_, kind) in enumerate(promotions)),
    )
    sqlite_ducks.check(
        disk_db, "SELECT * FROM {t}", "SELECT count(*) FROM {t} WHERE c8 > CAST(0.1 AS DOUBLE)"
    )


def test_rows_that_are_inlined_only_after_the_table_has_changed(disk_db, ducks):
    ducks.set_option("data_inlining_row_limit", 0)
    ducks.run(
        "CREATE TABLE t AS SELECT 1 AS id", "ALTER TABLE t ADD b INT", "CREATE TABLE u (i INT)"
    )
    ducks.set_option("data_inlining_row_limit", 10)
    seen = play(
        ducks,
        "INSERT INTO t VALUES (2, 2)",
        "BEGIN; ALTER TABLE t ADD c INT DEFAULT 5; INSERT INTO t VALUES (3, 3, 3); COMMIT",
        "BEGIN; INSERT INTO t VALUES (4, 4, 4); ALTER TABLE t RENAME b TO d; COMMIT",
    )
    assert_all_snapshots(disk_db, ducks, seen)


def test_history_lists_the_snapshots_that_changed_the_table(disk_db, ducks):
    ducks.run(
        f"CREATE TABLE old AS {numbers(0, 20)}",
        'CREATE TABLE "x,altered_table:1," (i INT)',
        "INSERT INTO old VALUES (20, 'x')",
        "ALTER TABLE old RENAME TO t",
        "DELETE FROM t WHERE id < 15",
    )
    times = dict(ducks.rows("SELECT snapshot_id, snapshot_time FROM lake.snapshots()"))
    assert disk_db.rows(f"SHOW HISTORY {ducks['t']}") == [
        (5, times[5], "deleted_from_table", None),
        (4, times[4], "renamed_table", None),
        (3, times[3], "inlined_insert", None),
        (1, times[1], "created_table, inserted_into_table", None),
    ]
    for name in ("old", "t"):
        assert disk_db.value(f"SELECT count(*) FROM {ducks[name]} AT (VERSION => 3)") == 21
    assert disk_db.failure(f"SELECT * FROM {ducks['old']}").code == "NOT_FOUND"


def test_a_time_finds_the_snapshot_that_was_current(disk_db, ducks):
    ducks.run("SET TimeZone = 'Asia/Tokyo'", "CREATE TABLE t (id INT)")
    ducks.run(*(f"INSERT INTO t VALUES ({n})" for n in range(3)))
    times = dict(ducks.rows("SELECT snapshot_id, snapshot_time FROM lake.snapshots()"))
    tick, count = timedelta(microseconds=1), f"SELECT count(*) FROM {ducks['t']}"

    def at(time):
        return f"{count} AT (TIMESTAMP => TIMESTAMPTZ '{time}')"

    assert disk_db.value(at(times[3])) == 2
    assert disk_db.value(at(times[3] - tick)) == 1
    assert disk_db.value(f"{count} TIMESTAMP AS OF '{times[4] + timedelta(days=1)}'") == 3
    assert not disk_db.failure(at(times[0] - tick)).lacks("no snapshot as of")

    ducks.run("CALL ducklake_expire_snapshots('lake', versions => [3])")
    assert not disk_db.failure(at(times[3])).lacks("expired")
    assert disk_db.value(at(times[2])) == 1


def test_a_snapshot_that_cannot_be_read_is_an_error(disk_db, ducks):
    ducks.run(f"CREATE TABLE t AS {numbers(0, 20)}", "DELETE FROM t")
    ducks.run("CALL ducklake_expire_snapshots('lake', versions => [1])")
    for selector, words in [
        ("SNAPSHOT => 1", ["no snapshot 1", "expired"]),
        ("VERSION => 99", ["no snapshot 99"]),
        ("VERSION => 0", ["no snapshot 0", "created later"]),
        ("REF => 'main'", ["REF", "SNAPSHOT"]),
    ]:
        assert not disk_db.failure(f"SELECT * FROM {ducks['t']} AT ({selector})").lacks(*words)


def test_a_result_is_fixed_before_its_fetch_whatever_a_writer_does(disk_db, ducks):
    ducks.run(f"CREATE TABLE t AS {numbers(0, 20)}", f"INSERT INTO t {numbers(20, 25)}")
    with disk_db.connection.cursor() as cursor:
        (partition,), _ = cursor.adbc_execute_partitions(f"SELECT id FROM {ducks['t']} ORDER BY id")
        ducks.run(
            "DELETE FROM t WHERE id % 2 = 0", f"INSERT INTO t {numbers(30, 50)}", FLUSH, MERGE
        )
        cursor.adbc_read_partition(partition)
        assert cursor.fetch_arrow_table()["id"].to_pylist() == list(range(25))
    ducks.check(disk_db, "SELECT * FROM {t} ORDER BY id")


def test_tables_of_a_lake_are_read_in_one_snapshot_while_it_is_written(disk_db, tmp_path, postgres):
    """Each commit moves rows from one table to the other, so together they never change."""
    with DuckLake(tmp_path, postgres) as ducks, ThreadPoolExecutor() as pool:
        ducks.register(disk_db)
        ducks.run(f"CREATE TABLE a AS {numbers(0, 200)}", f"CREATE TABLE b AS {numbers(0, 0)}")

        def write():
            for step in range(9):
                some = f"FROM a WHERE id < {12 * step + (9 if step % 2 else 0)}"
                ducks.run(f"BEGIN; INSERT INTO b {some}; DELETE {some}; COMMIT")
                ducks.run([FLUSH, MERGE, REWRITE][step % 3])

        both = f"SELECT id FROM {ducks['a']} UNION ALL SELECT id FROM {ducks['b']} ORDER BY id"
        writer, is_done = pool.submit(write), False
        while not is_done:
            is_done = writer.done()
            assert disk_db.column(both) == list(range(200))
        writer.result()


@contextmanager
def overtaken(lake, table, change):
    """Holds a reader up at a table of the metadata, until `change` has been committed."""
    locks = f"FROM pg_locks WHERE relation = '{table}'::regclass"
    change = f"""BEGIN; SET LOCAL statement_timeout = '30s'; LOCK {table};
        DO $$ BEGIN WHILE NOT EXISTS (SELECT {locks} AND NOT granted) LOOP
            PERFORM pg_sleep(0.01);
        END LOOP; END $$;
        {change}; COMMIT"""
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(lake.edit_metadata, change)
        held = f"SELECT 1 {locks} AND mode = 'AccessExclusiveLock'"
        wait_until(lambda: lake.postgres.run(held, lake.database), "the table is locked")
        yield
        writer.result()


def test_a_scan_outlives_the_drop_of_an_emptied_table_but_not_its_snapshot(
    disk_db, tmp_path, postgres
):
    with DuckLake(tmp_path, postgres) as ducks:
        ducks.register(disk_db).run(f"CREATE TABLE t AS {numbers(0, 20)}")
        query, emptied = f"SELECT sum(id) FROM {ducks['t']}", "ducklake_inlined_data_1_1"
        drop = f"DELETE FROM ducklake_inlined_data_tables; DROP TABLE {emptied}"
        with overtaken(ducks, emptied, drop):
            assert disk_db.value(query) == 190

        expire = "UPDATE ducklake_snapshot SET snapshot_id = 2 WHERE snapshot_id = 1"
        with disk_db.connection.cursor() as cursor:
            cursor.adbc_prepare(query)
            with overtaken(ducks, "ducklake_column", expire):
                assert not Failure.of_call(lambda: cursor.execute(query)).lacks("just expired")
