"""Reaching Redpanda's HTTP Proxy. Without its answer a query fails, and never reads live only."""

import base64
from http import HTTPStatus
from threading import Event

import pytest

from support.certificates import Authority
from support.cloud_doubles import Reply
from support.kafka import options_sql
from support.redpanda import raw
from support.redpanda_proxy import PATH, HttpProxy

pytest_plugins = "support.redpanda_fixtures"

PASSWORD = "pink-footed:geese"
LOGIN = {"schema_registry_user": "clerk", "schema_registry_password": PASSWORD}
FAULTS = {
    "Iceberg is off": (Reply(HTTPStatus.BAD_REQUEST), 400),
    "an older broker": (Reply(HTTPStatus.NOT_FOUND), 404),
    "no state": (Reply(HTTPStatus.INTERNAL_SERVER_ERROR), 500),
    "a web page": (Reply(HTTPStatus.OK, b"<html>Welcome</html>"), ""),
    "JSON": (Reply(HTTPStatus.OK, b'{"topicStates": {}}'), ""),
    "a message cut short": (Reply(HTTPStatus.OK, b"\x0a\x20\x0a\x01t"), ""),
}


@pytest.fixture
def table_with(db, redpanda, translated):
    """A table with one row on each side, in a catalog whose options then change to these."""
    # The name is not the default, so only the proxy can lead to the history.
    translated.enable(path=("redpanda", f"{translated.name}_elsewhere"))
    translated.on_both_sides(raw(b"honk"))

    def create(**options):
        catalog = redpanda.catalog()
        table = redpanda.table(translated, catalog, value_decode_mode="string")
        if options:
            db.run(f"ALTER KAFKA CATALOG {catalog} {options_sql(options)}")
        return table

    return create


def count(table):
    return f"SELECT count(*) FROM {table}"


def proxy_check(db, table):
    checks = db.rows(f"TEST KAFKA CATALOG {table.partition('=>')[0]}")
    return {check: ok for check, ok, _ in checks}["pandaproxy"]


def test_a_reply_that_is_no_state(db, redpanda, table_with):
    table = table_with()
    assert (db.value(count(table)), proxy_check(db, table)) == (2, True)

    for name, (redpanda.proxy.fault, status) in FAULTS.items():
        assert db.failure(count(table)).lacks("proxy", status) == [], name
        assert proxy_check(db, table) is False, name

    redpanda.proxy.fault = None
    assert db.value(count(table)) == 2


def test_a_dead_proxy(db, table_with, dead_address):
    table = table_with(pandaproxy_url=f"http://{dead_address}")

    failure = db.failure(count(table))

    assert (failure.code, failure.lacks("proxy", dead_address)) == ("UNAVAILABLE", [])
    assert proxy_check(db, table) is False


def test_a_silent_proxy(db, redpanda, table_with):
    table = table_with(connection_timeout=4000)
    has_failed = Event()
    redpanda.proxy.before_replying = has_failed.wait

    try:
        assert db.failure(count(table)).lacks("proxy") == []
    finally:
        has_failed.set()


def test_the_registrys_login_is_sent(db, redpanda, table_with):
    right, absent = table_with(**LOGIN), table_with()
    redpanda.proxy.login = f"clerk:{PASSWORD}"

    assert db.value(count(right)) == 2
    assert db.failure(count(absent)).code == "PERMISSION_DENIED"


def test_a_refusal_that_quotes_the_login_is_not_passed_on(db, redpanda, table_with):
    table = table_with(**LOGIN)
    redpanda.proxy.login = "clerk:another"

    failure = db.failure(count(table))

    assert (failure.code, failure.lacks("proxy")) == ("PERMISSION_DENIED", [])
    assert PASSWORD not in failure.message
    assert base64.b64encode(f"clerk:{PASSWORD}".encode()).decode() not in failure.message


def test_a_redirect_is_not_followed(db, redpanda, table_with):
    table = table_with(**LOGIN)
    with HttpProxy() as other:
        target = {"location": other.url + PATH}
        redpanda.proxy.fault = Reply(HTTPStatus.TEMPORARY_REDIRECT, headers=target)

        assert db.failure(count(table)).lacks("proxy") == []
        assert other.asked == []


def test_the_truststore_decides_which_proxy_is_trusted(db, redpanda, table_with, tmp_path):
    authority = Authority(tmp_path, "authority")
    tls = {"truststore": authority.certificate.read_text(), "security_protocol": "PLAINTEXT"}

    with HttpProxy(authority.issue("proxy")) as proxy:
        proxy.states = redpanda.proxy.states
        assert db.value(count(table_with(pandaproxy_url=proxy.url, **tls))) == 2

    with HttpProxy(Authority(tmp_path, "stranger").issue("impostor")) as proxy:
        failure = db.failure(count(table_with(pandaproxy_url=proxy.url, **tls)))
        assert (failure.lacks("proxy", "certificate"), proxy.asked) == ([], [])
