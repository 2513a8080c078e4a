"""Filters rule files out through each partition transform, and never change an answer."""

from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.transforms import (
    BucketTransform,
    DayTransform,
    IdentityTransform,
    MonthTransform,
    TruncateTransform,
)

IDS = range(40)
EVENTS = pa.table(
    {
        "id": IDS,
        "region": [("north", "south", "west", None)[id_ % 4] for id_ in IDS],
        "seen": [datetime(1969, 12, 30) + timedelta(hours=3 * id_) for id_ in IDS],
        "due": [date(2024, 1, 1) + timedelta(days=3 * id_) for id_ in IDS],
    }
)
id_, region, seen, due = map(pc.field, EVENTS.column_names)

# Each case: the partitioning, a filter in SQL and in pyarrow, and the files to read of all files.
CASES = {
    "identity": ({"region": IdentityTransform()}, "region = 'west'", region == "west", "1/4"),
    "identity, null": ({"region": IdentityTransform()}, "region IS NULL", region.is_null(), "1/4"),
    "identity, no match": ({"region": IdentityTransform()}, "region = 'x'", region == "x", "0/4"),
    "day, across 1970": (
        {"seen": DayTransform()},
        "seen >= TIMESTAMP '1969-12-31 12:00:00' AND seen < TIMESTAMP '1970-01-01 12:00:00'",
        (seen >= datetime(1969, 12, 31, 12)) & (seen < datetime(1970, 1, 1, 12)),
        "2/5",
    ),
    "month": ({"due": MonthTransform()}, "due > DATE '2024-03-15'", due > date(2024, 3, 15), "2/4"),
    "bucket": ({"id": BucketTransform(4)}, "id = 20", id_ == 20, "1/4"),
    "truncate, number": ({"id": TruncateTransform(10)}, "id < 15", id_ < 15, "2/4"),
    "truncate, text": (
        {"region": TruncateTransform(2)},
        "region = 'west'",
        region == "west",
        "1/4",
    ),
    "either of two columns": (
        {"region": IdentityTransform()},
        "region = 'west' OR id = 20 OR id = 21 OR id = 23",
        (region == "west") | id_.isin([20, 21, 23]),
        "4/4",
    ),
}


@pytest.mark.parametrize(("spec", "condition", "oracle", "files"), CASES.values(), ids=CASES)
def test_pruning(db, lake, ns, spec, condition, oracle, files):
    lake.write_table(f"{ns}.events", EVENTS, spec)
    query = f"SELECT * FROM lake=>{ns}.events WHERE {condition} ORDER BY id"
    expected = EVENTS.filter(oracle).to_pylist()

    assert db.records(query) == expected
    assert [scan.files for scan in db.scans(query)] == [files]

    db.run("SET pushdown = off")
    assert db.records(query) == expected
    assert [scan.filters for scan in db.scans(query)] == [""]
