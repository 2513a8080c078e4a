"""A marker is planted in every place that takes a credential, and must turn up nowhere."""

import base64
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pyarrow as pa
import pytest

from harness.servers.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein

ROOT = Path(__file__).parents[2]
# It is valid base64, as an Azure key must be.
MARKER = "Marker7goose7Marker7"
GCS_KEY = json.dumps(
    {"private_key": MARKER, "private_key_id": MARKER, "client_email": "", "disable_oauth": True}
)
PEM = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n"
AZURE = "url = 'az://c/p', account_name = 'a'"

STORAGES = [
    (
        "S3",
        "url = 's3://b/p'",
        {"access_key_id": MARKER, "secret_access_key": MARKER, "session_token": MARKER},
    ),
    ("GCS", "url = 'gs://b/p'", {"service_account_key": GCS_KEY}),
    ("ABS", AZURE, {"account_key": MARKER}),
    ("ABS", AZURE, {"sas_token": f"sv=1&sig={MARKER}"}),
    ("ABS", f"{AZURE}, tenant_id = 't', client_id = 'c'", {"client_secret": MARKER}),
]
KAFKA_LOGINS = [
    ("sasl_mechanism = 'SCRAM-SHA-256', sasl_user = 'u'", {"sasl_password": MARKER}),
    ("schema_registry_user = 'u'", {"schema_registry_password": MARKER}),
    (
        "sasl_mechanism = 'AWS_MSK_IAM', aws_region = 'eu-north-1'",
        dict.fromkeys(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], MARKER),
    ),
    (
        f"key_store_cert = '{PEM.format('CERTIFICATE', 'AAAA')}'",
        {"key_store_key": PEM.format("PRIVATE KEY", MARKER)},
    ),
]
LAKE_LOGINS = [
    ("ICEBERG", "auth_type = 'oauth2', oauth2_client_id = 'c'", {"oauth2_client_secret": MARKER}),
    ("ICEBERG", "auth_type = 'bearer'", {"bearer_token": MARKER}),
    ("ICEBERG", "auth_type = 'basic', username = 'u'", {"password": MARKER}),
    (
        "ICEBERG",
        "auth_type = 'aws_sigv4', aws_region = 'eu-north-1'",
        dict.fromkeys(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], MARKER),
    ),
    ("DUCKLAKE", "username = 'u', tls_mode = 'DISABLE'", {"password": MARKER}),
]
SECRETS = [
    f"TYPE S3, KEY_ID '{MARKER}', SECRET {MARKER}, SESSION_TOKEN '{MARKER}', SCOPE 's3://b/p'",
    f"TYPE GCS, SERVICE_ACCOUNT_KEY '{GCS_KEY}'",
    f"TYPE AZURE, SAS_TOKEN 'sig={MARKER}'",
    f"TYPE POSTGRESQL, HOST h, USERNAME '{MARKER}', PASSWORD '{MARKER}'",
    f"TYPE MYSQL, HOST h, USERNAME u, PASSWORD '{MARKER}'",
    f"TYPE ICEBERG_OAUTH2, CLIENT_ID c, CLIENT_SECRET '{MARKER}'",
    f"TYPE ICEBERG_OAUTH2, BEARER_TOKEN '{MARKER}'",
    f"TYPE KAFKA, SASL_PASSWORD '{MARKER}', KEY_STORE_KEY '{MARKER}'",
    f"TYPE CA, PEM '{MARKER}'",
]
MISTAKES = [
    f"CREATE USER u PASSWORD {MARKER}",
    f"CREATE USER admin PASSWORD '{MARKER}'",
    f"CREATE PERSISTENT SECRET x (TYPE '{MARKER}')",
    f"CREATE PERSISTENT SECRET x (TYPE S3, KEY_ID a, SECRET b, PATH_STYLE '{MARKER}')",
    f"CREATE STORAGE x TYPE = GCS WITH (service_account_key = '{MARKER}')",
    f"CREATE STORAGE x TYPE = ABS WITH ({AZURE}, account_key = '!{MARKER}')",
    f"CREATE STORAGE x TYPE = ABS WITH ({AZURE}, sas_token = '{MARKER}')",
    f"CREATE STORAGE x TYPE = ABS WITH (account_name = 'a', account_key = 'a2V5', url = 'az://c/p?sig={MARKER}')",
    f"CREATE STORAGE x TYPE = S3 WITH (region = 'r', secret = '{MARKER}')",
    f"CREATE STORAGE x TYPE = S3 WITH (endpoint = 'http://u:{MARKER}@localhost')",
    f"CREATE STORAGE x TYPE = S3 WITH (region = 'r', account_key = '{MARKER}')",
    f"CREATE KAFKA CATALOG x WITH (initial_brokers = 'u:{MARKER}@localhost:1')",
    f"CREATE ICEBERG CATALOG x STORAGE s0 WITH (uri = 'http://u:{MARKER}@localhost')",
]


