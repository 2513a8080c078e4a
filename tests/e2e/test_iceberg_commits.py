"""A write to an Iceberg table happens whole or not at all, whatever befalls its commit."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException

from support.common import wait_until
from support.rest_door import is_commit, refusal
from support.skein import Skein


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture
def guarded(db, reference, door, space):
    """The name of the table `t`, in a catalog behind the door."""
    return f"{reference.attach(db, uri=door.url)}=>{space.name}.t"


class TestCreateTableAs:
    FAILING = "SELECT n AS id, 1 / (90000 - n) AS x FROM generate_series(1, 100000) n"
    SMALL_FILES = "WITH ('write.target-file-size-bytes' = '1')"

    @pytest.fixture(params=["stages", "cannot stage", "ignores staging"])
    def any_catalog(self, request, door):
        def meddle(sent):
            if b'"stage-create":true' not in sent.body or request.param == "stages":
                return None
            if request.param == "cannot stage":
                return refusal(400, "Stage create is not supported")
            return door.pass_on(
                replace(sent, body=sent.body.replace(b'create":true', b'create":false'))
            )

        door.meddle = meddle

    def test_it_makes_one_snapshot(self, db, space, guarded, any_catalog):
        assert (
            db.count(
                f"CREATE TABLE {guarded} PARTITION BY (id) AS SELECT * FROM (VALUES (1), (2)) v(id)"
            )
            == 2
        )
        assert (space.ids("t"), len(space.load("t").snapshots())) == ([1, 2], 1)

    def test_a_failed_query_leaves_no_table_and_no_file(self, db, space, guarded, any_catalog):
        failure = db.failure(f"CREATE TABLE {guarded} {self.SMALL_FILES} AS {self.FAILING}")

        assert failure.lacks("division by zero") == []
        assert (space.tables(), space.files()) == ([], set())

    def test_no_rows_make_an_empty_table(self, db, reference, space):
        t = f"{reference.attach(db)}=>{space.name}.t"

        assert db.count(f"CREATE TABLE {t} AS SELECT 1 AS id WHERE false") == 0
        assert (space.ids("t"), space.load("t").snapshots()) == ([], [])

    def test_a_name_taken_meanwhile_is_left_alone(self, db, space, door, guarded):
        theirs = set()

        def take_it(request):
            if is_commit(request):
                ours = space.files()
                space.write("t", 9)
                theirs.update(space.files() - ours)

        door.meddle = take_it
        assert db.failure(f"CREATE TABLE {guarded} AS SELECT 1 AS id").code == "ALREADY_EXISTS"
        assert (space.ids("t"), space.files()) == ([9], theirs)

    def test_it_needs_a_writable_catalog(self, db, reference, space):
        table = f"{reference.attach(db, writable='false')}=>{space.name}.t"

        assert db.failure(f"CREATE TABLE {table} AS SELECT 1 AS id").lacks("writable") == []
        assert space.tables() == []

    def test_in_seaweedfs(self, db, lake, name):
        ns = name
        options = f"WITH (uri = '{lake.catalog_url}', writable = 'true')"
        db.run(lake.storage_sql(name), f"CREATE ICEBERG CATALOG {name} STORAGE {name} {options}")
        db.run(f"CREATE NAMESPACE {name}=>{ns}")
        db.failure(f"CREATE TABLE {name}=>{ns}.t AS {self.FAILING}")
        assert lake.catalog.list_tables(ns) == []

        db.run(f"CREATE TABLE {name}=>{ns}.t PARTITION BY (bucket(2, id)) AS SELECT 1 AS id")
        db.run(f"INSERT INTO {name}=>{ns}.t VALUES (2)")
        rows = lake.catalog.load_table(f"{ns}.t").scan().to_arrow()
        assert rows.sort_by("id").to_pylist() == [{"id": 1}, {"id": 2}]
        db.run(f"DROP TABLE {name}=>{ns}.t PURGE", f"DROP NAMESPACE {name}=>{ns}")
        assert (ns,) not in lake.catalog.list_namespaces()

    def test_in_the_embedded_catalog(self, own_skein, disk_catalog):
        with own_skein.connect() as db:
            db.run("CREATE NAMESPACE disk=>a")
            db.failure(f"CREATE TABLE disk=>a.t {self.SMALL_FILES} AS {self.FAILING}")

            assert db.failure("SELECT * FROM disk=>a.t").code == "NOT_FOUND"
            assert [path for path in disk_catalog.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    "statement", ["INSERT INTO {} VALUES (1)", "CREATE TABLE {} AS SELECT 1 AS id"]
)
class TestACommitsFate:
    @pytest.fixture
    def write(self, space, guarded, statement):
        if statement.startswith("INSERT"):
            space.write("t")
        return statement.format(guarded)

    @pytest.mark.parametrize("fate", ["lost", "502", "sent twice"])
    def test_one_that_was_applied_is_found(self, db, space, door, write, fate):
        def meddle(request):
            if not is_commit(request):
                return None
            door.pass_on(request)
            if fate == "lost":
                raise ConnectionAbortedError
            return refusal(502) if fate == "502" else door.pass_on(request)

        door.meddle = meddle
        assert db.count(write) == 1
        assert (space.ids("t"), sum(map(is_commit, door.requests))) == ([1], 1)

    def test_one_that_arrives_late_finds_its_files(self, db, space, door, write):
        door.meddle = lambda request: is_commit(request) and refusal(504)
        assert db.failure(write).lacks("not known whether") == []

        (late,) = filter(is_commit, door.requests)
        door.pass_on(late)
        assert space.ids("t") == [1]

    def test_one_that_is_refused_leaves_no_file(self, db, space, door, write):
        before = space.files()
        door.meddle = lambda request: is_commit(request) and refusal(403)

        assert db.failure(write).code == "PERMISSION_DENIED"
        assert space.files() == before


@pytest.mark.parametrize("branch", ["main", "audit"])
def test_an_overtaken_append_is_tried_again(db, space, door, guarded, branch):
    table, commits = space.write("t", 1), itertools.count()

    def overtake(request):
        if is_commit(request) and next(commits) < 2:
            table.append(pa.table({"id": [2]}), branch=branch)

    door.meddle = overtake
    db.run(f"INSERT INTO {guarded} VALUES (3)")

    assert space.ids("t") == ([1, 2, 2, 3] if branch == "main" else [1, 3])
    assert sum("/snap-" in file for file in space.files()) == 4


def test_four_concurrent_writers_lose_no_row(tmp_path_factory, skein, reference, space):
    space.write("t")
    rounds = 6

    def through(server, first):
        with server.connect() as db:
            table = f"{reference.attach(db)}=>{space.name}.t"
            db.run(*(f"INSERT INTO {table} VALUES ({first + step})" for step in range(rounds)))

    def through_pyiceberg(first):
        pending = list(range(first, first + rounds))
        while pending:
            with suppress(CommitFailedException):
                space.load("t").append(pa.table({"id": pending[-1:]}))
                pending.pop()

    with Skein(tmp_path_factory.mktemp("second")) as second, ThreadPoolExecutor(4) as pool:
        writers = [partial(through, server) for server in (skein, skein, second)]
        writers.append(through_pyiceberg)
        for done in [pool.submit(write, rounds * turn) for turn, write in enumerate(writers)]:
            done.result()

    assert space.ids("t") == list(range(4 * rounds))
    assert len(space.load("t").snapshots()) == 4 * rounds


def test_a_cancelled_append_leaves_no_file(own_skein, disk_catalog):
    def files():
        return list(disk_catalog.rglob("*.parquet"))

    endless = "SELECT n % 2, repeat('x', 4000) || n FROM generate_series(1, 10000000000) n"
    with own_skein.connect() as db, db.connection.cursor() as cursor, ThreadPoolExecutor() as pool:
        db.run(
            "CREATE NAMESPACE disk=>a",
            "CREATE TABLE disk=>a.t (part BIGINT, text TEXT) PARTITION BY (part)",
        )
        running = pool.submit(cursor.execute, f"INSERT INTO disk=>a.t {endless}")
        try:
            wait_until(lambda: len(files()) > 1, "files are written", 60)
        finally:
            cursor.adbc_cancel()
        assert running.exception()
        wait_until(lambda: not files(), "the files are removed")
