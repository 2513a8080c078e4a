"""Namespaces and tables that Skein creates and drops, as pyiceberg sees them."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.common import unique
from support.rest_door import refusal


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture
def catalog(db, reference):
    return reference.attach(db)


@pytest.fixture
def at(catalog, space):
    """What goes before a table's name."""
    return f"{catalog}=>{space.name}"


def test_namespaces_nest_keep_properties_and_go_only_when_empty(db, reference, space, at):
    inner = (space.name, "eu")
    db.run(f"CREATE NAMESPACE {at}.eu WITH (owner = 'ann', \"Team.Name\" = 'it''s')")
    properties = reference.client.load_namespace_properties(inner)
    assert {"owner": "ann", "Team.Name": "it's"}.items() <= properties.items()
    assert db.failure(f"CREATE NAMESPACE {at}.eu").code == "ALREADY_EXISTS"

    db.run(f"CREATE NAMESPACE IF NOT EXISTS {at}.eu", f"CREATE TABLE {at}.eu.t (id INT)")
    assert db.failure(f"DROP NAMESPACE {at}.eu RESTRICT").lacks("not empty") == []
    assert db.failure(f"DROP NAMESPACE {at}.eu CASCADE").lacks("not supported") == []

    db.run(f"DROP TABLE {at}.eu.t", f"DROP NAMESPACE {at}.eu", f"DROP NAMESPACE IF EXISTS {at}.eu")
    assert reference.client.list_namespaces(space.name) == []
    assert db.failure(f"DROP NAMESPACE {at}.eu").code == "NOT_FOUND"


def test_each_type_has_its_iceberg_type(db, space, at):
    point = unique("point")
    types = {
        "BOOL": "boolean",
        "INT": "int",
        "BIGINT": "long",
        "REAL": "float",
        "DOUBLE PRECISION": "double",
        "DATE": "date",
        "TIME": "time",
        "TIMESTAMP": "timestamp",
        "TIMESTAMPTZ": "timestamptz",
        "TEXT": "string",
        "BYTEA": "binary",
        "NUMERIC(30, 4)": "decimal(30, 4)",
        "NUMERIC": "decimal(18, 0)",
        "TEXT[] NOT NULL": "list<string>",
        point: "struct<17: x: optional int, 18: tags: optional list<decimal(18, 0)>>",
    }
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(types))
    db.run(f"CREATE TYPE {point} AS (x INT, tags NUMERIC[])", f"CREATE TABLE {at}.t ({columns})")

    fields = space.load("t").schema().fields
    assert [str(field.field_type) for field in fields] == list(types.values())
    assert [field.name for field in fields if field.required] == ["c13"]
    assert not fields[13].field_type.element_required


@pytest.mark.parametrize(
    "kind",
    ["INTERVAL", "JSON", "JSONB", "UUID", "GEOMETRY", "GEOGRAPHY", "POINT", "INT16", "INT32"],
)
def test_a_refused_type_is_named_with_its_column(db, space, at, kind):
    for declared in (kind, f"{kind}[]"):
        assert db.failure(f"CREATE TABLE {at}.t (id INT, odd {declared})").lacks("odd") == []
    assert space.tables() == []


@pytest.mark.parametrize("kind", ["INTERVAL", "JSON", "UUID"])
def test_a_refused_type_within_a_struct_is_named_with_its_path(db, at, kind):
    trip = unique("trip")
    db.run(f"CREATE TYPE {trip} AS (odd {kind})")

    assert db.failure(f"CREATE TABLE {at}.t (leg {trip})").lacks("leg.odd", kind) == []


def test_partition_terms_and_properties_reach_the_catalog(db, space, at):
    place = unique("place")
    db.run(
        f"CREATE TYPE {place} AS (city TEXT)",
        f"""CREATE TABLE {at}.t
            (id BIGINT, home {place}, a DATE, b DATE, c TIMESTAMP, d TIMESTAMPTZ)
            PARTITION BY (id, bucket(2147483647, id), truncate(3, home.city), year(a), month(b),
                          day(c), hour(d))
            WITH ('format-version' = '1', comment = 'geese')""",
    )

    table = space.load("t")
    name = table.schema().find_column_name
    assert [(str(field.transform), name(field.source_id)) for field in table.spec().fields] == [
        ("identity", "id"),
        ("bucket[2147483647]", "id"),
        ("truncate[3]", "home.city"),
        ("year", "a"),
        ("month", "b"),
        ("day", "c"),
        ("hour", "d"),
    ]
    assert (table.format_version, table.properties["comment"]) == (1, "geese")


