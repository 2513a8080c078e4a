"""The sources that a kept data directory names. They are filled afresh wherever it is opened."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from threading import Thread
from typing import Self
from urllib.parse import urlsplit

import pyarrow as pa
from pyiceberg.exceptions import NoSuchNamespaceError

from harness.loopback import HOST
from harness.paths import CHECKOUT
from harness.registry_double.api import RegistryServer
from harness.supervisor import variable
from support.client import Client
from support.cloud_doubles import Double, Reply, Request, forward
from support.databases import MariaDatabase, PostgresDatabase, SqliteDatabase
from support.delta import DeltaFolder
from support.ducklake import DuckLake
from support.kafka import Kafka, avro_record
from support.lake import Lake
from support.mariadb import MariaDb
from support.postgres import Postgres
from support.rest_door import CatalogDoor, bearer
from support.skein import Skein
from support.stores import Store

RELEASED = CHECKOUT / "tests" / "released"

# Kept directories hold these, so none may ever change.
ADMIN_PASSWORD = "admin-of-old"
USER_PASSWORD = "ada-of-old"
CATALOG_TOKEN = "catalog-of-old"
S3_HOST, CATALOG_HOST = "s3.invalid", "catalog.invalid"
BUCKET = NAMESPACE = "released"
TOPIC = "released_orders"


class NameProxy(Double):
    """Gives services names that last, though their ports do not. It refuses every other host."""

    def __init__(self, urls: Mapping[str, str]) -> None:
        super().__init__()
        self._urls = urls

    def answer(self, request: Request) -> Reply:
        host = urlsplit(request.target).netloc
        if host not in self._urls:
            return Reply(HTTPStatus.FORBIDDEN)
        sent = replace(request, target=request.target.removeprefix(f"http://{host}"))
        return forward(urlsplit(self._urls[host]).netloc, sent, request.headers)


class Sources:
    """Each has a table `birds` with one row, of an `id` and a `name` that no other has.

    Local files lie in `folder`, which is the server's working directory, so paths are relative.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __enter__(self) -> Self:
        self.folder.mkdir()
        with ExitStack() as opened:
            self._fill_lakes(opened)
            self._fill_databases(opened)
            self._fill_topic(opened)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._opened.close()

    def serve(self, home: Path, binary: Path, admin_password: str = "") -> Skein:
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], self._proxy.url)
        proxies["no_proxy"] = HOST
        variables = {**proxies, **{name.upper(): value for name, value in proxies.items()}}
        variables["SKEIN_ADMIN_PASSWORD"] = admin_password
        launcher: list[str | Path] = ["env", "-C", self.folder]
        return Skein(home, ["--allow-path", self.folder], binary.resolve(), variables, launcher)

    def give_addresses(self, db: Client) -> None:
        """For the catalogs that no proxy can serve. No credential is given again.

        Call it before any other use of them, since their stored ports are those of an earlier run.
        """
        kafka = self._kafka
        db.run(
            f"""ALTER KAFKA CATALOG bus WITH (initial_brokers = '{kafka.brokers}',
                schema_registry_url = '{kafka.registry_url}')"""
        )
        for catalog, database in self._databases.items():
            address = "port = '{port}', database = '{database}'".format(**database.login)
            db.run(f"ALTER {database.kind} CATALOG {catalog} WITH ({address})")

    def _fill_lakes(self, opened: ExitStack) -> None:
        lake = Lake(os.environ[variable("iceberg")], os.environ[variable("s3")])
        with suppress(NoSuchNamespaceError):
            lake.drop_namespace(NAMESPACE)
        lake.catalog.create_namespace(NAMESPACE)
        opened.callback(lake.drop_namespace, NAMESPACE)
        lake.write_table(f"{NAMESPACE}.birds", _bird(1, "ibis"))
        door = opened.enter_context(CatalogDoor(lake.catalog_url))
        door.admits = bearer(CATALOG_TOKEN)
        self._proxy = opened.enter_context(
            NameProxy({S3_HOST: lake.s3_url, CATALOG_HOST: door.url})
        )

        store = replace(Store.s3(lake.s3_url, BUCKET), prefix="sources")
        self.bucket = store.bucket
        DeltaFolder(self.folder / "delta").append(_bird(2, "dove")).copy_to(store, "delta")
        with DuckLake(self.folder, None, store, "DATA_INLINING_ROW_LIMIT 0") as ducks:
            ducks.write_table("birds", _bird(3, "duck"))
        ducks.file.rename(self.folder / "ducks.sqlite")
        store.put("birds.csv", b"4;crow\n")
        (self.folder / "files").mkdir()
        (self.folder / "files" / "birds.csv").write_text("id,name\n5,lark\n")

    def _fill_databases(self, opened: ExitStack) -> None:
        postgres = opened.enter_context(
            PostgresDatabase(Postgres(os.environ[variable("postgres")]))
        )
        maria = opened.enter_context(MariaDatabase(MariaDb(os.environ[variable("mariadb")])))
        self._databases = {"shop": postgres, "crm": maria}
        postgres.write_table("birds", _bird(6, "petrel"))
        maria.write_table("birds", _bird(7, "myna"))
        with SqliteDatabase(self.folder) as lite:
            lite.write_table("birds", _bird(8, "swift"))
        lite.file.rename(self.folder / "notes.sqlite")

    def _fill_topic(self, opened: ExitStack) -> None:
        # A registry of its own gives the schema the same id every time.
        registry = opened.enter_context(RegistryServer(0))
        Thread(target=registry.serve_forever, args=(0.05,), daemon=True).start()
        opened.callback(registry.shutdown)
        self._kafka = Kafka(os.environ[variable("kafka")], f"http://{HOST}:{registry.server_port}")
        self._kafka.delete_topic(TOPIC)
        topic = self._kafka.create_topic(TOPIC)
        opened.callback(self._kafka.delete_topic, TOPIC)
        encode = topic.avro(avro_record("Bird", id="long", name="string"))
        topic.send([encode({"id": 9, "name": "kite"})], key="first")


def _bird(id_: int, name: str) -> pa.Table:
    return pa.table({"id": [id_], "name": [name]})
