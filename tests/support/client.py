"""A connection through the ADBC Flight SQL driver."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
from adbc_driver_flightsql import dbapi

from support.plan import Scan, scans_in


@dataclass(frozen=True)
class Failure:
    """An error as the server sent it."""

    code: str
    """The gRPC code, such as NOT_FOUND."""
    message: str

    @classmethod
    def of(cls, error: Exception) -> Self:
        # The driver maps several gRPC codes to one ADBC status, but names the code in its text.
        found = re.search(r"\[FlightSQL\] (.*) \((\w+); ", str(error), re.DOTALL)
        if not found:
            raise error
        return cls(re.sub(r"(?<=.)(?=[A-Z])", "_", found[2]).upper(), found[1])


class Client:
    def __init__(self, url: str, user: str, password: str) -> None:
        login = {"username": user, "password": password}
        self.connection = dbapi.connect(url, db_kwargs=login, autocommit=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.connection.close()

    def run(self, *statements: str) -> None:
        for sql in statements:
            self.arrow(sql)

    def arrow(self, sql: str, parameters: Sequence[object] | None = None) -> pa.Table:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetch_arrow_table()

    def rows(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        columns = (column.to_pylist() for column in self.arrow(sql, parameters).columns)
        return list(zip(*columns, strict=True))

    def records(self, sql: str) -> list[dict[str, Any]]:
        """Rows by column name, with structs and maps as dicts."""
        return list(self.arrow(sql).to_pylist(maps_as_pydicts="strict"))

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]

    def value(self, sql: str) -> object:
        (value,) = self.column(sql)
        return value

    def scans(self, sql: str) -> list[Scan]:
        """The scans that EXPLAIN shows for a query."""
        return scans_in(self.column(f"EXPLAIN {sql}"))

    def failure(self, *statements: str) -> Failure:
        """Runs the statements up to the first that fails, as one of them must."""
        try:
            self.run(*statements)
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            return Failure.of(error)
        raise AssertionError(f"expected an error from {statements}")
