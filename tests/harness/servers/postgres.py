"""PostgreSQL, for live tables and for the metadata of DuckLakes."""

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

    In a user namespace of its own, it has no privileges and still owns the caller's files. Where
    those are forbidden, as in many containers, it keeps only the right to ignore files' modes.
    """
    if os.geteuid() != 0:
        return [program(name)]
    hint = "install util-linux, or run the tests as another user"
    unshare = [install.require("unshare", hint), "--user"]
    unshare += [f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode == 0:
        return [*unshare, program(name)]
    user = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    rights = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    rights.append("--securebits=+no_setuid_fixup")  # Or access(2) would leave that right out.
    return [install.require("setpriv", hint), *user, *rights, program(name)]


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
