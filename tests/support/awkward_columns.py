"""Columns whose values a database compares, sorts or stores otherwise than Skein does.

What each value reads as follows `docs/database-types.md`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from math import inf, nan

import numpy as np
import pyarrow as pa

from support.random_expressions import Kind


@dataclass(frozen=True)
class Stored:
    """A value that is written in the database's own way."""

    sql: str
    reads_as: object


@dataclass(frozen=True)
class Column:
    name: str
    declared: str
    kind: Kind
    arrow: pa.DataType
    values: Sequence[object]
    """Every table has the first."""
    large: bool = False
    """Whether arithmetic on it is likely to overflow."""
    indexable: bool = True
    local: bool = False
    """Whether the database is sent next to nothing on it."""

    @property
    def nullable(self) -> bool:
        return "NOT NULL" not in self.declared


def _integers(name: str, declared: str, low: int, high: int) -> Column:
    edges = {low, low + 1, high - 1, high, 2**53, 2**53 + 1, 2**63, -7, -1, 0, 1, 2, 7}
    values = sorted(value for value in edges if low <= value <= high)
    arrow = pa.uint64() if high >= 2**63 else pa.int64()
    return Column(name, declared, Kind.INTEGER, arrow, values, large=high > 2**32)


def _signed(name: str, declared: str, bits: int) -> Column:
    return _integers(name, declared, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _decimals(name: str, declared: str, precision: int, scale: int, *more: object) -> Column:
    common = map(Decimal, ("20", "17.685", "15.334", "0", "1", "2", "-1", "1.5", "-2.5", "0.01"))
    values = [value for value in common if round(value, min(scale, 3)) == value]
    arrow = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    extra = [Decimal(value) if isinstance(value, str) else value for value in more]
    column = Column(name, declared, Kind.DECIMAL, arrow, [*values, *extra], large=precision > 20)
    return replace(column, local=precision > 38)


def _floats(name: str, declared: str, *more: object) -> Column:
    return Column(name, declared, Kind.FLOAT, pa.float64(), (1.5, 0.0, 1.0, -2.5, 2.0**24, *more))


def _text(name: str, declared: str, values: Sequence[object], indexable: bool = True) -> Column:
    return Column(name, declared, Kind.TEXT, pa.string(), values, indexable=indexable)


def _bytes(name: str, declared: str, values: Sequence[object]) -> Column:
    return Column(name, declared, Kind.BYTES, pa.binary(), values)


def _opaque(name: str, declared: str, arrow: pa.DataType, *values: object) -> Column:
    return Column(name, declared, Kind.OPAQUE, arrow, values, indexable=False)


def _local(column: Column) -> Column:
    return replace(column, local=True)


def _padded(name: str) -> Column:
    return _text(name, "char(4)", ("a", "A", "", " a", "a\t", "B", "é", Stored("'a  '", "a")))


def _moment(name: str, declared: str, *values: object, unit: str = "us") -> Column:
    return Column(name, declared, Kind.TIMESTAMP, pa.timestamp(unit), values)


def _instant(declared: str, *more: object) -> Column:
    values = (*(moment.replace(tzinfo=UTC) for moment in _MOMENTS), *more)
    return Column("instant", declared, Kind.INSTANT, pa.timestamp("us", "UTC"), values)


def _day(name: str, declared: str, *more: object) -> Column:
    return Column(name, declared, Kind.DATE, pa.date32(), (*_DAYS, *more))


def _clock(declared: str, *more: object) -> Column:
    values = (time(0), time(10), time(10, 0, 0, 500_000), time(23, 59, 59, 999_999), *more)
    return Column("clock", declared, Kind.TIME, pa.time64("us"), values)


def _flag(declared: str, *more: object) -> Column:
    return Column("flag", declared, Kind.BOOLEAN, pa.bool_(), (True, False, *more))


_CASES = ("a", "A", "a ", "a\t", "b", "B", "", " ", "ab", "e", "é", "É", "ss", "ß")
# UTF-16 puts the last two before U+FB01, and some collations take them to be equal.
_SCRIPTS = ("a", "A", "a ", "B", "z", "é", "e\u0301", "\ufb01", "fi", "鵝", "🦆", "🦢")
_MARKS = ("a", "it's", "''", '"', "`", "\\", "a\\b", "\\'", "%", "100%", "a_b", "a\nb", "?", "$1")
# They differ only past the 1,024 bytes that MySQL sorts by default.
_LONG = ("a", "A", *("鵝" * 350 + end for end in ("", "a", "A", "b")))
_BYTES = (b"a", b"A", b"a ", b"a\0", b"", b"\0", b"\xff", b"\\", b"'")
_DAYS = (date(2024, 1, 31), date(2024, 2, 29), date(1969, 12, 31), date(1970, 1, 1))
_FAR_DAYS = (date(1000, 1, 1), date(1582, 10, 10), date(9999, 12, 30))
_SECONDS = (datetime(2024, 1, 31), datetime(2024, 1, 31, 10), datetime(2024, 11, 3, 5, 30))
_MOMENTS = (*_SECONDS, datetime(2024, 1, 31, 10, 0, 0, 500_000), datetime(2024, 11, 3, 6, 30))
_BEFORE_1970 = datetime(1969, 12, 31, 23, 59, 59, 999_999)
_MOODS = ("sad", "ok", "B", "a", "2")
# MariaDB sorts these by their last group first.
_UUIDS = (
    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "00000000-0000-1000-8000-ffffffffffff",
    "ffffffff-0000-1000-8000-000000000000",
    "00000000-0000-0000-0000-000000000000",
)
_TENTH_AS_REAL = float(np.float32(0.1))
_DOUBLES = (0.1, 0.1 + 0.2, 0.3, 2.0**53, 1e300, 5e-324)

_ODD_NAME = 'it\'s "a" `b` \\ 100%'
_SHARED = (
    Column("k", "integer", Kind.INTEGER, pa.int64(), range(-3, 8)),
    Column("order", "smallint NOT NULL", Kind.INTEGER, pa.int64(), range(5)),
    _signed("big", "bigint", 64),
)
_MOOD_LIST = ", ".join(f"'{mood}'" for mood in _MOODS)

POSTGRES_TYPES = f"""
    CREATE TYPE mood AS ENUM ({_MOOD_LIST});
    CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    CREATE DOMAIN label AS varchar(9) COLLATE blind;
    CREATE EXTENSION citext"""

POSTGRES = (
    *_SHARED,
    _signed("small", "smallint", 16),
    _signed("Medium", "integer", 32),
    _decimals("price", "numeric(9, 2)", 9, 2, "9999999.99", "-9999999.99"),
    _decimals("rate", "numeric(18, 6)", 18, 6, "0.000001", "999999999999.999999"),
    _decimals("free", "numeric", 38, 20, "1e-20", "9" * 18, Stored("1.500", Decimal("1.5"))),
    _decimals("whole", "numeric(38)", 38, 0, "9" * 38, str(2**63)),
    _decimals("wide", "numeric(50, 10)", 50, 10, "9" * 40),
    _floats("single", "real", _TENTH_AS_REAL, -0.0, nan, inf),
    _floats("double", "double precision", *_DOUBLES, -0.0, nan, inf, -inf),
    _flag("boolean"),
    _text("blind", "text COLLATE blind", _CASES),
    _text("english", 'varchar(9) COLLATE "en-US-x-icu"', _CASES),
    _text("swedish", 'text COLLATE "sv-x-icu"', _SCRIPTS),
    _text("label", "label", _SCRIPTS),
    _text("folded", "citext", _CASES),
    _text("identifier", "name", (*_CASES[:6], "n" * 63)),
    _text(_ODD_NAME, "text", _MARKS),
    _padded("padded"),
    _text("mood", "mood", _MOODS),
    _text("document", "json", ("1", "1.0", '"a"', "{}", "{ }", "null"), indexable=False),
    _text("parsed", "jsonb", ("1", "1.0", '"a"', "10", "9", Stored("'{ }'", "{}"))),
    _text("span", "int4range", ("[9,10)", "[10,11)", "empty", Stored("'[9,9]'", "[9,10)"))),
    Column("uuid", "uuid", Kind.UUID, pa.string(), _UUIDS),
    _bytes("bytes", "bytea", _BYTES),
    _day("day", "date", *_FAR_DAYS),
    _clock("time"),
    _moment("moment", "timestamp", *_MOMENTS, _BEFORE_1970),
    _moment("second", "timestamp(0)", *_SECONDS),
    _instant("timestamptz", _BEFORE_1970.replace(tzinfo=UTC)),
    _opaque("pause", "interval", pa.month_day_nano_interval(), Stored("'1 mon'", (1, 0, 0))),
    _opaque("list", "int[]", pa.list_(pa.int64()), Stored("'{}'", []), Stored("'{NULL}'", [None])),
)

_ZERO_DAYS = tuple(Stored(f"'{day}'", None) for day in ("0000-00-00", "2024-00-10", "2024-02-00"))

MYSQL = (
    *_SHARED,
    _signed("small", "tinyint", 8),
    _signed("Medium", "int", 32),
    _integers("natural", "int unsigned", 0, 2**32 - 1),
    _integers("huge", "bigint unsigned", 0, 2**64 - 1),
    # MySQL takes 24, beside a year, to mean 2024.
    Column("year", "year", Kind.INTEGER, pa.int64(), (2024, 2001, 2002, 1901, 2155, 0)),
    _decimals("price", "decimal(9, 2)", 9, 2, "9999999.99", "-9999999.99"),
    _decimals("rate", "decimal(18, 6)", 18, 6, "0.000001", "999999999999.999999"),
    _decimals("fine", "decimal(38, 20)", 38, 20, "1e-20", "9" * 18),
    _decimals("whole", "decimal(38, 0)", 38, 0, "9" * 38, str(2**63)),
    _decimals("wide", "decimal(50, 10)", 50, 10, "9" * 40),
    _floats("single", "float", _TENTH_AS_REAL),
    _floats("double", "double", *_DOUBLES),
    _flag("tinyint(1)", Stored("2", True), Stored("-1", True)),
    _text("blind", "varchar(9) COLLATE utf8mb4_general_ci", (*_CASES, "a\0")),
    _text("unicode", "varchar(9) COLLATE utf8mb4_unicode_ci", _SCRIPTS),
    _text("exact", "varchar(9) COLLATE utf8mb4_bin", _CASES),
    _text("latin", "varchar(9) CHARACTER SET latin1", (*_CASES, "€", "?")),
    _text("utf16", "varchar(9) COLLATE utf16_bin", _SCRIPTS),
    _text("long", "varchar(400)", _LONG),
    _local(_text("longer", "mediumtext", _LONG, indexable=False)),
    _text(_ODD_NAME, "varchar(9)", _MARKS),
    _padded("padded"),
    _text("mood", f"enum({_MOOD_LIST})", _MOODS),
    _text("moods", "set('b', 'a')", ("a", "b", "", Stored("'a,b'", "b,a"))),
    Column("uuid", "uuid", Kind.UUID, pa.string(), _UUIDS),
    _bytes("bytes", "varbinary(4)", _BYTES),
    _bytes("pair", "binary(2)", (b"a ", b"\xff\xff", b"\0\0", Stored("'a'", b"a\0"))),
    _bytes("bits", "bit(8)", (b"a", b"A", b"\0", b"\xff")),
    _day("day", "date", *_FAR_DAYS, *_ZERO_DAYS),
    _day("due", "date NOT NULL", *_ZERO_DAYS),
    _clock("time(6)"),
    _moment("moment", "datetime(6)", *_MOMENTS, _BEFORE_1970, *_ZERO_DAYS),
    _moment("second", "datetime", *_SECONDS),
    _instant("timestamp(6) NULL", _ZERO_DAYS[0]),
)

_DIGITS = ("a", "5", "05", "A", *(Stored(text, text) for text in ("5", "10", "9", "1.5")))

SQLITE = (
    *_SHARED,
    # The declared type limits nothing.
    _signed("small", "tinyint", 64),
    Column("counted", "", Kind.INTEGER, pa.int64(), range(-2, 4)),
    _local(_decimals("price", "decimal(9, 2)", 9, 2, "0.3", Stored("0.1 + 0.2", Decimal("0.3")))),
    _local(_decimals("free", "numeric", 38, 20, "0.000001", "9" * 18)),
    _floats("double", "real", *_DOUBLES, inf, -inf),
    _floats("measured", "", -0.0, 2.0**53, *(Stored(str(n), float(n)) for n in (1, 7, 2**53))),
    _flag("boolean"),
    _text("blind", "text COLLATE NOCASE", _CASES),
    _text("trimmed", "varchar(9) COLLATE RTRIM", _CASES),
    _text("scripts", "text", (*_SCRIPTS, "a\0", "a\0b")),
    _text(_ODD_NAME, "clob", _MARKS),
    _text("digits", "text", _DIGITS),
    _text("loose", "", _DIGITS),
    # This name has numeric affinity, so SQLite takes '05' beside it to mean 5.
    _text("string", "string", ("a", "A", "", *_DIGITS[4:])),
    _bytes("bytes", "blob", _BYTES),
    _day("day", "date", Stored("1706659200", _DAYS[0]), Stored("2460340.5", _DAYS[0])),
    _clock("time", Stored("'10:00:00.000'", time(10)), Stored("'10:00'", time(10))),
    _moment(
        "moment",
        "datetime",
        *_MOMENTS,
        _BEFORE_1970,
        Stored("'2024-01-31T10:00:00Z'", _SECONDS[1]),
        Stored("'2024-01-31 12:00:00+02:00'", _SECONDS[1]),
        Stored("'2024-01-31 10:00:00.000'", _SECONDS[1]),
        Stored("1706695200", _SECONDS[1]),
        Stored("2460340.5", _SECONDS[0]),
        unit="ns",
    ),
)
