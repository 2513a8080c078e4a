"""Rows that Spark or DuckDB deleted by position, in a delete file or a vector, stay deleted."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from support import duck, oracle
from support.plan import total
from support.spark_table import SparkTable

BIRDS = "(id BIGINT, flock INT, name STRING)"
THIRTY = "INSERT INTO {t} SELECT id, id % 3, concat('bird ', id) FROM range(30)"
KINDS = {2: "position", 3: "vector"}

each_version = pytest.mark.parametrize("version", KINDS, ids=KINDS.get)


@each_version
def test_deletes_updates_and_merges(spark_table, version):
    table = spark_table(BIRDS, version, partition_by="flock")
    table.run(
        THIRTY,
        "DELETE FROM {t} WHERE id IN (0, 4, 29)",
        "UPDATE {t} SET flock = 7, name = NULL WHERE id IN (5, 6)",
        """MERGE INTO {t} old USING (SELECT * FROM VALUES (4), (6), (7) AS v (id)) new
           ON old.id = new.id
           WHEN MATCHED THEN DELETE
           WHEN NOT MATCHED THEN INSERT (id, flock, name) VALUES (new.id, 1, 'back')""",
    )
    assert set(table.delete_files()) == {KINDS[version]}

    ids = table.check(
        "SELECT min(id), max(id), count(name) FROM {t}",
        "SELECT flock, count(*) FROM {t} GROUP BY flock ORDER BY flock",
        "SELECT count(*) FROM {t} WHERE flock = 0",
        "SELECT name FROM {t} WHERE id = 4",
        "SELECT name FROM {t} WHERE id = 29",
        "SELECT id FROM {t} ORDER BY id DESC LIMIT 2",
    )

    assert ids == sorted(set(range(30)) - {0, 6, 7, 29})


def test_version_1_deletes_by_rewriting_files(spark_table):
    table = spark_table(BIRDS, 1, {"write.delete.mode": "copy-on-write"}, partition_by="flock")
    table.run(THIRTY, "DELETE FROM {t} WHERE flock = 1", "DELETE FROM {t} WHERE id > 5")

    assert table.check() == [0, 2, 3, 5]


def test_one_delete_file_covers_several_data_files(spark_table):
    table = spark_table(BIRDS, properties={"write.delete.granularity": "partition"})
    table.run(
        "INSERT INTO {t} SELECT id, 0, 'bird' FROM range(0, 12, 1, 3)",
        "DELETE FROM {t} WHERE id IN (0, 5, 6, 11)",
    )
    assert table.delete_files() == ["position"]

    assert table.check("SELECT id FROM {t} WHERE id > 7 ORDER BY id") == [1, 2, 3, 4, 7, 8, 9, 10]


@each_version
def test_a_limit_is_met_though_the_first_files_have_no_rows_left(disk_db, spark_table, version):
    table = spark_table(BIRDS, version)
    table.run(
        "INSERT INTO {t} SELECT id, 0, 'bird' FROM range(0, 40, 1, 4)",
        # Iceberg cannot judge arithmetic by a file's bounds, so it drops no file whole.
        "DELETE FROM {t} WHERE id % 100 NOT IN (18, 19, 29)",
    )
    assert table.delete_files() == [KINDS[version]] * 4

    assert sorted(disk_db.column(f"SELECT id FROM {table.in_skein} LIMIT 3")) == [18, 19, 29]
    assert disk_db.rows(f"SELECT 1 FROM {table.in_skein} LIMIT 2") == [(1,), (1,)]


def test_an_upgraded_table_has_delete_files_and_vectors(spark_table):
    table = spark_table(BIRDS, partition_by="flock")
    table.run(
        THIRTY,
        "DELETE FROM {t} WHERE id IN (3, 4)",
        "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')",
        "DELETE FROM {t} WHERE id IN (6, 8)",
    )
    assert set(table.delete_files()) == {"position", "vector"}

    assert table.check() == sorted(set(range(30)) - {3, 4, 6, 8})


@each_version
def test_deletes_outlast_a_change_of_partitioning_and_compactions(spark_table, version):
    table = spark_table(BIRDS, version, partition_by="flock")
    table.run(
        THIRTY,
        "ALTER TABLE {t} REPLACE PARTITION FIELD flock WITH bucket(2, id)",
        "INSERT INTO {t} VALUES (30, 0, 'late'), (31, 1, 'late'), (32, 2, 'late')",
        "DELETE FROM {t} WHERE id % 10 = 1",
    )
    left = [id_ for id_ in range(33) if id_ % 10 != 1]
    assert table.check() == left

    table.call("rewrite_manifests", "use_caching => false")
    assert table.check() == left

    table.call("rewrite_data_files", "where => 'id < 2', options => map('rewrite-all', 'true')")
    assert table.check() == left


@each_version
def test_an_earlier_snapshot_has_only_its_own_deletes(disk_db, spark_table, version):
    table = spark_table(BIRDS, version)
    table.run(THIRTY, "DELETE FROM {t} WHERE id > 2")
    earlier = table.java.currentSnapshot().snapshotId()
    table.run("DELETE FROM {t} WHERE id = 1")

    then = f"iceberg_scan('{table.folder}', snapshot => {earlier})"
    both = f"SELECT a.id, b.id FROM {then} a LEFT JOIN {table.in_skein} b ON a.id = b.id ORDER BY 1"
    assert disk_db.rows(both) == [(0, 0), (1, None), (2, 2)]


@each_version
@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_damaged_delete_file_is_an_error_that_names_it(disk_db, spark_table, version, damage):
    table = spark_table(BIRDS, version)
    table.run(THIRTY, "DELETE FROM {t} WHERE id = 1")
    (deletes,) = table.folder.glob("data/*-deletes.*")
    if damage == "missing":
        deletes.unlink()
    else:
        deletes.write_bytes(deletes.read_bytes()[:20])

    failure = disk_db.failure(f"SELECT id FROM {table.in_skein}")

    assert failure.code != "INTERNAL"
    assert deletes.name in failure.message


@each_version
def test_deletes_in_a_rest_catalog_on_s3(db, spark, ns, s3, version):
    # SeaweedFS takes no Puffin file into the catalog's own bucket.
    table = SparkTable(spark, db, BIRDS, version, {"write.data.path": s3.url}, rest_namespace=ns)
    table.run(THIRTY, "DELETE FROM {t} WHERE id > 3")
    table.delete_equal(["id"], "SELECT 1L")
    assert table.delete_files() == ["equality", KINDS[version]]

    assert table.check() == [0, 2, 3]


def test_deletes_and_updates_by_duckdb(db, lake, ns, s3):
    columns = pa.schema({"id": pa.int64(), "name": pa.string()})
    # Nor does it take the names that DuckDB gives its manifests.
    lake.catalog.create_table(f"{ns}.t", columns, location=s3.url)
    with duck.connect("iceberg", s3=lake.s3_url) as duckdb:
        duckdb.execute(f"""
            ATTACH '' AS lake (TYPE ICEBERG, ENDPOINT '{lake.catalog_url}',
                AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none',
                DISABLE_MULTI_TABLE_COMMIT true);
            INSERT INTO lake.{ns}.t SELECT range, 'bird ' || range FROM range(10);
            DELETE FROM lake.{ns}.t WHERE id % 3 = 0;
            UPDATE lake.{ns}.t SET name = NULL WHERE id = 4""")
        rows = duckdb.sql(f"FROM lake.{ns}.t").to_arrow_table()
    assert rows.num_rows == 6

    oracle.check(
        db, f"lake=>{ns}.t", rows, "SELECT * FROM {t} ORDER BY id", "SELECT count(*) FROM {t}"
    )


@pytest.mark.parametrize("kind", ["position", "vector", "equality"])
def test_deletes_in_a_file_that_is_split_and_pruned(spark, disk_db, spark_table, kind):
    layout = {"row-group-size-bytes": 400_000, "page-row-limit": 500}
    table = spark_table(
        "(id BIGINT, flock INT, noise STRING)",
        version=3 if kind == "vector" else 2,
        properties={f"write.parquet.{key}": value for key, value in layout.items()},
    )
    table.run("INSERT INTO {t} SELECT id, id % 7, sha2(string(id), 256) FROM range(150000)")
    (data,) = table.folder.glob("data/*.parquet")
    first_group = parquet.read_metadata(data).row_group(0).num_rows
    # Scattered rows, a run longer than a row group, and the rows at each kind of edge.
    doomed = f"""id % 11 = 3 OR id BETWEEN 60000 AND 90000
        OR id IN (0, 499, 500, {first_group - 1}, {first_group}, 65535, 131072, 149999)"""
    if kind == "equality":
        table.delete_equal(["id"], f"SELECT id FROM range(150000) WHERE {doomed}")
    else:
        table.run(f"DELETE FROM {{t}} WHERE {doomed}")
    assert table.delete_files() == [kind]
    windows = "id BETWEEN 480 AND 520 OR id BETWEEN 89990 AND 90020 OR id > 149980"
    # Before any column is cached.
    plan = disk_db.column(f"EXPLAIN ANALYZE SELECT * FROM {table.in_skein} WHERE {windows}")

    oracle.check(
        disk_db,
        table.in_skein,
        spark.arrow(f"SELECT * FROM {table.in_spark}"),
        "SELECT count(*), sum(id), sum(flock), min(noise), max(noise) FROM {t}",
        "SELECT count(*) FROM {t}",
        f"SELECT * FROM {{t}} WHERE {windows} ORDER BY id",
        f"SELECT noise FROM {{t}} WHERE flock = 2 AND ({windows}) ORDER BY noise",
        f"SELECT * FROM {{t}} WHERE id BETWEEN {first_group - 9} AND {first_group + 9} ORDER BY id",
        "SELECT count(*), sum(id) FROM {t} WHERE id >= 120000 AND noise LIKE 'a%'",
        "SELECT count(*) FROM {t} WHERE id BETWEEN 61000 AND 89000",
        "SELECT * FROM {t} ORDER BY id DESC LIMIT 15",
        "SELECT a.* FROM {t} a JOIN (VALUES (131071), (131072)) b (id) ON a.id = b.id ORDER BY 1",
        pushdown=["on"],
    )

    assert total(plan, "splits_opened") > 1
    assert total(plan, "row_groups_pruned") > 0
    assert total(plan, "rows_pruned_by_page") > 0
