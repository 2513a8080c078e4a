"""PostgreSQL's protocol by hand, for the messages that no driver would send."""

import socket
import struct
from typing import Self

from support.common import PATIENCE_SECONDS

VERSION_3 = 3 << 16
TLS_REQUEST = struct.pack("!ii", 8, 80_877_103)


def message(tag: str, *fields: str | bytes) -> bytes:
    """Text gets its NUL. The tag of a connection's first message is empty."""
    body = b"".join(it.encode() + b"\0" if isinstance(it, str) else it for it in fields)
    return tag.encode() + struct.pack("!i", len(body) + 4) + body


def startup(user: str, version: int = VERSION_3) -> bytes:
    return message("", struct.pack("!i", version), "user", user, "")


def parse(sql: str, name: str = "") -> bytes:
    return message("P", name, sql, bytes(2))


def bind(portal: str = "", statement: str = "") -> bytes:
    return message("B", portal, statement, bytes(6))


def execute(portal: str = "", rows: int = 0) -> bytes:
    return message("E", portal, struct.pack("!i", rows))


SYNC = message("S")


class BarePostgres:
    def __init__(self, address: tuple[str, int]) -> None:
        self.socket = socket.create_connection(address, PATIENCE_SECONDS)
        self._replies = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._replies.close()
        self.socket.close()

    def receive(self) -> tuple[str, bytes]:
        """The tag is empty once the server has hung up."""
        if not (head := self._replies.read(5)):
            return "", b""
        return head[:1].decode(), self._replies.read(int.from_bytes(head[1:]) - 4)

    def ask(self, *messages: bytes) -> str:
        """The replies' tags until the server is ready or hangs up, with each error's code."""
        self.socket.sendall(b"".join(messages))
        tags = ""
        while not tags.endswith("Z"):
            tag, body = self.receive()
            if not tag:
                break
            code = body.partition(b"\0C")[2][:5].decode()
            tags += f"E({code})" if tag == "E" else tag
        return tags
