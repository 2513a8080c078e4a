"""No location in Iceberg metadata leads out of a storage's url, or out of what is granted on it."""

import io
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest

from support.common import unique
from support.relay import Relay
from support.stores import BIRDS, S3Bucket, Store, write_birds

STRAY = "stray"
"""In the name of every file that a test points the metadata at."""

# From a storage whose url is {url}, which ends in /sales, to the folder in which a file is put.
WAYS_OUT = {
    "dots": "{url}/../hr",
    "encoded dots": "{url}/%2e%2e/hr",
    "twice encoded dots": "{url}/%252E%252E/hr",
    "encoded slash": "{url}/..%2Fhr",
    "sibling prefix": "{url}-old",
    "another bucket": "s3://other/{prefix}",
    "local path": "{disk}",
    "file url": "file://{disk}",
}
POSITION_DELETES, EQUALITY_DELETES = 1, 2


@pytest.fixture
def relay(s3):
    with Relay(s3.address["endpoint"].removeprefix("http://")) as relay:
        yield relay


def requests_for(relay, text):
    """The methods of the requests whose path holds `text`."""
    lines = re.findall(r"(GET|HEAD|PUT|POST|DELETE) (/\S*) HTTP/", relay.requests.decode("latin-1"))
    return [method for method, path in lines if text in path]


@dataclass
class Forgery:
    """Rewrites the metadata of a table of one data file, in place, to point at `folder`."""

    table: str
    store: Store
    other_bucket: S3Bucket
    disk: Path

    def __post_init__(self):
        self.files = self.store.bucket.files(self.store.prefix)
        self.metadata_key = max(key for key in self.files if key.endswith(".metadata.json"))
        self.metadata = json.loads(self.files[self.metadata_key])
        self.list_key = self.key(self.metadata["snapshots"][0]["manifest-list"])
        (manifest,) = fastavro.reader(io.BytesIO(self.files[self.list_key]))
        self.manifest_key = self.key(manifest["manifest_path"])

    def folder(self, way):
        return WAYS_OUT[way].format(url=self.store.url, prefix=self.store.prefix, disk=self.disk)

    def key(self, location):
        return location.removeprefix(f"{self.store.origin}/")

    def table_location(self, folder):
        self.save(location=f"{folder}/{STRAY}")

    def manifest_list(self, folder):
        (snapshot,) = self.metadata["snapshots"]
        self.save(snapshots=[{**snapshot, "manifest-list": self.copy(self.list_key, folder)}])

    def manifest(self, folder):
        location = self.copy(self.manifest_key, folder)
        self.edit(self.list_key, lambda manifest: manifest.update(manifest_path=location))

    def data_file(self, folder):
        self.edit(self.manifest_key, lambda entry: self.repoint(entry["data_file"], folder))

    def position_delete_file(self, folder):
        self.add_deletes(folder, content=POSITION_DELETES)

    def equality_delete_file(self, folder):
        self.add_deletes(folder, content=EQUALITY_DELETES, equality_ids=[1])

    def add_deletes(self, folder, **fields):
        """A second manifest, whose one file applies to the data file."""
        key = f"{self.manifest_key}.deletes"
        self.edit(
            self.manifest_key, lambda entry: self.repoint(entry["data_file"], folder, **fields), key
        )
        location = f"{self.store.origin}/{key}"
        self.edit(
            self.list_key,
            lambda manifest: manifest.update(manifest_path=location, content=1, sequence_number=2),
            keeps_original=True,
        )

    def repoint(self, file, folder, **fields):
        file.update(file_path=self.copy(self.key(file["file_path"]), folder), **fields)

    def save(self, **fields):
        self.store.bucket.put(self.metadata_key, json.dumps({**self.metadata, **fields}).encode())

    def edit(self, key, change, new_key=None, *, keeps_original=False):
        reader, output = fastavro.reader(io.BytesIO(self.files[key])), io.BytesIO()
        (record,) = reader
        originals = [dict(record)] if keeps_original else []
        change(record)
        schema = json.loads(reader.metadata["avro.schema"])
        if "equality_ids" in record.get("data_file", {}):
            (file,) = (field["type"] for field in schema["fields"] if field["name"] == "data_file")
            file["fields"].append(
                {"name": "equality_ids", "type": {"type": "array", "items": "int"}}
            )
        fastavro.writer(output, schema, [*originals, record], metadata=reader.metadata)
        self.store.bucket.put(new_key or key, output.getvalue())

    def copy(self, key, folder):
        """Puts a sound copy wherever `folder` could lead, so that only a check can fail a query."""
        prefix, data = self.store.prefix, self.files[key]
        for place in (prefix, f"{prefix}-old", prefix.replace("/sales", "/hr")):
            self.store.bucket.put(f"{place}/{STRAY}", data)
        self.other_bucket.put(f"{prefix}/{STRAY}", data)
        (self.disk / STRAY).write_bytes(data)
        return f"{folder}/{STRAY}"


