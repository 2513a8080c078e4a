"""Every kind of statement, and every way to reach a table, as every kind of user."""

import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest

from support.client import Failure
from support.common import unique
from support.skein import Skein
from support.team import Team

KINDS_FILE = Path(__file__).parents[2] / "engine/dialect/src/kind.rs"

# A stranger may use the schema, and has no grant on what is in it. An outsider may not even that.
EVERYONE = ("outsider", "stranger", "grantee", "owner", "superuser")
GRANTEES, OWNERS, SUPERUSERS = EVERYONE[2:], EVERYONE[3:], EVERYONE[4:]

SCENE = """
CREATE TABLE {s}.t AS SELECT 'gosling' AS bird;
CREATE VIEW {s}.v AS SELECT bird FROM {s}.t;
CREATE TYPE {s}.pair AS (a INT);
COPY {s}.t TO '{folder}/birds.parquet';
CREATE PERSISTENT SECRET {s}_key (TYPE S3, KEY_ID 'k', SECRET 's');
CREATE STORAGE {s}.disk TYPE = LOCAL WITH (url = '{folder}');
CREATE STORAGE {s}.spare TYPE = LOCAL WITH (url = '{folder}');
CREATE EXTERNAL TABLE {s}.x STORED AS PARQUET OPTIONS ('storage' '{s}.disk')
    LOCATION '{folder}/birds.parquet';
CREATE ICEBERG CATALOG {s}.{s}_lake STORAGE {s}.disk WITH (uri = 'local:', writable = true);
CREATE NAMESPACE {s}_lake=>ns;
CREATE NAMESPACE {s}_lake=>empty;
CREATE TABLE {s}_lake=>ns.t (bird TEXT);
CREATE KAFKA CATALOG {s}.{s}_bus WITH (initial_brokers = '{brokers}', discover_topics = 'false');
CREATE TABLE {s}_bus=>t (bird TEXT) WITH (topic = '{topic}', value_decode_mode = 'json')
"""
SCHEDULE = """
CREATE KAFKA CATALOG {s}.{s}_linked USING CATALOG {s}_lake
    WITH (initial_brokers = '{brokers}', discover_topics = 'false');
CREATE TABLE {s}_linked=>kept
    WITH (topic = '{topic}', value_decode_mode = 'string', archive_interval = '1 hour')
"""
GRANTS = """
GRANT USAGE ON SCHEMA {s} TO {grantee}, {stranger};
GRANT ALL ON {s}.t TO {grantee};
GRANT SELECT ON {s}.v TO {grantee};
GRANT SELECT ON {s}.x TO {grantee};
GRANT USAGE ON SECRET {s}_key TO {grantee};
GRANT ALL ON STORAGE {s}.disk TO {grantee};
GRANT ALL ON STORAGE {s}.spare TO {grantee};
GRANT ALL ON EXTERNAL SOURCE {s}_lake TO {grantee};
GRANT ALL ON EXTERNAL SOURCE {s}_bus TO {grantee};
CREATE ROLE {s}_role;
CREATE TOKEN {s}_token FOR {owner}
"""


@dataclass(frozen=True)
class Row:
    kind: str
    sql: str
    allowed: tuple[str, ...]
    shows: str | None = None
    """For a listing, which anyone may run: what only those allowed find in it."""
    after: str | None = None
    """What a superuser runs first."""

    @property
    def changes(self):
        verbs = "ALTER ARCHIVE COPY CREATE DELETE DROP GRANT INSERT REFRESH REVOKE TRUNCATE UPDATE"
        return self.kind.startswith(tuple(verbs.split()))


