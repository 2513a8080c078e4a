"""Scratch databases in PostgreSQL, MariaDB and SQLite, each written through its own driver.

Their defaults differ from Skein's rules on purpose: the servers are at +02:00, PostgreSQL sorts as
en-US does, and MariaDB ignores case and trailing spaces. The drivers' own sessions are at UTC.
"""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, Self

import psycopg
import pyarrow as pa
import pymysql
from pymysql.constants import ER

from harness.servers import mariadb, postgres
from support.client import Client
from support.common import unique
from support.kafka import options_sql
from support.mariadb import MariaDb
from support.postgres import Postgres

Row = Sequence[object]

_COMMON_TYPES = {
    pa.int16(): "SMALLINT",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE PRECISION",
    pa.bool_(): "BOOLEAN",
    pa.string(): "TEXT",
    pa.date32(): "DATE",
    pa.time64("us"): "TIME",
    pa.timestamp("us"): "TIMESTAMP",
}


def quoted(name: str) -> str:
    """As Skein, PostgreSQL and SQLite quote a name."""
    return '"{}"'.format(name.replace('"', '""'))


def literal(text: str) -> str:
    """As Skein quotes a string."""
    return "'{}'".format(text.replace("'", "''"))


class Database(ABC):
    """Empty at first. Leaving it as a context drops it, and the catalogs made through it."""

    kind: ClassVar[str]
    """What stands between CREATE and CATALOG."""
    types: ClassVar[Mapping[pa.DataType, str]]
    """What `write_table` declares."""
    namespace: str
    """Where a table goes if its name says nothing else."""
    url: str

    def __init__(self) -> None:
        self.name = unique("db")
        """Of the database, and of the catalog that `register` creates."""
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._cleanup.close()

    def __getitem__(self, table: str) -> str:
        """What follows FROM in Skein, after `register`."""
        return f"{self.name}=>{quoted(table)}"

    def register(self, db: Client, **options: object) -> Self:
        self.create_catalog(db, self.name, **options)
        return self

    def create_catalog(self, db: Client, name: str | None = None, **options: object) -> str:
        """Returns its name. `db` must stay open for as long as this database lasts."""
        name = name or unique("c")
        db.run(self.catalog_sql(name, **options))
        self._cleanup.callback(db.run, f"DROP {self.kind} CATALOG IF EXISTS {name}")
        return name

    def catalog_sql(self, name: str, **options: object) -> str:
        """An option of None is left out, be it `url`."""
        return f"CREATE {self.kind} CATALOG {name} {options_sql({'url': self.url, **options})}"

    def external_sql(
        self, name: str, table: str, columns: str = "", /, location: str = "", **options: str
    ) -> str:
        """Defines `name` in Skein over one table here. An option may replace `name`."""
        given = {"name": self.quote(table), **options}
        pairs = ", ".join(f"'{key}' {literal(value)}" for key, value in given.items())
        head = f"CREATE EXTERNAL TABLE {name} {columns} STORED AS TABLE"
        return f"{head} OPTIONS ({pairs}) LOCATION {literal(location or self.url)}"

    def quote(self, name: str) -> str:
        """In the database's own way."""
        return quoted(name)

    def run(self, *statements: str) -> None:
        """Each is committed at once, unless one of them has begun a transaction."""
        for sql in statements:
            self.rows(sql)

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]

    def create_table(self, columns: str, rows: Iterable[Row] = (), name: str | None = None) -> str:
        """`columns` is in the database's own SQL. Returns the table's name."""
        name = name or unique("t")
        self.run(f"CREATE TABLE {self.quote(name)} ({columns})")
        self.insert(name, rows)
        return name

    def write_table(self, name: str, rows: pa.Table, types: Mapping[str, str] | None = None) -> str:
        """`types` replaces the declared types of some columns. Returns the table's name."""
        columns = (
            f"{self.quote(field.name)} {(types or {}).get(field.name) or self._type(field.type)}"
            for field in rows.schema
        )
        self.create_table(", ".join(columns), name=name)
        for batch in rows.to_batches(max_chunksize=50_000):
            self.insert(name, zip(*(column.to_pylist() for column in batch.columns), strict=True))
        return name

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        if listed := list(rows):
            self._insert(self.quote(table), listed)

    def _type(self, arrow: pa.DataType) -> str:
        if pa.types.is_decimal(arrow):
            return f"DECIMAL({arrow.precision}, {arrow.scale})"
        return self.types[arrow]

    @abstractmethod
    def another(self) -> Self:
        """An empty database beside this one."""

    @abstractmethod
    def is_in_use(self, table: str) -> bool:
        """Whether another connection's query or transaction would keep a change to it waiting."""

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """As the driver gives them."""

    @abstractmethod
    def analyze(self, table: str) -> None:
        """Brings the table's statistics up to date."""

    @abstractmethod
    def series(self, count: int) -> str:
        """An item of FROM whose column `n` runs from 1 to `count`."""

    @abstractmethod
    def _insert(self, quoted_table: str, rows: Sequence[Row]) -> None: ...


