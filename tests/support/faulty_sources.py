"""Each kind of source, filled by another program, and a statement that reaches it by a proxy."""

import random
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from support.client import Client, Failure
from support.common import PATIENCE_SECONDS, unique
from support.databases import MariaDatabase, PostgresDatabase, ServedDatabase
from support.delta import DeltaFolder
from support.ducklake import DuckLake
from support.fault_proxy import FaultProxy, KafkaProxy
from support.kafka import READERS, Kafka, as_json, options_sql
from support.lake import Lake
from support.mariadb import MariaDb
from support.postgres import Postgres
from support.stores import Store

NAMES = (
    *("kafka-direct", "kafka-librdkafka", "registry"),
    *("iceberg-catalog", "iceberg-files", "insert-catalog", "insert-files"),
    *("delta", "ducklake-metadata", "ducklake-files"),
    *("parquet-s3", "parquet-gcs", "parquet-azure", "csv-s3", "copy", "copy-in-parts"),
    *("postgres", "mariadb"),
)


def _rows(count: int, note_bytes: int) -> pa.Table:
    draw = random.Random(0)
    notes = [f"n{draw.randbytes(note_bytes).hex()}" for _ in range(count)]
    return pa.table({"id": pa.array(range(count), pa.int64()), "note": notes})


ROWS = _rows(1500, 60)
_THIRDS = [ROWS.slice(start, 500) for start in (0, 500, 1000)]


@dataclass(frozen=True)
class Route:
    """How one trial reaches a source."""

    db: Client
    name: str
    """For whatever it defines. Nothing is cached for a new catalog or storage."""
    address: str
    """The proxy's."""
    kafka_timeout_ms: int

    @property
    def url(self) -> str:
        return f"http://{self.address}"


@dataclass(frozen=True)
class Statement:
    sql: str
    check: Callable[[pa.Table | Failure], None]
    """Takes each of its outcomes in turn."""


@dataclass(frozen=True)
class Source:
    target: str
    prepare: Callable[[Route], Statement]
    """Makes the definitions, before any fault."""
    speaks_http: bool = True
    rides_out: bool = True
    """Whether a fault that passes, and is no stall, must fail no statement."""
    writes: bool = False
    proxy: type[FaultProxy] = FaultProxy


def _query(item: str) -> Statement:
    def check(outcome: pa.Table | Failure) -> None:
        assert isinstance(outcome, Failure) or _is(outcome, ROWS), "it gave other rows"

    return Statement(f"SELECT id, note FROM {item}", check)


def _is(found: pa.Table, expected: pa.Table) -> bool:
    return bool(found.cast(expected.schema).sort_by("id").equals(expected.sort_by("id")))


def _address(url: str) -> str:
    return url.removeprefix("http://")


def topic(stack: ExitStack, kafka: Kafka, reader: str) -> Source:
    written = stack.enter_context(kafka.topics())(partitions=len(_THIRDS))
    written.produce_with({"batch.num.messages": 100})
    for partition, rows in enumerate(_THIRDS):
        written.send(as_json(*rows.to_pylist()), partition)

    def prepare(route: Route) -> Statement:
        # Under this policy, damage that was taken for a bad record would be a missing row.
        lenient = {"value_decode_mode": "json", "error_handling_policy": "DROP_RECORD"}
        table = f"{route.name}=>{written.name}"
        hurry = options_sql({"connection_timeout": route.kafka_timeout_ms})
        reach = {"initial_brokers": route.address, "record_reader": reader}
        route.db.run(
            kafka.catalog_sql(route.name, connection_timeout=PATIENCE_SECONDS * 1000, **reach),
            f"CREATE TABLE {table} (id BIGINT, note TEXT) "
            + options_sql({"topic": written.name, **lenient}),
            f"ALTER KAFKA CATALOG {route.name} {hurry}",
        )
        return _query(table)

    return Source(kafka.brokers, prepare, speaks_http=False, proxy=KafkaProxy)


def registry(stack: ExitStack, kafka: Kafka) -> Source:
    written = stack.enter_context(kafka.topics())()
    encode = written.flat("avro", id="long", note="string")
    written.send(map(encode, ROWS.to_pylist()))

    def prepare(route: Route) -> Statement:
        options = {"schema_registry_url": route.url, "connection_timeout": route.kafka_timeout_ms}
        route.db.run(kafka.catalog_sql(route.name, discover_topics="true", **options))
        return _query(f"{route.name}=>{written.name}")

    return Source(_address(kafka.registry_url), prepare)


def iceberg(stack: ExitStack, lake: Lake) -> dict[str, Source]:
    namespace = unique("ns")
    lake.catalog.create_namespace(namespace)
    stack.callback(lake.drop_namespace, namespace)
    written = lake.write_table(f"{namespace}.t", _THIRDS[0])
    for rows in _THIRDS[1:]:
        written.append(rows)

    def attach(proxied: str, route: Route) -> None:
        urls = {"catalog": lake.catalog_url, "files": lake.s3_url, proxied: route.url}
        options = options_sql({"uri": urls["catalog"], "writable": "true"})
        route.db.run(
            lake.storage_sql(route.name, endpoint=urls["files"]),
            f"CREATE ICEBERG CATALOG {route.name} STORAGE {route.name} {options}",
        )

    def read(proxied: str, route: Route) -> Statement:
        attach(proxied, route)
        return _query(f"{route.name}=>{namespace}.t")

    def insert(proxied: str, route: Route) -> Statement:
        attach(proxied, route)
        table = lake.write_table(f"{namespace}.{route.name}", ROWS.slice(0, 0))
        route.db.ingest(route.name, ROWS, temporary=True)
        certain = doubtful = 0

        def check(outcome: pa.Table | Failure) -> None:
            nonlocal certain, doubtful
            found = table.refresh().scan().to_arrow()
            if not isinstance(outcome, Failure):
                certain += 1
            elif "it is not known whether the rows were added" in outcome.message:
                doubtful += 1
            copies = found.num_rows // ROWS.num_rows
            assert certain <= copies <= certain + doubtful, f"{copies} copies, for {certain} writes"
            expected = pa.concat_tables([ROWS.slice(0, 0), *[ROWS] * copies])
            assert _is(found, expected), "the table has other rows"

        target = f"{route.name}=>{namespace}.{route.name}"
        return Statement(f"INSERT INTO {target} SELECT * FROM {route.name}", check)

    catalog, files = _address(lake.catalog_url), _address(lake.s3_url)
    return {
        "iceberg-catalog": Source(catalog, partial(read, "catalog")),
        "iceberg-files": Source(files, partial(read, "files")),
        "insert-catalog": Source(catalog, partial(insert, "catalog"), rides_out=False, writes=True),
        "insert-files": Source(files, partial(insert, "files"), writes=True),
    }


