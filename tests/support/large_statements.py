"""Statements of any size, each with the answer that arithmetic gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from support.client import Client, Failure

ROWS = 1000
_IDS = range(ROWS)


@dataclass(frozen=True)
class Statement:
    sql: str
    rows: list[tuple[object, ...]]
    before: Sequence[str] = ()
    """What must run first."""
    parameters: pa.RecordBatch | None = None

    def answer(self, db: Client) -> list[tuple[object, ...]]:
        db.run(*self.before)
        return db.rows(self.sql, self.parameters)

    def failure(self, db: Client) -> Failure:
        return Failure.of_call(lambda: self.answer(db))


def create_tables(db: Client) -> None:
    """`t` has an `id` from 0 to 999, its `half`, and a `name` such as n7."""
    names = [f"n{i}" for i in _IDS]
    db.ingest("t", pa.table({"id": _IDS, "half": [i // 2 for i in _IDS], "name": names}))


def _each(template: str, numbers: Iterable[int], separator: str = ", ") -> str:
    """`{i}` is each number in turn, and `{h}` the one before it."""
    return separator.join(template.format(i=i, h=i - 1) for i in numbers)


def _sum_where(condition: str, holds: Callable[[int], bool]) -> Statement:
    return Statement(f"SELECT sum(id) FROM t WHERE {condition}", [(sum(filter(holds, _IDS)),)])


def _sum_of(expression: str, value: Callable[[int], int]) -> Statement:
    return Statement(f"SELECT sum({expression}) FROM t", [(sum(map(value, _IDS)),)])


def parentheses(n: int) -> Statement:
    return _sum_of("(" * n + "id" + " + 1)" * n, lambda i: i + n)


def nested_calls(n: int) -> Statement:
    return _sum_of("coalesce(" * n + "nullif(id, 1)" + ", NULL)" * n, lambda i: i * (i != 1))


def nested_case(n: int) -> Statement:
    opening = _each("CASE WHEN id = {i} THEN 0 ELSE", range(n), " ")
    return _sum_of(f"{opening} id {'END ' * n}", lambda i: i * (i >= n))


def nested_between(n: int) -> Statement:
    condition = "(" * n + "id < 5" + ") BETWEEN (id < 900) AND true" * n
    return _sum_where(condition, lambda i: i < 5 or i >= 900)


def nested_nullif(n: int) -> Statement:
    closing = _each(", {i})", range(n), "")
    return _sum_of(f"{'nullif(' * n}id{closing}", lambda i: i * (i >= n))


def nested_in(n: int) -> Statement:
    return _sum_where("(" * n + "id < 5" + ") IN (true, id < 3)" * n, lambda i: i < 5 or n % 2 == 1)


def nested_subqueries(n: int) -> Statement:
    sql = "SELECT id + 1 AS id FROM (" * n + "SELECT id FROM t" + ") s" * n
    return Statement(f"SELECT sum(id) FROM ({sql}) s", [(sum(_IDS) + n * ROWS,)])


def nested_in_subqueries(n: int) -> Statement:
    condition = "id IN (SELECT id FROM t WHERE " * n + "id < 10" + ")" * n
    return _sum_where(condition, lambda i: i < 10)


def nested_correlated(n: int) -> Statement:
    opening = _each(
        "EXISTS (SELECT 1 FROM t t{i} WHERE t{i}.id = t{h}.id AND", range(1, n + 1), " "
    )
    return Statement(f"SELECT sum(id) FROM t t0 WHERE {opening} t{n}.id < 10 {')' * n}", [(45,)])


def nested_scalar_correlated(n: int) -> Statement:
    opening = "(SELECT " * n
    closing = _each("FROM t t{i} WHERE t{i}.id = t{h}.id)", range(n, 0, -1), " ")
    return Statement(f"SELECT sum({opening} t{n}.id {closing}) FROM t t0", [(sum(_IDS),)])


def nested_structs(n: int) -> Statement:
    value = "{'a': " * n + "id" + "}" * n
    data_type = "STRUCT<a " * n + "INT" + " >" * n
    return _sum_of(f"CAST({value} AS {data_type})" + "['a']" * n, lambda i: i)


def nested_lists(n: int) -> Statement:
    return _sum_of(f"(CAST({'[' * n}id{']' * n} AS INT{'[]' * n})){'[1]' * n}", lambda i: i)


def casts(n: int) -> Statement:
    return _sum_of("id" + "::TEXT::INT" * (n // 2), lambda i: i)


def additions(n: int) -> Statement:
    return _sum_of("id" + " + half" * n, lambda i: i + i // 2 * n)


def concatenations(n: int) -> Statement:
    return _sum_of(f"length(name{' || name' * n})", lambda i: len(f"n{i}") * (n + 1))


def or_of_equalities(n: int) -> Statement:
    return _sum_where(_each("id = {i}", range(n), " OR "), lambda i: i < n)


def or_of_pairs(n: int) -> Statement:
    """As a BI tool asks for the marks that were selected."""
    terms = _each("(id = {i} AND name = 'n{i}')", range(n), " OR ")
    return _sum_where(terms, lambda i: i < n)


def or_of_likes(n: int) -> Statement:
    return _sum_where(_each("name LIKE '%n{i}'", range(n), " OR "), lambda i: i < n)


def and_of_inequalities(n: int) -> Statement:
    return _sum_where(_each("id <> {i}", range(n), " AND "), lambda i: i >= n)


def and_of_alternatives(n: int) -> Statement:
    terms = _each("(id <> {i} OR name <> 'n{i}')", range(n), " AND ")
    return _sum_where(terms, lambda i: i >= n)


def case_branches(n: int) -> Statement:
    branches = _each("WHEN id = {i} THEN {h}", range(n), " ")
    return _sum_of(f"CASE {branches} ELSE id END", lambda i: i - (i < n))


def in_numbers(n: int) -> Statement:
    return _sum_where(
        f"id IN ({_each('{i}', range(0, 2 * n, 2))})", lambda i: i % 2 == 0 and i < 2 * n
    )


def in_texts(n: int) -> Statement:
    texts = _each("'n{i}'", range(n))
    return _sum_where(f"name IN ({texts})", lambda i: i < n)


def in_pairs(n: int) -> Statement:
    pairs = _each("({i}, 'n{i}')", range(n))
    return _sum_where(f"(id, name) IN ({pairs})", lambda i: i < n)


def in_expressions(n: int) -> Statement:
    return _sum_where(f"id IN ({_each('half + {i}', range(n))})", lambda i: i - i // 2 < n)


def in_parameters(n: int) -> Statement:
    values = pa.record_batch([[i] for i in range(n)], [f"p{i}" for i in range(n)])
    sql = f"SELECT sum(id) FROM t WHERE id IN ({_each('?', range(n))})"
    return Statement(sql, [(sum(_IDS[:n]),)], parameters=values)


def parameter_rows(n: int) -> Statement:
    values = pa.record_batch({"id": [i % ROWS for i in range(n)]})
    rows: list[tuple[object, ...]] = [(f"n{i % ROWS}",) for i in range(n)]
    return Statement("SELECT name FROM t WHERE id = ?", rows, parameters=values)


def array_items(n: int) -> Statement:
    return _sum_where(f"id = ANY([{_each('{i}', range(n))}])", lambda i: i < n)


def arguments(n: int) -> Statement:
    return _sum_of(f"coalesce({_each('nullif(id, id + 0 * {i})', range(n))}, id)", lambda i: i)


def values_rows(n: int) -> Statement:
    rows = _each("({i}, 'n{i}', 1.5)", range(n))
    return Statement(f"SELECT sum(a) FROM (VALUES {rows}) v (a, b, c)", [(sum(range(n)),)])


def union_all(n: int) -> Statement:
    queries = _each("SELECT id FROM t WHERE id = {i}", range(n), " UNION ALL ")
    return Statement(f"SELECT sum(id) FROM ({queries}) u", [(sum(_IDS[:n]),)])


def union(n: int) -> Statement:
    queries = _each("SELECT id FROM t WHERE id <= {i}", range(n), " UNION ")
    return Statement(f"SELECT sum(id) FROM ({queries}) u", [(sum(_IDS[:n]),)])


def excepts(n: int) -> Statement:
    queries = _each("SELECT id FROM t WHERE id = {i}", range(n), " EXCEPT ")
    return Statement(
        f"SELECT sum(id) FROM (SELECT id FROM t EXCEPT {queries}) u", [(sum(_IDS[n:]),)]
    )


def joins(n: int) -> Statement:
    others = _each("JOIN t t{i} ON t{i}.id = t{h}.id", range(1, n), " ")
    return Statement(f"SELECT sum(t{n - 1}.id) FROM t t0 {others}", [(sum(_IDS),)])


def left_joins(n: int) -> Statement:
    others = _each("LEFT JOIN t t{i} ON t{i}.id = t0.id", range(1, n), " ")
    return Statement(f"SELECT sum(t{n - 1}.id) FROM t t0 {others}", [(sum(_IDS),)])


def full_joins(n: int) -> Statement:
    others = _each("FULL JOIN t t{i} USING (id)", range(1, n), " ")
    return Statement(f"SELECT sum(id) FROM t t0 {others}", [(sum(_IDS),)])


def comma_joins(n: int) -> Statement:
    tables, keys = _each("t t{i}", range(n)), _each("t{i}.id = t0.id", range(1, n), " AND ")
    return Statement(f"SELECT sum(t0.id) FROM {tables} WHERE {keys}", [(sum(_IDS),)])


def scalar_subqueries(n: int) -> Statement:
    columns = _each("(SELECT count(*) FROM t WHERE id < {i})", range(n))
    return Statement(f"SELECT {columns}", [tuple(min(i, ROWS) for i in range(n))])


def correlated_subqueries(n: int) -> Statement:
    columns = _each("(SELECT count(*) + {i} FROM t s WHERE s.half = t.id)", range(n))
    return Statement(f"SELECT {columns} FROM t WHERE id = 3", [tuple(range(2, n + 2))])


def _last_of_ctes(step: str, n: int, total: int) -> Statement:
    steps = _each(f"c{{i}} AS ({step})", range(1, n + 1))
    return Statement(f"WITH c0 AS (SELECT id FROM t), {steps} SELECT sum(id) FROM c{n}", [(total,)])


def cte_chain(n: int) -> Statement:
    return _last_of_ctes("SELECT id + 1 AS id FROM c{h} WHERE id >= 0", n, sum(_IDS) + n * ROWS)


def ctes_that_double(n: int) -> Statement:
    step = "SELECT id FROM c{h} WHERE id % 2 = 0 UNION ALL SELECT id FROM c{h} WHERE id % 2 = 1"
    return _last_of_ctes(step, n, sum(_IDS))


def ctes_that_join_themselves(n: int) -> Statement:
    return _last_of_ctes("SELECT a.id FROM c{h} a JOIN c{h} b ON a.id = b.id", n, sum(_IDS))


def columns_that_double(n: int) -> Statement:
    steps = _each("c{i} AS (SELECT id + id - id AS id, half FROM c{h})", range(1, n + 1))
    last = f"SELECT sum(id) FROM c{n} WHERE id < 10 AND half > 1"
    return Statement(f"WITH c0 AS (SELECT * FROM t), {steps} {last}", [(sum(range(4, 10)),)])


def structs_that_double(n: int) -> Statement:
    steps = _each("c{i} AS (SELECT {{'a': id, 'b': id}} AS id FROM c{h})", range(1, n + 1))
    first = "['a']" * n
    sql = f"WITH c0 AS (SELECT id FROM t), {steps} SELECT sum(id{first}) FROM c{n}"
    return Statement(sql, [(sum(_IDS),)])


def stars_that_double(n: int) -> Statement:
    steps = _each("c{i} AS (SELECT *, * FROM c{h})", range(1, n + 1))
    return Statement(f"WITH c0 AS (SELECT id FROM t), {steps} SELECT count(*) FROM c{n}", [(ROWS,)])


def views_that_double(n: int) -> Statement:
    step = "SELECT id FROM v{h} WHERE id % 2 = 0 UNION ALL SELECT id FROM v{h} WHERE id % 2 = 1"
    views = [f"CREATE OR REPLACE VIEW v{i} AS {step.format(h=i - 1)}" for i in range(1, n + 1)]
    before = ["CREATE OR REPLACE VIEW v0 AS SELECT id FROM t", *views]
    return Statement(f"SELECT sum(id) FROM v{n}", [(sum(_IDS),)], before)


def columns(n: int) -> Statement:
    sql = f"SELECT {_each('id + {i} AS c{i}', range(n))} FROM t WHERE id = 3"
    return Statement(sql, [tuple(range(3, n + 3))])


def columns_through_a_sort(n: int) -> Statement:
    sql = f"SELECT {_each('id + {i} AS c{i}', range(n))} FROM t"
    return Statement(f"SELECT * FROM ({sql}) s ORDER BY c0 LIMIT 1", [tuple(range(n))])


def aggregates(n: int) -> Statement:
    """As a BI tool pivots."""
    sums = _each("sum(CASE WHEN half = {i} THEN id ELSE 0 END)", range(n))
    return Statement(
        f"SELECT {sums} FROM t", [tuple((4 * i + 1) * (i < ROWS // 2) for i in range(n))]
    )


def group_keys(n: int) -> Statement:
    sql = f"SELECT count(*) FROM (SELECT 1 FROM t GROUP BY {_each('half + {i}', range(n))}) s"
    return Statement(sql, [(ROWS // 2,)])


def sort_keys(n: int) -> Statement:
    return Statement(
        f"SELECT id FROM t ORDER BY {_each('id % {i}', range(2, n + 2))}, id LIMIT 1", [(0,)]
    )


def windows(n: int) -> Statement:
    calls = _each("count(*) OVER (PARTITION BY id + {i})", range(n))
    return Statement(f"SELECT {calls} FROM t LIMIT 1", [(1,) * n])


def cube(n: int) -> Statement:
    keys = _each("id + {i}", range(n))
    sql = f"SELECT count(*) FROM (SELECT 1 FROM t WHERE id = 1 GROUP BY CUBE ({keys})) s"
    return Statement(sql, [(2**n,)])


def regex_alternatives(n: int) -> Statement:
    return _sum_where(f"name ~ '^({_each('n{i}', range(n), '|')})$'", lambda i: i < n)


def regex_repeats(n: int) -> Statement:
    return _sum_where(f"name ~ '^(n?){{{n}}}(7{{1,{n}}})$'", lambda i: set(str(i)) == {"7"})


def like_wildcards(n: int) -> Statement:
    return _sum_where(f"name LIKE '{'%' * n}n_'", lambda i: i < 10)


def long_text(n: int) -> Statement:
    return Statement(f"SELECT length('{'x' * n}')", [(n,)])


def nested_conditions(n: int) -> Statement:
    return _sum_where(
        "CASE WHEN " * n + "id < 5" + " THEN id < 7 ELSE id < 3 END" * n, lambda i: i < 5
    )


def nested_defaults(n: int) -> Statement:
    return _sum_of("coalesce(1 + " * n + "id" + ", 0)" * n, lambda i: i + n)


def nested_rows(n: int) -> Statement:
    condition = "(" * n + "id < 5" + ", 1) IN ((true, 1), (false, 2))" * n
    return _sum_where(condition, lambda i: i < 5)


def keys_that_double(n: int) -> Statement:
    steps = _each("c{i} AS (SELECT id + id - id AS id FROM c{h} GROUP BY 1)", range(1, n + 1))
    sql = f"WITH c0 AS (SELECT id FROM t), {steps} SELECT sum(id) FROM c{n} WHERE id < 10"
    return Statement(sql, [(45,)])


@dataclass(frozen=True)
class Shape:
    build: Callable[[int], Statement]
    tested: int
    """A size that a debug build answers quickly."""
    largest: int
    """Just within the limits, or far beyond any use if there is none."""
    refused: int = 0
    limit: str = ""
    """Words of the refusal. There are none if a debug build takes long to come to it."""

    @property
    def name(self) -> str:
        return self.build.__name__.replace("_", " ")


_NESTED = "nested too deeply"
_CHAIN = "too long a chain"
_SIMPLIFY = "too large to simplify"
_JOINS = "more than 100 joins"
_PLAN = "too large to plan"
_COLUMNS = "more than 4096 columns"
_KEYS = "more than 1600"

SHAPES = (
    Shape(parentheses, 60, 60, 10_000, _NESTED),
    Shape(nested_calls, 58, 58, 10_000, _NESTED),
    Shape(nested_case, 58, 58, 1000, _NESTED),
    Shape(nested_nullif, 30, 58, 10_000, _NESTED),
    Shape(nested_in, 57, 57, 10_000, _NESTED),
    Shape(nested_between, 6, 11, 58, _SIMPLIFY),
    Shape(nested_defaults, 6, 12, 28, _SIMPLIFY),
    Shape(nested_conditions, 6, 11, 58, _SIMPLIFY),
    Shape(nested_rows, 4, 7, 28, "values of rows"),
    Shape(nested_subqueries, 28, 28, 10_000, _NESTED),
    Shape(nested_in_subqueries, 20, 20, 10_000, _NESTED),
    Shape(nested_correlated, 20, 20, 10_000, _NESTED),
    Shape(nested_scalar_correlated, 10, 28, 10_000, _NESTED),
    Shape(nested_structs, 20, 55, 10_000, _NESTED),
    Shape(nested_lists, 12, 28, 10_000, _NESTED),
    Shape(casts, 500, 500, 10_000, _CHAIN),
    Shape(additions, 100, 500, 100_000, _CHAIN),
    Shape(concatenations, 100, 500, 10_000, _CHAIN),
    Shape(or_of_equalities, 500, 500, 100_000, _CHAIN),
    Shape(or_of_pairs, 100, 500, 10_000, _CHAIN),
    Shape(or_of_likes, 100, 500, 10_000, _CHAIN),
    Shape(and_of_inequalities, 100, 500, 10_000, _CHAIN),
    Shape(and_of_alternatives, 100, 500, 10_000, _CHAIN),
    Shape(case_branches, 500, 3300, 10_000, _CHAIN),
    Shape(in_numbers, 10_000, 499_000, 1_000_000, "statement is too long"),
    Shape(in_texts, 1000, 499_000, 1_000_000),
    Shape(in_pairs, 200, 13_000, 20_000, "values of rows"),
    Shape(in_expressions, 200, 49_000, 100_000),
    Shape(in_parameters, 1000, 65_535, 70_000, "parameter"),
    Shape(parameter_rows, 50, 10_000, 1_000_000),
    Shape(array_items, 1000, 499_000, 1_000_000),
    Shape(arguments, 100, 3900, 100_000),
    Shape(values_rows, 1000, 124_000, 200_000),
    Shape(union_all, 100, 250, 100_000, _CHAIN),
    Shape(union, 30, 250, 100_000, _CHAIN),
    Shape(excepts, 20, 100, 250, _JOINS),
    Shape(joins, 30, 100, 1000, _JOINS),
    Shape(left_joins, 30, 100, 1000, _JOINS),
    Shape(full_joins, 20, 100, 1000, _JOINS),
    Shape(comma_joins, 30, 100, 400, _JOINS),
    Shape(scalar_subqueries, 50, 1600, 10_000),
    Shape(correlated_subqueries, 10, 100, 200, _JOINS),
    Shape(cte_chain, 30, 240, 10_000),
    Shape(ctes_that_double, 5, 9, 40, _PLAN),
    Shape(ctes_that_join_themselves, 4, 10, 40, _PLAN),
    Shape(columns_that_double, 30, 240, 10_000),
    Shape(keys_that_double, 30, 240, 10_000),
    Shape(structs_that_double, 6, 12, 40, "fields in one computed value"),
    Shape(stars_that_double, 6, 12, 40),
    Shape(views_that_double, 4, 8, 16),
    Shape(columns, 200, 4096, 10_000, _COLUMNS),
    Shape(columns_through_a_sort, 100, 4096, 10_000, _COLUMNS),
    Shape(aggregates, 100, 1600, 4000, _KEYS),
    Shape(group_keys, 100, 1600, 10_000, _KEYS),
    Shape(sort_keys, 100, 1599, 10_000, _KEYS),
    Shape(windows, 10, 100, 1000, _JOINS),
    Shape(cube, 8, 12, 40, "grouping sets"),
    Shape(regex_alternatives, 1000, 100_000),
    Shape(regex_repeats, 100, 1000),
    Shape(like_wildcards, 10_000, 100_000),
    Shape(long_text, 100_000, 8_000_000),
)
