"""Many clients that do everything at once, and check each answer against arithmetic."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import flight

from support.client import Client
from support.common import unique, wait_until
from support.databases import PostgresDatabase
from support.flight import FlightSql
from support.kafka import READERS, Kafka
from support.lake import Lake
from support.postgres import Postgres
from support.relay import Relay
from support.skein import ADMIN_PASSWORD, Skein

ROWS = 20_000
"""Of each source. They all hold the same."""

IDLE_GAUGES = {
    "running_statements": 1,
    "queued_statements": 0,
    "sessions": 1,
    "kafka_consumers": 0,
    "reserved_memory_bytes": 0,
    "spilled_bytes": 0,
}
"""With nobody there but the client that asks."""

FLAGS = ("--listing-timeout", "4m", "--source-timeout", "4m")
"""For the server. With every core busy, a source on the same machine can be slow to answer."""

_PATIENCE_SECONDS = 240
"""A statement may queue behind many heavy ones."""

_STRIDE = 7919
"""A prime, so that its multiples shuffle the numbers below any round one."""

_STOPPED = (flight.FlightCancelledError, pa.ArrowCancelled)


def _amount(number: int) -> int:
    return number * number % 1009


class Sources:
    """A table of `id` and `amount` in each kind of source, and a large native one."""

    def __init__(
        self, stack: ExitStack, kafka: Kafka, lake: Lake, postgres: Postgres, folder: Path
    ) -> None:
        """They last until the stack closes. The server must be allowed to read the folder."""
        self._kafka, self._lake = kafka, lake
        rows = pa.table({"id": range(ROWS), "amount": list(map(_amount, range(ROWS)))})

        self._topic = stack.enter_context(kafka.topics())(partitions=2)
        encode = self._topic.flat("avro", id="long", amount="long")
        for partition in range(2):
            self._topic.send(map(encode, rows.to_pylist()[partition::2]), partition)

        namespace = unique("ns")
        lake.catalog.create_namespace(namespace)
        stack.callback(lake.drop_namespace, namespace)
        lake.write_table(f"{namespace}.sales", rows)

        self._database = stack.enter_context(PostgresDatabase(postgres))
        self._database.write_table("sales", rows)
        pq.write_table(rows, folder / "sales.parquet", row_group_size=ROWS // 4)

        self.rows = rows
        self.tables = {
            **{f"Kafka, {reader}": f"{reader}=>sales" for reader in READERS},
            "Iceberg": f"lake=>{namespace}.sales",
            "PostgreSQL": "shop=>sales",
            "a file": f"read_parquet('{folder / 'sales.parquet'}')",
            "a native table": "sales",
        }

    @contextmanager
    def attached(self, db: Client) -> Iterator[None]:
        """A catalog keeps idle connections, so they are all dropped when the block ends."""
        for reader in READERS:
            db.run(self._kafka.catalog_sql(reader, record_reader=reader))
            db.run(f"CREATE TABLE {reader}=>sales WITH (topic = '{self._topic.name}')")
        db.run(self._lake.storage_sql("s3"), self._lake.catalog_sql("lake", "s3"))
        db.run(self._database.catalog_sql("shop"))
        yield
        for reader in READERS:
            db.run(f"DROP TABLE {reader}=>sales", f"DROP KAFKA CATALOG {reader}")
        db.run("DROP ICEBERG CATALOG lake", "DROP STORAGE s3", "DROP POSTGRES CATALOG shop")


@dataclass(frozen=True)
class Holdings:
    """What the server's process has, by the system's count."""

    threads: int
    open_files: int
    resident_bytes: int

    def has_no_more_handles_than(self, other: "Holdings") -> bool:
        return self.threads <= other.threads and self.open_files <= other.open_files


def holdings(skein: Skein) -> Holdings:
    process = psutil.Process(skein.pid)
    return Holdings(process.num_threads(), process.num_fds(), skein.resident_bytes())


def gauges(db: Client) -> dict[str, int]:
    counters = db.counters()
    return {name: counters[name] for name in IDLE_GAUGES}


class Load:
    def __init__(self, skein: Skein, db: Client, sources: Sources, heavy_rows: int) -> None:
        self.skein, self.sources = skein, sources
        keys = [number * _STRIDE % heavy_rows for number in range(heavy_rows)]
        large = pa.table({"id": range(heavy_rows), "key": keys})
        db.ingest("large", pa.Table.from_batches(large.to_batches(max_chunksize=100_000)))
        db.ingest("sales", sources.rows)
        db.run("CREATE TABLE ledger (client TEXT, entry BIGINT, amount BIGINT)")
        self.joined = sum(number * keys[key] % 1009 for number, key in enumerate(keys))
        self.ranked = sum(number * (key + 1) % 1009 for number, key in enumerate(keys))

    def run(
        self, clients: int, seconds: float, only: Container[str] = ()
    ) -> dict[str, list[float]]:
        """Returns the seconds that each action took. However slow the server, each is done once."""
        deadline, failed = time.monotonic() + seconds, Event()

        def work(number: int) -> list[tuple[str, float]]:
            taken = []
            try:
                with closing(_User(self, number)) as user:
                    actions = [it for it in user.actions().items() if not only or it[0] in only]
                    due = actions[number % len(actions) :: clients]
                    while not failed.is_set() and (due or time.monotonic() < deadline):
                        name, action = due.pop() if due else user.random.choice(actions)
                        started = time.perf_counter()
                        action()
                        taken.append((name, time.perf_counter() - started))
            except BaseException:
                failed.set()
                raise
            return taken

        times = defaultdict(list)
        with ThreadPoolExecutor(clients) as pool:
            for taken in pool.map(work, range(clients)):
                for name, its_seconds in taken:
                    times[name].append(its_seconds)
        return dict(times)


HEAVY = ("heavy join", "heavy sort")


class _User:
    """One client, with a connection through ADBC and another through `pyarrow.flight`."""

    def __init__(self, load: Load, seed: int) -> None:
        self.random = random.Random(seed)
        self._load, self._tables = load, load.sources.tables
        self._name = unique("client")
        self._ledger: dict[int, int] = {}
        self._db = load.skein.connect(
            options={
                f"adbc.flight.sql.rpc.timeout_seconds.{call}": str(_PATIENCE_SECONDS)
                for call in ("query", "fetch", "update")
            }
        )
        self._wire = self._connect(load.skein.url)

    def close(self) -> None:
        with self._db, self._wire:
            self._db.run(f"DROP TABLE IF EXISTS {self._name}")
            self._db.run(f"DELETE FROM ledger WHERE client = '{self._name}'")
            self._wire.close_session()

    def actions(self) -> dict[str, Callable[[], None]]:
        def reading(table: str) -> Callable[[], None]:
            return lambda: self._read(table)

        return {
            **{f"read {source}": reading(table) for source, table in self._tables.items()},
            "join two sources": self._join_sources,
            "write": self._write,
            "ingest": self._ingest,
            "list tables": self._list_tables,
            "prepared statement": self._run_prepared,
            HEAVY[0]: self._join_heavily,
            HEAVY[1]: self._sort_heavily,
            "cancel": self._cancel,
            "KILL QUERY": self._kill,
            "half-read stream": self._abandon,
            "dropped connection": self._drop_connection,
        }

    def _read(self, table: str) -> None:
        ids, condition = self._some_ids()
        sql = f"SELECT id, amount FROM {table} WHERE {condition} ORDER BY id"
        self._check(sql, [(number, _amount(number)) for number in ids])

    def _join_sources(self) -> None:
        ids, condition = self._some_ids()
        sql = f"""SELECT count(*), sum(a.amount * b.amount) FROM {self._any_table()} a
                  JOIN {self._any_table()} b ON b.id = a.amount WHERE a.{condition}"""
        self._check(sql, [(len(ids), sum(_amount(i) * _amount(_amount(i)) for i in ids))])

    def _write(self) -> None:
        """All clients share the table, and each knows what its own rows must be."""
        entry, amount = self.random.randrange(20), self.random.randrange(1000)
        mine = f"WHERE client = '{self._name}'"
        if entry not in self._ledger:
            sql = f"INSERT INTO ledger VALUES ('{self._name}', {entry}, {amount})"
            self._ledger[entry] = amount
        elif amount % 2:
            sql = f"UPDATE ledger SET amount = amount + {amount} {mine} AND entry = {entry}"
            self._ledger[entry] += amount
        else:
            sql = f"DELETE FROM ledger {mine} AND entry = {entry}"
            del self._ledger[entry]
        _require(sql, self._db.count(sql), 1)
        rows = sorted(self._ledger.items())
        self._check(f"SELECT entry, amount FROM ledger {mine} ORDER BY entry", rows)

    def _ingest(self) -> None:
        ids, _ = self._some_ids()
        rows = self._load.sources.rows.slice(ids.start, len(ids))
        _require("ingest", self._db.ingest(self._name, rows, "replace"), len(ids))
        self._check(f"SELECT sum(amount) FROM {self._name}", [(sum(map(_amount, ids)),)])

    def _list_tables(self) -> None:
        listed = self._wire.read("CommandGetTables", {1: "default", 2: "public"})
        lasting = [name for name in listed["table_name"].to_pylist() if "client" not in name]
        _require("GetTables", lasting, ["large", "ledger", "sales"])
        sql = "SELECT column_name FROM information_schema.columns WHERE table_catalog = 'shop'"
        self._check(f"{sql} ORDER BY 1", [("amount",), ("id",)])

    def _run_prepared(self) -> None:
        sql = f"SELECT amount FROM {self._any_table()} WHERE id = ?"
        with self._db.connection.cursor() as cursor:
            for number in self.random.sample(range(ROWS), 3):
                cursor.execute(sql, [number])
                _require(sql, cursor.fetchall(), [(_amount(number),)])

    def _join_heavily(self) -> None:
        sql = "SELECT sum(a.id * b.key % 1009) FROM large a JOIN large b ON a.key = b.id"
        self._check(sql, [(self._load.joined,)])

    def _sort_heavily(self) -> None:
        ranks = "SELECT id, row_number() OVER (ORDER BY key + 1000000000 || '') AS rank FROM large"
        self._check(f"SELECT sum(id * rank % 1009) FROM ({ranks}) r", [(self._load.ranked,)])

    def _cancel(self) -> None:
        with self._long_stream(self._wire) as (info, stream, _):
            _require("CancelFlightInfo", self._wire.cancel(info), "CANCELLED")
            _require_failure(stream, _STOPPED)

    def _kill(self) -> None:
        with self._long_stream(self._wire) as (_, stream, query_id):
            self._db.run(f"KILL QUERY {query_id}")
            _require_failure(stream, _STOPPED)

    def _abandon(self) -> None:
        with self._long_stream(self._wire) as (_, stream, _):
            stream.cancel()

    def _drop_connection(self) -> None:
        with (
            Relay(self._load.skein.address) as relay,
            self._connect(f"grpc://{relay.address}") as wire,
        ):
            with self._long_stream(wire, closes=False) as (_, stream, _):
                relay.cut()
                _require_failure(stream, (flight.FlightUnavailableError,))
            # Only now, since this would stop the statement too.
            wait_until(lambda: _closes_session(wire), "the client is connected again")

    @contextmanager
    def _long_stream(
        self, wire: FlightSql, *, closes: bool = True
    ) -> Iterator[tuple[flight.FlightInfo, flight.FlightStreamReader, int]]:
        """Gives a result that has begun and is too long to end. The block must make it end."""
        mark = unique("mark")
        sql = f"SELECT a.id, a.amount, b.id AS {mark} FROM {self._any_table()} a, large b"
        handle = wire.prepare(sql).handle
        info = wire.query(handle)
        stream = wire.fetch(info, _PATIENCE_SECONDS)
        first = stream.read_chunk().data.slice(0, 100)
        _require(sql, first["amount"].to_pylist(), list(map(_amount, first["id"].to_pylist())))

        # The mark is a parameter, or this would find itself.
        running = "SELECT qid FROM system.queries WHERE finished IS NULL AND strpos(query, ?) > 0"
        (query_id,) = max(self._db.rows(running, [mark]))
        yield info, stream, query_id
        wait_until(lambda: not self._db.rows(running, [mark]), f"{sql} stops", _PATIENCE_SECONDS)
        if closes:
            wire.close_prepared(handle)

    def _connect(self, url: str) -> FlightSql:
        wire = FlightSql(url, "admin", ADMIN_PASSWORD)
        wire.timeout = _PATIENCE_SECONDS
        return wire

    def _any_table(self) -> str:
        return self.random.choice(list(self._tables.values()))

    def _some_ids(self) -> tuple[range, str]:
        low = self.random.randrange(ROWS)
        ids = range(low, min(ROWS, low + self.random.randrange(1, 2000)))
        return ids, f"id BETWEEN {ids[0]} AND {ids[-1]}"

    def _check(self, sql: str, expected: object) -> None:
        _require(sql, self._db.rows(sql), expected)


def _require(what: str, answer: object, expected: object) -> None:
    if answer != expected:
        raise AssertionError(f"{what} gave {answer!s:.300}, and not {expected!s:.300}")


def _require_failure(
    stream: flight.FlightStreamReader, errors: tuple[type[Exception], ...]
) -> None:
    try:
        for _ in stream:
            pass
    except errors:
        return
    raise AssertionError("a stream that was stopped ended as if it were whole")


def _closes_session(wire: FlightSql) -> bool:
    try:
        return wire.close_session() == "CLOSED"
    except flight.FlightUnavailableError:
        return False
