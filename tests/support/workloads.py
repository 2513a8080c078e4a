"""TPC-H and TPC-DS as Parquet files that are kept for reuse, with DuckDB's texts of queries."""

import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.lock import locked
from support import duck


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    queries: dict[int, str]

    @property
    def files(self) -> dict[str, Path]:
        return {file.stem: file for file in sorted(self.folder.glob("*.parquet"))}


def tpch(scale: float) -> Workload:
    def generate(folder: Path) -> None:
        program = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
        flags = [f"--scale-factor={scale}", f"--output-dir={folder}", "--quiet"]
        subprocess.run([program, "parquet", *flags], check=True)

    return _workload("tpch", scale, generate)


def tpcds(scale: float) -> Workload:
    def generate(folder: Path) -> None:
        with duck.connect("tpcds") as connection:
            connection.execute(f"CALL dsdgen(sf = {scale})")
            for (table,) in connection.sql("SHOW TABLES").fetchall():
                connection.table(table).write_parquet(str(folder / f"{table}.parquet"))

    return _workload("tpcds", scale, generate)


def _workload(kind: str, scale: float, generate: Callable[[Path], None]) -> Workload:
    folder = paths.CACHE / "data" / f"{kind}-{scale:g}"
    with locked(folder):
        if not folder.exists():
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            generate(draft)
            draft.rename(folder)
    with duck.connect(kind) as connection:
        queries = dict(connection.sql(f"SELECT query_nr, query FROM {kind}_queries()").fetchall())
    return Workload(f"TPC-{kind[3:].upper()} SF{scale:g}", folder, queries)
