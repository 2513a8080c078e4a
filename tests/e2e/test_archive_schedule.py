"""`archive_interval` has the server run ARCHIVE, and `system.archives` says how it goes."""

import pytest

from support.archive import Link, send_ids
from support.common import PATIENCE_SECONDS, wait_until
from support.rest_door import is_commit, refusal

pytestmark = pytest.mark.usefixtures("reader")

EVERY_SECOND = {"archive_interval": "1 second"}


def reports(table):
    return table.link.db.records(
        f"""SELECT * FROM system.archives
            WHERE catalog_name = '{table.link.bus}' AND table_name = '{table.name}'"""
    )


def report_once(table, holds):
    """Waits for a report of which `holds` is true."""
    found = []

    def is_there():
        found.extend(filter(holds, reports(table)))
        return found

    wait_until(is_there, "the report changes", 5 * PATIENCE_SECONDS)
    return found[0]


def caught_up(report):
    return report["last_success"] and (report["lag"], report["last_error"]) == (0, None)


def test_it_runs_reports_a_failure_and_recovers(guarded_link, door, topic):
    send_ids(topic, [1, 2])
    table = guarded_link.id_table(topic, **EVERY_SECOND)
    first = report_once(table, caught_up)
    assert table.archived_ids() == [1, 2]

    door.meddle = lambda request: is_commit(request) and refusal(403, "Closed for stocktaking")
    send_ids(topic, [3, 4, 5])
    failed = report_once(table, lambda report: report["last_error"])
    assert "Closed for stocktaking" in failed["last_error"]
    assert failed["lag"] == 3
    assert first["last_success"] <= failed["last_success"] <= failed["last_attempt"]

    door.meddle = lambda _: None
    assert report_once(table, caught_up)["last_success"] > failed["last_success"]
    assert table.archived_ids() == [1, 2, 3, 4, 5]


def test_it_never_skips_missing_records_by_itself(db, link, topic):
    table = link.id_table(topic)
    send_ids(topic, [1])
    table.archive()
    send_ids(topic, [2, 3])
    topic.delete_records_before(2)

    db.run(f"ALTER TABLE {table} WITH (archive_interval = '1 second')")

    assert "SKIP MISSING" in report_once(table, lambda report: report["last_error"])["last_error"]
    assert table.archived_ids() == [1]
    table.archive("SKIP MISSING")
    report_once(table, caught_up)
    assert table.archived_ids() == [1, 3]


def test_the_first_run_is_at_once_and_lag_counts_what_came_after(link, create_topic):
    topic = create_topic(partitions=2)
    send_ids(topic, [1, 2, 3])
    table = link.id_table(topic, archive_interval="1 hour")
    report_once(table, caught_up)

    send_ids(topic, [4])
    send_ids(topic, [5], partition=1)

    assert report_once(table, lambda report: report["lag"] == 2)["last_rows"] == 3


def test_it_stops_when_the_option_is_unset_or_the_table_dropped(db, link, create_topic):
    unset, dropped, clock = (link.id_table(create_topic(), **EVERY_SECOND) for _ in range(3))

    def two_runs_pass():
        for _ in range(2):
            now = db.value("SELECT now()")
            report_once(clock, lambda report, now=now: (report["last_success"] or now) > now)

    db.run(f"ALTER TABLE {unset} WITH (archive_interval = NULL)", f"DROP TABLE {dropped}")
    # A run that had begun may still end.
    two_runs_pass()
    send_ids(unset.topic, [1])
    send_ids(dropped.topic, [1])
    two_runs_pass()

    assert unset.archived_ids() == dropped.archived_ids() == reports(dropped) == []


def test_a_run_that_outlasts_its_table_leaves_no_report(skein, guarded_link, door, topic):
    send_ids(topic, [1])
    table = guarded_link.id_table(topic)

    def drop_the_table(request):
        if is_commit(request):
            other.run(f"DROP TABLE IF EXISTS {table}")

    with skein.connect() as other:
        door.meddle = drop_the_table
        table.archive()

    assert reports(table) == []


def test_it_resumes_after_a_restart(own_skein, kafka, space, topic):
    with own_skein.connect() as db:
        link = Link(db, kafka, space)
        table = link.id_table(topic, **EVERY_SECOND)
    own_skein.stop()
    send_ids(topic, [1])
    own_skein.restart()

    with own_skein.connect() as link.db:
        report_once(table, caught_up)
    assert table.archived_ids() == [1]


def test_it_runs_with_the_rights_of_the_catalogs_owner(team, kafka, space, topic):
    link = Link(team.admin, kafka, space)
    link.alter(f"OWNER TO {team.member(f'SELECT ON CATALOG {link.lake}')}")
    send_ids(topic, [1])

    table = link.id_table(topic, **EVERY_SECOND)

    report = report_once(table, lambda report: report["last_error"])
    assert "lacks INSERT" in report["last_error"]
    assert (report["last_success"], space.tables()) == (None, [])


@pytest.mark.parametrize("interval", ["soon", "0 seconds", "-1 minute", "999 milliseconds"])
def test_an_interval_is_at_least_a_second(db, link, topic, interval):
    failure = db.failure(
        f"ALTER TABLE {link.id_table(topic)} WITH (archive_interval = '{interval}')"
    )

    assert (failure.code, failure.lacks("archive_interval")) == ("INVALID_ARGUMENT", [])
