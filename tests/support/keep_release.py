"""Has a binary write a data directory, and keeps it as `tests/released/<its version>`.

In `tests`, with the services' variables set: `python -m support.keep_release BINARY`.
`e2e/test_released_data.py` opens what this keeps.
"""

import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.loopback import HOST
from harness.paths import CHECKOUT
from harness.servers import mariadb, postgres
from harness.servers.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.client import Client
from support.common import unique
from support.released_sources import (
    ADMIN_PASSWORD,
    BUCKET,
    CATALOG_HOST,
    CATALOG_TOKEN,
    NAMESPACE,
    RELEASED,
    S3_HOST,
    TOPIC,
    USER_PASSWORD,
    Sources,
)
from support.stores import Folder

_MOST_BYTES = 700_000
_S3 = f"endpoint = 'http://{S3_HOST}', path_style = 'true'"
_S3_KEYS = f"access_key_id = '{ACCESS_KEY}', secret_access_key = '{SECRET_KEY}'"
_NO_BROKER = "kafka.invalid:9092"


def define_sources(db: Client, sources: Sources, warehouse: str) -> None:
    db.run(
        # Only the second version works.
        "CREATE PERSISTENT SECRET keys (TYPE S3, KEY_ID 'old', SECRET 'old')",
        f"""CREATE OR REPLACE PERSISTENT SECRET keys (
            TYPE S3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}')""",
        f"""CREATE PERSISTENT SECRET shop_login (TYPE POSTGRESQL,
            HOST '{HOST}', USERNAME '{postgres.USER}', PASSWORD '{postgres.PASSWORD}')""",
        f"""CREATE PERSISTENT SECRET crm_login (TYPE MYSQL,
            HOST '{HOST}', USERNAME '{mariadb.USER}', PASSWORD '{mariadb.PASSWORD}')""",
        f"CREATE STORAGE by_secret TYPE = S3 WITH ({_S3}, secret = 'keys')",
        f"""CREATE STORAGE by_keys TYPE = S3 WITH (
            {_S3}, {_S3_KEYS}, url = 's3://{BUCKET}/{warehouse}')""",
        "CREATE STORAGE disk TYPE = LOCAL WITH (url = 'files')",
        f"""CREATE ICEBERG CATALOG rest STORAGE by_secret WITH (uri = 'http://{CATALOG_HOST}',
            auth_type = 'bearer', bearer_token = '{CATALOG_TOKEN}')""",
        f"REFRESH rest=>{NAMESPACE}.birds",
        "CREATE ICEBERG CATALOG lake STORAGE by_keys WITH (uri = 'local:', writable = 'true')",
        "CREATE NAMESPACE lake=>pond.north",
        "CREATE TABLE lake=>pond.north.birds (id BIGINT, name TEXT) PARTITION BY (name)",
        "INSERT INTO lake=>pond.north.birds VALUES (10, 'goose')",
        "INSERT INTO lake=>pond.north.birds VALUES (11, 'swan')",
        "CREATE DELTA CATALOG delta STORAGE by_secret",
        f"CREATE TABLE delta=>pond.birds WITH (location = 's3://{BUCKET}/sources/delta')",
        "CREATE DUCKLAKE CATALOG ducks STORAGE by_secret WITH (metadata_path = 'ducks.sqlite')",
        "CREATE POSTGRES CATALOG shop WITH (secret = 'shop_login')",
        "CREATE MYSQL CATALOG crm WITH (secret = 'crm_login')",
        "CREATE SQLITE CATALOG notes WITH (url = 'sqlite://notes.sqlite')",
        f"""CREATE KAFKA CATALOG bus USING CATALOG lake WITH (
            initial_brokers = '{_NO_BROKER}', discover_topics = 'false')""",
        f"""CREATE EXTERNAL TABLE public.csv_birds (id BIGINT, name TEXT) STORED AS CSV
            OPTIONS ('delimiter' ';', 'storage' 'by_secret')
            LOCATION 's3://{BUCKET}/sources/birds.csv'""",
        f"""CREATE EXTERNAL TABLE public.delta_birds STORED AS DELTA
            LOCATION 's3://{BUCKET}/sources/delta'""",
        """CREATE EXTERNAL TABLE public.sqlite_birds STORED AS TABLE OPTIONS ('name' 'birds')
           LOCATION 'sqlite://notes.sqlite'""",
        f"""CREATE EXTERNAL TABLE readings (meter INT, kwh DOUBLE) ENGINE = KAFKA
            WITH ('brokers' = '{_NO_BROKER}', 'topic' = 'meters', 'format' = 'jsonl')""",
    )
    sources.give_addresses(db)
    db.run(f"CREATE TABLE bus=>birds WITH (topic = '{TOPIC}', key_decode_mode = 'string')")


