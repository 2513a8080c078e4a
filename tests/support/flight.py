"""Flight SQL one call at a time, to see what a driver hides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from pyarrow import flight

from support import protobuf
from support.common import PATIENCE_SECONDS

_SESSION_OPTION_ERRORS = ("UNSPECIFIED", "INVALID_NAME", "INVALID_VALUE", "ERROR")
_CLOSE_STATUSES = ("UNSPECIFIED", "CLOSED", "CLOSING", "NOT_CLOSEABLE")
_CANCEL_STATUSES = ("UNSPECIFIED", "CANCELLED", "CANCELLING", "NOT_CANCELLABLE")


def pack(message: str, fields: protobuf.Fields | None = None) -> bytes:
    """A message of FlightSql.proto, wrapped in `google.protobuf.Any`."""
    type_url = f"type.googleapis.com/arrow.flight.protocol.sql.{message}"
    return protobuf.encode({1: type_url, 2: protobuf.encode(fields or {})})


def read_schema(ipc: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(ipc)) if ipc else pa.schema([])


def batches_of(rows: pa.Table) -> list[pa.RecordBatch]:
    """For no rows, the drivers send an empty batch where pyarrow would send none."""
    return list(rows.to_batches() or [pa.RecordBatch.from_pylist([], rows.schema)])


@dataclass(frozen=True)
class Prepared:
    handle: bytes
    dataset_schema: pa.Schema
    parameter_schema: pa.Schema


class FlightSqlCalls(ABC):
    """Flight SQL's messages, over whichever Flight client a subclass has."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def prepare(self, sql: str) -> Prepared:
        request = pack("ActionCreatePreparedStatementRequest", {1: sql})
        (result,) = self._do_action("CreatePreparedStatement", request)
        reply = protobuf.bytes_field(result, 2)
        handle, dataset, parameters = (protobuf.bytes_field(reply, field) for field in (1, 2, 3))
        return Prepared(handle, read_schema(dataset), read_schema(parameters))

    def close_prepared(self, handle: bytes) -> None:
        request = pack("ActionClosePreparedStatementRequest", {1: handle})
        self._do_action("ClosePreparedStatement", request)

    def bind(self, handle: bytes, parameters: pa.Table) -> bytes:
        """Returns the handle in the server's reply, which is empty if there is none."""
        reply = self._do_put(pack("CommandPreparedStatementQuery", {1: handle}), parameters)
        return protobuf.bytes_field(reply, 1)

    def update(self, handle: bytes, parameters: pa.Table | None = None) -> int:
        """Runs a prepared statement as JDBC runs updates, and returns the count."""
        command = pack("CommandPreparedStatementUpdate", {1: handle})
        reply = self._do_put(command, pa.table({}) if parameters is None else parameters)
        return protobuf.int_field(reply, 1)

    def query(self, handle: bytes) -> flight.FlightInfo:
        return self.info("CommandPreparedStatementQuery", {1: handle})

    def sql_info(self) -> flight.FlightInfo:
        return self.info("CommandGetSqlInfo")

    def info(self, command: str, fields: protobuf.Fields | None = None) -> flight.FlightInfo:
        return self._get_flight_info(pack(command, fields))

    def read(self, command: str, fields: protobuf.Fields | None = None) -> pa.Table:
        """The whole result of a command, whose stream must have the schema that was promised."""
        info = self.info(command, fields)
        result = self.fetch(info).read_all()
        assert result.schema == info.schema
        return result

    def cancel(self, info: flight.FlightInfo) -> str:
        (result,) = self._do_action("CancelFlightInfo", protobuf.encode({1: info.serialize()}))
        return _CANCEL_STATUSES[protobuf.int_field(result, 1)]

    def session_options(self) -> dict[str, str]:
        (result,) = self._do_action("GetSessionOptions", b"")
        options = protobuf.map_field(result, 1).items()
        return {name: protobuf.bytes_field(value, 1).decode() for name, value in options}

    def set_session_options(self, **options: str | None) -> dict[str, str]:
        """None erases an option. Returns the error of each one that was refused."""
        entries = [
            protobuf.encode({1: name, 2: protobuf.encode({1: value})})
            for name, value in options.items()
        ]
        (result,) = self._do_action("SetSessionOptions", protobuf.encode({1: entries}))
        errors = protobuf.map_field(result, 1).items()
        return {name: _SESSION_OPTION_ERRORS[protobuf.int_field(why, 1)] for name, why in errors}

    def close_session(self) -> str:
        (result,) = self._do_action("CloseSession", b"")
        return _CLOSE_STATUSES[protobuf.int_field(result, 1)]

    @abstractmethod
    def fetch(self, info: flight.FlightInfo) -> pa.RecordBatchReader: ...

    @abstractmethod
    def close(self) -> None:
        """Drops the connection, without a goodbye."""

    @abstractmethod
    def _do_action(self, action: str, body: bytes) -> list[bytes]: ...

    @abstractmethod
    def _get_flight_info(self, command: bytes) -> flight.FlightInfo: ...

    @abstractmethod
    def _do_put(self, command: bytes, rows: pa.Table) -> bytes: ...


class FlightSql(FlightSqlCalls):
    """Through `pyarrow.flight`."""

    def __init__(self, url: str, user: str, password: str) -> None:
        self.timeout: float = PATIENCE_SECONDS
        """The deadline of each call but a fetch, in seconds."""
        self._client = flight.FlightClient(url)
        self._headers = [self._client.authenticate_basic_token(user, password)]

    def fetch(
        self, info: flight.FlightInfo, timeout: float = PATIENCE_SECONDS
    ) -> flight.FlightStreamReader:
        (endpoint,) = info.endpoints
        return self._client.do_get(endpoint.ticket, self._options(timeout))

    def stream(self, sql: str, timeout: float = PATIENCE_SECONDS) -> flight.FlightStreamReader:
        return self.fetch(self.query(self.prepare(sql).handle), timeout)

    def schema(self, command: str, fields: protobuf.Fields | None = None) -> pa.Schema:
        descriptor = flight.FlightDescriptor.for_command(pack(command, fields))
        return self._client.get_schema(descriptor, self._options()).schema

    def close(self) -> None:
        self._client.close()

    def _do_action(self, action: str, body: bytes) -> list[bytes]:
        results = self._client.do_action((action, body), self._options())
        return [result.body.to_pybytes() for result in results]

    def _get_flight_info(self, command: bytes) -> flight.FlightInfo:
        descriptor = flight.FlightDescriptor.for_command(command)
        return self._client.get_flight_info(descriptor, self._options())

    def _do_put(self, command: bytes, rows: pa.Table) -> bytes:
        descriptor = flight.FlightDescriptor.for_command(command)
        writer, replies = self._client.do_put(descriptor, rows.schema, self._options())
        with writer:
            for batch in batches_of(rows):
                writer.write_batch(batch)
            writer.done_writing()
            return bytes(replies.read() or b"")

    def _options(self, timeout: float | None = None) -> flight.FlightCallOptions:
        return flight.FlightCallOptions(headers=self._headers, timeout=timeout or self.timeout)
