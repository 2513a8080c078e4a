"""A connection through the ADBC Flight SQL driver."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

import pyarrow as pa
from adbc_driver_flightsql import dbapi

from support.common import wait_until
from support.plan import Scan, scans_in, total

IngestMode = Literal["create", "append", "replace", "create_append"]

HEADER_OPTION = "adbc.flight.sql.rpc.call_header."
"""With a header's name after it, the option that has the driver send that header."""


@dataclass(frozen=True)
class Failure:
    """An error as the server sent it."""

    code: str
    """The gRPC code, such as NOT_FOUND."""
    message: str

    def lacks(self, *words: object) -> list[object]:
        """Those of the words that the message does not have, in any case."""
        return [word for word in words if str(word).lower() not in self.message.lower()]

    @classmethod
    def of(cls, error: Exception) -> Self:
        # The driver maps several gRPC codes to one ADBC status, but names the code in its text.
        found = re.search(r"\[FlightSQL\] (.*) \((\w+); ", str(error), re.DOTALL)
        if not found:
            raise error
        return cls(re.sub(r"(?<=.)(?=[A-Z])", "_", found[2]).upper(), found[1])

    @classmethod
    def of_call(cls, call: Callable[[], object]) -> Self:
        """Makes a call of the driver that must fail."""
        try:
            call()
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            return cls.of(error)
        raise AssertionError("expected an error")


class Client:
    since = datetime.fromtimestamp(0, UTC)
    """When the test began. An earlier one may have left a result that nobody will fetch."""

    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        self.connection = dbapi.connect(url, db_kwargs=dict(options), autocommit=True)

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

    def count(self, sql: str) -> int:
        """Runs a statement as an update, and returns the number of rows that it reports."""
        with self.connection.cursor() as cursor:
            cursor.adbc_statement.set_sql_query(sql)
            return int(cursor.adbc_statement.execute_update())

    def ingest(self, table: str, rows: object, mode: IngestMode = "create", **where: Any) -> int:  # noqa: ANN401
        """`where` is `catalog_name`, `db_schema_name` or `temporary`."""
        with self.connection.cursor() as cursor:
            return cursor.adbc_ingest(table, rows, mode, **where)

    def counters(self) -> dict[str, int]:
        return dict(self.rows("SELECT name, value FROM system.counters"))

    def other_statements(self) -> int:
        """How many statements the server is running, apart from the one that asks."""
        return sum(at >= self.since for at in self.column("SELECT started FROM system.execs")) - 1

    def wait_until_all_is_freed(self) -> None:
        """Waits until the server holds nothing on behalf of any statement."""
        idle = {"kafka_consumers": 0, "reserved_memory_bytes": 0}
        wait_until(lambda: self.other_statements() == 0, "no other statement runs")
        wait_until(lambda: idle.items() <= self.counters().items(), f"the counters are {idle}")

    def scans(self, sql: str) -> list[Scan]:
        """The scans that EXPLAIN shows for a query."""
        return scans_in(self.column(f"EXPLAIN {sql}"))

    def records_read(self, sql: str) -> float:
        """How many records a query decodes, by its scans' counters."""
        return total(self.column(f"EXPLAIN ANALYZE {sql}"), "records_read")

    def records_fetched(self, sql: str) -> float:
        """How many came from the brokers, which send whole batches."""
        return total(self.column(f"EXPLAIN ANALYZE {sql}"), "records_fetched")

    def listed_files(self, table: str) -> int:
        """How many files a native table has now."""
        (scan,) = self.scans(f"SELECT * FROM {table}")
        (files,) = re.findall(r"(\d+) files?", scan.pinned)
        return int(files)

    def failure(self, *statements: str) -> Failure:
        """Runs the statements up to the first that fails, as one of them must."""
        return Failure.of_call(lambda: self.run(*statements))
