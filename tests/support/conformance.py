"""What every connector must do. `test_conformance.py` runs it against each."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import flight

from support import oracle
from support.client import Client
from support.databases import quoted
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein

Create = Callable[[str, pa.Table], str]
"""Makes a table of a name and rows, and returns what follows FROM."""

COLUMNS = {
    "id": ("BIGINT", pa.int64()),
    "name": ("TEXT", pa.string()),
    "grams": ("DOUBLE PRECISION", pa.float64()),
    "price": ("NUMERIC(9, 2)", pa.decimal128(9, 2)),
    "tame": ("BOOLEAN", pa.bool_()),
    "born": ("DATE", pa.date32()),
    "seen": ("TIMESTAMP", pa.timestamp("us")),
}
NAMES = ["goose", "Goose", "", "gås", "it's", "50%", "swan ", None]
BIRDS = pa.Table.from_pylist(
    [
        *(
            {
                "id": id_,
                "name": NAMES[id_ % len(NAMES)],
                "grams": None if id_ % 5 == 0 else id_ / 4 - 3,
                "price": None if id_ % 7 == 0 else Decimal(id_ * 35 - 500) / 100,
                "tame": [True, False, None][id_ % 3],
                "born": date(1969, 12, 20) + timedelta(days=id_) if id_ < 30 else None,
                "seen": datetime(2024, 1, 1, microsecond=id_) + timedelta(hours=id_),
            }
            for id_ in range(40)
        ),
        {"id": 40},
    ],
    pa.schema({name: arrow for name, (_, arrow) in COLUMNS.items()}),
)
FILTERS = [
    *("id = 7", "id <> 7", "id > 39", "id < 0", "7 >= id", "id BETWEEN 9 AND 21", "id < 2.5"),
    *("id IN (1, 20, 77)", "id NOT IN (1, 20)", "id NOT IN (1, NULL)", "id % 9 = 0", "id = NULL"),
    *("name = 'goose'", "name = ''", "name = 'it''s'", "name = 'swan'", "name > 'goose'"),
    *("name LIKE 'g%'", "name LIKE '%0_'", "name ILIKE 'GOOSE'", "upper(name) = 'GOOSE'"),
    *("name IS NULL", "name IS NOT NULL", "name IS DISTINCT FROM 'goose'", "NOT (name = 'goose')"),
    *("grams = 0", "grams < -2.25", "price = 0.25", "price > 0.245", "price < grams"),
    *("tame", "NOT tame", "tame IS NOT TRUE", "coalesce(tame, true)"),
    *("born < DATE '1970-01-01'", "born IS NULL", "born >= TIMESTAMP '1970-01-17 12:00:00'"),
    *("seen > TIMESTAMP '2024-01-02 15:00:00.000038'", "seen < DATE '2024-01-02'"),
    *("id < 3 OR name IS NULL", "id > 30 AND tame", "NOT (id < 35 OR grams > 6)"),
]
ODD_NAMES = ("Mixed Case", "select", "1st", "gås", "a.b", "it's", 'say "honk"', "50%", "a,b=c")


class Connector:
    """A subclass has the fixture `create`, and declares its gaps."""

    prunes_files = True
    """Whether a filter on any column rules out files before they are opened."""
    table_names: Sequence[str] = ODD_NAMES
    column_names: Sequence[str] = ODD_NAMES

    @pytest.fixture(scope="class")
    @classmethod
    def birds(cls, create: Create) -> str:
        return create("birds", BIRDS)

    def test_every_value_and_null(self, disk_db: Client, birds: str) -> None:
        assert disk_db.records(f"SELECT * FROM {birds} ORDER BY id") == BIRDS.to_pylist()

    def test_projection(self, disk_db: Client, birds: str) -> None:
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT seen, id, name, id AS again FROM {t} ORDER BY id",
            "SELECT name FROM {t} WHERE grams > 5 ORDER BY born, id",
            "SELECT 1 FROM {t}",
        )
        (scan,) = disk_db.scans(f"SELECT name, born FROM {birds}")
        assert scan.columns == {"name", "born"}

    def test_filters(self, disk_db: Client, birds: str) -> None:
        queries = [f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in FILTERS]
        oracle.check(disk_db, birds, BIRDS, *queries, pushdown=["on"])
        # Off, a connector sees no filter, so a sample tells as much as all of them.
        oracle.check(disk_db, birds, BIRDS, *queries[::10], pushdown=["off"])

    def test_files_are_ruled_out_only_with_pushdown_on(self, disk_db: Client, birds: str) -> None:
        def reads_one_file(pushdown: str) -> bool:
            disk_db.run(f"SET pushdown = {pushdown}")
            (scan,) = disk_db.scans(f"SELECT name FROM {birds} WHERE id = 7")
            return str(scan.files).startswith("1/")

        assert (reads_one_file("on"), reads_one_file("off")) == (self.prunes_files, False)

    def test_limit(self, disk_db: Client, birds: str) -> None:
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT * FROM {t} ORDER BY id DESC LIMIT 3 OFFSET 2",
            "SELECT id FROM {t} ORDER BY grams NULLS FIRST, id LIMIT 3",
            "SELECT id FROM {t} WHERE id % 100 = 39 LIMIT 1",
            *(
                f"SELECT count(DISTINCT id) FROM (SELECT id FROM {{t}} {clause}) few"
                for clause in ("LIMIT 0", "LIMIT 20", "LIMIT 99", "WHERE tame LIMIT 10")
            ),
            pushdown=["on"],
        )

    def test_counts_and_extremes(self, disk_db: Client, birds: str) -> None:
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT count(*) FROM {t}",
            "SELECT count(*) FROM {t} WHERE id >= 13",
            *(f"SELECT count({c}), min({c}), max({c}) FROM {{t}}" for c in COLUMNS),
            "SELECT tame, count(*) FROM {t} GROUP BY tame ORDER BY tame",
            pushdown=["on"],
        )

    def test_a_join_with_itself(self, disk_db: Client, birds: str) -> None:
        join = """SELECT a.id, b.id AS other FROM {t} a JOIN {t} b ON a.name = b.name
                  WHERE a.id < 8 ORDER BY 1, 2"""
        oracle.check(disk_db, birds, BIRDS, join)

    def test_an_empty_table(self, disk_db: Client, create: Create) -> None:
        nothing = BIRDS.slice(0, 0)
        table = create("nothing", nothing)

        assert disk_db.arrow(f"SELECT * FROM {table}").column_names == list(COLUMNS)
        oracle.check(
            disk_db,
            table,
            nothing,
            "SELECT * FROM {t} WHERE id = 1 LIMIT 1",
            "SELECT count(*), max(id) FROM {t}",
        )

    def test_odd_column_names(self, disk_db: Client, create: Create) -> None:
        rows = pa.table({name: [n, n + 1, None] for n, name in enumerate(self.column_names)})
        table = create("odd_columns", rows)

        assert disk_db.arrow(f"SELECT * FROM {table}").column_names == rows.column_names
        for n, name in enumerate(map(quoted, self.column_names)):
            assert disk_db.column(f"SELECT {name} FROM {table} WHERE {name} > {n}") == [n + 1]

    def test_odd_table_names(self, disk_db: Client, create: Create) -> None:
        tables = [create(name, pa.table({"id": [n]})) for n, name in enumerate(self.table_names)]

        assert [disk_db.value(f"SELECT id FROM {t}") for t in tables] == list(range(len(tables)))

    def test_a_cancelled_scan_leaves_nothing_running(
        self, disk_skein: Skein, disk_db: Client, create: Create
    ) -> None:
        table = create("many", pa.table({"id": range(60_000)}))
        # Far more than fits in the buffers between the scan and the client.
        sql = f"SELECT repeat(CAST(id AS TEXT), 300) FROM {table}"
        with FlightSql(disk_skein.url, "admin", ADMIN_PASSWORD) as wire:
            info = wire.query(wire.prepare(sql).handle)
            stream = wire.fetch(info)
            stream.read_chunk()
            assert disk_db.other_statements() == 1

            wire.cancel(info)

            disk_db.wait_until_all_is_freed()
            with pytest.raises((flight.FlightCancelledError, pa.ArrowCancelled)):
                list(stream)
