"""One peer engine, in the peers' own environment. `peers.py` is the other end.

Each line of input is a query, as JSON. The reply is a line of JSON, with the seconds or an error.
The rows are left in the file named on the command line.
"""

import json
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import pyarrow as pa

Run = Callable[[str], pa.Table]


def _duckdb(files: Mapping[str, str]) -> Run:
    import duckdb

    connection = duckdb.connect()
    # As in PostgreSQL, and so in Skein.
    connection.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    for table, file in files.items():
        connection.read_parquet(file).create_view(table)
    return lambda sql: connection.sql(sql).to_arrow_table()


def _datafusion(files: Mapping[str, str]) -> Run:
    import datafusion

    context = datafusion.SessionContext()
    for table, file in files.items():
        context.register_parquet(table, file)
    return lambda sql: context.sql(sql).to_arrow_table()


def _chdb(files: Mapping[str, str]) -> Run:
    from chdb import session

    connection = session.Session()
    # By default an outer join pads with zeros.
    connection.query("SET join_use_nulls = 1")
    for table, file in files.items():
        connection.query(f"CREATE VIEW {table} AS SELECT * FROM file('{file}', Parquet)")
    return lambda sql: pa.ipc.open_file(connection.query(sql, "Arrow").bytes()).read_all()


def main(engine: str, files: str, answer: str) -> None:
    run = {"duckdb": _duckdb, "datafusion": _datafusion, "chdb": _chdb}[engine](json.loads(files))
    for line in sys.stdin:
        started = time.perf_counter()
        try:
            rows = run(json.loads(line))
        except Exception as error:  # noqa: BLE001
            print(json.dumps({"error": str(error)}), flush=True)
            continue
        seconds = time.perf_counter() - started
        with Path(answer).open("wb") as file, pa.ipc.new_stream(file, rows.schema) as writer:
            writer.write_table(rows)
        print(json.dumps({"seconds": seconds}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
