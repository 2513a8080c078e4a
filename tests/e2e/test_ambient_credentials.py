"""The server's own cloud identity is used only with `--ambient-credentials`.

Every server here takes `identities` for each metadata service, and as its proxy for all else.
"""

from contextlib import ExitStack

import pytest

from harness.servers.azurite import ACCOUNT_KEY
from harness.servers.minio import ACCESS_KEY, SECRET_KEY
from support.cloud_doubles import (
    APPLICATION,
    AWS_METADATA,
    AZURE_LOGIN,
    AZURE_METADATA,
    GOOGLE_METADATA,
    ROLE,
    STS,
)
from support.skein import Skein
from support.stores import BIRDS, write_birds

FLAG = "--ambient-credentials"
METADATA = {"S3": AWS_METADATA, "GCS": GOOGLE_METADATA, "ABS": AZURE_METADATA}
AWS_KEYS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}


@pytest.fixture
def serve(tmp_path, cloud_variables, identities):
    with ExitStack() as servers:
        yield lambda *flags, **variables: servers.enter_context(
            Skein(tmp_path, flags, variables={**cloud_variables, **variables})
        )


@pytest.fixture(params=METADATA)
def store(request, strict_s3, gcs, azure_tls):
    stores = {"S3": strict_s3, "GCS": gcs, "ABS": azure_tls.using(account_key=ACCOUNT_KEY)}
    return stores[request.param]


def round_trip(server, store, **options):
    """Writes a table through a storage with no keys, and reads its files another way."""
    with server.connect() as db:
        db.run(store.using().storage_sql("s", **options))
        write_birds(db, "s")
    return store.stored_rows().to_pylist()


class TestWithoutTheFlag:
    @pytest.mark.parametrize("blank", [None, "", "  "], ids=["absent", "empty", "spaces"])
    def test_a_storage_needs_keys(self, serve, store, identities, blank):
        with serve(**AWS_KEYS, AZURE_STORAGE_ACCOUNT_KEY=ACCOUNT_KEY).connect() as db:
            failure = db.failure(store.storage_sql("s", **dict.fromkeys(store.credentials, blank)))

        assert failure.code == "INVALID_ARGUMENT"
        assert FLAG in failure.message
        assert identities.requests == []

    def test_a_role_needs_keys(self, serve, strict_s3, identities):
        with serve().connect() as db:
            failure = db.failure(strict_s3.using().storage_sql("s", role_arn=ROLE))

        assert FLAG in failure.message
        assert identities.requests == []

    @pytest.mark.parametrize("blank", ["NULL", "''"])
    def test_keys_cannot_be_taken_away(self, serve, store, identities, blank):
        with serve().connect() as db:
            db.run(store.storage_sql("s"))
            table = write_birds(db, "s")
            blanks = ", ".join(f"{key} = {blank}" for key in store.credentials)

            assert FLAG in db.failure(f"ALTER STORAGE s WITH ({blanks})").message
            assert db.records(f"SELECT * FROM {table} ORDER BY id") == BIRDS
        assert identities.requests == []

    def test_a_storage_from_when_it_was_on_stops_working(self, serve, store, identities):
        server = serve(FLAG)
        assert round_trip(server, store) == BIRDS
        server.flags.remove(FLAG)
        identities.requests.clear()

        server.restart()

        with server.connect() as db:
            for statement in (
                "SELECT * FROM s_lake=>pond.birds",
                "INSERT INTO s_lake=>pond.birds VALUES (3, 'swan')",
                "CREATE ICEBERG CATALOG other STORAGE s WITH (uri = 'local:')",
            ):
                assert FLAG in db.failure(statement).message
            for statement in ("TEST STORAGE s", "TEST CATALOG s_lake"):
                (reason,) = (detail for _, ok, detail in db.rows(statement) if ok is False)
                assert FLAG in reason
        assert identities.requests == []

    def test_it_works_again_once_it_is_given_keys(self, serve, strict_s3, identities):
        server = serve(FLAG)
        round_trip(server, strict_s3)
        server.flags.remove(FLAG)
        identities.requests.clear()
        server.restart()

        with server.connect() as db:
            db.run(strict_s3.secret_sql("keys"), "ALTER STORAGE s WITH (secret = 'keys')")

            assert db.records("SELECT * FROM s_lake=>pond.birds ORDER BY id") == BIRDS
        assert identities.requests == []


