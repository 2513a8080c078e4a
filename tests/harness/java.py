"""The Java clients: their jars, and the programs of `tests/java` compiled against them."""

import os
from pathlib import Path

from harness import install, paths

JDBC_DRIVERS = ("18.3.0",)
"""Every JDBC test runs with each of these."""

REPLAYED_DRIVER = "19.0.0"
"""This driver's calls are replayed with the Flight client that it is built on."""

_SOURCES = paths.CHECKOUT / "tests" / "java"
_JSON = "com.google.code.gson:gson:2.12.1"


def driver_classpath(version: str) -> str:
    driver = f"org.apache.arrow:flight-sql-jdbc-driver:{version}"
    jars = install.maven_artifacts(f"jdbc-{version}", [driver, _JSON], transitive=False)
    return _with_programs(jars, "Bridge.java")


def replay_classpath() -> str:
    client = f"org.apache.arrow:flight-core:{REPLAYED_DRIVER}"
    jars = install.maven_artifacts(f"flight-{REPLAYED_DRIVER}", [client, _JSON], transitive=True)
    return _with_programs(jars, "Bridge.java", "FlightCalls.java")


def install_all() -> None:
    for version in JDBC_DRIVERS:
        driver_classpath(version)
    replay_classpath()


def _with_programs(jars: Path, *programs: str) -> str:
    libraries = str(jars / "*")
    classes = install.compiled_java([_SOURCES / program for program in programs], libraries)
    return os.pathsep.join([str(classes), libraries])