class ServedDatabase(Database):
    scheme: ClassVar[str]
    secret_type: ClassVar[str]

    def __init__(self, server: Postgres | MariaDb, username: str, password: str) -> None:
        super().__init__()
        self.address = server.address
        self.login = {
            "host": server.host,
            "port": server.port,
            "database": self.name,
            "username": username,
            "password": password,
        }
        """As options of a catalog, or keys of a secret."""
        self.url = self.url_with()

    def url_with(self, **parts: str) -> str:
        """Each replaces that part of `login`, and goes in as it is."""
        template = "{}://{username}:{password}@{host}:{port}/{database}"
        return template.format(self.scheme, **{**self.login, **parts})

    def secret_sql(self, name: str, **keys: str | None) -> str:
        """A key of None is left out."""
        pairs = (f"{k} {literal(v)}" for k, v in {**self.login, **keys}.items() if v is not None)
        head = f"CREATE OR REPLACE PERSISTENT SECRET {name}"
        return f"{head} (TYPE {self.secret_type}, {', '.join(pairs)})"

    @abstractmethod
    def sessions(self) -> dict[int, bool]:
        """The other connections to this database by id, and whether each is running a query."""

    @abstractmethod
    def end_sessions(self) -> None:
        """Has the server drop the other connections to this database."""

    @abstractmethod
    def create_reader(self, password: str, *tables: str) -> str:
        """Returns the name of a user who may only select from those tables."""

    @abstractmethod
    def reconnect(self) -> None:
        """After the server was restarted."""


