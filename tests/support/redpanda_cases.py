"""A value as it is sent to a topic, as Redpanda stores it, and as it must read from both."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple
from uuid import UUID

import pyarrow as pa

INT, LONG, TEXT, TIME = pa.int32(), pa.int64(), pa.string(), pa.time64("us")
DAY, SECOND = date(2024, 2, 29), 1_709_208_000
NOON = datetime(2024, 2, 29, 12)
MILLI, MICRO = NOON.replace(microsecond=1000), NOON.replace(microsecond=1)
RING = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
NOON_MILLIS = 12 * 3_600_000
LARGEST = 2**64 - 1
SAME = object()


class Case(NamedTuple):
    source: object
    """The type in the topic's schema."""
    sent: object
    iceberg: pa.DataType
    stored: object = SAME
    meant: object = SAME


Cases = Mapping[str, Case]
"""By the name of the column."""


def stored(cases: Cases) -> dict[str, object]:
    return {name: case.sent if case.stored is SAME else case.stored for name, case in cases.items()}


def meant(cases: Cases) -> dict[str, object]:
    return {name: case.sent if case.meant is SAME else case.meant for name, case in cases.items()}


def parts(cases: Cases, part: str) -> dict[str, Any]:
    return {name: getattr(case, part) for name, case in cases.items()}


def utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC)


def enum(name: str) -> dict[str, object]:
    return {"type": "enum", "name": name, "symbols": ["HONK", "HISS", "CACKLE"]}