@pytest.mark.parametrize(
    "definition",
    [
        "=>t (id INT)",
        "=>{}.t",
        "=>{}.t (id INT) PARTITION BY (bucket(0, id))",
        "=>{}.t (id INT) PARTITION BY (truncate(2147483648, id))",
        "=>{}.t (id INT) PARTITION BY (day(id))",
        "=>{}.t (id INT) PARTITION BY (other)",
        "=>{}.t (id INT, id TEXT)",
    ],
)
def test_a_bad_definition_creates_nothing(db, catalog, space, definition):
    failure = db.failure(f"CREATE TABLE {catalog}{definition.format(space.name)}")

    assert (failure.code, space.tables()) == ("INVALID_ARGUMENT", [])


def test_existence_clauses(db, space, at):
    space.write("t", 1)
    for definition in ("(other TEXT)", "AS SELECT 2 AS id"):
        assert db.failure(f"CREATE TABLE {at}.t {definition}").code == "ALREADY_EXISTS"
        db.run(f"CREATE TABLE IF NOT EXISTS {at}.t {definition}")
    assert space.ids("t") == [1]

    for suffix in ("", "PURGE"):
        assert db.failure(f"DROP TABLE {at}.missing {suffix}").code == "NOT_FOUND"
        db.run(f"DROP TABLE IF EXISTS {at}.missing {suffix}")


def test_a_plain_drop_leaves_the_files(db, space, at):
    space.write("t", 1)
    files = space.files()
    db.run(f"DROP TABLE {at}.t")

    assert (space.tables(), space.files()) == ([], files)


class TestPurge:
    @pytest.mark.parametrize("answer", [None, 400], ids=["purges", "cannot"])
    def test_every_snapshots_files_go_whatever_the_catalog_does(
        self, db, reference, door, space, answer
    ):
        table = space.write("t", 1, 2, **{"write.metadata.previous-versions-max": "1"})
        table.overwrite(pa.table({"id": [3]}))
        table.append(pa.table({"id": [4]}))
        door.meddle = lambda request: (
            answer and "purgeRequested=true" in request.target and refusal(answer)
        )
        db.run(f"DROP TABLE {reference.attach(db, uri=door.url)}=>{space.name}.t PURGE")

        assert (space.tables(), space.files()) == ([], set())

    def test_a_catalog_that_forbids_it_is_obeyed(self, db, reference, door, space):
        space.write("t", 1, 2)
        door.meddle = lambda request: "purgeRequested=true" in request.target and refusal(403)
        drop = f"DROP TABLE {reference.attach(db, uri=door.url)}=>{space.name}.t PURGE"

        assert db.failure(drop).lacks("without PURGE") == []
        assert space.ids("t") == [1, 2]

    def test_another_tables_files_stay(self, db, reference, space, at):
        lender = space.write("lender", 1)
        borrower = space.write("t", 2)
        borrower.add_files([write_plain_file(reference, f"{space.name}/plain.parquet")])
        inside = reference.client.create_table(
            f"{space.name}.inside", lender.schema(), location=f"{borrower.location()}/data/inside"
        )
        inside.append(pa.table({"id": [3]}))
        others = {file for file in space.files() if not file.startswith("t/") or "/inside/" in file}
        db.run(f"DROP TABLE {at}.t PURGE")

        assert space.files() == others
        assert (space.ids("lender"), space.ids("inside")) == ([1], [3])

    def test_a_table_that_forbids_it_stays_whole(self, db, space, at):
        space.write("t", 1, **{"gc.enabled": "false"})

        assert db.failure(f"DROP TABLE {at}.t PURGE").lacks("gc.enabled", "Without PURGE") == []
        assert space.ids("t") == [1]

    def test_a_read_only_catalog_refuses(self, db, reference, space):
        space.write("t", 1)
        catalog = reference.attach(db, writable="false", read_only="true")

        assert db.failure(f"DROP TABLE {catalog}=>{space.name}.t PURGE").code == "PERMISSION_DENIED"
        assert space.ids("t") == [1]

    def test_in_the_embedded_catalog(self, own_skein, disk_catalog):
        def files():
            return {path for path in disk_catalog.rglob("*") if path.is_file()}

        with own_skein.connect() as db:
            db.run("CREATE NAMESPACE disk=>a", "CREATE TABLE disk=>a.kept AS SELECT 1 AS id")
            kept = files()
            db.run("CREATE TABLE disk=>a.t PARTITION BY (id) AS SELECT 1 AS id")
            db.run("INSERT INTO disk=>a.t VALUES (2), (3)", "DROP TABLE disk=>a.t PURGE")

            assert (files(), db.value("SELECT id FROM disk=>a.kept")) == (kept, 1)


def write_plain_file(reference, path):
    sink = pa.BufferOutputStream()
    parquet.write_table(pa.table({"id": [9]}), sink)
    reference.store.put(path, sink.getvalue().to_pybytes())
    return f"{reference.store.url}/{path}"
