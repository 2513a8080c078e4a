"""Passwords and tokens, as each client sends them."""

import grpc
import pytest
from pyarrow import flight

from support import jdbc
from support.bare_grpc import BareGrpc, basic
from support.client import HEADER_OPTION, Client, Failure
from support.jvm import JavaError
from support.skein import ADMIN_PASSWORD

BEARER_OPTION = "adbc.flight.sql.authorization_header"
LONG_VALUE = "x" * 64_000


@pytest.fixture
def token(db, name):
    return db.value(f"CREATE TOKEN {name} FOR admin")


@pytest.fixture
def stranger(skein):
    with BareGrpc(skein.address) as client:
        yield client


def test_a_handshake_answers_in_a_header_with_or_without_padding(stranger):
    padded = basic("admin", ADMIN_PASSWORD)
    assert padded.endswith("=")

    for authorization in (padded, padded.rstrip("=")):
        assert stranger.handshake(authorization).startswith("Bearer ")


@pytest.mark.parametrize("header", ["Basic", "Basic !!!", "Basic YWRtaW4", "Bearer x", "Digest x"])
def test_a_malformed_login_is_unauthenticated(stranger, header):
    with pytest.raises(grpc.RpcError) as raised:
        stranger.handshake(header)

    assert raised.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_call_without_a_login_is_refused(skein):
    with (
        flight.FlightClient(skein.url) as client,
        pytest.raises(flight.FlightUnauthenticatedError),
    ):
        client.do_get(flight.Ticket(b"anything")).read_all()


@pytest.mark.parametrize("service", ["", "arrow.flight.protocol.FlightService"])
def test_health_needs_no_login(stranger, service):
    assert stranger.health(service) == "SERVING"


def test_jdbc_with_a_wrong_password_does_not_connect(jvm, skein):
    with pytest.raises(JavaError, match="UNAUTHENTICATED"):
        jdbc.connect(jvm, skein.address, password="not-the-password")


def test_adbc_keeps_one_session_with_a_bearer_token(skein, token):
    with Client(skein.url, {BEARER_OPTION: f"Bearer {token}"}) as db:
        db.run("SET application_name = 'nightly'")

        assert db.value("SHOW application_name") == "nightly"


def test_two_connections_with_one_token_have_a_session_each(skein, token):
    login = {BEARER_OPTION: f"Bearer {token}"}

    with Client(skein.url, login) as first:
        with Client(skein.url, login) as second:
            second.run("SET application_name = 'second'")
            assert first.value("SHOW application_name") == ""

        assert first.value("SELECT 6 * 7") == 42


def test_jdbc_keeps_one_session_with_a_token(jvm, skein, token):
    with jdbc.connect(jvm, skein.address, user=None, password=None, token=token) as connection:
        connection.createStatement().execute("SET application_name = 'nightly'")

        assert jdbc.query(connection, "SHOW application_name") == [("nightly",)]


@pytest.mark.parametrize("user", ["admin", ""])
def test_a_token_works_in_the_password_box(skein, token, user):
    with Client(skein.url, {"username": user, "password": token}) as db:
        assert db.value("SELECT 6 * 7") == 42


def test_a_token_works_as_the_password_of_jdbc(jvm, skein, token):
    with jdbc.connect(jvm, skein.address, password=token) as connection:
        assert jdbc.query(connection, "SELECT 6 * 7") == [(42,)]


def test_a_token_is_no_password_for_another_user(skein, token):
    login = {"username": "someone", "password": token}

    assert Failure.of_call(lambda: Client(skein.url, login)).code == "UNAUTHENTICATED"


def test_dropping_a_token_ends_its_sessions(skein, db, name, token):
    with skein.connect(password=token) as holder:
        db.run(f"DROP TOKEN {name}")

        assert holder.failure("SELECT 1").code == "UNAUTHENTICATED"
    assert Failure.of_call(lambda: skein.connect(password=token)).code == "UNAUTHENTICATED"


def test_headers_may_pass_8_kb(jvm, skein):
    with skein.connect(options={HEADER_OPTION + "x-trace": LONG_VALUE}) as db:
        assert db.value("SELECT 6 * 7") == 42
    with jdbc.connect(jvm, skein.address, trace=LONG_VALUE) as connection:
        assert jdbc.query(connection, "SELECT 6 * 7") == [(42,)]
