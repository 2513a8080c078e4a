"""Defining a DuckLake catalog, listing it, granting it, and what it refuses."""

import pytest

from support.common import unique
from support.ducklake import DuckLake
from support.team import Team


def checks(db, catalog):
    return {check: ok for check, ok, _ in db.rows(f"TEST CATALOG {catalog}")}


def test_a_catalog_is_listed_described_altered_and_dropped(disk_db, ducks):
    ducks.run(
        "CREATE SCHEMA sales",
        "CREATE SCHEMA gone; DROP SCHEMA gone",
        "CREATE TABLE sales.orders (id INT NOT NULL, total DECIMAL(9, 2), tags TEXT[])",
        "CREATE TABLE sales.dropped (id INT); DROP TABLE sales.dropped",
    )
    c = ducks.name
    assert (c, "public", "DUCKLAKE") in disk_db.rows("SHOW DUCKLAKE CATALOGS")
    schemas = f"SELECT schema_name FROM information_schema.schemata WHERE catalog_name = '{c}'"
    assert sorted(disk_db.column(schemas)) == ["main", "sales"]
    tables = f"SELECT table_name FROM information_schema.tables WHERE table_catalog = '{c}'"
    assert disk_db.column(tables) == ["orders"]
    assert [row[2:] for row in disk_db.rows(f"DESCRIBE TABLE {c}=>sales.orders")] == [
        ("id", "INT", False),
        ("total", "NUMERIC(9,2)", True),
        ("tags", "TEXT[]", True),
    ]
    assert checks(disk_db, c) == {"endpoint": True, "login": True, "list": True, "scope": True}
    disk_db.run(f"REFRESH {c}=>sales.orders", f"ATTACH CATALOG {c} AS pond")
    assert disk_db.rows("SELECT * FROM pond.sales.orders") == []
    assert not disk_db.failure(f"SELECT * FROM {c}=>sales.ordres").lacks('"orders"')
    assert not disk_db.failure(f"SELECT * FROM {c}=>orders").lacks("schema.table")

    elsewhere = unique("s")
    disk_db.run(
        ducks.store.storage_sql(elsewhere, url=f"{ducks.store.url}/main"),
        f"ALTER DUCKLAKE CATALOG {c} STORAGE {elsewhere}",
    )
    assert dict(disk_db.rows(f"DESCRIBE DUCKLAKE CATALOG {c}"))["storage"].endswith(elsewhere)
    assert checks(disk_db, c)["scope"] is False
    assert disk_db.failure("SELECT * FROM pond.sales.orders").code == "PERMISSION_DENIED"
    disk_db.run(f"DROP DUCKLAKE CATALOG {c}")
    assert disk_db.failure(f"SELECT * FROM {c}=>sales.orders").code == "NOT_FOUND"


def test_odd_names_stay_text(disk_db, ducks):
    table = '''"Sales'; --"."it's ""$1"" 100%.é"'''
    columns = f'''"Id", 'x' AS "a""b", 2 AS "select", 3 AS "a.b", 4 AS "{"long" * 20}"'''
    ducks.run(
        '''CREATE SCHEMA "Sales'; --"''',
        f'CREATE TABLE {table} AS SELECT {columns} FROM range(20) r("Id")',
        f'INSERT INTO {table} SELECT {columns} FROM range(20, 22) r("Id")',
        'CREATE TABLE "Mixed" AS SELECT 1 AS "Case"',
    )
    query = 'SELECT * FROM {} WHERE "a.b" = 3 AND "Id" > 18 ORDER BY 1'
    assert disk_db.arrow(query.format(f"{ducks.name}=>{table}")).to_pylist() == (
        ducks.arrow(query.format(table)).to_pylist()
    )
    assert disk_db.records(f"SELECT * FROM {ducks['mixed']}") == [{"Case": 1}]
    missing = ducks['''"' OR ''='"''']
    assert disk_db.failure(f"SELECT * FROM {missing}").code == "NOT_FOUND"


def test_nothing_can_be_changed(disk_db, sqlite_ducks):
    sqlite_ducks.run("CREATE TABLE t AS SELECT 1 AS id")
    c, table, before = sqlite_ducks.name, sqlite_ducks["t"], sqlite_ducks.file.read_bytes()
    for sql in (
        f"INSERT INTO {table} VALUES (2)",
        f"DROP TABLE {table}",
        f"CREATE TABLE {c}=>main.u (id INT)",
        f"CREATE TABLE {c}=>main.u AS SELECT 1 AS id",
        f"CREATE NAMESPACE {c}=>more",
        f"DROP NAMESPACE {c}=>main",
    ):
        assert not disk_db.failure(sql).lacks("read-only"), sql
    assert not disk_db.failure(f"DELETE FROM {table}").lacks("native table")
    assert sqlite_ducks.file.read_bytes() == before


