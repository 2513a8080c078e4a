"""The data directory of every released version opens in this one, and all that it holds works.

`support/keep_release.py` wrote each folder of `tests/released`. If a test here fails, add a
migration: never write the folder of a version that has been released again.
"""

import shutil
import tomllib
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from hashlib import md5

import pyarrow as pa
import pytest

from harness.paths import CHECKOUT
from support.client import Client, Failure
from support.released_sources import ADMIN_PASSWORD, RELEASED, USER_PASSWORD, Sources
from support.skein import BINARY
from support.stores import Folder

VERSIONS = sorted(folder.name for folder in RELEASED.iterdir() if folder.is_dir())
LEDGER = [
    (id_, md5(str(id_).encode()).hexdigest(), "paid" if id_ in (7, 15999) else "open")
    for id_ in range(1, 16001)
    if id_ % 1000
]
EVERYTHING = {
    "id": 1,
    "flag": True,
    "tiny": -128,
    "small": 32767,
    "big": -(2**63) + 1,
    "huge": 2**64 - 1,
    "single": 1.5,
    "wide": 0.1,
    "price": Decimal("1234567890123456.7891"),
    "code": "gås",
    "bytes": b"\x00\xff",
    "day": date(2024, 2, 29),
    "clock": time(23, 59, 59, 999999),
    "local": datetime(1969, 12, 31, 23, 59, 59, 125000),
    "instant": datetime(2024, 3, 5, 10, tzinfo=UTC),
    "span": pa.MonthDayNano([1, 2, 3 * 10**9]),
    "extra": '{"a": [1]}',
    "key": "123e4567-e89b-12d3-a456-426614174000",
    "tags": ["a", None],
    "home": {"street": "1 High St", "zip": "90210"},
    "answer": 7,
}
DEFAULTS = {**dict.fromkeys(EVERYTHING), "code": "new", "answer": 42}


@pytest.fixture(scope="module")
def sources(tmp_path_factory, kafka, lake, postgres, mariadb):
    with Sources(tmp_path_factory.mktemp("sources") / "work") as sources:
        yield sources


@pytest.fixture(scope="module", params=VERSIONS)
def kept(request):
    return RELEASED / request.param


@contextmanager
def serving_a_copy(kept, sources, home):
    shutil.copytree(kept / "data", home / "data")
    for key, data in Folder(kept / "bucket").files("").items():
        sources.bucket.put(key, data)
    with sources.serve(home, BINARY) as skein:
        with skein.connect(ADMIN_PASSWORD) as db:
            sources.give_addresses(db)
        yield skein


@pytest.fixture(scope="module")
def opened(kept, sources, tmp_path_factory):
    """For the tests that change nothing."""
    with serving_a_copy(kept, sources, tmp_path_factory.mktemp("released")) as skein:
        yield skein


@pytest.fixture(scope="module")
def db(opened):
    with opened.connect(ADMIN_PASSWORD) as client:
        yield client


@pytest.fixture(scope="module")
def ada(opened):
    with opened.connect(USER_PASSWORD, user="ada") as client:
        yield client


def test_this_version_has_a_kept_directory():
    workspace = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]

    assert workspace["package"]["version"] in VERSIONS, "see support/keep_release.py"


def test_a_user_logs_in_with_a_password_or_a_token(opened, kept, ada):
    token = (kept / "token").read_text().strip()
    bearer = {"adbc.flight.sql.authorization_header": f"Bearer {token}"}

    assert ada.value("SELECT current_user") == "ada"
    with Client(opened.url, bearer) as by_bearer, opened.connect(token, user="ada") as by_password:
        assert by_bearer.value("SELECT current_user") == "ada"
        assert by_password.value("SELECT current_user") == "ada"
    wrong = Failure.of_call(lambda: opened.connect(ADMIN_PASSWORD, user="ada").run("SELECT 1"))
    assert wrong.code == "UNAUTHENTICATED"


