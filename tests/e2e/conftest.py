"""Fixtures. Tests share one server and the services, and keep apart by using unique names."""

import os
import socket
import sys
from functools import cache, partial

import pytest

from harness import java
from harness.errors import InstallError
from harness.servers.minio import PUBLIC_BUCKET
from harness.supervisor import variable
from support import jdbc
from support.archive import Link
from support.bare_grpc import BareGrpc, basic
from support.certificates import Authority
from support.cloud_doubles import APPLICATION, GoogleDoor, Identities, RegistryDoor
from support.common import unique
from support.databases import MariaDatabase, PostgresDatabase, SqliteDatabase
from support.delta import DeltaCatalog, DeltaFolder
from support.delta_sail import Sail
from support.ducklake import DuckLake
from support.flight import FlightSql
from support.jvm import Jvm
from support.kafka import Kafka, options_sql
from support.lake import Lake
from support.mariadb import MariaDb
from support.postgres import Postgres
from support.private_kafka import PrivateKafka
from support.rest_catalog import ReferenceCatalog
from support.rest_door import CatalogDoor
from support.skein import ADMIN_PASSWORD, Skein
from support.spark import Spark
from support.spark_table import SparkTable
from support.stores import S3Bucket, Store, azurite_with_tls
from support.team import Team

# Whoever runs the tests may be logged in to a cloud.
for inherited in list(os.environ):
    if inherited.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_")):
        del os.environ[inherited]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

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
def own_skein(tmp_path):
    """A server for one test, which lists or counts everything that it holds."""
    warehouse = tmp_path / "warehouse"
    warehouse.mkdir()
    with Skein(tmp_path, ["--allow-path", warehouse]) as server:
        yield server


@pytest.fixture
def disk_catalog(tmp_path, own_skein):
    """Gives `own_skein` the embedded Iceberg catalog `disk`, and returns its folder."""
    warehouse = tmp_path / "warehouse"
    with own_skein.connect() as client:
        client.run(
            f"CREATE STORAGE folder TYPE = LOCAL WITH (url = '{warehouse.as_uri()}')",
            "CREATE ICEBERG CATALOG disk STORAGE folder WITH (uri = 'local:', writable = 'true')",
        )
    return warehouse


@pytest.fixture
def team(own_skein):
    with Team(own_skein) as team:
        yield team


@pytest.fixture
def db(skein):
    with skein.connect() as client:
        yield client


@pytest.fixture
def wire(skein):
    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as client:
        yield client


@pytest.fixture
def bare(skein):
    with BareGrpc(skein.address) as client:
        client.handshake(basic("admin", ADMIN_PASSWORD))
        yield client


@pytest.fixture(scope="session", params=java.JDBC_DRIVERS, ids="jdbc {}".format)
def jvm(request, tmp_path_factory):
    """A JVM with one version of the JDBC driver."""
    with Jvm(java.driver_classpath(request.param), tmp_path_factory.mktemp("jvm") / "log") as jvm:
        yield jvm


@pytest.fixture(scope="session")
def replay_jvm(tmp_path_factory):
    with Jvm(java.replay_classpath(), tmp_path_factory.mktemp("jvm") / "log") as jvm:
        yield jvm


@pytest.fixture
def connection(jvm, skein):
    """A `java.sql.Connection` to the shared server."""
    with jdbc.connect(jvm, skein.address) as connection:
        yield connection


@pytest.fixture
def name():
    """A name for whichever one object the test creates."""
    return unique("t")


@pytest.fixture
def birds(db, name):
    db.run(
        f"CREATE TABLE {name} (id INT NOT NULL, name TEXT)",
        f"INSERT INTO {name} VALUES (1, 'goose'), (2, 'swan'), (3, NULL)",
    )
    return name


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
    with kafka.topics() as create:
        yield create


@pytest.fixture(scope="module")
def create_shared_topic(kafka):
    """For topics that the tests of a file only read."""
    with kafka.topics() as create:
        yield create


@pytest.fixture
def topic(create_topic):
    return create_topic(partitions=1)


@pytest.fixture(scope="session")
def large_topic(kafka):
    """100 MB of text: far more than fits in the buffers between a scan and its client."""
    topic = kafka.create_topic(unique("large"), partitions=2)
    for partition in range(2):
        topic.send([b"goose" * 200] * 50_000, partition)
    yield topic
    kafka.delete_topic(topic.name)


