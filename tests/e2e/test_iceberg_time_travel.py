"""AT reads a table as it was, and SHOW HISTORY lists what can be asked for."""

from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from pyiceberg.types import StringType

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INSTANT = timedelta(microseconds=1)
IDS = [[1, 2], [1, 2, 3], [3]]
"""The rows of each snapshot of `table`."""


def committed_at(snapshot):
    return EPOCH + timedelta(milliseconds=snapshot.timestamp_ms)


def snapshots_of(table):
    return sorted(table.snapshots(), key=committed_at)


@pytest.fixture
def table(lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [1, 2]}))
    table.append(pa.table({"id": [3]}))
    table.delete("id < 3")
    return table


@pytest.fixture
def t(table):
    return "lake=>{}.{}".format(*table.name())


@pytest.fixture
def ids(db, t):
    return lambda selector="": db.column(f"SELECT id FROM {t} {selector} ORDER BY id")


def test_by_snapshot(table, ids):
    assert [ids(f"AT (SNAPSHOT => {each.snapshot_id})") for each in snapshots_of(table)] == IDS


@pytest.mark.parametrize(
    "selector",
    ["AT (TIMESTAMP => '{}')", "AT (TIMESTAMP => TIMESTAMPTZ '{}')", "TIMESTAMP AS OF '{}'"],
)
def test_by_time_is_the_newest_snapshot_at_or_before_it(table, ids, selector):
    times = list(map(committed_at, snapshots_of(table)))

    assert [ids(selector.format(time)) for time in times] == IDS
    assert [ids(selector.format(time - INSTANT)) for time in times[1:]] == IDS[:-1]


def test_a_time_with_no_zone_is_in_the_sessions(db, table, ids):
    in_tokyo = committed_at(snapshots_of(table)[0]).astimezone(timezone(timedelta(hours=9)))
    wall = in_tokyo.replace(tzinfo=None)
    assert ids(f"AT (TIMESTAMP => '{wall}')") == IDS[-1]

    db.run("SET timezone = 'Asia/Tokyo'")

    assert ids(f"AT (TIMESTAMP => '{wall}')") == IDS[0]
    assert ids(f"AT (TIMESTAMP => TIMESTAMP '{wall}')") == IDS[0]


def test_a_time_may_be_an_expression(ids):
    assert ids("AT (TIMESTAMP => now() + INTERVAL '1 hour')") == IDS[-1]


def test_by_tag_and_by_branch(table, ids):
    first, second, _ = (each.snapshot_id for each in snapshots_of(table))
    table.manage_snapshots().create_tag(first, "Q1 close").commit()
    table.manage_snapshots().create_branch(second, "audit").commit()
    table.append(pa.table({"id": [9]}), branch="audit")

    assert ids("AT (REF => 'Q1 close')") == IDS[0]
    assert ids("AT (REF => 'audit')") == [*IDS[1], 9]
    assert ids("AT (REF => 'main')") == ids() == IDS[-1]
    assert ids("AT (TIMESTAMP => '2999-01-01')") == IDS[-1]


def test_time_follows_a_rollback(disk_db, spark_table):
    table = spark_table("(id BIGINT)")
    table.run("INSERT INTO {t} VALUES (1)")
    first = table.java.currentSnapshot().snapshotId()
    table.run("INSERT INTO {t} VALUES (2)")
    before_rollback = datetime.now(UTC)
    table.call("rollback_to_snapshot", f"snapshot_id => {first}")

    def count_at(time):
        return disk_db.value(
            f"SELECT count(*) FROM iceberg_scan('{table.folder}', timestamp => '{time}')"
        )

    assert [count_at(before_rollback), count_at(datetime.now(UTC))] == [2, 1]


def test_a_snapshot_has_the_columns_of_its_time(db, table, t):
    last = table.current_snapshot().snapshot_id
    table.update_schema().rename_column("id", "ring").add_column("note", StringType()).commit()
    then = f"{t} AT (SNAPSHOT => {last})"

    assert db.records(f"SELECT * FROM {then} WHERE id = 3") == [{"id": 3}]
    assert db.records(f"SELECT * FROM {t}") == [{"ring": 3, "note": None}]
    assert "note" in db.failure(f"SELECT note FROM {then}").message


def test_one_statement_reads_several_versions_by_any_name(db, table, t, ns):
    first, second, _ = (each.snapshot_id for each in snapshots_of(table))
    db.run("ATTACH CATALOG lake AS pond")

    rows = db.rows(f"""
        SELECT a.id, b.id, c.id
        FROM pond.{ns}.t AT (SNAPSHOT => {second}) AS a
        LEFT JOIN lake.{ns}.t AT (SNAPSHOT => {first}) b ON a.id = b.id
        LEFT JOIN {t} c ON a.id = c.id
        ORDER BY a.id""")

    assert rows == [(1, 1, None), (2, 2, None), (3, None, 3)]


