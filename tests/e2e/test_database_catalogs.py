"""Defining a catalog over a live database, listing it and granting it."""

import pytest

from support.common import unique
from support.databases import quoted
from support.relay import Relay
from support.team import Team


def listed(db, catalog, schema):
    where = f"table_catalog = '{catalog}' AND table_schema = '{schema}'"
    return sorted(db.column(f"SELECT table_name FROM information_schema.tables WHERE {where}"))


def schemas(db, catalog):
    where = f"catalog_name = '{catalog}'"
    return set(db.column(f"SELECT schema_name FROM information_schema.schemata WHERE {where}"))


def described(db, database, catalog):
    return dict(db.rows(f"DESCRIBE {database.kind} CATALOG {catalog}"))


@pytest.fixture
def empty(database, module_db):
    with database.another() as other:
        yield other.register(module_db)


@pytest.fixture(scope="module")
def seven(database):
    return database.create_table("id INT", [(7,)])


def test_tables_and_views_are_listed_with_their_columns(module_db, empty):
    c = empty.name
    assert listed(module_db, c, empty.namespace) == []
    empty.create_table("id INT PRIMARY KEY, total DECIMAL(9, 2)", [(1, 2)], "orders")
    empty.run("CREATE VIEW ids AS SELECT id FROM orders", "CREATE INDEX by_total ON orders (total)")
    empty.analyze("orders")

    assert listed(module_db, c, empty.namespace) == ["ids", "orders"]
    assert module_db.column(f"SELECT id FROM {c}=>ids") == [1]
    assert [row[2:4] for row in module_db.rows(f"DESCRIBE {c}=>orders")] == [
        ("id", "BIGINT"),
        ("total", "NUMERIC(9,2)"),
    ]
    tree = module_db.connection.adbc_get_objects(catalog_filter=c, db_schema_filter=empty.namespace)
    assert [
        (table["table_name"], [column["column_name"] for column in table["table_columns"]])
        for catalog in tree.read_all().to_pylist()
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
    ] == [("ids", ["id"]), ("orders", ["id", "total"])]


def test_postgresql_lists_whatever_can_be_selected_from(module_db, pg):
    pg.run(
        """CREATE SCHEMA kinds;
           CREATE TABLE kinds.whole (id SERIAL) PARTITION BY RANGE (id);
           CREATE TABLE public.low PARTITION OF kinds.whole FOR VALUES FROM (0) TO (5);
           CREATE TABLE public.high PARTITION OF kinds.whole DEFAULT;
           INSERT INTO kinds.whole VALUES (1), (9);
           CREATE MATERIALIZED VIEW kinds.kept AS SELECT * FROM kinds.whole;
           CREATE TYPE kinds.pair AS (a INT, b INT);
           CREATE EXTENSION file_fdw;
           CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
           CREATE FOREIGN TABLE kinds.abroad (id TEXT) SERVER files
               OPTIONS (filename 'PG_VERSION')"""
    )
    assert listed(module_db, pg.name, "kinds") == ["abroad", "kept", "whole"]
    for table in ("whole", "kept"):
        assert sorted(module_db.column(f"SELECT id FROM {pg.name}=>kinds.{table}")) == [1, 9]
    assert module_db.rows(f"SELECT * FROM {pg.name}=>kinds.abroad") == pg.rows("TABLE kinds.abroad")


def test_the_databases_own_schemas_are_read_but_not_listed(module_db, pg, maria):
    assert "public" in schemas(module_db, pg.name)
    assert not schemas(module_db, pg.name) & {"pg_catalog", "pg_toast", "information_schema"}
    assert pg.name in module_db.column(f"SELECT datname FROM {pg.name}=>pg_catalog.pg_database")

    assert maria.name in schemas(module_db, maria.name)
    assert not schemas(module_db, maria.name) & {"mysql", "information_schema"}
    assert "test" in module_db.column(f'SELECT "User" FROM {maria.name}=>mysql.global_priv')


def test_every_form_of_name_reaches_a_table(disk_db, database, seven):
    c, ns = database.name, database.namespace
    disk_db.run(f"ATTACH CATALOG {c} AS live")
    for table in (f"{c}=>{seven}", f"{c}=>{ns}.{seven}", f"{c}.{ns}.{seven}", f"live.{ns}.{seven}"):
        assert disk_db.value(f"SELECT id FROM {table}") == 7, table
    for missing in (f"{c}=>nothing", f"{c}=>nowhere.{seven}", database["' OR ''='"]):
        assert disk_db.failure(f"SELECT * FROM {missing}").code == "NOT_FOUND", missing


