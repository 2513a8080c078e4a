"""The calls of a JDBC driver that is not itself run, made with the Flight client inside it."""

import sys
from collections.abc import Sequence

import pyarrow as pa
from pyarrow import flight

from harness.java import REPLAYED_DRIVER
from support.flight import FlightSqlCalls, batches_of
from support.jvm import Jvm
from support.skein import ADMIN_PASSWORD


class ReplayedJdbc(FlightSqlCalls):
    def __init__(self, jvm: Jvm, url: str) -> None:
        user_agent = f"JDBC Flight SQL Driver {REPLAYED_DRIVER}"
        self._client = jvm["FlightCalls"].new(url, user_agent, "admin", ADMIN_PASSWORD)

    def execute(self, sql: str, *parameter_rows: Sequence[object]) -> pa.Table | int:
        """Everything is prepared, and a statement with no columns is an update.

        The driver converts no values: they must fit the types that the server advertises.
        """
        prepared = self.prepare(sql)
        columns = list(zip(*parameter_rows, strict=True))
        parameters = pa.table(columns, schema=prepared.parameter_schema)
        try:
            if not prepared.dataset_schema:
                return self.update(prepared.handle, parameters)
            handle = self.bind(prepared.handle, parameters) if columns else prepared.handle
            return self.fetch(self.query(handle)).read_all()
        finally:
            self.close_prepared(prepared.handle)

    def fetch(
        self, info: flight.FlightInfo, enough_rows: int = sys.maxsize
    ) -> pa.RecordBatchReader:
        (endpoint,) = info.endpoints
        return pa.ipc.open_stream(self._client.doGet(endpoint.ticket.ticket, enough_rows))

    def close(self) -> None:
        self._client.close()

    def _do_action(self, action: str, body: bytes) -> list[bytes]:
        return list(self._client.doAction(action, body))

    def _get_flight_info(self, command: bytes) -> flight.FlightInfo:
        return flight.FlightInfo.deserialize(self._client.getFlightInfo(command))

    def _do_put(self, command: bytes, rows: pa.Table) -> bytes:
        ipc = pa.BufferOutputStream()
        with pa.ipc.new_stream(ipc, rows.schema) as writer:
            for batch in batches_of(rows):
                writer.write_batch(batch)
        return bytes(self._client.doPut(command, ipc.getvalue().to_pybytes()))
