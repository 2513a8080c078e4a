"""S3, GCS and Azure storages hold tables, test themselves and check their options."""

import json
import random
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pytest

from harness.servers.azurite import ACCOUNT
from support.cloud_doubles import APPLICATION, AZURE_LOGIN, ROLE, STS, ServiceAccount
from support.skein import Skein
from support.stores import BIRDS, CONTAINER, S3_KEYS, sas_token, with_clause, write_birds

PROVIDERS = ["s3", "gcs", "azure"]
LOGINS = [*PROVIDERS, "s3 session", "azure sas", "azure application"]
ALL_PASS = {"identity": True, "endpoint": True, "tls": True, "list": True, "read": True}
NOT_ASKED = {"identity": None, "list": None, "read": None}
REFUSED = {**ALL_PASS, "identity": False, "list": False, "read": None}


@pytest.fixture(scope="module")
def skein(tmp_path_factory, cloud_variables):
    with Skein(tmp_path_factory.mktemp("skein"), variables=cloud_variables) as server:
        yield server


@pytest.fixture
def stores(s3, gcs, azure, azure_tls, strict_s3, identities):
    keys = identities.temporary_keys()
    return {
        "s3": s3,
        "s3 session": strict_s3.using(
            access_key_id=keys["AccessKeyId"],
            secret_access_key=keys["SecretAccessKey"],
            session_token=keys["SessionToken"],
        ),
        "gcs": gcs,
        "azure": azure,
        "azure sas": azure.using(sas_token=sas_token()),
        "azure application": azure_tls,
    }


@pytest.fixture(params=PROVIDERS)
def store(request, stores):
    return stores[request.param]


def outcomes(db, storage):
    return {check: ok for check, ok, _ in db.rows(f"TEST STORAGE {storage}")}


def details(db, storage):
    return {check: detail for check, _, detail in db.rows(f"TEST STORAGE {storage}")}


def spoilt(store):
    """The same login, with a credential that the store does not know."""
    wrong = {
        "secret_access_key": lambda: "wrongsecret",
        "service_account_key": lambda: ServiceAccount().key_file,
        "account_key": lambda: "d3JvbmdzZWNyZXQ=",
        "sas_token": lambda: sas_token().replace("sig=", "sig=AAAA"),
        "client_secret": lambda: "wrongsecret",
    }
    (key,) = wrong.keys() & store.credentials.keys()
    return store.using(**{**store.credentials, key: wrong[key]()})


@pytest.mark.parametrize("store", LOGINS, indirect=True)
class TestEveryLogin:
    def test_inline_credentials_write_and_read_a_table(self, db, store, name):
        db.run(store.storage_sql(name))

        table = write_birds(db, name)

        assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
        assert store.stored_rows().to_pylist() == BIRDS

    def test_a_secret_gives_the_credentials_the_address_and_the_url(self, db, store, name):
        db.run(
            store.secret_sql(name),
            f"CREATE STORAGE {name} TYPE = {store.type} WITH (secret = '{name}')",
        )

        table = write_birds(db, name)

        assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
        assert store.stored_rows().to_pylist() == BIRDS

    def test_a_failed_commit_removes_its_data_file(self, db, store, name):
        db.run(store.storage_sql(name))
        table = write_birds(db, name)
        files = store.bucket.files(store.prefix)
        newest = max(key for key in files if key.endswith(".metadata.json"))
        metadata = json.loads(files[newest])
        metadata["properties"] = {"write.metadata.path": f"{store.url}-old"}
        store.bucket.put(newest, json.dumps(metadata).encode())

        assert db.failure(f"INSERT INTO {table} VALUES (3, 'swan')").code == "PERMISSION_DENIED"
        assert store.bucket.files(store.prefix).keys() == files.keys()

    def test_every_check_passes(self, db, store, name):
        store.bucket.put(f"{store.prefix}/note", b"x" * 5000)
        db.run(store.storage_sql(name))

        assert outcomes(db, name) == ALL_PASS
        assert "Read 1024 byte(s)" in details(db, name)["read"]

    def test_a_wrong_credential_is_refused_and_not_repeated(self, db, store, name):
        wrong = spoilt(store)
        db.run(wrong.storage_sql(name))

        failure = db.failure(
            f"CREATE ICEBERG CATALOG {name}_c STORAGE {name} WITH (uri = 'local:')",
            f"CREATE NAMESPACE {name}_c=>pond",
            f"CREATE TABLE {name}_c=>pond.birds (id INT)",
        )

        assert failure.code == "PERMISSION_DENIED"
        said = failure.message + str(details(db, name))
        hidden = wrong.credentials.keys() - {"tenant_id", "client_id"}
        assert [key for key in hidden if wrong.credentials[key] in said] == []

    def test_a_wrong_credential_fails_the_identity_check(self, db, store, name):
        db.run(spoilt(store).storage_sql(name))

        if store.credentials.keys() & {"account_key", "sas_token"}:
            # Azurite answers a wrong signature as it does a missing permission.
            assert outcomes(db, name) == {**REFUSED, "identity": None}
            assert "AuthorizationFailure" in details(db, name)["list"]
        else:
            assert outcomes(db, name) == REFUSED


