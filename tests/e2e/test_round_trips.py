"""Every type is ingested and read back unchanged: alone, in a list, in a struct and in a map."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

LATE = datetime(2262, 4, 11, 23, 47, 16, 854775)
EARLY = datetime(1901, 1, 1)

# The SQL type, its Arrow type, and values from its edges.
TYPES = {
    "BOOLEAN": (pa.bool_(), [True, False]),
    "TINYINT": (pa.int8(), [-128, 127]),
    "SMALLINT": (pa.int16(), [-(2**15), 2**15 - 1]),
    "INT": (pa.int32(), [-(2**31), 2**31 - 1]),
    "BIGINT": (pa.int64(), [-(2**63), 2**63 - 1]),
    "TINYINT UNSIGNED": (pa.uint8(), [0, 255]),
    "SMALLINT UNSIGNED": (pa.uint16(), [0, 2**16 - 1]),
    "INT UNSIGNED": (pa.uint32(), [0, 2**32 - 1]),
    "BIGINT UNSIGNED": (pa.uint64(), [0, 2**64 - 1]),
    "REAL": (pa.float32(), [1.5, float("-inf")]),
    "DOUBLE PRECISION": (pa.float64(), [5e-324, float("inf")]),
    "NUMERIC(9, 2)": (pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("0.01")]),
    "NUMERIC(38, 0)": (pa.decimal128(38, 0), [Decimal("9" * 38), Decimal(0)]),
    "NUMERIC(50, 2)": (pa.decimal256(50, 2), [Decimal("9" * 48 + ".99"), Decimal("-0.01")]),
    "TEXT": (pa.string(), ["", "gås 🪿 \0 and more than twelve bytes"]),
    "BYTEA": (pa.binary(), [b"", b"\x00\xff"]),
    "DATE": (pa.date32(), [date.min, date.max]),
    "TIME": (pa.time64("us"), [time.min, time.max]),
    "TIMESTAMP": (pa.timestamp("us"), [datetime.min, datetime.max]),
    "TIMESTAMP(9)": (pa.timestamp("ns"), [1, -1]),
    "TIMESTAMPTZ": (pa.timestamp("us", "UTC"), [EARLY, LATE]),
    "INTERVAL": (pa.month_day_nano_interval(), [(14, -3, 1000), (0, 0, 86_400 * 10**9)]),
}


def nested(kind, values):
    """Three rows, with a NULL at every level that can have one."""
    first, second = values
    member = pa.struct({"v": kind})
    return pa.table(
        {
            "id": pa.array([1, 2, 3], pa.int32()),
            "alone": pa.array([first, second, None], kind),
            "list": pa.array([[first, None, second], [], None], pa.list_(kind)),
            "struct": pa.array([{"v": first}, {"v": None}, None], member),
            "map": pa.array([{"a": second, "b": None}, {}, None], pa.map_(pa.string(), kind)),
            "deep": pa.array([[{"v": second}, None], [{"v": None}], None], pa.list_(member)),
        }
    )


@pytest.mark.parametrize("sql_type", TYPES)
def test_a_type_survives_a_table_made_by_ingest(db, name, sql_type):
    rows = nested(*TYPES[sql_type])

    db.ingest(name, rows)

    assert db.arrow(f"SELECT * FROM {name} ORDER BY id") == rows


@pytest.mark.parametrize("sql_type", [name for name in TYPES if name != "NUMERIC(50, 2)"])
def test_a_type_survives_a_declared_table(db, name, sql_type):
    """SQL cannot declare more than 38 digits."""
    rows = nested(*TYPES[sql_type]).select(["id", "alone", "list", "struct"])
    db.run(f"""CREATE TABLE {name}
               (id INT, alone {sql_type}, list {sql_type}[], "struct" STRUCT<v {sql_type}>)""")

    db.ingest(name, rows, "append")

    assert db.arrow(f"SELECT * FROM {name} ORDER BY id") == rows


def test_json_survives_as_text(db, name):
    rows = pa.table({"id": [1, 2, 3], "doc": ['{"a":[1,null]}', "null", None]})
    db.run(f"CREATE TABLE {name} (id BIGINT, doc JSON)")

    db.ingest(name, rows, "append")

    assert db.arrow(f"SELECT * FROM {name} ORDER BY id").to_pydict() == rows.to_pydict()


def test_a_uuid_survives_as_text(db, name):
    values = ["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"]
    rows = nested(pa.string(), values).select(["id", "alone", "list", "struct"])
    db.run(f'CREATE TABLE {name} (id INT, alone UUID, list UUID[], "struct" STRUCT<v UUID>)')

    db.ingest(name, rows, "append")

    assert db.arrow(f"SELECT * FROM {name} ORDER BY id") == rows


@pytest.mark.parametrize(
    ("sent", "values", "returned"),
    [
        (pa.large_string(), ["a"], pa.string()),
        (pa.string_view(), ["more than twelve bytes"], pa.string()),
        (pa.dictionary(pa.uint32(), pa.string()), ["a", "a"], pa.string()),
        (pa.run_end_encoded(pa.int32(), pa.string()), ["a", "a"], pa.string()),
        (pa.null(), [], pa.string()),
        (pa.binary_view(), [b"a"], pa.binary()),
        (pa.binary(2), [b"ab"], pa.binary()),
        (pa.float16(), [1.5], pa.float32()),
        (pa.decimal32(5, 2), [Decimal("1.50")], pa.decimal128(5, 2)),
        (pa.decimal64(15, 2), [Decimal("1.50")], pa.decimal128(15, 2)),
        (pa.date64(), [date(2024, 2, 29)], pa.date32()),
        (pa.time32("s"), [time(12, 34, 56)], pa.time64("us")),
        (pa.timestamp("s"), [EARLY], pa.timestamp("us")),
        (pa.timestamp("us", "+05:30"), [LATE.replace(tzinfo=UTC)], pa.timestamp("us", "UTC")),
        (pa.large_list(pa.string_view()), [["a", None]], pa.list_(pa.string())),
        (pa.list_view(pa.int32()), [[1, None]], pa.list_(pa.int32())),
        (pa.list_(pa.int32(), 2), [[1, None]], pa.list_(pa.int32())),
    ],
    ids=lambda part: str(part) if isinstance(part, pa.DataType) else "",
)
def test_another_layout_comes_back_plain_with_the_same_values(db, name, sent, values, returned):
    values = [*values, None]

    db.ingest(name, pa.table({"id": range(len(values)), "v": pa.array(values, sent)}))

    column = db.arrow(f"SELECT v FROM {name} ORDER BY id")["v"]
    assert column == pa.chunked_array([values], returned)
