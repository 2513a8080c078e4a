"""Random expressions over typed columns: all that a database may be sent, and some it may not."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")


class Kind(Enum):
    """Values of one kind can be compared with each other."""

    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    TEXT = auto()
    UUID = auto()
    BYTES = auto()
    BOOLEAN = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    INSTANT = auto()
    OPAQUE = auto()
    """Only asked whether it is NULL."""


@dataclass(frozen=True)
class Term:
    sql: str
    kind: Kind
    values: Sequence[object] = ()
    """Some that it may have, so that a constant beside it is often a match."""
    large: bool = False
    """Whether arithmetic on it is likely to overflow."""
    local: bool = False
    """Whether it is a column on which the database is sent next to nothing."""


Scope = Sequence[Term]

EXACT = (Kind.INTEGER, Kind.DECIMAL)
NUMBERS = (*EXACT, Kind.FLOAT)
MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
COMPARABLE = tuple(kind for kind in Kind if kind is not Kind.OPAQUE)

_OPERATORS = ("=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")

# Constants that a column's own type, character set or precision may be unable to hold.
_STRANGERS: dict[Kind, Sequence[object]] = {
    Kind.INTEGER: (0, 1, -1, 2, 24, 70_000, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)),
    Kind.DECIMAL: tuple(map(Decimal, ("0.0", "1.5", "-0.005", "17.685", "0.30000000000000004"))),
    Kind.FLOAT: (0.0, -0.0, 0.1, 2.0**53, 1e300, float("inf"), float("-inf"), float("nan")),
    Kind.TEXT: ("", " ", "a", "A ", "b", "ä", "🦆", "a\0", "05", "5.0", "1", "\\", "'", "?", "$1"),
    Kind.UUID: ("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "80000000-0000-4000-8000-000000000000"),
    Kind.BYTES: (b"", b"a", b"a\0", b"\x80"),
    Kind.BOOLEAN: (True, False),
    Kind.DATE: (date(1970, 1, 1), date(2024, 2, 1), date(1700, 1, 1)),
    Kind.TIME: (time(0), time(10, 0, 0, 1), time(12)),
    Kind.TIMESTAMP: (datetime(2024, 1, 31, 10, 0, 0, 1), datetime(2024, 1, 31, 9, 59, 59, 600_000)),
    Kind.INSTANT: tuple(
        datetime.fromisoformat(text)
        for text in ("2024-01-31 12:00+02:00", "1960-01-01 00:00Z", "2200-01-01 00:00:00.5-08:00")
    ),
}


def literal(value: object) -> str:
    """In Skein's SQL."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int() | Decimal():
            digits = f"{Decimal(value):f}"
            return f"({digits})" if digits.startswith("-") else digits
        case float():
            return f"'{value}'::DOUBLE"
        case str():
            quoted = "'{}'".format(value.replace("'", "''"))
            return (
                "({})".format(quoted.replace("\0", "' || chr(0) || '")) if "\0" in value else quoted
            )
        case bytes():
            return f"'\\x{value.hex()}'::BYTEA"
        case datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value}'"
        case date():
            return f"DATE '{value}'"
        case time():
            return f"TIME '{value}'"
    raise TypeError(value)


