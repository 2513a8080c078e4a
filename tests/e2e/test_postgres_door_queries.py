"""Simple and extended queries, cancelling, and messages that are wrong."""

import random
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.pq import ExecStatus, TransactionStatus

from support.bare_postgres import SYNC, BarePostgres, bind, execute, message, parse, startup
from support.common import PATIENCE_SECONDS, wait_until
from support.doors import ENDLESS, Doors, client_environment

FIVE = "SELECT * FROM generate_series(1, 5)"


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    home = tmp_path_factory.mktemp("skein")
    (home / "init.sql").write_text("CREATE USER guest PASSWORD 'unused'")
    with Doors(home, ["--init", home / "init.sql", "--anonymous-user", "guest"]) as server:
        yield server
    assert "panic" not in server.log.read_text()


@pytest.fixture
def db(doors):
    with doors.connect() as client:
        yield client


@pytest.fixture
def guest(doors):
    with BarePostgres(doors.postgres_address) as client:
        assert client.ask(startup("guest")).endswith("Z")
        yield client


def test_each_statement_of_a_simple_query_is_answered_as_postgresql_would(pg_door, real_pg):
    script = """CREATE TEMP TABLE t (n INT); INSERT INTO t VALUES (1), (2), (3);
        UPDATE t SET n = 0 WHERE n > 1; DELETE FROM t WHERE n = 1; SELECT * FROM t;
        CREATE TEMP TABLE u AS SELECT * FROM t; TRUNCATE t; SET application_name = 'x';
        BEGIN; COMMIT; DROP TABLE t"""

    ours, theirs = (
        [it.statusmessage for it in each.execute(script).results()] for each in (pg_door, real_pg)
    )

    assert ours == theirs
    assert pg_door.execute("-- nothing").pgresult.status == ExecStatus.EMPTY_QUERY


def test_a_script_stops_at_a_failure_and_does_not_start_with_a_mistake(pg_door):
    pg_door.execute("CREATE TEMP TABLE t (n INT)")

    with pytest.raises(psycopg.errors.DivisionByZero):
        pg_door.execute("INSERT INTO t VALUES (1); SELECT 1 / 0; INSERT INTO t VALUES (2)")
    with pytest.raises(psycopg.errors.SyntaxError):
        pg_door.execute("INSERT INTO t VALUES (3); SELEC")

    assert pg_door.execute("SELECT n FROM t").fetchall() == [(1,)]


def test_psycopg_as_it_comes(doors):
    """It begins transactions, prepares what it repeats, and sends many rows as a pipeline."""
    with psycopg.connect(doors.conninfo()) as connection, connection.cursor() as cursor:
        connection.prepared_max = 2
        cursor.execute("CREATE TEMP TABLE t (n INT, s TEXT)")
        cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(n, str(n)) for n in range(12)])
        assert (cursor.rowcount, connection.info.transaction_status) == (
            12,
            TransactionStatus.INTRANS,
        )
        connection.commit()
        for n in range(12):
            sql = f"SELECT s FROM t WHERE n = %s + {n % 3}"
            assert cursor.execute(sql, [n - n % 3], prepare=True).fetchall() == [(str(n),)]
        connection.rollback()
        assert connection.info.transaction_status == TransactionStatus.IDLE

        cursor.execute("DELETE FROM t")
        with pytest.raises(psycopg.Error, match="the writes before this stand"):
            connection.rollback()


def test_a_statement_is_described_without_being_run(pg_door):
    pg_door.execute("CREATE TEMP TABLE t (n INT, d DATE)")
    wire = pg_door.pgconn

    wire.prepare(b"write", b"INSERT INTO t VALUES ($1, $2)")
    wire.prepare(b"read", b"SELECT d, n + $1 FROM t WHERE d = $2", [20])

    write, read = wire.describe_prepared(b"write"), wire.describe_prepared(b"read")
    assert ([write.param_type(0), write.param_type(1)], write.nfields) == ([23, 1082], 0)
    assert [read.param_type(0), read.param_type(1), read.ftype(0), read.ftype(1)] == [
        20,
        1082,
        1082,
        20,
    ]
    assert pg_door.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_secret_ddl_runs_only_as_a_simple_query(pg_door, name):
    create = f"CREATE PERSISTENT SECRET {name} (TYPE S3, KEY_ID 'k', SECRET 'hidden')"

    for sql in (create, f"DROP PERSISTENT SECRET {name}"):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="only as a simple query"):
            pg_door.execute(sql, prepare=True)
        pg_door.execute(sql)
        assert (name in str(pg_door.execute("SHOW SECRETS").fetchall())) == (sql == create)