def test_an_unquoted_name_finds_the_one_table_of_another_case(module_db, database):
    database.create_table(f"{database.quote('Id')} INT", [(1,)], "MixedCase")
    assert module_db.records(f"SELECT * FROM {database.name}=>mixedcase WHERE id = 1") == [
        {"Id": 1}
    ]


def test_tables_that_differ_only_in_case_are_told_apart(module_db, served):
    served.create_table("small INT", [(1,)], "twin")
    served.create_table("large INT", [(2,)], "TWIN")
    assert module_db.records(f"SELECT * FROM {served['twin']}") == [{"small": 1}]
    assert module_db.records(f"SELECT * FROM {served['TWIN']}") == [{"large": 2}]


def test_a_bare_name_is_in_the_first_schema_of_the_search_path(module_db, pg):
    with pg.another() as other:
        other.run(
            f"""CREATE SCHEMA "Sales";
                CREATE TABLE "Sales".t AS SELECT 1 AS id;
                CREATE TABLE public.t AS SELECT 2 AS id;
                ALTER DATABASE {other.name} SET search_path = absent, "Sales", public"""
        )
        other.register(module_db)
        assert module_db.value(f"SELECT id FROM {other.name}=>t") == 1
        assert module_db.value(f"SELECT id FROM {other.name}=>public.t") == 2


def test_a_mysql_catalog_reaches_the_servers_other_databases(module_db, maria):
    with maria.another() as other:
        table = other.create_table("id INT", [(1,)])
        assert listed(module_db, maria.name, other.name) == [table]
        assert module_db.value(f"SELECT id FROM {maria.name}=>{other.name}.{table}") == 1
        assert module_db.failure(f"SELECT id FROM {maria[table]}").code == "NOT_FOUND"


def test_each_statement_sees_the_table_as_it_is_now(module_db, database):
    table = database.create_table("id INT", [(1,)])
    query = f"SELECT * FROM {database[table]} ORDER BY id"
    assert module_db.rows(query) == [(1,)]

    database.run(f"ALTER TABLE {table} ADD note TEXT", f"INSERT INTO {table} VALUES (2, 'new')")
    assert module_db.rows(query) == [(1, None), (2, "new")]

    database.run(f"DROP TABLE {table}")
    assert module_db.failure(query).code == "NOT_FOUND"


def test_a_catalog_is_created_altered_and_dropped(module_db, database, seven, name):
    kind, create = database.kind, database.catalog_sql(name, pool_size=3)
    module_db.run(create, create.replace("CATALOG", "CATALOG IF NOT EXISTS"))
    assert module_db.failure(create).code == "ALREADY_EXISTS"
    assert (name, "public", kind) in module_db.rows("SHOW CATALOGS")

    module_db.run(f"ALTER {kind} CATALOG {name} WITH (read_timeout = 30)")
    assert {"pool_size": "3", "read_timeout": "30"}.items() <= described(
        module_db, database, name
    ).items()
    module_db.run(f"ALTER {kind} CATALOG {name} WITH (pool_size = NULL)")
    assert described(module_db, database, name).get("pool_size") != "3"
    module_db.run(database.catalog_sql(name).replace("CREATE", "CREATE OR ALTER"))
    assert described(module_db, database, name).get("read_timeout") != "30"
    assert module_db.value(f"SELECT id FROM {name}=>{seven}") == 7
    checks = [row[:2] for row in module_db.rows(f"TEST CATALOG {name}")]
    assert checks == [("endpoint", True), ("login", True), ("list", True)]

    module_db.run(f"DROP {kind} CATALOG {name}", f"DROP {kind} CATALOG IF EXISTS {name}")
    assert module_db.failure(f"SELECT * FROM {name}=>{seven}").code == "NOT_FOUND"
    assert database.column(f"SELECT id FROM {seven}") == [7]


def test_postgresql_may_be_spelt_out(module_db, pg, name):
    module_db.run(pg.catalog_sql(name).replace("POSTGRES", "POSTGRESQL"))
    assert dict(module_db.rows(f"DESCRIBE POSTGRES CATALOG {name}"))["password"] == "***"
    module_db.run(f"DROP POSTGRESQL CATALOG {name}")


def test_what_show_create_gives_can_be_run(module_db, served, name):
    table, secret = served.create_table("id INT", [(7,)]), unique("s")
    module_db.run(served.secret_sql(secret), served.catalog_sql(name, url=None, secret=secret))
    ((_, definition),) = module_db.rows(f"SHOW CREATE {served.kind} CATALOG {name}")
    drop = f"DROP {served.kind} CATALOG {name}"

    module_db.run(drop, definition)

    assert module_db.value(f"SELECT id FROM {name}=>{table}") == 7
    module_db.run(drop)