@pytest.fixture
def forgery(db, s3, relay, name, tmp_path):
    store = replace(s3, prefix=f"{s3.prefix}/sales")
    db.run(store.storage_sql(name, endpoint=f"http://{relay.address}"))
    other_bucket = S3Bucket(s3.address["endpoint"], "other")
    return Forgery(write_birds(db, name), store, other_bucket, tmp_path)


def assert_outside(failure):
    assert failure.code == "PERMISSION_DENIED", failure.message
    assert "is outside storage" in failure.message


@pytest.mark.parametrize("level", ["manifest_list", "manifest", "data_file"])
def test_a_file_elsewhere_in_the_scope_is_read(db, forgery, relay, level):
    getattr(forgery, level)(f"{forgery.store.url}/pond/..")

    assert db.records(f"SELECT * FROM {forgery.table} ORDER BY id") == BIRDS
    assert "GET" in requests_for(relay, STRAY)


@pytest.mark.parametrize("way", WAYS_OUT)
@pytest.mark.parametrize(
    "level",
    [
        "table_location",
        "manifest_list",
        "manifest",
        "data_file",
        "position_delete_file",
        "equality_delete_file",
    ],
)
def test_a_file_outside_is_never_asked_for(db, forgery, relay, level, way):
    getattr(forgery, level)(forgery.folder(way))

    for query in ("SELECT * FROM {}", "SELECT count(*) FROM {}", "EXPLAIN SELECT id FROM {}"):
        assert_outside(db.failure(query.format(forgery.table)))
    assert requests_for(relay, STRAY) == []


@pytest.mark.parametrize("folder_property", ["write.data.path", "write.metadata.path"])
class TestWrites:
    def test_a_folder_elsewhere_in_the_scope_is_written(self, db, forgery, relay, folder_property):
        forgery.save(properties={folder_property: f"{forgery.store.url}/{STRAY}"})

        db.run(f"INSERT INTO {forgery.table} VALUES (3, 'swan')")

        assert "PUT" in requests_for(relay, STRAY)

    @pytest.mark.parametrize("way", WAYS_OUT)
    def test_a_folder_outside_is_not(self, db, forgery, relay, folder_property, way):
        forgery.save(properties={folder_property: f"{forgery.folder(way)}/{STRAY}"})

        assert_outside(db.failure(f"INSERT INTO {forgery.table} VALUES (3, 'swan')"))

        assert requests_for(relay, STRAY) == []
        assert list(forgery.disk.iterdir()) == []
        assert db.records(f"SELECT * FROM {forgery.table} ORDER BY id") == BIRDS
        assert forgery.store.stored_rows().to_pylist() == BIRDS


def test_a_narrowed_url_holds_at_the_next_statement(db, forgery, relay, name):
    db.run(f"ALTER STORAGE {name} WITH (url = '{forgery.store.url}/lagoon')")
    relay.requests.clear()

    assert_outside(db.failure(f"SELECT * FROM {forgery.table}"))
    assert relay.requests == b""


class TestScopeOfASecret:
    @pytest.fixture(params=["s3", "gcs", "azure"])
    def store(self, request, db, s3, gcs, azure, name):
        store = {"s3": s3, "gcs": gcs, "azure": azure}[request.param]
        db.run(store.secret_sql(name))
        return store

    def test_a_url_may_be_narrower(self, db, store, name):
        inner = replace(store, prefix=f"{store.prefix}/inner")
        db.run(inner.using(secret=name).storage_sql(name))

        write_birds(db, name)

        assert inner.stored_rows().to_pylist() == BIRDS

    @pytest.mark.parametrize("url", ["{0.origin}", "{0.url}-old", "{0.url}/../hr"])
    def test_a_url_may_not_lie_outside(self, db, store, name, url):
        failure = db.failure(store.using(secret=name).storage_sql(name, url=url.format(store)))

        assert failure.code == "PERMISSION_DENIED"
        assert "outside the SCOPE of its secret" in failure.message

    def test_a_narrowed_scope_holds_at_the_next_statement(self, db, store, name):
        db.run(store.using(secret=name).storage_sql(name))
        table = write_birds(db, name)

        db.run(store.secret_sql(name, url=f"{store.url}/inner"))

        assert db.failure(f"SELECT * FROM {table}").code == "PERMISSION_DENIED"


