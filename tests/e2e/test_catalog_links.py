"""Linking a Kafka catalog to an Iceberg catalog, and who may use the link."""

import pytest

from support.archive import Link, send_ids
from support.common import unique

pytestmark = pytest.mark.usefixtures("reader")


def split(link, topic):
    """A table with 1 and 2 only in Iceberg, and 3 only in the topic."""
    table = link.id_table(topic)
    send_ids(topic, [1, 2])
    table.move()
    send_ids(topic, [3])
    return table


def linked_to(link):
    return link.db.value(
        f"SELECT iceberg_catalog FROM system.kafka_connections WHERE name = '{link.bus}'"
    )


def test_unlinking_leaves_the_live_records_and_linking_brings_history_back(db, link, topic):
    table = split(link, topic)
    assert link.lake in linked_to(link)

    link.alter("USING CATALOG NULL")
    assert (table.ids(), linked_to(link)) == ([3], None)
    assert db.failure(f"ARCHIVE {table}").lacks("USING CATALOG") == []

    link.alter(f"USING CATALOG {link.lake}")
    assert table.ids() == [1, 2, 3]


def test_relinking_reads_the_other_catalog_and_frees_the_first(
    own_skein, disk_catalog, kafka, space, topic
):
    with own_skein.connect() as db:
        link = Link(db, kafka, space)
        table = split(link, topic)
        drop = f"DROP ICEBERG CATALOG {link.lake}"
        assert db.failure(drop).lacks(link.bus) == []

        link.alter("USING CATALOG disk")
        db.run(drop)

        assert (table.ids(), table.archive(), table.archived_ids()) == ([3], 1, [1, 2])
        assert db.failure("DROP ICEBERG CATALOG disk").lacks(link.bus) == []
        db.run(f"DROP TABLE {table}", f"DROP KAFKA CATALOG {link.bus}", "DROP ICEBERG CATALOG disk")


def test_alter_takes_its_clauses_in_either_order_and_keeps_what_it_does_not_name(link, topic):
    table = split(link, topic)

    link.alter("USING CATALOG NULL WITH (iceberg_namespace = 'elsewhere')")
    assert table.ids() == [3]
    link.alter(f"WITH (iceberg_namespace = '{link.space.name}') USING CATALOG {link.lake}")
    assert table.ids() == [1, 2, 3]
    link.alter("WITH (connection_timeout = 9000)")
    assert table.ids() == [1, 2, 3]


def test_create_or_alter_gives_exactly_the_link_that_is_written(db, kafka, link, topic):
    table = split(link, topic)
    ((*_, shown),) = db.rows(f"SHOW CREATE CATALOG {link.bus}")

    db.run(kafka.catalog_sql(link.bus).replace("CREATE", "CREATE OR ALTER"))
    assert table.ids() == [3]
    db.run(shown.replace("CREATE", "CREATE OR ALTER"))
    assert table.ids() == [1, 2, 3]


def test_a_link_joins_only_a_kafka_catalog_to_an_iceberg_catalog(db, link, create_catalog, name):
    alter = f"ALTER KAFKA CATALOG {link.bus} USING CATALOG"
    iceberg = f"CREATE ICEBERG CATALOG {name} STORAGE {link.lake} USING CATALOG {link.lake}"

    missing = db.failure(f"{alter} {name}")

    assert (missing.code, missing.lacks(name)) == ("NOT_FOUND", [])
    assert db.failure(f"{alter} {create_catalog()}").lacks("Iceberg") == []
    assert db.failure(f"{iceberg} WITH (uri = 'local:')").lacks("USING") == []
    assert link.lake in linked_to(link)


def test_history_outlives_its_table_and_is_found_by_the_topics_name(db, link, topic):
    db.run(f"DROP TABLE {split(link, topic)}")

    assert link.id_table(topic).ids() == [1, 2, 3]


def test_a_query_cannot_choose_another_history(db, link, topic):
    table = link.id_table(topic)

    for option in ("iceberg_table = 'payroll'", "archive_interval = '1 second'"):
        failure = db.failure(f"SELECT * FROM {table} WITH ({option})")
        assert failure.lacks(option.split()[0]) == []


