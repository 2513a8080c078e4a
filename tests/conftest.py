"""Loads the fixtures, and leaves out the tests whose services are not up."""

import os
import sys
from functools import cache

import pytest

from harness import java
from harness.errors import InstallError
from harness.servers import SERVICES
from harness.supervisor import variable

# Whoever runs the tests may be logged in to a cloud.
for inherited in list(os.environ):
    if inherited.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_")):
        del os.environ[inherited]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# In a parallel run, `tests/run` gives each worker after the first its own services.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    for service in SERVICES:
        if address := os.environ.get(variable(f"{service}_{worker}")):
            os.environ[variable(service)] = address

pytest.register_assert_rewrite("support.conformance")

pytest_plugins = [
    "fixtures.clusters",
    "fixtures.databases",
    "fixtures.lakes",
    "fixtures.servers",
    "fixtures.stores",
    "fixtures.topics",
]

SERVICES_BY_FIXTURE = {
    "kafka": ("kafka", "registry"),
    "lake": ("iceberg", "s3"),
    "s3": ("s3",),
    "postgres": ("postgres",),
    "mariadb": ("mariadb",),
    "pg": ("postgres",),
    "maria": ("mariadb",),
    "minio_url": ("gcs",),
    "azure": ("azure",),
    "azure_tls_url": ("azure",),
}
INSTALLS_BY_FIXTURE = {
    "jvm": java.install_clients,
    "replay_jvm": java.install_clients,
    "spark": java.spark_classpath,
    "reference": java.rest_catalog_classpath,
}
LEFT_OUT = pytest.StashKey[str]()


@cache
def succeeds(install):
    try:
        install()
    except InstallError as error:
        print(f"\n!!! Java libraries could not be installed: {error}\n", file=sys.stderr)
        return False
    return True


def fixtures_of(test):
    """With those that `database` and `served` will ask for."""
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return [*test.fixturenames, parameters.get("database"), parameters.get("served")]


def missing_for(test):
    needed = (SERVICES_BY_FIXTURE.get(fixture, ()) for fixture in fixtures_of(test))
    missing = {name for names in needed for name in names if variable(name) not in os.environ}
    for fixture, install in INSTALLS_BY_FIXTURE.items():
        if fixture in test.fixturenames and not succeeds(install):
            missing.add(f"the jars of {fixture}")
    return missing


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that lack a service or a client. In CI that is an error."""
    blocked = [test for test in items if missing_for(test)]
    if not blocked:
        return
    missing = ", ".join(sorted(set().union(*map(missing_for, blocked))))
    problem = f"{len(blocked)} tests need what is not up or installed: {missing}"
    if os.environ.get("CI") == "true":
        raise pytest.UsageError(problem)
    config.stash[LEFT_OUT] = problem
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = problem
    config.hook.pytest_deselected(items=blocked)
    items[:] = [test for test in items if test not in blocked]


def pytest_testnodedown(node):
    if problem := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[LEFT_OUT] = problem


def pytest_terminal_summary(terminalreporter, config):
    if LEFT_OUT in config.stash:
        terminalreporter.section("NOT EVERYTHING WAS TESTED", sep="!", red=True, bold=True)
        terminalreporter.line(f"{config.stash[LEFT_OUT]}. See docs/testing.md.")
