"""PostgreSQL, which holds the metadata of DuckLakes."""

import os
import subprocess
from pathlib import Path

from harness import install
from harness.errors import StartError
from harness.loopback import HOST, free_ports
from harness.server import Launch, Server

USER = "test"
PASSWORD = "testsecret"

_VERSION = "18.6"
_NOBODY = 65534


def program(name: str) -> str:
    return str(install.from_conda_forge("postgresql", _VERSION) / name)


def _unprivileged(name: str) -> list[str]:
    """PostgreSQL refuses to run as root, and another user could not enter root's cache.

    In a user namespace of its own, it has no privileges and still owns the caller's files.
    """
    if os.geteuid() != 0:
        return [program(name)]
    unshare = install.require("unshare", "install util-linux, or run the tests as another user")
    return [unshare, "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}", program(name)]


def _create_cluster(directory: Path) -> None:
    (directory / "password").write_text(PASSWORD)
    command = [
        *_unprivileged("initdb"),
        *("--pgdata=data", f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"),
        *("--encoding=UTF8", "--locale=C", "--no-sync"),
    ]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise StartError(f"initdb failed:\n{result.stdout}{result.stderr}")


def _accepts_connections(port: int) -> bool:
    command = [program("pg_isready"), "--quiet", f"--host={HOST}", f"--port={port}"]
    return subprocess.run(command, check=False).returncode == 0


def prepare(directory: Path) -> Launch:
    _create_cluster(directory)
    (port,) = free_ports(1)
    return Launch(
        command=[
            *_unprivileged("postgres"),
            *("-D", str(directory / "data"), "-h", HOST, "-p", str(port)),
            *("--unix_socket_directories=", "--fsync=off", "--jit=off", "--max_connections=300"),
        ],
        addresses={"postgres": f"{HOST}:{port}"},
        steps=[lambda: _accepts_connections(port)],
    )


SERVER = Server("postgres", services=("postgres",), prepare=prepare)
