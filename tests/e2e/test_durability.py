"""Native tables under crashes, a full disk, and sessions that write and read at once."""

import itertools
import random
import re
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from adbc_driver_flightsql import dbapi

from support.client import Failure
from support.common import PATIENCE_SECONDS, wait_until
from support.cramped import CrampedSkein
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD

FLOCK = 300


class Flocks:
    """Writes the table `flocks`, and knows what it may hold after a crash.

    Each statement adds or removes one flock of rows, or adds a lap to all the birds of flock 0.
    """

    def __init__(self, db, folder):
        self.folder = folder
        self.numbers = itertools.count(1)
        self.certain, self.in_doubt = set(), set()
        self.laps, self.laps_in_doubt = 0, 0
        self.acknowledged = Counter()
        self.writes = [self.insert, self.copy, self.ingest, self.update, self.delete]
        db.run("CREATE TABLE flocks (flock BIGINT, bird BIGINT, laps BIGINT)")
        db.run(f"INSERT INTO flocks SELECT 0, n, 0 FROM generate_series(1, {FLOCK}) n")

    def add(self, write):
        flock = next(self.numbers)
        self.in_doubt.add(flock)
        write(flock)
        self.in_doubt.remove(flock)
        self.certain.add(flock)

    def insert(self, db):
        sql = f"INSERT INTO flocks SELECT {{}}, n, 0 FROM generate_series(1, {FLOCK}) n"
        self.add(lambda flock: db.count(sql.format(flock)))

    def copy(self, db):
        def write(flock):
            for half in (1, 2):
                birds = range(half, FLOCK + 1, 2)
                (self.folder / f"{half}.csv").write_text("".join(f"{flock},{n},0\n" for n in birds))
            db.count(f"COPY flocks FROM '{self.folder}/*.csv'")

        self.add(write)

    def ingest(self, db):
        def write(flock):
            rows = [{"flock": flock, "bird": n, "laps": 0} for n in range(1, FLOCK + 1)]
            db.ingest("flocks", pa.Table.from_pylist(rows).to_reader(FLOCK // 3), "append")

        self.add(write)

    def update(self, db):
        self.laps_in_doubt = 1
        assert db.count("UPDATE flocks SET laps = laps + 1 WHERE flock = 0") == FLOCK
        self.laps, self.laps_in_doubt = self.laps + 1, 0

    def delete(self, db):
        if not self.certain:
            self.insert(db)
        flock = self.certain.pop()
        self.in_doubt.add(flock)
        assert db.count(f"DELETE FROM flocks WHERE flock = {flock}") == FLOCK
        self.in_doubt.remove(flock)

    def check_and_settle(self, db):
        found = db.rows("SELECT flock, laps, count(*), sum(bird) FROM flocks GROUP BY ALL")
        laps = {flock: laps for flock, laps, *_ in found}
        assert {tuple(whole) for _, _, *whole in found} == {(FLOCK, sum(range(FLOCK + 1)))}
        assert len(laps) == len(found)
        laps_flown = laps.pop(0)
        assert self.laps <= laps_flown <= self.laps + self.laps_in_doubt
        assert self.certain <= laps.keys() <= self.certain | self.in_doubt
        self.certain, self.in_doubt = set(laps), set()
        self.laps, self.laps_in_doubt = laps_flown, 0


def write_until_killed(skein, flocks, seconds):
    """The time counts from the first acknowledgement."""
    under_way, killed = threading.Event(), threading.Event()

    def keep_writing(write, db):
        try:
            while True:
                write(db)
                flocks.acknowledged[write.__name__] += 1
                under_way.set()
        except dbapi.Error:
            if not killed.is_set():
                raise
        finally:
            with suppress(dbapi.Error):
                db.connection.close()

    with ThreadPoolExecutor(len(flocks.writes)) as pool:
        sessions = list(pool.map(lambda _: skein.connect(), flocks.writes))
        writers = pool.map(keep_writing, flocks.writes, sessions)
        under_way.wait(PATIENCE_SECONDS)
        time.sleep(seconds)
        killed.set()
        skein.kill()
        list(writers)


@pytest.mark.timeout(600)
def test_a_crash_loses_nothing_acknowledged_and_shows_no_part_of_the_rest(own_skein, tmp_path):
    moments = random.Random(9)
    with own_skein.connect() as db:
        flocks = Flocks(db, tmp_path / "warehouse")

    for _ in range(50):
        write_until_killed(own_skein, flocks, moments.uniform(0, 0.3))
        own_skein.restart()
        with own_skein.connect() as db:
            flocks.check_and_settle(db)

    assert len(flocks.acknowledged) == len(flocks.writes)
    with own_skein.connect() as db:
        wait_until(
            lambda: len(own_skein.table_files()) == db.listed_files("flocks"),
            "no file is an orphan",
        )


@pytest.mark.parametrize("room", [0, 200_000], ids=["no room", "a little room"])
def test_a_full_disk_is_an_error_that_harms_nothing(tmp_path, room):
    generator = random.Random(1)
    rows = pa.table(
        {"id": range(1000), "noise": [generator.randbytes(500).hex() for _ in range(1000)]}
    )
    text = "".join(f"{row['id']},{row['noise']}\n" for row in rows.to_pylist())
    (tmp_path / "in.csv").write_text(text)
    with CrampedSkein(tmp_path) as skein, skein.connect() as db:
        db.ingest("t", rows)
        db.run(f"COPY (SELECT 1) TO '{skein.exports}/out.csv'")
        files, exports = skein.table_files(), skein.seen(skein.exports)
        writes = [
            f"COPY t TO '{skein.exports}/out.csv'",
            "UPDATE t SET id = id + 1",
            "INSERT INTO t SELECT * FROM t",
            f"COPY t FROM '{tmp_path}/in.csv'",
        ]

        with skein.full_disk(room):
            failures = [db.failure(sql) for sql in writes]
            assert db.arrow("SELECT * FROM t ORDER BY id").cast(rows.schema).equals(rows)
            wait_until(lambda: skein.table_files() == files, "the new files are gone")
            assert {file.name: file.read_text() for file in exports.iterdir()} == {"out.csv": "1\n"}

        assert [db.count(sql) for sql in writes] == [len(rows)] * len(writes)
        assert (exports / "out.csv").read_text() == text
        assert db.value("SELECT sum(id) FROM t") == 3 * sum(range(1000)) + 2 * 1000
    for failure in failures:
        assert re.search("disk is full|space|too large", failure.message), failure
        assert failure.code == "RESOURCE_EXHAUSTED", failure


def at_once(skein, *jobs):
    """Each job gets a session of its own."""

    def run(job):
        with skein.connect() as db:
            job(db)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(run, jobs))


def test_concurrent_updates_lose_none_and_readers_see_each_whole(skein, db, name):
    db.run(
        f"CREATE TABLE {name} (id BIGINT, n BIGINT)", f"INSERT INTO {name} VALUES (1, 0), (2, 0)"
    )

    def transfer(db):
        for _ in range(15):
            assert db.count(f"UPDATE {name} SET n = n + 3 - 2 * id WHERE id IN (1, 2)") == 2

    def transfer_in_two_steps(db):
        with db.connection.cursor() as cursor:
            for _ in range(15):
                cursor.executemany(f"UPDATE {name} SET n = n + ? WHERE id = ?", [(1, 1), (-1, 2)])

    def insert(db):
        for n in range(3, 33):
            db.run(f"INSERT INTO {name} VALUES ({n}, 0)")

    def audit(db):
        for _ in range(30):
            assert db.rows(f"SELECT count(*), sum(n) FROM {name} WHERE id < 3") == [(2, 0)]

    at_once(skein, transfer, transfer, transfer, transfer_in_two_steps, insert, audit)

    inserted = [(n, 0) for n in range(3, 33)]
    assert db.rows(f"SELECT * FROM {name} ORDER BY id") == [(1, 60), (2, -60), *inserted]


def test_rows_of_parameters_apply_in_turn_and_all_or_none(db, name):
    db.run(f"CREATE TABLE {name} (n BIGINT)", f"INSERT INTO {name} VALUES (0)")
    digits = [int(digit) for digit in "314159265358"]

    with db.connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {name} SET n = n * 10 + ?", [(digit,) for digit in digits])
        assert cursor.rowcount == len(digits)
        failure = Failure.of_call(
            lambda: cursor.executemany(f"UPDATE {name} SET n = n / ?", [(2,), (3,), (0,)])
        )

    assert "zero" in failure.message
    assert db.column(f"SELECT n FROM {name}") == [314159265358]


WIDE_ROWS = "SELECT n, repeat(md5(n::TEXT), 30) AS text FROM generate_series({}, {}) n"
CHANGES = {
    "update": "UPDATE wide SET n = 0, text = ''",
    "delete": "DELETE FROM wide WHERE n % 10 <> 0",
    "truncate": "TRUNCATE wide",
    "merge": "INSERT INTO wide SELECT -n, md5(n::TEXT) || md5((-n)::TEXT) FROM wide",
    "drop": "DROP TABLE wide",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_reader_keeps_its_version_and_then_the_files_go(own_skein, change):
    """The rows are far more than fit in the buffers, and the second file is too small to merge."""
    with own_skein.connect() as db, FlightSql(own_skein.url, "admin", ADMIN_PASSWORD) as wire:
        db.run(f"CREATE TABLE wide AS {WIDE_ROWS.format(1, 50_000)}")
        db.run(f"INSERT INTO wide {WIDE_ROWS.format(50_001, 51_000)}")
        old = own_skein.table_files()
        reader = wire.fetch(wire.query(wire.prepare("SELECT * FROM wide").handle), timeout=60)
        first = reader.read_chunk().data

        db.run(CHANGES[change])
        if change in ("delete", "merge"):
            wait_until(lambda: db.listed_files("wide") == 1, "the files are merged")

        assert old <= own_skein.table_files()
        numbers = first["n"].to_pylist() + reader.read_all()["n"].to_pylist()
        assert sorted(numbers) == list(range(1, 51_001))
        wait_until(lambda: old.isdisjoint(own_skein.table_files()), "the dead files are gone")


def test_small_inserts_are_merged_in_their_order(own_skein):
    numbers = random.Random(1).sample(range(1000), 100)
    with own_skein.connect() as db:
        db.run("CREATE TABLE t (n INT)", "SET stable_order = on")

        for n in numbers:
            db.count(f"INSERT INTO t VALUES ({n})")

        wait_until(lambda: len(own_skein.table_files()) <= 3, "the files are few")
        assert db.column("SELECT n FROM t") == numbers


class Script:
    """Random statements that mean the same to SQLite, on a table `t` whose `id` is unique."""

    def __init__(self, seed, rows):
        self.random = random.Random(seed)
        self.next_id = rows
        self.names = (f"c{n}" for n in itertools.count())
        self.columns = ["a", "b"]
        self.dropped = []

    def condition(self):
        low, column = self.random.randrange(self.next_id), self.random.choice(self.columns)
        near = f"id BETWEEN {low} AND {low + self.random.randrange(self.next_id // 20)}"
        return self.random.choice(
            [
                near,
                f"id = {low}",
                f"id >= {self.next_id - 20} AND id % 3 = 0",
                f"{near} AND {column} IS NULL",
                f"{near} AND {column} < 50",
                f"id % 7 = 1 AND {column} = {self.random.randrange(100)}",
            ]
        )

    def insert(self):
        first, self.next_id = self.next_id, self.next_id + self.random.randint(1, 20)
        rows = (
            f"({n}, {self.random.choice([n % 100, 'NULL'])})" for n in range(first, self.next_id)
        )
        return f"INSERT INTO t (id, {self.random.choice(self.columns)}) VALUES {', '.join(rows)}"

    def update(self):
        target, source = self.random.choices(self.columns, k=2)
        value = self.random.choice([f"({source} + id) % 100", source, "NULL", "7"])
        return f"UPDATE t SET {target} = {value} WHERE {self.condition()}"

    def delete(self):
        return f"DELETE FROM t WHERE {self.condition()}"

    def alter(self):
        """A name that has gone is used again, and must not bring its old values back."""
        action = self.random.choice(["ADD", "RENAME", "DROP"][: len(self.columns) + 1])
        old = self.random.choice(self.columns)
        if action != "DROP":
            new = self.dropped.pop() if self.dropped else next(self.names)
            self.columns.append(new)
        if action == "ADD":
            default = self.random.choice(["", "DEFAULT 42"])
            return f"ALTER TABLE t ADD COLUMN {new} BIGINT {default}"
        self.columns.remove(old)
        self.dropped.append(old)
        return f"ALTER TABLE t {action} COLUMN {old} {f'TO {new}' if action == 'RENAME' else ''}"

    def change(self):
        kinds = [self.insert, self.update, self.update, self.delete, self.delete, self.alter]
        return self.random.choice(kinds)()

    def summary(self, condition):
        sums = (f"count({column}), sum({column} * id)" for column in self.columns)
        return f"SELECT count(*), min(id), max(id), {', '.join(sums)} FROM t WHERE {condition}"


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("seed", "height", "steps"), [(1, 200, 30), (3, 620_000, 12)])
def test_random_changes_agree_with_sqlite(own_skein, seed, height, steps):
    script, ids = Script(seed, height), pa.array(range(height))
    a = script.random.choices([None, *range(100)], k=height)
    rows = pa.table({"id": ids, "a": a, "b": pc.divide(ids, height // 100)})
    with own_skein.connect() as db, closing(sqlite3.connect(":memory:")) as oracle:
        db.ingest("t", rows.to_reader(50_000))
        oracle.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a BIGINT, b BIGINT)")
        oracle.executemany(
            "INSERT INTO t VALUES (?, ?, ?)", zip(*rows.to_pydict().values(), strict=True)
        )

        for _ in range(steps):
            sql = script.change()
            changed, expected = db.count(sql), oracle.execute(sql).rowcount
            assert changed == expected or sql.startswith("ALTER"), sql
            for query in (script.summary(script.condition()), "SELECT count(*), max(id) FROM t"):
                answer = oracle.execute(query).fetchall()
                for pushdown in script.random.sample(["on", "off"], 2):
                    db.run(f"SET pushdown = {pushdown}")
                    assert db.rows(query) == answer, (sql, query, pushdown)

        everything = oracle.execute("SELECT * FROM t ORDER BY id").fetchall()
        assert sorted(db.rows("SELECT * FROM t")) == everything
