"""DuckLakes, written by DuckDB."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from support import duck
from support.client import Client
from support.common import unique
from support.postgres import Postgres
from support.stores import Store, with_clause

# Loading the extensions takes longer than most tests do. By the endpoint of their S3.
_IDLE_DUCKDBS: dict[str | None, list[duckdb.DuckDBPyConnection]] = defaultdict(list)


class DuckLake:
    """A new lake, attached to a DuckDB as its default database.

    Its metadata is in a new database of `postgres`, or else in a SQLite file in `folder`. Its files
    are in `store`, or else in `folder`.
    """

    def __init__(
        self,
        folder: Path,
        postgres: Postgres | None = None,
        store: Store | None = None,
        options: str = "",
    ) -> None:
        """`options` are more of ATTACH's."""
        self.name = unique("ducks")
        self.storage = f"{self.name}_files"
        self.postgres = postgres
        self.store = store or Store.local(folder)
        self.data_path = f"{self.store.url.removeprefix('local://')}/"
        self.file = folder / f"{self.name}.sqlite"
        if postgres:
            self.database = postgres.create_database()
            metadata = f"postgres:{postgres.connection_string(self.database)}"
        else:
            metadata = f"sqlite:{self.file}"
        s3 = self.store.address.get("endpoint")
        self._idle = _IDLE_DUCKDBS[s3]
        extensions = ("ducklake", "postgres_scanner", "sqlite_scanner")
        self._instance = self._idle.pop() if self._idle else duck.connect(*extensions, s3=s3)
        self.duckdb = self._instance.cursor()
        self.run("SET TimeZone = 'UTC'")
        options = ", ".join(filter(None, [f"DATA_PATH '{self.data_path}'", options]))
        self.run(f"ATTACH 'ducklake:{metadata}' AS lake ({options})", "USE lake")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.duckdb.close()
        self._instance.execute("DETACH lake")
        self._idle.append(self._instance)
        if self.postgres:
            self.postgres.drop_database(self.database)

    def run(self, *statements: str) -> None:
        for sql in statements:
            self.duckdb.execute(sql)

    def arrow(self, sql: str) -> pa.Table:
        return self.duckdb.sql(sql).to_arrow_table()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """As `Client.rows` gives them."""
        return list(zip(*(column.to_pylist() for column in self.arrow(sql).columns), strict=True))

    def snapshot(self) -> int:
        ((newest,),) = self.rows("SELECT max(snapshot_id) FROM lake.snapshots()")
        return int(newest)

    def set_option(self, name: str, value: object) -> None:
        self.run(f"CALL lake.set_option('{name}', {value})")

    def write_table(self, name: str, rows: pa.Table) -> None:
        """`name` is SQL. Up to ten rows are inlined, and more go to a file."""
        self.duckdb.register("given", rows)
        self.run(f"CREATE TABLE {name} AS FROM given")

    def edit_metadata(self, sql: str) -> None:
        """Behind DuckDB's back."""
        if self.postgres:
            self.postgres.run(sql, self.database)
        else:
            with closing(sqlite3.connect(self.file)) as connection:
                connection.executescript(sql)

    def catalog_sql(self, name: str, **overrides: str) -> list[str]:
        """Makes the catalog, any secret of the same name, and the storage `<name>_files`."""
        statements = [self.store.storage_sql(f"{name}_files")]
        if self.postgres:
            statements.append(self.postgres.secret_sql(name, database=self.database))
        metadata = {"metadata_secret": name} if self.postgres else {"metadata_path": str(self.file)}
        options = with_clause({**metadata, **overrides})
        return [*statements, f"CREATE DUCKLAKE CATALOG {name} STORAGE {name}_files {options}"]

    def register(self, db: Client, **overrides: str) -> Self:
        """As the catalog `self.name`."""
        db.run(*self.catalog_sql(self.name, **overrides))
        return self

    def __getitem__(self, table: str) -> str:
        """Skein's name for a table of schema `main`."""
        return f"{self.name}=>main.{table}"

    def check(self, db: Client, *queries: str, table: str = "t") -> None:
        """Compares answers with DuckDB's, with pushdown off and on. `{t}` stands for the table."""
        # A copy, so that DuckDB's own pruning has no part in the answer.
        self.run(f"CREATE OR REPLACE TEMP TABLE known AS FROM {table}")
        for query in queries:
            expected = self.rows(query.replace("{t}", "known"))
            for pushdown in ("off", "on"):
                db.run(f"SET pushdown = {pushdown}")
                found = db.rows(query.replace("{t}", self[table]))
                # By their spellings, under which NaN equals itself and the two zeros differ.
                assert found == expected or repr(found) == repr(expected), (
                    f"{query}\nwith pushdown {pushdown} gave {found[:30]}\nand not {expected[:30]}"
                )
