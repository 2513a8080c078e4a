"""A relay to an HTTP server, which holds each request back for a time."""

import socket
import time
from contextlib import suppress
from threading import Thread

from support.relay import Relay

_REQUEST_STARTS = (b"GET ", b"HEAD ")


class SlowProxy(Relay):
    """It keeps no copy of what passes, which would cost the engines their processor."""

    def __init__(self, url: str, seconds: float) -> None:
        super().__init__(url.removeprefix("http://"))
        self.url = f"http://{self.address}"
        self._seconds = seconds

    def _carry(self, client: socket.socket, onward: socket.socket) -> None:
        with suppress(OSError):
            for end in (client, onward):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(target=_reply, args=(onward, client), daemon=True).start()
            while data := client.recv(1 << 16):
                if data.startswith(_REQUEST_STARTS):
                    time.sleep(self._seconds)
                onward.sendall(data)
            onward.shutdown(socket.SHUT_RDWR)


def _reply(onward: socket.socket, client: socket.socket) -> None:
    buffer = memoryview(bytearray(1 << 20))
    with suppress(OSError):
        while length := onward.recv_into(buffer):
            client.sendall(buffer[:length])
        client.shutdown(socket.SHUT_RDWR)
