"""Every SQL example of the README and the docs, run as it is printed.

Only addresses, buckets and credentials are replaced. `@runs` names a test's examples, each by words
that no other on its page has. `examples.run` returns the rows of every query in the next of them.
"""

import gzip
import json
import os
import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from harness.paths import CHECKOUT
from harness.servers import azurite
from harness.servers import postgres as postgres_service
from harness.servers.minio import ACCESS_KEY, SECRET_KEY
from support.certificates import Authority
from support.common import PATIENCE_SECONDS, wait_until
from support.databases import MariaDatabase, PostgresDatabase, SqliteDatabase
from support.delta import DeltaFolder
from support.doc_examples import (
    Example,
    Examples,
    all_examples,
    examples_in,
    find_example,
    statements_in,
)
from support.doors import ALL_DOORS, run
from support.ducklake import DuckLake
from support.flight import FlightSql
from support.kafka import as_json, avro_record
from support.postgres import PrivatePostgres
from support.private_kafka import AWS_KEYS, AWS_REGION, PASSWORD, USER
from support.redpanda import Record, Redpanda, TranslatedTopic
from support.rest_door import CLIENT
from support.skein import ADMIN_PASSWORD, BINARY, Skein
from support.stores import sas_token

PAGES_WITH_THEIR_OWN_TEST = {
    "clients.md": "test_client_docs.py",
}
"""Such a test must run every example of its page."""

HOUR_MS = 3_600_000
ORDER = avro_record("Order", order_id="long", customer_id="long", amount="long", region="string")
ORDERS = [(1, 1, 250, "north"), (2, 2, 40, "south"), (3, 1, 0, "north"), (4, 3, 120, "south")]
CUSTOMER_COLUMNS = ("id", "name", "joined")
CUSTOMERS = [
    (1, "Ann", date(2024, 3, 5)),
    (2, "Bo", date(2023, 12, 31)),
    (3, "Cy", date(2024, 1, 1)),
]
HISTORY = "redpanda.orders"
POSTGRES_LOGIN = {"username": postgres_service.USER, "password": postgres_service.PASSWORD}
CLAIMS = {}


def runs(page, *words):
    def claim(test):
        CLAIMS[test.__name__] = [(page, each) for each in words]
        return test

    return claim


def table_of(names, rows):
    return pa.table(dict(zip(names, zip(*rows, strict=True), strict=True)))


def parquet_of(**columns):
    file = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns), file)
    return file.getvalue().to_pybytes()


def checks(rows):
    """Of `TEST`."""
    return {check: ok for check, ok, _ in rows}


def s3_stand_ins(store):
    endpoint = store.address["endpoint"]
    return {
        "s3://lake": store.url,
        "region = 'eu-west-1'": f"region = 'eu-west-1', endpoint = '{endpoint}'",
        "REGION 'eu-west-1'": f"REGION 'eu-west-1', ENDPOINT '{endpoint}'",
        "access_key_id = '...'": f"access_key_id = '{ACCESS_KEY}'",
        "secret_access_key = '...'": f"secret_access_key = '{SECRET_KEY}'",
        "KEY_ID '...', SECRET '...'": f"KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}'",
    }


def postgres_stand_ins(login):
    return {
        "HOST 'db.example.com'": "HOST '{host}', PORT '{port}'".format(**login),
        "DATABASE 'shop'": "DATABASE '{database}'".format(**login),
        "DATABASE 'lake'": "DATABASE '{database}'".format(**login),
        "'reader', PASSWORD '...'": "'{username}', PASSWORD '{password}'".format(**login),
    }


@pytest.fixture
def examples(request):
    examples = Examples(find_example(*claim) for claim in CLAIMS[request.function.__name__])
    failures = request.session.testsfailed
    yield examples
    if request.session.testsfailed == failures:
        assert not examples.waiting, "the test claims examples that it does not run"


@pytest.fixture
def folder(tmp_path):
    """The working directory of the server and the shell."""
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def serve(tmp_path, folder, identities):
    """Starts a server whose proxy forwards nothing, so that no cloud can be reached."""
    with ExitStack() as servers:

        def start(*flags, **variables):
            flags = ["--allow-path", folder, *flags]
            variables = {**identities.variables(tmp_path), **variables}
            server = Skein(tmp_path, flags, BINARY.resolve(), variables, ["env", "-C", folder])
            return servers.enter_context(server)

        yield start
    assert identities.requests == []


@pytest.fixture
def skein(serve):
    return serve(*ALL_DOORS)


