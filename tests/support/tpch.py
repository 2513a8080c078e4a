"""TPC-H's tables as Arrow, and how a user would keep them in a database."""

import io

import pyarrow as pa
from pyarrow import csv, parquet

from support import workloads
from support.databases import Database, PostgresDatabase, SqliteDatabase

_PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
_FOREIGN_KEYS = {
    "nation": "n_regionkey",
    "supplier": "s_nationkey",
    "customer": "c_nationkey",
    "partsupp": "ps_suppkey",
    "orders": "o_custkey",
    "lineitem": "l_partkey, l_suppkey",
}


def generate(table: str, scale: float) -> pa.Table:
    rows = parquet.read_table(workloads.tpch(scale).files[table])
    return rows.cast(without_views(rows.schema))


def without_views(schema: pa.Schema) -> pa.Schema:
    return pa.schema(f.with_type(pa.string()) if f.type == pa.string_view() else f for f in schema)


def load(database: Database, table: str, rows: pa.Table) -> None:
    """With its primary key, indexes on its foreign keys, and statistics."""
    if isinstance(database, PostgresDatabase):
        database.write_table(table, rows.slice(0, 0))
        _copy(database, table, rows)
    else:
        database.write_table(table, rows)

    key = _PRIMARY_KEYS[table]
    if isinstance(database, SqliteDatabase):
        database.run(f"CREATE UNIQUE INDEX {table}_key ON {table} ({key})")
    else:
        database.run(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
    if table in _FOREIGN_KEYS:
        database.run(f"CREATE INDEX {table}_link ON {table} ({_FOREIGN_KEYS[table]})")
    database.analyze(table)


def _copy(database: PostgresDatabase, table: str, rows: pa.Table) -> None:
    """Makes no Python object of any value."""
    with database.connection.cursor().copy(
        f"COPY {table} FROM STDIN (FORMAT csv)".encode()
    ) as copy:
        for batch in rows.to_batches(max_chunksize=50_000):
            text = io.BytesIO()
            csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
            copy.write(text.getvalue())
