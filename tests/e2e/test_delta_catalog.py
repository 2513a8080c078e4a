"""Registering Delta tables, what cannot be done to them, and who may read them."""

import shutil

import pyarrow as pa
import pytest

from support.delta import DeltaCatalog, DeltaFolder

BIRDS = {"id": [1, 2], "name": ["goose", None]}


def files_of(delta):
    return {file: file.read_bytes() for file in delta.path.rglob("*") if file.is_file()}


def test_a_registered_table_is_read_by_every_kind_of_name(disk_db, delta, delta_catalog):
    delta_catalog.register(delta.append(BIRDS).path, 'pond."Wild Birds"')
    disk_db.run(f"ATTACH CATALOG {delta_catalog} AS near")

    for name in (f"{delta_catalog}=>pond", f"{delta_catalog}.pond", "near.pond"):
        rows = disk_db.rows(f'SELECT * FROM {name}."Wild Birds" ORDER BY id')
        assert rows == [(1, "goose"), (2, None)]


@pytest.mark.parametrize("word", ["DELTA", "DELTATABLE"])
def test_an_external_table_follows_its_log(disk_db, delta, name, word):
    delta.append(BIRDS)
    disk_db.run(f"CREATE EXTERNAL TABLE public.{name} STORED AS {word} LOCATION '{delta.path}/'")
    delta.append({"id": [3], "name": ["swan"]})

    assert disk_db.column(f"SELECT id FROM {name} ORDER BY id") == [1, 2, 3]


def test_listings_and_descriptions(disk_db, delta, delta_catalog):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("name", pa.string())])
    delta.append(pa.table(BIRDS, schema))
    table = delta_catalog.register(delta.path, "pond.birds")
    delta_catalog.register(delta.path, "far.north.geese")

    listed = {row[1:3] for row in disk_db.rows("SHOW ALL TABLES") if row[0] == delta_catalog.name}
    assert listed == {("pond", "birds"), ("far.north", "geese")}
    registered = disk_db.records(f"SHOW DELTA TABLES {delta_catalog}")
    assert sorted(row["name"] for row in registered) == ["far.north.geese", "pond.birds"]
    assert (delta_catalog.name, "public", "DELTA") in disk_db.rows("SHOW CATALOGS")
    assert ("type", "DELTA") in disk_db.rows(f"DESCRIBE DELTA CATALOG {delta_catalog}")
    columns = [row[2:] for row in disk_db.rows(f"DESCRIBE TABLE {table}")]
    assert columns == [("id", "BIGINT", False), ("name", "TEXT", True)]
    assert {ok for _, ok, _ in disk_db.rows(f"TEST CATALOG {delta_catalog}")} == {True}


def test_a_new_column_needs_no_refresh(disk_db, delta, delta_catalog):
    table = delta_catalog.register(delta.append({"id": [1]}).path)
    delta.append({"id": [2], "name": ["swan"]}, schema_mode="merge")

    assert disk_db.rows(f"SELECT * FROM {table} ORDER BY id") == [(1, None), (2, "swan")]
    disk_db.run(f"REFRESH {table}")


def test_dropping_a_table_only_forgets_it(disk_db, delta, delta_catalog):
    table = delta_catalog.register(delta.append(BIRDS).path)
    before = files_of(delta)

    assert not disk_db.failure(f"DROP TABLE {table} PURGE").lacks("cannot be purged")
    disk_db.run(f"DROP TABLE {table}", f"DROP TABLE IF EXISTS {table}")

    assert disk_db.failure(f"SELECT * FROM {table}").code == "NOT_FOUND"
    disk_db.run(f"DROP DELTA CATALOG {delta_catalog}")
    assert files_of(delta) == before


def test_a_table_whose_files_are_gone_says_so_and_can_be_dropped(disk_db, delta, delta_catalog):
    table = delta_catalog.register(delta.append(BIRDS).path)
    shutil.rmtree(delta.path)

    for statement in (f"SELECT * FROM {table}", f"REFRESH {table}"):
        assert not disk_db.failure(statement).lacks("no Delta table", delta.path)
    disk_db.run(f"DROP TABLE {table}")


def test_a_table_and_its_catalog_can_be_moved(disk_db, delta, delta_catalog):
    table = delta_catalog.register(delta.append({"id": [1]}).path)
    other = DeltaFolder(delta.path.with_name("other")).append({"id": [2]})

    disk_db.run(f"ALTER TABLE {table} WITH (location = '{other.path}')")
    assert disk_db.column(f"SELECT id FROM {table}") == [2]

    narrower = DeltaCatalog.on_disk(disk_db, delta.path).storage
    disk_db.run(f"ALTER DELTA CATALOG {delta_catalog} STORAGE {narrower}")
    assert disk_db.failure(f"SELECT id FROM {table}").code == "PERMISSION_DENIED"


