"""`POST /q`, with curl."""

import json
import subprocess
from decimal import Decimal

import pytest

from support.certificates import Authority
from support.common import wait_until
from support.doors import ENDLESS, Doors
from support.skein import ADMIN_PASSWORD

ADMIN = ("--user", f"admin:{ADMIN_PASSWORD}")
FAILS_LATE = "SELECT value, 1 / (300000 - value) AS n FROM generate_series(1, 300000) t (value)"


@pytest.fixture
def db(doors):
    with doors.connect() as client:
        yield client


def test_each_row_is_a_line_of_json(doors):
    reply = doors.curl("""SELECT 9007199254740993 AS n, 1.10::NUMERIC(38,30) AS d,
        'NaN'::DOUBLE AS f,
        E'a"\\n\u2028é' AS s, NULL AS nothing, DATE '2024-02-29' AS day, '\\x00ff'::BYTEA AS raw,
        named_struct('a', [1, NULL]) AS nested FROM generate_series(1, 2)""")

    row = {"n": 2**53 + 1, "d": Decimal("1.1"), "f": "NaN", "s": 'a"\n\u2028é', "nothing": None}
    row |= {"day": "2024-02-29", "raw": "\\x00ff", "nested": {"a": [1, None]}}
    assert reply.rows(parse_float=Decimal) == [row, row]
    assert reply.headers["content-type"] == ["application/x-ndjson"]
    assert doors.curl("SELECT 1 WHERE false").rows() == []


def test_a_write_tells_its_count(doors, name):
    reply = doors.curl(f"CREATE TABLE {name} (n INT); INSERT INTO {name} VALUES (1), (2)")

    assert (reply.rows(), reply.headers["skein-rows-written"]) == ([], ["2"])


def test_logins(doors, db, name):
    db.run(f"CREATE USER {name} PASSWORD 'pä:ss'")
    bearer = ("--oauth2-bearer", db.value(f"CREATE TOKEN {name} FOR {name}"))
    who = "SELECT current_user AS me"

    assert doors.curl(who, login=f"{name}:pä:ss").rows() == [{"me": name}]
    assert doors.curl(who, *bearer, login="").rows() == [{"me": name}]
    assert doors.curl("CREATE USER x PASSWORD 'x'", *bearer, login="").status == 403
    db.run(f"DROP TOKEN {name}")
    for reply in (
        doors.curl(who, *bearer, login=""),
        doors.curl(who, login=""),
        doors.curl(who, login=f"{name}:x"),
    ):
        assert reply.status == 401
        assert reply.headers["www-authenticate"][0].startswith("Basic")


def test_a_cookie_keeps_a_session_but_is_no_login(doors, db, name, tmp_path):
    db.run(f"CREATE USER {name} PASSWORD 'p'")
    jar = ("--cookie", tmp_path / "jar")
    doors.curl("SET TIME ZONE 'Asia/Tokyo'", "--cookie-jar", tmp_path / "jar")

    def zone(*flags, **login):
        return doors.curl("SHOW timezone", *flags, **login).rows()[0]["timezone"]

    assert [zone(*jar), zone(), zone(*jar, login=f"{name}:p")] == ["Asia/Tokyo", "UTC", "UTC"]
    assert doors.curl("SELECT 1", *jar, login="").status == 401


@pytest.mark.parametrize(
    ("sql", "status", "words"),
    [
        ("SELEC", 400, "syntax error"),
        ("SELECT 1 / (value - 1) FROM generate_series(1, 1) t (value)", 400, "division by zero"),
        ("SELECT * FROM nowhere", 404, "does not exist"),
        ("CREATE SCHEMA public", 409, "already exists"),
        (f"SET statement_timeout = 100; {ENDLESS}", 409, "100ms"),
    ],
)
def test_a_failure_before_the_first_row_has_its_status(doors, sql, status, words):
    reply = doors.curl(sql)

    assert (reply.status, reply.body[:7]) == (status, "ERROR: ")
    assert words in reply.body


@pytest.mark.parametrize("pace", [(), ("--limit-rate", "4M")], ids=["fast", "slow"])
def test_a_later_failure_cannot_be_taken_for_the_end(doors, pace):
    reply = doors.curl(FAILS_LATE, *pace)

    *rows, last = reply.body.splitlines()
    assert (reply.status, reply.exit_code, last) == (200, 18, "ERROR: division by zero")
    assert len({json.loads(row)["value"] for row in rows}) == len(rows) > 0


@pytest.mark.parametrize(
    ("flags", "body", "status", "words"),
    [
        ((), "SELECT 1", 400, '{"query"'),
        ((), "{}", 400, "missing field `query`"),
        ((), '{"query": 1}', 400, "expected a string"),
        ((), '{"query": "SELECT 1", "params": []}', 400, "unknown field `params`"),
        ((), "x" * (18 << 20), 413, "17 MiB"),
        (("--header", "Transfer-Encoding: chunked"), "x" * (18 << 20), 413, "17 MiB"),
        (("--request", "PUT"), "{}", 405, "only POST"),
        (("--http1.0",), "{}", 505, "HTTP/1.1"),
        (("--header", "Origin: null"), '{"query": "SELECT 1"}', 415, "application/json"),
        (
            ("--header", "Origin: null", "--header", "Content-Type: application/json"),
            '{"query": "SELECT 1 AS n"}',
            200,
            '{"n":1}',
        ),
        ((), '\ufeff{"query": "SELECT 1 AS n"}\r\n', 200, '{"n":1}'),
    ],
    ids=lambda it: str(it)[:30],
)
def test_the_form_of_a_request(doors, flags, body, status, words):
    reply = doors.request(*ADMIN, "--data-binary", "@-", *flags, body=body)

    assert reply.status == status
    assert words in reply.body


def test_another_path_says_where_to_go(doors):
    reply = doors.request(path="/")

    assert reply.status == 404
    assert "to /q" in reply.body


@pytest.mark.parametrize("sql", [ENDLESS, "SELECT * FROM range(1, 1000000000000) t (value)"])
def test_rows_stream_and_a_query_stops_with_its_curl(doors, db, sql):
    command = doors.curl_command(*ADMIN, "--data", json.dumps({"query": sql}))
    with subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
        try:
            wait_until(db.other_statements, "it runs")
            assert sql == ENDLESS or curl.stdout.readline() == b'{"value":1}\n'
        finally:
            curl.kill()

    db.wait_until_all_is_freed()


def test_tls(tmp_path):
    authority = Authority(tmp_path, "authority")
    server = authority.issue("server")
    trust = ("--cacert", authority.certificate)

    with Doors(tmp_path, ["--tls-cert", server.certificate, "--tls-key", server.key]) as doors:
        whole, cut = doors.curl("SELECT 1 AS n", *trust), doors.curl(FAILS_LATE, *trust)

    assert whole.rows() == [{"n": 1}]
    assert "Secure" in whole.headers["set-cookie"][0]
    assert (cut.exit_code, cut.body.splitlines()[-1]) == (18, "ERROR: division by zero")
