"""A loopback port that leads to an HTTP server, and holds each request back for a time."""

import socket
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Self
from urllib.parse import urlsplit

_REQUEST_STARTS = (b"GET ", b"HEAD ")


class SlowProxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, url: str, seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = urlsplit(url).hostname, urlsplit(url).port or 80
        self.seconds = seconds
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Connection(BaseRequestHandler):
    server: SlowProxy

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.target) as onward:
            for end in (self.request, onward):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(target=self._reply, args=(onward,), daemon=True).start()
            while data := self.request.recv(1 << 16):
                if data.startswith(_REQUEST_STARTS):
                    time.sleep(self.server.seconds)
                onward.sendall(data)
            onward.shutdown(socket.SHUT_RDWR)

    def _reply(self, onward: socket.socket) -> None:
        buffer = memoryview(bytearray(1 << 20))
        with suppress(OSError):
            while length := onward.recv_into(buffer):
                self.request.sendall(buffer[:length])
            self.request.shutdown(socket.SHUT_RDWR)