@pytest.fixture
def shell(skein, folder):
    """Runs lines of `sh`, in which `skein sql` reaches the test's server."""
    variables = {**os.environ, "SKEIN_URL": skein.url, "SKEIN_PASSWORD": ADMIN_PASSWORD}

    def run(lines):
        command = [
            "sh",
            "-ec",
            f'skein() {{ {shlex.quote(str(BINARY.resolve()))} "$@"; }}\n{lines}',
        ]
        return subprocess.check_output(
            command, cwd=folder, env=variables, text=True, timeout=2 * PATIENCE_SECONDS
        )

    return run


@pytest.fixture
def bucket(examples, strict_s3):
    """Stands for `s3://lake`."""
    examples.replace(s3_stand_ins(strict_s3))
    return strict_s3


@pytest.fixture
def broker(examples, private_kafka):
    """The examples name their topics, so these are on a broker that no other run uses."""
    brokers, registry = private_kafka.brokers, private_kafka.registry_url
    examples.replace({"localhost:9092": brokers, "http://localhost:8081": registry})
    examples.replace({"redpanda:9092": brokers, "http://redpanda:8081": registry})
    before = private_kafka.topic_names()
    yield private_kafka
    for name in private_kafka.topic_names() - before:
        if not name.startswith("__"):
            private_kafka.delete_topic(name)


@pytest.fixture
def orders(broker):
    """The Avro topic `orders`. The first record has two headers."""
    topic = broker.create_topic("orders")
    names = [field["name"] for field in ORDER["fields"]]
    first, *others = map(topic.avro(ORDER), table_of(names, ORDERS).to_pylist())
    topic.send([first], headers=[("via", b"web"), ("try", b"2")])
    topic.send(others)
    return topic


@pytest.fixture
def bus(db, broker):
    db.run(broker.catalog_sql("bus", discover_topics=None))


@pytest.fixture
def iceberg(examples, reference):
    """pyiceberg's client of the REST catalog, whose warehouse stands for `s3://lake`."""
    examples.replace(s3_stand_ins(reference.store))
    examples.replace(
        dict.fromkeys(["https://catalog.example.com", "http://localhost:8181"], reference.url)
    )
    client = reference.client
    yield client
    if client.namespace_exists("crm"):
        for table in client.list_tables("crm"):
            client.drop_table(table)
        client.drop_namespace("crm")


@pytest.fixture
def write_customers(iceberg):
    def write(names=CUSTOMER_COLUMNS, rows=CUSTOMERS, name="crm.customers"):
        iceberg.create_namespace_if_not_exists("crm")
        table = iceberg.create_table(name, table_of(names, rows).schema)
        table.append(table_of(names, rows))
        return table

    return write


def attach_lake(db, reference):
    db.run(
        reference.store.storage_sql("s3"),
        f"CREATE ICEBERG CATALOG lake STORAGE s3 WITH (uri = '{reference.url}')",
    )


def write_delta(folder, versions, row):
    """Version `n` adds `row(n)`."""
    table = DeltaFolder(folder)
    for version in range(versions):
        table.append({name: [value] for name, value in row(version).items()})
    return table


def test_every_example_is_run_by_a_test():
    claimed = {find_example(*claim) for claims in CLAIMS.values() for claim in claims}
    others = (it for it in all_examples() if it.page not in PAGES_WITH_THEIR_OWN_TEST)

    assert [str(it) for it in others if it not in claimed] == []
    assert [name for name in CLAIMS if "examples" not in globals()[name].__code__.co_varnames] == []
    for page, test in PAGES_WITH_THEIR_OWN_TEST.items():
        assert page in Path(__file__).with_name(test).read_text()


@pytest.mark.parametrize(
    ("language", "text", "is_example"),
    [
        ("sql", "select 1", True),
        ("sql", "DROP TABLE [IF EXISTS] t", True),
        ("text", "DROP TABLE [IF EXISTS] t", False),
        ("text", "DROP TABLE t", True),
        ("text", "skein> SELECT 1;", True),
        ("text", 'event=grant detail="SELECT on table t"', False),
        ("", "SELECT 1", True),
        ("sh", "skein sql -c 'SHOW TABLES'", True),
        ("sh", "skein serve", False),
        ("python", 'cursor.execute("SELECT 1")', True),
    ],
)
def test_sql_is_found_in_a_block_of_any_language(language, text, is_example):
    found = examples_in("page.md", f"# Page\n\n```{language}\n{text}\n```\n")

    assert found == [Example("page.md", 3, f"{text}\n")] * is_example


