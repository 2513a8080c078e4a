"""Logging in to a REST catalog, and TLS. A door checks the login in front of a real catalog."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import UnauthorizedError

from support.certificates import Authority
from support.client import Failure
from support.cloud_doubles import GOOGLE_INSTANCE_TOKEN, ServiceAccount
from support.common import unique
from support.rest_door import CLIENT, CatalogDoor, basic, bearer, refusal, sigv4
from support.skein import Skein
from support.stores import with_clause

OAUTH2 = {"auth_type": "oauth2", **{f"oauth2_{key}": value for key, value in CLIENT.items()}}
BEARER = {"auth_type": "bearer", "bearer_token": "a-long-lived-token"}
BASIC = {"auth_type": "basic", "username": "ann", "password": "pä:ss word"}
SIGV4 = {
    "auth_type": "aws_sigv4",
    "aws_region": "eu-west-1",
    "aws_access_key_id": "AKIDGOOSE",
    "aws_secret_access_key": "wing/span+2m",
}
GLUE = ("glue", "eu-west-1", "AKIDGOOSE", "wing/span+2m")

# Our options, the one that is secret, what the door then admits, and pyiceberg's options.
LOGINS = {
    "oauth2": (OAUTH2, "oauth2_client_secret", None, {"credential": ":".join(CLIENT.values())}),
    "bearer": (
        BEARER,
        "bearer_token",
        bearer("a-long-lived-token"),
        {"token": "a-long-lived-token"},
    ),
    "basic": (
        BASIC,
        "password",
        basic("ann", "pä:ss word"),
        {"auth": {"type": "basic", "basic": {"username": "ann", "password": "pä:ss word"}}},
    ),
    "aws_sigv4": (
        SIGV4,
        "aws_secret_access_key",
        sigv4(*GLUE),
        {
            "rest.sigv4-enabled": "true",
            "rest.signing-name": "glue",
            "rest.signing-region": "eu-west-1",
            "client.access-key-id": "AKIDGOOSE",
            "client.secret-access-key": "wing/span+2m",
        },
    ),
}


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture(scope="module")
def geese(reference):
    """A table whose ids are 1 and 2."""
    space = reference.space()
    space.write("geese", 1, 2)
    return f"{space.name}.geese"


@pytest.fixture
def reader(db, reference, door, geese):
    """Creates a catalog behind the door, and returns a query of it."""

    def create(client=db, **options):
        catalog = reference.attach(client, **{"uri": door.url, **options})
        return f"SELECT sum(id) FROM {catalog}=>{geese}"

    return create


def checks(db, catalog):
    return [ok for _, ok, _ in db.rows(f"TEST CATALOG {catalog}")]


@pytest.mark.parametrize("kind", LOGINS)
class TestEachLogin:
    @pytest.fixture(autouse=True)
    def guard(self, door, kind):
        door.admits = LOGINS[kind][2] or door.has_token

    @pytest.mark.filterwarnings("ignore::DeprecationWarning")
    def test_the_door_tells_pyiceberg_from_a_stranger(self, door, kind, geese):
        assert RestCatalog("door", uri=door.url, **LOGINS[kind][3]).table_exists(geese)
        with pytest.raises(UnauthorizedError):
            RestCatalog("door", uri=door.url)

    def test_every_kind_of_call_carries_it(self, db, reference, door, space, kind):
        options = {"uri": door.url, "warehouse": "a b/c+d", "allowed_namespaces": space.name}
        catalog = reference.attach(db, **options, **LOGINS[kind][0])
        table = f'{catalog}=>{space.name}."é%1"'
        db.run(f"CREATE TABLE {table} AS SELECT 1 AS id", f"INSERT INTO {table} VALUES (2)")

        assert db.column(f"SELECT id FROM {table} ORDER BY id") == [1, 2]
        assert checks(db, catalog) == [True] * 4
        listed = f"SELECT auth_type FROM system.iceberg_catalogs WHERE name = '{catalog}'"
        assert db.value(listed) == kind
        db.run(f"DROP TABLE {table}")
        assert space.tables() == []

    def test_a_wrong_one_is_denied_and_never_shown(self, db, skein, reference, door, geese, kind):
        options, secret, *_ = LOGINS[kind]
        catalog = reference.attach(db, uri=door.url, **{**options, secret: "mistaken/swan"})
        failure = db.failure(f"SELECT * FROM {catalog}=>{geese}")

        assert failure.code == "PERMISSION_DENIED"
        assert checks(db, catalog) == [True, False, None, None]
        shown = [failure.message, skein.log.read_text()]
        shown += [db.rows(f"{verb} CATALOG {catalog}") for verb in ("TEST", "DESCRIBE ICEBERG")]
        assert "mistaken" not in str(shown)
        assert "YW5uOm1pc3Rha2Vu" not in str(shown), "the start of a basic login"

    def test_it_does_not_follow_the_catalog_elsewhere(self, db, reference, door, kind):
        catalog = reference.attach(db, uri=door.url, **LOGINS[kind][0])
        move = f"ALTER ICEBERG CATALOG {catalog} STORAGE {catalog} WITH (uri = '{reference.url}')"

        assert db.failure(move).code == "PERMISSION_DENIED"


class TestOAuth2:
    @pytest.fixture(autouse=True)
    def guard(self, door):
        door.admits = door.has_token

    def test_one_renewal_serves_concurrent_statements(self, db, skein, door, reader):
        db.run(query := reader(**OAUTH2))
        door.tokens.clear()

        def run(_):
            with skein.connect() as client:
                return client.value(query)

        with ThreadPoolExecutor(6) as pool:
            assert set(pool.map(run, range(6))) == {3}
        assert len(door.tokens) == 1

    @pytest.mark.parametrize(
        ("given", "sent"), [(None, "PRINCIPAL_ROLE:ALL"), ("a b",) * 2, ("", None)]
    )
    def test_scope(self, db, door, reader, given, sent):
        db.run(reader(**OAUTH2, **({} if given is None else {"oauth2_scope": given})))

        (request,) = door.token_requests()
        assert request.fields.get("scope") == sent
        assert (b"scope" in request.body) == (sent is not None)

    @pytest.mark.parametrize(("margin", "renews"), [("3000", False), ("2147483647", True)])
    def test_a_token_is_renewed_within_the_margin(self, db, door, reader, margin, renews):
        db.run(query := reader(**OAUTH2, oauth2_token_refresh_margin_seconds=margin))
        issued = len(door.tokens)
        db.run(query)

        assert (len(door.tokens) > issued) == renews

    def test_a_valid_token_rides_out_a_failed_renewal(self, db, door, reader):
        db.run(query := reader(**OAUTH2, oauth2_token_refresh_margin_seconds="3600"))
        door.meddle = lambda request: request.path.endswith("/tokens") and refusal(505)

        assert db.value(query) == 3

    def test_an_expired_token_is_not_used(self, db, door, reader):
        door.token_life = 0
        db.run(query := reader(**OAUTH2))
        door.meddle = lambda request: request.path.endswith("/tokens") and refusal(503)

        assert db.failure(query).lacks("could not log in", "503") == []

    def test_a_revoked_token_is_replaced_once(self, db, door, reader):
        db.run(query := reader(**OAUTH2))
        door.tokens.clear()
        assert db.value(query) == 3

        door.admits = lambda _: False
        door.requests.clear()
        failure = db.failure(query)
        loads = sum("/tables/" in request.path for request in door.requests)
        assert (failure.code, loads) == ("PERMISSION_DENIED", 2)
        assert not any(token in failure.message for token in door.tokens)

    @pytest.mark.parametrize("named", ["{url}/login/tokens", "login/tokens", "/login/tokens"])
    def test_the_endpoint_is_found_in_the_configuration(self, db, door, reader, named):
        door.overrides["oauth2-server-uri"] = named.format(url=door.url)
        door.admits = lambda request: request.path == "/v1/config" or door.has_token(request)

        assert db.value(reader(**OAUTH2)) == 3
        assert [request.path for request in door.token_requests()] == ["/login/tokens"]

    def test_another_address_gets_the_secret_only_if_the_user_names_it(self, db, door, reader):
        with CatalogDoor(door.url) as provider:
            endpoint = door.overrides["oauth2-server-uri"] = f"{provider.url}/tokens"
            door.admits = lambda request: (
                request.path == "/v1/config" or provider.has_token(request)
            )

            assert db.failure(reader(**OAUTH2)).lacks(endpoint, "oauth2_token_endpoint_url") == []
            assert provider.requests == []
            assert db.value(reader(**OAUTH2, oauth2_token_endpoint_url=endpoint)) == 3
            assert door.token_requests() == []

    def test_a_stored_secret_serves_until_it_is_dropped(self, db, door, reader):
        secret = unique("s")
        create = (
            f"CREATE OR REPLACE PERSISTENT SECRET {secret} (TYPE ICEBERG_OAUTH2, PROVIDER CONFIG"
        )
        client = f"CLIENT_ID '{CLIENT['client_id']}', CLIENT_SECRET '{CLIENT['client_secret']}'"
        db.run(f"{create}, {client}, TOKEN_ENDPOINT '{door.url}/own/tokens')")
        assert db.value(reader(auth_type="oauth2", secret=secret)) == 3
        assert [request.path for request in door.token_requests()] == ["/own/tokens"]

        db.run(f"{create}, BEARER_TOKEN '{door.tokens[0]}')")
        assert db.value(query := reader(auth_type="bearer", secret=secret)) == 3

        db.run(f"DROP PERSISTENT SECRET {secret}")
        assert secret in db.failure(query).message


def test_a_signature_covers_a_session_token_a_prefix_and_levels(db, reference, door, space):
    door.admits = sigv4("execute-api", *GLUE[1:], token="for/now=")
    door.overrides["prefix"] = "arn%3Aaws%3As3tables%3Abucket%2Fb"
    options = {"aws_service_name": "execute-api", "aws_session_token": "for/now="}
    catalog = reference.attach(db, uri=door.url, allowed_namespaces=space.name, **SIGV4, **options)
    inner = f"{catalog}=>{space.name}.inner_one"
    db.run(f"CREATE NAMESPACE {inner}", f"CREATE TABLE {inner}.t AS SELECT 7 AS id")

    assert db.value(f"SELECT id FROM {inner}.t") == 7
    assert checks(db, catalog) == [True] * 4


class TestTheServersOwnIdentity:
    AWS = {"auth_type": "aws_sigv4", "aws_region": "eu-west-1"}  # noqa: RUF012
    GCP = {"auth_type": "gcp", "gcp_project_id": "pond"}  # noqa: RUF012

    @pytest.mark.parametrize("options", [AWS, GCP], ids=["aws", "gcp"])
    def test_it_needs_the_flag(self, tmp_path, cloud_variables, identities, reference, options):
        with Skein(tmp_path, variables=cloud_variables) as server, server.connect() as db:
            db.run(reference.store.storage_sql("s"))
            clause = with_clause({"uri": reference.url, **options})
            failure = db.failure(f"CREATE ICEBERG CATALOG c STORAGE s {clause}")

        assert "--ambient-credentials" in failure.message
        assert identities.requests == []

    @pytest.mark.parametrize("source", ["aws variables", "google instance", "google key file"])
    def test_it_logs_in(self, tmp_path, cloud_variables, door, reader, source):
        variables = {"AWS_ACCESS_KEY_ID": GLUE[2], "AWS_SECRET_ACCESS_KEY": GLUE[3]}
        options, door.admits = self.GCP, bearer(GOOGLE_INSTANCE_TOKEN)
        if source == "aws variables":
            options, door.admits = self.AWS, sigv4(*GLUE)
        elif source == "google key file":
            account, key_file = ServiceAccount(), tmp_path / "key.json"
            key_file.write_text(account.key_file)
            variables["GOOGLE_APPLICATION_CREDENTIALS"] = str(key_file)
            door.admits = lambda request: account.signed(request.headers["authorization"][7:])

        flags, variables = ["--ambient-credentials"], {**cloud_variables, **variables}
        with Skein(tmp_path, flags, variables=variables) as server, server.connect() as db:
            assert db.value(reader(db, **options)) == 3
        projects = {request.headers.get("x-goog-user-project") for request in door.requests}
        assert projects == {options.get("gcp_project_id")}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"username": "ann", "password": "x"}, "\"username\" needs auth_type = 'basic'"),
        ({"oauth2_scope": "all"}, "\"oauth2_scope\" needs auth_type = 'oauth2'"),
        ({**BASIC, "aws_region": "x"}, "\"aws_region\" needs auth_type = 'aws_sigv4'"),
        ({"auth_type": "kerberos"}, "auth_type"),
        ({**OAUTH2, "oauth2_client_secret": ""}, '"oauth2_client_secret" is required'),
        ({**OAUTH2, "oauth2_token_refresh_margin_seconds": "-1"}, "0 to 2147483647"),
        ({**OAUTH2, "oauth2_token_endpoint_url": "ftp://127.0.0.1"}, "not an http or https URL"),
        ({"auth_type": "basic", "username": "ann"}, '"password" is required'),
        ({**BEARER, "bearer_token": "two\nlines"}, "a character that no token has"),
        ({**SIGV4, "aws_region": ""}, '"aws_region" is required'),
        ({**SIGV4, "aws_secret_access_key": ""}, "must be given together"),
        ({"auth_type": "gcp"}, '"gcp_project_id" is required'),
        ({**BEARER, "uri": "local:"}, "does not apply to the embedded catalog"),
    ],
)
def test_options_that_do_not_fit_are_refused_at_once(db, reference, door, options, complaint):
    storage, clause = unique("s"), with_clause({"uri": door.url, **options})
    db.run(reference.store.storage_sql(storage))
    failure = db.failure(f"CREATE ICEBERG CATALOG {storage} STORAGE {storage} {clause}")

    assert (failure.code, failure.lacks(complaint)) == ("INVALID_ARGUMENT", [])
    assert door.requests == []


class TestTls:
    @pytest.fixture
    def authority(self, tmp_path):
        return Authority(tmp_path, "authority")

    @pytest.fixture
    def identity(self, authority):
        return authority.issue("catalog")

    @pytest.fixture
    def door(self, reference, identity):
        with CatalogDoor(reference.url, identity) as door:
            yield door

    def test_an_unknown_authority_is_refused_unless_nothing_is_verified(self, db, door, reader):
        assert db.failure(reader(**BEARER)).lacks("certificate", "ssl_ca_info") == []
        assert door.requests == []
        assert db.value(reader(ssl_verify="false")) == 3

    def test_a_bundle_is_trusted_for_tokens_too(self, db, tmp_path, door, authority, reader):
        door.admits = door.has_token
        stranger, bundle = Authority(tmp_path, "stranger").certificate, tmp_path / "bundle.pem"
        bundle.write_bytes(stranger.read_bytes() + authority.certificate.read_bytes())
        login = {**OAUTH2, "oauth2_token_endpoint_url": f"{door.url}/tokens"}

        assert db.value(reader(ssl_ca_info=bundle, **login)) == 3
        assert "certificate" in db.failure(reader(ssl_ca_info=stranger)).message

    def test_a_folder_is_trusted(self, db, tmp_path, authority, reader):
        (folder := tmp_path / "authorities").mkdir()
        shutil.copy(authority.certificate, folder / "5ed36f99.0")
        (folder / "README").write_text("Not a certificate.")

        assert db.value(reader(ssl_ca_path=folder)) == 3

    def test_the_name_must_match(self, db, reference, authority, reader):
        with CatalogDoor(reference.url, authority.issue("other", "127.0.0.2")) as misnamed:
            query = reader(uri=misnamed.url, ssl_ca_info=authority.certificate)
            assert "certificate" in db.failure(query).message

    def test_a_revoked_certificate_is_refused(self, db, authority, identity, reader):
        def query(*revoked):
            lists = authority.revocation_list(*revoked)
            return reader(ssl_ca_info=authority.certificate, ssl_crl_file=lists)

        assert db.value(query()) == 3
        assert db.failure(query(identity)).lacks("revoked") == []

    @pytest.mark.parametrize("option", ["ssl_ca_info", "ssl_ca_path", "ssl_crl_file"])
    def test_a_path_must_be_allowed_and_of_use(self, db, tmp_path, reader, option):
        (tmp_path / "empty").mkdir()
        (tmp_path / "text").write_text("Not PEM.")

        def failure(path):
            return Failure.of_call(lambda: reader(**{option: path}))

        assert failure(__file__).code == "PERMISSION_DENIED"
        for name in ("empty", "text", "missing"):
            assert failure(tmp_path / name).lacks(option, name) == []
