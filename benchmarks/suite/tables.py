"""List and plan among 10,000 tables of each kind, beside the same among ten."""

import argparse
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import measure, release, services
from support import many_tables
from support.databases import PostgresDatabase, SqliteDatabase
from support.flight import FlightSql
from support.many_tables import READER, Question
from support.postgres import Postgres
from support.skein import ADMIN_PASSWORD, Skein
from support.team import PASSWORD

_FEW = 10
_KINDS = ("tables", "views", "PostgreSQL", "SQLite")

Times = dict[tuple[str, str], list[float]]
"""By user and question: the seconds for each of the kinds."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tables", type=int, default=10_000, help="of each kind")
    parser.add_argument("--rounds", type=int, default=3, help="times that each question is asked")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    with ExitStack() as stack:
        postgres = Postgres(*services.start(stack, "postgres"))
        few, few_start = _measure(postgres, _FEW, arguments.rounds)
        many, many_start = _measure(postgres, arguments.tables, arguments.rounds)

    heading = f"median ms, among {_FEW} / {arguments.tables:,}"
    print(f"{heading:<36}" + "".join(f"{kind:>20}" for kind in _KINDS))
    for (user, question), seconds in many.items():
        pairs = zip(few[user, question], seconds, strict=True)
        cells = (f"{before * 1000:.1f} / {after * 1000:,.1f}" for before, after in pairs)
        print(f"{user:<8}{question:<28}" + "".join(f"{cell:>20}" for cell in cells))
    print(f"restart, up to the first answer: {few_start * 1000:.0f} / {many_start * 1000:,.0f} ms")


def _measure(postgres: Postgres, tables: int, rounds: int) -> tuple[Times, float]:
    """Also returns the seconds of a restart."""
    times: Times = defaultdict(list)
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        folder = home / "files"
        folder.mkdir()
        skein = stack.enter_context(Skein(home, ["--allow-path", folder], release.SKEIN))
        with skein.connect() as admin:
            places = many_tables.create_native(skein, admin, tables)
            for name, database in (
                ("pg", PostgresDatabase(postgres)),
                ("lite", SqliteDatabase(folder)),
            ):
                stack.enter_context(database)
                places.append(many_tables.create_in_database(admin, database, name, tables))

        started = time.perf_counter()
        skein.restart()
        with skein.connect() as admin:
            measure.check("the first query", admin.value("SELECT * FROM stored.t1"), 1)
        restart = time.perf_counter() - started

        for user, password in (("admin", ADMIN_PASSWORD), (READER, PASSWORD)):
            with (
                skein.connect(password, user=user) as db,
                FlightSql(skein.url, user, password) as wire,
            ):
                for place in places:
                    for name, question in many_tables.questions(db, wire, user, place).items():
                        runs = [_time(f"{name} in {place}", question) for _ in range(rounds)]
                        times[user, name].append(statistics.median(runs))
    return times, restart


def _time(name: str, question: Question) -> float:
    ask, expected = question
    started = time.perf_counter()
    answer = ask()
    seconds = time.perf_counter() - started
    measure.check(name, answer, expected)
    return seconds
