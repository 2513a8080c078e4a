"""Azurite: Microsoft's emulator of Azure Blob Storage."""

import base64
from pathlib import Path

from harness import install
from harness.loopback import HOST, answers_http, free_ports
from harness.server import Launch, Server

ACCOUNT = "testaccount"
ACCOUNT_KEY = base64.b64encode(b"testsecret").decode()
ENVIRONMENT = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}

_VERSION = "3.35.0"


def command(port: int) -> list[str]:
    return [
        str(install.from_npm("azurite", _VERSION) / "azurite-blob"),
        *("--blobHost", HOST, "--blobPort", str(port)),
        "--inMemoryPersistence",
        "--disableTelemetry",
        "--skipApiVersionCheck",
        "--silent",
    ]


def _prepare(_directory: Path) -> Launch:
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}"
    return Launch(
        command=command(port),
        environment=ENVIRONMENT,
        addresses={"azure": url},
        steps=[lambda: answers_http(url)],
    )


SERVER = Server("azurite", services=("azure",), prepare=_prepare)
