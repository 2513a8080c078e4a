"""The embedded Iceberg catalog writes ordinary Iceberg tables on the server's disk."""

from datetime import date
from decimal import Decimal

import pytest
from pyiceberg.table import StaticTable

from support.skein import Skein

SALES = [
    {"id": 1, "item": "bread", "price": Decimal("2.50"), "sold": date(2024, 1, 31)},
    {"id": 2, "item": None, "price": Decimal("10.00"), "sold": date(2024, 2, 1)},
    {"id": 3, "item": "milk", "price": None, "sold": date(2024, 2, 2)},
]


@pytest.fixture
def warehouse(tmp_path):
    directory = tmp_path / "warehouse"
    directory.mkdir()
    return directory


@pytest.fixture
def skein(tmp_path, warehouse):
    """A server whose table `shop=>till.sales` was filled by two INSERTs."""
    with Skein(tmp_path, ["--allow-path", warehouse]) as server:
        with server.connect() as db:
            db.run(
                f"CREATE STORAGE disk TYPE = LOCAL WITH (url = '{warehouse.as_uri()}')",
                "CREATE ICEBERG CATALOG shop STORAGE disk WITH (uri = 'local:', writable = 'true')",
                "CREATE NAMESPACE shop=>till",
                """CREATE TABLE shop=>till.sales
                   (id BIGINT NOT NULL, item TEXT, price NUMERIC(9, 2), sold DATE)""",
                """INSERT INTO shop=>till.sales VALUES
                   (1, 'bread', 2.50, DATE '2024-01-31'), (2, NULL, 10, DATE '2024-02-01')""",
                "INSERT INTO shop=>till.sales VALUES (3, 'milk', NULL, DATE '2024-02-02')",
            )
        yield server


def test_rows_survive_a_restart(skein):
    skein.restart()

    with skein.connect() as db:
        assert db.records("SELECT * FROM shop=>till.sales ORDER BY id") == SALES


def test_pyiceberg_reads_one_snapshot_for_each_insert(skein, warehouse):
    versions = [
        StaticTable.from_metadata(path.as_uri()) for path in warehouse.rglob("*.metadata.json")
    ]
    newest = max(versions, key=lambda table: table.metadata.last_sequence_number)

    assert newest.scan().to_arrow().sort_by("id").to_pylist() == SALES
    assert newest.scan("id = 3").to_arrow().to_pylist() == SALES[2:]
    assert len(newest.snapshots()) == 2


def test_a_failed_insert_adds_nothing(db):
    failure = db.failure("INSERT INTO shop=>till.sales (id) VALUES (4), (NULL)")

    assert failure.code == "INVALID_ARGUMENT"
    assert db.value("SELECT count(*) FROM shop=>till.sales") == len(SALES)


def test_a_local_storage_must_lie_under_an_allowed_path(db, tmp_path):
    elsewhere = tmp_path / "warehouse-old"
    elsewhere.mkdir()

    failure = db.failure(f"CREATE STORAGE other TYPE = LOCAL WITH (url = '{elsewhere.as_uri()}')")

    assert failure.code == "PERMISSION_DENIED"
    assert "--allow-path" in failure.message
