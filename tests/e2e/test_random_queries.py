"""Random joins and subqueries give the rows that SQLite gives, with pushdown on and off.

Every table has the same column names, and several files with different bounds, so a filter that
reaches the wrong scan or column loses rows. In Skein the struct `n` holds the same values again.
"""

import itertools
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from support.common import unique

SEEDS = range(3)
QUERIES_PER_SEED = 40

TABLES = ("r", "s", "t")
COLUMNS = ("id", "k", "v")
JOINS = ("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")


def create_tables(rng, db, oracle):
    """One INSERT, and so one file, for each of a few narrow ranges of values."""

    def value(low):
        return "NULL" if rng.random() < 0.2 else str(rng.randint(low, low + 2))

    for table in TABLES:
        db.run(f"CREATE TABLE {table} (id INT, k INT, v BIGINT, n STRUCT<id INT, k INT, v BIGINT>)")
        oracle.execute(f"CREATE TABLE {table} (id INT, k INT, v BIGINT)")
        for _ in range(3):
            lows = [rng.randint(0, 5) for _ in COLUMNS]
            rows = [tuple(map(value, lows)) for _ in range(rng.randint(1, 3))]
            nested = (f"({i}, {k}, {v}, {{id: {i}, k: {k}, v: {v}}})" for i, k, v in rows)
            db.run(f"INSERT INTO {table} VALUES {', '.join(nested)}")
            for row in rows:
                oracle.execute(f"INSERT INTO {table} VALUES ({', '.join(row)})")


