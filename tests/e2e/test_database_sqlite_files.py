"""Which SQLite files the server opens."""

import pytest

from support.databases import SqliteDatabase
from support.skein import Skein

QUERY = "SELECT id FROM notes=>t"


@pytest.fixture
def db(own_skein):
    with own_skein.connect() as client:
        yield client


@pytest.fixture
def allowed(tmp_path, own_skein):
    return tmp_path / "warehouse"


def file_in(folder, id_=1):
    with SqliteDatabase(folder) as database:
        database.create_table("id INT", [(id_,)], "t")
    return database.file


def catalog_sql(path):
    return f"CREATE OR ALTER SQLITE CATALOG notes WITH (url = 'sqlite://{path}')"


def test_a_file_outside_the_allowed_paths_is_refused(db, own_skein, allowed, tmp_path):
    outside = file_in(tmp_path)
    (allowed / "file").symlink_to(outside)
    (allowed / "folder").symlink_to(tmp_path)
    (tmp_path / "warehouse-too").mkdir()
    metastore = own_skein.data_dir / "metastore.db"

    for path in (
        *(outside, allowed / ".." / outside.name, file_in(tmp_path / "warehouse-too"), metastore),
        *(allowed / "file", allowed / "folder" / outside.name),
    ):
        single = f"STORED AS TABLE OPTIONS ('name' 't') LOCATION 'sqlite://{path}'"
        assert db.failure(catalog_sql(path), QUERY).code == "PERMISSION_DENIED", path
        assert db.failure(f"CREATE EXTERNAL TABLE t {single}").code == "PERMISSION_DENIED", path


def test_the_path_is_checked_by_every_statement(db, allowed, tmp_path):
    path = file_in(allowed)
    db.run(catalog_sql(path))
    assert db.column(QUERY) == [1]

    path.unlink()
    path.symlink_to(file_in(tmp_path))
    assert db.failure(QUERY).code == "PERMISSION_DENIED"

    path.unlink()
    path.symlink_to(file_in(allowed, 2))
    assert db.column(QUERY) == [2]


def test_a_path_that_is_no_longer_allowed_is_refused(own_skein, allowed):
    with own_skein.connect() as db:
        db.run(catalog_sql(file_in(allowed)))
    own_skein.flags.clear()
    own_skein.restart()
    with own_skein.connect() as db:
        assert db.failure(QUERY).code == "PERMISSION_DENIED"


def test_the_file_is_whatever_lies_at_the_path_now(db, allowed):
    path = allowed / "my notes.db"
    db.run(catalog_sql(path))
    assert not db.failure(QUERY).lacks(path.name, "does not exist")
    assert not path.exists()
    assert False in [ok for _, ok, _ in db.rows("TEST CATALOG notes")]

    path.write_text("not a database" * 100)
    assert not db.failure(QUERY).lacks("not a", "database")

    for id_ in (1, 2):
        file_in(allowed, id_).replace(path)
        assert db.column(QUERY) == [id_]


def test_a_relative_path_starts_at_the_working_directory(tmp_path, monkeypatch):
    folder = tmp_path / "here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    with Skein(tmp_path, ["--allow-path", folder]) as skein, skein.connect() as db:
        db.run(catalog_sql(file_in(folder).name))
        assert db.column(QUERY) == [1]
        outside = f"../{file_in(tmp_path).name}"
        assert db.failure(catalog_sql(outside), QUERY).code == "PERMISSION_DENIED"


def test_rows_that_are_only_in_the_write_ahead_log_are_read(db, allowed):
    with SqliteDatabase(allowed) as database:
        database.run("PRAGMA journal_mode = wal", "PRAGMA wal_autocheckpoint = 0")
        database.create_table("id INT", [(1,)], "t")
        db.run(catalog_sql(database.file))
        assert db.column(QUERY) == [1]


def test_a_file_of_many_tables_is_kept_open_only_while_it_is_the_same(db, allowed):
    def crowded(id_):
        with SqliteDatabase(allowed) as database:
            database.create_table("id INT", [(id_,)], "t")
            database.run("BEGIN", *(f"CREATE TABLE t{n} (id INT)" for n in range(150)), "COMMIT")
        return database.file

    path = crowded(1)
    db.run(catalog_sql(path))
    assert db.column(QUERY) == db.column(QUERY) == [1]

    crowded(2).replace(path)
    assert db.column(QUERY) == [2]

    path.write_bytes(crowded(3).read_bytes())
    assert db.column(QUERY) == [3]
