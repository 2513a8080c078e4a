"""Secrets in use: rotation, revocation, who may use one, and where credentials are sent."""

import pyarrow as pa
import pytest
from pyarrow import flight

from harness.servers.seaweedfs import ACCESS_KEY, REGION, SECRET_KEY
from support.relay import Relay
from support.skein import Skein


@pytest.fixture
def query(lake, ns):
    lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    return f"SELECT id FROM lake=>{ns}.t"


def secret_sql(key=SECRET_KEY, more=""):
    return (
        "CREATE OR REPLACE PERSISTENT SECRET keys (TYPE S3, PROVIDER CONFIG, "
        f"KEY_ID '{ACCESS_KEY}', SECRET '{key}', REGION '{REGION}'{more})"
    )


def lake_sql(lake):
    storage = f"CREATE STORAGE s3 TYPE = S3 WITH (endpoint = '{lake.s3_url}', secret = 'keys')"
    return f"{storage}; {lake.catalog_sql('lake', 's3')}"


def test_a_new_version_or_a_drop_holds_from_the_next_statement(team, lake, query):
    db, states = team.admin, "SELECT state, active_version FROM system.secrets"
    db.run(secret_sql(), lake_sql(lake))
    ada = team.member("SELECT ON EXTERNAL SOURCE lake")
    assert ada.column(query) == [1]

    db.run(secret_sql("wrong"))
    assert "secret_access_key" in ada.failure(query).message
    db.run(secret_sql())
    assert ada.column(query) == [1]
    assert db.rows(states) == [("active", 3)]

    wire = team.wire(ada)
    unfetched = wire.query(wire.prepare(query).handle)
    db.run("DROP PERSISTENT SECRET keys")
    assert '"keys" was dropped' in ada.failure(query).message
    with pytest.raises(flight.FlightUnauthorizedError, match="was dropped"):
        wire.fetch(unfetched).read_all()
    assert db.rows(states) == [("revoked", None)]

    db.run(secret_sql())
    assert ada.column(query) == [1]
    assert db.rows(states) == [("active", 4)]


def test_a_source_works_only_while_its_owner_may_use_its_secret(team, lake, query):
    team.admin.run(secret_sql())
    ada = team.member("SOURCE_ADMIN", "SECRET_ADMIN", "CREATE ON SCHEMA public")
    assert ada.is_denied(lake_sql(lake))

    team.admin.run(f"GRANT USAGE ON SECRET keys TO {ada}")
    ada.run(lake_sql(lake))
    assert ada.column(query) == [1]

    team.admin.run(f"REVOKE USAGE ON SECRET keys FROM {ada}")
    assert ada.is_denied(query)
    assert ada.is_denied(f"ALTER STORAGE s3 WITH (endpoint = '{lake.catalog_url}')")


def test_stored_credentials_follow_no_change_of_address(team, lake, query):
    db = team.admin
    db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
    with Relay(lake.s3_url.removeprefix("http://")) as elsewhere:
        move = f"ALTER STORAGE s3 WITH (endpoint = 'http://{elsewhere.address}'{{}})"
        for partly in ("", f", access_key_id = '{ACCESS_KEY}'"):
            assert "secret_access_key" in db.failure(move.format(partly)).message
        assert db.column(query) == [1]
        assert elsewhere.requests == b""

        db.run(move.format(f", access_key_id = '{ACCESS_KEY}', secret_access_key = '{SECRET_KEY}'"))
        assert db.column(query) == [1]
        assert ACCESS_KEY.encode() in elsewhere.requests


def test_a_secret_with_an_endpoint_goes_nowhere_else(team, lake, query, dead_address):
    pinned = f", ENDPOINT '{lake.s3_url}'"
    team.admin.run(secret_sql(more=pinned), lake_sql(lake))
    assert (
        "differs"
        in team.admin.failure(f"ALTER STORAGE s3 WITH (endpoint = '{dead_address}')").message
    )

    keeper = team.member("SECRET_ADMIN")
    keeper.run(secret_sql(more=pinned))
    assert "SOURCE_ADMIN" in keeper.failure(secret_sql(more=f", ENDPOINT '{dead_address}'")).message
    assert keeper.is_denied(secret_sql(more=f"{pinned}, SCOPE 's3://other'"))
    assert team.admin.column(query) == [1]


def test_secrets_open_only_under_the_key_that_sealed_them(tmp_path, lake, query):
    key_file = tmp_path / "key"
    key_file.write_text("ab" * 32)
    with Skein(tmp_path, ["--key-file", key_file]) as skein, skein.connect() as db:
        db.run(secret_sql(), lake_sql(lake))

    for variables, refusal in (({"SKEIN_KEY": "cd" * 32}, "key is wrong"), ({}, "key is missing")):
        with pytest.raises(RuntimeError, match=refusal):
            Skein(tmp_path, variables=variables)
    with Skein(tmp_path, variables={"SKEIN_KEY": "ab" * 32}) as skein, skein.connect() as db:
        assert db.column(query) == [1]
