"""What each form of grant gives, and how soon it is taken away."""

import pyarrow as pa
import pytest
from pyarrow import flight

from support.common import unique
from support.team import Team

CRM_TABLES = ("orders_eu", "orders_us", "Payroll")


@pytest.fixture
def team(skein):
    """On the shared server, which is quicker than starting one."""
    with Team(skein) as team:
        yield team


@pytest.fixture
def crm(own_skein, disk_catalog):
    """A team whose catalog `disk` has three tables."""
    with Team(own_skein) as team:
        team.admin.run("CREATE NAMESPACE disk=>crm")
        for table in CRM_TABLES:
            name = f'disk=>crm."{table}"'
            team.admin.run(f"CREATE TABLE {name} (id INT); INSERT INTO {name} VALUES (1)")
        yield team


def readable(member):
    """The tables that the member is shown, which must be just those that can be read."""
    listed = set(
        member.column(
            "SELECT table_name FROM information_schema.tables WHERE table_catalog = 'disk'"
        )
    )
    for table in (*CRM_TABLES, "missing"):
        sql = f"SELECT id FROM disk=>crm.{table}"
        assert member.column(sql) == [1] if table in listed else member.is_denied(sql), table
    return listed


def test_a_pattern_gives_the_tables_that_match_and_is_revoked_only_whole(crm):
    source = "SELECT ON EXTERNAL SOURCE disk"
    ada = crm.member(f"{source} => 'crm.orders_*'", f"{source} => 'crm.Payroll'")
    assert readable(ada) == set(CRM_TABLES)
    assert ada.rows("SELECT * FROM information_schema.role_external_relation_grants") == [
        ("admin", ada.name, "default", "public", "disk", pattern, "SELECT", "NO")
        for pattern in ("crm.Payroll", "crm.orders_*")
    ]
    assert ada.is_denied("INSERT INTO disk=>crm.orders_eu VALUES (2)")

    for inexact in ("crm.orders_eu", "*", "crm.payroll"):
        assert (
            "never in part"
            in crm.admin.failure(f"REVOKE {source} => '{inexact}' FROM {ada}").message
        )
    for other_form in ("SELECT ON disk.crm.orders_eu", "USAGE ON SCHEMA disk.crm"):
        assert "no such grant" in crm.admin.failure(f"REVOKE {other_form} FROM {ada}").message
    crm.admin.run(f"REVOKE {source} => 'crm.Payroll' FROM {ada}")
    assert readable(ada) == {"orders_eu", "orders_us"}
    assert "Payroll" not in ada.failure("SELECT * FROM disk=>crm.payrol").message

    crm.admin.run(*[f"REVOKE {source} FROM {ada}"] * 2)
    assert readable(ada) == set()


@pytest.mark.parametrize(
    "target",
    [
        "disk=>crm.orders_eu",
        "EXTERNAL SOURCE disk.crm.orders_eu",
        "CATALOG public.disk => 'crm.orders_eu'",
    ],
)
def test_a_name_is_the_pattern_of_one_table(crm, target):
    ada = crm.member(f"SELECT ON {target}")
    assert readable(ada) == {"orders_eu"}

    crm.admin.run(f"REVOKE SELECT ON {target} FROM {ada}")
    assert readable(ada) == set()


def test_a_grant_on_a_dotted_table_needs_usage_on_its_catalog_and_its_namespace(crm):
    gifts = ["USAGE ON CATALOG disk", "USAGE ON SCHEMA disk.crm", "SELECT ON disk.crm.payroll"]
    ada = crm.member(*gifts)

    for gift in gifts:
        assert readable(ada) == {"Payroll"}
        crm.admin.run(f"REVOKE {gift} FROM {ada}")
        assert readable(ada) == set()
        crm.admin.run(f"GRANT {gift} TO {ada}")


def test_a_topic_table_is_granted_by_its_name_in_each_spelling(team, topic, table_over):
    topic.send([b"honk"])
    granted, other = (table_over(topic, value_decode_mode="string") for _ in range(2))
    name = granted.removeprefix("bus=>")
    ada = team.member(f"SELECT ON bus.{name}")
    ada.run("ATTACH CATALOG bus AS b")

    for spelling in (
        granted,
        f"bus.public.{name}",
        f"b.public.{name.upper()}",
        f"public.{granted}",
    ):
        assert ada.column(f"SELECT value FROM {spelling}") == ["honk"]
    assert ada.is_denied(f"SELECT value FROM {other}")
    assert ada.is_denied(f"SELECT value FROM {other.replace('bus=>', 'b.public.')}")
    assert ada.rows("DESCRIBE KAFKA CATALOG bus") == [(name, topic.name)]
    assert ada.column("SELECT name FROM system.kafka_sources") == [name]


