"""`skein sql` at a terminal."""

import re
import signal
import stat
from textwrap import dedent

import pytest

from support.client import Client
from support.common import wait_until
from support.skein import ADMIN_PASSWORD, Skein
from support.terminal import CTRL_C, ENTER, UP, Terminal

ENDLESS = "SELECT count(*) FROM generate_series(1, 9000000000000) n WHERE n % 7 = 8;"
LAKE = """CREATE STORAGE disk TYPE = LOCAL WITH (url = 'lake');
CREATE ICEBERG CATALOG lake STORAGE disk WITH (uri = 'local:', writable = 'true');
CREATE NAMESPACE lake=>crm;
CREATE TABLE lake=>crm.customers (id BIGINT);"""


def connected(home, server, *arguments):
    return Terminal(home, "--url", server.url, *arguments, SKEIN_PASSWORD=ADMIN_PASSWORD)


@pytest.fixture
def shell(tmp_path):
    with Terminal(tmp_path, "--local") as terminal:
        terminal.enter(r"\timing off")
        yield terminal


@pytest.fixture(params=["local", "remote"])
def any_shell(request, tmp_path, skein):
    is_local = request.param == "local"
    with Terminal(tmp_path, "--local") if is_local else connected(tmp_path, skein) as terminal:
        terminal.enter(r"\timing off")
        yield terminal


def block(text):
    return dedent(text).strip("\n")


def cells(table):
    rows = (line.strip("│").split("│") for line in table.splitlines() if line.startswith("│"))
    return [[cell.strip() for cell in row] for row in rows]


def counter(db, name):
    return db.value(f"SELECT value FROM system.counters WHERE name = '{name}'")


def test_a_statement_runs_at_its_semicolon(any_shell):
    table = any_shell.enter("SELECT 'a;\nb' AS text, -- not yet;\n  1.50 AS amount, NULL AS gap\n;")

    assert table == block(r"""
        ┌───────┬────────┬──────┐
        │ text  │ amount │ gap  │
        ├───────┼────────┼──────┤
        │ a;\nb │   1.50 │ NULL │
        └───────┴────────┴──────┘
        (1 row)
    """)


def test_an_open_quote_is_pointed_out_and_ctrl_c_starts_over(shell):
    shell.press(f"SELECT 'it's';{ENTER}")
    shell.wait_for("a quote or a comment is still open")
    shell.press(CTRL_C)

    assert cells(shell.enter("SELECT 1 AS n;")) == [["n"], ["1"]]


def test_a_paste_runs_up_to_its_first_error(shell):
    output = shell.paste("SELECT 1 AS a;\n\\format csv\nSELECT\t2 AS b; SELECT c;\nSELECT 4 AS d;")

    assert re.search(r"│ 1 │.*\nb\n2\nERROR: .* at line 3, column 23\n", output, re.DOTALL)
    assert "4" not in output


def test_an_error_has_a_caret_and_the_nearest_name(any_shell):
    lines = any_shell.enter("SELECT '鵝',\n'鵝', amuont FROM (SELECT 1 AS amount) t;").splitlines()

    assert lines[1:3] == ["LINE 2: '鵝', amuont FROM (SELECT 1 AS amount) t", " " * 14 + "^"]
    assert 'Did you mean "amount"?' in lines[-1]


def test_long_cells_are_cut_to_the_terminal(shell):
    shell.resize(40)

    table = shell.enter("SELECT repeat('鵝', 40) AS a,\n7 AS n;")

    assert table.splitlines()[2:5] == [
        "├" + "─" * 34 + "┼───┤",
        "│ " + "鵝" * 15 + "…  │ 7 │",
        "└" + "─" * 34 + "┴───┘",
    ]


def test_columns_that_do_not_fit_are_left_out_and_numbers_stay_whole(shell):
    columns = ",\n".join(f"{10**17 + n} AS c{n}" for n in range(9))

    table = shell.enter(f"SELECT {columns};")

    assert cells(table) == [["c0", "c1", "c2", "…"], [*(str(10**17 + n) for n in range(3)), "…"]]
    assert "3 of 9 columns" in table


def test_a_value_cannot_command_the_terminal(shell):
    table = shell.enter("SELECT chr(27) || '[2J' || chr(9) || chr(13) AS a;")

    assert cells(table)[1] == [r"\u{1b}[2J\t\r"]


def test_a_plan_is_not_cut(shell):
    shell.enter(f"CREATE TABLE t (\n{'a' * 60} INT,\n{'b' * 60} INT);")
    shell.enter("INSERT INTO t VALUES (1, 2);")

    assert "b" * 60 in shell.enter("EXPLAIN SELECT * FROM t;").replace("\n", "")


def test_timing_is_on_until_it_is_switched_off(tmp_path):
    with Terminal(tmp_path, "--local") as shell:
        assert "Time: " in shell.enter("SELECT 1;")
        assert shell.enter(r"\timing") == "Timing is off."
        assert "Time: " not in shell.enter("SELECT 1;")