def test_a_file_of_several_parts_arrives_whole(db, store, name):
    noise = random.Random(0)
    rows = pa.table({"id": range(20), "noise": [noise.randbytes(1 << 20) for _ in range(20)]})
    db.run(
        store.storage_sql(name),
        f"CREATE ICEBERG CATALOG {name}_c STORAGE {name} WITH (uri = 'local:', writable = 'true')",
        f"CREATE NAMESPACE {name}_c=>pond",
        f"CREATE TABLE {name}_c=>pond.noise (id BIGINT, noise BYTEA)",
    )

    db.ingest("noise", rows.to_reader(1), "append", catalog_name=f"{name}_c", db_schema_name="pond")

    assert store.stored_rows().to_pydict() == rows.to_pydict()
    assert db.rows(f"SELECT noise FROM {name}_c=>pond.noise WHERE id = 19") == [
        (rows["noise"][19].as_py(),)
    ]


def test_a_prefix_may_hold_characters_that_urls_escape(db, store, name):
    store = replace(store, prefix=f"{store.prefix}/at=10%3A00 é+")
    db.run(store.storage_sql(name))

    table = write_birds(db, name)

    assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
    assert store.stored_rows().to_pylist() == BIRDS


@pytest.mark.parametrize(
    ("origin", "recorded"),
    [
        (f"wasbs://{CONTAINER}", f"wasbs://{CONTAINER}@{ACCOUNT}.blob.core.windows.net"),
        (f"az://{CONTAINER}", f"wasbs://{CONTAINER}@{ACCOUNT}.blob.core.windows.net"),
        (f"abfss://{CONTAINER}@{ACCOUNT}.dfs.core.windows.net",) * 2,
    ],
    ids=["wasbs", "az", "abfss"],
)
def test_azure_locations_are_recorded_in_full(db, azure, name, origin, recorded):
    db.run(replace(azure, origin=origin).storage_sql(name))

    table = write_birds(db, name)

    assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
    files = azure.bucket.files(azure.prefix)
    (location,) = {json.loads(files[key])["location"] for key in files if key.endswith(".json")}
    assert location.startswith(f"{recorded}/{azure.prefix}/")


def test_an_emulators_key_names_its_own_address(db, gcs, minio_url, name):
    blanks = dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    key = json.dumps({"gcs_base_url": minio_url, "disable_oauth": True, **blanks})
    db.run(gcs.storage_sql(name, service_account_key=key, endpoint=None))

    write_birds(db, name)

    assert gcs.stored_rows().to_pylist() == BIRDS


def test_an_application_logs_in_once_for_many_requests(db, azure_tls, identities, name):
    db.run(azure_tls.storage_sql(name))

    write_birds(db, name)

    assert identities.paths() == [AZURE_LOGIN]


def test_a_signature_for_reading_cannot_write(db, azure, name):
    db.run(azure.storage_sql(name))
    table = write_birds(db, name)

    db.run(f"ALTER STORAGE {name} WITH (account_key = NULL, sas_token = '?{sas_token('rl')}')")

    assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
    assert db.failure(f"INSERT INTO {table} VALUES (3, 'swan')").code == "PERMISSION_DENIED"