def test_a_view_keeps_its_selector(db, table, t, name):
    first = snapshots_of(table)[0].snapshot_id
    db.run(f"CREATE VIEW {name} AS SELECT id FROM {t} AT (SNAPSHOT => {first})")

    assert db.column(f"SELECT id FROM {name} ORDER BY id") == IDS[0]


def test_what_names_no_snapshot_is_an_error(db, t):
    words_by_selector = {
        "SNAPSHOT => 12345": "12345",
        "REF => 'nowhere'": "nowhere",
        "TIMESTAMP => '2001-02-03'": "2001-02-03",
        "TIMESTAMP => 'teatime'": "teatime",
        "SNAPSHOT => NULL": "SNAPSHOT",
        "VERSION => 1": "VERSION",
    }
    for selector, word in words_by_selector.items():
        failure = db.failure(f"SELECT * FROM {t} AT ({selector})")

        assert failure.code in {"NOT_FOUND", "INVALID_ARGUMENT"}, failure
        assert not failure.lacks(word), failure


@pytest.mark.parametrize("expired", [0, 1], ids=["the oldest", "one between two that are kept"])
def test_an_expired_snapshot_is_an_error_though_it_was_read_before(disk_db, spark_table, expired):
    table, snapshots = spark_table("(id BIGINT)"), []
    for id_ in range(3):
        table.run(f"INSERT INTO {{t}} VALUES ({id_})")
        snapshots.append((table.java.currentSnapshot().snapshotId(), datetime.now(UTC)))
    snapshot, time = snapshots[expired]
    counts = [
        f"SELECT count(*) FROM iceberg_scan('{table.folder}', {option})"
        for option in (f"snapshot => {snapshot}", f"timestamp => '{time}'")
    ]
    assert [disk_db.value(count) for count in counts] == [expired + 1] * 2

    table.java.expireSnapshots().expireSnapshotId(snapshot).commit()

    by_id, by_time = map(disk_db.failure, counts)
    assert str(snapshot) in by_id.message
    assert "snapshot" in by_time.message


def test_the_time_of_an_expired_snapshot_does_not_mean_the_one_before(db, table, t, ids):
    first, second, _ = snapshots_of(table)
    table.maintenance.expire_snapshots().by_id(second.snapshot_id).commit()

    assert (
        "expired"
        in db.failure(f"SELECT * FROM {t} TIMESTAMP AS OF '{committed_at(second)}'").message
    )
    assert ids(f"TIMESTAMP AS OF '{committed_at(first)}'") == IDS[0]


def test_history_is_newest_first(db, table, t):
    first, second, third = snapshots_of(table)
    table.manage_snapshots().create_tag(first.snapshot_id, "start").commit()
    table.manage_snapshots().create_branch(third.snapshot_id, "audit").commit()

    history = db.records(f"SHOW HISTORY {t}")

    assert list(history[0]) == ["id", "committed_at", "operation", "refs"]
    assert [(row["id"], row["committed_at"], row["operation"]) for row in history] == [
        (third.snapshot_id, committed_at(third), "delete"),
        (second.snapshot_id, committed_at(second), "append"),
        (first.snapshot_id, committed_at(first), "append"),
    ]
    refs = [set((row["refs"] or "").replace(",", " ").split()) for row in history]
    assert refs == [{"audit", "main"}, set(), {"start"}]


def test_history_leaves_out_what_has_expired(db, table, t):
    first, *kept = (each.snapshot_id for each in snapshots_of(table))
    table.maintenance.expire_snapshots().by_id(first).commit()

    assert [row["id"] for row in db.records(f"SHOW HISTORY {t}")] == kept[::-1]
    assert str(first) in db.failure(f"SELECT * FROM {t} AT (SNAPSHOT => {first})").message


def test_a_table_that_was_never_written_has_no_history(db, lake, ns):
    lake.write_table(f"{ns}.t", pa.schema({"id": pa.int64()}).empty_table())

    assert db.rows(f"SHOW HISTORY lake=>{ns}.t") == []


def test_the_past_needs_the_same_grant_as_the_present(team, lake, t, ns):
    team.admin.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
    reader, stranger = (
        team.member(f"SELECT ON EXTERNAL SOURCE lake => '{ns}.{table}'") for table in ("t", "other")
    )

    for statement in (f"SHOW HISTORY {t}", f"SELECT * FROM {t} AT (REF => 'main')"):
        assert reader.rows(statement)
        assert stranger.is_denied(statement)