def _in_store(store: Store, statement: Callable[[Route], Statement]) -> Source:
    def prepare(route: Route) -> Statement:
        route.db.run(store.storage_sql(route.name, endpoint=route.url))
        return statement(route)

    return Source(_address(store.address["endpoint"]), prepare)


def files(store: Store, kind: str) -> Source:
    """`kind` is parquet or csv."""
    write: Mapping[str, Callable[..., None]] = {
        "parquet": parquet.write_table,
        "csv": csv.write_csv,
    }
    for number, rows in enumerate(_THIRDS):
        write[kind](rows, file := pa.BufferOutputStream())
        store.put(f"{kind}/{number}.{kind}", file.getvalue().to_pybytes())
    pattern = f"{store.url}/{kind}/*.{kind}"
    return _in_store(
        store, lambda route: _query(f"read_{kind}('{pattern}', storage => '{route.name}')")
    )


def copy(store: Store, *, in_parts: bool = False) -> Source:
    rows = _rows(90, 50_000) if in_parts else ROWS

    def statement(route: Route) -> Statement:
        route.db.ingest(route.name, rows, temporary=True)
        folder = replace(store, prefix=f"{store.prefix}/{route.name}")

        def check(outcome: pa.Table | Failure) -> None:
            found = folder.files()
            # Only the last answer may have been lost, so an error may leave the file, but no part.
            if found or not isinstance(outcome, Failure):
                assert list(found) == ["rows.parquet"]
                assert _is(parquet.read_table(pa.BufferReader(found["rows.parquet"])), rows)

        options = f"(STORAGE {route.name}, COMPRESSION 'uncompressed')"
        return Statement(f"COPY {route.name} TO '{folder.url}/rows.parquet' {options}", check)

    return replace(_in_store(store, statement), writes=True, rides_out=not in_parts)


def delta(store: Store, folder: Path) -> Source:
    written = DeltaFolder(folder / "delta").append(_THIRDS[0]).append(_THIRDS[1])
    written.open().create_checkpoint()
    location = written.append(_THIRDS[2]).copy_to(store, "delta")
    return _in_store(
        store, lambda route: _query(f"delta_scan('{location}', storage => '{route.name}')")
    )


def ducklake(stack: ExitStack, store: Store, postgres: Postgres, folder: Path) -> dict[str, Source]:
    ducks = stack.enter_context(DuckLake(folder, postgres, store))
    ducks.write_table("t", ROWS.slice(0, ROWS.num_rows - 5))
    # So few are kept in the database.
    ducks.duckdb.register("rest", ROWS.slice(ROWS.num_rows - 5))
    ducks.run("INSERT INTO t FROM rest")

    def read(route: Route, port: str = postgres.port) -> Statement:
        name = route.name
        route.db.run(
            postgres.secret_sql(name, database=ducks.database, port=port),
            f"CREATE DUCKLAKE CATALOG {name} STORAGE {name} WITH (metadata_secret = '{name}')",
        )
        return _query(f"{name}=>main.t")

    def by_metadata(route: Route) -> Statement:
        route.db.run(store.storage_sql(route.name))
        return read(route, route.address.partition(":")[2])

    metadata = Source(postgres.address, by_metadata, speaks_http=False, rides_out=False)
    return {"ducklake-metadata": metadata, "ducklake-files": _in_store(store, read)}


def database(stack: ExitStack, served: ServedDatabase) -> Source:
    stack.enter_context(served).write_table("t", ROWS)

    def prepare(route: Route) -> Statement:
        url = served.url.replace(served.address, route.address)
        route.db.run(served.catalog_sql(route.name, url=url))
        return _query(f"{route.name}=>t")

    return Source(served.address, prepare, speaks_http=False, rides_out=False)


def every_source(
    stack: ExitStack,
    folder: Path,
    *,
    kafka: Kafka,
    lake: Lake,
    stores: Mapping[str, Store],
    postgres: Postgres,
    mariadb: MariaDb,
) -> dict[str, Source]:
    """By `NAMES`. `stores` are s3, gcs and azure."""
    s3 = stores["s3"]
    return {
        **{f"kafka-{reader}": topic(stack, kafka, reader) for reader in READERS},
        "registry": registry(stack, kafka),
        **iceberg(stack, lake),
        "delta": delta(s3, folder),
        **ducklake(stack, s3, postgres, folder),
        **{f"parquet-{kind}": files(store, "parquet") for kind, store in stores.items()},
        "csv-s3": files(s3, "csv"),
        "copy": copy(s3),
        "copy-in-parts": copy(s3, in_parts=True),
        "postgres": database(stack, PostgresDatabase(postgres)),
        "mariadb": database(stack, MariaDatabase(mariadb)),
    }
