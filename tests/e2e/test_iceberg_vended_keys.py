"""Keys that a catalog hands out with a table. MinIO and Azurite check them for real."""

import json
import time
from dataclasses import replace

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness.servers.azurite import ACCOUNT
from support.cloud_doubles import GOOGLE_INSTANCE_TOKEN, forward, json_reply
from support.rest_door import CatalogDoor, refusal
from support.stores import BIRDS, sas_token, write_birds

WRONG = {"s3.access-key-id": "nobody", "s3.secret-access-key": "mistaken-swan"}


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture
def keys(identities):
    """Temporary keys of MinIO's."""
    keys = identities.temporary_keys()
    return {
        "s3.access-key-id": keys["AccessKeyId"],
        "s3.secret-access-key": keys["SecretAccessKey"],
        "s3.session-token": keys["SessionToken"],
    }


@pytest.fixture
def keyless(reference):
    return reference.store.using(vended_only="true")


@pytest.fixture
def table(db, reference, door, space, keyless):
    """Holds 1 and 2, in a catalog whose storage has no keys."""
    space.write("t", 1, 2)
    return f"{reference.attach(db, keyless, uri=door.url)}=>{space.name}.t"


def in_config(keys):
    return {"config": keys}


def by_prefix(*pairs):
    return {"storage-credentials": [{"prefix": its, "config": keys} for its, keys in pairs]}


@pytest.mark.parametrize("vend", [in_config, lambda keys: by_prefix(("s3", keys))])
def test_they_serve_reads_writes_and_a_purge(db, skein, reference, door, space, table, keys, vend):
    door.vends = vend(keys)
    address = {"s3.endpoint": reference.s3_url, "s3.region": "us-east-1"}
    theirs = RestCatalog("door", uri=door.url, **address).load_table(f"{space.name}.t")
    theirs.append(pa.table({"id": [3]}))
    db.run(f"INSERT INTO {table} VALUES (4)", f"CREATE TABLE {table}2 AS SELECT * FROM {table}")

    assert space.ids("t2") == db.column(f"SELECT id FROM {table} ORDER BY id") == [1, 2, 3, 4]
    shown = str([db.rows(f"EXPLAIN ANALYZE SELECT * FROM {table}"), skein.log.read_text()])
    assert [key for key in keys.values() if key in shown] == []
    db.run(f"DROP TABLE {table} PURGE", f"DROP TABLE {table}2 PURGE")
    assert space.files() == set()


def test_a_scan_that_is_fetched_later_gets_keys_again(db, wire, door, table, keys):
    door.vends = in_config(keys)
    planned = wire.query(wire.prepare(f"SELECT sum(id) AS total FROM {table}").handle)
    db.run(f"INSERT INTO {table} VALUES (10)")

    assert wire.fetch(planned).read_all().to_pylist() == [{"total": 3}]


def test_the_longest_prefix_wins(db, reference, door, space, table, keys):
    location = space.load("t").location()
    prefixes = [(location.replace("s3:", "s3a:"), keys), (reference.store.url, WRONG)]
    door.vends = {**in_config(WRONG), **by_prefix(*prefixes, (f"{location}/dat", WRONG))}

    assert db.value(f"SELECT sum(id) FROM {table}") == 3


def test_they_open_nothing_outside_the_scope(db, reference, door, space, table, keys, strict_s3):
    door.vends = in_config(keys)
    elsewhere = space.write("elsewhere", 1, **{"write.data.path": strict_s3.url})
    before = db.counters()["storage_denials"]

    for statement in ("SELECT * FROM {}", "INSERT INTO {} VALUES (1)", "DROP TABLE {} PURGE"):
        failure = db.failure(statement.format(table.removesuffix("t") + "elsewhere"))
        assert (failure.code, failure.lacks("outside storage")) == ("PERMISSION_DENIED", [])
    assert db.counters()["storage_denials"] >= before + 3
    assert elsewhere.scan().count() == len(strict_s3.files()) == 1


def test_they_open_nothing_that_the_owner_was_not_granted(
    team, reference, door, space, keyless, keys
):
    door.vends = in_config(keys)
    for name in ("open", "closed"):
        space.write(name, 1)
    team.admin.run(keyless.storage_sql("s"))
    ann = team.member(
        "SOURCE_ADMIN", "CREATE ON SCHEMA public", f"SELECT ON STORAGE s => '{space.name}/open/*'"
    )
    ann.run(f"CREATE ICEBERG CATALOG c STORAGE s WITH (uri = '{door.url}', writable = 'true')")

    assert ann.value(f"SELECT id FROM c=>{space.name}.open") == 1
    assert ann.is_denied(f"SELECT id FROM c=>{space.name}.closed")
    assert ann.is_denied(f"INSERT INTO c=>{space.name}.open VALUES (2)")
    assert ann.is_denied(f"DROP TABLE c=>{space.name}.open PURGE")
    assert space.ids("open") == [1]


