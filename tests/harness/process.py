"""Background processes that outlive the command which started them."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_GRACE_SECONDS = 20
_PROC = Path("/proc")


@dataclass(frozen=True)
class Process:
    """A process id and its start time, which tells it from a later holder of the same id."""

    pid: int
    started: str | None

    @classmethod
    def spawn(
        cls, command: Sequence[str], directory: Path, environment: Mapping[str, str], log: Path
    ) -> Self:
        with log.open("ab") as output:
            child = subprocess.Popen(
                command,
                cwd=directory,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return cls(child.pid, _start_time(child.pid))

    def is_running(self) -> bool:
        return self.started is not None and _start_time(self.pid) == self.started

    def stop(self) -> None:
        """Asks the process and its children to end, then insists."""
        for request in (signal.SIGTERM, signal.SIGKILL):
            if not self.is_running():
                return
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, request)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self.is_running() and time.monotonic() < deadline:
                time.sleep(0.1)


def _start_time(pid: int) -> str | None:
    """When the process started, or None if it has ended."""
    return _start_time_from_proc(pid) if _PROC.is_dir() else _start_time_from_ps(pid)


def _start_time_from_proc(pid: int) -> str | None:
    try:
        stat = (_PROC / str(pid) / "stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    # The command's name comes first, in brackets, and may itself hold spaces and brackets.
    fields = stat.rpartition(")")[2].split()
    state, ticks_since_boot = fields[0], fields[19]
    boot = (_PROC / "sys/kernel/random/boot_id").read_text().strip()
    return None if state == "Z" else f"{boot}+{ticks_since_boot}"


def _start_time_from_ps(pid: int) -> str | None:
    command = ["ps", "-o", "state=", "-o", "lstart=", "-p", str(pid)]
    line = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return None if not line or line.startswith("Z") else line.split(maxsplit=1)[1]
