"""With any rule of the optimiser switched off, or none, random queries give DuckDB's rows.

The tables fill several batches and row groups, so that operators which adapt as they run do so.
"""

import random
import re
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from support import answers, duck
from support.common import unique
from support.plan import total

RULES = (
    "compact_text",
    "fast_kernels",
    "fused_filters",
    "join_order",
    "key_filters",
    "late_materialisation",
    "pre_aggregation",
    "runtime_filters",
)
SEEDS = range(4)
QUERIES_PER_SEED = 14
SIZES = {"big": 40_000, "mid": 3_000, "small": 200, "tiny": 7}
WORDS = ("", "a", "b", "ab", "aab", "é", "a\u00e9b", "goose", "twelve bytes", "a long name, a b")


def rows_of(rng, count):
    """`id`, `far`, `code` and `day` are unique. Each has a key that refers to it in any table."""

    def some(value):
        return [None if rng.random() < 0.1 else value() for _ in range(count)]

    def reference():
        return rng.randrange(rng.choice(list(SIZES.values())))

    spellings = {
        "id": (int, pa.int32()),
        "far": (lambda number: (number - 20) * 2**47, pa.int64()),
        "code": ("code {}".format, pa.string()),
        "day": (lambda number: date(1960, 1, 1) + timedelta(number), pa.date32()),
    }
    columns = {}
    for name, (spell, kind) in spellings.items():
        columns[name] = pa.array(map(spell, range(count)), kind)
        columns[f"{name}_key"] = pa.array(some(lambda spell=spell: spell(reference())), kind)
    return pa.table(
        {
            **columns,
            "run": pa.array([number // 2 for number in range(count)], pa.int64()),
            "few": pa.array(some(lambda: rng.randint(-2, 2)), pa.int16()),
            "flag": some(lambda: rng.choice(("", "y", "n", "é"))),
            "word": some(lambda: rng.choice(WORDS)),
            "price": pa.array(
                some(lambda: Decimal(rng.randint(-99_999, 99_999)) / 100), pa.decimal128(9, 2)
            ),
        }
    )


@pytest.fixture(scope="module")
def engines(tmp_path_factory, disk_skein):
    folder, schema = tmp_path_factory.mktemp("rules"), unique("rules")
    with disk_skein.connect() as db, duck.connect() as oracle:
        db.run(f"CREATE SCHEMA {schema}", f"SET search_path = {schema}")
        for table, count in SIZES.items():
            file = folder / f"{table}.parquet"
            parquet.write_table(rows_of(random.Random(count), count), file, row_group_size=17_000)
            db.run(f"CREATE EXTERNAL TABLE {schema}.{table} STORED AS PARQUET LOCATION '{file}'")
            oracle.read_parquet(str(file)).create(table)
        yield db, oracle
        db.run(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def db(engines):
    engines[0].run("SET disabled_rules = ''")
    return engines[0]


def condition(rng, alias):
    return rng.choice(
        (
            f"{alias}.id < {rng.choice((5, 150, 2500, 30_000))}",
            f"{alias}.few <> {rng.randint(-2, 2)}",
            f"{alias}.word {rng.choice(('', 'NOT '))}LIKE '%a%b%'",
            f"{alias}.price * (1 - {alias}.price) > -400000",
            f"({alias}.flag IS NULL OR {alias}.id_key > {alias}.id)",
            f"{alias}.day >= DATE '1960-01-03'",
        )
    )


def link(rng, new, scope):
    """It leads to a unique column, so that no join multiplies the rows."""
    key, other = rng.choice(("id", "id", "far", "code", "day")), rng.choice(scope)
    equal = f"{new}.{key} = {other}.{key}{rng.choice(('_key', '_key', ''))}"
    extras = (f"{new}.few = {other}.few", f"{new}.price <> {other}.price", condition(rng, new))
    return f"{equal} AND {rng.choice(extras)}" if rng.random() < 0.25 else equal


def query(rng):
    source, scope = f"{rng.choice(('big', 'big', 'mid'))} t0", ["t0"]
    for number in range(1, rng.choice((1, 2, 3, 4, 6, 13))):
        kind = rng.choice(("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"))
        table = rng.choice(list(SIZES)) if number < 4 else "mid"
        kind = kind if number < 4 else rng.choice(("JOIN", "LEFT JOIN", "LEFT JOIN"))
        source += f" {kind} {table} t{number} ON {link(rng, f't{number}', scope)}"
        scope.append(f"t{number}")
    conditions = [condition(rng, rng.choice(scope)) for _ in range(rng.randint(0, 2))]
    for _ in range(rng.choice((0, 0, 1, 2))):
        inner = f"SELECT 1 FROM {rng.choice(list(SIZES))} s WHERE {link(rng, 's', scope)}"
        conditions.append(f"{rng.choice(('', 'NOT '))}EXISTS ({inner})")

    names = rng.sample(("run", "few", "flag", "word", "far_key", "day_key"), rng.randint(1, 3))
    keys = ", ".join(f"{rng.choice(scope)}.{name}" for name in names)
    one, other = rng.choice(scope), rng.choice(scope)
    groups = f"""SELECT count(*) AS n, count({one}.id) FILTER (WHERE {one}.few > 0) AS m,
        sum({one}.price * (2.5 + {other}.price)) AS amount, max({other}.word) AS word
        FROM {source} WHERE {" AND ".join(conditions) or "true"} GROUP BY {keys}"""
    return f"SELECT n, word, count(*), sum(m), sum(amount) FROM ({groups}) g GROUP BY n, word"


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_are_those_of_duckdb(engines, seed):
    (db, oracle), rng, with_rows = engines, random.Random(seed), 0
    for number in range(QUERIES_PER_SEED):
        sql = query(rng)
        expected = oracle.sql(sql).to_arrow_table()
        with_rows += expected.num_rows > 0
        for disabled in ("", RULES[number % len(RULES)], "all"):
            db.run(f"SET disabled_rules = '{disabled}'")
            assert answers.difference(db.arrow(sql), expected) is None, f"{disabled}: {sql}"
    assert with_rows >= QUERIES_PER_SEED // 2


SIGNS = """SELECT b.flag, max(t.word) FROM big b JOIN tiny t ON b.id_key = t.id
    WHERE b.word LIKE '%a%b%' GROUP BY 1"""


@pytest.mark.parametrize(
    ("rule", "sign"),
    [
        ("compact_text", "CompactTextExec"),
        ("fast_kernels", "contains_in_order"),
        ("fused_filters", "SieveExec: contains"),
        ("join_order", r"on=\[\(id@0, id_key"),
        ("key_filters", "key_filters="),
        ("pre_aggregation", "PreAggregateExec"),
        ("runtime_filters", "runtime_filters="),
    ],
)
def test_a_rule_leaves_its_mark_only_while_it_is_on(db, rule, sign):
    assert re.search(sign, "\n".join(db.column(f"EXPLAIN {SIGNS}")))

    db.run(f"SET disabled_rules = '{rule}'")

    assert db.value("SHOW disabled_rules") == rule
    assert not re.search(sign, "\n".join(db.column(f"EXPLAIN {SIGNS}")))


def test_other_columns_are_decoded_only_for_the_rows_that_pass(db, tmp_path):
    def decoded(file):
        parquet.write_table(rows_of(random.Random(1), 20_000), file)
        sql = f"SELECT word, price, day FROM '{file}' WHERE id % 100 = 3"
        return total(db.column(f"EXPLAIN ANALYZE {sql}"), "values_decoded")

    assert decoded(tmp_path / "late.parquet") == 20_000 + 3 * 200

    db.run("SET disabled_rules = 'late_materialisation'")

    assert decoded(tmp_path / "early.parquet") == 4 * 20_000


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("values", [3, 300, 9_000])
def test_long_text_is_grouped_by_value_whatever_its_dictionary(
    db, tmp_path, values, use_dictionary
):
    rng, file = random.Random(values), tmp_path / "text.parquet"
    texts = [None, "", "short", *(f"a long name, number {number}" for number in range(values))]
    rows = [(rng.choice(texts), rng.choice(texts[:5]), rng.randrange(2)) for _ in range(40_000)]
    table = pa.table(list(zip(*rows, strict=True)), names=["one", "other", "number"])
    parquet.write_table(table, file, row_group_size=9_000, use_dictionary=use_dictionary)

    found = db.rows(f"SELECT one, other, number, count(*) FROM '{file}' GROUP BY 1, 2, 3")

    assert Counter(found) == Counter((*key, count) for key, count in Counter(rows).items())


def test_an_unknown_rule_is_refused_by_name(db):
    failure = db.failure("SET disabled_rules = 'key_filters, join_ordre'")

    assert 'Rule "join_ordre" does not exist' in failure.message
    assert "join_order" in failure.message
    assert db.value("SHOW disabled_rules") == ""


def test_tables_named_in_a_bad_order_are_not_joined_in_it(db):
    sql = """SELECT count(*) FROM big a, big b, tiny t
        WHERE a.few = b.few AND a.id = t.id AND b.id = t.id_key"""

    joins = [line for line in db.column(f"EXPLAIN ANALYZE {sql}") if "JoinExec" in line]

    assert len(joins) == 2
    assert total(joins, "output_rows") <= 2 * SIZES["tiny"]


@pytest.mark.parametrize("key", ["id", "far", "code", "day"])
def test_a_subquery_is_aggregated_only_for_the_keys_in_use(db, key):
    sql = f"""SELECT count(*) FROM small s WHERE s.id % 2 = 0
        AND s.price < (SELECT max(price) FROM big b WHERE b.{key} = s.{key})"""

    plan = db.column(f"EXPLAIN ANALYZE {sql}")

    grouping = [line for line in plan if "PreAggregateExec" in line]
    # A Bloom filter lets a few others through.
    assert SIZES["small"] // 2 <= total(grouping, "output_rows") <= SIZES["big"] // 20


def test_a_condition_that_fails_only_for_rows_that_are_dropped_is_no_error(db):
    sql = "SELECT count(*) FROM big WHERE id = 39999 AND 7 / (id - 9000) = 0"

    assert db.value(sql) == 1


def test_decimals_too_long_for_64_bits_are_still_exact(db, name):
    values = [Decimal(2**63 - 1), Decimal(-(2**63)), Decimal(2**63), Decimal(-(2**63) - 1)]
    db.run(f"CREATE TABLE {name} (v DECIMAL(19, 0))")
    for value in values:
        db.run(f"INSERT INTO {name} VALUES ({value})")

    found = db.rows(f"SELECT v, v * v, v - 0.001, 0.5 + v FROM {name}")

    assert {v: (int(square), less, more) for v, square, less, more in found} == {
        v: (int(v) ** 2, v - Decimal("0.001"), v + Decimal("0.5")) for v in values
    }


def test_a_key_filter_lets_no_row_past_an_anti_join(db):
    sql = """SELECT sum(quotient) FROM (VALUES (30), (31)) w(v) JOIN (
        SELECT id, 60 / id AS quotient FROM (SELECT id FROM mid LIMIT 5000) m
        WHERE NOT EXISTS (SELECT 1 FROM tiny t WHERE t.id = m.id)) q ON q.id = v"""

    assert db.value(sql) == 60 // 30 + 60 // 31
