"""What Skein writes to Iceberg tables, read by pyiceberg and DuckDB."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyarrow import parquet
from pyiceberg import types
from pyiceberg.expressions import EqualTo, GreaterThan, IsNull, LessThan
from pyiceberg.partitioning import _to_partition_representation
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform, IdentityTransform

from support import duck

# For each column, its type and a low and a high value.
COLUMNS = {
    "flag": (pa.bool_(), False, True),
    "small": (pa.int32(), -7, 2**31 - 1),
    "large": (pa.int64(), -(2**53) - 1, 2**62),
    "single": (pa.float32(), -0.5, 1.25),
    "double": (pa.float64(), -(2.0**100), 2.5),
    "price": (pa.decimal128(9, 2), Decimal("-1.29"), Decimal("14.20")),
    "debt": (pa.decimal128(38, 3), Decimal("-1234567890123456789012.345"), Decimal("0.128")),
    "born": (pa.date32(), date(1969, 12, 31), date(2024, 2, 29)),
    "alarm": (pa.time64("us"), time(0, 0, 0, 1), time(23, 59, 59)),
    "local": (pa.timestamp("us"), datetime(1969, 12, 31, 23, 59, 59), datetime(2024, 3, 1, 9)),
    "instant": (
        pa.timestamp("us", "UTC"),
        datetime(1901, 1, 1, tzinfo=UTC),
        datetime(2024, 3, 1, 23, tzinfo=UTC),
    ),
    "label": (pa.string(), "a/b=c", "été" * 40),
    "bytes": (pa.binary(), b"\x00\x01\x02", b"\xf0\x9f"),
}
ROWS = pa.table(
    {
        "id": [0, 1, 2],
        **{name: pa.array([*values, None], kind) for name, (kind, *values) in COLUMNS.items()},
    }
)
TIMES = ["local", "instant"]
SOURCES = {
    "{}": list(COLUMNS),
    "bucket(97, {})": [name for name in COLUMNS if name not in ("flag", "single", "double")],
    "truncate(2, {})": ["small", "large", "price", "debt", "label", "bytes"],
    "year({})": ["born", *TIMES],
    "month({})": ["born", *TIMES],
    "day({})": ["born", *TIMES],
    "hour({})": TIMES,
}


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture
def catalog(db, reference):
    return reference.attach(db)


@pytest.fixture
def t(catalog, space):
    return f"{catalog}=>{space.name}.t"


@pytest.fixture(scope="module")
def duckdb_rows(reference):
    with duck.connect("iceberg", s3=reference.s3_url) as connection:

        def read(table, where="true"):
            query = f"FROM iceberg_scan('{table.metadata_location}') WHERE {where} ORDER BY id"
            return connection.sql(query).to_arrow_table().to_pylist()

        yield read


@pytest.fixture
def source(db, name):
    """A native table that holds ROWS."""
    db.ingest(name, ROWS)
    return name


def pyiceberg_rows(table):
    return table.scan().to_arrow().sort_by("id").to_pylist()


def files_for(table, condition):
    return len(list(table.scan(row_filter=condition).plan_files()))


@pytest.mark.parametrize("term", SOURCES)
def test_others_read_every_type_under_every_transform(db, space, t, source, duckdb_rows, term):
    terms = ", ".join(map(term.format, SOURCES[term]))
    db.run("SET timezone = 'Asia/Tokyo'")
    assert db.count(f"CREATE TABLE {t} PARTITION BY ({terms}) AS SELECT * FROM {source}") == 3

    table = space.load("t")
    assert pyiceberg_rows(table) == duckdb_rows(table) == ROWS.to_pylist()
    assert len(table.snapshots()) == 1
    for row in ROWS.to_pylist():
        (task,) = table.scan(row_filter=EqualTo("id", row["id"])).plan_files()
        for position, field in enumerate(table.spec().fields):
            column = table.schema().find_field(field.source_id)
            value = row[column.name]
            plain = (
                value if value is None else _to_partition_representation(column.field_type, value)
            )
            assert task.file.partition[position] == field.transform.transform(column.field_type)(
                plain
            )


@pytest.mark.parametrize("version", [1, 2, 3])
def test_others_prune_by_our_statistics(db, space, t, source, duckdb_rows, version):
    first = f"SELECT * FROM {source} WHERE id = 0"
    db.run(f"CREATE TABLE {t} WITH ('format-version' = '{version}') AS {first}")
    db.run(*(f"INSERT INTO {t} SELECT * FROM {source} WHERE id = {row}" for row in (1, 2)))

    table = space.load("t")
    assert table.format_version == version
    assert pyiceberg_rows(table) == duckdb_rows(table) == ROWS.to_pylist()
    assert table.current_snapshot().summary["total-records"] == "3"
    for column, (_, low, high) in COLUMNS.items():
        conditions = [EqualTo(column, low), EqualTo(column, high), IsNull(column)]
        conditions += [LessThan(column, low), GreaterThan(column, low)]
        assert [files_for(table, condition) for condition in conditions] == [1, 1, 1, 0, 1], column
    assert [row["id"] for row in duckdb_rows(table, "price > 0 AND born > '2000-01-01'")] == [1]


def test_a_file_with_nan_is_not_said_to_lack_it(db, t):
    db.run(f"CREATE TABLE {t} AS SELECT 1.0::DOUBLE AS x")
    db.run(f"INSERT INTO {t} VALUES (2.0::DOUBLE), ('NaN'::DOUBLE)")

    (scan,) = db.scans(query := f"SELECT count(*) FROM {t} WHERE x > 5")
    assert (scan.files, db.value(query)) == ("1/2", 1)


def test_a_table_can_keep_values_out_of_its_manifests(db, space, t):
    modes = (
        "'write.metadata.metrics.default' = 'counts', 'write.metadata.metrics.column.b' = 'full'"
    )
    db.run(f"CREATE TABLE {t} WITH ({modes}) AS SELECT 1 AS a, 2 AS b")

    (task,) = space.load("t").scan().plan_files()
    assert (list(task.file.lower_bounds), list(task.file.value_counts)) == ([2], [1, 2])


def test_bounds_are_cut_to_the_width_that_the_table_asks_for(db, space, t):
    db.run(
        f"""CREATE TABLE {t} WITH ('write.metadata.metrics.default' = 'truncate(2)')
            AS SELECT 'été' AS word, X'01ff07' AS bytes, 'no' AS short"""
    )

    (task,) = space.load("t").scan().plan_files()
    assert dict(task.file.lower_bounds) == {1: "ét".encode(), 2: b"\x01\xff", 3: b"no"}
    assert dict(task.file.upper_bounds) == {1: "éu".encode(), 2: b"\x02", 3: b"no"}
    assert db.value(f"SELECT count(*) FROM {t} WHERE word = 'été' AND bytes = X'01ff07'") == 1


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_table_outlives_the_column_of_a_retired_partition(db, reference, space, t, upgraded):
    rows = pa.table({"id": [1], "p": ["old"]})
    name, version = f"{space.name}.t", {"format-version": "1"}
    table = reference.client.create_table(name, rows.schema, properties=version)
    table.update_spec().add_identity("p").commit()
    table.append(rows)
    table.update_spec().remove_field("p").commit()
    if upgraded:
        table.transaction().upgrade_table_version(2).commit_transaction()
    table.update_schema().delete_column("p").commit()

    db.run(f"INSERT INTO {t} VALUES (2)")

    assert db.rows(f"SELECT * FROM {t} WHERE id > 0 ORDER BY id") == [(1,), (2,)]


def test_ingest_casts_to_icebergs_types(db, space, catalog, duckdb_rows):
    pair = pa.struct([pa.field("n", pa.int8(), nullable=False), ("s", pa.large_string())])
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    rows = pa.table(
        {
            "id": pa.array([1, 2], pa.int16()),
            "huge": pa.array([2**64 - 1, None], pa.uint64()),
            "at": pa.array([noon, None], pa.timestamp("ms", "Asia/Tokyo")),
            "clock": pa.array([time(1, 2, 3), None], pa.time32("s")),
            "kind": pa.array(["goose", "goose"]).dictionary_encode(),
            "code": pa.array([b"ab", None], pa.binary(2)),
            "pairs": pa.array([[{"n": 1, "s": "x"}, None], None], pa.large_list(pair)),
            "by_name": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.uint8())),
            "nothing": pa.nulls(2),
        }
    )
    where = {"catalog_name": catalog, "db_schema_name": space.name}
    assert db.ingest("t", rows[:1], "create", **where) == 1
    assert db.ingest("t", rows[1:], "append", **where) == 1

    table = space.load("t")
    assert duckdb_rows(table) == rows.to_pylist()
    # pyiceberg reads a NULL list of structs as an empty one.
    assert pyiceberg_rows(table)[:1] == rows[:1].to_pylist()
    assert len(table.snapshots()) == 2


class TestUuidAndFixed:
    KEY = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")

    @pytest.fixture
    def table(self, reference, space):
        inner = types.StructType(types.NestedField(5, "key", types.UUIDType(), required=True))
        schema = Schema(
            types.NestedField(1, "id", types.LongType()),
            types.NestedField(2, "key", types.UUIDType()),
            types.NestedField(3, "code", types.FixedType(2)),
            types.NestedField(4, "owner", inner),
            types.NestedField(6, "codes", types.ListType(7, types.FixedType(2), False)),
        )
        return reference.client.create_table(f"{space.name}.t", schema)

    @pytest.mark.parametrize("transform", [BucketTransform(97), IdentityTransform()], ids=str)
    def test_they_are_stored_as_bytes_of_one_length(
        self, db, reference, table, t, duckdb_rows, transform
    ):
        with table.update_spec() as spec:
            spec.add_field("key", transform).add_field("code", transform)
        key = f"'{str(self.KEY).upper()}'"
        db.run(
            f"""INSERT INTO {t} VALUES (1, {key}, X'0102', named_struct('key', {key}), [X'0304']),
                (2, NULL, NULL, NULL, NULL)"""
        )

        table.refresh()
        row = {
            "id": 1,
            "key": self.KEY,
            "code": b"\1\2",
            "owner": {"key": self.KEY},
            "codes": [b"\3\4"],
        }
        assert pyiceberg_rows(table) == [row, {**dict.fromkeys(row), "id": 2}]
        # With a filter on a bucketed UUID, DuckDB finds no row, whoever wrote the table.
        assert [its["key"] for its in duckdb_rows(table)] == [str(self.KEY), None]
        assert db.value(f"SELECT id FROM {t} WHERE key = '{self.KEY}' AND code = X'0102'") == 1
        (task,) = table.scan(row_filter=EqualTo("code", b"\1\2")).plan_files()
        partition = transform.transform(types.UUIDType())(self.KEY)
        assert task.file.partition[0] in (partition, self.KEY.bytes)
        with table.io.new_input(task.file.file_path).open() as file:
            assert str(parquet.read_metadata(file).schema.column(1).logical_type) == "UUID"

    @pytest.mark.parametrize(("column", "value"), [("key", "'goose'"), ("code", "X'01'")])
    def test_another_value_is_refused(self, db, table, t, column, value):
        failure = db.failure(f"INSERT INTO {t} ({column}) VALUES ({value})")

        assert (failure.code, failure.lacks(f'"{column}"')) == ("INVALID_ARGUMENT", [])


@pytest.mark.parametrize("version", ["1", "2"])
def test_appends_follow_an_evolved_schema_and_spec(db, reference, space, t, duckdb_rows, version):
    rows = pa.table({"id": pa.array([1], pa.int32()), "old": ["a"], "gone": ["b"]})
    properties = {"format-version": version}
    table = reference.client.create_table(f"{space.name}.t", rows.schema, properties=properties)
    table.update_spec().add_identity("old").commit()
    table.append(rows)
    table.update_spec().remove_field("old").add_field("id", BucketTransform(4)).commit()
    with table.update_schema() as schema:
        schema.update_column("id", types.LongType()).rename_column("old", "new")
        schema.delete_column("gone")
    table.update_schema().add_column("gone", types.LongType()).commit()
    db.run(f"INSERT INTO {t} VALUES (5000000000, 'c', 7)")

    table.refresh()
    expected = [{"id": 1, "new": "a", "gone": None}, {"id": 5_000_000_000, "new": "c", "gone": 7}]
    assert pyiceberg_rows(table) == duckdb_rows(table) == expected
    assert table.scan(row_filter=EqualTo("id", 5_000_000_000)).count() == 1


def test_an_append_keeps_a_tables_deletes(db, reference, space, t):
    space.write("t", 1, 2, 3, **{"write.delete.mode": "merge-on-read"})
    with duck.connect("iceberg", s3=reference.s3_url) as other:
        other.execute(
            f"""ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{reference.url}',
                AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"""
        )
        other.execute(f"DELETE FROM lake.{space.name}.t WHERE id = 2")
    db.run(f"INSERT INTO {t} VALUES (4)")

    assert len(space.load("t").inspect.delete_files()) == 1
    assert space.ids("t") == db.column(f"SELECT id FROM {t} ORDER BY id") == [1, 3, 4]


def test_a_column_left_out_takes_its_write_default(db, space, t):
    defaults = [
        (types.StringType(), "it's"),
        (types.DecimalType(9, 2), Decimal("-1.50")),
        (types.DateType(), date(1969, 12, 31)),
        (types.TimestamptzType(), datetime(2024, 1, 1, tzinfo=UTC)),
        (types.BooleanType(), True),
        (types.BinaryType(), b"\x00\xff"),
    ]
    with space.write("t", **{"format-version": "3"}).update_schema() as schema:
        for number, (kind, value) in enumerate(defaults):
            schema.add_column(f"c{number}", kind, default_value=value)
    db.run("SET timezone = 'Asia/Tokyo'", f"INSERT INTO {t} (id) VALUES (1)")

    (row,) = pyiceberg_rows(space.load("t"))
    assert list(row.values()) == [1, *(value for _, value in defaults)]


def test_many_partitions_take_bounded_memory(own_skein, disk_catalog):
    count, width = 200_000, 4000
    rows = f"""SELECT n AS id, n % 40 AS part, repeat('x', {width}) AS text
               FROM generate_series(1, {count}) n"""
    with own_skein.connect() as db:
        db.run("CREATE NAMESPACE disk=>a")
        before = own_skein.peak_resident_bytes()
        db.run(f"CREATE TABLE disk=>a.t PARTITION BY (part) AS {rows}")

        assert own_skein.peak_resident_bytes() - before < 0.75 * count * width
        assert db.value("SELECT count(DISTINCT id) FROM disk=>a.t WHERE id % 40 = part") == count
