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
    for extension in extensions:
        _load(connection, extension)
    if s3:
        _load(connection, "httpfs")
        connection.execute(
            f"""CREATE SECRET (
                TYPE S3, ENDPOINT '{urlsplit(s3).netloc}', URL_STYLE 'path', USE_SSL false,
                REGION '{REGION}', KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}')"""
        )
    return connection


def _load(connection: duckdb.DuckDBPyConnection, extension: str) -> None:
    for needed in (*_LOADED_FIRST.get(extension, ()), extension):
        folder = files(f"duckdb_extension_{needed}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{needed}.duckdb_extension"))
