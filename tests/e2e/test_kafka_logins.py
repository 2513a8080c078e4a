"""SASL, TLS and mutual TLS, against a broker with a listener for each."""

import time

import pytest

from support.certificates import Authority
from support.common import unique, wait_until
from support.kafka import options_sql
from support.private_kafka import LOGIN_SECONDS, PASSWORD, USER
from support.relay import Relay
from support.skein import Skein

MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN")
LOGIN = {"sasl_mechanism": "SCRAM-SHA-256", "sasl_user": USER, "sasl_password": PASSWORD}
WRONG_PASSWORD = "barnacle-geese-do-not"
LONGER_THAN_A_TEST = 3_600_000
"""A `connection_timeout` that a refusal must not wait for."""


@pytest.fixture(scope="module")
def topic(private_kafka):
    with private_kafka.topics() as create_topic:
        topic = create_topic()
        topic.send([b"7"])
        yield topic


@pytest.fixture
def truststore(private_kafka):
    return private_kafka.authority.certificate.read_text()


@pytest.fixture
def query(private_kafka, create_catalog, topic):
    """Creates a catalog over a listener, and returns a query that gives "7"."""

    def create(listener, **options):
        catalog = create_catalog(
            initial_brokers=private_kafka.listeners[listener],
            schema_registry_url=None,
            discover_topics="true",
            **options,
        )
        return f"SELECT value FROM {catalog}=>{topic.name}"

    return create


def key_store(authority):
    identity = authority.issue(unique("client"))
    return {
        "key_store_key": identity.key.read_text(),
        "key_store_cert": identity.certificate.read_text(),
    }


def secret_sql(name, values):
    pairs = ", ".join(f"{key} '{value}'" for key, value in values.items())
    return f"CREATE OR REPLACE PERSISTENT SECRET {name} (TYPE KAFKA, {pairs})"


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_sasl_with_and_without_tls(db, query, truststore, mechanism):
    login = {**LOGIN, "sasl_mechanism": mechanism}

    assert db.value(query("SASL_SSL", **login, truststore=truststore)) == "7"
    assert db.value(query("SASL_PLAINTEXT", **login, security_protocol="SASL_PLAINTEXT")) == "7"


def test_scram_needs_no_security_protocol(db, query):
    assert db.value(query("SASL_PLAINTEXT", **LOGIN)) == "7"


def test_plain_insists_on_tls_unless_told_otherwise(db, query):
    login = {**LOGIN, "sasl_mechanism": "PLAIN"}

    failure = db.failure(query("SASL_PLAINTEXT", **login, connection_timeout=1000))

    assert not failure.lacks("SSL") or not failure.lacks("TLS")


def test_a_truststore_turns_tls_on(db, query, truststore):
    assert db.value(query("SSL", truststore=truststore)) == "7"


def test_mutual_tls(db, query, truststore, private_kafka):
    identity = key_store(private_kafka.authority)

    assert db.value(query("MUTUAL", truststore=truststore, **identity)) == "7"


def test_tls_with_the_roots_of_the_system(tmp_path, private_kafka, topic, reader):
    catalog = private_kafka.catalog_sql(
        "bus",
        initial_brokers=private_kafka.listeners["SSL"],
        security_protocol="ssl",
        discover_topics="true",
    )
    roots = {"SSL_CERT_FILE": str(private_kafka.authority.certificate)}
    with Skein(tmp_path, variables=roots) as skein, skein.connect() as db:
        db.run(catalog)

        assert db.value(f"SELECT value FROM bus=>{topic.name}") == "7"


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_wrong_password_is_refused_at_once_and_not_repeated(db, query, truststore, mechanism):
    login = {**LOGIN, "sasl_mechanism": mechanism, "truststore": truststore}
    # A connection that the right password opened must be of no use to the wrong one.
    assert db.value(query("SASL_SSL", **login)) == "7"
    login["sasl_password"] = WRONG_PASSWORD

    failure = db.failure(query("SASL_SSL", **login, connection_timeout=LONGER_THAN_A_TEST))

    assert failure.code == "PERMISSION_DENIED"
    assert failure.lacks("authentication") == []
    assert WRONG_PASSWORD not in failure.message


def test_a_password_that_is_withdrawn_after_the_offsets_were_read(
    db, private_kafka, topic, create_catalog, table_over, name
):
    with private_kafka.scram_user(name):
        catalog = create_catalog(
            initial_brokers=private_kafka.listeners["SASL_PLAINTEXT"],
            connection_timeout=LONGER_THAN_A_TEST,
            **{**LOGIN, "sasl_user": name},
        )
        # This opens no connection that fetches, though it may leave open one that asks for offsets.
        table = table_over(topic, catalog=catalog, value_decode_mode="string")

    failure = db.failure(f"SELECT value FROM {table}")

    assert (failure.code, failure.lacks("log in")) == ("PERMISSION_DENIED", [])


