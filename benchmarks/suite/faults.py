"""Cut, stall and truncate each source at many places, answer 429 and 503, and check the outcome."""

import argparse
import random
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import release, services
from support.cloud_doubles import GoogleDoor
from support.fault_trials import Trials, harms_for
from support.faulty_sources import NAMES, Source, every_source
from support.kafka import Kafka
from support.lake import Lake
from support.mariadb import MariaDb
from support.postgres import Postgres
from support.stores import Store

_AT_ONCE = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--positions", type=int, default=10, help="places for each kind of fault")
    parser.add_argument("--seed", type=int, default=1, help="chooses the places")
    parser.add_argument("--sources", nargs="+", choices=NAMES, default=NAMES, help="only these")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    wrong = []
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        sources = _sources(stack, home)
        trials = stack.enter_context(Trials(home, release.SKEIN))
        print(f"{'source':<20}{'faults':>8}{'exact':>8}{'named errors':>14}{'seconds':>9}")
        for name in arguments.sources:
            source, dice = sources[name], random.Random(f"{name} {arguments.seed}")
            faults = [
                (name, source, trials.draw(source, harm, lasts, dice))
                for _ in range(arguments.positions)
                for harm in harms_for(source)
                for lasts in (False, True)
            ]
            started = time.perf_counter()
            try:
                exact = sum(trials.run_all(faults, _AT_ONCE))
            except AssertionError as failure:
                print(failure)
                wrong.append(name)
                continue
            seconds = time.perf_counter() - started
            print(f"{name:<20}{len(faults):>8}{exact:>8}{len(faults) - exact:>14}{seconds:>9.0f}")
    if wrong:
        sys.exit(f"error: some statements ended wrongly with {', '.join(wrong)}")


def _sources(stack: ExitStack, home: Path) -> dict[str, Source]:
    needed = ("kafka", "registry", "iceberg", "s3", "gcs", "azure", "postgres", "mariadb")
    at = dict(zip(needed, services.start(stack, *needed), strict=True))
    stores = {
        "s3": Store.s3(at["s3"], "lake"),
        "gcs": Store.gcs(at["gcs"], stack.enter_context(GoogleDoor(at["gcs"]))),
        "azure": Store.azure(at["azure"]),
    }
    return every_source(
        stack,
        home,
        kafka=Kafka(at["kafka"], at["registry"]),
        lake=Lake(at["iceberg"], at["s3"]),
        stores=stores,
        postgres=Postgres(at["postgres"]),
        mariadb=MariaDb(at["mariadb"]),
    )
