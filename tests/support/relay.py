"""A loopback port that leads to another, and remembers what passed."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Self


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class Relay:
    def __init__(self, target: str) -> None:
        """`target` is `host:port`."""
        self.requests = bytearray()
        self.replies = bytearray()
        self.damage: dict[bytes, bytes] = {}
        """Replacements that are made in replies."""
        self._clients: list[socket.socket] = []
        clients, carry = self._clients, self._carry
        host, port = target.split(":")

        class Connection(BaseRequestHandler):
            def handle(self) -> None:
                clients.append(self.request)
                with socket.create_connection((host, int(port))) as onward:
                    carry(self.request, onward)

        self._server = _Server(("127.0.0.1", 0), Connection)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def cut(self) -> None:
        """Ends each connection with no error, as if the target had sent all that it had."""
        while self._clients:
            with suppress(OSError):
                self._clients.pop().shutdown(socket.SHUT_RDWR)

    def _carry(self, client: socket.socket, onward: socket.socket) -> None:
        """Serves one connection to its end."""
        Thread(target=_pump, args=(client, onward, self.requests), daemon=True).start()
        _pump(onward, client, self.replies, self.damage.items())


def _pump(
    source: socket.socket,
    sink: socket.socket,
    record: bytearray,
    damage: Iterable[tuple[bytes, bytes]] = (),
) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            for sent, received in damage:
                data = data.replace(sent, received)
            record += data
            sink.sendall(data)
    # After a reset too, or a sink that has nothing to send would never learn of it.
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
