"""The jars of the Java clients and of Spark, and `tests/java` compiled against them."""

import os
from pathlib import Path

from harness import install, paths

JDBC_DRIVERS = ("18.3.0",)
"""Every JDBC test runs with each of these."""

REPLAYED_DRIVER = "19.0.0"
"""This driver's calls are replayed with the Flight client that it is built on."""

_SOURCES = paths.CHECKOUT / "tests" / "java"
_JSON = "com.google.code.gson:gson:2.12.1"
_SPARK = (
    "org.apache.spark:spark-sql_2.13:4.1.4",
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "org.apache.iceberg:iceberg-aws-bundle:1.12.0",
    "io.delta:delta-spark_4.1_2.13:4.4.1",
)


def driver_classpath(version: str) -> str:
    driver = f"org.apache.arrow:flight-sql-jdbc-driver:{version}"
    jars = install.maven_artifacts(f"jdbc-{version}", [driver, _JSON], transitive=False)
    return _with_programs(jars, "Bridge.java")


def replay_classpath() -> str:
    client = f"org.apache.arrow:flight-core:{REPLAYED_DRIVER}"
    jars = install.maven_artifacts(f"flight-{REPLAYED_DRIVER}", [client, _JSON], transitive=True)
    return _with_programs(jars, "Bridge.java", "FlightCalls.java")


def spark_classpath() -> str:
    jars = install.maven_artifacts("spark", [*_SPARK, _JSON], transitive=True)
    return _with_programs(jars, "Bridge.java", "SparkLake.java")


def rest_catalog_classpath() -> str:
    return _with_programs(install.from_maven(_SOURCES / "rest-catalog.xml"), "RestCatalog.java")


def install_clients() -> None:
    for version in JDBC_DRIVERS:
        driver_classpath(version)
    replay_classpath()


def _with_programs(jars: Path, *programs: str) -> str:
    libraries = str(jars / "*")
    classes = install.compiled_java([_SOURCES / program for program in programs], libraries)
    return os.pathsep.join([str(classes), libraries])