FILE = "'{folder}/birds.parquet' (STORAGE {s}.disk)"
EXTERNAL = "(n INT) STORED AS CSV LOCATION '{folder}/../x.csv'"
TOPIC = "WITH (topic = '{topic}', value_decode_mode = 'string')"
LINK = "ALTER KAFKA CATALOG {s}_bus USING CATALOG {s}_lake"
ROWS = [
    Row("SELECT", "SELECT * FROM {s}.t", GRANTEES),
    Row("EXPLAIN", "EXPLAIN ANALYZE SELECT * FROM {s}.t", GRANTEES),
    Row("INSERT", "INSERT INTO {s}.t VALUES ('swan')", GRANTEES),
    Row("INSERT", "INSERT INTO {s}_lake=>ns.t VALUES ('swan')", GRANTEES),
    Row("UPDATE", "UPDATE {s}.t SET bird = 'swan'", GRANTEES),
    Row(
        "UPDATE",
        "UPDATE {s}.t SET bird = 'swan'",
        EVERYONE[1:],
        after="GRANT UPDATE ON {s}.t TO {stranger}",
    ),
    Row(
        "UPDATE",
        "UPDATE {s}.t SET bird = upper(bird)",
        GRANTEES,
        after="GRANT UPDATE ON {s}.t TO {stranger}",
    ),
    Row("DELETE", "DELETE FROM {s}.t", GRANTEES),
    Row(
        "DELETE",
        "DELETE FROM {s}.t WHERE bird < 'm'",
        GRANTEES,
        after="GRANT DELETE ON {s}.t TO {stranger}",
    ),
    Row("TRUNCATE", "TRUNCATE {s}.t", GRANTEES, after="GRANT SELECT ON {s}.t TO {stranger}"),
    Row("COPY FROM", "COPY {s}.t FROM " + FILE, GRANTEES),
    Row("COPY TO", "COPY {s}.t TO STDOUT", GRANTEES),
    Row("COPY TO", "COPY (SELECT 'swan' AS bird) TO " + FILE, GRANTEES),
    Row("CREATE EXTERNAL TABLE", "CREATE EXTERNAL TABLE {s}.new " + EXTERNAL, OWNERS),
    Row("CREATE EXTERNAL TABLE", "CREATE EXTERNAL TABLE {new} " + EXTERNAL, EVERYONE[1:]),
    Row("CREATE TYPE", "CREATE TYPE {s}.new AS (n INT)", OWNERS),
    Row("DROP TYPE", "DROP TYPE {s}.pair", OWNERS),
    Row("ALTER TABLE", "ALTER TABLE {s}.t ADD n INT", OWNERS),
    Row("ALTER TABLE", "ALTER TABLE {s}.t RENAME TO new", OWNERS),
    Row("SHOW CREATE TABLE", "SHOW CREATE TABLE {s}.x", OWNERS),
    Row("CREATE TABLE", "CREATE TABLE {s}.new (n INT)", OWNERS),
    Row("CREATE TABLE", "CREATE TABLE {s}_new (n INT)", SUPERUSERS),
    Row("CREATE TABLE", "CREATE TEMP TABLE {s}_new (n INT)", EVERYONE),
    Row("CREATE TABLE", "CREATE TABLE {s}_lake=>ns.new (n INT)", OWNERS),
    Row("CREATE TABLE", "CREATE TABLE {s}_bus=>new " + TOPIC, OWNERS),
    Row("CREATE TABLE", "CREATE OR ALTER TABLE {s}_bus=>new " + TOPIC, OWNERS),
    Row("ALTER TABLE", "ALTER TABLE {s}_bus=>t WITH (topic = 'payroll')", OWNERS),
    Row("DROP TABLE", "DROP TABLE IF EXISTS {s}.t", OWNERS),
    Row("DROP TABLE", "DROP TABLE {s}_lake=>ns.t", OWNERS),
    Row("DROP TABLE", "DROP TABLE {s}_bus=>t", OWNERS),
    Row("REFRESH", "REFRESH {s}_bus=>t", OWNERS),
    Row("REFRESH", "REFRESH {s}_lake=>ns.t", OWNERS),
    Row("ARCHIVE", "ARCHIVE {s}_bus=>t", OWNERS, after=LINK),
    Row("CREATE VIEW", "CREATE VIEW {s}.new AS SELECT 1", OWNERS),
    Row("CREATE VIEW", "CREATE OR REPLACE VIEW {s}.v AS SELECT 1", OWNERS),
    Row("DROP VIEW", "DROP VIEW {s}.v", OWNERS),
    Row("CREATE SCHEMA", "CREATE SCHEMA {s}_new", SUPERUSERS),
    Row(
        "DROP SCHEMA",
        "DROP SCHEMA {s}_new",
        OWNERS,
        after=(
            "CREATE SCHEMA {s}_new; ALTER SCHEMA {s}_new OWNER TO {owner}; "
            "GRANT ALL ON SCHEMA {s}_new TO {grantee}"
        ),
    ),
    Row("CREATE STORAGE", "CREATE STORAGE {s}.new TYPE = LOCAL WITH (url = '{folder}')", OWNERS),
    Row(
        "CREATE STORAGE",
        "CREATE OR ALTER STORAGE {s}.disk TYPE = LOCAL WITH (url = '{folder}')",
        OWNERS,
        after="GRANT CREATE ON SCHEMA {s} TO {grantee}",
    ),
    Row("ALTER STORAGE", "ALTER STORAGE {s}.spare WITH (url = '{folder}/x')", OWNERS),
    Row(
        "CREATE STORAGE",
        "CREATE STORAGE open.{new} TYPE = LOCAL WITH (url = '{folder}')",
        EVERYONE[1:],
    ),
    Row("DROP STORAGE", "DROP STORAGE {s}.spare", OWNERS),
    Row(
        "CREATE CATALOG",
        "CREATE KAFKA CATALOG {s}.{s} "
        "WITH (initial_brokers = '{brokers}', discover_topics = 'false')",
        OWNERS,
    ),
    Row("ALTER CATALOG", "ALTER KAFKA CATALOG {s}_bus WITH (connection_timeout = 9)", OWNERS),
    Row("ALTER CATALOG", LINK, OWNERS),
    Row("DROP CATALOG", "DROP ICEBERG CATALOG {s}_lake", OWNERS),
    Row("CREATE NAMESPACE", "CREATE NAMESPACE {s}_lake=>new", OWNERS),
    Row("DROP NAMESPACE", "DROP NAMESPACE {s}_lake=>empty", OWNERS),
    Row("ALTER OWNER", "ALTER TABLE {s}.t OWNER TO {grantee}", SUPERUSERS),
    Row("CREATE USER", "CREATE USER {s}_new PASSWORD 'p'", SUPERUSERS),
    Row("ALTER USER", "ALTER USER {s}_role PASSWORD 'p'", SUPERUSERS),
    Row("DROP USER", "DROP ROLE {s}_role", SUPERUSERS),
    Row("GRANT", "GRANT SELECT ON {s}.t TO {s}_role", SUPERUSERS),
    Row("REVOKE", "REVOKE SELECT ON {s}.t FROM {grantee}", SUPERUSERS),
    Row("GRANT ROLE", "GRANT {s}_role TO {stranger}", SUPERUSERS),
    Row("REVOKE ROLE", "REVOKE {s}_role FROM {grantee}", SUPERUSERS),
    Row("CREATE TOKEN", "CREATE TOKEN {s}_new FOR {owner}", SUPERUSERS),
    Row("DROP TOKEN", "DROP TOKEN {s}_token", SUPERUSERS),
    Row(
        "CREATE SECRET",
        "CREATE OR REPLACE PERSISTENT SECRET {s}_key (TYPE S3, KEY_ID a, SECRET b)",
        OWNERS,
    ),
    Row("DROP SECRET", "DROP PERSISTENT SECRET {s}_key", OWNERS),
    Row("ATTACH", "ATTACH CATALOG {s}_lake AS {s}_alias", GRANTEES),
    Row("DETACH", "ATTACH CATALOG {s}_lake AS other; DETACH other", GRANTEES),
    Row("USE", "USE {s}_lake.ns", GRANTEES),
    Row("SET", "SET catalog = {s}_lake", GRANTEES),
    Row("SET", "SET application_name = 'x'", EVERYONE),
    Row("SHOW", "SHOW timezone", EVERYONE),
    Row("DEALLOCATE", "DEALLOCATE ALL", EVERYONE),
    Row("BEGIN", "BEGIN", EVERYONE),
    Row("COMMIT", "COMMIT", EVERYONE),
    Row("ROLLBACK", "ROLLBACK", EVERYONE),
    Row("SHOW DATABASES", "SHOW DATABASES", GRANTEES, shows="{s}_lake"),
    Row("SHOW SCHEMAS", "SHOW SCHEMAS", GRANTEES, shows="'{s}_lake', 'ns'"),
    Row("SHOW ALL TABLES", "SHOW ALL TABLES", GRANTEES, shows="'{s}', 't'"),
    Row("SHOW TABLES", "SHOW TABLES FROM {s}_bus", GRANTEES),
    Row("SHOW CATALOGS", "SHOW CATALOGS", GRANTEES, shows="{s}_bus"),
    Row("SHOW CATALOGS", "SHOW KAFKA CATALOGS", GRANTEES, shows="{s}_bus"),
    Row("SHOW CATALOGS", "SHOW ICEBERG CATALOGS", GRANTEES, shows="{s}_lake"),
    Row("SHOW SOURCE TABLES", "SHOW KAFKA TABLES", GRANTEES, shows="{s}_bus"),
    Row("SHOW SOURCE TABLES", "SHOW ICEBERG TABLES {s}_lake", GRANTEES),
    Row("SHOW HISTORY", "SHOW HISTORY {s}_lake=>ns.t", GRANTEES),
    Row("SHOW STORAGES", "SHOW STORAGES", GRANTEES, shows="'disk', 'local', '{s}'"),
    Row("SHOW SECRETS", "SHOW SECRETS", GRANTEES, shows="{s}_key"),
    Row("SHOW USERS", "SHOW USERS", OWNERS, shows="{owner}"),
    Row("SHOW TOKENS", "SHOW TOKENS", OWNERS, shows="{s}_token"),
    Row("SHOW GRANTS", "SHOW GRANTS", ("grantee", "superuser"), shows="{s}_bus"),
    Row("SHOW CREATE TABLE", "SHOW CREATE TABLE {s}.t", GRANTEES),
    Row("SHOW CREATE TABLE", "SHOW CREATE TABLE {s}_bus=>t", GRANTEES),
    Row("SHOW CREATE VIEW", "SHOW CREATE VIEW {s}.v", OWNERS),
    Row("SHOW CREATE STORAGE", "SHOW CREATE STORAGE {s}.disk", GRANTEES),
    Row("SHOW CREATE CATALOG", "SHOW CREATE CATALOG {s}_lake", GRANTEES),
    Row(
        "DESCRIBE DATABASE",
        "DESCRIBE DATABASE",
        SUPERUSERS,
        shows="{s}_new",
        after="CREATE TABLE {s}_new (n INT)",
    ),
    Row("DESCRIBE TABLE", "DESCRIBE {s}.t", GRANTEES),
    Row("DESCRIBE STORAGE", "DESCRIBE STORAGE {s}.disk", GRANTEES),
    Row("DESCRIBE CATALOG", "DESCRIBE REDPANDA CATALOG {s}_bus", GRANTEES),
    Row("DESCRIBE CATALOG", "DESCRIBE ICEBERG CATALOG {s}_lake", GRANTEES),
    Row("TEST STORAGE", "TEST STORAGE {s}.disk", OWNERS),
    Row("TEST CATALOG", "TEST CATALOG {s}_bus", OWNERS),
]

