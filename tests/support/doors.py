"""The PostgreSQL and HTTP doors, and the real programs that knock on them."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import make_conninfo

from harness.servers.postgres import program
from support.common import PATIENCE_SECONDS
from support.skein import ADMIN_PASSWORD, Skein

ALL_DOORS = ("--postgres-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")

ENDLESS = "SELECT sum(value) FROM generate_series(1, 1000000000000000) t (value)"
"""Runs until it is stopped, and gives no row meanwhile."""


@dataclass(frozen=True)
class Reply:
    """What curl made of a request."""

    exit_code: int
    status: int
    headers: Mapping[str, list[str]]
    body: str

    def rows(self, **parsing: Any) -> list[Any]:  # noqa: ANN401
        assert (self.exit_code, self.status) == (0, 200), self.body
        return [json.loads(line, **parsing) for line in self.body.split("\n")[:-1]]


class Doors(Skein):
    """A server with all three."""

    def __init__(self, home: Path, flags: Sequence[str | Path] = ()) -> None:
        super().__init__(home, [*ALL_DOORS, *flags])

    @property
    def postgres_address(self) -> tuple[str, int]:
        url = urlsplit(self.side_urls[0])
        return str(url.hostname), int(url.port or 0)

    def conninfo(self, **overrides: str) -> str:
        login = {"user": "admin", "password": ADMIN_PASSWORD, "gssencmode": "disable"}
        return make_conninfo(self.side_urls[0], **(login | overrides))

    def psycopg(self, **overrides: str) -> psycopg.Connection:
        return psycopg.connect(self.conninfo(**overrides), autocommit=True)

    def psql_command(self, **overrides: str) -> list[str]:
        return [program("psql"), "--no-psqlrc", "--no-password", self.conninfo(**overrides)]

    def psql(self, script: str, *flags: str, **overrides: str) -> subprocess.CompletedProcess[str]:
        return run([*self.psql_command(**overrides), "--set=ON_ERROR_STOP=1", *flags], script)

    def curl_command(self, *flags: str | Path, path: str = "/q") -> list[str | Path]:
        return ["curl", "--disable", "--noproxy", "*", "--silent", *flags, self.side_urls[1] + path]

    def request(self, *flags: str | Path, body: str = "", path: str = "/q") -> Reply:
        report = ("--write-out", "%{stderr}%{http_code} %{header_json}")
        done = run(self.curl_command(*report, *flags, path=path), body)
        status, headers = done.stderr.split(" ", 1)
        return Reply(done.returncode, int(status), json.loads(headers), done.stdout)

    def curl(self, sql: str, *flags: str | Path, login: str = f"admin:{ADMIN_PASSWORD}") -> Reply:
        user = ("--user", login) if login else ()
        return self.request(*user, "--data-binary", "@-", *flags, body=json.dumps({"query": sql}))


def client_environment() -> dict[str, str]:
    """Without the settings that whoever runs the tests keeps for their own databases."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return kept | {"LC_ALL": "C.UTF-8"}


def run(command: Sequence[str | Path], stdin: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        input=stdin,
        env=client_environment(),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_SECONDS,
        check=False,
    )
