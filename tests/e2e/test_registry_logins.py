"""Which login the Schema Registry is sent, and over what."""

import base64

import pytest

from support.certificates import Authority
from support.cloud_doubles import RegistryDoor
from support.private_kafka import PASSWORD, USER
from support.skein import Skein

OWN_PASSWORD = "pink-footed:geese"
OWN_LOGIN = {"schema_registry_user": "clerk", "schema_registry_password": OWN_PASSWORD}


@pytest.fixture(scope="module")
def topic(private_kafka):
    with private_kafka.topics() as create_topic:
        topic = create_topic()
        topic.send([topic.flat("avro", id="long")({"id": 7})])
        yield topic


@pytest.fixture
def broker_login(private_kafka):
    return {
        "initial_brokers": private_kafka.listeners["SASL_SSL"],
        "truststore": private_kafka.authority.certificate.read_text(),
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_user": USER,
        "sasl_password": PASSWORD,
    }


@pytest.fixture
def query(private_kafka, create_catalog, topic):
    def create(door, **options):
        catalog = create_catalog(
            private_kafka, schema_registry_url=door.url, discover_topics="true", **options
        )
        return f"SELECT id FROM {catalog}=>{topic.name}"

    return create


def test_the_brokers_login_is_sent_to_a_registry_on_loopback(
    db, query, registry_door, broker_login
):
    assert db.value(query(registry_door, **broker_login)) == 7
    assert registry_door.logins_seen == {f"{USER}:{PASSWORD}"}


def test_a_login_of_its_own_is_sent_instead(db, query, registry_door, broker_login):
    assert db.value(query(registry_door, **broker_login, **OWN_LOGIN)) == 7
    assert registry_door.logins_seen == {f"clerk:{OWN_PASSWORD}"}


def test_a_login_of_its_own_in_a_secret(db, query, registry_door, name):
    pairs = ", ".join(f"{key} '{value}'" for key, value in OWN_LOGIN.items())
    db.run(f"CREATE PERSISTENT SECRET {name} (TYPE KAFKA, {pairs})")

    assert db.value(query(registry_door, secret=name)) == 7
    assert registry_door.logins_seen == {f"clerk:{OWN_PASSWORD}"}


def test_the_brokers_login_does_not_cross_a_network_in_the_clear(
    tmp_path, private_kafka, topic, registry_door, broker_login
):
    # This is no loopback address, and yet it leads to the door and nowhere else.
    url = registry_door.url.replace("127.0.0.1", "0.0.0.0")
    direct = {"no_proxy": "0.0.0.0", "NO_PROXY": "0.0.0.0"}
    with Skein(tmp_path, variables=direct) as skein, skein.connect() as db:
        db.run(
            private_kafka.catalog_sql("bus", schema_registry_url=url, **broker_login),
            f"CREATE TABLE bus=>t WITH (topic = '{topic.name}')",
        )

    assert registry_door.logins_seen == {None}


def test_the_truststore_decides_which_registry_is_trusted(
    db, query, private_kafka, broker_login, tmp_path
):
    trusted = private_kafka.authority.issue("registry")
    with RegistryDoor(private_kafka.registry_url, trusted) as door:
        assert db.value(query(door, **broker_login)) == 7
        assert door.logins_seen == {f"{USER}:{PASSWORD}"}

    stranger = Authority(tmp_path, "stranger").issue("registry")
    with RegistryDoor(private_kafka.registry_url, stranger) as door:
        assert db.failure(query(door, **broker_login)).lacks("certificate") == []
        assert door.logins_seen == set()


def test_a_refusal_that_quotes_the_login_is_not_passed_on(db, query, registry_door):
    # What one login has fetched must be of no use to another.
    assert db.value(query(registry_door, **OWN_LOGIN)) == 7
    registry_door.login = "clerk:another"

    failure = db.failure(query(registry_door, **OWN_LOGIN))

    assert (failure.code, failure.lacks("registry")) == ("PERMISSION_DENIED", [])
    assert OWN_PASSWORD not in failure.message
    assert base64.b64encode(f"clerk:{OWN_PASSWORD}".encode()).decode() not in failure.message
