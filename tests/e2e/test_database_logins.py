"""Logging in to PostgreSQL and MySQL: URLs, options and secrets, and keeping passwords hidden."""

from urllib.parse import quote

import pytest

from support.common import unique
from support.skein import Skein
from support.team import Team

MARKER = "Marker7goose7Marker7"


@pytest.fixture(scope="module")
def seven(served):
    return served.create_table("id INT", [(7,)])


@pytest.fixture
def catalog(served, module_db):
    return lambda **options: served.create_catalog(module_db, **options)


@pytest.fixture
def secret(module_db, served):
    secret = unique("login")
    module_db.run(served.secret_sql(secret))
    return secret


def checks(db, catalog):
    return [ok for _, ok, _ in db.rows(f"TEST CATALOG {catalog}")]


def test_a_login_is_given_whole_or_in_parts(module_db, served, seven, catalog, secret):
    bare = f"{served.scheme}://{served.address}/{served.name}"
    for options in [
        {"url": None, **served.login},
        {"url": None, "secret": secret},
        {"url": bare, "username": served.login["username"], "password": served.login["password"]},
        {"url": bare, "secret": secret},
        {"database": served.name, "port": served.login["port"]},
    ]:
        assert module_db.value(f"SELECT id FROM {catalog(**options)}=>{seven}") == 7, options


def test_a_part_that_is_given_twice_must_be_the_same(module_db, served, seven, secret, name):
    elsewhere = f"{served.scheme}://localhost:{served.login['port']}/{served.name}"
    for options, part in [
        ({"database": "other"}, "database"),
        ({"username": "other"}, "username"),
        ({"password": "other"}, "password"),
        ({"url": elsewhere, "secret": secret}, "host"),
    ]:
        failure = module_db.failure(
            served.catalog_sql(name, **options), f"SELECT id FROM {name}=>{seven}"
        )
        assert (failure.code, failure.lacks(part)) == ("INVALID_ARGUMENT", []), options
        module_db.run(f"DROP {served.kind} CATALOG IF EXISTS {name}")


def test_a_url_spells_odd_characters_with_percent_signs(module_db, served, seven, catalog):
    password = "p@ss/w?r#d%20: +'\\å"
    url = served.url_with(
        username=served.create_reader(password, seven), password=quote(password, safe="")
    )
    assert module_db.value(f"SELECT id FROM {catalog(url=url)}=>{seven}") == 7


def test_a_user_who_may_only_select_is_enough(module_db, served, seven, catalog):
    closed = served.create_table("id INT", [(8,)])
    c = catalog(url=served.url_with(username=served.create_reader("p", seven), password="p"))

    assert checks(module_db, c) == [True, True, True]
    assert module_db.rows(f"SELECT id, count(*) FROM {c}=>{seven} GROUP BY id") == [(7, 1)]
    # MySQL does not show a user the tables that they may not read.
    assert module_db.failure(f"SELECT * FROM {c}=>{closed}").code in {
        "PERMISSION_DENIED",
        "NOT_FOUND",
    }


def test_a_refused_login_says_why_and_quotes_nothing_of_the_secret(
    disk_skein, module_db, served, seven, catalog, secret
):
    c = catalog(url=None, secret=secret)
    for keys, word in [
        ({"password": "wrong-horse"}, "password"),
        ({"password": None}, "password"),
        ({"username": "wrong-user"}, "user"),
        ({"database": "wrong-base"}, "database"),
    ]:
        module_db.run(served.secret_sql(secret, **keys))
        failure = module_db.failure(f"SELECT id FROM {c}=>{seven}")
        assert (failure.code, failure.lacks(c, word)) == ("PERMISSION_DENIED", []), keys
        report = module_db.rows(f"TEST CATALOG {c}")
        assert [ok for _, ok, _ in report] == [True, False, None]
        assert "wrong-" not in f"{failure}{report}"
    assert "wrong-" not in disk_skein.log.read_text()


def test_a_server_that_is_not_there(module_db, served, catalog, dead_address):
    c = catalog(url=served.url.replace(served.address, dead_address))
    failure = module_db.failure(f"SELECT * FROM {c}=>t")
    assert (failure.code, failure.lacks(c, "connect", "refused")) == ("UNAVAILABLE", [])
    assert checks(module_db, c) == [False, None, None]


def test_a_new_version_of_a_secret_holds_from_the_next_statement(
    module_db, served, seven, catalog, secret
):
    query = f"SELECT id FROM {catalog(url=None, secret=secret)}=>{seven}"
    assert module_db.value(query) == 7
    with served.another() as other:
        other.create_table("id INT", [(8,)], seven)
        module_db.run(other.secret_sql(secret))
        assert module_db.value(query) == 8

        module_db.run(f"DROP PERSISTENT SECRET {secret}")
        assert not module_db.failure(query).lacks(secret, "dropped")