@pytest.mark.parametrize(
    "text",
    [
        "uri = 'https://a.invalid'",
        "url = 'mysql://me:secret@a.invalid/db'",
        "brokers = '127.0.0.1:9092,a.invalid:9092'",
        "HOST 'a.invalid'",
    ],
)
def test_an_example_with_an_outside_address_is_not_run(text):
    with pytest.raises(AssertionError, match=r"needs a stand-in for \{'a.invalid'\}"):
        Examples([Example("page.md", 1, text)]).take()


@runs("postgres.md", "psql postgresql", "psycopg.connect")
def test_psql_and_psycopg(examples, skein, orders, bus, capsys):
    examples.replace(
        {"127.0.0.1:5433": skein.side_urls[0].partition("//")[2], "choose-one": ADMIN_PASSWORD}
    )
    _psql, *arguments = shlex.split(examples.take())

    counted = run(
        [
            "env",
            f"PGPASSWORD={ADMIN_PASSWORD}",
            postgres_service.program("psql"),
            "-XAt",
            *arguments,
        ],
        "",
    )
    exec(examples.take(), {})

    assert (counted.stdout, capsys.readouterr().out) == (f"{len(ORDERS)}\n", "[(1,)]\n")


@runs("http.md", "curl")
def test_curl(examples, skein, orders, bus):
    examples.replace({"http://127.0.0.1:8080": skein.side_urls[1], "choose-one": ADMIN_PASSWORD})

    printed = run(["env", "no_proxy=*", "sh", "-c", examples.take()], "").stdout

    assert f"```json\n{printed}```" in (CHECKOUT / "docs/http.md").read_text()


@runs("README.md", "JOIN regions")
def test_the_readmes_query(examples, db, orders, bus, reference, write_customers):
    joined = [
        (id_, day, region) for (id_, _, day), region in zip(CUSTOMERS, (7, 7, 8), strict=True)
    ]
    write_customers(("customer_id", "joined", "region_id"), joined)
    attach_lake(db, reference)
    db.ingest("regions", pa.table({"id": [7, 8], "name": ["east", "west"]}))

    assert examples.run(db) == [[("east", 2, 250, 2), ("west", 1, 120, 3)]]


@runs("README.md", "adbc_driver_flightsql")
def test_the_readmes_python(examples, skein, orders, write_customers):
    write_customers(("customer_id", "name", "joined"))
    examples.replace({"127.0.0.1:50051": skein.address, "choose-one": ADMIN_PASSWORD})
    printed = []
    names = {"print": printed.append}

    exec(examples.take(), names)
    names["db"].close()

    (rows,) = printed
    found = {row["order_id"]: row["name"] for row in rows.to_pylist()}
    assert found == {1: "Ann", 2: "Bo", 3: "Ann", 4: "Cy"}


@runs("copy.md", "PARTITION_BY")
def test_copy(examples, db, bucket, folder, orders, bus):
    # Arrow's client compresses by the extension.
    bucket.put("incoming/a.csv.gz", b"id,amount\n1,100\n2,101\n")
    bucket.put("incoming/b.csv.gz", b"id,amount\n3,500\n")
    bucket.put("orders/old.parquet", parquet_of(order_id=[99]))
    db.run(bucket.storage_sql("s3"), "CREATE TABLE orders (id INT, amount INT)")

    examples.run(db)

    assert db.rows("SELECT * FROM orders ORDER BY id") == [(1, 100), (2, 101), (3, 500)]
    exported = [
        (path.split("/")[1], id_)
        for path, data in bucket.files().items()
        if path.startswith("orders/")
        for id_ in parquet.read_table(pa.BufferReader(data))["order_id"].to_pylist()
    ]
    assert sorted(exported) == sorted((f"region={row[3]}", row[0]) for row in ORDERS)
    large = orc.read_table(folder / "exports" / "large.orc")
    assert large.to_pydict() == {"id": [2, 3], "amount": [101, 500]}


@runs("copy.md", "FROM STDIN (HEADER)")
def test_copy_in_the_shell(examples, db, shell, folder):
    csv = b"id,amount\n1,100\n2,\n"
    (folder / "orders.csv").write_bytes(csv)
    db.run("CREATE TABLE orders (id INT, amount INT)")

    shell(examples.take())

    assert db.rows("SELECT * FROM orders ORDER BY id") == [(1, 100), (2, None)]
    assert gzip.decompress((folder / "orders.csv.gz").read_bytes()) == csv


