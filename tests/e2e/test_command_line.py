"""`skein sql`, `skein serve --init` and `skein demo`."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

import pytest

from harness.servers.postgres import program
from support.certificates import Authority
from support.client import Client
from support.common import PATIENCE_SECONDS, wait_until
from support.doors import ALL_DOORS, run
from support.skein import ADMIN_PASSWORD, BINARY, Skein, run_skein

BIRDS = """SELECT * FROM (VALUES (1, 'goose, "grey"'), (2, 'swan')) AS t (id, name) ORDER BY id"""
ENDLESS_ROWS = "SELECT n FROM generate_series(1, 9000000000000) n"

# An expression, its field in CSV, and its value in JSON.
VALUES = [
    ("NULL", "", None),
    ("CAST(NULL AS TEXT)", "", None),
    ("''", '""', ""),
    ("'a,\"b\"' || chr(10)", '"a,""b""\n"', 'a,"b"\n'),
    ("true", "true", True),
    ("9223372036854775807", "9223372036854775807", 2**63 - 1),
    (
        "1234567890123456789012345.10",
        "1234567890123456789012345.10",
        Decimal("1234567890123456789012345.1"),
    ),
    ("arrow_cast(0, 'Decimal128(5, -2)')", "0", 0),
    ("CAST('NaN' AS DOUBLE PRECISION)", "NaN", "NaN"),
    ("CAST('-inf' AS REAL)", "-Infinity", "-Infinity"),
    ("CAST('ab' AS BYTEA)", r"\x6162", r"\x6162"),
    ("DATE '2024-02-29'", "2024-02-29", "2024-02-29"),
    (
        "TIMESTAMPTZ '2024-02-29 12:00:00.5Z'",
        "2024-02-29T12:00:00.500Z",
        "2024-02-29T12:00:00.500Z",
    ),
    ("INTERVAL '2 days'", "2 days", "2 days"),
    ("[CAST('inf' AS REAL), NULL]", '"[""Infinity"",null]"', ["Infinity", None]),
    ("named_struct('a', [1.5], 'b', NULL)", '"{""a"":[1.5],""b"":null}"', {"a": [1.5], "b": None}),
    ("map([1], ['one'])", '"{""1"":""one""}"', {"1": "one"}),
    ("arrow_cast('x', 'Dictionary(Int32, Utf8)')", "x", "x"),
    ("arrow_cast('x', 'Utf8View')", "x", "x"),
]


@pytest.fixture
def skein_sql(skein):
    def run(*arguments, password=ADMIN_PASSWORD):
        return run_skein("sql", "--url", skein.url, *arguments, SKEIN_PASSWORD=password)

    return run


@pytest.fixture(params=["local", "remote"])
def any_sql(request, skein_sql):
    return local_sql if request.param == "local" else skein_sql


def local_sql(*arguments):
    return run_skein("sql", "--local", *arguments)


def start_local_sql(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [BINARY.absolute(), "sql", "--local", *arguments], text=True, **pipes, **options
    )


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


def test_sql_prints_every_type(any_sql):
    script = ";".join(f"SELECT {expression} AS v" for expression, _, _ in VALUES)

    as_csv = output_of(any_sql("-c", script, "--format", "csv"))
    as_json = output_of(any_sql("-c", script, "--format", "json")).splitlines()

    assert as_csv == "".join(f"v\n{field}\n" for _, field, _ in VALUES)
    assert [json.loads(line, parse_float=Decimal)["v"] for line in as_json] == [
        value for _, _, value in VALUES
    ]


def test_sql_prints_nested_values_beyond_the_first_rows(any_sql):
    query = "SELECT n, [[n], [n, n]] AS l, map([n], [n]) AS m FROM generate_series(1, 2500) n"

    lines = output_of(any_sql("-c", f"{query} ORDER BY n", "--format", "json")).splitlines()

    assert [json.loads(line) for line in lines] == [
        {"n": n, "l": [[n], [n, n]], "m": {str(n): n}} for n in range(1, 2501)
    ]


def test_sql_keeps_columns_of_the_same_name(any_sql):
    query = "SELECT 1 AS a, 2 AS a, 3 AS a_2"

    assert output_of(any_sql("-c", query, "--format", "csv")) == "a,a,a_2\n1,2,3\n"
    assert output_of(any_sql("-c", query, "--format", "json")) == '{"a":1,"a_3":2,"a_2":3}\n'


def test_sql_prints_the_heading_of_an_empty_result(any_sql):
    query = "SELECT 1 AS a WHERE false"

    assert output_of(any_sql("-c", query)) == "┌───┐\n│ a │\n└───┘\n(0 rows)\n"
    assert output_of(any_sql("-c", query, "--format", "csv")) == "a\n"


def test_sql_cuts_nothing_without_a_terminal():
    query = "SELECT repeat('x', n) AS text FROM generate_series(1, 1500) n ORDER BY n"

    command = local_sql("-c", query)

    assert re.findall(r"│ (x+) ", output_of(command)) == ["x" * n for n in range(1, 1501)]
    assert command.stderr == ""


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_sql_streams_and_ends_quietly_when_its_reader_does(output_format):
    with start_local_sql("-c", ENDLESS_ROWS, "--format", output_format) as command:
        assert command.stdout.readline()
        command.stdout.close()

        assert (command.wait(PATIENCE_SECONDS), command.stderr.read()) == (0, "")


def test_sql_fails_if_a_closed_pipe_leaves_statements_unrun():
    with start_local_sql("-c", f"{ENDLESS_ROWS}; SELECT 1") as command:
        command.stdout.close()

        assert (command.wait(PATIENCE_SECONDS), command.stderr.read()) == (141, "")


def test_sql_can_be_interrupted_while_nobody_reads():
    with start_local_sql("-c", "SELECT repeat('x', 1000000)", "--format", "csv") as command:
        assert command.stdout.readline()
        command.send_signal(signal.SIGINT)

        assert command.wait(PATIENCE_SECONDS) == 130


def test_sql_reads_a_script_from_standard_input():
    with start_local_sql("--timing") as command:
        output, notes = command.communicate("\\format csv\nSELECT '\n\\q' AS a;\nSELECT 2 AS b")

    assert (command.returncode, output) == (0, 'a\n"\n\\q"\nb\n2\n')
    assert notes.count("Time: ") == 2


def test_sql_stops_a_script_at_its_error_and_gives_the_line(any_sql, tmp_path):
    script = tmp_path / "script.sql"
    script.write_text("SELECT 1 AS a;\n\n-- Next.\nSELECT 2,\n\t3 +* FROM t;\nSELECT 4;\n")

    command = any_sql("-f", script, "--format", "csv")

    assert (command.returncode, command.stdout) == (1, "a\n1\n")
    message, line, caret = command.stderr.splitlines()[:3]
    assert message.startswith("ERROR: syntax error at line 5, column ")
    assert line == "LINE 5:  3 +* FROM t"
    assert line[caret.index("^")] in "*F"


def test_sql_says_which_statement_failed_when_an_error_has_no_position():
    command = local_sql("-c", "SELECT 1;\nDROP SCHEMA no_such_schema;")

    assert "The statement at line 2." in command.stderr


def test_sql_points_into_a_long_line():
    command = local_sql("-c", f"SELECT {'1, ' * 200}oops, {'2, ' * 200}3")

    line, caret = command.stderr.splitlines()[1:3]
    assert len(line) <= 120
    assert line[caret.index("^") :].startswith("oops")


def test_local_sql_keeps_a_data_directory_that_it_is_given(tmp_path):
    output_of(local_sql("--data-dir", tmp_path, "-c", "CREATE TABLE t AS SELECT 7 AS n"))

    command = local_sql("--data-dir", tmp_path, "-c", "SELECT n FROM t", "--format", "csv")

    assert output_of(command) == "n\n7\n"


def test_local_sql_reaches_only_the_current_directory(tmp_path):
    here = tmp_path / "here"
    here.mkdir()
    script = """CREATE STORAGE inside TYPE = LOCAL WITH (url = 'lake');
        CREATE STORAGE outside TYPE = LOCAL WITH (url = '{}')""".format(tmp_path / "lake")

    with start_local_sql(cwd=here) as command:
        output, _ = command.communicate(script)

    assert (command.returncode, output) == (1, "OK\n")


def test_sql_speaks_tls(tmp_path):
    authority, stranger = Authority(tmp_path, "authority"), Authority(tmp_path, "stranger")
    own, client = authority.issue("server"), authority.issue("client")
    flags = ["--tls-cert", own.certificate, "--tls-key", own.key]
    trust = ["--tls-ca", authority.certificate]
    identity = ["--tls-cert", client.certificate, "--tls-key", client.key]

    with Skein(tmp_path, [*flags, "--tls-client-ca", authority.certificate]) as server:

        def run(*arguments, url=server.url, **variables):
            variables["SKEIN_PASSWORD"] = ADMIN_PASSWORD
            return run_skein("sql", "--url", url, "-c", "SELECT 1", *arguments, **variables)

        output_of(run(*trust, *identity))
        output_of(run(*identity, SSL_CERT_FILE=str(authority.certificate)))
        assert "UnknownIssuer" in run("--tls-ca", stranger.certificate, *identity).stderr
        assert "--tls-cert" in run(*trust).stderr
        assert "grpc+tls://" in run(url=server.url.replace("+tls", "")).stderr


def test_sql_refuses_tls_files_for_a_plaintext_url(skein_sql, tmp_path):
    command = skein_sql("-c", "SELECT 1", "--tls-ca", tmp_path / "authority.pem")

    assert command.returncode == 1
    assert "does not use TLS" in command.stderr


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

    counts = re.findall(r"\d+", output.split("ARCHIVE bus=>orders")[1].split("AS whole;")[1])
    in_iceberg, only_in_kafka, orders, distinct_orders = map(int, counts[:4])
    assert in_iceberg >= 5000
    assert in_iceberg + only_in_kafka == orders == distinct_orders


def test_the_demos_lines_for_psql_and_curl_work():
    command = [BINARY, "demo", "--listen", "127.0.0.1:0", *ALL_DOORS]
    path = f"PATH={Path(program('psql')).parent}:{os.environ['PATH']}"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = list(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            lines = [line for line in printed if re.search(r" psql | curl ", line)]
            psql, curl = (run(["env", path, "no_proxy=*", "sh", "-c", it], "") for it in lines)
        finally:
            demo.terminate()

    assert re.search(r"^ +[1-9]\d+\n\(1 row\)", psql.stdout, re.MULTILINE)
    assert json.loads(curl.stdout).popitem()[1] > 0


def test_bash_completes_commands_and_flags():
    def offers(*words):
        ask = f"COMP_WORDS=(skein {' '.join(words)}); COMP_CWORD={len(words)}"
        call = f'_skein skein {words[-1]} {("skein", *words)[-2]}; echo "${{COMPREPLY[@]}}"'
        return run(["bash"], f"{output_of(run_skein('completions', 'bash'))}\n{ask}; {call}").stdout

    assert (offers("ser"), offers("serve", "--postg")) == ("serve\n", "--postgres-listen\n")


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_completions_too(shell):
    assert "postgres-listen" in output_of(run_skein("completions", shell))


def test_the_demo_serves_a_growing_topic_to_its_own_example_until_ctrl_c(tmp_path):
    screen, scratch = tmp_path / "screen", tmp_path / "scratch"
    scratch.mkdir()
    command = [BINARY, "demo", "--listen", "127.0.0.1:0"]
    environment = {**os.environ, "TMPDIR": str(scratch)}

    with screen.open("w") as out, subprocess.Popen(command, stdout=out, env=environment) as demo:
        try:
            wait_until(lambda: "Ctrl-C" in screen.read_text(), "the demo is serving")
            (example,) = re.findall(r"(?ms)^ +from adbc_driver.+?\n\n", screen.read_text())
            python = [sys.executable, "-c", textwrap.dedent(example)]
            assert b"order_id" in subprocess.check_output(python, timeout=5 * PATIENCE_SECONDS)

            ((url, password),) = re.findall(r'"(grpc://.+?)".+"password": "(.+?)"', example)
            with Client(url, {"username": "admin", "password": password}) as db:
                count = "SELECT count(*) FROM bus=>orders"
                before = db.value(count)
                wait_until(lambda: db.value(count) > before, "more orders arrive")
            assert list(scratch.iterdir())

            demo.send_signal(signal.SIGINT)
            assert demo.wait(PATIENCE_SECONDS) == 0
        finally:
            demo.kill()

    assert list(scratch.iterdir()) == []
