"""The SQL files, which `cargo test` runs through Flight SQL, through the other two doors."""

from contextlib import ExitStack
from functools import cache

import pytest

from harness.paths import CHECKOUT
from support.doors import Doors
from support.sql_files import Curl, Psql, Psycopg, mismatch, records_in

FILES = sorted(CHECKOUT.glob("tests/sql/*.slt"))


@pytest.mark.parametrize("client", [Psql, Psycopg, Curl])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_file(file, client, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    records = [it for it in records_in(file, scratch) if it.skipped_for != client.door]

    with Doors(tmp_path, ["--allow-path", scratch]) as server, ExitStack() as stack:
        connection = cache(lambda _name: client(server, stack))
        found = {it.line: mismatch(it, connection(it.connection)) for it in records}

    assert found
    assert [f"{file.name}:{line}: {it}" for line, it in found.items() if it is not None] == []
