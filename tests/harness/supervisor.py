"""Starts and stops servers, and remembers between commands which ones are running."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import paths
from harness.errors import StartError
from harness.lock import locked
from harness.process import Process
from harness.server import LOG_FILE, Launch, Server
from harness.servers import SERVERS

_READY_SECONDS = 300
_LOG_LINES_SHOWN = 30


@dataclass(frozen=True)
class _Record:
    """A started server. It has addresses only once it is ready."""

    process: Process
    addresses: dict[str, str]


def variable(service: str) -> str:
    """The environment variable that holds a service's address."""
    return f"SKEIN_TEST_{service.upper()}"


def servers_for(services: Iterable[str]) -> list[Server]:
    wanted = set(services)
    return [server for server in SERVERS if wanted.intersection(server.services)]


def environment(servers: Iterable[Server] = SERVERS, suffix: str = "") -> dict[str, str]:
    """The address of every service that is up, by variable."""
    return {
        variable(service + suffix): address
        for server in servers
        for service, address in _addresses(server).items()
    }


def start(server: Server) -> bool:
    """Brings the server up. Returns False if it was up already."""
    with locked(_directory(server)):
        if _addresses(server):
            return False
        _discard(server)
        _directory(server).mkdir()
        try:
            _launch(server)
        except BaseException:
            _discard(server)
            raise
        return True


def stop(server: Server) -> None:
    """Ends the server, if it is up, and deletes its data."""
    with locked(_directory(server)):
        _discard(server)


@contextmanager
def running(server: Server) -> Iterator[None]:
    """Has the server up for the block, and stops it afterwards unless it was up before."""
    started_here = start(server)
    try:
        yield
    finally:
        if started_here:
            stop(server)


def _launch(server: Server) -> None:
    directory = _directory(server)
    launch = server.prepare(directory)
    print(f"starting {server.name}", file=sys.stderr)
    process = Process.spawn(launch.command, directory, launch.environment, directory / LOG_FILE)
    _save(server, _Record(process, {}))
    _await_ready(server, launch, process)
    _save(server, _Record(process, dict(launch.addresses)))


def _await_ready(server: Server, launch: Launch, process: Process) -> None:
    deadline = time.monotonic() + _READY_SECONDS
    for step in launch.steps:
        while not step():
            if not process.is_running():
                raise _start_error(server, "exited while starting")
            if time.monotonic() > deadline:
                raise _start_error(server, f"was not ready after {_READY_SECONDS} s")
            time.sleep(0.25)


def _start_error(server: Server, what_happened: str) -> StartError:
    log = (_directory(server) / LOG_FILE).read_text(errors="replace").splitlines()
    tail = "\n".join(log[-_LOG_LINES_SHOWN:])
    return StartError(f"{server.name} {what_happened}. Its last output:\n{tail}")


def _discard(server: Server) -> None:
    record = _load(server)
    if record and record.process.is_running():
        print(f"stopping {server.name}", file=sys.stderr)
        record.process.stop()
    shutil.rmtree(_directory(server), ignore_errors=True)


def _addresses(server: Server) -> dict[str, str]:
    record = _load(server)
    return record.addresses if record and record.process.is_running() else {}


def _directory(server: Server) -> Path:
    return paths.STATE / server.name


def _record_file(server: Server) -> Path:
    return _directory(server) / "process.json"


def _load(server: Server) -> _Record | None:
    try:
        saved = json.loads(_record_file(server).read_text())
    except FileNotFoundError:
        return None
    return _Record(Process(**saved["process"]), saved["addresses"])


def _save(server: Server, record: _Record) -> None:
    # Renamed into place, because `environment` reads without the lock.
    draft = _record_file(server).with_suffix(".draft")
    draft.write_text(json.dumps(asdict(record)))
    draft.replace(_record_file(server))