def test_a_user_has_rights_by_grant_by_role_and_by_ownership(ada):
    assert ada.value("SELECT count(*) FROM sales.everything") == 2
    assert ada.column("SELECT entry FROM paid ORDER BY entry") == [7, 15999]
    assert ada.value("SELECT count(*) FROM lake=>pond.north.birds") == 2
    assert ada.value("SELECT entry FROM diary") == "mine"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM ledger",
        "SELECT * FROM shop=>birds",
        "DELETE FROM sales.everything",
        "INSERT INTO lake=>pond.north.birds VALUES (12, 'coot')",
        "CREATE ROLE others",
    ],
)
def test_a_user_is_denied_what_was_revoked_or_never_granted(ada, sql):
    assert ada.failure(sql).code == "PERMISSION_DENIED"


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("rest=>released.birds", [(1, "ibis")]),
        ("delta=>pond.birds", [(2, "dove")]),
        ("delta_birds", [(2, "dove")]),
        ("ducks=>main.birds", [(3, "duck")]),
        ("csv_birds", [(4, "crow")]),
        ("read_csv('files/birds.csv', storage => 'disk')", [(5, "lark")]),
        ("shop=>birds", [(6, "petrel")]),
        ("crm=>birds", [(7, "myna")]),
        ("notes=>birds", [(8, "swift")]),
        ("sqlite_birds", [(8, "swift")]),
        ("bus=>birds", [(9, "kite")]),
        ("lake=>pond.north.birds", [(10, "goose"), (11, "swan")]),
    ],
)
def test_each_source_is_read_with_its_stored_credentials(db, table, rows):
    assert db.rows(f"SELECT * FROM {table} ORDER BY id") == rows


def test_definitions_keep_their_details(db):
    assert db.value("SELECT _key FROM bus=>birds") == "first"
    assert len(db.rows("SHOW HISTORY lake=>pond.north.birds")) == 2
    assert any("released" in str(row) for row in db.rows("SHOW ICEBERG TABLES rest"))
    # Its brokers cannot be altered, so it cannot be read.
    definition = db.rows("SHOW CREATE TABLE readings")[0][-1]
    parts = ("meter", "kwh", "kafka.invalid:9092", "'meters'", "'jsonl'")
    assert [part for part in parts if part not in definition] == []


def test_a_view_reads_its_catalogs(db):
    assert db.column("SELECT name FROM every_bird ORDER BY name") == ["goose", "petrel", "swan"]


def test_a_value_of_every_type_is_as_it_was_written(db):
    rows = db.records("SELECT * FROM sales.everything ORDER BY id")

    assert rows == [EVERYTHING, {**DEFAULTS, "id": 2}]


def test_deleted_rows_updates_and_altered_columns_hold(db):
    rows = db.arrow("SELECT * FROM ledger ORDER BY id")

    assert rows.column_names == ["id", "digest", "state"]
    assert [tuple(row.values()) for row in rows.to_pylist()] == LEDGER


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("code", "'four'"),
        ("extra", "'{'"),
        ("key", "'no uuid'"),
        ("home", "ROW('1 High St', '902100')"),
    ],
)
def test_declared_types_are_still_enforced(db, column, value):
    failure = db.failure(f"INSERT INTO sales.everything (id, {column}) VALUES (3, {value})")

    assert (failure.code, failure.lacks(column)) == ("INVALID_ARGUMENT", [])


def test_not_null_is_still_enforced(db):
    assert db.failure("INSERT INTO sales.everything (id) VALUES (NULL)").lacks("null", "id") == []


def test_it_takes_writes_and_keeps_them_over_a_restart(kept, sources, tmp_path):
    with serving_a_copy(kept, sources, tmp_path) as skein:
        with skein.connect(ADMIN_PASSWORD) as db:
            db.run(
                "INSERT INTO sales.everything (id) VALUES (3)",
                "DELETE FROM ledger WHERE id = 1",
                "UPDATE ledger SET state = 'paid' WHERE id = 2",
                "ALTER TABLE ledger ADD COLUMN dropped TEXT",
                "CREATE TABLE homes (home address)",
                "INSERT INTO homes VALUES (ROW('2 Low St', '10001'))",
                "INSERT INTO lake=>pond.north.birds VALUES (12, 'coot')",
                "ARCHIVE bus=>birds",
                "CREATE USER bo PASSWORD 'of-today'",
                "GRANT analysts TO bo",
                "DROP TOKEN dashboards",
            )
            (made,) = db.records("CREATE TOKEN reports FOR bo")
        skein.restart()

        with skein.connect(ADMIN_PASSWORD) as db, skein.connect(made["token"], user="bo") as bo:
            added = db.records("SELECT * FROM sales.everything WHERE id = 3")
            assert added == [{**DEFAULTS, "id": 3}]
            assert db.rows("SELECT count(*), count(dropped) FROM ledger") == [(len(LEDGER) - 1, 0)]
            assert db.value("SELECT (home).zip FROM homes") == "10001"
            assert db.value("SELECT name FROM lake=>redpanda.released_orders") == "kite"
            assert bo.column("SELECT entry FROM paid ORDER BY entry") == [2, 7, 15999]
            assert bo.column("SELECT id FROM lake=>pond.north.birds ORDER BY id") == [10, 11, 12]
        dropped = (kept / "token").read_text().strip()
        refusal = Failure.of_call(lambda: skein.connect(dropped, user="ada").run("SELECT 1"))
        assert refusal.code == "UNAUTHENTICATED"
