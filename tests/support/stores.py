"""Buckets of each provider: the SQL for a storage on one, and a second way to its files."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Protocol, Self

import pyarrow as pa
from azure.core.exceptions import ResourceExistsError
from azure.storage.blob import ContainerClient, generate_container_sas
from pyarrow import fs, parquet

from harness.loopback import HOST, free_ports
from harness.process import Process
from harness.servers import azurite
from harness.servers.minio import PUBLIC_BUCKET
from harness.servers.seaweedfs import ACCESS_KEY, REGION, SECRET_KEY
from support.certificates import Authority
from support.client import Client
from support.cloud_doubles import GoogleDoor
from support.common import unique, wait_until

S3_KEYS = {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}
CONTAINER = "lake"

_SECRET_TYPES = {"S3": "S3", "GCS": "GCS", "ABS": "AZURE"}
_SECRET_KEYS = {"url": "scope", "access_key_id": "key_id", "secret_access_key": "secret"}


class Bucket(Protocol):
    def files(self, prefix: str) -> dict[str, bytes]: ...

    def put(self, key: str, data: bytes) -> None: ...


class S3Bucket:
    """Through Arrow's S3 client."""

    def __init__(self, endpoint: str, name: str) -> None:
        self.name = name
        self._s3 = fs.S3FileSystem(
            endpoint_override=endpoint,
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            allow_bucket_creation=True,
        )
        self._s3.create_dir(name)

    def files(self, prefix: str) -> dict[str, bytes]:
        below = fs.FileSelector(f"{self.name}/{prefix}", recursive=True, allow_not_found=True)
        paths = (entry.path for entry in self._s3.get_file_info(below) if entry.is_file)
        return {path.partition("/")[2]: self._s3.open_input_file(path).read() for path in paths}

    def put(self, key: str, data: bytes) -> None:
        with self._s3.open_output_stream(f"{self.name}/{key}") as output:
            output.write(data)


class AzureContainer:
    """Through Microsoft's client."""

    def __init__(self, endpoint: str, authority: Path | None = None) -> None:
        self._client = ContainerClient(
            f"{endpoint}/{azurite.ACCOUNT}",
            CONTAINER,
            {"account_name": azurite.ACCOUNT, "account_key": azurite.ACCOUNT_KEY},
            connection_verify=str(authority) if authority else True,
        )
        with suppress(ResourceExistsError):
            self._client.create_container()

    def files(self, prefix: str) -> dict[str, bytes]:
        keys = self._client.list_blob_names(name_starts_with=f"{prefix}/")
        return {key: self._client.download_blob(key).readall() for key in keys}

    def put(self, key: str, data: bytes) -> None:
        self._client.upload_blob(key, data, overwrite=True)


