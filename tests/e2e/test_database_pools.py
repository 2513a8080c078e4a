"""How many connections a live database is asked for, and who waits for them."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from support.common import PATIENCE_SECONDS

ROWS = 30_000


@pytest.fixture(scope="module")
def numbers(database):
    table = database.create_table("n INT")
    database.run(f"INSERT INTO {table} SELECT n FROM {database.series(ROWS)}")
    return table


@pytest.fixture
def quiet(served, module_db):
    """A database that nothing has connected to, with the table `t`."""
    with served.another() as database:
        database.create_table("n INT", [(7,)], "t")
        yield database


def read(skein, query, times):
    with skein.connect() as db:
        return [db.value(query) for _ in range(times)]


def test_statements_in_turn_use_the_same_connections(module_db, quiet):
    quiet.register(module_db)
    seen = set()
    for _ in range(20):
        assert module_db.value(f"SELECT n FROM {quiet['t']}") == 7
        seen.update(quiet.sessions())

    # A statement may begin before the last one's connections are back.
    assert 1 <= len(seen) <= 6


def test_single_tables_with_one_login_share_their_connections(module_db, quiet, remote_table):
    for _ in range(10):
        assert module_db.value(f"SELECT n FROM {remote_table(quiet, 't')}") == 7
    assert 1 <= len(quiet.sessions()) <= 6


def test_many_statements_at_once_keep_within_the_pool(disk_skein, module_db, quiet):
    quiet.register(module_db, pool_size=2)
    query = f"SELECT n FROM {quiet['t']} UNION SELECT n FROM {quiet['t']} WHERE n > 0"
    most = 0
    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(read, disk_skein, query, 4) for _ in range(6)]
        while wait(readers, timeout=0.01).not_done:
            most = max(most, len(quiet.sessions()))

    assert [reader.result() for reader in readers] == [[7] * 4] * 6
    # PostgreSQL has as many again for scans.
    assert 1 <= most <= (4 if quiet.kind == "POSTGRES" else 2)


def test_a_statement_waits_for_a_place(disk_skein, module_db, disk_wire, database, numbers):
    table = f"{database.create_catalog(module_db, pool_size=1)}=>{numbers}"
    holder = disk_wire.query(disk_wire.prepare(f"SELECT n FROM {table}").handle)
    with disk_skein.connect() as db, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(db.value, f"SELECT max(n) FROM {table}")
        assert wait([waiting], timeout=0.5).not_done

        disk_wire.cancel(holder)

        assert waiting.result(PATIENCE_SECONDS) == ROWS


def test_one_place_is_enough_for_a_statement_with_many_scans(disk_db, module_db, database, numbers):
    table = f"{database.create_catalog(module_db, pool_size=1)}=>{numbers}"
    both = f"(SELECT n FROM {table} UNION ALL SELECT -n FROM {table})"
    disk_db.run("SET pushdown = off")

    assert disk_db.value(f"SELECT count(*) FROM {both} a JOIN {both} b USING (n)") == 2 * ROWS
    disk_db.wait_until_all_is_freed()


def test_failed_statements_give_their_places_back(module_db, database, numbers):
    catalog = database.create_catalog(module_db, pool_size=1)
    table = f"{catalog}=>{numbers}"
    for sql, word in [
        (f"SELECT * FROM {catalog}=>nothing", "nothing"),
        (f"SELECT wing FROM {table}", "wing"),
        (f"SELECT 1 / (n - 7) FROM {table}", "zero"),
    ]:
        assert not module_db.failure(sql).lacks(word)
    module_db.run(f"EXPLAIN SELECT * FROM {table}", f"DESCRIBE {table}")

    assert module_db.value(f"SELECT max(n) FROM {table}") == ROWS


def test_a_result_that_nobody_fetches_gives_up_its_place(module_db, disk_wire, pg, maria, lite):
    """All three wait together, since that takes 15 seconds."""
    unfetched = []
    for database in (pg, maria, lite):
        remote = database.create_table("n INT", [(1,)])
        query = f"SELECT n FROM {database.create_catalog(module_db, pool_size=1)}=>{remote}"
        unfetched.append(
            (database, remote, query, disk_wire.query(disk_wire.prepare(query).handle))
        )

    for database, remote, query, info in unfetched:
        assert module_db.column(query) == [1]
        database.run(f"UPDATE {remote} SET n = 2")
        assert disk_wire.fetch(info).read_all()["n"].to_pylist() == [2]
