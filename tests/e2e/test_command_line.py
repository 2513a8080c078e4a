"""`skein sql`, `skein serve --init` and `skein demo`."""

import csv
import json
import re

import pytest

from support.skein import ADMIN_PASSWORD, Skein, run_skein

BIRDS = """SELECT * FROM (VALUES (1, 'goose, "grey"'), (2, 'swan')) AS t (id, name) ORDER BY id"""


@pytest.fixture
def skein_sql(skein):
    def run(*arguments, password=ADMIN_PASSWORD):
        return run_skein("sql", "--url", skein.url, *arguments, SKEIN_PASSWORD=password)

    return run


def output_of(command):
    assert command.returncode == 0, command.stderr
    return command.stdout


def test_sql_prints_a_table(skein_sql):
    output = output_of(skein_sql("-c", BIRDS, "--format", "table"))

    assert re.search(r"id\W+name\W+1\W+goose, \"grey\"\W+2\W+swan", output)


def test_sql_prints_csv(skein_sql):
    lines = output_of(skein_sql("--user", "admin", "-c", BIRDS, "--format", "csv")).splitlines()

    assert list(csv.reader(lines)) == [["id", "name"], ["1", 'goose, "grey"'], ["2", "swan"]]


def test_sql_prints_one_json_object_a_line(skein_sql):
    lines = output_of(skein_sql("-c", BIRDS, "--format", "json")).splitlines()

    assert [json.loads(line) for line in lines] == [
        {"id": 1, "name": 'goose, "grey"'},
        {"id": 2, "name": "swan"},
    ]


def test_sql_runs_a_write_once(skein_sql, db, name):
    output_of(skein_sql("-c", f"CREATE TABLE {name} (id INT)"))
    output_of(skein_sql("-c", f"INSERT INTO {name} VALUES (7)"))

    assert db.column(f"SELECT id FROM {name}") == [7]


def test_sql_reports_an_error_on_stderr(skein_sql):
    command = skein_sql("-c", "SELECT * FROM no_such_table")

    assert (command.returncode, command.stdout) == (1, "")
    assert "no_such_table" in command.stderr


def test_sql_reports_a_wrong_password(skein_sql):
    command = skein_sql("-c", "SELECT 1", password="wrong")

    assert (command.returncode, command.stdout) == (1, "")
    assert "password" in command.stderr


def test_an_init_file_runs_at_every_start(tmp_path):
    init = tmp_path / "init.sql"
    init.write_text("CREATE TABLE IF NOT EXISTS starts (n INT);\nINSERT INTO starts VALUES (1);\n")

    with Skein(tmp_path, ["--init", init]) as skein:
        skein.restart()
        with skein.connect() as db:
            assert db.value("SELECT count(*) FROM starts") == 2


def test_an_error_in_an_init_file_stops_the_server(tmp_path):
    init = tmp_path / "init.sql"
    init.write_text("SELECT * FROM no_such_table;\n")

    command = run_skein(
        "serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data", "--init", init
    )

    assert (command.returncode, command.stdout) == (1, "")
    assert "no_such_table" in command.stderr


def test_the_demo_prints_its_join_the_result_and_how_to_connect():
    output = output_of(run_skein("demo", "--listen", "127.0.0.1:0", "--exit"))

    assert re.search(r"SELECT.+=>.+JOIN.+JOIN", output, re.DOTALL)
    assert re.search(r"[|│] +[1-9]\d* +[|│]", output), "no row of the result holds a count"
    python = re.search(r"grpc://(127\.0\.0\.1:[1-9]\d*)", output)
    assert python
    assert f"jdbc:arrow-flight-sql://{python[1]}" in output
    assert "adbc_driver_flightsql" in output
    assert "DBeaver" in output
