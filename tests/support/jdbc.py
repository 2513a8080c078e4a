"""The real Flight SQL JDBC driver. Its objects are used as in Java; this only reads their rows."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from urllib.parse import quote, urlencode

from support.jvm import Java, Jvm
from support.skein import ADMIN_PASSWORD

_FROM_JAVA: dict[str, Callable[[Java], object]] = {
    "java.math.BigDecimal": lambda value: Decimal(value.toString()),
    "java.sql.Date": lambda value: date.fromisoformat(value.toString()),
    "org.apache.arrow.driver.jdbc.ArrowFlightJdbcTime": lambda value: time.fromisoformat(
        value.toString()
    ),
    "java.sql.Timestamp": lambda value: datetime.fromisoformat(value.toString()),
}


def connect(jvm: Jvm, address: str, **properties: str | None) -> Java:
    """Logs in as `admin` over plaintext, unless `properties` say otherwise. None leaves one out."""
    defaults = {"user": "admin", "password": ADMIN_PASSWORD, "useEncryption": "false"}
    given = {name: text for name, text in {**defaults, **properties}.items() if text is not None}
    url = f"jdbc:arrow-flight-sql://{address}/?{urlencode(given, quote_via=quote)}"
    connection: Java = jvm["java.sql.DriverManager"].getConnection(url)
    return connection


def query(connection: Java, sql: str) -> list[tuple[Any, ...]]:
    with connection.createStatement() as statement:
        return rows(statement.executeQuery(sql))


def labels(result: Java) -> list[str]:
    metadata = result.getMetaData()
    return [metadata.getColumnLabel(index + 1) for index in range(metadata.getColumnCount())]


def rows(result: Java, limit: int | None = None) -> list[tuple[Any, ...]]:
    """Reads a result set with `getObject`, and closes it."""
    with result:
        columns = range(1, result.getMetaData().getColumnCount() + 1)
        read: list[tuple[Any, ...]] = []
        while len(read) != limit and result.next():
            read.append(tuple(_from_java(result.getObject(column)) for column in columns))
        return read


def records(result: Java) -> list[dict[str, Any]]:
    """Rows by column label."""
    names = labels(result)
    return [dict(zip(names, row, strict=True)) for row in rows(result)]


def _from_java(value: object) -> object:
    """An object of no JDBC class becomes its text, which is what a tool would show."""
    if not isinstance(value, Java):
        return value
    if value.class_name.endswith("JdbcArray"):
        return [_from_java(item) for item in value.getArray()]
    return _FROM_JAVA.get(value.class_name, lambda other: other.toString())(value)