TABLES = {
    "native": "{s}.t",
    "view": "{s}.v",
    "external": "{s}.x",
    "topic": "{s}_bus=>t",
    "lake": "{s}_lake.ns.t",
}
WAYS_IN = [
    "SELECT count(*) FROM {table}",
    "SELECT (SELECT max(bird) FROM {table})",
    "SELECT 1 WHERE false AND EXISTS (SELECT 1 FROM {table})",
    "SELECT 1 ORDER BY (SELECT max(bird) FROM {table})",
    "WITH unused AS (SELECT * FROM {table}) SELECT 1",
    "SELECT * FROM (VALUES (1)) one, LATERAL (SELECT bird FROM {table}) birds",
    "SELECT 'x' UNION ALL SELECT bird FROM {table} LIMIT 0",
    "EXPLAIN SELECT * FROM {table}",
    "DESCRIBE TABLE {table}",
    "CREATE TEMP TABLE {new} AS SELECT * FROM {table}",
    "CREATE TEMP TABLE {new} (bird TEXT); "
    "INSERT INTO {new} VALUES ((SELECT max(bird) FROM {table}))",
    "CREATE VIEW open.{new} AS SELECT * FROM {table}",
    "CREATE TEMP TABLE {new} (bird TEXT); DELETE FROM {new} USING {table}",
    "COPY {table} TO STDOUT",
]
SYSTEM_TABLES_OF_THE_SERVER = {"counters", "execs", "nodes"}


