"""Files that were written under an earlier schema or partitioning read as the table is now."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from support import oracle

NESTS = """(id BIGINT, owner STRUCT<name: STRING, home: STRUCT<city: STRING>>,
    eggs ARRAY<STRUCT<grams: INT>>, stock MAP<STRING, STRUCT<units: INT>>)"""
TWO_NESTS = """INSERT INTO {t} VALUES
    (1, struct('Ada', struct('Oslo')), array(struct(50), NULL), map('a', struct(3), 'b', NULL)),
    (2, NULL, NULL, NULL)"""


@pytest.fixture
def nests(spark_table):
    table = spark_table(NESTS)
    table.run(TWO_NESTS)
    return table


def test_a_field_added_inside_a_struct_a_list_and_a_map(nests):
    nests.run(
        """ALTER TABLE {t} ADD COLUMNS (owner.age INT FIRST, owner.home.zip STRING,
           eggs.element.colour STRING, stock.value.price DOUBLE)""",
        """INSERT INTO {t} VALUES (3, struct(36, 'Bo', struct('Bern', '3000')),
           array(struct(60, 'blue')), map('c', struct(4, 0.5)))""",
    )

    ids = nests.check(
        "SELECT (owner).age, ((owner).home).zip FROM {t} ORDER BY id",
        "SELECT id FROM {t} WHERE (owner).age IS NULL ORDER BY id",
        "SELECT id FROM {t} WHERE (owner).age = 36",
        "SELECT owner IS NULL, (owner).age FROM {t} ORDER BY id",
        "SELECT (eggs[1]).colour FROM {t} ORDER BY id",
    )

    assert ids == [1, 2, 3]


def test_a_field_dropped_and_added_again_has_lost_its_values(disk_db, nests):
    fields = ["owner.home.city", "eggs.element.grams", "stock.value.units"]
    for field in fields:
        parent = field.rpartition(".")[0]
        nests.run(
            f"ALTER TABLE {{t}} ADD COLUMN {parent}.spare INT",
            f"ALTER TABLE {{t}} DROP COLUMN {field}",
            f"ALTER TABLE {{t}} ADD COLUMN {field} INT",
            f"ALTER TABLE {{t}} DROP COLUMN {parent}.spare",
        )

    assert nests.check("SELECT id FROM {t} WHERE ((owner).home).city IS NULL ORDER BY id") == [1, 2]
    assert disk_db.records(f"SELECT * FROM {nests.in_skein} ORDER BY id") == [
        {
            "id": 1,
            "owner": {"name": "Ada", "home": {"city": None}},
            "eggs": [{"grams": None}, None],
            "stock": {"a": {"units": None}, "b": None},
        },
        {"id": 2, "owner": None, "eggs": None, "stock": None},
    ]


def test_nested_fields_are_renamed_moved_and_widened(nests):
    nests.run(
        "ALTER TABLE {t} RENAME COLUMN owner.home.city TO name",
        "ALTER TABLE {t} RENAME COLUMN owner.name TO city",
        "ALTER TABLE {t} ALTER owner.home FIRST",
        "ALTER TABLE {t} RENAME COLUMN eggs.element.grams TO weight",
        "ALTER TABLE {t} ALTER eggs.element.weight TYPE BIGINT",
        "ALTER TABLE {t} ALTER stock.value.units TYPE BIGINT",
        "ALTER TABLE {t} RENAME COLUMN owner TO keeper",
        "ALTER TABLE {t} ALTER id AFTER stock",
    )

    ids = nests.check(
        "SELECT id FROM {t} WHERE (keeper).city = 'Ada'",
        "SELECT id FROM {t} WHERE ((keeper).home).name = 'Oslo'",
    )

    assert ids == [1, 2]


def test_a_column_added_again_is_not_pruned_by_the_bounds_of_the_old_one(spark_table):
    table = spark_table("(id BIGINT, n INT)")
    table.run(
        "INSERT INTO {t} VALUES (1, 5)",
        "ALTER TABLE {t} DROP COLUMN n",
        "ALTER TABLE {t} ADD COLUMN n INT",
        "INSERT INTO {t} VALUES (2, 5)",
    )

    ids = table.check(
        "SELECT id FROM {t} WHERE n IS NULL",
        "SELECT id FROM {t} WHERE n = 5",
        "SELECT count(n) FROM {t}",
    )

    assert ids == [1, 2]


@pytest.mark.parametrize("partitioning", ["", "n, price", "bucket(4, n), truncate(100, price)"])
def test_promoted_types_keep_their_values_bounds_and_partitions(spark_table, partitioning):
    table = spark_table(
        "(id BIGINT, n INT, x FLOAT, price DECIMAL(5, 2))", partition_by=partitioning
    )
    table.run(
        "INSERT INTO {t} VALUES (1, -7, 0.1, -899.99), (2, 2147483647, 1.5, 1.25)",
        "ALTER TABLE {t} ALTER n TYPE BIGINT",
        "ALTER TABLE {t} ALTER x TYPE DOUBLE",
        "ALTER TABLE {t} ALTER price TYPE DECIMAL(20, 2)",
        "INSERT INTO {t} VALUES (3, 2147483648, 0.1, 123456789012345678.90), (4, -7, 2, 1.25)",
    )
    conditions = ["n = -7", "n < 0", "n >= 2147483647", "n < 4000000000", "x = 1.5", "x > 0.1"]
    conditions += ["price = 1.25", "price < -1", "price < 100000"]

    ids = table.check(*(f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in conditions))

    assert ids == [1, 2, 3, 4]


def test_older_files_take_the_initial_default_of_each_type(disk_db, spark_table):
    uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
    defaults = {
        "boolean": (True, True),
        "int": (-7, -7),
        "long": (2**40, 2**40),
        "float": (1.5, 1.5),
        "double": (0.1, 0.1),
        "decimal(9, 2)": ("-14.20", Decimal("-14.20")),
        "date": ("1969-12-31", date(1969, 12, 31)),
        "time": ("22:31:08.123456", time(22, 31, 8, 123456)),
        "timestamp": ("2017-11-16T22:31:08.5", datetime(2017, 11, 16, 22, 31, 8, 500000)),
        "timestamptz": ("2017-11-16T22:31:08+00:00", datetime(2017, 11, 16, 22, 31, 8, tzinfo=UTC)),
        "string": ("gås", "gås"),
        "uuid": (uuid, uuid),
        "fixed[2]": ("00FF", b"\x00\xff"),
        "binary": ("0102", b"\x01\x02"),
    }
    table = spark_table("(id BIGINT)", version=3)
    table.run("INSERT INTO {t} VALUES (1)")
    for index, (kind, (written, _)) in enumerate(defaults.items()):
        table.add_with_default(f"c{index}", kind, written)

    assert disk_db.rows(f"SELECT * FROM {table.in_skein}") == [
        (1, *(read for _, read in defaults.values()))
    ]


def test_a_default_fills_only_the_files_that_lack_the_field(spark_table):
    table = spark_table("(id BIGINT, tag STRUCT<colour: STRING>)", version=3)
    table.run("INSERT INTO {t} VALUES (1, struct('red')), (2, NULL)")
    table.add_with_default("legs", "int", 2)
    table.add_with_default("tag.ring", "int", 10)
    table.run("INSERT INTO {t} VALUES (3, struct('blue', NULL), NULL), (4, struct('red', 20), 4)")
    conditions = ["legs = 2", "legs IS NULL", "legs > 2", "(tag).ring = 10", "(tag).ring IS NULL"]

    queries = (f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in conditions)
    assert table.check(*queries, "SELECT count(legs), min(legs) FROM {t}") == [1, 2, 3, 4]

    table.delete_equal(["legs"], "SELECT 2")
    assert table.check() == [3, 4]


def test_files_without_field_ids_are_read_by_the_name_mapping(db, lake, ns):
    def eggs(name):
        return pa.table(
            {
                "id": [1, 2],
                name: ["goose", None],
                "nest": [{name: "reeds", "eggs": [{name: "first"}]}, None],
            }
        )

    table = lake.write_table(f"{ns}.t", eggs("name").slice(0, 0))
    imported = f"{table.location()}/data/imported.parquet"
    with table.io.new_output(imported).create() as output:
        parquet.write_table(eggs("name").select(["nest", "name", "id"]), output)
    table.add_files([imported])
    with table.update_schema() as schema:
        for path in ("name", "nest.name", "nest.eggs.element.name"):
            schema.rename_column(path, "label")

    oracle.check(
        db,
        f"lake=>{ns}.t",
        eggs("label"),
        "SELECT * FROM {t} ORDER BY id",
        "SELECT id FROM {t} WHERE label = 'goose' AND (nest).label = 'reeds'",
    )


def test_imported_files_take_partition_values_from_the_manifest(spark_table, tmp_path):
    rows = pa.table({"id": [1, 2, 3], "flock": ["north", "south", None]})
    parquet.write_to_dataset(rows, tmp_path, partition_cols=["flock"])
    table = spark_table("(id BIGINT, flock STRING)", partition_by="flock")
    table.call("add_files", f"source_table => '`parquet`.`{tmp_path}`'")

    ids = table.check(
        "SELECT id FROM {t} WHERE flock = 'south'", "SELECT id FROM {t} WHERE flock IS NULL"
    )

    assert ids == [1, 2, 3]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_file_is_pruned_by_the_partitioning_that_it_was_written_with(
    disk_db, spark_table, version
):
    table = spark_table(
        "(id BIGINT, flock STRING, seen DATE)", version, {"write.metadata.metrics.default": "none"}
    )
    changes = [
        "ADD PARTITION FIELD flock",
        "REPLACE PARTITION FIELD flock WITH month(seen)",
        "RENAME COLUMN seen TO spotted",
    ]
    for index, change in enumerate(changes):
        table.run(
            f"""INSERT INTO {{t}} VALUES ({2 * index}, 'north', DATE '2024-01-31'),
                ({2 * index + 1}, 'south', DATE '2024-02-01')""",
            f"ALTER TABLE {{t}} {change}",
        )
    files = {"flock = 'north'": "4/5", "spotted > DATE '2024-01-31'": "4/5", "flock IS NULL": "3/5"}

    ids = table.check(*(f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in files))

    assert ids == list(range(6))
    scans = {each: disk_db.scans(f"SELECT * FROM {table.in_skein} WHERE {each}") for each in files}
    assert {each: scan.files for each, (scan,) in scans.items()} == files


def test_a_column_that_was_a_partition_source_may_be_dropped(disk_db, spark_table):
    table = spark_table("(id BIGINT, flock STRING)", partition_by="flock")
    table.run(
        "INSERT INTO {t} VALUES (1, 'north')",
        "ALTER TABLE {t} DROP PARTITION FIELD flock",
        "INSERT INTO {t} VALUES (2, 'south')",
        "ALTER TABLE {t} DROP COLUMN flock",
    )

    assert disk_db.rows(f"SELECT * FROM {table.in_skein} WHERE id > 0 ORDER BY id") == [(1,), (2,)]
