"""Where a live database's own rules differ from Skein's, the answer is Skein's."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.common import unique
from support.databases import literal, quoted
from support.pushdown import both_ways, column_both_ways, fetched

AWKWARD = [
    "it's",
    'say "honk"',
    "`",
    "\\",
    "\\'",
    "a\\nb",
    "a\nb",
    "50%",
    "5_",
    "?",
    "$1",
    "--",
    "",
]


@pytest.fixture(scope="module")
def case_blind(database):
    if database.kind == "POSTGRES":
        name = unique("blind")
        settings = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        database.run(f"CREATE COLLATION {name} ({settings})")
        return f"TEXT COLLATE {name}"
    return {"MYSQL": "VARCHAR(9)", "SQLITE": "TEXT COLLATE NOCASE"}[database.kind]


@pytest.fixture
def ask(module_db):
    """Makes a table of `id` and `v`, and returns what answers a query of one column over it."""

    def over(database, declaration, *values):
        table = database[database.create_table(f"id INT, v {declaration}", enumerate(values))]
        return lambda query: module_db.column(query.replace("{t}", table))

    return over


def ids(answer, where):
    return answer(f"SELECT id FROM {{t}} WHERE {where} ORDER BY id")


def assert_told_apart(answer, low, high):
    """The table holds `low`, `high` and `low`, which the database takes to be the same."""
    assert ids(answer, f"v = '{low}'") == [0, 2]
    assert ids(answer, f"v = '{high}'") == [1]
    assert ids(answer, f"v <> '{low}'") == [1]
    assert ids(answer, f"v > '{low}'") == [1]
    assert ids(answer, f"v LIKE '{low}'") == [0, 2]
    assert ids(answer, f"v IN ('{high}', 'w', 'x', 'y', 'z')") == [1]
    assert ids(answer, f"v NOT IN ('{high}', 'w', 'x', 'y', 'z')") == [0, 2]
    assert ids(answer, f"v IS DISTINCT FROM '{high}'") == [0, 2]
    assert ids(answer, f"CASE v WHEN '{high}' THEN true ELSE false END") == [1]
    assert ids(answer, "v IN (SELECT v FROM {t} WHERE id = 1)") == [1]
    assert answer("SELECT count(*) FROM {t} GROUP BY v ORDER BY v") == [2, 1]
    assert answer("SELECT DISTINCT v FROM {t} ORDER BY v") == [low, high]
    assert answer("SELECT count(DISTINCT v) FROM {t}") == [2]
    assert answer("SELECT max(v) FROM {t}") == [high]
    assert answer("SELECT id FROM {t} ORDER BY v DESC, id DESC LIMIT 1") == [1]
    assert answer("SELECT count(*) FROM {t} a JOIN {t} b USING (v)") == [5]


def test_case_counts_under_a_collation_that_ignores_it(database, ask, case_blind):
    assert_told_apart(ask(database, case_blind, "A", "a", "A"), "A", "a")


def test_trailing_spaces_count(database, ask):
    declaration = "TEXT COLLATE RTRIM" if database.kind == "SQLITE" else "VARCHAR(9)"
    assert_told_apart(ask(database, declaration, "a", "a ", "a"), "a", "a ")


def test_accents_count(maria, ask):
    assert_told_apart(ask(maria, "VARCHAR(9)", "a", "å", "a"), "a", "å")


def test_citext_is_text(pg, ask):
    pg.run("CREATE EXTENSION citext")
    assert_told_apart(ask(pg, "citext", "A", "a", "A"), "A", "a")


def test_the_padding_of_a_char_is_gone_before_it_is_compared(served, ask):
    answer = ask(served, "CHAR(3)", "a", "a\t")

    assert ids(answer, "v = 'a'") == ids(answer, "v LIKE '%a'") == [0]
    assert ids(answer, "v = 'a '") == ids(answer, "v LIKE 'a %'") == []
    assert answer("SELECT v FROM {t} ORDER BY v LIMIT 1") == ["a"]


def test_capitals_sort_before_small_letters(module_db, served):
    remote = served.create_table("v VARCHAR(9)", [("a",), ("B",), ("é",), ("z",)])
    assert served.column(f"SELECT v FROM {remote} ORDER BY v") == ["a", "B", "é", "z"]
    table = served[remote]
    top = f"SELECT v FROM {table} ORDER BY v LIMIT 3"

    assert column_both_ways(module_db, top) == ["B", "a", "z"]
    assert fetched(module_db, top) == 3
    assert column_both_ways(module_db, f"SELECT v FROM {table} WHERE v < 'a'") == ["B"]
    assert both_ways(module_db, f"SELECT min(v), max(v) FROM {table}") == [("B", "é")]


def test_an_enum_sorts_by_its_letters(served, ask):
    declaration = "ENUM ('sad', 'glad')"
    if served.kind == "POSTGRES":
        served.run(f"CREATE TYPE mood AS {declaration}")
        declaration = "mood"
    answer = ask(served, declaration, "sad", "glad")

    assert answer("SELECT v FROM {t} ORDER BY v LIMIT 1") == ["glad"]
    assert ids(answer, "v > 'h'") == [0]
    assert ids(answer, "v = 'no such mood'") == ids(answer, "v = '1'") == []


def test_a_uuid_compares_as_its_text(served, ask):
    low, high = "00000002-0000-1000-8000-00000000000b", "00000003-0000-1000-8000-00000000000a"
    answer = ask(served, "UUID", low, high)

    assert answer("SELECT v FROM {t} ORDER BY v LIMIT 1") == [low]
    assert ids(answer, f"v = '{high}'") == [1]
    assert ids(answer, "v LIKE '%b'") == [0]


def test_text_in_another_encoding_compares_as_utf8(module_db, pg, maria, lite, ask):
    with (
        pg.another("ENCODING 'WIN1252' LOCALE 'C'") as windows,
        lite.another("UTF-16le") as wide,
    ):
        for database, declaration in [
            (windows.register(module_db), "TEXT"),
            (maria, "VARCHAR(9) CHARACTER SET latin1"),
            (wide.register(module_db), "TEXT"),
        ]:
            answer = ask(database, declaration, "€", "é", "?")
            assert answer("SELECT v FROM {t} ORDER BY v LIMIT 3") == ["?", "é", "€"]
            assert ids(answer, "v = 'é'") == [1]
            # Two of the encodings lack this character.
            assert ids(answer, "v = '鵞'") == []
            assert ids(answer, "v < '鵞'") == [0, 1, 2]


def test_a_constant_that_mysqls_three_byte_utf8_lacks(maria, ask):
    answer = ask(maria, "VARCHAR(9) CHARACTER SET utf8mb3", "a", "?")
    assert ids(answer, "v = '🪿'") == []
    assert ids(answer, "v IN ('a', '🪿', 'x', 'y', 'z')") == [0]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("v", [1, 2]),
        ("v DESC", [None, 2]),
        ("v NULLS FIRST", [None, 1]),
        ("v DESC NULLS LAST", [2, 1]),
    ],
)
def test_nulls_are_greatest_in_a_top_n(module_db, database, order, expected):
    table = database[database.create_table("v INT", [(2,), (None,), (1,)])]
    query = f"SELECT v FROM {table} ORDER BY {order} LIMIT 2"

    assert column_both_ways(module_db, query) == expected
    assert fetched(module_db, query) == 2


def test_a_null_in_a_list_leaves_not_in_unknown(database, ask):
    answer = ask(database, "INT", 1, None)
    assert ids(answer, "id NOT IN (SELECT v FROM {t})") == []
    assert ids(answer, "id NOT IN (SELECT v FROM {t} WHERE v > 0)") == [0]


def test_integers_divide_to_integers(database, ask):
    answer = ask(database, "INT", 7, -7, 6, 1)

    assert ids(answer, "v / 2 = 3") == [0, 2]
    assert ids(answer, "v / 2 = -3") == ids(answer, "v % 2 = -1") == [1]
    assert answer("SELECT v / 2 FROM {t} GROUP BY 1 ORDER BY 1") == [-3, 0, 3]
    assert answer("SELECT sum(v / -2) FROM {t}") == [-3]


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("SELECT id FROM {} WHERE 1 / id = 1", "zero"),
        ("SELECT count(v / 0) FROM {}", "zero"),
        ("SELECT id FROM {} WHERE v + 1 > 0", "overflow|out of range"),
        ("SELECT max(v + 1) FROM {}", "overflow|out of range"),
        ("SELECT sum(v) FROM {}", "overflow|out of range"),
    ],
)
def test_what_is_an_error_in_skein_is_not_null_or_a_float(module_db, database, query, word):
    table = database[database.create_table("id INT, v BIGINT", enumerate([2**63 - 1, 1]))]
    failure = module_db.failure(query.format(table))
    assert any(each in failure.message.lower() for each in word.split("|")), failure


def test_small_integers_are_added_as_large_ones(served, ask):
    answer = ask(served, "SMALLINT", 32767)
    assert ids(answer, "v * v * 4 > 0") == [0]
    assert answer("SELECT sum(v + v) FROM {t}") == [65534]


def test_mysqls_unsigned_integers_can_go_below_zero(maria, ask):
    assert ids(ask(maria, "INT UNSIGNED", 1, 9), "v - 5 < 0") == [0]
    answer = ask(maria, "BIGINT UNSIGNED", 2**64 - 1, 2**64 - 2)
    assert ids(answer, "v = 18446744073709551615") == [0]
    assert answer("SELECT min(v) FROM {t}") == [2**64 - 2]


def test_every_true_of_mysqls_is_the_same_true(maria, ask):
    answer = ask(maria, "BOOLEAN", 1, 2, 0)
    assert ids(answer, "v = true") == [0, 1]
    assert answer("SELECT count(*) FROM {t} GROUP BY v ORDER BY v") == [1, 2]


def test_a_single_precision_float_is_compared_as_it_reads(served, ask):
    answer = ask(served, served.types[pa.float32()], 0.1)
    (value,) = answer("SELECT v FROM {t}")

    assert value == pytest.approx(0.1)
    assert ids(answer, f"v = {value!r}e0") == [0]
    assert ids(answer, "v = 0.1e0") == ([0] if value == 0.1 else [])


def test_the_servers_time_zone_changes_nothing(request, module_db, served, ask):
    late = datetime(2024, 7, 1, 23, 30, tzinfo=UTC)
    instants = ask(served, served.types[pa.timestamp("us", "UTC")], late)
    clocks = ask(served, served.types[pa.timestamp("us")], late.replace(tzinfo=None))

    assert instants("SELECT v FROM {t}") == instants("SELECT max(v) FROM {t}") == [late]
    assert clocks("SELECT v FROM {t}") == [late.replace(tzinfo=None)]
    for answer in (instants, clocks):
        assert ids(answer, "v = TIMESTAMPTZ '2024-07-02 01:30:00+02:00'") == [0]
        assert ids(answer, "v = TIMESTAMP '2024-07-01 23:30:00'") == [0]
        assert ids(answer, "v < DATE '2024-07-02'") == [0]
        assert ids(answer, "v BETWEEN DATE '1900-01-01' AND DATE '2100-01-01'") == [0]

    request.addfinalizer(lambda: module_db.run("RESET timezone"))
    module_db.run("SET timezone = 'Asia/Tokyo'")
    assert ids(instants, "v = TIMESTAMP '2024-07-02 08:30:00'") == [0]
    assert ids(clocks, "v = TIMESTAMPTZ '2024-07-01 14:30:00+00:00'") == [0]
    assert instants("SELECT DISTINCT CAST(v AS DATE) FROM {t}") == [date(2024, 7, 2)]


def test_numerics_of_several_scales_share_a_column(database, ask):
    numbers = [Decimal(20), Decimal("17.685"), Decimal("15.334")]
    answer = ask(database, "DECIMAL(9, 3)" if database.kind == "MYSQL" else "NUMERIC", *numbers)

    assert answer("SELECT v FROM {t} ORDER BY id") == numbers
    assert answer("SELECT v FROM {t} ORDER BY v LIMIT 1") == [min(numbers)]
    assert answer("SELECT sum(v) FROM {t}") == [Decimal("53.019")]
    assert ids(answer, "v = 17.685") == [1]
    assert ids(answer, "v > 17.6849") == [0, 1]


def test_quotes_backslashes_and_percent_signs_in_values(module_db, database):
    table = database[database.create_table("id INT, v VARCHAR(20)", enumerate(AWKWARD))]

    def matching(where):
        return column_both_ways(module_db, f"SELECT v FROM {table} WHERE {where} ORDER BY id")

    assert matching(f"v IN ({', '.join(map(literal, AWKWARD))})") == AWKWARD
    for value in AWKWARD:
        assert module_db.column(f"SELECT v FROM {table} WHERE v = {literal(value)}") == [value]
    assert matching("v = 'a' || chr(0)") == []
    assert matching(r"v LIKE '%\%'") == ["50%"]
    assert matching(r"v LIKE '5\_'") == ["5_"]
    assert matching(r"v LIKE '%\\%'") == ["\\", "\\'", "a\\nb"]
    assert matching("v LIKE '%''%'") == ["it's", "\\'"]
    assert matching("v LIKE 'a_b'") == ["a\nb"]


def test_an_underscore_in_a_pattern_is_one_character(database, ask):
    assert ids(ask(database, "VARCHAR(9)", "å", "🪿", "ab"), "v LIKE '_'") == [0, 1]


def test_quotes_backslashes_and_percent_signs_in_names(module_db, database):
    name = 'it\'s "50%" `a\\b` ?$1'
    table = database[database.write_table(name, pa.table({name: [1, 1, 2]}))]
    column = quoted(name)
    query = f"""SELECT a.{column}, count(*) AS "'; --" FROM {table} a
                JOIN {table} b USING ({column})
                WHERE a.{column} > 0 GROUP BY 1 ORDER BY 2 DESC LIMIT 1"""

    assert both_ways(module_db, query) == [(1, 4)]
    assert fetched(module_db, query) == 1


def test_postgresqls_old_way_with_backslashes_changes_nothing(module_db, pg, ask):
    with pg.another() as other:
        other.run(f"ALTER DATABASE {other.name} SET standard_conforming_strings = off")
        answer = ask(other.register(module_db), "TEXT", "a\\nb", "a\nb", "\\")
        assert (ids(answer, "v = 'a\\nb'"), ids(answer, "v = '\\'")) == ([0], [2])


@pytest.mark.parametrize("digits", [6, 9])
def test_a_timestamp_constant_keeps_its_unit(module_db, database, digits):
    table = database[database.create_table("id INT", [(1,), (2,)])]
    moment = f"'2020-01-01 00:00:00'::TIMESTAMP({digits})"
    query = f"SELECT CASE WHEN id > 1 THEN {moment} END, count(*), {moment} FROM {table} GROUP BY 1"

    first = datetime(2020, 1, 1)
    assert both_ways(module_db, f"{query} ORDER BY 1") == [(first, 1, first), (None, 1, first)]


def test_a_column_called_true_is_not_taken_for_the_word(module_db, lite):
    table = lite[lite.create_table('id INT, ok BOOLEAN, "true" INT', [(1, 1, 0), (2, 0, 0)])]

    assert column_both_ways(module_db, f"SELECT id FROM {table} WHERE ok IS TRUE") == [1]


def test_a_not_null_that_is_not_valid_is_not_trusted(module_db, pg):
    table = pg.create_table("id INT, v INT", [(1, None), (2, 5)])
    pg.run(f"ALTER TABLE {table} ADD CONSTRAINT filled NOT NULL v NOT VALID")

    assert column_both_ways(module_db, f"SELECT id FROM {pg[table]} WHERE v IS NULL") == [1]


@pytest.mark.parametrize(
    "query",
    ["SELECT max((v + 1) / 2) FROM {}", "SELECT count(*) FROM {} WHERE v::DECIMAL(3, 0) + 1 > 0"],
)
def test_an_overflow_on_the_way_to_a_result_is_an_error(module_db, database, query):
    table = database[database.create_table("v BIGINT", [(2**63 - 1,)])]

    assert module_db.failure(query.format(table)).code == "INVALID_ARGUMENT"


def test_a_subquery_is_answered_for_each_spelling(module_db, database, case_blind):
    outer, inner = (
        database[database.create_table(f"v {case_blind}", [(value,) for value in values])]
        for values in (["a", "A", "a "], ["a", "z"])
    )
    query = f"SELECT v FROM {outer} a WHERE NOT EXISTS (SELECT 1 FROM {inner} b WHERE b.v = a.v)"

    assert column_both_ways(module_db, f"{query} ORDER BY v") == ["A", "a "]


@pytest.mark.parametrize("rest", ["", "GROUP BY v > 0 ORDER BY 1 LIMIT 2"])
def test_an_unsigned_sum_that_overflows_is_out_of_range(module_db, maria, rest):
    table = maria[maria.create_table("v BIGINT UNSIGNED", [(2**64 - 1,), (1,)])]

    failure = module_db.failure(f"SELECT sum(v) FROM {table} {rest}")

    assert failure.code == "INVALID_ARGUMENT"
    assert "value out of range" in failure.message


@pytest.mark.parametrize(
    ("declaration", "values", "condition", "expected"),
    [
        ("INT", [-(2**31), 7], "v NOT IN (-9223372036854775808, 1, 2, 7)", 1),
        ("TINYINT", [-128, 7], "NOT (v IN (-129, 1, 2, 7) OR v IS NULL)", 1),
        ("TINYINT", [-128, 7], "v = -129 OR v IN (-129, 1, 2, 128, 7)", 1),
        ("INT", [1, 2], "v = 1.5", 0),
        ("INT", [1, 2], "v = 2.0", 1),
        ("INT", [1, 2], "v IN (0.5, 1.5, 2.0, 2.5)", 1),
        ("DECIMAL(4, 2)", [1, 2], "v = 1.004", 0),
        ("TIME", ["10:00:00", "10:00:01"], "v = TIME '10:00:00.5'", 0),
        ("TIME", ["10:00:00", "10:00:01"], "v = TIME '10:00:01'", 1),
        ("DATETIME", ["2020-01-01"], "v = TIMESTAMP '2020-01-01 00:00:00.4'", 0),
        ("BINARY(2)", [b"a\0", b"ab"], "v = X'61' OR v = X'616263'", 0),
    ],
)
def test_an_index_does_not_fit_a_constant_to_its_column(
    module_db, maria, declaration, values, condition, expected
):
    rows = [(value,) for value in [*values, *[None] * 500]]
    table = maria.create_table(f"v {declaration}, KEY (v)", rows)
    maria.analyze(table)

    query = f"SELECT count(*) FROM {maria[table]} WHERE {condition}"

    assert column_both_ways(module_db, query) == [expected]