def test_commands_explain_themselves(shell):
    assert r"\timing" in shell.enter(r"\?")
    assert r"\timing" in shell.enter("help")
    assert "table, csv or json" in shell.enter(r"\format xml")
    assert r"\? lists" in shell.enter(r"\nonsense")
    assert "no semicolon" in shell.enter("SELECT 1\n\\d")

    shell.press(rf"\q{ENTER}")
    assert shell.exit_code() == 0


def test_d_lists_tables_as_they_are_written(shell):
    shell.paste(f'{LAKE}\nCREATE SCHEMA s;\nCREATE TABLE s."Odd one" (n INT);')
    shell.paste('CREATE TABLE "order" (n INT);\nCREATE TEMPORARY TABLE notes (n INT);')

    names = {name for name, _ in cells(shell.enter(r"\d"))[1:]}
    assert names == {"lake=>crm.customers", 's."Odd one"', '"order"', "notes"}

    shell.enter("USE lake.crm;")
    for name, _ in cells(shell.enter(r"\d"))[1:]:
        assert "(0 rows)" in shell.enter(f"SELECT * FROM {name};")


def test_d_lists_columns(any_shell, name):
    any_shell.enter(
        f'CREATE TABLE "{name}\'S" (\nid INT NOT NULL, price NUMERIC(10, 2), at STRUCT<x TEXT[]>);'
    )

    assert cells(any_shell.enter(f'\\d "{name}\'S"')) == [
        ["column", "type", "nullable"],
        ["id", "INT", "no"],
        ["price", "NUMERIC(10, 2)", "yes"],
        ["at", "STRUCT<x TEXT[]>", "yes"],
    ]
    assert "Did you mean" in any_shell.enter(f"\\d {name}")


def test_d_finds_the_table_that_a_query_would(shell):
    def nullable(table):
        return cells(shell.enter(f"\\d {table}"))[1][2]

    shell.paste(f'{LAKE}\nCREATE SCHEMA s;\nCREATE TABLE s."Birds" (n INT NOT NULL);')
    shell.enter("CREATE TABLE birds (n INT);")
    assert [nullable(table) for table in ["birds", "s.birds", "default.s.birds"]] == [
        "yes",
        "no",
        "no",
    ]
    assert nullable("lake=>crm.customers") == nullable("LAKE.crm.customers") == "yes"

    shell.enter("SET search_path = s, public;")
    assert nullable("birds") == "no"
    shell.enter("CREATE TEMPORARY TABLE birds (n INT);")
    assert nullable("birds") == "yes"


def test_d_takes_only_a_name(shell):
    shell.enter("CREATE TABLE t (n INT);")

    assert "name of one table" in shell.enter(r"\d t; DROP TABLE t")
    assert "(0 rows)" in shell.enter("SELECT * FROM t;")


def test_tab_completes_keywords_and_commands(shell):
    assert shell.completed("SEL") == "SELECT"
    assert shell.completed("select dist") == "select distinct"
    assert shell.completed("SELECT 'sel") == "SELECT 'sel"
    assert shell.completed(r"\ti") == r"\timing"
    assert shell.completed(r"\format j") == r"\format json"


def test_tab_completes_tables_and_follows_definitions(shell):
    shell.paste(f'{LAKE}\nCREATE TABLE "Wild Geese" (n INT);')

    wait_until(lambda: shell.completed("FROM wi") == 'FROM "Wild Geese"', "the table is offered")
    for typed in ["la", "lake=", "lake=>c", "LAKE=>crm.cu", "cust"]:
        assert shell.completed(f"JOIN {typed}") == "JOIN lake=>crm.customers"
    assert shell.completed('\\d "Wild G') == '\\d "Wild Geese"'

    shell.enter('DROP TABLE "Wild Geese";')
    wait_until(lambda: shell.completed("FROM wi") == "FROM wi", "the table is forgotten")


def test_tab_completes_a_topic(tmp_path, skein, topic, table_over):
    table = table_over(topic, "(n INT)", value_decode_mode="json")

    with connected(tmp_path, skein) as shell:
        wait_until(
            lambda: shell.completed(f"FROM {table[:-1]}") == f"FROM {table}", "it is offered"
        )


def test_history_outlasts_the_shell_and_is_private(shell, tmp_path):
    shell.enter("SELECT 'geese'\nAS birds;")
    shell.leave()

    with Terminal(tmp_path, "--local") as again:
        assert cells(again.enter(UP)) == [["birds"], ["geese"]]
    assert stat.S_IMODE((tmp_path / ".skein_history").stat().st_mode) == 0o600