def test_creating_a_catalog_dials_nothing(module_db, served):
    with Relay(served.address) as relay:
        c = served.create_catalog(module_db, url=served.url.replace(served.address, relay.address))
        module_db.run(f"DESCRIBE CATALOG {c}")
        assert not relay.requests + relay.replies

        module_db.run(f"TEST CATALOG {c}")
        assert relay.requests


def test_options_are_checked_when_the_catalog_is_made(module_db, pg, maria, lite, name):
    for source, options, words in [
        (pg, {"url": None, "pool_size": 1}, ["required"]),
        (lite, {"url": None, "pool_size": 1}, ["url", "required"]),
        (pg, {"url": maria.url}, ["url", "postgresql"]),
        (maria, {"url": pg.url}, ["url", "mysql"]),
        (lite, {"url": pg.url}, ["url", "sqlite"]),
        (pg, {"url": f"{pg.url}?options=x"}, ["url", "sslmode"]),
        (pg, {"url": f"{pg.url}?sslmode=sometimes"}, ["sslmode"]),
        (pg, {"url": pg.url_with(port="99999")}, ["url"]),
        (pg, {"url": None, "host": pg.login["host"]}, ["username"]),
        (pg, {"tls_mode": "sometimes"}, ["tls_mode"]),
        (pg, {"pool_size": 0}, ["pool_size"]),
        (pg, {"read_timeout": "soon"}, ["read_timeout"]),
        (pg, {"numeric_scale": 99}, ["numeric_scale"]),
        (pg, {"writable": "true"}, ["writable"]),
        (maria, {"numeric_scale": 4}, ["numeric_scale"]),
        (lite, {"password": "p"}, ["password"]),
    ]:
        failure = module_db.failure(source.catalog_sql(name, **options))
        assert (failure.code, failure.lacks(*words)) == ("INVALID_ARGUMENT", []), options


def test_a_catalog_outlasts_a_restart(own_skein, tmp_path, database, seven):
    own_skein.flags = ["--allow-path", tmp_path.parent]
    own_skein.restart()
    with own_skein.connect() as db:
        db.run(database.catalog_sql("live"))
    own_skein.restart()
    with own_skein.connect() as db:
        assert db.value(f"SELECT id FROM live=>{seven}") == 7


def test_a_catalog_needs_an_administrator_of_sources(disk_skein, database, seven, name):
    with Team(disk_skein) as team:
        member = team.member("CREATE ON SCHEMA public")
        assert member.is_denied(database.catalog_sql(name))
        assert member.is_denied(database.external_sql(name, seven))

        team.admin.run(f"GRANT SOURCE_ADMIN TO {member}")
        member.run(database.catalog_sql(name))
        assert member.value(f"SELECT id FROM {name}=>{seven}") == 7
        member.run(f"DROP {database.kind} CATALOG {name}")


def test_a_grant_covers_one_table_however_it_is_named(disk_skein, database, seven):
    c, ns = database.name, database.namespace
    closed = database.create_table("id INT", [(7,)])
    with Team(disk_skein) as team:
        reader = team.member(f"SELECT ON EXTERNAL SOURCE {c} => '{ns}.{seven}'")
        for prefix in (f"{c}=>", f"{c}=>{ns}.", f"{c}.{ns}."):
            assert reader.value(f"SELECT id FROM {prefix}{seven}") == 7
            assert reader.is_denied(f"SELECT id FROM {prefix}{quoted(closed)}")
        assert reader.is_denied(
            f"SELECT count(*) FROM {database[seven]} JOIN {database[closed]} USING (id)"
        )
        assert listed(reader, c, ns) == [seven]
        assert reader.is_denied(f"TEST CATALOG {c}")
        assert reader.is_denied(f"DROP {database.kind} CATALOG {c}")


def test_a_readers_expressions_never_meet_the_rows_that_a_view_hides(disk_skein, database, name):
    table = database.create_table("id INT, divisor INT", [(1, 1), (2, 0)])
    with Team(disk_skein) as team:
        team.admin.run(f"CREATE VIEW {name} AS SELECT * FROM {database[table]} WHERE id = 1")
        reader = team.member(f"SELECT ON {name}")
        assert reader.column(f"SELECT id FROM {name} WHERE 1 / divisor = 1") == [1]
        assert table not in str(reader.rows(f"EXPLAIN SELECT count(*) FROM {name}"))
        team.admin.run(f"DROP VIEW {name}")
