"""Fixtures. Tests share one server and the services, and keep apart by using unique names."""

import os
import socket
from contextlib import ExitStack

import pytest

from harness.supervisor import variable
from support.common import unique
from support.flight import FlightSql
from support.kafka import Kafka
from support.lake import Lake
from support.skein import ADMIN_PASSWORD, Skein

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

SERVICES_BY_FIXTURE = {"kafka": ("kafka", "registry"), "lake": ("iceberg", "s3")}
LEFT_OUT = pytest.StashKey[str]()


def missing_services(test):
    needed = (SERVICES_BY_FIXTURE.get(fixture, ()) for fixture in test.fixturenames)
    return {name for names in needed for name in names if variable(name) not in os.environ}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the tests whose services are down, except in CI, where that is an error."""
    blocked = [test for test in items if missing_services(test)]
    if not blocked:
        return
    missing = ", ".join(sorted(set().union(*map(missing_services, blocked))))
    problem = f"{len(blocked)} tests need services that are not up: {missing}"
    if os.environ.get("CI") == "true":
        raise pytest.UsageError(problem)
    config.stash[LEFT_OUT] = problem
    config.hook.pytest_deselected(items=blocked)
    items[:] = [test for test in items if test not in blocked]


def pytest_terminal_summary(terminalreporter, config):
    if LEFT_OUT in config.stash:
        terminalreporter.section("NOT EVERYTHING WAS TESTED", sep="!", red=True, bold=True)
        terminalreporter.line(f"{config.stash[LEFT_OUT]}. See docs/testing.md.")


@pytest.fixture(scope="session")
def kafka():
    return Kafka(*(os.environ[variable(name)] for name in SERVICES_BY_FIXTURE["kafka"]))


@pytest.fixture(scope="session")
def lake():
    return Lake(*(os.environ[variable(name)] for name in SERVICES_BY_FIXTURE["lake"]))


@pytest.fixture(scope="session")
def skein(tmp_path_factory):
    """The shared server. A test that restarts one, or needs flags, starts its own."""
    with Skein(tmp_path_factory.mktemp("skein")) as server:
        yield server


@pytest.fixture
def db(skein):
    with skein.connect() as client:
        yield client


@pytest.fixture
def wire(skein):
    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as client:
        yield client


@pytest.fixture
def name():
    """A name for whichever one object the test creates."""
    return unique("t")


@pytest.fixture
def dead_address():
    """A loopback port that is held for the test, and refuses every connection."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*holder.getsockname())


@pytest.fixture(scope="session")
def bus(skein, kafka):
    """Gives the shared server the Kafka catalog `bus`."""
    with skein.connect() as client:
        client.run(kafka.catalog_sql("bus"))


@pytest.fixture
def create_topic(kafka):
    with ExitStack() as cleanup:

        def create(partitions):
            topic = kafka.create_topic(unique("topic"), partitions)
            cleanup.callback(kafka.delete_topic, topic.name)
            return topic

        yield create


@pytest.fixture
def topic(create_topic):
    return create_topic(partitions=1)


@pytest.fixture
def table_over(db, bus):
    """Creates a table over a topic, and returns its name."""

    def create(topic, columns="", **options):
        table = f"bus=>{unique('t')}"
        pairs = (f"{key} = '{value}'" for key, value in {"topic": topic.name, **options}.items())
        db.run(f"CREATE TABLE {table} {columns} WITH ({', '.join(pairs)})")
        return table

    return create


@pytest.fixture(scope="session")
def lake_catalog(skein, lake):
    """Gives the shared server the storage `s3` and the Iceberg catalog `lake`."""
    with skein.connect() as client:
        client.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))


@pytest.fixture
def ns(lake, lake_catalog):
    """An empty Iceberg namespace."""
    namespace = unique("ns")
    lake.catalog.create_namespace(namespace)
    yield namespace
    lake.drop_namespace(namespace)