@runs("database-pushdown.md", "EXPLAIN")
def test_database_pushdown(examples, db, mariadb):
    with MariaDatabase(mariadb) as crm:
        crm.create_table("city VARCHAR(20)", [("Oslo",), ("Bergen",)], "customers")
        crm.create_catalog(db, "crm")

        (plan,) = examples.run(db)

    sent = "\n".join(line for (line,) in plan).partition("sql=[")[2].upper()
    assert [part for part in ("COUNT(", "WHERE", "GROUP BY") if part not in sent] == []


@runs("databases.md", "CREATE POSTGRES CATALOG", "STORED AS TABLE")
def test_databases(examples, db, postgres, mariadb, folder):
    with (
        PostgresDatabase(postgres) as shop,
        MariaDatabase(mariadb) as crm,
        SqliteDatabase(folder) as notes,
        ExitStack() as cleanup,
    ):
        shop.create_table("customer_id INT, total INT", [(1, 10), (1, 5), (2, 7)], "orders")
        shop.create_table("id INT", [(8,), (9,)], "Orders")
        crm.create_table("id INT, price DOUBLE, sold DATE", [(1, 2.5, date(2024, 3, 5))], "prices")
        crm.run("CREATE OR REPLACE DATABASE sales")
        cleanup.callback(crm.run, "DROP DATABASE sales")
        crm.run("CREATE TABLE sales.customers AS SELECT 1 id, 'Ann' name UNION SELECT 2, 'Bo'")
        notes.create_table("body TEXT", [("honk",)], "notes")
        db.run(crm.secret_sql("crm_login"))
        examples.replace({"postgresql://reader:...@db.example.com/shop": shop.url})
        examples.replace({"/srv/data/notes.db": notes.file})

        assert examples.run(db) == [[("Ann", 15), ("Bo", 7)]]
        assert db.rows("SELECT * FROM notes=>notes") == [("honk",)]
        assert examples.run(db) == [[(8,), (9,)]]
        assert db.rows("SELECT * FROM public.prices") == [(1, Decimal("2.5"), "2024-03-05")]