@pytest.fixture
def table_over(db, bus):
    """Creates a table over a topic, and returns its name."""

    def create(topic, columns="", catalog="bus", **options):
        table = f"{catalog}=>{unique('t')}"
        db.run(f"CREATE TABLE {table} {columns} {options_sql({'topic': topic.name, **options})}")
        return table

    return create


@pytest.fixture
def external_table(db, kafka):
    """Creates an `ENGINE = KAFKA` table over a topic, and returns its name."""

    def create(topic, columns="(id INT)", **options):
        table = unique("t")
        options = options_sql({"brokers": kafka.brokers, "topic": topic.name, **options})
        db.run(f"CREATE EXTERNAL TABLE {table} {columns} ENGINE = KAFKA {options}")
        return table

    return create


@pytest.fixture
def create_catalog(db, kafka):
    """Creates a Kafka catalog that is gone after the test, and returns its name."""
    catalogs = []

    def create(cluster=kafka, **options):
        catalog = unique("bus")
        db.run(cluster.catalog_sql(catalog, **options))
        catalogs.append(catalog)
        return catalog

    yield create
    for catalog in catalogs:
        tables = f"SELECT name FROM system.kafka_sources WHERE connection_name = '{catalog}'"
        db.run(*(f'DROP TABLE {catalog}=>"{table}"' for table in db.column(tables)))
        db.run(f"DROP KAFKA CATALOG IF EXISTS {catalog}")


@pytest.fixture
def discovered(create_catalog):
    """A Kafka catalog that discovers topics, as one does by default."""
    return create_catalog(discover_topics=None)


@pytest.fixture
def registry_door(kafka):
    with RegistryDoor(kafka.registry_url) as door:
        yield door


@pytest.fixture(scope="session")
def private_kafka(tmp_path_factory, kafka):
    with PrivateKafka(tmp_path_factory.mktemp("kafka"), kafka.registry_url) as broker:
        yield broker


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


@pytest.fixture(scope="session")
def disk_skein(tmp_path_factory):
    """A second shared server, which may reach the temporary folder of any test."""
    flags = ["--allow-path", tmp_path_factory.getbasetemp()]
    with Skein(tmp_path_factory.mktemp("skein"), flags) as server:
        yield server


@pytest.fixture
def disk_db(disk_skein):
    with disk_skein.connect() as client:
        yield client


@pytest.fixture(scope="session")
def spark(tmp_path_factory, lake):
    with Spark(*map(tmp_path_factory.mktemp, ("spark", "warehouse")), lake) as spark:
        yield spark


@pytest.fixture
def spark_table(spark, disk_db):
    """Has Spark create an Iceberg table on disk."""
    return partial(SparkTable, spark, disk_db)


@pytest.fixture(scope="session")
def postgres():
    return Postgres(os.environ[variable("postgres")])


@pytest.fixture(scope="session")
def mariadb():
    return MariaDb(os.environ[variable("mariadb")])


@pytest.fixture(scope="module")
def module_db(disk_skein):
    """A client of `disk_skein` that a file's tests share, so they must leave its settings alone."""
    with disk_skein.connect() as client:
        yield client


@pytest.fixture(scope="module")
def pg(postgres, module_db):
    """A database that a file's tests share, which is a catalog of `disk_skein`."""
    with PostgresDatabase(postgres) as database:
        yield database.register(module_db)


@pytest.fixture(scope="module")
def maria(mariadb, module_db):
    with MariaDatabase(mariadb) as database:
        yield database.register(module_db)


@pytest.fixture(scope="module")
def lite(tmp_path_factory, module_db):
    with SqliteDatabase(tmp_path_factory.mktemp("sqlite")) as database:
        yield database.register(module_db)


@pytest.fixture(scope="module", params=["pg", "maria", "lite"])
def database(request):
    """Each of the three in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=["pg", "maria"])
def served(request):
    """Each of those that has a server, and so a login."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def remote_table(module_db):
    """Creates a table in `staging` over one of a database, and returns its name."""
    tables = []

    def create(database, table, columns="", /, **options):
        name = unique("t")
        module_db.run(database.external_sql(name, table, columns, **options))
        tables.append(f"staging.{name}")
        return tables[-1]

    yield create
    module_db.run(*(f"DROP TABLE {table}" for table in tables))


@pytest.fixture
def disk_wire(disk_skein):
    with FlightSql(disk_skein.url, "admin", ADMIN_PASSWORD) as client:
        yield client
        # Or what a failed test left unread would hold its database's locks.
        client.close_session()


