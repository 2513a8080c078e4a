"""A statement sees a live database at one moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pyarrow.compute as pc
import pytest

from support.common import unique, wait_until

ACCOUNTS = 40_000


@pytest.fixture(scope="module")
def lite(lite):
    lite.run("PRAGMA journal_mode = wal")
    return lite


def accounts_in(pg, options=""):
    """About 11 MB, so that it is read in ranges."""
    table = unique("accounts")
    pg.run(
        f"""CREATE TABLE {table} (id INT PRIMARY KEY, balance INT, pad TEXT) {options};
            INSERT INTO {table} SELECT n, 10, repeat('x', 230) FROM {pg.series(ACCOUNTS)}"""
    )
    return table


@contextmanager
def repeatedly(action):
    """Runs it in another thread for as long as the block lasts."""
    started, finished = Event(), Event()

    def repeat():
        while not finished.is_set():
            action()
            started.set()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            wait_until(lambda: started.is_set() or running.done(), "the writer has begun")
            yield
        finally:
            finished.set()
            running.result()


def planned(wire, sql):
    return wire.query(wire.prepare(sql).handle)


def test_all_tables_are_read_as_they_were_when_the_statement_was_planned(disk_wire, database):
    first, second = (database.create_table("id INT", [(n,)]) for n in (1, 2))
    sql = f"SELECT id FROM {database[first]} UNION ALL SELECT id FROM {database[second]} ORDER BY 1"
    info = planned(disk_wire, sql)

    database.run(f"DELETE FROM {first}", f"INSERT INTO {second} VALUES (3)")

    assert disk_wire.fetch(info).read_all()["id"].to_pylist() == [1, 2]
    assert disk_wire.stream(sql).read_all()["id"].to_pylist() == [2, 3]


def test_only_a_large_postgresql_table_is_read_in_ranges(module_db, pg):
    large, small = pg[accounts_in(pg)], pg[pg.create_table("id INT", [(1,)])]

    assert [scan.splits > 1 for scan in module_db.scans(f"SELECT * FROM {large}")] == [True]
    assert [scan.splits for scan in module_db.scans(f"SELECT * FROM {small}")] == [1]
    assert sorted(module_db.column(f"SELECT id FROM {large}")) == list(range(1, ACCOUNTS + 1))
    assert module_db.rows(f"SELECT balance, count(*) FROM {large} GROUP BY 1") == [(10, ACCOUNTS)]
    assert module_db.column(f"SELECT id FROM {large} ORDER BY id DESC LIMIT 1") == [ACCOUNTS]
    assert len(module_db.column(f"SELECT id FROM {large} LIMIT 3")) == 3


def test_ranges_share_one_snapshot_while_rows_move_between_them(module_db, pg):
    table = accounts_in(pg)
    # The pages are full, so each update moves a row to the table's end or into a gap.
    transfer = f"""UPDATE {table} SET balance = balance + CASE id WHEN n THEN -1 ELSE 1 END
                   FROM (SELECT random(1, {ACCOUNTS // 2}) AS n OFFSET 0) chosen
                   WHERE id IN (n, {ACCOUNTS + 1} - n)"""

    with repeatedly(lambda: pg.run(transfer)):
        reads = [module_db.arrow(f"SELECT id, balance FROM {pg[table]}") for _ in range(8)]

    for read in reads:
        assert read.num_rows == pc.count_distinct(read["id"]).as_py() == ACCOUNTS
        assert pc.sum(read["balance"]).as_py() == 10 * ACCOUNTS
    assert reads[0].sort_by("id") != reads[-1].sort_by("id")


def test_ranges_leave_out_no_child_of_a_table(module_db, pg):
    parent, child = accounts_in(pg), unique("child")
    pg.run(
        f"""CREATE TABLE {child} () INHERITS ({parent});
            INSERT INTO {child} SELECT -n, 0, repeat('x', 1500) FROM {pg.series(10_000)}"""
    )
    assert module_db.arrow(f"SELECT id FROM {pg[parent]}").num_rows == ACCOUNTS + 10_000


@pytest.mark.parametrize("change", ["TRUNCATE {}", "ALTER TABLE {} ALTER id TYPE BIGINT"])
def test_a_postgresql_table_that_is_rewritten_meanwhile_is_an_error(disk_wire, pg, change):
    table = pg.create_table("id INT", [(1,)])
    info = planned(disk_wire, f"SELECT id FROM {pg[table]}")

    # To an older snapshot, PostgreSQL now shows an empty table.
    pg.run(f"SET LOCAL lock_timeout = '5s'; {change.format(table)}")

    with pytest.raises(Exception, match="truncated or rewritten"):
        disk_wire.fetch(info).read_all()


def test_outside_wal_mode_a_writer_waits_for_the_statement(module_db, disk_wire, lite):
    with lite.another() as plain:
        table = plain.register(module_db).create_table("id INT", [(1,)])
        info = planned(disk_wire, f"SELECT id FROM {plain[table]}")
        assert plain.is_in_use(table)

        assert disk_wire.fetch(info).read_all().num_rows == 1

        wait_until(lambda: not plain.is_in_use(table), "the file is free")
