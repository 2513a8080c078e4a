"""psql's backslash commands, which must print what they print for PostgreSQL."""

import pytest

from support.doors import Doors, run

SETUP = """
    CREATE SCHEMA sales;
    CREATE TABLE birds (id INT NOT NULL, name TEXT, weight NUMERIC(6,2),
        seen TIMESTAMPTZ, tags TEXT[]);
    CREATE TABLE sales."Odd name" (n BIGINT DEFAULT 7, "a b" DOUBLE PRECISION,
        ok BOOLEAN, raw BYTEA);
    CREATE TABLE sales.birds (d DATE, t TIME, at TIMESTAMP, s SMALLINT, r REAL);
    CREATE VIEW names AS SELECT name FROM birds;
"""


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    home = tmp_path_factory.mktemp("skein")
    (home / "lake").mkdir()
    with Doors(home, ["--allow-path", home / "lake"]) as server:
        assert server.psql(SETUP).stderr == ""
        yield server


@pytest.fixture(scope="module")
def twin(postgres):
    """A database of PostgreSQL with the same tables."""
    database = postgres.create_database()
    postgres.run(SETUP, database)
    yield postgres.connection_string(database)
    postgres.drop_database(database)


def rows(doors, script, **overrides):
    done = doors.psql(script, "-Atq", **overrides)
    assert done.stderr == ""
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    "script",
    [
        r"\dt",
        r"\dt sales.*",
        r"\dt b?rd*",
        r"\dv",
        r"\di",
        r"\d",
        r"\d birds",
        r"\d names",
        r'\d sales."Odd name"',
        r"\d *.birds",
        r"\d nothing",
        r"\dn sales",
        r"SET search_path = sales, public \; \g \dt",
        r"SELECT id, weight, tags FROM birds \gdesc",
    ],
)
def test_a_command_prints_the_same(doors, postgres, twin, script):
    ours = doors.psql(script, "--no-align")
    theirs = run([*doors.psql_command()[:-1], twin, "--no-align"], script)

    owner = postgres.run("SELECT current_user")[0]
    assert (ours.stdout, ours.stderr) == (theirs.stdout.replace(owner, "admin"), theirs.stderr)


def test_the_commands_that_tell_of_what_differs(doors):
    assert rows(doors, r"\dn") == ["public|admin", "sales|admin", "staging|admin", "system|admin"]
    assert rows(doors, r"\l default")[0].startswith("default|admin|UTF8|")
    assert rows(doors, r"\du admin")[0].startswith("admin|Superuser")
    assert rows(doors, r"\dt+ birds")[0].startswith("public|birds|table|admin|permanent|")
    assert rows(doors, r"\d+ birds")[0].startswith("id|integer||not null|")
    assert 'SELECT name FROM "public"."birds"' in doors.psql(r"\d+ names").stdout


def test_a_catalog_is_a_database(doors):
    rows(
        doors,
        f"""CREATE STORAGE disk TYPE = LOCAL WITH (url = '{doors.data_dir.with_name("lake")}');
        CREATE ICEBERG CATALOG lake STORAGE disk WITH (uri = 'local:', writable = 'true');
        CREATE NAMESPACE lake=>crm; CREATE TABLE lake=>crm.people AS SELECT 1::BIGINT AS id""",
    )

    shown = rows(doors, "\\c lake\n\\dn\n\\dt crm.*\n\\d crm.people\nSELECT * FROM crm.people")

    assert shown == ["crm|admin", "crm|people|table|admin", "id|bigint|||", "1"]


def test_only_what_was_granted_is_listed(doors):
    rows(doors, "CREATE USER ann PASSWORD 'p'; GRANT SELECT ON names TO ann")
    ann = {"user": "ann", "password": "p"}

    assert [row.split("|")[1] for row in rows(doors, r"\d", **ann)] == ["names"]
    assert "Did not find" in doors.psql(r"\d birds", **ann).stderr
    assert "birds" not in doors.psql(r"\d+ names", **ann).stdout
    assert rows(doors, "SELECT * FROM pg_attribute WHERE attname = 'weight'", **ann) == []
    assert rows(doors, "SELECT rolname FROM pg_roles", **ann) == ["ann"]


def test_psql_points_at_a_mistake(doors):
    said = doors.psql("SELECT 'é',\n  'é', nmae FROM birds").stderr

    assert said.splitlines()[1:] == [
        "LINE 2:   'é', nmae FROM birds",
        "               ^",
        'HINT:  Did you mean "name"?',
    ]
