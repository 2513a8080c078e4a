"""The calls that DBeaver makes of a generic JDBC driver."""

import re
from typing import Any

from support import jdbc
from support.jvm import Java

PAGE_ROWS = 200


class DBeaver:
    def __init__(self, connection: Java) -> None:
        self._connection = connection
        self._metadata = connection.getMetaData()
        self._quote: str = self._metadata.getIdentifierQuoteString()
        self._keywords = set(self._metadata.getSQLKeywords().upper().split(", "))

    def catalogs(self) -> list[str]:
        return _column(self._metadata.getCatalogs(), "TABLE_CAT")

    def schemas(self, catalog: str) -> list[str]:
        return _column(self._metadata.getSchemas(catalog, "%"), "TABLE_SCHEM")

    def tables(self, catalog: str, schema: str) -> list[str]:
        return _column(self._metadata.getTables(catalog, schema, "%", None), "TABLE_NAME")

    def columns(self, catalog: str, schema: str, table: str) -> list[str]:
        return _column(self._metadata.getColumns(catalog, schema, table, "%"), "COLUMN_NAME")

    def keys(self, *table: str) -> list[tuple[Any, ...]]:
        metadata = self._metadata
        getters = (metadata.getPrimaryKeys, metadata.getImportedKeys, metadata.getExportedKeys)
        return [key for getter in getters for key in jdbc.rows(getter(*table))]

    def view(self, *table: str, order_by: str | None = None) -> list[tuple[Any, ...]]:
        """The first page of the data tab. There is no LIMIT: the stream is dropped."""
        sql = f"SELECT * FROM {self._name(*table)}"
        sql += f" ORDER BY {self._name(order_by)}" if order_by else ""
        with self._connection.createStatement() as statement:
            statement.setMaxRows(PAGE_ROWS)
            assert statement.execute(sql)
            return jdbc.rows(statement.getResultSet(), PAGE_ROWS)

    def count(self, *table: str) -> object:
        ((count,),) = jdbc.query(self._connection, f"SELECT COUNT(*) FROM {self._name(*table)}")
        return count

    def _name(self, *parts: str) -> str:
        return ".".join(map(self._identifier, parts))

    def _identifier(self, name: str) -> str:
        """The driver claims that names fold to upper case, so those go unquoted."""
        if re.fullmatch(r"[A-Z][A-Z0-9_]*", name) and name not in self._keywords:
            return name
        return self._quote + name.replace(self._quote, self._quote * 2) + self._quote


def _column(result: Java, label: str) -> list[str]:
    return [record[label] for record in jdbc.records(result)]