def test_a_scan_outlasts_its_login(db, wire, private_kafka, external_table):
    with private_kafka.topics() as create_topic:
        topic = create_topic()
        topic.send([b"1"])
        table = external_table(topic, brokers=private_kafka.listeners["EXPIRING"], **LOGIN)
        controls = "__mo_read_start_id = -1 AND __mo_read_size = 2 AND __mo_read_timeout = 600"
        stream = wire.stream(f"SELECT id FROM {table} WHERE {controls}")
        assert stream.read_chunk().data["id"].to_pylist() == [1]

        time.sleep(LOGIN_SECONDS * 1.2)
        topic.send([b"2"])

        assert stream.read_all()["id"].to_pylist() == [2]


def test_only_librdkafka_takes_an_authoritys_certificate_for_a_brokers(
    db, query, truststore, reader
):
    sql = query("LAX", truststore=truststore, connection_timeout=LONGER_THAN_A_TEST)

    if reader == "librdkafka":
        assert db.value(sql) == "7"
    else:
        assert db.failure(sql).lacks("TLS", "certificate", "record_reader = 'librdkafka'") == []


def test_a_refused_login_is_not_tried_again_in_the_background(db, create_catalog, private_kafka):
    def is_quiet():
        relay.requests.clear()
        time.sleep(1.5)
        return not relay.requests

    with Relay(private_kafka.listeners["SASL_PLAINTEXT"]) as relay:
        catalog = create_catalog(
            initial_brokers=relay.address,
            discover_topics="true",
            connection_timeout=LONGER_THAN_A_TEST,
            **{**LOGIN, "sasl_password": WRONG_PASSWORD},
        )
        assert db.failure(f"SELECT * FROM {catalog}=>t").code == "PERMISSION_DENIED"
        assert relay.requests

        wait_until(is_quiet, "the broker is left alone")


@pytest.mark.parametrize("trusted", ["another authority", "the system's roots"])
def test_a_broker_that_is_not_trusted_is_refused_at_once(db, query, tmp_path, trusted):
    stranger = Authority(tmp_path, "stranger").certificate.read_text()
    trust = {"truststore": stranger if trusted == "another authority" else None}

    failure = db.failure(
        query("SSL", security_protocol="SSL", connection_timeout=LONGER_THAN_A_TEST, **trust)
    )

    assert failure.lacks("certificate") == []


def test_a_certificate_for_another_address_is_refused(db, query, truststore):
    sql = query("MISNAMED", truststore=truststore, connection_timeout=LONGER_THAN_A_TEST)

    assert db.failure(sql).lacks("certificate") == []


@pytest.mark.parametrize("certificate", ["none", "a stranger's"])
def test_mutual_tls_without_the_right_certificate(db, query, truststore, tmp_path, certificate):
    identity = {} if certificate == "none" else key_store(Authority(tmp_path, "stranger"))

    failure = db.failure(
        query("MUTUAL", truststore=truststore, connection_timeout=2000, **identity)
    )

    assert not failure.lacks("SSL") or not failure.lacks("TLS")
    assert "PRIVATE KEY" not in failure.message


def test_no_listing_shows_a_credential(db, create_catalog, private_kafka, truststore):
    identity = key_store(private_kafka.authority)
    catalog = create_catalog(
        initial_brokers=private_kafka.listeners["SASL_SSL"],
        truststore=truststore,
        schema_registry_user="clerk",
        schema_registry_password=WRONG_PASSWORD,
        **LOGIN,
        **identity,
    )
    listings = [f"{verb} CATALOG {catalog}" for verb in ("SHOW CREATE", "DESCRIBE KAFKA", "TEST")]
    listings += ["SHOW KAFKA CATALOGS", "SELECT * FROM system.queries"]

    shown = str([db.rows(sql) for sql in listings])

    assert "sasl_password = '***'" in shown
    for credential in (PASSWORD, WRONG_PASSWORD, identity["key_store_key"].splitlines()[1]):
        assert credential not in shown