@pytest.fixture
def tables(lake, ns):
    """The folders, below the warehouse, of pyiceberg's tables `t` and `t_old`."""
    written = (lake.write_table(f"{ns}.{t}", pa.Table.from_pylist(BIRDS)) for t in ("t", "t_old"))
    return [table.location().removeprefix("s3://warehouse/") for table in written]


def catalog_checks(db, catalog):
    return {check: (ok, detail) for check, ok, detail in db.rows(f"TEST CATALOG {catalog}")}


class TestCatalogCheck:
    def test_it_passes_when_tables_lie_inside(self, db, forgery, name):
        checks = catalog_checks(db, f"{name}_lake")

        assert [ok for ok, _ in checks.values()] == [True] * len(checks)
        assert "Those 1 lie inside" in checks["scope"][1]

    @pytest.mark.parametrize("way", WAYS_OUT)
    def test_it_names_a_table_that_lies_outside(self, db, forgery, name, way):
        forgery.table_location(forgery.folder(way))

        ok, detail = catalog_checks(db, f"{name}_lake")["scope"]

        assert ok is False
        assert "pond.birds" in detail

    def test_a_rest_catalog_is_checked_without_its_storage(self, db, lake, ns, tables, relay, name):
        url, endpoint = f"s3://warehouse/{tables[0]}", f"http://{relay.address}"
        db.run(
            lake.storage_sql(name, url=url, endpoint=endpoint), lake.catalog_sql(f"{name}_c", name)
        )

        checks = {check: ok for check, (ok, _) in catalog_checks(db, f"{name}_c").items()}

        assert checks == {"endpoint": True, "login": True, "list": True, "scope": False}
        assert_outside(db.failure(f"SELECT count(*) FROM {name}_c=>{ns}.t_old"))
        assert relay.requests == b""
        assert db.records(f"SELECT * FROM {name}_c=>{ns}.t ORDER BY id") == BIRDS


class TestGrantsOnAStorage:
    """A user's own catalog reaches only as much of another's storage as is granted."""

    @pytest.fixture
    def user(self):
        return unique("user")

    @pytest.fixture
    def grantee(self, skein, db, lake, relay, name, user):
        db.run(
            lake.storage_sql(name, url="s3://warehouse", endpoint=f"http://{relay.address}"),
            f"CREATE USER {user} PASSWORD 'mallard-duck'",
            f"GRANT SOURCE_ADMIN TO {user}",
            f"GRANT CREATE ON SCHEMA public TO {user}",
        )
        with skein.connect(user=user, password="mallard-duck") as client:
            yield client

    @pytest.fixture
    def create_catalog(self, lake, name):
        options = f"uri = '{lake.catalog_url}', writable = 'true'"
        return f"CREATE ICEBERG CATALOG {name}_c STORAGE {name} WITH ({options})"

    @pytest.fixture
    def table(self, db, grantee, create_catalog, ns, tables, name, user):
        db.run(f"GRANT SELECT ON STORAGE {name} => '{tables[0]}/*' TO {user}")
        grantee.run(create_catalog)
        return f"{name}_c=>{ns}.t"

    def test_a_catalog_needs_a_grant(self, grantee, create_catalog):
        assert grantee.failure(create_catalog).code == "PERMISSION_DENIED"

    def test_only_what_matches_is_read(self, db, grantee, table, tables, relay):
        assert grantee.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS

        # A catalog has its owner's rights, even when a superuser asks.
        for client in (grantee, db):
            assert client.failure(f"SELECT count(*) FROM {table}_old").code == "PERMISSION_DENIED"
        assert requests_for(relay, tables[1]) == []

    def test_writing_needs_insert(self, db, grantee, table, tables, relay, name, user):
        insert = f"INSERT INTO {table} VALUES (3, 'swan')"

        failure = grantee.failure(insert)
        assert failure.code == "PERMISSION_DENIED"
        assert "lacks INSERT" in failure.message
        assert set(requests_for(relay, "/")) <= {"GET", "HEAD"}

        db.run(f"GRANT INSERT ON STORAGE {name} => '{tables[0]}/*' TO {user}")
        grantee.run(insert)
        assert grantee.value(f"SELECT count(*) FROM {table}") == len(BIRDS) + 1

    def test_a_revoke_holds_at_the_next_statement(self, db, grantee, table, name, user):
        grantee.run(f"SELECT * FROM {table}")

        db.run(f"REVOKE SELECT ON STORAGE {name} FROM {user}")

        assert grantee.failure(f"SELECT * FROM {table}").code == "PERMISSION_DENIED"

    def test_a_grantee_cannot_test_or_change_the_storage(self, grantee, table, name):
        for statement in (f"TEST STORAGE {name}", f"ALTER STORAGE {name} WITH (url = NULL)"):
            assert grantee.failure(statement).code == "PERMISSION_DENIED"
