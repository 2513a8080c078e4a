"""Which steps and expressions are sent to a live database. DuckDB says what the answers are."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from support import oracle
from support.common import unique
from support.databases import PostgresDatabase, SqliteDatabase
from support.pushdown import both_ways, fetched, sent

NAMES = ["goose", "Goose", "goose ", "swan", "gås", None]
BIRDS = pa.Table.from_pylist(
    [
        {
            "id": n,
            "mother": n // 4 if n % 5 else None,
            "ring": n * 1000,
            "name": NAMES[n % 6],
            "grams": n % 8 / 4,
            "price": Decimal(n * 35 - 500) / 100,
            "tame": [True, False, None][n % 3],
            "tag": bytes([n % 4, 255]),
            "born": date(2020, 1, 1) + timedelta(days=n),
            "woke": time(n % 24),
            "seen": datetime(2024, 1, 1) + timedelta(hours=n),
        }
        for n in range(1, 61)
    ],
    pa.schema(
        {
            "id": pa.int32(),
            "mother": pa.int32(),
            "ring": pa.int64(),
            "name": pa.string(),
            "grams": pa.float64(),
            "price": pa.decimal128(9, 2),
            "tame": pa.bool_(),
            "tag": pa.binary(),
            "born": pa.date32(),
            "woke": pa.time64("us"),
            "seen": pa.timestamp("us"),
        }
    ),
)

FILTERS_SENT = [
    *("id < 4", "id IN (1, 20, 77, 78, 79)", "id NOT BETWEEN 3 AND 58", "mother = id", "grams > 1"),
    *(
        "name = 'goose'",
        "name > 'goose'",
        "name IS DISTINCT FROM 'goose'",
        "tag < 'a'::BYTEA AND tame",
    ),
    *("born <= DATE '2020-01-05'", "woke = TIME '03:00:00'", "seen > TIMESTAMP '2024-01-03 10:00'"),
    *("mother IS NOT DISTINCT FROM 3", "mother IS NULL", "tame IS NOT TRUE", "tame IS FALSE"),
    *("NOT tame", "id < 3 OR (name IS NULL AND NOT (id < 50))", "coalesce(mother, 0) = 0"),
    *("CASE WHEN tame THEN id ELSE mother END = 3", "id / 7 = 2", "id % 7 = 2"),
]
# SQLite's integers all have 64 bits, and its decimals are doubles.
FILTERS_NOT_FOR_SQLITE = [
    *("name LIKE 'g_ose%'", "name NOT LIKE '%s'", "price > 15", "price * 2 - 1 > 30"),
    *("id + mother = 11", "id * mother < 9", "CAST(id AS DECIMAL(12, 2)) < price * 3"),
]
FILTERS_KEPT = [
    *("upper(name) = 'GOOSE'", "name LIKE name", "ring * ring < 9000000", "ring + id = 1001"),
    *("ring / id = mother", "CAST(id AS TEXT) LIKE '1%'", "grams + 1 > 2"),
]
STEPS_SENT = [
    ("LIMIT", "SELECT id FROM {t} WHERE id = 7 LIMIT 3"),
    ("ORDER BY.*LIMIT", "SELECT id, name FROM {t} WHERE tame ORDER BY name DESC, id LIMIT 3"),
    ("COUNT", "SELECT count(*) FROM {t}"),
    ("DISTINCT", "SELECT count(name), count(DISTINCT name), count(DISTINCT mother) FROM {t}"),
    ("MIN.*MAX", "SELECT min(name), max(born), min(woke), max(ring) FROM {t}"),
    ("(EXACT_)?SUM", "SELECT sum(id), sum(ring) FROM {t} WHERE id > 7"),
    ("(EXACT_)?SUM", "SELECT count(*), sum(id), min(name) FROM {t} WHERE id > 99"),
    ("GROUP BY", "SELECT name, tame, count(*) FROM {t} GROUP BY 1, 2 ORDER BY 1, 2"),
    ("GROUP BY", "SELECT mother FROM {t} GROUP BY 1 HAVING count(*) = 4 ORDER BY 1"),
    ("GROUP BY.*LIMIT", "SELECT name, sum(id) FROM {t} GROUP BY 1 ORDER BY 2 DESC LIMIT 2"),
    ("GROUP BY|DISTINCT", "SELECT DISTINCT name FROM {t} ORDER BY 1"),
    ("JOIN", "SELECT a.id, b.name FROM {t} a JOIN {t} b ON a.mother = b.id ORDER BY 1"),
    (
        "JOIN",
        """SELECT a.id, b.name FROM {t} a LEFT JOIN {t} b ON a.mother = b.id AND b.tame
           WHERE a.id < 20 ORDER BY 1""",
    ),
    (
        "JOIN",
        """SELECT a.id, b.id AS other FROM {t} a RIGHT JOIN {t} b ON a.mother = b.id
           ORDER BY 1, 2""",
    ),
    (
        "JOIN.*GROUP BY",
        """SELECT b.name, count(*) FROM {t} a JOIN {t} b ON a.mother = b.id
           GROUP BY 1 ORDER BY 1""",
    ),
    ("IN|EXISTS", "SELECT id FROM {t} WHERE id IN (SELECT mother FROM {t} WHERE tame) ORDER BY 1"),
    (
        "IN|EXISTS",
        "SELECT id FROM {t} a WHERE EXISTS (SELECT 1 FROM {t} b WHERE b.mother = a.id) ORDER BY 1",
    ),
    (
        "NOT EXISTS|JOIN",
        """SELECT id FROM {t} a WHERE NOT EXISTS (SELECT 1 FROM {t} b WHERE b.id = a.mother)
           ORDER BY 1""",
    ),
]
STEPS_KEPT = [
    ("LIMIT", "SELECT id FROM {t} WHERE upper(name) = 'SWAN' AND id > 54 LIMIT 1"),
    ("LIMIT", "SELECT id FROM {t} ORDER BY upper(name), id LIMIT 3"),
    ("COUNT", "SELECT count(*) FROM {t} WHERE upper(name) = 'GOOSE'"),
    ("GROUP BY|DISTINCT", "SELECT grams, count(*) FROM {t} GROUP BY 1 ORDER BY 1"),
    ("(EXACT_)?SUM", "SELECT sum(grams) FROM {t}"),
    ("MAX", "SELECT max(grams) FROM {t}"),
    ("MIN", "SELECT min(tame) FROM {t}"),
    ("MAX", "SELECT max(tag) FROM {t}"),
    ("AVG|SUM", "SELECT CAST(avg(ring) AS DOUBLE) FROM {t}"),
    ("JOIN", "SELECT count(*) FROM {t} a FULL JOIN {t} b ON a.mother = b.id"),
    ("JOIN", "SELECT count(*) FROM {t} a JOIN {t} b ON a.mother < b.id"),
]


@pytest.fixture(scope="module")
def remote(database):
    return database.write_table(unique("birds"), BIRDS, {"id": "INTEGER PRIMARY KEY"})


@pytest.fixture(scope="module")
def birds(database, remote):
    return database[remote]


@pytest.fixture
def db(module_db):
    """A test that failed may have left pushdown off."""
    module_db.count("SET pushdown = on")
    return module_db


def has(words, statements):
    return any(re.search(rf"\b({words})\b", sql, re.IGNORECASE) for sql in statements)


def filters_sent(db, table, filters):
    """Checks each answer, and gives the filters for which the database sent no other rows."""
    exact = []
    for where in filters:
        query = f"SELECT id FROM {{t}} WHERE {where} ORDER BY id"
        # DuckDB has another operator for dividing to an integer.
        expected = oracle.answer(BIRDS, query.replace(" / ", " // "))
        query = query.replace("{t}", table)
        assert db.records(query) == expected, query
        if fetched(db, query) == len(expected):
            exact.append(where)
    return exact


def test_only_the_columns_that_are_needed_are_asked_for(db, database, birds):
    (sql,) = sent(db, f"SELECT born FROM {birds} WHERE upper(name) = 'SWAN'")
    assert [name for name in BIRDS.column_names if database.quote(name) in sql] == ["name", "born"]


def test_with_pushdown_off_only_the_columns_are_sent(disk_db, birds):
    query = f"SELECT name, count(*) FROM {birds} WHERE id > 7 GROUP BY name ORDER BY 1 LIMIT 2"
    disk_db.run("SET pushdown = off")

    assert not has("WHERE|GROUP|ORDER|LIMIT|ring", sent(disk_db, query))
    assert fetched(disk_db, query) == BIRDS.num_rows


def test_filters_that_are_sent(db, birds):
    assert filters_sent(db, birds, FILTERS_SENT) == FILTERS_SENT


def test_filters_that_are_sent_to_all_but_sqlite(db, database, birds):
    expected = [] if isinstance(database, SqliteDatabase) else FILTERS_NOT_FOR_SQLITE
    assert filters_sent(db, birds, FILTERS_NOT_FOR_SQLITE) == expected


def test_filters_that_are_kept(db, birds):
    assert filters_sent(db, birds, FILTERS_KEPT) == []


@pytest.mark.parametrize(
    ("where", "implied"),
    [
        ("id <= 6 AND upper(name) = 'GOOSE'", 6),
        ("(id <= 6 AND upper(name) = 'GOOSE') OR (id > 58 AND length(name) = 5)", 8),
        ("NOT (id > 6 OR upper(name) = 'GOOSE')", 6),
        ("id <= 6 OR upper(name) = 'GOOSE'", 60),
        ("NOT (id > 6 AND upper(name) = 'GOOSE')", 60),
    ],
)
def test_what_a_filter_implies_is_sent(db, birds, where, implied):
    query = f"SELECT id FROM {{t}} WHERE {where} ORDER BY id"
    oracle.check(db, birds, BIRDS, query)
    assert fetched(db, query.replace("{t}", birds)) == implied


def test_parameters_act_as_constants(db, birds):
    query = f"SELECT id FROM {birds} WHERE name = ? AND id < ? ORDER BY id"
    assert db.rows(query, ["Goose", 10]) == [(1,), (7,)]


@pytest.mark.parametrize(("words", "query"), STEPS_SENT, ids=[words for words, _ in STEPS_SENT])
def test_a_step_that_is_sent(db, birds, words, query):
    oracle.check(db, birds, BIRDS, query)
    (sql,) = sent(db, query.replace("{t}", birds))
    assert has(words, [sql]), sql
    assert fetched(db, query.replace("{t}", birds)) == len(oracle.answer(BIRDS, query))


@pytest.mark.parametrize(("words", "query"), STEPS_KEPT, ids=[words for words, _ in STEPS_KEPT])
def test_a_step_that_is_kept(db, birds, words, query):
    oracle.check(db, birds, BIRDS, query, pushdown=["on"])
    statements = sent(db, query.replace("{t}", birds))
    assert statements
    assert not has(words, statements), statements


def test_an_offset_is_counted_once(db, birds):
    query = f"SELECT id FROM {birds} ORDER BY id LIMIT 2 OFFSET 3"
    assert both_ways(db, query) == [(4,), (5,)]
    assert fetched(db, query) <= 5


def test_sums_and_means_of_decimals_are_sent_to_all_but_sqlite(db, database, birds):
    query = f"SELECT sum(price), avg(price), avg(id) FROM {birds} WHERE id IN (1, 2, 4)"

    ((total, price, id_),) = both_ways(db, query)

    assert total == Decimal("-12.55")
    assert (float(price), float(id_)) == pytest.approx((-12.55 / 3, 7 / 3))
    assert fetched(db, query) == (3 if isinstance(database, SqliteDatabase) else 1)


def test_a_join_of_two_catalogs_is_kept(db, database, remote, birds):
    other = f"{database.create_catalog(db, pool_size=2)}=>{remote}"
    query = f"SELECT count(*) FROM {birds} a JOIN {other} b ON a.mother = b.id"

    assert both_ways(db, query) == [(45,)]
    assert len(sent(db, query)) == 2


def test_a_join_of_single_tables_is_sent_if_they_share_a_login(db, database, remote, remote_table):
    first, alike = remote_table(database, remote), remote_table(database, remote)
    unlike = remote_table(database, remote, pool_size="2")
    for second, scans in [(alike, 1), (unlike, 2)]:
        query = f"SELECT count(*) FROM {first} a JOIN {second} b ON a.mother = b.id"
        assert both_ways(db, query) == [(45,)]
        assert len(sent(db, query)) == scans


def test_only_postgresql_is_sent_a_large_join_with_no_index(db, database):
    table = database.create_table("n INT")
    database.run(f"INSERT INTO {table} SELECT n FROM {database.series(30_000)}")
    database.analyze(table)
    query = f"SELECT count(*) FROM {database[table]} a JOIN {database[table]} b USING (n)"
    assert len(sent(db, query)) == (1 if isinstance(database, PostgresDatabase) else 2)

    database.run(f"CREATE INDEX {unique('i')} ON {table} (n)")
    assert len(sent(db, query)) == 1
    assert db.value(query) == 30_000


def test_an_equality_of_text_can_use_the_columns_index(db, served):
    table, index = served.create_table("name VARCHAR(20), n INT"), unique("by_name")
    served.run(
        f"INSERT INTO {table} SELECT concat('bird ', n), n FROM {served.series(5000)}",
        f"CREATE INDEX {index} ON {table} (name)",
    )
    served.analyze(table)

    for where in ("name = 'bird 7'", "name IN ('bird 7', 'a', 'b', 'c', 'd')"):
        query = f"SELECT n FROM {served[table]} WHERE {where}"
        assert db.column(query) == [7]
        (sql,) = sent(db, query)
        assert index in str(served.rows(f"EXPLAIN {sql}")), sql


@pytest.mark.parametrize(
    ("declaration", "value", "constant"),
    [
        ("interval", "30 days", "INTERVAL '1 month'"),
        ("integer[]", "{1,2}", "ARRAY[1, 2]"),
        ("numeric(50, 0)", "7", "7"),
    ],
)
def test_some_types_are_sent_only_to_be_tested_for_null(db, pg, declaration, value, constant):
    other = "{3}" if declaration.endswith("[]") else "3"
    table = pg[pg.create_table(f"id INT, v {declaration}", enumerate([value, other, None]))]
    equal, null = (
        f"SELECT id FROM {table} WHERE v {test}" for test in (f"= {constant}", "IS NULL")
    )

    assert (both_ways(db, equal), both_ways(db, null)) == ([(0,)], [(2,)])
    assert fetched(db, equal) > 1
    assert fetched(db, null) == 1


@pytest.mark.parametrize(("declaration", "is_sent"), [("VARCHAR(1024)", True), ("TEXT", False)])
def test_mysql_sorts_and_groups_only_what_it_compares_whole(db, maria, declaration, is_sent):
    start = "🪿" * (1023 if is_sent else 5000)
    table = maria[
        maria.create_table(f"id INT, v {declaration}", enumerate(start + c for c in "cab"))
    ]
    top = f"SELECT id FROM {table} ORDER BY v LIMIT 2"
    groups = f"SELECT min(id) FROM {table} GROUP BY v ORDER BY 1"

    assert (both_ways(db, top), both_ways(db, groups)) == ([(1,), (2,)], [(0,), (1,), (2,)])
    assert (has("LIMIT", sent(db, top)), has("GROUP BY", sent(db, groups))) == (is_sent, is_sent)
