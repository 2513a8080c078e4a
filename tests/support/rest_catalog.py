"""Apache Iceberg's own REST server, with its tables on MinIO."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from harness import install, java
from harness.loopback import HOST, answers_http, free_ports
from harness.process import Process
from harness.servers.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.client import Client
from support.common import unique, wait_until
from support.stores import Store, with_clause


class ReferenceCatalog:
    """Unlike SeaweedFS's catalog, it nests namespaces, pages listings and validates each commit."""

    def __init__(self, directory: Path, s3_url: str) -> None:
        (port,) = free_ports(1)
        self.url = f"http://{HOST}:{port}"
        self.s3_url = s3_url
        self.store = Store.s3(s3_url, "private")
        self.s3_properties = {
            "s3.endpoint": s3_url,
            "s3.region": REGION,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
        }
        properties = {
            **self.s3_properties,
            "client.region": REGION,
            "s3.path-style-access": "true",
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
            "warehouse": self.store.url,
            "uri": "jdbc:sqlite:catalog.db?synchronous=OFF",
            "clients": "1",
            "jdbc.strict-mode": "true",
        }
        command = [install.require("java", "install Java 17 or later"), "-Xmx512m"]
        command += ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        command += ["-cp", java.rest_catalog_classpath(), "RestCatalog", HOST, str(port)]
        command += [f"{key}={value}" for key, value in properties.items()]
        self._process = Process.spawn(command, directory, {}, directory / "output.log")

    def __enter__(self) -> Self:
        try:
            wait_until(lambda: answers_http(f"{self.url}/v1/config"), "the catalog answers", 120)
        except TimeoutError:
            self._process.stop()
            raise
        self.client = RestCatalog("reference", uri=self.url, **self.s3_properties)
        return self

    def __exit__(self, *_exception: object) -> None:
        self._process.stop()

    def attach(self, db: Client, store: Store | None = None, /, **options: str) -> str:
        """Creates a writable catalog, and a storage of the same name. Returns that name."""
        name = unique("c")
        clause = with_clause({"uri": self.url, "writable": "true", **options})
        db.run(
            (store or self.store).storage_sql(name),
            f"CREATE ICEBERG CATALOG {name} STORAGE {name} {clause}",
        )
        return name

    def space(self) -> "Space":
        name = unique("ns")
        self.client.create_namespace(name)
        return Space(self, name)


@dataclass(frozen=True)
class Space:
    """A namespace of one test's own."""

    catalog: ReferenceCatalog
    name: str

    def files(self) -> set[str]:
        """Their paths below the namespace's folder."""
        folder = f"{self.catalog.store.prefix}/{self.name}"
        return {key.removeprefix(f"{folder}/") for key in self.catalog.store.bucket.files(folder)}

    def load(self, table: str) -> Table:
        loaded: Table = self.catalog.client.load_table(self._path(table))
        return loaded

    def write(self, table: str, *ids: int, **properties: str) -> Table:
        """Has pyiceberg create a table with one column, `id`."""
        rows = pa.table({"id": pa.array(ids, pa.int64())})
        created: Table = self.catalog.client.create_table(
            self._path(table), rows.schema, properties=properties
        )
        if ids:
            created.append(rows)
        return created

    def ids(self, table: str) -> list[int]:
        """As pyiceberg reads them."""
        return sorted(self.load(table).scan().to_arrow()["id"].to_pylist())

    def tables(self) -> list[str]:
        return sorted(table[-1] for table in self.catalog.client.list_tables(self.name))

    def _path(self, table: str) -> tuple[str, ...]:
        return (*self.name.split("."), table)
