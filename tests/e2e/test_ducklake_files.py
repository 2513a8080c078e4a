"""Which files of a DuckLake are read, and where they may lie."""

import shutil

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.ducklake import DuckLake
from support.plan import total

FORGET_STATISTICS = "DELETE FROM ducklake_file_column_stats"


def assert_pruned(db, lake, files_by_filter):
    for condition, files in files_by_filter.items():
        query = f"SELECT * FROM {{t}} WHERE {condition} ORDER BY 1"
        lake.check(db, query)
        (scan,) = db.scans(query.replace("{t}", lake["t"]))
        assert scan.files == files, condition


def test_statistics_rule_files_out(disk_db, ducks):
    row = """range AS id, repeat('é', 200) || chr(97 + (range // 20)::INT) AS long,
        if(range < 20, NULL, {'n': range - 40}) AS s,
        if(range = 5, 'nan'::DOUBLE, range) AS x, 'k' || range // 20 AS k"""
    ducks.run(f"CREATE TABLE t AS SELECT {row} FROM range(20)")
    ducks.run(*(f"INSERT INTO t SELECT {row} FROM range({n}, {n + 20})" for n in (20, 40)))
    ducks.run(f"INSERT INTO t SELECT {row} FROM range(60, 62)")
    assert_pruned(
        disk_db,
        ducks,
        {
            "id = 20": "1/3",
            "id < 20 OR id > 59": "1/3",
            "id IN (0, 59, 61, 99)": "2/3",
            "k <> 'k1'": "2/3",
            "(s).n IS NULL": "1/3",
            "(s).n >= 0": "1/3",
            "x > 45": "2/3",
            f"long >= '{'é' * 200}c'": "3/3",
            "id + 1 = 21": "3/3",
        },
    )
    plan = disk_db.column(f"EXPLAIN ANALYZE SELECT * FROM {ducks['t']} WHERE id = 20")
    assert [total(plan, f"files_{what}") for what in ("listed", "pruned", "read")] == [3, 2, 1]


def test_partitions_rule_files_out_under_the_keys_that_each_was_written_with(disk_db, ducks):
    rows = "SELECT range AS id, ['a/b c', 'NULL', NULL][range % 3 + 1] AS k FROM range({}, {})"
    ducks.run(
        f"CREATE TABLE t AS {rows.format(0, 20)}",
        "ALTER TABLE t SET PARTITIONED BY (k)",
        f"INSERT INTO t {rows.format(20, 60)}",
        "ALTER TABLE t SET PARTITIONED BY (bucket(4, id))",
        f"INSERT INTO t {rows.format(60, 160)}",
    )
    ducks.edit_metadata(FORGET_STATISTICS)
    assert_pruned(
        disk_db,
        ducks,
        {
            "k = 'a/b c'": "6/8",
            "k = 'NULL'": "6/8",
            "k IS NULL": "6/8",
            "k > 'b'": "5/8",
            "id = 77": "5/8",
            "id = 77 AND k IS NOT NULL": "4/8",
            "id > 77": "8/8",
        },
    )


@pytest.mark.parametrize(
    ("kind", "keys", "files_by_filter"),
    [
        ("DATE", "year(v)", {"v < '1970-01-01'": "1/2", "v >= '1969-12-31'": "2/2"}),
        (
            "DATE",
            "year(v), month(v), day(v)",
            {"v = '1969-12-31'": "1/4", "v > '1969-12-31'": "2/4"},
        ),
        ("DATE", "month(v)", {"v = '1970-01-01'": "1/2", "v > '1969-12-31'": "2/2"}),
        ("TIMESTAMP", "year(v), month(v)", {"v > '1969-12-31 23:59:59.999999'": "1/2"}),
        ("TIMESTAMP_NS", "year(v), day(v)", {"v = '1969-12-31 18:00'": "1/4"}),
        ("TIMESTAMP", "hour(v)", {"v IN ('1969-12-31 18:00', '1970-01-01 00:00')": "2/4"}),
        ("TIMESTAMP", "year(v), month(v), day(v), hour(v)", {"v < '1969-12-30 12:00'": "2/16"}),
        ("TIMESTAMP", "bucket(64, v)", {"v = '1969-12-31 18:00'": "1/14"}),
        # The writer's days begin at 15:00 UTC, and might have begun at any hour.
        ("TIMESTAMPTZ", "year(v), month(v), day(v)", {"v = '1969-12-31 18:00:00+00'": "2/5"}),
        ("TIMESTAMPTZ", "hour(v)", {"v = '1969-12-31 18:00:00+00'": "4/4"}),
    ],
)
def test_parts_of_a_date_rule_files_out(disk_db, sqlite_ducks, kind, keys, files_by_filter):
    moment = "TIMESTAMPTZ '1969-12-30 00:00:00+00' + range * INTERVAL '6 hours'"
    sqlite_ducks.run(
        f"CREATE TEMP TABLE u AS SELECT range AS id, ({moment})::{kind} AS v FROM range(16)",
        f"CREATE TABLE t (id INT, v {kind})",
        f"ALTER TABLE t SET PARTITIONED BY ({keys})",
        "SET TimeZone = 'Asia/Tokyo'",
        "INSERT INTO t FROM u",
        "SET TimeZone = 'UTC'",
    )
    sqlite_ducks.edit_metadata(FORGET_STATISTICS)
    disk_db.run("SET timezone = 'Asia/Tokyo'")
    assert_pruned(disk_db, sqlite_ducks, files_by_filter)


