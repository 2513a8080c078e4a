"""Values and error codes through the PostgreSQL door, byte for byte as PostgreSQL gives them."""

import math
import random
import struct
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest

LITERALS = {
    "BOOLEAN": ["true", "false"],
    "SMALLINT": ["-32768", "0"],
    "INT": ["2147483647"],
    "BIGINT": ["-9223372036854775808"],
    "REAL": ["0.1", "100000", "1e6", "-1.5e-5", "3.4e38", "NaN", "-Infinity"],
    "DOUBLE PRECISION": ["0", "0.0001", "1e-5", "1e14", "1e15", "5e-324", "1.5e300", "Infinity"],
    "NUMERIC(38,10)": ["0", "-0.0000000001", "10000", "9999999999999999999999999999.9999999999"],
    "NUMERIC(9,0)": ["0", "100000000", "-12"],
    "TEXT": ["", "né \U0001f9a2", "NULL", 'a "b", {c} \\ d\n'],
    "BYTEA": ["\\x", "\\x00ff"],
    "DATE": ["2024-02-29", "0001-01-01", "1999-12-31", "9999-12-31"],
    "TIME": ["00:00:00", "23:59:59.999999", "01:02:03.5"],
    "TIMESTAMP": ["1969-12-31 23:59:59.000001", "2000-01-01 00:00:00", "9999-12-31 23:59:59.99"],
    "TIMESTAMPTZ": ["2024-06-01 10:00:00+02", "2024-01-01 00:00:00.25+00", "1880-01-01 00:00+00"],
    "INTERVAL": [
        "0 seconds",
        "1 day",
        "14 months 3 days 4 hours 0.5 seconds",
        "-1 month 2 days -3 hours",
        "-1 day 100 hours",
    ],
}
PARAMETERS = [
    None,
    True,
    -7,
    2**40,
    2**70,
    0.1,
    1e300,
    -math.inf,
    Decimal("-12345678901234567890.0012300"),
    Decimal("0.00005"),
    Decimal("1E+5"),
    "it's $1 \U0001f9a2",
    "",
    b"\x00\xff\\",
    date(1999, 12, 31),
    time(1, 2, 3, 400),
    datetime(1969, 12, 31, 23, 59, 59, 1),
    datetime(2024, 6, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    timedelta(days=-2, seconds=5, microseconds=7),
    [1, None, 3],
    [0.5, 2.0],
    [date(2024, 1, 1)],
]
MISTAKES = [
    "SELEC 1",
    "SELECT * FROM no_such_table",
    "SELECT nope FROM t",
    "SELECT no_such_function(1)",
    "SELECT sum(s) FROM t",
    "SELECT n + s FROM t",
    "SELECT n FROM t, t AS u",
    "SELECT 1 FROM t, t",
    "SELECT n, count(*) FROM t",
    "SELECT 1 / (n - n) FROM t",
    "SELECT 2147483647::INT + n FROM t",
    "SELECT 40000::SMALLINT",
    "SELECT s::INT FROM t",
    "SELECT (SELECT n FROM t)",
    "INSERT INTO t VALUES (NULL, 'a')",
    "INSERT INTO t VALUES (1, 'too long')",
    "INSERT INTO t (nope) VALUES (1)",
    "CREATE TEMP TABLE t (n INT)",
    "CREATE TEMP TABLE u (n INT, n INT)",
    "CREATE SCHEMA public",
    "CREATE TABLE no_such_schema.u (n INT)",
    "DROP USER no_such_user",
    "SET no_such_setting = 1",
    "SET statement_timeout = 'soon'",
    "DEALLOCATE no_such_statement",
    'SELECT "division by zero" FROM t',
]


def raw(connection, sql, is_binary):
    """The type and the bytes of each value of one row."""
    result = connection.execute(sql.encode(), binary=is_binary).pgresult
    return [(result.ftype(at), result.get_value(0, at)) for at in range(result.nfields)]


@pytest.mark.parametrize("is_binary", [False, True], ids=["text", "binary"])
@pytest.mark.parametrize("type_name", LITERALS)
def test_values_and_arrays_of_them(pg_door, real_pg, type_name, is_binary):
    values = [*(f"CAST('{it}' AS {type_name})" for it in LITERALS[type_name]), f"NULL::{type_name}"]
    columns = [
        *values,
        f"ARRAY[{', '.join(values)}]",
        f"ARRAY[]::{type_name}[]",
        f"NULL::{type_name}[]",
    ]
    sql = "SELECT " + ", ".join(f"{it} AS c{at}" for at, it in enumerate(columns))

    assert raw(pg_door, sql, is_binary) == raw(real_pg, sql, is_binary)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/St_Johns", "Europe/Oslo"])
def test_times_are_in_the_zone_of_the_session(pg_door, real_pg, zone):
    sql = "SELECT " + ", ".join(
        f"TIMESTAMPTZ '{it}' AS c{at}" for at, it in enumerate(LITERALS["TIMESTAMPTZ"][:2])
    )
    for connection in (pg_door, real_pg):
        connection.execute(f"SET TIME ZONE '{zone}'")

    assert raw(pg_door, sql, False) == raw(real_pg, sql, False)


@pytest.mark.parametrize("is_binary", [False, True], ids=["text", "binary"])
def test_a_date_before_the_common_era(pg_door, real_pg, is_binary):
    sql = "SELECT DATE '0001-01-01' - 400, TIMESTAMP '0001-01-01 00:00' - INTERVAL '1 hour'"

    assert raw(pg_door, sql, is_binary) == raw(real_pg, sql, is_binary)


@pytest.mark.parametrize(
    "expression",
    [
        "'2020-01-01T00:30:00.000+01:00'::DATE",
        "'2020-01-01 20:30:00-08'::DATE",
        "'2020-01-01 +00'::DATE",
        "DATE '2020-01-01' = '2020-01-01T00:30:00+01:00'",
        "'01:02:03.5+01'::TIME",
        "2 = ANY('{1,2}')",
        "2 <> ALL('{1,NULL}')",
        "2 < ANY('{}')",
        "2 = ANY(NULL)",
        "2 = ANY('{1,NULL}')",
        "2 = ANY(ARRAY[1, NULL])",
        "1.50::NUMERIC(4,2) = ANY('{1.499}')",
        "1.50::NUMERIC(4,2) = ANY('{1.5}')",
        "1.50::NUMERIC(4,2) > ANY('{1.499,1000000}')",
        "1.50::NUMERIC(38,2) <> ALL('{1.499,1.501}')",
        "1.50::NUMERIC(4,2) = ALL('{1.5,1.499}')",
        "'b' = ANY('{a,b}')",
    ],
)
def test_what_drivers_spell_as_text(pg_door, real_pg, expression):
    sql = f"SELECT {expression}"

    assert raw(pg_door, sql, False) == raw(real_pg, sql, False)


NUMBER_TYPES = ["INT", "BIGINT", "REAL", "FLOAT8", "NUMERIC(4,2)", "NUMERIC(20,10)"]


@pytest.mark.parametrize("items", NUMBER_TYPES)
def test_a_number_is_sought_in_a_list_of_any_numbers(pg_door, real_pg, items):
    numbers = f"ARRAY[1.25, 2, 3]::{items}[]"
    values = [f"{number}::{kind}" for number in (1.25, 2, 2.5) for kind in NUMBER_TYPES]
    tests = [f"{value} {op}({numbers})" for value in values for op in ("= ANY", "<> ALL", "> ANY")]
    # PostgreSQL has no array_has, and its array_position wants one type.
    ours = [
        f"array_has({numbers}, {value}), array_position({numbers}, {value}, 1) > 0"
        for value in values
    ]
    theirs = [
        f"{value} = ANY({numbers}), nullif({value} = ANY({numbers}), false)" for value in values
    ]

    assert (
        pg_door.execute(f"SELECT {', '.join(tests + ours)}").fetchall()
        == real_pg.execute(f"SELECT {', '.join(tests + theirs)}").fetchall()
    )


@pytest.mark.parametrize("quantifier", ["ANY", "ALL"])
def test_nulls_and_empty_lists_under_a_quantifier(pg_door, real_pg, quantifier):
    lists = ["NULL", "'{}'", "'{NULL}'", "'{1}'", "'{1,NULL}'", "'{1,3}'", "'{2,3,NULL}'"]
    pairs = [(f"{value}::INT", f"{items}::INT[]") for value in ("NULL", 1, 2) for items in lists]
    operators = ["=", "<>", "<", "<=", ">", ">="]
    constants = [
        f"{value} {op} {quantifier}({items})" for value, items in pairs for op in operators
    ]
    rows = ", ".join(f"({n}, {value}, {items})" for n, (value, items) in enumerate(pairs))
    columns = ", ".join(f"x {op} {quantifier}(items)" for op in operators)

    for sql in (
        f"SELECT {', '.join(constants)}",
        f"SELECT {columns} FROM (VALUES {rows}) t (n, x, items) ORDER BY n",
    ):
        assert pg_door.execute(sql).fetchall() == real_pg.execute(sql).fetchall()


def test_a_list_needs_no_declared_type(pg_door):
    sql = "SELECT n FROM generate_series(1, 5) t (n) WHERE n = ANY(%s) AND n <> ALL(%s) ORDER BY n"

    assert pg_door.execute(sql, ["{1,2,4}", "{2}"]).fetchall() == [(1,), (4,)]


def test_random_numbers_there_and_back(pg_door, real_pg):
    chance = random.Random(13)
    floats = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(100)]
    floats += [chance.random() * 10 ** chance.randint(-7, 12) for _ in range(100)]
    decimals = [
        Decimal(chance.randrange(-(10**n), 10**n)).scaleb(-chance.randint(0, 12))
        for n in [*range(25)] * 4
    ]
    numbers = floats + decimals
    sql = "SELECT " + ", ".join(f"%b AS c{at}" for at in range(len(numbers)))

    for is_binary in (False, True):
        ours, theirs = (
            it.execute(sql, numbers, binary=is_binary).pgresult for it in (pg_door, real_pg)
        )
        for at, number in enumerate(numbers):
            assert ours.get_value(0, at) == theirs.get_value(0, at), number


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("value", PARAMETERS, ids=repr)
def test_a_parameter_comes_back_as_it_went(pg_door, value, placeholder):
    assert pg_door.execute(f"SELECT {placeholder}", [value]).fetchone() == (value,)


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_take_the_types_of_their_places(pg_door, placeholder):
    pg_door.execute("SET TIME ZONE 'Asia/Tokyo'")
    pg_door.execute(
        "CREATE TEMP TABLE t (n BIGINT, d DATE, at TIMESTAMPTZ, u UUID, p NUMERIC(6,2), a TEXT[])"
    )
    key, tags = UUID(int=7), ["a b", None, 'c"\\', "NULL"]
    insert = f"INSERT INTO t VALUES ({', '.join([placeholder] * 6)})"

    pg_door.execute(insert, [1, "2024-02-29", "2024-01-01 09:00", key, 1.5, tags])

    query = "SELECT * FROM t WHERE n = ANY(?) AND d > ? AND u = ? AND n <> ? LIMIT ?"
    found = pg_door.execute(
        query.replace("?", placeholder), [[1, 2], date(2024, 1, 1), key, 1.25, 5]
    )
    midnight = datetime(2024, 1, 1, tzinfo=UTC)
    assert found.fetchall() == [(1, date(2024, 2, 29), midnight, str(key), Decimal("1.50"), tags)]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("value", ["x", Decimal("NaN"), Decimal("1E+900")], ids=repr)