def test_a_portal_gives_rows_a_few_at_a_time(guest, db):
    assert guest.ask(parse(FIVE), bind(), *[execute(rows=2)] * 4, SYNC) == "12DDsDDsDCCZ"
    assert guest.ask(execute(), SYNC) == "E(34000)Z"

    guest.ask(message("Q", "BEGIN"))
    many = "SELECT * FROM generate_series(1, 1000000000)"
    assert guest.ask(parse(many), bind("p"), execute("p", 1), SYNC) == "12DsZ"
    assert guest.ask(execute("p", 2), SYNC) == "DDsZ"
    guest.ask(message("Q", "COMMIT"))
    db.wait_until_all_is_freed()


def test_a_write_runs_once_however_often_it_is_asked(guest):
    guest.ask(message("Q", "CREATE TEMP TABLE t (n INT)"))
    insert = [
        parse("INSERT INTO t VALUES (1)"),
        bind(),
        message("D", b"P", ""),
        execute(),
        execute(),
    ]

    assert guest.ask(*insert, SYNC) == "12nCE(55000)Z"
    assert guest.ask(message("Q", "SELECT * FROM t")) == "TDCZ"


def test_rows_are_never_sent_as_another_type_than_was_described(guest):
    guest.ask(message("Q", "CREATE TEMP TABLE t AS SELECT 1 AS n"))
    assert guest.ask(parse("SELECT * FROM t", "s"), message("D", b"S", "s"), SYNC) == "1tTZ"

    guest.ask(message("Q", "DROP TABLE t; CREATE TEMP TABLE t AS SELECT 'one' AS n"))

    assert guest.ask(bind("", "s"), execute(), SYNC) == "2E(0A000)Z"


@pytest.mark.parametrize(
    ("messages", "replies"),
    [
        ([parse(""), bind(), message("D", b"P", ""), execute(), SYNC], "12nIZ"),
        ([parse("SELEC"), bind(), execute(), SYNC], "E(42601)Z"),
        ([parse("SELECT 1; SELECT 2"), SYNC], "E(42601)Z"),
        ([parse(FIVE, "s"), parse(FIVE, "s"), SYNC], "1E(42P05)Z"),
        ([parse(FIVE, "s"), message("C", b"S", "s"), bind("", "s"), SYNC], "13E(26000)Z"),
        ([parse("SELECT $1"), bind(), SYNC], "1E(08P01)Z"),
        ([message("P", "", FIVE), SYNC], "E(08P01)Z"),
        ([message("B", "", "", b"\0\0\0\1\x7f\xff\xff\xff"), SYNC], "E(08P01)Z"),
        ([message("D"), SYNC], "E(08P01)Z"),
        ([message("Q", b"SELECT 1")], "E(08P01)Z"),
        ([message("Q", b"SELECT '\xe9'\0")], "E(22021)Z"),
        ([message("F", bytes(10))], "E(0A000)Z"),
        ([message("d", b"stray"), message("c"), SYNC], "Z"),
    ],
)
def test_the_connection_outlives_a_mistake(guest, messages, replies):
    assert guest.ask(*messages) == replies
    assert guest.ask(message("Q", "SELECT 1")) == "TDCZ"


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (message("?"), "08P01"),
        (b"Q\0\0\0\0", "08P01"),
        (b"Q" + struct.pack("!i", 65 << 20), "54000"),
    ],
)
def test_a_broken_frame_ends_the_connection(guest, sent, code):
    assert guest.ask(sent) == f"E({code})"


