"""An equality delete removes the older rows of its partition that have its keys."""

import pytest

BIRDS = "(id BIGINT, flock STRING, ring INT)"
SIX = """INSERT INTO {t} VALUES
    (1, 'north', 10), (2, 'north', NULL), (3, 'south', 10),
    (4, 'south', 20), (5, NULL, 10), (6, NULL, NULL)"""


@pytest.fixture
def birds(spark_table):
    table = spark_table(BIRDS)
    table.run(SIX)
    return table


@pytest.mark.parametrize(
    ("keys", "deleted", "left"),
    [
        (["ring"], "(10)", [2, 4, 6]),
        (["ring"], "(int(NULL))", [1, 3, 4, 5]),
        (["ring"], "(0), (30)", [1, 2, 3, 4, 5, 6]),
        (["flock"], "('south'), (NULL), ('')", [1, 2]),
        (["flock", "ring"], "('north', 10), ('south', 20)", [2, 3, 5, 6]),
        (["flock", "ring"], "('north', NULL), (NULL, 10)", [1, 3, 4, 6]),
        (["flock", "ring"], "(string(NULL), int(NULL))", [1, 2, 3, 4, 5]),
    ],
)
def test_null_equals_only_null(birds, keys, deleted, left):
    birds.delete_equal(keys, f"VALUES {deleted}")

    ids = birds.check(
        "SELECT id FROM {t} ORDER BY id",
        "SELECT id FROM {t} WHERE ring IS NULL ORDER BY id",
        "SELECT id FROM {t} WHERE ring = 10 ORDER BY id",
        "SELECT min(id), max(id), count(ring) FROM {t}",
    )

    assert ids == left


def test_keys_of_every_type(spark_table):
    pairs = {
        "BOOLEAN": ("true", "false"),
        "DECIMAL(9, 2)": ("-1.50", "1.50"),
        "DECIMAL(38, 0)": ("9" * 38, "9" * 37 + "8"),
        "DATE": ("DATE '1969-12-31'", "DATE '1970-01-01'"),
        "TIMESTAMP": ("TIMESTAMP '2024-01-01 00:00:00.000001'", "TIMESTAMP '2024-01-01'"),
        "TIMESTAMP_NTZ": ("TIMESTAMP_NTZ '1900-01-01'", "TIMESTAMP_NTZ '1900-01-02'"),
        "BINARY": ("X'00FF'", "X'00'"),
        "STRING": ("'more than twelve bytes, å'", "'more than twelve bytes, ä'"),
    }
    columns = ", ".join(f"c{index} {kind}" for index, kind in enumerate(pairs))
    table = spark_table(f"(id BIGINT, {columns})")
    # Row n has the doomed value in column n alone, and the last row in none.
    cells = [f"if(id = {n}, {doomed}, {kept})" for n, (doomed, kept) in enumerate(pairs.values())]
    table.run(f"INSERT INTO {{t}} SELECT id, {', '.join(cells)} FROM range({len(pairs) + 1})")
    for index, (kind, (doomed, _)) in enumerate(pairs.items()):
        table.delete_equal([f"c{index}"], f"SELECT CAST({doomed} AS {kind})")

    assert table.check("SELECT id FROM {t}") == [len(pairs)]


def test_only_the_keys_count_in_a_file_of_whole_rows_as_flink_writes(birds):
    birds.delete_equal(["ring"], "SELECT 77L, 'west', 10")

    assert birds.check("SELECT id FROM {t} WHERE flock = 'north' AND id < 3") == [2, 4, 6]


def test_rows_added_after_a_delete_or_with_it_stay(birds):
    birds.delete_equal(["ring"], "SELECT 10", adding="SELECT 7L, 'same commit', 10")
    birds.run("INSERT INTO {t} VALUES (8, 'later', 10), (9, 'later', 20)")
    assert birds.check() == [2, 4, 6, 7, 8, 9]

    birds.delete_equal(["ring"], "SELECT 20")
    birds.run("INSERT INTO {t} VALUES (10, 'last', 20)")
    assert birds.check() == [2, 6, 7, 8, 10]


def test_deletes_by_different_keys_and_by_position_add_up(birds):
    birds.delete_equal(["id"], "SELECT 1L")
    birds.run("DELETE FROM {t} WHERE id = 3")
    birds.delete_equal(["flock", "ring"], "SELECT 'south', 20")
    birds.delete_equal(["id"], "SELECT 6L")

    assert birds.check("SELECT flock FROM {t} ORDER BY flock") == [2, 5]


def test_a_limit_counts_the_rows_that_are_left(disk_db, birds):
    birds.delete_equal(["id"], "SELECT id FROM range(5)")

    assert sorted(disk_db.column(f"SELECT id FROM {birds.in_skein} LIMIT 2")) == [5, 6]