class Folder:
    """On the server's disk."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def files(self, prefix: str) -> dict[str, bytes]:
        paths = (path for path in (self._root / prefix).rglob("*") if path.is_file())
        return {str(path.relative_to(self._root)): path.read_bytes() for path in paths}

    def put(self, key: str, data: bytes) -> None:
        (self._root / key).parent.mkdir(parents=True, exist_ok=True)
        (self._root / key).write_bytes(data)


@dataclass(frozen=True)
class Store:
    """A prefix of a bucket, and one way to log in to it."""

    type: str
    origin: str
    """The scheme and the bucket."""
    address: Mapping[str, str]
    credentials: Mapping[str, str]
    bucket: Bucket
    prefix: str

    @classmethod
    def s3(cls, endpoint: str, name: str) -> Self:
        bucket = S3Bucket(endpoint, name)
        return cls("S3", f"s3://{name}", {"endpoint": endpoint}, S3_KEYS, bucket, unique("p"))

    @classmethod
    def gcs(cls, minio_url: str, door: GoogleDoor) -> Self:
        key = {"service_account_key": door.account.key_file}
        bucket = S3Bucket(minio_url, PUBLIC_BUCKET)
        return cls("GCS", f"gs://{PUBLIC_BUCKET}", {"endpoint": door.url}, key, bucket, unique("p"))

    @classmethod
    def azure(cls, endpoint: str, authority: Path | None = None) -> Self:
        return cls(
            "ABS",
            f"wasbs://{CONTAINER}@{azurite.ACCOUNT}.blob.core.windows.net",
            {"endpoint": endpoint, "account_name": azurite.ACCOUNT},
            {"account_key": azurite.ACCOUNT_KEY},
            AzureContainer(endpoint, authority),
            unique("p"),
        )

    @classmethod
    def local(cls, root: Path) -> Self:
        return cls("LOCAL", f"local://{root}", {}, {}, Folder(root), unique("p"))

    @property
    def url(self) -> str:
        return f"{self.origin}/{self.prefix}"

    def files(self) -> dict[str, bytes]:
        """By their paths below the prefix."""
        files = self.bucket.files(self.prefix)
        return {key.removeprefix(f"{self.prefix}/"): data for key, data in files.items()}

    def put(self, path: str, data: bytes) -> None:
        self.bucket.put(f"{self.prefix}/{path}", data)

    def using(self, **credentials: str) -> Self:
        return replace(self, credentials=credentials)

    def storage_sql(self, name: str, **overrides: str | None) -> str:
        """An override of None leaves the option out."""
        return f"CREATE STORAGE {name} TYPE = {self.type} {with_clause(self._options(overrides))}"

    def secret_sql(self, name: str, **overrides: str | None) -> str:
        """Takes the names of the storage's options."""
        pairs = (
            f"{_SECRET_KEYS.get(key, key).upper()} '{value}'"
            for key, value in self._options(overrides).items()
        )
        kind = f"TYPE {_SECRET_TYPES[self.type]}, PROVIDER CONFIG"
        return f"CREATE OR REPLACE PERSISTENT SECRET {name} ({kind}, {', '.join(pairs)})"

    def stored_rows(self) -> pa.Table:
        """Those of every Parquet file under the prefix, by id."""
        files = self.bucket.files(self.prefix)
        data = (pa.BufferReader(files[key]) for key in files if key.endswith(".parquet"))
        return pa.concat_tables(map(parquet.read_table, data)).sort_by("id")

    def _options(self, overrides: Mapping[str, str | None]) -> dict[str, str]:
        options = {"url": self.url, **self.address, **self.credentials, **overrides}
        return {key: value for key, value in options.items() if value is not None}


BIRDS = [{"id": 1, "name": "goose"}, {"id": 2, "name": None}]


def write_birds(db: Client, storage: str) -> str:
    """Fills a table of an embedded catalog that is named after the storage. Returns its name."""
    catalog, table = f"{storage}_lake", f"{storage}_lake=>pond.birds"
    db.run(
        f"""CREATE ICEBERG CATALOG {catalog} STORAGE {storage}
            WITH (uri = 'local:', writable = 'true')""",
        f"CREATE NAMESPACE {catalog}=>pond",
        f"CREATE TABLE {table} (id BIGINT, name TEXT)",
        f"INSERT INTO {table} VALUES (1, 'goose'), (2, NULL)",
    )
    return table


def with_clause(options: Mapping[str, str]) -> str:
    pairs = (f"{key} = '{value}'" for key, value in options.items())
    return f"WITH ({', '.join(pairs)})"


def sas_token(permission: str = "racwdl", lasts: timedelta = timedelta(days=1)) -> str:
    return generate_container_sas(
        azurite.ACCOUNT,
        CONTAINER,
        account_key=azurite.ACCOUNT_KEY,
        permission=permission,
        expiry=datetime.now(UTC) + lasts,
    )


@contextmanager
def azurite_with_tls(directory: Path, authority: Authority) -> Iterator[str]:
    """Yields its URL. Azurite takes bearer tokens only over TLS."""
    identity, (port,) = authority.issue("azurite"), free_ports(1)
    tls = ["--oauth", "basic", "--cert", str(identity.certificate), "--key", str(identity.key)]
    command = [*azurite.command(port), *tls]
    process = Process.spawn(command, directory, azurite.ENVIRONMENT, directory / "azurite.log")

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    try:
        wait_until(listens, "Azurite listens")
        yield f"https://{HOST}:{port}"
    finally:
        process.stop()
