"""`DatabaseMetaData`, through the real JDBC driver."""

import pytest

from support import jdbc
from support.jvm import JavaError

# JDBC's `Types.INTEGER`, and arguments that narrow nothing.
ANY_ARGUMENT = {"int": 4, "boolean": False}

# Eleven getters, such as `ownUpdatesAreVisible`, are stubs in the driver that call no server.
TYPE_FORWARD_ONLY = 1003
UNWRITTEN = "todo: implement this method"


@pytest.fixture
def metadata(jvm, own_skein):
    with own_skein.connect() as db:
        db.run(
            "CREATE SCHEMA shop",
            "CREATE TABLE shop.till_1 (id BIGINT NOT NULL, price NUMERIC(9, 2), sold TIMESTAMPTZ)",
            "CREATE TABLE shop.tillx1 (tags TEXT[], place STRUCT<x INT, y INT>)",
        )
    with jdbc.connect(jvm, own_skein.address) as connection:
        yield connection.getMetaData()


def pick(result, *labels):
    return [tuple(record[label] for label in labels) for record in jdbc.records(result)]


def test_no_getter_that_the_driver_has_throws(jvm, metadata):
    getters = jvm["java.lang.Class"].forName("java.sql.DatabaseMetaData").getDeclaredMethods()
    failures = {}

    for getter in getters:
        arguments = [argument_for(getter, kind.getName()) for kind in getter.getParameterTypes()]
        if getter.getName() == "supportsResultSetType":
            arguments = [TYPE_FORWARD_ONLY]
        try:
            answer = getattr(metadata, getter.getName())(*arguments)
            if getter.getReturnType().getName() == "java.sql.ResultSet":
                jdbc.rows(answer)
        except JavaError as error:
            failures[getter.getName()] = str(error)

    assert len(getters) > 170
    assert {name: error for name, error in failures.items() if UNWRITTEN not in error} == {}
    assert len(failures) <= 11


def argument_for(getter, kind):
    """The getters of keys need a table's name; the others take null for any."""
    if kind == "java.lang.String" and getter.getName().endswith(("Keys", "CrossReference")):
        return "till_1"
    return ANY_ARGUMENT.get(kind)


def test_the_server_describes_itself(metadata):
    assert metadata.getDatabaseProductName() == "Skein"
    assert metadata.getIdentifierQuoteString() == '"'
    assert metadata.getSearchStringEscape() == "\\"
    assert metadata.isCatalogAtStart()
    assert not metadata.isReadOnly()
    assert not metadata.supportsTransactions()


def test_keywords_are_there_for_dbeaver(metadata):
    assert "LIMIT" in metadata.getSQLKeywords().upper().split(", ")


def test_the_sql_92_level_is_there_for_tableau(metadata):
    assert metadata.supportsANSI92EntryLevelSQL()


def test_schemas_and_tables_come_under_the_names_that_jdbc_gives(metadata):
    schemas = pick(metadata.getSchemas(None, "sh%"), "TABLE_CATALOG", "TABLE_SCHEM")
    tables = metadata.getTables("default", "shop", "%", ["TABLE"])

    assert schemas == [("default", "shop")]
    assert pick(tables, "TABLE_CAT", "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE") == [
        ("default", "shop", "till_1", "TABLE"),
        ("default", "shop", "tillx1", "TABLE"),
    ]


@pytest.mark.parametrize(
    ("pattern", "found"), [("till_1", ["till_1", "tillx1"]), (r"till\_1", ["till_1"]), ("", [])]
)
def test_an_underscore_in_a_pattern_can_be_escaped(metadata, pattern, found):
    tables = jdbc.records(metadata.getTables(None, None, pattern, None))

    assert [table["TABLE_NAME"] for table in tables] == found


def test_columns_have_their_types_and_nullability(metadata):
    columns = metadata.getColumns("default", "shop", "%", "%")
    price = metadata.getColumns("default", "shop", "%", "price")

    assert pick(columns, "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE") == [
        ("id", "BIGINT", "NO"),
        ("price", "NUMERIC", "YES"),
        ("sold", "TIMESTAMPTZ", "YES"),
        ("tags", "TEXT[]", "YES"),
        ("place", "STRUCT", "YES"),
    ]
    assert pick(price, "COLUMN_SIZE", "DECIMAL_DIGITS") == [(9, 2)]
