"""What each type of PostgreSQL, MySQL and SQLite reads as.

A case is a declaration, a value in the database's SQL, and the type and value in Skein.
"""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from support.common import unique
from support.pushdown import both_ways

INT, DOUBLE, TEXT, BYTES = pa.int64(), pa.float64(), pa.string(), pa.binary()
TIME, STAMP, INSTANT = pa.time64("us"), pa.timestamp("us"), pa.timestamp("us", "UTC")
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
NOON = datetime(2024, 7, 1, 12, 0, 0, 123456)
SAID = f"'{NOON}'"


def number(declaration, digits, kind):
    return (declaration, digits, kind, Decimal(digits))


def own_text(declaration, text):
    return (declaration, f"'{text}'", TEXT, text)


POSTGRES = [
    ("smallint", "-32768", INT, -(2**15)),
    ("integer", "2147483647", INT, 2**31 - 1),
    ("bigint", "-9223372036854775808", INT, -(2**63)),
    ("real", "16777215", DOUBLE, 16777215.0),
    ("double precision", "0.30000000000000004", DOUBLE, 0.1 + 0.2),
    ("double precision", "'-Infinity'", DOUBLE, float("-inf")),
    number("numeric(9, 2)", "-0.05", pa.decimal128(9, 2)),
    number("numeric(12, 0)", "100000000", pa.decimal128(12, 0)),
    number("numeric(38, 38)", f"0.{'0' * 37}1", pa.decimal128(38, 38)),
    number("numeric(39, 1)", f"-{'9' * 38}.9", pa.decimal256(39, 1)),
    number("numeric(76, 30)", f"{'9' * 46}.{'1' * 30}", pa.decimal256(76, 30)),
    own_text("numeric(77, 2)", f"{'9' * 75}.50"),
    number("numeric", f"{'9' * 18}.{'1' * 20}", pa.decimal128(38, 20)),
    number("numeric", "0", pa.decimal128(38, 20)),
    ("boolean", "true", pa.bool_(), True),
    own_text("text", "gås 鵞 🪿 \\ "),
    own_text("varchar(5)", "ab "),
    ("char(5)", "' ab'", TEXT, " ab"),
    own_text("name", "goose"),
    own_text("mood", "glad"),
    ("uuid", f"'{UUID.upper()}'", TEXT, UUID),
    own_text("json", '{"b":  1, "a": 2}'),
    ("jsonb", """'{"b":  1, "a": 2}'""", TEXT, '{"a": 2, "b": 1}'),
    ("bytea", r"'\x00ff5c'", BYTES, b"\0\xff\\"),
    ("date", "'0001-01-01'", pa.date32(), date.min),
    ("date", "'9999-12-31'", pa.date32(), date.max),
    ("time", "'23:59:59.999999'", TIME, time.max),
    ("timestamp", SAID, STAMP, NOON),
    ("timestamp(0)", "'1969-12-31 23:59:59'", STAMP, datetime(1969, 12, 31, 23, 59, 59)),
    ("timestamptz", "'2024-07-01 17:30:00.123456+05:30'", INSTANT, NOON.replace(tzinfo=UTC)),
    (
        "interval",
        "'1 year 2 months -3 days 0.000004 seconds'",
        pa.month_day_nano_interval(),
        pa.MonthDayNano([14, -3, 4000]),
    ),
    number("price", "1.25", pa.decimal128(6, 2)),
    number("low_price", "1.25", pa.decimal128(6, 2)),
    own_text("inet", "10.0.0.1/24"),
    own_text("point", "(1,2)"),
    own_text("int4range", "[1,5)"),
    own_text("bit(3)", "101"),
    own_text("timetz", "12:00:00+05:30"),
    own_text("pair", "(1,goose)"),
    ("pair", "'(,)'", TEXT, "(,)"),
    ("integer[]", "'{1,NULL,3}'", pa.list_(INT), [1, None, 3]),
    ("integer[]", "'{}'", pa.list_(INT), []),
    ("text[]", """'{"a,b","NULL",NULL,""}'""", pa.list_(TEXT), ["a,b", "NULL", None, ""]),
    ("char(3)[]", "'{a}'", pa.list_(TEXT), ["a"]),
    ("real[]", "'{0.5}'", pa.list_(DOUBLE), [0.5]),
    ("boolean[]", "'{t,f}'", pa.list_(pa.bool_()), [True, False]),
    ("numeric(4, 1)[]", "'{1.5}'", pa.list_(pa.decimal128(4, 1)), [Decimal("1.5")]),
    ("bytea[]", r"ARRAY['\x00'::bytea]", pa.list_(BYTES), [b"\0"]),
    ("date[]", "'{2024-02-29}'", pa.list_(pa.date32()), [date(2024, 2, 29)]),
    ("timestamptz[]", f"ARRAY[{SAID}::timestamptz]", pa.list_(INSTANT), [NOON.replace(tzinfo=UTC)]),
    ("uuid[]", f"'{{{UUID}}}'", pa.list_(TEXT), [UUID]),
    ("jsonb[]", "ARRAY['[1,2]'::jsonb]", pa.list_(TEXT), ["[1, 2]"]),
    ("mood[]", "'{sad,glad}'", pa.list_(TEXT), ["sad", "glad"]),
    ("inet[]", "'{10.0.0.1/24}'", pa.list_(TEXT), ["10.0.0.1/24"]),
    ("price[]", "'{1.25}'", pa.list_(pa.decimal128(6, 2)), [Decimal("1.25")]),
    ("counts", "'{1,2}'", pa.list_(INT), [1, 2]),
]
MYSQL = [
    ("TINYINT", "-128", INT, -128),
    ("TINYINT(1) UNSIGNED", "255", INT, 255),
    ("SMALLINT UNSIGNED", "65535", INT, 65535),
    ("MEDIUMINT", "-8388608", INT, -(2**23)),
    ("INT UNSIGNED", "4294967295", INT, 2**32 - 1),
    ("INT(5) ZEROFILL", "42", INT, 42),
    ("BIGINT", "-9223372036854775808", INT, -(2**63)),
    ("BIGINT UNSIGNED", "18446744073709551615", pa.uint64(), 2**64 - 1),
    ("YEAR", "2155", INT, 2155),
    # MySQL prints a FLOAT with six digits.
    ("FLOAT", "16777215", DOUBLE, 16777215.0),
    ("DOUBLE", "0.30000000000000004e0", DOUBLE, 0.1 + 0.2),
    ("DOUBLE", "1.7976931348623157e308", DOUBLE, 1.7976931348623157e308),
    number("DECIMAL(9, 2)", "-0.05", pa.decimal128(9, 2)),
    number("DECIMAL(9, 2) ZEROFILL", "1.5", pa.decimal128(9, 2)),
    number("DECIMAL", "20", pa.decimal128(10, 0)),
    number("DECIMAL(65, 30)", f"-{'9' * 35}.{'1' * 30}", pa.decimal256(65, 30)),
    ("TINYINT(1)", "0", pa.bool_(), False),
    ("TINYINT(1)", "-2", pa.bool_(), True),
    ("CHAR(5)", "' ab '", TEXT, " ab"),
    own_text("VARCHAR(9)", "gås 鵞 🪿 "),
    own_text("VARCHAR(9) COLLATE utf8mb4_bin", "gås"),
    own_text("VARCHAR(9) CHARACTER SET latin1", "gås €"),
    own_text("VARCHAR(9) CHARACTER SET utf16", "🪿"),
    ("LONGTEXT", "repeat('goose', 20000)", TEXT, "goose" * 20000),
    own_text("ENUM('sad', 'glad')", "glad"),
    ("SET('x', 'y', 'z')", "'z,x'", TEXT, "x,z"),
    own_text("UUID", UUID),
    own_text("JSON", '{"a": [1]}'),
    own_text("INET6", "2001:db8::1"),
    ("BINARY(3)", "'a'", BYTES, b"a\0\0"),
    ("VARBINARY(9)", "x'00ff20'", BYTES, b"\0\xff "),
    ("BLOB", "x'ff'", BYTES, b"\xff"),
    ("BIT(10)", "b'1000000001'", BYTES, b"\2\1"),
    # An SRID of 0, then the point in WKB.
    ("POINT", "point(0, 0)", BYTES, bytes(4) + b"\1\1\0\0\0" + bytes(16)),
    ("DATE", "'1000-01-01'", pa.date32(), date(1000, 1, 1)),
    ("TIME", "'00:00:00'", TIME, time.min),
    ("TIME(6)", "'23:59:59.999999'", TIME, time.max),
    ("DATETIME", "'1969-12-31 23:59:59'", STAMP, datetime(1969, 12, 31, 23, 59, 59)),
    ("DATETIME(3)", "'2024-07-01 12:00:00.12'", STAMP, NOON.replace(microsecond=120_000)),
    ("DATETIME(6)", SAID, STAMP, NOON),
    ("TIMESTAMP(6) NULL", SAID, INSTANT, NOON.replace(tzinfo=UTC)),
]
SQLITE = [
    ("INTEGER", "-9223372036854775808", INT, -(2**63)),
    ("UNSIGNED BIG INT", "9223372036854775807", INT, 2**63 - 1),
    ("tinyint(1)", "2", INT, 2),
    ("REAL", "0.1 + 0.2", DOUBLE, 0.1 + 0.2),
    ("FLOAT", "3", DOUBLE, 3.0),
    ("DOUBLE PRECISION", "9e999", DOUBLE, float("inf")),
    number("DECIMAL(9, 2)", "-17.68", pa.decimal128(9, 2)),
    number("DECIMAL(19, 0)", "9223372036854775807", pa.decimal128(19, 0)),
    ("NUMERIC(9, 2)", "0.1 + 0.2", pa.decimal128(9, 2), Decimal("0.3")),
    number("NUMERIC", "17.685", pa.decimal128(38, 20)),
    ("BOOL", "1", pa.bool_(), True),
    ("BOOLEAN", "false", pa.bool_(), False),
    own_text("TEXT", "gås 鵞 🪿 \\ "),
    own_text("NVARCHAR(2)", "longer"),
    ("CLOB", "'a' || char(0) || 'b'", TEXT, "a\0b"),
    ("BLOB", "x'00ff'", BYTES, b"\0\xff"),
    ("DATE", "'2024-02-29'", pa.date32(), date(2024, 2, 29)),
    ("TIME", "'23:59:59.999999'", TIME, time.max),
    ("TIME", "'10:30'", TIME, time(10, 30)),
    ("DATETIME", SAID, pa.timestamp("ns"), NOON),
    (
        "TIMESTAMP",
        "'1970-01-01T00:00:01.000000001'",
        pa.timestamp("ns"),
        pa.scalar(10**9 + 1, pa.timestamp("ns")).as_py(),
    ),
]


