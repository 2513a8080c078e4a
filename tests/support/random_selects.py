"""Random queries that have one right answer, over tables with the same columns."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from support.random_expressions import COMPARABLE, EXACT, Expressions, Kind, Scope, Term

_CATALOG = "<catalog>"
_JOINS = ("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN")
_ORDERS = ("", " DESC", " NULLS FIRST", " NULLS LAST", " DESC NULLS FIRST", " DESC NULLS LAST")
_COUNT = Term("count(*)", Kind.INTEGER, (0, 1, 2, 3, 5))


@dataclass(frozen=True)
class Select:
    text: str
    columns: Scope
    """By the names that it gives them."""
    ordered: bool = False

    def sql(self, catalog: str | None = None) -> str:
        """With no catalog, it reads the tables of the same names on the search path."""
        return self.text.replace(_CATALOG, f"{catalog}=>" if catalog else "")


class Selects(Expressions):
    def __init__(
        self, rng: random.Random, columns: Scope, tables: Sequence[str], native_table: str
    ) -> None:
        """`native_table` is never looked for in the catalog."""
        super().__init__(rng)
        self._columns = columns
        self._tables = [_CATALOG + table for table in tables]
        self._native_table = native_table
        self._aliases = (f"a{number}" for number in itertools.count())

    def query(self) -> Select:
        self._aliases = (f"a{number}" for number in itertools.count())
        # One step that stays in Skein keeps all later ones there, so half the queries avoid them.
        self.mixed = self.chance(0.5)
        return self.select(depth=2)

    def select(self, depth: int) -> Select:
        source, scope = self._from(depth)
        if self.chance(0.65):
            source += f" WHERE {self._where(scope, depth)}"
        return self.either(
            *[lambda: self._plain(source, scope)] * 5,
            *[lambda: self._grouped(source, scope)] * 4,
            lambda: self._distinct(source, scope),
        )

    def _plain(self, source: str, scope: Scope) -> Select:
        terms = self._values(scope, self.rng.randint(1, 3))
        select = _select(terms, source)
        if self.chance(0.08):
            # Which rows a bare LIMIT gives is open, but not how many.
            limited = f"({select.text} {self._limit()}) {next(self._aliases)}"
            return _select([_COUNT], limited)
        unseen = [self.column(scope).sql] if self.chance(0.3) else []
        return self._top(select, unseen) if self.chance(0.5) else select

    def _distinct(self, source: str, scope: Scope) -> Select:
        select = _select(self._values(scope, self.rng.randint(1, 2)), source, "DISTINCT ")
        return self._top(select) if self.chance(0.3) else select

    def _grouped(self, source: str, scope: Scope) -> Select:
        keys = self._values(scope, self.rng.choice((0, 1, 1, 1, 2)))
        aggregates = [self._aggregate(scope) for _ in range(self.rng.randint(1, 2))]
        if keys:
            source += f" GROUP BY {', '.join(str(place + 1) for place in range(len(keys)))}"
        if self.chance(0.3):
            term = self.either(lambda: self._aggregate(scope), lambda: aggregates[0])
            source += f" HAVING {term.sql} {self.operator()} {self.constant(term).sql}"
        select = _select([*keys, *aggregates], source)
        return self._top(select) if keys and self.chance(0.3) else select

    def _values(self, scope: Scope, count: int) -> list[Term]:
        return list(
            {term.sql: term for term in (self.value(scope, 1) for _ in range(count))}.values()
        )

    def _aggregate(self, scope: Scope) -> Term:
        term = self.value(scope, 1)
        number = self.operand(scope, 1, EXACT)
        # A sum of floats depends on their order, and an average of integers is such a sum.
        averaged = self.column([column for column in scope if not column.large], EXACT)
        mean = Kind.FLOAT if averaged.kind is Kind.INTEGER else Kind.DECIMAL
        only = f" FILTER (WHERE {self.condition(scope, 0)})" if self.stray(0.15) else ""
        aggregate = self.rng.choice(
            (
                _COUNT,
                replace(_COUNT, sql=f"count({self.rng.choice(scope).sql})"),
                *[replace(_COUNT, sql=f"count(DISTINCT {term.sql})")] * 2,
                *[replace(term, sql=f"{self.rng.choice(('min', 'max'))}({term.sql})")] * 3,
                *[replace(number, sql=f"sum({number.sql})")] * 2,
                replace(number, sql=f"sum(DISTINCT {number.sql})") if self.stray(0.5) else _COUNT,
                Term(f"avg({averaged.sql})", mean),
            )
        )
        return replace(aggregate, sql=aggregate.sql + only)

    def _top(self, select: Select, first: Sequence[str] = ()) -> Select:
        """Every column is a key, so rows that tie are alike."""
        names = self.rng.sample([column.sql for column in select.columns], len(select.columns))
        keys = ", ".join(key + self.rng.choice(_ORDERS) for key in (*first, *names))
        return Select(f"{select.text} ORDER BY {keys} {self._limit()}", select.columns, True)

    def _limit(self) -> str:
        offset = self.rng.choice(("", "", "", " OFFSET 1", " OFFSET 4"))
        return f"LIMIT {self.rng.choice((1, 2, 3, 5, 8, 13, 30))}{offset}"

    def _item(self, depth: int, native: float = 0) -> tuple[str, Scope]:
        """`native` is the chance of the native table."""
        source = self.rng.choice(self._tables)
        columns: Scope = [column for column in self._columns if self.mixed or not column.local]
        if self.stray(native):
            source = self._native_table
        elif depth > 0 and self.chance(0.17):
            select = self._union() if self.stray(0.2) else self.select(depth - 1)
            source, columns = f"({select.text})", select.columns
        alias = next(self._aliases)
        return f"{source} {alias}", [replace(c, sql=f"{alias}.{c.sql}") for c in columns]

    def _union(self) -> Select:
        terms = self._values(self._columns, 2)
        first, second = (_select(terms, self.rng.choice(self._tables)) for _ in range(2))
        operator = self.rng.choice(("UNION", "UNION ALL", "INTERSECT", "EXCEPT"))
        return Select(f"{first.text} {operator} {second.text}", first.columns)

    def _from(self, depth: int) -> tuple[str, Scope]:
        joins = self.rng.choice((0, 0, 0, 0, 1, 1, 1, 1, 2) if depth == 2 else (0, 0, 0, 1))
        sql, scope = self._item(depth, native=0.2 if joins else 0)
        for _ in range(joins):
            item, joined = self._item(depth - 1, native=0.35)
            on = self._link(joined, scope)
            scope = [*scope, *joined]
            if self.chance(0.3):
                on += f" AND {self.condition(self.rng.choice((joined, scope)), 1)}"
            join = "FULL JOIN" if self.stray(0.15) else self.rng.choice(_JOINS)
            sql += f" CROSS JOIN {item}" if self.stray(0.06) else f" {join} {item} ON {on}"
        return sql, scope

    def _pair(self, inner: Scope, outer: Scope) -> tuple[Term, Term]:
        """A term of each, which often have equal values."""
        shared = [kind for kind in COMPARABLE if all(_has(scope, kind) for scope in (inner, outer))]
        left = self.value(inner, self.rng.choice((0, 0, 0, 1)), shared or COMPARABLE)
        alike = [column for column in outer if column.values is left.values]
        scope = alike if alike and self.chance(0.5) else outer
        return left, self.column(scope, self.comparable(left.kind))

    def _link(self, inner: Scope, outer: Scope) -> str:
        links: list[str] = []
        for _ in range(self.rng.choice((1, 1, 1, 1, 2))):
            left, right = self._pair(inner, outer)
            operator = self.operator() if self.stray(0.3) or (links and self.chance(0.5)) else "="
            links.append(f"({left.sql} {operator} {right.sql})")
        return " AND ".join(links)

    def _where(self, scope: Scope, depth: int) -> str:
        if depth <= 0 or self.chance(0.78):
            return self.condition(scope, 2)
        subquery = self._subquery(scope, depth - 1)
        if self.chance(0.65):
            return subquery
        return f"{subquery} {'OR' if self.stray(0.5) else 'AND'} {self.condition(scope, 1)}"

    def _subquery(self, outer: Scope, depth: int) -> str:
        item, inner = self._item(depth, native=0.35)
        member, term = self._pair(inner, outer)
        own = self.condition(inner, 1) if self.chance(0.5) else "TRUE"
        tied = f"{self._link(inner, outer)} AND {own}"
        extreme = f"{self.rng.choice(('min', 'max'))}({member.sql})"
        either = self.rng.choice((own, own, tied))
        if self.stray(0.25):
            return f"({term.sql} {self.operator()} (SELECT {extreme} FROM {item} WHERE {either}))"
        if self.chance(0.5):
            return f"{self.negation()}EXISTS (SELECT 1 FROM {item} WHERE {tied})"
        operator = "NOT IN" if self.stray(0.5) else "IN"
        return f"{term.sql} {operator} (SELECT {member.sql} FROM {item} WHERE {either})"


def _has(scope: Scope, kind: Kind) -> bool:
    return any(column.kind is kind for column in scope)


def _select(terms: Sequence[Term], source: str, quantifier: str = "") -> Select:
    items = ", ".join(f"{term.sql} AS c{place}" for place, term in enumerate(terms))
    columns = [replace(term, sql=f"c{place}") for place, term in enumerate(terms)]
    return Select(f"SELECT {quantifier}{items} FROM {source}", columns)