@pytest.mark.parametrize(
    ("sent", "replies"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", ""),
        (struct.pack("!i", 10_001), ""),
        (startup("guest", version=2 << 16), "E(0A000)"),
        (message("", struct.pack("!i", 3 << 16), ""), "E(28000)"),
        (startup("admin") + message("Q", "SELECT 1"), "RE(08P01)"),
        (startup("admin") + message("p", "a plain password", bytes(4)), "RE(28000)"),
        (startup("admin") + b"p" + struct.pack("!i", 10_001), "RE(54000)"),
    ],
)
def test_a_bad_start_is_refused_at_once(doors, sent, replies):
    with BarePostgres(doors.postgres_address) as client:
        assert client.ask(sent) == replies


def test_damaged_messages_get_answers(guest):
    chance = random.Random(13)
    array = struct.pack("!7i", 1, 0, 23, 1, 1, 4, 7)
    for _ in range(600):
        oid = chance.choice(
            [16, 17, 20, 700, 1007, 1082, 1083, 1114, 1184, 1186, 1700, 2950, 3802, 9]
        )
        value = chance.choice([array, chance.randbytes(chance.choice([0, 1, 4, 8, 10, 16]))])
        bodies = {
            "P": b"\0SELECT $1\0" + struct.pack("!hi", 1, oid),
            "B": b"\0\0" + struct.pack("!hhhi", 1, 1, 1, len(value)) + value + bytes(2),
            "E": bytes(5),
        }
        damaged = chance.choice("PBEN")
        if body := bytearray(bodies.get(damaged, b"")):
            body[chance.randrange(len(body))] = chance.randrange(256)
            bodies[damaged] = bytes(body[: chance.choice([None, chance.randrange(len(body))])])

        replies = guest.ask(*(message(*it) for it in bodies.items()), SYNC)

        assert replies.endswith("Z"), bodies
        assert "XX000" not in replies, bodies


@pytest.mark.parametrize("sql", [ENDLESS, f"INSERT INTO t {ENDLESS}"])
@pytest.mark.parametrize("is_prepared", [False, True])
def test_cancel(pg_door, db, sql, is_prepared):
    pg_door.execute("CREATE TEMP TABLE t (n BIGINT)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(pg_door.execute, sql, prepare=is_prepared)
        wait_until(db.other_statements, "it runs")

        pg_door.cancel_safe()

        assert isinstance(running.exception(PATIENCE_SECONDS), psycopg.errors.QueryCanceled)
    pg_door.cancel_safe()
    assert pg_door.execute("SELECT count(*) FROM t").fetchone() == (0,)
    db.wait_until_all_is_freed()


def test_a_cancel_needs_the_key(doors, pg_door, db):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(pg_door.execute, ENDLESS)
        wait_until(db.other_statements, "it runs")
        with BarePostgres(doors.postgres_address) as other:
            other.ask(message("", struct.pack("!iii", 80_877_102, pg_door.info.backend_pid, 0)))

        (qid,) = db.column(
            f"SELECT qid FROM system.queries WHERE query = '{ENDLESS}' AND finished IS NULL"
        )
        db.run(f"KILL QUERY {qid}")

        assert "killed" in str(running.exception(PATIENCE_SECONDS))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_query_stops_with_its_psql(doors, db, stop):
    command = [*doors.psql_command(), "--command", ENDLESS]
    with subprocess.Popen(
        command, env=client_environment(), stderr=subprocess.PIPE, text=True
    ) as psql:
        try:
            wait_until(db.other_statements, "it runs")
            psql.send_signal(stop)
            said = psql.communicate(timeout=PATIENCE_SECONDS)[1]
        finally:
            psql.kill()

    assert ("the statement was cancelled" in said) == (stop == signal.SIGINT)
    db.wait_until_all_is_freed()


def test_a_timeout(pg_door):
    pg_door.execute("SET statement_timeout = 200")

    with pytest.raises(psycopg.errors.QueryCanceled, match="200ms"):
        pg_door.execute(ENDLESS)