def test_an_expired_signature_is_refused(db, azure, name):
    db.run(azure.using(sas_token=sas_token(lasts=timedelta(days=-1))).storage_sql(name))

    assert outcomes(db, name)["list"] is False


def test_a_new_version_of_a_secret_holds_at_the_next_statement(db, store, name):
    db.run(store.secret_sql(name), store.using(secret=name).storage_sql(name))
    query = f"SELECT * FROM {write_birds(db, name)} ORDER BY id"

    db.run(spoilt(store).secret_sql(name))
    assert db.failure(query).code == "PERMISSION_DENIED"

    db.run(store.secret_sql(name))
    assert db.records(query) == BIRDS


class TestChecks:
    def test_an_empty_prefix_has_nothing_to_read(self, db, store, name):
        db.run(store.storage_sql(name))

        assert outcomes(db, name) == {**ALL_PASS, "read": None}

    def test_a_dead_endpoint(self, db, store, name, dead_address):
        db.run(store.storage_sql(name, endpoint=f"http://{dead_address}"))

        assert outcomes(db, name) == {"endpoint": False, "tls": None, **NOT_ASKED}
        assert dead_address in details(db, name)["endpoint"]

    def test_a_dead_login_service(self, tmp_path, cloud_variables, azure_tls, dead_address):
        variables = {**cloud_variables, "AZURE_AUTHORITY_HOST": f"http://{dead_address}"}
        with Skein(tmp_path, variables=variables) as server, server.connect() as db:
            db.run(azure_tls.storage_sql("s"))

            assert outcomes(db, "s") == REFUSED

    def test_an_untrusted_certificate(self, tmp_path, cloud_variables, store, azure_tls_url):
        distrustful = {key: v for key, v in cloud_variables.items() if key != "SSL_CERT_FILE"}
        with Skein(tmp_path, variables=distrustful) as server, server.connect() as db:
            db.run(store.storage_sql("s", endpoint=azure_tls_url))

            assert outcomes(db, "s") == {"endpoint": True, "tls": False, **NOT_ASKED}
            assert "certificate" in details(db, "s")["tls"]

    def test_an_endpoint_that_does_not_speak_tls(self, db, azure, name):
        db.run(azure.storage_sql(name, endpoint=azure.address["endpoint"].removeprefix("http://")))

        assert outcomes(db, name) == {"endpoint": True, "tls": False, **NOT_ASKED}

    @pytest.mark.parametrize("store", ["s3", "azure"], indirect=True)
    def test_a_missing_bucket(self, db, store, name):
        db.run(store.storage_sql(name, url=f"{store.origin.partition(':')[0]}://missing/p"))

        assert outcomes(db, name) == {**ALL_PASS, "identity": None, "list": False, "read": None}
        assert f'Bucket "missing" of storage "{name}" does not exist' in details(db, name)["list"]

    def test_a_bucket_that_the_login_may_not_list(self, db, gcs, strict_s3, name):
        db.run(gcs.storage_sql(name, url=f"gs://{strict_s3.bucket.name}"))

        assert outcomes(db, name) == {**ALL_PASS, "identity": None, "list": False, "read": None}
        assert "AccessDenied" in details(db, name)["list"]

    def test_no_url(self, db, store, name):
        db.run(store.storage_sql(name, url=None))

        assert outcomes(db, name) == {"endpoint": True, "tls": True, **NOT_ASKED}
        assert "no url" in details(db, name)["list"]


