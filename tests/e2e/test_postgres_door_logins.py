"""Getting in by PostgreSQL's protocol: SCRAM, TLS, and the limits that sessions share."""

import base64
import select
import struct

import psutil
import psycopg
import pytest

from support.bare_postgres import TLS_REQUEST, BarePostgres, message, startup
from support.certificates import Authority
from support.common import PATIENCE_SECONDS, unique, wait_until
from support.doors import Doors
from support.skein import ADMIN_PASSWORD, run_skein


def refusal(doors, **overrides):
    with pytest.raises(psycopg.OperationalError) as raised:
        doors.psycopg(**overrides)
    return str(raised.value)


def value(connection, sql):
    return connection.execute(sql).fetchone()[0]


def salt_shown_to(doors, user):
    first = b"n,,n=,r=nonce"
    with BarePostgres(doors.postgres_address) as client:
        client.socket.sendall(startup(user))
        assert b"SCRAM-SHA-256" in client.receive()[1]
        client.socket.sendall(message("p", "SCRAM-SHA-256", struct.pack("!i", len(first)), first))
        _nonce, salt, iterations = client.receive()[1][4:].split(b",")
    return base64.b64decode(salt[2:]), iterations


def test_the_side_doors_are_shut_unless_asked_for(skein, doors):
    def ports(server):
        return sum(it.status == "LISTEN" for it in psutil.Process(server.pid).net_connections())

    assert (ports(skein), ports(doors)) == (1, 3)


@pytest.mark.parametrize("flag", ["--postgres-listen", "--http-listen"])
def test_a_side_door_beyond_loopback_needs_tls(flag, tmp_path):
    flags = ["--listen", "127.0.0.1:0", flag, "0.0.0.0:0", "--data-dir", tmp_path / "data"]

    done = run_skein("serve", *flags)

    assert "refusing to serve 0.0.0.0:0 without TLS" in done.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "password", ["plain", "with, = and space", "Ⅸ pä\u00adss", "\x07 no SASLprep"]
)
def test_scram(doors, pg_door, name, password):
    pg_door.execute(f"CREATE USER {name} PASSWORD '{password}'")

    with doors.psycopg(user=name, password=password, require_auth="scram-sha-256") as connection:
        assert value(connection, "SELECT current_user") == name
    assert f'password authentication failed for user "{name}"' in refusal(
        doors, user=name, password=password + "x"
    )


def test_an_unknown_user_looks_like_a_known_one(doors, name):
    (salt, iterations), (real_salt, real_iterations) = (
        salt_shown_to(doors, it) for it in (name, "admin")
    )

    assert (len(salt), iterations) == (len(real_salt), real_iterations)
    assert salt_shown_to(doors, name)[0] == salt != salt_shown_to(doors, unique("u"))[0]
    assert "password authentication failed" in refusal(doors, user=name)
    assert name not in doors.log.read_text()


def test_tokens_work_as_passwords_until_they_are_dropped(doors, pg_door, name):
    pg_door.execute(f"CREATE USER {name} PASSWORD 'first'")
    tokens = [value(pg_door, f"CREATE TOKEN {name}_{n} FOR {name}") for n in (0, 1)]
    pg_door.execute(f"ALTER USER {name} PASSWORD 'second'")

    for password in ["second", *tokens]:
        doors.psycopg(user=name, password=password).close()
    assert "failed" in refusal(doors, user=name, password="first")
    assert "failed" in refusal(doors, user="admin", password=tokens[0])
    with doors.psycopg(user=name, password=tokens[0]) as connection:
        pg_door.execute(f"DROP TOKEN {name}_0")
        with pytest.raises(psycopg.OperationalError, match="expired or was dropped"):
            connection.execute("SELECT 1")
        assert connection.closed
    assert "failed" in refusal(doors, user=name, password=tokens[0])


def test_grants_hold(doors, pg_door, name):
    pg_door.execute(f"CREATE USER {name} PASSWORD 'p'; CREATE TABLE {name} AS SELECT 7 AS n")

    with doors.psycopg(user=name, password="p") as connection:
        pg_door.execute(f"GRANT SELECT ON {name} TO {name}")
        assert connection.execute(f"SELECT n FROM {name}", prepare=True).fetchall() == [(7,)]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(f"DELETE FROM {name}")
        pg_door.execute(f"REVOKE SELECT ON {name} FROM {name}")
        with pytest.raises(psycopg.ProgrammingError):
            connection.execute(f"SELECT n FROM {name}", prepare=True)