@pytest.fixture(params=["postgres", "sqlite"])
def ducks(request, tmp_path, postgres, disk_db):
    """An empty DuckLake on disk, which is a catalog of `disk_db`."""
    with DuckLake(tmp_path, postgres if request.param == "postgres" else None) as lake:
        yield lake.register(disk_db)


@pytest.fixture
def sqlite_ducks(tmp_path, disk_db):
    """Likewise, for tests in which the kind of database plays no part."""
    with DuckLake(tmp_path) as lake:
        yield lake.register(disk_db)


@pytest.fixture(scope="session")
def sail():
    with Sail() as sail:
        yield sail


@pytest.fixture
def delta(tmp_path):
    """Where a Delta table may be written. It prints as an item of FROM, for `disk_db`."""
    return DeltaFolder(tmp_path / "lake" / "table")


@pytest.fixture
def delta_catalog(disk_db, delta):
    """Its storage is the folder that holds `delta`."""
    return DeltaCatalog.on_disk(disk_db, delta.path.parent)


@pytest.fixture
def s3():
    """An empty prefix on S3."""
    return Store.s3(os.environ[variable("s3")], "lake")


@pytest.fixture(scope="session")
def minio_url():
    return os.environ[variable("gcs")]


@pytest.fixture
def strict_s3(minio_url):
    """An empty prefix on an S3 that knows temporary keys."""
    return Store.s3(minio_url, "private")


@pytest.fixture(scope="session")
def reference(tmp_path_factory, minio_url):
    """Apache Iceberg's own REST server."""
    with ReferenceCatalog(tmp_path_factory.mktemp("reference"), minio_url) as catalog:
        yield catalog


@pytest.fixture(scope="module")
def module_skein(tmp_path_factory):
    """For a file that leaves dead catalogs, which would slow the shared server's listings."""
    flags = ["--allow-path", tmp_path_factory.getbasetemp(), "--listing-timeout", "60s"]
    with Skein(tmp_path_factory.mktemp("skein"), flags) as server:
        yield server


@pytest.fixture
def space(reference):
    """An empty namespace of the reference catalog."""
    return reference.space()


@pytest.fixture
def door(reference):
    with CatalogDoor(reference.url) as door:
        yield door


@pytest.fixture
def link(db, kafka, space):
    """A Kafka catalog whose topics have their history in `space`."""
    with Link(db, kafka, space) as link:
        yield link


@pytest.fixture
def guarded_link(db, kafka, space, door):
    """Another, which reaches the same history through the door."""
    with Link(db, kafka, space, uri=door.url) as link:
        yield link


@pytest.fixture(scope="session")
def google_door(minio_url):
    with GoogleDoor(minio_url) as door:
        yield door


@pytest.fixture
def gcs(minio_url, google_door):
    """An empty prefix on GCS, reached with a service account's key."""
    return Store(
        "GCS",
        f"gs://{PUBLIC_BUCKET}",
        {"endpoint": google_door.url},
        {"service_account_key": google_door.account.key_file},
        S3Bucket(minio_url, PUBLIC_BUCKET),
        unique("p"),
    )


@pytest.fixture
def azure():
    """An empty prefix on Azure, reached with the account's key."""
    return Store.azure(os.environ[variable("azure")])


@pytest.fixture(scope="session")
def cloud_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("cloud"), "authority")


@pytest.fixture(scope="session")
def azure_tls_url(tmp_path_factory, cloud_authority):
    with azurite_with_tls(tmp_path_factory.mktemp("azurite"), cloud_authority) as url:
        yield url


@pytest.fixture
def azure_tls(azure_tls_url, cloud_authority):
    """An empty prefix on Azure, reached over TLS with an application's secret."""
    return Store.azure(azure_tls_url, cloud_authority.certificate).using(**APPLICATION)


@pytest.fixture(scope="session")
def shared_identities(minio_url):
    with Identities(minio_url) as double:
        yield double


@pytest.fixture
def identities(shared_identities):
    """The double of the clouds' identity services, which has had no request yet."""
    shared_identities.requests.clear()
    return shared_identities


@pytest.fixture(scope="session")
def cloud_variables(tmp_path_factory, shared_identities, cloud_authority):
    """For a server that must find no real cloud, and trusts `azure_tls`."""
    variables = shared_identities.variables(home=tmp_path_factory.mktemp("home"))
    return {**variables, "SSL_CERT_FILE": str(cloud_authority.certificate)}