def test_a_vended_endpoint_is_ignored(db, door, table, keys):
    door.vends = in_config({**keys, "s3.endpoint": f"{door.url}/store"})

    assert db.value(f"SELECT sum(id) FROM {table}") == 3
    assert not any(request.path.startswith("/store") for request in door.requests)


def test_expired_ones_are_an_error_until_new_ones_come(db, door, table, keys):
    def vend(seconds):
        end = str(int((time.time() + seconds) * 1000))
        door.vends = in_config({**keys, "s3.session-token-expires-at-ms": end})

    query = f"SELECT sum(id) FROM {table}"
    vend(3600)
    assert db.value(query) == 3
    vend(-1)
    failure = db.failure(query)
    assert (failure.code, failure.lacks("vended", "expired")) == ("PERMISSION_DENIED", [])
    vend(3600)
    assert db.value(query) == 3


@pytest.mark.parametrize(
    ("vended", "complaint"),
    [
        ({}, "vended_only"),
        ({**WRONG, "s3.session-token": "a\nb"}, "vended_only"),
        (WRONG, "vended these keys"),
    ],
    ids=["none", "malformed", "wrong"],
)
def test_without_good_ones_the_error_says_why(db, door, table, vended, complaint):
    door.vends = in_config(vended)
    failure = db.failure(f"SELECT * FROM {table}")

    assert (failure.code, failure.lacks(complaint, "mistaken-swan")) == (
        "PERMISSION_DENIED",
        ["mistaken-swan"],
    )


def test_the_storages_own_keys_serve_when_none_are_asked_for(db, reference, door, space):
    space.write("t", 1)
    door.vends = in_config(WRONG)
    catalog = reference.attach(db, uri=door.url, vended_credentials="false")

    assert db.value(f"SELECT id FROM {catalog}=>{space.name}.t") == 1
    assert not any("x-iceberg-access-delegation" in request.headers for request in door.requests)


def test_a_stores_retries_are_counted(db, reference, space):
    space.write("t", 1)
    failures = [refusal(503), refusal(500)]
    with CatalogDoor(reference.s3_url) as store:
        address = reference.s3_url.removeprefix("http://")
        store.meddle = lambda sent: (
            failures.pop() if failures else forward(address, sent, sent.headers)
        )
        catalog = reference.attach(db, replace(reference.store, address={"endpoint": store.url}))
        before = db.counters()["storage_retries"]

        assert db.value(f"SELECT id FROM {catalog}=>{space.name}.t") == 1
        assert db.counters()["storage_retries"] == before + 2


def test_a_storage_cannot_both_have_keys_and_lack_them(db, reference, keyless, name):
    assert db.failure(reference.store.storage_sql(name, vended_only="true")).lacks("both") == []
    db.run(keyless.storage_sql(name))
    assert [ok for _, ok, _ in db.rows(f"TEST STORAGE {name}")] == [None, True, True, None, None]
    assert db.failure(f"ALTER STORAGE {name} WITH (vended_only = 'false')").lacks("needs") == []


@pytest.mark.parametrize(
    ("cloud", "setting"),
    [
        ("gcs", "gcs.oauth2.token"),
        ("azure", "adls.sas-token"),
        ("azure", f"adls.sas-token.{ACCOUNT}.dfs.core.windows.net"),
    ],
)
def test_other_clouds(db, reference, door, gcs, azure, name, cloud, setting):
    store, token = {"gcs": (gcs, GOOGLE_INSTANCE_TOKEN), "azure": (azure, sas_token())}[cloud]
    db.run(store.storage_sql(name))
    write_birds(db, name)
    metadata = json.loads(
        max(item for item in store.files().items() if item[0].endswith(".json"))[1]
    )
    config = {setting: token, "adls.sas-token.zanother": "sig=mistaken"}
    door.meddle = lambda request: (
        "/tables/" in request.path and json_reply(metadata=metadata, config=config)
    )
    catalog = reference.attach(db, store.using(vended_only="true"), uri=door.url)

    assert db.records(f"SELECT * FROM {catalog}=>pond.birds ORDER BY id") == BIRDS