def test_without_usage_a_catalog_is_the_same_whether_or_not_it_exists(team, name, dead_address):
    ada = team.member()
    attempts = [
        f"SELECT * FROM {name}.{name}=>t",
        f"SELECT * FROM {name}=>t",
        f"ATTACH CATALOG {name} AS x",
        f"SELECT * FROM {name}.t",
    ]
    team.admin.run(f"CREATE SCHEMA {name}")
    while_missing = [ada.failure(sql) for sql in attempts]

    team.admin.run(
        f"CREATE KAFKA CATALOG {name}.{name} WITH (initial_brokers = '{dead_address}')",
        f"CREATE TABLE {name}.t (n INT)",
        f"GRANT SELECT ON EXTERNAL SOURCE {name} TO {ada}",
        f"GRANT SELECT ON {name}.t TO {ada}",
    )
    assert [ada.failure(sql) for sql in attempts] == while_missing


def test_members_have_what_their_roles_hold_and_own(team, birds):
    inner, outer = unique("r"), unique("r")
    team.admin.run(f"CREATE ROLE {inner}; CREATE ROLE {outer}; GRANT {outer} TO {inner}")
    team.admin.run(f"ALTER TABLE {birds} OWNER TO {outer}")
    ada = team.member(inner)
    for sql in (f"GRANT admin TO {ada}", f"ALTER ROLE {inner} PASSWORD 'p' SUPERUSER"):
        assert "superuser and have members" in team.admin.failure(sql).message
    assert ada.value(f"SELECT count(*) FROM {birds}") == 3
    assert "member of itself" in team.admin.failure(f"GRANT {inner} TO {outer}").message

    team.admin.run(f"REVOKE {outer} FROM {inner}")
    assert ada.is_denied(f"SELECT count(*) FROM {birds}")


def test_a_new_table_does_not_inherit_the_grants_of_an_old_one(team, birds):
    ada = team.member(f"SELECT ON {birds}")
    assert ada.is_denied(f"INSERT INTO {birds} VALUES (4, 'duck')")

    team.admin.run(f"DROP TABLE {birds}", f"CREATE TABLE {birds} (n INT)")
    assert ada.is_denied(f"SELECT * FROM {birds}")


@pytest.mark.parametrize("listing", [False, True], ids=["query", "listing"])
@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("REVOKE SELECT ON {table} FROM {role}", flight.FlightUnauthorizedError),
        ("REVOKE {role} FROM {user}", flight.FlightUnauthorizedError),
        ("REVOKE USAGE ON SCHEMA public FROM {user}", flight.FlightUnauthorizedError),
        ("REVOKE CONNECT ON DATABASE default FROM {user}", flight.FlightUnauthorizedError),
        ("ALTER USER {user} PASSWORD 'another'", flight.FlightUnauthenticatedError),
        ("DROP USER {user}", flight.FlightUnauthenticatedError),
        (
            "DROP USER {user}; CREATE USER {user} PASSWORD 'a-members-password' SUPERUSER",
            flight.FlightUnauthenticatedError,
        ),
    ],
)
def test_a_change_reaches_prepared_statements_and_unfetched_tickets(
    team, birds, change, refusal, listing
):
    role = unique("r")
    team.admin.run(f"CREATE ROLE {role}", f"GRANT SELECT ON {birds} TO {role}")
    ada = team.member(role)
    wire = team.wire(ada)
    handle = wire.prepare(f"DESCRIBE {birds}" if listing else f"SELECT * FROM {birds}").handle
    unfetched = wire.query(handle)

    team.admin.run(change.format(table=birds, role=role, user=ada))

    with pytest.raises(refusal):
        wire.fetch(unfetched).read_all()
    with pytest.raises(refusal):
        wire.query(handle)


def test_a_revoke_of_something_else_leaves_a_ticket_good(team, birds):
    ada = team.member(f"SELECT, INSERT ON {birds}")
    wire = team.wire(ada)
    unfetched = wire.query(wire.prepare(f"SELECT * FROM {birds}").handle)

    team.admin.run(f"REVOKE INSERT ON {birds} FROM {ada}")

    assert wire.fetch(unfetched).read_all().num_rows == 3


