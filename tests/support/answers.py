"""Whether two engines gave the same rows, in whichever types each prefers."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa

Row = Sequence[object]


def difference(found: pa.Table, expected: pa.Table) -> str | None:
    """The first, if any. Order is ignored, since rows that tie may come in any."""
    if found.shape != expected.shape:
        return f"{found.shape} rows and columns, not {expected.shape}"
    unmatched = _rows(expected)
    for row in _rows(found):
        match = next((at for at, other in enumerate(unmatched) if _is_same(row, other)), None)
        if match is None:
            return f"the row {row}, where {unmatched[0]} was expected"
        del unmatched[match]
    return None


def exact_difference(found: Sequence[Row], expected: Sequence[Row]) -> str | None:
    """Order counts, and only a decimal that stands for an expected double may be rounded."""
    if len(found) != len(expected):
        return f"{len(found)} rows, not {len(expected)}"
    for row, other in zip(found, expected, strict=True):
        if len(row) != len(other) or not all(map(_is_exact, row, other)):
            return f"the row {row}, where {other} was expected"
    return None


def _rows(table: pa.Table) -> list[Row]:
    """Sorted, so that a row's match is nearly always the first that is left."""
    rows: list[Row] = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    return sorted(rows, key=lambda row: [_rough(value) for value in row])


def _rough(value: object) -> tuple[float, str]:
    is_number = isinstance(value, int | float | Decimal)
    return (round(float(str(value)), 2), "") if is_number else (0, str(value)[:10])


def _is_same(row: Row, other: Row) -> bool:
    return all(map(_is_equal, row, other))


def _is_equal(one: object, other: object) -> bool:
    """A quotient is a double in some engines, and a decimal of few digits in others."""
    if isinstance(other, float) and not isinstance(one, float):
        one, other = other, one
    if isinstance(one, float) and isinstance(other, int | float | Decimal):
        return _is_close(one, other, 1e-9)
    if isinstance(one, date) and isinstance(other, date):
        return _moment(one) == _moment(other)
    return one == other


def _is_exact(found: object, expected: object) -> bool:
    if isinstance(found, Decimal) and isinstance(expected, float):
        return _is_close(expected, found, 1e-12)
    return found == expected


def _is_close(double: float, other: float | Decimal, relative: float) -> bool:
    """A decimal may also be off by one in its last digit."""
    exponent = other.as_tuple().exponent if isinstance(other, Decimal) else -12
    return math.isclose(double, other, rel_tol=relative, abs_tol=10.0 ** int(exponent))


def _moment(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
