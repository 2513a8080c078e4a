"""Run a mixed load from many clients, and see that the server then lets go of everything."""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from suite import release, services
from support.client import Client
from support.common import wait_until
from support.kafka import Kafka
from support.lake import Lake
from support.mixed_load import FLAGS, HEAVY, IDLE_GAUGES, Holdings, Load, Sources, gauges, holdings
from support.postgres import Postgres
from support.probe import probing
from support.skein import Skein

_TARGET_RATIO = 0.1
_HEAVY_CLIENTS = 4
_SETTLING_SECONDS = 120
# Idle threads last for ten seconds, and would raise the baseline.
_IDLE_THREAD_SECONDS = 12
# The allocator keeps some freed pages for each thread.
_MEMORY_ALLOWANCE = 128 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=600, help="how long the load lasts")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--heavy-rows", type=int, default=5_000_000, help="to join and to sort")


def run(arguments: argparse.Namespace) -> None:
    release.ensure(arguments)
    with ExitStack() as stack:
        brokers, registry, catalog, s3, postgres = services.start(
            stack, "kafka", "registry", "iceberg", "s3", "postgres"
        )
        home = Path(stack.enter_context(TemporaryDirectory()))
        folder = home / "files"
        folder.mkdir()
        sources = Sources(
            stack, Kafka(brokers, registry), Lake(catalog, s3), Postgres(postgres), folder
        )
        skein = stack.enter_context(Skein(home, ["--allow-path", folder, *FLAGS], release.SKEIN))
        db = stack.enter_context(skein.connect())
        load = Load(skein, db, sources, arguments.heavy_rows)

        # Once each, which pages the code in and fills the caches.
        with sources.attached(db):
            alone = load.run(clients=1, seconds=0)
        time.sleep(_IDLE_THREAD_SECONDS)
        before, cached_before = holdings(skein), _cached_bytes(db)

        with sources.attached(db):
            with probing(skein.url) as probes:
                times = load.run(arguments.clients, arguments.seconds)
            # Time in the queue flatters the ratio, so it is taken without one too.
            with probing(skein.url) as heavy_probes:
                heavy_times = load.run(_HEAVY_CLIENTS, arguments.seconds / 10, only=HEAVY)
            with suppress(TimeoutError):
                wait_until(lambda: gauges(db) == IDLE_GAUGES, "the gauges return")
            last_gauges, attached = gauges(db), holdings(skein)
        most_bytes = before.resident_bytes + _MEMORY_ALLOWANCE
        after, peak = _settled(skein, before, most_bytes), skein.peak_resident_bytes()
        cached_after = _cached_bytes(db)

    _report_times({**times, "SELECT 1": probes})
    print(f"\n{'':<24}{'before':>12}{'load ended':>12}{'settled':>12}")
    for name, value in IDLE_GAUGES.items():
        print(f"{name:<24}{value:>12}{last_gauges[name]:>12}")
    for name, unit in (("threads", 1), ("open_files", 1), ("resident_bytes", 1 << 20)):
        figures = (getattr(held, name) // unit for held in (before, attached, after))
        print(f"{name.replace('bytes', 'MiB'):<24}" + "".join(f"{n:>12}" for n in figures))
    print(f"{'of which caches':<24}{cached_before >> 20:>12}{cached_after >> 20:>24}")
    print(f"{'peak resident_MiB':<24}{peak >> 20:>24}\n")

    print(f"a heavy query takes {_heavy(alone):.2f} s on an idle server")
    ratios = [
        _report_ratio("in the mixed load, with its queue", probes, times),
        _report_ratio(f"with {_HEAVY_CLIENTS} heavy clients alone", heavy_probes, heavy_times),
    ]
    targets = {
        "gauges": last_gauges == IDLE_GAUGES,
        "threads and open files": after.has_no_more_handles_than(before),
        "resident memory": after.resident_bytes <= most_bytes,
        "SELECT 1": max(ratios) < _TARGET_RATIO,
    }
    if missed := [name for name, is_met in targets.items() if not is_met]:
        sys.exit(f"error: targets missed: {', '.join(missed)}")


def _cached_bytes(db: Client) -> int:
    counters = db.counters()
    return counters["data_cache_bytes"] + counters["metadata_cache_bytes"]


def _settled(skein: Skein, earlier: Holdings, most_bytes: int) -> Holdings:
    def has_settled() -> bool:
        now = holdings(skein)
        return now.has_no_more_handles_than(earlier) and now.resident_bytes <= most_bytes

    with suppress(TimeoutError):
        wait_until(has_settled, "the server settles", _SETTLING_SECONDS)
    return holdings(skein)


def _heavy(times: dict[str, list[float]]) -> float:
    """The median of the quicker kind."""
    return min(statistics.median(times[name]) for name in HEAVY)


def _p99(seconds: list[float]) -> float:
    return sorted(seconds)[len(seconds) * 99 // 100]


def _report_ratio(when: str, probes: list[float], times: dict[str, list[float]]) -> float:
    p99, heavy = _p99(probes), _heavy(times)
    print(f"{when}: p99 of SELECT 1 {p99 * 1000:.1f} ms, a heavy query {heavy:.2f} s, ", end="")
    print(f"ratio {p99 / heavy:.3f} (target: under {_TARGET_RATIO})")
    return p99 / heavy


def _report_times(times: dict[str, list[float]]) -> None:
    print(f"{'all right; times in ms':<24}{'count':>12}{'median':>12}{'p99':>12}")
    for name, seconds in sorted(times.items()):
        median, p99 = statistics.median(seconds) * 1000, _p99(seconds) * 1000
        print(f"{name:<24}{len(seconds):>12,}{median:>12,.1f}{p99:>12,.1f}")