def write_tables(db: Client) -> None:
    db.run(
        "CREATE SCHEMA sales",
        "CREATE TYPE address AS (street TEXT, zip VARCHAR(5))",
        """CREATE TABLE sales.everything (
               id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT,
               huge BIGINT UNSIGNED, single REAL, wide DOUBLE PRECISION, price NUMERIC(20, 4),
               code VARCHAR(3) DEFAULT 'new', bytes BYTEA, day DATE, clock TIME,
               local TIMESTAMP(3), instant TIMESTAMPTZ, span INTERVAL, extra JSON, key UUID,
               tags TEXT[], home address, answer INT DEFAULT 6 * 7)""",
        """INSERT INTO sales.everything VALUES (
               1, true, -128, 32767, -9223372036854775807, 18446744073709551615, 1.5, 0.1,
               '1234567890123456.7891', 'gås', X'00ff', '2024-02-29', '23:59:59.999999',
               '1969-12-31 23:59:59.125', '2024-03-05 12:00:00+02', '1 month 2 days 3 seconds',
               '{"a": [1]}', '123e4567-e89b-12d3-a456-426614174000', ['a', NULL],
               ROW('1 High St', '90210'), 7)""",
        "INSERT INTO sales.everything (id) VALUES (2)",
        # A file under 256 KiB would be rewritten at once, and keep no trace of what follows.
        """CREATE TABLE ledger AS SELECT id, md5(id::TEXT) AS hash, 'gone' AS dropped
           FROM generate_series(1, 16000) id""",
        "DELETE FROM ledger WHERE id % 1000 = 0",
        "ALTER TABLE ledger DROP COLUMN dropped, RENAME COLUMN hash TO digest",
        "ALTER TABLE ledger ADD COLUMN state TEXT DEFAULT 'open'",
        "UPDATE ledger SET state = 'paid' WHERE id IN (7, 15999)",
        "CREATE VIEW paid (entry) AS SELECT id FROM ledger WHERE state = 'paid'",
        """CREATE VIEW every_bird AS
           SELECT name FROM lake=>pond.north.birds UNION ALL SELECT name FROM shop=>birds""",
    )


def add_users(db: Client) -> str:
    """Returns the token."""
    db.run(
        "CREATE ROLE analysts",
        "GRANT SELECT ON paid TO analysts",
        "GRANT SELECT ON EXTERNAL SOURCE lake => 'pond.*' TO analysts",
        f"CREATE USER ada PASSWORD '{USER_PASSWORD}'",
        "GRANT analysts TO ada",
        "GRANT USAGE ON SCHEMA sales TO ada",
        "GRANT SELECT, DELETE ON sales.everything TO ada",
        "REVOKE DELETE ON sales.everything FROM ada",
        "CREATE TABLE diary AS SELECT 'mine' AS entry",
        "ALTER TABLE diary OWNER TO ada",
    )
    (made,) = db.records("CREATE TOKEN dashboards FOR ada VALID UNTIL '2200-01-01'")
    return str(made["token"])


def written_by(binary: Path, home: Path) -> dict[str, bytes]:
    """The files to keep, by their paths."""
    warehouse = unique("lake")
    with Sources(home / "work") as sources:
        with (
            sources.serve(home, binary, ADMIN_PASSWORD) as skein,
            skein.connect(ADMIN_PASSWORD) as db,
        ):
            define_sources(db, sources, warehouse)
            write_tables(db)
            token = add_users(db)
        objects = sources.bucket.files(warehouse)
    files = Folder(home).files("data")
    files |= {f"bucket/{key}": data for key, data in objects.items()}
    return {**files, "token": f"{token}\n".encode()}


def problems_of(files: dict[str, bytes], home: Path) -> list[str]:
    traces = [home.name, f"{Path.home()}/", str(CHECKOUT), socket.gethostname()]
    problems = [
        f"{path} holds {trace!r}"
        for path, data in files.items()
        for trace in traces
        # A very short name would be found in compressed bytes by chance.
        if len(trace) > 4 and trace.encode() in data
    ]
    problems += [f"SQLite left {path} behind" for path in files if path.endswith(("-wal", "-shm"))]
    if (size := sum(map(len, files.values()))) > _MOST_BYTES:
        problems.append(f"the files have {size} bytes, which is over {_MOST_BYTES}")
    if not any(len(data) >= 256 << 10 for path, data in files.items() if "/tables/" in path):
        problems.append("the file of ledger is too small to keep its marks of deleted rows")
    return problems


def main(binary: Path) -> None:
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    target = RELEASED / version
    if target.exists():
        sys.exit(f"error: a directory of {version} is kept already, and must not change")
    with TemporaryDirectory() as home:
        files = written_by(binary, Path(home))
    if problems := problems_of(files, Path(home)):
        sys.exit("\n".join(f"error: {problem}" for problem in problems))
    for path, data in files.items():
        Folder(target).put(path, data)
    print(f"kept {len(files)} files of {sum(map(len, files.values()))} bytes in {target}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
