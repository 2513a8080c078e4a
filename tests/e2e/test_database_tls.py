"""TLS to PostgreSQL and MySQL, against private servers that accept nothing else."""

import pytest

from support.certificates import Authority, keep_authority
from support.common import unique
from support.databases import MariaDatabase, PostgresDatabase
from support.mariadb import PrivateMariaDb
from support.postgres import PrivatePostgres
from support.team import Team


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"), "authority")


@pytest.fixture(scope="module", params=["postgres", "mariadb"])
def server(request, tmp_path_factory, postgres, mariadb, authority):
    """Its certificate names 127.0.0.1 alone. It is left out where a shared server would be."""
    folder, identity = tmp_path_factory.mktemp(request.param), authority.issue(request.param)
    if request.param == "mariadb":
        with PrivateMariaDb(folder, identity) as server:
            yield server
    else:
        with PrivatePostgres(folder) as server:
            server.insist_on_tls(identity)
            yield server


@pytest.fixture(scope="module")
def guarded(server):
    kind = MariaDatabase if isinstance(server, PrivateMariaDb) else PostgresDatabase
    with kind(server) as database:
        database.create_table("id INT", [(7,)], "t")
        yield database


@pytest.fixture(scope="module")
def by_secret(guarded, module_db):
    """A query through a catalog whose secret is named as the database is."""
    module_db.run(guarded.secret_sql(guarded.name))
    guarded.register(module_db, url=None, secret=guarded.name)
    return f"SELECT id FROM {guarded['t']}"


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path, "stranger")


def test_each_mode_checks_what_it_should(module_db, guarded, by_secret, authority, stranger):
    right, wrong = (
        keep_authority(module_db, unique("ca"), authority),
        keep_authority(module_db, unique("ca"), stranger),
    )
    for mode, ca, host, fault in [
        (None, right, "127.0.0.1", None),
        (None, right, "localhost", "another host"),
        (None, wrong, "127.0.0.1", "trusted authority"),
        ("REQUIRE", None, "localhost", None),
        ("REQUIRE", right, "localhost", None),
        ("REQUIRE", wrong, "127.0.0.1", "trusted authority"),
        ("VERIFY_CA", right, "localhost", None),
        ("VERIFY_CA", wrong, "127.0.0.1", "trusted authority"),
        ("VERIFY_CA", None, "127.0.0.1", "needs an authority"),
        ("VERIFY_FULL", right, "127.0.0.1", None),
        ("VERIFY_FULL", right, "localhost", "another host"),
        ("VERIFY_FULL", wrong, "127.0.0.1", "trusted authority"),
        ("VERIFY_FULL", None, "127.0.0.1", "trusted authority"),
    ]:
        module_db.run(guarded.secret_sql(guarded.name, tls_mode=mode, ca_reference=ca, host=host))
        if fault:
            assert not module_db.failure(by_secret).lacks(fault), (mode, ca, host)
        else:
            assert module_db.value(by_secret) == 7, (mode, ca, host)


def test_disable_does_not_encrypt(module_db, guarded, by_secret):
    module_db.run(guarded.secret_sql(guarded.name, tls_mode="DISABLE"))
    assert module_db.failure(by_secret).code == "PERMISSION_DENIED"


def test_on_loopback_only_postgresql_is_encrypted_by_default(module_db, guarded, by_secret):
    module_db.run(guarded.secret_sql(guarded.name))
    if isinstance(guarded, PostgresDatabase):
        assert module_db.value(by_secret) == 7
    else:
        assert module_db.failure(by_secret).code == "PERMISSION_DENIED"


def test_tls_that_is_asked_for_is_never_left_out(module_db, served):
    table = served.create_table("id INT", [(7,)])

    def query(mode):
        return f"SELECT id FROM {served.create_catalog(module_db, tls_mode=mode)}=>{table}"

    for mode in ("REQUIRE", "VERIFY_FULL"):
        assert not module_db.failure(query(mode)).lacks("does not offer TLS")
    assert module_db.value(query("DISABLE")) == 7


def test_a_url_names_the_mode_in_either_databases_words(module_db, guarded, authority):
    def query(parameter):
        url = f"{guarded.url_with(host='localhost')}?{parameter}"
        pem = None if "disable" in parameter.lower() else authority.certificate.read_text()
        return f"SELECT id FROM {guarded.create_catalog(module_db, url=url, tls_ca=pem)}=>t"

    for parameter in ("sslmode=require", "sslmode=verify-ca", "ssl-mode=REQUIRED"):
        assert module_db.value(query(parameter)) == 7, parameter
    for parameter in ("sslmode=verify-full", "ssl-mode=VERIFY_IDENTITY"):
        assert not module_db.failure(query(parameter)).lacks("another host"), parameter
    for parameter in ("sslmode=disable", "ssl-mode=DISABLED"):
        assert module_db.failure(query(parameter)).code == "PERMISSION_DENIED", parameter


def test_the_authority_is_looked_up_at_each_use(
    module_db, guarded, by_secret, authority, stranger, name
):
    module_db.run(
        guarded.secret_sql(guarded.name, ca_reference=keep_authority(module_db, name, authority))
    )
    assert module_db.value(by_secret) == 7
    keep_authority(module_db, name, stranger)
    assert not module_db.failure(by_secret).lacks("trusted authority")
    module_db.run(f"DROP PERSISTENT SECRET {name}")
    assert not module_db.failure(by_secret).lacks(name, "dropped")


def test_the_owner_needs_the_use_of_the_authority(disk_skein, guarded, authority, name):
    secret, query = unique("login"), f"SELECT id FROM {name}=>t"
    with Team(disk_skein) as team:
        ca = keep_authority(team.admin, unique("ca"), authority)
        team.admin.run(guarded.secret_sql(secret, ca_reference=ca))
        uses = (f"USAGE ON SECRET {each}" for each in (secret, ca))
        owner = team.member("SOURCE_ADMIN", "CREATE ON SCHEMA public", *uses)
        owner.run(guarded.catalog_sql(name, url=None, secret=secret))
        assert owner.value(query) == 7

        team.admin.run(f"REVOKE USAGE ON SECRET {ca} FROM {owner}")
        assert owner.is_denied(query)
        owner.run(f"DROP {guarded.kind} CATALOG {name}")


def test_the_systems_authorities_serve_when_none_is_named(own_skein, guarded, authority):
    own_skein.variables["SSL_CERT_FILE"] = str(authority.certificate)
    own_skein.restart()
    with own_skein.connect() as db:
        db.run(guarded.catalog_sql("live", tls_mode="VERIFY_FULL"))
        assert db.value("SELECT id FROM live=>t") == 7


def test_a_restart_fails_only_the_statements_during_it(module_db, server, guarded, by_secret):
    module_db.run(guarded.secret_sql(guarded.name, tls_mode="REQUIRE"))
    assert module_db.value(by_secret) == 7
    server.stop()
    try:
        assert module_db.failure(by_secret).code == "UNAVAILABLE"
    finally:
        server.start()
        guarded.reconnect()
    assert module_db.value(by_secret) == 7