class PostgresDatabase(ServedDatabase):
    kind, scheme, secret_type = "POSTGRES", "postgresql", "POSTGRESQL"
    namespace = "public"
    types: ClassVar = {
        **_COMMON_TYPES,
        pa.float32(): "REAL",
        pa.binary(): "BYTEA",
        pa.timestamp("us", "UTC"): "TIMESTAMPTZ",
    }
    _OTHERS = """pg_stat_activity WHERE datname = current_database()
                 AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""

    def __init__(self, server: Postgres, settings: str = "") -> None:
        """`settings` replaces the locale in CREATE DATABASE."""
        super().__init__(server, postgres.USER, postgres.PASSWORD)
        self._server = server
        settings = settings or "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
        server.run(f"CREATE DATABASE {self.name} TEMPLATE template0 {settings}")
        self._cleanup.callback(server.drop_database, self.name)
        self.reconnect()
        # POSIX counts westwards.
        self.run(f"ALTER DATABASE {self.name} SET TimeZone = 'Etc/GMT-2'")

    def another(self, settings: str = "") -> Self:
        return type(self)(self._server, settings)

    def is_in_use(self, table: str) -> bool:
        try:
            with self.connection.transaction():
                self.run(f"LOCK TABLE {quoted(table)} NOWAIT")
        except psycopg.errors.LockNotAvailable:
            return True
        return False

    def reconnect(self) -> None:
        self.connection = psycopg.connect(
            self._server.connection_string(self.name),
            autocommit=True,
            client_encoding="UTF8",
            options="-c TimeZone=UTC",
        )
        self._cleanup.callback(self.connection.close)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(sql.encode(), prepare=False)
        return cursor.fetchall() if cursor.description else []

    def analyze(self, table: str) -> None:
        self.run(f"ANALYZE {quoted(table)}")

    def series(self, count: int) -> str:
        return f"generate_series(1, {count}) series(n)"

    def sessions(self) -> dict[int, bool]:
        return dict(self.rows(f"SELECT pid, state = 'active' FROM {self._OTHERS}"))

    def end_sessions(self) -> None:
        self.run(f"SELECT pg_terminate_backend(pid) FROM {self._OTHERS}")

    def create_reader(self, password: str, *tables: str) -> str:
        user = unique("reader")
        self.run(f"CREATE USER {user} PASSWORD {literal(password)}")
        self.run(*(f"GRANT SELECT ON {quoted(table)} TO {user}" for table in tables))
        return user

    def _insert(self, quoted_table: str, rows: Sequence[Row]) -> None:
        with self.connection.cursor().copy(f"COPY {quoted_table} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)


class MariaDatabase(ServedDatabase):
    kind, scheme, secret_type = "MYSQL", "mysql", "MYSQL"
    types: ClassVar = {
        **_COMMON_TYPES,
        pa.uint64(): "BIGINT UNSIGNED",
        pa.float32(): "FLOAT",
        pa.string(): "VARCHAR(255)",
        pa.binary(): "VARBINARY(255)",
        pa.time64("us"): "TIME(6)",
        pa.timestamp("us"): "DATETIME(6)",
        pa.timestamp("us", "UTC"): "TIMESTAMP(6) NULL",
    }

    def __init__(self, server: MariaDb) -> None:
        super().__init__(server, mariadb.USER, mariadb.PASSWORD)
        self.namespace = self.name
        self._server = server
        self._connect(None)
        self.run(f"CREATE DATABASE {self.name} COLLATE utf8mb4_general_ci", f"USE {self.name}")
        self._cleanup.callback(self._drop)

    def another(self) -> Self:
        return type(self)(self._server)

    def is_in_use(self, table: str) -> bool:
        try:
            self.run(f"LOCK TABLES {self.quote(table)} WRITE NOWAIT", "UNLOCK TABLES")
        except pymysql.OperationalError as error:
            if error.args[0] != ER.LOCK_WAIT_TIMEOUT:
                raise
            return True
        return False

    def reconnect(self) -> None:
        self.connection.close()
        self._connect(self.name)

    def quote(self, name: str) -> str:
        return "`{}`".format(name.replace("`", "``"))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def analyze(self, table: str) -> None:
        self.run(f"ANALYZE TABLE {self.quote(table)}")

    def series(self, count: int) -> str:
        return f"(SELECT CAST(seq AS SIGNED) AS n FROM seq_1_to_{count}) series"

    def sessions(self) -> dict[int, bool]:
        others = self.rows(
            """SELECT id, command <> 'Sleep' FROM information_schema.PROCESSLIST
               WHERE db = database() AND id <> connection_id()"""
        )
        return {session: bool(busy) for session, busy in others}

    def end_sessions(self) -> None:
        for session in self.sessions():
            # It may have left meanwhile.
            with suppress(pymysql.OperationalError):
                self.run(f"KILL CONNECTION {session}")

    def create_reader(self, password: str, *tables: str) -> str:
        user = unique("reader")
        account = f"{user}@'{self._server.host}'"
        self.run(f"CREATE USER {account} IDENTIFIED BY {self.connection.escape(password)}")
        self.run(*(f"GRANT SELECT ON {self.quote(table)} TO {account}" for table in tables))
        return user

    def _connect(self, database: str | None) -> None:
        self.connection = pymysql.connect(
            host=self._server.host,
            port=int(self._server.port),
            user=mariadb.USER,
            password=mariadb.PASSWORD,
            database=database,
            autocommit=True,
            init_command="SET time_zone = '+00:00'",
        )

    def _drop(self) -> None:
        with closing(self.connection):
            # An open transaction would keep DROP waiting.
            self.end_sessions()
            self.run(f"DROP DATABASE {self.name}")

    def _insert(self, quoted_table: str, rows: Sequence[Row]) -> None:
        marks = ", ".join(["%s"] * len(rows[0]))
        with self.connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {quoted_table.replace('%', '%%')} VALUES ({marks})",
                [tuple(map(_in_utc, row)) for row in rows],
            )


class SqliteDatabase(Database):
    kind = "SQLITE"
    namespace = "main"
    types: ClassVar = {**_COMMON_TYPES, pa.float32(): "REAL", pa.binary(): "BLOB"}

    def __init__(self, folder: Path, encoding: str = "UTF-8") -> None:
        """The server must be allowed to read the folder."""
        super().__init__()
        self.file = folder / f"{self.name}.sqlite"
        self.url = f"sqlite://{self.file}"
        self.connection = sqlite3.connect(self.file, isolation_level=None, check_same_thread=False)
        self._cleanup.callback(self.connection.close)
        self.run("PRAGMA synchronous = off", f"PRAGMA encoding = '{encoding}'", "VACUUM")

    def another(self, encoding: str = "UTF-8") -> Self:
        return type(self)(self.file.parent, encoding)

    def is_in_use(self, table: str) -> bool:
        """Any reader counts, since SQLite locks the whole file. In WAL mode none does."""
        with closing(sqlite3.connect(self.file, timeout=0)) as writer:
            try:
                writer.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                return True
        return False

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def analyze(self, table: str) -> None:
        self.run(f"ANALYZE {quoted(table)}")

    def series(self, count: int) -> str:
        up = f"SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {count}"
        return f"(WITH RECURSIVE up(n) AS ({up}) SELECT n FROM up) series"

    def _insert(self, quoted_table: str, rows: Sequence[Row]) -> None:
        marks = ", ".join("?" * len(rows[0]))
        self.run("SAVEPOINT load")
        try:
            self.connection.executemany(
                f"INSERT INTO {quoted_table} VALUES ({marks})",
                (tuple(map(_for_sqlite, row)) for row in rows),
            )
        finally:
            self.run("RELEASE load")


def _in_utc(value: object) -> object:
    """PyMySQL would drop the zone."""
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _for_sqlite(value: object) -> object:
    return str(value) if isinstance(value, Decimal | date | time) else value
