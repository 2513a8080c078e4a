"""CREATE EXTERNAL TABLE ... STORED AS TABLE: where it lives, and how it names its table."""

import pytest

from support.common import unique
from support.skein import Skein
from support.team import Team


@pytest.fixture(scope="module")
def geese(database):
    return database.create_table("id INT, name VARCHAR(9)", [(1, "greylag")])


def test_a_bare_name_goes_in_staging(module_db, database, geese, name):
    module_db.run(database.external_sql(name, geese))

    assert module_db.records(f"SELECT * FROM staging.{name}") == [{"id": 1, "name": "greylag"}]
    where = f"WHERE table_name = '{name}'"
    assert module_db.rows(
        f"SELECT table_catalog, table_schema, table_type FROM information_schema.tables {where}"
    ) == [("default", "staging", "VIEW")]
    assert module_db.rows(
        f"""SELECT column_name, data_type FROM information_schema.columns {where}
            ORDER BY ordinal_position"""
    ) == [("id", "Int64"), ("name", "Utf8")]
    assert module_db.failure(database.external_sql(name, geese)).code == "ALREADY_EXISTS"

    module_db.run(f"DROP TABLE staging.{name}")
    assert module_db.failure(f"SELECT * FROM staging.{name}").code == "NOT_FOUND"
    assert database.column(f"SELECT id FROM {geese}") == [1]


def test_only_a_table_outside_staging_outlasts_a_restart(tmp_path, database, geese):
    with Skein(tmp_path, ["--allow-path", tmp_path.parent]) as skein:
        with skein.connect() as db:
            db.run(
                database.external_sql("passing", geese),
                database.external_sql("public.inferred", geese),
                database.external_sql("public.declared", geese, "(id TEXT)"),
            )
        skein.restart()
        with skein.connect() as db:
            assert db.rows("SELECT * FROM inferred") == [(1, "greylag")]
            assert db.rows("SELECT * FROM declared") == [("1",)]
            assert db.failure("SELECT * FROM staging.passing").code == "NOT_FOUND"


def test_inferred_columns_are_learnt_by_every_statement(module_db, database, remote_table):
    remote = database.create_table("id INT", [(1,)])
    table = remote_table(database, remote)

    database.run(f"ALTER TABLE {remote} ADD note VARCHAR(9) DEFAULT 'new'")

    assert module_db.records(f"SELECT * FROM {table}") == [{"id": 1, "note": "new"}]


def test_only_declared_columns_let_the_table_be_missing(module_db, database, remote_table, name):
    remote = unique("later")
    failure = module_db.failure(database.external_sql(name, remote))
    assert (failure.code, failure.lacks(remote)) == ("NOT_FOUND", [])

    table = remote_table(database, remote, "(id INT)")
    assert module_db.failure(f"SELECT * FROM {table}").code == "NOT_FOUND"
    database.create_table("id INT", [(1,)], remote)
    assert module_db.column(f"SELECT id FROM {table}") == [1]


def test_only_declared_columns_let_the_server_be_down(
    module_db, served, remote_table, name, dead_address
):
    dead = served.url.replace(served.address, dead_address)
    assert module_db.failure(served.external_sql(name, "t", location=dead)).code == "UNAVAILABLE"

    table = remote_table(served, "t", "(id INT)", location=dead)
    assert module_db.failure(f"SELECT * FROM {table}").code == "UNAVAILABLE"


def test_a_name_is_in_postgresqls_quoting(module_db, pg, remote_table):
    pg.run('CREATE SCHEMA "a.b"', 'CREATE TABLE "a.b"."say ""honk""" AS SELECT 3 AS id')
    pg.create_table("id INT", [(1,)], "orders")
    pg.create_table("id INT", [(2,)], "Orders")
    names = {"Orders": 1, "PUBLIC.ORDERS": 1, 'public."Orders"': 2, '"a.b"."say ""honk"""': 3}

    for written, expected in names.items():
        assert module_db.value(f"SELECT id FROM {remote_table(pg, '', name=written)}") == expected


def test_a_name_is_in_mysqls_quoting(module_db, maria, remote_table):
    for id_, table in enumerate(["orders", "Orders", "a.b`c"]):
        maria.create_table("id INT", [(id_,)], table)
    names = {"orders": 0, "Orders": 1, f"{maria.name}.Orders": 1, f"`{maria.name}`.`a.b``c`": 2}

    for written, expected in names.items():
        assert (
            module_db.value(f"SELECT id FROM {remote_table(maria, '', name=written)}") == expected
        )


def test_a_name_is_in_any_of_sqlites_quotings(module_db, lite, remote_table):
    lite.create_table("id INT", [(1,)], "Odd.one")
    for written in ('"Odd.one"', "`Odd.one`", "[Odd.one]", "main.[Odd.one]"):
        assert module_db.value(f"SELECT id FROM {remote_table(lite, '', name=written)}") == 1


def test_a_name_is_never_taken_as_sql(module_db, database, geese, name):
    for written in (
        *(f"{geese}; DROP TABLE {geese}", f"{geese} WHERE 1 = 0", f"(SELECT * FROM {geese}) g"),
        *(f"a.b.{geese}", f"{geese}.", database.quote(geese)[:-1], ""),
    ):
        failure = module_db.failure(database.external_sql(name, "", "(id INT)", name=written))
        assert (failure.code, failure.lacks("name")) == ("INVALID_ARGUMENT", []), written
    assert database.column(f"SELECT id FROM {geese}") == [1]


def test_the_definition_is_checked(module_db, pg, name):
    nameless = f"CREATE EXTERNAL TABLE {name} STORED AS TABLE LOCATION '{pg.url}'"
    for sql, words in [
        (nameless, ["name", "required"]),
        (pg.external_sql(name, "t", header="true"), ["header"]),
        (pg.external_sql(name, "t", location="oracle://localhost/d"), ["postgresql", "sqlite"]),
    ]:
        assert not module_db.failure(sql).lacks(*words), sql


def test_a_table_takes_a_catalogs_options(module_db, served, remote_table, name):
    remote, nowhere = served.create_table("id INT", [(1,)]), f"{served.scheme}://"
    by_parts = remote_table(served, remote, location=nowhere, pool_size="1", **served.login)
    module_db.run(served.secret_sql(name))
    by_secret = remote_table(served, remote, location=nowhere, secret=name)
    assert [module_db.value(f"SELECT id FROM {table}") for table in (by_parts, by_secret)] == [1, 1]

    module_db.run(f"DROP PERSISTENT SECRET {name}")
    assert not module_db.failure(f"SELECT id FROM {by_secret}").lacks(name, "dropped")


def test_a_table_is_read_by_those_who_are_granted_it(disk_skein, database, geese, remote_table):
    table = remote_table(database, geese)
    with Team(disk_skein) as team:
        reader = team.member()
        assert reader.is_denied(f"SELECT id FROM {table}")
        team.admin.run(f"GRANT SELECT ON {table} TO {reader}")
        assert reader.column(f"SELECT id FROM {table}") == [1]
