"""A relay that cuts, stalls or truncates what passes, or answers HTTP requests with a refusal."""

import re
import selectors
import socket
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, StrEnum
from threading import Lock

from support.relay import Relay

_HTTP_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /")


class Harm(StrEnum):
    CUT = "cut"
    """The connection is reset."""
    TRUNCATE = "truncate"
    """It is closed as if all had been sent."""
    STALL = "stall"
    """It stays open, and carries nothing ever again."""
    TOO_MANY_REQUESTS = "429"
    UNAVAILABLE = "503"

    @property
    def is_status(self) -> bool:
        return self.isdigit()


class Unit(Enum):
    BYTES_SENT = "bytes to the source"
    BYTES_RECEIVED = "bytes from the source"
    REQUESTS = "requests"


@dataclass(frozen=True)
class Fault:
    harm: Harm
    position: int
    """How many of `unit` pass first, over all connections."""
    unit: Unit
    lasts: bool
    """Whether every connection then meets it, or only the one."""

    def __str__(self) -> str:
        kind = "lasting" if self.lasts else "passing"
        return f"a {kind} {self.harm} after {self.position} {self.unit.value}"


class FaultProxy(Relay):
    def __init__(self, target: str) -> None:
        super().__init__(target)
        self.passed: Counter[Unit] = Counter()
        self.has_fired = False
        self.stalled: set[socket.socket] = set()
        """The stalled connections that the client has not closed."""
        self.retry_after: int | None = None
        """The seconds that a refusal asks for."""
        self._fault: Fault | None = None
        self._lock = Lock()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.cut()

    def arm(self, fault: Fault | None) -> None:
        """Counts from nothing again. None lifts the fault, and revives no stalled connection."""
        with self._lock:
            self._fault, self.has_fired = fault, False
            self.passed.clear()

    def _receive(self, sender: socket.socket, _client: socket.socket) -> bytes:
        return sender.recv(1 << 16)

    def _carry(self, client: socket.socket, onward: socket.socket) -> None:
        with suppress(OSError), selectors.DefaultSelector() as ends:
            for end in (client, onward):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ends.register(end, selectors.EVENT_READ)
            harm = None
            while not harm:
                sender = client if ends.select()[0][0].fileobj is client else onward
                if not (data := self._receive(sender, client)):
                    return
                if sender is onward:
                    harm = self._pass(data, Unit.BYTES_RECEIVED, client)
                elif not (_HTTP_REQUEST.match(data) and (harm := self._admit(1, Unit.REQUESTS)[1])):
                    harm = self._pass(data, Unit.BYTES_SENT, onward)
            self._inflict(harm, client)

    def _pass(self, data: bytes, unit: Unit, receiver: socket.socket) -> Harm | None:
        admitted, harm = self._admit(len(data), unit)
        receiver.sendall(data[:admitted])
        return harm

    def _admit(self, amount: int, unit: Unit) -> tuple[int, Harm | None]:
        """How much of `amount` may pass, and what then befalls its connection."""
        with self._lock:
            fault, harm = self._fault, None
            if fault and fault.unit is unit and self.passed[unit] + amount > fault.position:
                amount, harm = fault.position - self.passed[unit], fault.harm
                self._fault, self.has_fired = fault if fault.lasts else None, True
            self.passed[unit] += amount
            return amount, harm

    def _inflict(self, harm: Harm, client: socket.socket) -> None:
        if harm is Harm.CUT:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
            return
        if harm.is_status:
            asked = "" if self.retry_after is None else f"retry-after: {self.retry_after}\r\n"
            head = f"HTTP/1.1 {harm} Refused\r\n{asked}content-length: 0\r\nconnection: close\r\n"
            client.sendall(f"{head}\r\n".encode())
        if harm is Harm.STALL:
            self.stalled.add(client)
        else:
            client.shutdown(socket.SHUT_WR)
        try:
            # Closing with bytes unread would reset the connection.
            while client.recv(1 << 16):
                pass
        finally:
            self.stalled.discard(client)


@dataclass(frozen=True)
class KafkaRequest:
    connection: socket.socket
    key: int
    version: int


class KafkaProxy(FaultProxy):
    """Puts its own address for the broker's in answers, so that every connection comes to it."""

    def __init__(self, target: str) -> None:
        super().__init__(target)
        self.asked: list[KafkaRequest] = []
        self.meddle: Callable[[KafkaRequest, bytes], bytes | None] = lambda _, answer: answer
        """May change an answer, which starts with its size, or stall its connection with None."""
        self._advertised = _on_the_wire(target), _on_the_wire(self.address)
        self._pending: dict[tuple[socket.socket, bytes], KafkaRequest] = {}

    def _receive(self, sender: socket.socket, client: socket.socket) -> bytes:
        """A whole message."""
        if not (size := sender.recv(4, socket.MSG_WAITALL)):
            return b""
        message = size + sender.recv(int.from_bytes(size), socket.MSG_WAITALL)
        if sender is client:
            key, version = int.from_bytes(message[4:6]), int.from_bytes(message[6:8])
            self._pending[client, message[8:12]] = request = KafkaRequest(client, key, version)
            self.asked.append(request)
            return message
        request = self._pending.pop((client, message[4:8]))
        answer = self.meddle(request, message.replace(*self._advertised))
        if answer is None:
            self._inflict(Harm.STALL, client)
        return answer or b""


def _on_the_wire(address: str) -> bytes:
    host, port = address.split(":")
    return host.encode() + int(port).to_bytes(4)
