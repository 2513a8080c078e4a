"""DuckDB, which writes tables for the tests and answers their queries a second time."""

from importlib.resources import files
from urllib.parse import urlsplit

import duckdb

from harness.servers.seaweedfs import ACCESS_KEY, REGION, SECRET_KEY

_LOADED_FIRST = {"iceberg": ("httpfs", "avro")}


def connect(*extensions: str, s3: str | None = None) -> duckdb.DuckDBPyConnection:
    """A database in memory, at UTC. With `s3`, that endpoint serves every `s3://` path.

    Extensions come from the packages in `tests/requirements.txt`, and none is ever downloaded.
    """
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.execute("SET TimeZone = 'UTC'")
    load(connection, *extensions)
    if s3:
        load(connection, "httpfs")
        connection.execute(
            f"""CREATE SECRET (
                TYPE S3, ENDPOINT '{urlsplit(s3).netloc}', URL_STYLE 'path', USE_SSL false,
                REGION '{REGION}', KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}')"""
        )
    return connection


def load(connection: duckdb.DuckDBPyConnection, *extensions: str) -> None:
    for extension in extensions:
        load(connection, *_LOADED_FIRST.get(extension, ()))
        folder = files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{extension}.duckdb_extension"))
