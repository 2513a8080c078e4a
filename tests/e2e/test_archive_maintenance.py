"""The boundary holds while other engines compact, expire and roll back the Iceberg table."""

import pyarrow as pa
import pytest

from support.archive import send_ids, with_ids
from support.common import unique


@pytest.fixture
def table(link, topic):
    """1 and 2 were archived by one run, and 3 and 4 by another. The topic still has them."""
    table = link.id_table(topic)
    for ids in ([1, 2], [3, 4]):
        send_ids(topic, ids)
        table.archive()
    return table


def rewrite(history):
    history.overwrite(history.scan().to_arrow())


def expire_all_but_the_current(history):
    current = history.current_snapshot().snapshot_id
    old = [each.snapshot_id for each in history.snapshots() if each.snapshot_id != current]
    history.maintenance.expire_snapshots().by_ids(old).commit()
    assert len(history.refresh().snapshots()) == 1


def roll_back_to_the_first(history):
    first = min(history.snapshots(), key=lambda snapshot: snapshot.sequence_number)
    history.manage_snapshots().rollback_to_snapshot(first.snapshot_id).commit()


@pytest.mark.parametrize(
    "steps",
    [[rewrite], [rewrite, expire_all_but_the_current]],
    ids=lambda steps: ", ".join(step.__name__ for step in steps),
)
def test_the_boundary_outlives_its_snapshot(table, topic, steps):
    # The highest offset in the table is now short of the boundary.
    topic.send([b"{"])
    table.link.db.run(f"ALTER TABLE {table} WITH (error_handling_policy = 'DROP_RECORD')")
    table.move()
    for step in steps:
        step(table.history())
    send_ids(topic, [5])

    assert (table.ids(), table.archive()) == ([1, 2, 3, 4, 5], 1)
    assert table.ids() == table.archived_ids() == [1, 2, 3, 4, 5]


# Once the older snapshots expire too, the table is just as if its rows had been deleted.
@pytest.mark.parametrize("steps", [[], [rewrite]], ids=["alone", "rewritten"])
def test_after_a_rollback_the_older_boundary_holds(table, steps):
    for step in (roll_back_to_the_first, *steps):
        step(table.history())

    assert (table.ids(), table.archived_ids()) == ([1, 2, 3, 4], [1, 2])
    assert (table.move(), table.ids()) == (2, [1, 2, 3, 4])


def test_a_rollback_past_what_the_topic_holds_is_a_gap(db, table, topic):
    topic.empty()
    roll_back_to_the_first(table.history())

    assert db.failure(f"SELECT * FROM {table}").lacks("partition 0", "SKIP MISSING") == []


@pytest.mark.parametrize("expires", [False, True], ids=["kept", "expired"])
def test_a_row_that_was_deleted_from_history_does_not_come_back(table, expires):
    table.history().delete("id = 4")
    if expires:
        expire_all_but_the_current(table.history())

    assert (table.ids(), table.archive(), table.archived_ids()) == ([1, 2, 3], 0, [1, 2, 3])


def test_rows_that_another_writer_put_past_the_boundary(db, table, topic):
    history = table.history()
    stored = history.scan("id = 4").to_arrow()
    (row,) = stored.to_pylist()
    intruder = {"id": -5, "redpanda": {**row["redpanda"], "offset": 4}}
    history.append(pa.Table.from_pylist([intruder], stored.schema))
    send_ids(topic, [5])

    assert table.ids() == [1, 2, 3, 4, 5]
    assert db.value(f"SELECT count(*) FROM {table}") == 5
    assert db.failure(f"ARCHIVE {table}").lacks("partition 0") == []
    assert table.archived_ids() == [-5, 1, 2, 3, 4]


def test_a_dropped_history_starts_afresh(link, table, topic):
    topic.delete_records_before(3)
    link.space.catalog.client.drop_table(table.history().name())

    assert (table.ids(), table.move(), table.ids()) == ([4], 1, [4])


def test_spark_compacts_and_expires_a_table_in_seaweedfs(db, lake, ns, s3, spark, link, topic):
    catalog = unique("c")
    options = f"WITH (uri = '{lake.catalog_url}', writable = 'true')"
    db.run(f"CREATE ICEBERG CATALOG {catalog} STORAGE s3 {options}")
    link.alter(f"USING CATALOG {catalog} WITH (iceberg_namespace = '{ns}')")
    table, name = link.id_table(topic), f"{ns}.{topic.name}"
    for id_ in (1, 2, 3):
        topic.send(with_ids(id_), timestamp=1000)
        table.move()

    spark.run(
        # The catalog's own bucket refuses the paths that Spark chooses.
        f"ALTER TABLE lake.{name} SET TBLPROPERTIES ('write.data.path' = '{s3.url}')",
        f"CALL lake.system.rewrite_data_files('{name}', options => map('rewrite-all', 'true'))",
    )
    history = lake.catalog.load_table(name)
    assert len(list(history.scan().plan_files())) == 1
    expire_all_but_the_current(history)
    send_ids(topic, [4])

    assert (table.ids(), table.archive()) == ([1, 2, 3, 4], 1)
    assert spark.records(f"SELECT id, redpanda.offset FROM lake.{name} ORDER BY id") == [
        {"id": offset + 1, "offset": offset} for offset in range(4)
    ]
    link.alter("USING CATALOG NULL")
    db.run(f"DROP ICEBERG CATALOG {catalog}")


@pytest.mark.usefixtures("lake_catalog")
def test_seaweedfs_gains_the_namespace_that_it_lacks(db, lake, link, topic):
    catalog, namespace = unique("c"), unique("ns")
    options = f"WITH (uri = '{lake.catalog_url}', writable = 'true')"
    db.run(f"CREATE ICEBERG CATALOG {catalog} STORAGE s3 {options}")
    link.alter(f"USING CATALOG {catalog} WITH (iceberg_namespace = '{namespace}')")
    table = link.id_table(topic)
    send_ids(topic, [1])

    assert (table.move(), table.ids()) == (1, [1])

    link.alter("USING CATALOG NULL")
    db.run(f"DROP ICEBERG CATALOG {catalog}")
    lake.drop_namespace(namespace)