class Stage:
    """One server, five users, and as many sets of objects as are asked for."""

    def __init__(self, skein, team, folder, kafka, topic):
        self.skein, self.team, self._folder = skein, team, folder
        self.users = {role: team.member() for role in EVERYONE}
        self._names = {**self.users, "brokers": kafka.brokers, "topic": topic.name}
        team.admin.run(
            f"ALTER USER {self.users['superuser']} SUPERUSER",
            f"GRANT SOURCE_ADMIN, SECRET_ADMIN TO {self.users['owner']}",
            # So that what stops these two is not being the owner.
            f"GRANT SOURCE_ADMIN TO {self.users['grantee']}, {self.users['stranger']}",
            "CREATE SCHEMA open",
            f"GRANT ALL ON SCHEMA open TO {', '.join(map(str, self.users.values()))}",
        )

    def scene(self):
        """Returns the function that fills a scene's names into SQL."""
        schema = unique("s")
        names = {**self._names, "s": schema, "folder": self._folder / schema}
        self.team.admin.run("CREATE SCHEMA {s}; ALTER SCHEMA {s} OWNER TO {owner}".format(**names))
        self.users["owner"].run(SCENE.format(**names))
        self.team.admin.run(GRANTS.format(**names))
        return lambda sql, **more: sql.format(**names, **more)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, kafka):
    folder = tmp_path_factory.mktemp("files")
    topic = kafka.create_topic(unique("birds"))
    topic.send([b'{"bird": "gosling"}'])
    with (
        Skein(
            tmp_path_factory.mktemp("skein"), ["--allow-path", folder, "--listing-timeout", "60s"]
        ) as skein,
        Team(skein) as team,
    ):
        yield Stage(skein, team, folder, kafka, topic)
    kafka.delete_topic(topic.name)