class TestOptions:
    @pytest.mark.parametrize(
        ("store", "options", "complaint"),
        [
            ("s3", {"account_key": "a2V5"}, '"account_key" is not supported for an S3 storage'),
            ("gcs", {"region": "eu"}, '"region" is not supported for a GCS storage'),
            ("azure", {"access_key_id": "k"}, '"access_key_id" is not supported for an ABS'),
            ("s3", {"url": "gs://lake/p"}, "invalid url"),
            ("gcs", {"url": "s3://lake/p"}, "invalid url"),
            ("azure", {"url": "s3://lake/p"}, "invalid url"),
            ("azure", {"url": "wasbs://lake@other.blob.core.windows.net/p"}, "invalid url"),
            ("azure", {"url": "wasbs://lake/p?sv=1&sig=c2ln"}, "holds a signature"),
            ("s3", {"url": "s3://lake/../p"}, "invalid url"),
            ("s3", {"secret_access_key": None}, "must be given together"),
            ("s3", {"access_key_id": None}, "must be given together"),
            ("s3 session", dict.fromkeys(S3_KEYS), "must be given together"),
            ("s3", {"endpoint": None}, '"region" or "endpoint"'),
            ("s3", {"use_http": "false"}, '"use_http" is false'),
            ("s3", {"secret": "other"}, "cannot both be given"),
            ("gcs", {"service_account_key": "key.json"}, "not its path"),
            ("azure", {"account_name": None}, '"account_name" is required'),
            ("azure", {"account_key": "not base64!"}, "malformed"),
            ("azure", {"sas_token": "sv=1&sig=c2ln"}, "takes only one of"),
            *(("azure application", {key: None}, "must be given together") for key in APPLICATION),
        ],
        indirect=["store"],
        ids=str,
    )
    def test_a_bad_definition_is_refused(self, db, store, name, options, complaint):
        failure = db.failure(store.storage_sql(name, **options))

        assert failure.code == "INVALID_ARGUMENT"
        assert complaint in failure.message
        assert db.failure(f"DESCRIBE STORAGE {name}").code == "NOT_FOUND"

    def test_a_secret_must_be_of_the_storages_provider(self, db, s3, azure, name):
        db.run(s3.secret_sql(name))

        failure = db.failure(azure.using(secret=name).storage_sql(name))

        assert "of type S3, not AZURE" in failure.message

    def test_describe_masks_credentials(self, db, store, name):
        db.run(store.storage_sql(name))

        assert dict(db.rows(f"DESCRIBE STORAGE {name}")) == {
            "type": store.type,
            "owner": "admin",
            "url": store.url,
            **store.address,
            **dict.fromkeys(store.credentials, "***"),
        }

    def test_alter_changes_only_what_it_lists(self, db, store, name):
        db.run(spoilt(store).storage_sql(name), store.secret_sql(name))
        unset = "".join(f", {key} = NULL" for key in store.credentials)

        db.run(f"ALTER STORAGE {name} WITH (secret = '{name}'{unset})")

        described = dict(db.rows(f"DESCRIBE STORAGE {name}"))
        assert described.keys() == {"type", "owner", "url", "secret", *store.address}
        assert outcomes(db, name)["identity"] is True

    def test_credentials_do_not_follow_a_storage_to_a_new_endpoint(
        self, db, store, name, dead_address
    ):
        db.run(store.storage_sql(name))
        moved = {"endpoint": f"http://{dead_address}"}

        failure = db.failure(f"ALTER STORAGE {name} {with_clause(moved)}")
        db.run(f"ALTER STORAGE {name} {with_clause({**moved, **store.credentials})}")

        assert failure.code == "PERMISSION_DENIED"
        assert outcomes(db, name)["endpoint"] is False

    def test_the_operator_can_require_a_url(self, tmp_path, cloud_variables, store):
        flags = ["--require-storage-url"]
        with Skein(tmp_path, flags, variables=cloud_variables) as server, server.connect() as db:
            db.run(store.storage_sql("bounded"))

            for statement in (
                store.storage_sql("boundless", url=None),
                "ALTER STORAGE bounded WITH (url = NULL)",
            ):
                assert 'needs option "url" on this server' in db.failure(statement).message


class TestRoles:
    def test_keys_are_exchanged_once_for_those_of_the_role(self, db, strict_s3, identities, name):
        # The store does not know these keys.
        caller = strict_s3.using(access_key_id="CALLER", secret_access_key="callersecret")
        db.run(caller.storage_sql(name, role_arn=ROLE, region="us-east-1"))

        write_birds(db, name)

        assert strict_s3.stored_rows().to_pylist() == BIRDS
        (request,) = identities.requests
        assert (request.path, request.fields["Action"]) == (STS, "AssumeRole")
        assert "Credential=CALLER/" in request.headers["authorization"]

    def test_a_refused_role_does_not_fall_back_on_the_keys(self, db, strict_s3, name):
        db.run(strict_s3.storage_sql(name, role_arn=f"{ROLE}-of-another"))

        assert outcomes(db, name) == REFUSED
        assert "Could not get AWS credentials" in details(db, name)["identity"]