@pytest.mark.parametrize(
    ("partition", "left"),
    [
        ("flock=north", [0, 2, 3, 4, 5, 6]),
        ("flock=__HIVE_DEFAULT_PARTITION__", [0, 1, 2, 3, 4, 6]),
        (None, [2, 4, 6]),
    ],
    ids=["one partition", "the partition of NULL", "global"],
)
def test_a_delete_keeps_to_its_partition(spark_table, partition, left):
    table = spark_table(BIRDS)
    table.run(
        "INSERT INTO {t} VALUES (0, 'north', 10)", "ALTER TABLE {t} ADD PARTITION FIELD flock", SIX
    )
    table.delete_equal(["ring"], "SELECT 10", partition)

    assert table.check("SELECT id FROM {t} WHERE flock = 'north' ORDER BY id") == left


def test_a_delete_keeps_to_its_spec_where_another_has_the_same_values(spark_table):
    table = spark_table("(id BIGINT, a INT, b INT, ring INT)", partition_by="a")
    table.run(
        "INSERT INTO {t} VALUES (1, 5, 5, 10)",
        "ALTER TABLE {t} REPLACE PARTITION FIELD a WITH b",
        "INSERT INTO {t} VALUES (2, 5, 5, 10)",
    )
    table.delete_equal(["ring"], "SELECT 10", "b=5")

    assert table.check() == [1]


def test_a_key_inside_a_struct(spark_table):
    table = spark_table("(id BIGINT, tag STRUCT<colour: STRING, ring: INT>)")
    table.run(
        """INSERT INTO {t} VALUES (1, struct('red', 10)), (2, struct('red', 20)),
           (3, struct('blue', NULL))"""
    )
    table.delete_equal(["tag.ring"], "SELECT struct(ring) FROM VALUES (10), (NULL) AS v (ring)")

    assert table.check("SELECT id FROM {t}", "SELECT (tag).colour FROM {t}") == [2]


def test_a_key_that_is_renamed_and_widened_later(birds):
    birds.delete_equal(["ring"], "SELECT 10")
    birds.run(
        "ALTER TABLE {t} RENAME COLUMN ring TO band", "ALTER TABLE {t} ALTER band TYPE BIGINT"
    )
    assert birds.check() == [2, 4, 6]

    birds.delete_equal(["band"], "SELECT 20L")
    assert birds.check() == [2, 6]


def test_a_key_that_is_dropped_later_still_deletes(disk_db, birds):
    birds.delete_equal(["ring"], "VALUES (10), (20)")
    assert birds.check() == [2, 6]

    birds.run("ALTER TABLE {t} DROP COLUMN ring")
    assert disk_db.rows(f"SELECT * FROM {birds.in_skein} ORDER BY id") == [(2, "north"), (6, None)]

    birds.run("ALTER TABLE {t} ADD COLUMN ring INT")
    assert disk_db.rows(f"SELECT id, ring FROM {birds.in_skein} ORDER BY id") == [
        (2, None),
        (6, None),
    ]


def test_a_key_that_older_files_lack_is_null_in_them(birds):
    birds.run("ALTER TABLE {t} ADD COLUMN age INT", "INSERT INTO {t} VALUES (7, 'west', 1, 3)")
    birds.delete_equal(["age"], "SELECT int(NULL)")

    assert birds.check() == [7]


@pytest.mark.parametrize("keeps_sequence_number", ["true", "false"])
def test_compaction_neither_revives_nor_loses_rows(birds, keeps_sequence_number):
    birds.delete_equal(["ring"], "SELECT 10", adding="SELECT 7L, 'north', 10")
    options = f"'rewrite-all', 'true', 'use-starting-sequence-number', '{keeps_sequence_number}'"
    birds.call("rewrite_data_files", f"options => map({options})")
    assert birds.check() == [2, 4, 6, 7]

    birds.delete_equal(["ring"], "SELECT 20")
    birds.call("rewrite_manifests", "use_caching => false")
    assert birds.check() == [2, 6, 7]


def test_a_delete_that_overtakes_a_compaction_applies_to_its_files(spark, birds):
    table = birds.java
    start = table.currentSnapshot()
    compaction = table.newRewrite().validateFromSnapshot(start.snapshotId())
    compaction.dataSequenceNumber(start.sequenceNumber())
    compaction.deleteFile(start.addedDataFiles(table.io()).iterator().next())
    compaction.addFile(spark.driver.dataFile(table, f"SELECT * FROM {birds.in_spark}"))
    birds.delete_equal(["ring"], "SELECT 10")
    compaction.commit()

    assert birds.check() == [2, 4, 6]