class Queries:
    """Writes queries that mean the same in both dialects. `scope` lists the aliases in sight."""

    def __init__(self, rng):
        self.rng = rng
        self.aliases = (f"a{number}" for number in itertools.count())
        self.with_struct = set()

    def either(self, *makers):
        return self.rng.choice(makers)()

    def column(self, scope):
        alias = self.rng.choice(scope)
        struct = ".n" if alias in self.with_struct and self.rng.random() < 0.25 else ""
        return f"{alias}{struct}.{self.rng.choice(COLUMNS)}"

    def operator(self):
        return self.rng.choice(("=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"))

    def link(self, inner, outer):
        return f"({self.column(inner)} {self.operator()} {self.column(outer)})"

    def item(self):
        table, alias = self.rng.choice(TABLES), next(self.aliases)
        source = self.rng.choice(
            (
                *[table] * 6,
                f"(SELECT k AS id, v AS k, id AS v FROM {table})",
                f"(SELECT k, max(id) AS id, count(v) AS v FROM {table} GROUP BY k)",
                f"(SELECT * FROM {table} ORDER BY k NULLS LAST, v NULLS LAST, "
                "id NULLS LAST LIMIT 4)",
                f"(SELECT id, k, v FROM {table} "
                f"UNION ALL SELECT v, id, k FROM {self.rng.choice(TABLES)})",
            )
        )
        if source == table:
            self.with_struct.add(alias)
        return f"{source} {alias}", alias

    def joins(self, count):
        sql, alias = self.item()
        scope = [alias]
        for _ in range(count):
            item, alias = self.item()
            links = (self.link([alias], scope) for _ in range(self.rng.choice((1, 1, 2))))
            sql += f" {self.rng.choice(JOINS)} {item} ON {' AND '.join(links)}"
            scope.append(alias)
        return sql, scope

    def subquery(self, outer, depth, scalar=False):
        tables, scope = self.joins(self.rng.choice((0, 0, 0, 1)))
        conditions = [self.link(scope, outer) for _ in range(self.rng.choice((0, 1, 1, 1, 2)))]
        if self.rng.random() < 0.4:
            conditions.append(self.condition(scope + outer, depth - 1))
        rest = f"FROM {tables} WHERE {' AND '.join(conditions) or 'true'}"
        value, key = self.column(scope), self.column(scope)
        single = (
            f"count(*) {rest}",
            f"max({value}) {rest}",
            f"count({value}) + {self.column(outer)} {rest}",
            f"count(*) {rest} HAVING count(*) < 2",
            f"{value} {rest} ORDER BY {key} DESC NULLS LAST, 1 NULLS LAST LIMIT 1",
            f"{value} {rest} ORDER BY 1 NULLS LAST LIMIT 1 OFFSET 1",
        )
        several = (
            *[f"{value} {rest}"] * 5,
            f"DISTINCT {value} {rest}",
            f"min({value}) {rest} GROUP BY {key}",
            f"rank() OVER (ORDER BY {key} NULLS LAST) {rest}",
            f"{value} {rest} UNION SELECT {self.column(outer)}",
            f"{value} {rest} EXCEPT SELECT {self.column(outer)}",
        )
        return f"(SELECT {self.rng.choice(single if scalar else single + several)})"

    def condition(self, scope, depth):
        negation = self.rng.choice(("", "NOT "))
        plain = (
            lambda: f"({self.column(scope)} {self.operator()} {self.rng.randint(0, 7)})",
            lambda: f"({self.column(scope)} IS {negation}NULL)",
            lambda: self.link(scope, scope),
        )
        nested = (
            lambda: f"({negation}EXISTS {self.subquery(scope, depth)})",
            lambda: f"({self.column(scope)} {negation}IN {self.subquery(scope, depth)})",
            lambda: (
                f"({self.column(scope)} {self.operator()} "
                f"{self.subquery(scope, depth, scalar=True)})"
            ),
            lambda: f"({negation}({self.condition(scope, depth)} OR {self.condition(scope, 0)}))",
            lambda: f"({self.condition(scope, depth)} AND {self.condition(scope, 0)})",
        )
        return self.either(*plain, *(nested if depth > 0 else ()))

    def query(self):
        tables, scope = self.joins(self.rng.randint(0, 2))
        first, second = self.column(scope), self.column(scope)
        third = self.either(
            lambda: self.column(scope),
            lambda: self.column(scope),
            lambda: self.subquery(scope, 1, scalar=True),
            lambda: self.condition(scope, 1),
        )
        rest = (
            f"FROM {tables} WHERE {self.condition(scope, 2) if self.rng.random() < 0.8 else 'true'}"
        )
        keys = (
            f"{key} {self.rng.choice(('ASC NULLS LAST', 'DESC NULLS FIRST'))}" for key in (1, 2, 3)
        )
        return self.rng.choice(
            (
                *[f"SELECT {first}, {second}, {third} {rest}"] * 2,
                *[f"SELECT {first}, {second}, {third} {rest} ORDER BY {', '.join(keys)} LIMIT 3"]
                * 2,
                f"SELECT {first}, count(*), min({second}) {rest} GROUP BY 1",
                f"SELECT max({first}) {rest}",
                f"SELECT min({first}), max({second} + 1) {rest}",
            )
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_are_those_of_sqlite(db, seed):
    rng, schema = random.Random(seed), unique("random")
    db.run(f"CREATE SCHEMA {schema}", f"SET search_path = {schema}")
    check_queries(rng, db)


def test_so_are_those_of_a_cluster(cluster, cluster_db, s3):
    lake, tasks = unique("lake"), cluster.total("worker_tasks")
    cluster_db.run(
        s3.storage_sql(lake),
        f"CREATE ICEBERG CATALOG {lake} STORAGE {lake} WITH (uri = 'local:', writable = 'true')",
        f"CREATE NAMESPACE {lake}=>random",
        f"USE {lake}.random",
    )

    check_queries(random.Random("cluster 0"), cluster_db)

    assert cluster.total("worker_tasks") > tasks + QUERIES_PER_SEED


def check_queries(rng, db):
    with closing(sqlite3.connect(":memory:")) as oracle:
        create_tables(rng, db, oracle)
        queries = Queries(rng)
        for sql in (queries.query() for _ in range(QUERIES_PER_SEED)):
            expected = Counter(oracle.execute(sql.replace(".n.", ".")))
            for pushdown, disabled in (("on", ""), ("off", "all")):
                db.run(f"SET pushdown = {pushdown}", f"SET disabled_rules = '{disabled}'")
                assert Counter(db.rows(sql)) == expected, f"pushdown = {pushdown}: {sql}"