def test_an_iceberg_catalog_that_is_down_is_an_error_and_never_a_short_answer(
    db, link, topic, dead_address
):
    table = split(link, topic)
    db.run(
        f"ALTER ICEBERG CATALOG {link.lake} STORAGE {link.lake} WITH (uri = 'http://{dead_address}')"
    )

    assert db.failure(f"SELECT * FROM {table}").code == "UNAVAILABLE"


def test_a_link_and_an_embedded_history_survive_a_restart(
    own_skein, disk_catalog, kafka, space, topic
):
    with own_skein.connect() as db:
        link = Link(db, kafka, space)
        link.alter("USING CATALOG disk WITH (iceberg_namespace = NULL)")
        table = split(link, topic)
    own_skein.restart()

    with own_skein.connect() as link.db:
        assert (table.ids(), table.archive(), table.archive()) == ([1, 2, 3], 1, 0)
        assert link.db.column(f"SELECT id FROM disk=>redpanda.{topic.name} ORDER BY 1") == [1, 2, 3]
        assert link.db.failure("DROP ICEBERG CATALOG disk").lacks(link.bus) == []


class TestRights:
    @pytest.fixture
    def link(self, team, kafka, space):
        return Link(team.admin, kafka, space)

    @pytest.fixture
    def owner(self, team, link):
        """Of the Kafka catalog, with no right on the Iceberg one."""
        owner = team.member("SOURCE_ADMIN")
        link.alter(f"OWNER TO {owner}")
        return owner

    def test_linking_needs_select_on_the_iceberg_catalog(self, team, link, owner):
        link.alter("USING CATALOG NULL")
        relink = f"ALTER KAFKA CATALOG {link.bus} USING CATALOG {link.lake}"

        team.admin.run(f"GRANT INSERT ON CATALOG {link.lake} TO {owner}")
        assert owner.is_denied(relink)
        team.admin.run(f"GRANT SELECT ON CATALOG {link.lake} TO {owner}")
        owner.run(relink)

    def test_a_reader_gets_history_by_the_owners_rights(self, team, link, topic):
        table = split(link, topic)
        reader = team.member(f"SELECT ON EXTERNAL SOURCE {link.bus} => '{table.name}'")
        right = f"SELECT ON CATALOG {link.lake}"
        owner = team.member(right)
        link.alter(f"OWNER TO {owner}")
        ids = f"SELECT id FROM {table} ORDER BY id"

        assert reader.column(ids) == [1, 2, 3]
        assert reader.is_denied(f"SELECT * FROM {link.lake}=>{link.space.name}.{topic.name}")
        team.admin.run(f"REVOKE {right} FROM {owner}", f"GRANT {right} TO {reader}")
        assert reader.is_denied(ids)

    def test_an_owner_reaches_only_the_iceberg_tables_of_their_grant(
        self, team, link, owner, topic
    ):
        ours = f"{link.lake} => '{link.space.name}.{topic.name}'"
        team.admin.run(f"GRANT ALL ON CATALOG {ours} TO {owner}")
        table = split(link, topic)
        assert owner.count(f"ARCHIVE {table}") == 1

        redirect = f"ALTER TABLE {table} WITH (iceberg_table = '{unique('payroll')}')"
        for statement in (f"SELECT * FROM {table}", f"ARCHIVE {table}"):
            assert owner.failure(redirect, statement).code == "PERMISSION_DENIED"
        assert link.space.tables() == [topic.name]

    def test_archive_needs_the_owner_to_hold_insert(self, team, link, owner, topic):
        team.admin.run(f"GRANT SELECT ON CATALOG {link.lake} TO {owner}")
        table = link.id_table(topic)
        send_ids(topic, [1])

        assert owner.is_denied(f"ARCHIVE {table}")
        assert link.space.tables() == []
        team.admin.run(f"GRANT INSERT ON CATALOG {link.lake} TO {owner}")
        assert owner.count(f"ARCHIVE {table}") == 1