@pytest.mark.parametrize(
    ("options", "blamed"),
    [
        ({**LOGIN, "sasl_mechanism": "GSSAPI"}, "sasl_mechanism"),
        ({**LOGIN, "sasl_password": None}, "sasl_password"),
        ({**LOGIN, "sasl_user": None}, "sasl_user"),
        ({**LOGIN, "security_protocol": "PLAINTEXT"}, "security_protocol"),
        ({"security_protocol": "SASL_SSL"}, "sasl_mechanism"),
        ({"security_protocol": "QUIC"}, "security_protocol"),
        ({"truststore": "ca.pem"}, "truststore"),
        ({"schema_registry_password": PASSWORD}, "schema_registry_user"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_login_that_cannot_work_is_refused_at_create(db, kafka, name, options, blamed):
    failure = db.failure(kafka.catalog_sql(name, **options))

    assert (failure.code, failure.lacks(blamed)) == ("INVALID_ARGUMENT", [])
    assert PASSWORD not in failure.message


@pytest.mark.parametrize("missing", ["key_store_key", "key_store_cert"])
def test_a_key_and_its_certificate_go_together(db, kafka, name, tmp_path, missing):
    half = {**key_store(Authority(tmp_path, "authority")), missing: None}

    failure = db.failure(kafka.catalog_sql(name, **half))

    assert (failure.code, failure.lacks(missing)) == ("INVALID_ARGUMENT", [])


def test_alter_changes_the_password_from_the_next_statement(db, query):
    sql = query("SASL_PLAINTEXT", **{**LOGIN, "sasl_password": WRONG_PASSWORD})
    catalog = sql.split()[-1].partition("=>")[0]
    assert db.failure(sql).code == "PERMISSION_DENIED"

    db.run(f"ALTER KAFKA CATALOG {catalog} WITH (sasl_password = '{PASSWORD}')")

    assert db.value(sql) == "7"


@pytest.mark.parametrize("address", ["initial_brokers", "schema_registry_url"])
def test_a_stored_password_follows_no_change_of_address(db, create_catalog, dead_address, address):
    elsewhere = dead_address if address == "initial_brokers" else f"http://{dead_address}"
    alter = f"ALTER KAFKA CATALOG {create_catalog(**LOGIN)}"

    assert "sasl_password" in db.failure(f"{alter} {options_sql({address: elsewhere})}").message
    db.run(f"{alter} {options_sql({address: elsewhere, **LOGIN})}")


def test_a_secret_holds_the_login_until_it_is_replaced_or_dropped(db, query, truststore, name):
    login = {**LOGIN, "truststore": truststore}
    db.run(secret_sql(name, login))
    sql = query("SASL_SSL", secret=name)
    assert db.value(sql) == "7"

    db.run(secret_sql(name, {**login, "sasl_password": WRONG_PASSWORD}))
    assert db.failure(sql).code == "PERMISSION_DENIED"

    db.run(secret_sql(name, login), f"DROP PERSISTENT SECRET {name}")
    assert db.failure(sql).lacks(name, "dropped") == []


def test_a_secret_and_an_inline_password_exclude_each_other(db, kafka, name):
    db.run(secret_sql(name, LOGIN))

    failure = db.failure(kafka.catalog_sql(name, secret=name, **LOGIN))

    assert (failure.code, failure.lacks("secret")) == ("INVALID_ARGUMENT", [])


@pytest.mark.parametrize("listener", ["SASL_PLAINTEXT", "SASL_SSL", "MUTUAL"])
def test_an_external_table_logs_in_with_a_secret(
    db, private_kafka, topic, external_table, truststore, name, listener
):
    values, protocol = {
        "SASL_PLAINTEXT": ({**LOGIN, "sasl_mechanism": "PLAIN"}, "SASL_PLAINTEXT"),
        "SASL_SSL": ({**LOGIN, "truststore": truststore}, None),
        "MUTUAL": ({**key_store(private_kafka.authority), "truststore": truststore}, None),
    }[listener]
    db.run(secret_sql(name, values))
    table = external_table(
        topic,
        brokers=private_kafka.listeners[listener],
        secret=name,
        security_protocol=protocol,
        autocommit="true",
        group=name,
    )
    ((_, definition),) = db.rows(f"SHOW CREATE TABLE {table}")
    db.run(f"DROP TABLE {table}", definition)

    assert db.column(f"SELECT id FROM {table}") == [7]
    assert topic.committed_offset(name) == 1
    assert PASSWORD not in definition


def test_an_external_table_needs_the_right_to_its_secret(team, private_kafka, topic):
    team.admin.run(secret_sql("login", LOGIN))
    ada = team.member("SOURCE_ADMIN", "CREATE ON SCHEMA public")
    brokers = private_kafka.listeners["SASL_PLAINTEXT"]
    options = options_sql({"brokers": brokers, "topic": topic.name, "secret": "login"})
    create = f"CREATE EXTERNAL TABLE t (id INT) ENGINE = KAFKA {options}"
    read = "SELECT id FROM t WHERE __mo_read_start_id = -1"
    assert ada.is_denied(create)

    team.admin.run(f"GRANT USAGE ON SECRET login TO {ada}")
    ada.run(create)
    assert ada.column(read) == [7]

    team.admin.run(f"REVOKE USAGE ON SECRET login FROM {ada}")
    assert ada.is_denied(read)
