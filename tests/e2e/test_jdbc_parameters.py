"""Parameters and batches through the real JDBC driver, which converts next to nothing."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from support import jdbc
from support.jvm import JavaError

NOON = datetime(2024, 5, 1, 12, 0, 0, 123000)


def in_java(jvm, value):
    match value:
        case Decimal():
            return jvm["java.math.BigDecimal"].new(str(value))
        case datetime():
            return jvm["java.sql.Timestamp"].valueOf(str(value.replace(tzinfo=None)))
        case date():
            return jvm["java.sql.Date"].valueOf(str(value))
        case time():
            return jvm["java.sql.Time"].valueOf(str(value))
    return value


@pytest.mark.parametrize(
    ("column", "setter", "value"),
    [
        ("BOOLEAN", "setBoolean", True),
        ("TINYINT", "setByte", -128),
        ("SMALLINT", "setShort", -32768),
        ("INT", "setInt", 2**31 - 1),
        ("BIGINT", "setLong", 2**63 - 1),
        ("INT UNSIGNED", "setLong", 2**32 - 1),
        ("REAL", "setFloat", 1.5),
        ("DOUBLE PRECISION", "setDouble", 0.1),
        ("NUMERIC(9, 2)", "setBigDecimal", Decimal("1234567.89")),
        ("TEXT", "setString", "gås ' ?"),
        ("BYTEA", "setBytes", b"\x00\xff"),
        ("DATE", "setDate", date(2024, 2, 29)),
        ("TIME", "setTime", time(12, 34, 56)),
        ("TIMESTAMP", "setTimestamp", NOON),
        ("TIMESTAMPTZ", "setTimestamp", NOON.replace(tzinfo=UTC)),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_each_setter_stores_and_finds_its_value(jvm, db, connection, name, column, setter, value):
    db.run(f"CREATE TABLE {name} (v {column})")

    with connection.prepareStatement(f"INSERT INTO {name} VALUES (?)") as insert:
        getattr(insert, setter)(1, in_java(jvm, value))
        assert insert.executeUpdate() == 1
        insert.setNull(1, insert.getParameterMetaData().getParameterType(1))
        assert insert.executeUpdate() == 1
    with connection.prepareStatement(f"SELECT count(*) FROM {name} WHERE v = ?") as search:
        getattr(search, setter)(1, in_java(jvm, value))
        assert jdbc.rows(search.executeQuery()) == [(1,)]

    assert db.column(f"SELECT v FROM {name} ORDER BY v NULLS LAST") == [value, None]


def test_two_question_marks_are_two_parameters_that_can_be_bound_again(connection, birds):
    with connection.prepareStatement(f"SELECT id FROM {birds} WHERE id = ? AND name = ?") as search:
        for id_, name, found in [(1, "goose", [(1,)]), (1, "swan", []), (2, "swan", [(2,)])]:
            search.setInt(1, id_)
            search.setString(2, name)
            assert jdbc.rows(search.executeQuery()) == found


def test_numbered_parameters_are_in_the_order_of_their_numbers(connection):
    numbers = range(1, 12)
    sql = "SELECT " + ", ".join(f"CAST(${number} AS INT)" for number in reversed(numbers))

    with connection.prepareStatement(sql) as statement:
        for number in numbers:
            statement.setInt(number, number)
        assert jdbc.rows(statement.executeQuery()) == [tuple(reversed(numbers))]


@pytest.mark.parametrize(
    ("column", "setter", "value"), [("name", "setString", "swan"), ("id", "setInt", 2)]
)
def test_a_parameter_before_in_takes_the_type_of_the_subquery(
    connection, birds, column, setter, value
):
    sql = f"SELECT 'found' WHERE ? IN (SELECT {column} FROM {birds})"

    with connection.prepareStatement(sql) as statement:
        getattr(statement, setter)(1, value)
        assert jdbc.rows(statement.executeQuery()) == [("found",)]


def test_a_limit_and_a_parameter_of_no_known_type_are_counted(connection, birds):
    with connection.prepareStatement(f"SELECT ?, id FROM {birds} ORDER BY id LIMIT ?") as statement:
        assert statement.getParameterMetaData().getParameterCount() == 2
        statement.setString(1, "bird")
        statement.setInt(2, 2)
        assert jdbc.rows(statement.executeQuery()) == [("bird", 1), ("bird", 2)]


def test_a_cast_gives_a_parameter_its_type(connection):
    with connection.prepareStatement("SELECT CAST(? AS DOUBLE PRECISION) * 2") as statement:
        statement.setDouble(1, 1.25)
        assert jdbc.rows(statement.executeQuery()) == [(2.5,)]


def add_batch(insert, rows):
    for id_, name in rows:
        if id_ is None:
            insert.setObject(1, None)
        else:
            insert.setInt(1, id_)
        insert.setString(2, name)
        insert.addBatch()


def test_a_batch_writes_every_row_and_counts_them(db, connection, birds):
    rows = [(4, "duck"), (5, None), (6, "crane")]

    with connection.prepareStatement(f"INSERT INTO {birds} VALUES (?, ?)") as insert:
        add_batch(insert, rows)
        assert sum(insert.executeBatch()) == 3

    assert db.rows(f"SELECT * FROM {birds} WHERE id > 3 ORDER BY id") == rows


def test_a_batch_with_one_bad_row_writes_none(db, connection, birds):
    with connection.prepareStatement(f"INSERT INTO {birds} VALUES (?, ?)") as insert:
        add_batch(insert, [(4, "duck"), (None, "nameless")])

        with pytest.raises(JavaError, match=r"(?i)null"):
            insert.executeBatch()

    assert db.value(f"SELECT count(*) FROM {birds}") == 3


def test_an_edit_of_a_read_only_source_is_refused_at_prepare(connection, topic, table_over):
    table = table_over(topic, value_decode_mode="string")

    with pytest.raises(JavaError, match=r"(?i)read-only|cannot be written|not writable"):
        connection.prepareStatement(f"INSERT INTO {table} VALUES (?)")
