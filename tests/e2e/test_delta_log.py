"""Checkpoints of every kind, damaged logs, and what is read again."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from support.delta import DeltaCatalog, DeltaFolder
from support.delta_sail import properties_sql
from support.relay import Relay


def ids(db, table):
    return db.column(f"SELECT id FROM {table} ORDER BY id")


def grow(delta, numbers):
    """One commit for each id."""
    for number in numbers:
        delta.append({"id": [number]})
    return delta


def clean_up(delta, *versions):
    for version in versions:
        delta.commit_file(version).unlink()


@pytest.fixture
def checkpointed(delta):
    """Ids 0 to 3, with a classic checkpoint of version 2."""
    grow(delta, range(3)).open().create_checkpoint()
    return grow(delta, [3])


def test_a_classic_checkpoint_stands_in_for_its_commits(disk_db, checkpointed):
    checkpointed.open().delete("id = 1")
    clean_up(checkpointed, 0, 1, 2)

    assert ids(disk_db, checkpointed) == [0, 2, 3]
    assert ids(disk_db, checkpointed.at(2)) == [0, 1, 2]
    assert not disk_db.failure(f"SELECT * FROM {checkpointed.at(1)}").lacks("version 1", "cleaned")


@pytest.mark.parametrize("hint", [None, "", "{", '{"version": 1}', '{"version": 99, "size": 1}'])
def test_the_last_checkpoint_file_is_only_a_hint(disk_db, checkpointed, hint):
    clean_up(checkpointed, 0, 1)
    file = checkpointed.log / "_last_checkpoint"
    file.unlink()
    if hint is not None:
        file.write_text(hint)

    assert ids(disk_db, checkpointed) == [0, 1, 2, 3]


@pytest.fixture(scope="module")
def in_parts(spark, tmp_path_factory):
    """Version 1 has a checkpoint in several parts, whose statistics are a struct and not JSON."""
    delta = DeltaFolder(tmp_path_factory.mktemp("parts"))
    table = f"delta.`{delta.path}`"
    features = properties_sql(
        checkpointInterval="1",
        checkpoint_writeStatsAsJson="false",
        checkpoint_writeStatsAsStruct="true",
    )
    spark.run(
        "SET spark.databricks.delta.checkpoint.partSize = 3",
        f"CREATE TABLE {table} USING delta {features} AS SELECT * FROM range(0, 4, 1, 2)",
        f"INSERT INTO {table} SELECT * FROM range(4, 8, 1, 2)",
        "RESET spark.databricks.delta.checkpoint.partSize",
    )
    assert len(list(delta.log.glob("*1.checkpoint.*.*.parquet"))) > 1
    return delta


def test_a_checkpoint_in_several_parts(disk_db, delta, in_parts):
    shutil.copytree(in_parts.path, delta.path)
    clean_up(delta, 0, 1)

    assert ids(disk_db, delta) == list(range(8))
    assert disk_db.scans(f"SELECT * FROM {delta} WHERE id = 5")[0].files == "1/4"


def test_a_checkpoint_that_lacks_a_part_is_not_used(disk_db, delta, in_parts):
    shutil.copytree(in_parts.path, delta.path)
    max(delta.log.glob("*1.checkpoint.*.*.parquet")).unlink()

    assert ids(disk_db, delta) == list(range(8))
    clean_up(delta, 1)
    assert not disk_db.failure(f"SELECT * FROM {delta}").lacks("Commit 1 is missing")


@pytest.fixture
def with_sidecar(delta, sail):
    """Ids 1 to 3, with a JSON checkpoint of version 2 whose files are in a sidecar."""
    table = sail.create(delta, "id INT", checkpointPolicy="v2", checkpointInterval="2")
    sail.run(*(f"INSERT INTO {table} VALUES ({number})" for number in (1, 2, 3)))
    clean_up(delta, 0, 1)
    return delta


def test_a_json_checkpoint_with_a_sidecar(disk_db, with_sidecar):
    assert ids(disk_db, with_sidecar) == [1, 2, 3]
    assert disk_db.scans(f"SELECT * FROM {with_sidecar} WHERE id = 2")[0].files == "1/3"


def test_a_parquet_checkpoint_with_sidecars(disk_db, delta, spark):
    table = f"delta.`{delta.path}`"
    features = properties_sql(checkpointInterval="1", checkpointPolicy="v2")
    spark.run(
        "SET spark.databricks.delta.checkpointV2.topLevelFileFormat = parquet",
        f"CREATE TABLE {table} USING delta {features} AS SELECT * FROM range(2)",
        f"INSERT INTO {table} VALUES (2)",
        "RESET spark.databricks.delta.checkpointV2.topLevelFileFormat",
    )
    clean_up(delta, 0, 1)

    assert list(delta.log.glob("*1.checkpoint.*-*.parquet"))
    assert ids(disk_db, delta) == [0, 1, 2]


def test_a_missing_sidecar_is_an_error(disk_db, with_sidecar):
    (sidecar,) = with_sidecar.log.glob("_sidecars/*")
    sidecar.unlink()

    failure = disk_db.failure(f"SELECT count(*) FROM {with_sidecar}")
    assert not failure.lacks(sidecar.name, "does not exist")


def test_log_compaction_files_change_nothing(disk_db, delta):
    grow(delta, range(4)).open().delete("id = 1")
    delta.open().compact_logs(1, 4)

    assert ids(disk_db, delta) == [0, 2, 3]
    assert ids(disk_db, delta.at(2)) == [0, 1, 2]
    clean_up(delta, 4)
    assert not disk_db.failure(f"SELECT * FROM {delta}").lacks("Commit 4 is missing")


def test_strays_in_the_log_folder_are_ignored(disk_db, delta):
    grow(delta, range(2))
    (delta.log / "_staged_commits").mkdir()
    for stray in ("{}.json.tmp", ".{}.json.crc", "{}.crc", "_staged_commits/{}.json"):
        (delta.log / stray.format(f"{2:020}")).write_text("{")
    (delta.log / f"{1:020}.checkpoint.parquet").touch()

    assert ids(disk_db, delta) == [0, 1]


def without(kind):
    return lambda delta: delta.commit(0, [it for it in delta.actions(0) if kind not in it])


def repeat_a_file(delta):
    (add,) = delta.adds(1)
    delta.commit(3, [{"add": {**add, "path": (delta.path / add["path"]).as_uri()}}])


def lose_the_start(delta):
    """What is left has a protocol and a schema, and so could pass for a table."""
    delta.commit(1, [it for it in delta.actions(0) if "add" not in it] + delta.actions(1))
    clean_up(delta, 0)


DAMAGE = {
    "a gap": (lambda delta: clean_up(delta, 1), "Commit 1 is missing"),
    "no start": (lose_the_start, "Commit 0 is missing"),
    "empty": (lambda delta: delta.commit(1, []), "1.json"),
    "cut": (lambda delta: os.truncate(delta.commit_file(2), 40), "2.json"),
    "binary": (lambda delta: delta.commit_file(1).write_bytes(bytes(range(256))), "1.json"),
    "no protocol": (without("protocol"), "protocol"),
    "no metadata": (without("metaData"), "metadata"),
    "no path": (lambda delta: delta.edit(1, "add", lambda it: it.pop("path")), "1.json"),
    "bad size": (lambda delta: delta.edit(1, "add", lambda it: it.update(size=-1)), "size"),
    "bad schema": (
        lambda delta: delta.edit(0, "metaData", lambda it: it.update(schemaString="[")),
        "EOF",
    ),
    "a file twice": (repeat_a_file, "twice"),
    "bad checkpoint": (
        lambda delta: (delta.log / f"{1:020}.checkpoint.parquet").write_text("not Parquet at all"),
        "1.checkpoint.parquet",
    ),
}


@pytest.mark.parametrize(("damage", "reason"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_log_is_an_error_though_it_was_read_before(disk_db, delta, damage, reason):
    assert ids(disk_db, grow(delta, range(3))) == [0, 1, 2]
    damage(delta)

    failure = disk_db.failure(f"SELECT count(*) FROM {delta}")

    assert (failure.code, failure.lacks("damaged", reason)) == ("DATA_LOSS", [])


def test_a_table_written_again_at_the_same_path_is_not_stale(disk_db, delta, delta_catalog):
    table = delta_catalog.register(grow(delta, [1, 2]).path)
    assert ids(disk_db, table) == [1, 2]

    shutil.rmtree(delta.path)
    grow(delta, [3, 4])

    assert ids(disk_db, table) == [3, 4]
    assert ids(disk_db, f"{table} AT (VERSION => 0)") == [3]


def test_only_what_is_new_in_the_log_is_fetched(db, checkpointed, s3):
    location = checkpointed.copy_to(s3, "t")
    with Relay(s3.address["endpoint"].removeprefix("http://")) as relay:
        relayed = replace(s3, address={"endpoint": f"http://{relay.address}"})
        table = DeltaCatalog(db, relayed).register(location)

        def fetched_by_query(expected):
            relay.requests.clear()
            assert ids(db, table) == expected
            return set(re.findall(r"GET \S+/_delta_log/0+(\d\S+)", relay.requests.decode()))

        assert fetched_by_query([0, 1, 2, 3]) == {"2.checkpoint.parquet"}
        assert fetched_by_query([0, 1, 2, 3]) == set()
        grow(checkpointed, [4]).copy_to(s3, "t", only_new=True)
        assert fetched_by_query([0, 1, 2, 3, 4]) == {"2.checkpoint.parquet", "4.json"}
