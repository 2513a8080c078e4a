"""`AWS_MSK_IAM`, against Apache Kafka with a validator that checks each token's signature.

The keys are made up, and every server here takes a double for all of AWS.
"""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from support.cloud_doubles import ROLE, STS, Identities
from support.private_kafka import AWS_KEYS, AWS_REGION, AWS_TEMPORARY_KEYS
from support.skein import Skein

FLAG = "--ambient-credentials"
KEYS_IN_VARIABLES = {name.upper(): value for name, value in AWS_KEYS.items()}


class Aws(Identities):
    """Hands out the temporary keys that the broker knows."""

    def temporary_keys(self):
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
        expiry = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {**dict(zip(names, AWS_TEMPORARY_KEYS.values(), strict=True)), "Expiration": expiry}


@pytest.fixture
def aws():
    with Aws(minio_url="") as double:
        yield double


@pytest.fixture
def connect(tmp_path, aws):
    """Starts a server with these flags and variables."""
    with ExitStack() as opened:

        def start(*flags, **variables):
            skein = Skein(tmp_path, flags, variables={**aws.variables(tmp_path), **variables})
            return opened.enter_context(opened.enter_context(skein).connect())

        yield start


@pytest.fixture(scope="module")
def query(private_kafka):
    with private_kafka.topics() as create_topic:
        topic = create_topic()
        topic.send([b"honk"])
        yield f"SELECT value FROM msk=>{topic.name}"


@pytest.fixture
def catalog_sql(private_kafka, reader):
    defaults = {
        "initial_brokers": private_kafka.listeners["IAM"],
        "schema_registry_url": None,
        "discover_topics": "true",
        "sasl_mechanism": "AWS_MSK_IAM",
        "aws_region": AWS_REGION,
        "truststore": private_kafka.authority.certificate.read_text(),
    }
    return lambda **options: private_kafka.catalog_sql("msk", **{**defaults, **options})


@pytest.mark.parametrize("keys", [AWS_KEYS, AWS_TEMPORARY_KEYS], ids=["lasting", "temporary"])
def test_keys_sign_a_token_and_are_never_shown(connect, aws, catalog_sql, query, keys):
    db = connect()
    db.run(catalog_sql(**keys))

    assert db.value(query) == "honk"
    assert aws.requests == []
    shown = str([db.rows("SHOW CREATE CATALOG msk"), db.rows("SHOW KAFKA CATALOGS")])
    assert AWS_REGION in shown
    assert [value for value in list(keys.values())[1:] if value in shown] == []


def test_keys_in_a_secret(connect, catalog_sql, query):
    pairs = ", ".join(f"{key} '{value}'" for key, value in AWS_TEMPORARY_KEYS.items())
    db = connect()
    db.run(f"CREATE PERSISTENT SECRET keys (TYPE KAFKA, {pairs})", catalog_sql(secret="keys"))

    assert db.value(query) == "honk"


@pytest.mark.parametrize(
    "mistake",
    [
        {"aws_secret_access_key": "fake/other+secret"},
        {"aws_session_token": None},
        {"aws_region": "eu-west-3"},
    ],
    ids=["wrong key", "no session token", "wrong region"],
)
def test_a_token_that_the_broker_refuses(connect, catalog_sql, query, mistake):
    db = connect()
    db.run(catalog_sql(**{**AWS_TEMPORARY_KEYS, **mistake}))

    failure = db.failure(query)

    assert (failure.code, failure.lacks("authentication")) == ("PERMISSION_DENIED", [])
    assert "fake/" not in failure.message


def test_a_role_is_assumed_with_the_keys(connect, aws, catalog_sql, query):
    # The broker does not know these, so only the role's can get in.
    keys = {"aws_access_key_id": "AKIAOTHEROTHER", "aws_secret_access_key": "fake/other+secret"}
    db = connect()
    db.run(catalog_sql(**keys, aws_role_arn=ROLE))

    assert db.value(query) == "honk"
    assert set(aws.paths()) == {STS}
    assert "AKIAOTHEROTHER" in aws.requests[0].headers["authorization"]


def test_a_role_that_may_not_be_assumed(connect, catalog_sql, query):
    db = connect()
    db.run(catalog_sql(**AWS_KEYS, aws_role_arn=f"{ROLE}-of-another"))

    failure = db.failure(query)

    assert failure.lacks("role") == []
    assert "fake/" not in failure.message


def test_without_the_flag_the_servers_own_identity_is_not_used(connect, aws, catalog_sql, query):
    failure = connect(**KEYS_IN_VARIABLES).failure(catalog_sql(), query)

    assert FLAG in failure.message
    assert aws.requests == []


@pytest.mark.parametrize("variables", [KEYS_IN_VARIABLES, {}], ids=["variables", "instance"])
def test_with_the_flag_it_is(connect, aws, catalog_sql, query, variables):
    db = connect(FLAG, **variables)
    db.run(catalog_sql())

    assert db.value(query) == "honk"
    assert bool(aws.requests) == (not variables)