def test_added_files_are_read_by_name_and_by_their_folders(disk_db, ducks):
    ducks.run("CREATE TABLE t (id BIGINT, s STRUCT(a INT, b INT[]), x DOUBLE, k TEXT, day DATE)")
    # Its own field ids point at the wrong columns.
    schema = pa.schema(
        [
            pa.field("X", pa.float32(), metadata={"PARQUET:field_id": "1"}),
            pa.field("s", pa.struct({"b": pa.list_(pa.int32()), "a": pa.int32()})),
            pa.field("id", pa.int32(), metadata={"PARQUET:field_id": "6"}),
        ]
    )
    folders = ["k=a%2Fb%20c/day=2020-01-02", "k=__HIVE_DEFAULT_PARTITION__/day=NULL"]
    for number, folder in enumerate(folders):
        ids = range(20 * number, 20 * number + 20)
        rows = [{"X": 0.1, "s": {"b": [n], "a": -n}, "id": n} for n in ids]
        sink = pa.BufferOutputStream()
        parquet.write_table(pa.Table.from_pylist(rows, schema), sink)
        ducks.store.put(f"outside/{folder}/f.parquet", sink.getvalue().to_pybytes())
    ducks.run(
        f"CALL ducklake_add_data_files('lake', 't', '{ducks.data_path}outside/*/*/f.parquet')",
        "ALTER TABLE t RENAME id TO n",
        "ALTER TABLE t RENAME k TO key",
        "ALTER TABLE t ADD id INT DEFAULT 3",
        "DELETE FROM t WHERE n BETWEEN 5 AND 21",
    )
    assert_pruned(
        disk_db,
        ducks,
        {
            "id = 3": "2/2",
            "n < 3": "1/2",
            "key = 'a/b c'": "1/2",
            "day IS NULL": "1/2",
            "x > CAST(0.1 AS DOUBLE)": "2/2",
        },
    )


@pytest.mark.parametrize("metadata", ["postgres", "sqlite"])
def test_files_on_s3(disk_db, tmp_path, postgres, s3, metadata):
    with DuckLake(tmp_path, postgres if metadata == "postgres" else None, s3) as ducks:
        ducks.register(disk_db).run(
            "CREATE TABLE t (id INT, k TEXT)",
            "ALTER TABLE t SET PARTITIONED BY (k)",
            "INSERT INTO t SELECT range, ['a b+c', '100%/é?#'][range % 2 + 1] FROM range(100)",
            "DELETE FROM t WHERE id < 40",
            "UPDATE t SET id = -id WHERE id = 50",
        )
        assert_pruned(disk_db, ducks, {"id < 1000": "2/2", "k = '100%/é?#'": "1/2"})


def test_a_lake_that_has_moved_is_found_by_data_path(disk_db, sqlite_ducks, name):
    ducks = sqlite_ducks
    ducks.run("CREATE TABLE t AS FROM range(20) r(id)")
    ducks.edit_metadata("UPDATE ducklake_metadata SET value = 'files/' WHERE key = 'data_path'")
    assert not disk_db.failure(f"SELECT * FROM {ducks['t']}").lacks("outside", "data_path")
    shutil.move(f"{ducks.data_path}main", f"{ducks.data_path}moved/main")
    disk_db.run(*ducks.catalog_sql(name, data_path=f"{ducks.data_path}moved"))
    assert disk_db.value(f"SELECT sum(id) FROM {name}=>main.t") == 190


@pytest.mark.parametrize("table", ["schema", "table", "data_file", "delete_file"])
@pytest.mark.parametrize("is_relative", [True, False])
def test_no_path_leads_out_of_the_storage(disk_db, sqlite_ducks, table, is_relative):
    ducks = sqlite_ducks
    ducks.run("CREATE TABLE t AS FROM range(40) r(id)", "DELETE FROM t WHERE id < 20")
    assert disk_db.value(f"SELECT sum(id) FROM {ducks['t']}") == 590

    twin = f"{ducks.data_path.rstrip('/')}-old/"
    shutil.copytree(ducks.data_path, twin)
    folder = {"schema": "", "table": "main/"}.get(table, "main/t/")
    outside = f"{'../' * folder.count('/')}../{ducks.store.prefix}-old/" if is_relative else twin
    ducks.edit_metadata(
        f"""UPDATE ducklake_{table}
            SET path = '{outside}{folder}' || path, path_is_relative = {is_relative}"""
    )
    for query in ("SELECT * FROM {}", "SELECT count(*) FROM {}"):
        failure = disk_db.failure(query.format(ducks["t"]))
        assert failure.code == "PERMISSION_DENIED"
        assert not failure.lacks("outside")


@pytest.mark.parametrize("suffix", ["-delete.parquet", ".parquet"])
def test_a_missing_file_is_an_error(disk_db, sqlite_ducks, tmp_path, suffix):
    sqlite_ducks.run("CREATE TABLE t AS FROM range(40) r(id)", "DELETE FROM t WHERE id < 20")
    lost = min(tmp_path.rglob(f"*{suffix}"), key=lambda file: len(file.name))
    lost.unlink()
    assert not disk_db.failure(f"SELECT * FROM {sqlite_ducks['t']}").lacks(lost.name)