@runs("databases.md", "CA_REFERENCE")
def test_a_database_over_tls(examples, db, postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("postgres")
    authority = Authority(tmp_path_factory.mktemp("authority"), "authority")
    with PrivatePostgres(home) as server:
        server.insist_on_tls(authority.issue("postgres"))
        with PostgresDatabase(server) as shop:
            shop.create_table("id INT", [(7,)], "t")
            examples.replace(postgres_stand_ins(shop.login))
            examples.replace({"-----BEGIN CERTIFICATE----- ...": authority.certificate.read_text()})

            assert examples.run(db) == []

            shop.create_catalog(db, "shop", url=None, secret="shop_login")
            assert db.rows("SELECT * FROM shop=>t") == [(7,)]


@runs("delta.md", "CREATE DELTA CATALOG")
def test_delta(examples, db, bucket, tmp_path):
    def row(version):
        return {"id": version, "day": date(2024, 3, 1 + version % 20)}

    write_delta(tmp_path / "delta", 43, row).copy_to(bucket, "delta/orders")
    rows = [tuple(row(version).values()) for version in range(43)]

    of_the_day, at_41, by_path = examples.run(db)

    assert sorted(of_the_day) == [(4, date(2024, 3, 5)), (24, date(2024, 3, 5))]
    assert sorted(at_41) == sorted(by_path) == rows[:42]
    assert db.rows("SELECT * FROM public.orders ORDER BY id") == rows


@runs("ducklake.md", "CREATE DUCKLAKE CATALOG")
def test_ducklake(examples, db, bucket, postgres, tmp_path):
    store = replace(bucket, prefix=f"{bucket.prefix}/ducks")
    with DuckLake(tmp_path, postgres, store, "DATA_INLINING_ROW_LIMIT 0") as lake:
        lake.run("CREATE TABLE orders (id INT, day DATE)")
        snapshots = [lake.snapshot()]
        for id_ in range(13):
            lake.run(f"INSERT INTO orders VALUES ({id_}, DATE '2023-12-21' + {id_})")
            snapshots.append(lake.snapshot())
        login = {"host": postgres.host, "port": postgres.port, "database": lake.database}
        examples.replace(postgres_stand_ins({**login, **POSTGRES_LOGIN}))
        db.run(store.secret_sql("lake_keys"))

        recent, history, count = examples.run(db)

        assert recent == [(11, date(2024, 1, 1)), (12, date(2024, 1, 2))]
        assert sorted(row[0] for row in history) == snapshots
        assert count == lake.rows("SELECT count(*) FROM orders AT (VERSION => 12)") == [(11,)]


@runs("files.md", "read_csv")
def test_files(examples, db, bucket, folder):
    bucket.put("sales/a.parquet", parquet_of(id=[1, 2]))
    bucket.put("sales/b.parquet", parquet_of(id=[3]))
    (folder / "data").mkdir()
    (folder / "data" / "prices.txt").write_text("sku;price\n17;2.5\n")
    db.run(bucket.storage_sql("s3"))

    assert examples.run(db) == [[(1,), (2,), (3,)], [("17", 2.5)]]
    assert db.column("SELECT id FROM public.sales ORDER BY id") == [1, 2, 3]


@runs("iceberg.md", "iceberg_scan")
def test_iceberg(examples, db, reference, write_customers):
    with (table := write_customers()).io.new_input(table.metadata_location).open() as metadata:
        reference.store.put("crm/customers/metadata/v7.metadata.json", metadata.read())

    assert examples.run(db) == [[CUSTOMERS[0], CUSTOMERS[2]], CUSTOMERS]


@pytest.fixture
def oauth2_door(examples, iceberg, door):
    door.admits = door.has_token
    examples.replace(
        {
            "https://catalog.example.com": door.url,
            "oauth2_client_id = '...'": f"oauth2_client_id = '{CLIENT['client_id']}'",
            "oauth2_client_secret = '...'": f"oauth2_client_secret = '{CLIENT['client_secret']}'",
            "CLIENT_ID '...'": f"CLIENT_ID '{CLIENT['client_id']}'",
            "CLIENT_SECRET '...'": f"CLIENT_SECRET '{CLIENT['client_secret']}'",
        }
    )
    return door


@runs("iceberg-catalogs.md", "vended_only")
def test_writing_to_an_iceberg_catalog(examples, db, iceberg, oauth2_door, reference, folder):
    oauth2_door.vends = {"config": reference.s3_properties}
    (folder / "customers.csv").write_text("id,name,joined\n2,Bo,2023-12-31\n3,Cy,2024-01-01\n")

    (tested,) = examples.run(db)

    assert checks(tested) == dict.fromkeys(["endpoint", "login", "list", "scope"], True)
    table = iceberg.load_table("crm.customers")
    assert table.scan().to_arrow().sort_by("id").to_pylist() == (
        table_of(CUSTOMER_COLUMNS, CUSTOMERS).to_pylist()
    )
    assert [str(field.transform) for field in table.spec().fields] == ["year"]


@runs("iceberg-catalogs.md", "ICEBERG_OAUTH2")
def test_an_iceberg_login_in_a_secret(examples, db, oauth2_door, reference, write_customers):
    write_customers()
    db.run(reference.store.storage_sql("s3"))

    assert examples.run(db) == []
    assert db.rows("SELECT * FROM lake=>crm.customers ORDER BY id") == CUSTOMERS


@runs("kafka.md", "CREATE KAFKA CATALOG", "value_decode_mode")
def test_kafka(examples, db, orders):
    (newest,) = examples.run(db)

    assert [row[:4] for row in newest] == ORDERS[::-1]
    as_text = [(message.value().decode(errors="replace"),) for message in orders.consume()]
    assert examples.run(db) == [sorted(as_text, key=repr)]


@runs("kafka.md", "bus=>clicks")
def test_the_last_hour_of_a_big_topic(examples, db, reader, broker, bus):
    topic = broker.create_topic("clicks", partitions=2)
    now = int(time.time() * 1000)
    for partition, pages in enumerate((["/", "/buy", "/"], ["/", "/buy", "/help"])):
        topic.send(as_json({"page": "/old"}) * 10_000, partition, timestamp=now - 2 * HOUR_MS)
        topic.send(as_json(*({"page": page} for page in pages)), partition)
    (query,) = statements_in(examples.take())

    assert db.rows(query) == [("/", 3), ("/buy", 2), ("/help", 1)]
    assert db.records_read(query) == 6


@runs("kafka.md", "bus=>pings")
def test_finding_bad_records(examples, db, reader, broker, bus):
    topic = broker.create_topic("pings", partitions=2)
    good = topic.flat("avro", van="string")({"van": "blue"})
    topic.send([good, b"junk", None])
    topic.send([good[:-1], good], partition=1)

    assert examples.run(db) == [[(0, 1, b"junk"), (1, 0, good[:-1])]]


@runs("kafka.md", "shop.public.customers")
def test_the_latest_row_per_key_of_a_debezium_topic(examples, db, reader, broker, bus):
    topic = broker.create_topic("shop.public.customers", partitions=2)
    row = avro_record("Value", id="int", name="string")
    envelope = topic.avro(
        avro_record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    )
    key = topic.avro(avro_record("Key", id="int"), key=True)

    def change(op, id_, name=None, *, tombstone=False):
        after = name and {"id": id_, "name": name}
        values = [envelope({"before": None, "after": after, "op": op})] + [None] * tombstone
        topic.send(values, partition=id_ % 2, key=key({"id": id_}))

    for id_ in range(1, 6):
        change("r", id_, "first")
    change("u", 1, "second")
    change("d", 2, tombstone=True)
    change("d", 3)
    change("d", 4, tombstone=True)
    change("c", 4, "back")

    assert examples.run(db) == [[(1, "second"), (4, "back"), (5, "first")]]


@runs("kafka-cursors.md", "LAST_KAFKA_MESSAGE_ID")
def test_loading_each_message_once(examples, db, broker):
    topic = broker.create_topic("readings")
    *definitions, load = statements_in(examples.take())
    db.run(*definitions)

    def stored_after_a_load():
        db.run(load)
        return db.rows("SELECT * FROM stored ORDER BY id")

    topic.send([b"1,0.5", b"2,1.5"])
    wait_until(lambda: len(stored_after_a_load()) >= 2, "two are loaded")
    topic.send([b"1,2.5"])
    wait_until(lambda: len(stored_after_a_load()) >= 3, "the third is loaded")

    assert db.rows("SELECT * FROM stored ORDER BY id") == [(1, 0.5, 0), (2, 1.5, 1), (1, 2.5, 2)]


@runs("kafka-logins.md", "SASL_MECHANISM")
def test_a_kafka_login_in_a_secret(examples, serve, broker):
    broker.create_topic("calls").send([b"honk"])
    examples.replace({"kafka.example.com:9092": broker.listeners["SASL_SSL"]})
    examples.replace({"api-key": USER, "api-secret": PASSWORD})

    with serve(SSL_CERT_FILE=str(broker.authority.certificate)).connect() as db:
        assert examples.run(db) == []
        assert db.value("SELECT value FROM bus=>calls") == "honk"


@runs("kafka-logins.md", "AWS_MSK_IAM")
def test_amazon_msk(examples, serve, broker):
    broker.create_topic("calls").send([b"honk"])
    # The printed address has the region in it, and a loopback one cannot.
    address = f"'{broker.listeners['IAM']}', aws_region = '{AWS_REGION}'"
    examples.replace({"'b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098'": address})
    keys = {name.upper(): value for name, value in AWS_KEYS.items()}
    skein = serve("--ambient-credentials", SSL_CERT_FILE=str(broker.authority.certificate), **keys)

    with skein.connect() as db:
        assert examples.run(db) == []
        assert db.value("SELECT value FROM bus=>calls") == "honk"


@runs("lakes.md", "JOIN duck", "delta_scan")
def test_lakes(examples, db, reference, write_customers, bucket, tmp_path, folder):
    write_customers(("id", "name", "region"), [(0, "Ann", 7), (1, "Bo", 7), (2, "Cy", 9)])
    attach_lake(db, reference)
    delta = write_delta(tmp_path / "delta", 14, lambda n: {"customer": n % 3, "total": n})
    db.run(
        bucket.storage_sql("bucket"),
        "CREATE DELTA CATALOG delta STORAGE bucket",
        f"CREATE TABLE delta=>sales.orders WITH (location = '{delta.copy_to(bucket, 'orders')}')",
    )
    with DuckLake(folder) as duck:
        duck.write_table("regions", pa.table({"id": [7, 8]}))
        db.run(*duck.catalog_sql("duck"))

        assert examples.run(db) == [[("Ann", 0 + 3 + 6 + 9 + 12), ("Bo", 1 + 4 + 7 + 10)]]

    at_12 = sorted(((n % 3, n) for n in range(13)), key=repr)
    assert examples.run(db) == [at_12, at_12]


@runs("operations.md", "KILL QUERY")
def test_watching_and_killing_a_statement(examples, skein, db):
    endless = "SELECT n FROM generate_series(1, 1000000000000) n"
    while db.value("SELECT max(qid) FROM system.queries") < 41:
        pass
    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as other:
        stream = other.stream(endless)
        stream.read_chunk()

        (running,) = examples.run(db)

        assert (42, "admin", endless) in [(qid, user, query) for qid, user, *_, query in running]
        assert 1 not in [qid for qid, *_ in running]
        with pytest.raises(pa.ArrowException, match='killed by user "admin"'):
            for _ in stream:
                pass


@runs("queries.md", "AS latest", "WITH ORDINALITY")
def test_queries(examples, db, orders, bus):
    db.ingest("customers", pa.table({"id": [1, 2]}))
    db.ingest("orders", pa.table({"customer": [1] * 3, "placed": [5, 9, 7], "amount": [3, 2, 1]}))

    assert examples.run(db) == [[(1, 2), (2, None)]]
    without_headers = [(offset, None, None, None) for offset in (1, 2, 3)]
    assert examples.run(db) == [[(0, "try", b"2", 2), (0, "via", b"web", 1), *without_headers]]


@runs("redpanda.md", "CREATE REDPANDA CATALOG", "~dlq")
def test_redpanda(examples, db, broker, iceberg, reference):
    db.run(reference.store.storage_sql("s3"))
    with ExitStack() as cleanup:
        redpanda = Redpanda(db, broker, reference, cleanup)
        examples.replace({"http://redpanda:8082": redpanda.proxy.url})
        topic = TranslatedTopic(
            redpanda, broker.create_topic("orders", 1, {"retention.ms": "-1"}), 1
        )
        encode = topic.kafka.avro(ORDER)
        rows = table_of([field["name"] for field in ORDER["fields"]], ORDERS)
        records = [Record(encode(row), row) for row in rows.to_pylist()]
        topic.enable(dict(zip(rows.schema.names, rows.schema.types, strict=True)))
        topic.archive([*records[:3], Record(b"junk", None, key=b"\x12\x34")])
        topic.send(records[3:])

        assert examples.run(db) == [[(len(ORDERS),)]]
        assert examples.run(db) == [[(3, "1234", "junk")]]


@runs("security.md", "CREATE ROLE analysts", "CREATE TOKEN")
def test_a_role_and_a_token(examples, skein, db, orders, bus, reference, write_customers):
    write_customers()
    attach_lake(db, reference)

    assert examples.run(db) == []
    with skein.connect("choose-one", user="ada") as ada:
        assert ada.rows("SELECT * FROM lake=>crm.customers ORDER BY id") == CUSTOMERS
        assert ada.value("SELECT count(*) FROM bus=>orders") == len(ORDERS)

    create, drop = statements_in(examples.take())
    (made,) = db.records(create)
    with skein.connect(made["token"], user="ada") as ada:
        assert ada.value("SELECT current_user") == "ada"
        db.run(drop)
        assert ada.failure("SELECT 1").code == "UNAUTHENTICATED"


@runs("security.md", "GRANT USAGE ON CATALOG")
def test_a_grant_in_three_steps(examples, skein, db, reference, write_customers):
    write_customers()
    write_customers(name="crm.others")
    attach_lake(db, reference)
    db.run("CREATE USER ada PASSWORD 'choose-one'")

    assert examples.run(db) == []
    with skein.connect("choose-one", user="ada") as ada:
        assert ada.rows("SELECT * FROM lake.crm.customers ORDER BY id") == CUSTOMERS
        assert ada.failure("SELECT * FROM lake.crm.others").code == "PERMISSION_DENIED"


@runs("security.md", "SHOW SECRETS")
def test_secrets(examples, db, bucket):
    bucket.put("sales/a.parquet", parquet_of(id=[7]))
    query = f"SELECT id FROM '{bucket.url}/sales/a.parquet'"
    *definitions, show, drop = statements_in(examples.take())

    db.run(*definitions)
    assert [(it["name"], it["active_version"]) for it in db.records(show)] == [("lake_keys", 2)]
    assert db.value(query) == 7
    db.run(drop)
    assert db.failure(query).lacks("lake_keys") == []


@runs("server.md", "skein serve\n")
def test_the_first_statement(examples, shell):
    start, client = examples.take().splitlines()

    # The fixture has started it, on a free port.
    assert start == "skein serve"
    heading, value, *count = re.findall(r"\w+", shell(client))
    assert (heading, value, count) == ("1", "1", ["1", "row"])


@runs("server.md", "CREATE OR ALTER")
def test_an_init_file(examples, serve, broker, gcs, tmp_path):
    broker.create_topic("orders").send(as_json({"id": 7}))
    gcs.put("a.parquet", parquet_of(id=[8]))
    key = json.loads(gcs.credentials["service_account_key"])
    (tmp_path / "gcs.json").write_text(json.dumps({**key, "gcs_base_url": gcs.address["endpoint"]}))
    examples.replace({"/run/secrets": tmp_path})
    (tmp_path / "init.sql").write_text(examples.take())

    skein = serve(
        "--init", tmp_path / "init.sql", ADA_PASSWORD="choose-one", BROKERS=broker.brokers
    )
    skein.restart()

    with skein.connect() as db, skein.connect("choose-one", user="ada") as ada:
        assert ada.rows("SELECT * FROM bus=>orders") == [(7,)]
        assert db.rows(f"SELECT * FROM '{gcs.url}/a.parquet'") == [(8,)]


@runs("sql.md", "VIEW recent")
def test_a_view(examples, db, orders, bus):
    create, drop = statements_in(examples.take())

    db.run(create)
    assert db.rows("SELECT id, amount FROM recent ORDER BY id") == [(1, 250), (2, 40), (4, 120)]
    db.run(drop)
    assert db.failure("SELECT * FROM recent").code == "NOT_FOUND"


@runs("storage.md", "TEST STORAGE", "ALTER STORAGE", "GRANT SELECT")
def test_storages(examples, skein, db, bucket, gcs, azure, folder):
    bucket.put("sales/crm/customers/a.parquet", parquet_of(id=[1]))
    bucket.put("sales/crm/others/a.parquet", parquet_of(id=[2]))
    gcs.put("logs/a.parquet", parquet_of(id=[3]))
    azure.put("hr/a.parquet", parquet_of(id=[4]))
    (folder / "a.parquet").write_bytes(parquet_of(id=[5]))
    examples.replace({"gs://lake": gcs.url, "wasbs://lake": f"wasbs://lake/{azure.prefix}"})
    examples.replace({"'acme'": f"'{azurite.ACCOUNT}', endpoint = '{azure.address['endpoint']}'"})
    examples.replace({"sv=...&sig=...": sas_token(), "/srv/lake": folder})
    db.run(gcs.secret_sql("google"), bucket.secret_sql("aws"), "CREATE USER ann PASSWORD 'p'")

    (tested,) = examples.run(db)

    assert checks(tested) == dict.fromkeys(["identity", "endpoint", "tls", "list", "read"], True)
    folders = {"logs": f"{gcs.url}/logs", "hr": f"{azure.url}/hr", "disk": folder}
    reads = (f"SELECT id FROM read_parquet('{at}/', storage => '{s}')" for s, at in folders.items())
    assert list(map(db.value, reads)) == [3, 4, 5]

    assert examples.run(db) == []
    assert dict(db.rows("DESCRIBE STORAGE sales"))["secret"] == "aws"
    assert examples.run(db) == []
    with skein.connect("p", user="ann") as ann:
        crm = f"{bucket.url}/sales/crm"
        assert ann.value(f"SELECT id FROM '{crm}/customers/a.parquet'") == 1
        assert ann.failure(f"SELECT id FROM '{crm}/others/a.parquet'").code == "PERMISSION_DENIED"


@runs("tables.md", "CREATE TYPE")
def test_native_tables(examples, db):
    before = datetime.now(UTC).date()

    assert examples.run(db) == []

    ((*row, joined),) = db.rows("SELECT * FROM sales.customers")
    assert row == [1, "ACME", {"street": "1 High St", "zip": "90210"}, ["new", "large"], None]
    assert before <= joined <= datetime.now(UTC).date()
    assert db.rows("SELECT * FROM sales.named") == [("ACME",)]


@runs("topic-history.md", "archive_interval")
def test_a_topic_and_its_history(examples, db, orders, iceberg, reference):
    db.run(reference.store.storage_sql("s3"))
    with ExitStack() as cleanup:
        cleanup.callback(lambda: iceberg.table_exists(HISTORY) and iceberg.drop_table(HISTORY))

        count, archives = examples.run(db)

        assert count == [(len(ORDERS),)]
        assert [row[:2] for row in archives] == [("bus", "orders")]
        wait_until(lambda: db.value("SELECT last_success FROM system.archives"), "it is archived")
        orders.empty()
        assert db.rows("SELECT * FROM bus=>orders ORDER BY order_id") == ORDERS