def test_a_view_runs_with_the_rights_that_its_owner_has_now(team, birds):
    view = unique("v")
    owner = team.member(f"SELECT ON {birds}", "CREATE ON SCHEMA public")
    owner.run(f"CREATE VIEW {view} AS SELECT id, current_user AS reader FROM {birds} WHERE id = 1")
    ada = team.member(f"SELECT ON {view}")
    ada.run(f"CREATE TEMP TABLE {birds} AS SELECT 1 AS id UNION ALL SELECT 1")
    assert ada.rows(f"SELECT * FROM {view}") == [(1, ada.name)]
    assert ada.is_denied(f"SELECT * FROM {view}, public.{birds}")
    wire = team.wire(ada)
    unfetched = wire.query(wire.prepare(f"SELECT * FROM {view}").handle)

    team.admin.run(f"REVOKE SELECT ON {birds} FROM {owner}")

    assert ada.is_denied(f"SELECT * FROM {view}")
    with pytest.raises(flight.FlightUnauthorizedError):
        wire.fetch(unfetched).read_all()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id FROM {v} WHERE code::INT = 7", [7]),
        ("SELECT id FROM {v} WHERE 1 / (id - 2) = 0 AND id > 1", [7]),
        ("SELECT id FROM {v} WHERE number = 7", [7]),
        ("SELECT id FROM {v} JOIN (VALUES (7)) k (n) ON code::INT = n", [7]),
        ("SELECT n FROM (VALUES (7), (8)) k (n) WHERE n IN (SELECT code::INT FROM {v})", [7]),
        (
            "SELECT n FROM (VALUES (7), (8)) k (n) "
            "WHERE EXISTS (SELECT 1 FROM {v} WHERE code::INT = n)",
            [7],
        ),
        ("SELECT id FROM {v} ORDER BY code::INT DESC LIMIT 1", [7]),
        ("SELECT max(id) FROM {v}", [7]),
    ],
)
def test_a_readers_expressions_never_meet_the_rows_that_a_view_leaves_out(
    team, name, query, expected
):
    team.admin.run(
        f"CREATE TABLE {name} (id INT, code TEXT, team TEXT)",
        f"INSERT INTO {name} VALUES (2, 'classified', 'b'), (7, '7', 'a'), (9, 'secret', 'b')",
        f"CREATE VIEW {name}_v AS SELECT id, code, code::INT AS number "
        f"FROM {name} WHERE upper(team) = 'A'",
    )
    ada = team.member(f"SELECT ON {name}_v")

    assert ada.column(query.format(v=f"{name}_v")) == expected


def test_explain_stops_at_anothers_view_and_plain_filters_do_not(team, topic, table_over, name):
    topic.send([b"not JSON", b'{"n": 1}'])
    table = table_over(topic, "(n INT)", value_decode_mode="json")
    team.admin.run(f"CREATE VIEW {name} AS SELECT n, redpanda FROM {table}")
    ada = team.member(f"SELECT ON {name}")
    query = f"SELECT n FROM {name} WHERE (redpanda).offset >= 1"

    # The first record is fetched, and fails the scan, unless the filter reaches the source.
    assert ada.failure(f"SELECT n FROM {name}").code == "DATA_LOSS"
    assert ada.column(query) == [1]
    assert table in str(team.admin.column(f"EXPLAIN {query}"))
    assert [line.strip() for line in ada.column(f"EXPLAIN {query}")][-1] == f"View public.{name}"


def test_a_view_does_not_trust_whoever_takes_the_name_of_a_dropped_table(team, birds, name):
    allowed, view = f"{name}_allowed", f"{name}_view"
    team.admin.run(
        f"CREATE TABLE {allowed} AS SELECT 1 AS id",
        f"CREATE VIEW {view} AS SELECT name FROM {birds} JOIN {allowed} USING (id)",
    )
    ada, loader = (
        team.member(f"SELECT ON {view}", "CREATE ON SCHEMA public"),
        team.member("CREATE ON SCHEMA public"),
    )
    team.admin.run(f"ALTER TABLE {allowed} OWNER TO {loader}")
    loader.run(f"DROP TABLE {allowed}", f"CREATE TABLE {allowed} AS SELECT 1 AS id")
    assert ada.column(f"SELECT * FROM {view}") == ["goose"]

    loader.run(f"DROP TABLE {allowed}")
    ada.run(f"CREATE TABLE {allowed} AS SELECT 2 AS id")
    assert ada.is_denied(f"SELECT * FROM {view}")


def test_only_its_owner_is_told_why_a_view_fails(team, birds):
    view = unique("v")
    team.admin.run(f"CREATE VIEW {view} AS SELECT name::INT AS n FROM {birds}")
    ada, query = team.member(f"SELECT ON {view}"), f"SELECT * FROM {view}"

    for change, cause in (("COMMIT", "goose"), (f"DROP TABLE {birds}", birds)):
        team.admin.run(change)
        assert cause in team.admin.failure(query).message
        assert cause not in ada.failure(query).message


def test_a_replaced_view_must_suit_its_owner_and_spoils_unfetched_tickets(team, birds, name):
    view = f"{name}_view"
    ada = team.member("CREATE ON SCHEMA public")
    ada.run(f"CREATE VIEW {view} AS SELECT 1 AS n")
    assert (
        ada.name
        in team.admin.failure(f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {birds}").message
    )
    wire = team.wire(ada)
    unfetched = wire.query(wire.prepare(f"SELECT * FROM {view}").handle)

    team.admin.run(f"CREATE OR REPLACE VIEW {view} AS SELECT 1 AS n WHERE false")

    with pytest.raises(pa.ArrowException, match="a view was changed"):
        wire.fetch(unfetched).read_all()


def test_views_cannot_be_stacked_past_what_can_be_planned(team, name):
    def stacked(level):
        query = f"SELECT n FROM {name}_{level - 1}"
        for _ in range(20):
            query = f"SELECT n FROM ({query})"
        return f"CREATE VIEW {name}_{level} AS {query}"

    failure = team.admin.failure(
        f"CREATE VIEW {name}_0 AS SELECT 1 AS n", *map(stacked, range(1, 16))
    )

    assert failure.code == "RESOURCE_EXHAUSTED"
