"""Flight as bare gRPC, for what no Flight client shows: headers, message sizes, broken uploads."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from threading import Semaphore
from typing import Self

import grpc
import pyarrow as pa
from pyarrow import flight

from support import protobuf
from support.common import PATIENCE_SECONDS
from support.flight import pack

_FLIGHT = "/arrow.flight.protocol.FlightService/"
_HEALTH_STATUSES = ("UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN")
_COMMAND_DESCRIPTOR = 2


def basic(user: str, password: str) -> str:
    """The value of an `authorization` header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@dataclass(frozen=True)
class Message:
    """One FlightData."""

    size: int
    ipc: pa.Message

    @classmethod
    def parse(cls, data: bytes) -> Self:
        header, body = protobuf.bytes_field(data, 2), protobuf.bytes_field(data, 1000)
        header += bytes(-len(header) % 8)
        framed = b"\xff\xff\xff\xff" + len(header).to_bytes(4, "little") + header + body
        return cls(len(data), pa.ipc.read_message(framed))


class Upload:
    """A DoPut that stays open until it is ended one way or another."""

    def __init__(self, start: Callable[[Iterator[bytes]], grpc.Call]) -> None:
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._sent = Semaphore(0)
        self._call = start(self._messages())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.cancel()

    def send(self, message: bytes) -> None:
        """Returns once the message is on the connection."""
        self._outbox.put(message)
        assert self._sent.acquire(timeout=PATIENCE_SECONDS)

    def send_last(self, message: bytes) -> None:
        """For a message that the server may refuse before it is known to have been sent."""
        self._outbox.put(message)

    def send_batch(self, batch: pa.RecordBatch) -> None:
        self.send(_flight_data(batch.serialize()))

    def cancel(self) -> None:
        self._call.cancel()
        self._outbox.put(None)

    def finish(self) -> grpc.StatusCode:
        self._outbox.put(None)
        return self.outcome()

    def outcome(self) -> grpc.StatusCode:
        with suppress(grpc.RpcError):
            list(self._call)
        return self._call.code()

    def _messages(self) -> Iterator[bytes]:
        for message in iter(self._outbox.get, None):
            yield message
            self._sent.release()


class BareGrpc:
    def __init__(self, address: str) -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
        self._channel = grpc.insecure_channel(address, options)
        self._headers: list[tuple[str, str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def health(self, service: str = "") -> str:
        check = self._channel.unary_unary("/grpc.health.v1.Health/Check")
        reply = check(protobuf.encode({1: service}), timeout=PATIENCE_SECONDS)
        return _HEALTH_STATUSES[protobuf.int_field(reply, 1)]

    def handshake(self, authorization: str) -> str:
        """Returns the reply's `authorization` header, which later calls then send."""
        call = self._channel.stream_stream(_FLIGHT + "Handshake")(
            iter([]), metadata=[("authorization", authorization)], timeout=PATIENCE_SECONDS
        )
        list(call)
        token: str = dict(call.initial_metadata())["authorization"]
        self._headers = [("authorization", token)]
        return token

    def prepare(self, sql: str) -> bytes:
        """Returns the handle."""
        request = pack("ActionCreatePreparedStatementRequest", {1: sql})
        (result,) = self._channel.unary_stream(_FLIGHT + "DoAction")(
            protobuf.encode({1: "CreatePreparedStatement", 2: request}),
            metadata=self._headers,
            timeout=PATIENCE_SECONDS,
        )
        packed_reply = protobuf.bytes_field(result, 1)
        return protobuf.bytes_field(protobuf.bytes_field(packed_reply, 2), 1)

    def messages(self, sql: str, timeout: float = PATIENCE_SECONDS) -> Iterator[Message]:
        """What DoGet sends for a query."""
        info = self._channel.unary_unary(_FLIGHT + "GetFlightInfo")(
            _descriptor(pack("CommandStatementQuery", {1: sql})),
            metadata=self._headers,
            timeout=timeout,
        )
        (endpoint,) = flight.FlightInfo.deserialize(info).endpoints
        stream = self._channel.unary_stream(_FLIGHT + "DoGet")(
            endpoint.ticket.serialize(), metadata=self._headers, timeout=timeout
        )
        return map(Message.parse, stream)

    def upload(
        self, command: bytes, schema: pa.Schema, timeout: float = PATIENCE_SECONDS
    ) -> Upload:
        upload = self._start_upload(timeout)
        upload.send(_opening(command, schema))
        return upload

    def put(self, command: bytes, schema: pa.Schema, *messages: bytes) -> grpc.StatusCode:
        """A whole upload, which the server may refuse at any point."""
        with self._start_upload(PATIENCE_SECONDS) as upload:
            for message in (_opening(command, schema), *messages):
                upload.send_last(message)
            return upload.finish()

    def _start_upload(self, timeout: float) -> Upload:
        do_put = self._channel.stream_stream(_FLIGHT + "DoPut")
        return Upload(partial(do_put, metadata=self._headers, timeout=timeout))


def _opening(command: bytes, schema: pa.Schema) -> bytes:
    return protobuf.encode({1: _descriptor(command)}) + _flight_data(schema.serialize())


def _descriptor(command: bytes) -> bytes:
    return protobuf.encode({1: _COMMAND_DESCRIPTOR, 2: command})


def _flight_data(ipc: pa.Buffer) -> bytes:
    message = pa.ipc.read_message(ipc)
    return protobuf.encode({2: bytes(message.metadata), 1000: bytes(message.body or b"")})