def test_what_may_hold_a_credential_is_neither_saved_nor_echoed(shell, tmp_path):
    for entry in [
        "CREATE STORAGE s TYPE = S3 WITH (secret_access_key = 'hunter2', oops);",
        "CREATE KAFKA CATALOG c WITH (key = 'hunter2' oops);",
        "CREATE TABLE t (n INT) WITH /* ! */ (key = 'hunter2');",
        "CRATE STORGE s WIHT (key = 'hunter2');",
        "CRATE STORGE s WIHT (key = hunter2);",
        "SELECT 1 x CRATE STORGE s WIHT (key = 'hunter2');",
        "ALTER USER u PASWORD 'hunter2';",
        "SET pasword = 'hunter2';",
        "SELECT oops, 'https://me:hunter2@example.test';",
        "SELECT oops; -- password: hunter2",
        "key = 'hunter2');",
        r"\connect me hunter2",
    ]:
        assert "hunter2" not in shell.enter(entry), entry
    shell.enter("hunter2;")
    shell.enter("SELECT 'harmless';")

    saved = (tmp_path / ".skein_history").read_text()
    assert "harmless" in saved
    assert "hunter2" not in saved


def test_what_is_not_saved_can_still_be_recalled(shell):
    error = shell.enter("CREATE STORAGE s;")

    assert shell.enter(UP) == error


def test_ctrl_c_cancels_a_statement_and_keeps_the_session(any_shell):
    any_shell.enter("SET application_name = 'kept';")
    running = f"SELECT count(*) FROM system.execs WHERE started >= '{Client.since}';"

    for _ in range(2):
        any_shell.press(ENDLESS + ENTER)
        any_shell.wait_for(r"Running for .* Ctrl-C cancels")
        any_shell.press(CTRL_C)
        any_shell.wait_for_prompt()
        assert any_shell.text.endswith("Cancelled.\nskein>")
        assert "Running for" not in any_shell.text

    wait_until(lambda: cells(any_shell.enter(running))[1] == ["1"], "the work has stopped")
    assert "kept" in any_shell.enter("SHOW application_name;")


def test_an_endless_result_is_shown_as_it_comes(any_shell):
    any_shell.press(f"SELECT n FROM generate_series(1, 9000000000000) n;{ENTER}")
    any_shell.wait_for(r"│ +\d+ │")
    any_shell.press(CTRL_C)

    any_shell.wait_for(r"Cancelled\.\nskein>")


def test_ctrl_c_ends_a_script(tmp_path, skein, db, name):
    with connected(tmp_path, skein, "-c", f"{ENDLESS} CREATE TABLE {name} (n INT)") as shell:
        shell.wait_for("Running for")
        shell.press(CTRL_C)
        assert shell.exit_code() == 130

    assert db.failure(f"SELECT * FROM {name}").code == "NOT_FOUND"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGHUP])
def test_leaving_removes_the_temporary_data_and_restores_the_terminal(shell, tmp_path, ending):
    shell.enter("CREATE TABLE t AS SELECT 1 AS n;")
    assert list(tmp_path.glob("skein-sql-*"))

    if ending:
        shell.process.send_signal(ending)
        assert shell.exit_code() == 128 + ending
    else:
        assert shell.leave() == 0

    assert not list(tmp_path.glob("skein-sql-*"))
    assert shell.echoes


def test_the_password_is_asked_for(tmp_path, skein):
    with Terminal(tmp_path, "--url", skein.url) as shell:
        shell.wait_for("Password for admin:")
        wait_until(lambda: not shell.echoes, "typing is hidden")
        shell.press(ADMIN_PASSWORD + ENTER)

        assert "(1 row)" in shell.enter("SELECT 1;")
        assert ADMIN_PASSWORD not in shell.text


def test_leaving_closes_the_session(tmp_path):
    with Skein(tmp_path) as server, server.connect() as db, connected(tmp_path, server) as shell:
        shell.wait_for_prompt()
        sessions = counter(db, "sessions")
        shell.leave()

        wait_until(lambda: counter(db, "sessions") == sessions - 1, "the session is closed")


class SkeinAtOneAddress(Skein):
    def start_again(self):
        self._command[self._command.index("--listen") + 1] = self.url.removeprefix("grpc://")
        self._start()


def test_a_restart_is_reported_and_the_next_statement_reconnects(tmp_path):
    with SkeinAtOneAddress(tmp_path) as server, connected(tmp_path, server) as shell:
        shell.enter("CREATE TABLE t (n INT);")
        server.stop()
        server.start_again()

        assert "the session has ended" in shell.enter("INSERT INTO t VALUES (1);")
        assert re.match(r"Connected again.*\(0 rows\)", shell.enter("SELECT * FROM t;"), re.DOTALL)


def test_the_shell_outlasts_a_server_that_is_down(tmp_path):
    with SkeinAtOneAddress(tmp_path) as server, connected(tmp_path, server) as shell:
        shell.wait_for_prompt()
        server.stop()
        assert "lost the connection" in shell.enter("SELECT 1;")
        assert "could not connect" in shell.enter("SELECT 1;")

        server.start_again()
        assert "(1 row)" in shell.enter("SELECT 1;")