def test_a_value_that_does_not_fit_is_named(pg_door, value, placeholder):
    with pytest.raises(psycopg.Error, match=r"invalid value for parameter \$1"):
        pg_door.execute(f"SELECT CAST({placeholder} AS NUMERIC(5,2))", [value])


@pytest.mark.parametrize("is_binary", [False, True], ids=["text", "binary"])
def test_what_postgresql_has_no_type_for(pg_door, is_binary):
    sql = """SELECT named_struct('a', 1, 'b', ['x']), [[1], [2, 3]], map(['k'], [1.5]), NULL,
        arrow_cast('18446744073709551615', 'UInt64'), arrow_cast('a', 'Dictionary(Int32, Utf8)'),
        arrow_cast(-1, 'Timestamp(Nanosecond, None)'), arrow_cast(90, 'Duration(Second)')"""

    assert pg_door.execute(sql, binary=is_binary).fetchone() == (
        {"a": 1, "b": ["x"]},
        [[1], [2, 3]],
        {"k": 1.5},
        None,
        2**64 - 1,
        "a",
        datetime(1969, 12, 31, 23, 59, 59, 999_999),
        timedelta(seconds=90),
    )


@pytest.mark.parametrize("sql", MISTAKES)
def test_an_error_has_the_code_that_postgresql_gives(pg_door, real_pg, sql):
    def code(connection):
        connection.execute("CREATE TEMP TABLE t (n INT NOT NULL, s VARCHAR(3))")
        connection.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
        with pytest.raises(psycopg.Error) as raised:
            connection.execute(sql)
        return raised.value.sqlstate, str(raised.value)

    (ours, said), (theirs, _) = code(pg_door), code(real_pg)

    assert ours == theirs, said