def test_registrations_outlive_the_server(own_skein, tmp_path):
    delta = DeltaFolder(tmp_path / "warehouse" / "birds").append(BIRDS)
    with own_skein.connect() as db:
        table = DeltaCatalog.on_disk(db, delta.path).register(delta.path)

    own_skein.restart()

    with own_skein.connect() as db:
        assert db.value(f"SELECT sum(id) FROM {table}") == 3


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("INSERT INTO {c}=>ns.t VALUES (3, 'swan')", "read-only"),
        ("UPDATE {c}=>ns.t SET id = 0", "cannot update"),
        ("DELETE FROM {c}=>ns.t", "cannot delete"),
        ("CREATE TABLE {c}=>ns.u AS SELECT 1 AS id", "only reads"),
        ("CREATE TABLE {c}=>ns.u (id INT)", '"location" is required'),
        ("CREATE TABLE {c}=>ns.u (id INT) WITH (location = '{path}')", "no list of columns"),
        ("CREATE TABLE {c}=>u WITH (location = '{path}')", "namespace is missing"),
        ("CREATE TABLE {c}=>ns.t WITH (location = '{path}')", "already exists"),
        ("CREATE TABLE {c}=>ns.u WITH (location = '{path}/nothing')", "no Delta table"),
        ("CREATE TABLE {c}=>ns.u WITH (location = '{path}/../..')", "outside storage"),
        ("CREATE NAMESPACE {c}=>other", "Register a Delta table"),
        ("DROP NAMESPACE {c}=>ns", "Drop its tables"),
        ("CREATE DELTA CATALOG {c}_2", "STORAGE"),
    ],
)
def test_what_is_refused(disk_db, delta, delta_catalog, statement, reason):
    delta_catalog.register(delta.append(BIRDS).path, "ns.t")
    before = files_of(delta)

    assert not disk_db.failure(statement.format(c=delta_catalog, path=delta.path)).lacks(reason)

    assert files_of(delta) == before
    assert len(disk_db.rows(f"SHOW TABLES FROM {delta_catalog}")) == 1


def test_a_grant_on_one_table_opens_no_other(team, tmp_path):
    warehouse = tmp_path / "warehouse"
    catalog = DeltaCatalog.on_disk(team.admin, warehouse)
    birds = catalog.register(DeltaFolder(warehouse / "birds").append(BIRDS).path, "pond.birds")
    hidden = DeltaFolder(warehouse / "pay").append({"id": [9]})
    pay = catalog.register(hidden.path, "office.pay")
    # With both tables in the cache.
    team.admin.run(f"SELECT * FROM {birds}", f"SELECT * FROM {pay}", f"SELECT * FROM {hidden}")
    reader = team.member(f"SELECT ON EXTERNAL SOURCE {catalog} => 'pond.*'")

    assert reader.value(f"SELECT count(*) FROM {birds} AT (VERSION => 0)") == 2
    assert [row[1:3] for row in reader.rows("SHOW ALL TABLES")] == [("pond", "birds")]
    for statement in (
        f"SELECT count(*) FROM {pay}",
        f"SELECT * FROM {pay} AT (VERSION => 0)",
        f"SHOW HISTORY {pay}",
        f"SELECT * FROM {hidden}",
        catalog.register_sql("pond.pay", hidden.path),
        f"ALTER TABLE {birds} WITH (location = '{hidden.path}')",
        f"DROP TABLE {birds}",
    ):
        assert reader.is_denied(statement), statement
    redirected = reader.failure(f"SELECT * FROM {birds} WITH (location = '{hidden.path}')")
    assert not redirected.lacks("no options")


def test_a_grant_on_a_folder_holds_for_the_files_that_its_log_names(team, tmp_path):
    warehouse = tmp_path / "warehouse"
    storage = DeltaCatalog.on_disk(team.admin, warehouse).storage
    birds = DeltaFolder(warehouse / "birds").append(BIRDS)
    reader = team.member(f"SELECT ON EXTERNAL SOURCE {storage} => 'birds/*'")
    assert reader.value(f"SELECT count(*) FROM {birds}") == 2

    pay = DeltaFolder(warehouse / "pay").append(BIRDS)
    (add,) = pay.adds(0)
    birds.commit(1, [{"add": {**add, "path": f"../pay/{add['path']}"}}])

    assert team.admin.value(f"SELECT count(*) FROM {birds}") == 4
    assert reader.is_denied(f"SELECT count(*) FROM {birds}")