class Expressions:
    """`scope` holds the columns in sight, and `depth` is how much further a term may nest."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.mixed = True
        """Whether to use what no database is sent."""

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def stray(self, probability: float) -> bool:
        """The chance of something that no database is sent."""
        return self.mixed and self.chance(probability)

    def either(self, *makers: Callable[[], T]) -> T:
        return self.rng.choice(makers)()

    def negation(self) -> str:
        return self.rng.choice(("", "NOT "))

    def column(self, scope: Scope, kinds: Sequence[Kind] = COMPARABLE) -> Term:
        """A constant, if no column is of these kinds."""
        columns = [column for column in scope if column.kind in kinds]
        return self.rng.choice(columns) if columns else self.constant(Term("", kinds[0]))

    def constant(self, like: Term) -> Term:
        familiar = like.values and self.chance(0.75)
        value = self.rng.choice(like.values if familiar else _STRANGERS[like.kind])
        return replace(like, sql=literal(value), values=like.values or (value,))

    def comparable(self, kind: Kind) -> Sequence[Kind]:
        """Mostly the kind itself."""
        related = next((kinds for kinds in (NUMBERS, MOMENTS) if kind in kinds), (kind,))
        return related if self.chance(0.25) else (kind,)

    def value(self, scope: Scope, depth: int, kinds: Sequence[Kind] = COMPARABLE) -> Term:
        column = self.column(scope, kinds)
        if depth <= 0 or self.chance(0.55):
            return column
        if column.kind in EXACT and self.chance(0.7):
            return self._arithmetic(column.kind, scope, depth - 1)
        if column.kind is Kind.BOOLEAN and self.chance(0.6):
            return replace(column, sql=self.condition(scope, depth - 1))
        if column.kind is Kind.UUID:
            return column
        return self._call(column) if self.stray(0.3) else self._choice(column, scope, depth - 1)

    def condition(self, scope: Scope, depth: int) -> str:
        if depth <= 0 or self.chance(0.55):
            return f"({self._predicate(scope, depth)})"
        left, right = (self.condition(scope, depth - 1) for _ in range(2))
        truth = self.rng.choice(("TRUE", "FALSE", "NULL"))
        return self.rng.choice(
            (
                f"({left} AND {right})",
                *[f"({left} OR {right})"] * 2,
                f"(NOT {left})",
                f"(NOT ({left} {self.rng.choice(('AND', 'OR'))} {right}))",
                f"({left} IS {self.negation()}{truth})",
            )
        )

    def operator(self) -> str:
        return self.rng.choice(_OPERATORS)

    def _predicate(self, scope: Scope, depth: int) -> str:
        term, negation = self.value(scope, depth), self.negation()

        def constant() -> str:
            kind = self.rng.choice(self.comparable(term.kind))
            return self.constant(term if kind is term.kind else Term("", kind)).sql

        def column() -> str:
            return self.value(scope, depth - 1, self.comparable(term.kind)).sql

        def members() -> str:
            # DataFusion turns a list of up to three into equalities.
            listed = [constant() for _ in range(self.rng.choice((1, 2, 4, 6)))]
            listed += self.rng.choice(([], [], [], [], ["NULL"], [column()]))
            return ", ".join(listed)

        return self.either(
            *[lambda: f"{term.sql} {self.operator()} {constant()}"] * 4,
            lambda: f"{constant()} {self.operator()} {term.sql}",
            *[lambda: f"{term.sql} {self.operator()} {column()}"] * 2,
            *[lambda: f"{term.sql} {negation}IN ({members()})"] * 2,
            lambda: f"{term.sql} {negation}BETWEEN {constant()} AND {constant()}",
            lambda: f"{term.sql} IS {negation}NULL",
            lambda: f"{self.rng.choice(scope).sql} IS {negation}NULL",
            lambda: f"{negation}{self.column(scope, [Kind.BOOLEAN]).sql}",
            *[lambda: self._like(scope, depth)] * 2,
        )

    def _like(self, scope: Scope, depth: int) -> str:
        term = self.value(scope, depth, [Kind.TEXT, Kind.UUID])
        text = str(self.rng.choice(term.values or ("a",)))[:6]
        parts = [f"\\{c}" if c == "\\" or (c in "%_" and self.chance(0.7)) else c for c in text]
        for _ in range(self.rng.choice((0, 1, 1, 2))):
            start = self.rng.randint(0, len(parts))
            parts[start : start + self.rng.choice((0, 1, 1, 6))] = self.rng.choice("%%_")
        operator = "ILIKE" if self.stray(0.15) else "LIKE"
        return f"{term.sql} {self.negation()}{operator} {literal(''.join(parts))}"

    def operand(self, scope: Scope, depth: int, kinds: Sequence[Kind]) -> Term:
        """Seldom a large one: a query that overflows has no rows to compare."""
        modest = [column for column in scope if not column.large]
        return self.value(modest if modest and self.chance(0.85) else scope, depth, kinds)

    def _arithmetic(self, kind: Kind, scope: Scope, depth: int) -> Term:
        term = self.operand(scope, depth, [kind])
        whole = kind is Kind.INTEGER
        other = self.operand(scope, 0, [kind] if whole else EXACT).sql
        small = literal(self.rng.choice((1, 2, 3, -2, 7, 10)))
        factor = small if whole else self.rng.choice((small, "0.5", "1.25", "(-0.001)"))
        sign = self.rng.choice("+-*")
        risky = self.rng.choice(("(-1)", "(-1)", f"nullif({other}, 0)", "0"))
        divisor = risky if self.stray(0.4) else small
        types = ("BIGINT", "BIGINT", "INT") if whole else ("DECIMAL(38, 6)", "DECIMAL(24, 1)")
        source = self.operand(scope, depth, EXACT).sql
        sql = self.rng.choice(
            (
                *[f"({term.sql} {sign} {factor})"] * 2,
                *[f"({term.sql} {sign} {other})"] * 2,
                f"({factor} - {term.sql})",
                f"(-{term.sql})",
                *[f"({term.sql} {self.rng.choice('/%')} {divisor})"] * (4 if whole else 1),
                f"{'TRY_CAST' if self.stray(0.5) else 'CAST'}"
                f"({source} AS {self.rng.choice(types)})",
            )
        )
        return replace(term, sql=sql)

    def _choice(self, term: Term, scope: Scope, depth: int) -> Term:
        other = self.either(
            lambda: self.constant(term), lambda: self.value(scope, depth, [term.kind])
        )
        subject = self.column(scope)
        second = "NULL" if self.chance(0.3) else self.constant(term).sql
        sql = self.either(
            lambda: f"coalesce({term.sql}, {other.sql})",
            lambda: f"CASE WHEN {self.condition(scope, depth)} THEN {term.sql} END",
            lambda: (
                f"CASE WHEN {self.condition(scope, depth)} THEN {other.sql} ELSE {term.sql} END"
            ),
            lambda: (
                f"CASE {subject.sql} WHEN {self.constant(subject).sql} THEN {term.sql} "
                f"WHEN {self.constant(subject).sql} THEN {second} ELSE {other.sql} END"
            ),
        )
        return replace(term, sql=f"({sql})", large=term.large or other.large)

    def _call(self, term: Term) -> Term:
        """What stays in Skein, and so splits the plan."""
        calls = {
            Kind.TEXT: ("lower({})", "upper({})", "rtrim({})", "({} || ' ')", "substr({}, 1, 1)"),
            Kind.DECIMAL: ("round({}, 1)", "abs({})"),
            Kind.FLOAT: ("abs({})", "({} * 2)", "({} + 0.1)"),
            Kind.TIMESTAMP: ("date_trunc('day', {})",),
            Kind.INSTANT: ("date_trunc('hour', {})",),
        }.get(term.kind, ())
        if calls:
            return replace(term, sql=self.rng.choice(calls).format(term.sql))
        return replace(term, sql=f"nullif({term.sql}, {self.constant(term).sql})")
