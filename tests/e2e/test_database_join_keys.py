"""A few rows from elsewhere, joined to a large live table, fetch only their matches."""

import re

import pyarrow as pa
import pytest

from support.common import unique
from support.kafka import as_json
from support.pushdown import both_ways, column_both_ways, counted, fetched

ROWS = 40_000


@pytest.fixture(scope="module")
def large(database):
    """Each `id` has its digits as `code`, after a `k`."""
    table = database.create_table("id INTEGER PRIMARY KEY, code VARCHAR(9)")
    database.insert(table, ((n, f"k{n}") for n in range(1, ROWS + 1)))
    database.analyze(table)
    return database[table]


@pytest.fixture
def native(module_db):
    """Creates a native table whose one column is `k`."""

    def create(keys, kind=None):
        name = unique("keys")
        module_db.ingest(name, pa.table({"k": pa.array(keys, kind)}))
        return name

    return create


def estimate(db, table):
    plan = "\n".join(db.column(f"EXPLAIN SELECT * FROM {table}"))
    (rows,) = re.findall(r"\bestimated_rows=(\d+)", plan)
    return int(rows)


def test_the_estimate_comes_from_the_databases_statistics(module_db, large):
    # InnoDB counts a sample of its pages.
    assert estimate(module_db, large) == pytest.approx(ROWS, rel=0.3)


def test_without_statistics_sqlites_estimate_is_the_greatest_rowid(module_db, lite):
    table = lite.create_table("id INTEGER PRIMARY KEY", [(1,), (5000,)])
    assert estimate(module_db, lite[table]) == 5000
    lite.analyze(table)
    assert estimate(module_db, lite[table]) == 2


@pytest.mark.parametrize(
    "query",
    [
        "SELECT code FROM {few} JOIN {large} ON k = id",
        "SELECT code FROM {large} JOIN {few} ON k = id",
        "SELECT code FROM {large} WHERE id IN (SELECT k FROM {few})",
        "SELECT min(code) FROM {few} LEFT JOIN {large} ON k = id GROUP BY id HAVING id > 0",
    ],
    ids=["few first", "large first", "in", "left join"],
)
def test_keys_from_a_native_table(module_db, large, native, query):
    query = query.format(few=native([1, 20_000, ROWS, None]), large=large) + " ORDER BY 1"

    assert column_both_ways(module_db, query) == ["k1", "k20000", f"k{ROWS}"]
    assert (fetched(module_db, query), counted(module_db, query, "join_keys")) == (3, 3)


@pytest.mark.usefixtures("reader")
def test_keys_from_a_topic(module_db, kafka, topic, large, name):
    topic.send(as_json({"k": 1}, {"k": ROWS}, {"k": ROWS}, {"k": ROWS + 1}, {}))
    module_db.run(
        kafka.catalog_sql(name),
        f"""CREATE TABLE {name}=>few (k BIGINT)
            WITH (topic = '{topic.name}', value_decode_mode = 'json')""",
    )
    query = f"SELECT code FROM {large} JOIN {name}=>few ON k = id ORDER BY 1"

    assert column_both_ways(module_db, query) == ["k1", f"k{ROWS}", f"k{ROWS}"]
    assert (fetched(module_db, query), counted(module_db, query, "join_keys")) == (2, 3)
    module_db.run(f"DROP TABLE {name}=>few", f"DROP KAFKA CATALOG {name}")


def test_keys_from_another_database(module_db, large, lite):
    with lite.another() as other:
        few = other.register(module_db)[other.create_table("k INTEGER", [(1,), (ROWS,)])]
        query = f"SELECT code FROM {large} JOIN {few} ON k = id ORDER BY 1"

        assert column_both_ways(module_db, query) == ["k1", f"k{ROWS}"]
        assert fetched(module_db, query) == 4


def test_text_keys_match_by_their_bytes(module_db, large, native):
    few = native(["k1", "K2", "k3 ", "k9", "k4' OR ''='", "k5\\", "k%", "k6\0"])
    query = f"SELECT id FROM {large} JOIN {few} ON k = code ORDER BY 1"

    assert column_both_ways(module_db, query) == [1, 9]
    assert fetched(module_db, query) <= 8


def test_keys_that_the_column_cannot_hold_match_nothing(module_db, large, native):
    query = f"SELECT id FROM {large} JOIN {native([7, 2**32 + 8, -(2**63)])} ON k = id"
    assert both_ways(module_db, query) == [(7,)]


def test_no_keys_fetch_no_rows(module_db, large, native):
    query = f"SELECT code FROM {large} JOIN {native([None], pa.int64())} ON k = id"
    assert both_ways(module_db, query) == []
    assert fetched(module_db, query) == 0


@pytest.mark.parametrize(("count", "expected"), [(10_000, 10_000), (10_001, 20_001)])
def test_beyond_ten_thousand_keys_their_range_is_sent(module_db, large, native, count, expected):
    odd = native(range(1, 2 * count, 2))
    query = f"SELECT count(*), max(code) FROM {large} JOIN {odd} ON k = id"

    assert module_db.rows(query) == [(count, "k9999")]
    # EXPLAIN ANALYZE rounds a large count.
    assert fetched(module_db, query) == pytest.approx(expected, abs=10)


def test_rows_with_no_match_are_fetched_where_they_count(module_db, large, native):
    few = native([1, 2])
    for rest, expected in [
        (f"LEFT JOIN {few} ON k = id", ROWS),
        (f"FULL JOIN {few} ON k = id", ROWS),
        (f"WHERE id NOT IN (SELECT k FROM {few})", ROWS - 2),
        (f"WHERE NOT EXISTS (SELECT 1 FROM {few} WHERE k = id)", ROWS - 2),
    ]:
        assert module_db.value(f"SELECT count(*) FROM {large} {rest}") == expected, rest


def test_keys_do_not_reach_below_a_limit(module_db, large, native):
    first = f"(SELECT id FROM {large} ORDER BY id LIMIT 100) first"
    assert both_ways(module_db, f"SELECT id FROM {first} JOIN {native([7, 700])} ON k = id") == [
        (7,)
    ]


def test_with_pushdown_off_no_keys_are_sent(disk_db, large, native):
    query = f"SELECT code FROM {large} JOIN {native([1])} ON k = id"
    disk_db.run("SET pushdown = off")
    assert fetched(disk_db, query) == ROWS