def cases(listed):
    ids = [declaration for declaration, *_ in listed]
    return pytest.mark.parametrize(("declaration", "sql", "kind", "value"), listed, ids=ids)


def value_and_null(db, database, declaration, sql):
    """The type and values of a column, which are read beside another to show a misstep."""
    table = database.create_table(f"v {declaration}, id INT")
    database.run(f"INSERT INTO {table} VALUES ({sql}, 1), (NULL, 2)")
    read = db.arrow(f"SELECT * FROM {database[table]}").sort_by("id")
    assert read["id"].to_pylist() == [1, 2]
    assert db.column(f"SELECT id FROM {database[table]} WHERE v IS NULL") == [2]
    return read["v"].type, read["v"].to_pylist()


@pytest.fixture(scope="module")
def own_types(pg):
    pg.run(
        """CREATE TYPE mood AS ENUM ('sad', 'glad');
           CREATE TYPE pair AS (n integer, name text);
           CREATE DOMAIN price AS numeric(6, 2);
           CREATE DOMAIN low_price AS price CHECK (VALUE < 10);
           CREATE DOMAIN counts AS integer[]"""
    )


@cases(POSTGRES)
def test_postgresql(module_db, pg, own_types, declaration, sql, kind, value):
    assert value_and_null(module_db, pg, declaration, sql) == (kind, [value, None])


