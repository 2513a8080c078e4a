"""Delta's types, partition values, column mapping and type widening."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support import oracle

COLUMN_ID = "delta.columnMapping.id"
PHYSICAL_NAME = "delta.columnMapping.physicalName"
PLAIN = {
    "flag": pa.array([True, False]),
    "byte": pa.array([-128, 127], pa.int8()),
    "short": pa.array([-32768, 32767], pa.int16()),
    "int": pa.array([-(2**31), 2**31 - 1], pa.int32()),
    "long": pa.array([-(2**63), 2**63 - 1]),
    "float": pa.array([0.1, -math.inf], pa.float32()),
    "double": pa.array([1e-30, math.inf]),
    "decimal": pa.array([Decimal("-1.5"), Decimal("1e-18")], pa.decimal128(38, 18)),
    "text": pa.array(["a/b=c %20 é?#'", " "]),
    "bytes": pa.array([b"\x00\xff", b"goose"]),
    "day": pa.array([date(1, 1, 1), date(9999, 12, 31)]),
    "instant": pa.array(
        [datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), datetime(2500, 1, 1, tzinfo=UTC)]
    ),
    "clock": pa.array([datetime(1500, 1, 1), datetime(2024, 3, 10, 2, 30, 0, 1)]),
}
NESTED = {
    "struct": pa.array([{"a": 1, "b": {"c": "x"}}, {"a": None, "b": None}]),
    "list": pa.array([[[1], [], None], []]),
    "map": pa.array([[("k", {"v": 1})], []], pa.map_(pa.string(), pa.struct({"v": pa.int64()}))),
}


def with_null_row(columns):
    return pa.table(
        {"id": [1, 2, 3]}
        | {name: pa.concat_arrays([it, pa.nulls(1, it.type)]) for name, it in columns.items()}
    )


def test_every_type(disk_db, delta):
    rows = with_null_row(PLAIN | NESTED)

    assert disk_db.arrow(f"SELECT * FROM {delta.append(rows)}").to_pylist() == rows.to_pylist()


@pytest.mark.parametrize("column", PLAIN)
def test_partition_values_of_every_type_in_any_session_zone(disk_db, delta, column):
    rows = with_null_row({column: PLAIN[column]})
    delta.append(rows, partition_by=[column])
    disk_db.run("SET timezone = 'Asia/Tokyo'")

    assert disk_db.arrow(f"SELECT * FROM {delta} ORDER BY id").to_pylist() == rows.to_pylist()
    assert disk_db.column(f'SELECT id FROM {delta} WHERE "{column}" IS NULL') == [3]


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        ("decimal", "-1.5E-7", Decimal("-0.00000015")),
        ("decimal", "0E-18", 0),
        ("decimal", "12", 12),
        ("double", "-Infinity", -math.inf),
        ("double", "1.0E10", 1e10),
        ("bytes", "gänse", "gänse".encode()),
        ("instant", "2024-01-01T09:00:00.5+09:00", datetime(2024, 1, 1, 0, 0, 0, 500000, UTC)),
        ("clock", "2024-01-02", datetime(2024, 1, 2)),
        ("text", "", None),
        ("int", "", None),
        ("int", "__HIVE_DEFAULT_PARTITION__", None),
    ],
)
def test_partition_values_as_other_writers_spell_them(disk_db, delta, column, text, value):
    delta.append({"id": [1], column: PLAIN[column][:1]}, partition_by=[column])
    delta.edit(0, "add", lambda add: add.update(partitionValues={column: text}))

    assert disk_db.value(f'SELECT "{column}" FROM {delta}') == value


def test_a_table_with_no_files(disk_db, delta):
    delta.append(with_null_row(PLAIN)[:0], partition_by=["text"])

    assert disk_db.arrow(f"SELECT * FROM {delta} WHERE id > 0").shape == (0, 1 + len(PLAIN))
    assert disk_db.value(f"SELECT count(*) FROM {delta} WHERE text = 'a'") == 0


def test_a_partition_value_of_the_wrong_type_is_an_error(disk_db, delta):
    delta.append({"id": [1], "year": [2024]}, partition_by=["year"])
    delta.edit(0, "add", lambda add: add.update(partitionValues={"year": "soon"}))

    assert not disk_db.failure(f"SELECT * FROM {delta}").lacks('"year"', "soon")


def test_updates_deletes_merges_and_compaction(disk_db, delta):
    for start in (0, 10):
        delta.append({"id": range(start, start + 10), "n": [0] * 10})
    delta.open().delete("id % 3 = 0")
    delta.open().update({"n": "id * 2"}, predicate="id > 15")
    source = pa.table({"id": [1, 99], "n": [7, 7]})
    merge = delta.open().merge(source, "s.id = t.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    delta.open().optimize.compact()

    expected = {n: n * 2 if n > 15 else 0 for n in range(20) if n % 3} | {1: 7, 99: 7}
    assert disk_db.rows(f"SELECT * FROM {delta} ORDER BY id") == sorted(expected.items())


def test_a_field_added_inside_a_struct_is_null_in_older_files(disk_db, delta):
    delta.append({"id": [1, 2], "s": [{"a": 1}, None]})
    delta.append({"id": [3], "s": [{"a": 3, "b": "new"}]}, schema_mode="merge")
    rows = pa.table({"id": [1, 2, 3], "s": [{"a": 1, "b": None}, None, {"a": 3, "b": "new"}]})

    oracle.check(
        disk_db,
        str(delta),
        rows,
        "SELECT * FROM {t} ORDER BY id",
        "SELECT id, s IS NULL FROM {t} WHERE (s).b IS NULL ORDER BY id",
    )


def mapped(mode):
    return {"delta.columnMapping.mode": mode}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_at_any_depth(disk_db, delta, mode):
    rows = with_null_row(NESTED | {"text": PLAIN["text"]})
    delta.append(rows, partition_by=["text"], configuration=mapped(mode))

    assert disk_db.arrow(f"SELECT * FROM {delta} ORDER BY id").to_pylist() == rows.to_pylist()


@pytest.mark.parametrize("mode", ["name", "id"])
def test_columns_renamed_and_columns_dropped_and_added_again(disk_db, delta, mode):
    old = {"a": [1], "b": [2], "c": ["old"], "p": ["x"], "s": [{"f": 10, "g": 20}]}
    delta.append(old, partition_by=["p"], configuration=mapped(mode))

    def change(fields):
        for before, after in (("a", "odd name, (a)"), ("b", "a"), ("p", "part")):
            fields[before]["name"] = after
        for number, field in ((8, fields["c"]), (9, fields["s"]["type"]["fields"][0])):
            field["metadata"] = {COLUMN_ID: number, PHYSICAL_NAME: f"col-{number}"}

    properties = mapped(mode) | {"delta.columnMapping.maxColumnId": "9"}
    delta.alter(change, partitionColumns=["part"], configuration=properties)
    new = {"odd name, (a)": 3, "a": 4, "c": "new", "part": "y", "s": {"f": 30, "g": 40}}
    delta.append(pa.Table.from_pylist([new]))

    assert disk_db.records(f"SELECT * FROM {delta} ORDER BY a") == [
        {"odd name, (a)": 1, "a": 2, "c": None, "part": "x", "s": {"f": None, "g": 20}},
        new,
    ]
    for condition in ("a = 2", "part = 'x'", "(s).g < 30", "c IS NULL", "(s).f IS NULL"):
        query = f"SELECT a FROM {delta} WHERE {condition}"
        assert (disk_db.column(query), disk_db.scans(query)[0].files) == ([2], "1/2"), condition
    assert disk_db.rows(f"SELECT a, b, c FROM {delta.at(0)}") == [(1, 2, "old")]


@pytest.mark.parametrize(("mode", "expected"), [("name", (2, 1)), ("id", (1, 2))])
def test_the_mode_decides_between_names_and_ids(disk_db, delta, mode, expected):
    def swap_physical_names(fields):
        a, b = (field["metadata"] for field in fields.values())
        a[PHYSICAL_NAME], b[PHYSICAL_NAME] = b[PHYSICAL_NAME], a[PHYSICAL_NAME]

    delta.append({"a": [1], "b": [2]}, configuration=mapped(mode)).alter(swap_physical_names)

    assert disk_db.rows(f"SELECT a, b FROM {delta}") == [expected]


@pytest.mark.parametrize(
    ("narrow", "wide", "old", "as_widened", "new"),
    [
        ("TINYINT", "BIGINT", "-128", -128, 2**40),
        ("INT", "DOUBLE", "3", 3.0, 0.5),
        ("FLOAT", "DOUBLE", "0.1", 0.10000000149011612, 0.1),
        ("INT", "DECIMAL(12, 1)", "7", Decimal(7), Decimal("0.5")),
        ("DECIMAL(3, 2)", "DECIMAL(25, 4)", "1.25", Decimal("1.25"), Decimal("1.2501")),
        ("DATE", "TIMESTAMP_NTZ", "2024-01-02", datetime(2024, 1, 2), datetime(2024, 1, 2, 3)),
    ],
)
def test_a_widened_column(disk_db, delta, sail, narrow, wide, old, as_widened, new):
    # The last column brings the feature that a widened date needs.
    columns = f"id INT, v {narrow}, other TIMESTAMP_NTZ"
    table = sail.create(delta, columns, enableTypeWidening="true")
    sail.run(
        f"INSERT INTO {table} VALUES (1, CAST('{old}' AS {narrow}), NULL)",
        f"ALTER TABLE {table} ALTER COLUMN v TYPE {wide}",
        f"INSERT INTO {table} VALUES (2, CAST('{new}' AS {wide}), NULL)",
    )

    assert disk_db.column(f"SELECT v FROM {delta} ORDER BY id") == [as_widened, new]
    for number, value in enumerate((as_widened, new), start=1):
        assert disk_db.rows(f"SELECT id FROM {delta} WHERE v = ?", [value]) == [(number,)]


def test_widened_partition_values_elements_and_fields(disk_db, delta):
    schema = {"p": pa.int32(), "l": pa.list_(pa.int16()), "s": pa.struct({"a": pa.int32()})}
    delta.append(
        pa.table({"p": [7], "l": [[5]], "s": [{"a": 6}]}, pa.schema(schema)), partition_by="p"
    )

    def widen(fields):
        fields["p"]["type"] = "decimal(12,1)"
        fields["l"]["type"]["elementType"] = "long"
        fields["s"]["type"]["fields"][0]["type"] = "double"

    delta.alter(widen)

    rows = disk_db.arrow(f"SELECT * FROM {delta} WHERE p = 7.0 AND (s).a = 6")
    assert rows.to_pylist() == [{"p": 7, "l": [5], "s": {"a": 6}}]
    assert rows.schema.types == [
        pa.decimal128(12, 1),
        pa.list_(pa.int64()),
        pa.struct({"a": pa.float64()}),
    ]


@pytest.mark.parametrize(
    ("protocol", "named"),
    [
        ({"readerFeatures": ["timeCrystals"], "writerFeatures": ["timeCrystals"]}, "timeCrystals"),
        (
            {
                "readerFeatures": ["catalogManaged"],
                "writerFeatures": ["catalogManaged", "inCommitTimestamp"],
            },
            "catalogManaged",
        ),
        ({"minReaderVersion": 4, "minWriterVersion": 2}, "reader version 4"),
    ],
)
def test_a_feature_that_readers_must_know_is_refused_by_name(disk_db, delta, protocol, named):
    delta.append({"id": [1]})
    properties = {"delta.enableInCommitTimestamps": "true"}
    delta.edit(0, "metaData", lambda it: it.update(configuration=properties))
    delta.commit(1, [{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **protocol}}])

    assert not disk_db.failure(f"SELECT count(*) FROM {delta}").lacks(named, "not supported")
    assert disk_db.column(f"SELECT id FROM {delta.at(0)}") == [1]


def test_features_and_actions_that_only_writers_need_are_ignored(disk_db, delta):
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["timeCrystals"]}
    delta.append({"id": [1]}).commit(1, [{"protocol": protocol}, {"newAction": {"a": 1}}])

    assert disk_db.column(f"SELECT id FROM {delta}") == [1]


def test_a_variant_column_is_refused_by_name(disk_db, delta, sail):
    sail.create(delta, "id INT, s STRUCT<v: VARIANT>")

    assert not disk_db.failure(f"SELECT id FROM {delta}").lacks("variant", '"s.v"')


@pytest.mark.parametrize("kind", ["interval day to second", "geometry(OGC:CRS84)"])
def test_an_unknown_type_is_refused_by_name(disk_db, delta, kind):
    delta.append({"id": [1]}).alter(lambda fields: fields["id"].update(type=kind))

    assert not disk_db.failure(f"SELECT 1 FROM {delta}").lacks(kind[:8], "not supported")


def test_a_void_column_is_null_and_names_ignore_case(disk_db, delta):
    def change(fields):
        fields["id"]["name"] = "ID"
        fields["v"] = {"name": "v", "type": "void", "nullable": True, "metadata": {}}

    delta.append({"id": [1]}).alter(change)

    assert disk_db.records(f"SELECT * FROM {delta}") == [{"ID": 1, "v": None}]