def test_grants_hold_for_rows_history_and_the_past(disk_skein, sqlite_ducks):
    ducks = sqlite_ducks
    ducks.run("CREATE TABLE open AS SELECT 1 AS id", "CREATE TABLE closed AS SELECT 2 AS id")
    with Team(disk_skein) as team:
        reader = team.member(f"SELECT ON EXTERNAL SOURCE {ducks.name} => 'main.open'")
        assert reader.column(f"SELECT id FROM {ducks['open']}") == [1]
        for sql in ("SELECT * FROM {}", "SELECT * FROM {} AT (VERSION => 2)", "SHOW HISTORY {}"):
            assert reader.is_denied(sql.format(ducks["closed"]))
        tables = f"information_schema.tables WHERE table_catalog = '{ducks.name}'"
        assert reader.column(f"SELECT table_name FROM {tables}") == ["open"]
        assert reader.is_denied(f"TEST CATALOG {ducks.name}")


def test_a_view_is_refused_by_name(disk_db, ducks):
    ducks.run("CREATE VIEW v AS SELECT 1")
    assert not disk_db.failure(f"SELECT * FROM {ducks['v']}").lacks("view", "not supported")


def test_an_encrypted_lake_is_refused_by_name(disk_db, tmp_path):
    with DuckLake(tmp_path, options="ENCRYPTED") as ducks:
        ducks.register(disk_db).run("CREATE TABLE t AS SELECT 1 AS id")
        assert not disk_db.failure(f"SELECT * FROM {ducks['t']}").lacks("encryption")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("metadata SET value = '7.0' WHERE key = 'version'", ['version "7.0"', "not supported"]),
        ("data_file SET encryption_key = 'k'", ["encryption"]),
        ("delete_file SET encryption_key = 'k'", ["encryption"]),
        ("data_file SET file_format = 'vortex'", ["vortex data files"]),
        ("delete_file SET format = 'other'", ["other delete files"]),
        ("data_file SET mapping_id = 9", ["mapping 9"]),
        ("data_file SET file_size_bytes = -1", ["metadata of catalog"]),
        ("data_file SET partial_max = 99", ["_ducklake_internal_snapshot_id"]),
        ("column SET column_type = 'decimal(99,1)'", ["decimal(99,1)"]),
        ("column SET parent_column = column_id", ["columns", "not valid"]),
        ("column SET initial_default = 'x'", ['"x"', "int64"]),
        ("inlined_data_1_1 SET id = 'x'", ['"x"', "int64"]),
        ("inlined_data_tables SET table_name = 'sqlite_schema'", ["not a table of inlined rows"]),
    ],
)
def test_metadata_that_cannot_be_trusted_is_an_error(disk_db, sqlite_ducks, edit, words):
    sqlite_ducks.run(
        "CREATE TABLE t AS FROM range(40) r(id)",
        "DELETE FROM t WHERE id < 20",
        "INSERT INTO t VALUES (40)",
    )
    sqlite_ducks.edit_metadata(f"UPDATE ducklake_{edit}")
    assert not disk_db.failure(f"SELECT * FROM {sqlite_ducks['t']}").lacks(*words)


def test_options_are_checked_when_the_catalog_is_made(disk_db, sqlite_ducks, name):
    create = f"CREATE DUCKLAKE CATALOG {name} STORAGE {sqlite_ducks.storage}"
    for options, words in [
        ("metadata_schema = 's'", ["metadata_secret", "metadata_path", "required"]),
        ("metadata_secret = 'none'", ["metadata_secret", "not the name of a secret"]),
        (f"metadata_path = '{sqlite_ducks.file}', default_database = 'd'", ["both"]),
        (f"metadata_path = '{sqlite_ducks.file}', writable = 'true'", ["writable"]),
        ("host = 'db:5432', username = 'u'", ['"host"', "no port"]),
        ("host = 'localhost'", ['"username"']),
    ]:
        assert not disk_db.failure(f"{create} WITH ({options})").lacks(*words), options


def test_the_sqlite_file_is_held_to_the_allowed_paths(own_skein, tmp_path):
    allowed = tmp_path / "warehouse"
    with DuckLake(allowed) as ducks, own_skein.connect() as db:
        ducks.register(db).run("CREATE TABLE t AS SELECT 1 AS id")
        query = f"SELECT id FROM {ducks['t']}"
        assert db.column(query) == [1]

        outside = ducks.file.rename(tmp_path / "outside.sqlite")
        assert not db.failure(query).lacks(ducks.file.name, "does not exist")
        assert not ducks.file.exists()
        alter = f"ALTER DUCKLAKE CATALOG {ducks.name} STORAGE {ducks.storage}"
        for path in (outside, allowed / ".." / outside.name):
            assert (
                db.failure(f"{alter} WITH (metadata_path = '{path}')").code == "PERMISSION_DENIED"
            )
        ducks.file.symlink_to(outside)
        assert db.failure(query).code == "PERMISSION_DENIED"

        ducks.file.unlink()
        ducks.file.write_text("not a database" * 100)
        assert not db.failure(query).lacks("not a SQLite database")
        ducks.file.write_text("")
        assert not db.failure(query).lacks("holds no DuckLake")
