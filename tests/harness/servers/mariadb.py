"""MariaDB, for live MySQL tables. It is Debian's build, as conda-forge has only the client."""

import os
import socket
import subprocess
from pathlib import Path

from harness import install
from harness.errors import StartError
from harness.loopback import HOST, free_ports
from harness.server import Launch, Server

USER = "test"
PASSWORD = "testsecret"
TIME_ZONE = "+02:00"
"""Not UTC, so that a client which ignores the server's zone gets wrong answers."""

_ACCOUNT = f"""CREATE USER IF NOT EXISTS {USER}@'{HOST}' IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON *.* TO {USER}@'{HOST}' WITH GRANT OPTION;
"""


def _command(root: Path, directory: Path) -> list[str]:
    command = [str(root / "usr/sbin/mariadbd"), "--no-defaults", f"--basedir={root / 'usr'}"]
    command += [f"--datadir={directory / 'data'}", "--innodb-log-file-size=32M"]
    return [*command, "--user=root"] if os.geteuid() == 0 else command


def _environment(root: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("**/lib/*-linux-*")))}


def _create_system_tables(root: Path, directory: Path) -> None:
    """As mariadb-install-db does, which needs programs of two more packages."""
    (directory / "data").mkdir()
    (tables,) = root.glob("usr/share/*/*_system_tables.sql")
    result = subprocess.run(
        [*_command(root, directory), "--bootstrap"],
        input=f"CREATE DATABASE mysql;\nUSE mysql;\n{tables.read_text()}",
        env={**os.environ, **_environment(root)},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise StartError(f"mariadbd --bootstrap failed:\n{result.stdout}{result.stderr}")


def _greets(port: int) -> bool:
    try:
        with socket.create_connection((HOST, port), timeout=10) as connection:
            return b"MariaDB" in connection.recv(1024)
    except OSError:
        return False


def prepare(directory: Path) -> Launch:
    root = install.from_debian("mariadb-server-core")
    _create_system_tables(root, directory)
    (directory / "account.sql").write_text(_ACCOUNT)
    (port,) = free_ports(1)
    return Launch(
        command=[
            *_command(root, directory),
            *(f"--bind-address={HOST}", f"--port={port}", "--socket=", "--skip-name-resolve"),
            *(f"--init-file={directory / 'account.sql'}", f"--default-time-zone={TIME_ZONE}"),
            *("--character-set-server=utf8mb4", "--max-connections=300"),
            *("--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"),
        ],
        environment=_environment(root),
        addresses={"mariadb": f"{HOST}:{port}"},
        steps=[lambda: _greets(port)],
    )


SERVER = Server("mariadb", services=("mariadb",), prepare=prepare)