class TestWithTheFlag:
    def test_the_metadata_service_is_asked(self, serve, store, identities):
        assert round_trip(serve(FLAG), store) == BIRDS
        assert identities.paths().count(METADATA[store.type]) == 1

    def test_a_storage_with_keys_uses_only_those(self, serve, store, identities):
        with serve(FLAG).connect() as db:
            db.run(store.storage_sql("s"))
            write_birds(db, "s")

        assert store.stored_rows().to_pylist() == BIRDS
        assert identities.requests == []

    def test_a_dropped_secret_is_not_made_up_for(self, serve, store, identities):
        with serve(FLAG).connect() as db:
            db.run(store.secret_sql("keys"), store.using(secret="keys").storage_sql("s"))
            table = write_birds(db, "s")

            db.run("DROP PERSISTENT SECRET keys")

            assert 'Secret "keys" was dropped' in db.failure(f"SELECT * FROM {table}").message
        assert identities.requests == []

    def test_an_empty_secret_is_not_made_up_for(self, serve, store, identities):
        with serve(FLAG).connect() as db:
            failure = db.failure(
                store.secret_sql("keys", **dict.fromkeys(store.credentials, " ")),
                store.using(secret="keys").storage_sql("s"),
            )

        assert failure.code == "INVALID_ARGUMENT"
        assert identities.requests == []

    def test_a_storage_needs_a_url(self, serve, store):
        with serve(FLAG).connect() as db:
            failure = db.failure(store.using().storage_sql("s", url=None))

        assert 'needs option "url"' in failure.message

    def test_only_a_superuser_chooses_where_they_are_sent(self, serve, store, identities):
        server = serve(FLAG)
        with server.connect() as db:
            db.run(
                "CREATE USER ann PASSWORD 'mallard-duck'",
                "GRANT SOURCE_ADMIN TO ann",
                "GRANT CREATE ON SCHEMA public TO ann",
            )

        with server.connect(user="ann", password="mallard-duck") as ann:
            failure = ann.failure(store.using().storage_sql("s"))

        assert failure.code == "PERMISSION_DENIED"
        assert "unless a superuser owns it" in failure.message
        assert identities.requests == []

    def test_aws_keys_in_the_environment(self, serve, strict_s3, identities):
        assert round_trip(serve(FLAG, **AWS_KEYS), strict_s3) == BIRDS
        assert identities.requests == []

    def test_an_aws_profile(self, serve, strict_s3, identities, tmp_path):
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws" / "credentials").write_text(
            "[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n"
            f"[lake]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
        )

        assert round_trip(serve(FLAG, HOME=str(tmp_path), AWS_PROFILE="lake"), strict_s3) == BIRDS
        assert identities.requests == []

    def test_an_aws_credential_process(self, serve, strict_s3, identities, tmp_path):
        keys, config = tmp_path / "keys.json", tmp_path / "config"
        keys.write_text(
            f'{{"Version": 1, "AccessKeyId": "{ACCESS_KEY}", "SecretAccessKey": "{SECRET_KEY}"}}'
        )
        config.write_text(f"[profile lake]\ncredential_process = cat {keys}\n")
        server = serve(FLAG, AWS_PROFILE="lake", AWS_CONFIG_FILE=str(config))

        assert round_trip(server, strict_s3) == BIRDS
        assert identities.requests == []

    def test_an_aws_web_identity(self, serve, strict_s3, identities, tmp_path):
        token = tmp_path / "token"
        token.write_text("token-of-the-pod")
        server = serve(FLAG, AWS_ROLE_ARN=ROLE, AWS_WEB_IDENTITY_TOKEN_FILE=str(token))

        assert round_trip(server, strict_s3) == BIRDS
        (request,) = identities.requests
        assert request.fields["WebIdentityToken"] == "token-of-the-pod"

    @pytest.mark.parametrize("choice", ["refused web identity", "missing profile", "process"])
    def test_a_chosen_aws_identity_that_fails_is_not_made_up_for(
        self, serve, strict_s3, identities, tmp_path, choice
    ):
        token, config = tmp_path / "token", tmp_path / "config"
        token.write_text("token-of-the-pod")
        config.write_text("[profile lake]\ncredential_process = false\n")
        variables = {
            "refused web identity": {
                "AWS_ROLE_ARN": f"{ROLE}-of-another",
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
            },
            "missing profile": {"AWS_PROFILE": "lake"},
            "process": {"AWS_PROFILE": "lake", "AWS_CONFIG_FILE": str(config)},
        }
        with serve(FLAG, **variables[choice]).connect() as db:
            db.run(strict_s3.using().storage_sql("s"))
            outcomes = {check: ok for check, ok, _ in db.rows("TEST STORAGE s")}

        assert AWS_METADATA not in identities.paths()
        assert outcomes["identity"] is False

    def test_a_role_is_assumed_with_the_servers_keys(self, serve, strict_s3, identities):
        server = serve(FLAG, AWS_ACCESS_KEY_ID="SERVER", AWS_SECRET_ACCESS_KEY="serversecret")

        assert round_trip(server, strict_s3, role_arn=ROLE) == BIRDS
        (request,) = identities.requests
        assert request.path == STS
        assert "Credential=SERVER/" in request.headers["authorization"]

    def test_a_google_key_file(self, serve, gcs, identities, tmp_path):
        key_file = tmp_path / "key.json"
        key_file.write_text(gcs.credentials["service_account_key"])

        assert round_trip(serve(FLAG, GOOGLE_APPLICATION_CREDENTIALS=str(key_file)), gcs) == BIRDS
        assert identities.requests == []

    def test_an_azure_key_in_the_environment(self, serve, azure, identities):
        assert round_trip(serve(FLAG, AZURE_STORAGE_ACCOUNT_KEY=ACCOUNT_KEY), azure) == BIRDS
        assert identities.requests == []

    def test_an_azure_application_in_the_environment(self, serve, azure_tls, identities):
        variables = {f"AZURE_{key.upper()}": value for key, value in APPLICATION.items()}

        assert round_trip(serve(FLAG, **variables), azure_tls) == BIRDS
        assert identities.paths() == [AZURE_LOGIN]