class Echo(BaseHTTPRequestHandler):
    """A store that refuses every request, and quotes the whole of it."""

    def refuse(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = (
            f"<Error><Code>AccessDenied</Code>{self.path}{self.headers}{body!r}</Error>".encode()
        )
        self.server.heard += reply
        self.send_response(403)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_HEAD = refuse  # noqa: N815

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.heard = b""
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def holds(secret, data):
    plain = secret.encode()
    spellings = (plain.lower(), plain.hex().encode(), base64.b64encode(plain)[:-4].lower())
    return any(text in data.lower() for text in spellings)


def files_holding(secret, directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if holds(secret, path.read_bytes())]


def garbled(sql):
    """The statement with each slip of the hand that can be made beside the marker."""
    for slip in (f"' {MARKER}", f"{MARKER}' oops '", f"'{MARKER}'"):
        yield sql.replace(MARKER, slip)
    yield from (sql[:-1], f"{sql} oops", sql.replace(" = ", " ").replace(", ", " ", 1) + ",")


def test_every_sensitive_option_is_planted():
    sources = "".join(
        path.read_text()
        for path in ROOT.glob("connectors/*/src/**/*.rs")
        if "api" not in path.parts
    )
    declared = set(re.findall(r'OptionSpec::secret\(\s*"(\w+)"', sources))

    planted = STORAGES + KAFKA_LOGINS + LAKE_LOGINS

    assert declared == {key for *_, credentials in planted for key in credentials}


def test_the_marker_is_found_nowhere(tmp_path, echo, dead_address):
    echoing = f"http://127.0.0.1:{echo.server_port}"
    variables = {"SKEIN_LOG": "trace", "AZURE_AUTHORITY_HOST": echoing}
    definitions = [f"CREATE USER planted PASSWORD '{MARKER}'"]
    definitions += [f"CREATE PERSISTENT SECRET k{n} ({values})" for n, values in enumerate(SECRETS)]
    named = [
        ("S3", "region = 'r'", {"secret": "k0"}),
        ("GCS", "url = 'gs://b/p'", {"secret": "k1"}),
        ("ABS", AZURE, {"secret": "k2"}),
    ]
    storages = [(*storage, echoing) for storage in STORAGES + named]
    storages += [(*STORAGES[3], f"http://{dead_address}"), (*STORAGES[0], f"http://{dead_address}")]
    for n, (kind, plain, credentials, endpoint) in enumerate(storages):
        pairs = ", ".join(f"{key} = '{value}'" for key, value in credentials.items())
        definitions.append(
            f"CREATE STORAGE s{n} TYPE = {kind} WITH (endpoint = '{endpoint}', {plain}, {pairs})"
        )

    seen = []
    with (
        Skein(tmp_path, variables=variables) as skein,
        skein.connect() as db,
        FlightSql(skein.url, "admin", ADMIN_PASSWORD) as wire,
    ):
        for sql in definitions:
            seen += [db.failure(slip) for slip in garbled(sql) if MARKER in sql]
            handle = wire.prepare(sql).handle
            seen += [handle, wire.query(handle).serialize(), db.failure(sql)]
        seen += [db.failure(sql) for sql in MISTAKES]
        for n in range(len(storages)):
            db.run(
                f"CREATE ICEBERG CATALOG c{n} STORAGE s{n} WITH (uri = 'local:'); "
                f"CREATE NAMESPACE c{n}=>ns"
            )
            seen.append(db.failure(f"CREATE TABLE c{n}=>ns.t (n INT)"))
            seen += [
                db.rows(f"{verb} STORAGE s{n}") for verb in ("TEST", "DESCRIBE", "SHOW CREATE")
            ]
            seen += [
                db.rows(f"{verb} CATALOG c{n}") for verb in ("TEST", "DESCRIBE", "SHOW CREATE")
            ]
            db.run(f"CREATE OR ALTER{definitions[n - len(storages)].removeprefix('CREATE')}")
            seen.append(db.rows("SELECT * FROM system.queries"))
        for schema, table in db.rows(
            "SELECT table_schema, table_name FROM information_schema.tables"
        ):
            seen += [
                db.rows(f"{verb} * FROM {schema}.{table}")
                for verb in ("SELECT", "EXPLAIN ANALYZE SELECT")
            ]
        with skein.connect(MARKER, user="planted") as planted:
            seen.append(planted.rows("SHOW USERS"))
        while_running = files_holding(MARKER, tmp_path)

    assert holds(MARKER, echo.heard)
    assert "TRACE" in skein.log.read_text() or "DEBUG" in skein.log.read_text()
    assert [each for each in seen if holds(MARKER, str(each).encode())] == []
    assert while_running == files_holding(MARKER, tmp_path) == []


def test_the_marker_in_a_kafka_login_is_found_nowhere(tmp_path, echo, dead_address):
    addresses = (
        f"initial_brokers = '{dead_address}', connection_timeout = 300, rd_kafka_debug = 'all', "
        f"schema_registry_url = 'http://127.0.0.1:{echo.server_port}'"
    )
    seen = []
    with Skein(tmp_path, variables={"SKEIN_LOG": "trace"}) as skein, skein.connect() as db:
        for n, (plain, credentials) in enumerate(KAFKA_LOGINS):
            pairs = ", ".join(f"{key} = '{value}'" for key, value in credentials.items())
            sql = f"CREATE KAFKA CATALOG c{n} WITH ({addresses}, {plain}, {pairs})"
            seen += [db.failure(slip) for slip in garbled(sql)]
            seen.append(db.failure(sql, f"SELECT * FROM c{n}=>t"))
        for catalog in db.column("SELECT name FROM system.catalogs"):
            seen += [db.rows(f"{verb} CATALOG {catalog}") for verb in ("TEST", "SHOW CREATE")]
        seen += [
            db.rows(f"SELECT * FROM system.{table}") for table in ("kafka_connections", "queries")
        ]

    assert holds(f"u:{MARKER}", echo.heard)
    for secret in (MARKER, f"u:{MARKER}"):
        assert [each for each in seen if holds(secret, str(each).encode())] == []
        assert files_holding(secret, tmp_path) == []


def test_the_marker_in_a_lake_login_is_found_nowhere(tmp_path, echo, dead_address):
    addresses = {
        "ICEBERG": f"uri = 'http://127.0.0.1:{echo.server_port}'",
        "DUCKLAKE": "host = '{}', port = {}".format(*dead_address.split(":")),
    }
    seen = []
    with Skein(tmp_path, variables={"SKEIN_LOG": "trace"}) as skein, skein.connect() as db:
        db.run(
            f"CREATE STORAGE s TYPE = S3 WITH (url = 's3://b', endpoint = 'http://{dead_address}', "
            "access_key_id = 'a', secret_access_key = 'b')"
        )
        for n, (kind, plain, credentials) in enumerate(LAKE_LOGINS):
            pairs = ", ".join(f"{key} = '{value}'" for key, value in credentials.items())
            sql = f"CREATE {kind} CATALOG c{n} STORAGE s WITH ({addresses[kind]}, {plain}, {pairs})"
            seen += [db.failure(slip) for slip in garbled(sql)]
            db.run(sql)
            seen.append(db.failure(f"SELECT * FROM c{n}=>ns.t"))
            seen += [
                db.rows(f"{verb} CATALOG c{n}") for verb in ("TEST", "DESCRIBE", "SHOW CREATE")
            ]
        seen += [
            db.rows(f"SELECT * FROM system.{table}") for table in ("iceberg_catalogs", "queries")
        ]

    for secret in (MARKER, f"u:{MARKER}"):
        assert holds(secret, echo.heard)
        assert [each for each in seen if holds(secret, str(each).encode())] == []
        assert files_holding(secret, tmp_path) == []


def test_working_credentials_are_in_no_file_log_plan_or_ticket(tmp_path, lake, ns):
    lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    query = f"SELECT id FROM lake=>{ns}.t"

    with Skein(tmp_path, variables={"SKEIN_LOG": "trace"}) as skein:
        with skein.connect() as db:
            db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
            token = db.value("CREATE TOKEN t FOR admin")
        skein.restart()
        with skein.connect(token) as db, FlightSql(skein.url, "admin", ADMIN_PASSWORD) as wire:
            assert db.column(query) == [1]
            shown = str(db.column(f"EXPLAIN ANALYZE {query}")).encode()
            shown += wire.query(wire.prepare(query).handle).serialize()

    for secret in (ACCESS_KEY, SECRET_KEY, ADMIN_PASSWORD, token):
        assert files_holding(secret, tmp_path) == []
        assert not holds(secret, shown)
