"""`COPY FROM STDIN` and `COPY TO STDOUT` in `skein sql`."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.common import PATIENCE_SECONDS
from support.skein import ADMIN_PASSWORD, BINARY
from support.terminal import CTRL_C, ENTER, Terminal

BIRDS = '1,"grey, ""wild""\ngoose"\n2,""\n3,\n4,鵝\n'
MEGABYTES_OF_ROWS = "".join(f"{n},{'鵝' * 300}\n" for n in range(5000))


@dataclass
class Shell:
    """Runs `skein sql` again and again on the same data."""

    home: Path
    flags: list
    table: str

    def start(self, *arguments):
        return subprocess.Popen(
            [BINARY.absolute(), "sql", *self.flags, *arguments],
            cwd=self.home,
            env={**os.environ, "SKEIN_PASSWORD": ADMIN_PASSWORD},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, *arguments, piped="", status=0):
        """Returns standard output, or for a failure standard error."""
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(piped, 2 * PATIENCE_SECONDS)
            finally:
                process.kill()
        assert process.returncode == status, errors
        return errors if status else output

    def contents(self):
        return self.run("-c", f"COPY (SELECT * FROM {self.table} ORDER BY id) TO STDOUT")

    def terminal(self):
        return Terminal(self.home, *self.flags, SKEIN_PASSWORD=ADMIN_PASSWORD)


@pytest.fixture(params=["local", "remote"])
def shell(request, tmp_path, skein, name):
    """Has an empty table of the test's `name`."""
    flags = {"local": ["--local", "--data-dir", tmp_path / "data"], "remote": ["--url", skein.url]}
    shell = Shell(tmp_path, flags[request.param], name)
    shell.run("-c", f"CREATE TABLE {name} (id INT NOT NULL, name TEXT)")
    return shell


@pytest.mark.parametrize("rows", [BIRDS, MEGABYTES_OF_ROWS], ids=["awkward", "many"])
def test_piped_rows_come_back_as_they_went_in(shell, name, rows):
    shell.run("-c", f"COPY {name} FROM STDIN", piped=rows)

    assert shell.contents() == rows


def test_options_and_columns_apply_in_both_directions(shell, name):
    text, options = "name|id\ngoose|1\n?|2\n", "(DELIMITER '|', HEADER, NULL '?')"

    shell.run("-c", f"COPY {name} (name, id) FROM STDIN {options}", piped=text)

    assert shell.contents() == "1,goose\n2,\n"
    assert shell.run("-c", f"COPY {name} (name, id) TO STDOUT {options}") == text


def test_rows_in_a_script_run_to_the_marker_or_to_its_end(shell, name):
    script = f"""COPY {name} FROM STDIN;
1,it's; not SQL
\\.
INSERT INTO {name} VALUES (2, 'swan');
COPY {name} FROM STDIN;
3,duck
"""

    shell.run(piped=script)

    assert shell.contents() == '1,"it\'s; not SQL"\n2,swan\n3,duck\n'


def test_rows_are_typed_at_the_prompt_and_ctrl_c_takes_them_back(shell, name):
    with shell.terminal() as terminal:
        terminal.wait_for_prompt()
        terminal.press(f"COPY {name} FROM STDIN;{ENTER}")
        terminal.wait_for("Enter the rows")
        terminal.press(f"9,duck{ENTER}")
        terminal.wait_for("9,duck")
        terminal.press(CTRL_C)
        terminal.wait_for_prompt()

        terminal.press(f"COPY {name} FROM STDIN;{ENTER}")
        terminal.wait_for("(?s)Enter the rows.*Enter the rows")
        terminal.press(f"1,goose{ENTER}2,swan{ENTER}\\.{ENTER}")

        assert terminal.enter(f"COPY {name} TO STDOUT;").startswith("1,goose\n2,swan")
        assert terminal.leave() == 0
    assert shell.contents() == "1,goose\n2,swan\n"


def test_a_bad_row_is_named_and_nothing_is_loaded(shell, name):
    rows = f"{MEGABYTES_OF_ROWS}five,duck\n6,swan\n"

    error = shell.run("-c", f"COPY {name} FROM STDIN", piped=rows, status=1)

    assert 'column "id" on line 5001' in error
    assert shell.contents() == ""


def test_a_client_that_is_killed_part_way_loads_nothing(shell, db, name):
    with shell.start("-c", f"COPY {name} FROM STDIN") as process:
        # A pipe holds little, so by the end of this most of the rows have been sent.
        process.stdin.write(MEGABYTES_OF_ROWS * 4)
        process.stdin.flush()
        process.kill()

    db.wait_until_all_is_freed()
    assert shell.contents() == ""


def test_stdout_is_csv_whatever_the_format_of_the_shell(shell):
    for shell_format in ("table", "csv", "json"):
        output = shell.run("--format", shell_format, "-c", "COPY (SELECT 1, 'a,b') TO STDOUT")

        assert output == '1,"a,b"\n'


@pytest.mark.parametrize("direction", ["FROM STDIN", "TO STDOUT"])
def test_other_formats_are_refused(shell, name, direction):
    for other in ("PARQUET", "ORC", "JSON"):
        sql = f"COPY {name} {direction} (FORMAT {other})"

        assert "only CSV" in shell.run("-c", sql, piped='{"id": 1}\n', status=1)


def test_a_driver_is_told_how_else_to_load(db, birds):
    assert "ingest" in db.failure(f"COPY {birds} FROM STDIN").message
