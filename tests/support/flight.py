"""Flight SQL one call at a time, to see what a driver hides."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from pyarrow import flight

from support import protobuf
from support.common import PATIENCE_SECONDS


@dataclass(frozen=True)
class Prepared:
    handle: bytes
    dataset_schema: pa.Schema
    parameter_schema: pa.Schema


class FlightSql:
    def __init__(self, url: str, user: str, password: str) -> None:
        self._client = flight.FlightClient(url)
        self._token = self._client.authenticate_basic_token(user, password)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._client.close()

    def prepare(self, sql: str) -> Prepared:
        request = _pack("ActionCreatePreparedStatementRequest", sql.encode())
        (result,) = self._client.do_action(("CreatePreparedStatement", request), self._options())
        reply = protobuf.bytes_field(result.body.to_pybytes(), 2)
        handle, dataset, parameters = (protobuf.bytes_field(reply, field) for field in (1, 2, 3))
        return Prepared(handle, _schema(dataset), _schema(parameters))

    def bind(self, handle: bytes, parameters: pa.Table) -> bytes:
        """Returns the handle in the server's reply, which is empty if there is none."""
        reply = self._put(_command("CommandPreparedStatementQuery", handle), parameters)
        return protobuf.bytes_field(reply, 1)

    def update(self, handle: bytes) -> int:
        """Runs a prepared statement as JDBC runs updates, and returns the count."""
        reply = self._put(_command("CommandPreparedStatementUpdate", handle), pa.table({}))
        return protobuf.int_field(reply, 1)

    def query(self, handle: bytes) -> flight.FlightInfo:
        command = _command("CommandPreparedStatementQuery", handle)
        return self._client.get_flight_info(command, self._options())

    def sql_info(self) -> flight.FlightInfo:
        return self._client.get_flight_info(_command("CommandGetSqlInfo"), self._options())

    def fetch(
        self, info: flight.FlightInfo, timeout: float = PATIENCE_SECONDS
    ) -> flight.FlightStreamReader:
        (endpoint,) = info.endpoints
        return self._client.do_get(endpoint.ticket, self._options(timeout))

    def _put(self, command: flight.FlightDescriptor, rows: pa.Table) -> bytes:
        writer, replies = self._client.do_put(command, rows.schema, self._options())
        with writer:
            # `write_table` would send nothing for no rows, where the drivers send an empty batch.
            for batch in rows.to_batches() or [pa.RecordBatch.from_pylist([], rows.schema)]:
                writer.write_batch(batch)
            writer.done_writing()
            return bytes(replies.read() or b"")

    def _options(self, timeout: float = PATIENCE_SECONDS) -> flight.FlightCallOptions:
        return flight.FlightCallOptions(headers=[self._token], timeout=timeout)


def _pack(message: str, *fields: bytes) -> bytes:
    """Wraps a message in `google.protobuf.Any`."""
    type_url = f"type.googleapis.com/arrow.flight.protocol.sql.{message}"
    return protobuf.encode(type_url.encode(), protobuf.encode(*fields))


def _command(message: str, *fields: bytes) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_command(_pack(message, *fields))


def _schema(ipc: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(ipc)) if ipc else pa.schema([])