@pytest.fixture(scope="module")
def fill(stage):
    """A scene that no test changes."""
    return stage.scene()


def assert_refused(role, failure, sql):
    # To an outsider, a catalog in the schema is not there at all.
    is_hidden = role == "outsider" and re.match(r'catalog "\w+" does not exist', failure.message)
    assert failure.code == ("NOT_FOUND" if is_hidden else "PERMISSION_DENIED"), (role, sql, failure)


def test_every_kind_of_statement_has_a_row():
    kinds = set(re.findall(r'=> "([A-Z ]+)"', KINDS_FILE.read_text()))

    # It needs a statement that is running, as test_admission.py has.
    assert {row.kind for row in ROWS} == kinds - {"KILL QUERY"}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("way", WAYS_IN)
def test_way_to_a_table(stage, fill, table, way):
    for role, user in stage.users.items():
        sql = fill(way, table=fill(table), new=unique("t"))
        if role in GRANTEES:
            user.run(sql)
        else:
            assert_refused(role, user.failure(sql), sql)


def test_ingest(stage):
    birds = pa.table({"bird": ["swan"]})
    for table, mode, allowed in [
        ("t", "append", GRANTEES),
        ("t", "replace", OWNERS),
        ("new", "create_append", OWNERS),
    ]:
        schema = stage.scene()("{s}")
        for role, user in stage.users.items():

            def ingest(user=user, table=table, mode=mode, schema=schema):
                return user.ingest(table, birds, mode, db_schema_name=schema)

            if role in allowed:
                assert ingest() == 1
            else:
                assert_refused(role, Failure.of_call(ingest), mode)


