"""PostgreSQL servers: the shared one, and private ones that can be reconfigured."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness.servers.postgres import PASSWORD, USER, prepare, program
from support.certificates import Identity
from support.common import unique, wait_until
from support.private_server import PrivateServer


class Postgres:
    def __init__(self, address: str) -> None:
        """`address` is `host:port`."""
        self.address = address
        self.host, self.port = address.split(":")

    def connection_string(self, database: str = "postgres") -> str:
        login = f"user={USER} password={PASSWORD} gssencmode=disable"
        return f"host={self.host} port={self.port} dbname={database} {login}"

    def run(self, sql: str, database: str = "postgres") -> list[str]:
        """Returns psql's lines."""
        flags = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]
        command = [program("psql"), *flags, "--command", sql, self.connection_string(database)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def create_database(self) -> str:
        name = unique("db")
        self.run(f"CREATE DATABASE {name}")
        return name

    def drop_database(self, name: str) -> None:
        self.run(f"DROP DATABASE {name} WITH (FORCE)")

    def secret_sql(self, name: str, **overrides: str | None) -> str:
        """An override of None leaves the key out."""
        login = {"host": self.host, "port": self.port, "username": USER, "password": PASSWORD}
        pairs = (f"{k} '{v}'" for k, v in {**login, **overrides}.items() if v is not None)
        return f"CREATE OR REPLACE PERSISTENT SECRET {name} (TYPE POSTGRESQL, {', '.join(pairs)})"


class PrivatePostgres(Postgres, PrivateServer):
    def __init__(self, directory: Path) -> None:
        launch = prepare(directory)
        Postgres.__init__(self, launch.addresses["postgres"])
        PrivateServer.__init__(self, directory, launch)

    def stop(self) -> None:
        if self._process.is_running():
            os.kill(self._process.pid, signal.SIGINT)
            wait_until(lambda: not self._process.is_running(), "PostgreSQL has stopped")

    def insist_on_tls(self, identity: Identity) -> None:
        """Restarts it with this certificate."""
        self.stop()
        data = self._directory / "data"
        shutil.copy(identity.certificate, data / "server.crt")
        Path(shutil.copy(identity.key, data / "server.key")).chmod(0o600)
        (data / "pg_hba.conf").write_text(f"hostssl all all {self.host}/32 scram-sha-256\n")
        self._flags = ("--ssl=on",)
        self.start()