def test_a_secret_of_the_other_database_is_refused(module_db, pg, maria, name):
    secret = unique("login")
    module_db.run(maria.secret_sql(secret))
    failure = module_db.failure(pg.catalog_sql(name, url=None, secret=secret))
    assert not failure.lacks(secret, "MYSQL", "POSTGRESQL")


def test_the_owner_must_keep_the_use_of_the_secret(disk_skein, served, seven, secret, name):
    create = served.catalog_sql(name, url=None, secret=secret)
    query = f"SELECT id FROM {name}=>{seven}"
    with Team(disk_skein) as team:
        owner = team.member("SOURCE_ADMIN", "CREATE ON SCHEMA public")
        assert owner.failure(create, query).lacks(secret) == []

        team.admin.run(f"GRANT USAGE ON SECRET {secret} TO {owner}")
        owner.run(create)
        assert team.admin.value(query) == 7

        team.admin.run(f"REVOKE USAGE ON SECRET {secret} FROM {owner}")
        assert team.admin.failure(query).code == "PERMISSION_DENIED"
        owner.run(f"DROP {served.kind} CATALOG {name}")


def test_a_new_address_needs_the_password_again(module_db, served, seven, catalog):
    by_url, by_parts = catalog(), catalog(url=None, **served.login)
    user, port = served.login["username"], served.login["port"]
    alter = f"ALTER {served.kind} CATALOG {{}} WITH ({{}})".format
    for sql in (
        alter(by_url, f"url = '{served.scheme}://{user}@localhost:{port}/{served.name}'"),
        alter(by_parts, "host = 'localhost'"),
        alter(by_parts, f"port = {int(port) + 1}"),
    ):
        assert not module_db.failure(sql).lacks("password", "address"), sql

    module_db.run(
        alter(by_url, f"url = '{served.url_with(host='localhost')}'"),
        alter(by_parts, f"host = 'localhost', password = '{served.login['password']}'"),
    )
    assert [module_db.value(f"SELECT id FROM {c}=>{seven}") for c in (by_url, by_parts)] == [7, 7]


def test_a_password_is_found_nowhere(tmp_path, served, seven, dead_address):
    login = {"username": served.create_reader(MARKER, seven), "password": MARKER}
    url = served.url_with(**login)
    dead, refused = url.replace(served.address, dead_address), served.url_with(password=MARKER)
    slips = [
        *(f"{url}?nothing=1", f"{url}?password={MARKER}", url.replace("://", ":/")),
        *(url.replace(served.scheme, "other"), url.replace(served.address, "[:x")),
        *(served.url_with(password=f"{MARKER}{odd}{MARKER}") for odd in "/?#"),
    ]
    with Skein(tmp_path, variables={"SKEIN_LOG": "trace"}) as skein, skein.connect() as db:
        db.run(
            served.catalog_sql("by_url", url=url),
            served.catalog_sql("by_parts", url=None, **{**served.login, **login}),
            served.catalog_sql("dead", url=dead),
            served.catalog_sql("refused", url=refused),
            served.external_sql("public.lasting", seven, location=url),
            served.external_sql("passing", seven, location=url),
        )
        assert dict(db.rows("DESCRIBE CATALOG by_url"))["password"] == "***"
        seen = [db.failure(f"SELECT * FROM {c}=>{seven}") for c in ("dead", "refused")]
        seen += [db.failure(served.catalog_sql("slip", url=slip)) for slip in slips]
        for location in (dead, refused, *slips):
            seen.append(db.failure(served.external_sql("slip", seven, location=location)))
        seen.append(db.failure(f"{served.external_sql('slip', seven, location=url)} oops"))
        for c in ("by_url", "by_parts", "dead", "refused"):
            seen += [db.rows(f"{verb} CATALOG {c}") for verb in ("TEST", "DESCRIBE", "SHOW CREATE")]
        for table in ("public.lasting", "staging.passing"):
            seen.append(db.rows(f"SHOW CREATE TABLE {table}"))
        for table in (f"by_url=>{seven}", "public.lasting", "staging.passing"):
            seen.append(db.rows(f"EXPLAIN ANALYZE SELECT * FROM {table}"))
        seen += [db.rows(f"SELECT * FROM system.{table}") for table in ("catalogs", "queries")]

    assert [each for each in seen if MARKER.lower() in str(each).lower()] == []
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert skein.log in files
    assert [path for path in files if MARKER.encode() in path.read_bytes()] == []