def test_flight_metadata(stage, fill):
    schema, lake, bus = fill("{s} {s}_lake {s}_bus").split()
    tables = {
        ("default", schema, "t"),
        ("default", schema, "v"),
        (lake, "ns", "t"),
        (bus, "public", "t"),
    }
    for role, user in stage.users.items():
        wire = stage.team.wire(user)
        catalogs = wire.read("CommandGetCatalogs")["catalog_name"].to_pylist()
        schemas = {tuple(row.values()) for row in wire.read("CommandGetDbSchemas").to_pylist()}
        listed = {
            tuple(row.values())[:3]
            for row in wire.read("CommandGetTables", {3: "_", 5: 1}).to_pylist()
        }

        is_grantee = role in GRANTEES
        assert (lake in catalogs, bus in catalogs, (lake, "ns") in schemas) == (is_grantee,) * 3, (
            role
        )
        assert (("default", schema) in schemas) == (role != "outsider"), role
        assert tables & listed == (tables if is_grantee else set()), role
        if not is_grantee:
            with pytest.raises(OSError, match="permission denied"):
                wire.schema("CommandStatementQuery", {1: f"SELECT * FROM {schema}.t"})


def test_no_system_table_tells_an_outsider_of_anything(stage, fill):
    outsider, admin = stage.users["outsider"], stage.team.admin
    tables = admin.rows(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_type = 'SYSTEM TABLE'"
    )
    assert len(tables) > len(SYSTEM_TABLES_OF_THE_SERVER)
    admin.run(fill("GRANT SELECT ON EXTERNAL SOURCE {s}_bus => 't*' TO {grantee}"))
    stage.users["owner"].run(fill(SCHEDULE))

    for schema, table in tables:
        everything = f"SELECT * FROM {schema}.{table}"
        admin.run(
            f"CREATE VIEW open.{table} AS {everything}",
            f"GRANT SELECT ON open.{table} TO {outsider}",
        )
        for sql in (everything, f"SELECT * FROM open.{table}"):
            if table == "queries":
                assert {row["user_name"] for row in outsider.records(sql)} == {str(outsider)}
            elif table in SYSTEM_TABLES_OF_THE_SERVER:
                assert admin.rows(sql) != outsider.rows(sql) == []
            else:
                assert fill("{s}") in str(admin.rows(sql)), sql
                assert fill("{s}") not in str(outsider.rows(sql)), sql


@pytest.mark.parametrize("role", [role for role in EVERYONE if role != "owner"])
def test_a_handle_or_a_ticket_is_of_no_use_to_another_user(stage, fill, role):
    owner, other = (stage.team.wire(stage.users[each]) for each in ("owner", role))
    handle = owner.prepare(fill("SELECT * FROM {s}.t")).handle
    info = owner.query(handle)

    for attempt in (
        lambda: other.query(handle),
        lambda: other.update(handle),
        lambda: other.bind(handle, pa.table({"n": [1]})),
        lambda: other.schema("CommandPreparedStatementQuery", {1: handle}),
        lambda: other.fetch(info).read_all(),
        lambda: other.cancel(info),
    ):
        with pytest.raises(pa.ArrowKeyError, match="does not exist"):
            attempt()
    other.close_prepared(handle)

    for own in (info, owner.query(handle)):
        assert owner.fetch(own).read_all().to_pylist() == [{"bird": "gosling"}]


# Last, and listings first, because each change leaves a scene behind for listings to go through.
@pytest.mark.parametrize("row", sorted(ROWS, key=lambda row: row.changes), ids=lambda row: row.sql)
def test_statement(stage, fill, row):
    is_spent = row.changes or row.after
    for role, user in stage.users.items():
        if is_spent:
            fill = stage.scene()
            stage.team.admin.run(fill(row.after or "COMMIT"))
        user.run("RESET catalog; COMMIT")
        sql = fill(row.sql, new=unique("t"))
        if row.shows:
            assert (fill(row.shows) in str(user.rows(sql))) == (role in row.allowed), role
        elif role in row.allowed:
            user.run(sql)
            recorded = stage.team.admin.column("SELECT query FROM system.queries ORDER BY qid")[-2]
            assert recorded == sql or recorded.split("; ")[-1] == row.kind
        else:
            assert_refused(role, user.failure(sql), sql)
        is_spent = row.changes and role in row.allowed