def test_only_the_anonymous_user_needs_no_password(tmp_path):
    (tmp_path / "init.sql").write_text("CREATE USER guest PASSWORD 'unused'")

    with Doors(tmp_path, ["--init", tmp_path / "init.sql", "--anonymous-user", "guest"]) as doors:
        with doors.psycopg(user="guest", password="") as connection:
            assert value(connection, "SELECT current_user") == "guest"
        assert "no password supplied" in refusal(doors, password="")
        assert doors.curl("SELECT current_user AS me", login="").rows() == [{"me": "guest"}]


def test_the_database_and_the_settings_of_a_connection_string(doors):
    options = r"-c TimeZone=Asia/Tokyo --statement-timeout=5s -cpushdown=off -c search_path=a,\ b"

    with doors.psycopg(dbname="default", options=options, application_name="näme") as connection:
        names = ("catalog", "statement_timeout", "pushdown", "search_path", "application_name")
        shown = [value(connection, f"SHOW {it}") for it in names]
        assert shown == ["default", "5s", "off", "a, b", "näme"]
        assert connection.info.timezone.key == "Asia/Tokyo"
        connection.execute("SET TIME ZONE 'Europe/Oslo'")
        assert connection.info.timezone.key == "Europe/Oslo"
    assert 'catalog "nowhere" does not exist' in refusal(doors, dbname="nowhere")
    assert 'setting "work_mem" does not exist' in refusal(doors, options="-c work_mem=1")
    assert 'can only be "UTF8"' in refusal(doors, client_encoding="LATIN1")


def test_a_later_protocol_is_negotiated_down(doors):
    with doors.psycopg(max_protocol_version="latest") as connection:
        assert connection.info.full_protocol_version == 30_000


@pytest.mark.parametrize("negotiation", ["postgres", "direct"])
def test_tls(tmp_path, negotiation):
    authority = Authority(tmp_path, "authority")
    server, client = authority.issue("server"), authority.issue("client")
    client.key.chmod(0o600)
    flags = ["--tls-cert", server.certificate, "--tls-key", server.key]
    trust = {"sslmode": "verify-full", "sslrootcert": str(authority.certificate)}
    trust["sslnegotiation"] = negotiation

    with Doors(tmp_path, flags) as doors:
        assert doors.psql("SELECT 6 * 7", "-At", **trust).stdout == "42\n"
        assert "only connections with TLS" in refusal(doors, sslmode="disable")
        with BarePostgres(doors.postgres_address) as bare:
            bare.socket.sendall(TLS_REQUEST + startup("admin"))
            assert (bare.socket.recv(9), bare.socket.recv(9)) == (b"S", b"")

        doors.flags += ["--tls-client-ca", authority.certificate]
        doors.restart()
        assert doors.psql("SELECT 1", **trust).returncode == 2
        identity = {"sslcert": str(client.certificate), "sslkey": str(client.key)}
        assert doors.psql("SELECT 1", "-At", **trust, **identity).stdout == "1\n"


def test_all_doors_share_the_limit_on_sessions(tmp_path):
    with Doors(tmp_path, ["--max-sessions", "2"]) as doors, doors.connect() as flight:
        flight.run("SELECT 1")
        with doors.psycopg():
            assert "at most 2 sessions" in refusal(doors)
            assert doors.curl("SELECT 1").status == 429

        wait_until(lambda: doors.curl("SELECT 1").status == 200, "the session has ended")
        assert [doors.curl("SELECT 1").status for _ in range(3)] == [200] * 3


def test_an_idle_session_is_ended_with_a_reason(tmp_path):
    with Doors(tmp_path, ["--session-timeout", "1s"]) as doors, doors.psycopg() as connection:
        select.select([connection], [], [], PATIENCE_SECONDS)

        with pytest.raises(psycopg.errors.IdleSessionTimeout):
            connection.execute("SELECT 1")


def test_a_stop_lets_a_statement_finish_and_tells_the_idle(tmp_path):
    with Doors(tmp_path) as doors, doors.psycopg() as busy, doors.psycopg() as idle:
        rows = busy.cursor().stream(
            "SELECT value FROM generate_series(1, 1000000) t (value)", size=1000
        )
        next(rows)

        doors.terminate()

        assert sum(1 for _ in rows) == 999_999
        assert doors.exit_code() == 0
        with pytest.raises(psycopg.OperationalError, match="shutting down"):
            idle.execute("SELECT 1")
    assert ADMIN_PASSWORD not in doors.log.read_text()
