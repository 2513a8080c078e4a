"""Ports and probes on 127.0.0.1, the only address that the services listen on."""

import http.client
import random
import socket
from urllib.parse import urlsplit

HOST = "127.0.0.1"

# Below the ephemeral range, so no outgoing connection takes a port before its server binds it.
_PORTS = range(20000, 32000)


def free_ports(count: int) -> list[int]:
    candidates = filter(_is_free, random.sample(_PORTS, len(_PORTS)))
    return [next(candidates) for _ in range(count)]


def answers_http(url: str) -> bool:
    """Whether a GET gets any answer short of a server error."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=10)
    try:
        connection.request("GET", parts.path or "/")
        return connection.getresponse().status < http.HTTPStatus.INTERNAL_SERVER_ERROR
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True
