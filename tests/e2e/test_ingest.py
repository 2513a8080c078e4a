"""Bulk ingest through ADBC: its modes, and where the rows go."""

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support.client import Failure
from support.skein import ADMIN_PASSWORD

OLD = [(1, "goose"), (2, "swan"), (3, None)]
NEW = [(4, "duck"), (5, None)]
ROWS = pa.table({"id": [4, 5], "name": ["duck", None]})


def contents(db, table):
    return db.rows(f"SELECT * FROM {table} ORDER BY id")


@pytest.mark.parametrize("mode", ["create", "replace", "create_append"])
def test_a_missing_table_is_created(db, name, mode):
    assert db.ingest(name, ROWS, mode) == 2

    assert contents(db, name) == NEW


def test_append_needs_a_table(db, name):
    assert Failure.of_call(lambda: db.ingest(name, ROWS, "append")).code == "NOT_FOUND"


@pytest.mark.parametrize(
    ("mode", "expected"), [("append", OLD + NEW), ("create_append", OLD + NEW), ("replace", NEW)]
)
def test_an_existing_table_is_added_to_or_replaced(db, birds, mode, expected):
    assert db.ingest(birds, ROWS, mode) == 2

    assert contents(db, birds) == expected


def test_create_leaves_an_existing_table_alone(db, birds):
    assert Failure.of_call(lambda: db.ingest(birds, ROWS, "create")).code == "ALREADY_EXISTS"

    assert contents(db, birds) == OLD


def test_replace_may_change_the_columns(db, birds):
    db.ingest(birds, pa.table({"wingspan": [1.5]}), "replace")

    assert db.records(f"SELECT * FROM {birds}") == [{"wingspan": 1.5}]


def test_append_matches_columns_by_name_and_leaves_the_rest_null(db, birds):
    db.ingest(birds, pa.table({"name": ["duck"], "id": [4]}), "append")
    db.ingest(birds, pa.table({"id": [5]}), "append")

    assert contents(db, birds) == OLD + NEW


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"id": [4], "colour": ["white"]}, "colour"),
        ({"id": [4, None]}, "id"),
        ({"name": ["duck"]}, "id"),
        ({"id": [4, 2**40]}, str(2**40)),
    ],
    ids=["unknown column", "null in not null", "not null left out", "too large"],
)
def test_rows_that_do_not_fit_are_all_refused(db, birds, rows, cause):
    failure = Failure.of_call(lambda: db.ingest(birds, pa.table(rows), "append"))

    assert failure.code in {"INVALID_ARGUMENT", "NOT_FOUND"}
    assert cause in failure.message
    assert contents(db, birds) == OLD


def test_an_empty_batch_still_makes_a_table(db, name):
    assert db.ingest(name, pa.RecordBatch.from_pylist([], ROWS.schema)) == 0

    assert db.arrow(f"SELECT * FROM {name}") == ROWS.schema.empty_table()


def test_a_stream_of_batches_each_above_4_mib_is_loaded(db, name):
    batch = pa.record_batch({"text": ["x" * 1000] * 10_000})

    assert db.ingest(name, pa.RecordBatchReader.from_batches(batch.schema, [batch] * 3)) == 30_000

    assert db.value(f"SELECT sum(length(text)) FROM {name}") == 30_000_000


def test_names_are_taken_exactly(db, name):
    db.run(f"CREATE SCHEMA {name}")

    db.ingest("Birds.v1", ROWS, catalog_name="default", db_schema_name=name)

    assert contents(db, f'{name}."Birds.v1"') == NEW


def test_a_temporary_table_belongs_to_its_session_and_hides_a_lasting_one(skein, db, birds):
    with skein.connect() as other:
        other.ingest(birds, ROWS, temporary=True)
        other.ingest(birds, pa.table({"id": [6]}), "append", temporary=True)

        assert contents(other, birds) == [*NEW, (6, None)]
        assert contents(db, birds) == OLD


@pytest.mark.filterwarnings("ignore:Cannot disable autocommit")
def test_rows_load_with_autocommit_off_which_is_the_default(skein, db, name):
    login = {"username": "admin", "password": ADMIN_PASSWORD}

    with dbapi.connect(skein.url, db_kwargs=login) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, ROWS)

    assert contents(db, name) == NEW


@pytest.fixture
def writable_lake(db, lake, lake_catalog, name):
    options = f"uri = '{lake.catalog_url}', writable = 'true'"
    db.run(f"CREATE ICEBERG CATALOG {name} STORAGE s3 WITH ({options})")
    yield name
    db.run(f"DROP ICEBERG CATALOG {name}")


def test_append_into_iceberg_is_one_snapshot_that_others_can_read(db, lake, ns, writable_lake):
    table = lake.write_table(f"{ns}.birds", ROWS.schema.empty_table())
    batches = pa.RecordBatchReader.from_batches(ROWS.schema, ROWS.to_batches(max_chunksize=1))

    db.ingest("birds", batches, "append", catalog_name=writable_lake, db_schema_name=ns)

    assert len(table.refresh().snapshots()) == 1
    assert table.scan().to_arrow().sort_by("id").to_pylist() == ROWS.to_pylist()


def test_an_iceberg_table_is_created_but_never_replaced(db, lake, ns, writable_lake):
    where = {"catalog_name": writable_lake, "db_schema_name": ns}

    db.ingest("birds", ROWS, "create", **where)
    replaced = Failure.of_call(lambda: db.ingest("birds", ROWS[:1], "replace", **where))

    assert replaced.code == "INVALID_ARGUMENT"
    assert "cannot replace" in replaced.message
    rows = lake.catalog.load_table(f"{ns}.birds").scan().to_arrow()
    assert rows.sort_by("id").to_pylist() == ROWS.to_pylist()


def test_a_catalog_that_is_not_writable_refuses_an_append(db, lake, ns):
    lake.write_table(f"{ns}.birds", ROWS)
    where = {"catalog_name": "lake", "db_schema_name": ns}

    assert (
        "writable" in Failure.of_call(lambda: db.ingest("birds", ROWS, "append", **where)).message
    )