@cases(MYSQL)
def test_mysql(module_db, maria, declaration, sql, kind, value):
    assert value_and_null(module_db, maria, declaration, sql) == (kind, [value, None])


@cases(SQLITE)
def test_sqlite(module_db, lite, declaration, sql, kind, value):
    assert value_and_null(module_db, lite, declaration, sql) == (kind, [value, None])


def test_uuid_and_json_keep_their_names(module_db, pg, maria):
    in_pg = pg[pg.create_table("a uuid, b json, c jsonb", [(UUID, '{"n": 1}', '{"n": 2}')])]
    in_maria = maria[maria.create_table("a UUID")]

    assert [row[3] for row in module_db.rows(f"DESCRIBE {in_pg}")] == ["UUID", "JSON", "JSON"]
    assert [row[3] for row in module_db.rows(f"DESCRIBE {in_maria}")] == ["UUID"]
    query = f"SELECT b ->> 'n', c ->> 'n' FROM {in_pg} WHERE a = '{UUID}'"
    assert both_ways(module_db, query) == [("1", "2")]


def test_an_array_starts_at_one_whatever_its_lower_bound(module_db, pg):
    table = pg[pg.create_table("v integer[]", [("[5:6]={7,8}",)])]
    assert both_ways(module_db, f"SELECT v, v[1] FROM {table} WHERE v[2] = 8") == [([7, 8], 7)]


