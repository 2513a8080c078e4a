"""Time travel, history and pinning of Delta tables."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from support.common import unique, wait_until
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def set_times(delta, *hours):
    """Of each commit's file, counted from noon."""
    for version, hour in enumerate(hours):
        seconds = (NOON + timedelta(hours=hour)).timestamp()
        os.utime(delta.commit_file(version), (seconds, seconds))


def version_at(db, table, time):
    (scan,) = db.scans(f"SELECT * FROM {table} AT (TIMESTAMP => '{time}')")
    return int(scan.pinned.removeprefix("version "))


@pytest.fixture
def table(delta, delta_catalog):
    """Three versions an hour apart, of which the last has other columns."""
    delta.append({"id": [1]}).append({"id": [2]})
    delta.append({"name": ["swan"]}, mode="overwrite", schema_mode="overwrite")
    set_times(delta, 0, 1, 2)
    return delta_catalog.register(delta.path)


def test_each_version_has_its_own_rows_and_columns(disk_db, table):
    assert disk_db.records(f"SELECT * FROM {table} AT (VERSION => 0)") == [{"id": 1}]
    assert disk_db.rows(
        f"SELECT * FROM {table} AT (VERSION => 1) AS old, {table} AS new ORDER BY id"
    ) == [(1, "swan"), (2, "swan")]


def test_a_time_means_the_newest_version_at_or_before_it(disk_db, table):
    times = ["12:00:00", "12:59:59.999999", "13:00:00", "14:00:00", "23:00:00"]

    assert [version_at(disk_db, table, f"2024-05-01 {it}") for it in times] == [0, 0, 1, 2, 2]
    disk_db.run("SET timezone = 'Asia/Tokyo'")
    assert disk_db.column(f"SELECT id FROM {table} TIMESTAMP AS OF '2024-05-01 21:30:00'") == [1]


@pytest.mark.parametrize(
    ("selector", "reason"),
    [
        ("VERSION => 3", "no version 3"),
        ("VERSION => -1", "-1"),
        ("TIMESTAMP => '2024-05-01 11:59:59.999'", "no version as of 2024-05-01 11:59:59.999"),
        ("SNAPSHOT => 1", "Use VERSION or TIMESTAMP"),
        ("REF => 'main'", "Use VERSION or TIMESTAMP"),
    ],
)
def test_an_unknown_target_is_an_error(disk_db, table, selector, reason):
    assert not disk_db.failure(f"SELECT * FROM {table} AT ({selector})").lacks(reason)


def test_history(disk_db, delta, table):
    delta.open().delete()
    # A file that seems older than the one before it counts as a millisecond later.
    set_times(delta, 0, 1, 2, -5)

    assert disk_db.rows(f"SHOW HISTORY {table}") == [
        (3, NOON + timedelta(hours=2, milliseconds=1), "DELETE", None),
        (2, NOON + timedelta(hours=2), "WRITE", None),
        (1, NOON + timedelta(hours=1), "WRITE", None),
        (0, NOON, "WRITE", None),
    ]
    assert version_at(disk_db, table, NOON + timedelta(hours=2)) == 2


def test_cleaning_up_the_log_shortens_the_past(disk_db, delta, table):
    delta.open().create_checkpoint()
    disk_db.run(f"SELECT * FROM {table} AT (VERSION => 1)")
    delta.commit_file(0).unlink()

    assert [row[0] for row in disk_db.rows(f"SHOW HISTORY {table}")] == [2]
    for selector in ("VERSION => 1", "TIMESTAMP => '2024-05-01 13:30:00'"):
        assert not disk_db.failure(f"SELECT * FROM {table} AT ({selector})").lacks("cleaned up")


def test_a_vacuumed_version_is_an_error(disk_db, delta, table):
    past = f"SELECT * FROM {table} AT (VERSION => 1)"
    disk_db.run(past)
    delta.open().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)

    assert not disk_db.failure(past).lacks("does not exist")


def test_in_commit_timestamps_outrank_the_times_of_files(disk_db, delta, delta_catalog, sail):
    name = sail.create(delta, "id INT")
    sail.run(
        f"INSERT INTO {name} VALUES (1)",
        f"ALTER TABLE {name} SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')",
        f"INSERT INTO {name} VALUES (2)",
        f"INSERT INTO {name} VALUES (3)",
    )
    set_times(delta, 0, 1, 2, 3, 4)
    table = delta_catalog.register(delta.path)
    notes = (it["commitInfo"] for n in (2, 3, 4) for it in delta.actions(n) if "commitInfo" in it)
    epoch = datetime.fromtimestamp(0, UTC)
    stamps = [epoch + timedelta(milliseconds=note["inCommitTimestamp"]) for note in notes]
    times = [NOON, NOON + timedelta(hours=1), *stamps]

    assert [row[1] for row in disk_db.rows(f"SHOW HISTORY {table}")] == times[::-1]
    assert [version_at(disk_db, table, time) for time in times] == [0, 1, 2, 3, 4]
    just_before = [time - timedelta(microseconds=1) for time in times[1:]]
    assert [version_at(disk_db, table, time) for time in just_before] == [0, 1, 2, 3]


def test_a_commit_between_planning_and_fetching_changes_nothing(disk_skein, delta):
    delta.append({"id": [1, 2]})
    with FlightSql(disk_skein.url, "admin", ADMIN_PASSWORD) as wire:
        prepared = wire.prepare(f"SELECT id FROM {delta} ORDER BY id")
        planned = wire.query(prepared.handle)
        delta.append({"id": [3]}, mode="overwrite")

        assert wire.fetch(planned).read_all()["id"].to_pylist() == [1, 2]
        assert wire.fetch(wire.query(prepared.handle)).read_all()["id"].to_pylist() == [3]


def test_both_sides_of_a_self_join_see_one_version_while_a_writer_commits(
    disk_db, delta, delta_catalog
):
    table = delta_catalog.register(delta.append({"id": [0]}).path)
    finished, sizes = threading.Event(), set()

    def keep_writing():
        while not finished.is_set():
            delta.append({"id": [delta.open().version() + 1]})

    def join_again():
        ((pairs, left, right),) = disk_db.rows(f"""
            SELECT count(*), count(a.id), count(b.id)
            FROM {table} a FULL JOIN {delta_catalog}.{table.partition("=>")[2]} b ON a.id = b.id""")
        assert pairs == left == right
        sizes.add(pairs)
        return len(sizes) == 3

    with ThreadPoolExecutor() as background:
        writer = background.submit(keep_writing)
        try:
            wait_until(join_again, "the join has run on three versions")
        finally:
            finished.set()
        writer.result()


def test_a_path_has_one_version_within_a_view_and_outside_it(disk_db, delta):
    delta.append({"id": [0]})
    view, scan = unique("view"), f"delta_scan('{delta.path}')"
    disk_db.run(f"CREATE VIEW {view} AS SELECT * FROM {scan}")

    with ThreadPoolExecutor(1) as writer:
        commits = writer.submit(lambda: [delta.append({"id": [n]}) for n in range(30)])
        while not commits.done():
            [(inside, outside)] = disk_db.rows(
                f"SELECT (SELECT count(*) FROM {view}), (SELECT count(*) FROM {scan})"
            )
            assert inside == outside

    assert disk_db.value(f"SELECT count(*) FROM {view}") == 31
