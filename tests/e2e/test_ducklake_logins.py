"""Reaching a DuckLake's metadata in PostgreSQL: secrets, TLS, and a server that comes and goes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.servers.postgres import PASSWORD, USER
from support.certificates import Authority, keep_authority
from support.common import unique
from support.ducklake import DuckLake
from support.postgres import PrivatePostgres
from support.team import Team


def pond(folder, postgres, db, options=""):
    lake = DuckLake(folder, postgres, options=options).register(db)
    lake.run("CREATE TABLE t AS SELECT 7 AS id")
    return lake


@pytest.fixture
def ducks(tmp_path, postgres, disk_db):
    with pond(tmp_path, postgres, disk_db) as lake:
        yield lake


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"), "authority")


@pytest.fixture(scope="module")
def tls_postgres(tmp_path_factory, postgres, authority):
    """Asks for `postgres` so as to be left out where that cannot be installed."""
    with PrivatePostgres(tmp_path_factory.mktemp("postgres")) as server:
        server.insist_on_tls(authority.issue("server"))
        yield server


@pytest.fixture
def tls_ducks(tmp_path, tls_postgres, disk_db):
    with pond(tmp_path, tls_postgres, disk_db) as lake:
        yield lake


def log_in(db, lake, **keys):
    db.run(lake.postgres.secret_sql(lake.name, **{"database": lake.database, **keys}))


def read(db, lake):
    return db.value(f"SELECT id FROM {lake['t']}")


def refusal(db, lake):
    return db.failure(f"SELECT id FROM {lake['t']}")


def checks(db, lake):
    return [ok for _, ok, _ in db.rows(f"TEST CATALOG {lake.name}")]


def test_a_refused_login_says_why_and_quotes_nothing_of_the_secret(disk_skein, disk_db, ducks):
    assert read(disk_db, ducks) == 7
    for keys, words in [
        ({"password": "wrong-horse"}, "password"),
        ({"password": None}, "wants a password"),
        ({"username": "wrong-user"}, "user name"),
        ({"database": "wrong-base"}, "database does not exist"),
    ]:
        log_in(disk_db, ducks, **keys)
        failure = refusal(disk_db, ducks)
        assert failure.code == "PERMISSION_DENIED"
        assert not failure.lacks(ducks.name, words)
        assert checks(disk_db, ducks) == [True, False, None, None]
        shown = [failure, disk_db.rows(f"DESCRIBE DUCKLAKE CATALOG {ducks.name}")]
        assert not [word for word in ("wrong-", PASSWORD, ducks.database) if word in str(shown)]
    assert "wrong-" not in disk_skein.log.read_text()

    log_in(disk_db, ducks)
    assert read(disk_db, ducks) == 7
    disk_db.run(f"DROP PERSISTENT SECRET {ducks.name}")
    assert not refusal(disk_db, ducks).lacks("dropped")
    assert (ducks.name, "POSTGRESQL", "revoked") in [
        row[:3] for row in disk_db.rows("SHOW SECRETS")
    ]


def test_a_server_that_is_not_there(disk_db, ducks, dead_address):
    log_in(disk_db, ducks, port=dead_address.partition(":")[2])
    failure = refusal(disk_db, ducks)
    assert failure.code == "UNAVAILABLE"
    assert not failure.lacks("could not connect", "refused")
    assert checks(disk_db, ducks) == [False, None, None, None]


def test_the_database_and_the_schema_can_be_named_by_the_catalog(disk_db, tmp_path, postgres):
    with pond(tmp_path, postgres, disk_db, "METADATA_SCHEMA 'Odd one'") as ducks:
        assert not refusal(disk_db, ducks).lacks("holds no DuckLake", "metadata_schema")
        assert checks(disk_db, ducks) == [True, True, False, None]
        log_in(disk_db, ducks, database=None)
        disk_db.run(
            f"""ALTER DUCKLAKE CATALOG {ducks.name} STORAGE {ducks.storage}
                WITH (default_database = '{ducks.database}', metadata_schema = 'Odd one')"""
        )
        assert read(disk_db, ducks) == 7


def test_a_login_can_be_given_inline_but_not_moved(disk_db, ducks, postgres, name):
    login = f"host = '{postgres.host}', port = {postgres.port}, database = '{ducks.database}'"
    disk_db.run(
        f"""CREATE DUCKLAKE CATALOG {name} STORAGE {ducks.storage}
            WITH ({login}, username = '{USER}', password = '{PASSWORD}')"""
    )
    assert disk_db.value(f"SELECT id FROM {name}=>main.t") == 7
    assert dict(disk_db.rows(f"DESCRIBE DUCKLAKE CATALOG {name}"))["password"] == "***"
    for catalog in (name, ducks.name):
        alter = (
            f"ALTER DUCKLAKE CATALOG {catalog} STORAGE {ducks.storage} WITH (host = 'localhost')"
        )
        assert not disk_db.failure(alter).lacks('"host"', "address")


def test_only_an_administrator_of_sources_moves_a_secret_in_use(disk_skein, ducks, postgres):
    with Team(disk_skein) as team:
        keeper = team.member("SECRET_ADMIN")
        assert keeper.is_denied(postgres.secret_sql(ducks.name, host="localhost"))
        log_in(keeper, ducks)


def test_a_user_who_may_only_select_is_enough(disk_db, ducks, postgres):
    user = unique("reader")
    postgres.run(
        f"""CREATE USER {user} PASSWORD 'p';
            ALTER USER {user} SET DateStyle = 'German';
            ALTER USER {user} SET IntervalStyle = 'sql_standard';
            ALTER USER {user} SET extra_float_digits = -3"""
    )
    ducks.run("CREATE TABLE u AS SELECT 1 / 3 AS x, INTERVAL '-1 year -2 days' AS i")
    log_in(disk_db, ducks, username=user, password="p")
    assert refusal(disk_db, ducks).code == "PERMISSION_DENIED"
    postgres.run(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}", ducks.database)
    ducks.check(disk_db, "SELECT * FROM {t}", table="u")
    assert len(disk_db.rows(f"SHOW HISTORY {ducks['u']}")) == 1


def test_many_statements_share_a_few_connections(disk_skein, ducks, postgres):
    def read_often(_):
        with disk_skein.connect() as db:
            return {read(db, ducks) for _ in range(3)}

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(read_often, range(12))) == [{7}] * 12
    ours = f"datname = '{ducks.database}' AND application_name = 'skein'"
    assert 1 <= len(postgres.run(f"SELECT pid FROM pg_stat_activity WHERE {ours}")) <= 8


def test_tls_that_is_asked_for_is_never_left_out(disk_db, ducks):
    for mode in ("REQUIRE", "VERIFY_FULL"):
        log_in(disk_db, ducks, tls_mode=mode)
        assert not refusal(disk_db, ducks).lacks("does not offer TLS")
    log_in(disk_db, ducks, tls_mode="DISABLE")
    assert read(disk_db, ducks) == 7


def test_each_tls_mode_checks_what_it_should(disk_db, tls_ducks, authority, tmp_path):
    right, wrong = unique("ca"), unique("ca")
    keep_authority(disk_db, right, authority)
    keep_authority(disk_db, wrong, Authority(tmp_path, "stranger"))
    # The certificate names 127.0.0.1 alone.
    for mode, ca, host, fault in [
        ("DISABLE", None, "127.0.0.1", "pg_hba.conf"),
        (None, None, "127.0.0.1", None),
        (None, wrong, "127.0.0.1", "trusted authority"),
        ("REQUIRE", None, "localhost", None),
        ("REQUIRE", wrong, "127.0.0.1", "trusted authority"),
        ("VERIFY_CA", right, "localhost", None),
        ("VERIFY_CA", wrong, "127.0.0.1", "trusted authority"),
        ("VERIFY_CA", None, "127.0.0.1", "needs an authority"),
        ("VERIFY_FULL", right, "127.0.0.1", None),
        ("VERIFY_FULL", right, "localhost", "another host"),
        ("VERIFY_FULL", None, "127.0.0.1", "trusted authority"),
        ("VERIFY_FULL", "nothing", "127.0.0.1", "ca_reference"),
    ]:
        log_in(disk_db, tls_ducks, tls_mode=mode, ca_reference=ca, host=host)
        if fault:
            assert not refusal(disk_db, tls_ducks).lacks(fault), (mode, ca, host)
        else:
            assert read(disk_db, tls_ducks) == 7


def test_the_authority_is_looked_up_at_each_use(disk_db, tls_ducks, authority, tmp_path, name):
    keep_authority(disk_db, name, authority)
    log_in(disk_db, tls_ducks, tls_mode="VERIFY_FULL", ca_reference=name)
    assert read(disk_db, tls_ducks) == 7
    keep_authority(disk_db, name, Authority(tmp_path, "stranger"))
    assert not refusal(disk_db, tls_ducks).lacks("trusted authority")
    disk_db.run(f"CREATE OR REPLACE PERSISTENT SECRET {name} (TYPE CA, PEM 'no certificate')")
    assert not refusal(disk_db, tls_ducks).lacks("not valid", "PEM")
    disk_db.run(f"DROP PERSISTENT SECRET {name}")
    assert not refusal(disk_db, tls_ducks).lacks(name, "dropped")


def test_the_systems_authorities_serve_when_none_is_named(
    own_skein, tls_postgres, authority, tmp_path
):
    own_skein.variables["SSL_CERT_FILE"] = str(authority.certificate)
    own_skein.restart()
    with own_skein.connect() as db, pond(tmp_path / "warehouse", tls_postgres, db) as ducks:
        log_in(db, ducks, tls_mode="VERIFY_FULL")
        assert read(db, ducks) == 7


def test_a_restart_of_postgresql_fails_only_the_statements_during_it(
    disk_db, tls_ducks, tls_postgres
):
    assert read(disk_db, tls_ducks) == 7
    tls_postgres.stop()
    tls_postgres.start()
    assert read(disk_db, tls_ducks) == 7
    tls_postgres.stop()
    assert refusal(disk_db, tls_ducks).code == "UNAVAILABLE"
    tls_postgres.start()
    assert read(disk_db, tls_ducks) == 7