def test_a_scale_below_zero_or_beyond_the_precision_keeps_its_value(module_db, pg):
    row = (Decimal(12300), Decimal("0.00012"))
    table = pg[pg.create_table("a numeric(3, -2), b numeric(2, 5)", [row])]
    assert module_db.rows(f"SELECT * FROM {table}") == [row]


@pytest.mark.parametrize("database", ["pg", "lite"], indirect=True)
def test_numeric_scale_moves_the_point_of_a_plain_numeric(module_db, database):
    table = database.create_table("v numeric", [(Decimal(2**63 - 1),), (Decimal("0.25"),)])
    catalog = database.create_catalog(module_db, numeric_scale=2)

    (column,) = module_db.arrow(f"SELECT v FROM {catalog}=>{table} ORDER BY v").columns

    assert column.type == pa.decimal128(38, 2)
    assert column.to_pylist() == [Decimal("0.25"), 2**63 - 1]


def test_postgresqls_settings_for_showing_values_change_nothing(module_db, pg):
    with pg.another() as other:
        row = (0.1 + 0.2, date(2024, 1, 2), b"\xff", "[2024-01-02,2024-01-03)")
        table = other.create_table("a float8, b date, c bytea, d daterange", [row])
        for setting in ("extra_float_digits = -3", "DateStyle = German", "bytea_output = escape"):
            other.run(f"ALTER DATABASE {other.name} SET {setting}")
        other.register(module_db)

        where = r"a > 0.3e0 AND b = DATE '2024-01-02' AND c = '\xff'::BYTEA"
        assert both_ways(module_db, f"SELECT * FROM {other[table]} WHERE {where}") == [row]


@pytest.mark.parametrize("declaration", ["", "ANYTHING"])
@pytest.mark.parametrize(
    ("stored", "kind", "read"),
    [
        ([None, 1, 2], INT, [None, 1, 2]),
        ([1, 2.5], DOUBLE, [1.0, 2.5]),
        ([None, b"\xff"], BYTES, [None, b"\xff"]),
        ([1, 2.5, "goose"], TEXT, ["1", "2.5", "goose"]),
    ],
    ids=["integers", "numbers", "blobs", "mixed"],
)
def test_another_sqlite_column_takes_the_type_of_its_values(
    module_db, lite, declaration, stored, kind, read
):
    table = lite[lite.create_table(f"id INT, v {declaration}", enumerate(stored))]
    (column,) = module_db.arrow(f"SELECT v FROM {table} ORDER BY id").columns
    assert (column.type, column.to_pylist()) == (kind, read)


def test_only_the_first_thousand_values_decide(module_db, lite):
    def type_of(values):
        table = lite[lite.create_table("v", [(value,) for value in values])]
        return module_db.arrow(f"SELECT v FROM {table} LIMIT 0").schema.field("v").type

    assert type_of([*range(999), "goose"]) == TEXT
    assert type_of([*range(999), b"goose"]) == BYTES
    assert type_of([*range(1000), "goose"]) == INT


def test_the_computed_columns_of_a_view_have_types(module_db, database):
    table, view = database.create_table("n INT, name VARCHAR(9)", [(2, "a")]), unique("v")
    database.run(
        f"""CREATE VIEW {view} AS
            SELECT count(*) AS c, max(n) + 1 AS m, upper(min(name)) AS u FROM {table}"""
    )
    assert module_db.rows(f"SELECT * FROM {database[view]}") == [(1, 3, "A")]
