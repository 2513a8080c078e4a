"""Metadata is fetched once, yet is never stale and never a way around a scope or a grant."""

import re
import shutil

import pyarrow as pa
import pytest

from support.common import unique
from support.relay import Relay
from support.skein import Skein

KIB = 1024


class Door:
    """A storage and a catalog of one name, whose requests to S3 are seen."""

    def __init__(self, db, lake, relay):
        self.name, self._relay = unique("c"), relay
        self.storage = f"{self.name}_files"
        db.run(
            lake.storage_sql(self.storage, endpoint=f"http://{relay.address}"),
            lake.catalog_sql(self.name, self.storage),
        )

    def fetched(self, suffix):
        """The paths of the requests since the last call."""
        paths = re.findall(rb"(?:GET|HEAD) (/\S+) HTTP/1", bytes(self._relay.requests))
        self._relay.requests.clear()
        return [path.decode() for path in paths if path.endswith(suffix.encode())]


@pytest.fixture
def relay(lake):
    with Relay(lake.s3_url.removeprefix("http://")) as relay:
        yield relay


@pytest.fixture
def door(db, lake, relay):
    return Door(db, lake, relay)


@pytest.fixture
def table(lake, ns):
    return lake.write_table(f"{ns}.t", pa.table({"id": [1, 2]}))


@pytest.fixture
def t(db, door, table, ns):
    """The table's name, once all that can be cached of it is."""
    name = f"{door.name}=>{ns}.t"
    assert db.column(f"SELECT id FROM {name}") == [1, 2]
    return name


def test_a_manifest_is_fetched_once_whatever_the_filter_or_session(skein, db, door, t):
    assert len(door.fetched(".avro")) == 2

    assert db.column(f"SELECT id FROM {t} WHERE id > 1") == [2]
    with skein.connect() as other:
        assert other.value(f"SELECT count(*) FROM {t}") == 2

    assert door.fetched(".avro") == []


def test_a_footer_is_fetched_once(db, door, lake, ns):
    # Large enough that its footer and its rows do not come in one request.
    lake.write_table(f"{ns}.t", pa.table({"id": range(500_000), "one": [1] * 500_000}))
    requests = []
    for _ in range(2):
        assert db.value(f"SELECT sum(one) FROM {door.name}=>{ns}.t") == 500_000
        requests.append(len(door.fetched(".parquet")))

    assert requests[1] < requests[0]


def test_a_commit_is_seen_at_once_and_only_its_own_metadata_is_fetched(db, door, table, t):
    known = door.fetched(".avro")
    table.append(pa.table({"id": [3]}))

    assert db.column(f"SELECT id FROM {t} ORDER BY id") == [1, 2, 3]
    assert len(set(door.fetched(".avro")) - set(known)) == 2

    table.update_schema().rename_column("id", "ring").commit()
    assert db.column(f"SELECT ring FROM {t} WHERE ring = 3") == [3]


def test_a_table_that_is_made_again_in_a_catalog(db, lake, ns, t):
    lake.catalog.purge_table(f"{ns}.t")
    assert db.failure(f"SELECT * FROM {t}").code == "NOT_FOUND"

    lake.write_table(f"{ns}.t", pa.table({"name": ["goose"]}))

    assert db.records(f"SELECT * FROM {t}") == [{"name": "goose"}]


@pytest.mark.parametrize("path", ["", "metadata/v2.metadata.json"], ids=["folder", "metadata file"])
def test_a_table_that_is_made_again_with_the_same_file_names(disk_db, spark_table, path):
    table = spark_table("(id BIGINT)")
    query = f"SELECT id FROM iceberg_scan('{table.folder / path}')"
    table.run("INSERT INTO {t} VALUES (1)")
    assert disk_db.column(query) == [1]

    shutil.rmtree(table.folder)
    table.run("CREATE TABLE {t} (id BIGINT) USING iceberg", "INSERT INTO {t} VALUES (2)")

    assert disk_db.column(query) == [2]


def revealing(table):
    """Statements that could be answered from cached metadata alone, and one that could not."""
    return [
        f"SELECT count(*) FROM {table}",
        f"SELECT id FROM {table} WHERE id = 77",
        f"EXPLAIN SELECT id FROM {table}",
        f"SELECT id FROM {table}",
    ]


@pytest.mark.parametrize("folder", ["data", "elsewhere"])
def test_a_narrowed_storage_holds_at_once(db, door, table, t, folder):
    db.run(f"ALTER STORAGE {door.storage} WITH (url = '{table.location()}/{folder}')")

    assert {db.failure(sql).code for sql in revealing(t)} == {"PERMISSION_DENIED"}


def test_a_cached_footer_is_out_of_reach_of_a_narrowed_storage(db, door, table, t):
    db.run(f"ALTER STORAGE {door.storage} WITH (url = '{table.location()}/metadata')")

    assert db.failure(f"SELECT id FROM {t}").code == "PERMISSION_DENIED"


def test_a_wrong_key_holds_at_once(db, door, t):
    db.run(f"ALTER STORAGE {door.storage} WITH (secret_access_key = 'not-the-key')")

    assert {db.failure(sql).code for sql in revealing(t)} == {"PERMISSION_DENIED"}


def test_a_storage_with_a_wrong_key_gains_nothing_from_another(db, lake, relay, ns, t, name):
    storage, endpoint = unique("s"), f"http://{relay.address}"
    db.run(
        lake.storage_sql(storage, endpoint=endpoint, secret_access_key="not-the-key"),
        lake.catalog_sql(name, storage),
    )

    assert {db.failure(sql).code for sql in revealing(f"{name}=>{ns}.t")} == {"PERMISSION_DENIED"}


def test_a_revoked_grant_holds_at_once(team, lake, relay, table, ns):
    door = Door(team.admin, lake, relay)
    grants = [f"SELECT ON EXTERNAL SOURCE {source}" for source in (door.name, door.storage)]
    reader = team.member(*grants)
    names = [f"{door.name}=>{ns}.t", f"iceberg_scan('{table.metadata_location}')"]
    statements = [sql for name in names for sql in revealing(name)]
    reader.run(*statements)

    team.admin.run(*(f"REVOKE {grant} FROM {reader}" for grant in grants))

    assert [sql for sql in statements if not reader.is_denied(sql)] == []


def test_the_cache_keeps_to_its_size(tmp_path, lake, relay, ns):
    columns = {f"c{n}": [n] for n in range(40)}
    table = lake.write_table(f"{ns}.t", pa.table(columns))
    for _ in range(11):
        table.append(pa.table(columns))

    def held_after_reading(size):
        (tmp_path / size).mkdir()
        with (
            Skein(tmp_path / size, ["--metadata-cache-size", size]) as skein,
            skein.connect() as db,
        ):
            door = Door(db, lake, relay)
            for _ in range(2):
                assert db.value(f"SELECT sum(c7) FROM {door.name}=>{ns}.t WHERE c1 = 1") == 12 * 7
            return db.counters()["metadata_cache_bytes"]

    assert held_after_reading("64MiB") > 64 * KIB
    assert 0 < held_after_reading("64KiB") <= 64 * KIB
