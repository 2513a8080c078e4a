"""Runs a statement through a fault, and checks how it ends."""

import random
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import pyarrow as pa
from adbc_driver_flightsql import dbapi

from support.client import Client, Failure
from support.common import unique, wait_until
from support.fault_proxy import Fault, FaultProxy, Harm, KafkaProxy, Unit
from support.faulty_sources import Route, Source, Statement
from support.skein import BINARY, Skein

HASTY_SECONDS = 3
_SHORTEST_DEADLINE = HASTY_SECONDS / 3
_PATIENT_SECONDS = 90
_HANG_SECONDS = 180
_DEADLINES = {
    f"adbc.flight.sql.rpc.timeout_seconds.{call}": str(_HANG_SECONDS)
    for call in ("query", "fetch", "update")
}
_LATE = re.compile("did not answer within|No answer came|timed out", re.IGNORECASE)
_ATTEMPTS = 10


class Trials:
    """Has two servers. The hasty one takes the faults that only a deadline can end.

    On a busy machine it also misses deadlines through no fault. Such a run is made again.
    """

    def __init__(self, home: Path, binary: Path = BINARY) -> None:
        def start(seconds: int) -> Skein:
            (folder := home / f"skein-{seconds}").mkdir()
            return Skein(folder, ["--source-timeout", f"{seconds}s"], binary)

        self.patient, self.hasty = start(_PATIENT_SECONDS), start(HASTY_SECONDS)
        self._traffic: dict[Source, Counter[Unit]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with self.patient, self.hasty:
            pass

    @contextmanager
    def route(self, source: Source, *, is_hasty: bool) -> Iterator[tuple[Route, FaultProxy]]:
        server = self.hasty if is_hasty else self.patient
        seconds = HASTY_SECONDS if is_hasty else _PATIENT_SECONDS
        with source.proxy(source.target) as proxy, server.connect(options=_DEADLINES) as db:
            yield Route(db, unique("faulty"), proxy.address, seconds * 1000), proxy

    def draw(self, source: Source, harm: Harm, lasts: bool, dice: random.Random) -> Fault:
        """A fault somewhere in what the source's statement exchanges."""
        unit = Unit.REQUESTS if harm.is_status else Unit.BYTES_RECEIVED
        if source.writes and not harm.is_status and dice.random() < 0.5:
            unit = Unit.BYTES_SENT
        traffic = self._traffic_of(source)[unit]
        if harm.is_status:
            return Fault(harm, dice.randrange(traffic), unit, lasts)
        # Half the positions lean to the start, where logins and metadata are.
        share = dice.random() ** dice.choice((1, 4))
        return Fault(harm, int(share * traffic), unit, lasts)

    def run(self, source: Source, fault: Fault) -> bool:
        """Returns whether the statement succeeded."""
        is_hasty = fault.harm is Harm.STALL or (fault.lasts and source.proxy is KafkaProxy)
        for _ in range(_ATTEMPTS):
            with self.route(source, is_hasty=is_hasty) as (route, proxy):
                statement = source.prepare(route)
                proxy.arm(fault)
                outcome = outcome_of(route.db, statement)
                has_fired = proxy.has_fired
                proxy.arm(None)
                if is_hasty and is_late(outcome) and not (has_fired and _names(outcome, route)):
                    continue
                if isinstance(outcome, Failure):
                    is_excused = is_hasty or fault.lasts or not source.rides_out
                    assert has_fired, f"with no fault: {outcome}"
                    assert is_excused, f"it was not tried again: {outcome}"
                    assert outcome.code == "UNAVAILABLE", outcome
                    assert _names(outcome, route), f"it names no source: {outcome}"
                if not has_fired:
                    # Names, times and a client's chatter vary, so this run exchanged less.
                    fault = replace(fault, position=fault.position * 9 // 10)
                    continue
                _check_recovery(route.db, statement, is_hasty)
                wait_until(lambda: not proxy.stalled, "stalled connections are closed", 90)
                return not isinstance(outcome, Failure)
        raise AssertionError(f"no run was decided by the fault. The last gave {outcome}")

    def run_all(self, trials: Sequence[tuple[str, Source, Fault]], at_once: int) -> list[bool]:
        """Each has a name for its source. Raises the failures of all together."""
        with ThreadPoolExecutor(at_once) as pool:
            runs = [pool.submit(self.run, source, fault) for _, source, fault in trials]
        failures = [
            f"{name}, {fault}: {run.exception()!r}"
            for (name, _, fault), run in zip(trials, runs, strict=True)
            if run.exception()
        ]
        assert not failures, "\n".join(failures)
        return [run.result() for run in runs]

    def _traffic_of(self, source: Source) -> Counter[Unit]:
        if source not in self._traffic:
            with self.route(source, is_hasty=False) as (route, proxy):
                statement = source.prepare(route)
                proxy.arm(None)
                _check_recovery(route.db, statement, is_hasty=False)
                self._traffic[source] = proxy.passed.copy()
        return self._traffic[source]


def harms_for(source: Source) -> Iterable[Harm]:
    return (harm for harm in Harm if source.speaks_http or not harm.is_status)


def outcome_of(db: Client, statement: Statement) -> pa.Table | Failure:
    """Checked against what the source holds."""
    try:
        outcome = db.arrow(statement.sql)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        outcome = Failure.of(error)
    statement.check(outcome)
    return outcome


def is_late(outcome: pa.Table | Failure) -> bool:
    return isinstance(outcome, Failure) and bool(_LATE.search(outcome.message))


def _names(outcome: pa.Table | Failure, route: Route) -> bool:
    return route.name in outcome.message or route.address in outcome.message


def _check_recovery(db: Client, statement: Statement, is_hasty: bool) -> None:
    for _ in range(_ATTEMPTS if is_hasty else 1):
        started = time.monotonic()
        outcome = outcome_of(db, statement)
        if not isinstance(outcome, Failure):
            return
        if time.monotonic() - started < _SHORTEST_DEADLINE:
            break
    raise AssertionError(f"with no fault: {outcome}")
